//! The sleeper's end of its link to the daemon. Nothing here can hold up a wake or a key for long.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use hibernate_agents::Secrets;
use hibernate_process::ProcessId;
use hibernate_protocol::Moment;
use hibernate_protocol::client::write_line;

use crate::paths::Paths;
use crate::spawn;
use hibernate_core::link::{SleeperStatus, ToDaemon, ToSleeper};

/// The waits, in milliseconds, before each try at a lost daemon. Then there is no timer at all.
const RETRIES: [u64; 8] = [100, 50, 100, 200, 500, 1000, 3000, 10_000];
/// A daemon that is lost this soon after a report may have died without reading it.
const UNREAD: Duration = Duration::from_secs(2);

pub struct DaemonConnection {
    paths: Paths,
    process: ProcessId,
    pub secrets: Option<Secrets>,
    pub stream: Option<UnixStream>,
    /// The sleeper's last status, which a new daemon gets first.
    status: Option<SleeperStatus>,
    unread: Vec<u8>,
    tries: usize,
    pub retry_at: Option<Moment>,
    /// The pane got the focus while there was no daemon to tell.
    missed_focus: bool,
    /// When the focus that it still has was reported.
    focused_at: Option<Moment>,
}

impl DaemonConnection {
    pub fn new(paths: Paths, process: ProcessId) -> Self {
        Self {
            paths,
            process,
            secrets: None,
            stream: None,
            status: None,
            unread: Vec::new(),
            tries: 0,
            retry_at: Some(Moment::now()),
            missed_focus: false,
            focused_at: None,
        }
    }

    /// Connects if a daemon is there, and starts none.
    pub fn connect(&mut self) {
        let (None, Some(status)) = (&self.stream, self.status.clone()) else { return };
        let record = status.record.clone();
        let secrets = self.secrets.clone();
        let hello = ToDaemon::Hello { record, process: self.process, secrets, status };
        let Ok(stream) = self.greet(&hello) else { return };
        self.stream = Some(stream);
        self.retry_at = None;
        self.unread.clear();
        if std::mem::take(&mut self.missed_focus) {
            self.send(ToDaemon::Focus { missed: true });
        }
    }

    /// Later writes never wait: a daemon that does not read loses its link, and gets a new one.
    fn greet(&self, hello: &ToDaemon) -> io::Result<UnixStream> {
        let stream = spawn::connect(&self.paths)?;
        stream.set_write_timeout(Some(Duration::from_millis(200)))?;
        write_line(&stream, hello)?;
        stream.set_nonblocking(true).map(|()| stream)
    }

    /// Connects, or else starts a daemon and plans the next try.
    pub fn revive(&mut self) {
        self.connect();
        if self.stream.is_none() {
            if self.paths.herdr().is_running() {
                // A key still wakes the agent if this fails.
                let _ = spawn::start(&self.paths.binary(), &self.paths);
            }
            self.plan_retry();
        }
    }

    /// Begins the tries anew, if there is no link.
    pub fn retry_now(&mut self) {
        if self.stream.is_none() {
            self.tries = 0;
            self.retry_at = Some(Moment::now());
        }
    }

    pub fn retry_if_due(&mut self) {
        if self.retry_at.is_some_and(|at| at <= Moment::now()) {
            self.revive();
        }
    }

    pub fn send(&mut self, message: ToDaemon) {
        if self.stream.as_ref().is_some_and(|stream| write_line(stream, &message).is_err()) {
            self.lose();
        }
        match message {
            ToDaemon::Status(status) => self.status = Some(status),
            ToDaemon::Blur => (self.missed_focus, self.focused_at) = (false, None),
            ToDaemon::Focus { .. } => {
                self.missed_focus = self.stream.is_none();
                self.focused_at = Some(Moment::now());
                self.retry_now();
            }
            _ => {}
        }
    }

    /// Call when the stream is readable.
    pub fn receive(&mut self) -> Vec<ToSleeper> {
        let mut chunk = [0; 4096];
        match self.stream.as_ref().map(|mut stream| stream.read(&mut chunk)) {
            Some(Ok(count @ 1..)) => self.unread.extend(chunk.iter().take(count)),
            _ => self.lose(),
        }
        let mut messages = Vec::new();
        while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
            let line: Vec<_> = self.unread.drain(..=end).collect();
            let mut message = serde_json::from_slice(&line).unwrap_or(ToSleeper::Unknown);
            match &mut message {
                ToSleeper::Welcome { secrets } => {
                    self.secrets = secrets.take().or(self.secrets.take());
                    self.tries = 0;
                }
                ToSleeper::Goodbye => self.stream = None,
                _ => {}
            }
            messages.push(message);
        }
        messages
    }

    fn lose(&mut self) {
        self.stream = None;
        self.missed_focus |= self.focused_at.is_some_and(|at| Moment::now().since(at) < UNREAD);
        self.plan_retry();
    }

    fn plan_retry(&mut self) {
        let wait = RETRIES.get(self.tries).copied().map(Duration::from_millis);
        self.retry_at = wait.map(|wait| Moment::now() + wait);
        self.tries += 1;
    }
}
