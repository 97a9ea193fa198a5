//! Live handoff: a new server takes over the terminals, and their processes keep running.
//!
//! Labels, names and sessions carry over. Terminal ids change, and metadata is lost.

use std::collections::BTreeMap;
use std::fs;
use std::io::{IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use hibernate_tests::process::Process;
use hibernate_tests::terminal::Terminal;
use rustix::io::FdFlags;
use rustix::net::{self, RecvAncillaryMessage, SendAncillaryMessage};
use serde::{Deserialize, Serialize};

use crate::agent::Row;
use crate::pane::Pane;
use crate::server;
use crate::session::{Session, Stored};
use crate::setup::Setup;

const FILE: &str = "handoff.json";

#[derive(Serialize, Deserialize)]
struct Handoff {
    stored: Stored,
    /// Their terminals follow over the new server's standard input, in this order.
    running: BTreeMap<String, Running>,
}

#[derive(Serialize, Deserialize)]
struct Running {
    shell: u32,
    name: Option<String>,
    /// Output that draws the screen again and sets its modes.
    screen: String,
}

/// Returns once the new server listens.
pub fn hand_over(session: &Session) -> Result<()> {
    let stored = session.stored();
    let describe = |id: &String| {
        let pane = &session.panes[id];
        let emulator = pane.terminal.emulator();
        let focus = if emulator.callbacks().focus_reports { "\x1b[?1004h" } else { "" };
        let screen = match emulator.screen() {
            // It stays blank until its program draws again.
            full if full.alternate_screen() => {
                format!("\x1b[?1049h{}{focus}", full.input_mode_formatted())
            }
            plain => format!("{}{focus}", plain.state_formatted()),
        };
        let name = pane.row.as_ref().and_then(|row| row.name.clone());
        (id.clone(), Running { shell: pane.shell.pid, name, screen })
    };
    let handoff = Handoff { running: stored.panes.keys().map(describe).collect(), stored };
    fs::write(session.setup.session_dir.join(FILE), serde_json::to_vec(&handoff)?)?;

    let (mut ours, theirs) = UnixStream::pair()?;
    let argv = [session.setup.program.display().to_string(), "server".into(), "take-over".into()];
    session.setup.command(&argv)?.stdin(OwnedFd::from(theirs)).spawn()?;
    for id in handoff.running.keys() {
        let master = [session.panes[id].terminal.master().as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = net::SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&master));
        net::sendmsg(&ours, &[IoSlice::new(b"t")], &mut control, net::SendFlags::empty())?;
    }
    ours.read_exact(&mut [0]).context("the new server did not start")
}

pub fn take_over(setup: Setup) -> Result<()> {
    let mut handoff: Handoff = serde_json::from_slice(&fs::read(setup.session_dir.join(FILE))?)?;
    let mut session = Session::new(setup, &handoff.stored);
    for (id, running) in handoff.running {
        let terminal = Terminal::adopt(receive_terminal()?.into())?;
        terminal.emulator().process(running.screen.as_bytes());
        let shell = Process::of(running.shell).context("a shell ended during the handoff")?;
        let saved = handoff.stored.panes.remove(&id).unwrap_or_default();
        let mut pane = Pane::around(terminal, shell, saved);
        pane.row = pane.probe().map(|(kind, process)| Row::new(kind, Some(process)));
        if let Some(row) = &mut pane.row {
            row.name = running.name;
        }
        session.panes.insert(id, pane);
    }
    let listener = server::listen(&session.setup)?;
    rustix::io::write(rustix::stdio::stdin(), b"k")?;
    server::serve(listener, session)
}

fn receive_terminal() -> Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = net::RecvAncillaryBuffer::new(&mut space);
    let flags = net::RecvFlags::empty();
    net::recvmsg(rustix::stdio::stdin(), &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let received = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut handles) => handles.next(),
        _ => None,
    });
    let master = received.context("a terminal is missing")?;
    rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    Ok(master)
}
