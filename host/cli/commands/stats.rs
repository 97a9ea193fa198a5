//! `stats`: what hibernation has saved and cost.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use hibernate_process::console;
use hibernate_protocol::control::Request;
use hibernate_protocol::units;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::output::say;
use herdr_hibernate::paths::Paths;
use herdr_hibernate::spawn;
use herdr_hibernate::stats::{Stats, Tally};

const MOST_REASONS: usize = 5;

pub fn run(paths: &Paths, json: bool) -> Result<()> {
    paths.check_session()?;
    if paths.herdr().is_running() {
        spawn::ensure(paths)?.act(&Request::SaveStats)?;
    }
    let stats = Stats::read(paths)?;
    let today = TimeZone::system().to_datetime(Timestamp::now()).date();
    let tallies @ [day, week, month] = &[1, 7, 30].map(|days| stats.over(days, today));
    if json {
        let all = json!({ "today": day, "last_7_days": week, "last_30_days": month });
        console::print(&format!("{all}\n"));
        return Ok(());
    }
    let line =
        |label: &str, [a, b, c]: [String; 3]| say(&format!("{label:26}{a:>10}{b:>10}{c:>10}"));
    let row =
        |label: &str, cell: &dyn Fn(&Tally) -> String| line(label, tallies.each_ref().map(cell));
    line("", ["today", "7 days", "30 days"].map(str::to_owned));
    row("GB-hours saved", &|it| format!("{:.1}", it.gigabyte_hours_saved));
    row("Most freed at once", &|it| units::size(it.peak_freed_bytes));
    row("Most in use at once", &|it| units::size(it.peak_in_use_bytes));
    row("Sleeps", &|it| it.sleeps.to_string());
    row("Wakes you waited for", &|it| it.waits.to_string());
    row("  on average", &|it| seconds(it.wait_total_ms.checked_div(it.waits)));
    row("  at most", &|it| seconds((it.waits > 0).then_some(it.wait_longest_ms)));

    let mut reasons: Vec<_> = month.awake_ms.iter().collect();
    reasons.sort_by_key(|&(_, time)| Reverse(time));
    if !reasons.is_empty() {
        say("Agents stayed awake for");
    }
    for (code, _) in reasons.into_iter().take(MOST_REASONS) {
        let time = |it: &Tally| Duration::from_millis(it.awake_ms.get(code).copied().unwrap_or(0));
        row(&format!("  {}", in_words(code)), &|it| units::span(time(it)));
    }
    Ok(())
}

fn seconds(milliseconds: Option<u64>) -> String {
    milliseconds.map_or("-".into(), |time| format!("{:.1}s", time as f64 / 1000.0))
}

/// Completes "stayed awake for".
fn in_words(code: &str) -> &str {
    match code {
        "not-due" => "their idle time",
        "on-screen" | "in-use" => "being in view",
        "pinned" => "a pin",
        "paused" => "a pause",
        "off" => "the config",
        "kept-by-rule" => "a rule",
        "broken-guest" => "a broken rule or policy",
        "working" => "a turn",
        "blocked" => "your answer",
        "unknown" => "an unknown state",
        "suspended" => "Ctrl-Z",
        "never-prompted" => "a first prompt",
        "no-integration" => "a missing integration",
        "uncertain-session" => "an uncertain session",
        "no-profile" => "a missing profile",
        "not-resumable" => "no way to resume",
        "background-work" => "background work",
        "timer" => "a timer",
        "draft" => "typed text",
        "cannot-save" => "a failing disk",
        newer => newer,
    }
}
