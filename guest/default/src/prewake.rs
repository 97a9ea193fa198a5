//! Starts an agent while the pointer rests on it, and puts it back if the person does not come.

use std::collections::BTreeMap;
use std::time::Duration;

use hibernate_sdk::{Activity, Instant, Pane, State, Target, host};

/// A pointer that wanders along the tab bar must not start everything.
const AT_ONCE: usize = 3;

#[derive(Default)]
pub struct Prewake {
    /// The panes started on a guess, and when.
    guesses: BTreeMap<String, Instant>,
}

impl Prewake {
    pub fn start(&mut self, target: &Target) {
        let mut panes = Pane::within(target);
        // A click on a workspace shows the tab that was seen last.
        let tab = panes.iter().max_by_key(|pane| pane.last_seen()).map(Pane::tab);
        panes.retain(|p| Some(p.tab()) == tab && p.state() == State::Asleep && !p.on_screen());
        for pane in panes {
            if self.guesses.len() < AT_ONCE && pane.start().is_ok() {
                self.guesses.insert(pane.id(), Instant::now());
            }
        }
    }

    pub fn put_back(&mut self, panes: &[Pane], patience: Duration) {
        if self.guesses.is_empty() {
            return;
        }
        let guesses = std::mem::take(&mut self.guesses);
        for pane in panes {
            let Some(&started) = guesses.get(&pane.id()) else { continue };
            let in_use = pane.last_seen() >= started || pane.pinned();
            let still_a_guess = match pane.state() {
                _ if in_use => false,
                State::Waking => true,
                State::Awake if pane.activity() == Activity::Working => false,
                State::Awake if pane.state_since().elapsed() < patience => {
                    host::call_at(pane.state_since() + patience);
                    true
                }
                State::Awake => pane.stop("it was woken early, and nobody came").is_err(),
                _ => false,
            };
            if still_a_guess {
                self.guesses.insert(pane.id(), started);
            }
        }
    }
}
