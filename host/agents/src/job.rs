//! Finds the agent among a pane's processes, with what it runs under and what it started.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hibernate_process::{Environment, Process, ProcessId, Table};
use hibernate_protocol::{Refusal, text};

use crate::arguments::is_flag;
use crate::program::{is_interpreter, program_length};
use crate::shell::{base_name, is_shell};
use crate::subject::Subject;

/// The part of a profile by which an agent's processes are known.
pub struct Signature<'a> {
    pub programs: &'a [String],
    pub paths: &'a [String],
    pub shared: &'a [String],
}

/// One command that a shell started, with an agent in it.
pub struct Job<'a> {
    pub leader: &'a Process,
    /// From the leader down to, but without, the launcher.
    pub wrappers: Vec<&'a Process>,
    /// The agent as it was started. It may be a script that only runs the real one.
    pub launcher: &'a Process,
    pub agent: &'a Process,
    /// The processes that the agent started, except those that other panes use too.
    pub helpers: Vec<&'a Process>,
    pub tree: Vec<ProcessId>,
    /// The launcher's command line, cut after the program and its script.
    pub program: Vec<OsString>,
    pub arguments: Vec<OsString>,
    /// The process has written a title over its program and arguments, which are now unknown.
    pub has_lost_arguments: bool,
    /// The agent's own, which a wrapper may have changed.
    pub environment: Environment,
}

impl<'a> Job<'a> {
    /// The release of the agent's program or script, by the package that it lies in.
    pub fn installed_version(&self) -> Option<String> {
        let program = match &self.program[..] {
            [_interpreter, .., script] => script.into(),
            _ => self.agent.id.executable()?,
        };
        crate::release::installed_at(&program, self.agent.id.start_time()?)
    }

    pub fn find(
        table: &'a Table,
        subject: &Subject,
        signature: &Signature,
    ) -> Result<Self, Refusal> {
        let lost = || Refusal::Unknown(format!("no {} process is in its pane", subject.kind));
        let leader = table.get(subject.leader).ok_or_else(lost)?;
        let as_agent = |process: &'a Process| {
            let mut program = process.id.argv()?;
            let length = program_length(signature.programs, signature.paths, &program)?;
            let arguments = program.split_off(length);
            Some((process, program, arguments))
        };
        let mut members = vec![leader];
        members.extend(table.descendants(subject.leader));
        // The rest of a pipeline, and children whose parents have gone.
        let in_group = table.group(leader.group);
        let strays: Vec<_> = in_group.filter(|process| !members.contains(process)).collect();
        let Some((launcher, program, mut arguments)) = members.iter().copied().find_map(as_agent)
        else {
            return Err(strays.into_iter().find_map(as_agent).map_or_else(lost, |_| piped()));
        };

        let mut agent = launcher;
        while let Some((inner, ..)) = table
            .children(agent.id.pid)
            .filter_map(as_agent)
            .find(|(inner, _, same)| inner.group == agent.group && *same == arguments)
            && is_launcher(agent)
        {
            agent = inner;
        }
        drop_hidden_script(&mut arguments, signature);

        let mut wrappers = Vec::new();
        let mut below = launcher;
        while below != leader {
            below = table.get(below.parent).ok_or_else(lost)?;
            wrappers.insert(0, below);
        }

        let is_ours =
            |process: &&Process| process.parent != leader.parent && !members.contains(process);
        let strays: Vec<_> = strays.into_iter().filter(is_ours).collect();
        members.extend(&strays);
        let mut helpers = table.descendants(agent.id.pid);
        helpers.extend(strays);
        for shared in helpers.clone().into_iter().filter(|child| is_shared(child, agent, signature))
        {
            let served = table.descendants(shared.id.pid);
            for list in [&mut members, &mut helpers] {
                list.retain(|process| *process != shared && !served.contains(process));
            }
        }

        let environment = agent.id.environment().ok_or_else(|| {
            Refusal::NotResumable("its environment cannot be read; is it another user's?".into())
        })?;
        let tree = members.iter().map(|process| process.id).collect();
        Ok(Self {
            leader,
            wrappers,
            launcher,
            agent,
            helpers,
            tree,
            program,
            arguments,
            has_lost_arguments: false,
            environment,
        })
    }

    /// Whether a sleeper can follow, and nothing else hangs on the agent.
    pub fn check_shell(&self, table: &Table, subject: &Subject) -> Result<(), Refusal> {
        let parent = table.get(self.leader.parent).filter(|parent| {
            self.leader.id.pid != subject.pane_shell && parent.group != self.leader.group
        });
        let Some(shell) = parent else {
            let why = "no shell would be left in its pane; start it from a shell, without `exec`";
            return Err(Refusal::NotResumable(why.into()));
        };
        if !subject.is_relayed && !is_shell(shell) {
            return Err(Refusal::NotResumable(format!(
                "{} is no shell that is known to run a sleeper; start it from bash, zsh or fish",
                text::plain(&shell.name)
            )));
        }
        let mut siblings = table.children(shell.id.pid);
        match siblings.any(|other| other.group == self.leader.group && other != self.leader) {
            true => Err(piped()),
            false => Ok(()),
        }
    }

    /// Where we find the folder that the agent knows as `inside`.
    ///
    /// `None` if it exists only in the agent's sandbox, and so would end with it.
    pub fn outside(&self, inside: &Path) -> Option<PathBuf> {
        let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        let Some(wanted) = identity(&self.agent.id.view(inside)) else {
            return Some(inside.to_owned());
        };
        // A wrapper's arguments name each folder that it binds, and then where it appears.
        let words: Vec<_> = self.wrappers.iter().filter_map(|w| w.id.argv()).flatten().collect();
        let bound = words.windows(2).filter_map(|pair| {
            let source = self.leader.id.directory()?.join(&pair[0]);
            Some(source.join(inside.strip_prefix(&pair[1]).ok()?))
        });
        [inside.to_owned()].into_iter().chain(bound).find(|path| identity(path) == Some(wanted))
    }
}

fn piped() -> Refusal {
    Refusal::NotResumable("it is part of a pipeline; start it on its own".into())
}

/// Only a script hands over to a child. A fork that has yet to `exec` looks like its parent too.
fn is_launcher(process: &Process) -> bool {
    process.id.argv().is_some_and(|argv| is_interpreter(base_name(&argv[0])))
}

/// A script that runs `exec -a "$0" node FLAGS index.js "$@"` adds those words again by itself.
fn drop_hidden_script(arguments: &mut Vec<OsString>, signature: &Signature) {
    let is_script = |word: &OsString| {
        let word = word.to_string_lossy();
        word.ends_with(".js") && signature.paths.iter().any(|part| word.contains(part))
    };
    let first = arguments.iter().position(|word| !is_flag(word));
    if let Some(script) = first.filter(|&at| is_script(&arguments[at])) {
        arguments.drain(..=script);
    }
}

fn is_shared(child: &Process, agent: &Process, signature: &Signature) -> bool {
    let is_named = || {
        let argv = child.id.argv().unwrap_or_default();
        argv.get(1).is_some_and(|first| signature.shared.iter().any(|shared| first == &**shared))
    };
    // An agent that runs one of our commands may have started this very daemon.
    child.id.pid == std::process::id() || child.session != agent.session && is_named()
}
