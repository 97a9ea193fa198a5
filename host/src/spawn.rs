//! Starting, reaching and ending the daemon, from a hook, a command or a sleeper.

use std::fs::File;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::client::Client;
use hibernate_protocol::control::Request;

use crate::paths::Paths;

pub const DETACHED: &str = "--detached";
const START_LIMIT: Duration = Duration::from_secs(15);

pub fn command(program: &Path, paths: &Paths) -> io::Result<Command> {
    let mut command = Command::new(program);
    command.arg("daemon").arg(serde_json::to_string(paths)?).current_dir("/");
    command.env_remove("HERDR_AGENT").env_remove("HERDR_PANE_ID");
    // A child that kept a hook's output open would hold one of herdr's command slots.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

/// Starts a daemon and does not wait for it. If one is running, the new one leaves at once.
pub fn start(program: &Path, paths: &Paths) -> io::Result<()> {
    command(program, paths)?.status().map(drop)
}

pub fn connect(paths: &Paths) -> io::Result<UnixStream> {
    paths.check_socket_folder()?;
    UnixStream::connect(paths.control_socket())
}

/// A client for the session's daemon, which is started if need be.
pub fn ensure(paths: &Paths) -> Result<Client> {
    ensure!(
        paths.herdr().is_running(),
        "herdr is not running: nothing listens at {}. Start it, or see `herdr session list`",
        paths.herdr_socket.display()
    );
    let started = Instant::now();
    for attempt in 0.. {
        // A daemon that is dying still takes connections, so only an answer counts.
        let answers = || paths.client().within(START_LIMIT).act(&Request::Ping).is_ok();
        if paths.check_socket_folder().is_ok() && answers() {
            break;
        }
        if started.elapsed() > START_LIMIT {
            bail!("the daemon does not answer; `{} log` may say why", crate::NAME);
        }
        // Again now and then, as a daemon that was leaving may still have held the lock.
        if attempt % 50 == 0 {
            paths.prepare()?;
            start(&env::current_exe()?, paths).context("cannot start the daemon")?;
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(paths.client())
}

/// Ends the session's daemon, if there is one. No other starts while the returned lock is held.
pub fn end(paths: &Paths) -> Result<File> {
    let lock = File::open(paths.session())?;
    let started = Instant::now();
    while lock.try_lock().is_err() {
        ensure!(started.elapsed() < START_LIMIT, "the daemon does not answer; end it by hand");
        // It may be too young to listen, or already on its way out.
        let _ = paths.client().within(START_LIMIT).act(&Request::Quit);
        thread::sleep(Duration::from_millis(10));
    }
    Ok(lock)
}
