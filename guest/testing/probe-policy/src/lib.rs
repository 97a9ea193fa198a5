//! Imports every function of 0.1.0, with no SDK in between. It offers one menu item, **Say hello**,
//! which answers with a notice, and logs all that it can see when the item `report` is chosen.
#![cfg(target_family = "wasm")]

use exports::hibernate::policy::events::{Guest, Pane, SettingsError, Target};
use hibernate::policy::{agents, badges, menu, panes, screen, storage, system};

wit_bindgen::generate!({ path: "../../../wit", world: "policy" });

struct Probe;

macro_rules! report {
    ($($value:expr),*) => { system::log(&[$(format!("{:?}", $value)),*].join(" ")) };
}

impl Guest for Probe {
    fn configure(_: String) -> Result<(), SettingsError> {
        Ok(())
    }

    fn changed() {
        for pane in panes::all() {
            agents::set_plan(&pane, None, "the probe stops nothing");
        }
    }

    fn restored(panes: Vec<Pane>) {
        panes.iter().for_each(|pane| drop(agents::start(pane)));
    }

    fn focused() {
        report!(panes::view());
    }

    fn hovered(target: Option<Target>) {
        report!(target);
    }

    fn menu_opened(_: Target) {
        let _ = menu::add("hello", "Say hello", true);
    }

    fn chosen(item: String, target: Target) {
        let (Target::Pane(id) | Target::Tab(id) | Target::Workspace(id)) = &target;
        if item != "report" {
            return badges::notify(&format!("Hello, {id}"));
        }
        for p in panes::within(&target) {
            report!(p.id(), p.tab(), p.tab_label(), p.workspace(), p.workspace_label());
            report!(p.directory(), p.agent(), p.name(), panes::workspace_of(&p.tab()));
            report!(
                p.state(),
                p.activity(),
                p.on_screen(),
                p.pinned(),
                p.unread(),
                p.stops_when_done()
            );
            report!(p.state_since(), p.idle_since(), p.quiet_since(), p.last_seen(), p.visits());
            report!(p.memory(), p.next_timer(), p.advised_window(), p.may_stop(), p.refusals());
            report!(agents::stop(&p, "probe"), agents::stop_when_done(&p), agents::start(&p));
            report!(agents::set_pinned(&p, false), agents::park(id), screen::read(&p));
            badges::set_pane(&p, "pane");
            badges::set_workspace(&p.workspace(), "workspace");
        }
        report!(system::now(), system::unix_time() > 0, system::local_time().year > 2000);
        report!(system::total_memory(), system::available_memory(), system::memory_pressure());
        report!(storage::get("a"), storage::set("a", &[1]), storage::set("b", &[]));
        storage::delete("b");
        report!(storage::keys(), system::home_directory().is_some());
        system::call_at(system::now() + 1000);
    }
}

export!(Probe);
