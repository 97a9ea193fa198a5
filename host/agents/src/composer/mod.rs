//! Finds the box in which a prompt is typed, reads a draft from it, and puts one back.

mod frame;
mod paste;
#[cfg(test)]
mod tests;
mod wrap;

use serde::Deserialize;

use self::frame::Frame;
pub use self::paste::insertion;
use crate::pattern::{Pattern, shows};
use crate::screen;

const HINT_INDENT: &str = "            ";

/// The content of an agent's composer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Composer {
    /// The agent is still starting, or shows a dialog.
    #[default]
    Absent,
    Empty,
    Draft(String),
    /// The composer holds something that the screen does not show exactly.
    Unreadable,
    /// The profile cannot tell.
    Unknown,
}

impl Composer {
    /// The composer's state in words, with nothing of a draft but the length.
    pub fn describe(&self) -> String {
        match self {
            Self::Absent => "not on screen".into(),
            Self::Empty => "empty".into(),
            Self::Draft(draft) => format!("a draft of {} characters", draft.chars().count()),
            Self::Unreadable => "a draft that is not all on screen".into(),
            Self::Unknown => "not described by its profile".into(),
        }
    }
}

/// `[composer]` in a profile.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    frame: Frame,
    /// The mark before the first line of a draft, and the marks that may stand there instead.
    #[serde(default)]
    marker: String,
    #[serde(default)]
    other_markers: Vec<String>,
    /// Later lines start at the left edge, and not under the first.
    #[serde(default)]
    flush: bool,
    /// The share of the frame's width that it uses, and the columns that it leaves free of that.
    percent: Option<usize>,
    margin: Option<usize>,
    /// A long line is cut at the edge, even inside a word.
    #[serde(default)]
    cuts_words: bool,
    /// How many lines above the frame are status lines.
    #[serde(default)]
    status_above: usize,
    /// With this many lines, a draft may have scrolled with nothing to show it.
    lines: Option<usize>,
    /// A longer paste is collapsed.
    pub paste: Option<usize>,
    /// The whole text of an empty composer, where its style does not tell it from a draft.
    placeholder: Option<Pattern>,
    /// In a status line: this frame is the composer, and not an earlier prompt.
    status: Option<Pattern>,
    /// On the screen: the composer does not have the keyboard.
    dialog: Option<Pattern>,
    /// All the text above the composer: a resumed conversation has yet to be loaded.
    pub loading: Option<Pattern>,
    /// In or next to the composer: a part of the draft is not shown.
    hidden: Option<Pattern>,
    /// In or next to the composer: a turn is running.
    working: Option<Pattern>,
    /// Next to the composer: work goes on in the background.
    background: Option<Pattern>,
    /// Next to the composer: a loop or a wake-up is pending.
    timer: Option<Pattern>,
}

/// The parts of a screen.
#[derive(Debug, Default)]
pub struct Reading {
    pub composer: Composer,
    /// The profile's sign of a dialog is on screen.
    pub shows_dialog: bool,
    pub shows_turn: bool,
    pub shows_background_work: bool,
    pub shows_timer: bool,
    /// The lines above the composer and its status lines.
    pub history: Vec<String>,
    /// The last of them stands at the right edge, where hints come and go.
    pub has_hint: bool,
    /// The status lines under the draft.
    pub footer: Vec<String>,
    /// The status lines, and any notice just above the composer, as one line.
    pub status: String,
    /// The frame, and the status lines on both sides. No part of the conversation is in them.
    pub labels: Vec<String>,
}

impl Reading {
    pub fn of(layout: Option<&Layout>, ansi: &str) -> Self {
        match layout {
            Some(layout) => {
                Self::read(layout, ansi).unwrap_or_else(|| Self::unframed(layout, ansi))
            }
            None => Self { composer: Composer::Unknown, ..Self::default() },
        }
    }

    /// A screen with no composer. Its last lines stand in for the status lines.
    fn unframed(layout: &Layout, ansi: &str) -> Self {
        const STATUS_LINES: usize = 4;
        let text = hibernate_protocol::screen::text_only(ansi);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let mut history: Vec<_> = lines.map(str::to_owned).collect();
        let shows_dialog = shows(&layout.dialog, &history);
        let footer = history.split_off(history.len().saturating_sub(STATUS_LINES));
        Self {
            composer: Composer::Absent,
            shows_dialog,
            shows_turn: false,
            shows_background_work: shows(&layout.background, &footer),
            shows_timer: shows(&layout.timer, &footer),
            status: footer.join(" "),
            labels: Vec::new(),
            has_hint: false,
            history,
            footer,
        }
    }

    /// `None` if there is no composer that has the keyboard.
    fn read(layout: &Layout, ansi: &str) -> Option<Self> {
        let lines = screen::parse(ansi);
        let found = frame::find(layout, &lines)?;
        let above = found.top.checked_sub(layout.status_above + 1).and_then(|at| lines.get(at));
        let has_hint = above.is_some_and(|line| line.text.starts_with(HINT_INDENT));
        let lines: Vec<_> = lines.iter().map(|line| line.text.trim().to_owned()).collect();
        let (history, around) = lines.split_at(found.top.saturating_sub(layout.status_above));
        let labels = [&lines[history.len()..=found.top], &lines[found.end..]].concat();
        let lacks_status = layout.status.is_some() && !shows(&layout.status, &labels);
        if lacks_status || shows(&layout.dialog, &lines) {
            return None;
        }
        let notice = history.iter().rposition(|line| !line.is_empty());
        let notice = notice.filter(|at| at + 3 >= found.top).map_or(&[][..], |at| &history[at..]);
        let is_in = |pattern| shows(pattern, notice) || shows(pattern, around);
        let is_beside = |pattern| shows(pattern, notice) || shows(pattern, &labels);

        let draft = wrap::join(layout, &found.rows, found.room);
        let may_have_scrolled = layout.lines.is_some_and(|most| found.rows.len() >= most);
        let composer = if found.is_special || may_have_scrolled || is_in(&layout.hidden) {
            Composer::Unreadable
        } else if draft.trim().is_empty() || shows(&layout.placeholder, &[draft.trim().into()]) {
            Composer::Empty
        } else {
            Composer::Draft(draft)
        };
        let below = lines.get(found.end + 1..).unwrap_or_default();
        Some(Self {
            composer,
            shows_dialog: false,
            shows_turn: is_in(&layout.working),
            shows_background_work: is_beside(&layout.background),
            shows_timer: is_beside(&layout.timer),
            history: history.to_vec(),
            has_hint,
            footer: found.status.into_iter().chain(below.iter().cloned()).collect(),
            status: [notice, below].concat().join(" "),
            labels,
        })
    }
}
