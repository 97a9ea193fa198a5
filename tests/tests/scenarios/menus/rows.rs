//! Our rows in herdr's own menus.

use std::fs;
use std::time::Duration;

use hibernate_tests::{Options, State, json};

use super::*;

#[test]
fn a_background_tab_hibernates_and_wakes_from_its_menu_and_focus_stays() {
    let env = TestEnv::installed(MANUAL);
    let pane = agent(&env, "api");
    let tree = pane.job().tree();
    let window = Window::attach(&env);

    window.choose(window.tab("api"), "Hibernate tab");
    window.find("💤 claude");
    pane.wait_for_state(State::Asleep);
    assert!(tree.iter().all(|process| !process.is_alive()));
    assert_eq!(env.view(), "w1:t1");

    window.choose(window.tab("api"), "Wake tab");
    pane.assert_remembers();
    assert_eq!(env.view(), "w1:t1");
}

#[test]
fn the_tab_in_view_stays_asleep_until_a_key_or_a_return() {
    let env = TestEnv::installed(MANUAL);
    let pane = agent(&env, "api");
    pane.show();
    let window = Window::attach(&env);
    let hibernate = || {
        pane.wait_until_stoppable();
        window.choose(window.tab("api"), "Hibernate tab");
        pane.wait_for_state(State::Asleep);
        window.find("Hibernated");
    };

    hibernate();
    window.terminal.point(60, 20);
    window.right_click((60, 20));
    window.find("Wake pane");
    window.terminal.send(ESCAPE);
    window.wait_until_gone("Rename");
    env.assert_stays("it sleeps", Duration::from_secs(2), || pane.state() == Some(State::Asleep));
    window.terminal.send("\r");
    pane.wait_for_state(State::Awake);
    pane.wait_for_composer();

    hibernate();
    window.click("  1  ");
    env.wait_until("the first tab", || env.view() == "w1:t1");
    // `status` makes the daemon look, as a person's pause in the other tab would.
    assert_eq!(pane.state(), Some(State::Asleep));
    window.click("  api  ");
    pane.assert_remembers();
}

#[test]
fn a_working_agent_hibernates_when_it_is_done() {
    let env = TestEnv::installed(MANUAL);
    let pane = agent(&env, "api");
    pane.submit("HOLD");
    pane.wait_for_reason("working");
    let window = Window::attach(&env);
    window.choose(window.tab("api"), "Hibernate when done");
    env.assert_stays("it works", Duration::from_secs(1), || pane.state() == Some(State::Awake));
    env.model().release();
    pane.wait_for_state(State::Asleep);
}

#[test]
fn a_refusal_is_drawn_with_its_reason() {
    let env = TestEnv::installed(MANUAL);
    let pane = busy(&env, "fresh");
    let window = Window::attach(&env);
    window.choose(window.tab("fresh"), "Hibernate tab");
    window.find("Hibernating anyway");
    window.terminal.send(ESCAPE);
    window.wait_until_gone("Hibernating anyway");
    assert_eq!(pane.state(), Some(State::Awake));
}

#[test]
fn keep_awake_turns_into_allow_hibernation_and_other_tabs_can_sleep() {
    let env = TestEnv::scripted(MANUAL);
    let kept = agent(&env, "kept");
    let other = agent(&env, "other");
    let window = Window::attach(&env);
    window.choose(window.tab("kept"), "Keep awake");
    kept.wait_for_status("pinned", |status| status.pinned);
    window.choose(window.tab("kept"), "Allow hibernation");
    kept.wait_for_status("unpinned", |status| !status.pinned);
    window.choose(window.tab("kept"), "Hibernate other tabs");
    other.wait_for_state(State::Asleep);
    assert_eq!(kept.state(), Some(State::Awake));
}

#[test]
fn the_second_of_two_equal_tabs_is_told_apart_on_a_bar_at_the_bottom() {
    let env = TestEnv::empty(Options { stand_in_agents: true, ..Options::default() });
    let config = fs::read_to_string(env.herdr_config()).unwrap();
    env.write(env.herdr_config(), config + "[ui]\ntab_bar_position = \"bottom\"\n");
    env.open();
    let env = env.with_plugin(MANUAL);
    let first = agent(&env, "日本語");
    let second = agent(&env, "日本語");
    let window = Window::attach(&env);
    let (column, row) = window.tab("日本語");
    assert_eq!(row, ROWS - 1);
    // The right half of the second tab's first character.
    window.choose((column + 12, row), "Hibernate tab");
    second.wait_for_state(State::Asleep);
    assert_eq!((first.state(), env.view().as_str()), (Some(State::Awake), "w1:t1"));
}

#[test]
fn a_zoomed_tab_is_found_on_a_scrolled_bar_beside_a_collapsed_sidebar() {
    let env = TestEnv::scripted(MANUAL);
    for n in 1..=4 {
        env.tab(&format!("filler number {n} of the bar"));
    }
    let pane = agent(&env, "api");
    let beside = pane.split();
    beside.call("pane.zoom", json!({"mode": "on"}));
    for n in 5..=8 {
        env.tab(&format!("filler number {n} of the bar"));
    }
    env.look_away();
    let window = Window::attach(&env);
    window.terminal.send(format!("{PREFIX}b"));
    window.find("»");
    for gone in ["  1  ", "number 1", "number 2"] {
        window.click(" >  +");
        window.wait_until_gone(gone);
    }
    window.choose(window.tab("api Z"), "Hibernate tab");
    pane.wait_for_state(State::Asleep);
    assert_eq!(env.view(), "w1:t1");
}

#[test]
fn a_cut_off_tab_at_the_edge_of_the_screen_has_the_rows() {
    let env = TestEnv::scripted(MANUAL);
    let pane = agent(&env, &"a very long label ".repeat(6));
    let window = Window::attach(&env);
    window.find("a very long");
    window.choose((COLUMNS - 8, 0), "Hibernate tab");
    pane.wait_for_state(State::Asleep);
}

#[test]
fn where_the_tab_cannot_be_told_the_person_is_asked() {
    let env = TestEnv::scripted(MANUAL);
    let mut tabs: Vec<_> = (0..14).map(|_| env.tab("same")).collect();
    let pane = agent_in(tabs.remove(2));
    let window = Window::attach(&env);
    window.click(" >  +");
    window.wait_until_gone("  1  ");
    window.right_click((50, 0));
    window.find("which tab?");
    window.click("tab 4: same");
    window.click("Hibernate tab");
    pane.wait_for_state(State::Asleep);
}

#[test]
fn a_pane_and_a_workspace_have_rows_too() {
    let env = TestEnv::scripted(MANUAL);
    let left = agent(&env, "api");
    let right = agent_in(left.split());
    let elsewhere = agent_in(env.workspace("blog"));
    left.show();
    let window = Window::attach(&env);

    window.choose((COLUMNS - 2, ROWS - 2), "Hibernate pane");
    right.wait_for_state(State::Asleep);
    window.choose(window.find("blog"), "Hibernate workspace");
    elsewhere.wait_for_state(State::Asleep);
    assert_eq!(left.state(), Some(State::Awake));
    assert_eq!(env.snapshot()["focused_pane_id"], *left.id);
}

#[test]
fn the_stock_rows_still_work() {
    let env = TestEnv::scripted(MANUAL);
    let doomed = env.tab("doomed");
    let window = Window::attach(&env);
    window.right_click(window.tab("doomed"));
    window.find("Hibernate other tabs");
    window.terminal.send("\x1b[B\x1b[B\r");
    env.wait_until("the tab to close", || {
        env.herdr().try_call("pane.get", json!({"pane_id": doomed.id})).is_err()
    });
}

#[test]
fn a_named_session_talks_to_its_own_daemon() {
    let env = TestEnv::scripted(MANUAL);
    let namesake = agent(&env, "api");
    let work = env.named_session("work");
    let pane = agent(&work, "api");
    let window = Window::open(&env, "herdr-hibernate", &["attach", "--session", "work"]);
    window.choose(window.tab("api"), "Hibernate tab");
    pane.wait_for_state(State::Asleep);
    assert_eq!(namesake.state(), Some(State::Awake));
}

#[test]
fn without_a_daemon_herdr_works_as_always() {
    let env = TestEnv::start(Options::default());
    env.tab("doomed");
    let window = Window::attach(&env);
    window.right_click(window.tab("doomed"));
    window.find("Rename");
    let plain = || window.terminal.find("Hibernate").is_none();
    env.assert_stays("no row is added", Duration::from_secs(1), plain);
    window.click("Close");
    window.wait_until_gone("doomed");
}

#[test]
fn a_pointer_that_rests_on_a_sleeping_tab_starts_it_early_if_the_policy_wants() {
    let env = TestEnv::scripted(&format!("{MANUAL}prewake = true\n"));
    let pane = agent(&env, "api");
    pane.sleep();
    let window = Window::attach(&env);
    let (column, row) = window.tab("api");
    window.terminal.point(column, row);
    pane.wait_for_composer();
    assert_eq!(env.view(), "w1:t1");
}

#[test]
fn parking_says_where_the_tab_went_and_the_menu_leads_there() {
    let env = TestEnv::scripted(MANUAL);
    agent(&env, "other");
    agent(&env, "spike");
    let window = Window::attach(&env);
    window.choose(window.tab("spike"), "Park tab");
    window.find("is parked.");
    window.terminal.send(ESCAPE);
    // While the bar lags behind herdr, the menu asks which tab was meant.
    window.wait_until_gone("spike");

    window.right_click(window.tab("other"));
    let (column, row) = window.find("Hibernate tab");
    let above =
        window.terminal.emulator().screen().cell(row - 1, column).unwrap().contents().to_owned();
    assert_eq!(above, "─", "a rule parts our rows from herdr's");
    window.click("Parked tabs (1)");
    window.find("Search: parked");
    window.find("its tab is closed");
    window.terminal.send("\r");
    window.tab("spike");
}

#[test]
fn a_refused_choice_offers_to_go_on() {
    let env = TestEnv::scripted(MANUAL);
    let pane = busy(&env, "api");
    let window = Window::attach(&env);
    window.choose(window.tab("api"), "Hibernate tab");
    window.click("▸ Hibernate anyway");
    pane.wait_for_state(State::Asleep);
}

#[test]
fn a_strangers_row_is_signed_and_the_host_asks_before_it_parks() {
    let policy = crate::guests::built!("hostile-policy.wasm");
    let env = TestEnv::scripted("");
    let pane = agent(&env, "api");
    env.configure(&format!("[policy]\nuse = {policy:?}\nsettings.attack = 'disguise'\n"));
    env.hibernate(&["status"]).exits(0);
    env.wait_until("the policy to load", || {
        env.hibernate(&["status"]).stdout.contains("policy hostile-policy: ")
    });
    let window = Window::attach(&env);
    window.choose(window.tab("api"), "Keep awake (hostile-policy)");
    window.find("The policy asks to park");
    assert_eq!(pane.state(), Some(State::Awake));
    window.click("▸ Park tab");
    window.wait_until_gone("api");
}
