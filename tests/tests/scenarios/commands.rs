//! The command line: targets, exit codes, `status`, `forget` and `log`.

use std::fs::File;

use hibernate_tests::process::Signal;
use hibernate_tests::{MANUAL, Options, State, TestEnv, Value};

#[test]
fn status_json_has_the_documented_fields() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let status: Value = env.hibernate(&["status", "--json"]).parse();
    assert_eq!(status["daemon_pid"], env.daemon().unwrap().pid);
    let entry = &status["panes"][0];
    assert_eq!(
        [&entry["pane_id"], &entry["agent"], &entry["state"]],
        [&pane.id, "claude", "asleep"]
    );
    assert!(entry["session_id"].is_string() && entry["reasons"].is_array());
    assert!(entry["memory_bytes"].as_u64().unwrap() > 0);
}

#[test]
fn a_target_is_a_pane_a_tab_a_workspace_or_all() {
    let env = TestEnv::scripted(MANUAL);
    let near = env.idle_agent("claude");
    let far = env.workspace("far");
    far.start("claude");
    far.say("first turn");
    let states = || [near.state().unwrap(), far.state().unwrap()];
    near.wait_until_stoppable();
    far.wait_until_stoppable();

    env.hibernate(&["sleep", &near.tab]).exits(0);
    assert_eq!(states(), [State::Asleep, State::Awake]);
    env.hibernate(&["sleep", &far.workspace]).exits(0);
    assert_eq!(states(), [State::Asleep, State::Asleep]);
    env.hibernate(&["wake", "--all"]).exits(0);
    assert_eq!(states(), [State::Awake, State::Awake]);
}

#[test]
fn the_person_outranks_a_pin_and_the_view() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.show();
    pane.wait_until_stoppable();
    env.hibernate(&["pin", &pane.id]).exits(0);
    pane.sleep();
    let span = std::time::Duration::from_secs(2);
    env.assert_stays("it sleeps in view", span, || pane.state() == Some(State::Asleep));
}

#[test]
fn an_unknown_target_exits_1_and_bad_usage_2() {
    let env = TestEnv::installed(MANUAL);
    for command in ["sleep", "wake", "pin", "unpin", "forget", "park", "restore"] {
        assert!(env.hibernate(&[command, "nobody"]).exits(1).contains("nobody"), "{command}");
        env.hibernate(&[command]).exits(2);
    }
    env.hibernate(&["no-such-command"]).exits(2);
}

#[test]
fn a_command_says_so_when_herdr_is_not_running() {
    let env = TestEnv::empty(Options::default());
    assert!(env.hibernate(&["status"]).exits(1).contains("herdr"));
    env.wait_until("nothing to be left running", || env.processes().is_empty());
}

#[test]
fn commands_at_once_share_one_daemon() {
    let env = TestEnv::installed(MANUAL);
    env.kill_daemon();
    let pids = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| env.status().daemon_pid)).map(|run| run.join().unwrap())
    });
    assert_eq!(pids, [env.daemon().unwrap().pid; 6]);
}

#[test]
fn wakes_that_race_start_the_session_once() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    pane.wait_for_sleeper();
    std::thread::scope(|scope| {
        scope.spawn(|| env.hibernate(&["wake", &pane.id]));
        scope.spawn(|| env.hibernate(&["wake", "--all"]));
        pane.show();
    });
    pane.assert_remembers();
    assert_eq!((env.agents().len(), env.count_of("waking")), (1, 1));
}

#[test]
fn forget_drops_the_record_and_frees_the_pane() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let folder = pane.record_dir();
    let id = pane.status().unwrap().record_id.unwrap();
    env.hibernate(&["forget", id.as_str()]).exits(0);
    pane.wait_for_prompt();
    assert!(!folder.exists());
    env.wait_until("no trace in herdr", || {
        let info = pane.info();
        info["label"].is_null() && info["display_agent"].is_null()
    });
}

#[test]
fn the_log_tells_a_sleep_from_a_crash() {
    let env = TestEnv::installed(MANUAL);
    let followed = env.path("followed");
    let mut follow = env.command("herdr-hibernate");
    follow.args(["log", "--follow", "--json"]).stdout(File::create(&followed).unwrap());
    let mut follow = follow.spawn().unwrap();

    let slept = env.sleeper("claude");
    slept.wake();
    let crashed = env.idle_agent("claude");
    crashed.record_dir();
    crashed.job().signal(Signal::KILL);

    let story = |pane: &str| -> Vec<String> {
        let text = std::fs::read_to_string(&followed).unwrap();
        let entries = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let about = entries.filter(|entry| entry["pane_id"] == pane && entry["format"] == 1);
        about.map(|entry| entry["event"].as_str().unwrap().to_owned()).collect()
    };
    env.wait_until("the crash to be logged", || story(&crashed.id).contains(&"quit".into()));
    assert!(
        story(&slept.id).ends_with(&["stopping", "asleep", "waking", "awake"].map(String::from))
    );
    assert!(!story(&crashed.id).contains(&"stopping".into()));
    follow.kill().and_then(|()| follow.wait()).unwrap();

    let plain = env.hibernate(&["log"]).exits(0);
    assert!(
        plain.lines().any(|line| line.contains(&slept.id) && line.contains("asleep")),
        "{plain}"
    );
}

#[test]
fn no_color_leaves_out_colours_on_a_terminal() {
    let env = TestEnv::installed(MANUAL);
    env.sleeper("claude");
    for command in ["status", "doctor", "log", "--help"] {
        let mut run = env.command("herdr-hibernate");
        run.arg(command).env("NO_COLOR", "1");
        let (mut output, mut child) = hibernate_tests::terminal::spawn(run, 40, 120).unwrap();
        let mut bytes = Vec::new();
        // A terminal whose program has ended gives an error, not an end of file.
        let _ = std::io::Read::read_to_end(&mut output, &mut bytes);
        child.wait().unwrap();
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.is_empty() && !text.contains("\x1b["), "{command}: {text:?}");
    }
}

#[test]
fn help_has_examples_and_completions_name_the_commands() {
    let env = TestEnv::empty(Options::default());
    assert!(env.hibernate(&["--help"]).exits(0).contains("Examples"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(env.hibernate(&["completions", shell]).exits(0).contains("unpause"), "{shell}");
    }
}
