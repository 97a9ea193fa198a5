//! Routes each client's request, and finds the way back for its answer.

use std::collections::HashMap;
use std::time::Duration;

use hibernate_core::{Command, Query, Ticket};
use hibernate_protocol::control::{MenuItem, Reply, Report, Request};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::{RecordId, TabId, Target};
use tokio::sync::oneshot;

pub type Responder = oneshot::Sender<Reply>;

pub struct ClientRequest {
    pub request: Request,
    pub responder: Responder,
}

/// The thread that serves a request.
pub enum Route {
    /// The main thread, at once.
    Local(Local),
    /// The supervisor. The main thread may have something to add.
    Query(Query, FollowUp),
    Command(Command),
    /// A child process.
    Search(String),
    /// A thread of its own.
    SaveStats,
    Pause(bool, Option<Duration>),
    Quit,
}

pub enum Local {
    Build,
    Reload,
    Samples,
    Screen(RecordId),
    /// Opens the dashboard, with this in its search.
    Dashboard(&'static str),
    Hover(Option<Target>),
    Viewing(u32, Vec<TabId>),
}

/// The main thread's work on the supervisor's answer.
pub enum FollowUp {
    Forward,
    AddAdvice,
    AddRules,
    Menu(Target),
    Choose { item: String, target: Target },
}

impl From<Request> for Route {
    /// The match has no wildcard, so a new request does not compile until it is routed.
    fn from(request: Request) -> Self {
        match request {
            Request::Build => Self::Local(Local::Build),
            Request::Viewing { client, tabs } => Self::Local(Local::Viewing(client, tabs)),
            Request::Reload => Self::Local(Local::Reload),
            Request::Samples => Self::Local(Local::Samples),
            Request::SaveStats => Self::SaveStats,
            Request::Search { words } => Self::Search(words),
            Request::Choose { item, .. } if item == MenuItem::DASHBOARD => {
                Self::Local(Local::Dashboard(""))
            }
            Request::Choose { item, .. } if item == MenuItem::PARKED => {
                Self::Local(Local::Dashboard(State::Parked.as_str()))
            }
            Request::Screen { record } => Self::Local(Local::Screen(record)),
            Request::Hover { target } => Self::Local(Local::Hover(target)),
            Request::Status => Self::Query(Query::Status, FollowUp::AddAdvice),
            Request::LastStatus => Self::Query(Query::LastStatus, FollowUp::AddAdvice),
            Request::Explain { target } => Self::Query(Query::Explain(target), FollowUp::AddRules),
            Request::PanesView => Self::Query(Query::PanesView, FollowUp::Forward),
            Request::Layout => Self::Query(Query::Layout, FollowUp::Forward),
            Request::Refresh => Self::Query(Query::Done, FollowUp::Forward),
            Request::Menu { target } => Self::Query(Query::Done, FollowUp::Menu(target)),
            Request::Choose { item, target } => {
                Self::Query(Query::Done, FollowUp::Choose { item, target })
            }
            Request::Sleep { targets, force: false } => Self::Command(Command::Sleep(targets)),
            Request::Sleep { targets, force: true } => Self::Command(Command::Force(targets)),
            Request::ForgetClosed => Self::Command(Command::ForgetClosed),
            Request::Wake { targets } => Self::Command(Command::Wake(targets)),
            Request::Pin { targets, pinned, span } => {
                Self::Command(Command::Pin(targets, pinned, span))
            }
            Request::Mark { target, name, is_set, span } => {
                Self::Command(Command::Mark { target, name, is_set, span })
            }
            Request::Cancel { targets } => Self::Command(Command::Cancel(targets)),
            Request::Park { tab } => Self::Command(Command::Park(tab)),
            Request::Restore { id } => Self::Command(Command::Restore(id)),
            Request::Forget { id } => Self::Command(Command::Forget(id)),
            Request::Jump { pane } => Self::Command(Command::Jump(pane)),
            Request::Pause { paused, span } => Self::Pause(paused, span),
            Request::Quit => Self::Quit,
        }
    }
}

/// The requests that are with the supervisor.
#[derive(Default)]
pub struct Tickets {
    issued: u64,
    open: HashMap<Ticket, (FollowUp, Responder)>,
}

impl Tickets {
    pub fn issue(&mut self, follow_up: FollowUp, responder: Responder) -> Ticket {
        self.issued += 1;
        self.open.insert(Ticket(self.issued), (follow_up, responder));
        Ticket(self.issued)
    }

    pub fn redeem(&mut self, ticket: Ticket) -> Option<(FollowUp, Responder)> {
        self.open.remove(&ticket)
    }
}

/// Sends an answer. The client may have stopped waiting.
pub fn respond(responder: Responder, reply: Reply) {
    let _ = responder.send(reply);
}

pub fn done() -> Reply {
    Reply::Done(Report::default())
}
