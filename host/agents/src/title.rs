//! Recovers the command line of an agent that has written a title over it.

use std::ffi::{OsStr, OsString};

use hibernate_process::ProcessId;

use crate::job::Job;
use crate::profile::Profile;
use crate::program::{is_interpreter, program_length};
use crate::shell::base_name;
use crate::start::Start;
use crate::subject::Subject;

/// An agent's command line as it was last seen without a title.
#[derive(Debug, Default)]
pub struct CommandLine(Option<Vec<OsString>>);

impl CommandLine {
    /// Gives `job` its own program and arguments back. Returns whether they are known.
    pub fn restore(&mut self, job: &mut Job, subject: &Subject, profile: &Profile) -> bool {
        if !has_title(job) {
            self.0 = Some([&job.program[..], &job.arguments].concat());
            return true;
        }
        let recorded = || subject.known_launch?.plain_argv();
        let relayed = || relays_start(job).filter(|_| subject.is_relayed);
        self.0 = self.0.take().or_else(recorded).or_else(relayed);
        let Some(mut argv) = self.0.clone().or_else(|| plain_start(job, profile)) else {
            return false;
        };
        let Some(length) = program_length(&profile.programs, &profile.paths, &argv) else {
            return false;
        };
        job.arguments = argv.split_off(length);
        job.program = argv;
        true
    }
}

/// An interpreter pads a title with zeros, which read as empty arguments.
fn has_title(job: &Job) -> bool {
    let runs = job.launcher.id.executable().unwrap_or_default();
    job.program.len() == 1
        && is_interpreter(base_name(runs.as_os_str()))
        && job.arguments.last().is_some_and(|last| last.is_empty())
}

/// The command line that `run` was given. The job's parent is a fork of the relay.
fn relays_start(job: &Job) -> Option<Vec<OsString>> {
    let environment = ProcessId::of(job.leader.parent)?.environment()?;
    Start::of(&environment).map(|start| start.argv())
}

/// A title leaves the length of the command line as it was, which shows whether it had arguments.
fn plain_start(job: &Job, profile: &Profile) -> Option<Vec<OsString>> {
    let length = |words: &[OsString]| words.iter().map(|word| word.len() + 1).sum::<usize>();
    let had = length(&job.program) + length(&job.arguments);
    let path = job.environment.get(OsStr::new("PATH"))?;
    let fits = |program: &&String| {
        let mut scripts = std::env::split_paths(path).map(|folder| folder.join(program));
        let script = scripts.find(|script| script.is_file());
        script.is_some_and(|script| length(&["node".into(), script.into()]) == had)
    };
    Some(vec![profile.programs.iter().find(fits)?.into()])
}
