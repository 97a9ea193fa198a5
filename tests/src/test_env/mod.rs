//! One herdr session in a throw-away home. Every method panics when it fails, as tests want.

mod agent;
mod herdr;
mod home;
mod pane;
mod plugin;
mod wait;

use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::json;

pub use self::herdr::Herdr;
use self::home::TempHome;
pub use self::pane::Pane;
use crate::model::Model;
use crate::process::Process;
use crate::programs;
use crate::terminal::Terminal;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Shell {
    #[default]
    Bash,
    Zsh,
    Fish,
    Dash,
}

impl Shell {
    /// `None` if it is not installed.
    pub fn path(self) -> Option<PathBuf> {
        programs::installed(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    pub shell: Shell,
    /// Use the agent stand-in even in a live run.
    pub stand_in_agents: bool,
    /// Use the herdr stand-in, as this release, even where real herdr is at hand.
    pub herdr_version: Option<&'a str>,
    /// Added to the environment of herdr and of every command.
    pub environment: &'a [(&'a str, &'a str)],
}

/// Dropping it ends every process that was started in it, and deletes its folder.
pub struct TestEnv {
    temp_home: Arc<TempHome>,
    session: Option<String>,
    server: Mutex<Option<Child>>,
    pretended_client: Mutex<Option<[UnixStream; 2]>>,
}

/// A command that has ended.
#[derive(Debug, Clone)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Standard output, then standard error.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Asserts the exit code, and returns all that it printed.
    #[track_caller]
    pub fn exits(&self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "it printed:\n{}", self.text());
        self.text()
    }
}

impl TestEnv {
    /// herdr is running, with a shell's tab in view, and the plugin is installed with `config`.
    pub fn installed(config: &str) -> Self {
        Self::start(Options::default()).with_plugin(config)
    }

    /// The same, with the agent stand-in even in a live run.
    pub fn scripted(config: &str) -> Self {
        Self::start(Options { stand_in_agents: true, ..Options::default() }).with_plugin(config)
    }

    /// The same, with this shell. `None`, and a skipped test, if it is not installed.
    pub fn in_shell(shell: Shell, config: &str) -> Option<Self> {
        if shell.path().is_none() {
            crate::skip(&format!("{shell:?} is not installed"));
            return None;
        }
        let options = Options { shell, stand_in_agents: true, ..Options::default() };
        Some(Self::start(options).with_plugin(config))
    }

    /// herdr is running, with a shell's tab in view. The plugin is not installed.
    pub fn start(options: Options) -> Self {
        let env = Self::empty(options);
        env.open();
        env
    }

    /// Nothing is running.
    pub fn empty(options: Options) -> Self {
        let env = Self {
            temp_home: Arc::new(TempHome::new(&options)),
            session: None,
            pretended_client: None.into(),
            server: None.into(),
        };
        for kind in ["claude", "codex", "opencode"] {
            env.run("herdr", &["integration", "install", kind]).exits(0);
        }
        if env.is_live() {
            env.run("git", &["init", "-q"]).exits(0);
        }
        env
    }

    /// A named session that runs beside this one, in the same home.
    pub fn named_session(&self, name: &str) -> Self {
        let env = Self {
            temp_home: self.temp_home.clone(),
            session: Some(name.into()),
            pretended_client: None.into(),
            server: None.into(),
        };
        env.open();
        env
    }

    /// Starts herdr for the first time, with a shell's tab in view.
    pub fn open(&self) {
        self.start_herdr();
        self.call("workspace.create", json!({"cwd": self.project(), "focus": true}));
    }

    pub fn is_real_herdr(&self) -> bool {
        self.temp_home.real_herdr
    }

    /// Whether `claude`, `codex` and `opencode` are the real ones.
    pub fn is_live(&self) -> bool {
        self.temp_home.live
    }

    pub fn model(&self) -> &Model {
        &self.temp_home.model
    }

    /// A path in the environment's folder. `bin` is first on the `PATH`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.temp_home.path(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path("h")
    }

    /// Where panes and commands start. It has a folder `sub`.
    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    /// Writes a file and its folders. A relative path starts at the environment's folder.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        self.temp_home.write(path, contents)
    }

    /// `program`, with the environment's environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let in_bin = self.path("bin").join(program.as_ref());
        let mut command = Command::new(if in_bin.is_symlink() || in_bin.exists() {
            in_bin.as_os_str()
        } else {
            program.as_ref()
        });
        command.env_clear().envs(&self.temp_home.environment).current_dir(self.project());
        command.envs(self.session.iter().map(|name| ("HERDR_SESSION", name))).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str]) -> Ran {
        self.finish(self.command(program).args(args))
    }

    /// Runs `command` on a terminal of 45 rows and 150 columns.
    pub fn terminal(&self, command: Command) -> (Terminal, Child) {
        Terminal::spawn(command, 45, 150).expect("a program on a terminal")
    }

    /// Every running Claude Code, Codex and OpenCode that leads a job in a pane.
    pub fn agents(&self) -> Vec<Process> {
        let is_agent = |process: &Process| {
            let named = |arg: &String| {
                ["claude", "codex", "opencode"].iter().any(|name| Path::new(arg).ends_with(name))
            };
            process
                .stat()
                .is_some_and(|stat| stat.group == process.pid && stat.session != process.pid)
                && process.argv().iter().take(2).any(named)
        };
        self.processes().into_iter().filter(is_agent).collect()
    }

    /// Every process in this home, of all sessions.
    pub fn processes(&self) -> Vec<Process> {
        self.temp_home.processes()
    }
}

impl Drop for TestEnv {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.describe());
        } else {
            self.lend_compiled_guests();
        }
        if let Ok(Some(server)) = self.server.get_mut() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}
