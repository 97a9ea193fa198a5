//! The socket: one line asks, one line answers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, mem, process, thread};

use anyhow::{Result, ensure};
use hibernate_protocol::client::write_line;
use rustix::event::{PollFd, PollFlags, Timespec};
use serde::Deserialize;
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::api::{Answer, Error, Params, SUBMIT_DELAY};
use crate::session::Session;
use crate::setup::{Release, Setup};
use crate::{handoff, pane};

/// Names a method that is answered, but not carried out.
const IGNORES: &str = "STAND_IN_IGNORES";
/// How long `agent.prompt` with `wait` gives an agent to begin.
const PROMPT_GATE: Duration = Duration::from_secs(5);
const MAX_REQUEST: u64 = 1 << 20;
/// How often herdr looks at panes, and at a request that has not arrived.
const POLL: Duration = Duration::from_millis(100);

/// A way to misbehave, chosen with `stand_in.misbehave`. The environment's own requests are spared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Keeps the connection open and never answers.
    Stall,
    HangUp,
    /// Answers with bytes that are not JSON.
    Garbage,
    /// Answers with JSON of another shape.
    WrongShape,
    /// Answers with a line that never ends.
    Endless,
    /// Publishes no event, as 0.9.0 does for a click.
    NoEvents,
    /// Drops a row when its process runs another program. No known release does.
    ExecLosesAgent,
}

pub fn run(setup: Setup) -> Result<()> {
    ensure!(UnixStream::connect(&setup.socket).is_err(), "herdr server is already running");
    fs::create_dir_all(&setup.session_dir)?;
    let listener = listen(&setup)?;
    serve(listener, Session::restore(setup)?)
}

pub fn listen(setup: &Setup) -> Result<UnixListener> {
    let _ = fs::remove_file(&setup.socket);
    let listener = UnixListener::bind(&setup.socket)?;
    fs::set_permissions(&setup.socket, fs::Permissions::from_mode(0o600))?;
    // Each client stays connected to a second socket for as long as it is attached.
    let clients = setup.socket.with_file_name("herdr-client.sock");
    let _ = fs::remove_file(&clients);
    let clients = UnixListener::bind(clients);
    std::thread::spawn(move || {
        for mut client in clients.iter().flat_map(UnixListener::incoming).flatten() {
            std::thread::spawn(move || std::io::copy(&mut client, &mut std::io::sink()));
        }
    });
    Ok(listener)
}

pub fn serve(listener: UnixListener, mut session: Session) -> Result<()> {
    session.settle();
    session.announce_start();
    let session = Arc::new(Mutex::new(session));

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let shared = session.clone();
    thread::spawn(move || {
        loop {
            thread::sleep(POLL);
            let mut session = shared.lock().unwrap();
            if signals.pending().next().is_some() {
                stop(&mut session);
            }
            session.tick();
        }
    });
    for stream in listener.incoming() {
        let stream = stream?;
        let session = session.clone();
        thread::spawn(move || converse(&stream, &session));
    }
    Ok(())
}

/// Saves first, so the agents that this ends are in the session file.
fn stop(session: &mut Session) -> ! {
    session.save();
    pane::end(mem::take(&mut session.panes).into_values().collect());
    let _ = fs::remove_file(&session.setup.socket);
    process::exit(0)
}

fn converse(mut stream: &UnixStream, shared: &Mutex<Session>) -> io::Result<()> {
    if !is_readable(stream) {
        thread::sleep(POLL);
    }
    let mut line = Vec::new();
    BufReader::new(stream.take(MAX_REQUEST)).read_until(b'\n', &mut line)?;
    let request: Value = serde_json::from_slice(&line).unwrap_or_default();
    let (Some(id), Some(method), true) =
        (request["id"].as_str(), request["method"].as_str(), request["params"].is_object())
    else {
        let error = Error::new("invalid_request", "a request has an id, a method and params");
        return reply(stream, "", Err(error));
    };
    let params = Params(&request["params"]);

    let fault = shared.lock().unwrap().fault.filter(|_| id != "env");
    match fault {
        Some(Fault::Stall) => return io::copy(&mut stream, &mut io::sink()).map(drop),
        Some(Fault::HangUp) => return Ok(()),
        Some(Fault::Garbage) => return stream.write_all(b"\xff\x00<html>502\n"),
        Some(Fault::WrongShape) => return reply(stream, id, Ok(json!({"snapshot": {"panes": 7}}))),
        Some(Fault::Endless) => return io::copy(&mut io::repeat(b'['), &mut stream).map(drop),
        _ => {}
    }

    let mut session = shared.lock().unwrap();
    let answer = match method {
        "server.stop" => {
            let _ = reply(stream, id, Ok(json!({"type": "ok"})));
            stop(&mut session)
        }
        "server.live_handoff" => match handoff::hand_over(&session) {
            Ok(()) => {
                let _ = reply(stream, id, Ok(json!({"type": "ok"})));
                process::exit(0)
            }
            Err(error) => Err(error.into()),
        },
        _ if env::var(IGNORES).is_ok_and(|ignored| ignored == method) => Ok(json!({"type": "ok"})),
        _ => session.answer(method, params),
    };
    session.settle();
    let release = session.setup.release;
    drop(session);
    if method != "agent.prompt" || answer.is_err() {
        return reply(stream, id, answer);
    }
    if release == Release::V0_9 {
        thread::sleep(SUBMIT_DELAY);
    }
    reply(stream, id, if params.0["wait"].is_null() { answer } else { await_turn(shared, params) })
}

fn await_turn(shared: &Mutex<Session>, params: Params) -> Answer {
    let prompted = Instant::now();
    let mut has_begun = false;
    loop {
        let answer = shared.lock().unwrap().answer("agent.get", params)?;
        match answer["agent"]["agent_status"].as_str() {
            Some("working") => has_begun = true,
            Some("blocked") => return Ok(answer),
            Some("idle" | "done") if has_begun => return Ok(answer),
            _ if !has_begun && prompted.elapsed() > PROMPT_GATE => {
                return Err(Error::new("agent_prompt_stalled", "it did not begin a turn"));
            }
            _ => {}
        }
        thread::sleep(POLL);
    }
}

fn reply(stream: &UnixStream, id: &str, answer: Answer) -> io::Result<()> {
    let line = match answer {
        Ok(result) => json!({"id": id, "result": result}),
        Err(Error { code, message }) => {
            json!({"id": id, "error": {"code": code, "message": message}})
        }
    };
    write_line(stream, &line)
}

fn is_readable(stream: &UnixStream) -> bool {
    let now = Timespec { tv_sec: 0, tv_nsec: 0 };
    rustix::event::poll(&mut [PollFd::new(stream, PollFlags::IN)], Some(&now)) == Ok(1)
}
