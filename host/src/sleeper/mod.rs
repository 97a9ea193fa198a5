//! The small foreground process of a hibernated pane, and the relay that it becomes on waking.
//!
//! It owns the pane's input from the agent's first exit on: it holds input while no agent is ready,
//! and passes it unchanged while one is. It needs only its record, never the daemon or a guest.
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

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};
use event_loop::{EventLoop, Signals};
use hibernate_core::sleeper::{Ending, Sleeper, SleeperIo};
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId, text};
use io::PaneIo;
use rustix::stdio::stdin;

use crate::paths::Paths;
use crate::store;
use crate::tty::{self, CLEAR, RESET};
use crate::{NAME, crash};
use hibernate_core::input::PASTE_ON;

/// Marks the second start, which has the variable that gives it a row.
const HAS_ROW: &str = "--seated";
/// Wakes as soon as it has started.
pub(crate) const WAKE: &str = "--wake";

/// `sleeper SESSION/RECORD [--wake]`, run as the state folder's copy of the program.
pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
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
    let has = |flag| arguments.iter().any(|argument| argument == flag);
    if !has(HAS_ROW) {
        rustix::io::write(rustix::stdio::stdout(), PASTE_ON.as_bytes())?;
        // herdr gives a sidebar row, and prompts, to a process that starts with this variable.
        let mut again = Command::new(paths.binary());
        again.arg("sleeper").args(arguments).arg(HAS_ROW).env("HERDR_AGENT", record.agent.as_str());
        return Err(again.exec().into());
    }

    let (process, signals) = (ProcessId::current()?, Signals::install()?);
    let canonical = tty::canonical(tty::set_raw(stdin()).context("a sleeper needs a terminal")?);
    let typed_ahead = read_typed_ahead();
    let mut pane = PaneIo::new(paths, store, process, canonical);
    if let Err(why) = pane.lock(Some(&id)) {
        pane.restore_settings();
        bail!("{record} gets no sleeper, as {why}");
    }
    claims::sweep(&pane.paths);
    let mut sleeper = Sleeper::new(pane, process, record, last.as_ref(), Moment::now());
    sleeper.handle_input(&typed_ahead, Moment::now());
    if has(WAKE) {
        sleeper.handle_wake();
    }
    let mut event_loop = EventLoop::new(sleeper, signals);
    let ending = event_loop.run();
    event_loop.sleeper.io.restore_settings();
    finish(event_loop.sleeper, ending?)
}

/// What came after the sleeper's line. The terminal turned each Enter in it into a line feed.
fn read_typed_ahead() -> Vec<u8> {
    let waiting = rustix::io::ioctl_fionread(stdin()).unwrap_or(0);
    let mut bytes = vec![0; waiting.try_into().unwrap_or(0)];
    let count = rustix::io::read(stdin(), &mut bytes).unwrap_or(0);
    bytes.into_iter().take(count).map(|byte| if byte == b'\n' { b'\r' } else { byte }).collect()
}

fn finish(mut sleeper: Sleeper<PaneIo>, ending: Ending) -> Result<ExitCode> {
    let (record, input) = (sleeper.record().clone(), sleeper.input());
    let (pane, by_hand) = (&mut sleeper.io, record.by_hand());
    if let Ending::Quit(status) = ending {
        return Ok(status.into());
    }
    // The screen is cleared, lest the old composer on it be taken for the new agent's.
    pane.write_terminal([RESET, CLEAR].concat().as_bytes());
    let fate = match ending {
        Ending::Exec => {
            // The daemon delivers the input, and reports a resume that fails.
            pane.connection.revive();
            crash::point(&pane.paths, "before-exec");
            let error =
                record.launch.command(&pane.connection.secrets.take().unwrap_or_default()).exec();
            return Err(anyhow!("cannot start {}: {error}\n{by_hand}", record.agent));
        }
        Ending::Left => format!("stays asleep; `{NAME} wake {}` brings it back", record.place.pane),
        Ending::Dismissed | Ending::Quit(_) => "is no longer kept in this pane".to_owned(),
    };
    let farewell = format!("{} {fate}.\n{}{by_hand}\n", record.agent, draw::held_input(&input));
    pane.write_terminal(text::plain_lines(&farewell).as_bytes());
    store::put_back_transcript(&pane.paths.session(), &record)
        .context("its transcript cannot be put back")?;
    Ok(ExitCode::SUCCESS)
}
