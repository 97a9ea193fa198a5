//! A pane, and what a person does in one.

use std::path::PathBuf;

use hibernate_protocol::panes_view::State;
use hibernate_protocol::status::{PaneStatus, Status};
use serde_json::{Value, json};

use super::TestEnv;
use crate::process::Process;

/// How the first line of a sleeper begins.
pub(super) const SLEEPER_LINES: [&str; 3] = ["Hibernated", "Resume failed", "Waking"];

#[derive(Clone)]
pub struct Pane<'env> {
    pub env: &'env TestEnv,
    pub id: String,
    pub tab: String,
    pub workspace: String,
}

impl TestEnv {
    /// The pane that herdr describes with `info`.
    pub fn pane_from(&self, info: &Value) -> Pane<'_> {
        let text = |key: &str| info[key].as_str().expect("a pane's ids").to_owned();
        Pane {
            env: self,
            id: text("pane_id"),
            tab: text("tab_id"),
            workspace: text("workspace_id"),
        }
    }

    pub fn pane(&self, id: &str) -> Pane<'_> {
        self.pane_from(&self.call("pane.get", json!({"pane_id": id}))["pane"])
    }

    /// A new tab in the background, with its shell at the prompt.
    pub fn tab(&self, label: &str) -> Pane<'_> {
        let params = json!({"label": label, "cwd": self.project(), "focus": false});
        self.pane_from(&self.call("tab.create", params)["root_pane"]).at_prompt()
    }

    /// A new workspace in the background, with its shell at the prompt.
    pub fn workspace(&self, label: &str) -> Pane<'_> {
        let params = json!({"label": label, "cwd": self.project(), "focus": false});
        self.pane_from(&self.call("workspace.create", params)["root_pane"]).at_prompt()
    }

    /// An agent that `command` started in a new background tab, not yet prompted.
    #[track_caller]
    pub fn agent(&self, command: &str) -> Pane<'_> {
        let pane = self.tab("agent");
        pane.start(command);
        pane
    }

    /// The same, after one turn: `first turn`.
    #[track_caller]
    pub fn idle_agent(&self, command: &str) -> Pane<'_> {
        let pane = self.agent(command);
        pane.say("first turn");
        pane
    }

    /// The same, put to sleep.
    #[track_caller]
    pub fn sleeper(&self, command: &str) -> Pane<'_> {
        let pane = self.idle_agent(command);
        pane.sleep();
        pane
    }
}

/// Through herdr.
impl Pane<'_> {
    /// A request about this pane.
    #[track_caller]
    pub fn call(&self, method: &str, mut params: Value) -> Value {
        params["pane_id"] = json!(self.id);
        self.env.call(method, params)
    }

    /// What `pane.get` says.
    pub fn info(&self) -> Value {
        self.call("pane.get", json!({}))["pane"].take()
    }

    /// Its row in the sidebar, if it has one.
    pub fn row(&self) -> Option<Value> {
        let list = self.env.call("agent.list", json!({}));
        list["agents"].as_array()?.iter().find(|row| row["pane_id"] == *self.id).cloned()
    }

    /// What the sidebar shows in place of the agent's kind.
    pub fn badge(&self) -> Option<String> {
        self.row()?["display_agent"].as_str().map(str::to_owned)
    }

    pub fn screen(&self) -> String {
        self.read("text")
    }

    pub fn screen_with_styles(&self) -> String {
        self.read("ansi")
    }

    fn read(&self, format: &str) -> String {
        let result = self.ask_terminal("pane.read", json!({"source": "visible", "format": format}));
        result["read"]["text"].as_str().unwrap_or_default().to_owned()
    }

    /// Just after a restart, a pane may have no terminal yet.
    fn ask_terminal(&self, method: &str, mut params: Value) -> Value {
        params["pane_id"] = json!(self.id);
        self.env.herdr().try_call(method, params).unwrap_or_default()
    }

    /// Brings it into view and gives it the focus, as a click does.
    pub fn show(&self) {
        self.call("pane.focus", json!({}));
    }

    /// Raw bytes, as if typed.
    pub fn send(&self, text: &str) {
        self.call("pane.send_text", json!({"text": text}));
    }

    pub fn paste(&self, text: &str) {
        self.send(&format!("\x1b[200~{text}\x1b[201~"));
    }

    /// A key as herdr names it: `enter`, `esc`, `ctrl+c`, `down`.
    pub fn press(&self, key: &str) {
        self.call("pane.send_keys", json!({"keys": [key]}));
    }

    /// Types a line at the shell.
    pub fn enter(&self, line: &str) {
        self.call("pane.send_input", json!({"text": line, "keys": ["enter"]}));
    }

    /// A new pane to its right, with its shell at the prompt.
    pub fn split(&self) -> Self {
        let params =
            json!({"target_pane_id": self.id, "direction": "right", "cwd": self.env.project()});
        self.env.pane_from(&self.env.call("pane.split", params)["pane"]).at_prompt()
    }

    /// The leader of the job in front, or the shell. Under a relay it is the relay's agent.
    pub fn foreground(&self) -> Option<Process> {
        let front = self.front()?;
        Some(front.relayed_job().unwrap_or(front))
    }

    /// The sleeper or relay in front, or else the leader of the job there.
    fn front(&self) -> Option<Process> {
        let leader = self.process("foreground_process_group_id")?;
        Some(leader.relay().unwrap_or(leader))
    }

    /// The sleeper in front, if it is relaying an agent.
    pub fn relay(&self) -> Option<Process> {
        self.front().filter(|front| front.relayed_job().is_some())
    }

    #[track_caller]
    pub fn shell(&self) -> Process {
        self.env.wait_for("the pane's shell", || self.process("shell_pid"))
    }

    /// The path of the pane's own terminal.
    pub fn terminal(&self) -> PathBuf {
        let shell = hibernate_process::ProcessId::of(self.shell().pid);
        shell.and_then(|shell| shell.terminal()).expect("the shell's terminal")
    }

    fn process(&self, key: &str) -> Option<Process> {
        let result = self.ask_terminal("pane.process_info", json!({}));
        Process::of(result["process_info"][key].as_u64()?.try_into().ok()?)
    }

    /// The job in front, which must be there.
    #[track_caller]
    pub fn job(&self) -> Process {
        let shell = self.shell();
        self.env.wait_for("a job in front", || self.foreground().filter(|job| *job != shell))
    }

    /// Whether the job in front is a sleeper.
    pub fn has_sleeper(&self) -> bool {
        self.foreground().is_some_and(Process::is_host)
    }

    /// Waits until the screen shows `text`, wherever its lines wrap, and returns the screen.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> String {
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        self.env.wait_for(&format!("{} to show {text:?}", self.id), || {
            Some(self.screen()).filter(|screen| squeeze(screen).contains(&squeeze(text)))
        })
    }

    /// Waits until the shell is in front, with an empty prompt.
    #[track_caller]
    pub fn wait_for_prompt(&self) {
        let shell = self.shell();
        self.env.wait_until(&format!("a shell prompt in {}", self.id), || {
            self.screen().lines().any(|line| line.trim_end().ends_with('$'))
                && self.foreground() == Some(shell)
        });
    }

    fn at_prompt(self) -> Self {
        self.wait_for_prompt();
        self
    }

    /// Waits until herdr gives the agent one of these states.
    #[track_caller]
    pub fn wait_for_activity(&self, states: &[&str]) {
        self.env.wait_until(&format!("herdr to call {} {states:?}", self.id), || {
            self.info()["agent_status"].as_str().is_some_and(|state| states.contains(&state))
        });
    }
}

/// With the plugin.
impl Pane<'_> {
    /// Its entry in `status --json`.
    #[track_caller]
    pub fn status(&self) -> Option<PaneStatus> {
        self.entry_in(self.env.status())
    }

    fn entry_in(&self, status: Status) -> Option<PaneStatus> {
        let here = |pane: &PaneStatus| {
            pane.pane_id.as_str() == self.id
                && !matches!(pane.state, State::Detached | State::Parked)
        };
        status.panes.into_iter().find(here)
    }

    #[track_caller]
    pub fn state(&self) -> Option<State> {
        self.status().map(|status| status.state)
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, holds: impl Fn(&PaneStatus) -> bool) -> PaneStatus {
        self.env.wait_for(&format!("{} to be {what}", self.id), || self.status().filter(&holds))
    }

    /// Waits until the daemon has found out by itself that the pane is in `state`.
    #[track_caller]
    pub fn wait_for_state(&self, state: State) -> PaneStatus {
        self.env.wait_for(&format!("{} to be {}", self.id, state.as_str()), || {
            self.entry_in(self.env.last_status()).filter(|status| status.state == state)
        })
    }

    /// Waits until the host refuses to stop it for the reason with this `Refusal::code`.
    #[track_caller]
    pub fn wait_for_reason(&self, code: &str) -> PaneStatus {
        self.wait_for_status(&format!("kept awake as {code}"), |status| {
            status.reason_codes.iter().any(|found| found == code)
        })
    }

    /// Waits until nothing would refuse a manual stop.
    #[track_caller]
    pub fn wait_until_stoppable(&self) -> PaneStatus {
        let yields = |code: &String| {
            ["on-screen", "in-use", "pinned", "paused", "off", "kept-by-rule", "compacting"]
                .contains(&&**code)
        };
        self.wait_for_status("safe to stop", |status| {
            status.state == State::Awake && status.reason_codes.iter().all(yields)
        })
    }

    /// `herdr-hibernate sleep`, once it is safe.
    #[track_caller]
    pub fn sleep(&self) -> PaneStatus {
        self.wait_until_stoppable();
        self.env.hibernate(&["sleep", &self.id]).exits(0);
        self.wait_for_state(State::Asleep)
    }

    /// `herdr-hibernate wake`.
    #[track_caller]
    pub fn wake(&self) {
        self.env.hibernate(&["wake", &self.id]).exits(0);
        self.wait_for_composer();
    }

    /// Waits until a sleeper is in front and shows its line, and returns it.
    #[track_caller]
    pub fn wait_for_sleeper(&self) -> Process {
        self.wait_for_state(State::Asleep);
        self.env.wait_until(&format!("a sleeper in {}", self.id), || {
            self.has_sleeper() && self.screen().contains(SLEEPER_LINES[0])
        });
        self.job()
    }

    /// The folder of its record.
    #[track_caller]
    pub fn record_dir(&self) -> PathBuf {
        let id = self.env.wait_for("a record", || self.status()?.record_id);
        self.env.session_dir().join("records").join(id.as_str())
    }
}
