//! What an expression can name. `variables.txt` describes each for people.

use std::time::Duration;

use cel::Value;
use hibernate_sdk::host::{self, local_time};
use hibernate_sdk::{Instant, Pane, Size};

use self::Variable::{Clock, Flag, List, Number, Text};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub enum Variable {
    Text(fn(&Pane) -> Option<String>),
    List(fn(&Pane) -> Vec<String>),
    Flag(fn(&Pane) -> bool),
    Number(fn(&Pane) -> i64),
    /// A number that changes by itself, at each multiple of this time on the clock.
    Clock(Duration, fn(&Pane) -> i64),
}

pub const ALL: [(&str, Variable); 22] = [
    ("agent", Text(|pane| Some(pane.agent()))),
    ("name", Text(Pane::name)),
    ("title", Text(Pane::title)),
    ("directory", Text(|pane| Some(pane.directory()))),
    ("branch", Text(Pane::branch)),
    ("mode", Text(Pane::permission_mode)),
    ("model", Text(Pane::model)),
    ("tab", Text(|pane| Some(pane.tab_label()))),
    ("workspace", Text(|pane| Some(pane.workspace_label()))),
    ("marks", List(Pane::marks)),
    ("unread", Flag(Pane::unread)),
    ("memory_mb", Number(|pane| megabytes(pane.memory()))),
    ("idle_minutes", Clock(MINUTE, |pane| pane.unused_since().map_or(0, |t| minutes(t.elapsed())))),
    ("minutes_since_turn", Clock(MINUTE, |pane| minutes(since_turn(pane)))),
    ("home", Text(|_| Some(host::home_directory()?.trim_end_matches('/').to_owned()))),
    ("on_battery", Flag(|_| host::on_battery() == Some(true))),
    ("available_mb", Number(|_| host::available_memory().map_or(-1, megabytes))),
    ("hour", Clock(HOUR, |_| local_time().hour.into())),
    ("minute", Clock(MINUTE, |_| local_time().minute.into())),
    // A day may be shorter than 24 hours, so these are looked at each hour too.
    ("weekday", Clock(HOUR, |_| local_time().weekday.into())),
    ("day", Clock(HOUR, |_| local_time().day.into())),
    ("month", Clock(HOUR, |_| local_time().month.into())),
];

impl Variable {
    pub fn named(name: &str) -> Option<Self> {
        ALL.iter().find(|(known, _)| *known == name).map(|&(_, variable)| variable)
    }

    /// A clock also asks the host to call again, since the answer may change with it.
    pub fn read(self, pane: &Pane) -> Value {
        match self {
            Text(read) => read(pane).unwrap_or_default().into(),
            List(read) => read(pane).into(),
            Flag(read) => read(pane).into(),
            Number(read) => read(pane).into(),
            Clock(period, read) => {
                host::call_at(next_multiple(period));
                read(pane).into()
            }
        }
    }

    /// Its value, as an expression would have it.
    pub fn show(self, pane: &Pane) -> String {
        match self {
            Text(read) => format!("{:?}", read(pane).unwrap_or_default()),
            List(read) => format!("{:?}", read(pane)),
            Flag(read) => read(pane).to_string(),
            Number(read) | Clock(_, read) => read(pane).to_string(),
        }
    }

    /// A value of its type, with which an expression is tried before any pane is known.
    pub fn sample(self) -> Value {
        match self {
            Text(_) => "a".into(),
            List(_) => vec!["a"].into(),
            Flag(_) => true.into(),
            Number(_) | Clock(..) => 1_i64.into(),
        }
    }
}

fn next_multiple(period: Duration) -> Instant {
    let time = local_time();
    let past = (u64::from(time.minute) * 60 + u64::from(time.second)) % period.as_secs();
    Instant::now() + (period - Duration::from_secs(past))
}

fn megabytes(Size(bytes): Size) -> i64 {
    (bytes / 1_000_000).cast_signed()
}

fn minutes(span: Duration) -> i64 {
    (span.as_secs() / MINUTE.as_secs()).cast_signed()
}

fn since_turn(pane: &Pane) -> Duration {
    match pane.last_turn() {
        Some(ended) => Duration::from_millis(host::unix_time().saturating_sub(ended)),
        None => pane.state_since().elapsed(),
    }
}
