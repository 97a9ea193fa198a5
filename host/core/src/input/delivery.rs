//! Puts held input into a starting agent's composer, one piece at a time.
//!
//! The relay drives this for its own child. The daemon drives it for an agent that woke by `exec`.

use std::mem;
use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_protocol::Moment;

pub use super::piece::Action;
use super::piece::{ECHO_TIMEOUT, Piece, Progress};
use super::stroke::{Doubt, Role, Stroke};
use super::watch::Watch;
use super::{Input, PendingInput};
use crate::NAME;

/// How long the screen must stand still before a turn counts as over.
const TURN_OVER: Duration = Duration::from_millis(400);
/// The wait for a turn's end, if no turn was seen to begin. OpenCode can take seconds to show one,
/// and makes a single turn of all the prompts that come meanwhile.
const UNSEEN_TURN_OVER: Duration = Duration::from_secs(4);
/// How long a command gets to open its dialog.
const COMMAND_SETTLES: Duration = Duration::from_secs(1);
/// How long a prompt waits for someone else's text to leave the composer.
const FILLED_TIMEOUT: Duration = Duration::from_secs(15);
/// The pause in the typing after which a doubted line is the person's to check.
const DOUBT_PAUSE: Duration = Duration::from_secs(1);

/// Why input was not delivered. The caller keeps all that is left.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Undeliverable {
    #[error("no free composer could be seen")]
    NoComposer,
    #[error("the agent did not take it")]
    NotTaken,
    #[error("the disk would not take the note that it was sent")]
    NotSaved,
    /// The line is in the composer, unsent.
    #[error(transparent)]
    Unsure(Doubt),
}

impl Undeliverable {
    /// The sentence that the pane shows.
    pub fn notice(self) -> String {
        match self {
            Self::Unsure(doubt) => format!("Not sent, as {doubt}. Check it, and press Enter"),
            _ => format!("Not sent, as {self}. `{NAME} status` has the text"),
        }
    }
}

#[derive(Debug)]
pub struct Delivery {
    pub watch: Watch,
    /// Whether nobody else can type at the agent, so that all in its composer is ours.
    is_exclusive: bool,
    timeout: Duration,
    /// The piece that is `PendingInput::in_flight`.
    piece: Option<Piece>,
    /// The doubt that the next typed piece starts with.
    doubt: Option<Doubt>,
    /// When the last write or stroke was, or this began.
    progressed_at: Moment,
    /// The text that was left in the composer, if it is known.
    line: Option<String>,
    has_submitted: bool,
    was_command: bool,
    has_key_since_enter: bool,
    /// The agent has shown a turn since the last Enter.
    has_shown_turn: bool,
    /// Whether input may go to an agent that is still in a turn, which then queues it itself.
    is_hurried: bool,
}

impl Delivery {
    pub fn new(is_exclusive: bool, timeout: Duration, now: Moment) -> Self {
        Self {
            watch: Watch::new(now),
            is_exclusive,
            timeout,
            piece: None,
            doubt: None,
            progressed_at: now,
            line: Some(String::new()),
            has_submitted: false,
            was_command: false,
            has_key_since_enter: false,
            has_shown_turn: false,
            is_hurried: false,
        }
    }

    pub fn observe(&mut self, screen: InputScreen, now: Moment) {
        self.has_shown_turn |= screen.working;
        self.watch.observe(screen, now);
        // Keys that follow a command or a half-typed line may have been meant for its dialog.
        let is_under_way = self.piece.as_ref().is_some_and(|it| !it.is_prompt && !it.is_entering());
        if (is_under_way || self.was_command) && self.watch.shows_dialog(now) {
            self.doubt(Doubt::Dialog);
        }
    }

    /// Withholds the Enter of the typed line that is under way, or else of the next.
    pub fn doubt(&mut self, doubt: Doubt) {
        let typed = self.piece.as_mut().filter(|piece| !piece.is_prompt && !piece.is_entering());
        typed.map_or(&mut self.doubt, |piece| &mut piece.doubt).get_or_insert(doubt);
    }

    /// Takes up a line of which `text` has reached the agent already.
    pub fn continue_line(&mut self, text: String, written_at: Option<Moment>, now: Moment) {
        self.is_hurried = false;
        self.piece = Some(Piece::begun(text, written_at));
        self.progressed_at = now;
    }

    /// Whether the next stroke belongs to the piece that is under way.
    pub fn has_open_line(&self) -> bool {
        self.piece.as_ref().is_some_and(Piece::is_open)
    }

    /// Adds a stroke to the open line.
    pub fn extend(&mut self, stroke: Stroke, input: &mut PendingInput, now: Moment) {
        if let Some(piece) = &mut self.piece {
            piece.push(stroke);
            input.in_flight = piece.whole.texts().next();
            self.progressed_at = now;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.piece.is_none()
    }

    pub fn is_entering(&self) -> bool {
        self.piece.as_ref().is_some_and(Piece::is_entering)
    }

    pub fn has_submitted(&self) -> bool {
        self.has_submitted
    }

    /// Whether a command or a key was written last, and no turn.
    pub fn has_changed_more_than_a_turn(&self) -> bool {
        self.was_command || self.has_key_since_enter
    }

    /// Whether the last piece is in the composer, with no Enter.
    pub fn has_left_line(&self) -> bool {
        self.is_idle() && self.line.as_ref().is_none_or(|line| !line.is_empty())
    }

    /// The text that the composer was left with, if that is known.
    pub fn take_line(&mut self) -> Option<String> {
        self.line.take()
    }

    /// Whether the last write was an Enter, so that any sign of work is of its turn.
    pub fn is_turn_due(&self) -> bool {
        self.has_submitted && (self.is_idle() || self.is_entering())
    }

    /// Whether a line has been entered, or is about to be, and its turn has yet to show.
    /// `has_title`: the agent sets the terminal's title, where the turn may show only later.
    pub fn awaits_turn(&self, has_title: bool, now: Moment) -> bool {
        let patience = match (self.has_shown_turn, has_title) {
            (true, false) => Duration::ZERO,
            (true, true) | (false, false) => UNSEEN_TURN_OVER,
            (false, true) => ECHO_TIMEOUT,
        };
        let is_unseen = self.has_submitted && !self.was_command && !self.is_hurried;
        self.piece.as_ref().is_some_and(|piece| !piece.is_open())
            || (is_unseen && now.since(self.progressed_at) < patience)
    }

    /// Stops waiting for turns to end, as someone wants the agent's keyboard.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// The reason why the wake waits, in words for `status`.
    pub fn reason(&self) -> &'static str {
        match &self.piece {
            _ if self.watch.asks() => "it is asking something in its pane",
            _ if self.watch.has_obstacle() => "its composer is not on screen yet",
            Some(_) => "its input is being delivered",
            None if self.has_submitted => "its next prompt waits for the turn to end",
            None => "it is starting",
        }
    }

    /// Moves on by one step. If that changed `input`, the caller saves it before the next one.
    pub fn step(
        &mut self,
        input: &mut PendingInput,
        now: Moment,
    ) -> Result<Option<Action>, Undeliverable> {
        // Held input waits for the answer to a question, however long that takes.
        if self.watch.asks() && !(input.waiting.is_empty() && self.is_idle()) {
            self.progressed_at = now;
        }
        let is_overdue = now.since(self.progressed_at) >= self.timeout;
        if !self.watch.has_composer() && !self.is_entering() && is_overdue {
            return Err(Undeliverable::NoComposer);
        }
        let Some(piece) = &mut self.piece else {
            return self.pick(input, is_overdue, now).map(|()| None);
        };
        match piece.step(&self.watch, self.is_exclusive, now) {
            Progress::Wait => {}
            Progress::Act(action) => {
                self.has_key_since_enter |= matches!(action, Action::Key(..));
                if action == Action::Enter {
                    self.has_key_since_enter = false;
                    self.has_submitted = true;
                    self.has_shown_turn = false;
                    self.was_command = piece.is_command();
                }
                self.progressed_at = now;
                return Ok(Some(action));
            }
            Progress::Typed => match piece.doubt {
                Some(_) if now.since(self.progressed_at) < DOUBT_PAUSE => {}
                // With no Enter yet, only a key that was left out needs a word.
                Some(doubt @ (Doubt::Key | Doubt::Mode | Doubt::Secret)) => {
                    return self.withhold(doubt, input, now);
                }
                _ => {
                    self.line = piece.plain_line().map(str::to_owned);
                    self.finish(input, now);
                }
            },
            Progress::Entered => {
                self.line = Some(String::new());
                self.finish(input, now);
            }
            Progress::Withheld(doubt) => return self.withhold(doubt, input, now),
            Progress::NotTaken => return Err(Undeliverable::NotTaken),
        }
        Ok(None)
    }

    /// Prompts go first, each into an empty composer, so that none is mixed with a draft.
    fn pick(
        &mut self,
        input: &mut PendingInput,
        is_overdue: bool,
        now: Moment,
    ) -> Result<(), Undeliverable> {
        let waiting = &mut input.waiting;
        let still_for = self.watch.still_for(now);
        if waiting.is_empty() || !self.watch.is_ready(now) {
            return Ok(());
        } else if !waiting.prompts.is_empty() && self.watch.is_filled() {
            let is_stuck = is_overdue || (self.is_exclusive && still_for >= FILLED_TIMEOUT);
            return if is_stuck { Err(Undeliverable::NoComposer) } else { Ok(()) };
        }
        let turn_over = if self.has_shown_turn { TURN_OVER } else { UNSEEN_TURN_OVER };
        let is_in_turn = self.has_submitted && (self.watch.screen.working || still_for < turn_over);
        let must_wait = match waiting.has_entered() {
            _ if self.was_command => now.since(self.progressed_at) < COMMAND_SETTLES,
            true => is_in_turn && !self.is_hurried && !is_overdue,
            false => false,
        };
        if !must_wait {
            let piece = match waiting.prompts.pop_front() {
                Some(prompt) => Piece::prompt(&prompt),
                None => self.typed_piece(waiting),
            };
            input.in_flight = piece.whole.texts().next();
            self.piece = Some(piece);
            self.progressed_at = now;
        }
        Ok(())
    }

    /// The draft, and the keys up to the first Enter.
    fn typed_piece(&mut self, waiting: &mut Input) -> Piece {
        let draft = mem::take(&mut waiting.unsent);
        let screen = &self.watch.screen;
        let pastes = match &screen.composer {
            // Ctrl-A and Ctrl-E put it ahead of what was typed since the start. They go in one
            // write, so that no key of the person's falls between.
            Composer::Draft(typed) if !self.is_exclusive && !typed.contains('\n') => {
                vec![format!("\x01{}\x05", screen.insertion(&draft).concat())]
            }
            _ => screen.insertion(&draft),
        };
        let mut piece = Piece::draft(&draft, pastes);
        let end =
            waiting.keys.iter().position(Stroke::is_enter).map_or(waiting.keys.len(), |at| at + 1);
        // Escape's effect on a turn depends on how far the turn has come.
        let escapes_turn = self.has_submitted
            && waiting.keys.iter().take(end).any(|stroke| stroke.role() == Some(Role::Escape))
            && waiting.keys.iter().take(end).any(|stroke| stroke.role().is_none());
        piece.doubt = self.doubt.take().or(escapes_turn.then_some(Doubt::Key));
        waiting.keys.drain(..end).for_each(|stroke| piece.push(stroke));
        piece
    }

    fn withhold(
        &mut self,
        doubt: Doubt,
        input: &mut PendingInput,
        now: Moment,
    ) -> Result<Option<Action>, Undeliverable> {
        self.finish(input, now);
        Err(Undeliverable::Unsure(doubt))
    }

    fn finish(&mut self, input: &mut PendingInput, now: Moment) {
        input.in_flight = None;
        self.piece = None;
        self.progressed_at = now;
        self.watch.disturb(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When the second of two prompts is pasted, for an agent that shows its turn during `turn`.
    fn second_prompt_at(turn: std::ops::Range<u64>) -> u64 {
        let mut delivery = Delivery::new(true, Duration::from_secs(60), Moment(0));
        let mut input = PendingInput::default();
        input.waiting.prompts.extend(["one".into(), "two".into()]);
        let mut composer = Composer::Empty;
        for at in (0..10_000).step_by(50) {
            let text = format!("{composer:?}");
            let working = turn.contains(&at);
            let screen =
                InputScreen { composer: composer.clone(), text, working, ..<_>::default() };
            delivery.observe(screen, Moment(at));
            match delivery.step(&mut input, Moment(at)).unwrap() {
                Some(Action::Write(text)) if text.contains("two") => return at,
                Some(Action::Write(_)) => composer = Composer::Draft("one".into()),
                Some(Action::Enter) => composer = Composer::Empty,
                Some(Action::Key(..)) | None => {}
            }
        }
        panic!("the second prompt was never pasted");
    }

    #[test]
    fn the_next_prompt_waits_for_a_turn_that_is_slow_to_show() {
        assert!((1000..1500).contains(&second_prompt_at(600..1000)));
        assert!((3500..4000).contains(&second_prompt_at(3000..3500)));
        assert!((4000..5000).contains(&second_prompt_at(0..0)));
    }
}
