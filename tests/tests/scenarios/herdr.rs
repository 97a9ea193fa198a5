//! What the plugin relies on in herdr. These hold on real herdr too, which keeps the stand-in true.

use std::time::Duration;

use hibernate_tests::{Bed, Options, Pane, json};

const PLACEHOLDER: &str = r"printf '\033[?1004h\033[?2004h'; HERDR_AGENT=claude cat -v";

fn bed() -> Bed {
    Bed::start(Options { stand_in_agents: true, ..Options::default() })
}

fn is_0_8(bed: &Bed) -> bool {
    bed.call("ping", json!({}))["version"].as_str().unwrap().starts_with("0.8")
}

/// A program that holds a row named `bob`, with a session, and prints what it is sent.
fn placeholder(bed: &Bed) -> Pane<'_> {
    let pane = bed.tab("placeholder");
    pane.enter(PLACEHOLDER);
    pane.wait_for_activity(&["idle", "done"]);
    let session = json!({"source": "herdr:claude", "agent": "claude", "agent_session_id": "s1"});
    pane.call("pane.report_agent_session", session);
    bed.call("agent.rename", json!({"target": pane.id, "name": "bob"}));
    pane
}

#[test]
fn a_placeholder_receives_prompts_as_pastes() {
    let bed = bed();
    let pane = placeholder(&bed);
    bed.run("herdr", &["agent", "prompt", "bob", "hello"]).exits(0);
    pane.wait_for_text("^[[200~hello^[[201~\n^[[200~hello^[[201~");
}

#[test]
fn focus_reaches_only_the_focused_pane() {
    let bed = bed();
    let pane = placeholder(&bed);
    pane.split().show();
    pane.send("before");
    assert!(!pane.wait_for_text("before").contains("^[[I"));
    pane.show();
    bed.look_away();
    pane.wait_for_text("before^[[I^[[O");
}

#[test]
fn an_exit_takes_the_row_and_the_session() {
    let bed = bed();
    let pane = placeholder(&bed);
    pane.press("ctrl+c");
    bed.wait_until("the row to go", || pane.row().is_none());
    assert!(pane.info()["agent_session"].is_null());
}

#[test]
fn only_newer_releases_remember_a_suspended_agent() {
    let bed = bed();
    let pane = placeholder(&bed);
    pane.press("ctrl+z");
    pane.wait_for_prompt();
    let knows = || pane.info()["agent_session"].is_object();
    if is_0_8(&bed) {
        bed.wait_until("herdr to forget", || !knows());
    } else {
        bed.assert_stays("herdr remembers", Duration::from_secs(2), knows);
    }
}

#[test]
fn a_hook_runs_when_another_tab_or_workspace_comes_into_view() {
    let bed = bed();
    bed.write(
        "project/herdr-plugin.toml",
        r#"id = "watcher"
        name = "Watcher"
        version = "0.1.0"
        min_herdr_version = "0.8.2"
        events = [{ on = "pane.focused", command = ["sh", "-c", "echo $HERDR_PANE_ID >>seen"] }]"#,
    );
    bed.run("herdr", &["plugin", "link", &bed.project().to_string_lossy()]).exits(0);
    for pane in [bed.tab("later"), bed.workspace("elsewhere")] {
        pane.show();
        bed.wait_until("the hook", || {
            let seen = std::fs::read_to_string(bed.project().join("seen"));
            seen.is_ok_and(|seen| seen.contains(&pane.id))
        });
    }
}

#[test]
fn a_restart_keeps_ids_labels_and_sessions_and_resumes_bare() {
    let bed = bed();
    let pane = placeholder(&bed);
    pane.call("pane.rename", json!({"label": "mine"}));
    pane.call("pane.report_metadata", json!({"source": "test", "display_agent": "badge"}));
    let before = pane.info();
    let config = std::fs::read_to_string(bed.herdr_config()).unwrap();
    bed.write(bed.herdr_config(), format!("{config}[session]\nresume_agents_on_restore = false\n"));
    bed.restart_herdr();
    pane.wait_for_prompt();
    let after = pane.info();
    assert_eq!(
        (&after["label"], &after["agent_session"]),
        (&before["label"], &before["agent_session"])
    );
    assert_ne!(after["terminal_id"], before["terminal_id"]);
    assert!(after["display_agent"].is_null() && pane.row().is_none());

    bed.write(bed.herdr_config(), config);
    bed.restart_herdr();
    pane.wait_for_text("claude --resume s1");
}

#[test]
fn a_closed_workspace_gives_its_id_to_another_after_a_restart() {
    let bed = bed();
    let closed = bed.workspace("old");
    bed.call("workspace.close", json!({"workspace_id": closed.workspace}));
    bed.restart_herdr();
    assert_eq!(bed.workspace("new").id, closed.id);
}

#[test]
fn a_moved_pane_gets_a_new_id_and_keeps_its_terminal() {
    let bed = bed();
    let pane = bed.tab("moving");
    let terminal = pane.info()["terminal_id"].clone();
    let moved = pane.call("pane.move", json!({"destination": {"type": "new_workspace"}}));
    assert_eq!(moved["move_result"]["pane"]["pane_id"], "w2:p1");
    assert_eq!(moved["move_result"]["pane"]["terminal_id"], terminal);
}

#[test]
fn a_live_handoff_keeps_the_processes() {
    let bed = bed();
    let pane = placeholder(&bed);
    let (job, terminal) = (pane.job(), pane.info()["terminal_id"].clone());
    bed.hand_over_herdr();
    assert_eq!(pane.job(), job);
    assert_ne!(pane.info()["terminal_id"], terminal);
    pane.show();
    pane.wait_for_text("^[[I");
}
