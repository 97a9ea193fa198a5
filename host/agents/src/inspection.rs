//! The result of one inspection of an agent.

use std::path::PathBuf;

use hibernate_process::ProcessId;
use hibernate_protocol::panes_view::Details;
use hibernate_protocol::status::Drift;
use hibernate_protocol::{Refusal, SessionId};
use jiff::Timestamp;

use crate::commands::Traces;
use crate::defaults::Defaults;
use crate::launch::{Launch, Secrets};

#[derive(Debug, Clone)]
pub struct Inspection {
    pub leader: ProcessId,
    /// The process to ask to exit.
    pub agent: ProcessId,
    /// The scripts around it, outermost first. They must not run on after it.
    pub scripts: Vec<ProcessId>,
    /// The processes that must end with the agent: the leader and the agent too, but nothing
    /// shared.
    pub tree: Vec<ProcessId>,
    /// The session. Where it differs from herdr's, this is the better one.
    pub session: Option<SessionId>,
    /// Where the session was looked for, in words.
    pub evidence: &'static str,
    /// A notice for the person of what the resume did not bring back.
    pub notice: Option<String>,
    /// The resume command, whenever the agent could be resumed faithfully, even while it is busy.
    pub launch: Option<Launch>,
    pub secrets: Secrets,
    pub draft: Option<String>,
    /// Only a file that holds this one session.
    pub transcript: Option<PathBuf>,
    /// When it must be running for a cron. A past time means now. This is not a refusal.
    pub next_cron: Option<Timestamp>,
    /// If not, its children need another inspection, 150 ms or more later, before it may be stopped.
    pub settled: bool,
    /// The agent's own files say whether a turn is running, so herdr's word is not needed.
    pub tells_turns: bool,
    /// Its own log shows the end of all its work.
    pub has_ended_work: bool,
    /// The profile does not recognise the composer, so a wake cannot wait for that.
    pub is_unframed: bool,
    pub version: Option<String>,
    pub drift: Option<Drift>,
    /// The agent's branch, permission mode and model.
    pub details: Details,
    /// The agent has no conversation, and `launch` starts it afresh.
    pub is_unprompted: bool,
    /// A clean exit would run a hook of the person's, or might delete a worktree.
    pub must_be_killed: bool,
    /// Until when it may compact its conversation by itself, while the model's cache is warm.
    pub compacts_by: Option<Timestamp>,
    pub traces: Traces,
    pub defaults: Defaults,
    /// The harmless things that a resume does not bring back.
    pub losses: Vec<String>,
    /// The commands that would end with it, with no secret. Only the person may be shown them.
    pub jobs: Vec<String>,
    /// The refusals that `waive` would lift.
    pub waivable: Vec<Refusal>,
    pub share: Share,
    pub refusals: Vec<Refusal>,
}

/// An agent's part in processes that serve other agents too, and that its exit frees.
#[derive(Debug, Clone, Default)]
pub struct Share {
    pub processes: Vec<ProcessId>,
    /// How many agents they serve.
    pub among: usize,
}

impl Inspection {
    /// An agent that is one idle process, of which nothing else is known.
    pub fn of(agent: ProcessId) -> Self {
        Self {
            leader: agent,
            agent,
            tree: vec![agent],
            settled: true,
            tells_turns: false,
            has_ended_work: false,
            is_unframed: false,
            version: None,
            drift: None,
            evidence: "",
            notice: None,
            details: Details::default(),
            scripts: Vec::new(),
            session: None,
            launch: None,
            secrets: Secrets::default(),
            draft: None,
            transcript: None,
            next_cron: None,
            is_unprompted: false,
            must_be_killed: false,
            compacts_by: None,
            traces: Traces::new(),
            defaults: Defaults::default(),
            losses: Vec::new(),
            jobs: Vec::new(),
            waivable: Vec::new(),
            share: Share::default(),
            refusals: Vec::new(),
        }
    }
}
