//! `run`: starts an agent under a relay, so that none of its stops involves the shell.
//!
//! `run` never stands between a person and their agent. Where a relay is of no use, and after any
//! failure of its own, this process becomes the agent.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::panic::catch_unwind;
use std::process::{Command, ExitCode};
use std::{env, iter};

use anyhow::{Context, Result};
use hibernate_agents::{AGENT_VARIABLE, START_VARIABLE, Start};
use hibernate_core::sleeper::Sleeper;
use hibernate_process::{Process, ProcessId, console};
use hibernate_protocol::{Moment, text};
use rustix::stdio::stdin;

use super::event_loop::Signals;
use super::io::PaneIo;
use crate::config::Config;
use crate::paths::Paths;
use crate::{NAME, tty, verdict};

pub const ROLE: &str = "run";
const PANE_VARIABLE: &str = "HERDR_PANE_ID";
/// The statuses that a shell gives a program that it cannot find, and one that it cannot run.
const NOT_FOUND: u8 = 127;
const NOT_RUNNABLE: u8 = 126;

/// `run -- AGENT ARGS`. The program starts itself again, with the variable that gives it a row in
/// herdr's sidebar, and with no secret in its arguments.
pub fn main(argv: &[OsString]) -> ExitCode {
    let start = Start::new(argv, env::var_os(AGENT_VARIABLE));
    let _ = catch_unwind(|| relay_command(&start).map(|mut relay| relay.exec()));
    become_agent(&start)
}

/// The second start, whose environment has the command.
pub(super) fn relay() -> Result<ExitCode> {
    let start = Start::of(&env::vars_os().collect()).context("`run -- AGENT` starts this")?;
    match catch_unwind(|| spawn(&start)) {
        Ok(Ok((sleeper, signals))) => super::serve(sleeper, signals),
        _ => Ok(become_agent(&start)),
    }
}

/// `None` if the agent is to run with no relay.
fn relay_command(start: &Start) -> Option<Command> {
    if !tty::is_in_front() || !io::stdout().is_terminal() {
        return None;
    }
    let paths = Paths::of_this_pane()?;
    let is_wanted = Config::read(&paths.config_file()).is_ok_and(|config| config.host.relay);
    if !is_wanted || !verdict::allows_relay(&paths) || !is_run_by_a_person(&paths)? {
        return None;
    }
    let kind = start.conversing_kind(&paths.profiles())?;
    let mut relay = Command::new(env::current_exe().ok()?);
    relay.args([super::ROLE, super::HAS_ROW, "--"]).args(start.public_argv());
    relay
        .env(AGENT_VARIABLE, kind.as_str())
        .env(START_VARIABLE, serde_json::to_string(start).ok()?);
    Some(relay)
}

/// Whether this runs on the pane's own terminal, and not inside an agent.
fn is_run_by_a_person(paths: &Paths) -> Option<bool> {
    let own = Process::read(std::process::id())?;
    let session_leader = Process::read(own.session)?;
    // The pane's first process is the outermost with its id. Any other leader is on an inner terminal.
    let outer = ProcessId::of(session_leader.parent).and_then(ProcessId::environment);
    let outer_pane = outer.and_then(|mut outer| outer.remove(OsStr::new(PANE_VARIABLE)));
    if outer_pane == env::var_os(PANE_VARIABLE) {
        return Some(false);
    }
    let mut callers = iter::successors(Process::read(own.parent), |it| Process::read(it.parent))
        .take_while(|caller| caller.session == own.session);
    Some(!callers.any(|caller| hibernate_agents::is_agent(&caller, &paths.profiles())))
}

fn spawn(start: &Start) -> Result<(Sleeper<PaneIo>, Signals)> {
    let paths = Paths::of_this_pane().context("it is in no pane")?;
    let process = ProcessId::current()?;
    let signals = Signals::install()?;
    let mut pane = PaneIo::new(paths, process, tty::set_raw(stdin())?);
    let leader = pane.start(agent_command(start)).inspect_err(|_| pane.restore_settings())?;
    Ok((Sleeper::relaying(pane, process, leader, Moment::now()), signals))
}

fn agent_command(start: &Start) -> Command {
    let mut argv = start.argv().into_iter();
    let mut command = Command::new(argv.next().unwrap_or_default());
    command.args(argv).env_clear().envs(start.environment(env::vars_os().collect()));
    command
}

/// Returns only if the agent cannot be run.
fn become_agent(start: &Start) -> ExitCode {
    let mut command = agent_command(start);
    let error = command.exec();
    let program = text::plain(&command.get_program().to_string_lossy());
    console::warn(&format!("{NAME}: cannot run {program}: {error}\n"));
    if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE }.into()
}
