use crate::{Activity, Error, Item, Pane, State, Target, host};

// The plugin's manifest actions send these ids too.
const HIBERNATE: &str = "hibernate";
const CANCEL: &str = "cancel";
const WAKE: &str = "wake";
const KEEP_AWAKE: &str = "keep-awake";
const HIBERNATE_OTHERS: &str = "hibernate-others";
const PARK: &str = "park";

/// Refusals that are spelled out in answer to one choice.
const MOST_NOTICES: usize = 6;

/// Hibernate or wake, keep awake or allow hibernation, hibernate the others, and park.
pub fn menu(target: &Target) -> Vec<Item> {
    let panes = Pane::within(target);
    let noun = noun(target);
    let mut items = Vec::new();
    if panes.iter().any(|pane| is_awake(pane) && is_working(pane)) {
        let settled = |pane: &Pane| !is_awake(pane) || (is_working(pane) && pane.stops_when_done());
        if !panes.iter().all(settled) {
            items.push(Item::new(HIBERNATE, "Hibernate when done"));
        }
    } else if panes.iter().any(is_awake) || !panes.iter().any(can_wake) {
        let item = Item::new(HIBERNATE, format!("Hibernate {noun}"));
        items.push(item.enabled(panes.iter().any(is_awake)));
    }
    if panes.iter().any(Pane::stops_when_done) {
        items.push(Item::new(CANCEL, "Cancel hibernation"));
    }
    if panes.iter().any(can_wake) {
        items.push(Item::new(WAKE, format!("Wake {noun}")));
    }
    if !panes.is_empty() {
        let pinned = panes.iter().all(Pane::pinned);
        items.push(Item::new(KEEP_AWAKE, if pinned { "Allow hibernation" } else { "Keep awake" }));
    }
    let kind = if let Target::Workspace(_) = target { "workspaces" } else { "tabs" };
    let item = Item::new(HIBERNATE_OTHERS, format!("Hibernate other {kind}"));
    items.push(item.enabled(!others(target).is_empty()));
    if matches!(target, Target::Tab(_)) && !panes.is_empty() {
        items.push(Item::new(PARK, "Park tab"));
    }
    items
}

/// Carries out an item of [`menu`], and tells the person of whatever was refused.
pub fn choose(item: &str, target: &Target) {
    let mut panes = Pane::within(target);
    let noun = noun(target);
    match (item, target) {
        (HIBERNATE, _) => {
            panes.retain(is_awake);
            let stop = |pane: &Pane| match is_working(pane) {
                true => pane.stop_when_done(),
                false => pane.stop("chosen from the menu"),
            };
            each(&panes, stop, "stays awake", &format!("No agent is awake in this {noun}"));
        }
        (CANCEL, _) => {
            panes.retain(Pane::stops_when_done);
            let none = format!("No agent is waiting to hibernate in this {noun}");
            each(&panes, Pane::cancel_stop_when_done, "is unchanged", &none);
        }
        (WAKE, _) => {
            panes.retain(can_wake);
            each(&panes, Pane::start, "stays asleep", &format!("No agent sleeps in this {noun}"));
        }
        (KEEP_AWAKE, _) => {
            let pin = !panes.iter().all(Pane::pinned);
            let none = format!("There is no agent in this {noun}");
            each(&panes, |pane| pane.set_pinned(pin), "is unchanged", &none);
        }
        (HIBERNATE_OTHERS, _) => {
            // Nobody means the tab that they are looking at, unless there is no other.
            let mut others = others(target);
            if !others.iter().all(Pane::on_screen) {
                others.retain(|pane| !pane.on_screen());
            }
            let stop = |pane: &Pane| pane.stop("another was chosen from the menu");
            each(&others, stop, "stays awake", "No other agent is awake");
        }
        (PARK, Target::Tab(tab)) => {
            if let Err(error) = host::park(tab) {
                host::notify(format_args!("The tab was not parked: {}", error.reason()));
            }
        }
        _ => host::notify(format_args!("The policy has no item `{item}` for a {noun}")),
    }
}

fn each(panes: &[Pane], act: impl Fn(&Pane) -> Result<(), Error>, otherwise: &str, none: &str) {
    if panes.is_empty() {
        host::notify(none);
    }
    let mut refused = panes.iter().filter_map(|pane| Some((pane, act(pane).err()?)));
    for (pane, error) in refused.by_ref().take(MOST_NOTICES) {
        host::notify(format_args!("{} {otherwise}: {}", pane.describe(), error.reason()));
    }
    if let more @ 1.. = refused.count() {
        host::notify(format_args!("And {more} more; `herdr-hibernate status` says why"));
    }
}

/// The awake agents in the other tabs of the same workspace, or in the other workspaces.
fn others(target: &Target) -> Vec<Pane> {
    let tab = match target {
        Target::Workspace(id) => {
            let elsewhere = |pane: &Pane| is_awake(pane) && pane.workspace() != *id;
            return Pane::all().into_iter().filter(elsewhere).collect();
        }
        Target::Tab(id) => Some(id.clone()),
        // A pane with no agent is not listed, but a pane that is clicked is in view.
        Target::Pane(_) => Pane::within(target).first().map(Pane::tab).or_else(host::view),
    };
    let Some(workspace) = tab.as_deref().and_then(host::workspace_of) else { return Vec::new() };
    let mut panes = Pane::within(&Target::Workspace(workspace));
    panes.retain(|pane| is_awake(pane) && Some(pane.tab()) != tab);
    panes
}

fn noun(target: &Target) -> &'static str {
    match target {
        Target::Pane(_) => "pane",
        Target::Tab(_) => "tab",
        Target::Workspace(_) => "workspace",
    }
}

fn is_awake(pane: &Pane) -> bool {
    pane.state() == State::Awake
}

fn is_working(pane: &Pane) -> bool {
    pane.activity() == Activity::Working
}

fn can_wake(pane: &Pane) -> bool {
    matches!(pane.state(), State::Asleep | State::Failed)
}
