//! A host for `cargo test`, with a virtual clock. Each test's thread has one of its own.
//!
//! It refuses a stop as the real host does, and stops and starts take effect at once. It has no
//! limits: `herdr-hibernate policy try` runs a guest under those.
//!
//! ```
//! use hibernate_sdk::{Policy, Span, State, fake};
//!
//! #[derive(serde::Deserialize)]
//! struct Plain;
//! impl Policy for Plain {}
//!
//! let pane = fake::add(fake::Agent::default());
//! let mut run = fake::Run::new(fake::configure::<Plain>("").unwrap()).unwrap();
//! run.wait(Span::minutes(30).0);
//! assert_eq!(pane.state(), State::Asleep);
//! run.focus(&pane.tab());
//! assert_eq!(pane.state(), State::Awake);
//! ```

pub(crate) mod sys;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::policy::Running;
use crate::{
    Activity, DateTime, Instant, Item, Pane, Policy, Pressure, Refusal, SettingsError, Size, State,
    Target, Usage, settings,
};

/// A pane of the fake host. See [`Pane`] for what the fields mean.
#[derive(Debug, Clone)]
pub struct Agent {
    /// If this is empty, the pane gets a tab of its own.
    pub tab: String,
    pub tab_label: String,
    pub workspace: String,
    pub workspace_label: String,
    pub directory: String,
    pub agent: String,
    pub name: Option<String>,
    pub state: State,
    pub state_since: Instant,
    pub activity: Activity,
    pub pinned: bool,
    pub unread: bool,
    pub stops_when_done: bool,
    /// Counts while the activity is idle or done.
    pub idle_since: Instant,
    pub quiet_since: Instant,
    pub last_seen: Instant,
    pub visits: Vec<Instant>,
    pub memory: Size,
    pub next_timer: Option<Instant>,
    pub advised_window: Option<Duration>,
    pub advised_by: Option<String>,
    pub title: Option<String>,
    pub branch: Option<String>,
    pub permission_mode: Option<String>,
    pub model: Option<String>,
    pub last_turn: Option<u64>,
    pub marks: Vec<String>,
    /// Reasons beyond those that follow from the activity, the view and `pinned`.
    pub refusals: Vec<Refusal>,
    /// With None, reading it is denied.
    pub screen: Option<String>,
    /// What the policy last set.
    pub badge: Option<String>,
    /// What the policy last set.
    pub plan: Option<(Option<Instant>, String)>,
}

impl Default for Agent {
    /// An idle `claude` of 500 MB, in a background tab, last used now.
    fn default() -> Self {
        let now = Instant::now();
        Self {
            tab: String::new(),
            tab_label: "1".into(),
            workspace: "w1".into(),
            workspace_label: "project".into(),
            directory: "/home/me/project".into(),
            agent: "claude".into(),
            name: None,
            state: State::Awake,
            state_since: now,
            activity: Activity::Idle,
            pinned: false,
            unread: false,
            stops_when_done: false,
            idle_since: now,
            quiet_since: now,
            last_seen: now,
            visits: Vec::new(),
            memory: Size(500_000_000),
            next_timer: None,
            advised_window: None,
            advised_by: None,
            title: None,
            branch: None,
            permission_mode: None,
            model: None,
            last_turn: None,
            marks: Vec::new(),
            refusals: Vec::new(),
            screen: None,
            badge: None,
            plan: None,
        }
    }
}

/// All that the fake host holds. The home directory is `/home/me`.
#[derive(Debug, Default)]
pub struct World {
    pub now: Instant,
    /// Sets the person's clock, which then moves with `now`. It starts at noon on a Monday.
    pub local_time: Option<DateTime>,
    pub view: Option<String>,
    pub total_memory: Option<Size>,
    pub available_memory: Option<Size>,
    pub pressure: Option<Pressure>,
    pub on_battery: Option<bool>,
    pub other_sessions: Usage,
    /// With none, any name passes for an agent's.
    pub agent_kinds: Vec<String>,
    /// With this, a started agent stays `Waking` until the test changes it.
    pub slow_starts: bool,
    pub storage: BTreeMap<String, Vec<u8>>,
    pub workspace_badges: BTreeMap<String, String>,
    pub summary: Option<String>,
    pub parked: Vec<String>,
    pub log: Vec<String>,
    pub notices: Vec<String>,
    /// The earliest time at which the guest asked to be called.
    pub timer: Option<Instant>,
    /// When `local_time` was last set.
    clock_set_at: Instant,
    agents: Vec<Agent>,
    menu: Vec<Item>,
    chosen: Option<Target>,
    /// States that change when the current call returns.
    moves: Vec<(usize, State)>,
}

thread_local!(static WORLD: RefCell<World> = RefCell::default());

/// Reads or changes the host. Do not call a [`Pane`]'s methods inside.
pub fn world<T>(visit: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| {
        let clock = world.local_time;
        let answer = visit(world);
        if world.local_time != clock {
            world.clock_set_at = world.now;
        }
        answer
    })
}

/// Adds a pane. Unlike a real one, it stays good for the whole test.
pub fn add(mut agent: Agent) -> Pane {
    world(|world| {
        let index = world.agents.len();
        if agent.tab.is_empty() {
            agent.tab = format!("{}:t{}", agent.workspace, index + 1);
        }
        world.agents.push(agent);
        Pane(sys::panes::Pane(index))
    })
}

/// Reads or changes a pane.
pub fn agent<T>(pane: &Pane, visit: impl FnOnce(&mut Agent) -> T) -> T {
    world(|world| visit(&mut world.agents[pane.0.0]))
}

/// Reads a guest from settings, written as under `[policy.settings]`.
pub fn configure<T: DeserializeOwned>(toml: &str) -> Result<T, SettingsError> {
    let json = toml::from_str(toml);
    settings::read(json.map_err(|e| SettingsError { key: Vec::new(), message: e.to_string() })?)
}

/// Drives a policy as the daemon does: each event is followed by `changed`.
pub struct Run(Running);

impl Run {
    pub fn new(policy: impl Policy) -> Result<Self, SettingsError> {
        let mut run = Self(Running::new(policy)?);
        run.changed();
        Ok(run)
    }

    /// Calls `changed` until no more agents stop or start.
    pub fn changed(&mut self) {
        for _ in 0..1000 {
            world(|world| {
                for (index, state) in std::mem::take(&mut world.moves) {
                    let agent = &mut world.agents[index];
                    agent.state = state;
                    agent.state_since = world.now;
                }
                world.agents.iter_mut().for_each(|agent| (agent.badge, agent.plan) = (None, None));
                world.workspace_badges.clear();
                world.chosen = None;
                world.timer = None;
                world.summary = None;
            });
            self.0.changed();
            if world(|world| world.moves.is_empty()) {
                return;
            }
        }
        panic!("the policy keeps stopping and starting agents");
    }

    /// Lets time pass, and calls the policy whenever it asked.
    pub fn wait(&mut self, span: Duration) {
        let end = Instant::now() + span;
        self.changed();
        while let Some(due) = world(|world| world.timer.filter(|due| *due <= end)) {
            world(|world| world.now = due.max(world.now + Duration::from_millis(1)));
            self.changed();
        }
        world(|world| world.now = end.max(world.now));
    }

    /// Brings a tab into view.
    pub fn focus(&mut self, tab: &str) {
        world(|world| {
            let left = world.view.replace(tab.to_owned());
            for agent in &mut world.agents {
                if agent.tab == tab {
                    agent.visits.push(world.now);
                    agent.unread = false;
                } else if left.as_ref() == Some(&agent.tab) {
                    agent.last_seen = world.now;
                }
            }
        });
        self.0.focused();
        self.changed();
    }

    /// Turns every agent into a sleeper, as a restart of herdr does.
    pub fn restart_herdr(&mut self) {
        world(|world| world.agents.iter_mut().for_each(|agent| agent.state = State::Asleep));
        self.0.restored(&Pane::all());
        self.changed();
    }

    pub fn hover(&mut self, target: Option<&Target>) {
        self.0.hovered(target);
        self.changed();
    }

    pub fn menu(&mut self, target: &Target) -> Vec<Item> {
        self.0.menu_opened(target);
        world(|world| std::mem::take(&mut world.menu))
    }

    pub fn choose(&mut self, item: &str, target: &Target) {
        world(|world| world.chosen = Some(target.clone()));
        self.0.chosen(item, target);
        self.changed();
    }
}
