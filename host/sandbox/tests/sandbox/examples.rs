//! Each of `examples/` in the real host.

use hibernate_protocol::Moment;

use crate::support::{MINUTE, Place, built, chosen, kept, panes_view, stops, tab};

#[test]
#[ignore = "it compiles two interpreters; `scripts/test --all` runs it"]
fn rust_python_and_javascript_rules_run_in_one_host() {
    let rust = built!("keep-awake");
    let python = built!("python-rule");
    let javascript = built!("javascript-rule");
    let place = Place::new();
    let mut panes_view = panes_view(4);
    panes_view.panes[1].memory = 2_000_000_000;
    panes_view.panes[2].name = Some("worker-1".into());
    panes_view.panes[3].name = Some("reviewer".into());
    let config = format!(
        "limits = {{ compile_time = '30m', call_time = '2s' }}
         rules.rust = {{ use = {rust:?}, settings.directories = ['/work/1'] }}
         rules.python = {{ use = {python:?}, settings.minutes = 5 }}
         rules.javascript = {{ use = {javascript:?}, settings.prefix = 'worker-' }}"
    );
    let mut guests = place.load(&config);
    assert_eq!(guests.changed(&panes_view, 0).call_at, Some(Moment(5 * MINUTE)));
    // A runtime that leaked its handles would pass the limit of 20,000.
    let crowd = crate::support::panes_view(100);
    for now in 0..210 {
        assert_eq!(guests.changed(&crowd, now).log, [""; 0]);
    }
    assert_eq!(stops(&guests.changed(&panes_view, 5 * MINUTE)), ["w1:p2"]);
    let outcome = guests.changed(&panes_view, 30 * MINUTE);
    assert_eq!(stops(&outcome), ["w1:p2", "w1:p4"]);
    assert_eq!(kept(&outcome, "w1:p1"), ["rule rust keeps it awake: it runs in /work/1"]);
    let named = "rule javascript keeps it awake: it is the named agent worker-1";
    assert_eq!(kept(&outcome, "w1:p3"), [named]);

    let error = place.error(&config.replace("minutes = 5", "minutes = 'five'"));
    assert!(error.contains("line 3") && error.contains("write a whole number"), "{error}");
    let error = place.error(&config.replace("prefix", "prefx"));
    assert!(error.contains("line 4") && error.contains("the only key is `prefix`"), "{error}");
}

#[test]
fn working_hours_go_by_the_real_clock() {
    let rule = built!("working-hours");
    let place = Place::new();
    let stopped = |days: &str| {
        let settings = format!("{{ from = 0, until = 24, days = [{days}] }}");
        let mut guests = place.load(&format!("[rules.r]\nuse = {rule:?}\nsettings = {settings}"));
        stops(&guests.changed(&panes_view(1), 60 * MINUTE)).len()
    };
    assert_eq!([stopped("1, 2, 3, 4, 5, 6, 7"), stopped("")], [0, 1]);
}

#[test]
fn a_policy_that_changes_one_decision_keeps_the_standard_menu() {
    let policy = built!("one-tab");
    let place = Place::new();
    let mut panes_view = panes_view(2);
    panes_view.view = Some("w1:t1".into());
    let mut guests = place.load(&format!("policy.use = {policy:?}"));
    assert_eq!(stops(&guests.changed(&panes_view, 5000)), ["w1:p2"]);
    let standard = place.load("").titles(&panes_view, &tab(2));
    let signed: Vec<_> = standard.iter().map(|title| format!("{title} (one-tab)")).collect();
    assert_eq!(guests.titles(&panes_view, &tab(2)), signed);
}

#[test]
fn a_guest_built_for_wasip2_decides_the_same() {
    let policy = built!("one-tab-wasip2");
    let place = Place::new();
    let mut panes_view = panes_view(2);
    panes_view.view = Some("w1:t1".into());
    let mut guests = place.load(&format!("policy.use = {policy:?}"));
    assert_eq!(stops(&guests.changed(&panes_view, 5000)), ["w1:p2"]);
}

#[test]
fn a_snooze_is_chosen_from_the_menu_and_outlives_the_guest() {
    let config = "[rules.snooze]";
    let place = Place::new();
    let panes_view = panes_view(2);
    let mut guests = place.load(config);
    assert_eq!(guests.titles(&panes_view, &tab(1)).last().unwrap(), "Keep awake for 2h");
    assert_eq!(
        guests.send(&panes_view, 0, chosen("snooze/start", tab(1))).notices,
        ["Kept awake for 2h"]
    );
    assert_eq!(stops(&place.load(config).changed(&panes_view, 30 * MINUTE)), ["w1:p2"]);
}
