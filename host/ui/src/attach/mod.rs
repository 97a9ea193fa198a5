//! Runs the stock herdr client and adds the policy's rows to its right-click menus.
//!
//! `relay` moves the bytes, and `overlay` decides what they are. `click` follows a right click:
//! `stock` recognises herdr's menu, `locate` tells what was clicked, and `menu` takes over.

mod click;
mod hover;
mod input;
mod invocation;
mod locate;
mod menu;
mod overlay;
mod paint;
mod pty;
mod relay;
mod stock;
#[cfg(test)]
mod tests;
mod watch;

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};

use anyhow::Context;
use hibernate_protocol::client::Client;
use invocation::Invocation;

/// Runs `herdr` with `args`, and ends as it ends. Anything but a local interactive client replaces
/// this process.
///
/// `daemon` finds the control socket of the session that `args` name, if they name one.
pub fn attach(
    herdr: &OsStr,
    args: &[OsString],
    daemon: impl Fn(Option<&str>) -> Option<Client>,
) -> anyhow::Result<ExitCode> {
    let cannot_run = || format!("cannot run {}; is herdr installed and on PATH?", herdr.display());
    let mut command = Command::new(herdr);
    command.args(args);

    let on_a_terminal =
        io::stdin().is_terminal() && io::stdout().is_terminal() && relay::can_poll();
    let (Invocation::LocalClient { session }, true) = (Invocation::of(args), on_a_terminal) else {
        return Err(command.exec()).with_context(cannot_run);
    };
    let signals = relay::catch_signals()?;
    let client = pty::Client::spawn(command).with_context(cannot_run)?;
    let status = relay::run(client, signals, || daemon(session))?;
    if let Some(signal) = status.signal() {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
