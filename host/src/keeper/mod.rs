//! The thread that looks at herdr and the processes, steps each record's lifecycle, and carries
//! out its effects. It blocks freely: nothing on the path of a wake waits for it.

mod act;
mod adopt;
mod commands;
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

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Context, Result};
use commands::Batch;
pub use commands::{Ask, Command, Configuration, Depth};
use hibernate_agents::Agents;
use hibernate_protocol::control::{Report, Request};
use hibernate_protocol::{Moment, PaneId, RecordId, SessionId, TabId, TerminalId};
use inspector::Inspector;
use look::Look;
pub use requests::Orders;
use tokio::sync::mpsc::UnboundedSender;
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
    /// Sessions with more than one record, of which one may supersede another.
    doubled: HashSet<SessionId>,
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
            doubled: HashSet::new(),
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

    /// Looks, acts and reports, once.
    fn pass(&mut self, depth: Depth, batch: Batch, views: &UnboundedSender<View>) {
        let passed_on;
        (passed_on, self.trouble) = match self.look(depth) {
            Ok(look) => {
                self.watch_tabs(&look);
                self.watch_panes(&look, depth);
                self.step_all(&look, |_| true);
                self.adopt(&look);
                self.note_unprompted(&look);
                for orders in batch.orders {
                    self.obey(orders, &look);
                }
                let asks = batch.asks.into_iter();
                let passed_on = asks.filter_map(|ask| self.serve(ask, &look)).collect();
                self.step_all(&look, Life::has_orders);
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
