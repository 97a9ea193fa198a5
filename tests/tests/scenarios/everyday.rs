//! Ordinary set-ups sleep by themselves, and the person has the last word on the rest.

use std::time::Duration;

use hibernate_protocol::control::Match;
use hibernate_protocol::status::Status;
use hibernate_tests::{HASTY, MANUAL, Options, Pane, State, TestEnv, json};

const JOB: &str = r#"CALL Bash {"command": "sleep 7300", "run_in_background": true}"#;

fn runs_job(env: &TestEnv) -> bool {
    env.processes().iter().any(|process| process.argv() == ["sleep", "7300"])
}

fn busy_agent(env: &TestEnv) -> Pane<'_> {
    let pane = env.idle_agent("claude");
    pane.say(JOB);
    pane.wait_for_reason("background-work");
    pane
}

#[test]
fn with_no_client_nothing_is_in_view_and_attaching_wakes_the_last_tab() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.show();
    pane.wait_for_reason("on-screen");
    env.configure(HASTY);
    env.detach();
    pane.wait_for_sleeper();
    let _client = env.attach_client();
    pane.wait_for_composer();
}

#[test]
fn an_agent_that_was_never_prompted_starts_afresh_with_its_flags_and_draft() {
    let env = TestEnv::installed(MANUAL);
    for agent in ["claude --effort low", "command claude", "codex --no-daemon", "opencode"] {
        let pane = env.agent(&format!("FLAVOUR=mint {agent}"));
        pane.paste("a draft");
        pane.wait_for_text("a draft");
        assert_eq!(pane.sleep().session_id, None);
        pane.wake();
        pane.wait_for_text("a draft");
        assert_eq!(pane.job().environment()["FLAVOUR"], "mint");
        assert_eq!(pane.say(" and more").prompts, ["a draft and more"]);
        assert!(pane.sleep().session_id.is_some());
    }
}

#[test]
fn one_that_was_given_a_setting_and_no_prompt_stays_awake() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.agent("codex --no-daemon --yolo");
    pane.paste("/permissions");
    pane.press("enter");
    pane.wait_for_reason("never-prompted");
}

#[test]
fn an_agent_comes_back_in_the_worktree_that_it_made() {
    let env = TestEnv::installed(MANUAL);
    if env.is_live() {
        let author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        let commit = ["commit", "--allow-empty", "-m", "start"];
        env.run("git", &[author, commit].concat()).exits(0);
    }
    let pane = env.sleeper("claude --worktree feature");
    pane.wake();
    pane.assert_remembers();
    assert_eq!(pane.job().directory(), Some(env.project().join(".claude/worktrees/feature")));
    assert!(!pane.job().argv().contains(&"--worktree".into()));
}

#[test]
fn force_says_what_it_ends_and_the_conversation_comes_back() {
    let env = TestEnv::scripted(MANUAL);
    let pane = busy_agent(&env);
    let refusal = env.hibernate(&["sleep", &pane.id]).exits(1);
    assert!(
        refusal.contains(&format!("sleep --force {}` ends `sleep 7300`", pane.id)),
        "{refusal}"
    );
    assert!(runs_job(&env));
    assert!(env.hibernate(&["sleep", "--force", &pane.id]).exits(0).contains("ends `sleep 7300`"));
    assert!(!runs_job(&env));
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn the_popup_and_the_dashboard_offer_to_go_on() {
    let env = TestEnv::scripted(MANUAL);
    for (view, key) in [("popup", "\r"), ("dashboard", "h")] {
        let pane = busy_agent(&env);
        pane.show();
        let mut command = env.command("herdr-hibernate");
        command.arg(view);
        let (terminal, mut child) = env.terminal(command);
        let shows = |text: &str| env.wait_until(text, || terminal.text().contains(text));
        shows(if view == "popup" { "Hibernate" } else { "in the background" });
        terminal.send(key);
        shows("ends `sleep 7300`");
        terminal.send("y");
        pane.wait_for_state(State::Asleep);
        child.kill().and_then(|()| child.wait()).unwrap();
        env.hibernate(&["forget", &pane.id]).exits(0);
    }
}

#[test]
fn an_agent_that_cannot_sleep_is_reported_once_with_its_memory_and_the_remedy() {
    let env = TestEnv::scripted(MANUAL);
    let pane = busy_agent(&env);
    env.configure(&format!("{MANUAL}[host]\nreport_after = \"1s\"\nsurvey = \"200ms\"\n"));
    env.wait_until("the report", || {
        env.status().problems.is_empty() && env.count_of("problem") == 1
    });
    let report = env.events().pop().unwrap()["detail"].to_string();
    assert!(report.contains(" MB") && report.contains("sleep --force"), "{report}");
    pane.status();
    assert_eq!(env.count_of("problem"), 1);
}

#[test]
fn an_agent_is_named_and_found_by_its_workspace_tab_or_directory() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.workspace("acme");
    pane.start("cd sub; claude");
    pane.say("the invoice export");
    env.idle_agent("claude");
    pane.wait_until_stoppable();
    for target in ["acme", "acme/1", "sub"] {
        let pinned = env.hibernate(&["pin", target]).exits(0);
        assert!(pinned.contains("in \"acme") && pinned.lines().count() == 1, "{pinned}");
    }
    assert!(env.hibernate(&["status"]).exits(0).contains("acme"));
    assert!(env.hibernate(&["search", "invoice"]).exits(0).contains("acme"));
}

#[test]
fn tabs_closed_by_hand_are_one_line_and_are_listed_and_forgotten_together() {
    let env = TestEnv::installed(MANUAL);
    for (count, label) in (1..).zip(["older", "newer"]) {
        let pane = env.tab(label);
        pane.start("claude");
        pane.say("first turn");
        pane.wait_until_stoppable();
        env.call("tab.close", json!({"tab_id": pane.tab}));
        env.wait_until("the close", || {
            env.status().panes.iter().filter(|it| it.closed).count() == count
        });
    }
    let status = env.hibernate(&["status"]).exits(0);
    assert!(status.contains("2 closed tabs") && !status.contains("parked"), "{status}");
    let closed: Status = env.hibernate(&["status", "--closed", "--json"]).parse();
    assert_eq!(Vec::from_iter(closed.panes.iter().map(|it| &*it.title)), ["newer", "older"]);
    env.hibernate(&["forget", "--closed"]).exits(0);
    assert!(env.status().panes.is_empty());
}

#[test]
fn uninstall_leaves_nothing_behind_for_a_closed_tab() {
    let env = TestEnv::installed(MANUAL);
    env.call("tab.close", json!({"tab_id": env.sleeper("claude").tab}));
    env.wait_for_record(State::Parked);
    assert!(env.hibernate(&["uninstall", "--yes"]).exits(0).contains("--resume"));
    assert!(!env.state_dir().exists());
}

#[test]
fn search_covers_awake_agents_replies_when_asked_and_any_spelling_of_an_accent() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.agent("claude");
    pane.send("the CAFE\u{301} menu\r");
    pane.wait_for_text("REPLY-1");
    pane.wait_until_stoppable();
    for word in ["café", "cafe\u{301}"] {
        let found: Vec<Match> = env.hibernate(&["search", word, "--json"]).parse();
        assert_eq!(found[0].state, State::Awake);
    }
    env.hibernate(&["search", "REPLY"]).exits(1);
    env.hibernate(&["search", "--replies", "REPLY"]).exits(0);
}

#[test]
fn install_gets_by_without_an_integration_or_adds_it_and_says_what_happens_to_each_agent() {
    let env = TestEnv::start(Options::default());
    let integration = env.home().join(".config/opencode/plugins/herdr-agent-state.js");
    for kind in ["claude", "opencode"] {
        env.run("herdr", &["integration", "uninstall", kind]).exits(0);
    }
    let pane = env.idle_agent("STAND_IN_NO_INTEGRATION=1 claude");
    env.borrow_compiled_guests();
    let said = env.hibernate(&["install", "--yes"]).exits(0);
    assert!(said.lines().any(|line| line.starts_with(&pane.id)), "{said}");
    assert!(integration.exists());
    pane.sleep();
    pane.wake();
    pane.assert_remembers();
    env.hibernate(&["uninstall", "--yes"]).exits(0);
    assert!(!integration.exists());
}

#[test]
fn config_leaves_out_the_limits_and_refuses_a_value_out_of_range() {
    let env = TestEnv::empty(Options::default());
    env.borrow_compiled_guests();
    assert!(!env.hibernate(&["config"]).exits(0).contains("[limits]"));
    assert!(env.hibernate(&["config", "--all"]).exits(0).contains("[limits]"));
    for value in ["1ms", "11m"] {
        assert!(env.hibernate(&["config", "set", "survey", value]).exits(1).contains("10 minutes"));
    }
}

#[test]
fn by_a_setting_a_look_wakes_nothing_and_a_key_does() {
    let env = TestEnv::scripted(&format!("[host]\nwake_on_view = false\n{MANUAL}"));
    let pane = env.sleeper("claude");
    pane.show();
    env.assert_stays("it sleeps", Duration::from_secs(1), || pane.state() == Some(State::Asleep));
    pane.press("space");
    pane.assert_remembers();
}
