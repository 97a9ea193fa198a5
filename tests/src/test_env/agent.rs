//! What a person does with the agent in a pane.

use std::time::{Duration, Instant};

use hibernate_protocol::panes_view::State;
use serde_json::json;

use super::Pane;
use super::pane::SLEEPER_LINES;
use crate::model::Turn;

impl Pane<'_> {
    /// `herdr agent rename`.
    pub fn name_agent(&self, name: &str) {
        self.env.call("agent.rename", json!({"target": self.id, "name": name}));
    }

    #[track_caller]
    pub fn wait_for_name(&self, name: &str) {
        let is_named = || self.row().is_some_and(|row| row["name"] == name);
        self.env.wait_until(&format!("{} to be named {name}", self.id), is_named);
    }

    /// Waits until its row in the sidebar shows `text`, and returns the whole badge.
    #[track_caller]
    pub fn wait_for_badge(&self, text: &str) -> String {
        let what = format!("{} to have the badge {text:?}", self.id);
        self.env.wait_for(&what, || self.badge().filter(|badge| badge.contains(text)))
    }

    /// `herdr agent prompt`, once herdr takes one.
    #[track_caller]
    pub fn prompt(&self, text: &str) {
        let params = json!({"target": self.id, "text": text});
        let is_taken = || self.env.herdr().try_call("agent.prompt", params.clone()).is_ok();
        self.env.wait_until(&format!("herdr to take a prompt for {}", self.id), is_taken);
    }

    /// Quits the agent, as a person would.
    #[track_caller]
    pub fn quit(&self) {
        let agent = self.job();
        self.paste("/exit");
        self.wait_for_text("/exit");
        self.press("enter");
        self.env.wait_until("the agent to quit", || !agent.is_alive());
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
        self.env.wait_until(&format!("an agent's composer in {}", self.id), || {
            if self.screen().contains("Hooks need review") {
                self.trust_hooks();
            }
            self.has_composer() && !self.will_ask_about_hooks()
        });
    }

    /// The first Codex in a home shows its composer, and a moment later a dialog.
    fn will_ask_about_hooks(&self) -> bool {
        let config = || std::fs::read_to_string(self.env.home().join(".codex/config.toml"));
        self.env.is_live()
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
        self.env
            .wait_until("Codex's dialog to close", || !self.screen().contains("Hooks need review"));
    }

    /// Submits a prompt, and returns the turn as the model received it.
    #[track_caller]
    pub fn submit(&self, prompt: &str) -> Turn {
        let before = self.env.model().turns().len();
        let start: String = prompt.chars().take(30).collect();
        let shown = |screen: String| screen.matches(start.lines().next().unwrap_or("")).count();
        let earlier = shown(self.screen());
        self.paste(prompt);
        self.env.wait_until("the prompt to show", || shown(self.screen()) > earlier);
        self.press("enter");
        let mut pressed = Instant::now();
        self.env.wait_for(&format!("the model to receive {prompt:?}"), || {
            let mut new = self.env.model().turns().into_iter().skip(before);
            let turn =
                new.find(|turn| turn.prompts.last().is_some_and(|last| last.contains(prompt)));
            // Real Codex drops an Enter that comes while it is opening a thread.
            if turn.is_none() && self.env.is_live() && pressed.elapsed() > Duration::from_secs(10) {
                self.press("enter");
                pressed = Instant::now();
            }
            turn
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
        let prompt = format!("turn {}", self.env.model().turns().len() + 1);
        let turn = self.say(&prompt);
        assert_eq!(turn.prompts[0].trim(), "first turn", "{turn:?}");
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
