//! A woken agent under its relay: as without one, and never the worse for it.

use std::fs;
use std::time::Duration;

use hibernate_tests::process::Signal;
use hibernate_tests::{MANUAL, Pane, State, TestEnv};

fn relayed<'env>(env: &'env TestEnv, command: &str) -> Pane<'env> {
    let pane = env.sleeper(command);
    pane.wake();
    assert!(pane.relay().is_some());
    pane
}

#[test]
fn the_relay_changes_no_byte() {
    let env = TestEnv::scripted(MANUAL);
    let log = env.project().join("input");
    let pane = relayed(&env, &format!("STAND_IN_INPUT_LOG={} claude", log.display()));
    let paste = format!("\x1b[200~{}\x1b[201~", "日本 a long paste\n".repeat(5000));
    let sent = format!("é\x1b[<0;3;4M\x1b[97;5:3u\x11\x16\x1c\x0f\x1b[I{paste}\x15");
    fs::write(&log, "").unwrap();
    pane.send(&sent);
    env.wait_until("every byte to arrive", || fs::read(&log).unwrap().ends_with(sent.as_bytes()));
    assert_eq!(fs::read(&log).unwrap().len(), sent.len());
}

#[test]
fn the_agent_follows_the_panes_size() {
    let env = TestEnv::installed(MANUAL);
    let _client = env.attach_client();
    let pane = relayed(&env, "claude");
    pane.show();
    let rule = || {
        pane.screen()
            .lines()
            .rev()
            .find(|line| line.starts_with('─'))
            .map(|line| line.chars().count())
    };
    let wide = env.wait_for("the composer's rule", rule);
    let neighbour = pane.split();
    env.wait_until("it to narrow", || {
        rule().is_some_and(|now| now < wide * 2 / 3) && pane.has_composer()
    });
    neighbour.call("pane.close", hibernate_tests::json!({}));
    env.wait_until("it to widen", || rule().is_some_and(|now| now + 1 >= wide));
}

#[test]
fn a_program_that_the_agent_runs_has_the_terminal_and_its_signals() {
    let env = TestEnv::scripted(MANUAL);
    let pane = relayed(&env, "claude");
    pane.paste(
        "/run printf 'Pass%s: ' phrase >/dev/tty; read -r word </dev/tty; echo \"$word\" >word",
    );
    pane.press("enter");
    pane.wait_for_text("Passphrase:");
    pane.send("secrte\x7f\x7fet\r");
    let word = || fs::read_to_string(env.project().join("word")).unwrap_or_default();
    env.wait_until("the answer", || word() == "secret\n");
    pane.assert_remembers();
}

#[test]
fn the_shell_gets_the_agents_exit_status() {
    let env = TestEnv::scripted(MANUAL);
    let pane = relayed(&env, "claude");
    pane.send("/exit 7\r");
    pane.wait_for_prompt();
    pane.enter("echo status-$?");
    pane.wait_for_text("status-7");
    env.wait_until("its record to go", || env.status().panes.is_empty());
}

#[test]
fn a_new_split_would_open_in_the_agents_directory() {
    let env = TestEnv::scripted(MANUAL);
    let pane = relayed(&env, "(cd sub && exec claude)");
    let sub = Some(env.project().join("sub"));
    env.wait_until("the relay to follow", || pane.relay().unwrap().directory() == sub);
}

#[test]
fn a_later_sleep_involves_no_shell_and_keeps_the_row() {
    let env = TestEnv::installed(MANUAL);
    let pane = relayed(&env, "claude");
    pane.name_agent("bob");
    pane.wait_for_activity(&["idle", "done"]);
    pane.submit("HOLD");
    pane.wait_for_activity(&["working"]);
    env.model().release();
    pane.wait_for_activity(&["done"]);
    let relay = pane.relay().unwrap();
    let shell = pane.shell();
    let row = pane.row().unwrap();
    let shell_wake_ups = shell.wake_ups();
    pane.sleep();
    assert_eq!((pane.wait_for_sleeper(), shell.wake_ups()), (relay, shell_wake_ups));
    env.assert_stays("the row is as it was", Duration::from_secs(2), || {
        let now = pane.row().unwrap();
        ["name", "agent_status", "state_change_seq"].iter().all(|key| now[key] == row[key])
    });
    pane.wake();
    assert_eq!(pane.relay(), Some(relay));
}

#[test]
fn a_working_agent_outlasts_sigterm_a_dead_daemon_an_upgrade_and_uninstall() {
    let env = TestEnv::installed(MANUAL);
    let pane = relayed(&env, "claude");
    let relay = pane.relay().unwrap();
    let agent = pane.job();
    pane.submit("HOLD");
    relay
        .tree()
        .iter()
        .filter(|process| process.is_host())
        .for_each(|ours| ours.signal(Signal::TERM));
    env.kill_daemon();
    fs::remove_file(env.state_dir().join("bin/herdr-hibernate")).unwrap();
    env.hibernate(&["install", "--yes"]).exits(0);
    pane.wait_for_reason("working");
    env.hibernate(&["uninstall", "--yes"]).exits(0);
    env.model().release();
    pane.wait_for_text("REPLY-2");
    assert_eq!(pane.say("and on").prompts, ["first turn", "HOLD", "and on"]);
    assert_eq!((pane.job(), env.state_dir().exists()), (agent, false));
}

#[test]
fn a_relay_that_is_killed_comes_back_as_a_sleeper_even_with_no_daemon() {
    let env = TestEnv::installed(MANUAL);
    let pane = relayed(&env, "claude");
    for kills_daemon in [false, true] {
        let agent = pane.job();
        if kills_daemon {
            env.daemon().unwrap().signal(Signal::STOP);
        }
        pane.relay().unwrap().signal(Signal::KILL);
        if kills_daemon {
            env.kill_daemon();
        }
        pane.wait_for_sleeper();
        assert!(!agent.is_alive());
        pane.wake();
        pane.assert_remembers();
    }
}

#[test]
fn a_relay_follows_its_agent_into_a_new_record() {
    let env = TestEnv::scripted(MANUAL);
    let pane = relayed(&env, "claude");
    let relay = pane.relay().unwrap();
    let first = pane.record_dir();
    env.hibernate(&["forget", &pane.id]).exits(0);
    assert_ne!(pane.record_dir(), first);
    pane.sleep();
    assert_eq!(pane.wait_for_sleeper(), relay);
    pane.wake();
    assert_eq!(pane.say("next").prompts, ["first turn", "next"]);
}

#[test]
fn with_the_relay_off_the_agent_takes_the_sleepers_place_and_gets_its_input() {
    let env = TestEnv::installed(&format!("{MANUAL}[host]\nrelay = false\n"));
    let pane = env.idle_agent("claude");
    pane.paste("a draft");
    pane.wait_for_text("a draft");
    pane.sleep();
    let sleeper = pane.wait_for_sleeper();
    pane.prompt("go on");
    pane.wait_for_text("REPLY-2");
    pane.wait_for_state(State::Awake);
    pane.wait_for_text("a draft");
    assert_eq!((pane.job(), pane.relay()), (sleeper, None));
    assert_eq!(env.model().turns()[1].prompts, ["first turn", "go on"]);
}
