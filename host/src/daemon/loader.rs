//! Keeps the config and the guests current. Whatever fails to load, the last good one stays.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, future};

use anyhow::{Result, anyhow};
use hibernate_agents::Agents;
use hibernate_core::config::Settings;
use hibernate_protocol::Moment;
use hibernate_sandbox::{Guests, Setup};
use tokio::task::JoinHandle;

use crate::config::Config;
use crate::paths::Paths;
use hibernate_core::ports::LogKind;

/// A file, and its time and size if it exists.
type Stamp = (PathBuf, Option<(SystemTime, u64)>);
type Stamps = Vec<Stamp>;

/// The supervisor's new settings and profiles.
#[derive(Default)]
pub struct Loaded {
    pub config: Settings,
    /// `None` keeps the last good profiles.
    pub agents: Option<Agents>,
}

pub struct Loader {
    paths: Paths,
    pub guests: Option<Guests>,
    /// The last good settings.
    pub config: Settings,
    /// The set-up that `guests` was loaded from. `None` while the bundled policy only stands in, to
    /// do the waking, for a config that never loaded.
    setup: Option<Setup>,
    loading: Option<(Option<Setup>, JoinHandle<Result<Guests>>)>,
    stamps: Stamps,
    /// The guests that the config names, whether or not they loaded.
    guest_files: Vec<PathBuf>,
    config_problem: Option<String>,
    guest_problem: Option<String>,
}

impl Loader {
    pub fn new(paths: Paths) -> Self {
        Self {
            paths,
            guests: None,
            config: Settings::default(),
            setup: None,
            loading: None,
            stamps: Stamps::new(),
            guest_files: Vec::new(),
            config_problem: None,
            guest_problem: None,
        }
    }

    /// Reads the config if it or a guest changed, and starts to load the guests if they differ.
    /// Returns what the supervisor must be told.
    pub fn refresh(&mut self, forced: bool) -> Option<Loaded> {
        let stamps = self.stamp_all();
        let stale = forced || self.guests.as_ref().is_some_and(Guests::is_stale);
        if !stale && stamps == self.stamps {
            return None;
        }
        self.stamps = stamps;
        let read = Config::read(&self.paths.config_file())
            .and_then(|config| Ok((config.agents(&self.paths)?, config)));
        let agents = match read {
            Ok((agents, config)) => {
                self.config_problem = None;
                self.config.host = config.host.clone();
                self.config.save = config.save.clone();
                let setup = config.guests(&self.paths);
                let files = setup.files(&self.paths.guest_folders());
                self.stamps.truncate(self.stamps.len() - self.guest_files.len());
                self.stamps.extend(files.iter().cloned().map(stamp));
                self.guest_files = files;
                let setup = Some(setup);
                if stale || setup != self.setup || self.guest_problem.is_some() || self.is_loading()
                {
                    self.load(setup);
                }
                Some(agents)
            }
            Err(error) => {
                self.config_problem = Some(self.complain(&error));
                self.guest_problem = None;
                if self.guests.is_none() && !self.is_loading() {
                    self.load(None);
                }
                None
            }
        };
        Some(self.configuration(agents))
    }

    pub fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    /// Waits for a load to end, and swaps the guests if it went well. Safe to cancel.
    pub async fn loaded(&mut self) -> Loaded {
        let Some((setup, task)) = &mut self.loading else { return future::pending().await };
        let result = task.await.unwrap_or_else(|error| Err(error.into()));
        let setup = setup.take();
        self.loading = None;
        match result {
            Ok(guests) => {
                self.guest_problem.take_if(|_| setup.is_some());
                self.guests = Some(guests);
                self.setup = setup;
            }
            Err(error) => {
                self.guest_problem = Some(self.complain(&error));
                if self.guests.is_none() && setup.is_some() {
                    self.load(None);
                }
            }
        }
        self.configuration(None)
    }

    /// Why the files on disk are not the ones in force.
    pub fn load_problems(&self) -> impl Iterator<Item = String> {
        let outcome = match self.setup {
            Some(_) => "The last good settings stay in force",
            None => "Automatic hibernation is off",
        };
        let problems = self.config_problem.iter().chain(&self.guest_problem);
        problems.map(move |problem| format!("{problem}. {outcome}."))
    }

    fn configuration(&self, agents: Option<Agents>) -> Loaded {
        let is_broken = self.setup.is_none() && self.load_problems().next().is_some();
        let off = is_broken.then(|| "the config, the policy or a rule does not load".to_owned());
        let guests_read_screens = self.guests.as_ref().is_some_and(Guests::reads_screens);
        Loaded { config: Settings { off, guests_read_screens, ..self.config.clone() }, agents }
    }

    pub fn save_storage(&mut self) {
        if let Some(Err(error)) = self.guests.as_mut().map(|guests| guests.save(Moment::now())) {
            self.complain(&anyhow!("a guest's storage cannot be saved: {error}"));
        }
    }

    fn load(&mut self, setup: Option<Setup>) {
        self.save_storage();
        let load = Guests::load(setup.clone().unwrap_or_default(), self.paths.guest_folders());
        if let Some((_, outdated)) = self.loading.replace((setup, tokio::spawn(load))) {
            outdated.abort();
        }
    }

    fn complain(&self, error: &anyhow::Error) -> String {
        let problem = format!("{error:#}").trim_end_matches(['.', '\n']).to_owned();
        self.paths.journal().write(LogKind::Problem, None, &problem);
        problem
    }

    fn stamp_all(&self) -> Stamps {
        let profiles = fs::read_dir(self.paths.profiles()).into_iter().flatten().flatten();
        let files = profiles.map(|entry| entry.path()).chain([self.paths.config_file()]);
        files.chain(self.guest_files.iter().cloned()).map(stamp).collect()
    }
}

fn stamp(file: PathBuf) -> Stamp {
    let found = fs::metadata(&file).and_then(|found| Ok((found.modified()?, found.len())));
    // A link that leads nowhere has a stamp too, since it is not the same as no file.
    let found =
        found.ok().or_else(|| Some((fs::symlink_metadata(&file).ok()?.modified().ok()?, 0)));
    (file, found)
}
