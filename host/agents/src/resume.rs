//! Chooses the command that brings an agent back under whatever it runs under now.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use hibernate_process::{Environment, Process, ProcessId, Restraints, Table};
use hibernate_protocol::{Refusal, SessionId, text};

use crate::arguments::{Arguments, Obstacle, is_flag};
use crate::capture::{Sorter, is_fresh};
use crate::config::{ResumeConfig, Template};
use crate::context::Context;
use crate::findings::Findings;
use crate::job::Job;
use crate::launch::{Launch, Secrets};
use crate::profile::Profile;
use crate::program::is_interpreter;
use crate::raw::Raw;
use crate::shell::{base_name, is_shell, is_shell_name};
use crate::subject::Subject;
use crate::variables::{COMMAND_VARIABLE, WRAPPER_VARIABLE};
use crate::{script, terminal_name};

/// The options of bwrap that name a descriptor, which only its first caller had.
const BWRAP_DESCRIPTORS: [&str; 8] = [
    "--args",
    "--bind-data",
    "--file",
    "--pidns",
    "--ro-bind-data",
    "--seccomp",
    "--userns",
    "--userns2",
];

/// A way to start the agent again.
pub struct Route {
    start: Start,
    /// The outermost process that is started again.
    origin: Process,
    /// The agent's own arguments, less those that must not be repeated.
    pub arguments: Arguments,
    directory: PathBuf,
    environment: Environment,
}

enum Start {
    /// A wrapper's words, which the agent's arguments follow.
    Replay(Vec<OsString>),
    /// The agent's program, without the script that ended in it.
    PastScript(Vec<OsString>),
    Command(Template),
}

fn cannot(why: impl Into<String>) -> Refusal {
    Refusal::NotResumable(why.into())
}

impl Route {
    pub fn find(
        table: &Table,
        subject: &Subject,
        profile: &Profile,
        job: &Job,
    ) -> Result<Self, Refusal> {
        job.check_shell(table, subject)?;
        // A wrapper changes these for what it runs, and will do so again. A setuid one hides its own.
        let environment_of =
            |it: &Process| it.id.environment().unwrap_or_else(|| job.environment.clone());
        let mut origin = job.leader;
        let mut environment = environment_of(job.leader);
        let start = Start::choose(table, subject, profile, job, &mut environment)?;
        if let Start::PastScript(_) = start {
            origin = job.launcher;
            environment = environment_of(origin);
        }
        let directory = origin.id.directory().or_else(|| job.agent.id.directory());
        let directory = directory.ok_or_else(|| cannot("its directory cannot be read"))?;
        if !directory.is_dir() {
            return Err(cannot("its directory is gone"));
        }
        let mut arguments = match (&start, own_arguments(subject, profile, job)) {
            (Start::Command(command), Err(_)) if !command.takes_arguments() => Arguments::default(),
            (_, arguments) => arguments?,
        };
        if let Some(given) = &mut arguments.directory {
            *given = job.agent.id.directory().unwrap_or_else(|| directory.clone()).into();
        }
        Ok(Self { start, origin: origin.clone(), arguments, directory, environment })
    }

    /// Whether the command ends in the agent's own arguments.
    pub fn is_replayed(&self) -> bool {
        !matches!(self.start, Start::Command(_))
    }

    /// Whether it can be started with no session, and is in none that its arguments began or opened.
    pub fn can_start_afresh(&self, context: &Context) -> bool {
        let is_given = |id: &SessionId| context.job.arguments.iter().any(|it| it == id.as_str());
        self.is_replayed()
            && (!self.arguments.has_dropped
                || context.has_begun_anew()
                || context.fresh_session().is_some_and(is_given))
    }

    /// Resumes an agent in the worktree that it has made or entered. Returns whether it has one.
    pub fn enter_worktree(
        &mut self,
        context: &Context,
        findings: &Findings,
        arguments: &mut Arguments,
    ) -> Result<bool, Refusal> {
        let flags = &context.profile.arguments.worktree;
        let agent = context.job.agent.id;
        let has_made_one =
            arguments.take(|flag| flags.iter().any(|it| it == flag)).names().count() > 0;
        let directory =
            findings.directory.clone().or_else(|| agent.directory()).unwrap_or_default();
        // In a linked worktree `.git` is a file.
        let mut markers = directory.ancestors().map(|folder| agent.view(&folder.join(".git")));
        let is_linked = markers.find(|it| it.exists()).is_some_and(|it| it.is_file());
        if has_made_one && !is_linked {
            return Err(cannot("the worktree that it made cannot be found"));
        } else if has_made_one || findings.directory.is_some() {
            arguments.take(|flag| flag == "--cd");
            arguments.directory = None;
            self.directory = directory;
        }
        Ok(is_linked && !flags.is_empty())
    }

    /// The person's own scripts around the agent, which would go on to their clean-up at its exit.
    pub fn scripts(&self, job: &Job) -> Vec<ProcessId> {
        let is_script = |wrapper: &&&Process| {
            let program = wrapper.id.executable().unwrap_or_default();
            is_shell(wrapper) || is_interpreter(base_name(program.as_os_str()))
        };
        match self.start {
            Start::Replay(_) => Vec::new(),
            Start::PastScript(_) | Start::Command(_) => {
                job.wrappers.iter().filter(is_script).map(|it| it.id).collect()
            }
        }
    }

    /// Refuses if a file that an argument names would not be there for the resumed agent.
    pub fn check_files(&self, context: &Context, arguments: &Arguments) -> Result<(), Refusal> {
        // A shell's `<(...)` is a descriptor that only the first start had.
        let is_gone = |path: &Path| {
            ["/dev/fd", "/proc/self"].iter().any(|folder| path.starts_with(folder))
                || !context.job.agent.id.view(&self.directory.join(path)).exists()
        };
        let is_repeated = match &self.start {
            Start::Replay(_) | Start::PastScript(_) => true,
            Start::Command(command) => command.takes_arguments(),
        };
        match arguments.paths(&context.profile.arguments).find(|(_, path)| is_gone(path)) {
            Some((flag, _)) if is_repeated => Err(cannot(format!("what its {flag} names is gone"))),
            _ => Ok(()),
        }
    }

    pub fn launch(
        self,
        context: &Context,
        config: &ResumeConfig,
        findings: &Findings,
        mut arguments: Arguments,
    ) -> Result<(Launch, Secrets), Refusal> {
        let Context { table, subject, profile, .. } = context;
        let resumed = findings.session.as_ref().ok().or(context.fresh_session());
        let none = SessionId::default();
        let session = resumed.unwrap_or(&none);
        let Some(home) = context.home else {
            return Err(cannot("its conversation is stored only in its sandbox; bind its folder"));
        };
        arguments.overrule(&profile.added, &profile.arguments);
        let mut argv = match self.start {
            Start::Replay(words) | Start::PastScript(words) => {
                [words, profile.resuming(resumed, &arguments)].concat()
            }
            Start::Command(command) if findings.mode_moved && !command.takes_arguments() => {
                return Err(cannot(
                    "its permission mode was changed; add {args} to its resume command",
                ));
            }
            Start::Command(command) => {
                let home = self.environment.get(OsStr::new("HOME"));
                command.fill(session, &arguments.words(), home.map(OsString::as_os_str))
            }
        };
        let program = locate(&argv[0], &self.directory, &self.environment);
        argv[0] =
            program.ok_or_else(|| cannot("the program that would resume it cannot be found"))?;

        let shell = table.get(subject.pane_shell).and_then(|shell| shell.id.environment());
        let shell = shell.unwrap_or_default();
        let sorter = Sorter { config, saved: &profile.save_env };
        let (mut launch, secrets) =
            sorter.capture(&self.directory, &argv, session, &self.environment, &shell);
        for (name, value) in &findings.variables {
            launch.set_variable(name, value);
        }
        launch.errors = redirected_errors(&self.origin)?;
        let is_named = |terminal: &PathBuf| {
            let mut lasting = self.environment.iter().filter(|(name, _)| !is_fresh(name));
            lasting.any(|(_, value)| terminal_name::is_named_in(value, terminal))
        };
        let terminal = context.job.leader.id.terminal().filter(is_named).map(Raw::new);
        let locator = Some(profile.locator(Some(home)));
        let restraints =
            table.get(subject.pane_shell).map(|shell| Restraints::beyond(self.origin.id, shell.id));
        Ok((
            Launch { locator, terminal, restraints: restraints.unwrap_or_default(), ..launch },
            secrets,
        ))
    }
}

impl Start {
    /// Notes in `environment` what the next inspection will need in order to choose the same.
    fn choose(
        table: &Table,
        subject: &Subject,
        profile: &Profile,
        job: &Job,
        environment: &mut Environment,
    ) -> Result<Self, Refusal> {
        let variable = OsStr::new(COMMAND_VARIABLE);
        let stated = environment.get(variable).or(job.environment.get(variable));
        if let Some(stated) = stated.filter(|text| !text.is_empty()).cloned() {
            let text =
                stated.to_str().ok_or_else(|| cannot(format!("{COMMAND_VARIABLE} is not text")))?;
            let command = Template::try_from(text.to_owned());
            environment.insert(variable.into(), stated);
            let wrong = |error| cannot(format!("in {COMMAND_VARIABLE}, {error}"));
            return command.map(Self::Command).map_err(wrong);
        }

        let confined = confinement(table, subject, job)?;
        let name = wrapper_name(job, &confined);
        let earlier = environment.remove(OsStr::new(WRAPPER_VARIABLE));
        let keys = earlier.and_then(|key| key.into_string().ok()).into_iter().chain([name.clone()]);
        for key in keys {
            let is_bare = key.is_empty();
            let config = &profile.config;
            if let Some(command) =
                config.command.as_ref().filter(|_| is_bare).or(config.wrappers.get(&key))
            {
                environment.insert(WRAPPER_VARIABLE.into(), key.into());
                return Ok(Self::Command(command.clone()));
            }
        }

        if let Some(why) = &profile.unresumable {
            return Err(cannot(format!(
                "{}\na `command` under [agents.{}] would be used",
                text::plain(why),
                subject.kind
            )));
        }
        let [inner, outer] = [job.launcher, job.leader].map(|it| it.id.confinement());
        let is_as_free =
            inner.zip(outer).is_some_and(|(inner, outer)| inner.differences(&outer).is_empty());
        if confined.is_empty() && is_as_free && script::is_spent(table, job, &profile.programs) {
            return Ok(Self::PastScript(job.program.clone()));
        }
        let words = match job.wrappers.first() {
            _ if !confined.is_empty() => None,
            None => Some(job.program.clone()),
            Some(leader) => known_wrapper(leader, job),
        };
        words.map(Self::Replay).ok_or_else(|| {
            let what = match confined.is_empty() {
                true => format!("under {name}"),
                false => format!("in a sandbox ({})", confined.join(", ")),
            };
            let key = toml::Value::from(name);
            let example = profile.resuming(Some(&"{session_id}".into()), &Arguments::default());
            let example = example.join(OsStr::new(" "));
            cannot(format!(
                "it runs {what}, and needs a resume command\nin config.toml, under [agents.{}.wrappers], add \
                 {key} = \"YOUR-COMMAND {} {{args}}\"",
                subject.kind,
                example.display()
            ))
        })
    }
}

/// The file to which the job's standard error goes, if that is not its terminal.
fn redirected_errors(origin: &Process) -> Result<Option<Raw>, Refusal> {
    let Some(mut files) = origin.id.open_files() else { return Ok(None) };
    let is_terminal = |file: &PathBuf| file.starts_with("/dev") && file != Path::new("/dev/null");
    if !files.get(&1).is_some_and(is_terminal) {
        return Err(cannot("its output is redirected; start it without that"));
    }
    // Grok points its own errors at /dev/null, and draws on a copy of what they were before.
    let inherited = || ProcessId::of(origin.parent)?.open_files()?.remove(&2);
    match files.remove(&2) {
        Some(file) if file == Path::new("/dev/null") && inherited().as_ref() != Some(&file) => {
            Ok(None)
        }
        Some(file) if is_terminal(&file) => Ok(None),
        Some(file) if file.exists() => Ok(Some(Raw::new(file))),
        _ => Err(cannot("its errors go to a pipe, or to a file that is gone")),
    }
}

/// The job's restrictions beyond those of the pane's shell, before any wrapper that we can see.
fn confinement(table: &Table, subject: &Subject, job: &Job) -> Result<Vec<&'static str>, Refusal> {
    let program = job.leader.name.as_str();
    // firejail is setuid, so it differs from any shell. The shell that ran it is looked at instead.
    let outermost =
        table.get(if program == "firejail" { job.leader.parent } else { subject.leader });
    let of = |process: Option<&Process>| process?.id.confinement();
    let (ours, shells) = of(outermost)
        .zip(of(table.get(subject.pane_shell)))
        .ok_or_else(|| cannot("whether it is in a sandbox cannot be read"))?;
    let mut differences = ours.differences(&shells);
    if program == "bwrap" {
        // bwrap gives up these privileges itself, before it starts the sandbox.
        let nested = of(table.get(job.leader.parent)).unwrap_or(ours).differences(&shells);
        let own = ["no-new-privileges", "capabilities", "security label"];
        differences.retain(|name| !own.contains(name) || nested.contains(name));
    }
    Ok(differences)
}

/// A wrapper's name in config.toml: its confinement, and then its programs or scripts.
fn wrapper_name(job: &Job, confined: &[&str]) -> String {
    let program = |wrapper: &&Process| {
        let argv = wrapper.id.argv().unwrap_or_default();
        let first = argv.first().map_or("", |word| base_name(word));
        let runs_script = is_shell_name(first) || is_interpreter(first);
        let is_inline =
            |word: &OsString| is_flag(word) && word.to_string_lossy().ends_with(['c', 'e']);
        let rest = argv.iter().skip(1).take_while(|word| runs_script && !is_inline(word));
        let script = rest.into_iter().find(|word| !is_flag(word));
        // A title may follow the name, and holds arguments.
        let title = wrapper.name.split(' ').next().unwrap_or_default();
        text::plain(script.map_or(title, |script| base_name(script)))
    };
    let mut parts: Vec<_> = confined.iter().map(|&name| name.to_owned()).collect();
    parts.extend(job.wrappers.iter().map(program));
    parts.dedup();
    parts.join("+")
}

/// The words that run the agent under the same wrapper, if running it again is safe.
fn known_wrapper(leader: &Process, job: &Job) -> Option<Vec<OsString>> {
    let argv = leader.id.argv()?;
    if let Some(title) = argv[0].to_str().and_then(|title| title.strip_prefix("npm exec ")) {
        return npx(title, job);
    }
    let sandbox = base_name(&argv[0]);
    let words = argv.strip_suffix(&*job.arguments)?;
    let takes_descriptor = |word: &OsString| {
        word.to_str().is_some_and(|word| {
            BWRAP_DESCRIPTORS.contains(&word) || word.starts_with("--") && word.ends_with("-fd")
        })
    };
    // The last word must be the agent itself, not a script that ends by turning into it.
    let runs_agent =
        job.program.last().map(|last| base_name(last)) == words.last().map(|last| base_name(last));
    let is_known = ["bwrap", "firejail"].contains(&sandbox)
        && job.wrappers.iter().all(|wrapper| wrapper.name == sandbox);
    (is_known && runs_agent && !words.iter().any(takes_descriptor)).then(|| words.to_vec())
}

/// npx overwrites its arguments with a title. Its options live on as the agent's variables.
fn npx(title: &str, job: &Job) -> Option<Vec<OsString>> {
    let variable =
        |name: &str| job.environment.get(OsStr::new(name)).and_then(|value| value.to_str());
    let is_plain = match &job.wrappers[1..] {
        [] => true,
        [shell] => is_shell(shell) && shell.id.argv()?.get(1)? == "-c",
        _ => false,
    };
    if !is_plain || variable("npm_config_call").is_some_and(|call| !call.is_empty()) {
        return None;
    }
    let mut words = vec!["npx".to_owned()];
    words.extend(variable("npm_config_yes").map(|yes| format!("--yes={yes}")));
    words.extend(variable("npm_config_registry").map(|url| format!("--registry={url}")));
    let packages = variable("npm_config_package").unwrap_or_default().split_whitespace();
    words.extend(packages.map(|package| format!("--package={package}")));
    words.push(title.split(' ').next()?.to_owned());
    Some(words.into_iter().map(OsString::from).collect())
}

fn own_arguments(subject: &Subject, profile: &Profile, job: &Job) -> Result<Arguments, Refusal> {
    let table = format!("in config.toml, under [agents.{}],", subject.kind);
    let by_command = format!("{table} set command = \"… {{session_id}}\" to hibernate it anyway");
    if job.has_lost_arguments {
        return Err(cannot(format!("it has overwritten its own arguments; {by_command}")));
    }
    let arguments = profile.arguments.parse(&job.arguments).map_err(|obstacle| match obstacle {
        Obstacle::Refused(flag) => {
            cannot(format!("it was started with {flag}, which cannot be repeated"))
        }
        Obstacle::UnknownWord => {
            cannot(format!("one of its arguments is not understood; {by_command}"))
        }
        Obstacle::UnknownFlag(flag) => cannot(format!(
            "its flag {flag} is not known; if it is safe to repeat, {table} add \
             flags = [\"{flag} VALUE\"], or flags = [\"{flag}\"] if it takes none"
        )),
    })?;
    let Some(flag) = profile.unverifiable_grant(&arguments) else { return Ok(arguments) };
    let value = arguments.value(flag).map_or("", |_| " VALUE");
    Err(cannot(format!(
        "whether its {flag} is still in force cannot be seen; to resume it with that flag even \
         so, {table} add flags = [\"{flag}{value}\"]"
    )))
}

/// The word that will run `program` from `directory`. A bare name stays bare, so that an agent
/// that has updated itself meanwhile is found.
fn locate(program: &OsStr, directory: &Path, environment: &Environment) -> Option<OsString> {
    let variable = |name: &str| environment.get(OsStr::new(name));
    if !program.as_encoded_bytes().contains(&b'/') {
        let mut folders = std::env::split_paths(variable("PATH")?);
        return folders
            .any(|folder| directory.join(folder).join(program).is_file())
            .then(|| program.into());
    }
    if directory.join(program).is_file() {
        return Some(program.into());
    }
    // The process has changed directory since it was started.
    Some(Path::new(variable("PWD")?).join(program)).filter(|path| path.is_file()).map(Into::into)
}
