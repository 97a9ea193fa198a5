use std::fs;
use std::os::unix::fs::PermissionsExt;

use hibernate_agents::Raw;
use hibernate_core::store::{TRANSCRIPT, folder};

use super::*;
use hibernate_core::record::{Phase, SleepInfo, SleeperReport, Stage};

const FORMAT_1: &str = include_str!("frozen/0.1.0/record-every-field.json");
const ID: &str = "zz00abcd";

fn store_with(record: &str) -> (tempfile::TempDir, Store, PathBuf) {
    let session = tempfile::tempdir().unwrap();
    let folder = session.path().join(folder(&ID.into()));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("record.json"), record).unwrap();
    let store = open(session.path());
    (session, store, folder)
}

#[test]
fn a_damaged_record_is_set_aside_with_its_bytes() {
    let (session, store, _) = store_with("{\"format\": 1, \"id\": ");
    let contents = store.load().unwrap();
    assert!(contents.records.is_empty() && store.damaged().unwrap()[0].contains(ID));
    let kept = session.path().join("damaged").join(ID).join("record.json");
    assert_eq!(fs::read_to_string(kept).unwrap(), "{\"format\": 1, \"id\": ");
}

#[test]
fn a_newer_record_is_left_alone() {
    let (_session, store, folder) = store_with("{\"format\": 2}");
    let contents = store.load().unwrap();
    assert_eq!(contents.left_alone, [ID.into()]);
    assert!(contents.problems[0].contains("newer"));
    assert!(folder.join("record.json").exists());
}

#[test]
fn copies_are_private_and_go_when_the_agent_is_awake() {
    let (session, store, folder) = store_with(FORMAT_1);
    let original = session.path().join("original");
    fs::write(&original, "a week of work").unwrap();
    let mut record = store.record(&ID.into()).unwrap();
    let process = record.place.shell;
    record.transcript = Some(Raw::new(original));
    record.sleep = Some(SleepInfo::since(jiff::Timestamp::UNIX_EPOCH));
    let mut copies = Copies::default();
    while copies.poll(session.path(), &record).map(Result::unwrap).is_pending() {}
    store.save_screen(&record.id, "screen").unwrap();
    let report = SleeperReport::whole(process, 0, Stage::Launched, Default::default());
    store.save_report(&record.id, &report, false).unwrap();
    for file in ["screen", TRANSCRIPT, "note.json"] {
        assert_eq!(folder.join(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    record.phase = Phase::Awake { leader: process };
    record.sleep = None;
    record.last_report_from = Some(process);
    store.save(&record).unwrap();
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn a_record_has_one_sleeper_at_a_time() {
    let (session, ..) = store_with(FORMAT_1);
    let _first = lock(session.path(), &ID.into()).unwrap();
    assert!(lock(session.path(), &ID.into()).is_err());
}

#[test]
fn a_record_id_cannot_lead_out_of_the_folder() {
    let (session, store, _) = store_with(FORMAT_1);
    fs::write(session.path().join("screen"), "outside").unwrap();
    for id in ["..", &format!("{ID}/../.."), session.path().to_str().unwrap()] {
        assert_eq!(store.screen(&id.into()), None, "{id}");
        assert!(store.remove(&id.into()).is_err(), "{id}");
    }
    assert_eq!(store.peek().unwrap().len(), 1);
}
