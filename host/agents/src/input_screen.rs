//! Reads an agent's screen to tell whether it can take input.

use std::path::Path;

use hibernate_protocol::text::letters;
use hibernate_protocol::{AgentKind, screen};

use crate::composer::{self, Composer, Layout, Reading};
use crate::profile::{self, WorkSign};

/// How many of the screen's last lines a question or a sign of work is looked for in.
const LAST_LINES: usize = 12;
const QUESTION_HINTS: [&str; 8] = [
    "y/n",
    "(y)",
    "yes/no",
    "press enter",
    "enter to confirm",
    "enter to continue",
    "enter to select",
    "esc to cancel",
];
const EDITING_MODES: [&str; 3] = ["-- insert --", "vim: insert", "vim: normal"];
const WORK_HINTS: [&str; 2] = ["esc to interrupt", "esc interrupt"];

/// A screen, as far as it concerns the delivery of input.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct InputScreen {
    pub composer: Composer,
    /// The text with no styles, and no blanks at either end.
    pub text: String,
    /// The text without the composer and its status lines, in which a clock or a cost may tick.
    pub conversation: String,
    /// The screen looks like a question or a menu. That matters only where no composer is
    /// recognised.
    pub asks: bool,
    /// The composer is up before the conversation, which would replace a turn taken now.
    pub is_loading: bool,
    /// The screen shows a turn in progress.
    pub working: bool,
    /// The longest paste that the agent does not collapse.
    pub longest_paste: Option<usize>,
    /// The words in which it shows a vi mode.
    pub editing_mode: Option<String>,
}

impl InputScreen {
    /// Whether typed text goes to the composer, and not to a dialog.
    pub fn takes_text(&self) -> bool {
        match self.composer {
            Composer::Absent => false,
            Composer::Unknown => !self.asks && !self.text.is_empty(),
            Composer::Empty | Composer::Draft(_) | Composer::Unreadable => !self.is_loading,
        }
    }

    pub(crate) fn read(layout: Option<&Layout>, ansi: &str) -> Self {
        let text = screen::text_only(ansi).trim().to_owned();
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let last: Vec<_> = lines.rev().take(LAST_LINES).map(str::to_lowercase).collect();
        let shows = |hints: &[&str]| last.iter().any(|line| hints.iter().any(|h| line.contains(h)));
        let is_choice = |line: &String| {
            line.strip_prefix(['❯', '›', '>'])
                .is_some_and(|rest| rest.trim_start().starts_with("1."))
        };
        let Reading { composer, mut history, has_hint, shows_turn, shows_dialog, .. } =
            Reading::of(layout, ansi);
        if let Some(hint) = history.last_mut().filter(|_| has_hint) {
            hint.clear();
        }
        let is_framed = !matches!(composer, Composer::Absent | Composer::Unknown);
        let conversation = if is_framed { history.join("\n") } else { text.clone() };
        let loading = layout.and_then(|layout| layout.loading.as_ref());
        Self {
            composer,
            is_loading: loading.is_some_and(|loading| loading.0.is_match(&conversation)),
            conversation,
            asks: shows_dialog
                || shows(&QUESTION_HINTS)
                || last.iter().any(is_choice)
                || last.first().is_some_and(|line| line.ends_with(['?', ':'])),
            editing_mode: EDITING_MODES.into_iter().find(|mode| shows(&[mode])).map(Into::into),
            working: shows_turn || shows(&WORK_HINTS),
            longest_paste: layout.and_then(|layout| layout.paste),
            text,
        }
    }

    /// Whether the conversation has grown since `earlier`. A resize, or a notice that goes, only
    /// moves what was there.
    pub fn has_grown_since(&self, earlier: &Self) -> bool {
        const END: usize = 200;
        let now = letters(&self.conversation);
        let before = letters(&earlier.conversation);
        let end = &now[now.floor_char_boundary(now.len().saturating_sub(END))..];
        !before.contains(end) && (before.is_empty() || !now.ends_with(&before))
    }

    /// The terminal writes that put `text` in the composer, unsent. Send them 60 ms apart.
    pub fn insertion(&self, text: &str) -> Vec<String> {
        composer::insertion(self.longest_paste, text)
    }
}

/// Reads the screens of one kind of agent. A relay has this, and spares itself the other profiles.
#[derive(Debug)]
pub struct ScreenReader {
    layout: Option<Layout>,
    pub work_sign: WorkSign,
}

impl ScreenReader {
    /// A broken profile of the person's gives way to the bundled one, so that a wake still ends.
    pub fn load(profile_dir: &Path, kind: &AgentKind) -> Self {
        let profile = profile::load_one(profile_dir, kind);
        let (layout, work_sign) = profile.map(|it| (it.composer, it.work_sign)).unwrap_or_default();
        Self { layout, work_sign }
    }

    pub fn read(&self, ansi: &str) -> InputScreen {
        InputScreen::read(self.layout.as_ref(), ansi)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_told_from_a_splash_screen() {
        for question in
            ["Ok to proceed? (y)", "Passphrase: ", "Trust it?\n❯ 1. Yes\n  2. No", "[Y/n]"]
        {
            assert!(InputScreen::read(None, question).asks, "{question}");
        }
        for other in ["", "Loading plugins…", "Why?\nBecause.\n> \n? for shortcuts"] {
            assert!(!InputScreen::read(None, other).asks, "{other}");
        }
    }
}
