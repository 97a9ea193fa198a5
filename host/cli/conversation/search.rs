//! Finds what was said in the conversations of a session's agents.

use std::cmp::Reverse;
use std::{io, thread};

use anyhow::{Result, ensure};
use hibernate_agents::conversation::{Reader, fold};
use hibernate_core::config::Save;
use hibernate_core::record::Record;
use hibernate_protocol::control::Match;
use hibernate_protocol::status::PaneStatus;
use hibernate_protocol::{screen, text};

use herdr_hibernate::paths::Paths;
use herdr_hibernate::store;

const LONGEST_QUERY: usize = 1000;
const MOST_LINES: usize = 3;
/// The width of a line that is shown, and how many characters of it come before the match.
const WIDTH: usize = 160;
const LEAD: usize = 30;

#[derive(Default)]
pub struct Findings {
    /// The agent that slept last comes first.
    pub matches: Vec<Match>,
    /// A sentence for each conversation of which only the last screen could be searched.
    pub gaps: Vec<String>,
}

struct Search<'a> {
    paths: &'a Paths,
    save: &'a Save,
    reader: Reader,
    words: Vec<String>,
    with_replies: bool,
}

/// How many messages of one conversation match, and a line of each of the last few.
#[derive(Default)]
struct Hits {
    count: usize,
    lines: Vec<String>,
}

impl Hits {
    fn add(&mut self, message: &str, words: &[String]) {
        self.count += 1;
        self.lines.insert(0, excerpt(message, words));
        self.lines.truncate(MOST_LINES);
    }
}

pub fn run(paths: &Paths, save: &Save, query: &str, with_replies: bool) -> Result<Findings> {
    ensure!(query.len() <= LONGEST_QUERY, "the words are over the limit of {LONGEST_QUERY} bytes");
    let words: Vec<_> = query.split_whitespace().map(fold).collect();
    ensure!(!words.is_empty(), "give a word to look for");
    let mut records = store::open(&paths.session()).peek()?;
    records.retain(|record| !record.is_fresh());
    records.sort_by_key(|record| Reverse(record.sleep.as_ref().map(|sleep| sleep.since)));
    let reader = Reader::load(&paths.profiles(), records.iter().map(|record| &record.agent));
    let search = &Search { paths, save, reader, words, with_replies };

    let share = records.len().div_ceil(thread::available_parallelism().map_or(1, usize::from));
    Ok(thread::scope(|scope| {
        let start = |records| scope.spawn(move || search.through(records));
        let threads: Vec<_> = records.chunks(share.max(1)).map(start).collect();
        let mut all = Findings::default();
        for thread in threads {
            let part = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            all.matches.extend(part.matches);
            all.gaps.extend(part.gaps);
        }
        all
    }))
}

impl Search<'_> {
    fn through(&self, records: &[Record]) -> Findings {
        let mut findings = Findings::default();
        for record in records {
            let hits = self.in_conversation(record).unwrap_or_else(|error| {
                findings.gaps.push(format!("The conversation of {record} was not read: {error}"));
                self.on_screen(record)
            });
            if hits.count > 0 {
                findings.matches.push(describe(record, hits));
            }
        }
        findings
    }

    fn in_conversation(&self, record: &Record) -> io::Result<Hits> {
        if !self.save.transcripts {
            return Ok(self.on_screen(record));
        }
        let conversation = super::locate(self.paths, record);
        let mut hits = Hits::default();
        self.reader.search(&conversation, &self.words, self.with_replies, |message| {
            hits.add(message, &self.words)
        })?;
        Ok(hits)
    }

    fn on_screen(&self, record: &Record) -> Hits {
        let saved = store::open(&self.paths.session()).screen(&record.id);
        let saved = screen::text_only(&saved.filter(|_| self.save.screens).unwrap_or_default());
        let mut hits = Hits::default();
        for line in saved.lines().filter(|line| count_in(line, &self.words) == self.words.len()) {
            hits.add(line, &self.words);
        }
        hits
    }
}

fn describe(record: &Record, Hits { count, lines }: Hits) -> Match {
    let PaneStatus { pane_id, agent, name, title, label, directory, state, .. } =
        hibernate_core::row_of(record);
    let record_id = record.id.clone();
    let session_id = record.session.clone();
    Match {
        record_id,
        pane_id,
        session_id,
        agent,
        name,
        title,
        label,
        directory,
        state,
        count,
        lines,
    }
}

fn count_in(line: &str, words: &[String]) -> usize {
    let line = fold(line);
    words.iter().filter(|word| line.contains(*word)).count()
}

/// The line with the most words, from just before the first of them.
fn excerpt(prompt: &str, words: &[String]) -> String {
    let line =
        prompt.lines().rev().max_by_key(|line| count_in(line, words)).unwrap_or_default().trim();
    let lowercase = fold(line);
    let first = words.iter().filter_map(|word| lowercase.find(word)).min().unwrap_or(0);
    match lowercase[..first].chars().count().checked_sub(LEAD) {
        Some(skipped @ 1..) if line.chars().count() > WIDTH => {
            text::fit(&format!("…{}", line.chars().skip(skipped).collect::<String>()), WIDTH)
        }
        _ => text::fit(line, WIDTH),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_that_is_shown_has_the_words() {
        let words = ["über".to_owned(), "bug".to_owned()];
        assert_eq!(excerpt("a bug\n  the ÜBER\x07 bug\nüber", &words), "the ÜBER bug");
        let long = excerpt(&format!("{} über bug {}", "é".repeat(500), "x".repeat(500)), &words);
        assert!(
            long.starts_with('…') && long.contains("über bug") && long.ends_with('…'),
            "{long}"
        );
    }
}
