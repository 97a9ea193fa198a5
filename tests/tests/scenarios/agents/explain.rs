//! `explain`.

use hibernate_protocol::explanation::{CHECKS, Explanation};
use hibernate_tests::{MANUAL, Pane, State, TestEnv};

fn explain(pane: &Pane) -> Explanation {
    let agents = pane.env.hibernate(&["explain", &pane.id, "--json"]).parse::<Vec<_>>();
    let [agent] = agents.try_into().expect("one agent");
    agent
}

#[test]
fn it_gives_the_evidence_and_each_check() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude --model haiku");
    let session = pane.wait_until_stoppable().session_id.unwrap();
    env.hibernate(&["pin", &pane.id]).exits(0);
    let seen = explain(&pane);
    assert!(seen.processes.iter().any(|row| row.is_agent && row.pid == pane.job().pid));
    assert_eq!(
        (seen.session_id.as_ref(), seen.composer.as_deref()),
        (Some(&session), Some("empty"))
    );
    assert!(seen.transcript.unwrap().ends_with(&format!("{session}.jsonl")));
    assert!(seen.resume_command.unwrap().contains(&format!("--resume {session} --model haiku")));
    let results: Vec<_> = seen.checks.iter().map(|check| (&*check.name, check.passed)).collect();
    assert_eq!(results, CHECKS.map(|name| (name, Some(name != "allowed"))));
    assert!(env.hibernate(&["explain", &pane.id]).exits(0).contains("allowed: no, "));

    env.hibernate(&["unpin", &pane.id]).exits(0);
    pane.sleep();
    let asleep = explain(&pane);
    assert_eq!((asleep.state, asleep.session_id), (State::Asleep, Some(session)));
    assert!(env.hibernate(&["explain", "nobody"]).exits(1).contains("nobody"));
}

#[test]
fn it_leaves_out_secrets_and_what_was_typed() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent(r#"MY_TOKEN=hush-1 claude --settings '{"env":{"KEY":"hush-2"}}'"#);
    pane.send("hush-3");
    env.wait_until("the draft", || explain(&pane).composer.unwrap() == "a draft of 6 characters");
    assert!(explain(&pane).resume_command.is_some());
    for format in [&[][..], &["--json"]] {
        let printed = env.hibernate(&[&["explain", &pane.id], format].concat()).exits(0);
        assert!(!printed.contains("hush"), "{printed}");
    }
}

#[test]
fn a_check_that_could_not_be_made_is_not_called_passed() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("amp");
    pane.wait_for_reason("no-profile");
    let printed = env.hibernate(&["explain", &pane.id]).exits(0);
    assert!(
        printed.contains("resume: no, ") && printed.contains("draft: not checked"),
        "{printed}"
    );
}
