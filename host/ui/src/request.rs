//! Asks the daemon on the side, so that a slow answer never holds up a terminal.

use std::thread;
use std::time::Duration;

use hibernate_protocol::client::Client;
use hibernate_protocol::control::{Question, Reply, Request};
use hibernate_protocol::text;

/// How long a question may take. An action gets the client's own, much longer, patience.
const QUESTION_PATIENCE: Duration = Duration::from_secs(10);

/// The result of a request. A daemon that cannot be reached gives `Reply::Error`.
#[derive(Debug)]
pub struct Answer {
    pub request: Request,
    pub reply: Reply,
}

impl Answer {
    pub fn question(&self) -> Option<Question> {
        if let Reply::Done(report) = &self.reply { report.question() } else { None }
    }

    /// The refusals, errors and notices, which the person must be shown.
    pub fn must_show(&self) -> Vec<String> {
        match &self.reply {
            Reply::Done(report) => {
                report.refused.iter().chain(&report.notices).map(|line| text::plain(line)).collect()
            }
            Reply::Error(error) => vec![text::plain(error)],
            _ => Vec::new(),
        }
    }
}

pub fn send(daemon: &Client, request: Request, deliver: impl FnOnce(Answer) + Send + 'static) {
    let daemon = match request {
        Request::Layout
        | Request::Menu { .. }
        | Request::Hover { .. }
        | Request::Viewing { .. } => daemon.within(QUESTION_PATIENCE),
        _ => daemon.clone(),
    };
    thread::spawn(move || {
        let reply = daemon.ask(&request).unwrap_or_else(|error| Reply::Error(error.to_string()));
        deliver(Answer { request, reply });
    });
}
