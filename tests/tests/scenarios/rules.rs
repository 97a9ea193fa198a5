//! Rules that need no compiler: `rule when`, the bundled ones, and what they can decide on.

use std::fs;

use hibernate_process::ProcessId;
use hibernate_tests::{HASTY, MANUAL, Pane, State, TestEnv};

use crate::guests::{config, offline};

#[track_caller]
fn wait_for_words(pane: &Pane, words: &str) {
    pane.wait_for_status(words, |status| status.reasons.join("; ").contains(words));
}

#[test]
fn one_line_keeps_an_agent_awake_with_no_rust_on_the_path() {
    let env = TestEnv::scripted(HASTY);
    let path = env.path("bin").display().to_string();
    let expression = r#"directory.startsWith(home + "/work/prod") && hour >= 0 && hour < 24"#;
    let mut when = env.command("herdr-hibernate");
    when.args(["rule", "when", expression, "--keep-awake", "--reason", "it is prod"])
        .env("PATH", path);
    assert_eq!(env.finish(&mut when).stdout, "Added rule when.\n");
    assert!(config(&env).contains("[rules.when]\nuse = \"when\"\n"));

    let kept = env.idle_agent("mkdir -p ~/work/prod; cd ~/work/prod; claude");
    env.idle_agent("claude").wait_for_state(State::Asleep);
    wait_for_words(&kept, "rule when keeps it awake: it is prod");
    assert!(env.finish(&mut when).exits(0).contains("Replaced rule when"));
    env.hibernate(&["rule", "remove", "when"]).exits(0);
    kept.wait_for_state(State::Asleep);
}

#[test]
fn a_mark_shortens_the_time_and_lasts_through_a_sleep_a_restart_and_a_new_conversation() {
    let env = TestEnv::scripted("[policy.settings]\nunread_factor = 1\npressure = false\n");
    env.hibernate(&["rule", "when", "'done' in marks", "--idle", "1s"]).exits(0);
    let pane = env.idle_agent("codex --no-daemon");
    let said = env.hibernate(&["mark", &pane.id, "done"]).exits(0);
    assert_eq!(said, format!("codex in \"agent\" ({}) is marked done\n", pane.id));
    pane.wait_for_state(State::Asleep);
    env.restart_herdr();
    pane.wait_for_sleeper();
    pane.show();
    pane.assert_remembers();

    let old = pane.status().unwrap().record_id;
    pane.paste("/new");
    pane.press("enter");
    pane.wait_for_status("in a new conversation", |status| status.record_id != old);
    assert!(env.hibernate(&["status"]).exits(0).contains("marked done"));
    env.hibernate(&["unmark", &pane.id, "done"]).exits(0);
    assert!(pane.status().unwrap().marks.is_empty());
    assert!(env.hibernate(&["mark", &pane.id, "a b"]).exits(1).contains("a mark is 1 to 64"));
}

#[test]
fn a_rule_sees_the_title_branch_mode_model_and_last_turn_and_the_history_has_them() {
    let env = TestEnv::installed(MANUAL);
    env.run("git", &["init", "-q"]).exits(0);
    env.run("git", &["symbolic-ref", "HEAD", "refs/heads/fix/login"]).exits(0);
    let pane = env.idle_agent("claude --model haiku --permission-mode plan");
    pane.submit("HOLD");
    pane.wait_for_reason("working");
    env.model().release();
    pane.wait_until_stoppable();
    let expression = "title != '' && branch == 'fix/login' && mode == 'plan' && model != '' \
        && minutes_since_turn < 30 && (on_battery || !on_battery)";
    env.hibernate(&["rule", "when", expression, "--keep-awake"]).exits(0);
    let session = pane.wait_for_reason("kept-by-rule").session_id.unwrap();
    assert!(!env.hibernate(&["status"]).exits(0).contains("failed"));
    env.wait_until("the history to have them", || {
        let history = fs::read_to_string(env.session_dir().join("history.jsonl")).unwrap();
        assert!(!history.contains(session.as_str()) && !history.contains("REPLY"), "{history}");
        ["\"title\"", "fix/login", "\"permission_mode\":\"plan", "\"model\"", "\"last_turn\""]
            .iter()
            .all(|part| history.contains(part))
    });
}

#[test]
fn a_title_that_holds_the_session_id_or_a_command_is_withheld() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let session = pane.wait_until_stoppable().session_id.unwrap();
    env.hibernate(&["rule", "when", "title == ''", "--keep-awake"]).exits(0);
    let terminal = ProcessId::of(pane.job().pid).and_then(ProcessId::terminal).unwrap();
    for title in [&format!("On {session}"), "run --api-key hush", "KEY=hush run", "claude hush"] {
        fs::write(&terminal, "\x1b]2;Fix the login - again\x07").unwrap();
        pane.wait_for_status("titled", |status| {
            !status.reason_codes.contains(&"kept-by-rule".into())
        });
        fs::write(&terminal, format!("\x1b]2;{title}\x07")).unwrap();
        pane.wait_for_reason("kept-by-rule");
    }
}

#[test]
fn a_wrong_expression_is_refused_and_one_that_fails_later_keeps_the_agent_awake() {
    let env = TestEnv::scripted(MANUAL);
    let before = config(&env);
    for (expression, time, cause) in [
        ("hour >= && unread", "5m", "column 9, `hour >= ▶&& unread`"),
        ("directroy == '/'", "5m", "did you mean `directory`?"),
        ("agent == 'Codex'", "5m", "did you mean `codex`?"),
        ("unread", "5", "write \"5m\""),
    ] {
        let said = env.hibernate(&["rule", "when", expression, "--idle", time]).exits(1);
        assert!(said.contains(cause), "{said}");
    }
    env.hibernate(&["rule", "when", "unread"]).exits(2);
    assert_eq!(config(&env), before);

    env.hibernate(&["rule", "when", "marks[0] == 'a'", "--idle", "1s"]).exits(0);
    wait_for_words(&env.idle_agent("claude"), "its expression failed");
    assert!(env.hibernate(&["rule", "when", "--help"]).exits(0).contains("on_battery"));
}

#[test]
fn a_scenario_has_the_battery_and_a_rule_on_the_time_is_asked_again_on_the_hour() {
    let env = offline();
    let office = "branch == 'main' && directory == home + '/a' && hour < 18";
    env.hibernate(&["rule", "when", office, "--keep-awake", "--name", "office"]).exits(0);
    env.hibernate(&["rule", "when", "agent == 'codex' && on_battery", "--idle", "5m"]).exits(0);
    let list = env.hibernate(&["rule", "list"]).exits(0);
    assert!(
        list.contains("office  keep awake when branch") && list.contains("sleep after 5m"),
        "{list}"
    );
    env.write(
        "project/s.toml",
        "[[step]]\nclock = '2026-01-05 16:58'\n\
         panes = [{ id = 'a', branch = 'main', directory = '~/a' }, { id = 'b', agent = 'codex' }]\n\
         [[step]]\nat = '12m'\non_battery = true\n[[step]]\nat = '3h'",
    );
    let story = env.hibernate(&["rule", "try", "office", "--scenario", "s.toml"]).exits(0);
    assert!(story.contains("12m  b sleeps") && story.contains("1h02m  a sleeps"), "{story}");
}

#[test]
fn each_bundled_guest_is_listed_described_and_loads_by_its_name() {
    let env = offline();
    for (role, verb, names) in [
        ("rule", "add", &["working-hours", "keep-awake", "screen-rule", "snooze"][..]),
        ("policy", "use", &["one-tab", "default"]),
    ] {
        let available = env.hibernate(&[role, "list", "--available"]).exits(0);
        for name in names {
            assert!(
                available.lines().any(|line| line.starts_with(name) && line.len() > 30),
                "{available}"
            );
            env.hibernate(&[role, verb, name]).exits(0);
        }
    }
    let said = env.hibernate(&["rule", "inspect", "working-hours"]).exits(0);
    assert!(said.contains("from (whole number; default 9)\n      The hour at which"), "{said}");
    assert!(env.hibernate(&["rule", "list"]).exits(0).contains("working-hours  bundled  0."));
}

#[test]
fn a_file_of_the_persons_outranks_a_bundled_guest_and_needs_no_description() {
    let env = offline();
    let file = env.config_dir().join("guests/keep-awake.wasm");
    env.write(&file, fs::read(crate::guests::frozen("rule")).unwrap());
    let said = env.hibernate(&["rule", "inspect", "keep-awake"]).exits(0);
    assert!(
        said.contains(file.to_str().unwrap()) && said.contains("does not describe itself"),
        "{said}"
    );
    env.hibernate(&["rule", "add", "keep-awake"]).exits(0);
}
