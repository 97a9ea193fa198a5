//! A throw-away home with a herdr of its own. Dropping it ends all in it, and deletes it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use hibernate_process::file;
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use super::agent;
use herdr_hibernate::herdr::settings;
use herdr_hibernate::paths::{self, Paths};
use herdr_hibernate::spawn;
use herdr_hibernate::verdict::SWITCH;

/// How long one step may take. It is far more than any needs on a machine at rest.
const PATIENCE: Duration = Duration::from_secs(25);
const POLL: Duration = Duration::from_millis(50);
/// The starts of the variables that would lead out of this home.
const LEADS_OUT: [&str; 6] = ["HERDR_", "XDG_", "ZDOTDIR", "HISTFILE", "BASH_ENV", "ENV"];
/// Nothing sleeps unasked. From herdr 0.9 the test's own prompts would count as a person's use.
const CONFIG: &str = "[host]\nin_use = '0s'\n[policy.settings]\nidle = 'off'\npressure = false\n";

pub struct Home {
    pub paths: Paths,
    herdr: OsString,
    server: Option<Child>,
    interrupted: Arc<AtomicBool>,
    folder: TempDir,
}

impl Home {
    /// `own` are the person's paths, from which it takes the choice of shell and compiled guests.
    pub fn new(own: &Paths, herdr: OsString) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            // The first lets it clean up. A second ends the process.
            signal_hook::flag::register_conditional_default(signal, interrupted.clone())?;
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        // Not under TMPDIR, which on macOS is too long for a socket's path.
        let folder = tempfile::Builder::new().prefix("zz").tempdir_in("/tmp")?;
        let paths = Paths::in_home(folder.path());
        let home = Self { paths, herdr, server: None, interrupted, folder };

        let offline =
            "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n";
        let config = format!("{offline}{}", settings::terminal_table(&own.herdr_config));
        file::replace(&home.paths.herdr_config, config)?;
        file::replace(&home.paths.config_file(), CONFIG)?;
        file::replace(
            &home.paths.profiles().join(format!("{}.toml", agent::KIND)),
            agent::PROFILE,
        )?;
        // With these in place, zsh asks no questions and fish does not read every manual page.
        for file in [".zshrc", ".cache/fish/generated_completions/none"] {
            file::replace(&home.directory().join(file), "")?;
        }
        fs::copy(env::current_exe()?, home.agent())?;
        let cache = home.paths.guest_folders().cache;
        paths::make_private(&cache)?;
        for compiled in own.guest_folders().cache.read_dir().into_iter().flatten().flatten() {
            // One that is missing is compiled again.
            let _ = fs::copy(compiled.path(), cache.join(compiled.file_name()));
        }
        Ok(home)
    }

    pub fn directory(&self) -> &Path {
        self.folder.path()
    }

    /// A copy of this program under the agent's name, by which herdr detects it.
    pub fn agent(&self) -> PathBuf {
        self.directory().join(agent::KIND)
    }

    pub fn command(&self, program: impl Into<OsString>) -> Command {
        let leads_out = |name: &OsString| {
            LEADS_OUT.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        };
        let mut command = Command::new(program.into());
        command.env_clear().envs(env::vars_os().filter(|(name, _)| !leads_out(name)));
        command.env("HOME", self.directory()).env("HERDR_BIN_PATH", &self.herdr).env(SWITCH, "off");
        command.stdin(Stdio::null());
        command
    }

    pub fn start_herdr(&mut self) -> Result<()> {
        let mut server = self.command(&self.herdr);
        server.arg("server").stdout(Stdio::null()).stderr(Stdio::null());
        self.server = Some(server.spawn().context("cannot run herdr")?);
        self.wait_for(|| Ok(self.paths.herdr().version().map(drop)?))
    }

    pub fn stop_herdr(&mut self) -> Result<()> {
        let Some(mut server) = self.server.take() else { return Ok(()) };
        // The server may go before it answers.
        let _ = self.paths.herdr().tell("server.stop", json!({}));
        let started = Instant::now();
        while server.try_wait()?.is_none() && started.elapsed() < PATIENCE {
            thread::sleep(POLL);
        }
        server.kill()?;
        Ok(server.wait().map(drop)?)
    }

    /// Tries `look` until it succeeds. If it never does, its last error says what was seen.
    pub fn wait_for<T>(&self, mut look: impl FnMut() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            ensure!(!self.was_interrupted(), "it was interrupted");
            match look() {
                Err(_) if started.elapsed() < PATIENCE => thread::sleep(POLL),
                result => return result,
            }
        }
    }

    pub fn was_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // herdr goes first, since its hooks would start the daemon again.
        let _ = self.stop_herdr();
        let _ = spawn::end(&self.paths);
        // From now on a signal ends the process at once.
        self.interrupted.store(true, Ordering::Relaxed);
    }
}
