//! The asking side of the control socket.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::control::{MAX_REPLY, Reply, Report, Request};
use crate::explanation::Explanation;
use crate::status::Status;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the daemon does not answer: {0}")]
    Unreachable(io::Error),
    #[error("{0}")]
    Refused(String),
    #[error("the daemon gave an answer of the wrong kind; `herdr-hibernate install` restarts it")]
    Unexpected,
}

// Not derived, which would make it a source too, and print it twice.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

/// Talks to one daemon. It does not start it.
#[derive(Debug, Clone)]
pub struct Client {
    socket: PathBuf,
    patience: Duration,
}

impl Client {
    pub fn new(socket: PathBuf) -> Self {
        // A slow exit followed by a slow start fits in this.
        Self { socket, patience: Duration::from_secs(180) }
    }

    /// The same client, giving up on an answer after `patience`.
    pub fn within(&self, patience: Duration) -> Self {
        Self { socket: self.socket.clone(), patience }
    }

    pub fn ask(&self, request: &Request) -> Result<Reply, Error> {
        let stream = UnixStream::connect(&self.socket)?;
        stream.set_read_timeout(Some(self.patience))?;
        stream.set_write_timeout(Some(self.patience))?;
        write_line(&stream, request)?;
        match read_line(&mut BufReader::new(&stream), MAX_REPLY)? {
            Reply::Error(message) => Err(Error::Refused(message)),
            reply => Ok(reply),
        }
    }

    pub fn status(&self) -> Result<Status, Error> {
        match self.ask(&Request::Status)? {
            Reply::Status(status) => Ok(status),
            _ => Err(Error::Unexpected),
        }
    }

    pub fn explain(&self, target: String) -> Result<Vec<Explanation>, Error> {
        match self.ask(&Request::Explain { target })? {
            Reply::Explanations(explanations) => Ok(explanations),
            _ => Err(Error::Unexpected),
        }
    }

    /// For the requests that are answered with `Done`.
    pub fn act(&self, request: &Request) -> Result<Report, Error> {
        match self.ask(request)? {
            Reply::Done(report) => Ok(report),
            _ => Err(Error::Unexpected),
        }
    }
}

/// Sends `message` as one line of JSON, in one write.
pub fn write_line(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// Reads one line of JSON of at most `limit` bytes.
pub fn read_line<T: DeserializeOwned>(from: &mut impl BufRead, limit: u64) -> io::Result<T> {
    let mut line = Vec::new();
    from.take(limit).read_until(b'\n', &mut line)?;
    parse_line(&line, limit)
}

/// Parses what a read up to a newline, cut off at `limit` bytes, returned.
pub fn parse_line<T: DeserializeOwned>(line: &[u8], limit: u64) -> io::Result<T> {
    if line.ends_with(b"\n") {
        serde_json::from_slice(line).map_err(|e| io::Error::new(io::ErrorKind::InvalidData, e))
    } else if line.len() as u64 >= limit {
        let message = format!("the message is over the limit of {} MiB", limit >> 20);
        Err(io::Error::new(io::ErrorKind::InvalidData, message))
    } else {
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed"))
    }
}
