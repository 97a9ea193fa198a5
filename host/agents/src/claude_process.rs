//! The files that Claude Code keeps about each of its running processes.

use std::path::Path;

use hibernate_process::ProcessId;
use hibernate_protocol::{Refusal, SessionId};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::transcript::{entries, read_json};
use crate::words::Words;

/// `sessions/PID.json`. One that SIGKILL left behind must not be taken for a live one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PidFile {
    pid: u32,
    session_id: SessionId,
    proc_start: Option<String>,
    started_at: Option<i64>,
    status: Option<String>,
    pub version: Option<String>,
    /// The name by which other sessions address it.
    pub name: Option<String>,
    prompted_at: Option<i64>,
    bridge_session_id: Option<String>,
    /// After the agents view, the conversation goes on as a job of Claude Code's own service, under
    /// a new id. The pane's process names that job as parked, and keeps the old `session_id`.
    parked_job_id: Option<String>,
}

impl PidFile {
    pub fn of(home: &Path, process: ProcessId) -> Option<Self> {
        let file: Self = read_json(&home.join(format!("sessions/{}.json", process.own_pid()?)))?;
        file.describes(process).then_some(file)
    }

    /// The session of this process. After its agents view it only shows one that runs elsewhere.
    pub fn session(&self) -> Result<SessionId, Refusal> {
        if self.parked_job_id.is_some() {
            let why = "since its agents view, its conversation runs in Claude Code's own service";
            return Err(Refusal::UncertainSession(why.into()));
        }
        Ok(self.session_id.clone())
    }

    pub fn prompted_at(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.prompted_at?).ok()
    }

    pub fn is_remote(&self) -> bool {
        self.bridge_session_id.is_some()
    }

    /// The refusal, if any, that the status gives. `None` if the status is not recognised.
    pub fn verdict(&self, words: &Words) -> Option<Result<(), Refusal>> {
        let work = |what: &str| Err(Refusal::BackgroundWork(what.into()));
        Some(match self.status.as_deref()? {
            status if words.idle.is(status) => Ok(()),
            status if words.waiting.is(status) => Err(Refusal::Blocked),
            status if words.shell.is(status) => work("a background shell or monitor is running"),
            status if words.busy.is(status) => work("a turn or a subagent is running"),
            _ => return None,
        })
    }

    fn describes(&self, process: ProcessId) -> bool {
        let ticks = self.proc_start.as_ref().and_then(|ticks| ticks.parse::<u64>().ok());
        let is_its_time = match ticks.zip(process.start_ticks()) {
            Some((written, actual)) => written == actual,
            None => {
                self.started_at
                    >= Some((started(process) - SignedDuration::from_secs(2)).as_millisecond())
            }
        };
        is_its_time && process.own_pid() == Some(self.pid)
    }
}

fn all(home: &Path) -> impl Iterator<Item = PidFile> + use<> {
    let files = entries(&home.join("sessions"));
    files
        .filter(|file| file.extension() == Some("json".as_ref()))
        .filter_map(|file| read_json(&file))
}

pub fn started(process: ProcessId) -> Timestamp {
    process.start_time().and_then(|time| time.try_into().ok()).unwrap_or_else(Timestamp::now)
}

/// The running process that has this session open.
pub fn holder(home: &Path, session: &SessionId) -> Option<ProcessId> {
    all(home).filter(|pid_file| pid_file.session_id == *session).find_map(|pid_file| {
        // In a pid namespace it has another pid than the one that it wrote down.
        let others = std::iter::once_with(hibernate_process::pids).flatten().flatten();
        let mut processes = [pid_file.pid].into_iter().chain(others).filter_map(ProcessId::of);
        processes.find(|&process| pid_file.describes(process))
    })
}

/// Whether the process leads a team with anyone else in it. Its exit would delete the team.
pub fn has_teammate(home: &Path, process: ProcessId, session: &SessionId) -> bool {
    let mut teams =
        entries(&home.join("teams")).filter_map(|team| read_json(&team.join("config.json")));
    teams.any(|team: Value| {
        let is_lead = team["leadSessionId"] == session.as_str()
            || process.own_pid().is_some_and(|pid| team["leadProcess"]["pid"] == pid);
        is_lead && team["members"].as_array().is_none_or(|members| members.len() > 1)
    })
}
