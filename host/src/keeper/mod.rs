//! The thread that looks at herdr and the processes, steps each record's lifecycle, and carries
//! out its effects. It blocks freely: nothing on the path of a wake waits for it.

mod act;
mod adopt;
mod errands;
mod job;
mod observe;
mod requests;
mod shell;
mod sidebar;
mod tabs;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use hibernate_agents::Agents;
use hibernate_process::ProcessId;
use hibernate_protocol::control::{Reply, Request};
use hibernate_protocol::{Moment, PaneId, RecordId, TabId, TerminalId};
use hibernate_sandbox::{Advice, Intent};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
pub use view::View;

use crate::NAME;
use crate::config::Config;
use crate::herdr::{self, Herdr, Pane, Snapshot};
use crate::journal::{Journal, Kind};
use crate::lifecycle::Life;
use crate::link::Links;
use crate::paths::Paths;
use crate::record::{Phase, Record};
use crate::store::{Settings, Store};

/// How long the daemon stays with nothing to serve. A live handoff fits in this.
const LINGER: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(500);

/// A client's request, and where its answer goes.
pub struct Ask {
    pub request: Request,
    pub reply: oneshot::Sender<Reply>,
}

pub enum Command {
    Look(Depth),
    /// Those that need the guests come back in the next `View`.
    Ask(Ask),
    /// What a guest wants. For a menu choice, the outcome is the answer.
    Carry {
        intents: Vec<Intent>,
        notices: Vec<String>,
        reply: Option<oneshot::Sender<Reply>>,
    },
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

/// One snapshot of herdr.
struct Look {
    snapshot: Snapshot,
    server: ProcessId,
    at: Moment,
}

pub struct Keeper {
    paths: Paths,
    herdr: Herdr,
    store: Store,
    journal: Journal,
    links: Links,
    config: Config,
    inspector: job::Inspector,
    settings: Settings,
    off: Option<String>,
    enabled: bool,
    /// Whether herdr's present run was told to start agents by itself.
    herdr_resumes: bool,
    /// Trouble with stored records.
    problems: Vec<String>,
    left_alone: Vec<RecordId>,

    lives: BTreeMap<RecordId, Life>,
    panes: HashMap<TerminalId, observe::Watch>,
    tabs: HashMap<TabId, tabs::Watch>,
    sidebar: sidebar::Sidebar,
    errands: Vec<errands::Errand>,
    /// Sleepers that the guest has yet to hear are back.
    restored: Vec<RecordId>,
    /// Panes that herdr restored with a session, and that may have no record, and since when.
    strays: HashMap<PaneId, Moment>,
    last: Option<Look>,
}

impl Keeper {
    pub fn new(paths: Paths, links: Links, config: Config, agents: Agents) -> Result<Self> {
        let store = Store::open(&paths.session()).context("cannot open the state folder")?;
        let contents = store.load().context("cannot list the records")?;
        let journal = paths.journal();
        for problem in &contents.problems {
            journal.write(Kind::Problem, None, problem);
        }
        let now = Moment::now();
        Ok(Self {
            herdr: paths.herdr(),
            settings: store.settings(),
            inspector: job::Inspector::new(agents),
            off: None,
            enabled: true,
            herdr_resumes: true,
            problems: contents.problems,
            left_alone: contents.left_alone,
            lives: contents
                .records
                .into_iter()
                .map(|r| (r.id.clone(), Life::load(r, now)))
                .collect(),
            panes: HashMap::new(),
            tabs: HashMap::new(),
            sidebar: sidebar::Sidebar::default(),
            errands: Vec::new(),
            restored: Vec::new(),
            strays: HashMap::new(),
            last: None,
            paths,
            store,
            journal,
            links,
            config,
        })
    }

    /// Runs until herdr is gone, the plugin is disabled, or a client says `Quit`.
    pub fn run(mut self, commands: &Receiver<Command>, views: &UnboundedSender<View>) {
        let (mut surveyed, mut needed) = (None::<Moment>, Moment::now());
        let mut pause = Duration::ZERO;
        loop {
            let first = match commands.recv_timeout(pause) {
                Ok(command) => Some(command),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let mut batch =
                Batch { depth: first.is_none().then_some(Depth::Glance), ..Batch::default() };
            for command in first.into_iter().chain(commands.try_iter()) {
                self.receive(command, &mut batch);
            }
            let now = Moment::now();
            let survey = self.config.host.survey();
            if surveyed.is_none_or(|at| now.since(at) >= survey) {
                batch.depth = batch.depth.max(Some(Depth::Survey));
            }
            if batch.depth >= Some(Depth::Survey) {
                surveyed = Some(now);
            }
            if let Some(quit) = batch.asks.iter().position(|ask| ask.request == Request::Quit) {
                self.clear_sidebar();
                return errands::answer(batch.asks.swap_remove(quit).reply, Ok(Default::default()));
            }

            let asked = !batch.asks.is_empty();
            let trouble = batch.depth.and_then(|depth| self.pass(depth, batch, views));
            if trouble.is_none() {
                self.tend_badges();
            }
            let gone = matches!(trouble, Some(herdr::Error::Gone(_)));
            if asked || (!gone && (self.enabled || self.has_business())) {
                needed = now;
            } else if now.since(needed) >= LINGER {
                return;
            }
            let until_survey = survey.saturating_sub(now.since(surveyed.unwrap_or(now)));
            let retry = (trouble.is_some() || !self.enabled).then_some(RETRY);
            let soon = if trouble.is_some() { None } else { self.next_step(Moment::now()) };
            pause = [retry, soon].into_iter().flatten().fold(until_survey, Duration::min);
            if self.enabled && trouble.is_none() {
                // The time spent waiting does not count towards lingering.
                needed = now + pause;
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
            Command::Carry { intents, notices, reply } => {
                batch.orders.push(requests::Orders { intents, notices, reply });
                Depth::Glance
            }
            Command::Advise(advice) => return self.sidebar.advice = Some(advice),
            Command::Configure(configuration) => {
                if let Some((config, agents)) = configuration.config {
                    self.config = config;
                    self.inspector = job::Inspector::new(agents);
                    self.doubt_inspections();
                }
                self.off = configuration.off;
                self.inspector.keeps_screens = configuration.guests_read_screens;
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

    /// Looks, acts and reports, once. Returns why herdr could not be seen, if it could not.
    fn pass(
        &mut self,
        depth: Depth,
        batch: Batch,
        views: &UnboundedSender<View>,
    ) -> Option<herdr::Error> {
        let (passed_on, trouble) = match self.look(depth) {
            Ok(look) => {
                self.watch_tabs(&look);
                self.watch_panes(&look, depth);
                self.step_all(&look);
                self.adopt(&look);
                for orders in batch.orders {
                    self.obey(orders, &look);
                }
                let asks = batch.asks.into_iter();
                let passed_on = asks.filter_map(|ask| self.serve(ask, &look)).collect();
                self.step_all(&look);
                self.tend_labels_and_names(&look);
                self.settle_errands(Some(&look));
                self.last = Some(look);
                (passed_on, None)
            }
            Err(error) => {
                self.restart_clocks();
                self.settle_errands(None);
                (batch.fail(&error), Some(error))
            }
        };
        let view = self.view(passed_on, trouble.as_ref());
        // If the other thread has gone, the closed command channel ends this one.
        let _ = views.send(view);
        trouble
    }

    fn look(&mut self, depth: Depth) -> herdr::Result<Look> {
        let at = Moment::now();
        let (snapshot, server) = self.herdr.snapshot()?;
        let look = Look { snapshot, server, at };
        if self.last.as_ref().is_none_or(|last| last.server != server) {
            self.meet_server(&look);
        }
        if depth >= Depth::Survey || !self.enabled {
            let plugins = self.herdr.plugins()?;
            self.enabled = plugins.iter().any(|plugin| plugin.plugin_id == NAME && plugin.enabled);
        }
        Ok(look)
    }

    /// The record that lives in each pane.
    fn residents<'a>(&self, look: &'a Look) -> HashMap<&'a TerminalId, RecordId> {
        let records = self.lives.values().map(Life::record);
        records.filter_map(|r| Some((&look.pane_of(r)?.terminal_id, r.id.clone()))).collect()
    }

    fn resident(&self, pane: &Pane, look: &Look) -> Option<&Record> {
        self.lives.values().map(Life::record).find(|record| {
            let place = &record.place;
            record.phase.has_pane()
                && place.server == look.server
                && place.terminal == pane.terminal_id
        })
    }

    fn has_business(&self) -> bool {
        let under_way = |life: &Life| {
            life.is_wanted()
                || matches!(life.record().phase, Phase::Stopping { .. } | Phase::Waking { .. })
        };
        !self.errands.is_empty() || self.is_seating_sleepers() || self.lives.values().any(under_way)
    }

    fn next_step(&self, now: Moment) -> Option<Duration> {
        let seating = self.is_seating_sleepers().then_some(Duration::from_millis(50));
        let waiting = !self.errands.is_empty() || !self.strays.is_empty();
        let lives = self.lives.values();
        let steps = lives.flat_map(|life| [life.next_step(now), act::until_cron(life.record())]);
        steps.chain([seating, waiting.then_some(Duration::from_millis(100))]).flatten().min()
    }
}

/// The commands that arrived together. One look serves them all.
#[derive(Default)]
struct Batch {
    depth: Option<Depth>,
    asks: Vec<Ask>,
    orders: Vec<requests::Orders>,
}

impl Batch {
    /// Refuses all that needs herdr. What is known of the records can still be told.
    fn fail(self, error: &herdr::Error) -> Vec<Ask> {
        let (told, refused): (Vec<_>, Vec<_>) =
            self.asks.into_iter().partition(|ask| ask.request == Request::Status);
        let choices = self.orders.into_iter().filter_map(|orders| orders.reply);
        for reply in refused.into_iter().map(|ask| ask.reply).chain(choices) {
            errands::answer(reply, Err(anyhow::anyhow!("{error}")));
        }
        told
    }
}
