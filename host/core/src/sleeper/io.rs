//! The sleeper's whole view of the outside world. The host implements it, and so does the simulation.

use hibernate_agents::{Changes, WorkSign};
use hibernate_process::{ProcessId, Signal};
use hibernate_protocol::RecordId;
use hibernate_protocol::panes_view::Activity;
use hibernate_terminal::Pen;
use jiff::Timestamp;

use super::gate::Sight;

use crate::input::Queue;
use crate::link::ToDaemon;
use crate::record::{Record, SleeperReport};

pub trait SleeperIo {
    fn clock(&self) -> Timestamp;
    fn write_agent(&mut self, bytes: &[u8]);
    fn write_terminal(&mut self, bytes: &[u8]);
    fn draw(&mut self, page: Page);
    /// Resets the terminal for a sleeper, prints the conversation, and makes herdr forget the session if it must.
    fn take_terminal(&mut self, record: &Record, stays_asleep: bool);
    fn look(&mut self, record: &Record) -> Option<Sight>;
    /// The activity of the pane's agent, by herdr's word.
    fn read_activity(&mut self, record: &Record) -> Option<Activity>;
    fn work_sign(&mut self, record: &Record) -> WorkSign;
    /// Tells herdr that the agent works, or is idle, unless the agent has since said otherwise.
    fn report_work(&mut self, record: &Record, is_working: bool);
    fn notify(&mut self, message: &str);
    /// Whether the agent's terminal reads a line with echo off, as for a password.
    fn reads_secret(&mut self) -> bool;
    /// Whether the agent has yet to read some of what was written to it.
    fn has_unread_input(&mut self) -> bool;
    fn send(&mut self, message: ToDaemon);

    fn read_record(&mut self, id: &RecordId) -> Option<Record>;
    fn read_report(&mut self, id: &RecordId) -> Option<SleeperReport>;
    fn save_report(
        &mut self,
        id: &RecordId,
        report: &SleeperReport,
        sync: bool,
    ) -> Result<(), String>;
    /// Takes, or with `None` gives up, the right to be a record's only sleeper.
    fn lock(&mut self, id: Option<&RecordId>) -> Result<(), String>;

    /// The names of the launch's secrets that are not to be had.
    fn missing_secrets(&mut self, record: &Record) -> Vec<String>;
    /// The effect on the resume of the defaults that have been saved since its agent's start.
    fn changed_defaults(&mut self, _record: &Record) -> Changes {
        Changes::default()
    }
    /// Claims the record's session for this sleeper. If it runs already, this says where.
    fn claim(&mut self, record: &Record) -> Result<(), String>;
    /// Makes sure that the agent's directory and conversation are there.
    fn prepare(&mut self, record: &Record) -> Result<(), String>;
    /// Starts the agent on a terminal of its own, and returns the leader of its job.
    fn spawn(&mut self, record: &Record) -> Result<ProcessId, String>;
    /// Signals the agent. The scripts around it run no further.
    fn terminate(
        &mut self,
        agent: ProcessId,
        scripts: &[ProcessId],
        signal: Signal,
    ) -> Result<(), String>;
    /// A place at which a test may have the sleeper killed.
    fn crash_point(&mut self, _name: &str) {}
}

/// A page of the sleeper. `background` is the pen of the agent's blank screen, and `sign` a line
/// that herdr takes for work.
#[derive(Clone, Copy)]
pub enum Page<'a> {
    Asleep {
        record: &'a Record,
        notice: &'a Notice,
        queue: &'a Queue,
        sign: Option<&'a str>,
    },
    /// The held input, over an agent that has drawn nothing yet.
    Overlay {
        record: &'a Record,
        queue: &'a Queue,
        background: Pen,
        sign: Option<&'a str>,
    },
    NoOverlay {
        background: Pen,
    },
    /// One line on a free row of the agent's own screen. With no text, it is taken away.
    Banner {
        record: &'a Record,
        text: Option<&'a str>,
        background: Pen,
    },
}

/// Why a sleeper is still asleep after a try at waking.
#[derive(Debug, Clone, Default, PartialEq, thiserror::Error)]
pub enum Notice {
    #[default]
    #[error("")]
    None,
    /// The agent exited before it was ready, with these last words.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Declined(String),
    /// The person must agree first, for this reason.
    #[error("it is asking in its pane. {0}")]
    Asking(String),
}
