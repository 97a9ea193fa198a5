//! The ways from a menu to the dashboard, and the dashboard's search.

use std::thread;
use std::time::Duration;

use hibernate_protocol::control::{MenuItem, Reply};
use serde_json::json;

use crate::conversation::{self, Job};
use crate::paths::Paths;

/// The variable with which the dashboard starts on a search.
pub const QUERY: &str = "HIBERNATE_QUERY";
/// How long the menu from which the dashboard was chosen may take to close.
const MENU_CLOSES: Duration = Duration::from_secs(5);

pub fn menu_items(parked_tabs: usize) -> impl Iterator<Item = MenuItem> {
    let item =
        |id: &str, title| MenuItem { id: id.to_owned(), title, enabled: true, panes: Vec::new() };
    let parked =
        (parked_tabs > 0).then(|| item(MenuItem::PARKED, format!("Parked tabs ({parked_tabs})")));
    parked.into_iter().chain([item(MenuItem::DASHBOARD, "Dashboard".to_owned())])
}

pub fn open_dashboard(paths: &Paths, query: &'static str) {
    let herdr = paths.herdr();
    let open = move || {
        if let Err(error) = herdr.open_popup("dashboard", json!({ QUERY: query }), MENU_CLOSES) {
            tracing::warn!(%error, "the dashboard was not opened");
        }
    };
    let _ = thread::Builder::new().spawn(open);
}

pub async fn search(paths: Paths, words: String) -> Reply {
    let mut child =
        tokio::process::Command::from(conversation::command(&paths, Job::Search(&words)));
    let printed = child.kill_on_drop(true).output().await;
    let matches = printed.ok().and_then(|output| serde_json::from_slice(&output.stdout).ok());
    matches
        .map_or_else(|| Reply::Error("the conversations were not searched".into()), Reply::Matches)
}
