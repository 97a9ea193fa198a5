//! `attach` as a process: bytes, size, signals, exit status and the state of the terminal.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use hibernate_tests::Options;
use hibernate_tests::process::{Process, Signal};
use rustix::termios::{self, LocalModes};

use super::*;

/// `attach`, with a shell script in the place of herdr.
fn attach_to<'env>(env: &'env TestEnv, script: &str, args: &[&str]) -> Window<'env> {
    let herdr = env.write("bin/herdr-script", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(&herdr, Permissions::from_mode(0o755)).unwrap();
    let mut command = env.command("herdr-hibernate");
    command.env("HERDR_BIN_PATH", herdr).arg("attach").args(args);
    Window::run(env, command)
}

fn signal(window: &Window, signal: Signal) {
    Process::of(window.process.id()).unwrap().signal(signal);
}

fn is_cooked(window: &Window) -> bool {
    let modes = termios::tcgetattr(window.terminal.master()).unwrap().local_modes;
    modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG)
}

#[track_caller]
fn assert_restored(window: &Window) {
    window.env.wait_until("the terminal to be as it was", || {
        let emulator = window.terminal.emulator();
        let screen = emulator.screen();
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && !emulator.callbacks().focus_reports
    });
    assert!(is_cooked(window));
}

#[test]
fn a_megabyte_of_any_bytes_reaches_a_client_that_echoes_it() {
    let env = TestEnv::empty(Options::default());
    let mut input = vec![0; 1 << 20];
    fastrand::Rng::with_seed(3).fill(&mut input);
    // The echo is in hexadecimal, so that the terminal has nothing to answer.
    let script = "stty raw -echo; echo ready; head -c 1048576 | tee received | od -An -w4096 -tx8";
    let mut window = attach_to(&env, script, &[]);
    window.find("ready");
    window.terminal.send(&input);
    assert!(window.exit_status().success());
    assert!(fs::read(env.project().join("received")).unwrap() == input);
}

#[test]
fn size_signals_and_the_exit_status_pass() {
    let env = TestEnv::empty(Options::default());
    let script = "trap 'stty size' WINCH; trap 'echo last words; exit 7' TERM; stty size
        while :; do sleep 0.05; done";
    let mut window = attach_to(&env, script, &[]);
    window.find("40 120");
    window.terminal.resize(30, 100);
    window.find("30 100");
    signal(&window, Signal::TERM);
    assert_eq!(window.exit_status().code(), Some(7));
    window.find("last words");
    assert!(is_cooked(&window));
}

#[test]
fn a_subcommand_replaces_attach() {
    let env = TestEnv::empty(Options::default());
    let mut window = attach_to(&env, r#"echo "$$ $1|$2|$3"; exit 3"#, &["tab", "--help", "a b"]);
    window.find(&format!("{} tab|--help|a b", window.process.id()));
    assert_eq!(window.exit_status().code(), Some(3));
}

#[test]
fn the_terminal_is_restored_after_a_detach_and_after_the_client_is_killed() {
    let env = TestEnv::start(Options::default());
    let mut window = Window::attach(&env);
    assert!(!is_cooked(&window));
    window.terminal.send(format!("{PREFIX}q"));
    assert!(window.exit_status().success());
    assert_restored(&window);

    let mut window = Window::attach(&env);
    let attach = Process::of(window.process.id()).unwrap();
    attach.tree().into_iter().filter(|it| *it != attach).for_each(|it| it.signal(Signal::KILL));
    assert_eq!(window.exit_status().signal(), Some(Signal::KILL.as_raw()));
    assert_restored(&window);
}

#[test]
fn closing_the_window_ends_attach_and_its_client() {
    let env = TestEnv::start(Options::default());
    let mut command = env.command("herdr-hibernate");
    command.arg("attach");
    let (terminal, mut attach) = env.terminal(command);
    env.wait_for("herdr's window", || terminal.find(" +"));
    let tree = Process::of(attach.id()).unwrap().tree();
    drop(terminal);
    env.wait_for("attach to exit", || attach.try_wait().unwrap());
    env.wait_until("the client to exit", || tree.iter().all(|process| !process.is_alive()));
}

#[test]
fn an_idle_attach_does_not_run() {
    let env = TestEnv::empty(Options::default());
    let window = attach_to(&env, "echo ready; exec sleep 600", &[]);
    window.find("ready");
    let attach = Process::of(window.process.id()).unwrap();
    env.wait_until("a second without a wake-up", || {
        let before = attach.wake_ups();
        std::thread::sleep(std::time::Duration::from_secs(1));
        attach.wake_ups() == before
    });
}
