//! The requests of people and guests.

mod handler;
mod pending;
mod tagging;
mod targets;

use std::mem;
use std::time::Duration;

use handler::Handler;
use hibernate_protocol::advice::Intent;
use hibernate_protocol::control::{Reply, Selection};
use hibernate_protocol::{Moment, PaneId};
use pending::PendingRequest;
pub use targets::{Found, Targets};

use crate::panes::Panes;
use crate::pass::Pass;
use crate::records::Records;

/// Names a client's request, so that its answer finds the way back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// A request that acts on agents.
#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Sleep(Selection),
    /// A sleep that ends work, timers and drafts.
    Force(Selection),
    Wake(Selection),
    /// A pin. Here and below, a duration takes the command back after that long.
    Pin(Selection, bool, Option<Duration>),
    Mark {
        target: String,
        name: String,
        is_set: bool,
        span: Option<Duration>,
    },
    Cancel(Selection),
    Park(String),
    Restore(String),
    Forget(String),
    ForgetClosed,
    Jump(PaneId),
}

/// The actions that a guest asked for in one call.
#[derive(Debug, Default)]
pub struct GuestActions {
    pub intents: Vec<Intent>,
    pub notices: Vec<String>,
    /// For a menu choice, whose outcome is the answer.
    pub ticket: Option<Ticket>,
}

/// The requests that have not been answered.
#[derive(Default)]
pub struct Requests {
    pub commands: Vec<(Ticket, Command)>,
    pub actions: Vec<GuestActions>,
    pending: Vec<(Ticket, PendingRequest)>,
    pub answers: Vec<(Ticket, Reply)>,
}

impl Requests {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.pending.is_empty()
    }

    /// Begins on every new request. Those that take time become pending.
    pub fn serve(&mut self, pass: &Pass, panes: &mut Panes, records: &mut Records) {
        for GuestActions { intents, notices, ticket } in mem::take(&mut self.actions) {
            let mut handler = Handler::new(pass, panes, records);
            handler.is_chosen = ticket.is_some();
            intents.into_iter().for_each(|intent| handler.apply(intent));
            handler.request.report.notices.splice(..0, notices);
            match ticket {
                Some(ticket) => self.pending.push((ticket, handler.request)),
                None => handler.notify(),
            }
        }
        for (ticket, command) in mem::take(&mut self.commands) {
            let mut handler = Handler::new(pass, panes, records);
            if handler.must_wait(&command) {
                self.commands.push((ticket, command));
                continue;
            }
            match handler.run(&command) {
                Ok(()) => self.pending.push((ticket, handler.request)),
                Err(error) => self.answers.push((ticket, Reply::Error(format!("{error:#}")))),
            }
        }
    }

    /// Answers every pending request that has come to an end.
    pub fn settle(&mut self, pass: &Pass, panes: &mut Panes, records: &mut Records) {
        self.pending.iter_mut().for_each(|(_, request)| request.check(pass, panes, records));
        let is_over = |(_, request): &mut (_, PendingRequest)| request.is_over(pass.system.now());
        let ended = self.pending.extract_if(.., is_over);
        self.answers
            .extend(ended.map(|(ticket, request)| (ticket, Reply::Done(request.finish(records)))));
    }

    /// Refuses the new requests, and gives up on the overdue ones, while herdr does not answer.
    pub fn fail(&mut self, error: &str, records: &Records, now: Moment) {
        let choices = self.actions.drain(..).filter_map(|actions| actions.ticket);
        let new = self.commands.drain(..).map(|(ticket, _)| ticket).chain(choices);
        self.answers.extend(new.map(|ticket| (ticket, Reply::Error(error.to_owned()))));
        let overdue = self.pending.extract_if(.., |(_, request)| request.is_over(now));
        self.answers.extend(
            overdue.map(|(ticket, request)| (ticket, Reply::Done(request.finish(records)))),
        );
    }
}
