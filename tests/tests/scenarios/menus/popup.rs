//! What people who run plain `herdr` have: the popup on its key, and the manifest's actions.

use std::time::Duration;

use hibernate_tests::{State, json, programs};

use super::*;

fn plain_herdr(env: &TestEnv) -> Window<'_> {
    Window::open(env, "herdr", &[])
}

fn open_popup(window: &Window) {
    window.terminal.send(format!("{PREFIX}Z"));
    window.find("This tab");
}

fn invoke(pane: &Pane, action: &str) {
    let context =
        json!({"workspace_id": pane.workspace, "tab_id": pane.tab, "focused_pane_id": pane.id});
    let context = if action.contains("tab") { json!({"tab_id": pane.tab}) } else { context };
    let params = json!({"plugin_id": "herdr-hibernate", "action_id": action, "context": context});
    pane.env.call("plugin.action.invoke", params);
}

#[test]
fn the_key_opens_the_popup_and_the_tab_in_view_stays_asleep_when_it_closes() {
    let env = TestEnv::installed(MANUAL);
    let pane = agent(&env, "api");
    pane.show();
    let window = plain_herdr(&env);
    open_popup(&window);
    window.find("Hibernate tab");
    window.terminal.send("\r");
    window.find("Hibernated");
    window.wait_until_gone("esc close");
    pane.wait_for_state(State::Asleep);
    env.assert_stays("it sleeps", Duration::from_secs(2), || pane.state() == Some(State::Asleep));

    open_popup(&window);
    window.find("Wake tab");
    window.terminal.send("\r");
    pane.assert_remembers();
}

#[test]
fn the_popup_and_a_manifest_action_show_a_refusal() {
    let env = TestEnv::scripted(MANUAL);
    let pane = busy(&env, "fresh");
    pane.show();
    let window = plain_herdr(&env);
    open_popup(&window);
    window.terminal.send("\r");
    window.find("Hibernating anyway");
    window.terminal.send("x");
    window.wait_until_gone("Hibernating anyway");

    invoke(&pane, "hibernate-tab");
    window.find("Hibernating anyway");
}

#[test]
fn a_refusal_waits_until_the_popup_in_its_way_has_closed() {
    let env = TestEnv::scripted(MANUAL);
    let pane = busy(&env, "fresh");
    pane.show();
    let window = plain_herdr(&env);
    open_popup(&window);

    invoke(&pane, "hibernate-tab");
    env.wait_until("the refusal", || env.count_of("guest") > 0);
    let is_open = || window.terminal.find("This tab").is_some();
    env.assert_stays("the menu is open", Duration::from_secs(1), is_open);
    window.terminal.send("q");
    window.find("Hibernating anyway");
}

#[test]
fn a_manifest_action_acts_on_its_context_and_not_on_what_is_focused() {
    let env = TestEnv::scripted(MANUAL);
    let focused = agent(&env, "focused");
    let pane = agent_in(env.workspace("blog"));
    focused.show();
    for action in ["hibernate-tab", "hibernate-pane", "hibernate-workspace"] {
        pane.wait_until_stoppable();
        invoke(&pane, action);
        pane.wait_for_state(State::Asleep);
        invoke(&pane, "wake-tab");
        pane.wait_for_composer();
    }
    invoke(&pane, "keep-tab-awake");
    pane.wait_for_status("pinned", |status| status.pinned);
    let untouched = focused.status().unwrap();
    assert_eq!((untouched.state, untouched.pinned), (State::Awake, false));
    assert_eq!(env.view(), focused.tab);
}

#[test]
fn the_dashboard_opens_as_a_popup_and_closes_when_it_jumps() {
    let env = TestEnv::scripted(MANUAL);
    let pane = agent(&env, "api");
    let window = plain_herdr(&env);
    invoke(&env.pane("w1:p1"), "dashboard");
    window.find("1 awake");
    window.terminal.send("\r");
    window.wait_until_gone("1 awake");
    assert_eq!(env.view(), pane.tab);
}

#[test]
fn a_guests_own_item_is_in_the_right_click_menu_and_in_the_popup() {
    let policy = programs::checkout().join("guest/frozen/policy-0.1.0.wasm");
    let env = TestEnv::scripted(&format!("[policy]\nuse = {policy:?}\n"));
    let pane = env.tab("api");
    let window = Window::attach(&env);
    window.choose(window.tab("api"), "Say hello");
    window.find(&format!("Hello, {}", pane.tab));
    window.terminal.send(ESCAPE);

    open_popup(&window);
    window.find("Say hello");
    window.terminal.send("\r");
    window.find("Hello, w1:t1");
}

#[test]
fn the_popup_leads_to_the_dashboard() {
    let env = TestEnv::scripted(MANUAL);
    agent(&env, "api");
    let window = plain_herdr(&env);
    open_popup(&window);
    window.find("Dashboard");
    window.terminal.send("j".repeat(20) + "\r");
    window.find("1 awake");
}
