//! Which release this is, and where its files are.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use hibernate_tests::programs::VERSION_VARIABLE;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Release {
    V0_8,
    V0_9,
}

impl Release {
    pub fn version(self) -> &'static str {
        match self {
            Self::V0_8 => "0.8.2",
            Self::V0_9 => "0.9.5",
        }
    }

    pub fn protocol(self) -> u32 {
        match self {
            Self::V0_8 => 20,
            Self::V0_9 => 22,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Setup {
    pub release: Release,
    pub program: PathBuf,
    pub home: PathBuf,
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    pub session_dir: PathBuf,
    pub socket: PathBuf,
    session: Option<String>,
}

impl Setup {
    pub fn new(named: Option<String>) -> Result<Self> {
        let release = match env::var(VERSION_VARIABLE).as_deref() {
            Ok("0.8.2") | Err(_) => Release::V0_8,
            Ok("0.9.5") => Release::V0_9,
            Ok(other) => bail!("{VERSION_VARIABLE} is {other}; it must be 0.8.2 or 0.9.5"),
        };
        let home = PathBuf::from(env::var_os("HOME").context("HOME is not set")?);
        let base = |variable, fallback| {
            env::var_os(variable).map_or_else(|| home.join(fallback), PathBuf::from).join("herdr")
        };
        let config_dir = base("XDG_CONFIG_HOME", ".config");
        let state_dir = base("XDG_STATE_HOME", ".local/state");
        let inherited = env::var_os("HERDR_SOCKET_PATH").filter(|_| named.is_none());
        let session = named.or(env::var("HERDR_SESSION").ok()).filter(|name| name != "default");
        let session_dir = match &session {
            Some(name) => config_dir.join("sessions").join(name),
            None => config_dir.clone(),
        };
        let socket = inherited.map_or_else(|| session_dir.join("herdr.sock"), PathBuf::from);
        let program = env::current_exe()?;
        Ok(Self { release, program, home, config_dir, state_dir, session_dir, socket, session })
    }

    /// `argv`, with what herdr tells everything that it starts.
    pub fn command(&self, argv: &[String]) -> Result<Command> {
        let (program, args) = argv.split_first().context("the command is empty")?;
        let mut command = Command::new(program);
        command.args(args).env("HERDR_ENV", "1").env("HERDR_BIN_PATH", &self.program);
        command.env("HERDR_SOCKET_PATH", &self.socket);
        command.envs(self.session.iter().map(|name| ("HERDR_SESSION", name)));
        Ok(command)
    }

    pub fn resumes_agents_on_restore(&self) -> bool {
        let setting = || {
            let text = fs::read_to_string(self.config_dir.join("config.toml")).ok()?;
            let config: toml::Table = text.parse().ok()?;
            config.get("session")?.get("resume_agents_on_restore")?.as_bool()
        };
        setting().unwrap_or(true)
    }
}
