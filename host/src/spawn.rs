//! Starting, reaching and ending the daemon, from a hook, a command or a sleeper.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};
use hibernate_agents::{AGENT_VARIABLE, START_VARIABLE};
use hibernate_protocol::client::{Client, Error};
use hibernate_protocol::control::{Build, Reply, Request};
use hibernate_protocol::layout::version_numbers;

use crate::paths::Paths;

pub const DETACHED: &str = "--detached";
const START_LIMIT: Duration = Duration::from_secs(15);

pub fn command(program: &Path, paths: &Paths) -> io::Result<Command> {
    let mut command = Command::new(program);
    command.arg("daemon").arg(serde_json::to_string(paths)?).current_dir("/");
    command.env_remove(AGENT_VARIABLE).env_remove(START_VARIABLE).env_remove("HERDR_PANE_ID");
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

pub fn own_build() -> Build {
    let file = env::current_exe().and_then(|program| program.metadata());
    Build { version: version_numbers(crate::VERSION), written: file.map_or(0, |file| file.mtime()) }
}

/// `None` if no daemon answers. One that is dying still takes connections.
fn running_build(paths: &Paths) -> Option<Build> {
    paths.check_socket_folder().ok()?;
    match paths.client().within(START_LIMIT).ask(&Request::Build) {
        Ok(Reply::Build(build)) => Some(build),
        Err(Error::Unreachable(_)) => None,
        // A daemon that does not know the request is older than any that does.
        _ => Some(Build::default()),
    }
}

/// A client for the session's daemon, which is started if need be. One of an earlier build is
/// replaced, and its sleepers hold the secrets meanwhile.
pub fn ensure(paths: &Paths) -> Result<Client> {
    ensure!(
        paths.herdr().is_running(),
        "herdr is not running: nothing listens at {}. Start it, or see `herdr session list`",
        paths.herdr_socket.display()
    );
    let mut running = running_build(paths);
    // Hooks come in bursts. Without turns, one would end the daemon that another has just started.
    let turn = File::open(&paths.state)
        .ok()
        .filter(|_| running.as_ref().is_some_and(|it| *it < own_build()));
    if let Some(turn) = &turn {
        turn.lock()?;
        running = running_build(paths);
    }
    match &running {
        // The copy comes first, as a sleeper may be the one to start the next daemon. If there is no
        // room for it, the earlier build goes on.
        Some(running) if *running < own_build() && paths.install_binary().is_ok() => {
            let _ = paths.client().within(START_LIMIT).act(&Request::Quit);
        }
        Some(_) => return Ok(paths.client()),
        None => {}
    }
    let started = Instant::now();
    for attempt in 0.. {
        let answering = running_build(paths);
        let is_late = started.elapsed() > START_LIMIT;
        // The daemon that was told to quit still answers for a moment.
        if answering.is_some() && (answering != running || is_late) {
            break;
        }
        ensure!(!is_late, "the daemon does not answer; `{} log` may say why", crate::NAME);
        // Again now and then, as a daemon that was leaving may still have held the lock.
        if attempt % 50 == 0 {
            paths.prepare()?;
            // herdr deletes a plugin's old folder after an update, so no daemon may run from there.
            let program = paths.install_binary().map_or(env::current_exe()?, |_| paths.binary());
            start(&program, paths).context("cannot start the daemon")?;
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
        // The daemon may be too young to listen, or already on its way out.
        let _ = paths.client().within(START_LIMIT).act(&Request::Quit);
        thread::sleep(Duration::from_millis(10));
    }
    Ok(lock)
}
