use hibernate_sdk::{Activity, Pressure};

use super::*;

fn sized(size: u64) -> Pane {
    fake::add(Agent { memory: megabytes(size), ..Agent::default() })
}

#[test]
fn the_cap_stops_the_longest_unseen_and_counts_agents_that_it_cannot_stop() {
    fake::add(Agent { activity: Activity::Working, ..Agent::default() });
    let panes = [idle(), idle(), idle()];
    let mut run = run("max_awake = 3");
    for index in [2, 1, 0] {
        run.focus(&panes[index].tab());
        run.wait(10 * SECOND);
    }
    assert_eq!(states(), "AAAA", "each was seen just now");
    assert_eq!(reason(&panes[2]), "agents are over the cap of 3 (`max_awake`)");
    run.wait(10 * MINUTE);
    assert_eq!(states(), "AAAz");
}

#[test]
fn the_budget_stops_no_more_than_it_must() {
    let _panes = [sized(300), sized(900), sized(300)];
    run("memory_budget = '1GB'").wait(10 * MINUTE);
    assert_eq!(states(), "AzA");
}

#[test]
fn the_budget_makes_room_for_a_new_agent_before_it_has_grown() {
    let _old = [sized(500), sized(400)];
    let mut run = run("memory_budget = '1GB'");
    run.wait(5 * MINUTE);
    assert_eq!(states(), "AA");
    sized(10);
    run.changed();
    assert_eq!(states(), "zAA");
}

#[test]
fn the_budget_makes_room_for_a_sleeper_that_wakes() {
    let _old = sized(700);
    let waking = sleeper();
    let mut run = run("memory_budget = '1GB'");
    fake::world(|world| world.slow_starts = true);
    run.wait(5 * MINUTE);
    run.focus(&waking.tab());
    assert_eq!(states(), "zw");
}

#[test]
fn low_memory_frees_what_is_lacking_but_not_a_tab_seen_just_now() {
    let panes = [sized(200), sized(600), sized(500), sized(2000)];
    let mut run = run("");
    run.wait(5 * MINUTE);
    run.focus(&panes[3].tab());
    run.focus("elsewhere");
    fake::world(|world| {
        world.total_memory = Some(megabytes(16_000));
        world.available_memory = Some(megabytes(600));
    });
    run.changed();
    assert_eq!(states(), "AzzA");
}

#[test]
fn pressure_frees_the_most_for_the_least_likely_return_one_at_a_time() {
    let _small = sized(100);
    let _middle = sized(600);
    let favourite = sized(900);
    let mut run = run("");
    for _ in 0..3 {
        run.focus(&favourite.tab());
        run.focus("elsewhere");
        run.wait(6 * MINUTE);
    }
    fake::world(|world| world.pressure = Some(Pressure::Critical));
    run.wait(19 * SECOND);
    assert_eq!(states(), "AzA");
    run.wait(SECOND);
    assert_eq!(states(), "Azz");
    fake::world(|world| world.pressure = None);
    run.wait(MINUTE);
    assert_eq!(states(), "Azz");
}

#[test]
fn pressure_can_be_ignored_and_never_overrides_an_exclusion() {
    fake::world(|world| world.pressure = Some(Pressure::Critical));
    idle();
    run("pressure = false").wait(10 * MINUTE);
    run("agents.claude = 'off'").wait(10 * MINUTE);
    assert_eq!(states(), "A");
}

#[test]
fn a_standing_warning_only_shortens_the_window() {
    fake::world(|world| world.pressure = Some(Pressure::Warning));
    idle();
    let mut run = run("");
    run.wait(9 * MINUTE);
    assert_eq!(states(), "A");
    run.wait(MINUTE);
    assert_eq!(states(), "z");
}

#[test]
fn other_sessions_count_against_a_limit_only_with_the_scope_of_the_machine() {
    let _ = idle();
    let _ = idle();
    let others = Usage { awake: 1, memory: megabytes(700), ..Usage::default() };
    fake::world(|world| world.other_sessions = others);
    let summary = || fake::world(|world| world.summary.clone()).unwrap();
    run("max_awake = 2\nmemory_budget = '1GB'\ngrace = '0s'");
    assert_eq!(states(), "AA");
    assert_eq!(
        summary(),
        "This session has 1.0 GB of the budget of 1.0 GB, and 2 of at most 2 awake."
    );
    run("max_awake = 2\ngrace = '0s'\nscope = 'machine'");
    assert_eq!(summary(), "All sessions have 2 of at most 2 awake.");
    assert_eq!(states().matches('z').count(), 1);
    run("memory_budget = '1GB'\ngrace = '0s'\nscope = 'machine'");
    assert_eq!(states(), "zz");
}

#[test]
fn memory_that_another_session_is_freeing_is_not_freed_again() {
    idle();
    fake::world(|world| {
        world.total_memory = Some(megabytes(8000));
        world.available_memory = Some(megabytes(500));
    });
    let just_now = Usage { since_last_stop: Some(SECOND), ..Usage::default() };
    let under_way = Usage { stopping: megabytes(400), ..Usage::default() };
    for (others, expected) in [(just_now, "A"), (under_way, "A"), (Usage::default(), "z")] {
        fake::world(|world| world.other_sessions = others);
        run("grace = '0s'");
        assert_eq!(states(), expected);
    }
}
