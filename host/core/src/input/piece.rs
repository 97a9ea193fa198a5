//! One line on its way into a composer. Each write is seen to have arrived before the next is made.

use std::collections::VecDeque;
use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_protocol::Moment;
use hibernate_protocol::text::{self, letters};
use hibernate_terminal::{Code, Key, PASTE_END, PASTE_START};

use super::preview::Preview;
use super::stroke::{Doubt, Edit, Role, Stroke};
use super::watch::Watch;

/// The least time after a write. Agents merge pastes that come closer together, and take Escape and
/// the next key for one chord.
const KEY_GAP: Duration = Duration::from_millis(20);
const PASTE_GAP: Duration = Duration::from_millis(60);
const ESCAPE_GAP: Duration = Duration::from_millis(200);
/// Some agents take an Enter that comes right after other input as a part of a paste.
const ENTER_DELAY: Duration = Duration::from_millis(300);
/// The wait before Enter is pressed again. It doubles each time.
const ENTER_RETRY: Duration = Duration::from_millis(700);
/// How long text gets to show up in the composer, or to leave it after Enter.
pub const ECHO_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a change of mode gets to show, and text that may have been taken for vi's commands.
const KEY_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long the screen must stand still before a change of mode, and how long that is waited for.
const SWITCH_STILL: Duration = Duration::from_millis(700);
const SWITCH_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a screen must stand still, with other text than was typed, for that to count.
const DIVERGED_TIMEOUT: Duration = Duration::from_secs(2);
/// How many typed letters go in one write. Far more would be collapsed like a paste.
const LONGEST_BURST: usize = 24;

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Typed text, or a paste in its brackets.
    Write(String),
    /// A key, with the bytes in which it came.
    Key(Key, String),
    Enter,
}

pub enum Progress {
    Wait,
    Act(Action),
    /// The whole piece is in the composer, with no Enter.
    Typed,
    Entered,
    /// The piece's Enter was not pressed.
    Withheld(Doubt),
    NotTaken,
}

#[derive(Debug)]
enum Item {
    /// `bytes` put `text` into the composer.
    Paste {
        bytes: String,
        text: String,
    },
    Stroke(Stroke),
}

/// The sign that the last key has acted.
#[derive(Debug)]
enum Awaited {
    /// Any change from this text of the screen.
    Change(String),
    /// Enter was pressed at this screen, `retries` times more than once.
    Turn { before: InputScreen, retries: u32 },
}

#[derive(Debug)]
pub struct Piece {
    /// A prompt is one paste into an empty composer. Any other piece is a draft, and then keys.
    pub is_prompt: bool,
    /// The whole piece, and the part of it that has been written.
    pub whole: Preview,
    written: Preview,
    items: VecDeque<Item>,
    /// The text since the last key, which the composer must show, and the screen before that text.
    run: String,
    screen_before_run: String,
    screen_before_write: String,
    written_at: Option<Moment>,
    gap: Duration,
    awaited: Option<Awaited>,
    /// Since when a change of mode has waited for a still screen.
    unstill_since: Option<Moment>,
    has_escaped: bool,
    pub doubt: Option<Doubt>,
}

impl Piece {
    pub fn prompt(text: &str) -> Self {
        let mut piece = Self { is_prompt: true, ..Self::begun(String::new(), None) };
        piece.push(Stroke::Paste(text.to_owned()));
        piece.push(Stroke::enter());
        piece
    }

    /// `pastes` put the draft `text` back.
    pub fn draft(text: &str, mut pastes: Vec<String>) -> Self {
        let last = pastes.pop().map(|bytes| Item::Paste { bytes, text: text.to_owned() });
        let others = pastes.into_iter().map(|bytes| Item::Paste { bytes, text: String::new() });
        let items = others.chain(last).collect();
        Self { items, whole: Preview::of(text, []), ..Self::begun(String::new(), None) }
    }

    /// A line of which `text` has been passed to the agent already, last at `written_at`.
    pub fn begun(text: String, written_at: Option<Moment>) -> Self {
        Self {
            is_prompt: false,
            whole: Preview::of(&text, []),
            written: Preview::of(&text, []),
            items: VecDeque::new(),
            run: text,
            screen_before_run: String::new(),
            screen_before_write: String::new(),
            written_at,
            gap: Duration::ZERO,
            awaited: None,
            unstill_since: None,
            has_escaped: false,
            doubt: None,
        }
    }

    pub fn push(&mut self, stroke: Stroke) {
        self.whole.push(&stroke);
        // Ctrl-C takes back the line, so what is yet to be typed need not be waited for.
        if stroke.role() == Some(Role::Edit(Edit::Clear)) {
            self.items
                .retain(|item| matches!(item, Item::Stroke(it) if it.role() == Some(Role::Switch)));
            self.run.clear();
        }
        self.items.push_back(Item::Stroke(stroke));
    }

    /// Whether it has yet to get an Enter.
    pub fn is_open(&self) -> bool {
        self.whole.entered.is_empty()
    }

    pub fn is_entering(&self) -> bool {
        matches!(self.awaited, Some(Awaited::Turn { .. }))
    }

    pub fn is_command(&self) -> bool {
        self.written.is_command()
    }

    /// The text since its last key, if the composer has no other.
    pub fn plain_line(&self) -> Option<&str> {
        Some(self.run.as_str()).filter(|run| *run == self.written.line())
    }

    /// `is_exclusive`: nobody else types at the agent, so all in its composer is ours.
    pub fn step(&mut self, watch: &Watch, is_exclusive: bool, now: Moment) -> Progress {
        let waited = self.written_at.map_or(Duration::MAX, |at| now.since(at));
        match &self.awaited {
            Some(Awaited::Turn { .. }) => return self.confirm_enter(watch, is_exclusive, waited),
            _ if !watch.has_composer() || waited < self.gap => return Progress::Wait,
            Some(Awaited::Change(before)) if *before == watch.screen.text => {
                if waited < KEY_TIMEOUT {
                    return Progress::Wait;
                }
                self.doubt.get_or_insert(Doubt::Mode);
            }
            Some(Awaited::Change(_)) | None => {}
        }
        self.awaited = None;
        if !self.shows_run(&watch.screen, is_exclusive) {
            let is_doubted = self.has_escaped || self.doubt.is_some();
            let timeout = if is_doubted { KEY_TIMEOUT } else { ECHO_TIMEOUT };
            // The agent has answered the write with something else, and the person is waiting.
            let has_diverged = watch.screen.text != self.screen_before_write
                && watch.still_for(now).min(waited) >= DIVERGED_TIMEOUT;
            let is_lost = waited >= timeout || (has_diverged && !self.is_prompt);
            return if is_lost { Progress::NotTaken } else { Progress::Wait };
        }
        let needs_pause = |item: &Item| matches!(item, Item::Stroke(it) if matches!(it.role(), Some(Role::Enter | Role::Switch)));
        if self.items.front().is_some_and(needs_pause) && waited < ENTER_DELAY {
            return Progress::Wait;
        }
        // A starting agent may ignore a change of mode, and only on a still screen does that show.
        let is_switch =
            matches!(self.items.front(), Some(Item::Stroke(it)) if it.role() == Some(Role::Switch));
        if is_switch && (watch.screen.working || watch.still_for(now) < SWITCH_STILL) {
            let since = *self.unstill_since.get_or_insert(now);
            if now.since(since) < SWITCH_TIMEOUT {
                return Progress::Wait;
            }
            self.doubt.get_or_insert(Doubt::Mode);
        }
        self.unstill_since = None;
        if self.run.is_empty() {
            self.screen_before_run.clone_from(&watch.screen.text);
        }
        let progress = match self.items.pop_front() {
            None => Progress::Typed,
            Some(Item::Paste { bytes, text }) => self.write(bytes, &text, PASTE_GAP),
            Some(Item::Stroke(Stroke::Paste(text))) => {
                let bytes = format!("{PASTE_START}{}{PASTE_END}", text::plain_lines(&text));
                self.write(bytes, &text, PASTE_GAP)
            }
            Some(Item::Stroke(Stroke::Text(text))) => {
                let text = self.burst(text);
                self.write(text::plain(&text), &text, KEY_GAP)
            }
            Some(Item::Stroke(stroke)) => self.press(stroke, watch),
        };
        if matches!(progress, Progress::Act(_)) {
            self.written_at = Some(now);
            self.screen_before_write.clone_from(&watch.screen.text);
        }
        progress
    }

    fn write(&mut self, bytes: String, text: &str, gap: Duration) -> Progress {
        self.written.before += text;
        self.run += text;
        self.gap = gap;
        Progress::Act(Action::Write(bytes))
    }

    /// The next write of typed text. A sign may have a meaning of its own, and after Escape so may a
    /// letter. Those go alone, and only plain words go together.
    fn burst(&mut self, mut text: String) -> String {
        while text.len() <= LONGEST_BURST
            && let Some(Item::Stroke(Stroke::Text(next))) = self.items.front()
        {
            text += next;
            self.items.pop_front();
        }
        let is_plain = |letter: char| letter.is_alphanumeric() || " ,.-'".contains(letter);
        let mut letters = text.char_indices().enumerate();
        let is_solo = self.has_escaped || !text.starts_with(is_plain);
        let end = letters.find(|&(count, (_, letter))| {
            count > 0 && (is_solo || count >= LONGEST_BURST || !is_plain(letter))
        });
        if let Some((_, (at, _))) = end {
            self.items.push_front(Item::Stroke(Stroke::Text(text.split_off(at))));
        }
        text
    }

    fn press(&mut self, stroke: Stroke, watch: &Watch) -> Progress {
        let (Some(key), Stroke::Key(bytes)) = (stroke.key(), &stroke) else {
            return Progress::Wait;
        };
        let role = Role::of(key);
        let is_tab = key == Key::plain(Code::Tab);
        let is_at_mention = !self.is_prompt && self.written.is_at_mention();
        let doubt = match role {
            Role::Enter if is_at_mention => Some(Doubt::Completion),
            Role::Switch if is_tab && (is_at_mention || self.is_command()) => {
                Some(Doubt::Completion)
            }
            // Two in a row mean something else, if they come quickly enough.
            Role::Escape if self.has_escaped => Some(Doubt::Key),
            Role::History => Some(Doubt::History),
            Role::Unknown => Some(Doubt::Key),
            Role::Enter | Role::Switch | Role::Escape | Role::Edit(_) => None,
        };
        self.doubt = self.doubt.or(doubt);
        let is_skipped = match role {
            Role::Enter => return self.enter(watch),
            // At an empty composer, Ctrl-C is the way to quit.
            Role::Edit(Edit::Clear) => !watch.is_filled(),
            Role::Edit(_) | Role::History => false,
            // Codex submits at Tab.
            Role::Switch => is_tab && self.doubt.is_some(),
            Role::Escape | Role::Unknown => doubt.is_some(),
        };
        if is_skipped {
            return Progress::Wait;
        }
        self.written.push(&stroke);
        self.run.clear();
        self.has_escaped |= role == Role::Escape;
        self.gap = if role == Role::Escape { ESCAPE_GAP } else { KEY_GAP };
        self.awaited = (role == Role::Switch).then(|| Awaited::Change(watch.screen.text.clone()));
        Progress::Act(Action::Key(key, bytes.clone()))
    }

    fn enter(&mut self, watch: &Watch) -> Progress {
        if let Some(doubt) = self.doubt {
            return Progress::Withheld(doubt);
        }
        self.awaited = Some(Awaited::Turn { before: watch.screen.clone(), retries: 0 });
        Progress::Act(Action::Enter)
    }

    fn confirm_enter(&mut self, watch: &Watch, is_exclusive: bool, waited: Duration) -> Progress {
        let is_still_ours = watch.is_filled() && self.shows_run(&watch.screen, is_exclusive);
        // In a typed command, Enter may rightly have completed a word and no more.
        let may_repeat = self.is_prompt || !self.is_command();
        let Some(Awaited::Turn { before, retries }) = &mut self.awaited else {
            return Progress::Wait;
        };
        let screen = &watch.screen;
        let is_taken = match screen.composer {
            _ if screen.text.is_empty() => false,
            Composer::Unknown => screen.text != before.text,
            Composer::Absent | Composer::Empty => true,
            // After a backslash, for one, it breaks the line.
            Composer::Draft(_) | Composer::Unreadable => {
                !self.is_prompt
                    && self.written.before.ends_with('\\')
                    && screen.composer != before.composer
            }
        };
        let is_overdue = waited >= ENTER_RETRY * ((2 << *retries) - 1);
        if is_taken {
            Progress::Entered
        } else if waited >= ECHO_TIMEOUT {
            Progress::NotTaken
        } else if is_overdue && !may_repeat {
            Progress::Withheld(Doubt::Completion)
        } else if is_overdue && (is_still_ours || screen.composer == Composer::Unknown) {
            *retries += 1;
            Progress::Act(Action::Enter)
        } else {
            Progress::Wait
        }
    }

    /// Whether the composer shows the text since the last key. A prompt must be alone there.
    fn shows_run(&self, screen: &InputScreen, is_exclusive: bool) -> bool {
        let run = letters(&self.run);
        match &screen.composer {
            _ if self.run.is_empty() => true,
            Composer::Absent => false,
            // A sign on an empty line may only open the help.
            Composer::Empty => run.is_empty() && !self.is_prompt,
            Composer::Unreadable => true,
            Composer::Draft(shown) if self.is_prompt => is_exclusive || letters(shown) == run,
            Composer::Draft(shown) => letters(shown).contains(&run),
            Composer::Unknown if run.is_empty() => {
                let count = |text: &str| text.matches(self.run.trim()).count();
                self.run.trim().is_empty() || count(&screen.text) > count(&self.screen_before_run)
            }
            Composer::Unknown => {
                let end: String =
                    run.chars().skip(run.chars().count().saturating_sub(16)).collect();
                let count = |text: &str| letters(text).matches(&end).count();
                count(&screen.text) > count(&self.screen_before_run)
            }
        }
    }
}
