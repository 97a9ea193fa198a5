//! `herdr-hibernate dashboard` on the real daemon.

use hibernate_tests::State;
use hibernate_tests::process::{Process, Signal};

use super::*;

fn dashboard(env: &TestEnv) -> Window<'_> {
    let mut command = env.command("herdr-hibernate");
    command.arg("dashboard");
    let window = Window::run(env, command);
    window.find("Memory");
    window
}

#[test]
fn it_hibernates_previews_pins_and_wakes() {
    let env = TestEnv::installed("");
    let pane = agent(&env, "api");
    let mut window = dashboard(&env);
    window.find("sleeps in");
    window.terminal.send("h");
    window.find("1 asleep");
    window.find("REPLY-1");
    assert_eq!(pane.state(), Some(State::Asleep));

    window.click("w wake");
    pane.assert_remembers();
    window.terminal.send("p");
    window.find("it is pinned");
    window.terminal.send("q");
    assert!(window.exit_status().success());
}

#[test]
fn a_search_of_what_was_said_shows_its_line_and_restores_a_parked_tab() {
    let env = TestEnv::scripted(MANUAL);
    agent(&env, "other");
    let pane = agent(&env, "spike");
    pane.say("try the kafka consumer");
    pane.wait_until_stoppable();
    env.hibernate(&["park", &pane.tab]).exits(0);

    let mut window = dashboard(&env);
    window.find("parked");
    window.terminal.send("/kafka");
    window.wait_until_gone("other");
    window.find("> try the kafka consumer");
    window.find("enter restore");
    window.terminal.send("\r");
    env.wait_until("the tab to be back", || {
        let panes = env.status().panes;
        panes.iter().any(|pane| pane.title == "spike" && pane.state != State::Parked)
    });
    assert!(window.exit_status().success());
}

#[test]
fn it_obeys_no_color_and_restores_the_terminal_on_a_signal() {
    let env = TestEnv::scripted(MANUAL);
    agent(&env, "api");
    let mut command = env.command("herdr-hibernate");
    command.arg("dashboard").env("NO_COLOR", "1");
    let mut window = Window::run(&env, command);
    let (column, row) = window.find("in use");
    let colour = window.terminal.emulator().screen().cell(row, column).unwrap().fgcolor();
    assert_eq!(colour, vt100::Color::Default);

    Process::of(window.process.id()).unwrap().signal(Signal::TERM);
    window.exit_status();
    env.wait_until("the main screen", || !window.terminal.emulator().screen().alternate_screen());
}

#[test]
fn without_a_terminal_it_points_to_status() {
    let env = TestEnv::scripted(MANUAL);
    assert!(env.hibernate(&["dashboard"]).exits(1).contains("herdr-hibernate status"));
}

#[test]
fn a_workspace_reports_what_it_freed_as_a_sidebar_token() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    let tokens = || env.snapshot()["workspaces"][0]["tokens"].to_string();
    env.wait_until("the token", || tokens().contains("MB freed"));
    pane.wake();
    env.wait_until("the token to go", || !tokens().contains("freed"));
}
