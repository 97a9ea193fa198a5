//! config.toml, as the running daemon takes it.

use std::fs;
use std::time::Duration;

use hibernate_tests::{HASTY, MANUAL, State, TestEnv};

use crate::guests::{config, offline};

const BROKEN: &str = "[host]\nsurvey = \"300ms\"\nexit_timeuot = \"5s\"\n";

#[test]
fn a_change_is_picked_up_even_with_crlf_and_a_byte_order_mark() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let daemon = env.daemon();
    let config = format!("\u{feff}{HASTY}[host]\nsurvey = \"1 s\"\n");
    env.configure(&config.replace('\n', "\r\n"));
    pane.wait_for_state(State::Asleep);
    assert_eq!((env.daemon(), env.status().problems), (daemon, vec![]));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_a_suggestion() {
    let env = TestEnv::scripted(MANUAL);
    for (text, words) in [
        (BROKEN, ["line 3", "exit_timeout"]),
        ("[host]\nsurvey = 30\n", ["line 2", "30m"]),
        ("[save]\n\n\nscreens = \"yes\"\n", ["line 4", "true"]),
        ("\n\n\n\n[policy.settings]\nidle = 45\n", ["line 6", "45m"]),
        ("\n\n\n\n\n[policy.settings]\nidel = \"1h\"\n", ["line 7", "idle"]),
    ] {
        env.configure(text);
        let problem = env.wait_for_problem(words[0]);
        assert!(problem.contains(words[1]), "{problem}");
    }
    env.configure(MANUAL);
    env.wait_until("the problem to go", || env.status().problems.is_empty());
}

#[test]
fn deep_nesting_and_a_link_to_nothing_are_mistakes_and_kill_no_daemon() {
    let env = TestEnv::scripted(MANUAL);
    let daemon = env.status().daemon_pid;
    let file = env.config_dir().join("config.toml");
    env.configure(&format!("[policy.settings]\nx = {}", "[".repeat(50_000)));
    env.wait_for_problem("nests deeper");
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("gone.toml", file).unwrap();
    env.wait_for_problem("a link to gone.toml");
    assert_eq!(env.status().daemon_pid, daemon);
}

#[test]
fn a_broken_config_keeps_the_last_good_one() {
    let env = TestEnv::scripted(HASTY);
    env.idle_agent("claude").wait_for_state(State::Asleep);
    env.configure(BROKEN);
    env.wait_for_problem("exit_timeuot");
    env.idle_agent("claude").wait_for_state(State::Asleep);
}

#[test]
fn with_no_good_config_nothing_sleeps_by_itself_and_waking_works() {
    let env = TestEnv::scripted(MANUAL);
    let [by_click, by_key] = [(); 2].map(|()| env.sleeper("claude"));
    env.configure(&format!("{HASTY}{BROKEN}"));
    env.kill_daemon();
    env.wait_for_problem("exit_timeuot");
    by_click.show();
    by_click.assert_remembers();
    by_key.press("space");
    by_key.assert_remembers();
    by_key.wait_for_reason("off");
    env.assert_stays("both are awake", Duration::from_secs(3), || env.agents().len() == 2);
}

#[test]
fn a_huge_config_is_refused_with_the_limit() {
    let env = TestEnv::scripted(MANUAL);
    env.configure(&"# padding\n".repeat(2 << 20));
    assert!(env.wait_for_problem("config.toml").contains("limit"));
}

#[test]
fn set_and_unset_keep_comments_and_take_effect() {
    let env =
        TestEnv::scripted("# Mine.\n[policy.settings]\nidle = '1h' # Why.\npressure = false\n");
    let pane = env.idle_agent("claude");
    let before = config(&env);
    env.hibernate(&["config", "set", "agents.claude", "1s"]).exits(0);
    pane.wait_for_state(State::Asleep);
    env.hibernate(&["config", "unset", "agents.claude"]).exits(0);
    assert_eq!(config(&env), before);

    let said = env.hibernate(&["config", "set", "idle", "10m"]).exits(0);
    assert_eq!(said, "policy.settings.idle is now \"10m\".\n");
    assert_eq!(config(&env), before.replace("'1h'", "\"10m\""));
}

#[test]
fn what_config_prints_is_a_config_that_loads() {
    let env = offline();
    assert!(env.hibernate(&["config"]).exits(0).contains("config.toml (not there yet)"));
    env.hibernate(&["rule", "add", "working-hours"]).exits(0);
    for (key, value) in [
        ("directories.~/a.b/*", "off"),
        ("relay", "false"),
        ("rules.working-hours.from", "7"),
        ("agents.codex.args", "['--search']"),
    ] {
        env.hibernate(&["config", "set", key, value]).exits(0);
    }
    let shown = env.hibernate(&["config"]).exits(0);
    for line in
        ["idle = \"30m\" ", "relay = false\n", "from = 7\n", "\"~/a.b/*\" = \"off\"", "--search"]
    {
        assert!(shown.contains(line), "{line} is not in:\n{shown}");
    }
    env.write(env.config_dir().join("config.toml"), shown);
    assert!(env.hibernate(&["doctor"]).text().contains("policy and rules: they load"));
    env.configure("[policy.settings]\nidel = '1m'");
    assert!(env.hibernate(&["config"]).exits(1).contains("these are not in force"));
}

#[test]
fn a_wrong_setting_is_refused_with_a_suggestion_and_changes_nothing() {
    let env = offline();
    env.configure(MANUAL);
    let before = config(&env);
    for (arguments, cause) in [
        (&["set", "idle", "10"][..], "write \"10m\""),
        (&["set", "idel", "10m"], "did you mean `idle`?"),
        (&["set", "agents.Claude", "off"], "did you mean `claude`?"),
        (&["set", "agents.claude-code", "off"], "did you mean `claude`?"),
        (&["set", "directories./a/{b,c}", "off"], "can match nothing"),
        (&["set", "directories.work", "off"], "~/"),
        (&["set", "save.screens", "no"], "did you mean `false`?"),
        (&["set", "host.survy", "1s"], "did you mean `survey`?"),
        (&["set", "memory", "6GB"], "did you mean `memory_budget`?"),
        (&["set", "idle.x", "1"], "is not a table"),
        (&["unset", "grace"], "is not set"),
    ] {
        let said = env.hibernate(&[&["config"], arguments].concat()).exits(1);
        assert!(said.contains(cause), "{arguments:?}: {said}");
    }
    assert_eq!(config(&env), before);
}

#[test]
fn edit_saves_only_what_loads_and_keeps_the_rest_of_the_persons_text() {
    let env = offline();
    env.configure(MANUAL);
    let edit = |text: &str| {
        let editor = format!("cp {}", env.write("typed", text).display());
        env.finish(env.command("herdr-hibernate").args(["config", "edit"]).env("EDITOR", editor))
    };
    let before = config(&env);
    let refused = edit(BROKEN).exits(1);
    let kept = refused.trim().rsplit(' ').next().unwrap();
    assert!(refused.contains("line 3"), "{refused}");
    assert_eq!((config(&env), fs::read_to_string(kept).unwrap()), (before, BROKEN.into()));
    edit(HASTY).exits(0);
    assert_eq!(config(&env), HASTY);
}
