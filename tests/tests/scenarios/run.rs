//! `run`, and the shell functions that call it: a relay from the agent's start on.

use std::fs;
use std::path::Path;

use hibernate_tests::process::{Process, Signal};
use hibernate_tests::{MANUAL, Pane, Shell, State, TestEnv, json};

use crate::agents::script;

const SHELLS: [Shell; 3] = [Shell::Bash, Shell::Zsh, Shell::Fish];

/// Asserts that the pane's agent sleeps and wakes under one relay, and that `after` appears only
/// once the agent is quit.
#[track_caller]
fn assert_goes_on_only_at_the_real_end(pane: &Pane) {
    let relay = pane.relay().expect("a relay");
    let after = pane.env.project().join("after");
    pane.sleep();
    assert_eq!(pane.wait_for_sleeper(), relay);
    pane.wake();
    pane.assert_remembers();
    assert!(!after.exists(), "the sleep ran what was to follow the agent");
    pane.quit();
    pane.env.wait_until("the rest to run", || after.exists());
}

fn terminal_of(process: Process) -> String {
    let id = hibernate_process::ProcessId::of(process.pid).unwrap();
    id.terminal().unwrap().display().to_string()
}

#[test]
fn a_command_line_goes_on_when_its_agent_is_quit_and_not_when_it_sleeps() {
    for shell in SHELLS {
        let Some(env) = TestEnv::in_shell(shell, MANUAL) else { continue };
        assert_goes_on_only_at_the_real_end(&env.idle_agent("claude; touch after"));
    }
}

#[test]
fn a_launcher_script_that_calls_it_needs_no_config_even_for_a_new_daemon() {
    let env = TestEnv::installed(MANUAL);
    script(&env, "launch", "export MINE=yes\nherdr-hibernate run -- claude \"$@\"\ntouch after");
    let pane = env.idle_agent("launch --model haiku");
    env.hibernate(&["install", "--yes"]).exits(0);
    env.kill_daemon();
    pane.sleep();
    pane.wake();
    assert_eq!(pane.job().environment()["MINE"], "yes");
    assert_goes_on_only_at_the_real_end(&pane);
}

#[test]
fn a_tab_with_a_launcher_script_can_be_parked() {
    let env = TestEnv::scripted(MANUAL);
    script(&env, "launch", "herdr-hibernate run -- claude\ntouch after");
    let pane = env.idle_agent("launch");
    pane.wait_until_stoppable();
    env.hibernate(&["park", &pane.tab]).exits(0);
    env.wait_for_record(State::Parked);
    assert!(!env.project().join("after").exists());
}

#[test]
fn a_script_around_the_agent_does_not_go_on_at_a_sleep() {
    let config = format!("{MANUAL}[agents.claude.wrappers]\nwrap = 'wrap --resume {{session_id}}'");
    let env = TestEnv::scripted(&config);
    script(&env, "wrap", "trap 'touch after' EXIT\nclaude \"$@\"\ntouch after");
    let pane = env.idle_agent("wrap");
    // The first stop has a handover, and the second a relay.
    for _ in 0..2 {
        let wrapper = pane.job();
        pane.sleep();
        assert!(!wrapper.is_alive() && !env.project().join("after").exists());
        pane.wake();
    }
    pane.assert_remembers();
}

#[test]
fn leaving_its_sleeper_for_the_shell_runs_nothing() {
    for shell in SHELLS {
        let Some(env) = TestEnv::in_shell(shell, MANUAL) else { continue };
        let [left, ended] = [(); 2].map(|()| env.sleeper("claude; touch after"));
        left.wait_for_sleeper();
        left.press("ctrl+c");
        left.wait_for_prompt();
        let first = ended.wait_for_sleeper();
        first.signal(Signal::TERM);
        env.wait_until("another sleeper", || !first.is_alive() && ended.has_sleeper());
        assert!(!env.project().join("after").exists(), "{shell:?} went on");
    }
}

#[test]
fn it_works_in_the_place_of_the_shell() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.tab("neighbour").split();
    pane.start("exec herdr-hibernate run -- claude");
    pane.say("first turn");
    pane.sleep();
    pane.wake();
    pane.assert_remembers();
    pane.relay().unwrap().signal(Signal::KILL);
    assert!(env.wait_for_record(State::Detached).resume_command.is_some());
}

#[test]
fn the_functions_work_with_aliases_and_leave_the_persons_own_alone() {
    for shell in [Shell::Bash, Shell::Zsh] {
        let Some(env) = TestEnv::in_shell(shell, MANUAL) else { continue };
        let file = env.home().join(if shell == Shell::Zsh { ".zshrc" } else { ".bashrc" });
        let own = "alias claude='claude --model haiku'\ncodex() { echo mine-$1; }\n";
        env.write(&file, own.to_owned() + &fs::read_to_string(&file).unwrap());
        let pane = env.agent("claude 'two words'");
        assert!(pane.relay().is_some());
        assert_eq!(pane.job().argv(), ["claude", "--model", "haiku", "two words"]);
        let other = env.tab("other");
        other.enter("codex 7");
        other.wait_for_text("mine-7");
    }
}

#[test]
fn the_functions_work_with_an_alias_of_fish() {
    let Some(env) = TestEnv::in_shell(Shell::Fish, MANUAL) else { return };
    let file = env.home().join(".config/fish/config.fish");
    let own = "alias claude 'claude --model haiku'\nfunction codex; echo mine-$argv; end\n";
    env.write(&file, own.to_owned() + &fs::read_to_string(&file).unwrap());
    let pane = env.agent("claude 'two words'");
    assert!(pane.relay().is_some());
    assert_eq!(pane.job().argv()[1..], ["--model", "haiku", "two words"]);
    let other = env.tab("other");
    other.enter("codex 7");
    other.wait_for_text("mine-7");
}

#[test]
fn a_function_whose_program_is_gone_runs_the_agent_and_uninstall_removes_it() {
    for shell in SHELLS {
        let Some(env) = TestEnv::in_shell(shell, MANUAL) else { continue };
        let pane = env.tab("agent");
        env.hibernate(&["uninstall", "--yes"]).exits(0);
        pane.start("claude");
        assert_eq!(pane.relay(), None);
        let fresh = env.tab("fresh");
        fresh.enter("type claude");
        fresh.wait_for_text("bin/claude");
        assert!(!fresh.screen().contains("function"), "{shell:?}");
    }
}

#[test]
fn where_a_relay_is_of_no_use_it_becomes_the_agent() {
    let env = TestEnv::scripted(MANUAL);
    let outer = env.agent("command claude");
    fs::remove_file(env.path("bin/codex")).unwrap();
    script(&env, "codex", "echo \"${HERDR_AGENT-}$(ps -o comm= -p $PPID)\" >parent; exit 7");
    let parent = || {
        let file = env.project().join("parent");
        let said = env.wait_for("the agent", || {
            fs::read_to_string(&file).ok().filter(|it| it.ends_with('\n'))
        });
        fs::remove_file(file).unwrap();
        Path::new(said.trim()).file_name().unwrap().display().to_string()
    };
    let pane = env.tab("shell");
    pane.enter("codex");
    assert!(parent().ends_with("herdr-hibernate"));
    for line in [
        "codex exec hello",
        "codex login",
        "codex --help",
        "codex </dev/null",
        "codex >/dev/null",
        "HERDR_PANE_ID= codex",
    ] {
        pane.wait_for_prompt();
        pane.enter(line);
        assert!(parent().ends_with("bash"), "{line}");
    }
    outer.send("/run herdr-hibernate run -- codex; true\r");
    assert!(!parent().contains("herdr-hibernate"), "inside another agent");
    env.hibernate(&["run", "--", "codex"]).exits(7);
    assert!(env.hibernate(&["run", "--", "absent"]).exits(127).contains("cannot run absent"));
    parent();
    env.write_config("[host]\nrelay = false\n");
    pane.enter("codex");
    assert!(parent().ends_with("bash"));
}

#[test]
fn the_agent_has_the_callers_environment_with_its_own_terminal_named() {
    let env = TestEnv::scripted(MANUAL);
    for command in ["claude", "command claude"] {
        let pane = env.tab("agent");
        pane.enter("export GPG_TTY=$(tty)");
        pane.start(&format!("OWN=to=$(tty) {command}"));
        pane.say("first turn");
        for _ in 0..3 {
            let terminal = terminal_of(pane.job());
            let variables = pane.job().environment();
            assert_eq!(variables["GPG_TTY"], terminal);
            assert_eq!(variables["OWN"], format!("to={terminal}"));
            assert!(
                !variables.keys().any(|it| it == "HERDR_AGENT" || it == "HERDR_HIBERNATE_START")
            );
            pane.sleep();
            // The next terminal gets another name.
            env.tab("other");
            pane.wake();
        }
    }
}

#[test]
fn herdr_lists_the_agents_command_without_its_secrets() {
    let env = TestEnv::scripted(MANUAL);
    for program in ["claude", "command claude"] {
        let secret = r#"--settings '{"apiKey":"hunter2"}'"#;
        let pane = env.sleeper(&format!("{program} --model haiku {secret}"));
        pane.wake();
        let listed = pane.call("pane.process_info", json!({})).to_string();
        assert!(listed.contains("claude") && listed.contains("--model haiku"), "{listed}");
        assert!(!listed.contains("hunter2"), "{listed}");
        assert!(pane.job().argv().concat().contains("hunter2"));
    }
}

#[test]
fn a_suspended_agent_goes_on_at_fg_and_ends_at_kill() {
    for shell in [Shell::Bash, Shell::Zsh] {
        let Some(env) = TestEnv::in_shell(shell, MANUAL) else { continue };
        let pane = env.idle_agent("claude");
        let relay = pane.relay().unwrap();
        let agent = pane.job();
        pane.press("ctrl+z");
        pane.wait_for_prompt();
        pane.enter("fg");
        pane.assert_remembers();
        pane.press("ctrl+z");
        pane.wait_for_prompt();
        pane.enter("kill %1");
        env.wait_until("the job to end", || !agent.is_alive() && !relay.is_alive());
        pane.enter("echo $((6 * 7))");
        pane.wait_for_text("42");
    }
}

#[test]
fn the_conversation_comes_back_whichever_of_our_processes_is_killed() {
    let env = TestEnv::installed(MANUAL);
    for is_monitor in [true, false] {
        let pane = env.idle_agent("claude");
        let agent = pane.job();
        let report = pane.record_dir().join("note.json");
        env.wait_until("the relay to have its record", || report.exists());
        let monitor = Process::of(agent.stat().unwrap().parent).unwrap();
        if is_monitor { monitor } else { pane.relay().unwrap() }.signal(Signal::KILL);
        pane.wait_for_sleeper();
        assert!(!agent.is_alive());
        pane.wake();
        pane.assert_remembers();
    }
}
