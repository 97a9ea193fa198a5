//! The model of an agent: a composer, with the habits that make real ones hard to stop and wake.

use std::mem;

use hibernate_agents::{Composer, InputScreen, Inspection, Launch, Subject};
use hibernate_process::ProcessId;
use hibernate_protocol::panes_view::Activity;
use hibernate_protocol::{AgentKind, Moment, Refusal, SessionId};
use hibernate_terminal::{Code, Key, Scanner, Token};

use crate::millis;
use crate::promises::Promises;

/// A kind whose profile knows its composer and whose session herdr reports, and one with neither.
pub const KNOWN: &str = "claude";
pub const PLAIN: &str = "aider";

const COMPOSER: &str = "❯ ";
const WORKING: &str = "working";
const TURN: u64 = 700;

pub struct Agent {
    pub process: ProcessId,
    pub kind: AgentKind,
    pub session: SessionId,
    pub launch: Launch,
    pub habits: Habits,
    pub stage: Stage,
    pub composer: String,
    pub is_signalled: bool,
    /// A background job, which herdr does not see.
    pub has_job: bool,
    pub turn_ends: Option<Moment>,
    /// herdr has dropped the report of its turn's end.
    pub is_listed_as_working: bool,
    pub logs_work: bool,
    /// herdr's count of its changes of state.
    pub changes: u64,
    /// That count in the last snapshot, and in the last one that an inspection followed.
    pub listed_changes: u64,
    pub seen_changes: u64,
    scanner: Scanner,
}

#[derive(Debug, Clone, Default)]
pub struct Habits {
    pub start_ms: u64,
    /// `None` if it ignores SIGTERM.
    pub exit_ms: Option<u64>,
    pub fails_to_start: bool,
    pub asks_at_start: bool,
    /// It has updated itself, and its profile no longer finds its composer.
    pub has_new_composer: bool,
    /// herdr cannot tell what it is doing once it has been signalled.
    pub blinds_herdr: bool,
    pub enters_to_drop: u32,
    /// The number of the one paste that it loses.
    pub loses_paste: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Starting { until: Moment },
    Asking,
    Ready,
    Exiting { until: Moment },
}

impl Agent {
    pub fn new(
        process: ProcessId,
        (kind, session, launch): (AgentKind, SessionId, Launch),
        habits: Habits,
        now: Moment,
    ) -> Self {
        let stage = Stage::Starting { until: now + millis(habits.start_ms) };
        Self {
            process,
            kind,
            session,
            launch,
            habits,
            stage,
            composer: Default::default(),
            is_signalled: Default::default(),
            has_job: false,
            is_listed_as_working: false,
            logs_work: false,
            turn_ends: Default::default(),
            changes: Default::default(),
            listed_changes: Default::default(),
            seen_changes: Default::default(),
            scanner: Default::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.turn_ends.is_some() || self.has_job || self.stage == Stage::Asking
    }

    pub fn deadline(&self) -> Option<Moment> {
        match self.stage {
            Stage::Starting { until } | Stage::Exiting { until } => Some(until),
            Stage::Asking | Stage::Ready => self.turn_ends,
        }
    }

    /// Moves on at its deadline. Returns its exit status if that ends it.
    pub fn step(&mut self) -> Option<u8> {
        self.changes += 1;
        match self.stage {
            Stage::Starting { .. } if self.habits.fails_to_start => return Some(1),
            Stage::Starting { .. } if self.habits.asks_at_start => self.stage = Stage::Asking,
            Stage::Starting { .. } => self.stage = Stage::Ready,
            Stage::Exiting { .. } => return Some(0),
            Stage::Asking | Stage::Ready => self.turn_ends = None,
        }
        None
    }

    pub fn terminate(&mut self, now: Moment) {
        if let (Some(exit_ms), false) = (self.habits.exit_ms, self.is_signalled) {
            self.stage = Stage::Exiting { until: now + millis(exit_ms) };
        }
        self.is_signalled = true;
    }

    /// Input to an agent that is starting or exiting is swallowed.
    pub fn read(&mut self, bytes: &[u8], now: Moment, promises: &mut Promises) {
        for event in self.scanner.feed(bytes, now) {
            match (self.stage, event.token) {
                (_, Token::Focus(_)) | (Stage::Starting { .. } | Stage::Exiting { .. }, _) => {}
                (Stage::Asking, Token::Key(Key { code: Code::Char('y'), .. })) => {
                    self.stage = Stage::Ready;
                    self.changes += 1;
                }
                (Stage::Asking, Token::Key(Key::ENTER)) if self.kind.as_str() == PLAIN => {}
                (Stage::Asking, token) => promises.fail(format!("a dialog got {token:?}")),
                (Stage::Ready, token) => self.edit(token, now, promises),
            }
        }
    }

    fn edit(&mut self, token: Token, now: Moment, promises: &mut Promises) {
        let habits = &mut self.habits;
        match token {
            Token::Key(Key::ENTER) if habits.enters_to_drop > 0 => habits.enters_to_drop -= 1,
            Token::Key(Key::ENTER) if !self.composer.trim().is_empty() => {
                promises.submitted(&self.session, &mem::take(&mut self.composer));
                self.turn_ends = Some(now + millis(TURN));
                self.changes += 1;
            }
            Token::Key(key) => self.composer.extend(key.text()),
            Token::Paste(text) => {
                if habits.loses_paste != Some(0) {
                    self.composer += &text;
                }
                habits.loses_paste = habits.loses_paste.and_then(|left| left.checked_sub(1));
            }
            _ => {}
        }
        promises.arrived(&self.composer);
    }

    pub fn activity(&self) -> Activity {
        match self.stage {
            _ if self.is_signalled && self.habits.blinds_herdr => Activity::Unknown,
            Stage::Starting { .. } => Activity::Unknown,
            Stage::Asking => Activity::Blocked,
            _ if self.turn_ends.is_some() || self.is_listed_as_working => Activity::Working,
            Stage::Ready | Stage::Exiting { .. } => Activity::Idle,
        }
    }

    pub fn screen(&self) -> String {
        let mark = if self.habits.has_new_composer { "» " } else { COMPOSER };
        let state = if self.turn_ends.is_some() { WORKING } else { "idle" };
        match self.stage {
            Stage::Starting { .. } => "loading".to_owned(),
            Stage::Asking => "Trust this folder?".to_owned(),
            Stage::Ready => format!("{} {state}\n{mark}{}", self.changes, self.composer),
            Stage::Exiting { .. } => "goodbye".to_owned(),
        }
    }

    /// What the `agents` crate would find, from the screen that it is given.
    pub fn inspect(&mut self, subject: &Subject) -> Inspection {
        self.seen_changes = self.listed_changes;
        let screen = read_screen(&self.kind, subject.screen);
        let mut found = Inspection {
            session: Some(self.session.clone()),
            launch: Some(self.launch.clone()),
            has_ended_work: self.logs_work && self.turn_ends.is_none(),
            ..Inspection::of(self.process)
        };
        if screen.working || self.has_job {
            found.refusals.push(Refusal::BackgroundWork("a turn or a job".into()));
        }
        match screen.composer {
            Composer::Draft(draft) => found.draft = Some(draft),
            Composer::Absent => found.refusals.push(Refusal::Unknown("no composer".into())),
            Composer::Unknown if subject.keys.any => {
                found.refusals.push(Refusal::Draft("typed in".into()))
            }
            _ => {}
        }
        found
    }
}

pub fn read_screen(kind: &AgentKind, text: &str) -> InputScreen {
    let composer = match text.split_once(COMPOSER) {
        _ if kind.as_str() == PLAIN => Composer::Unknown,
        Some((_, draft)) if draft.trim().is_empty() => Composer::Empty,
        Some((_, draft)) => Composer::Draft(draft.to_owned()),
        None => Composer::Absent,
    };
    let asks = text.ends_with('?');
    let working = text.contains(WORKING);
    let conversation = text.to_owned();
    let text = text.trim().to_owned();
    let longest_paste = Some(100);
    InputScreen {
        composer,
        text,
        conversation,
        asks,
        working,
        longest_paste,
        ..InputScreen::default()
    }
}

/// The command that resumes a session, with or without the person's flags.
pub fn launch(kind: &AgentKind, session: &SessionId, has_flags: bool) -> Launch {
    let words = [kind.as_str(), session.as_str()].into_iter().chain(has_flags.then_some("--flag"));
    Launch::plain("/".into(), words.map(Into::into).collect())
}
