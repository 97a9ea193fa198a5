//! Files as the releases wrote them, in `frozen/`. They must open whole for ever.

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::config::Config;
use crate::journal::Entry;
use crate::paths::Paths;
use crate::stats::Stats;
use hibernate_core::record::{Record, SleeperReport};
use hibernate_core::store::SessionState;

macro_rules! fixtures {
    ($($name:literal)*) => { [$(include_str!(concat!("frozen/0.1.0/", $name, ".json"))),*] };
}

/// Asserts that a `T` read from `json` gives the same JSON back, and returns it.
#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned>(json: &str) -> T {
    let read: T = serde_json::from_str(json).unwrap();
    let [mut before, mut after] = [json.parse().unwrap(), serde_json::to_value(&read).unwrap()];
    for value in [&mut before, &mut after] {
        Value::as_object_mut(value).unwrap().remove("format");
    }
    assert_eq!(after, before);
    read
}

#[test]
fn a_record_opens_whole_in_every_phase() {
    let records = fixtures!(
        "record-awake" "record-stopping" "record-asleep" "record-left" "record-waking"
        "record-failed" "record-restoring" "record-detached" "record-parked" "record-every-field"
    );
    let phases = records.map(|json| std::mem::discriminant(&round_trip::<Record>(json).phase));
    assert_eq!(std::collections::HashSet::from(phases).len(), 9);
}

#[test]
fn a_note_opens_whole_at_every_stage() {
    for json in fixtures!("note-holding" "note-launched" "note-left") {
        assert!(!round_trip::<SleeperReport>(json).waiting.is_empty());
    }
}

#[test]
fn the_settings_the_paths_and_the_log_open_whole() {
    assert!(round_trip::<SessionState>(include_str!("frozen/0.1.0/session.json")).paused);
    assert_eq!(
        round_trip::<Paths>(include_str!("frozen/0.1.0/paths.json")).session_name,
        "default"
    );
    for line in include_str!("frozen/0.1.0/events.jsonl").lines() {
        assert_eq!(round_trip::<Entry>(line).format, 1);
    }
}

#[test]
fn all_that_the_second_release_stored_opens_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/store/frozen/0.2.0");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let record = |name| round_trip::<Record>(&read(&format!("record-{name}.json")));
    assert_eq!(record("asleep").input.texts(), ["a draft"]);
    assert!(record("pinned").tags.pinned && record("pinned").tags.marks.contains("keep"));
    assert!(!record("parked").phase.has_pane() && record("relayed").phase.has_agent());
    for name in ["asleep", "parked", "relayed"] {
        assert!(round_trip::<SleeperReport>(&read(&format!("note-{name}.json"))).serial > 0);
    }
    round_trip::<SessionState>(&read("session.json"));
    round_trip::<Stats>(&read("stats.json"));
    for line in read("events.jsonl").lines() {
        round_trip::<Entry>(line);
    }
    assert!(Config::read(&folder.join("config.toml")).is_ok());
}
