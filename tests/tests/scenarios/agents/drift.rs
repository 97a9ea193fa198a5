//! Releases that word things in another way than their profile expects.

use std::fs::{self, File};
use std::time::SystemTime;

use hibernate_tests::{MANUAL, State, TestEnv};

/// Lays a file over a bundled profile, which to the plugin is the same as a change in the agent.
fn with_overlay(kind: &str, overlay: &str) -> TestEnv {
    let env = TestEnv::scripted(MANUAL);
    env.write(env.config_dir().join(format!("agents/{kind}.toml")), overlay);
    env.kill_daemon();
    env.status();
    env
}

#[test]
fn an_untouched_agent_sleeps_and_takes_prompts_with_no_composer_recognised() {
    for (kind, command) in [("claude", "claude"), ("codex", "codex --no-daemon")] {
        let env = with_overlay(kind, "[composer]\nframe = \"bands\"\n");
        let pane = env.sleeper(command);
        pane.prompt("second turn");
        pane.wait_for_text("REPLY-2");
        pane.wait_for_state(State::Awake);
        pane.sleep();
        pane.wake();

        pane.paste("a draft");
        let reasons = pane.wait_for_reason("unknown").reasons;
        assert!(reasons[0].contains("its composer is not recognised"), "{reasons:?}");
        env.hibernate(&["sleep", &pane.id]).exits(1);
    }
}

#[test]
fn a_dialog_keeps_an_agent_awake_whose_composer_was_never_recognised() {
    let env = with_overlay("codex", "[composer]\nframe = \"bands\"\n");
    let pane = env.idle_agent("codex --no-daemon");
    pane.submit("BLOCK");
    pane.wait_for_text("Allow command?");
    env.hibernate(&["sleep", &pane.id]).exits(1);
}

#[test]
fn a_collapsed_paste_keeps_an_agent_awake_whatever_its_placeholder_says() {
    let env = with_overlay("codex", "[composer]\nhidden = []\n");
    for command in ["codex --no-daemon", "command codex --no-daemon"] {
        let pane = env.idle_agent(command);
        pane.paste(&"a long paste ".repeat(150));
        pane.wait_for_text("[Pasted Content");
        pane.wait_for_reason("draft");
    }
}

#[test]
fn a_release_that_is_newer_than_the_tested_one_is_named_with_its_remedy() {
    let overlay = "[words]\nturn_started_row = \"other\"\n[releases]\nnewest = \"0.170.0\"\n";
    let env = with_overlay("codex", overlay);
    let pane = env.idle_agent("codex --no-daemon");
    pane.wait_for_reason("unknown");
    let told =
        [&["status"][..], &["explain", &pane.id], &["doctor"]].map(|it| env.hibernate(it).text());
    for text in &told {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains("Codex 0.177.3 is newer than the tested 0.170.0"), "{text}");
        assert!(text.contains("@openai/codex@0.170.0"), "{text}");
    }
    assert!(told[1].contains("the turns in its rollout"));
}

#[test]
fn doctor_names_an_overlay_that_hides_a_newer_bundled_value() {
    let env = with_overlay("codex", "[composer]\nmarker = \">\"\n");
    let overlay = File::open(env.config_dir().join("agents/codex.toml")).unwrap();
    overlay.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert!(env.hibernate(&["doctor"]).text().contains("hides the newer bundled composer.marker"));
}

#[test]
fn a_recording_for_a_bug_report_has_no_conversation_and_no_secret() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("MY_TOKEN=hunter2 claude");
    pane.say("about zebras");
    pane.paste("a quagga");
    pane.wait_for_text("a quagga");
    let mut record = env.command("herdr-hibernate");
    let said =
        env.finish(record.args(["explain", &pane.id, "--record"]).current_dir(env.project()));
    let file =
        said.exits(0).trim().strip_prefix("Wrote ").map(|it| env.project().join(it)).unwrap();
    let recording = fs::read_to_string(file).unwrap();
    for secret in ["zebras", "quagga", "hunter2", "REPLY", env.project().to_str().unwrap()] {
        assert!(!recording.contains(secret), "{secret} is in {recording}");
    }
    assert!(recording.contains("❯") && recording.contains("\"assistant\""), "{recording}");
}
