//! Rules that add a row, a word or a wake beside the default policy, and what an author sees of them.

use std::fs;

use hibernate_tests::{HASTY, MANUAL, State, TestEnv};

use crate::guests::{built, config, offline};

fn when(env: &TestEnv, expression: &str, effect: &[&str]) -> String {
    env.hibernate(&[&["rule", "when", expression], effect].concat()).exits(0)
}

#[test]
fn a_row_a_word_a_wake_and_a_timed_pin_work_together() {
    let env = TestEnv::scripted(MANUAL);
    let snoozed = env.idle_agent("claude");
    let due = env.sleeper("claude");
    env.hibernate(&["rule", "add", "snooze"]).exits(0);
    when(&env, "minutes_since_turn < 60", &["--badge", "warm"]);
    when(&env, "'due' in marks", &["--wake"]);
    snoozed.wait_for_badge("[warm] claude");
    due.wait_for_badge("[warm] 💤 claude");

    snoozed.show();
    env.hibernate(&["action", "snooze/start", "tab"]).exits(0);
    snoozed.wait_for_reason("kept-by-rule");
    env.hibernate(&["mark", &due.id, "due", "--for", "1h"]).exits(0);
    due.wait_for_reason("kept-by-rule");
    due.assert_remembers();

    // The condition still holds, and has not come to hold again.
    due.sleep();
    env.hibernate(&["status"]).exits(0);
    assert_eq!(due.state(), Some(State::Asleep));

    snoozed.sleep();
    env.kill_daemon();
    snoozed.wake();
    snoozed.wait_for_reason("kept-by-rule");
}

#[test]
fn a_pin_a_mark_and_a_pause_end_when_their_time_is_up() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    assert!(env.hibernate(&["pin", &pane.id, "--for", "2s"]).exits(0).contains("pinned for 2s"));
    env.hibernate(&["mark", &pane.id, "brief", "--for", "2s"]).exits(0);
    env.hibernate(&["mark", &pane.id, "lasting"]).exits(0);
    env.hibernate(&["pause", "--for", "2s"]).exits(0);
    env.configure(HASTY);
    pane.wait_for_state(State::Asleep);
    assert_eq!(Vec::from_iter(pane.status().unwrap().marks), ["lasting"]);
    assert!(env.hibernate(&["pause", "--for", "soon"]).exits(2).contains("soon"));
}

#[test]
fn a_rule_wakes_nothing_during_a_pause() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    env.hibernate(&["pause"]).exits(0);
    when(&env, "true", &["--wake"]);
    env.hibernate(&["status"]).exits(0);
    assert_eq!(pane.state(), Some(State::Asleep));
    env.hibernate(&["unpause"]).exits(0);
    pane.wait_for_state(State::Awake);
    assert!(env.hibernate(&["log"]).exits(0).contains("rule when wakes claude"));
}

#[test]
fn explain_has_each_verdict_the_winner_and_the_variables() {
    let env = TestEnv::scripted("");
    let pane = env.idle_agent("claude");
    when(&env, "agent == 'claude'", &["--idle", "5h", "--name", "long"]);
    when(&env, "!unread || true", &["--idle", "1h", "--name", "short"]);
    when(&env, "tab == 'other'", &["--keep-awake", "--name", "none"]);
    let said = env.hibernate(&["explain", &pane.id]).exits(0);
    for line in [
        "long, which wins, sets its window to 5h00m; agent = \"claude\"",
        "short sets its window to 1h00m; unread = ",
        "none has no opinion; tab = \"agent\"",
    ] {
        assert!(said.contains(line), "{said}");
    }
    pane.wait_for_status("under the rule", |it| it.reasons.concat().contains("rule long sets"));
}

#[test]
fn a_dry_run_shows_the_difference_and_changes_nothing() {
    let env = TestEnv::scripted("");
    env.idle_agent("claude").wait_until_stoppable();
    env.hibernate(&["rule", "add", "snooze"]).exits(0);
    let before = config(&env);
    let said = when(&env, "true", &["--keep-awake", "--badge", "all", "--dry-run"]);
    for words in
        ["would stay awake: rule when", "without this rule it would sleep in", "[all] claude"]
    {
        assert!(said.contains(words), "{said}");
    }
    let said = env.hibernate(&["rule", "try", "snooze", "--choose", "Keep awake for 2h"]).exits(0);
    assert!(said.contains("would stay awake: rule snooze"), "{said}");
    assert_eq!(config(&env), before);
}

#[test]
fn a_scenario_shows_rows_and_badges_and_chooses_a_row() {
    let env = offline();
    let steps = "[[step]]\nat = '0s'\npanes = [{ id = 'a' }]\n\
                 menu = { pane = 'a', choose = 'snooze/start' }\n[[step]]\nat = '3h'\n";
    let file = env.write("day.toml", steps).display().to_string();
    let said = env.hibernate(&["rule", "try", "snooze", "--scenario", &file]).exits(0);
    for words in [
        "Keep awake for 2h [snooze/start]",
        "2h00m  a sleeps",
        "a has the badge: 💤",
        "without this rule",
    ] {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_config_that_names_the_snooze_policy_gets_the_rule() {
    let old =
        "# mine\n[policy]\nuse = \"snooze\"\n[policy.settings]\nidle = \"45m\"\nsnooze = \"3h\"\n";
    let env = TestEnv::scripted(old);
    env.idle_agent("claude");
    let said = env.hibernate(&["policy", "try"]).exits(0);
    assert!(said.contains("Keep awake for 3h") && said.contains("Hibernate tab"), "{said}");
    env.kill_daemon();
    env.hibernate(&["status"]).exits(0);
    let new = config(&env);
    assert!(
        new.starts_with("# mine\n") && new.contains("45m") && new.contains("[rules.snooze]"),
        "{new}"
    );
}

#[test]
fn going_back_to_the_default_policy_brings_its_settings_back() {
    let env = offline();
    let settings =
        || config(&env).parse::<toml::Table>().unwrap()["policy"].get("settings").cloned();
    env.hibernate(&["policy", "use", "default", "--set", "agents.codex=1h"]).exits(0);
    let before = settings();
    env.hibernate(&["policy", "use", "one-tab", "--clear-settings"]).exits(0);
    assert_eq!(settings(), None);
    env.hibernate(&["policy", "use", "default"]).exits(0);
    assert!(settings() == before && !config(&env).contains("default_settings"));
}

#[test]
fn storage_goes_with_its_rule() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let snooze = || {
        env.hibernate(&["rule", "add", "snooze"]).exits(0);
        pane.show();
        env.hibernate(&["action", "snooze/start", "pane"]).exits(0);
        pane.wait_for_reason("kept-by-rule");
    };
    let is_kept = || env.hibernate(&["status"]).exits(0).contains("keeps it awake");
    snooze();
    env.hibernate(&["rule", "remove", "snooze"]).exits(0);
    env.hibernate(&["rule", "add", "snooze"]).exits(0);
    assert!(!is_kept());

    snooze();
    let bundled = hibernate_tests::programs::checkout().join("guest/bundled/snooze.wasm");
    let other = env.write("other.wasm", fs::read(bundled).unwrap()).display().to_string();
    env.hibernate(&["rule", "add", &other, "--name", "snooze"]).exits(0);
    assert!(!is_kept());
}

#[test]
fn a_click_wakes_while_a_rule_is_still_being_loaded() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    // A file of this size takes long to hash, and then fails to compile.
    fs::File::create(env.path("large.wasm")).unwrap().set_len(1 << 40).unwrap();
    env.configure(&format!(
        "[limits]\nfile_size = '2TB'\n[rules.large]\nuse = {:?}\n",
        env.path("large.wasm")
    ));
    env.kill_daemon();
    pane.show();
    pane.wait_for_composer();
}

#[test]
fn the_examples_in_other_languages_ask_for_no_screen() {
    let files = [built!("python-rule.wasm"), built!("javascript-rule.wasm")];
    let env = offline();
    let shown = |file: &String| {
        let wasm = fs::read(file).unwrap();
        String::from_utf8_lossy(&wasm).into_owned()
    };
    assert!(files.iter().all(|file| !shown(file).contains("hibernate:policy/screen@")));
    let said = hibernate_sandbox::Description::read(&fs::read(&files[1]).unwrap());
    assert!(said.purpose.is_some() && said.settings[0].name == "prefix", "{said:?}");

    env.hibernate(&["rule", "new", "--lang", "js", &env.path("mine").display().to_string()])
        .exits(0);
    let project = fs::read_to_string(env.path("mine/package.json")).unwrap();
    assert!(
        project.contains("--wit wit ") && env.path("mine/wit/worlds.wit").exists(),
        "{project}"
    );
}
