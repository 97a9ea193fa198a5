use hibernate_sdk::{Activity, Target};

use super::*;

/// The titles, with disabled ones in brackets.
fn menu(run: &mut Run, target: &Target) -> String {
    let titles = run.menu(target).into_iter().map(|item| match item.enabled {
        true => item.title,
        false => format!("({})", item.title),
    });
    titles.collect::<Vec<_>>().join(", ")
}

fn notices() -> Vec<String> {
    fake::world(|world| std::mem::take(&mut world.notices))
}

#[test]
fn the_items_follow_the_state_of_the_target() {
    let pane = idle();
    let mut run = run("");
    let tab = Target::Tab(pane.tab());
    let others = "(Hibernate other tabs)";
    assert_eq!(menu(&mut run, &tab), format!("Hibernate tab, Keep awake, {others}, Park tab"));
    run.choose("keep-awake", &tab);
    run.choose("hibernate", &tab);
    let pane = Target::Pane(pane.id());
    assert_eq!(menu(&mut run, &pane), format!("Wake pane, Allow hibernation, {others}"));
    run.choose("keep-awake", &tab);
    run.choose("wake", &tab);
    assert_eq!(
        menu(&mut run, &Target::Workspace("w1".into())),
        "Hibernate workspace, Keep awake, (Hibernate other workspaces)"
    );
    assert_eq!(
        menu(&mut run, &Target::Tab("w1:t9".into())),
        "(Hibernate tab), Hibernate other tabs"
    );
    run.choose("park", &tab);
    assert_eq!(
        (fake::world(|world| world.parked.clone()), notices()),
        (vec!["w1:t1".into()], vec![])
    );
}

#[test]
fn a_tab_with_a_working_agent_sleeps_in_part_now_and_in_part_when_done() {
    let split = |activity| fake::add(Agent { tab: "split".into(), activity, ..Agent::default() });
    let working = split(Activity::Working);
    let _idle = split(Activity::Idle);
    let mut run = run("");
    let tab = Target::Tab("split".into());
    assert!(menu(&mut run, &tab).starts_with("Hibernate when done, Keep"));
    run.choose("hibernate", &tab);
    assert!(states() == "Az" && working.stops_when_done());
    assert!(menu(&mut run, &tab).starts_with("Cancel hibernation, Wake tab"));
    run.choose("cancel", &tab);
    assert!(!working.stops_when_done() && menu(&mut run, &tab).starts_with("Hibernate when done"));
}

#[test]
fn other_tabs_are_those_of_the_same_workspace_and_their_refusals_are_told() {
    let clicked = idle();
    let visible = idle();
    let _other = idle();
    fake::add(Agent { pinned: true, name: Some("ada".into()), ..Agent::default() });
    fake::add(Agent { workspace: "w2".into(), ..Agent::default() });
    let mut run = run("");
    run.focus(&visible.tab());
    run.choose("hibernate-others", &Target::Tab(clicked.tab()));
    assert_eq!(states(), "AAzAA");
    assert_eq!(notices(), [r#"ada in "1" (w1:p4) stays awake: it is pinned"#]);
    run.choose("hibernate-others", &Target::Workspace("w1".into()));
    assert_eq!(states(), "AAzAz");
}

#[test]
fn a_choice_that_does_nothing_says_why() {
    let blocked = fake::add(Agent { activity: Activity::Blocked, ..Agent::default() });
    let mut run = run("");
    for item in ["hibernate", "wake", "dance"] {
        run.choose(item, &Target::Tab(blocked.tab()));
    }
    let expected = [
        r#"claude in "1" (w1:p1) stays awake: it is blocked"#,
        "No agent sleeps in this tab",
        "The policy has no item `dance` for a tab",
    ];
    assert_eq!(notices(), expected);
}

#[test]
fn a_badge_names_the_agent_and_fits_the_sidebar() {
    let asleep = Agent { state: State::Asleep, memory: megabytes(612), ..Agent::default() };
    let named = |name: &str| Agent { name: Some(name.into()), ..asleep.clone() };
    let cases = [
        (asleep.clone(), Some("💤 claude · 612 MB")),
        (Agent { unread: true, ..named("reviewer") }, Some("💤 reviewer · 612 MB ●")),
        (named("a-very-long-name"), Some("💤 a-very-lo… · 612 MB")),
        (named("日本語の名前です"), Some("💤 日本語の… · 612 MB")),
        (Agent { memory: Size(0), ..asleep.clone() }, Some("💤 claude · asleep")),
        (Agent { state: State::Waking, ..Agent::default() }, Some("⏳ claude · waking")),
        (Agent { state: State::Failed, ..Agent::default() }, Some("⚠ claude · failed")),
        (Agent { pinned: true, unread: true, ..Agent::default() }, Some("📌 claude · pinned")),
        (Agent { stops_when_done: true, ..Agent::default() }, Some("🌙 claude · when done")),
        (Agent::default(), None),
    ];
    let panes = cases.map(|(agent, badge)| (fake::add(agent), badge));
    run("");
    for (pane, badge) in panes {
        assert_eq!(fake::agent(&pane, |agent| agent.badge.clone()).as_deref(), badge);
    }
    assert_eq!(fake::world(|world| world.workspace_badges["w1"].clone()), "💤 2.4 GB freed");
}
