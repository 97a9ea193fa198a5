//! A pane, and what a person does in one.

use std::path::PathBuf;
use std::time::Duration;

use hibernate_protocol::board::State;
use hibernate_protocol::control::PaneStatus;
use serde_json::{Value, json};

use super::Bed;
use crate::model::Turn;
use crate::process::Process;

/// How the first line of a sleeper begins.
const SLEEPER_LINES: [&str; 2] = ["Hibernated", "Resume failed"];

#[derive(Clone)]
pub struct Pane<'bed> {
    pub bed: &'bed Bed,
    pub id: String,
    pub tab: String,
    pub workspace: String,
}

impl Bed {
    /// The pane that herdr describes with `info`.
    pub fn pane_from(&self, info: &Value) -> Pane<'_> {
        let text = |key: &str| info[key].as_str().expect("a pane's ids").to_owned();
        Pane {
            bed: self,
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
        self.bed.call(method, params)
    }

    /// What `pane.get` says.
    pub fn info(&self) -> Value {
        self.call("pane.get", json!({}))["pane"].take()
    }

    /// Its row in the sidebar, if it has one.
    pub fn row(&self) -> Option<Value> {
        let list = self.bed.call("agent.list", json!({}));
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
        self.bed.herdr().try_call(method, params).unwrap_or_default()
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
            json!({"target_pane_id": self.id, "direction": "right", "cwd": self.bed.project()});
        self.bed.pane_from(&self.bed.call("pane.split", params)["pane"]).at_prompt()
    }

    /// The leader of the job in front, or the shell.
    pub fn foreground(&self) -> Option<Process> {
        self.process("foreground_process_group_id")
    }

    #[track_caller]
    pub fn shell(&self) -> Process {
        self.bed.wait_for("the pane's shell", || self.process("shell_pid"))
    }

    fn process(&self, key: &str) -> Option<Process> {
        let result = self.ask_terminal("pane.process_info", json!({}));
        Process::of(result["process_info"][key].as_u64()?.try_into().ok()?)
    }

    /// The job in front, which must be there.
    #[track_caller]
    pub fn job(&self) -> Process {
        let shell = self.shell();
        self.bed.wait_for("a job in front", || self.foreground().filter(|job| *job != shell))
    }

    /// Whether the job in front is a sleeper.
    pub fn has_sleeper(&self) -> bool {
        self.foreground().is_some_and(Process::is_host)
    }

    /// Waits until the screen shows `text`, wherever its lines wrap, and returns the screen.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> String {
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        self.bed.wait_for(&format!("{} to show {text:?}", self.id), || {
            Some(self.screen()).filter(|screen| squeeze(screen).contains(&squeeze(text)))
        })
    }

    /// Waits until the shell is in front, with an empty prompt.
    #[track_caller]
    pub fn wait_for_prompt(&self) {
        let shell = self.shell();
        self.bed.wait_until(&format!("a shell prompt in {}", self.id), || {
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
        self.bed.wait_until(&format!("herdr to call {} {states:?}", self.id), || {
            self.info()["agent_status"].as_str().is_some_and(|state| states.contains(&state))
        });
    }
}

/// With its agent.
impl Pane<'_> {
    /// `herdr agent rename`.
    pub fn name_agent(&self, name: &str) {
        self.bed.call("agent.rename", json!({"target": self.id, "name": name}));
    }

    #[track_caller]
    pub fn wait_for_name(&self, name: &str) {
        let is_named = || self.row().is_some_and(|row| row["name"] == name);
        self.bed.wait_until(&format!("{} to be named {name}", self.id), is_named);
    }

    /// Waits until its row in the sidebar shows `text`, and returns the whole badge.
    #[track_caller]
    pub fn wait_for_badge(&self, text: &str) -> String {
        let what = format!("{} to have the badge {text:?}", self.id);
        self.bed.wait_for(&what, || self.badge().filter(|badge| badge.contains(text)))
    }

    /// Quits the agent, as a person would.
    #[track_caller]
    pub fn quit(&self) {
        let agent = self.job();
        self.paste("/exit");
        self.wait_for_text("/exit");
        self.press("enter");
        self.bed.wait_until("the agent to quit", || !agent.is_alive());
    }

    /// Types `command`, and waits for the composer of the agent that it starts.
    #[track_caller]
    pub fn start(&self, command: &str) {
        self.enter(command);
        self.wait_for_composer();
    }

    /// Waits until an agent, not a sleeper, is ready for a prompt.
    #[track_caller]
    pub fn wait_for_composer(&self) {
        self.bed.wait_until(&format!("an agent's composer in {}", self.id), || {
            if self.screen().contains("Hooks need review") {
                self.trust_hooks();
            }
            self.has_composer() && !self.will_ask_about_hooks()
        });
    }

    /// The first Codex in a home shows its composer, and a moment later a dialog.
    fn will_ask_about_hooks(&self) -> bool {
        let config = || std::fs::read_to_string(self.bed.home().join(".codex/config.toml"));
        self.bed.is_live()
            && self.info()["agent"] == "codex"
            && !config().is_ok_and(|config| config.contains("trusted_hash"))
    }

    pub fn has_composer(&self) -> bool {
        let Some(kind) = self.info()["agent"].as_str().map(str::to_owned) else { return false };
        !self.has_sleeper() && self.shows_composer(&kind)
    }

    /// By the screen alone, which is sooner than herdr knows the agent.
    pub fn shows_composer(&self, kind: &str) -> bool {
        shows_composer(kind, &self.screen())
    }

    /// Lets Codex run herdr's integration.
    fn trust_hooks(&self) {
        // It ignores keys for a moment after a dialog opens.
        std::thread::sleep(Duration::from_secs(1));
        self.press("down");
        self.press("enter");
        self.bed
            .wait_until("Codex's dialog to close", || !self.screen().contains("Hooks need review"));
    }

    /// Submits a prompt, and returns the turn as the model received it.
    #[track_caller]
    pub fn submit(&self, prompt: &str) -> Turn {
        let before = self.bed.model().turns().len();
        let start: String = prompt.chars().take(30).collect();
        let shown = |screen: String| screen.matches(start.lines().next().unwrap_or("")).count();
        let earlier = shown(self.screen());
        self.paste(prompt);
        self.bed.wait_until("the prompt to show", || shown(self.screen()) > earlier);
        self.press("enter");
        self.bed.wait_for(&format!("the model to receive {prompt:?}"), || {
            let mut new = self.bed.model().turns().into_iter().skip(before);
            new.find(|turn| turn.prompts.last().is_some_and(|last| last.contains(prompt)))
        })
    }

    /// Takes a whole turn: the reply shows, and herdr calls the agent idle or done.
    #[track_caller]
    pub fn say(&self, prompt: &str) -> Turn {
        let turn = self.submit(prompt);
        self.wait_for_text(&format!("REPLY-{}", turn.prompts.len()));
        self.wait_for_activity(&["idle", "done"]);
        turn
    }

    /// Asserts that the agent is, or comes, up with the conversation that began `first turn`.
    #[track_caller]
    pub fn assert_remembers(&self) {
        self.wait_for_state(State::Awake);
        self.wait_for_composer();
        let prompt = format!("turn {}", self.bed.model().turns().len() + 1);
        let turn = self.say(&prompt);
        assert_eq!(turn.prompts[0].trim(), "first turn", "{turn:?}");
    }
}

/// With the plugin.
impl Pane<'_> {
    /// Its entry in `status --json`.
    #[track_caller]
    pub fn status(&self) -> Option<PaneStatus> {
        let here = |pane: &PaneStatus| {
            pane.pane_id.as_str() == self.id
                && !matches!(pane.state, State::Detached | State::Parked)
        };
        self.bed.status().panes.into_iter().find(here)
    }

    #[track_caller]
    pub fn state(&self) -> Option<State> {
        self.status().map(|status| status.state)
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, holds: impl Fn(&PaneStatus) -> bool) -> PaneStatus {
        self.bed.wait_for(&format!("{} to be {what}", self.id), || self.status().filter(&holds))
    }

    #[track_caller]
    pub fn wait_for_state(&self, state: State) -> PaneStatus {
        self.wait_for_status(state.as_str(), |status| status.state == state)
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
        let yields =
            |code: &String| ["on-screen", "pinned", "paused", "kept-by-rule"].contains(&&**code);
        self.wait_for_status("safe to stop", |status| {
            status.state == State::Awake && status.reason_codes.iter().all(yields)
        })
    }

    /// `herdr-hibernate sleep`, once it is safe.
    #[track_caller]
    pub fn sleep(&self) -> PaneStatus {
        self.wait_until_stoppable();
        self.bed.hibernate(&["sleep", &self.id]).exits(0);
        self.wait_for_state(State::Asleep)
    }

    /// `herdr-hibernate wake`.
    #[track_caller]
    pub fn wake(&self) {
        self.bed.hibernate(&["wake", &self.id]).exits(0);
        self.wait_for_composer();
    }

    /// Waits until a sleeper is in front and shows its line, and returns it.
    #[track_caller]
    pub fn wait_for_sleeper(&self) -> Process {
        self.wait_for_state(State::Asleep);
        self.bed.wait_until(&format!("a sleeper in {}", self.id), || {
            self.has_sleeper() && self.screen().contains(SLEEPER_LINES[0])
        });
        self.job()
    }

    /// The folder of its record.
    #[track_caller]
    pub fn record_dir(&self) -> PathBuf {
        let id = self.bed.wait_for("a record", || self.status()?.record_id);
        self.bed.session_dir().join("records").join(id.as_str())
    }
}

/// Whether `screen` has the place where an agent of this kind takes a prompt.
fn shows_composer(kind: &str, screen: &str) -> bool {
    let lines: Vec<&str> = screen.lines().map(str::trim).collect();
    if lines.iter().any(|line| SLEEPER_LINES.iter().any(|start| line.starts_with(start))) {
        return false;
    }
    match kind {
        "claude" => lines.windows(2).any(|two| two[0].ends_with('─') && two[1].starts_with('❯')),
        "codex" => lines.iter().any(|line| line.starts_with('›') && !line.starts_with("› 1.")),
        "opencode" => screen.contains("╹▀"),
        _ => lines.iter().any(|line| line.starts_with(['>', '❯'])),
    }
}
