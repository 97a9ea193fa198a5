//! `[settings]` in a profile: flags whose value can be changed in the conversation, as a model can.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::pattern::Pattern;
use crate::transcript::Tail;

/// Where the value of one flag is read.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// In a status line, as the first group, in lowercase.
    shown: Option<Pattern>,
    /// Text in each row of the transcript that has it.
    row: Option<String>,
    /// JSON pointers to its parts in such a row. They are joined with slashes.
    #[serde(default)]
    parts: Vec<String>,
    /// The flags that the value makes needless.
    #[serde(default)]
    replaces: Vec<String>,
}

/// The last value of each flag in one agent process.
#[derive(Debug, Default)]
pub struct Values {
    tail: Tail,
    by_flag: BTreeMap<String, String>,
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
        let Self { tail, by_flag } = self;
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
        let shown =
            sources.iter().filter_map(|(flag, it)| Some((flag.clone(), it.in_labels(labels)?)));
        by_flag.extend(shown);
    }

    pub fn apply(&self, sources: &BTreeMap<String, Source>, arguments: &mut Arguments) {
        for (flag, source) in sources {
            if let Some(value) = self.by_flag.get(flag).filter(|value| !value.starts_with('-')) {
                arguments.take(|given| source.replaces.iter().any(|it| it == given));
                arguments.set(flag, value);
            }
        }
    }
}

impl Source {
    fn in_labels(&self, labels: &[String]) -> Option<String> {
        let Pattern(pattern) = self.shown.as_ref()?;
        let found = labels.iter().rev().find_map(|line| pattern.captures(line)?.get(1))?;
        Some(found.as_str().to_lowercase())
    }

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
        let (mut values, mut arguments) = (Values::default(), Arguments::default());
        arguments.add("--provider", Some("b"));
        let started = "2026-06-01T00:00:00Z".parse().unwrap();
        values.read(&sources, &["effort: High".into()], Some(file.path()), started);
        values.apply(&sources, &mut arguments);
        assert_eq!(arguments.words(), ["--effort", "high", "--model", "a/new"]);
    }
}
