//! `herdr-hibernate dashboard` on the real daemon.

use hibernate_tests::State;
use hibernate_tests::process::{Process, Signal};

use super::*;

fn dashboard(bed: &Bed) -> Window<'_> {
    let mut command = bed.command("herdr-hibernate");
    command.arg("dashboard");
    let window = Window::run(bed, command);
    window.find("Memory");
    window
}

#[test]
fn it_hibernates_previews_pins_and_wakes() {
    let bed = Bed::installed("");
    let pane = agent(&bed, "api");
    let mut window = dashboard(&bed);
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
fn a_search_of_last_screens_restores_a_parked_tab() {
    let bed = Bed::scripted(MANUAL);
    agent(&bed, "other");
    let pane = agent(&bed, "spike");
    pane.say("try the kafka consumer");
    pane.wait_until_stoppable();
    bed.hibernate(&["park", &pane.tab]).exits(0);

    let window = dashboard(&bed);
    window.find("parked");
    window.terminal.send("/kafka");
    window.wait_until_gone("other");
    window.find("enter restore");
    window.terminal.send("\r");
    bed.wait_until("the tab to be back", || {
        let panes = bed.status().panes;
        panes.iter().any(|pane| pane.title == "spike" && pane.state != State::Parked)
    });
}

#[test]
fn it_obeys_no_color_and_restores_the_terminal_on_a_signal() {
    let bed = Bed::scripted(MANUAL);
    agent(&bed, "api");
    let mut command = bed.command("herdr-hibernate");
    command.arg("dashboard").env("NO_COLOR", "1");
    let mut window = Window::run(&bed, command);
    let (column, row) = window.find("in use");
    let colour = window.terminal.emulator().screen().cell(row, column).unwrap().fgcolor();
    assert_eq!(colour, vt100::Color::Default);

    Process::of(window.process.id()).unwrap().signal(Signal::TERM);
    window.exit_status();
    bed.wait_until("the main screen", || !window.terminal.emulator().screen().alternate_screen());
}

#[test]
fn without_a_terminal_it_points_to_status() {
    let bed = Bed::scripted(MANUAL);
    assert!(bed.hibernate(&["dashboard"]).exits(1).contains("herdr-hibernate status"));
}

#[test]
fn a_workspace_reports_what_it_freed_as_a_sidebar_token() {
    let bed = Bed::scripted(MANUAL);
    let pane = bed.sleeper("claude");
    let tokens = || bed.snapshot()["workspaces"][0]["tokens"].to_string();
    bed.wait_until("the token", || tokens().contains("MB freed"));
    pane.wake();
    bed.wait_until("the token to go", || !tokens().contains("freed"));
}
