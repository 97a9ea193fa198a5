//! Finds a session in a log that all of an agent's processes share.
//!
//! The log names runs and not processes, so the work is to tell which run is this process.

use std::collections::BTreeMap;
use std::path::Path;

use hibernate_protocol::{Refusal, SessionId};
use jiff::{SignedDuration, Timestamp};

use crate::context::Context;
use crate::session_signs::Log;
use crate::transcript::Tail;

/// How long after its process starts a run can write its first row.
const SLOWEST_START: SignedDuration = SignedDuration::from_mins(2);

/// The runs that have been read from the log.
#[derive(Debug, Default)]
pub struct Runs {
    tail: Tail,
    all: BTreeMap<String, Run>,
    own: Option<String>,
}

#[derive(Debug)]
struct Run {
    started: Timestamp,
    /// The sessions of its turns, with the latest last.
    sessions: Vec<SessionId>,
    /// Whether each session that has had work still has some.
    is_at_work: BTreeMap<SessionId, bool>,
}

impl Log {
    pub fn find(
        &self,
        context: &Context,
        home: &Path,
        runs: &mut Runs,
    ) -> Result<SessionId, Refusal> {
        let Runs { tail, all, .. } = runs;
        tail.read_part(&home.join(&self.file), |row| _ = self.note(row, all))
            .map_err(|_| Refusal::UncertainSession("its log cannot be read".into()))?;
        // Through a later sleep and wake, herdr keeps the id of a conversation that was left.
        let resumed = context.subject.known_session.cloned();
        runs.latest(resumed.map_or_else(|| context.reported(), Ok)?, context.started())
    }

    fn note(&self, row: &str, runs: &mut BTreeMap<String, Run>) -> Option<()> {
        let is_turn = row.contains(&self.turn);
        let work = self.work.iter().flatten().position(|text| row.contains(text));
        let matters = is_turn || work.is_some() || row.contains(&self.start);
        let found = matters.then(|| self.row.0.captures(row))??;
        let group = |name| Some(found.name(name)?.as_str());
        let started = group("time")?.parse().ok()?;
        let first = Run { started, sessions: Vec::new(), is_at_work: BTreeMap::new() };
        let run = runs.entry(group("run")?.into()).or_insert(first);
        let session = SessionId::from(group("session")?);
        run.is_at_work.extend(work.map(|place| (session.clone(), place == 0)));
        if is_turn {
            run.sessions.retain(|earlier| *earlier != session);
            run.sessions.push(session);
        }
        Some(())
    }
}

impl Runs {
    pub fn is_behind(&self) -> bool {
        self.tail.is_behind()
    }

    /// The sessions in which this process has had a turn.
    pub fn sessions(&self) -> &[SessionId] {
        self.own_run().map_or(&[], |run| &run.sessions)
    }

    /// Whether all the work of this process has ended. That is not known of turns that show no work.
    pub fn has_ended_work(&self) -> bool {
        let Some(Run { sessions, is_at_work, .. }) = self.own_run() else { return false };
        (sessions.is_empty() || !is_at_work.is_empty()) && is_at_work.values().all(|is_on| !is_on)
    }

    fn own_run(&self) -> Option<&Run> {
        self.all.get(self.own.as_ref()?)
    }

    /// The session of the last turn of the process, or the `reported` one if it has had no turn.
    fn latest(&mut self, reported: SessionId, started: Timestamp) -> Result<SessionId, Refusal> {
        let later = self.all.iter().filter(|(_, run)| run.started >= started);
        let in_reported = later.clone().find(|(_, run)| run.sessions.contains(&reported));
        let near: Vec<_> = later.filter(|(_, run)| run.started < started + SLOWEST_START).collect();
        self.own = match (in_reported, &near[..]) {
            (Some((id, _)), _) | (None, &[(id, _)]) => Some(id.clone()),
            _ if near.iter().all(|(_, run)| run.sessions.is_empty()) => None,
            _ => {
                let why = "its log does not tell it from another that started with it";
                return Err(Refusal::UncertainSession(why.into()));
            }
        };
        Ok(self.sessions().last().cloned().unwrap_or(reported))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The session of a process that started at second 1000, and that herdr has in `old`. Each row
    /// is a time in seconds, a run, and the session of a turn or else nothing.
    fn session(rows: &[(i64, &str, &str)]) -> Option<String> {
        let form = r#"
            file = ""
            start = "start"
            turn = "turn"
            row = '(?<time>\S+) (?<run>\w+) (start|turn (?<session>\w+))'"#;
        let log = toml::from_str::<Log>(form).unwrap();
        let mut runs = Runs::default();
        let time = |second| Timestamp::from_second(second).unwrap();
        for &(second, run, session) in rows {
            let kind = if session.is_empty() { "start" } else { "turn" };
            log.note(&format!("{} {run} {kind} {session}", time(second)), &mut runs.all);
        }
        Some(runs.latest("old".into(), time(1000)).ok()?.as_str().into())
    }

    #[test]
    fn a_new_conversation_is_followed_even_with_no_turn_in_the_old_one() {
        let earlier = [(1, "a", ""), (2, "a", "old"), (1001, "b", "")];
        assert_eq!(session(&earlier).unwrap(), "old");
        assert_eq!(session(&[&earlier[..], &[(1500, "b", "new")]].concat()).unwrap(), "new");
    }

    #[test]
    fn work_has_ended_once_every_session_of_the_run_has_closed_its_own() {
        let form = r#"
            file = ""
            start = "start"
            turn = "turn"
            work = ["open", "close"]
            row = '(?<time>\S+) (?<run>\w+) \w+( (?<session>\w+))?'"#;
        let log = toml::from_str::<Log>(form).unwrap();
        let mut runs = Runs::default();
        for (row, has_ended) in [
            ("a start", true),
            ("a turn main", false),
            ("a open main", false),
            ("a open helper", false),
            ("a close main", false),
            ("b close helper", false),
            ("a close helper", true),
            ("b open other", true),
            ("a open main", false),
        ] {
            log.note(&format!("{} {row}", Timestamp::UNIX_EPOCH), &mut runs.all);
            runs.latest("main".into(), Timestamp::UNIX_EPOCH).unwrap();
            assert_eq!(runs.has_ended_work(), has_ended, "{row}");
        }
    }

    #[test]
    fn turns_of_earlier_and_later_runs_do_not_count() {
        let rows = [(1, "a", ""), (1001, "b", ""), (1002, "a", "x"), (2000, "c", "y")];
        assert_eq!(session(&rows).unwrap(), "old");
    }

    #[test]
    fn runs_that_started_together_are_told_apart_by_a_turn_in_the_reported_session() {
        let mut rows = vec![(1001, "a", ""), (1002, "b", "")];
        assert_eq!(session(&rows).unwrap(), "old");
        rows.push((1010, "a", "other"));
        assert_eq!(session(&rows), None);
        rows.extend([(1020, "b", "old"), (1030, "b", "new")]);
        assert_eq!(session(&rows).unwrap(), "new");
    }
}
