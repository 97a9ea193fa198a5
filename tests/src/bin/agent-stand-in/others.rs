//! OpenCode as it was measured, and the unproven agents as far as herdr knows them.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::draw::{Decor, Style};
use crate::flags::Flags;
use crate::persona::{Activity, Conversation, Persona, append, home, new_id, report, rows};

/// Their integrations tell herdr what they are doing, so it does not read their screens.
const REPORT_STATE: [&str; 2] = ["opencode", "mastracode"];

pub struct Other {
    kind: String,
    conversation: Conversation,
    /// OpenCode's `build` or `plan`.
    agent: String,
    is_auto: bool,
    /// The agent and the model of the last turn.
    last_turn: Option<(String, String)>,
    reported: Option<&'static str>,
}

/// What herdr's rules for this kind look for, where a spinner is not enough.
fn working_sign(kind: &str) -> &'static str {
    match kind {
        "devin" => "Running tools",
        "droid" => "esc to stop",
        _ => "",
    }
}

fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

impl Other {
    pub fn start(kind: &str, flags: &Flags) -> Result<Self> {
        flags.directory.as_ref().map_or(Ok(()), env::set_current_dir)?;
        let model = flags.value("--model").and_then(|model| model.rsplit('/').next());
        let mut other = Self {
            kind: kind.into(),
            conversation: Conversation {
                model: model.unwrap_or("mock").into(),
                ..Conversation::default()
            },
            agent: "build".into(),
            is_auto: flags.has("--auto"),
            last_turn: None,
            reported: None,
        };
        other.conversation.id = match (&flags.session, flags.value("--agent")) {
            (Some(id), Some(agent)) if kind == "letta" => format!("{id}:{agent}"),
            (Some(id), _) => id.clone(),
            (None, _) => other.new_id(),
        };
        for row in
            rows(&other.store()).iter().filter(|row| row["session"] == *other.conversation.id)
        {
            let text = |key: &str| row[key].as_str().unwrap_or_default().to_owned();
            other.conversation.prompts.push(text("prompt"));
            other.agent = text("agent");
            other.conversation.model = text("model");
            other.last_turn = Some((text("agent"), text("model")));
        }
        ensure!(flags.session.is_none() || other.last_turn.is_some(), "Error: Session not found");
        other.agent = flags.value("--agent").unwrap_or(&other.agent).to_owned();
        Ok(other)
    }

    fn new_id(&self) -> String {
        match self.kind.as_str() {
            "letta" => format!("default:agent-{}", new_id()),
            _ => format!("ses_{}", new_id().replace('-', "")),
        }
    }

    /// One file for all its sessions, as OpenCode's database is.
    fn store(&self) -> PathBuf {
        home().join(format!(".local/share/{0}/{0}.db", self.kind))
    }

    fn session(&self) -> serde_json::Value {
        json!({"agent_session_id": self.conversation.id})
    }

    fn report_session(&self) {
        let mut params = self.session();
        params["session_start_source"] =
            json!(if self.kind == "opencode" { "select" } else { "startup" });
        report("pane.report_agent_session", &self.kind, params);
    }
}

impl Persona for Other {
    fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    fn look(&self, activity: Activity) -> Decor {
        if self.kind != "opencode" {
            let banner = vec![self.kind.clone()];
            return Decor {
                style: Style::Plain,
                banner,
                notice: if activity == Activity::Working { working_sign(&self.kind) } else { "" }
                    .into(),
                footer: String::new(),
            };
        }
        let logo =
            self.last_turn.is_none().then(|| "  █▀▀█ █▀▀█ █▀▀█ █▀▀▄ █▀▀▀ █▀▀█ █▀▀█ █▀▀█".into());
        let ended = |(agent, model): &(String, String)| {
            format!("  ▣  {} · {model} · 1s", capitalised(agent))
        };
        let auto = if self.is_auto { " auto" } else { "" };
        Decor {
            style: Style::OpenCode,
            banner: Vec::from_iter(logo),
            notice: self.last_turn.as_ref().map(ended).unwrap_or_default(),
            footer: format!(
                "{}{auto} · {} mock",
                capitalised(&self.agent),
                self.conversation.model
            ),
        }
    }

    fn ready(&mut self) {
        if self.last_turn.is_some() {
            self.report_session();
        }
    }

    fn begin_turn(&mut self, prompt: &str) -> Result<()> {
        self.conversation.prompts.push(prompt.into());
        let Conversation { id, model, .. } = &self.conversation;
        self.last_turn = Some((self.agent.clone(), model.clone()));
        self.report_session();
        let row = json!({"session": id, "prompt": prompt, "agent": self.agent, "model": model});
        Ok(append(&self.store(), &row)?)
    }

    fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        match name {
            "new" | "clear" => {
                self.conversation.id = self.new_id();
                self.conversation.prompts = Vec::new();
                self.last_turn = None;
            }
            "model" => self.conversation.model = argument.into(),
            _ => {}
        }
        Ok(())
    }

    fn next_mode(&mut self) {
        self.agent = if self.agent == "build" { "plan" } else { "build" }.into();
    }

    fn publish(&mut self, activity: Activity) -> Result<()> {
        let state = match activity {
            Activity::Working => "working",
            Activity::Blocked => "blocked",
            _ => "idle",
        };
        // An integration says nothing at a start, until a turn begins.
        let reports = REPORT_STATE.contains(&&*self.kind)
            && (self.reported.is_some() || activity == Activity::Working);
        if reports && self.reported.replace(state) != Some(state) {
            let mut params = self.session();
            params["state"] = json!(state);
            report("pane.report_agent", &self.kind, params);
        }
        Ok(())
    }
}
