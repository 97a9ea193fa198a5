//! The supervisor's thread. It blocks on herdr and the disk, and publishes an update after each pass.

use std::iter;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use hibernate_agents::Agents;
use hibernate_core::config::Settings;
use hibernate_core::ports::Ports;
use hibernate_core::{Message, Refresh, Supervisor, Ticket, Update};
use hibernate_protocol::Moment;
use hibernate_protocol::control::{Reply, Report};
use tokio::sync::mpsc::UnboundedSender;

use super::lock::SessionLock;
use super::system::LocalSystem;
use crate::herdr::HerdrClient;
use crate::paths::Paths;
use crate::store::{self, Store};

/// How long the daemon stays with nothing to serve. A live handoff fits in this.
const LINGER: Duration = Duration::from_secs(5);
/// How often a waiting worker checks that herdr and the state folder are still there.
const PULSE: Duration = Duration::from_secs(3);

/// The pulse while someone who attaches would have to wait for it.
const QUICK_PULSE: Duration = Duration::from_millis(500);

pub enum ToWorker {
    Supervisor(Message),
    Profiles(Box<Agents>),
    Quit(Ticket),
}

pub struct Worker {
    paths: Paths,
    herdr: HerdrClient,
    system: LocalSystem,
    store: Store,
}

impl Worker {
    pub fn new(paths: Paths, system: LocalSystem) -> Self {
        Self { herdr: paths.herdr(), store: store::open(&paths.session()), system, paths }
    }

    /// Runs until herdr is gone, the plugin is disabled, or a client says `Quit`.
    pub fn run(
        &self,
        config: Settings,
        lock: &mut SessionLock,
        inbox: &Receiver<ToWorker>,
        updates: &UnboundedSender<Update>,
    ) -> Result<()> {
        let ports = Ports { herdr: &self.herdr, system: &self.system, store: &self.store };
        let mut supervisor =
            Supervisor::new(ports, config).context("cannot list the saved agents")?;
        let mut pass_at = Moment::now();
        let mut needless_since = None;
        while let Some(received) = wait(
            inbox,
            pass_at,
            if supervisor.awaits_client() { QUICK_PULSE } else { PULSE },
            || !supervisor.has_herdr_changed(ports) && lock.has_folder(),
        ) {
            let is_due = Moment::now() >= pass_at;
            let mut messages = Vec::from_iter(is_due.then_some(Message::Refresh(Refresh::Changed)));
            if !lock.has_folder() {
                lock.renew_folder()
                    .context("the state folder was deleted, and cannot be made again")?;
                self.paths.install_binary()?;
                messages.push(Message::StoreLost);
            }
            for message in received {
                match message {
                    ToWorker::Supervisor(message) => messages.push(message),
                    ToWorker::Profiles(agents) => self.system.replace_profiles(*agents),
                    ToWorker::Quit(ticket) => {
                        // With herdr gone there is no sidebar to clear.
                        let _ = supervisor.shut_down(ports);
                        let answers = vec![(ticket, Reply::Done(Report::default()))];
                        return Ok(updates.send(Update { answers, ..Update::default() })?);
                    }
                }
            }
            let update = supervisor.handle(ports, messages);
            self.system.end_pass();
            let has_answered = update.as_ref().is_some_and(|update| !update.answers.is_empty());
            let has_passed = is_due || update.as_ref().is_some_and(|update| update.view.is_some());
            if update.is_some_and(|update| updates.send(update).is_err()) {
                break;
            }
            let now = Moment::now();
            needless_since = (!has_answered && !supervisor.is_needed(now))
                .then(|| needless_since.unwrap_or(now));
            if needless_since.is_some_and(|since| now.since(since) >= LINGER) {
                break;
            }
            // A message that needs no pass must not put off the next one.
            let next = now + supervisor.next_pass(ports);
            pass_at = if has_passed { next } else { next.min(pass_at) };
        }
        Ok(())
    }
}

/// The messages that have come by `end`, or else a call for a pass. That comes early if `is_calm` ceases
/// to hold. `None` if the main thread has gone.
fn wait(
    inbox: &Receiver<ToWorker>,
    end: Moment,
    pulse: Duration,
    is_calm: impl Fn() -> bool,
) -> Option<Vec<ToWorker>> {
    loop {
        let left = end.since(Moment::now());
        match inbox.recv_timeout(left.min(pulse)) {
            Ok(first) => return Some(iter::once(first).chain(inbox.try_iter()).collect()),
            Err(RecvTimeoutError::Timeout) if left > pulse && is_calm() => {}
            Err(RecvTimeoutError::Timeout) => {
                return Some(vec![ToWorker::Supervisor(Message::Refresh(Refresh::Changed))]);
            }
            Err(RecvTimeoutError::Disconnected) => return None,
        }
    }
}
