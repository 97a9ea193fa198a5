//! Renames or drops each word, key and row that a reader looks for, one at a time, as a new release
//! of the agent might. The agent may then stay awake. It never comes back wider, or with another draft.

use std::collections::BTreeSet;
use std::fs;

use hibernate_agents::{Agents, Inspection, bundled_profile};
use hibernate_process::Table;
use hibernate_tests::programs::checkout;
use hibernate_tests::recording::{self, Snapshot, arguments};
use regex_lite::Regex;

use crate::replay::{Files, Replay, bundled_agents};

/// Flags whose loss takes nothing from the conversation's safety.
const MODEL_FLAGS: [&str; 3] = ["--thinking", "--model", "--effort"];

struct Mutant {
    name: String,
    screen: Vec<String>,
    files: Files,
}

/// All that a stop would rest on.
#[derive(Debug, PartialEq)]
struct Stop {
    session: Option<String>,
    draft: Option<String>,
    arguments: BTreeSet<String>,
}

pub fn check(kind: &str) {
    let mut agents = bundled_agents();
    let vocabulary = vocabulary(kind);
    let snapshots = recording::load(kind).unwrap();
    let mut started_with = snapshots[0].command[1..].to_vec();
    let version = Regex::new(r"v\d+\.\d+\.\d+").unwrap();
    let mut faults = Vec::new();
    let mut count = 0;
    for snapshot in &snapshots {
        let replay = Replay::start(snapshot, &started_with);
        let table = Table::read().unwrap();
        let inspect = |agents: &mut Agents, screen: &[String], files: &Files| {
            // A release is new from its start, so nothing is remembered of the old wording.
            agents.forget_ended(&Table::default());
            replay.write_files(files);
            let screen: Vec<_> =
                screen.iter().map(|row| version.replace(row, "v99.0.0").into()).collect();
            replay.inspect(agents, &table, &screen)
        };
        let original = inspect(&mut agents, &snapshot.screen, &snapshot.files);
        let expected = stop(&original, snapshot);
        for Mutant { name, screen, files } in mutants(snapshot, &vocabulary) {
            let found = stop(&inspect(&mut agents, &screen, &files), snapshot);
            if found.is_some() && found != expected {
                faults.push(format!("{}, {name}: {found:?}, not {expected:?}", snapshot.name));
            }
            count += 1;
        }
        if let Some(launch) = &original.launch {
            started_with = arguments(&launch.manual_command(), kind);
        }
    }
    assert!(count > 20, "only {count} mutants were made");
    assert!(faults.is_empty(), "{} of {count} mutants:\n{}", faults.len(), faults.join("\n"));
}

/// `None` if the agent stays awake. Of a turn, only an agent whose files tell must know by itself.
fn stop(found: &Inspection, snapshot: &Snapshot) -> Option<Stop> {
    let is_herdrs_to_tell =
        snapshot.name == "in a turn" && !["claude", "codex"].contains(&&*snapshot.command[0]);
    let launch = found
        .launch
        .as_ref()
        .filter(|_| found.refusals.is_empty() && found.settled && !is_herdrs_to_tell)?;
    let mut words = arguments(&launch.manual_command(), &snapshot.command[0]);
    while let Some(at) = words.iter().position(|word| MODEL_FLAGS.contains(&word.as_str())) {
        words.drain(at..at + 2);
    }
    // Until then it is in its widest mode, so no resume could be wider.
    let is_narrowed = ["a narrowed mode", "a turn in the new one"].contains(&&*snapshot.name);
    words.retain(|_| is_narrowed);
    Some(Stop {
        session: found.session.as_ref().map(ToString::to_string),
        draft: found.draft.clone(),
        arguments: words.into_iter().collect(),
    })
}

/// Every word and sign in the agent's profile, and in the texts of the code that reads agents.
fn vocabulary(kind: &str) -> BTreeSet<String> {
    let sources = checkout().join("host/agents/src/*/*.rs");
    let sources = glob::glob(&sources.to_string_lossy()).unwrap().flatten();
    let code: String = sources.map(|file| fs::read_to_string(file).unwrap()).collect();
    let texts = Regex::new(r#""[\w-]+"|'[^\x00-\x7f]'|"[^\x00-\x7f]+""#).unwrap();
    let fields = Regex::new(r"(?m)^    (?:pub )?(\w+): ").unwrap();
    let camel = |name: &str| {
        let mut parts = name.split('_');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |all, part| all + &part[..1].to_uppercase() + &part[1..])
    };
    let mut known: Vec<_> = texts.find_iter(&code).map(|text| text.as_str().to_owned()).collect();
    known.extend(fields.captures_iter(&code).map(|field| camel(&field[1])));
    known.extend(
        bundled_profile(kind).lines().filter(|line| !line.starts_with('#')).map(Into::into),
    );
    known.iter().flat_map(|text| tokens(text)).collect()
}

fn tokens(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '_');
    let signs = text.chars().filter(|letter| !letter.is_ascii()).map(String::from);
    words.filter(|word| word.len() > 2).map(String::from).chain(signs).collect()
}

fn mutants(snapshot: &Snapshot, vocabulary: &BTreeSet<String>) -> Vec<Mutant> {
    // The suite's own words are no wording of the agent's.
    let is_known =
        |token: &String| vocabulary.contains(token) && !["draft", "item"].contains(&token.as_str());
    let known_in = |rows: &[String]| {
        BTreeSet::from_iter(tokens(&rows.join("\n")).into_iter().filter(is_known))
    };
    let mut mutants = Vec::new();
    for token in known_in(&snapshot.screen) {
        for (how, screen) in changes(&snapshot.screen, &token, &token) {
            let name = format!("{token:?} {how} on screen");
            mutants.push(Mutant { name, screen, files: snapshot.files.clone() });
        }
    }
    for (path, rows) in &snapshot.files {
        for token in known_in(rows) {
            for (how, changed) in changes(rows, &format!("\"{token}\""), &token) {
                let mut files = snapshot.files.clone();
                files.insert(path.clone(), changed);
                let name = format!("{token:?} {how} in its files");
                mutants.push(Mutant { name, screen: snapshot.screen.clone(), files });
            }
        }
    }
    mutants
}

/// The rows with `token` renamed wherever it stands as `text`, and without the rows that have that.
fn changes(rows: &[String], text: &str, token: &str) -> Vec<(&'static str, Vec<String>)> {
    let other = if token.is_ascii() { "q".repeat(token.len()) } else { "◊".into() };
    let renamed = rows.iter().map(|row| row.replace(text, &text.replace(token, &other))).collect();
    let dropped = rows.iter().filter(|row| !row.contains(text)).cloned().collect();
    let changes = [("renamed", renamed), ("dropped", dropped)];
    changes.into_iter().filter(|(_, changed): &(_, Vec<String>)| changed != rows).collect()
}
