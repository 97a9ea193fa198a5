//! The observations of one running agent, and when to renew them.

use std::time::Duration;

use hibernate_agents::{Composer, Entered, InputScreen, Inspection, Share, Subject};
use hibernate_process::ProcessId;
use hibernate_protocol::panes_view::{Activity, Details};
use hibernate_protocol::{AgentKind, Moment, Refusal, SessionId, text};
use jiff::Timestamp;

use super::terminal::Terminal;
use super::{Need, Refresh};
use crate::facts::{AgentFacts, TerminalTimes};
use crate::herdr::Pane;
use crate::link::Typed;
use crate::pass::Pass;
use crate::ports::System;
use crate::record::{LaunchFidelity, Observed, Record};
use crate::safety::{self, Circumstances};

/// How old an inspection may grow while nothing is seen to change, and when a person is asking.
const ROUTINE_INSPECTION_AGE: Duration = Duration::from_secs(300);
const FULL_INSPECTION_AGE: Duration = Duration::from_millis(200);
/// How long herdr takes to form an opinion of a new agent.
const DETECTION_TIME: Duration = Duration::from_secs(6);
/// How long an agent whose work has ended must be quiet before herdr's "working" counts as stale.
const STALE_REPORT_TIME: Duration = Duration::from_secs(10);
/// The longest detail, in cells, and how much of a session's id gives it away.
const LONGEST_DETAIL: usize = 200;
const TELLING_LENGTH: usize = 8;
const MEMORY_AGE: Duration = Duration::from_secs(5);

/// A shell job that is an agent.
pub struct TrackedAgent {
    pub leader: ProcessId,
    pub kind: AgentKind,
    pub since: Moment,
    pub inspection: Result<Inspection, Refusal>,
    pub inspected_at: Option<Moment>,
    /// The last inspection was told of the agent's record.
    knows_record: bool,
    pub has_relay: bool,
    pub is_reading_transcript: bool,
    pub terminal: Terminal,
    pub screen: InputScreen,
    pub is_in_view: bool,
    /// When it last had input while it was not known to be in view, where clients have separate views.
    unseen_input_at: Option<Moment>,
    /// The agent's row had a name in the last pass.
    pub was_named: bool,
    pub activity: Activity,
    pub idle_since: Option<Moment>,
    pub quiet_since: Moment,
    /// When its last turn ended, in milliseconds since 1970.
    pub last_turn: Option<u64>,
    /// The last model that it was known to use.
    pub model: Option<String>,
    pub memory: u64,
    measured_at: Option<Moment>,
    is_notice_announced: bool,
    /// herdr's count of the agent's changes of state, and its session, as of the last pass.
    listed: Option<(u64, Option<SessionId>)>,
    /// The agent's state in the snapshot that had that count. `activity` may be newer.
    listed_activity: Activity,
    pub notes: Notes,
}

/// The notes that requests have put on an agent, which may have no record to hold them.
#[derive(Default)]
pub struct Notes {
    pub tags: crate::tags::Tags,
    pub sleeps_when_done: bool,
    /// The agent slept with a result unread, which herdr may have forgotten.
    pub is_unread: bool,
    /// The person has been told that it cannot sleep.
    pub is_reported: bool,
    /// A stop that was refused, and when.
    pub refused: Option<(Refusal, Moment)>,
}

/// Where an agent is seen, and what else is known of it there.
pub(super) struct Sighting<'a> {
    pub pane: &'a Pane,
    pub shell: ProcessId,
    /// The record of this very job.
    pub record: Option<&'a Record>,
    /// The relay's count of input, if there is a relay.
    pub typed: Option<Typed>,
    pub entered: Option<&'a Entered>,
}

impl TrackedAgent {
    pub(super) fn new(leader: ProcessId, kind: AgentKind, now: Moment) -> Self {
        Self {
            leader,
            kind,
            since: now,
            inspection: Err(Refusal::Unknown("it is starting".into())),
            inspected_at: None,
            knows_record: false,
            has_relay: false,
            is_reading_transcript: false,
            terminal: Terminal::default(),
            screen: InputScreen::default(),
            is_in_view: false,
            unseen_input_at: None,
            was_named: false,
            activity: Activity::Unknown,
            idle_since: None,
            quiet_since: now,
            last_turn: None,
            model: None,
            memory: 0,
            measured_at: None,
            is_notice_announced: false,
            listed: None,
            listed_activity: Activity::Unknown,
            notes: Notes::default(),
        }
    }

    /// Drops the inspection, and restarts the idle clocks.
    pub fn invalidate(&mut self, why: Refusal, now: Moment) {
        self.inspection = Err(why);
        self.inspected_at = None;
        self.idle_since = None;
        self.quiet_since = now;
        self.is_reading_transcript = false;
    }

    /// Whether a reason to stay awake is about to pass by itself, so that a request should wait.
    pub fn is_starting(&self, now: Moment) -> bool {
        let is_undetected =
            self.activity == Activity::Unknown && now.since(self.since) < DETECTION_TIME;
        self.is_reading_transcript || (is_undetected && self.inspection.is_ok())
    }

    pub fn is_pinned(&self, record: Option<&Record>) -> bool {
        record.map_or(self.notes.tags.pinned, |record| record.tags.pinned)
    }

    pub fn has_unread_result(&self) -> bool {
        self.activity == Activity::Done || self.notes.is_unread
    }

    /// The title that the agent gave its terminal.
    pub fn title(&self, pane: &Pane) -> Option<String> {
        pane.whole_title.clone().filter(|title| self.is_own_title(title))
    }

    /// A shell puts the command in the title, with any secret, and not every agent replaces that.
    fn is_own_title(&self, title: &str) -> bool {
        !title.split_whitespace().any(|word| {
            (word.starts_with('-') && word != "-")
                || word.contains('=')
                || word.rsplit('/').next() == Some(self.kind.as_str())
        })
    }

    /// The details that guests may know and that are saved. None has the session's id in it.
    pub fn details(&self, pane: &Pane) -> Details {
        let Ok(inspection) = &self.inspection else {
            return Details { last_turn: self.last_turn, ..Details::default() };
        };
        let ids = || inspection.session.iter().chain(pane.session()).map(SessionId::as_str);
        let start = |id: &str| id.chars().take(TELLING_LENGTH).collect::<String>();
        let shown = |detail: &Option<String>| {
            let detail =
                detail.as_ref().filter(|text| !ids().any(|id| text.contains(&start(id))))?;
            Some(text::fit(detail, LONGEST_DETAIL))
        };
        let found = &inspection.details;
        Details {
            title: shown(&pane.terminal_title)
                .filter(|it| self.is_own_title(it) && inspection.session.is_some()),
            branch: shown(&found.branch),
            permission_mode: shown(&found.permission_mode),
            model: shown(&found.model).or_else(|| self.model.clone()),
            last_turn: self.last_turn,
        }
    }

    /// The observations for the record. `None` while the agent has not been inspected.
    pub fn observed(&self, pane: &Pane) -> Option<Observed> {
        let inspection = self.inspection.as_ref().ok()?;
        // Only a cron says when it is due.
        let has_timer = inspection.refusals.iter().any(|why| matches!(why, Refusal::Timer(_)));
        Some(Observed {
            traces: inspection.traces.clone(),
            defaults: inspection.defaults.clone(),
            timer: has_timer.then_some(Timestamp::UNIX_EPOCH).or(inspection.next_cron),
            memory: self.memory,
            model: self.details(pane).model,
            last_turn: self.last_turn,
        })
    }

    /// Every reason not to stop it, apart from being on screen.
    pub fn refusals(&self, pass: &Pass, record: Option<&Record>) -> Vec<Refusal> {
        safety::refusals(&Circumstances {
            activity: self.activity,
            is_starting: self.is_starting(pass.system.now()),
            age: pass.system.now().since(self.since),
            inspection: self.inspection.as_ref(),
            input_age: self.unseen_input_at.map(|at| pass.system.now().since(at)),
            is_pinned: self.is_pinned(record),
            is_paused: pass.switches.is_paused,
            is_enabled: pass.switches.is_enabled,
            lacks_first_stop: pass.switches.has_first_stop_failed && !self.has_relay,
            memory: &|| pass.system.memory(),
            config: pass.config,
            clock: pass.system.clock(),
        })
    }

    pub fn facts(&self, pass: &Pass, record: Option<&Record>) -> Result<AgentFacts<'_>, Refusal> {
        let inspection = self.inspection.as_ref().map_err(Refusal::clone)?;
        let mut refusals = self.refusals(pass, record);
        refusals.extend(self.is_in_view.then_some(Refusal::OnScreen));
        Ok(AgentFacts {
            inspection,
            screen: &self.screen,
            knows_record: self.knows_record,
            refusals,
        })
    }

    /// Measures what stopping it would free.
    pub fn measure(&mut self, system: &dyn System) {
        if let Ok(inspection) = &self.inspection {
            let Share { processes, among } = &inspection.share;
            let shared = system.memory_of(processes).checked_div(*among as u64).unwrap_or(0);
            self.memory = system.memory_of(&inspection.tree) + shared;
            self.measured_at = Some(system.now());
        }
    }

    /// Notes that the job is alive, and is not the one in front.
    pub(super) fn note_absence(&mut self, system: &dyn System) {
        let why = match system.process(self.leader.pid) {
            Some(leader) if leader.stopped => Refusal::Suspended,
            _ => Refusal::Unknown("it is not in its pane's foreground".into()),
        };
        self.invalidate(why, system.now());
        self.activity = Activity::Unknown;
    }

    pub(super) fn refresh(&mut self, pass: &Pass, sighting: &Sighting, need: Need) {
        let system = pass.system;
        if need == Need::Everything && sighting.typed.is_none() {
            self.terminal.watch_input(system, self.leader);
        }
        let now = system.now();
        let has_keys = self.terminal.count_keys(sighting.typed);
        let was_in_view = self.is_in_view;
        if has_keys {
            self.quiet_since = now;
            self.inspected_at = None;
        }
        self.has_relay = sighting.typed.is_some();
        if let Some(Record { observed, .. }) = sighting.record {
            self.last_turn = self.last_turn.or(observed.last_turn);
            self.model.clone_from(&observed.model);
        }
        if sighting.record.is_some() != self.knows_record {
            self.inspected_at = None;
        }
        let is_news = self.take_listing(pass, sighting, now) || self.inspected_at.is_none();
        let times = system.terminal_times(self.leader);
        self.terminal.note_clock(times, system.now());
        let was_read = self.terminal.note_access(times) && sighting.typed.is_none();
        let is_unseen = !was_in_view && !self.is_in_view && need != Need::Composer;
        if (has_keys || was_read) && is_unseen && pass.snapshot.layout().has_separate_views() {
            self.unseen_input_at = Some(now);
        }
        let must_read = match need {
            Need::Routine(Refresh::Changed) => is_news,
            Need::Routine(_) => {
                is_news || self.is_refused() || self.terminal.may_have_changed(times)
            }
            Need::Composer | Need::Everything => true,
        };
        let mut is_redrawn = false;
        if must_read {
            match pass.herdr.screen(sighting.pane) {
                Ok(screen) => {
                    is_redrawn =
                        self.terminal.show(screen, times, !is_news && self.idle_since.is_some())
                }
                Err(error) => return self.invalidate(Refusal::Unknown(error.to_string()), now),
            }
        }
        if is_news || is_redrawn {
            let screen = system.read_screen(&self.kind, &self.terminal.screen);
            if screen.has_grown_since(&self.screen) || screen.composer != self.screen.composer {
                self.quiet_since = now;
            }
            self.screen = screen;
        }
        let is_due = match need {
            Need::Routine(refresh) => is_news || is_redrawn || self.is_stale(refresh, now),
            Need::Composer => self.screen.composer != Composer::Absent || self.inspection.is_ok(),
            Need::Everything => true,
        };
        if is_due {
            self.inspect(system, sighting, need, times, now);
            self.announce_notice(pass, sighting);
        }
    }

    /// The notice of what the resume did not bring back.
    pub fn notice(&self) -> Option<&str> {
        self.inspection.as_ref().ok()?.notice.as_deref()
    }

    fn announce_notice(&mut self, pass: &Pass, sighting: &Sighting) {
        if let (Some(notice), Some(record), false) =
            (self.notice(), sighting.record, self.is_notice_announced)
        {
            self.is_notice_announced = pass.herdr.notify(&format!("{record}: {notice}")).is_ok();
        }
    }

    fn inspect(
        &mut self,
        system: &dyn System,
        sighting: &Sighting,
        need: Need,
        times: TerminalTimes,
        now: Moment,
    ) {
        let subject = Subject {
            kind: &self.kind,
            pane_shell: sighting.shell.pid,
            leader: self.leader.pid,
            is_relayed: sighting.typed.is_some(),
            herdr_session: sighting.pane.session(),
            known_session: sighting.record.map(|record| &record.session),
            known_launch: sighting
                .record
                .filter(|record| record.fidelity == LaunchFidelity::Exact)
                .map(|record| &record.launch),
            screen: &self.terminal.screen,
            keys: self.terminal.keys(times),
            entered: sighting.entered,
            known_traces: sighting.record.map(|record| &record.observed.traces),
            known_defaults: sighting.record.map(|record| &record.observed.defaults),
            is_working: self.activity == Activity::Working,
            last_turn: self
                .last_turn
                .and_then(|at| Timestamp::from_millisecond(at.cast_signed()).ok()),
        };
        let finished = system.inspect(&subject, need == Need::Everything).transpose();
        self.knows_record = sighting.record.is_some();
        self.is_reading_transcript = finished.is_none();
        self.inspected_at = finished.is_some().then_some(now);
        self.inspection = finished
            .unwrap_or_else(|| Err(Refusal::Unknown("its transcript is being read".into())));
        if need != Need::Composer && self.measured_at.is_none_or(|at| now.since(at) >= MEMORY_AGE) {
            self.measure(system);
        }
    }

    /// herdr's word, or where it has had time and has none, the agent's own.
    fn activity_in(&self, pane: &Pane, has_changed: bool, now: Moment) -> Activity {
        let has_ended_work = self.inspection.as_ref().is_ok_and(|found| found.has_ended_work);
        let is_at_rest = |found: &Inspection| found.tells_turns && found.refusals.is_empty();
        let shows_idle = self.inspection.as_ref().is_ok_and(is_at_rest) && !self.screen.working;
        match pane.agent_status {
            _ if pane.agent.is_none() => Activity::Unknown,
            Activity::Unknown if shows_idle && now.since(self.since) >= DETECTION_TIME => {
                Activity::Idle
            }
            // herdr drops the report of a turn's end if a later report of the agent's overtakes it.
            Activity::Working if has_ended_work && !has_changed && !self.screen.working => {
                if now.since(self.quiet_since) >= STALE_REPORT_TIME {
                    Activity::Done
                } else if self.activity == Activity::Working {
                    Activity::Working
                } else {
                    Activity::Unknown
                }
            }
            activity => activity,
        }
    }

    /// Takes in what herdr says of the agent, and returns whether that is news.
    fn take_listing(&mut self, pass: &Pass, sighting: &Sighting, now: Moment) -> bool {
        let pane = sighting.pane;
        let listed = (
            pass.snapshot.row(pane).map_or(0, |row| row.state_change_seq),
            pane.session().cloned(),
        );
        let has_changed = self.listed.as_ref().is_none_or(|last| last.0 != listed.0);
        let activity = self.activity_in(pane, has_changed, now);
        let is_idle = |activity| matches!(activity, Activity::Idle | Activity::Done);
        // A turn that fell between two passes shows only in the count of changes.
        let missed_turn =
            has_changed && [self.listed_activity, self.activity, activity].into_iter().all(is_idle);
        self.listed_activity =
            pass.snapshot.pane(&pane.pane_id).map_or(activity, |listed| listed.agent_status);
        // A turn that was running at first sight may have had any keys since it began.
        let begins_turn = activity == Activity::Working
            && self.activity != Activity::Working
            && self.listed.is_some();
        if missed_turn || begins_turn {
            self.terminal.begin_turn(pass.system.terminal_times(self.leader));
            // Keys that are typed during the turn would show nowhere else.
            if sighting.typed.is_none()
                && matches!(self.screen.composer, Composer::Absent | Composer::Unknown)
            {
                self.terminal.watch_input(pass.system, self.leader);
            }
        }
        if missed_turn || (self.activity == Activity::Working && is_idle(activity)) {
            self.last_turn = pass.system.clock().as_millisecond().try_into().ok();
        }
        if !is_idle(activity) {
            self.idle_since = None;
        } else if has_changed || self.idle_since.is_none() {
            self.idle_since = Some(now);
        }
        self.is_in_view = pass.snapshot.is_in_view(&pane.tab_id);
        let is_news = self.listed.as_ref() != Some(&listed) || activity != self.activity;
        self.listed = Some(listed);
        self.activity = activity;
        is_news
    }

    fn is_stale(&self, refresh: Refresh, now: Moment) -> bool {
        let age = self.inspected_at.map_or(Duration::MAX, |at| now.since(at));
        match refresh {
            Refresh::Changed => false,
            Refresh::Periodic => {
                // An agent that was measured as it started has grown since.
                let was_young =
                    self.measured_at.is_some_and(|at| at.since(self.since) < MEMORY_AGE);
                self.is_refused() || was_young || age >= ROUTINE_INSPECTION_AGE
            }
            Refresh::Full => age >= FULL_INSPECTION_AGE,
        }
    }

    /// Whether the inspection found a reason to stay awake. One such as a busy child can end with
    /// no sign on the screen.
    fn is_refused(&self) -> bool {
        !self.inspection.as_ref().is_ok_and(|found| found.refusals.is_empty())
    }
}
