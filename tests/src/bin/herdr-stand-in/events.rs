//! The log of events, and the subscriptions that read it.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::setup::Release;

const KEPT: usize = 512;

#[derive(Default)]
pub struct Events {
    log: VecDeque<Value>,
    /// How many have fallen off the front.
    dropped: usize,
}

/// One entry of a subscription.
pub struct Cursor {
    event: String,
    pane: Option<Value>,
    next: usize,
}

/// The subscriber fell behind the log.
pub struct Lost;

impl Events {
    /// `name` is written as in a subscription, such as `tab.focused`.
    pub fn push(&mut self, name: &str, mut data: Value) -> Value {
        let name = name.replace('.', "_");
        data["type"] = json!(name);
        let event = json!({"event": name, "data": data});
        self.log.push_back(event.clone());
        if self.log.len() > KEPT {
            self.log.pop_front();
            self.dropped += 1;
        }
        event
    }

    pub fn cursor(&self, release: Release, name: &str, pane: Option<Value>) -> Cursor {
        // 0.8 replays all that it still has, old focus events too.
        let skipped = if release == Release::V0_8 { 0 } else { self.log.len() };
        Cursor { event: name.replace('.', "_"), pane, next: self.dropped + skipped }
    }

    /// What one poll sends for one entry. 0.8 sends one event at most.
    pub fn poll(&self, release: Release, cursor: &mut Cursor) -> Result<Vec<Value>, Lost> {
        if cursor.next < self.dropped && release == Release::V0_9 {
            return Err(Lost);
        }
        let mut found = Vec::new();
        for (event, number) in self.log.iter().zip(self.dropped..) {
            if number < cursor.next || (release == Release::V0_8 && !found.is_empty()) {
                continue;
            }
            cursor.next = number + 1;
            let about_pane = cursor.pane.as_ref().is_none_or(|id| event["data"]["pane_id"] == *id);
            if event["event"] == *cursor.event && about_pane {
                found.push(event.clone());
            }
        }
        Ok(found)
    }

    /// As if more had happened than the log holds.
    pub fn overrun(&mut self) {
        self.dropped += self.log.len() + 1;
        self.log.clear();
    }
}
