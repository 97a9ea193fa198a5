//! Whether an agent has a draft, from what its screen shows and what is known to have been typed.

use hibernate_protocol::Refusal;
use hibernate_protocol::text::letters;
use jiff::Timestamp;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::composer::Composer;

/// The person's input since the agent's last turn began, as far as it is known.
#[derive(Debug, Clone, Copy, Default)]
pub struct Keys {
    /// A key may have been pressed.
    pub any: bool,
    /// A command such as `/permissions` may have been among it.
    pub has_command: bool,
    /// A relay has seen all of it. If not, the fields below are not known.
    pub are_counted: bool,
    /// Text has been typed or pasted since the last Enter.
    pub has_text: bool,
    /// Earlier text may have been put aside by a key, for the agent to bring back.
    pub has_stash: bool,
    /// The longest paste since the last Enter.
    pub paste: Option<Fingerprint>,
    pub last_at: Option<Timestamp>,
}

impl Keys {
    /// The keys since the last turn's start by the agent's own files, as herdr misses short turns.
    pub fn since(self, turn_began: Option<Timestamp>) -> Self {
        let is_before_turn = self.last_at.zip(turn_began).is_some_and(|(key, turn)| key <= turn);
        if is_before_turn && !self.has_text {
            Self { any: false, has_command: false, ..self }
        } else {
            self
        }
    }
}

/// Enough of a text to know it again, and too little to read it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub length: usize,
    hash: u32,
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        Self::of_letters(letters(text).as_bytes())
    }

    /// The hash must be the same in every release, as a relay outlives an upgrade.
    fn of_letters(letters: &[u8]) -> Self {
        let step = |hash: u32, &byte| hash.wrapping_mul(131).wrapping_add(u32::from(byte));
        Self { length: letters.len(), hash: letters.iter().fold(0, step) }
    }

    fn is_in(self, text: &str) -> bool {
        let letters = letters(text);
        self.length == 0
            || letters.as_bytes().windows(self.length).any(|it| Self::of_letters(it) == self)
    }
}

/// The draft to put back at a wake. `composer` is not `Absent`.
pub fn read(composer: &Composer, keys: Keys) -> Result<Option<String>, Refusal> {
    let hidden = || {
        Refusal::Draft("its draft is not all on screen as it was typed; send it or clear it".into())
    };
    match composer {
        Composer::Empty => Ok(None),
        Composer::Unreadable => Err(hidden()),
        // Nobody typed it, so it is a hint or a marker.
        Composer::Draft(_) if keys.are_counted && !keys.any && !keys.has_stash => Ok(None),
        // A key may have called it up, with parts that the screen does not show.
        Composer::Draft(_) if keys.are_counted && !keys.has_text && !keys.has_stash => {
            Err(Refusal::Draft(
                "its composer shows text that was not typed there; send it or clear it".into(),
            ))
        }
        Composer::Draft(text) if keys.paste.is_some_and(|paste| !paste.is_in(text)) => {
            Err(hidden())
        }
        Composer::Draft(text) if !keys.are_counted && has_placeholder(text) => Err(hidden()),
        Composer::Draft(text) => Ok(Some(text.clone())),
        Composer::Absent | Composer::Unknown if keys.any || keys.has_stash => Err(Refusal::Draft(
            "this agent's drafts cannot be read, so it stays awake until its next turn".into(),
        )),
        Composer::Absent | Composer::Unknown => Ok(None),
    }
}

/// Whether the text has the shape in which agents show a collapsed paste, whatever its words.
fn has_placeholder(text: &str) -> bool {
    Regex::new(r"\[[A-Za-z]{2}[^\]]* [#~+]?\d[^\]]*\]").is_ok_and(|shape| shape.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(shown: &str, keys: Keys) -> Option<Option<String>> {
        read(&Composer::Draft(shown.into()), keys).ok()
    }

    #[test]
    fn a_draft_counts_only_if_it_agrees_with_what_was_typed() {
        let untouched = Keys { are_counted: true, ..Keys::default() };
        let pasted = |text| Keys {
            any: true,
            has_text: true,
            paste: Some(Fingerprint::of(text)),
            ..untouched
        };
        assert_eq!(kept("» try something", untouched), Some(None));
        assert_eq!(
            kept("stashed", Keys { has_stash: true, ..untouched }),
            Some(Some("stashed".into()))
        );
        assert_eq!(
            kept("see a\nlong log", pasted("a long\tlog")),
            Some(Some("see a\nlong log".into()))
        );
        assert_eq!(kept("see ⟨folded⟩", pasted("a long log")), None);
    }

    #[test]
    fn with_no_relay_a_placeholder_is_known_by_its_shape() {
        assert_eq!(kept("[Pasted Snippet 1999 chars]", Keys::default()), None);
        assert!(kept("fix items[3] and [this]", Keys::default()).is_some());
    }
}
