use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::record::{Phase, Rest, Stage};

const FORMAT_1: &str = include_str!("format-1/record-every-field.json");
const ID: &str = "zz00abcd";

fn store_with(record: &str) -> (tempfile::TempDir, Store, PathBuf) {
    let session = tempfile::tempdir().unwrap();
    let folder = session.path().join(folder(&ID.into()));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(RECORD), record).unwrap();
    let store = Store::open(session.path()).unwrap();
    (session, store, folder)
}

#[test]
fn a_damaged_record_is_set_aside_with_its_bytes() {
    let (session, store, _) = store_with("{\"format\": 1, \"id\": ");
    let contents = store.load().unwrap();
    assert!(contents.records.is_empty() && contents.problems[0].contains(ID));
    let kept = session.path().join(DAMAGED).join(ID).join(RECORD);
    assert_eq!(fs::read_to_string(kept).unwrap(), "{\"format\": 1, \"id\": ");
}

#[test]
fn a_newer_record_is_left_alone() {
    let (_session, store, folder) = store_with("{\"format\": 2}");
    let contents = store.load().unwrap();
    assert_eq!(contents.left_alone, [ID.into()]);
    assert!(contents.problems[0].contains("newer"));
    assert!(folder.join(RECORD).exists());
}

#[test]
fn copies_are_private_and_go_when_the_agent_is_awake() {
    let (session, store, folder) = store_with(FORMAT_1);
    let original = session.path().join("original");
    fs::write(&original, "a week of work").unwrap();
    let mut record = store.record(&ID.into()).unwrap();
    let process = record.place.shell;
    record.transcript = Some(Raw::new(original));
    record.rest = Some(Rest::since(jiff::Timestamp::UNIX_EPOCH));
    store.keep_transcript(&record).unwrap();
    store.save_screen(&record.id, "screen").unwrap();
    let note = Note::whole(process, 0, Stage::Launched, Default::default());
    store.save_note(&record.id, &note, false).unwrap();
    for file in [SCREEN, TRANSCRIPT, NOTE] {
        assert_eq!(folder.join(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    (record.phase, record.rest) = (Phase::Awake { leader: process }, None);
    record.heard = Some(process);
    store.save(&record).unwrap();
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn a_record_has_one_sleeper_at_a_time() {
    let (_session, store, _) = store_with(FORMAT_1);
    let _first = store.hold(&ID.into()).unwrap();
    assert!(store.hold(&ID.into()).is_err());
}
