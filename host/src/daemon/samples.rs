//! Memory in use and freed over time, for the dashboard.

use std::collections::VecDeque;
use std::time::Duration;

use hibernate_protocol::control::Sample;
use hibernate_protocol::panes_view::{PanesView, State};
use hibernate_protocol::{Moment, units};

const GRAIN: Duration = Duration::from_secs(20);
const KEPT: usize = 1440;

/// When, the bytes in use, and the bytes freed. Oldest first.
#[derive(Default)]
pub struct Samples(VecDeque<(Moment, u64, u64)>);

impl Samples {
    pub fn record(&mut self, panes_view: &PanesView, now: Moment) {
        let total = |freed: bool| {
            let asleep = |state| matches!(state, State::Asleep | State::Failed);
            panes_view
                .panes
                .iter()
                .filter(|pane| asleep(pane.state) == freed)
                .map(|pane| pane.memory)
                .sum()
        };
        let recent = self.0.pop_back_if(|(at, ..)| now.since(*at) < GRAIN);
        self.0.drain(..(self.0.len() + 1).saturating_sub(KEPT));
        self.0.push_back((recent.map_or(now, |(at, ..)| at), total(false), total(true)));
    }

    pub fn list(&self, now: Moment) -> Vec<Sample> {
        let sample = |&(at, in_use_bytes, freed_bytes): &(Moment, u64, u64)| Sample {
            ago_ms: units::millis(now.since(at)),
            in_use_bytes,
            freed_bytes,
        };
        self.0.iter().map(sample).collect()
    }
}
