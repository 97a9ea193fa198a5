//! What the plugin relies on in herdr. These hold on real herdr too, which keeps the stand-in true.

use std::time::Duration;

use hibernate_tests::{Options, Pane, TestEnv, json};

const PLACEHOLDER: &str = r"printf '\033[?1004h\033[?2004h'; HERDR_AGENT=claude cat -v";

fn env() -> TestEnv {
    TestEnv::start(Options { stand_in_agents: true, ..Options::default() })
}

fn is_0_8(env: &TestEnv) -> bool {
    env.call("ping", json!({}))["version"].as_str().unwrap().starts_with("0.8")
}

/// A program that holds a row named `bob`, with a session, and prints what it is sent.
fn placeholder(env: &TestEnv) -> Pane<'_> {
    let pane = env.tab("placeholder");
    pane.enter(PLACEHOLDER);
    pane.wait_for_activity(&["idle", "done"]);
    let session = json!({"source": "herdr:claude", "agent": "claude", "agent_session_id": "s1"});
    pane.call("pane.report_agent_session", session);
    env.call("agent.rename", json!({"target": pane.id, "name": "bob"}));
    pane
}

#[test]
fn a_placeholder_receives_prompts_as_pastes() {
    let env = env();
    let pane = placeholder(&env);
    env.run("herdr", &["agent", "prompt", "bob", "hello"]).exits(0);
    pane.wait_for_text("^[[200~hello^[[201~\n^[[200~hello^[[201~");
}

#[test]
fn focus_reaches_only_the_focused_pane() {
    let env = env();
    let pane = placeholder(&env);
    pane.split().show();
    pane.send("before");
    assert!(!pane.wait_for_text("before").contains("^[[I"));
    pane.show();
    env.look_away();
    pane.wait_for_text("before^[[I^[[O");
}

#[test]
fn an_exit_takes_the_row_and_the_session() {
    let env = env();
    let pane = placeholder(&env);
    pane.press("ctrl+c");
    env.wait_until("the row to go", || pane.row().is_none());
    assert!(pane.info()["agent_session"].is_null());
}

#[test]
fn only_newer_releases_remember_a_suspended_agent() {
    let env = env();
    let pane = placeholder(&env);
    pane.press("ctrl+z");
    pane.wait_for_prompt();
    let knows = || pane.info()["agent_session"].is_object();
    if is_0_8(&env) {
        env.wait_until("herdr to forget", || !knows());
    } else {
        env.assert_stays("herdr remembers", Duration::from_secs(2), knows);
    }
}

#[test]
fn a_hook_runs_when_another_tab_or_workspace_comes_into_view() {
    let env = env();
    env.write(
        "project/herdr-plugin.toml",
        r#"id = "watcher"
        name = "Watcher"
        version = "0.1.0"
        min_herdr_version = "0.8.2"
        events = [{ on = "pane.focused", command = ["sh", "-c", "echo $HERDR_PANE_ID >>seen"] }]"#,
    );
    env.run("herdr", &["plugin", "link", &env.project().to_string_lossy()]).exits(0);
    for pane in [env.tab("later"), env.workspace("elsewhere")] {
        pane.show();
        env.wait_until("the hook", || {
            let seen = std::fs::read_to_string(env.project().join("seen"));
            seen.is_ok_and(|seen| seen.contains(&pane.id))
        });
    }
}

#[test]
fn a_restart_keeps_ids_labels_and_sessions_and_resumes_bare() {
    let env = env();
    let pane = placeholder(&env);
    pane.call("pane.rename", json!({"label": "mine"}));
    pane.call("pane.report_metadata", json!({"source": "test", "display_agent": "badge"}));
    let before = pane.info();
    let config = std::fs::read_to_string(env.herdr_config()).unwrap();
    env.write(env.herdr_config(), format!("{config}[session]\nresume_agents_on_restore = false\n"));
    env.restart_herdr();
    pane.wait_for_prompt();
    let after = pane.info();
    assert_eq!(
        (&after["label"], &after["agent_session"]),
        (&before["label"], &before["agent_session"])
    );
    assert_ne!(after["terminal_id"], before["terminal_id"]);
    assert!(after["display_agent"].is_null() && pane.row().is_none());

    env.write(env.herdr_config(), config);
    env.restart_herdr();
    pane.wait_for_text("claude --resume s1");
}

#[test]
fn a_closed_workspace_gives_its_id_to_another_after_a_restart() {
    let env = env();
    let closed = env.workspace("old");
    env.call("workspace.close", json!({"workspace_id": closed.workspace}));
    env.restart_herdr();
    assert_eq!(env.workspace("new").id, closed.id);
}

#[test]
fn a_moved_pane_gets_a_new_id_and_keeps_its_terminal() {
    let env = env();
    let pane = env.tab("moving");
    let terminal = pane.info()["terminal_id"].clone();
    let moved = pane.call("pane.move", json!({"destination": {"type": "new_workspace"}}));
    assert_eq!(moved["move_result"]["pane"]["pane_id"], "w2:p1");
    assert_eq!(moved["move_result"]["pane"]["terminal_id"], terminal);
}

#[test]
fn a_live_handoff_keeps_the_processes() {
    let env = env();
    let pane = placeholder(&env);
    let job = pane.job();
    let terminal = pane.info()["terminal_id"].clone();
    env.hand_over_herdr();
    assert_eq!(pane.job(), job);
    assert_ne!(pane.info()["terminal_id"], terminal);
    pane.show();
    pane.wait_for_text("^[[I");
}
