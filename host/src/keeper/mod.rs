//! The thread that looks at herdr and the processes, steps each record's lifecycle, and carries
//! out its effects. It blocks freely: nothing on the path of a wake waits for it.

mod act;
mod adopt;
mod cron;
mod errands;
mod facts;
mod inspector;
mod job;
mod look;

mod parking;
mod requests;
mod shell;
mod sidebar;
mod status;
mod stop;
mod tabs;
mod targets;
mod terminal;
mod view;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::iter;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use hibernate_agents::Agents;

use hibernate_protocol::control::{Reply, Report, Request};
use hibernate_protocol::{Moment, PaneId, RecordId, TabId, TerminalId};
use hibernate_sandbox::Advice;
use inspector::Inspector;
use look::Look;
pub use requests::Orders;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
pub use view::View;

use crate::NAME;
use crate::config::Config;
use crate::herdr::{self, Herdr, Pane};
use crate::journal::{Journal, Kind};
use crate::lifecycle::Life;
use crate::link::Links;
use crate::paths::Paths;
use crate::record::{Phase, Record};
use crate::store::{Settings, Store};

/// How long the daemon stays with nothing to serve. A live handoff fits in this.
const LINGER: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);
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

pub struct Keeper {
    paths: Paths,
    herdr: Herdr,
    store: Store,
    journal: Journal,
    links: Links,
    config: Config,
    inspector: Inspector,
    guests_read_screens: bool,
    settings: Settings,
    off: Option<String>,
    enabled: bool,
    /// Whether herdr's present run was told to start agents by itself.
    herdr_resumes: bool,
    /// Trouble with stored records.
    problems: Vec<String>,
    left_alone: Vec<RecordId>,

    lives: BTreeMap<RecordId, Life>,
    panes: HashMap<TerminalId, watch::Watch>,
    tabs: HashMap<TabId, tabs::Watch>,
    sidebar: sidebar::Sidebar,
    errands: Vec<errands::Awaited>,
    /// Requests to be served again at the next look.
    postponed: Vec<Ask>,
    /// Sleepers that the guest has yet to hear are back.
    restored: Vec<RecordId>,
    /// Panes that herdr restored with a session, and that may have no record, and since when.
    strays: HashMap<PaneId, Moment>,
    last: Option<Look>,
    /// Why the latest look failed, if it did.
    trouble: Option<herdr::Error>,
    survey_at: Moment,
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
            inspector: Inspector::new(agents),
            guests_read_screens: false,
            off: None,
            enabled: true,
            herdr_resumes: true,
            problems: contents.problems,
            left_alone: contents.left_alone,
            lives: contents
                .records
                .into_iter()
                .map(|r| (r.id.clone(), Life::new(r, now)))
                .collect(),
            panes: HashMap::new(),
            tabs: HashMap::new(),
            sidebar: sidebar::Sidebar::default(),
            errands: Vec::new(),
            postponed: Vec::new(),
            restored: Vec::new(),
            strays: HashMap::new(),
            last: None,
            trouble: None,
            survey_at: now,
            paths,
            store,
            journal,
            links,
            config,
        })
    }

    /// Runs until herdr is gone, the plugin is disabled, or a client says `Quit`.
    pub fn run(mut self, commands: &Receiver<Command>, views: &UnboundedSender<View>) {
        let mut pause = Duration::ZERO;
        let mut needless_since = None;
        while let Some(mut batch) = self.gather(commands, pause) {
            if let Some(quit) = batch.asks.iter().position(|ask| ask.request == Request::Quit) {
                self.clear_sidebar();
                return errands::answer(batch.asks.swap_remove(quit).reply, Ok(Report::default()));
            }
            let asked = !batch.asks.is_empty();
            if let Some(depth) = batch.depth {
                self.pass(depth, batch, views);
            }
            if self.trouble.is_none() {
                self.tend_badges();
            }
            let now = Moment::now();
            if asked || self.is_needed() {
                needless_since = None;
            } else if now.since(*needless_since.get_or_insert(now)) >= LINGER {
                return;
            }
            pause = self.pause_from(now);
        }
    }

    /// Waits for commands, and takes in all that have come. `None` if the other thread has gone.
    fn gather(&mut self, commands: &Receiver<Command>, pause: Duration) -> Option<Batch> {
        let mut batch = Batch::default();
        match commands.recv_timeout(pause) {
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

    /// Looks, acts and reports, once.
    fn pass(&mut self, depth: Depth, batch: Batch, views: &UnboundedSender<View>) {
        let passed_on;
        (passed_on, self.trouble) = match self.look(depth) {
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
                self.inspector.end_look();
                self.last = Some(look);
                (passed_on, None)
            }
            Err(error) => {
                self.restart_clocks();
                self.settle_errands(None);
                (batch.fail(&error), Some(error))
            }
        };
        let view = self.view(passed_on);
        // If the other thread has gone, the closed command channel ends this one.
        let _ = views.send(view);
    }

    fn look(&mut self, depth: Depth) -> herdr::Result<Look> {
        let at = Moment::now();
        let (snapshot, server) = self.herdr.snapshot()?;
        let look = Look::new(snapshot, server, at);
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

    /// With the plugin disabled, the daemon only finishes what is under way.
    fn is_needed(&self) -> bool {
        let under_way = |life: &Life| {
            life.is_wanted()
                || matches!(life.record().phase, Phase::Stopping { .. } | Phase::Waking { .. })
        };
        let busy = !self.errands.is_empty()
            || self.is_seating_sleepers()
            || self.lives.values().any(under_way);
        !matches!(self.trouble, Some(herdr::Error::Gone(_))) && (self.enabled || busy)
    }

    /// How long to wait for a command before looking again anyway.
    fn pause_from(&self, now: Moment) -> Duration {
        if self.trouble.is_some() {
            return RETRY;
        }
        let awaited = self.is_seating_sleepers()
            || !self.errands.is_empty()
            || !self.postponed.is_empty()
            || !self.strays.is_empty();
        let lives = self.lives.values();
        let steps = lives.flat_map(|life| [life.next_step(now), cron::until_wake(life)]);
        let polls = [awaited.then_some(POLL), (!self.enabled).then_some(RETRY)];
        steps.chain(polls).flatten().fold(self.survey_at.since(now), Duration::min)
    }
}

/// The commands that arrived together. One look serves them all.
#[derive(Default)]
struct Batch {
    depth: Option<Depth>,
    asks: Vec<Ask>,
    orders: Vec<Orders>,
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
