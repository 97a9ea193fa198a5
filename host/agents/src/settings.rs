//! `[settings]` in a profile: flags whose value can be changed in the conversation, as a model can.

use std::collections::BTreeMap;
use std::path::Path;

use hibernate_protocol::SessionId;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::pattern::{FilePattern, Pattern};
use crate::transcript::{self, Tail};

/// Where the value of one flag is read.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// In a status line, as the first group, in lowercase.
    shown: Option<Pattern>,
    /// In a status line, as the first group: a part of the value. A flag that lacks it has lapsed.
    abridged: Option<Pattern>,
    /// Text in each row of the transcript that has it.
    row: Option<String>,
    /// JSON pointers to its parts in such a row. They are joined with slashes.
    #[serde(default)]
    parts: Vec<String>,
    /// The flags that the value makes needless.
    #[serde(default)]
    replaces: Vec<String>,
}

/// An entry of `[variables]`: a value that keeps a resume from adding what the session lacks.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    value: String,
    file: FilePattern,
    /// Text in that file that shows that the session has it.
    unless: String,
}

impl Switch {
    pub fn value_for(&self, home: &Path, session: &SessionId) -> Option<String> {
        let text = transcript::read_text(&self.file.find(home, Some(session)).pop()?).ok()?;
        (!text.contains(&self.unless)).then(|| self.value.clone())
    }
}

/// The last value of each flag in one agent process.
#[derive(Debug, Default)]
pub struct Values {
    tail: Tail,
    by_flag: BTreeMap<String, String>,
    abridged: BTreeMap<String, String>,
}

impl Values {
    pub fn is_behind(&self) -> bool {
        self.tail.is_behind()
    }

    /// Reads the values. A row from before `started` has been overruled by the arguments.
    pub fn read(
        &mut self,
        sources: &BTreeMap<String, Source>,
        labels: &[String],
        transcript: Option<&Path>,
        started: Timestamp,
    ) {
        let Self { tail, by_flag, abridged } = self;
        let has_rows = sources.values().any(|source| source.row.is_some());
        let note = |row: &str| {
            let found =
                sources.iter().filter_map(|(flag, it)| Some((flag, it.in_row(row, started)?)));
            by_flag.extend(found.map(|(flag, value)| (flag.clone(), value)));
        };
        // A transcript that cannot be read keeps the agent awake anyway.
        if transcript.filter(|_| has_rows).is_none_or(|file| tail.read_part(file, note).is_err()) {
            *tail = Tail::default();
        }
        for (flag, source) in sources {
            by_flag.extend(in_labels(&source.shown, labels).map(|value| (flag.clone(), value)));
            abridged.extend(in_labels(&source.abridged, labels).map(|part| (flag.clone(), part)));
        }
    }

    pub fn apply(&self, sources: &BTreeMap<String, Source>, arguments: &mut Arguments) {
        for (flag, source) in sources {
            let is_replaced = |given: &str| source.replaces.iter().any(|it| it == given);
            if let Some(value) = self.by_flag.get(flag).filter(|value| !value.starts_with('-')) {
                arguments.take(is_replaced);
                arguments.set(flag, value);
            } else if let (Some(part), Some(given)) =
                (self.abridged.get(flag), arguments.value(flag))
                && !given.to_lowercase().contains(part)
            {
                arguments.take(is_replaced);
                arguments.remove(flag);
            }
        }
    }
}

fn in_labels(pattern: &Option<Pattern>, labels: &[String]) -> Option<String> {
    let Pattern(pattern) = pattern.as_ref()?;
    let found = labels.iter().rev().find_map(|line| pattern.captures(line)?.get(1))?;
    Some(found.as_str().to_lowercase())
}

impl Source {
    fn in_row(&self, row: &str, started: Timestamp) -> Option<String> {
        let row: Value = row.contains(self.row.as_ref()?).then(|| row.parse().ok())??;
        let time = row["timestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        let parts: Option<Vec<_>> = self.parts.iter().map(|it| row.pointer(it)?.as_str()).collect();
        parts.filter(|_| time.is_none_or(|time| time >= started)).map(|parts| parts.join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_the_session_lacks_is_switched_off_for_its_resume() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("sessions/project/id");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("tool_definitions.json"), r#"[{"name": "image_gen"}]"#).unwrap();
        let profile = crate::profile::load_one(home.path(), &"grok".into()).unwrap();
        let value = |name: &str| profile.variables[name].value_for(home.path(), &"id".into());
        assert_eq!([value("GROK_IMAGE_GEN"), value("GROK_VIDEO_GEN")], [None, Some("0".into())]);
    }

    #[test]
    fn the_last_value_of_this_process_takes_the_place_of_the_flag() {
        let sources = toml::from_str(
            r#"
            "--model" = { row = "model_change", parts = ["/by", "/id"], replaces = ["--provider"] }
            "--effort" = { shown = 'effort: (\w+)' }
            "#,
        )
        .unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let rows = r#"{"type":"model_change","by":"a","id":"new","timestamp":"2026-06-02T00:00:00Z"}
{"type":"model_change","by":"a","id":"old","timestamp":"2026-01-01T00:00:00Z"}
"#;
        std::fs::write(&file, rows).unwrap();
        let mut values = Values::default();
        let mut arguments = Arguments::default();
        arguments.add("--provider", Some("b"));
        let started = "2026-06-01T00:00:00Z".parse().unwrap();
        values.read(&sources, &["effort: High".into()], Some(file.path()), started);
        values.apply(&sources, &mut arguments);
        assert_eq!(arguments.words(), ["--effort", "high", "--model", "a/new"]);
    }

    #[test]
    fn a_flag_goes_once_the_status_line_shows_another_value() {
        let profile: crate::Profile = toml::from_str(crate::bundled_profile("hermes")).unwrap();
        for (line, is_kept) in [
            ("⚕ Other-4.1-with-a-rath... │ 10/200K", true),
            ("⚕ other-4.1-with-a-rather-long-name · 0%", true),
            ("no status line", true),
            ("⚕ ❯ a turn is running", true),
            ("⚕ mock │ 10/200K", false),
        ] {
            let mut values = Values::default();
            let mut arguments = Arguments::default();
            arguments.add("--model", Some("some/other-4.1-with-a-rather-long-name"));
            values.read(&profile.settings, &[line.into()], None, Timestamp::UNIX_EPOCH);
            values.apply(&profile.settings, &mut arguments);
            assert_eq!(arguments.has("--model"), is_kept, "{line}");
        }
    }
}
