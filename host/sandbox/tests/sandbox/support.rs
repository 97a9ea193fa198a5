use std::path::{Path, PathBuf};
use std::sync::Arc;

use hibernate_protocol::control::MenuItem;
use hibernate_protocol::panes_view::{Activity, Pane, PanesView, State};
use hibernate_protocol::{Moment, Target};
use hibernate_sandbox::{Event, Folders, Guests, Intent, Outcome, Setup};
use serde::Deserialize;
use tempfile::TempDir;

pub const MINUTE: u64 = 60_000;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A guest that `scripts/guests build` made. Without it, the test says so and ends.
macro_rules! built {
    ($name:expr) => {{
        let file = $crate::support::repository().join(format!("target/guests/dist/{}.wasm", $name));
        if !file.exists() {
            assert!(std::env::var_os("CI").is_none(), "CI must build {}.wasm", $name);
            let test = std::thread::current().name().unwrap_or("test").to_owned();
            // `eprintln!` would be hidden for a test that passes.
            let note = format!("SKIPPED {test}: no {}.wasm; run scripts/guests build\n", $name);
            std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
            return;
        }
        file
    }};
}
pub(crate) use built;

/// Idle agents of 500 MB, one to a tab: `w1:p1` in `w1:t1`, and so on.
pub fn panes_view(panes: usize) -> PanesView {
    let pane = |n: usize| Pane {
        id: format!("w1:p{n}").into(),
        key: format!("agent-{n}"),
        tab: format!("w1:t{n}").into(),
        tab_label: n.to_string(),
        workspace: "w1".into(),
        directory: format!("/work/{n}"),
        agent: "claude".into(),
        activity: Activity::Idle,
        idle_since: Some(Moment(0)),
        memory: 500_000_000,
        ..Pane::default()
    };
    PanesView { panes: (1..=panes).map(pane).collect(), ..PanesView::default() }
}

pub fn asleep(mut panes_view: PanesView) -> PanesView {
    panes_view.panes.iter_mut().for_each(|pane| pane.state = State::Asleep);
    panes_view
}

pub fn tab(n: usize) -> Target {
    Target::Tab(format!("w1:t{n}").into())
}

pub fn chosen(item: &str, target: Target) -> Event {
    Event::Chosen { item: item.to_owned(), target }
}

/// The panes that an outcome stops.
pub fn stops(outcome: &Outcome) -> Vec<&str> {
    let stops = outcome.intents.iter().filter_map(|intent| match intent {
        Intent::Stop { pane, .. } => Some(pane.as_str()),
        _ => None,
    });
    stops.collect()
}

/// Folders of its own, but for the cache, and a runtime like the daemon's.
pub struct Place {
    pub home: TempDir,
    pub folders: Folders,
    runtime: tokio::runtime::Runtime,
}

impl Place {
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        let folders = Folders {
            config: home.path().to_owned(),
            cache: Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox-cache"),
            session: home.path().join("session"),
            compiler: env!("CARGO_BIN_EXE_guest-compiler").into(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { home, folders, runtime }
    }

    pub fn try_load(&self, config: &str) -> anyhow::Result<Loaded<'_>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Config {
            policy: hibernate_sandbox::GuestConfig,
            rules: std::collections::BTreeMap<String, hibernate_sandbox::GuestConfig>,
            limits: hibernate_sandbox::Limits,
        }
        std::fs::write(self.folders.config.join("config.toml"), config)?;
        let Config { policy, rules, limits } = toml::from_str(config)?;
        let load =
            Guests::load(Setup { policy, rules, limits, ..Setup::default() }, self.folders.clone());
        Ok(Loaded { guests: self.runtime.block_on(sendable(load))?, place: self })
    }

    pub fn load(&self, config: &str) -> Loaded<'_> {
        self.try_load(config).unwrap()
    }

    /// The message with which loading fails.
    pub fn error(&self, config: &str) -> String {
        format!("{:#}", self.try_load(config).err().expect("it must not load"))
    }
}

fn sendable<T: Send>(value: T) -> T {
    value
}

pub struct Loaded<'a> {
    pub guests: Guests,
    place: &'a Place,
}

impl Loaded<'_> {
    pub fn send(&mut self, panes_view: &PanesView, now: u64, event: Event) -> Outcome {
        let dispatch = self.guests.dispatch(Arc::new(panes_view.clone()), Moment(now), event);
        self.place.runtime.block_on(sendable(dispatch))
    }

    pub fn changed(&mut self, panes_view: &PanesView, now: u64) -> Outcome {
        self.send(panes_view, now, Event::Changed)
    }

    pub fn menu(&mut self, panes_view: &PanesView, target: &Target) -> Vec<MenuItem> {
        self.place.runtime.block_on(self.guests.menu(
            Arc::new(panes_view.clone()),
            Moment(0),
            target,
        ))
    }

    pub fn titles(&mut self, panes_view: &PanesView, target: &Target) -> Vec<String> {
        self.menu(panes_view, target).into_iter().map(|item| item.title).collect()
    }
}

/// A guest built against 0.1.0 of the WIT, for the world `policy` or `rule`.
pub fn frozen(world: &str) -> PathBuf {
    repository().join(format!("guest/frozen/{world}-0.1.0.wasm"))
}

/// Why rules or a broken guest keep a pane awake.
pub fn kept(outcome: &Outcome, pane: &str) -> Vec<String> {
    outcome.advice.kept.get(&pane.into()).into_iter().flatten().map(ToString::to_string).collect()
}
