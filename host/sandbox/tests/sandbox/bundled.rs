//! The embedded default policy, through the WIT. Its own crate tests its decisions in detail.

use hibernate_protocol::panes_view::{Activity, State};
use hibernate_protocol::{Moment, Refusal};
use hibernate_sandbox::{Event, Intent, SettingsError};

use crate::support::{MINUTE, Place, asleep, chosen, panes_view, stops, tab};

#[test]
fn an_idle_agent_is_stopped_when_the_timer_that_was_asked_for_is_due() {
    let place = Place::new();
    let panes_view = panes_view(1);
    let mut guests = place.load("");
    let early = guests.changed(&panes_view, MINUTE);
    assert_eq!((early.intents.len(), early.call_at), (0, Some(Moment(30 * MINUTE))));
    assert_eq!(early.advice.plans[&"w1:p1".into()].reason, "its idle window is 30m");
    assert_eq!(stops(&guests.changed(&panes_view, 30 * MINUTE)), ["w1:p1"]);
}

#[test]
fn a_sleeper_has_a_badge_and_starts_when_its_tab_comes_into_view() {
    let place = Place::new();
    let mut panes_view = asleep(panes_view(2));
    let mut guests = place.load("");
    let advice = guests.changed(&panes_view, 0).advice;
    assert_eq!(advice.pane_badges[&"w1:p1".into()], "💤 claude · 500 MB");
    assert_eq!(advice.workspace_badges[&"w1".into()], "💤 1.0 GB freed");

    panes_view.view = Some("w1:t2".into());
    let focused = guests.send(&panes_view, 1, Event::Focused);
    assert_eq!((focused.intents, focused.advice), (vec![Intent::Start("w1:p2".into())], advice));

    panes_view.panes.iter_mut().for_each(|pane| pane.state = State::Awake);
    assert!(guests.changed(&panes_view, 2).advice.pane_badges.is_empty());
}

#[test]
fn a_choice_outranks_the_view_and_a_pin_but_not_a_draft() {
    let place = Place::new();
    let mut panes_view = panes_view(2);
    panes_view.view = Some("w1:t1".into());
    panes_view.panes[0].pinned = true;
    panes_view.panes[1].refusals = vec![Refusal::Draft("it is collapsed".into())];
    let mut guests = place.load("");
    let titles = ["Hibernate tab", "Allow hibernation", "Hibernate other tabs", "Park tab"];
    assert_eq!(guests.titles(&panes_view, &tab(1)), titles);

    let first = guests.send(&panes_view, 0, chosen("hibernate", tab(1)));
    assert!(matches!(first.intents[..], [Intent::Stop { manual: true, .. }]), "{first:?}");
    let second = guests.send(&panes_view, 0, chosen("hibernate", tab(2)));
    let notice = "claude in \"2\" (w1:p2) stays awake: typed text would be lost: it is collapsed";
    assert_eq!(
        (second.intents, second.notices),
        (vec![Intent::Refused("w1:p2".into())], vec![notice.to_owned()])
    );
}

#[test]
fn a_working_agent_that_was_chosen_is_stopped_when_it_is_done() {
    let place = Place::new();
    let mut panes_view = panes_view(1);
    panes_view.view = Some("w1:t1".into());
    panes_view.panes[0].activity = Activity::Working;
    panes_view.panes[0].refusals = vec![Refusal::Working];
    let mut guests = place.load("");
    assert_eq!(guests.titles(&panes_view, &tab(1))[0], "Hibernate when done");
    let choice = guests.send(&panes_view, 0, chosen("hibernate", tab(1)));
    assert_eq!(choice.intents, [Intent::StopWhenDone("w1:p1".into())]);

    panes_view.panes[0].sleeps_when_done = true;
    assert_eq!(guests.changed(&panes_view, 1).intents, []);
    panes_view.panes[0].activity = Activity::Idle;
    panes_view.panes[0].refusals = vec![];
    assert!(matches!(
        guests.changed(&panes_view, 2).intents[..],
        [Intent::Stop { manual: true, .. }]
    ));
}

#[test]
fn a_bad_setting_is_shown_with_its_line_and_a_suggestion() {
    let place = Place::new();
    let error = |line: &str| place.error(&format!("\u{feff}[policy.settings]\r\n{line}\r\n"));
    assert_eq!(
        error("idle = 30"),
        "policy default: config.toml, line 2: `idle = 30`: 30 has no unit; write \"30m\", or \"off\""
    );
    assert!(
        error("idel = '1h'").ends_with("`idel = '1h'`: unknown key `idel`; did you mean `idle`?")
    );

    let error = place.try_load("[policy.settings.agents]\ncodex = true").err().unwrap();
    let error = error.downcast_ref::<SettingsError>().unwrap();
    assert_eq!(error.key, ["policy", "settings", "agents", "codex"]);
    assert_eq!(error.line, Some((2, "codex = true".to_owned())));
}
