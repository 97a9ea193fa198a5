//! The process that makes the first stop of an agent with no relay.
//!
//! The handover is short-lived and apart from the daemon, so that a crash there cannot cut it
//! short. Its decisions are in `hibernate_core::handover`.

mod hold;
mod io;
mod reader;

use std::ffi::OsString;
use std::io::BufReader;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use anyhow::{Context, Result, bail};
use hibernate_core::handover::Handover;
use hibernate_core::link::StopError;
use hibernate_core::ports::{LogKind, Untouched};
use hibernate_process::ProcessId;
use hibernate_protocol::client::{read_line, write_line};
use hibernate_protocol::{Moment, RecordId};
use io::TerminalIo;
use reader::ReaderEvent;
use serde::{Deserialize, Serialize};

use crate::paths::Paths;
use crate::store;

/// The daemon's order to a handover.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub paths: Paths,
    pub record: RecordId,
    /// From the pane's first process down to the shell that started the job.
    pub shells: Vec<ProcessId>,
    pub leader: ProcessId,
    pub scripts: Vec<ProcessId>,
    pub agent: ProcessId,
    pub proof: Untouched,
}

/// Starts a handover, and returns once it has signalled the agent or has declined to.
pub fn begin(order: &Order) -> Result<(), StopError> {
    let ask = || -> std::io::Result<Result<(), StopError>> {
        let mut command = Command::new(order.paths.binary());
        command.arg("handover").arg(serde_json::to_string(order)?);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let answer = child.stdout.take().map(|out| read_line(&mut BufReader::new(out), 1 << 16));
        let pid = child.id();
        thread::spawn(move || child.wait());
        if let Some(Ok(answer)) = answer {
            return Ok(answer);
        }
        // The handover died. If it got as far as its report it may have sent the signal, so the
        // stop goes on.
        let report = store::open(&order.paths.session()).report(&order.record);
        let may_have_signalled = report.is_some_and(|report| report.sleeper.pid == pid);
        Ok(if may_have_signalled { Ok(()) } else { Err(StopError::Interrupted) })
    };
    ask().unwrap_or_else(|error| {
        Err(StopError::Failed(format!("cannot start the handover: {error}")))
    })
}

/// `handover ORDER`, where `ORDER` is JSON. It prints one line: whether it signalled the agent.
pub fn main(arguments: &[OsString]) -> Result<()> {
    let json = arguments.first().context("a handover is started by the daemon")?;
    let order: Order = serde_json::from_slice(json.as_encoded_bytes())?;
    // SIGTERM is ignored, as a handover that ended early would leave the input to the shell.
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::<AtomicBool>::default())?;
    let process = ProcessId::current()?;
    let (sender, events) = mpsc::channel();
    let begun = TerminalIo::open(&order, sender)
        .map_err(|error| StopError::Failed(format!("{error:#}")))
        .and_then(|io| {
            let record = io.record.clone();
            Handover::begin(io, process, record, Moment::now())
        });
    // The daemon may have died meanwhile.
    let _ = write_line(std::io::stdout(), &begun.as_ref().map(drop));
    if let Ok(mut handover) = begun
        && let Err(error) = finish(&mut handover, &events)
    {
        let detail = format!("its sleeper was not started at once: {error:#}");
        order.paths.journal().write(LogKind::Problem, Some(&handover.io.record), &detail);
    }
    Ok(())
}

fn finish(handover: &mut Handover<TerminalIo>, events: &Receiver<ReaderEvent>) -> Result<()> {
    loop {
        handover.tick(Moment::now());
        if let Some(outcome) = handover.outcome() {
            return Ok(outcome?);
        }
        let pause = handover.deadline().since(Moment::now());
        let first = match events.recv_timeout(pause) {
            Ok(event) => event,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => bail!("its reader has gone"),
        };
        let is_cooked = handover.io.release_last_line();
        let mut input = Vec::new();
        let mut has_mark = false;
        for event in [first].into_iter().chain(events.try_iter()) {
            match event {
                ReaderEvent::Input(bytes) => input.extend(bytes),
                ReaderEvent::Mark => has_mark = true,
                ReaderEvent::Closed => bail!("its terminal was closed"),
            }
        }
        handover.handle_input(&input, is_cooked, Moment::now());
        if has_mark {
            handover.handle_mark(Moment::now());
        }
    }
}
