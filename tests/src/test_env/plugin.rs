//! herdr-hibernate, as installed in an environment.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Once;

use hibernate_protocol::client::Client;
use hibernate_protocol::control::{Reply, Request};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::status::{PaneStatus, Status};
use serde_json::Value;

use super::{Ran, TestEnv};
use crate::process::{Process, Signal};
use crate::programs;

impl TestEnv {
    /// Writes the config and runs `install --yes`.
    pub fn install(&self, config: &str) {
        self.configure(config);
        self.borrow_compiled_guests();
        self.borrow_copy_of_host();
        self.hibernate(&["install", "--yes"]).exits(0);
    }

    pub fn with_plugin(self, config: &str) -> Self {
        self.install(config);
        self
    }

    /// Takes out the agents' shell functions, so that agents in new tabs start with no relay.
    pub fn without_functions(self) -> Self {
        for file in ["h/.bashrc", "h/.bash_profile", "h/.zshrc", "h/.config/fish/config.fish"] {
            let script = fs::read_to_string(self.path(file)).expect("a start-up file");
            let kept = script.split_inclusive('\n').filter(|line| !line.contains(" run -- "));
            self.write(file, kept.collect::<String>());
        }
        self
    }

    /// A dev build takes seconds to compile a guest, so envs pass the results on.
    pub fn borrow_compiled_guests(&self) {
        static FIRST: Once = Once::new();
        let borrow = || link_files(&shared_cache(), &self.state_dir().join("cache"));
        // Otherwise the first tests would all compile the same ones, side by side.
        FIRST.call_once(|| {
            borrow();
            for name in ["default", "when"] {
                let inspected =
                    self.command("herdr-hibernate").args(["rule", "inspect", name]).output();
                assert!(inspected.is_ok(), "{inspected:?}");
            }
            self.lend_compiled_guests();
        });
        borrow();
    }

    /// A dev build is large, so envs also pass on the copy that `install` makes of it.
    fn borrow_copy_of_host(&self) {
        link_files(&shared_cache().join("bin"), &self.state_dir().join("bin"));
    }

    pub(super) fn lend_compiled_guests(&self) {
        link_files(&self.state_dir().join("cache"), &shared_cache());
        link_files(&self.state_dir().join("bin"), &shared_cache().join("bin"));
    }

    /// Writes the plugin's config.toml. Unless it says otherwise, input that a test has just sent
    /// does not count as a person at the pane.
    pub fn configure(&self, config: &str) {
        let mut config = config.to_owned();
        if !config.contains("[host]") {
            config += "\n[host]\n";
        }
        // The key goes at the table's end, so that the test's own lines keep their numbers.
        let table = config.find("[host]").unwrap_or_default();
        let end = config[table..].find("\n[").map_or(config.len(), |end| table + end);
        if !config.contains("in_use") {
            config.insert_str(end, "\nin_use = \"0s\"");
        }
        if !config.ends_with('\n') {
            config.push('\n');
        }
        self.write_config(&config);
    }

    /// Writes config.toml as given, in one step, so that the daemon never reads half of it.
    pub fn write_config(&self, config: &str) {
        let draft = self.write(self.config_dir().join("draft"), config);
        fs::rename(draft, self.config_dir().join("config.toml"))
            .expect("a rename in the environment");
    }

    /// Runs `herdr-hibernate ARGS`.
    #[track_caller]
    pub fn hibernate(&self, args: &[&str]) -> Ran {
        self.run("herdr-hibernate", args)
    }

    /// What `status` says, which inspects every agent afresh. It starts the daemon if need be.
    #[track_caller]
    pub fn status(&self) -> Status {
        self.ask_for_status(&Request::Status)
    }

    /// The status as of the daemon's last pass. It causes no pass, so a wait on it fails if the
    /// daemon misses an event.
    #[track_caller]
    pub fn last_status(&self) -> Status {
        self.ask_for_status(&Request::LastStatus)
    }

    #[track_caller]
    fn ask_for_status(&self, request: &Request) -> Status {
        match self.daemon_client().ask(request) {
            Ok(Reply::Status(status)) => status,
            _ => self.hibernate(&["status", "--json"]).parse(),
        }
    }

    /// The event log, oldest first. It does not start the daemon.
    pub fn events(&self) -> Vec<Value> {
        let read = |name| fs::read_to_string(self.session_dir().join(name)).unwrap_or_default();
        let log = read("events.jsonl") + &read("guests.jsonl");
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// How often the event log has `event`.
    pub fn count_of(&self, event: &str) -> usize {
        self.events().iter().filter(|entry| entry["event"] == event).count()
    }

    /// Waits until some record is in `state`: the way to find one that has no pane.
    #[track_caller]
    pub fn wait_for_record(&self, state: State) -> PaneStatus {
        self.wait_for(&format!("a record that is {}", state.as_str()), || {
            self.last_status().panes.into_iter().find(|pane| pane.state == state)
        })
    }

    /// Waits until `status` names a problem that contains `text`, and returns it.
    #[track_caller]
    pub fn wait_for_problem(&self, text: &str) -> String {
        self.wait_for(&format!("a problem about {text:?}"), || {
            self.status().problems.into_iter().find(|problem| problem.contains(text))
        })
    }

    /// The control socket. It does not start the daemon.
    pub fn daemon_client(&self) -> Client {
        Client::new(self.daemon_socket())
    }

    pub fn daemon_socket(&self) -> PathBuf {
        self.session_dir().join("daemon.sock")
    }

    /// The daemon, if one is listening.
    pub fn daemon(&self) -> Option<Process> {
        Process::behind(&UnixStream::connect(self.daemon_socket()).ok()?)
    }

    /// SIGKILL.
    pub fn kill_daemon(&self) {
        let daemon = self.wait_for("a daemon to kill", || self.daemon());
        daemon.signal(Signal::KILL);
        self.wait_until("the daemon to die", || !daemon.is_alive());
    }

    pub fn config_dir(&self) -> PathBuf {
        self.home().join(".config/herdr/plugins/config/herdr-hibernate")
    }

    pub fn state_dir(&self) -> PathBuf {
        self.home().join(".local/state/herdr/plugins/herdr-hibernate")
    }

    pub fn session_dir(&self) -> PathBuf {
        self.state_dir().join("sessions").join(self.session.as_deref().unwrap_or("default"))
    }
}

/// One for each build of the host.
fn shared_cache() -> PathBuf {
    let built = fs::metadata(programs::host()).map_or(0, |host| host.mtime());
    programs::built("env-cache").join(built.to_string())
}

fn link_files(from: &Path, to: &Path) {
    let files = fs::read_dir(from).into_iter().flatten().flatten();
    let is_whole = |name: &str| name.ends_with(".cwasm") || name == "herdr-hibernate";
    for file in files.filter(|file| file.file_name().to_str().is_some_and(is_whole)) {
        let _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(to);
        let _ = fs::hard_link(file.path(), to.join(file.file_name()));
    }
}

impl Ran {
    /// Asserts that it succeeded, and reads its output as JSON.
    #[track_caller]
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> T {
        self.exits(0);
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
