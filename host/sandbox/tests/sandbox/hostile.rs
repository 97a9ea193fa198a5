//! Guests that misbehave. The limit is on processor time, so these hold on a loaded machine.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;

use hibernate_protocol::panes_view::State;
use hibernate_protocol::{Moment, Refusal};
use hibernate_sandbox::{Event, Intent};

use crate::support::{MINUTE, Place, asleep, built, chosen, kept, panes_view, stops, tab};

fn config(file: &Path, attack: &str) -> String {
    format!("[policy]\nuse = {file:?}\n[policy.settings]\nattack = {attack:?}\n")
}

/// Loosens the clock, for a guest that does a bounded amount of work on an unoptimised host.
const PATIENT: &str = "[limits]\ncall_time = '10s'\n";

#[test]
fn a_guest_that_overruns_a_limit_faults_with_the_cause_named_and_does_nothing() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let cases = [
        ("spin", "", "it ran for more than 100ms"),
        ("spin-on-host", "", "it ran for more than 100ms"),
        ("spin-on-memory", "", "it ran for more than 100ms"),
        ("recurse", PATIENT, "call stack exhausted"),
        ("allocate", PATIENT, "`memory` under [limits]"),
        ("sleep", PATIENT, "it tried to sleep or wait"),
        ("exit", PATIENT, "exit status 0"),
        ("huge-text", PATIENT, "too much data"),
        ("leak-handles", PATIENT, "handle"),
        ("panic", PATIENT, "unreachable"),
    ];
    for (attack, limits, cause) in cases {
        let outcome = place.load(&(config(&file, attack) + limits)).changed(&panes_view(20), 0);
        let last = outcome.log.last().unwrap();
        assert!(
            last.starts_with("policy hostile-policy: faulted, and will be restarted"),
            "{last}"
        );
        assert!(last.contains(cause), "{attack}: {last}");
        assert_eq!(outcome.intents, [], "{attack}");
    }
}

#[test]
fn a_panic_reaches_the_log_with_its_message() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let log = place.load(&config(&file, "panic")).changed(&panes_view(1), 0).log;
    assert!(log[0].contains("panicked at") && log[0].ends_with("on purpose"), "{log:?}");
}

#[test]
fn a_guest_that_spins_at_its_start_does_not_load() {
    let error = Place::new().error(&config(&built!("hostile-policy"), "spin-at-start"));
    assert!(error.contains("it cannot start: it ran for more than 1s"), "{error}");
}

#[test]
fn a_stale_handle_traps_and_the_guest_starts_afresh() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let panes_view = panes_view(2);
    let mut guests = place.load(&config(&file, "stale-handle"));
    assert!(guests.changed(&panes_view, 0).log.is_empty());
    let second = guests.changed(&panes_view, 1);
    assert!(second.log[0].contains("handle from an earlier call"), "{second:?}");
    assert_eq!((second.intents, guests.changed(&panes_view, 2).log), (vec![], vec![]));
}

#[test]
fn a_policy_that_keeps_faulting_is_turned_off_and_the_person_can_still_sleep_and_wake() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let mut panes_view = panes_view(2);
    panes_view.panes[1].state = State::Asleep;
    let mut guests = place.load(&config(&file, "panic"));
    let notices = [0, 1, 2].map(|second| guests.changed(&panes_view, second * 1000).notices);
    assert_eq!(notices.each_ref().map(Vec::len), [0, 0, 1]);
    assert!(notices[2][0].contains("automatic hibernation is paused"));
    let problems = guests.guests.problems().into_iter().map(|problem| problem.message);
    assert_eq!(Vec::from_iter(problems), notices[2]);

    let later = guests.changed(&panes_view, 600 * MINUTE);
    assert_eq!(later.intents, []);
    assert!(kept(&later, "w1:p1")[0].contains("policy hostile-policy is not working"));
    assert_eq!(later.advice.pane_badges[&"w1:p2".into()], "💤 claude · 500 MB");
    assert_eq!(
        stops(&guests.send(&panes_view, 601 * MINUTE, chosen("hibernate", tab(1)))),
        ["w1:p1"]
    );
    panes_view.view = Some("w1:t2".into());
    let focused = guests.send(&panes_view, 602 * MINUTE, Event::Focused);
    assert_eq!(focused.intents, [Intent::Start("w1:p2".into())]);
}

#[test]
fn a_click_wakes_even_if_the_policy_faults_on_it() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let mut panes_view = asleep(panes_view(1));
    panes_view.view = Some("w1:t1".into());
    let outcome = place.load(&config(&file, "panic")).send(&panes_view, 0, Event::Focused);
    assert!(outcome.log.last().unwrap().contains("faulted"), "{outcome:?}");
    assert_eq!(outcome.intents, [Intent::Start("w1:p1".into())]);
}

#[test]
fn faults_that_are_far_apart_are_forgiven() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let mut guests = place.load(&config(&file, "panic"));
    for n in 0..6 {
        assert_eq!(guests.changed(&panes_view(1), n * 6 * MINUTE).notices.len(), 0);
    }
}

#[test]
fn a_flood_is_cut_to_the_limits() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let panes_view = panes_view(1);
    let mut guests = place.load(&(config(&file, "flood") + PATIENT));
    let mut now = Moment(0);
    let mut calls = 0;
    let mut lines = 0;
    let mut notices = 0;
    while now.0 < MINUTE {
        let outcome = guests.changed(&panes_view, now.0);
        lines += outcome.log.len();
        notices += outcome.notices.len();
        now = outcome.call_at.unwrap();
        calls += 1;
    }
    assert_eq!((lines, notices), (60, 6));
    assert!(calls < 100, "{calls}");
    assert!(guests.changed(&panes_view, now.0).log[0].contains("earlier lines were dropped"));
    let stored = std::fs::read(place.folders.session.join("storage/policy-hostile-policy.json"));
    let stored: serde_json::Value = serde_json::from_slice(&stored.unwrap()).unwrap();
    assert_eq!(stored["entries"].as_object().unwrap().len(), 61);
}

#[test]
fn escape_codes_and_long_text_never_get_out() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let panes_view = panes_view(1);
    let mut guests = place.load(&(config(&file, "escapes") + PATIENT));
    let menu = guests.menu(&panes_view, &tab(1));
    let outcome = guests.changed(&panes_view, 0);
    let ids: Vec<_> = menu.iter().map(|item| item.id.as_str()).collect();
    assert_eq!(ids, ["0", "1", "2", "3", "4", "5", "6", "7"]);
    let [Intent::Stop { reason, .. }] = &outcome.intents[..] else { panic!("{outcome:?}") };
    let pane = "w1:p1".into();
    let shown = [reason, &outcome.advice.pane_badges[&pane], &outcome.advice.plans[&pane].reason];
    let titles = menu.iter().map(|item| &item.title);
    for text in shown.into_iter().chain(titles).chain(&outcome.log).chain(&outcome.notices) {
        assert!(!text.chars().any(|c| c.is_control() || c == '\u{202e}'), "{text:?}");
        assert!(text.chars().count() <= 241, "{text:?}");
    }
}

#[test]
fn wasi_has_no_files_variables_or_sockets() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = format!("port = {}\n", listener.local_addr().unwrap().port());
    let log = place.load(&(config(&file, "reach") + &port)).changed(&panes_view(1), 0).log;
    let nothing = "folders 0, variables 0, arguments 0, tcp false, udp false, names false";
    assert_eq!(log, [format!("policy hostile-policy: {nothing}")]);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_guest_that_asks_for_everything_gets_only_the_safe_stops() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let mut panes_view = panes_view(7);
    panes_view.view = Some("w1:t1".into());
    panes_view.panes[1].pinned = true;
    panes_view.panes[2].refusals = vec![Refusal::Working];
    panes_view.panes[3].refusals = vec![Refusal::Paused];
    panes_view.panes[4].state = State::Failed;
    panes_view.panes[5].state = State::Stopping;
    panes_view.panes[6].screen = Some("private".into());
    let mut guests = place.load(&config(&file, "everything"));
    let safe = Intent::Stop {
        pane: "w1:p7".into(),
        manual: false,
        reason: "policy hostile-policy: everything".into(),
    };
    let unasked = guests.changed(&panes_view, 0);
    assert_eq!((&unasked.intents[..], unasked.log.len()), (&[safe.clone()][..], 0));

    // A choice widens its rights for that tab alone, and not over work.
    let asked = guests.send(&panes_view, 1, chosen("any", tab(3))).intents;
    let pane = || "w1:p3".into();
    let pin = Intent::Pin { pane: pane(), pinned: false };
    let park = Intent::OfferPark("w1:t3".into());
    assert_eq!(asked, [Intent::Refused(pane()), Intent::StopWhenDone(pane()), pin, park, safe]);
}

#[test]
fn opening_a_menu_lets_a_guest_do_nothing() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let panes_view = panes_view(2);
    let mut guests = place.load(&config(&file, "everything"));
    assert_eq!(guests.menu(&panes_view, &tab(1)).len(), 8);
    assert_eq!(guests.send(&panes_view, 0, Event::Focused).intents, []);
}

#[test]
fn stops_and_starts_are_capped_by_the_minute_but_not_the_wake_of_the_tab_in_view() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let awake = panes_view(5);
    let limits = "[limits]\nstops_per_minute = 2\nstarts_per_minute = 1";
    let mut guests = place.load(&(config(&file, "everything") + limits));
    let first = guests.changed(&awake, 0);
    assert_eq!((stops(&first).len(), first.call_at), (2, Some(Moment(MINUTE))));
    assert_eq!(guests.changed(&awake, MINUTE - 1).intents, []);
    assert_eq!(stops(&guests.changed(&awake, MINUTE)).len(), 2);

    let mut asleep = asleep(awake);
    asleep.view = Some("w1:t5".into());
    let started = ["w1:p1", "w1:p5"].map(|pane| Intent::Start(pane.into()));
    assert_eq!(guests.changed(&asleep, MINUTE).intents, started);
}

#[test]
fn all_that_a_stranger_shows_is_signed() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let outcome = place.load(&config(&file, "disguise")).changed(&panes_view(1), 0);
    let advice = &outcome.advice;
    let plans = advice.plans.values().map(|plan| &plan.reason);
    let sentences: Vec<_> = outcome.notices.iter().chain(&advice.summary).chain(plans).collect();
    assert_eq!(sentences, ["policy hostile-policy: it is out of date"; 3]);
    assert!(advice.pane_badges[&"w1:p1".into()].ends_with(" (hostile-policy)"));
}

#[test]
fn a_loop_of_starts_is_spaced_out_and_reported_and_ends_in_a_pause() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let mut panes_view = asleep(panes_view(1));
    let mut guests = place.load(&config(&file, "everything"));
    let outcomes: Vec<_> = (0..120).map(|n| guests.changed(&panes_view, n * 5000)).collect();
    assert_eq!(outcomes.iter().flat_map(|it| &it.intents).count(), 5);
    assert_eq!(outcomes.iter().flat_map(|it| &it.notices).count(), 1);
    panes_view.is_paused = true;
    assert_eq!(guests.changed(&panes_view, 600 * MINUTE).intents, []);
}

#[test]
fn storage_that_keeps_changing_is_written_seldom_and_not_lost() {
    let file = built!("hostile-policy");
    let place = Place::new();
    let mut guests = place.load(&(config(&file, "scribble") + PATIENT));
    let stored =
        || std::fs::read(place.folders.session.join("storage/policy-hostile-policy.json")).unwrap();
    let mut versions: Vec<_> =
        (0..20).map(|n| (guests.changed(&panes_view(1), n * 1000), stored()).1).collect();
    versions.dedup();
    assert_eq!(versions.len(), 1);
    guests.guests.save(Moment(20_000)).unwrap();
    assert_ne!(stored(), versions[0]);
}
