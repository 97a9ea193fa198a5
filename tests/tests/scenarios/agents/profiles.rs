//! The agents for which there is only a profile.

use std::time::Duration;

use hibernate_tests::{Bed, MANUAL, State};

use super::{assert_refused, cycle, see_turn, seen_idle, times_sent};

fn each_comes_back(forms: &[(&str, &str)]) {
    let bed = Bed::scripted(MANUAL);
    let forms = forms.iter().filter(|(program, _)| {
        let is_known = *program != "letta" || !bed.is_real_herdr();
        if !is_known {
            hibernate_tests::skip("letta needs a herdr that detects it");
        }
        is_known
    });
    let panes: Vec<_> = forms
        .map(|(program, form)| (seen_idle(&bed, &format!("{program} --model m")), form))
        .collect();
    for (pane, form) in &panes {
        let arguments = cycle(pane);
        assert!(arguments.starts_with(**form) && arguments.ends_with(" --model m"), "{arguments}");
        pane.assert_remembers();
    }
}

#[test]
fn agents_that_take_resume_come_back() {
    each_comes_back(&["cursor-agent", "grok", "devin", "droid"].map(|name| (name, "--resume ID")));
}

#[test]
fn more_agents_that_take_resume_come_back() {
    each_comes_back(&["qodercli", "qwen", "hermes"].map(|name| (name, "--resume ID")));
}

#[test]
fn agents_that_take_session_come_back() {
    each_comes_back(&["pi", "kimi", "kilo"].map(|name| (name, "--session ID")));
}

#[test]
fn agents_with_other_forms_come_back() {
    each_comes_back(&[
        ("copilot", "--resume=ID"),
        ("omp", "--resume=ID"),
        ("agy", "--conversation ID"),
        ("mastracode", "--thread ID"),
        ("letta", "--conversation default --agent agent-"),
    ]);
}

#[test]
fn a_profile_is_added_or_changed_while_the_daemon_runs() {
    let bed = Bed::scripted(MANUAL);
    let gemini = bed.idle_agent("gemini");
    assert_refused(&gemini, "no-profile", "gemini");
    let grok = seen_idle(&bed, "grok -x");
    assert_refused(&grok, "not-resumable", "its flag -x is not known");

    let folder = bed.config_dir().join("agents");
    bed.write(
        folder.join("gemini.toml"),
        "format = 1\nprograms = ['gemini']\nresume = '-r {session_id}'",
    );
    bed.write(folder.join("grok.toml"), "resume = '-r {session_id}'\n[arguments]\nkeep = ['-x']");
    assert_eq!(cycle(&grok), "-r ID -x");
    gemini.wait_for_status("past its profile", |status| {
        !status.reason_codes.contains(&"no-profile".into())
    });
}

#[test]
fn an_agent_whose_draft_cannot_be_seen_stays_awake_after_typing() {
    let bed = Bed::scripted(MANUAL);
    let pane = seen_idle(&bed, "droid");
    pane.wait_until_stoppable();
    pane.send("HOLD on");
    pane.wait_for_text("HOLD on");
    assert_refused(&pane, "draft", "cannot be read");
    pane.press("enter");
    see_turn(&pane);
    pane.sleep();
}

#[test]
fn input_for_an_agent_whose_composer_cannot_be_seen_is_kept_and_shown() {
    let bed = Bed::scripted(MANUAL);
    let pane = seen_idle(&bed, "droid");
    pane.sleep();
    pane.paste("held back");
    pane.press("enter");
    pane.wait_for_state(State::Awake);
    assert!(bed.hibernate(&["status"]).exits(0).contains("held back"));
    bed.assert_stays("nothing is typed", Duration::from_secs(1), || {
        !pane.screen().contains("held back")
    });
    assert_eq!(times_sent(&bed, "held back"), 0);
}

#[test]
fn claudes_own_word_on_its_session_outranks_herdrs() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.idle_agent("claude");
    let session = pane.wait_until_stoppable().session_id;
    // As a `claude -p` that it ran would.
    let report = hibernate_tests::json!({
        "source": "herdr:claude", "agent": "claude", "seq": u64::MAX / 2,
        "agent_session_id": "another", "session_start_source": "resume",
    });
    pane.call("pane.report_agent_session", report);
    bed.wait_until("herdr to be wrong", || pane.info()["agent_session"]["value"] == "another");
    assert_eq!(pane.sleep().session_id, session);
    pane.wake();
    pane.assert_remembers();
}
