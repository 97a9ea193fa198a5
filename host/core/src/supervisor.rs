//! The daemon's state, and the order in which a pass works on it.
//!
//! herdr's events, sleepers' news and timers only ever cause a pass, which starts from a snapshot.
//! So lost, late and repeated ones are harmless.

use std::collections::HashMap;
use std::time::Duration;
use std::{io, mem};

use hibernate_protocol::advice::Advice;
use hibernate_protocol::control::{Reply, Report};
use hibernate_protocol::panes_view::{PanesView, State};
use hibernate_protocol::status::{Problem, Status, Subject};
use hibernate_protocol::{Moment, PaneId, RecordId, Refusal, TabId};

use crate::config::Settings;
use crate::explain::explain;
use crate::lifecycle::Lifecycle;
use crate::panes::{Panes, Refresh};
use crate::pass::Pass;
use crate::ports::{LogKind, Ports};
use crate::record::{Phase, Record};
use crate::records::{self, Records};
use crate::requests::{Command, GuestActions, Requests, Ticket};
use crate::session::Session;
use crate::sidebar::Sidebar;
use crate::snapshot::IndexedSnapshot;
use crate::tags::Tags;
use crate::viewers::Viewers;
use crate::{herdr, overview, refused};

/// How often a pass runs while something is awaited of which no event will tell.
const POLL: Duration = Duration::from_millis(100);
/// The gap between passes while herdr does not answer or the plugin is disabled.
const SLOW_POLL: Duration = Duration::from_millis(500);

pub enum Message {
    Refresh(Refresh),
    Query(Ticket, Query),
    Command(Ticket, Command),
    Pause(Ticket, bool, Option<Duration>),
    Apply(GuestActions),
    Advise(Advice),
    /// The tabs that the `attach` with this pid may be showing.
    Viewing(u32, Vec<TabId>),
    Configure(Settings),
    /// A sleeper was told to wake, and has a reason not to.
    Declined(RecordId, String),
    /// The state folder was deleted, and is there again, empty.
    StoreLost,
}

/// A request that changes nothing. All but `LastStatus` are answered after a pass.
#[derive(Debug, Clone, PartialEq)]
pub enum Query {
    Status,
    LastStatus,
    Explain(String),
    PanesView,
    Layout,
    /// Only the pass itself is wanted.
    Done,
}

/// The supervisor's publication after a pass.
#[derive(Default)]
pub struct Update {
    /// The panes, and when herdr was asked. `None` until herdr has answered once.
    pub view: Option<(PanesView, Moment)>,
    pub records: HashMap<PaneId, RecordId>,
    /// The sleepers that are back after a restart or a restore.
    pub restored: Vec<PaneId>,
    pub parked_tabs: usize,
    pub answers: Vec<(Ticket, Reply)>,
    /// How many `Message::Apply` the view takes into account.
    pub applies_served: u64,
}

pub struct Supervisor {
    config: Settings,
    session: Session,
    panes: Panes,
    records: Records,
    requests: Requests,
    sidebar: Sidebar,
    viewers: Viewers,
    queries: Vec<(Ticket, Query)>,
    /// The last snapshot, and why there is no newer one if herdr failed to give it.
    snapshot: Option<IndexedSnapshot>,
    trouble: Option<herdr::Error>,
    periodic_at: Moment,
    /// A `Message::Apply` counts as served only after a whole pass. Until then the view would not
    /// show a sleeper that the main thread has woken by itself.
    applies_received: u64,
    applies_served: u64,
}

/// Gives each agent a key, and takes away the pins and marks whose time is up.
fn refresh_tags(ports: Ports, panes: &mut Panes, records: &mut Records) {
    let current = |tags: &Tags| tags.current(ports.system.clock(), || ports.system.random());
    for lifecycle in records.lifecycles_mut() {
        lifecycle.set_tags(&current(&lifecycle.record().tags));
    }
    for agent in panes.agents_mut() {
        agent.notes.tags = current(&agent.notes.tags);
    }
}

impl Supervisor {
    pub fn new(ports: Ports, config: Settings) -> io::Result<Self> {
        let mut contents = ports.store.load()?;
        let now = ports.system.now();
        for problem in contents.problems.iter().chain(&ports.store.damaged()?) {
            ports.system.log(LogKind::Problem, None, problem);
        }
        contents.records.iter_mut().for_each(|record| ports.system.scrub(record));
        Ok(Self {
            config,
            session: Session::new(ports.store.session()),
            panes: Panes::default(),
            records: Records::new(contents, now),
            requests: Requests::default(),
            sidebar: Sidebar::default(),
            viewers: Viewers::default(),
            queries: Vec::new(),
            snapshot: None,
            trouble: None,
            periodic_at: now,
            applies_received: 0,
            applies_served: 0,
        })
    }

    /// Takes in the messages that came together, and runs a pass if any of them needs one.
    pub fn handle(
        &mut self,
        ports: Ports,
        messages: impl IntoIterator<Item = Message>,
    ) -> Option<Update> {
        let mut refresh =
            messages.into_iter().filter_map(|message| self.receive(ports, message)).max();
        let now = ports.system.now();
        if now >= self.periodic_at || refresh >= Some(Refresh::Periodic) {
            refresh = refresh.max(Some(Refresh::Periodic));
            self.periodic_at = now + self.config.host.period();
        }
        if let Some(refresh) = refresh {
            self.trouble = self.reconcile(ports, refresh).err();
            tracing::debug!(?refresh, took = ?ports.system.now().since(now), trouble = ?self.trouble, "pass");
        }
        match (&self.trouble, &self.snapshot) {
            (None, Some(snapshot)) => self.sidebar.sync_badges(
                &Pass::new(ports, &self.config, snapshot, self.session.switches()),
                &self.records,
            ),
            (None, None) => {}
            (Some(error), _) => {
                self.panes.agents_mut().for_each(|agent| {
                    agent.invalidate(Refusal::Unknown("herdr does not answer".into()), now)
                });
                self.requests.fail(&error.to_string(), &self.records, ports.system.now());
            }
        }
        let answers = self.answer_queries(ports);
        match refresh {
            Some(_) => Some(self.publish(ports, answers)),
            None => (!answers.is_empty()).then(|| Update { answers, ..Update::default() }),
        }
    }

    /// One pass. Each step relies on those before it.
    fn reconcile(&mut self, ports: Ports, refresh: Refresh) -> herdr::Result<()> {
        self.session.self_test_failure = ports.system.self_test_failure();
        self.session.end_pause_if_due(ports);
        let snapshot = self.read_snapshot(ports, refresh)?;
        let pass = &Pass::new(ports, &self.config, &snapshot, self.session.switches());
        let Self { session, panes, records, requests, .. } = self;

        // Observe, and let each record catch up with what happened.
        panes.update(pass, &records.by_pane(&snapshot), refresh);
        records.step_all(pass, panes, |_| true);
        // Only a pane that no record claims by now gets a new one.
        records::adopt_all(records, pass, panes, &mut session.unrecorded);
        session.update(ports, &snapshot, panes);
        refresh_tags(ports, panes, records);
        // Requests see current records, and what they begin is taken up at once.
        requests.serve(pass, panes, records);
        records.step_all(pass, panes, Lifecycle::has_orders);
        // A pane has its tag and name before anyone is told that its agent is asleep.
        Sidebar::sync_labels_and_names(pass, panes, records);
        requests.settle(pass, panes, records);
        refused::report_stuck(pass, panes, records);

        self.snapshot = Some(snapshot);
        self.applies_served = self.applies_received;
        Ok(())
    }

    /// How long to wait for a message before `Refresh::Changed` is due anyway.
    pub fn next_pass(&self, ports: Ports) -> Duration {
        if self.trouble.is_some() {
            return SLOW_POLL;
        }
        let now = ports.system.now();
        let clock = ports.system.clock();
        let is_awaiting = self.is_awaiting(now) || !self.session.unrecorded.is_empty();
        let polls = [
            is_awaiting.then_some(POLL),
            (!self.session.switches().is_enabled).then_some(SLOW_POLL),
        ];
        let steps = self.records.lifecycles().map(|lifecycle| lifecycle.next_step(now, clock));
        let noted = self.panes.agents().map(|agent| &agent.notes.tags);
        let tags = self.records.iter().map(|record| &record.tags).chain(noted);
        let expiries = tags.map(Tags::next_expiry).chain([self.session.paused_until()]);
        let expiries =
            expiries.map(|at| Some(at?.duration_since(clock).try_into().unwrap_or(POLL)));
        steps
            .chain(polls)
            .chain(expiries)
            .flatten()
            .fold(self.periodic_at.since(now), Duration::min)
    }

    /// Whether there is anything to serve. With the plugin disabled, only what is under way counts.
    pub fn is_needed(&self, now: Moment) -> bool {
        let is_under_way = |lifecycle: &Lifecycle| {
            lifecycle.is_wanted()
                || matches!(lifecycle.record().phase, Phase::Stopping { .. } | Phase::Waking { .. })
        };
        let is_busy = self.is_awaiting(now) || self.records.lifecycles().any(is_under_way);
        !matches!(self.trouble, Some(herdr::Error::Gone(_)))
            && (self.session.switches().is_enabled || is_busy)
    }

    /// Whether herdr's server has ended, or its first client has come or its last has gone. No event
    /// tells of these.
    pub fn has_herdr_changed(&self, ports: Ports) -> bool {
        self.snapshot.as_ref().is_none_or(|last| {
            !ports.system.is_alive(last.server) || last.has_client != ports.herdr.has_client()
        })
    }

    /// Whether a client that attaches would wake an agent.
    pub fn awaits_client(&self) -> bool {
        let Some(snapshot) = self.snapshot.as_ref().filter(|it| !it.has_client) else {
            return false;
        };
        let is_first_shown =
            |record: &Record| Some(&record.place.tab) == snapshot.layout().focused_tab_id.as_ref();
        self.records.iter().any(|record| record.phase == Phase::Asleep && is_first_shown(record))
    }

    /// Takes away every badge, and the tags of panes whose agents are awake.
    pub fn shut_down(mut self, ports: Ports) -> herdr::Result<()> {
        let snapshot = IndexedSnapshot::read(ports.herdr, ports.system.now())?;
        let pass = &Pass::new(ports, &self.config, &snapshot, self.session.switches());
        self.records.release_awake();
        self.sidebar.advice = Some(Advice::default());
        self.sidebar.sync_badges(pass, &self.records);
        Sidebar::sync_labels_and_names(pass, &self.panes, &self.records);
        Ok(())
    }

    /// Returns the pass that the message needs, if any.
    fn receive(&mut self, ports: Ports, message: Message) -> Option<Refresh> {
        match message {
            Message::Refresh(refresh) => return Some(refresh),
            Message::Query(ticket, query) => {
                let refresh = match query {
                    Query::LastStatus => None,
                    Query::Layout | Query::Done => Some(Refresh::Changed),
                    Query::Status | Query::Explain(_) | Query::PanesView => Some(Refresh::Full),
                };
                self.queries.push((ticket, query));
                return refresh;
            }
            Message::Command(ticket, command) => self.requests.commands.push((ticket, command)),
            Message::Pause(ticket, is_paused, span) => {
                self.requests.answers.push((ticket, self.session.pause(ports, is_paused, span)))
            }
            Message::Apply(actions) => {
                self.applies_received += 1;
                self.requests.actions.push(actions);
            }
            Message::Advise(advice) => {
                self.sidebar.advice = Some(advice);
                return None;
            }
            Message::Viewing(client, tabs) => {
                let is_news = self.viewers.attached(client, tabs, ports.system.now());
                return is_news.then_some(Refresh::Changed);
            }
            Message::Configure(config) => {
                self.config = config;
                self.panes.agents_mut().for_each(|agent| agent.inspected_at = None);
                return Some(Refresh::Periodic);
            }
            Message::Declined(id, why) => self.records.get_mut(&id)?.declined(why),
            Message::StoreLost => {
                self.session.save(ports);
                self.records.lifecycles_mut().for_each(Lifecycle::mark_unsaved);
            }
        }
        Some(Refresh::Changed)
    }

    fn read_snapshot(&mut self, ports: Ports, refresh: Refresh) -> herdr::Result<IndexedSnapshot> {
        let mut snapshot = IndexedSnapshot::read(ports.herdr, ports.system.now())?;
        snapshot.other_views = self.viewers.tabs(ports.system, &snapshot, &self.panes);
        if refresh >= Refresh::Periodic || !self.session.switches().is_enabled {
            self.session.check_enabled(ports)?;
        }
        if self.snapshot.as_ref().is_none_or(|last| last.server != snapshot.server) {
            self.session.begin_run(ports, &snapshot);
            self.sidebar.reset();
        }
        Ok(snapshot)
    }

    fn is_awaiting(&self, now: Moment) -> bool {
        let mut panes = self.snapshot.iter().flat_map(IndexedSnapshot::panes);
        !self.requests.is_empty() || panes.any(|pane| self.panes.needs_polling(pane, now))
    }

    fn answer_queries(&mut self, ports: Ports) -> Vec<(Ticket, Reply)> {
        let queries = mem::take(&mut self.queries);
        let pass = self
            .snapshot
            .as_ref()
            .map(|snapshot| Pass::new(ports, &self.config, snapshot, self.session.switches()));
        let answer = |(ticket, query)| (ticket, self.answer(ports, pass.as_ref(), query));
        queries.into_iter().map(answer).collect()
    }

    fn publish(&mut self, ports: Ports, mut answers: Vec<(Ticket, Reply)>) -> Update {
        answers.splice(..0, self.requests.answers.drain(..));
        let mut update = Update {
            answers,
            applies_served: self.applies_served,
            parked_tabs: self.records.parked_tabs(),
            ..Update::default()
        };
        let Some(snapshot) = &self.snapshot else { return update };
        let pass = &Pass::new(ports, &self.config, snapshot, self.session.switches());
        let view =
            overview::panes_view(pass, &self.panes, &self.records, self.config.guests_read_screens);
        if view.panes.iter().any(|pane| pane.state == State::Asleep) {
            ports.system.crash_point("after-sleeper");
        }
        update.view = Some((view, pass.snapshot.at));
        for lifecycle in self.records.lifecycles_mut() {
            let Some(pane) = pass.snapshot.pane_of(lifecycle.record()) else { continue };
            update.records.insert(pane.pane_id.clone(), lifecycle.record().id.clone());
            let state = overview::state_of(pass, &self.panes, lifecycle);
            if lifecycle.is_restored() && state != State::Stopping {
                lifecycle.announced();
                update.restored.extend((state == State::Asleep).then(|| pane.pane_id.clone()));
            }
        }
        update
    }

    /// The records' rows are given even while herdr does not answer.
    fn status(&self, ports: Ports, pass: Option<&Pass>) -> Status {
        let panes = match pass {
            Some(pass) => overview::status_rows(pass, &self.panes, &self.records),
            None => self.records.iter().map(overview::row_of).collect(),
        };
        let mut status =
            Status { paused: self.session.switches().is_paused, panes, ..Status::default() };
        status
            .add_problems(self.records.problems.iter().map(|it| Problem::new(Subject::Other, it)));
        status.add_problems(self.session.self_test_failure.iter().map(|it| it.problem.clone()));
        // Damaged records are listed afresh, as the person may have cleared them away.
        let damaged = ports.store.damaged().unwrap_or_default();
        status.add_problems(damaged.iter().map(|it| Problem::new(Subject::DamagedRecord, it)));
        status.add_problems(self.trouble.iter().map(|it| Problem::new(Subject::Other, it)));
        status
    }
    fn answer(&self, ports: Ports, pass: Option<&Pass>, query: Query) -> Reply {
        match (query, pass, &self.trouble) {
            (Query::Status | Query::LastStatus, ..) => Reply::Status(self.status(ports, pass)),
            (.., Some(error)) => Reply::Error(error.to_string()),
            (Query::PanesView, Some(pass), None) => Reply::PanesView {
                panes_view: overview::panes_view(pass, &self.panes, &self.records, true),
                now: pass.system.now(),
            },
            (Query::Explain(target), Some(pass), None) => {
                explain(pass, &self.panes, &self.records, &target)
                    .map_or_else(|error| Reply::Error(format!("{error:#}")), Reply::Explanations)
            }
            (Query::Layout, Some(pass), None) => Reply::Layout(pass.snapshot.layout().clone()),
            (Query::Done, ..) | (_, None, None) => Reply::Done(Report::default()),
        }
    }
}
