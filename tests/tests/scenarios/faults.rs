//! A disk that fails, records that are damaged, and a herdr that misbehaves.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hibernate_tests::process::Signal;
use hibernate_tests::{HASTY, MANUAL, Need, Options, Pane, TestEnv, Value, json, skip_without};

/// Asserts that neither the policy nor the person can stop the agent, for want of a record.
#[track_caller]
fn assert_nothing_is_stopped(pane: &Pane) {
    let env = pane.env;
    let agent = pane.job();
    env.wait_until("`sleep` to blame the disk", || {
        env.hibernate(&["sleep", &pane.id]).exits(1).contains("cannot be saved")
    });
    env.configure(HASTY);
    env.assert_stays("the agent runs", Duration::from_secs(4), || agent.is_alive());
}

/// Starts the daemon in a mount namespace of its own, after `script` has run on its records' folder.
fn restart_daemon_after_mounting(env: &TestEnv, script: &str) -> bool {
    if env.run("unshare", &["--mount", "true"]).code != Some(0) {
        skip_without(Need::Root, "it mounts a file system");
        return false;
    }
    env.kill_daemon();
    let script = format!("cd \"$1\" && {script} && cd / && exec herdr-hibernate status");
    let folder = env.session_dir().display().to_string();
    env.run("unshare", &["--mount", "sh", "-c", &script, "sh", &folder]).exits(0);
    true
}

/// An idle agent about which herdr has no more news, so that no hook starts a daemon.
/// It has no relay, which would start one too.
fn settled_agent(env: &TestEnv) -> Pane<'_> {
    let pane = env.idle_agent("command claude");
    pane.wait_until_stoppable();
    env.wait_until_herdr_saved();
    pane
}

#[test]
fn a_full_disk_stops_nothing() {
    let env = TestEnv::installed(MANUAL);
    let pane = settled_agent(&env);
    let fill = "mount -t tmpfs -o size=256k none records && ! cat /dev/zero >records/.filler";
    if restart_daemon_after_mounting(&env, fill) {
        assert_nothing_is_stopped(&pane);
    }
}

#[test]
fn a_read_only_disk_stops_nothing() {
    let env = TestEnv::installed(MANUAL);
    let pane = settled_agent(&env);
    if restart_daemon_after_mounting(&env, "mount --bind -o ro records records") {
        assert_nothing_is_stopped(&pane);
    }
}

#[test]
fn a_record_that_cannot_be_written_stops_nothing_until_it_can() {
    let env = TestEnv::installed(MANUAL);
    let pane = settled_agent(&env);
    let obstacle = pane.record_dir().join("record.new");
    fs::create_dir(&obstacle).unwrap();
    assert_nothing_is_stopped(&pane);
    fs::remove_dir(obstacle).unwrap();
    pane.wait_for_sleeper();
}

#[test]
fn a_key_wakes_a_sleeper_that_cannot_write() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    pane.wait_for_sleeper();
    for obstacle in ["record.new", "note.new"] {
        fs::create_dir(pane.record_dir().join(obstacle)).unwrap();
    }
    pane.press("space");
    pane.assert_remembers();
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let with_contents = |path: PathBuf| {
        let inside = if path.is_dir() { files_under(&path) } else { Vec::new() };
        inside.into_iter().chain([path])
    };
    entries.flat_map(with_contents).collect()
}

/// Changes one of two sleepers' records while no daemon runs. Returns its path, its new bytes,
/// and the two panes, its own first.
fn tamper<'env>(
    env: &'env TestEnv,
    change: impl FnOnce(String) -> String,
) -> (PathBuf, String, [Pane<'env>; 2]) {
    let [victim, bystander] = [(); 2].map(|()| env.sleeper("claude"));
    let file = victim.record_dir().join("record.json");
    env.daemon().unwrap().signal(Signal::STOP);
    let changed = change(fs::read_to_string(&file).unwrap());
    fs::write(&file, &changed).unwrap();
    env.kill_daemon();
    (file, changed, [victim, bystander])
}

#[test]
fn a_damaged_record_is_set_aside_and_costs_only_its_pane() {
    let env = TestEnv::installed(MANUAL);
    let (_, torn, [_, bystander]) = tamper(&env, |record| record[..record.len() / 2].to_owned());
    env.wait_for_problem("damaged");
    bystander.show();
    bystander.assert_remembers();
    env.restart_herdr();
    bystander.assert_remembers();
    let holds_it = |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text == torn);
    assert!(files_under(&env.session_dir()).iter().any(holds_it));
}

#[test]
fn a_sleeper_whose_record_was_set_aside_says_so_and_does_not_blame_the_disk() {
    let env = TestEnv::installed(&format!("{MANUAL}[host]\nrelay = false\n"));
    let (_, _, [victim, _]) = tamper(&env, |record| record[..record.len() / 2].to_owned());
    env.wait_for_problem("damaged");
    victim.prompt("ping");
    victim.wait_for_text("its saved state is gone");
}

#[test]
fn a_record_from_a_newer_version_is_left_alone() {
    let env = TestEnv::installed(MANUAL);
    let (file, newer, [_, bystander]) = tamper(&env, |record| {
        let mut record: Value = serde_json::from_str(&record).unwrap();
        record["format"] = json!(999);
        record.to_string()
    });
    env.wait_for_problem("newer");
    env.restart_herdr();
    bystander.wait_for_sleeper();
    bystander.show();
    bystander.assert_remembers();
    assert_eq!(fs::read_to_string(file).unwrap(), newer);
}

#[test]
fn state_is_private_to_the_user() {
    let env = TestEnv::installed(MANUAL);
    env.sleeper("claude").wait_for_sleeper();
    let sessions = env.state_dir().join("sessions");
    for path in files_under(&sessions).into_iter().chain([sessions]) {
        let Ok(about) = fs::metadata(&path) else { continue };
        assert_eq!(about.permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn the_event_log_does_not_grow_without_end() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let log = env.session_dir().join("events.jsonl");
    let entries = fs::read_to_string(&log).unwrap();
    for _ in 0..3 {
        fs::write(&log, entries.repeat((2 << 20) / entries.len())).unwrap();
        pane.wake();
        pane.sleep();
    }
    let sizes = files_under(&env.session_dir()).into_iter().filter_map(|path| path.metadata().ok());
    assert!(sizes.map(|about| about.len()).sum::<u64>() < 3 << 20);
    assert!(log.metadata().unwrap().len() < 1 << 20);
}

/// Asserts that while herdr is out of order the daemon lives and does no harm, and then goes on.
fn outlasts(env: &TestEnv, begin: impl FnOnce(), end: impl FnOnce()) {
    let asleep = env.sleeper("claude");
    let awake = env.idle_agent("claude");
    awake.wait_until_stoppable();
    let daemon = env.daemon().unwrap();
    let agent = awake.job();
    begin();
    env.configure(HASTY);
    env.assert_stays("both live", Duration::from_secs(8), || daemon.is_alive() && agent.is_alive());
    assert!(env.hibernate(&["sleep", &awake.id]).exits(1).contains("herdr"));
    end();
    awake.wait_for_sleeper();
    asleep.show();
    asleep.assert_remembers();
    assert_eq!(env.daemon(), Some(daemon));
    assert!(daemon.resident_memory() < 200 << 20);
}

fn outlasts_fault(fault: &str) {
    let options = Options { herdr_version: Some("0.9.5"), ..Options::default() };
    let env = TestEnv::start(options).with_plugin(MANUAL);
    let misbehave = |fault| drop(env.call("stand_in.misbehave", json!({"fault": fault})));
    outlasts(&env, || misbehave(Some(fault)), || misbehave(None));
}

#[test]
fn the_daemon_outlasts_a_frozen_herdr() {
    let env = TestEnv::installed(MANUAL);
    let herdr = env.herdr_process();
    outlasts(&env, || herdr.signal(Signal::STOP), || herdr.signal(Signal::CONT));
}

#[test]
fn the_daemon_outlasts_a_herdr_that_never_answers() {
    outlasts_fault("stall");
}

#[test]
fn the_daemon_outlasts_a_herdr_that_hangs_up() {
    outlasts_fault("hang_up");
}

#[test]
fn the_daemon_outlasts_garbage() {
    outlasts_fault("garbage");
}

#[test]
fn the_daemon_outlasts_answers_of_the_wrong_shape() {
    outlasts_fault("wrong_shape");
}

#[test]
fn the_daemon_outlasts_an_endless_answer() {
    outlasts_fault("endless");
}

#[test]
fn the_control_socket_outlasts_nonsense_silence_and_floods() {
    let env = TestEnv::installed(MANUAL);
    let daemon = env.daemon();
    let _silent = UnixStream::connect(env.daemon_socket()).unwrap();
    for message in
        [b"\xff{]\n".to_vec(), b"{\"request\":\"dance\"}\n".to_vec(), vec![b'['; 32 << 20]]
    {
        let mut stream = UnixStream::connect(env.daemon_socket()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let is_flood = message.len() > 1 << 20;
        assert_eq!(stream.write_all(&message).is_err(), is_flood, "a flood is cut off");
        let mut reply = [0; 256];
        let count = stream.read(&mut reply).unwrap_or(0);
        assert!(is_flood || reply[..count].starts_with(b"{\"error\""));
    }
    env.status();
    assert_eq!(env.daemon(), daemon);
}
