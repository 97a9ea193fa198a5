//! What is known about one running agent, and when to find it out again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use hibernate_agents::{Agents, Composer, Inspection, Subject};
use hibernate_process::{Process, ProcessId, Table};
use hibernate_protocol::board::Activity;
use hibernate_protocol::{AgentKind, Moment, Refusal, SessionId};
use jiff::Timestamp;

use super::Depth;
use crate::herdr::{Herdr, Pane};

/// The kernel notes a terminal's reads and writes only this coarsely, in seconds.
const TTY_GRAIN: i64 = 8;
/// How old an inspection may grow while nothing is seen to change.
const STALE: Duration = Duration::from_secs(300);
/// Reading the process table is the dear part of an inspection, so those of one look share it.
/// One that may lead to a stop takes a table no older than this.
const TABLE_LIFE: Duration = Duration::from_millis(50);
const START_UP: Duration = Duration::from_secs(6);
const MEMORY_LIFE: Duration = Duration::from_secs(5);

pub struct Inspector {
    pub agents: Agents,
    /// A guest has been granted the screens.
    pub keeps_screens: bool,
    table: Option<(Moment, Table)>,
}

impl Inspector {
    pub fn new(agents: Agents) -> Self {
        Self { agents, keeps_screens: false, table: None }
    }

    pub fn end_look(&mut self) {
        self.table = None;
    }

    fn inspect(&mut self, subject: &Subject, need: Need) -> Result<Inspection, Refusal> {
        let young = |at| need != Need::Everything || Moment::now().since(at) < TABLE_LIFE;
        let recent = self.table.take().filter(|(at, _)| young(*at));
        let (_, table) = self.table.insert(match recent {
            Some(recent) => recent,
            None => {
                let unlisted = |error| Refusal::Unknown(format!("cannot list processes: {error}"));
                let table = Table::read().map_err(unlisted)?;
                (Moment::now(), table)
            }
        });
        self.agents.inspect(table, subject)
    }
}

/// A shell job that is an agent.
pub struct Job {
    pub leader: ProcessId,
    pub kind: AgentKind,
    pub inspection: Result<Inspection, Refusal>,
    pub composer: Composer,
    /// Kept only while it is needed: for a stop, or for a guest.
    pub screen: Option<String>,
    pub activity: Activity,
    pub memory: u64,
    pub since: Moment,
    pub idle_since: Option<Moment>,
    pub quiet_since: Moment,
    pub pinned: bool,
    pub sleeps_when_done: bool,
    /// It slept with a result unread, which herdr has forgotten.
    pub still_unread: bool,
    /// A stop that came to nothing, and when. It stands for a while, so that a guest does not spin.
    pub setback: Option<(Refusal, Moment)>,
    pub inspected: Option<Moment>,
    measured: Option<Moment>,
    said: Said,
    screen_hash: u64,
    /// The wall clock's second at which the screen was last read.
    read_at: i64,
    typing: Typing,
}

/// What herdr last said of the agent.
#[derive(Default, PartialEq)]
struct Said {
    changes: u64,
    session: Option<SessionId>,
}

/// For agents whose draft cannot be seen: whether anything was typed since the last turn began.
#[derive(Default)]
struct Typing {
    /// The terminal's last input, as of that turn.
    baseline: Option<i64>,
    seen: bool,
}

/// All that a look at a job needs.
pub struct Probe<'a> {
    pub herdr: &'a Herdr,
    pub inspector: &'a mut Inspector,
    pub pane: &'a Pane,
    pub changes: u64,
    pub shell: ProcessId,
    pub known_session: Option<&'a SessionId>,
    pub need: Need,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Routine(Depth),
    /// It is starting, so its screen is watched closely.
    Composer,
    /// It may be stopped on the strength of this look.
    Everything,
}

impl Job {
    pub fn new(leader: ProcessId, kind: AgentKind, now: Moment) -> Self {
        Self {
            leader,
            kind,
            inspection: Err(Refusal::Unknown("it is starting".into())),
            composer: Composer::Absent,
            screen: None,
            activity: Activity::Unknown,
            memory: 0,
            since: now,
            idle_since: None,
            quiet_since: now,
            pinned: false,
            sleeps_when_done: false,
            still_unread: false,
            setback: None,
            inspected: None,
            measured: None,
            said: Said::default(),
            screen_hash: 0,
            read_at: 0,
            typing: Typing::default(),
        }
    }

    /// Any doubt restarts the clocks.
    pub fn doubt(&mut self, why: Refusal, now: Moment) {
        self.inspection = Err(why);
        self.inspected = None;
        self.idle_since = None;
        self.quiet_since = now;
    }

    /// The job is alive, and is not the one in front.
    pub fn note_absence(&mut self, now: Moment) {
        let stopped = Process::read(self.leader.pid).is_some_and(|leader| leader.stopped);
        let behind = || Refusal::Unknown("it is not in its pane's foreground".into());
        self.doubt(if stopped { Refusal::Suspended } else { behind() }, now);
        self.activity = Activity::Unknown;
    }

    pub fn refresh(&mut self, probe: Probe) {
        let now = Moment::now();
        let (input, output) = self.terminal_times();
        let changed = self.hear(&probe, input, now) || self.inspected.is_none();
        let written = output.is_none_or(|at| at + TTY_GRAIN > self.read_at);
        let wanted = probe.inspector.keeps_screens;
        let read = match probe.need {
            Need::Routine(Depth::Glance) => changed,
            Need::Routine(Depth::Survey) => changed || written || self.is_due(Depth::Survey, now),
            _ => true,
        };
        if !read {
            return;
        }
        let screen = match probe.herdr.screen(&probe.pane.pane_id) {
            Ok(screen) => screen,
            Err(error) => return self.doubt(Refusal::Unknown(error.to_string()), now),
        };
        let redrawn = self.read(&screen, input, changed, now);
        if redrawn || changed {
            self.composer = probe.inspector.agents.composer(&self.kind, &screen);
        }
        let inspect = match probe.need {
            Need::Routine(depth) => changed || redrawn || self.is_due(depth, now),
            Need::Composer => self.composer != Composer::Absent,
            Need::Everything => true,
        };
        if inspect {
            self.inspected = Some(now);
            let subject = Subject {
                kind: &self.kind,
                pane_shell: probe.shell.pid,
                leader: self.leader.pid,
                herdr_session: probe.pane.session(),
                known_session: probe.known_session,
                screen: &screen,
                typed: self.typing.seen || self.typing.baseline != input,
            };
            self.inspection = probe.inspector.inspect(&subject, probe.need);
            let recent = self.measured.is_some_and(|at| now.since(at) < MEMORY_LIFE);
            if !recent && probe.need != Need::Composer {
                self.measure();
            }
        }
        self.screen = (wanted || probe.need == Need::Everything).then_some(screen);
    }

    /// What stopping it would free: no page that another process shares.
    pub fn measure(&mut self) {
        if let Ok(inspection) = &self.inspection {
            self.memory = inspection.tree.iter().filter_map(|process| process.memory()).sum();
            self.measured = Some(Moment::now());
        }
    }

    /// It has just been woken with all its input delivered, so nothing is typed in it.
    pub fn assume_untouched(&mut self, now: Moment) {
        self.typing = Typing { baseline: self.terminal_times().0, seen: false };
        self.inspected = None;
        self.idle_since = self.idle_since.map(|_| now);
    }

    /// herdr takes a few seconds to form an opinion of a new agent.
    pub fn is_starting(&self) -> bool {
        self.activity == Activity::Unknown
            && self.inspection.is_ok()
            && Moment::now().since(self.since) < START_UP
    }

    pub fn has_unread_result(&self) -> bool {
        self.activity == Activity::Done || self.still_unread
    }

    /// The reasons that follow from herdr's word and from the inspection.
    pub fn refusals(&self) -> Vec<Refusal> {
        let state = match self.activity {
            Activity::Idle | Activity::Done => None,
            Activity::Working => Some(Refusal::Working),
            Activity::Blocked => Some(Refusal::Blocked),
            Activity::Unknown if self.inspection.is_err() => None,
            Activity::Unknown if self.is_starting() => {
                Some(Refusal::Unknown("it is still starting".into()))
            }
            Activity::Unknown => {
                Some(Refusal::Unknown("herdr cannot tell what it is doing".into()))
            }
        };
        let found = match &self.inspection {
            Ok(inspection) => inspection.refusals.as_slice(),
            Err(refusal) => std::slice::from_ref(refusal),
        };
        let others = found.iter().filter(|&refusal| Some(refusal) != state.as_ref());
        state.iter().chain(others).cloned().collect()
    }

    /// Takes in herdr's word, and returns whether it is news.
    fn hear(&mut self, probe: &Probe, input: Option<i64>, now: Moment) -> bool {
        let listed = probe.pane.agent.is_some();
        let activity = if listed { probe.pane.agent_status } else { Activity::Unknown };
        let said = Said { changes: probe.changes, session: probe.pane.session().cloned() };
        let turned = said.changes != self.said.changes;
        // A turn that fell between two looks shows only in the count of changes.
        let at_rest = |activity| matches!(activity, Activity::Idle | Activity::Done);
        let began_turn = (activity == Activity::Working && self.activity != Activity::Working)
            || (turned && at_rest(self.activity) && at_rest(activity));
        if began_turn {
            self.typing = Typing { baseline: input, seen: false };
        }
        self.idle_since =
            at_rest(activity).then(|| self.idle_since.filter(|_| !turned).unwrap_or(now));
        let news = said != self.said || activity != self.activity;
        (self.said, self.activity) = (said, activity);
        news
    }

    /// Takes in the screen, and returns whether it differs from the last.
    fn read(&mut self, screen: &str, input: Option<i64>, state_changed: bool, now: Moment) -> bool {
        let mut hasher = DefaultHasher::new();
        screen.hash(&mut hasher);
        let redrawn = std::mem::replace(&mut self.screen_hash, hasher.finish()) != self.screen_hash;
        if redrawn {
            self.quiet_since = now;
            // Keys that follow the last input closely leave its time as it was.
            let hidden = input.is_none_or(|at| self.read_at < at + TTY_GRAIN);
            self.typing.seen |= hidden && !state_changed && self.idle_since.is_some();
        }
        self.read_at = Timestamp::now().as_second();
        redrawn
    }

    fn is_due(&self, depth: Depth, now: Moment) -> bool {
        let age = self.inspected.map_or(Duration::MAX, |at| now.since(at));
        // A reason to stay awake, such as a busy child, can end with no sign on the screen.
        let refused = self.inspection.as_ref().map_or(true, |found| !found.refusals.is_empty());
        match depth {
            Depth::Glance => false,
            Depth::Survey => refused || age >= STALE,
            Depth::Fresh => age >= Duration::from_millis(200),
        }
    }

    /// The seconds at which the terminal was last read from and written to.
    fn terminal_times(&self) -> (Option<i64>, Option<i64>) {
        let metadata = self.leader.terminal().and_then(|terminal| terminal.metadata().ok());
        metadata.map(|metadata| (metadata.atime(), metadata.mtime())).unzip()
    }
}
