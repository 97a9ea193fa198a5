//! The self-test: the whole cycle on this system, herdr and shell, with an agent of our own.

pub mod agent;
mod home;

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use hibernate_core::ports::Herdr;
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::control::{Request, Selection};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::{PaneId, screen};
use serde_json::{Value, json};

use self::agent::Turn;
use self::home::Home;
use herdr_hibernate::paths::Paths;

/// The last step, and the only one whose agent has no relay.
pub const FIRST_STOP: &str = "first stop with no relay";
const LABEL: &str = "two words";
const WORD: &str = "kept";

type Step = fn(&mut SelfTest) -> Result<()>;

pub const STEPS: [(&str, Step); 10] = [
    ("start herdr", SelfTest::start),
    ("detect", SelfTest::detect),
    ("inspect", SelfTest::inspect),
    ("stop", SelfTest::stop),
    ("badge", SelfTest::badge),
    ("prompt the sleeper", SelfTest::prompt_sleeper),
    ("wake", SelfTest::wake),
    ("arguments and environment", SelfTest::check_launch),
    ("restart", SelfTest::restart),
    (FIRST_STOP, SelfTest::first_stop),
];

/// Each step goes on from where the one before left it.
pub struct SelfTest {
    home: Home,
    /// The agent's pane and directory.
    pane: PaneId,
    directory: PathBuf,
}

impl SelfTest {
    pub fn new(own: &Paths, herdr: OsString) -> Result<Self> {
        Ok(Self {
            home: Home::new(own, herdr)?,
            pane: PaneId::default(),
            directory: PathBuf::new(),
        })
    }

    pub fn was_interrupted(&self) -> bool {
        self.home.was_interrupted()
    }

    /// The end of the pane's screen, and the daemon's log.
    pub fn traces(&self) -> String {
        let screen = self.home.paths.herdr().read(&self.pane, "visible", None).unwrap_or_default();
        let log = self.home.command(self.home.paths.binary()).arg("log").output();
        let log = log.map(|output| output.stdout).unwrap_or_default();
        format!("{}\n{}", screen::last_words(&screen), String::from_utf8_lossy(&log))
    }

    fn start(&mut self) -> Result<()> {
        let install = self.home.command(env::current_exe()?).args(["install", "--yes"]).output()?;
        ensure!(install.status.success(), "{}", String::from_utf8_lossy(&install.stderr).trim());
        self.home.start_herdr()?;
        let client = self.home.paths.client();
        self.home.wait_for(|| client.status().context("herdr's hook started no daemon")).map(drop)
    }

    fn detect(&mut self) -> Result<()> {
        let params = json!({"cwd": self.home.directory(), "focus": true});
        self.home.paths.herdr().tell("workspace.create", params)?;
        self.start_agent("relayed", &format!("{} run --", self.home.paths.binary().display()))
    }

    fn first_stop(&mut self) -> Result<()> {
        self.start_agent("alone", "")?;
        self.inspect()?;
        self.stop()?;
        self.prompt_sleeper()
    }

    /// Starts an agent in a new tab and a new folder, with `launcher` in front of its command.
    fn start_agent(&mut self, folder: &str, launcher: &str) -> Result<()> {
        self.directory = self.home.directory().join(folder);
        fs::create_dir(&self.directory)?;
        let herdr = self.home.paths.herdr();
        let directory = &self.directory;
        let pane: Value =
            herdr.get("tab.create", json!({"cwd": directory, "focus": false}), "root_pane")?;
        self.pane = pane["pane_id"].as_str().context("herdr made no pane")?.into();
        self.wait_for_text("", "its shell shows no prompt")?;
        let program = self.home.agent();
        let variable = agent::VARIABLE;
        let role = agent::ROLE;
        let line = format!(
            "env {variable}={WORD} {launcher} {} {role} --label '{LABEL}'\r",
            program.display()
        );
        herdr.send(&self.pane, &line)?;
        self.wait_for_text("turns: 0", "the agent did not start")?;
        self.home
            .wait_for(|| herdr.pane(&self.pane)?.agent.context("herdr sees no agent"))
            .map(drop)
    }

    fn inspect(&mut self) -> Result<()> {
        self.prompt("first")?;
        self.wait_for_turns(&["first"])?;
        self.home.wait_for(|| {
            let seen = self.home.paths.client().explain(self.pane.to_string())?;
            let checks = seen.into_iter().next().context("the daemon sees no agent")?.checks;
            let reasons: Vec<_> = checks.into_iter().flat_map(|check| check.reasons).collect();
            ensure!(reasons.is_empty(), "{}", reasons.join("; "));
            Ok(())
        })
    }

    fn stop(&mut self) -> Result<()> {
        let agent = ProcessId::of(self.wait_for_turns(&["first"])?.pid).context("it has exited")?;
        let parent = Process::read(agent.pid).and_then(|agent| Process::read(agent.parent));
        let has_relay = parent.is_some_and(|parent| parent.name == herdr_hibernate::NAME);
        ensure!(has_relay == self.directory.ends_with("relayed"), "`run` gave it no relay");
        self.act(&Request::Sleep { targets: self.selection(), force: false })?;
        ensure!(!agent.is_alive(), "the agent is still running");
        self.wait_for_state(State::Asleep)
    }

    fn badge(&mut self) -> Result<()> {
        let badge =
            || self.home.paths.herdr().pane(&self.pane)?.display_agent.context("it has none");
        self.home.wait_for(badge).map(drop)
    }

    fn prompt_sleeper(&mut self) -> Result<()> {
        self.prompt("second")?;
        self.wait_for_turns(&["first", "second"]).map(drop)
    }

    fn wake(&mut self) -> Result<()> {
        self.wait_for_state(State::Awake)
    }

    fn check_launch(&mut self) -> Result<()> {
        let turns = agent::turns(&self.directory);
        let (Some(first), Some(last)) = (turns.first(), turns.last()) else { bail!("no turns") };
        ensure!(last.session == first.session, "it came back in another session: {last:?}");
        ensure!(last.label.as_deref() == Some(LABEL), "its flag was lost: {last:?}");
        ensure!(last.variable.as_deref() == Some(WORD), "its variable was lost: {last:?}");
        Ok(())
    }

    fn restart(&mut self) -> Result<()> {
        // The daemon answers after a pass, and so after it has marked the pane.
        self.wait_for_state(State::Awake)?;
        self.home.stop_herdr()?;
        self.home.start_herdr()?;
        self.wait_for_state(State::Asleep)?;
        self.act(&Request::Wake { targets: self.selection() })?;
        self.prompt("third")?;
        self.wait_for_turns(&["first", "second", "third"])?;
        self.check_launch()
    }

    fn selection(&self) -> Selection {
        Selection::Named(vec![self.pane.to_string()])
    }

    fn act(&self, request: &Request) -> Result<()> {
        let refused = self.home.paths.client().act(request)?.refused;
        ensure!(refused.is_empty(), "{}", refused.join("; "));
        Ok(())
    }

    /// herdr refuses a prompt until it has made up its mind about a new agent.
    fn prompt(&self, text: &str) -> Result<()> {
        let params = json!({"target": self.pane, "text": text});
        self.home.wait_for(|| Ok(self.home.paths.herdr().tell("agent.prompt", params.clone())?))
    }

    fn wait_for_text(&self, text: &str, failure: &str) -> Result<()> {
        self.home.wait_for(|| {
            let shown =
                screen::text_only(&self.home.paths.herdr().read(&self.pane, "visible", None)?);
            ensure!(!shown.trim().is_empty() && shown.contains(text), "{failure}");
            Ok(())
        })
    }

    /// Returns the last turn.
    fn wait_for_turns(&self, prompts: &[&str]) -> Result<Turn> {
        self.home.wait_for(|| {
            let mut turns = agent::turns(&self.directory);
            let taken: Vec<_> = turns.iter().map(|turn| &turn.prompt).collect();
            ensure!(taken == prompts, "the agent got {taken:?}, and not {prompts:?}");
            turns.pop().context("no turns")
        })
    }

    fn wait_for_state(&self, state: State) -> Result<()> {
        self.home.wait_for(|| {
            let mut rows = self.home.paths.client().status()?.panes.into_iter();
            let row = rows.find(|row| row.pane_id == self.pane).context("no agent is listed")?;
            ensure!(row.state == state, "it is {}: {}", row.state.as_str(), row.reasons.join("; "));
            Ok(())
        })
    }
}
