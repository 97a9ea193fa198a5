//! `wit/` may grow, but what people built against 0.1.0 must go on working.

use std::collections::BTreeMap;
use std::fs;

use hibernate_protocol::panes_view::{Activity, Pane, Pressure, SystemMemory};
use hibernate_protocol::{Moment, Refusal};
use hibernate_sandbox::{Event, Intent};
use wit_parser::{Handle, Resolve, Type, TypeDefKind, WorldId};

use crate::support::{MINUTE, Place, asleep, chosen, frozen, panes_view, repository, stops, tab};

/// The shape of each of a world's items, by a name such as `import panes all`.
fn shapes(resolve: &Resolve, world: WorldId) -> BTreeMap<String, String> {
    let world = &resolve.worlds[world];
    let mut shapes = BTreeMap::new();
    for (side, items) in [("import", &world.imports), ("export", &world.exports)] {
        for (key, item) in items {
            let full_name = resolve.name_world_key(key);
            // Versions that differ only in the patch are linked as one.
            let name =
                format!("{side} {}", full_name.rsplit_once('.').map_or(&*full_name, |p| p.0));
            let wit_parser::WorldItem::Interface { id, .. } = item else { panic!("{name}") };
            for (item, &id) in &resolve.interfaces[*id].types {
                shapes.insert(format!("{name} type {item}"), shape(resolve, &Type::Id(id)));
            }
            for (item, function) in &resolve.interfaces[*id].functions {
                let params = function.params.iter().map(|p| (&p.name, shape(resolve, &p.ty)));
                let result = function.result.map(|result| shape(resolve, &result));
                let signature = format!("{:?} -> {result:?}", params.collect::<Vec<_>>());
                shapes.insert(format!("{name} func {item}"), signature);
            }
        }
    }
    shapes
}

fn shape(resolve: &Resolve, ty: &Type) -> String {
    let Type::Id(id) = ty else { return format!("{ty:?}") };
    let of = |ty: &Type| shape(resolve, ty);
    let maybe = |ty: &Option<Type>| ty.as_ref().map(of).unwrap_or_default();
    let definition = &resolve.types[*id];
    let parts: Vec<String> = match &definition.kind {
        TypeDefKind::Type(inner) => return of(inner),
        TypeDefKind::Resource => definition.name.iter().cloned().collect(),
        TypeDefKind::Handle(Handle::Own(id)) => vec![of(&Type::Id(*id))],
        TypeDefKind::Handle(Handle::Borrow(id)) => vec!["borrowed".into(), of(&Type::Id(*id))],
        TypeDefKind::List(inner) | TypeDefKind::Option(inner) => vec![of(inner)],
        TypeDefKind::Result(result) => vec![maybe(&result.ok), maybe(&result.err)],
        TypeDefKind::Enum(e) => e.cases.iter().map(|case| case.name.clone()).collect(),
        TypeDefKind::Variant(v) => v.cases.iter().map(|c| c.name.clone() + &maybe(&c.ty)).collect(),
        TypeDefKind::Record(r) => r.fields.iter().map(|f| f.name.clone() + &of(&f.ty)).collect(),
        other => panic!("teach this check about {other:?}"),
    };
    format!("{}({})", definition.kind.as_str(), parts.join(" "))
}

/// What `wit/`, after `edit`, would break for the frozen guests, which carry their own WIT.
fn breaks(edit: impl Fn(String) -> String) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(repository().join("wit")).unwrap().map(Result::unwrap) {
        let text = edit(fs::read_to_string(file.path()).unwrap());
        fs::write(folder.path().join(file.file_name()), text).unwrap();
    }
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(folder.path()).unwrap();
    let mut broken = Vec::new();
    for world in ["policy", "rule"] {
        let new = shapes(&resolve, resolve.packages[package].worlds[world]);
        let (_, old) = wit_component::metadata::decode(&fs::read(frozen(world)).unwrap()).unwrap();
        let old = shapes(&old.resolve, old.world);
        let changed = old.keys().filter(|name| new.get(*name) != old.get(*name));
        let required = new.keys().filter(|n| n.starts_with("export") && !old.contains_key(*n));
        broken.extend(changed.chain(required).cloned());
    }
    broken
}

#[test]
fn the_wit_is_compatible_with_its_first_version() {
    assert_eq!(breaks(|wit| wit), [""; 0]);
}

#[test]
fn the_check_lets_a_new_import_pass_and_catches_what_would_break_a_guest() {
    let edited = |from: &str, to: &str| breaks(|wit| wit.replace(from, to));
    assert_eq!(
        edited("pinned: func() -> bool;", "pinned: func() -> bool; fresh: func();"),
        [""; 0]
    );
    for (from, to, culprit) in [
        ("        critical,\n", "        critical, dire,\n", "type pressure"),
        ("second: u8,", "second: u8, milli: u16,", "type date-time"),
        ("keys: func()", "keys: func(prefix: string)", "func keys"),
        ("unread: func", "unseen: func", "pane.unread"),
        ("focused: func();", "focused: func(); blurred: func();", "func blurred"),
    ] {
        assert!(edited(from, to).iter().any(|name| name.ends_with(culprit)), "{culprit}");
    }
}

#[test]
fn every_item_has_a_version_and_a_description() {
    let mut resolve = Resolve::new();
    resolve.push_dir(repository().join("wit")).unwrap();
    let mut items = Vec::new();
    items.extend(resolve.worlds.iter().map(|(_, w)| (&w.name, &w.stability, &w.docs)));
    for (_, interface) in &resolve.interfaces {
        items.push((interface.name.as_ref().unwrap(), &interface.stability, &interface.docs));
        items.extend(interface.functions.values().map(|f| (&f.name, &f.stability, &f.docs)));
        let types = interface.types.iter().map(|(name, &id)| (name, &resolve.types[id]));
        let own = types.filter(|(_, ty)| !matches!(ty.kind, TypeDefKind::Type(Type::Id(_))));
        items.extend(own.map(|(name, ty)| (name, &ty.stability, &ty.docs)));
    }
    let reference = fs::read_to_string(repository().join("docs/wit.md")).unwrap();
    for (name, stability, docs) in items {
        assert!(stability.is_stable() && docs.contents.is_some(), "{name}");
        let short = name.rsplit('.').next().unwrap();
        assert!(reference.contains(&format!("`{short}")), "docs/wit.md lacks {short}");
    }
}

#[test]
fn the_frozen_policy_sees_the_board_as_it_did() {
    let place = Place::new();
    let mut panes_view = panes_view(1);
    panes_view.memory =
        SystemMemory { total: Some(9), available: Some(8), pressure: Pressure::Warning };
    panes_view.panes[0] = Pane {
        tab_label: "api".into(),
        workspace_label: "shop".into(),
        name: Some("ada".into()),
        activity: Activity::Working,
        unread: true,
        state_since: Moment(1),
        idle_since: Some(Moment(2)),
        quiet_since: Moment(3),
        last_seen: Moment(4),
        visits: vec![Moment(5), Moment(6)],
        next_timer: Some(Moment(7)),
        refusals: vec![Refusal::Working],
        ..panes_view.panes[0].clone()
    };
    let config = format!("policy.use = {:?}", frozen("policy"));
    let outcome = place.load(&config).send(&panes_view, 10, chosen("report", tab(1)));
    let said: Vec<_> = outcome.log.iter().map(|line| line.split_once(": ").unwrap().1).collect();
    let working = r#"Refusal { code: "working", message: "it is working" }"#;
    let expected = [
        r#""w1:p1" "w1:t1" "api" "w1" "shop""#,
        r#""/work/1" "claude" Some("ada") Some("w1")"#,
        "State::Awake Activity::Working false false true false",
        "1 Some(2) 3 4 [5, 6]",
        &format!("500000000 Some(7) None false [{working}]"),
        &format!("Err(Error::Refused({working})) Ok(()) Err(Error::WrongState)"),
        "Ok(()) Ok(()) Err(Error::Denied)",
        "10 true true",
        "Some(9) Some(8) Pressure::Warning",
        "None Ok(()) Ok(())",
        r#"["a"] true"#,
    ];
    assert_eq!(said, expected);
    assert_eq!((outcome.call_at, outcome.advice.workspace_badges.len()), (Some(Moment(1010)), 1));
}

#[test]
fn the_frozen_policy_gets_its_menu_item_and_its_events() {
    let place = Place::new();
    let panes_view = asleep(panes_view(2));
    let mut guests = place.load(&format!("policy.use = {:?}", frozen("policy")));
    assert_eq!(guests.titles(&panes_view, &tab(1)), ["Say hello (policy-0-1-0)"]);
    assert_eq!(
        guests.send(&panes_view, 0, chosen("hello", tab(2))).notices,
        ["policy policy-0-1-0: Hello, w1:t2"]
    );
    let restored = guests.send(&panes_view, 0, Event::Restored(vec!["w1:p2".into()]));
    assert_eq!(restored.intents, [Intent::Start("w1:p2".into())]);
    assert!(
        guests.send(&panes_view, 0, Event::Hovered(Some(tab(1)))).log[0].contains("Tab(\"w1:t1\")")
    );
}

#[test]
fn the_frozen_rule_still_advises() {
    let place = Place::new();
    let mut panes_view = panes_view(3);
    panes_view.panes[0].directory = "/keep".into();
    panes_view.panes[1].directory = "/brief".into();
    let mut guests = place.load(&format!("rules.r.use = {:?}", frozen("rule")));
    assert_eq!(stops(&guests.changed(&panes_view, MINUTE)), ["w1:p2"]);
    assert_eq!(stops(&guests.changed(&panes_view, 30 * MINUTE)), ["w1:p2", "w1:p3"]);
}

#[test]
fn guests_built_against_0_1_1_load_unchanged() {
    let [policy, rule] =
        ["policy", "rule"].map(|it| repository().join(format!("guest/frozen/{it}-0.1.1.wasm")));
    let config = format!(
        "policy.use = {policy:?}\n[rules.old]\nuse = {rule:?}\nsettings.directories = ['/work/1']\n"
    );
    let place = Place::new();
    assert_eq!(stops(&place.load(&config).changed(&panes_view(2), 60 * MINUTE)), ["w1:p2"]);
}
