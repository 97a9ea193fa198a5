//! What the main thread tells the keeper, gathered into one batch for each look.

use std::iter;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use hibernate_agents::Agents;
use hibernate_protocol::control::{Reply, Request};
use hibernate_protocol::{Moment, RecordId};
use hibernate_sandbox::Advice;
use tokio::sync::oneshot;

use super::{Inspector, Keeper, Orders, errands};
use crate::config::Config;
use crate::herdr;

/// How often a waiting keeper checks that herdr's process is still there.
const PULSE: Duration = Duration::from_secs(3);

/// A client's request, and where its answer goes.
pub struct Ask {
    pub request: Request,
    pub reply: oneshot::Sender<Reply>,
}

pub enum Command {
    Look(Depth),
    /// Those that need the guests come back in the next `View`.
    Ask(Ask),
    Carry(Orders),
    Advise(Advice),
    Configure(Box<Configuration>),
    Declined(RecordId, String),
}

pub struct Configuration {
    /// `None` keeps the last good one.
    pub config: Option<(Config, Agents)>,
    /// Why nothing may be stopped automatically, if that is so.
    pub off: Option<String>,
    pub guests_read_screens: bool,
}

/// How hard to look.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// herdr's snapshot, and the agents whose state it shows to have changed.
    Glance,
    /// Also every screen that was written to.
    Survey,
    /// Also every agent's processes, for a person who is asking.
    Fresh,
}

/// The commands that arrived together. One look serves them all.
#[derive(Default)]
pub struct Batch {
    pub depth: Option<Depth>,
    pub asks: Vec<Ask>,
    pub orders: Vec<Orders>,
}

impl Batch {
    /// Refuses all that needs herdr. What is known of the records can still be told.
    pub fn fail(self, error: &herdr::Error) -> Vec<Ask> {
        let (told, refused): (Vec<_>, Vec<_>) =
            self.asks.into_iter().partition(|ask| ask.request == Request::Status);
        let choices = self.orders.into_iter().filter_map(|orders| orders.reply);
        for reply in refused.into_iter().map(|ask| ask.reply).chain(choices) {
            errands::answer(reply, Err(anyhow::anyhow!("{error}")));
        }
        told
    }
}

impl Keeper {
    /// Waits for commands, and takes in all that have come. `None` if the other thread has gone.
    pub(super) fn gather(
        &mut self,
        commands: &Receiver<Command>,
        pause: Duration,
    ) -> Option<Batch> {
        let mut batch = Batch::default();
        match self.wait(commands, pause) {
            Ok(first) => iter::once(first)
                .chain(commands.try_iter())
                .for_each(|command| self.receive(command, &mut batch)),
            Err(RecvTimeoutError::Timeout) => batch.depth = Some(Depth::Glance),
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        if batch.depth.is_some() {
            batch.asks.append(&mut self.postponed);
        }
        let now = Moment::now();
        if now >= self.survey_at || batch.depth >= Some(Depth::Survey) {
            batch.depth = batch.depth.max(Some(Depth::Survey));
            self.survey_at = now + self.config.host.survey();
        }
        Some(batch)
    }

    /// The pause is cut short if herdr ends, which no hook tells.
    fn wait(
        &self,
        commands: &Receiver<Command>,
        pause: Duration,
    ) -> Result<Command, RecvTimeoutError> {
        let end = Moment::now() + pause;
        let herdr_lives = || self.last.as_ref().is_some_and(|look| look.server.is_alive());
        loop {
            let left = end.since(Moment::now());
            match commands.recv_timeout(left.min(PULSE)) {
                Err(RecvTimeoutError::Timeout) if left > PULSE && herdr_lives() => {}
                result => return result,
            }
        }
    }

    fn receive(&mut self, command: Command, batch: &mut Batch) {
        let depth = match command {
            Command::Look(depth) => depth,
            Command::Ask(ask) => {
                let fresh = matches!(ask.request, Request::Status | Request::Board);
                batch.asks.push(ask);
                if fresh { Depth::Fresh } else { Depth::Glance }
            }
            Command::Carry(orders) => {
                batch.orders.push(orders);
                Depth::Glance
            }
            Command::Advise(advice) => return self.sidebar.advice = Some(advice),
            Command::Configure(configuration) => {
                if let Some((config, agents)) = configuration.config {
                    self.config = config;
                    self.inspector = Inspector::new(agents);
                    self.doubt_inspections();
                }
                self.off = configuration.off;
                self.guests_read_screens = configuration.guests_read_screens;
                Depth::Survey
            }
            Command::Declined(record, why) => {
                if let Some(life) = self.lives.get_mut(&record) {
                    life.declined(why);
                }
                Depth::Glance
            }
        };
        batch.depth = batch.depth.max(Some(depth));
    }
}
