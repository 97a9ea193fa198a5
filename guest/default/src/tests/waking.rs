use hibernate_sdk::{Activity, Target};

use super::*;

fn set_state(pane: &Pane, state: State) {
    fake::agent(pane, |agent| agent.state = state);
}

#[test]
fn a_click_wakes_every_sleeper_of_the_tab_but_not_a_failed_one() {
    for state in [State::Asleep, State::Asleep, State::Failed] {
        fake::add(Agent { tab: "split".into(), state, ..Agent::default() });
    }
    sleeper();
    let mut run = run("");
    run.focus("split");
    run.changed();
    assert_eq!(states(), "AA?z");
}

#[test]
fn agents_of_one_kind_start_one_after_another_and_a_stuck_one_holds_none_for_long() {
    let panes = ["claude", "claude", "claude", "codex"].map(|agent| {
        let tab = "split".into();
        let agent = agent.into();
        fake::add(Agent { tab, agent, state: State::Asleep, ..Agent::default() })
    });
    fake::world(|world| world.slow_starts = true);
    let mut run = run("");
    run.focus("split");
    assert_eq!(states(), "wzzw");
    set_state(&panes[0], State::Awake);
    run.changed();
    assert_eq!(states(), "Awzw");
    run.wait(10 * SECOND);
    assert_eq!(states(), "Awww");
}

#[test]
fn flicking_through_ten_tabs_wakes_the_first_and_the_last() {
    let panes = [(); 10].map(|()| sleeper());
    let mut run = run("");
    for pane in &panes {
        run.focus(&pane.tab());
        run.wait(SECOND / 4);
    }
    assert_eq!(states(), "Azzzzzzzzz");
    run.wait(SECOND / 4);
    assert_eq!(states(), "AzzzzzzzzA");
}

#[test]
fn an_agent_hibernated_in_view_sleeps_until_the_person_leaves_and_returns() {
    let pane = sleeper();
    let mut run = run("");
    run.focus(&pane.tab());
    run.choose("hibernate", &Target::Tab(pane.tab()));
    run.wait(60 * MINUTE);
    assert_eq!(states(), "z");
    run.focus("elsewhere");
    run.wait(SECOND);
    run.focus(&pane.tab());
    assert_eq!(states(), "A");
}

#[test]
fn an_agent_that_is_still_stopping_when_the_person_comes_wakes_as_soon_as_it_can() {
    let pane = idle();
    let mut run = run("");
    set_state(&pane, State::Stopping);
    run.focus(&pane.tab());
    run.wait(5 * SECOND);
    set_state(&pane, State::Asleep);
    run.changed();
    assert_eq!(states(), "A");
}

#[test]
fn after_a_restart_the_tab_in_view_starts_and_pinned_agents_take_turns() {
    let visible = idle();
    let _other = idle();
    let pinned = ["codex", "opencode", "pi"]
        .map(|agent| fake::add(Agent { agent: agent.into(), pinned: true, ..Agent::default() }));
    fake::world(|world| world.slow_starts = true);
    let mut run = run("");
    run.focus(&visible.tab());
    run.restart_herdr();
    assert_eq!(states(), "wzwzz");
    for (done, then) in [(&visible, "Azwwz"), (&pinned[0], "AzAww")] {
        set_state(done, State::Awake);
        run.changed();
        assert_eq!(states(), then);
    }
}

#[test]
fn hovering_wakes_nothing_by_default() {
    let pane = sleeper();
    run("").hover(Some(&Target::Tab(pane.tab())));
    assert_eq!(states(), "z");
}

#[test]
fn a_hovered_agent_is_put_back_unless_it_is_visited_or_given_work() {
    let panes = [(); 4].map(|()| sleeper());
    let mut run = run("prewake = true");
    run.wait(MINUTE);
    for pane in &panes {
        run.hover(Some(&Target::Tab(pane.tab())));
    }
    assert_eq!(states(), "AAAz", "only three guesses run at once");
    run.focus(&panes[1].tab());
    run.focus("elsewhere");
    for activity in [Activity::Working, Activity::Idle] {
        fake::agent(&panes[2], |agent| agent.activity = activity);
        run.changed();
    }
    run.wait(20 * SECOND);
    assert_eq!(states(), "zAAz");
}
