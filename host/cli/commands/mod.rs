//! The commands that people run.

mod agent_functions;
mod arguments;
mod config;
mod doctor;
mod edits;
mod explain;
mod hooks;
mod install;
mod integrations;
mod log;
mod output;
mod registry;
mod search;
mod self_test;
mod shell_function;
mod stats;
mod status;
mod uninstall;

use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::{env, io};

use anyhow::Result;
use arguments::{Arguments, Command, Mark, Term};
use clap::{CommandFactory, Parser};
use hibernate_process::console;
use hibernate_protocol::control::{Report, Request, Selection};
use hibernate_protocol::panes_view::State;
use hibernate_tools::commands::{self, PolicyCommand, RuleCommand};

use herdr_hibernate::config::Config;
use herdr_hibernate::daemon::shelf;
use herdr_hibernate::paths::Paths;
use herdr_hibernate::{NAME, sleeper, spawn};

const BAD_USAGE: u8 = 2;

pub fn main() -> Result<ExitCode> {
    let Arguments { session, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // Help and the version come this way too.
        Err(message) => match message.print() {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe && !message.use_stderr() => {
                return Err(error.into());
            }
            _ => {
                return Ok(if message.use_stderr() { BAD_USAGE.into() } else { ExitCode::SUCCESS });
            }
        },
    };
    let paths = Paths::find(session.as_deref())?;
    let act = |request, waiting| output::report(&ask(&paths, &request, waiting)?);
    let succeed = |result: Result<()>| result.map(|()| ExitCode::SUCCESS);
    match command {
        Command::Install { yes } => install::run(&paths, yes),
        Command::Uninstall { yes } => uninstall::run(&paths, yes),
        Command::Status { all: false, closed, json } => succeed(status::run(&paths, closed, json)),
        Command::Status { all: true, json, .. } => succeed(status::run_for_all(&paths, json)),
        Command::Search { words, replies, json } => search::run(&paths, &words, replies, json),
        Command::Stats { json } => succeed(stats::run(&paths, json)),
        Command::Config { command, all } => succeed(config::run(&paths, command, all)),
        Command::Explain { target, record: true, .. } => succeed(explain::record(&paths, target)),
        Command::Explain { target, json, .. } => succeed(explain::run(&paths, target, json)),
        Command::Sleep { which, force } => {
            act(Request::Sleep { targets: which.into(), force }, "Waiting for the agents to exit")
        }
        Command::Wake(which) => {
            let targets = which.into();
            wake_in_place(&paths, &targets)?;
            act(Request::Wake { targets }, "Waiting for the agents to start")
        }
        Command::Pin { which, term: Term { span } } => {
            act(Request::Pin { targets: which.into(), pinned: true, span }, "Pinning")
        }
        Command::Unpin(which) => {
            act(Request::Pin { targets: which.into(), pinned: false, span: None }, "Unpinning")
        }
        Command::Mark { mark: Mark { target, name }, term: Term { span } } => {
            act(Request::Mark { target, name, is_set: true, span }, "Marking")
        }
        Command::Unmark(Mark { target, name }) => {
            act(Request::Mark { target, name, is_set: false, span: None }, "Unmarking")
        }
        Command::Cancel(which) => act(Request::Cancel { targets: which.into() }, "Cancelling"),
        Command::Pause(Term { span }) => act(Request::Pause { paused: true, span }, "Pausing"),
        Command::Unpause => act(Request::Pause { paused: false, span: None }, "Unpausing"),
        Command::Park { tab } => act(Request::Park { tab }, "Waiting for the agents to exit"),
        Command::Restore { id } => act(Request::Restore { id }, "Waiting for the agents to start"),
        Command::Forget { id: Some(id), .. } => act(Request::Forget { id }, "Forgetting"),
        Command::Forget { id: None, .. } => act(Request::ForgetClosed, "Forgetting"),
        Command::Run { argv } => Ok(sleeper::run::main(&argv)),
        Command::Attach { arguments } => attach(session, arguments),
        Command::Dashboard => {
            let query = env::var(shelf::QUERY).unwrap_or_default();
            succeed(hibernate_ui::dashboard(&spawn::ensure(&paths)?, query))
        }
        Command::Policy(command) => {
            let standalone = matches!(
                command,
                PolicyCommand::New { .. } | PolicyCommand::Inspect { guest: Some(_) }
            );
            succeed(block_on(commands::policy(command, &guest_context(&paths, standalone)?)))
        }
        Command::Rule(command) => {
            let standalone =
                matches!(command, RuleCommand::New { .. } | RuleCommand::Inspect { .. });
            succeed(block_on(commands::rule(command, &guest_context(&paths, standalone)?)))
        }
        Command::Doctor { self_test: false } => Ok(doctor::run(&paths)),
        Command::Doctor { self_test: true } => Ok(u8::from(!self_test::run(&paths)?).into()),
        Command::Log { follow, json } => succeed(log::run(&paths, follow, json)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), NAME, &mut script);
            console::print(&String::from_utf8_lossy(&script));
            Ok(ExitCode::SUCCESS)
        }
        Command::Hook(hook) => succeed(hooks::run(&paths, hook)),
    }
}

fn ask(paths: &Paths, request: &Request, waiting: &str) -> Result<Report> {
    output::while_waiting(waiting, || Ok(spawn::ensure(paths)?.act(request)?))
}

/// `wake` typed into the very pane whose sleeper was left. The daemon cannot type there while this
/// command is in front, so this command becomes the sleeper.
fn wake_in_place(paths: &Paths, targets: &Selection) -> Result<()> {
    let (Ok(here), Selection::Named(names)) = (env::var("HERDR_PANE_ID"), targets) else {
        return Ok(());
    };
    let status = spawn::ensure(paths)?.status()?;
    let record = status.panes.iter().find_map(|pane| {
        let id = pane
            .record_id
            .as_ref()
            .filter(|_| pane.pane_id.as_str() == here && pane.state == State::Asleep)?;
        let known_as = [Some(here.as_str()), Some(id.as_str()), pane.name.as_deref()];
        matches!(&names[..], [name] if known_as.contains(&Some(name))).then_some(id)
    });
    let Some(record) = record else { return Ok(()) };
    let mut command = std::process::Command::new(paths.binary());
    Err(command
        .args(herdr_hibernate::shell::sleeper_arguments(paths, record))
        .arg(sleeper::WAKE)
        .exec()
        .into())
}

fn attach(session: Option<String>, arguments: Vec<std::ffi::OsString>) -> Result<ExitCode> {
    let session = session.into_iter().flat_map(|name| ["--session".into(), name.into()]);
    let arguments: Vec<_> = session.chain(arguments).collect();
    hibernate_ui::attach(&registry::herdr_program(), &arguments, |session| {
        let paths = Paths::find(session).ok()?;
        // herdr may not be up yet, in which case its startup hook starts the daemon.
        paths.prepare().ok()?;
        if paths.herdr().is_running() && spawn::connect(&paths).is_err() {
            spawn::start(&env::current_exe().ok()?, &paths).ok()?;
        }
        Some(paths.client())
    })
}

/// A `standalone` command needs neither the daemon nor a config that parses.
fn guest_context(paths: &Paths, standalone: bool) -> Result<commands::Context> {
    paths.prepare()?;
    let config = Config::read(&paths.config_file());
    let config = if standalone { config.unwrap_or_default() } else { config? };
    let serves = !standalone && paths.herdr().is_running();
    Ok(commands::Context {
        folders: paths.guest_folders(),
        setup: config.guests(paths),
        config_file: paths.config_file(),
        daemon: serves.then(|| spawn::ensure(paths)).transpose()?,
    })
}

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future)
}
