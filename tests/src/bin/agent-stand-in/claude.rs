//! Claude Code: its transcript, its file for each process, its modes and its timers.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use hibernate_tests::process::Process;
use serde_json::{Value, json};

use crate::draw::{Decor, Style};
use crate::flags::Flags;
use crate::persona::{
    Activity, Conversation, Persona, append, files, folder, new_id, now, report, rows, write,
};

/// In the order of Shift-Tab.
const MODES: [(&str, &str); 5] = [
    ("default", "⏸ manual mode on · ? for shortcuts"),
    ("acceptEdits", "⏵⏵ accept edits on (shift+tab to cycle)"),
    ("plan", "⏸ plan mode on (shift+tab to cycle)"),
    ("bypassPermissions", "⏵⏵ bypass permissions on (shift+tab to cycle)"),
    ("auto", "⏵⏵ auto mode on (shift+tab to cycle)"),
];
const BYPASS: usize = 3;
const AUTO: usize = 4;

/// The alias, the id and the name of each model.
const MODELS: [[&str; 3]; 3] = [
    ["opus", "claude-opus-5-6", "Opus 5.6"],
    ["sonnet", "claude-sonnet-5-6", "Sonnet 5.6"],
    ["haiku", "claude-haiku-5-5", "Haiku 5.5"],
];

fn model(asked: &str) -> [&str; 3] {
    MODELS.into_iter().find(|names| names.contains(&asked)).unwrap_or([asked; 3])
}

pub struct Claude {
    home: PathBuf,
    transcript: PathBuf,
    conversation: Conversation,
    mode: usize,
    may_bypass: bool,
    effort: String,
    is_remote: bool,
    prompted_at: Option<i64>,
    /// It waits for a usage limit to reset.
    is_limited: bool,
    /// Where its shell tool is.
    directory: PathBuf,
    started: u64,
}

impl Claude {
    pub fn start(flags: &Flags) -> Result<Self> {
        if let Some(name) = flags.value("--worktree") {
            let worktree = PathBuf::from(".claude/worktrees").join(name);
            write(&worktree.join(".git"), "gitdir: ../../../.git/worktrees/it")?;
            env::set_current_dir(worktree)?;
        }
        let mut claude = Self {
            home: folder("CLAUDE_CONFIG_DIR", ".claude"),
            transcript: PathBuf::new(),
            conversation: Conversation::default(),
            mode: AUTO,
            may_bypass: flags.has("--dangerously-skip-permissions")
                || flags.has("--allow-dangerously-skip-permissions"),
            effort: flags.value("--effort").unwrap_or("medium").into(),
            is_remote: flags.has("--remote-control"),
            prompted_at: None,
            is_limited: false,
            directory: std::env::current_dir()?,
            started: now().as_millis() as u64,
        };
        claude.begin(flags.value("--session-id").map_or_else(new_id, str::to_owned))?;
        let mut saved = files(&claude.home.join("projects"));
        saved.sort_by_key(|file| file.metadata().and_then(|found| found.modified()).ok());
        if let Some(id) = &flags.session {
            let is_it =
                |file: &PathBuf| file.ends_with(format!("{id}.jsonl")) && !rows(file).is_empty();
            let missing = format!("No conversation found with session ID: {id}");
            claude.load(saved.into_iter().find(is_it).context(missing)?);
        } else if flags.has("--continue") {
            claude.load(saved.pop().context("No conversation found to continue")?);
        }

        let earlier = Some(claude.conversation.model.as_str()).filter(|model| !model.is_empty());
        claude.conversation.model =
            model(flags.value("--model").or(earlier).unwrap_or("opus"))[1].into();
        let asked =
            MODES.iter().position(|(mode, _)| flags.value("--permission-mode") == Some(mode));
        let skips = flags.has("--dangerously-skip-permissions").then_some(BYPASS);
        claude.mode = skips.or(asked).unwrap_or(claude.mode);
        Ok(claude)
    }

    fn begin(&mut self, id: String) -> Result<()> {
        let slug = env::current_dir()?
            .to_string_lossy()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        self.transcript = self.home.join(format!("projects/{slug}/{id}.jsonl"));
        self.conversation.id = id;
        self.conversation.prompts = Vec::new();
        Ok(())
    }

    /// It finds the model and the mode of the last turn, but never bypass.
    fn load(&mut self, transcript: PathBuf) {
        for row in rows(&transcript) {
            if let Some(mode) = MODES.iter().position(|(mode, _)| row["permissionMode"] == *mode) {
                self.mode = if mode == BYPASS { AUTO } else { mode };
                self.conversation
                    .prompts
                    .extend(row["message"]["content"].as_str().map(str::to_owned));
            }
            if let Some(model) = row["requestedModel"].as_str() {
                self.conversation.model = model.into();
            }
        }
        self.conversation.id = transcript.file_stem().unwrap_or_default().display().to_string();
        self.transcript = transcript;
    }

    fn note(&self, mut row: Value) -> Result<()> {
        row["timestamp"] = json!(jiff::Timestamp::now());
        row["sessionId"] = json!(self.conversation.id);
        row["cwd"] = json!(self.directory.to_string_lossy());
        if env::var_os("CLAUDE_CODE_SKIP_PROMPT_HISTORY").is_none() {
            append(&self.transcript, &row)?;
        } else if let Ok(file) = std::fs::File::open(&self.transcript) {
            file.set_modified(std::time::SystemTime::now())?;
        }
        Ok(())
    }

    fn note_command(&self, name: &str, argument: &str, output: &str) -> Result<()> {
        let command = format!(
            "<command-name>/{name}</command-name>\n<command-args>{argument}</command-args>"
        );
        let output = format!("<local-command-stdout>{output}</local-command-stdout>");
        [command, output]
            .iter()
            .try_for_each(|text| self.note(json!({"type": "user", "message": {"content": text}})))
    }

    fn note_answer(&self, block: Value) -> Result<()> {
        let model = &self.conversation.model;
        self.note(json!({
                    "type": "assistant", "requestedModel": model, "effort": self.effort,
                    "message": {
        "model": model, "content": [block],
        "usage": {"cache_read_input_tokens": crate::number("STAND_IN_TOKENS")},
        },
                }))
    }

    fn report(&self, source: &str) {
        let params =
            json!({"agent_session_id": self.conversation.id, "session_start_source": source});
        report("pane.report_agent_session", "claude", params);
    }

    fn card(&self) -> PathBuf {
        self.home.join(format!("sessions/{}.json", std::process::id()))
    }
}

/// The next time with this minute and hour, in milliseconds. Other fields are not read.
/// A test that cannot wait for a whole minute gives the time itself, as `at`.
fn next_fire(cron: &Value) -> Result<i64> {
    let cron = cron.as_str().unwrap_or_default();
    let fields: Vec<_> = cron.split(' ').map(|field| field.parse::<i8>().ok()).collect();
    let first = now().as_secs() as i64 / 60 + 1;
    let is_due = |minute: &i64| {
        jiff::Timestamp::from_second(minute * 60).is_ok_and(|time| {
            let time = jiff::tz::TimeZone::system().to_datetime(time);
            let mut pairs = [time.minute(), time.hour()].into_iter().zip(&fields);
            pairs.all(|(has, wants)| wants.is_none_or(|wants| wants == has))
        })
    };
    Ok((first..first + 1500).find(is_due).context("no such time")? * 60_000)
}

impl Persona for Claude {
    fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    fn look(&self, activity: Activity) -> Decor {
        let name = model(&self.conversation.model)[2];
        let tasks = if activity == Activity::Shell { " · 1 background task" } else { "" };
        let limit = if self.is_limited { "Continuing shortly · esc to cancel\r\n  " } else { "" };
        Decor {
            style: Style::Claude,
            banner: vec![
                " ▐▛███▛█   Claude Code v2.1.358".into(),
                format!("▝▜██████▀  {name} with {} effort · API Usage Billing", self.effort),
            ],
            notice: String::new(),
            footer: format!("{limit}{}{tasks}", MODES[self.mode].1),
        }
    }

    fn ready(&mut self) {
        self.report(if self.transcript.exists() { "resume" } else { "startup" });
    }

    fn begin_turn(&mut self, prompt: &str) -> Result<()> {
        self.prompted_at = Some(jiff::Timestamp::now().as_millisecond());
        self.conversation.prompts.push(prompt.into());
        self.is_limited = prompt == "LIMIT";
        self.note(json!({"type": "user", "message": {"content": prompt}, "permissionMode": MODES[self.mode].0}))
    }

    fn end_turn(&mut self) -> Result<()> {
        let text = format!("REPLY-{}", self.conversation.prompts.len());
        self.note_answer(json!({"type": "text", "text": text}))
    }

    fn call(&mut self, tool: &str, input: &Value) -> Result<()> {
        let call = new_id();
        let id = format!("{:08x}", fastrand::u32(..));
        let time = now().as_millis() as i64;
        self.note_answer(json!({"type": "tool_use", "id": call, "name": tool, "input": input}))?;
        self.directory.extend(input["command"].as_str().and_then(|line| line.strip_prefix("cd ")));
        let is_durable = input["durable"] == true;
        let result = match tool {
            "CronCreate" => json!({
                "id": id, "recurring": input["recurring"] != false, "durable": is_durable,
                "nextFireAt": input["at"].as_i64().map_or_else(|| next_fire(&input["cron"]), Ok)? as f64 + 0.5,
            }),
            "ScheduleWakeup" => {
                json!({"scheduledFor": input["delaySeconds"].as_i64().map_or(0, |delay| time + delay * 1000)})
            }
            _ => json!({"id": input["id"]}),
        };
        if is_durable {
            let task = json!({
                "id": id, "cron": input["cron"], "recurring": result["recurring"],
                "createdAt": time, "createdBySessionId": self.conversation.id,
            });
            write(".claude/scheduled_tasks.json".as_ref(), json!({"tasks": [task]}).to_string())?;
        }
        let block = json!({"type": "tool_result", "tool_use_id": call});
        self.note(json!({"type": "user", "message": {"content": [block]}, "toolUseResult": result}))
    }

    fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        let output = match name {
            "clear" | "new" => {
                self.begin(new_id())?;
                self.report("clear");
                String::new()
            }
            "model" => {
                self.conversation.model = model(argument)[1].into();
                format!("Set model to `{}` and saved as your default", model(argument)[2])
            }
            "effort" => {
                self.effort = argument.into();
                format!("Set effort level to {argument} (saved as your default)")
            }
            "add-dir" => {
                format!("Added \x1b[1m{argument}\x1b[22m as a working directory for this session")
            }
            "remote-control" => {
                self.is_remote ^= true;
                String::new()
            }
            "rewind" => {
                self.conversation.prompts.pop();
                return Ok(());
            }
            _ if self.home.join("skills").join(name).is_dir() => {
                let text = format!(
                    "Base directory for this skill: {}/skills/{name}\n",
                    self.home.display()
                );
                self.note(json!({"type": "user", "isMeta": true, "message": {"content": [{"text": text}]}}))?;
                return self.end_turn();
            }
            _ => return Ok(()),
        };
        self.note_command(name, argument, &output)
    }

    fn next_mode(&mut self) {
        self.mode = (self.mode + 1) % MODES.len();
        if self.mode == BYPASS && !self.may_bypass {
            self.next_mode();
        }
    }

    fn publish(&mut self, activity: Activity) -> Result<()> {
        let status = match activity {
            Activity::Idle => "idle",
            Activity::Working | Activity::Subagent => "busy",
            Activity::Blocked => "waiting",
            Activity::Shell => "shell",
        };
        let started = Process::of(std::process::id()).map(|own| own.started.to_string());
        let name = env::var("CLAUDE_CODE_SESSION_NAME")
            .unwrap_or(format!("project-{}", std::process::id()));
        let card = json!({
            "pid": std::process::id(), "sessionId": self.conversation.id, "status": status,
            "startedAt": self.started, "procStart": started, "promptedAt": self.prompted_at,
            "name": name, "bridgeSessionId": self.is_remote.then_some("bridge"),
        });
        Ok(write(&self.card(), card.to_string())?)
    }

    fn exit(&mut self) -> bool {
        let _ = fs::remove_file(self.card());
        let settings = fs::read_to_string(self.home.join("settings.json")).unwrap_or_default();
        let settings: Value = settings.parse().unwrap_or_default();
        if let Some(hook) = settings["hooks"]["SessionEnd"][0]["hooks"][0]["command"].as_str() {
            let _ = std::process::Command::new("sh").args(["-c", hook]).status();
        }
        true
    }
}
