//! The first stop of an agent that was started past its function, when no relay holds its input.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Child;
use std::time::{Duration, Instant};

use hibernate_tests::process::{Process, Signal};
use hibernate_tests::{MANUAL, Need, Pane, Shell, State, TestEnv, programs, skip_without};

/// Returns once the agent has been signalled.
fn begin_stop(pane: &Pane) -> Child {
    pane.wait_until_stoppable();
    let stops = pane.env.count_of("stopping");
    let command = pane
        .env
        .command("herdr-hibernate")
        .args(["sleep", &pane.id])
        .stdout(std::process::Stdio::null())
        .spawn();
    pane.env.wait_until("the signal", || pane.env.count_of("stopping") > stops);
    command.unwrap()
}

fn handover(env: &TestEnv) -> Process {
    let is_it = |process: &Process| process.argv().get(1).is_some_and(|role| role == "handover");
    env.wait_for("the handover", || env.processes().into_iter().find(is_it))
}

fn scripted() -> TestEnv {
    TestEnv::scripted(MANUAL).without_functions()
}

fn env_with(shell: Shell) -> Option<TestEnv> {
    TestEnv::in_shell(shell, MANUAL).map(TestEnv::without_functions)
}

/// Claude Code reads input while it exits, and OpenCode leaves it to the shell.
fn input_during_a_stop_is_delivered(shell: Shell, agent: &str) {
    let Some(env) = env_with(shell) else { return };
    let pane = env.idle_agent(&format!("STAND_IN_EXIT_MS=4000 {agent}"));
    // The first stop has a handover, and the second a relay.
    for turns in [4, 7] {
        let mut stop = begin_stop(&pane);
        pane.prompt("touch prompted\ntouch twice");
        pane.wait_for_status("holding", |status| {
            status.held_input.as_ref().is_some_and(|held| held.contains("twice"))
                && fs::read_to_string(pane.record_dir().join("note.json"))
                    .is_ok_and(|note| note.contains("twice\"]"))
        });
        pane.send("touch typed\r");
        pane.send("touch ");
        stop.wait().unwrap();
        pane.send("later\r");
        pane.wait_for_text(&format!("REPLY-{turns}"));
        let prompts = env.model().turns().pop().unwrap().prompts;
        assert_eq!(
            prompts[turns - 3..],
            ["touch prompted\ntouch twice", "touch typed", "touch later"]
        );
    }
    assert_eq!(fs::read_dir(env.project()).unwrap().count(), 1, "the shell ran something");
}

#[test]
fn input_during_a_stop_is_delivered_under_bash() {
    input_during_a_stop_is_delivered(Shell::Bash, "opencode");
}

#[test]
fn input_during_a_stop_is_delivered_under_zsh() {
    input_during_a_stop_is_delivered(Shell::Zsh, "claude");
}

#[test]
fn input_during_a_stop_is_delivered_under_fish() {
    input_during_a_stop_is_delivered(Shell::Fish, "opencode");
}

#[test]
fn input_during_a_stop_is_delivered_under_dash() {
    input_during_a_stop_is_delivered(Shell::Dash, "claude");
}

fn in_a_first_stop_under_each_shell(test: impl Fn(Shell, &Pane, Child)) {
    if !cfg!(target_os = "linux") {
        return skip_without(Need::Linux, "only its kernel keeps input from an exiting agent");
    }
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish, Shell::Dash] {
        let Some(env) = env_with(shell) else { continue };
        let pane = env.idle_agent("STAND_IN_EXIT_MS=1000 claude");
        test(shell, &pane, begin_stop(&pane));
    }
}

/// Each word is a write of its own, so that some fall between two reads of the handover.
#[test]
fn a_burst_of_input_all_through_a_first_stop_arrives_whole() {
    in_a_first_stop_under_each_shell(|shell, pane, mut stop| {
        let env = pane.env;
        let mut words = (0..).map(|number| format!("{number} "));
        let mut typed = String::new();
        env.wait_until("the stop to end", || {
            for word in words.by_ref().take(10) {
                pane.send(&word);
                typed += &word;
            }
            stop.try_wait().unwrap().is_some()
        });
        pane.send("\r");
        pane.wait_for_text("REPLY-2");
        let prompts = env.model().turns().pop().unwrap().prompts;
        assert_eq!(prompts, ["first turn", typed.trim_end()], "under {shell:?}");
    });
}

#[test]
fn commands_typed_all_through_a_first_stop_are_kept_from_the_shell() {
    in_a_first_stop_under_each_shell(|shell, pane, mut stop| {
        let env = pane.env;
        let mut sent = vec!["first turn".to_owned()];
        env.wait_until("the stop to end", || {
            let command = format!("touch {}", sent.len());
            pane.send(&format!("{command}\r"));
            sent.push(command);
            stop.try_wait().unwrap().is_some()
        });
        // Each takes a turn, so most are still held.
        pane.wait_for_status(&format!("holding the rest of {sent:?}"), |status| {
            let delivered = env.model().turns().pop().unwrap().prompts;
            let held = status.held_input.iter().flat_map(|held| held.lines());
            delivered.iter().map(String::as_str).chain(held).eq(&sent)
        });
        assert_eq!(fs::read_dir(env.project()).unwrap().count(), 1, "{shell:?} ran something");
    });
}

#[test]
fn a_stop_is_called_off_for_as_long_as_keys_keep_coming() {
    let env = scripted();
    let pane = env.idle_agent("claude");
    for _relayed in [false, true] {
        pane.wait_until_stoppable();
        let agent = pane.job();
        let mut longest_pause = Duration::ZERO;
        let mut pressed_at = Instant::now();
        pane.press("left");
        let ran = std::thread::scope(|scope| {
            let stop = scope.spawn(|| env.hibernate(&["sleep", &pane.id]));
            while !stop.is_finished() {
                let began = Instant::now();
                pane.press("left");
                longest_pause = longest_pause.max(pressed_at.elapsed());
                pressed_at = began;
                std::thread::sleep(Duration::from_millis(20));
            }
            stop.join().unwrap()
        });
        if agent.is_alive() {
            ran.exits(1);
        } else {
            // A busy machine can hold up the keys, and only that may let a stop through.
            assert!(longest_pause >= Duration::from_millis(500), "the stop ignored the keys");
            pane.wake();
        }
        assert_ne!(pane.shell().stat().unwrap().state, 'T');
        pane.sleep();
        pane.wake();
    }
}

#[test]
fn a_shell_is_not_left_stopped_when_the_handover_and_the_daemon_are_killed() {
    let env = scripted();
    let pane = env.idle_agent("STAND_IN_EXIT_MS=4000 claude");
    let mut stop = begin_stop(&pane);
    let state = || pane.shell().stat().unwrap().state;
    assert_eq!(state(), 'T');
    env.daemon().unwrap().signal(Signal::KILL);
    handover(&env).signal(Signal::KILL);
    env.wait_until("the shell to go on", || state() != 'T');
    stop.wait().unwrap();
    pane.wait_for_sleeper();
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn a_shell_inside_a_shell_keeps_its_terminal() {
    let env = scripted();
    let pane = env.tab("agent");
    pane.enter("bash");
    let inner = pane.job();
    pane.start("claude");
    pane.say("first turn");
    pane.sleep();
    assert_eq!(pane.wait_for_sleeper().stat().unwrap().parent, inner.pid);
}

#[test]
fn the_rest_of_the_command_line_is_not_run() {
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish, Shell::Dash] {
        let Some(env) = env_with(shell) else { continue };
        let [looping, function] = match shell {
            Shell::Fish => [
                "for n in 1 2; claude; touch ran; end",
                "function f; claude; touch ran; end; f; touch ran",
            ],
            _ => ["for n in 1 2; do claude; touch ran; done", "f() { claude; touch ran; }; f"],
        };
        let panes =
            ["claude || touch ran; touch ran", looping, function].map(|it| env.idle_agent(it));
        for pane in panes {
            pane.sleep();
            pane.wait_for_sleeper();
        }
        assert!(!env.project().join("ran").exists(), "{shell:?} went on");
    }
}

#[test]
fn an_agent_stays_awake_if_its_shell_might_go_on() {
    let env = scripted();
    let script = env.idle_agent("bash -ic 'claude; touch ran'");
    let ignoring =
        cfg!(target_os = "linux").then(|| env.idle_agent("trap '' INT; claude; touch ran"));
    let start_up = fs::read_to_string(env.home().join(".bashrc")).unwrap();
    env.write("h/.bashrc", start_up + "trap 'echo interrupted' INT\n");
    let trapping = env.idle_agent("claude; touch ran");
    for pane in [script, trapping].into_iter().chain(ignoring) {
        pane.wait_for_reason("not-resumable");
        assert!(env.hibernate(&["sleep", &pane.id]).exits(1).contains("run --"));
    }
}

#[test]
fn a_shell_gets_no_input_however_long_its_prompt_takes() {
    let env = scripted();
    let pane =
        env.idle_agent("PROMPT_COMMAND='sh -c \"touch began; cat gate\"'; mkfifo gate; claude");
    let mut stop = begin_stop(&pane);
    env.wait_until("the prompt's hook", || env.project().join("began").exists());
    let process = handover(&env);
    env.assert_stays("the input is held", Duration::from_secs(2), || process.is_alive());
    pane.send("touch ran\r\x1b[200~head\ntail\x1b[201~\r");
    pane.wait_for_status("holding", |it| {
        it.held_input.as_ref().is_some_and(|it| it.ends_with("tail"))
    });
    fs::write(env.project().join("gate"), "").unwrap();
    stop.wait().unwrap();
    pane.wait_for_text("REPLY-3");
    assert_eq!(env.model().turns()[2].prompts, ["first turn", "touch ran", "head\ntail"]);
    assert!(!env.project().join("ran").exists());
}

#[test]
fn a_failed_save_gives_the_shell_no_input() {
    let env = scripted();
    let pane = env.idle_agent("STAND_IN_EXIT_MS=2000 claude");
    let agent = pane.job();
    let folder = pane.record_dir();
    let mut stop = begin_stop(&pane);
    // No file can be renamed over a folder.
    let report = folder.join("note.json");
    fs::remove_file(&report).and_then(|()| fs::create_dir(&report)).unwrap();
    pane.send("touch ");
    env.wait_until("the agent's exit", || !agent.is_alive());
    let process = handover(&env);
    env.assert_stays("the input is held", Duration::from_secs(1), || process.is_alive());
    pane.send("ran\r");
    fs::remove_dir(&report).unwrap();
    stop.wait().unwrap();
    pane.wait_for_text("REPLY-2");
    assert_eq!(env.model().turns()[1].prompts, ["first turn", "touch ran"]);
}

#[test]
fn a_prompt_of_several_lines_that_comes_with_no_brackets_stays_one() {
    let env = scripted();
    let pane = env.idle_agent("STAND_IN_EXIT_MS=2000 claude");
    let terminal = pane.terminal();
    let mut stop = begin_stop(&pane);
    // The handover sleeps through the moment at which the exiting agent resets the terminal.
    let holder = handover(&env);
    holder.signal(Signal::STOP);
    env.finish(env.command("stty").arg("sane").stdin(fs::File::open(terminal).unwrap())).exits(0);
    pane.send("head\ntail");
    pane.wait_for_text("tail");
    holder.signal(Signal::CONT);
    pane.wait_for_status("holding", |it| it.held_input.is_some());
    pane.send("\r");
    stop.wait().unwrap();
    pane.wait_for_text("REPLY-2");
    assert_eq!(env.model().turns()[1].prompts, ["first turn", "head\ntail"]);
}

/// On macOS a stopped shell stays in its `read`. The library gives zsh that habit.
#[test]
fn a_first_stop_works_where_a_stopped_shell_still_reads() {
    let Some(zsh) = Shell::Zsh.path().filter(|_| cfg!(target_os = "linux")) else {
        return skip_without(Need::Linux, "the emulation of macOS under zsh");
    };
    let env = scripted();
    let library = env.path("reads.so");
    let source = programs::checkout().join("tests/blocked_read.c");
    env.finish(env.command("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]))
        .exits(0);
    // Two readers race for each mark.
    for _ in 0..4 {
        let pane = env.tab("agent");
        pane.enter(&format!("LD_PRELOAD={} exec {}", library.display(), zsh.display()));
        env.wait_until("zsh", || pane.shell().stat().unwrap().name == "zsh");
        pane.start("claude");
        pane.say("first turn");
        pane.sleep();
        pane.wait_for_sleeper();
        assert_eq!(pane.status().unwrap().held_input, None);
    }
}

#[test]
fn up_and_enter_at_the_shell_repeat_the_persons_command_and_not_the_sleepers_line() {
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let Some(env) = env_with(shell) else { continue };
        let pane = env.sleeper("claude --model haiku");
        pane.wake();
        pane.quit();
        pane.wait_for_prompt();
        pane.press("up");
        pane.press("enter");
        pane.wait_for_composer();
        assert_eq!(pane.job().argv(), ["claude", "--model", "haiku"], "under {shell:?}");
    }
}

#[test]
fn text_at_a_shell_is_not_erased_whatever_it_looks_like() {
    let env = scripted();
    let pane = env.sleeper("claude");
    pane.wait_for_sleeper();
    pane.press("ctrl+c");
    pane.wait_for_prompt();
    for typed in ["echo done$", "echo big >", &format!("echo {}$", "long-".repeat(40))] {
        pane.send(typed);
        pane.wait_for_text(typed);
        assert!(env.hibernate(&["wake", &pane.id]).exits(1).contains("someone is typing"));
        pane.wait_for_text(&format!("$ {typed}"));
        pane.press("ctrl+u");
        pane.wait_for_prompt();
    }
    pane.wake();
}

#[test]
fn a_shell_under_another_name_gets_a_sleeper_and_an_unknown_one_keeps_its_agent() {
    let env = scripted();
    let bash = programs::installed("bash").unwrap();
    symlink(&bash, env.path("bin/mine")).unwrap();
    fs::copy(&bash, env.path("bin/stranger")).unwrap();
    let [linked, copied] = ["mine", "stranger"].map(|shell| {
        let pane = env.tab(shell);
        pane.enter(&format!("exec {shell}"));
        env.wait_until("the new shell", || pane.shell().stat().unwrap().name == shell);
        pane.start("claude");
        pane.say("first turn");
        pane
    });
    linked.sleep();
    linked.wait_for_sleeper();
    copied.wait_for_reason("not-resumable");
    assert!(env.hibernate(&["sleep", &copied.id]).exits(1).contains("stranger is no shell"));
}

#[test]
fn the_sleeper_starts_in_vi_command_mode() {
    let Some(env) = env_with(Shell::Zsh) else { return };
    let pane = env.tab("agent");
    pane.enter("bindkey -v; zle-line-init() { zle -K vicmd }; zle -N zle-line-init; claude");
    pane.wait_for_composer();
    pane.say("first turn");
    pane.sleep();
    // The handover types the first line, and the daemon the second.
    let first = pane.wait_for_sleeper();
    first.signal(Signal::KILL);
    env.wait_until("another sleeper", || !first.is_alive() && pane.has_sleeper());
}

#[test]
fn a_question_in_a_start_up_file_waits_for_the_person() {
    let Some(env) = env_with(Shell::Zsh) else { return };
    let pane = env.sleeper("claude");
    let file = env.home().join(".zshrc");
    let reply = env.home().join("reply");
    let usual = fs::read_to_string(&file).unwrap() + "PS1='%c git:(main) '\n";
    for question in ["Update now? [Y/n] ", "Press a key to update "] {
        env.write(
            &file,
            format!("printf '{question}'; read -r -k 1 r; print -n $r > ~/reply; echo\n{usual}"),
        );
        env.restart_herdr();
        pane.wait_for_status("waiting", |status| {
            status.reasons.concat().contains("waiting for an answer")
        });
        env.assert_stays("it is unanswered", Duration::from_secs(1), || !reply.exists());
        pane.send("n");
        pane.wait_for_sleeper();
        assert_eq!(fs::read_to_string(&reply).unwrap(), "n");
        fs::remove_file(&reply).unwrap();
    }
    assert_eq!(pane.state(), Some(State::Asleep));
}

#[test]
fn a_trap_that_was_typed_at_the_prompt_keeps_the_agent_awake() {
    let env = TestEnv::scripted(MANUAL).without_functions();
    let pane = env.idle_agent("trap 'echo caught' INT; claude; touch ran");
    pane.wait_until_stoppable();
    assert!(env.hibernate(&["sleep", &pane.id]).exits(1).contains("a trap on SIGINT"));
    pane.wait_for_reason("not-resumable");
    pane.assert_remembers();
    assert!(!env.project().join("ran").exists());
}
