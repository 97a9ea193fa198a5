//! Rules beside the policy, and the grant to read screens.

use std::fs;

use hibernate_sandbox::Event;
use sha2::{Digest, Sha256};

use crate::support::{MINUTE, Place, built, chosen, frozen, kept, panes_view, stops, tab};

#[test]
fn a_rule_keeps_a_pane_from_any_automatic_stop_but_not_from_the_persons_own() {
    let policy = built!("hostile-policy");
    let place = Place::new();
    let mut panes_view = panes_view(2);
    let config = format!(
        "[policy]\nuse = {policy:?}\nsettings.attack = 'everything'\n[rules.probe]\nuse = {:?}",
        frozen("rule")
    );
    let mut guests = place.load(&config);
    assert_eq!(stops(&guests.changed(&panes_view, 0)), ["w1:p1", "w1:p2"]);

    // The rule's last word is out of date when the policy strikes from a hover.
    panes_view.panes[0].directory = "/keep".into();
    assert_eq!(stops(&guests.send(&panes_view, 1, Event::Hovered(None))), ["w1:p2"]);
    let outcome = guests.changed(&panes_view, 2);
    assert_eq!(stops(&outcome), ["w1:p2"]);
    assert_eq!(kept(&outcome, "w1:p1"), ["rule probe keeps it awake: it is in /keep"]);
    assert_eq!(stops(&guests.send(&panes_view, 3, chosen("any", tab(2)))), ["w1:p2"]);
    assert_eq!(stops(&guests.send(&panes_view, 4, chosen("any", tab(1)))), ["w1:p1", "w1:p2"]);
}

#[test]
fn a_faulting_rule_keeps_every_pane_until_it_answers_again_or_for_good() {
    let rule = built!("faulty-rule");
    let place = Place::new();
    let good = panes_view(2);
    let mut bad = good.clone();
    bad.panes[1].directory = "/fault".into();
    let mut guests = place.load(&format!("[rules.faulty]\nuse = {rule:?}"));
    let mut stopped =
        |panes_view, minute| stops(&guests.changed(panes_view, minute * MINUTE)).len();
    assert_eq!([stopped(&bad, 60), stopped(&good, 61)], [0, 2]);
    assert_eq!([stopped(&bad, 62), stopped(&bad, 63), stopped(&good, 600)], [0, 0, 0]);

    assert!(guests.guests.problems()[0].message.contains("`herdr-hibernate rule remove faulty`"));
    assert_eq!(stops(&guests.send(&good, 601 * MINUTE, chosen("hibernate", tab(1)))), ["w1:p1"]);
}

#[test]
fn screens_are_granted_to_one_file_and_not_to_its_successor() {
    let place = Place::new();
    let mut panes_view = panes_view(2);
    let mut wasm = fs::read(built!("screen-rule")).unwrap();
    panes_view.panes[0].screen = Some("\x1b[1mUsage\x1b[0m limit".into());
    panes_view.panes[1].screen = Some("Done".into());
    let hash: String = Sha256::digest(&wasm).iter().map(|byte| format!("{byte:02x}")).collect();
    let config = format!(
        "[rules.r]\nuse = 'r.wasm'\nallow_screen = 'sha256:{hash}'\nsettings.phrases = ['usage limit']"
    );
    fs::write(place.home.path().join("r.wasm"), &wasm).unwrap();
    let mut granted = place.load(&config);
    let outcome = granted.changed(&panes_view, 60 * MINUTE);
    assert_eq!(
        kept(&outcome, "w1:p1"),
        ["rule r keeps it awake: its screen shows \"usage limit\""]
    );
    assert_eq!(stops(&outcome), ["w1:p2"]);
    assert!(granted.guests.reads_screens() && !granted.guests.is_stale());

    // An empty custom section makes it another file.
    wasm.extend([0, 1, 0]);
    fs::write(place.home.path().join("r.wasm"), &wasm).unwrap();
    assert_eq!([granted.guests.is_stale(), granted.guests.is_stale()], [true, false]);
    let mut changed = place.load(&config);
    let outcome = changed.changed(&panes_view, 60 * MINUTE);
    assert_eq!(kept(&outcome, "w1:p2"), ["rule r keeps it awake: its screen cannot be read"]);
    assert!(!changed.guests.reads_screens());
    assert!(changed.guests.problems()[0].message.contains("--allow-screen"));
}
