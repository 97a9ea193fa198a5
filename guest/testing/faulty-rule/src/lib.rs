//! Faults on a pane in `/fault`, or on any pane if `always` is set.

use hibernate_sdk::{Pane, Rule, Verdict, export};

#[derive(serde::Deserialize)]
struct Faulty {
    #[serde(default)]
    always: bool,
}

impl Rule for Faulty {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        assert!(!self.always && pane.directory() != "/fault", "this rule is out of order");
        Verdict::NoOpinion
    }
}

export!(rule Faulty);
