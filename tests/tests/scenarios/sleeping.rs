//! The spine: an idle agent goes to sleep by itself, and comes back when the person does.

use std::time::Duration;

use hibernate_tests::process::Process;
use hibernate_tests::{HASTY, MANUAL, Options, Pane, Shell, State, TestEnv, json, skip};

fn sleeps_by_itself_and_wakes_on_a_click(command: &str, kind: &str) {
    let env = TestEnv::installed(HASTY);
    let pane = env.tab("agent");
    pane.show();
    pane.start(&format!("STAND_IN_MCP=1 {command}"));
    pane.say("first turn");
    let session = pane.wait_until_stoppable().session_id;
    let tree = pane.job().tree();

    env.look_away();
    pane.wait_for_sleeper();
    assert_eq!(tree.iter().filter(|process| process.is_alive()).count(), 0);
    pane.wait_for_badge(&format!("💤 {kind} · "));

    pane.show();
    pane.assert_remembers();
    env.wait_until("the badge to go", || pane.badge().is_none());

    // It sleeps again after a turn, and then again with none.
    for _ in 0..2 {
        env.look_away();
        pane.wait_for_sleeper();
        pane.show();
        assert_eq!(pane.wait_for_state(State::Awake).session_id, session);
    }
    pane.assert_remembers();
}

#[test]
fn claude_sleeps_by_itself_and_wakes_on_a_click() {
    sleeps_by_itself_and_wakes_on_a_click("claude", "claude");
}

#[test]
fn opencode_sleeps_by_itself_and_wakes_on_a_click() {
    sleeps_by_itself_and_wakes_on_a_click("opencode", "opencode");
}

#[test]
fn codex_sleeps_by_itself_and_wakes_on_a_click() {
    sleeps_by_itself_and_wakes_on_a_click("codex --no-daemon", "codex");
}

#[test]
fn a_mouse_click_in_herdrs_client_wakes_it() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    env.call("tab.rename", json!({"tab_id": pane.tab, "label": "click-me"}));
    let client = env.attach_client();
    let (column, row) =
        env.wait_for("the tab bar", || client.find("click-me").filter(|at| at.1 == 0));
    client.click(0, column, row);
    pane.assert_remembers();
}

#[test]
fn the_default_window_is_half_an_hour() {
    let env = TestEnv::installed("[policy.settings]\nunread_factor = 1\npressure = false\n");
    let pane = env.idle_agent("claude");
    let status = pane.wait_for_status("counting down", |status| status.sleeps_in_ms.is_some());
    assert!((25..30).contains(&((status.sleeps_in_ms.unwrap() - 1) / 60_000)), "{status:?}");
}

/// An idle agent, over whose screen a loop of the shell's own keeps writing at this place.
fn ticking_agent<'env>(env: &'env TestEnv, place: &str) -> Pane<'env> {
    let pane = env.tab("agent");
    pane.show();
    pane.enter(&format!(
        r"(n=0; while [ ! -e stop ]; do printf '\0337\033[{place}H%s\0338' $((n+=1)); sleep 0.1; done &)"
    ));
    pane.start("claude");
    pane.say("first turn");
    env.look_away();
    pane
}

#[test]
fn an_agent_whose_screen_keeps_changing_stays_awake() {
    let env = TestEnv::scripted(&HASTY.replace("idle = \"1s\"", "idle = \"4s\""));
    let pane = ticking_agent(&env, "1;70");
    pane.wait_for_status("restless", |status| status.reasons.concat().contains("screen changed"));
    assert_eq!(env.count_of("stopping"), 0);
    env.write("project/stop", "");
    pane.wait_for_state(State::Asleep);
}

#[test]
fn a_clock_under_the_composer_is_not_activity() {
    let env = TestEnv::scripted(HASTY);
    let _pane = ticking_agent(&env, "15;70");
    env.wait_until("it to be stopped", || env.count_of("stopping") == 1);
}

#[test]
fn every_sleeper_of_a_tab_wakes_when_it_comes_into_view() {
    let env = TestEnv::installed(MANUAL);
    let left = env.sleeper("claude");
    let right = left.split();
    right.start("claude");
    right.say("first turn");
    right.sleep();
    left.show();
    left.assert_remembers();
    right.assert_remembers();
}

#[test]
fn flicking_through_ten_tabs_wakes_at_most_the_first_and_the_last() {
    // A loaded machine flicks slowly.
    let env = TestEnv::scripted(&format!("{MANUAL}settle = \"3s\"\n"));
    let panes: Vec<Pane> = (0..10).map(|_| env.idle_agent("claude")).collect();
    panes.iter().for_each(|pane| drop(pane.wait_until_stoppable()));
    env.hibernate(&["sleep", "--all"]).exits(0);
    for pane in &panes {
        pane.show();
        std::thread::sleep(Duration::from_millis(60));
    }
    panes[9].wait_for_state(State::Awake);
    let between = &panes[1..9];
    env.assert_stays("the tabs between sleep", Duration::from_secs(1), || {
        between.iter().all(Pane::has_sleeper)
    });
}

#[test]
fn a_sleeper_wakes_when_its_neighbour_gets_the_focus() {
    let env = TestEnv::installed(&format!("{MANUAL}[host]\nsurvey = \"1h\"\n"));
    let pane = env.sleeper("claude");
    // The sleeper hears nothing of this, so only a hook can tell the daemon.
    pane.split().show();
    pane.wait_for_composer();
}

#[test]
fn a_click_wakes_even_when_herdr_sends_no_event() {
    let options = Options { herdr_version: Some("0.9.5"), ..Options::default() };
    let env = TestEnv::start(options).with_plugin(&format!("{MANUAL}[host]\nsurvey = \"1h\"\n"));
    let pane = env.sleeper("claude");
    env.call("stand_in.misbehave", json!({"fault": "no_events"}));
    pane.show();
    pane.wait_for_composer();
    pane.assert_remembers();
}

#[test]
fn a_new_daemon_wakes_nothing_for_visits_that_are_over() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    for _ in 0..5 {
        pane.show();
        env.look_away();
    }
    pane.sleep();
    let sleeper = pane.wait_for_sleeper();
    env.kill_daemon();
    env.assert_stays("it sleeps", Duration::from_secs(3), || pane.state() == Some(State::Asleep));
    assert_eq!(pane.wait_for_sleeper(), sleeper);
}

#[test]
fn a_stop_ends_what_the_agent_spawned_and_nothing_else() {
    let env = TestEnv::installed(MANUAL);
    let bystander = env.idle_agent("STAND_IN_MCP=1 claude");
    let pane = env.tab("agent");
    pane.enter("sleep 7003 &");
    pane.start("STAND_IN_MCP=1 claude");
    pane.say("first turn");
    let with_grandchild = |pane: &Pane| {
        let is_sleep = |process: &Process| process.argv().first().is_some_and(|a| a == "sleep");
        env.wait_for("an MCP grandchild", || {
            Some(pane.job().tree()).filter(|t| t.iter().any(is_sleep))
        })
    };
    let ended = with_grandchild(&pane);
    let spared = with_grandchild(&bystander);
    pane.sleep();
    assert!(ended.iter().all(|process| !process.is_alive()));
    assert!(spared.iter().all(|process| process.is_alive()));
    assert!(env.processes().iter().any(|process| process.argv() == ["sleep", "7003"]));
}

#[test]
fn the_memory_reported_is_what_was_private_to_the_agent() {
    let env = TestEnv::scripted(MANUAL);
    let _sharing_its_program = env.idle_agent("claude");
    let pane = env.idle_agent("STAND_IN_MEMORY_MB=60 claude");
    let agent = pane.job();
    let private = agent.private_memory();
    let resident = agent.resident_memory();
    let freed = pane.sleep().memory_bytes;
    assert!(freed >= 55_000_000, "{freed}");
    assert!(freed.abs_diff(private) < freed.abs_diff(resident), "{freed} {private} {resident}");
}

#[test]
fn a_slow_exit_is_waited_for() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("STAND_IN_EXIT_MS=4000 claude");
    let agent = pane.job();
    pane.wait_until_stoppable();
    let start = std::time::Instant::now();
    env.hibernate(&["sleep", &pane.id]).exits(0);
    assert!(start.elapsed() >= Duration::from_secs(4) && !agent.is_alive());
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn an_agent_that_will_not_exit_is_killed_and_its_terminal_reset() {
    let env = TestEnv::scripted(&format!("{MANUAL}[host]\nexit_timeout = \"1s\"\n"));
    let pane = env.sleeper("STAND_IN_EXIT_MS=600000 claude");
    pane.wait_for_sleeper();
    pane.press("ctrl+c");
    pane.wait_for_prompt();
    // With the agent's focus reports left on, `cat` would print them.
    pane.enter("stty -a | grep -o ' icanon'; cat -v");
    pane.wait_for_text("cat -v icanon");
    pane.show();
    env.look_away();
    pane.send("end");
    assert!(!pane.wait_for_text("icanon end").contains("^["));
}

fn cycles_in(shell: Shell) {
    if shell.path().is_none() {
        return skip(&format!("{shell:?} is not installed"));
    }
    let env = TestEnv::start(Options { shell, ..Options::default() }).with_plugin(MANUAL);
    let pane = env.sleeper("claude");
    pane.show();
    pane.assert_remembers();

    // The woken agent behaves as an ordinary job.
    let agent = pane.job();
    pane.press("ctrl+z");
    pane.wait_for_prompt();
    pane.wait_for_reason("suspended");
    pane.enter("fg");
    assert_eq!(pane.job(), agent);
    pane.assert_remembers();

    pane.sleep();
    pane.wake();
    pane.quit();
    pane.wait_for_prompt();
    env.wait_until("its record to go", || env.status().panes.is_empty());
    assert!(!pane.has_sleeper());
}

#[test]
fn it_works_in_bash() {
    cycles_in(Shell::Bash);
}

#[test]
fn it_works_in_zsh() {
    cycles_in(Shell::Zsh);
}

#[test]
fn it_works_in_fish() {
    cycles_in(Shell::Fish);
}

#[test]
fn it_works_in_dash() {
    cycles_in(Shell::Dash);
}

#[test]
fn repeated_cycles_nest_nothing() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    let shape = || {
        let agent = pane.job();
        (pane.shell().tree().len(), agent.argv(), agent.environment())
    };
    pane.wake();
    let first = shape();
    for _ in 1..10 {
        pane.sleep();
        pane.wake();
    }
    assert_eq!(shape(), first);
    assert_eq!(env.status().panes.len(), 1);
    pane.assert_remembers();
}
