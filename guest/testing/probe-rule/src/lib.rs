//! Gives each verdict of 0.1.0, with no SDK in between, by the pane's directory.
#![cfg(target_family = "wasm")]

use exports::hibernate::policy::advice::{Guest, Pane, SettingsError, Verdict};

wit_bindgen::generate!({ path: "../../../wit", world: "rule" });

struct Probe;

impl Guest for Probe {
    fn configure(settings: String) -> Result<(), SettingsError> {
        let error = || SettingsError { key: Vec::new(), message: "it takes no settings".into() };
        (settings == "{}").then_some(()).ok_or_else(error)
    }

    fn judge(pane: Pane) -> Verdict {
        match pane.directory().as_str() {
            "/keep" => Verdict::KeepAwake("it is in /keep".into()),
            "/brief" => Verdict::IdleWindow(60_000),
            _ => Verdict::NoOpinion,
        }
    }
}

export!(Probe);
