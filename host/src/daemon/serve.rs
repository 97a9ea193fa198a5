//! The control socket. A connection is either one client's request, or one sleeper's link.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use hibernate_protocol::RecordId;
use hibernate_protocol::client::{parse_line, write_line};
use hibernate_protocol::control::{MAX_REQUEST, Reply};
use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::registry::SleeperRegistry;
use super::requests::ClientRequest;
use hibernate_core::link::{SleeperStatus, ToDaemon, ToSleeper};

/// How long a client gets to say what it wants.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Incoming {
    Client(ClientRequest),
    Sleeper(RecordId, Box<ToDaemon>),
    /// A sleeper came, went or changed its state.
    SleeperChanged,
}

pub type Inbox = mpsc::UnboundedSender<Incoming>;

/// The caller holds the session's lock, so any socket at `path` is a dead daemon's.
pub fn bind(path: &Path) -> io::Result<UnixListener> {
    let _ = fs::remove_file(path);
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

pub async fn connection(
    stream: UnixStream,
    inbox: Inbox,
    sleepers: SleeperRegistry,
) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut reader = BufReader::with_capacity(512, reader);
    let first = timeout(CLIENT_TIMEOUT, receive(&mut reader, &mut Vec::new())).await?;
    let request = match first {
        Ok(hello) if hello.get("sleeper").is_some() => {
            return link(serde_json::from_value(hello)?, reader, writer, inbox, sleepers).await;
        }
        first => first.and_then(|request| Ok(serde_json::from_value(request)?)),
    };
    let reply = match request {
        Ok(request) => {
            let (responder, answer) = oneshot::channel();
            let _ = inbox.send(Incoming::Client(ClientRequest { request, responder }));
            answer.await.map_err(io::Error::other)?
        }
        Err(error) => Reply::Error(format!("the daemon cannot read that request: {error}")),
    };
    send(&mut writer, &reply).await
}

async fn link(
    hello: ToDaemon,
    mut reader: BufReader<OwnedReadHalf>,
    mut writer: OwnedWriteHalf,
    inbox: Inbox,
    sleepers: SleeperRegistry,
) -> io::Result<()> {
    let ToDaemon::Hello { mut record, process, secrets, status } = hello else { return Ok(()) };
    let status = SleeperStatus { record: record.clone(), ..status };
    let (outbox, mut outgoing) = mpsc::unbounded_channel();
    let secrets = sleepers.join(process, status, secrets, outbox.clone());
    // If the main task has gone, so has the daemon in a moment.
    let tell = |message| drop(inbox.send(message));
    tell(Incoming::SleeperChanged);
    let converse = async {
        send(&mut writer, &ToSleeper::Welcome { secrets }).await?;
        let mut line = Vec::new();
        loop {
            let message = tokio::select! {
                message = receive(&mut reader, &mut line) => serde_json::from_value(message?)?,
                Some(message) = outgoing.recv() => {
                    send(&mut writer, &message).await?;
                    continue;
                }
            };
            match message {
                ToDaemon::Status(status) => {
                    record.clone_from(&status.record);
                    if sleepers.update(process, status) {
                        tell(Incoming::SleeperChanged);
                    }
                }
                ToDaemon::Stopped { error } => sleepers.note_stopped(process, error),
                message => {
                    if let Some(record) = record.clone() {
                        tell(Incoming::Sleeper(record, Box::new(message)));
                    }
                }
            }
        }
    };
    let ended = converse.await;
    sleepers.part(process, &outbox);
    tell(Incoming::SleeperChanged);
    ended
}

/// Safe to cancel: a part of a line stays in `line`.
async fn receive(reader: &mut BufReader<OwnedReadHalf>, line: &mut Vec<u8>) -> io::Result<Value> {
    let room = MAX_REQUEST.saturating_sub(line.len() as u64);
    reader.take(room).read_until(b'\n', line).await?;
    parse_line(&std::mem::take(line), MAX_REQUEST)
}

async fn send(writer: &mut OwnedWriteHalf, message: &impl Serialize) -> io::Result<()> {
    let mut line = Vec::new();
    write_line(&mut line, message)?;
    timeout(CLIENT_TIMEOUT, writer.write_all(&line)).await?
}
