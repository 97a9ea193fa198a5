//! The sleeper's end of its link to the daemon. Nothing here can hold up a wake for long.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use hibernate_agents::Secrets;
use hibernate_process::ProcessId;
use hibernate_protocol::RecordId;
use hibernate_protocol::client::write_line;

use crate::daemon;
use crate::link::{ToDaemon, ToSleeper};
use crate::paths::Paths;

/// The waits, in milliseconds, before each try at a lost daemon. Then there is no timer at all.
const RETRIES: [u64; 8] = [100, 50, 100, 200, 500, 1000, 3000, 10_000];

pub struct Tether {
    paths: Paths,
    record: RecordId,
    process: ProcessId,
    pub secrets: Option<Secrets>,
    pub welcomed: bool,
    pub stream: Option<UnixStream>,
    unread: Vec<u8>,
    tries: usize,
    pub retry_at: Option<Instant>,
    /// The pane got the focus while there was no daemon to tell.
    missed_focus: bool,
}

impl Tether {
    pub fn new(paths: Paths, record: RecordId, process: ProcessId) -> Self {
        Self {
            paths,
            record,
            process,
            secrets: None,
            welcomed: false,
            stream: None,
            unread: Vec::new(),
            tries: 0,
            retry_at: Some(Instant::now()),
            missed_focus: false,
        }
    }

    /// Connects if a daemon is there, and starts none.
    pub fn connect(&mut self) {
        if self.stream.is_some() {
            return;
        }
        let Ok(stream) = daemon::connect(&self.paths) else { return };
        let _ = stream.set_write_timeout(Some(Duration::from_millis(200)));
        (self.stream, self.retry_at) = (Some(stream), None);
        self.unread.clear();
        let (record, secrets) = (self.record.clone(), self.secrets.clone());
        self.send(&ToDaemon::Hello { record, process: self.process, secrets });
        if std::mem::take(&mut self.missed_focus) {
            self.send(&ToDaemon::Focus { missed: true });
        }
    }

    /// Connects, or else starts a daemon and plans the next try.
    pub fn revive(&mut self) {
        self.connect();
        if self.stream.is_none() {
            if self.paths.herdr().is_running() {
                // A key still wakes the agent if this fails.
                let _ = daemon::spawn(&self.paths.binary(), &self.paths);
            }
            self.plan_retry();
        }
    }

    pub fn report_focus(&mut self, focused: bool) {
        self.send(&if focused { ToDaemon::Focus { missed: false } } else { ToDaemon::Blur });
        self.missed_focus = focused && self.stream.is_none();
        if self.missed_focus {
            self.tries = 0;
            self.revive();
        }
    }

    pub fn send(&mut self, message: &ToDaemon) {
        if self.stream.as_ref().is_some_and(|stream| write_line(stream, message).is_err()) {
            self.lose();
        }
    }

    /// Call when the stream is readable. Returns the messages that are the sleeper's to act on.
    pub fn receive(&mut self) -> Vec<ToSleeper> {
        let mut chunk = [0; 4096];
        match self.stream.as_ref().map(|mut stream| stream.read(&mut chunk)) {
            Some(Ok(count @ 1..)) => self.unread.extend(&chunk[..count]),
            _ => self.lose(),
        }
        let mut messages = Vec::new();
        while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
            let line: Vec<_> = self.unread.drain(..=end).collect();
            match serde_json::from_slice(&line).unwrap_or(ToSleeper::Unknown) {
                ToSleeper::Welcome { secrets } => {
                    self.secrets = secrets.or(self.secrets.take());
                    (self.welcomed, self.tries) = (true, 0);
                }
                ToSleeper::Goodbye => self.stream = None,
                message => messages.push(message),
            }
        }
        messages
    }

    fn lose(&mut self) {
        self.stream = None;
        self.plan_retry();
    }

    fn plan_retry(&mut self) {
        let wait = RETRIES.get(self.tries).copied().map(Duration::from_millis);
        self.retry_at = wait.map(|wait| Instant::now() + wait);
        self.tries += 1;
    }
}
