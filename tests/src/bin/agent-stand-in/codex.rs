//! Codex: its threads, their locks and rollouts, and the daemon that all its panes share.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use hibernate_tests::process::{self, Process};
use serde_json::{Value, json};

use crate::draw::{Decor, Style};
use crate::flags::Flags;
use crate::persona::{
    Activity, Conversation, Persona, append, files, folder, new_id, report, rows, write,
};

const FULL_ACCESS: &str = "danger-full-access";

fn home() -> PathBuf {
    folder("CODEX_HOME", ".codex")
}

/// The shared daemon. It unloads the threads of panes that have gone: really, after a minute.
pub fn serve() -> Result<()> {
    while home().exists() {
        thread::sleep(Duration::from_secs(3));
        for lock in files(&home().join("thread-writer-locks")) {
            let owner = fs::read_to_string(&lock).ok().and_then(|pid| pid.parse().ok());
            if owner.is_some_and(|pid| Process::of(pid).is_none()) {
                fs::remove_file(lock)?;
            }
        }
    }
    Ok(())
}

/// Starts the daemon, as a child, unless it runs. Returns the pane whose environment it has.
fn join_daemon() -> Result<Value> {
    let file = home().join("app-server-daemon/daemon.pid");
    let is_alive =
        |row: &Value| row["pid"].as_u64().and_then(|pid| Process::of(pid as u32)).is_some();
    if !rows(&file).iter().any(is_alive) {
        let mut daemon = process::in_own_session(env::args_os().next().unwrap_or_default());
        daemon.args(["app-server", "--managed-daemon"]);
        let daemon =
            daemon.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        write(
            &file,
            json!({"pid": daemon.id(), "pane": env::var("HERDR_PANE_ID").ok()}).to_string(),
        )?;
    }
    Ok(rows(&file).pop().unwrap_or_default()["pane"].take())
}

pub struct Codex {
    conversation: Conversation,
    rollout: PathBuf,
    sandbox: String,
    approval: String,
    is_planning: bool,
    /// The pane that the daemon reports to, or `None` with `--no-daemon`.
    daemon_pane: Option<Value>,
    locks: Vec<(PathBuf, Option<File>)>,
}

impl Codex {
    pub fn start(flags: &Flags) -> Result<Self> {
        let mut codex = Self {
            conversation: Conversation { model: "mock".into(), ..Conversation::default() },
            rollout: PathBuf::new(),
            sandbox: "workspace-write".into(),
            approval: "on-request".into(),
            is_planning: false,
            daemon_pane: (!flags.has("--no-daemon")).then(join_daemon).transpose()?,
            locks: Vec::new(),
        };
        codex.open(flags.session.clone().unwrap_or_else(new_id))?;
        if let Some(id) = &flags.session {
            let is_it = |file: &PathBuf| file.to_string_lossy().ends_with(&format!("{id}.jsonl"));
            let found = files(&home().join("sessions")).into_iter().find(is_it);
            codex.load(
                found.with_context(|| format!("ERROR: No saved session found with ID {id}"))?,
            );
        }
        if flags.has("--dangerously-bypass-approvals-and-sandbox") {
            codex.sandbox = FULL_ACCESS.into();
            codex.approval = "never".into();
        }
        let settings = [
            ("--model", &mut codex.conversation.model),
            ("--sandbox", &mut codex.sandbox),
            ("--ask-for-approval", &mut codex.approval),
        ];
        for (flag, setting) in settings {
            *setting = flags.value(flag).unwrap_or(setting).to_owned();
        }
        Ok(codex)
    }

    fn open(&mut self, id: String) -> Result<()> {
        let lock = home().join(format!("thread-writer-locks/{id}.lock"));
        write(&lock, std::process::id().to_string())?;
        write(&home().join("tui-thread-reference-capabilities").join(&id), "")?;
        let held = self.daemon_pane.is_none().then(|| File::open(&lock)).transpose()?;
        self.locks.push((lock, held));
        let name = jiff::Timestamp::now().strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
        self.rollout = home().join(format!("{name}-{id}.jsonl"));
        self.conversation.id = id;
        self.conversation.prompts = Vec::new();
        Ok(())
    }

    fn load(&mut self, rollout: PathBuf) {
        for row in rows(&rollout) {
            let settings = &row["payload"]["thread_settings"];
            let payload = &row["payload"];
            let item = Some(&payload["item"]).filter(|item| item["type"] == "UserMessage");
            let prompt = item.and_then(|item| item["content"][0]["text"].as_str());
            self.conversation.prompts.extend(prompt.map(str::to_owned));
            if let (Some(model), Some(sandbox), Some(approval)) = (
                settings["model"].as_str(),
                settings["sandbox_policy"]["type"].as_str(),
                settings["approval_policy"].as_str(),
            ) {
                self.conversation.model = model.into();
                self.sandbox = sandbox.into();
                self.approval = approval.into();
                self.is_planning = settings["collaboration_mode"]["mode"] == "plan";
            }
        }
        self.rollout = rollout;
    }

    /// The real rows have their type first, where `serde_json` would sort it last.
    fn note(&self, kind: &str, key: &str, value: Value) -> Result<()> {
        use std::io::Write;
        self.rollout.parent().map_or(Ok(()), fs::create_dir_all)?;
        let time = jiff::Timestamp::now();
        let row = format!(
            r#"{{"timestamp":"{time}","type":"event_msg","payload":{{"type":"{kind}","{key}":{value}}}}}"#
        );
        Ok(File::options()
            .create(true)
            .append(true)
            .open(&self.rollout)?
            .write_all((row + "\n").as_bytes())?)
    }

    fn note_message(&self, kind: &str, text: &str) -> Result<()> {
        self.note("item_completed", "item", json!({"type": kind, "content": [{"text": text}]}))
    }

    fn note_settings(&self) -> Result<()> {
        let access = if self.sandbox == "read-only" { "read" } else { "write" };
        let kind = if self.sandbox == FULL_ACCESS { "disabled" } else { "managed" };
        let settings = json!({
            "model": self.conversation.model, "approval_policy": self.approval,
            "collaboration_mode": {"mode": if self.is_planning { "plan" } else { "default" }},
            "sandbox_policy": {"type": self.sandbox},
            "permission_profile": {"type": kind, "file_system": {"entries": [{"access": access}]}},
        });
        self.note("thread_settings_applied", "thread_settings", settings)
    }

    fn name(&self) -> Option<String> {
        let index = rows(&home().join("session_index.jsonl"));
        let row = index.iter().rfind(|row| row["id"] == *self.conversation.id)?;
        row["thread_name"].as_str().map(str::to_owned)
    }

    fn rename(&self, name: &str) -> Result<()> {
        let name: String = name.lines().next().unwrap_or_default().chars().take(30).collect();
        let row = json!({"id": self.conversation.id, "thread_name": name.trim()});
        Ok(append(&home().join("session_index.jsonl"), &row)?)
    }
}

impl Persona for Codex {
    fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    fn look(&self, activity: Activity) -> Decor {
        let name = self.name().map(|name| format!(" · {name}")).unwrap_or_default();
        let hint =
            if self.is_planning { "Plan mode (shift+tab to cycle)" } else { "? for shortcuts" };
        let running = "  1 background terminal running · /ps to view · /stop to close";
        Decor {
            style: Style::Codex,
            banner: vec!["  >_ OpenAI Codex (v0.177.3)".into()],
            notice: if activity == Activity::Shell { running.into() } else { String::new() },
            footer: format!("{} default · project{name}\r\n  {hint}", self.conversation.model),
        }
    }

    fn begin_turn(&mut self, prompt: &str) -> Result<()> {
        if self.conversation.prompts.is_empty() {
            self.rename(prompt)?;
        }
        self.conversation.prompts.push(prompt.into());
        let params = json!({"agent_session_id": self.conversation.id, "pane_id": self.daemon_pane, "session_start_source": "startup"});
        report("pane.report_agent_session", "codex", params);
        self.note("task_started", "turn_id", json!(new_id()))?;
        self.note_settings()?;
        self.note_message("UserMessage", prompt)
    }

    fn end_turn(&mut self) -> Result<()> {
        self.note_message("AgentMessage", &format!("REPLY-{}", self.conversation.prompts.len()))?;
        self.note("task_complete", "last_agent_message", json!("REPLY"))
    }

    fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        match name {
            "new" | "clear" => return self.open(new_id()),
            "rename" => return self.rename(argument),
            "model" => self.conversation.model = argument.into(),
            // The real one opens a menu, whose last entry this is.
            "permissions" => {
                self.sandbox = "read-only".into();
                self.approval = "on-request".into();
            }
            _ => return Ok(()),
        }
        self.note_settings()
    }

    fn next_mode(&mut self) {
        self.is_planning ^= true;
        let _ = self.note_settings();
    }

    fn exit(&mut self) -> bool {
        for (lock, _) in self.locks.iter().filter(|(_, held)| held.is_some()) {
            let _ = fs::remove_file(lock);
        }
        false
    }
}
