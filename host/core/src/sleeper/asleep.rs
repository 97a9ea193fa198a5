//! A sleeper with no agent: what it has to say, and when it should wake.

use std::mem;
use std::time::Duration;

use hibernate_agents::Changes;
use hibernate_protocol::Moment;
use hibernate_protocol::panes_view::Activity;
use hibernate_terminal::{Event, Key, Token};

use super::io::{Notice, SleeperIo};
use crate::input::Queue;
use crate::record::{LaunchFidelity, Record};

/// The pause after which typing counts as over. herdr sends a prompt's Enter 300 ms after its text.
const PAUSE: Duration = Duration::from_secs(1);
/// The pause in typing that counts when the line has no text.
const SHORT_PAUSE: Duration = Duration::from_millis(50);

/// For how long after a stop herdr may still lose the agent's `done`, and how often it is asked.
const DONE_AT_RISK: Duration = Duration::from_secs(8);
const DONE_POLL: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Asleep {
    pub unread: Option<Unread>,
    pub notice: Notice,
    pub is_wanted: bool,
    /// The person has said yes to the question.
    pub has_consent: bool,
    /// When the typing that is going on will count as over.
    pause_at: Option<Moment>,
    /// The text typed since the question appeared, or since the last pause.
    answer: String,
}

/// A result that nobody has seen. herdr forgets that with a row that it drops, and says `done` again
/// only after it has seen work.
#[derive(Debug)]
pub struct Unread {
    check_at: Moment,
    until: Moment,
    shows_work: bool,
}

impl Unread {
    pub fn new(now: Moment) -> Self {
        Self { check_at: now + DONE_POLL, until: now + DONE_AT_RISK, shows_work: false }
    }
}

impl Asleep {
    pub fn new(notice: Notice, is_wanted: bool) -> Self {
        Self { notice, is_wanted, ..Self::default() }
    }

    /// Queues a key or a paste. `can_hold`: a wake goes on holding input, so it need not wait.
    pub fn push(&mut self, event: &Event, queue: &mut Queue, can_hold: bool, now: Moment) {
        let key = if let Token::Key(key) = event.token { Some(key) } else { None };
        if key == Some(Key::ENTER) && self.take_answer(queue) {
            return;
        }
        // Any other input makes it no answer.
        self.answer.push(key.and_then(Key::text).unwrap_or('\0'));
        // The Enter of the prompt whose wake has just failed asks for no second try.
        let ends_prompt = key == Some(Key::ENTER) && queue.expects_enter(now);
        self.is_wanted |= !(ends_prompt && matches!(self.notice, Notice::Failed(_)));
        queue.push(event, now);
        let pause = if queue.has_line() { PAUSE } else { SHORT_PAUSE };
        self.pause_at = (!can_hold || self.notice != Notice::None).then(|| now + pause);
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.pause_at.into_iter().chain(self.unread.as_ref().map(|it| it.check_at)).min()
    }

    /// Has herdr say `done` again, if it has lost that.
    pub fn keep_done(&mut self, activity: impl FnOnce() -> Option<Activity>, now: Moment) {
        self.unread.take_if(|unread| unread.until <= now);
        if let Some(unread) = self.unread.as_mut().filter(|unread| unread.check_at <= now) {
            unread.check_at = now + DONE_POLL;
            unread.shows_work = matches!(activity(), Some(Activity::Idle | Activity::Unknown));
        }
    }

    pub fn shows_work(&self, queue: &Queue, now: Moment) -> bool {
        // After a resume that failed, a script's prompt still waits for its turn.
        ((self.is_wanted || self.notice != Notice::None) && queue.owes_turn(now))
            || self.unread.as_ref().is_some_and(|unread| unread.shows_work)
    }

    /// Ends a pause that is over. Returns whether that answered the question.
    pub fn tick(&mut self, queue: &mut Queue, now: Moment) -> bool {
        let has_paused = self.pause_at.take_if(|at| *at <= now).is_some();
        has_paused && self.take_answer(queue)
    }

    /// Whether to try a wake now.
    pub fn is_due(&self) -> bool {
        self.is_wanted && self.pause_at.is_none()
    }

    /// Takes a typed yes or no off the line, if there is a question.
    fn take_answer(&mut self, queue: &mut Queue) -> bool {
        let typed = mem::take(&mut self.answer);
        let is_yes = match typed.to_lowercase().as_str() {
            _ if !matches!(self.notice, Notice::Asking(_)) => return false,
            "y" | "yes" => true,
            "n" | "no" => false,
            _ => return false,
        };
        queue.retract(typed.len());
        *self = Self { is_wanted: is_yes, has_consent: is_yes, ..Self::default() };
        true
    }
}

/// The last checks before a sleeper starts its agent. Returns the things that will not come back.
pub fn check(
    io: &mut impl SleeperIo,
    record: &Record,
    has_consent: bool,
) -> Result<Vec<String>, Notice> {
    let Changes { lost, wider, .. } = io.changed_defaults(record);
    let missing = io.missing_secrets(record).join(", ");
    if !has_consent && record.fidelity == LaunchFidelity::Unknown {
        return Err(Notice::Asking(format!(
            "Its flags, environment or sandbox are not all known, so it may not come back as it was. \
             It would run: {}",
            record.launch.manual_command()
        )));
    } else if !has_consent && !missing.is_empty() {
        return Err(Notice::Asking(format!(
            "These were not saved, and this shell lacks them for this agent:\n{missing}"
        )));
    } else if !has_consent && !wider.is_empty() {
        return Err(Notice::Asking(format!(
            "A wider default has been saved during its sleep, and would replace {}.",
            wider.join(" and ")
        )));
    }
    io.claim(record).map_err(|place| {
        Notice::Declined(format!("its conversation is already running {place}"))
    })?;
    io.prepare(record).map_err(Notice::Declined)?;
    let foreseen = record.sleep.iter().flat_map(|sleep| sleep.losses.clone());
    Ok(foreseen.chain(lost).chain(wider).collect())
}
