//! The whole environment comes back, and no secret is written down.

use std::fs;

use hibernate_tests::{MANUAL, Need, Pane, State, TestEnv, skip_without};

use super::{cycle, files_holding, manual, script};

/// The secrets are in a script, so that the person's own typing puts none on the screen.
fn agent_with_secrets(env: &TestEnv) -> Pane<'_> {
    let variables = "FOO=bar MY_TOKEN=hush-1 DATABASE=postgres://me:hush-2@db/x";
    let flags = r#"--settings '{"env":{"X":"hush-3"}}'"#;
    script(env, "start", &format!("{variables} exec claude {flags}"));
    env.idle_agent("start")
}

fn restart_with_memory_lost(env: &TestEnv) {
    env.wait_until_herdr_saved();
    env.stop_herdr();
    env.wait_until("the daemon to exit", || env.daemon().is_none());
    env.start_herdr();
}

#[test]
fn secrets_come_back_and_are_written_nowhere() {
    let env = TestEnv::installed(MANUAL);
    let pane = agent_with_secrets(&env);
    let mut before = pane.job().environment();
    pane.sleep();
    // The transcript is the agent's own writing.
    let written: Vec<_> = files_holding(&env, "hush")
        .into_iter()
        .filter(|file| !file.ends_with("transcript"))
        .collect();
    assert!(written.is_empty(), "{written:?}");
    assert!(!files_holding(&env, "\"bar\"").is_empty());
    let shown = [&["status", "--json"][..], &["log"]].map(|args| env.hibernate(args).exits(0));
    assert!(!(shown.concat() + &pane.screen()).contains("hush"));
    let sleeper = pane.job();
    assert!(!format!("{:?}{:?}", sleeper.argv(), sleeper.environment()).contains("hush"));

    // The sleeper holds them too.
    env.kill_daemon();
    pane.press("enter");
    pane.wait_for_composer();
    let mut after = pane.job().environment();
    for environment in [&mut before, &mut after] {
        environment
            .retain(|name, _| !["_", "SHLVL", "CLAUDE_CODE_SESSION_NAME"].contains(&&**name));
    }
    assert_eq!(after, before);
    assert!(pane.job().argv().iter().any(|word| word.contains("hush-3")));

    pane.quit();
    pane.wait_for_prompt();
    pane.enter("history -w; touch ~/written");
    env.wait_until("the shell's history", || env.home().join("written").exists());
    assert!(!fs::read_to_string(env.home().join(".bash_history")).unwrap().contains("hush"));
}

#[test]
fn config_lists_what_may_be_saved_and_what_may_not() {
    let env = TestEnv::scripted(&manual("[resume]\nsave_env = ['MY_*']\nsecret_env = ['FOO']"));
    agent_with_secrets(&env).sleep();
    assert!(!files_holding(&env, "hush-1").is_empty());
    assert!(files_holding(&env, "\"bar\"").is_empty());
}

#[test]
fn after_a_reboot_a_secret_comes_from_the_new_shell() {
    let env = TestEnv::installed(MANUAL);
    script(&env, "start", "FOO=bar MY_TOKEN=old exec claude");
    let pane = env.sleeper("start");
    let rc = fs::read_to_string(env.home().join(".bashrc")).unwrap();
    env.write("h/.bashrc", rc + "export MY_TOKEN=new\n");
    restart_with_memory_lost(&env);
    pane.wait_for_sleeper();
    pane.wake();
    let environment = pane.job().environment();
    assert_eq!([&environment["MY_TOKEN"], &environment["FOO"]], ["new", "bar"]);
}

#[test]
fn a_secret_that_is_missing_is_named_and_the_person_is_asked() {
    let env = TestEnv::installed(MANUAL);
    let pane = agent_with_secrets(&env);
    pane.sleep();
    restart_with_memory_lost(&env);
    pane.wait_for_sleeper();
    pane.show();
    let screen = pane.wait_for_text("Resume anyway? (y/n)");
    assert!(
        ["DATABASE", "MY_TOKEN", "--settings"].iter().all(|name| screen.contains(name)),
        "{screen}"
    );
    pane.wait_for_state(State::Asleep);
    assert_eq!(env.agents(), []);
    pane.send("y");
    pane.assert_remembers();
    assert!(!pane.job().environment().contains_key("MY_TOKEN"));
}

#[test]
fn what_has_gone_stale_is_not_replayed() {
    let env = TestEnv::installed(MANUAL);
    let stale = "SSH_AUTH_SOCK=/tmp/old HERDR_TAB_ID=old HERDR_GONE=old";
    let pane =
        env.idle_agent(&format!("export SSH_AUTH_SOCK=/tmp/new; {stale} env -u LANG claude"));
    cycle(&pane);
    let environment = pane.job().environment();
    assert_eq!(
        [&environment["SSH_AUTH_SOCK"], &environment["HERDR_TAB_ID"]],
        ["/tmp/new", &pane.tab]
    );
    for name in ["HERDR_GONE", "HERDR_AGENT", "LANG"] {
        assert!(!environment.contains_key(name), "{name}");
    }
}

#[test]
fn a_short_password_is_neither_saved_nor_explained() {
    let env = TestEnv::installed(MANUAL);
    script(&env, "start", "FOO=zebra DB=hunter2 https_proxy=me:hunter3@proxy:3128 exec claude");
    let pane = env.sleeper("start");
    assert!(files_holding(&env, "hunter").is_empty());
    assert!(pane.status().unwrap().resume_command.unwrap().contains("FOO=zebra"));
    assert!(!env.hibernate(&["explain", &pane.id]).exits(0).contains("zebra"));
}

#[test]
fn the_mask_limits_priority_and_an_emptied_key_agent_come_back() {
    if !cfg!(target_os = "linux") {
        return skip_without(Need::Linux, "another process's mask and limits cannot be read");
    }
    let env = TestEnv::installed(MANUAL);
    script(&env, "start", "umask 077; ulimit -f 900000; SSH_AUTH_SOCK= exec nice -n 5 claude");
    let pane = env.idle_agent("export SSH_AUTH_SOCK=/all-keys; start");
    let restraints = || {
        let pid = pane.job().pid.to_string();
        let script = "grep Umask /proc/$0/status; grep 'Max file size' /proc/$0/limits; cut -d' ' -f19 /proc/$0/stat";
        (
            env.run("sh", &["-c", script, &pid]).exits(0),
            pane.job().environment()["SSH_AUTH_SOCK"].clone(),
        )
    };
    let before = restraints();
    assert!(before.0.contains("0077") && before.1.is_empty(), "{before:?}");
    cycle(&pane);
    assert_eq!(restraints(), before);
}

#[test]
fn after_a_reboot_the_shells_key_goes_to_the_agents_own_endpoint_only_with_consent() {
    let env = TestEnv::scripted(MANUAL);
    let start_up = fs::read_to_string(env.home().join(".bashrc")).unwrap();
    env.write("h/.bashrc", start_up + "export OPENAI_API_KEY=the-shells\n");
    script(
        &env,
        "start",
        "OPENAI_BASE_URL=http://127.0.0.1:1 OPENAI_API_KEY=own exec codex --no-daemon",
    );
    let pane = env.sleeper("start");
    restart_with_memory_lost(&env);
    pane.wait_for_sleeper();
    pane.press("enter");
    assert!(pane.wait_for_text("(y/n)").replace('\n', "").contains("OPENAI_API_KEY"));
}
