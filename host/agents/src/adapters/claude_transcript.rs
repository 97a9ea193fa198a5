//! Follows a Claude Code transcript for what was set or scheduled in the conversation.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hibernate_protocol::screen::text_only;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::claude_skills::Skill;
use super::cron;
use crate::transcript::{Tail, has_type};
use crate::words::Words;

/// The command that moves the project's root, and the shell tool with it.
const MOVED: &str = "<command-name>/cd<";
/// Turns aside, only a row with one of these in it is worth parsing.
const MARKS: [&str; 8] = [
    "<bash-input>",
    "<command-name>",
    r#""compact_boundary""#,
    "<local-command-stdout>",
    r#""permissionMode""#,
    r#""nextFireAt""#,
    r#""scheduledFor""#,
    r#""session_cron_carry""#,
];

/// A timer fires only between turns, so it may be a little late.
pub const LATENESS: SignedDuration = SignedDuration::from_mins(1);
/// Claude Code puts off each run of a recurring job by up to half an hour.
const JITTER: SignedDuration = SignedDuration::from_mins(31);

/// The settings of this process, which carry over from one conversation to the next.
#[derive(Debug, Default)]
pub struct Settings {
    /// As chosen with `/model`.
    pub chosen_model: Option<String>,
    /// Of the last turn, unless one was chosen since.
    pub used_model: Option<String>,
    pub chosen_effort: Option<String>,
    pub used_effort: Option<String>,
    /// Of the last turn, even if that was an earlier process's.
    pub last_effort: Option<String>,
    pub directories: Vec<String>,
    /// Each built-in command, and when it was last given.
    pub commands: BTreeMap<String, Timestamp>,
    pub skills: BTreeSet<Skill>,
    /// When it last sent a message to another session, or had one.
    pub messaged_at: Option<Timestamp>,
    /// A task of this process has ended. Only the process lists it, and reminds the model of it.
    pub has_ended_task: bool,
    /// The process has written down a prompt or a command.
    pub has_written: bool,
    /// The words after the last `/model`.
    model_argument: String,
    /// The models go by a cloud's own ids, which cannot be told from their names.
    has_foreign_ids: bool,
}

#[derive(Debug, Default)]
pub struct TranscriptState {
    pub tail: Tail,
    pub settings: Settings,
    pub has_turn: bool,
    has_own_turn: bool,
    pub turn_began: Option<Timestamp>,
    /// The permission mode that a resume with no flags would find.
    pub mode: Option<String>,
    /// The transcript's mode was written by this process.
    is_mode_ours: bool,
    /// Where the shell tool of an earlier process was, until this one has a turn.
    pub earlier_directory: Option<PathBuf>,
    /// The time of this process's last reply, and the tokens that the model then held.
    pub context: Option<(Timestamp, u64)>,
    /// A prompt has come since the conversation was last compacted.
    has_prompt: bool,
    /// The conversation was rewound to its very start, which the transcript does not mark for a
    /// resume.
    pub has_restarted: bool,
    /// A `/loop` wake-up.
    pub wake_up: Option<Timestamp>,
    pub crons: BTreeMap<String, Cron>,
    /// The expression of each call to make a cron that has had no answer yet.
    asked: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cron {
    pub id: String,
    cron: String,
    recurring: bool,
    /// Times are JavaScript's milliseconds, and a jittered one has a fraction.
    created_at: f64,
    next_fire_at: Option<f64>,
    max_age_ms: Option<f64>,
    pub created_by_session_id: String,
    /// The cron came over from before a `/clear`, and nothing says that a resume would bring it
    /// back.
    #[serde(skip)]
    pub is_carried: bool,
}

impl Cron {
    /// One in a form that is not understood must still count, so it has no schedule and is due.
    pub fn read(task: &Value) -> Self {
        let id = text(&task["id"]).unwrap_or_default();
        Self::deserialize(task).unwrap_or(Self { id, recurring: true, ..Self::default() })
    }

    /// When the agent must next be running for it. One that is not understood is due now.
    pub fn due(&self, now: Timestamp) -> Option<Timestamp> {
        let at = |ms: f64| Timestamp::from_millisecond(ms as i64).unwrap_or(now);
        let after = |time| cron::next(&self.cron, time, &TimeZone::system()).unwrap_or(now);
        if !self.recurring {
            let due = self.next_fire_at.map_or_else(|| after(at(self.created_at)), at);
            return (due > now - LATENESS).then_some(due);
        }
        let expires = self.max_age_ms.filter(|&age| age > 0.0).map(|age| at(self.created_at + age));
        let due = after(at(self.created_at).max(now - JITTER));
        expires.is_none_or(|expires| expires > now - JITTER).then_some(due)
    }
}

impl TranscriptState {
    /// Starts on another conversation of the same process.
    pub fn start_new_session(&mut self) {
        *self = Self { settings: std::mem::take(&mut self.settings), ..Self::default() };
    }

    /// The permission mode, unless a key has changed it. `given` is the one that the process started in.
    pub fn mode_in_force<'a>(&'a self, given: Option<&'a str>) -> Option<&'a str> {
        if self.is_mode_ours { self.mode.as_deref() } else { given.filter(|_| !self.has_own_turn) }
    }

    /// A setting that was set before `started` is in the process's arguments, or was undone by
    /// them.
    pub fn follow(
        &mut self,
        transcript: &Path,
        started: Timestamp,
        words: &Words,
    ) -> std::io::Result<()> {
        let mut tail = std::mem::take(&mut self.tail);
        let mut last_turn = String::new();
        let mut has_moved = false;
        let result = tail.read_part(transcript, |row| {
            if self.may_matter(row, started, words)
                && let Ok(row) = serde_json::from_str(row)
            {
                self.note(&row, started, words);
            }
            if has_type(row, &words.reply_row) {
                row.clone_into(&mut last_turn);
                has_moved = false;
            }
            has_moved |= row.contains(MOVED);
        });
        if let Ok(row) = serde_json::from_str::<Value>(&last_turn) {
            self.settings.last_effort = text(&row["effort"]);
            let is_earlier = time_of(&row).is_some_and(|time| time < started);
            self.earlier_directory = text(&row["cwd"]).filter(|_| is_earlier).map(PathBuf::from);
        }
        self.earlier_directory.take_if(|_| has_moved);
        self.tail = tail;
        result
    }

    /// Most of a long transcript is earlier turns, of which only the calls about crons still count.
    fn may_matter(&self, row: &str, started: Timestamp, words: &Words) -> bool {
        if !has_type(row, &words.reply_row) {
            return MARKS.iter().any(|mark| row.contains(mark))
                || words.skill_folder.is_in(row)
                || words.message_received.is_in(row)
                || words.task_ended.is_in(row)
                || self.asked.keys().any(|call| row.contains(call));
        }
        let time = row.rsplit_once(r#""timestamp":""#).and_then(|(_, rest)| rest.split('"').next());
        let is_earlier =
            time.and_then(|time| time.parse::<Timestamp>().ok()).is_some_and(|time| time < started);
        !(self.has_turn && is_earlier)
            || words.cron_created.is_in(row)
            || words.cron_deleted.is_in(row)
    }

    fn note(&mut self, row: &Value, started: Timestamp, words: &Words) {
        if row["isSidechain"] == true {
            return;
        }
        let time = time_of(row);
        let is_ours = time.is_none_or(|time| time >= started);
        let content = &row["message"]["content"];
        if let Some(mode) = text(&row["permissionMode"]) {
            self.mode = Some(mode);
            // Of the person's rows, only a prompt has the mode.
            self.turn_began = time.filter(|_| row["type"] == "user").or(self.turn_began);
            self.is_mode_ours = time.map_or(self.is_mode_ours, |time| time >= started);
        }
        if row["subtype"] == "compact_boundary" {
            self.has_prompt = false;
            self.has_restarted = false;
        } else if row["turnOrigin"] == "human" && row["turnPosition"].is_object() {
            let is_first = row["turnPosition"]["promptIndex"] == 1 && row["parentUuid"].is_string();
            self.has_restarted |= is_first && is_ours && self.has_prompt;
            self.has_prompt = true;
        }
        if let Some(time) = time.filter(|_| is_ours) {
            self.note_use(row, time, words);
        }
        match row["type"].as_str() {
            Some(kind) if words.reply_row.is(kind) => {
                self.has_turn = true;
                self.has_own_turn |= is_ours;
                for block in content.as_array().into_iter().flatten() {
                    self.call(block, words);
                }
                self.settings.turn(row, is_ours);
            }
            Some("attachment") if is_ours => self.carry(&row["attachment"]),
            _ => match content.as_str().or(row["content"].as_str()) {
                Some(output) if is_ours => self.settings.command(output, words),
                Some(_) => {}
                None => self.result(&content[0], &row["toolUseResult"], time, is_ours),
            },
        }
    }

    /// Notes the commands, skills, messages and tokens in a row of this process.
    fn note_use(&mut self, row: &Value, time: Timestamp, words: &Words) {
        let settings = &mut self.settings;
        let content = &row["message"]["content"];
        settings.has_written = true;
        if row["subtype"] == "compact_boundary" {
            self.context = None;
        } else if row["type"].as_str().is_some_and(|kind| words.reply_row.is(kind)) {
            let counts = row["message"]["usage"].as_object().into_iter().flatten();
            let tokens = counts
                .filter(|(key, _)| key.ends_with("_tokens"))
                .filter_map(|(_, it)| it.as_u64());
            self.context = Some((time, tokens.fold(0, u64::saturating_add)));
            for call in content.as_array().into_iter().flatten() {
                if call["name"].as_str().is_some_and(|tool| words.message_sent.is(tool)) {
                    settings.messaged_at = Some(time);
                }
                settings.skills.extend(text(&call["input"]["skill"]).map(Skill::Command));
            }
        } else if ["user", "system", "attachment"].iter().any(|kind| row["type"] == *kind) {
            let places =
                [content, &content[0]["text"], &row["content"], &row["attachment"]["prompt"]];
            if let Some(said) = places.into_iter().find_map(Value::as_str) {
                settings.note_said(said, time, words);
            }
        }
    }

    fn call(&mut self, block: &Value, words: &Words) {
        match (block["name"].as_str(), text(&block["id"])) {
            (Some(tool), _) if words.plan_entered.is(tool) => self.mode = Some("plan".into()),
            (Some(tool), Some(call)) if words.cron_created.is(tool) => {
                self.asked.insert(call, text(&block["input"]["cron"]).unwrap_or_default());
            }
            (Some(tool), _) if words.cron_deleted.is(tool) => {
                self.crons.remove(block["input"]["id"].as_str().unwrap_or_default());
            }
            _ => {}
        }
    }

    fn result(&mut self, block: &Value, result: &Value, time: Option<Timestamp>, is_ours: bool) {
        if let Some(due) = result["scheduledFor"].as_f64() {
            self.wake_up = Timestamp::from_millisecond(due as i64).ok().filter(|_| is_ours);
        }
        let asked = self.asked.remove(block["tool_use_id"].as_str().unwrap_or_default());
        let is_made =
            !result["nextFireAt"].is_null() || (asked.is_some() && block["is_error"] != true);
        // A durable one is read from the project's own file.
        if is_made && result["durable"] != true {
            let mut cron = Cron::read(result);
            // An answer in a new form may not say whether it comes again.
            cron.recurring |= result["recurring"].is_null() && result["nextFireAt"].is_null();
            cron.cron = asked.unwrap_or_default();
            cron.created_at = time.unwrap_or_else(Timestamp::now).as_millisecond() as f64;
            self.crons.insert(cron.id.clone(), cron);
        }
    }

    fn carry(&mut self, attachment: &Value) {
        let lists =
            ["tasks", "otherArmed"].into_iter().filter_map(|key| attachment[key].as_array());
        for cron in lists.flatten().map(Cron::read) {
            self.crons.entry(cron.id.clone()).or_insert(Cron { is_carried: true, ..cron });
        }
    }
}

fn time_of(row: &Value) -> Option<Timestamp> {
    row["timestamp"].as_str()?.parse().ok()
}

impl Settings {
    fn note_said(&mut self, said: &str, time: Timestamp, words: &Words) {
        let command = between(said, "<command-name>/", "<").map(str::to_owned);
        // The row of a command that is a prompt starts with its message, and a built-in's with its name.
        if said.starts_with("<command-name>") {
            self.commands.extend(command.map(|name| (name, time)));
        } else if said.starts_with("<command-message>") {
            self.skills.extend(command.map(Skill::Command));
        } else if let Some(rest) = words.skill_folder.strip_from(said) {
            self.skills.extend(rest.lines().next().map(|folder| Skill::Folder(folder.into())));
        } else if words.message_received.is_in(said) {
            self.messaged_at = Some(time);
        } else if words.task_ended.is_in(said) {
            self.has_ended_task = true;
        }
    }

    fn turn(&mut self, row: &Value, is_ours: bool) {
        let model = text(&row["requestedModel"]).or_else(|| text(&row["message"]["model"]));
        // Errors are written as turns of the model `<synthetic>`.
        let Some(model) = model.filter(|model| !model.starts_with('<')) else { return };
        self.has_foreign_ids = !model.starts_with("claude-") || model.contains('@');
        if is_ours {
            self.used_model = Some(model);
            self.used_effort = text(&row["effort"]);
        }
    }

    fn command(&mut self, output: &str, words: &Words) {
        if output.starts_with("<command-name>/model") {
            self.model_argument =
                between(output, "<command-args>", "<").unwrap_or_default().trim().into();
        }
        let Some(output) = output.strip_prefix("<local-command-stdout>") else { return };
        let output = &text_only(output.lines().next().unwrap_or_default());
        if let Some(name) = words.model_set.strip_from(output) {
            let typed =
                Some(std::mem::take(&mut self.model_argument)).filter(|typed| !typed.is_empty());
            self.chosen_model = typed.or_else(|| self.model_named(name));
            self.used_model = None;
        }
        if let Some(added) = words.directory_added.iter().find_map(|end| between(output, " ", end))
            && let added = added.trim_matches('`')
            // The words of a refusal end in the same way.
            && Path::new(added).is_absolute()
        {
            self.directories.push(added.to_owned());
        }
        let level = words.effort_set.strip_from(output).map(first_word);
        if let Some(level) = level
            .or_else(|| effort_in(output).filter(|_| words.model_set.strip_from(output).is_some()))
        {
            self.chosen_effort = Some(level.to_owned());
            self.used_effort = None;
        }
    }

    /// The value of `--model` for a name such as `Opus 5.6 (1M context)`.
    pub fn model_named(&self, name: &str) -> Option<String> {
        let words: Vec<_> =
            name.split([' ', '`', '(', ')', '<']).filter(|word| !word.is_empty()).collect();
        let is_version = |word: &str| word.chars().all(|c| c.is_ascii_digit() || c == '.');
        let Some([family, version]) = words.array_windows().find(|[_, word]| is_version(word))
        else {
            return words.first().map(|name| name.replace("Default", "default"));
        };
        let family = family.to_lowercase();
        let context = if name.contains("1M context") { "[1m]" } else { "" };
        Some(match self.has_foreign_ids {
            true => format!("{family}{context}"),
            false => format!("claude-{family}-{}{context}", version.replace('.', "-")),
        })
    }
}

/// The level in `Opus 5.6 with high effort`.
pub fn effort_in(text: &str) -> Option<&str> {
    between(text, " with ", " effort")
        .map(|level| level.trim_matches('`'))
        .filter(|level| !level.contains(' '))
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or_default()
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn words() -> Words {
        crate::profile::load_one("/nonexistent".as_ref(), &"claude".into()).unwrap().words
    }

    fn at(time: &str) -> Timestamp {
        format!("2026-12-25T{time}:00Z").parse().unwrap()
    }

    /// The state that a process which started at noon reads from these rows.
    fn state(rows: &[(&str, Value)]) -> TranscriptState {
        let dated = |(time, row): &(&str, Value)| {
            let mut row = row.clone();
            row["timestamp"] = json!(at(time));
            format!("{row}\n")
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, rows.iter().map(dated).collect::<String>()).unwrap();
        let mut state = TranscriptState::default();
        state.follow(file.path(), at("12:00"), &words()).unwrap();
        state
    }

    fn output(text: &str) -> Value {
        let content = format!("<local-command-stdout>{text}</local-command-stdout>");
        json!({"type": "user", "message": {"content": content}})
    }

    fn turn(model: &str, block: Value) -> Value {
        json!({"type": "assistant", "message": {"model": model, "content": [block]}})
    }

    #[test]
    fn a_model_from_the_picker_is_named_as_the_flag_takes_it() {
        let picked = output("Set model to \x1b[1mOpus 5.6 (1M context)\x1b[22m with max effort");
        let settings = state(&[("12:01", picked.clone())]).settings;
        assert_eq!(settings.chosen_model.unwrap(), "claude-opus-5-6[1m]");
        assert_eq!(settings.chosen_effort.unwrap(), "max");

        let cloud = turn("us.anthropic.claude-haiku-5-5-v1:0", json!({}));
        let settings = state(&[("12:01", cloud), ("12:02", picked)]).settings;
        assert_eq!(settings.chosen_model.unwrap(), "opus[1m]");
    }

    #[test]
    fn an_earlier_process_leaves_its_crons_but_not_its_settings_or_wake_ups() {
        let create = json!({"name": "CronCreate", "id": "call", "input": {"cron": "* * * * *"}});
        let made = json!({
            "message": {"content": [{"tool_use_id": "call"}]},
            "toolUseResult": {"id": "job", "recurring": true, "nextFireAt": 1.5},
        });
        let wake_up = json!({"toolUseResult": {"scheduledFor": at("13:00").as_millisecond()}});
        let state = state(&[
            ("11:00", turn("claude-haiku-5-5", json!({}))),
            ("11:01", turn("claude-haiku-5-5", create)),
            ("11:01", made),
            ("11:02", wake_up),
            ("11:03", output("Set model to `Sonnet 5.6`")),
        ]);
        assert_eq!(state.crons["job"].next_fire_at, Some(1.5));
        assert_eq!(state.crons["job"].cron, "* * * * *");
        assert_eq!((state.wake_up, state.settings.chosen_model), (None, None));
    }

    #[test]
    fn a_first_prompt_that_is_linked_to_an_earlier_one_is_a_rewind_until_a_compaction() {
        let prompt = |index: u32| json!({"permissionMode": "plan", "parentUuid": "a", "turnOrigin": "human", "turnPosition": {"promptIndex": index}});
        let mut rows = vec![("12:01", prompt(1)), ("12:02", prompt(2))];
        assert!(!state(&rows).has_restarted);
        rows.extend([("12:03", prompt(1)), ("12:04", prompt(2))]);
        assert!(state(&rows).has_restarted);
        rows.extend([("12:05", json!({"subtype": "compact_boundary"})), ("12:06", prompt(1))]);
        assert!(!state(&rows).has_restarted);
    }

    #[test]
    fn only_the_tasks_of_this_process_are_its_to_lose() {
        let news = json!({ "type": "user", "message": { "content": "<task-notification>\n" } });
        assert!(state(&[("12:01", news.clone())]).settings.has_ended_task);
        assert!(!state(&[("11:59", news)]).settings.has_ended_task);
    }

    #[test]
    fn a_directory_that_was_left_by_cd_is_not_lost() {
        let turn = ("11:00", json!({ "type": "assistant", "cwd": "/old" }));
        let cd =
            json!({ "type": "user", "message": { "content": "<command-name>/cd</command-name>" } });
        assert_eq!(state(&[turn.clone(), ("11:01", cd.clone())]).earlier_directory, None);
        assert_eq!(state(&[("10:59", cd), turn]).earlier_directory, Some("/old".into()));
    }

    #[test]
    fn a_folder_that_was_not_added_is_no_argument() {
        let said = |start| ("12:01", output(&format!("{start} as a working directory")));
        let rows = ["Did not add /a", "/b is already added", "Added /c d"].map(said);
        assert_eq!(state(&rows).settings.directories, ["/c d"]);
    }

    #[test]
    fn a_cron_stays_due_for_as_long_as_it_may_be_put_off() {
        let often = Cron { cron: "* * * * *".into(), recurring: true, ..Cron::default() };
        assert_eq!(often.due(at("12:00")), Some(at("11:30")));
        assert_eq!(Cron { max_age_ms: Some(1.0), ..often }.due(at("12:00")), None);

        let odd = Cron::read(&json!({"nextFireAt": "soon"}));
        assert_eq!(odd.due(at("12:00")), Some(at("12:00")));

        let once =
            Cron { next_fire_at: Some(at("12:00").as_millisecond() as f64), ..Cron::default() };
        assert_eq!([once.due(at("12:00")), once.due(at("12:02"))], [Some(at("12:00")), None]);
    }
}
