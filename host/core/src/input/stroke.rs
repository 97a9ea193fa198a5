//! Held input in the form in which it is replayed, and how sure its effect is.

use hibernate_terminal::{Code, Event, Key, Modifiers, Token};
use serde::{Deserialize, Serialize};

const NONE: Modifiers = Modifiers::empty();

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stroke {
    /// Characters that were typed.
    Text(String),
    Paste(String),
    /// The bytes of any other key.
    Key(String),
}

/// A key's effect in the agents' composers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Enter,
    /// The key acts on the text and the cursor alone, which a wake brings back.
    Edit(Edit),
    /// Tab or Shift+Tab: it changes the mode, or completes a word.
    Switch,
    Escape,
    History,
    /// The key may rest on something that a resume loses, such as the text that was last cut.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    LineBreak,
    Left,
    Right,
    WordLeft,
    WordRight,
    Home,
    End,
    Backspace,
    Delete,
    EraseWord,
    EraseNextWord,
    EraseToStart,
    EraseToEnd,
    Clear,
}

/// Why it is not sure that held keys did what they would have done in the awake agent.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("a key in it may not do what it did before the sleep")]
    Key,
    #[error("the history may have changed during the sleep")]
    History,
    #[error("a word in it may have been meant for completion")]
    Completion,
    #[error("its change of mode did not show")]
    Mode,
    #[error("the cursor or the editing mode may have been another before the sleep")]
    Editor,
    #[error("a dialog opened while it was typed")]
    Dialog,
    #[error("it may have been meant for the question about a password")]
    Secret,
}

impl Stroke {
    /// `None` for an event that is no input, such as a focus report.
    pub fn of(event: &Event) -> Option<Self> {
        Some(match &event.token {
            Token::Key(Key::ENTER) => Self::enter(),
            Token::Key(key) => match key.text() {
                Some(letter) => Self::Text(letter.into()),
                None => Self::Key(String::from_utf8_lossy(&event.bytes).into_owned()),
            },
            Token::Paste(text) => Self::Paste(text.clone()),
            Token::Focus(_) | Token::Mouse(_) | Token::Gesture | Token::Reply => return None,
        })
    }

    pub fn enter() -> Self {
        Self::Key("\r".into())
    }

    pub fn key(&self) -> Option<Key> {
        let Self::Key(bytes) = self else { return None };
        match Token::first(bytes.as_bytes()) {
            Some((Token::Key(key), _)) => Some(key),
            _ => Some(Key::plain(Code::Other)),
        }
    }

    /// `None` for text.
    pub fn role(&self) -> Option<Role> {
        self.key().map(Role::of)
    }

    pub fn is_enter(&self) -> bool {
        self.role() == Some(Role::Enter)
    }

    /// Whether its effect on a line is the same in every agent.
    pub fn is_plain(&self) -> bool {
        matches!(self.role(), None | Some(Role::Enter | Role::Edit(Edit::Backspace)))
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

impl Role {
    /// Whether it may take the cursor off the end of the text.
    pub fn moves_back(self) -> bool {
        matches!(self, Self::Edit(Edit::Left | Edit::WordLeft | Edit::Home) | Self::History)
    }

    pub fn of(key: Key) -> Self {
        const ALT: Modifiers = Modifiers::ALT;
        const CONTROL: Modifiers = Modifiers::CONTROL;
        const SHIFT: Modifiers = Modifiers::SHIFT;
        Self::Edit(match (key.code, key.modifiers) {
            (Code::Enter, NONE) => return Self::Enter,
            (Code::Tab, NONE | SHIFT) => return Self::Switch,
            (Code::Escape, NONE) => return Self::Escape,
            (Code::Up | Code::Down, NONE) => return Self::History,
            (Code::Enter, SHIFT | ALT) | (Code::Char('j'), CONTROL) => Edit::LineBreak,
            (Code::Left, NONE) | (Code::Char('b'), CONTROL) => Edit::Left,
            (Code::Right, NONE) | (Code::Char('f'), CONTROL) => Edit::Right,
            (Code::Left, ALT | CONTROL) | (Code::Char('b'), ALT) => Edit::WordLeft,
            (Code::Right, ALT | CONTROL) | (Code::Char('f'), ALT) => Edit::WordRight,
            (Code::Home, NONE) | (Code::Char('a'), CONTROL) => Edit::Home,
            (Code::End, NONE) | (Code::Char('e'), CONTROL) => Edit::End,
            (Code::Backspace, NONE | SHIFT) => Edit::Backspace,
            (Code::Delete, NONE) => Edit::Delete,
            (Code::Backspace, ALT | CONTROL) | (Code::Char('w'), CONTROL) => Edit::EraseWord,
            (Code::Char('d'), ALT) => Edit::EraseNextWord,
            (Code::Char('u'), CONTROL) => Edit::EraseToStart,
            (Code::Char('k'), CONTROL) => Edit::EraseToEnd,
            (Code::Char('c'), CONTROL) => Edit::Clear,
            _ => return Self::Unknown,
        })
    }
}
