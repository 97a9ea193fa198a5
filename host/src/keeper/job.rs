//! What is known about one running agent, and when to find it out again.

use std::time::Duration;

use hibernate_agents::{Composer, InputScreen, Inspection, Subject};
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::board::Activity;
use hibernate_protocol::{AgentKind, Moment, Refusal, SessionId};

use super::terminal::{Terminal, Times};
use super::{Depth, Inspector};
use crate::herdr::{Herdr, Pane};
use crate::link::Typed;

/// How old an inspection may grow while nothing is seen to change, and when a person is asking.
const STALE: Duration = Duration::from_secs(300);
const FRESH: Duration = Duration::from_millis(200);
const START_UP: Duration = Duration::from_secs(6);
const MEMORY_LIFE: Duration = Duration::from_secs(5);

/// A shell job that is an agent.
pub struct Job {
    pub leader: ProcessId,
    pub kind: AgentKind,
    pub inspection: Result<Inspection, Refusal>,
    pub screen: InputScreen,
    pub terminal: Terminal,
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
}

/// What herdr last said of the agent.
#[derive(Default, PartialEq)]
struct Said {
    changes: u64,
    session: Option<SessionId>,
}

/// All that a look at a job needs.
pub struct Probe<'a> {
    pub herdr: &'a Herdr,
    pub inspector: &'a mut Inspector,
    pub pane: &'a Pane,
    pub changes: u64,
    pub shell: ProcessId,
    pub known_session: Option<&'a SessionId>,
    /// The relay's count of input, if the job has a relay.
    pub typed: Option<Typed>,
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
            screen: InputScreen::default(),
            terminal: Terminal::default(),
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
        if probe.need == Need::Everything && probe.typed.is_none() {
            self.terminal.watch_input(self.leader, Moment::now());
        }
        let (now, times) = (Moment::now(), Times::of(self.leader));
        if self.terminal.count_keys(probe.typed) {
            (self.quiet_since, self.inspected) = (now, None);
        }
        let news = self.hear(&probe, times, now) || self.inspected.is_none();
        let read = match probe.need {
            Need::Routine(Depth::Glance) => news,
            Need::Routine(_) => news || self.is_refused() || self.terminal.may_have_changed(times),
            Need::Composer | Need::Everything => true,
        };
        let resting = !news && self.idle_since.is_some();
        let redrawn = match read.then(|| probe.herdr.screen(&probe.pane.pane_id)).transpose() {
            Ok(screen) => screen.is_some_and(|screen| self.terminal.show(screen, times, resting)),
            Err(error) => return self.doubt(Refusal::Unknown(error.to_string()), now),
        };
        if redrawn {
            self.quiet_since = now;
        }
        if news || redrawn {
            self.screen = probe.inspector.agents.read_screen(&self.kind, &self.terminal.screen);
        }
        let due = match probe.need {
            Need::Routine(depth) => news || redrawn || self.is_due(depth, now),
            Need::Composer => self.screen.composer != Composer::Absent,
            Need::Everything => true,
        };
        if due {
            self.inspect(probe, times, now);
        }
    }

    fn inspect(&mut self, probe: Probe, times: Times, now: Moment) {
        if probe.need == Need::Everything {
            probe.inspector.insist_on_fresh();
        }
        self.inspected = Some(now);
        self.inspection = probe.inspector.inspect(&Subject {
            kind: &self.kind,
            pane_shell: probe.shell.pid,
            leader: self.leader.pid,
            is_relayed: probe.typed.is_some(),
            herdr_session: probe.pane.session(),
            known_session: probe.known_session,
            screen: &self.terminal.screen,
            typed: self.terminal.was_typed_in(times),
        });
        let recent = self.measured.is_some_and(|at| now.since(at) < MEMORY_LIFE);
        if !recent && probe.need != Need::Composer {
            self.measure();
        }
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
        self.terminal.begin_turn(Times::of(self.leader));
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
    fn hear(&mut self, probe: &Probe, times: Times, now: Moment) -> bool {
        let listed = probe.pane.agent.is_some();
        let activity = if listed { probe.pane.agent_status } else { Activity::Unknown };
        let said = Said { changes: probe.changes, session: probe.pane.session().cloned() };
        let turned = said.changes != self.said.changes;
        // A turn that fell between two looks shows only in the count of changes.
        let at_rest = |activity| matches!(activity, Activity::Idle | Activity::Done);
        let began_turn = (activity == Activity::Working && self.activity != Activity::Working)
            || (turned && at_rest(self.activity) && at_rest(activity));
        if began_turn {
            self.terminal.begin_turn(times);
        }
        self.idle_since =
            at_rest(activity).then(|| self.idle_since.filter(|_| !turned).unwrap_or(now));
        let news = said != self.said || activity != self.activity;
        (self.said, self.activity) = (said, activity);
        news
    }

    fn is_due(&self, depth: Depth, now: Moment) -> bool {
        let age = self.inspected.map_or(Duration::MAX, |at| now.since(at));
        match depth {
            Depth::Glance => false,
            Depth::Survey => self.is_refused() || age >= STALE,
            Depth::Fresh => age >= FRESH,
        }
    }

    /// A reason to stay awake, such as a busy child, can end with no sign on the screen.
    fn is_refused(&self) -> bool {
        self.inspection.as_ref().map_or(true, |found| !found.refusals.is_empty())
    }
}
