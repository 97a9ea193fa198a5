//! What a real agent showed and stored at one moment of the conformance suite, for CI to replay.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hibernate_process::ProcessId;
use hibernate_protocol::explanation::Explanation;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::{Pane, programs};

/// Stand-ins for what differs in a replay.
pub const ROOT: &str = "@ROOT@";
pub const PID: &str = "@PID@";
pub const DAY: &str = "@DAY@";
pub const TICKS: &str = "@TICKS@";

/// Longer rows, and those with these words, hold the agent's own instructions or its failed downloads.
const LONGEST_ROW: usize = 1500;
const LEFT_OUT: [&str; 5] =
    ["https://", "system-reminder", "\"system\"", "_instructions", "_context>"];
/// How many of a file's last rows are kept, besides its first.
const LAST_ROWS: usize = 24;

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub name: String,
    pub command: Vec<String>,
    pub herdr_session: Option<String>,
    pub screen: Vec<String>,
    /// The rows of each file, by its path below the home.
    pub files: BTreeMap<String, Vec<String>>,
    pub open_files: Vec<String>,
    /// What the plugin made of it, which the live run then proved right.
    pub session: Option<String>,
    pub composer: Option<String>,
    pub resume_arguments: Option<Vec<String>>,
}

/// The words of a resume command after the program.
pub fn arguments(command: &str, kind: &str) -> Vec<String> {
    let is_program = |word: &&str| word.rsplit('/').next() == Some(kind);
    let words: Vec<_> = command.split(' ').collect();
    let after = words.rsplit(is_program).next().unwrap_or_default();
    after.iter().map(|&word| word.to_owned()).collect()
}

pub fn folder() -> PathBuf {
    programs::checkout().join("tests/conformance")
}

pub fn file(kind: &str) -> PathBuf {
    folder().join(format!("recorded/{kind}.json"))
}

pub fn save(file: &Path, snapshots: &[Snapshot]) -> io::Result<()> {
    fs::write(file, serde_json::to_string_pretty(snapshots)? + "\n")
}

pub fn load(kind: &str) -> io::Result<Vec<Snapshot>> {
    Ok(serde_json::from_slice(&fs::read(file(kind))?)?)
}

impl Snapshot {
    /// `patterns` name the files to keep.
    pub fn take(
        name: &str,
        pane: &Pane,
        command: &[String],
        patterns: &[String],
        seen: &Explanation,
    ) -> Self {
        let home = pane.env.home();
        let root = pane.env.path("");
        let agent = seen.processes.iter().find(|row| row.is_agent).expect("an agent").pid;
        let pid = agent.to_string();
        let today = jiff::Timestamp::now().strftime("%FT").to_string();
        let root = root.to_string_lossy();
        let rooted = |text: &str| text.replace(root.trim_end_matches('/'), ROOT);
        let below_home = |path: &Path| {
            let path = path.strip_prefix(&home).ok()?.to_str()?;
            Some(path.replace(&format!("{pid}."), &format!("{PID}.")))
        };
        let ticks = ProcessId::of(agent).and_then(ProcessId::start_ticks).unwrap_or_default();
        let general = |row: &str| {
            let row = rooted(row).replace(&format!("\"{today}"), &format!("\"{DAY}"));
            let row = row.replace(&format!("={today}"), &format!("={DAY}"));
            let row = row.replace(&format!("Start\":\"{ticks}"), &format!("Start\":\"{TICKS}"));
            ["\"pid\":", "\"pid\": "]
                .iter()
                .fold(row, |row, key| row.replace(&format!("{key}{pid}"), &format!("{key}{PID}")))
        };
        let found = |pattern: &String| glob::glob(&home.join(pattern).to_string_lossy()).ok();
        // Codex has instructions in the row that holds its settings, which must stay.
        let instructions = r#""\w+_instructions":("(\\.|[^"\\])*"|null)"#;
        let instructions = Regex::new(instructions).expect("a valid pattern");
        let read = |path: PathBuf| {
            let text = fs::read_to_string(&path).ok()?;
            let rows =
                shorten(&instructions.replace_all(&text, r#""":null"#)).map(general).collect();
            Some((below_home(&path)?, rows))
        };
        let files: BTreeMap<_, _> =
            patterns.iter().filter_map(found).flatten().flatten().filter_map(read).collect();
        let open = ProcessId::of(agent).and_then(ProcessId::open_files).unwrap_or_default();
        let open = open.values().filter_map(|path| below_home(path));
        let resume_command = seen.resume_command.as_deref().map(rooted);
        let installed = Regex::new(r"/[\w./-]+/node_modules/").expect("a valid pattern");
        let screen = pane.screen_with_styles();
        Self {
            name: name.into(),
            command: command.to_vec(),
            herdr_session: seen.herdr_session_id.as_ref().map(|id| rooted(id.as_str())),
            screen: installed
                .replace_all(&screen, "@MODULES@/")
                .lines()
                .map(str::to_owned)
                .collect(),
            open_files: open.filter(|path| files.contains_key(path)).collect(),
            files,
            session: seen.session_id.as_ref().map(|id| rooted(id.as_str())),
            composer: seen.composer.clone(),
            resume_arguments: resume_command.map(|line| arguments(&line, &command[0])),
        }
    }
}

fn shorten(text: &str) -> impl Iterator<Item = &str> {
    let is_kept =
        |row: &&str| row.len() <= LONGEST_ROW && !LEFT_OUT.iter().any(|words| row.contains(words));
    let rows: Vec<_> = text.lines().filter(is_kept).collect();
    // A file that is one JSON value is kept whole.
    let is_whole = serde_json::from_str::<serde_json::Value>(text).is_ok();
    let skipped = 1..if is_whole { 0 } else { rows.len().saturating_sub(LAST_ROWS) };
    rows.into_iter().enumerate().filter(move |(at, _)| !skipped.contains(at)).map(|(_, row)| row)
}
