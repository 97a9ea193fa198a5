//! herdr stops and starts, and only the tab in view pays for it.

use std::fs;
use std::time::Duration;

use hibernate_tests::process::Signal;
use hibernate_tests::{HASTY, MANUAL, Options, Pane, State, TestEnv, json};

const WITH_CONTEXT: &str = "cd sub; FLAVOUR=mint claude --effort low";
/// Longer than the plugin takes to act on anything that it finds after a restart.
const A_WHILE: Duration = Duration::from_secs(4);

#[track_caller]
fn assert_has_its_context(pane: &Pane) {
    pane.assert_remembers();
    let agent = pane.job();
    assert!(agent.argv().join(" ").contains("--effort low"), "{:?}", agent.argv());
    assert_eq!(agent.environment().get("FLAVOUR").map(String::as_str), Some("mint"));
    assert_eq!(agent.directory(), Some(pane.env.project().join("sub")));
}

fn five_agents_come_back_lazily(restart: impl FnOnce(&TestEnv)) {
    let env = TestEnv::installed(MANUAL);
    let panes: Vec<Pane> = (0..5).map(|_| env.idle_agent(WITH_CONTEXT)).collect();
    for (number, pane) in panes.iter().enumerate() {
        pane.name_agent(&format!("agent-{number}"));
    }
    let sessions: Vec<_> = panes.iter().map(|p| p.wait_until_stoppable().session_id).collect();
    panes[1].sleep();
    panes[3].sleep();
    panes[2].show();
    panes[2].wait_for_reason("on-screen");

    restart(&env);
    // Nothing here may start the daemon: herdr's startup hook must.
    panes[2].wait_for_composer();
    for (number, pane) in panes.iter().enumerate() {
        pane.wait_for_name(&format!("agent-{number}"));
        if number != 2 {
            pane.wait_for_badge("💤");
        }
    }
    assert_eq!(env.agents(), [panes[2].job()]);

    for (pane, session) in panes.iter().zip(sessions) {
        pane.show();
        assert_has_its_context(pane);
        assert_eq!(pane.status().unwrap().session_id, session);
    }
    assert_eq!((env.agents().len(), env.status().panes.len()), (5, 5));
}

#[test]
fn after_a_restart_only_the_tab_in_view_starts() {
    five_agents_come_back_lazily(TestEnv::restart_herdr);
}

#[test]
fn the_same_holds_after_herdr_is_killed() {
    five_agents_come_back_lazily(|env| {
        env.wait_until_herdr_saved();
        env.kill_herdr();
        env.start_herdr();
    });
}

#[test]
fn the_same_holds_after_a_power_cut_under_a_service_manager() {
    five_agents_come_back_lazily(|env| {
        env.wait_until_herdr_saved();
        env.cut_the_power();
        env.start_herdr_as_a_service();
    });
}

#[test]
fn herdr_killed_before_it_saved_loses_no_record() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(WITH_CONTEXT);
    pane.wait_until_stoppable();
    env.wait_until_herdr_saved();
    pane.sleep();
    env.kill_herdr();
    env.start_herdr();
    let settled = env.wait_for("its record to settle", || {
        let record = env.status().panes.pop()?;
        (record.state == State::Detached || pane.has_sleeper()).then_some(record)
    });
    let id = settled.record_id.unwrap();
    if settled.state == State::Detached {
        env.hibernate(&["restore", id.as_str()]).exits(0);
    }
    let pane = env.pane(env.status().panes[0].pane_id.as_str());
    pane.wake();
    assert_has_its_context(&pane);
}

#[test]
fn a_sleeper_lasts_through_restart_after_restart() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(WITH_CONTEXT);
    pane.call("pane.rename", json!({"label": "mine"}));
    pane.wait_until_stoppable();
    for _ in 0..3 {
        env.restart_herdr();
        pane.wait_for_sleeper();
    }
    pane.show();
    assert_has_its_context(&pane);
    env.wait_until("the label to be the person's again", || pane.info()["label"] == "mine");
}

#[test]
fn pinned_agents_start_too_a_few_at_a_time() {
    let env = TestEnv::scripted(&format!("{MANUAL}pinned_at_once = 2\n"));
    let panes = [(); 5].map(|()| env.idle_agent("STAND_IN_START_MS=1500 claude"));
    panes.iter().for_each(|pane| drop(pane.wait_until_stoppable()));
    panes[1..].iter().for_each(|pane| drop(env.hibernate(&["pin", &pane.id]).exits(0)));
    env.restart_herdr();
    env.wait_until("the pinned agents to be up", || {
        let started = env.agents().len();
        let ready = panes.iter().filter(|pane| pane.shows_composer("claude")).count();
        assert!(started <= ready + 2, "{started} have started, and {ready} are ready");
        ready == 4
    });
    panes[1..].iter().for_each(Pane::assert_remembers);
    panes[0].wait_for_sleeper();
}

#[test]
fn an_agent_that_was_never_prompted_gets_no_sleeper() {
    let env = TestEnv::installed(MANUAL);
    let unused = env.agent("claude");
    let kept = env.idle_agent("claude");
    env.wait_until("herdr to know the session", || unused.info()["agent_session"].is_object());
    unused.wait_until_stoppable();
    kept.wait_until_stoppable();
    env.restart_herdr();
    kept.wait_for_sleeper();
    env.assert_stays("its pane has only a shell", A_WHILE, || !unused.has_sleeper());
    assert_eq!(env.status().panes.len(), 1);
}

#[test]
fn a_suspended_agent_is_restored() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(WITH_CONTEXT);
    pane.wait_until_stoppable();
    pane.press("ctrl+z");
    pane.wait_for_reason("suspended");
    env.wait_until("herdr to forget it, if it does", || {
        let info = pane.info();
        let forgets = env.snapshot()["version"] == "0.8.2";
        !forgets || (info["agent_session"].is_null() && info["label"].is_string())
    });
    env.restart_herdr();
    pane.wait_for_sleeper();
    pane.show();
    assert_has_its_context(&pane);
}

#[test]
fn a_session_with_no_record_is_resumed_only_after_asking() {
    let env = TestEnv::start(Options::default());
    let pane = env.idle_agent("claude");
    env.wait_until("herdr to know the session", || pane.info()["agent_session"].is_object());
    env.stop_herdr();
    env.install(MANUAL);
    env.start_herdr();
    env.wait_until("a sleeper", || pane.has_sleeper());
    pane.show();
    pane.wait_for_text("(y/n)");
    env.assert_stays("it waits for an answer", Duration::from_secs(2), || env.agents().is_empty());
    pane.press("y");
    pane.assert_remembers();
}

fn leave_herdrs_restore_on(env: &TestEnv) {
    let config = fs::read_to_string(env.herdr_config()).unwrap();
    env.write(env.herdr_config(), config.replace("on_restore = false", "on_restore = true"));
}

#[test]
fn with_herdrs_restore_on_sleepers_sleep_and_stripped_agents_restart_properly() {
    let env = TestEnv::installed(MANUAL);
    leave_herdrs_restore_on(&env);
    let asleep = env.sleeper(WITH_CONTEXT);
    let awake = env.idle_agent(WITH_CONTEXT);
    awake.wait_until_stoppable();
    env.restart_herdr();
    asleep.wait_for_sleeper();
    env.wait_until("the agent to have its flags again", || {
        awake.foreground().is_some_and(|job| job.argv().contains(&"--effort".into()))
    });
    assert_has_its_context(&awake);
    assert_eq!(env.agents().len(), 1);
}

#[test]
fn a_sleeper_that_herdr_starts_bare_goes_back_to_sleep() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper(WITH_CONTEXT);
    // A second sleep, with the restore off, leaves the session with herdr. A first one may not,
    // as herdr drops the session if it happens to see the shell in front.
    pane.wake();
    env.wait_until("herdr to know the session", || pane.info()["agent_session"].is_object());
    pane.sleep();
    leave_herdrs_restore_on(&env);
    env.restart_herdr();
    env.wait_until("a third stop", || env.count_of("stopping") == 3);
    pane.wait_for_sleeper();
    assert_eq!((env.count_of("waking"), env.agents().len()), (1, 0));
    pane.show();
    assert_has_its_context(&pane);
}

#[test]
fn a_stripped_agent_that_was_already_used_is_flagged() {
    let env = TestEnv::installed(MANUAL);
    leave_herdrs_restore_on(&env);
    let pane = env.idle_agent(WITH_CONTEXT);
    pane.wait_until_stoppable();
    while_the_plugin_is_late(&env, || {
        pane.wait_for_composer();
        pane.submit("HOLD");
    });
    let agent = pane.job();
    pane.wait_for_badge("⚠");
    pane.wait_for_status("explained", |status| status.reasons.join(" ").contains("--effort low"));
    assert!(agent.is_alive());
}

/// Restarts herdr, and lets `act` happen before the daemon sees the new server.
fn while_the_plugin_is_late(env: &TestEnv, act: impl FnOnce()) {
    let daemon = env.daemon().unwrap();
    daemon.signal(Signal::STOP);
    env.restart_herdr();
    act();
    daemon.signal(Signal::KILL);
    env.wait_until("the old daemon to die", || !daemon.is_alive());
    env.status();
}

#[test]
fn nothing_is_typed_over_a_person_who_got_there_first() {
    let env = TestEnv::installed(MANUAL);
    let [typing, running] = [(); 2].map(|()| env.sleeper("claude"));
    while_the_plugin_is_late(&env, || {
        typing.wait_for_prompt();
        typing.send("echo half a thought");
        typing.wait_for_text("half a thought");
        running.wait_for_prompt();
        running.enter("cat");
        running.job();
    });
    env.wait_for_record(State::Detached);
    env.assert_stays("both are left alone", A_WHILE, || {
        typing.screen().trim() == "$ echo half a thought" && running.screen().trim() == "$ cat"
    });
    assert_eq!(env.status().panes.len(), 2);
}

#[test]
fn nothing_is_typed_into_a_new_workspace_that_got_an_old_id() {
    let env = TestEnv::installed(MANUAL);
    let old = env.workspace("old");
    old.start("claude");
    old.say("first turn");
    old.sleep();
    // The daemon misses the close, so its record still names the pane.
    env.daemon().unwrap().signal(Signal::STOP);
    env.call("workspace.close", json!({"workspace_id": old.workspace}));
    while_the_plugin_is_late(&env, || assert_eq!(env.workspace("old").id, old.id));

    let new = env.pane(&old.id);
    new.show();
    let record = env.wait_for_record(State::Detached);
    env.assert_stays("nothing is typed", A_WHILE, || new.screen().trim() == "$");
    assert!(env.agents().is_empty());

    env.hibernate(&["restore", record.record_id.unwrap().as_str()]).exits(0);
    let restored = env.pane(env.status().panes[0].pane_id.as_str());
    assert_ne!(restored.id, new.id);
    restored.show();
    restored.assert_remembers();
}

#[test]
fn nor_when_the_daemon_saw_the_workspace_close() {
    let env = TestEnv::installed(MANUAL);
    let old = env.workspace("old");
    old.start("claude");
    old.say("first turn");
    old.sleep();
    env.call("workspace.close", json!({"workspace_id": old.workspace}));
    env.wait_for_record(State::Parked);
    env.restart_herdr();
    let new = env.workspace("old");
    assert_eq!(new.id, old.id);
    new.show();
    env.assert_stays("nothing is typed", A_WHILE, || new.screen().trim() == "$");
    env.wait_for_record(State::Parked);
}

#[test]
fn a_sleeper_is_followed_to_another_workspace_and_through_a_restart() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper(WITH_CONTEXT);
    let moved = pane.call("pane.move", json!({"destination": {"type": "new_workspace"}}));
    let moved = env.pane_from(&moved["move_result"]["pane"]);
    env.look_away();
    moved.wait_for_sleeper();
    moved.wait_for_badge("💤");
    env.restart_herdr();
    moved.wait_for_sleeper();
    moved.show();
    assert_has_its_context(&moved);
}

#[test]
fn a_live_handoff_leaves_agents_running_and_sleepers_able_to_wake() {
    let env = TestEnv::installed(MANUAL);
    let asleep = env.sleeper("claude");
    let awake = env.idle_agent("claude");
    awake.wait_until_stoppable();
    let jobs = [asleep.wait_for_sleeper(), awake.job()];
    env.hand_over_herdr();
    asleep.wait_for_badge("💤");
    assert_eq!([asleep.job(), awake.job()], jobs);
    asleep.show();
    asleep.assert_remembers();
    // A full-screen agent is blank after a handoff, until a client makes it draw again.
    let _client = env.attach_client();
    awake.show();
    assert_eq!(awake.say("second turn").prompts, ["first turn", "second turn"]);
    awake.sleep();
    assert_eq!(env.status().panes.len(), 2);
}

#[test]
fn named_sessions_side_by_side_keep_apart() {
    let default = TestEnv::installed(MANUAL);
    let work = default.named_session("work");
    let ours = default.sleeper("claude");
    let theirs = work.sleeper("claude");
    assert_eq!(ours.id, theirs.id);
    assert_ne!(default.daemon(), work.daemon());

    work.restart_herdr();
    theirs.wait_for_sleeper();
    default.hibernate(&["--session", "work", "wake", &theirs.id]).exits(0);
    theirs.assert_remembers();
    assert!(ours.has_sleeper());
    ours.show();
    ours.assert_remembers();
}

#[test]
fn an_upgrade_leaves_old_sleepers_able_to_wake() {
    let env = TestEnv::installed(MANUAL);
    let [by_click, by_key] = [(); 2].map(|()| env.sleeper("claude"));
    let program = env.path("bin/herdr-hibernate");
    // Bytes past its end make it another file, and change nothing else.
    let mut newer = fs::read(&program).unwrap();
    newer.extend(b"newer");
    let permissions = fs::metadata(&program).unwrap().permissions();
    fs::set_permissions(env.write("newer", newer), permissions).unwrap();
    fs::remove_file(&program).unwrap();
    // Through `cp`, since a file that this process wrote may still be open in a fork of it.
    env.run("cp", &["../newer", "../bin/herdr-hibernate"]).exits(0);
    env.hibernate(&["install", "--yes"]).exits(0);
    assert!(fs::read(env.state_dir().join("bin/herdr-hibernate")).unwrap().ends_with(b"newer"));
    env.kill_daemon();

    by_click.show();
    by_click.assert_remembers();
    by_key.press("space");
    by_key.assert_remembers();
    by_key.sleep();
}

#[test]
fn with_the_plugin_disabled_sleepers_wake_and_nothing_sleeps() {
    let env = TestEnv::installed(MANUAL);
    let [by_click, by_key] = [(); 2].map(|()| env.sleeper("claude"));
    let daemon = env.daemon().unwrap();
    env.run("herdr", &["plugin", "disable", "herdr-hibernate"]).exits(0);
    env.wait_until("the daemon to exit", || !daemon.is_alive());
    env.configure(HASTY);
    by_key.press("space");
    by_key.wait_for_composer();
    by_click.show();
    by_click.wait_for_composer();
    by_key.assert_remembers();
    env.assert_stays("both are awake", A_WHILE, || env.agents().len() == 2);
}

#[test]
fn the_daemon_exits_when_herdr_is_killed_with_no_sleeper_to_tell_it() {
    let env = TestEnv::installed("[host]\nsurvey = \"1h\"\n");
    let daemon = env.daemon().unwrap();
    env.kill_herdr();
    env.wait_until("the daemon to exit", || !daemon.is_alive());
}

#[test]
fn the_daemon_exits_when_herdr_is_gone() {
    let env = TestEnv::installed(MANUAL);
    let record = env.sleeper("claude").record_dir().join("record.json");
    env.stop_herdr();
    env.wait_until("no process to be left", || env.processes().is_empty());
    assert!(record.exists());
}
