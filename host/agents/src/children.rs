//! Tells children that work from servers that only wait.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hibernate_process::{Process, ProcessId};
use hibernate_protocol::text;
use serde::Deserialize;

use crate::capture;
use crate::job::Job;
use crate::pattern::{Pattern, shows};
use crate::shell::is_shell;

/// Processor time is counted in ticks of 10 ms, so a shorter watch says nothing.
const SHORTEST_WATCH: Duration = Duration::from_millis(150);
/// Over a longer one, work that has only just begun would be lost in the average.
const LONGEST_WATCH: Duration = Duration::from_secs(2);

/// Agents run short commands of their own: `git status`, a hook, a status line.
const SHORT_COMMAND: Duration = Duration::from_secs(5);

const LONGEST_COMMAND: usize = 60;

/// `[children]` in a profile.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Children {
    /// A command never has a pipe from the agent for its input, or else shows in the status line.
    /// So a child with such a pipe is a server, even in a process session of its own.
    pipe_means_server: bool,
    /// The command line of a child that holds state which a resume would lose.
    stateful: Option<Pattern>,
}

impl Children {
    /// The command line of each job that the agent runs, with no shell around it and no secret.
    pub fn command_lines(&self, job: &Job) -> Vec<String> {
        let is_job =
            |child: &Process| child.parent == job.agent.id.pid && self.is_command(child, job.agent);
        let line = |child: &Process| {
            let mut process = child;
            while let Some(inner) = job.helpers.iter().find(|it| it.parent == process.id.pid)
                && is_shell(process)
            {
                process = inner;
            }
            let words = capture::without_secrets(&process.id.argv()?);
            Some(text::fit(&words.join(" ".as_ref()).to_string_lossy(), LONGEST_COMMAND))
        };
        job.helpers.iter().copied().filter(|child| is_job(child)).filter_map(line).collect()
    }

    /// A server talks to the agent over its standard input. A command is given a process session of
    /// its own, or is a shell with its input from elsewhere.
    fn is_command(&self, child: &Process, agent: &Process) -> bool {
        let argv = child.id.argv().unwrap_or_default();
        let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
        let reads_file = || child.id.open_files().is_none_or(|files| files.contains_key(&0));
        let is_inline = || words.iter().any(|word| word.starts_with('-') && word.ends_with('c'));
        if shows(&self.stateful, &[words.join(" ")]) {
            true
        } else if child.session == agent.session {
            is_shell(child) && reads_file()
        } else {
            !self.pipe_means_server || reads_file() || is_shell(child) && is_inline()
        }
    }
}

/// Watches the processor time of an agent's children from one inspection to the next.
#[derive(Debug, Default)]
pub struct CpuWatch {
    since: Option<Instant>,
    used: BTreeMap<ProcessId, (Duration, bool)>,
    verdict: Verdict,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Verdict {
    Idle,
    /// With what is going on, in words.
    Busy(String),
    /// The verdict takes another inspection.
    #[default]
    Unsettled,
}

impl CpuWatch {
    pub fn check(&mut self, job: &Job, children: &Children) -> Verdict {
        let age = |child: &Process| child.id.start_time().and_then(|time| time.elapsed().ok());
        let commands = job.helpers.iter().filter(|child| {
            child.parent == job.agent.id.pid && children.is_command(child, job.agent)
        });
        match commands.map(|command| (age(command), &command.name)).max() {
            None => self.weigh(&job.helpers, Instant::now()),
            Some((age, _)) if age < Some(SHORT_COMMAND) => Verdict::Unsettled,
            Some((_, name)) => {
                Verdict::Busy(format!("a command is still running ({})", text::plain(name)))
            }
        }
    }

    fn weigh(&mut self, children: &[&Process], now: Instant) -> Verdict {
        let earlier = |child: &Process| self.used.get(&child.id).copied().unwrap_or_default();
        let spent = |child: &Process| child.cpu.saturating_sub(earlier(child).0);
        let total: Duration = children.iter().map(|child| spent(child)).sum();
        let is_running = children.iter().any(|child| child.running);
        // On a crowded machine a busy child gets little time, but it is always in line for more.
        let is_starved = children.iter().any(|child| child.running && earlier(child).1);
        let is_new = children.iter().any(|child| !self.used.contains_key(&child.id));
        let is_still = total.is_zero() && !is_running && !is_new;
        let busy = || {
            let busiest = children.iter().max_by_key(|child| (spent(child), child.running));
            let name = busiest.map(|child| text::plain(&child.name)).unwrap_or_default();
            Verdict::Busy(format!("its child {name} is busy"))
        };

        let verdict = match self.since.map(|since| now - since) {
            _ if children.is_empty() => Verdict::Idle,
            None => Verdict::Unsettled,
            Some(watched) if watched < SHORTEST_WATCH => {
                return match &self.verdict {
                    Verdict::Idle if !is_still => Verdict::Unsettled,
                    verdict => verdict.clone(),
                };
            }
            Some(_) if is_still => Verdict::Idle,
            Some(_) if is_starved => busy(),
            Some(watched) => {
                let is_heavy = total > Duration::from_millis(10) && total * 10 >= watched;
                let was_busy = matches!(self.verdict, Verdict::Busy(_));
                match (watched <= LONGEST_WATCH, is_heavy) {
                    (is_short, true) if is_short || was_busy => busy(),
                    (true, false) if !is_running => Verdict::Idle,
                    _ => Verdict::Unsettled,
                }
            }
        };
        let used = children.iter().map(|child| (child.id, (child.cpu, child.running))).collect();
        *self = Self { since: Some(now), used, verdict: verdict.clone() };
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on one child after each sample: its time, the child's time, and whether it runs.
    fn verdicts(samples: &[(u64, u64, bool)]) -> String {
        let start = Instant::now();
        let mut watch = CpuWatch::default();
        let mut child = Process::read(std::process::id()).unwrap();
        let verdict = |&(at, cpu, running): &(u64, u64, bool)| {
            child.cpu = Duration::from_millis(cpu);
            child.running = running;
            match watch.weigh(&[&child], start + Duration::from_millis(at)) {
                Verdict::Idle => 'i',
                Verdict::Busy(_) => 'b',
                Verdict::Unsettled => '?',
            }
        };
        samples.iter().map(verdict).collect()
    }

    #[test]
    fn a_server_that_waits_is_idle_from_the_second_look() {
        let samples = [(0, 900, false), (50, 900, false), (200, 900, false), (30_000, 900, false)];
        assert_eq!(verdicts(&samples), "??ii");
    }

    #[test]
    fn a_heartbeat_is_not_work() {
        assert_eq!(verdicts(&[(0, 0, false), (30_000, 60, false), (30_200, 70, false)]), "??i");
    }

    #[test]
    fn work_that_has_just_begun_is_not_lost_in_the_average() {
        let samples =
            [(0, 0, false), (30_000, 100, false), (30_200, 300, false), (31_000, 300, false)];
        assert_eq!(verdicts(&samples), "??bi");
    }

    #[test]
    fn a_child_that_gets_no_processor_is_still_busy() {
        assert_eq!(verdicts(&[(0, 0, true), (200, 0, true)]), "?b");
    }
}
