//! What a rule can do besides judging. Each returns data, and the host acts.
//!
//! The host sees only those that `export!` names, as in `export!(rule MyRule: Rows, WakeUp)`.

use crate::{Item, Pane, Rule, Target};

/// Rows in the right-click menus and the popup.
pub trait Rows: Rule {
    /// The rows for a menu that is opening.
    fn offer(&mut self, target: &Target) -> Vec<Item>;

    /// The person chose a row. The answer is shown to them.
    fn chosen(&mut self, id: &str, target: &Target) -> Option<String>;
}

/// A word in the sidebar.
pub trait BadgeWord: Rule {
    /// Asked about every pane. There is room for 12 cells.
    fn word(&mut self, pane: &Pane) -> Option<String>;
}

/// Wakes sleepers.
pub trait WakeUp: Rule {
    /// Asked about every pane. A sleeper is woken when it comes to have a reason.
    fn wanted(&mut self, pane: &Pane) -> Option<String>;
}

/// What a verdict rests on, for `herdr-hibernate explain`.
pub trait Facts: Rule {
    /// Names, each with its value.
    fn about(&mut self, pane: &Pane) -> Vec<(String, String)>;
}
