//! A rule that imports `agents`.

use hibernate_sdk::{Pane, Rule, Verdict, export};

#[derive(serde::Deserialize)]
struct Pushy;

impl Rule for Pushy {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        Verdict::keep_awake_if(pane.stop("a rule said so").is_err(), "it would not stop")
    }
}

export!(rule Pushy);
