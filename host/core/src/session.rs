//! The state of the herdr session as a whole, across its runs.

use std::collections::BTreeMap;
use std::time::Duration;

use hibernate_protocol::control::{Reply, Report};
use hibernate_protocol::{Moment, PaneId, Refusal};

use jiff::Timestamp;

use crate::panes::Panes;
use crate::pass::Switches;
use crate::ports::{Ports, SelfTestFailure};
use crate::snapshot::IndexedSnapshot;
use crate::store::SessionState;
use crate::{herdr, tags};

/// How long a restored pane's shell gets to start.
const SHELL_START: Duration = Duration::from_secs(10);

pub struct Session {
    state: SessionState,
    is_enabled: bool,
    herdr_resumes: bool,
    pub self_test_failure: Option<SelfTestFailure>,
    /// The panes that herdr restored with a session, which may have no record, and since when.
    pub unrecorded: BTreeMap<PaneId, Moment>,
}

impl Session {
    pub fn new(state: SessionState) -> Self {
        Self {
            state,
            is_enabled: true,
            herdr_resumes: true,
            self_test_failure: None,
            unrecorded: BTreeMap::new(),
        }
    }

    pub fn switches(&self) -> Switches {
        let failure = self.self_test_failure.as_ref();
        Switches {
            is_enabled: self.is_enabled,
            is_paused: self.state.paused || failure.is_some_and(|it| !it.is_first_stop_only),
            has_first_stop_failed: failure.is_some_and(|it| it.is_first_stop_only),
            herdr_resumes: self.herdr_resumes,
        }
    }

    /// Takes in the first snapshot that this daemon has of a run of herdr.
    pub fn begin_run(&mut self, ports: Ports, snapshot: &IndexedSnapshot) {
        self.herdr_resumes = ports.herdr.resumes_agents();
        let has_restarted = match self.state.server {
            Some(server) => server != snapshot.server,
            None => ports.system.has_just_started(snapshot.server),
        };
        if has_restarted && !self.herdr_resumes {
            let was_used = |session| !self.state.unprompted.contains(session);
            let remembered =
                snapshot.panes().iter().filter(|pane| pane.session().is_some_and(was_used));
            self.unrecorded = remembered.map(|pane| (pane.pane_id.clone(), snapshot.at)).collect();
        }
        if self.state.server != Some(snapshot.server) {
            self.state.server = Some(snapshot.server);
            self.state.unprompted.clear();
            self.save(ports);
        }
    }

    pub fn check_enabled(&mut self, ports: Ports) -> herdr::Result<()> {
        self.is_enabled = ports.herdr.is_plugin_enabled()?;
        Ok(())
    }

    /// Notes the sessions that hold no conversation, which must get no sleeper after a restart.
    pub fn update(&mut self, ports: Ports, snapshot: &IndexedSnapshot, panes: &Panes) {
        self.unrecorded.retain(|_, since| snapshot.at.since(*since) < SHELL_START);
        let mut has_changed = false;
        for pane in snapshot.panes() {
            let inspection = panes.agent(pane).and_then(|agent| agent.inspection.as_ref().ok());
            let Some((session, inspection)) = pane.session().zip(inspection) else { continue };
            has_changed |= if inspection.is_unprompted
                || inspection.refusals.contains(&Refusal::NeverPrompted)
            {
                self.state.unprompted.insert(session.clone())
            } else {
                self.state.unprompted.remove(session)
            };
        }
        if has_changed {
            self.save(ports);
        }
    }

    pub fn pause(&mut self, ports: Ports, is_paused: bool, span: Option<Duration>) -> Reply {
        self.state.paused = is_paused;
        self.state.paused_until = tags::expiry(ports.system.clock(), span);
        let state = if is_paused { "paused" } else { "on" };
        let done = vec![format!("Automatic hibernation is {state}{}", tags::term(span))];
        match ports.store.save_session(&self.state) {
            Ok(()) => Reply::Done(Report { done, ..Report::default() }),
            Err(error) => {
                Reply::Error(format!("that holds only until the daemon restarts: {error}"))
            }
        }
    }

    pub fn paused_until(&self) -> Option<Timestamp> {
        self.state.paused_until
    }

    pub fn end_pause_if_due(&mut self, ports: Ports) {
        if self.state.paused_until.take_if(|until| *until <= ports.system.clock()).is_some() {
            self.state.paused = false;
            self.save(ports);
        }
    }

    /// Saves the state. A failure is only traced, as its worst result is one needless sleeper.
    pub fn save(&self, ports: Ports) {
        if let Err(error) = ports.store.save_session(&self.state) {
            tracing::debug!(%error, "the session's state was not saved");
        }
    }
}
