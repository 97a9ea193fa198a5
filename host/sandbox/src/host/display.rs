//! `menu` and `badges`.

use hibernate_protocol::control::MenuItem;
use hibernate_protocol::text;
use wasmtime::Result;

use super::panes::Handle;
use super::{Cause, Host};
use crate::bindings::types::Error;
use crate::bindings::{badges, menu};
use crate::rate::MINUTE;

/// The width of a menu item or a badge, in cells.
const LABEL: usize = 40;
/// Notices in answer to one choice. They are not counted by the minute, as the person asked.
const REPLIES: usize = 8;

impl menu::Host for Host {
    fn add(&mut self, id: String, title: String, enabled: bool) -> Result<Result<(), Error>> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        Ok(if self.scene.cause != Cause::Menu {
            Err(Error::Denied)
        } else if self.effects.menu.len() >= self.ledger.limits.menu_items {
            Err(Error::OverLimit)
        } else if !(1..=64).contains(&id.len()) || !id.chars().all(allowed) {
            Err(Error::Other("an id is 1 to 64 letters, digits, `-`, `_`, `.` or `:`".into()))
        } else if self.effects.menu.iter().any(|item| item.id == id) {
            Err(Error::Other(format!("the menu already has an item {id}")))
        } else {
            // This item parks with no question, so it must say so.
            let title = if id == MenuItem::PARK { "Park tab" } else { &title };
            let title = text::fit(&self.clean(title), LABEL);
            self.effects.menu.push(MenuItem { id, title, enabled, ..MenuItem::default() });
            Ok(())
        })
    }
}

impl badges::Host for Host {
    fn set_pane(&mut self, pane: Handle, text: String) -> Result<()> {
        let badge = text::fit(&self.clean(&text), LABEL);
        self.effects.outcome.advice.pane_badges.insert(self.pane(&pane)?.id.clone(), badge);
        Ok(())
    }

    fn set_workspace(&mut self, workspace: String, text: String) -> Result<()> {
        if self.scene.panes_view.panes.iter().any(|pane| pane.workspace.as_str() == workspace) {
            let badge = text::fit(&self.clean(&text), LABEL);
            self.effects.outcome.advice.workspace_badges.insert(workspace.into(), badge);
        }
        Ok(())
    }

    fn set_summary(&mut self, text: String) -> Result<()> {
        self.effects.outcome.advice.summary = Some(self.clean(&text));
        Ok(())
    }

    fn notify(&mut self, text: String) -> Result<()> {
        let admitted = if let Cause::Choice(_) = self.scene.cause {
            self.effects.outcome.notices.len() < REPLIES
        } else {
            let most = self.ledger.limits.notices_per_minute;
            self.ledger.notices.admit(self.scene.now, most, MINUTE).is_ok()
        };
        if admitted {
            self.effects.outcome.notices.push(self.clean(&text));
        }
        Ok(())
    }
}
