//! The clients, and what each shows. One is attached from the start, in a window that has the focus.
//!
//! In 0.8 all show the tab with the server's focus. In 0.9 each has a tab of its own, and no real
//! request tells which. Tests play the clients with `stand_in.client`.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use serde_json::{Value, json};

use crate::api::{Answer, Params};
use crate::session::Session;
use crate::setup::Release;

const FIRST: &str = "first";

pub struct Clients {
    attached: BTreeMap<String, Client>,
    /// The panes that were last told that they have the focus.
    focused_panes: BTreeSet<String>,
}

#[derive(Default)]
struct Client {
    tab: String,
    /// Its terminal has not reported that it has the focus.
    is_blurred: bool,
}

impl Default for Clients {
    fn default() -> Self {
        let attached = [(FIRST.to_owned(), Client::default())].into();
        Self { attached, focused_panes: BTreeSet::new() }
    }
}

impl Clients {
    pub fn show_in_all(&mut self, tab: &str) {
        self.attached.values_mut().for_each(|client| client.tab = tab.to_owned());
    }
}

impl Session {
    /// `{name, tab_id, blurred, detach}`, all optional. It answers with what that client sees.
    pub fn play_client(&mut self, params: Params) -> Answer {
        let name = params.get::<Option<String>>("name")?.unwrap_or(FIRST.into());
        let client = self.clients.attached.entry(name.clone()).or_default();
        client.is_blurred = params.get::<Option<bool>>("blurred")?.unwrap_or(client.is_blurred);
        let destination: Option<String> = params.get("tab_id")?;
        client.tab = destination.clone().unwrap_or(mem::take(&mut client.tab));
        let tab = client.tab.clone();
        if let Some(place) = destination.and_then(|tab| self.place_in_tab(&tab)) {
            self.move_own_focus(&place);
        }
        if params.0["detach"] == true {
            self.clients.attached.remove(&name);
        }
        Ok(json!({"snapshot": self.snapshot_showing(&tab)}))
    }

    fn snapshot_showing(&mut self, tab: &str) -> Value {
        let before = (self.active_workspace.clone(), self.workspaces.clone());
        if let Some(place) = self.place_in_tab(tab) {
            self.move_own_focus(&place);
        }
        let snapshot = self.snapshot();
        (self.active_workspace, self.workspaces) = before;
        snapshot
    }

    /// Tells the panes that have gained or lost the focus. Their neighbours hear nothing.
    pub fn report_focus(&mut self) {
        let mut attached = mem::take(&mut self.clients.attached);
        let mut panes = BTreeSet::new();
        for client in attached.values_mut() {
            let own =
                self.place_in_tab(&client.tab).filter(|_| self.setup.release == Release::V0_9);
            let Some(place) = own.or_else(|| self.focused()) else { continue };
            client.tab = place.tab_id;
            panes.extend((!client.is_blurred).then_some(place.pane_id));
        }
        for id in panes.symmetric_difference(&self.clients.focused_panes) {
            self.panes.get(id).inspect(|pane| pane.report_focus(panes.contains(id)));
        }
        self.clients = Clients { attached, focused_panes: panes };
    }
}
