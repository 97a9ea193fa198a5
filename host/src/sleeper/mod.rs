//! The small process in front of an agent: its relay while it runs, and its sleeper while it does not.
//!
//! The sleeper owns the pane's input from `run` or the first stop on: it holds input while no agent
//! is ready, and passes it unchanged while one is. It needs only its record, never the daemon or a
//! guest.
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::string_slice,
        clippy::unwrap_used
    )
)]

mod child;
mod claims;
mod connection;
mod draw;
mod event_loop;
mod io;
pub mod run;

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};
use event_loop::{EventLoop, Signals};
use hibernate_agents::AGENT_VARIABLE;
use hibernate_core::sleeper::{Ending, Exit, Sleeper, SleeperIo};
use hibernate_process::{Process, ProcessId, console};
use hibernate_protocol::{Moment, RecordId, text};
use io::PaneIo;
use rustix::process::Signal;
use rustix::stdio::stdin;
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use signal_hook::low_level;

use crate::paths::Paths;
use crate::store;
use crate::tty::{self, CLEAR, RESET};
use crate::{NAME, crash};
use hibernate_terminal::modes::PASTE_ON;

pub const ROLE: &str = "sleeper";
/// Marks the second start, which has the variable that gives it a row.
pub const HAS_ROW: &str = "--seated";
/// Wakes as soon as it has started.
pub const WAKE: &str = "--wake";

/// `sleeper SESSION/RECORD [--wake]`, run as the state folder's copy of the program. With no
/// record it is the relay that `run` starts.
pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
    if arguments.first().is_some_and(|first| first == HAS_ROW) {
        return run::relay();
    }
    let target = arguments.first().and_then(|target| target.to_str()?.split_once('/'));
    let (session, id) = target.context("a sleeper is started by the daemon")?;
    let paths = Paths::of_this_copy(session)?;
    let store = store::open(&paths.session());
    let id = RecordId::from(id);
    // The report is read first: if the daemon takes it meanwhile, the record says so.
    let last = store.report(&id);
    let record =
        store.record(&id).with_context(|| format!("the saved agent {id} cannot be used"))?;
    ensure!(record.sleep.is_some(), "{record} gets no sleeper, as it is not asleep");
    let has = |flag| arguments.iter().take_while(|it| *it != "--").any(|it| it == flag);
    if !has(HAS_ROW) {
        rustix::io::write(rustix::stdio::stdout(), PASTE_ON.as_bytes())?;
        let mut again = Command::new(paths.binary());
        again.arg(ROLE).args(arguments).env(AGENT_VARIABLE, record.agent.as_str());
        // The agent's command is there for whoever lists the pane's processes.
        again.args([HAS_ROW, "--"]).args(record.launch.public_argv());
        return Err(again.exec().into());
    }

    let process = ProcessId::current()?;
    let signals = Signals::install()?;
    let canonical = tty::canonical(tty::set_raw(stdin()).context("a sleeper needs a terminal")?);
    let typed_ahead = read_typed_ahead();
    let mut pane = PaneIo::new(paths, process, canonical);
    if let Err(why) = pane.lock(Some(&id)) {
        pane.restore_settings();
        bail!("{record} gets no sleeper, as {why}");
    }
    claims::sweep(&pane.paths);
    let mut sleeper = Sleeper::new(pane, process, record, last.as_ref(), Moment::now());
    sleeper.handle_typed_ahead(&typed_ahead, Moment::now());
    if has(WAKE) {
        sleeper.handle_wake();
    }
    serve(sleeper, signals)
}

fn serve(sleeper: Sleeper<PaneIo>, signals: Signals) -> Result<ExitCode> {
    let mut event_loop = EventLoop::new(sleeper, signals);
    let ending = event_loop.run();
    event_loop.sleeper.io.restore_settings();
    let finished = ending.and_then(|ending| finish(event_loop.sleeper, ending));
    if let Err(error) = &finished {
        console::warn(&format!("{NAME}: {}\n", text::plain_lines(&format!("{error:#}"))));
    }
    if let Ok(Some(status)) = finished {
        return Ok(status);
    }
    interrupt_callers()?;
    Ok(ExitCode::FAILURE)
}

/// Ends this process as Ctrl-C would. The agent has not ended, so a shell or a script must drop
/// what was to follow it.
fn interrupt_callers() -> Result<()> {
    // fish goes on after a job that died of the signal, unless it gets the signal too.
    let parent = Process::read(parent_id()).filter(|parent| parent.name.ends_with("fish"));
    if let Some(fish) = parent {
        fish.id.signal(Signal::INT)?;
    }
    rustix::process::kill_current_process_group(Signal::INT)?;
    Ok(low_level::emulate_default_handler(SIGINT)?)
}

/// The input that came after the sleeper's line.
fn read_typed_ahead() -> Vec<u8> {
    let waiting = rustix::io::ioctl_fionread(stdin()).unwrap_or(0);
    let mut bytes = vec![0; waiting.try_into().unwrap_or(0)];
    let count = rustix::io::read(stdin(), &mut bytes).unwrap_or(0);
    bytes.truncate(count);
    bytes
}

/// Returns the agent's status, if that has ended by itself.
fn finish(mut sleeper: Sleeper<PaneIo>, ending: Ending) -> Result<Option<ExitCode>> {
    if let Ending::Quit(exit) = ending {
        // A shell reports a death by a signal, and ends a loop at one. Other signals would dump core.
        if let Exit::Signal(number) = exit
            && [SIGHUP, SIGINT, SIGKILL, SIGTERM].contains(&number.into())
        {
            low_level::emulate_default_handler(number.into())?;
        }
        return Ok(Some(exit.status().into()));
    }
    let record = sleeper.record().context("it has no record")?.clone();
    let input = sleeper.input();
    let pane = &mut sleeper.io;
    let by_hand = record.by_hand();
    // The screen is cleared, lest the old composer on it be taken for the new agent's.
    pane.write_terminal([RESET, CLEAR].concat().as_bytes());
    let fate = match ending {
        Ending::Exec => {
            // The daemon delivers the input, and reports a resume that fails.
            pane.connection.revive();
            crash::point(&pane.paths, "before-exec");
            let error = pane.agent_command(&record).exec();
            return Err(anyhow!("cannot start {}: {error}\n{by_hand}", record.agent));
        }
        Ending::Left => format!("stays asleep; `{NAME} wake {}` brings it back", record.place.pane),
        Ending::Dismissed | Ending::Quit(_) => "is no longer kept in this pane".to_owned(),
    };
    let farewell = format!("{} {fate}.\n{}{by_hand}\n", record.agent, draw::held_input(&input));
    pane.write_terminal(text::plain_lines(&farewell).as_bytes());
    store::put_back_transcript(&pane.paths.session(), &record)
        .context("its transcript cannot be put back")?;
    Ok(None)
}
