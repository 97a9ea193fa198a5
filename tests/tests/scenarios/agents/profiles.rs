//! Profiles, on the agents that have not been run for real. The others have the conformance suite.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use hibernate_tests::process::Signal;
use hibernate_tests::{HASTY, MANUAL, Need, State, TestEnv, programs, skip, skip_without};

use super::{assert_refused, cycle, script, see_turn, seen_idle, times_sent};

fn each_comes_back(forms: &[(&str, &str)]) {
    let env = TestEnv::scripted(MANUAL);
    let forms = forms.iter().filter(|(program, _)| {
        let is_known = *program != "letta" || !env.is_real_herdr();
        if !is_known {
            skip_without(Need::RealHerdr, "this herdr does not detect letta");
        }
        is_known
    });
    let panes: Vec<_> = forms
        .map(|(program, form)| (seen_idle(&env, &format!("{program} --model m")), form))
        .collect();
    for (pane, form) in &panes {
        let arguments = cycle(pane);
        assert!(arguments.starts_with(**form) && arguments.ends_with(" --model m"), "{arguments}");
        pane.assert_remembers();
    }
}

#[test]
fn agents_that_take_resume_come_back() {
    let programs = ["cursor-agent", "devin", "droid", "qodercli"];
    each_comes_back(&programs.map(|name| (name, "--resume ID")));
}

#[test]
fn agents_with_other_forms_come_back() {
    each_comes_back(&[
        ("agy", "--conversation ID"),
        ("letta", "--conversation default --agent agent-"),
    ]);
}

#[test]
fn an_agent_whose_resume_form_does_not_work_stays_awake() {
    let env = TestEnv::scripted(MANUAL);
    assert_refused(&seen_idle(&env, "mastracode"), "not-resumable", "ignores --thread");
}

#[test]
fn an_unproven_agent_sleeps_by_itself_only_once_it_is_configured() {
    let env = TestEnv::scripted(MANUAL);
    let [droid, devin, qoder] = ["droid", "devin", "qodercli"].map(|start| seen_idle(&env, start));
    env.configure(&format!("{HASTY}agents.devin = 'off'\n[agents.droid]\n"));
    droid.wait_for_state(State::Asleep);
    devin.wait_for_reason("off");
    qoder.wait_for_reason("off");
    assert!(env.hibernate(&["explain", &qoder.id]).exits(0).contains("[agents.qodercli]"));
    qoder.sleep();
}

#[test]
fn a_profile_is_added_or_changed_while_the_daemon_runs() {
    let env = TestEnv::scripted(MANUAL);
    let amp = env.idle_agent("amp");
    assert_refused(&amp, "no-profile", "amp");
    let droid = seen_idle(&env, "droid -x");
    assert_refused(&droid, "not-resumable", "its flag -x is not known");

    let folder = env.config_dir().join("agents");
    env.write(
        folder.join("amp.toml"),
        "format = 1\nprograms = ['amp']\nresume = '-r {session_id}'",
    );
    env.write(folder.join("droid.toml"), "resume = '-r {session_id}'\n[arguments]\nkeep = ['-x']");
    assert_eq!(cycle(&droid), "-r ID -x");
    amp.wait_for_status("past its profile", |status| {
        !status.reason_codes.contains(&"no-profile".into())
    });
}

#[test]
fn a_permission_that_may_have_been_taken_back_returns_only_if_the_config_says_so() {
    let env = TestEnv::scripted(MANUAL);
    let pane = seen_idle(&env, "qodercli --yolo");
    assert_refused(&pane, "not-resumable", r#"[agents.qodercli], add flags = ["--yolo"]"#);
    env.configure(&format!("{MANUAL}[agents.qodercli]\nflags = ['--yolo']\n"));
    assert_eq!(cycle(&pane), "--resume ID --yolo");
}

#[test]
fn an_agent_whose_draft_cannot_be_seen_stays_awake_after_typing() {
    let env = TestEnv::scripted(MANUAL);
    let pane = seen_idle(&env, "droid");
    pane.wait_until_stoppable();
    pane.send("HOLD on");
    pane.wait_for_text("HOLD on");
    assert_refused(&pane, "draft", "cannot be read");
    pane.press("enter");
    see_turn(&pane);
    pane.sleep();
}

#[test]
fn input_for_an_agent_whose_composer_cannot_be_seen_is_delivered_once_it_shows() {
    let env = TestEnv::scripted(MANUAL);
    let pane = seen_idle(&env, "droid");
    pane.sleep();
    pane.paste("held back");
    pane.press("enter");
    pane.wait_for_state(State::Awake);
    pane.wait_for_text("REPLY-3");
    assert_eq!(env.model().turns().pop().unwrap().prompts, ["first turn", "HOLD", "held back"]);
    assert_eq!(times_sent(&env, "held back"), 1);
}

#[test]
fn under_a_relay_any_key_keeps_such_an_agent_awake_and_a_visit_does_not() {
    let env = TestEnv::scripted(MANUAL);
    let pane = seen_idle(&env, "droid");
    pane.sleep();
    pane.wake();
    pane.show();
    env.look_away();
    pane.sleep();
    pane.wake();
    pane.send("a");
    assert_refused(&pane, "draft", "cannot be read");
}

#[test]
fn claudes_own_word_on_its_session_outranks_herdrs() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    let session = pane.wait_until_stoppable().session_id;
    // As a `claude -p` that it ran would.
    let report = hibernate_tests::json!({
        "source": "herdr:claude", "agent": "claude", "seq": u64::MAX / 2,
        "agent_session_id": "another", "session_start_source": "resume",
    });
    pane.call("pane.report_agent_session", report);
    env.wait_until("herdr to be wrong", || pane.info()["agent_session"]["value"] == "another");
    assert_eq!(pane.sleep().session_id, session);
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn a_session_that_is_reported_late_does_not_pass_for_a_turn() {
    let env = TestEnv::scripted(MANUAL);
    let pane = seen_idle(&env, "STAND_IN_NO_INTEGRATION=1 droid");
    pane.send("half a thought");
    pane.wait_for_reason("draft");
    let report = hibernate_tests::json!({"source": "herdr:droid", "agent": "droid", "agent_session_id": "late"});
    pane.call("pane.report_agent_session", report);
    pane.wait_for_status("in a session", |status| status.session_id.is_some());
    assert_refused(&pane, "draft", "cannot be read");
}

/// Makes `droid` write a title over its arguments, as Pi does, once the file `retitle` is there.
fn install_retitling_agent(env: &TestEnv, node: &Path) {
    symlink(node, env.path("bin/node")).unwrap();
    fs::rename(env.path("bin/droid"), env.path("droid")).unwrap();
    let titled = format!(
        "#!/usr/bin/env node\n\
         const retitle = () => {{ if (require('fs').existsSync('retitle')) process.title = 'droid' }};\n\
         retitle();\nsetInterval(retitle, 50).unref();\n\
         require('child_process').spawn({:?}, process.argv.slice(2), {{stdio: 'inherit'}});",
        env.path("droid")
    );
    fs::write(script(env, "droid", ""), titled).unwrap();
}

#[test]
fn an_agent_that_overwrites_its_arguments_sleeps_only_if_they_are_known() {
    let env = TestEnv::scripted(MANUAL);
    let Some(node) = programs::installed("node") else { return skip("node is not installed") };
    install_retitling_agent(&env, &node);
    let seen = seen_idle(&env, "droid --model m");
    seen.wait_until_stoppable();
    env.write("project/retitle", "");
    env.wait_until("its title", || seen.job().argv()[0] == "droid");
    for pane in [&seen, &seen_idle(&env, "droid")] {
        cycle(pane);
        cycle(pane);
        pane.assert_remembers();
    }
    let command = seen.wait_for_state(State::Awake).resume_command.unwrap();
    assert!(command.ends_with(" --model m"), "{command}");

    // A daemon that looked before the title would put the arguments in the record.
    env.daemon().unwrap().signal(Signal::STOP);
    let unseen = env.idle_agent("command droid --model m");
    env.kill_daemon();
    assert_refused(&unseen, "not-resumable", "overwritten");
}

#[test]
fn a_wake_with_no_composer_to_see_is_done_only_when_the_session_is_reported() {
    let env = TestEnv::scripted(MANUAL);
    let pane = seen_idle(&env, "droid");
    let session = pane.sleep().session_id;

    // herdr can keep the session for a sleeper, and drops it once that has left.
    pane.wait_for_sleeper();
    pane.press("ctrl+c");
    env.wait_until("herdr to drop the session", || pane.info()["agent_session"].is_null());

    env.write("h/stand-in-loads", "");
    let mut wake = env.command("herdr-hibernate");
    let mut wake = wake.args(["wake", &pane.id]).stderr(Stdio::null()).spawn().unwrap();
    pane.wait_for_text("Loading");
    pane.wait_for_state(State::Waking);
    let is_waking = || pane.state() == Some(State::Waking);
    env.assert_stays("a still screen is no proof", Duration::from_secs(3), is_waking);
    env.write("h/stand-in-fails", "no such session");
    assert_eq!(pane.wait_for_state(State::Failed).session_id, session);
    assert!(!wake.wait().unwrap().success());
}
