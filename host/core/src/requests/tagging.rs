//! Pins and marks.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Found;
use super::handler::Handler;
use crate::tags::{self, Tags};

/// The most characters in a mark, and the most marks on an agent.
const LONGEST_MARK: usize = 64;
const MOST_MARKS: usize = 32;

impl Handler<'_> {
    fn tags(&self, found: &Found) -> Tags {
        let noted = || Some(&self.panes.agent(found.pane()?)?.notes.tags);
        self.targets().record(found).map(|it| &it.tags).or_else(noted).cloned().unwrap_or_default()
    }

    fn set_tags(&mut self, found: &Found, tags: Tags) {
        let id = self.targets().record(found).map(|record| record.id.clone());
        if let Some(lifecycle) = id.and_then(|id| self.records.get_mut(&id)) {
            lifecycle.set_tags(&tags);
        }
        if let Some(agent) = found.pane().and_then(|pane| self.panes.agent_mut(pane)) {
            agent.notes.sleeps_when_done &= !tags.pinned || agent.notes.tags.pinned;
            agent.notes.tags = tags;
        }
    }

    pub fn pin(&mut self, found: &Found, is_pinned: bool, span: Option<Duration>) {
        let who = self.targets().describe(found);
        let mut tags = self.tags(found);
        tags.pin(is_pinned, tags::expiry(self.pass.system.clock(), span));
        self.set_tags(found, tags);
        self.say(format!(
            "{who} is {}pinned{}",
            if is_pinned { "" } else { "not " },
            tags::term(span)
        ));
    }

    pub fn mark(
        &mut self,
        found: &Found,
        name: &str,
        is_set: bool,
        span: Option<Duration>,
    ) -> Result<()> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.:".contains(c);
        ensure!(
            (1..=LONGEST_MARK).contains(&name.chars().count()) && name.chars().all(is_plain),
            "a mark is 1 to {LONGEST_MARK} letters, digits, `-`, `_`, `.` or `:`"
        );
        let who = self.targets().describe(found);
        let mut tags = self.tags(found);
        tags.mark(name, is_set, tags::expiry(self.pass.system.clock(), span));
        ensure!(tags.marks.len() <= MOST_MARKS, "{who} has {MOST_MARKS} marks, which is the limit");
        self.set_tags(found, tags);
        self.say(format!(
            "{who} is {}marked {name}{}",
            if is_set { "" } else { "not " },
            tags::term(span)
        ));
        Ok(())
    }
}
