//! An agent's own cron fires only while it runs, so it must be awake by then.

use std::time::{Duration, SystemTime};

use hibernate_protocol::Refusal;
use jiff::{SignedDuration, Timestamp};

use crate::lifecycle::Life;
use crate::record::Phase;

/// An agent sleeping on a cron is woken this long before it is due.
const LEAD: Duration = Duration::from_secs(60);

pub fn refusal(due: SystemTime, may_sleep: bool) -> Option<Refusal> {
    let left = due.duration_since(SystemTime::now()).unwrap_or_default();
    match may_sleep {
        false => Some(Refusal::Timer("a cron; `[host] sleep_with_cron` would let it sleep".into())),
        true => (left < LEAD + LEAD / 10).then(|| Refusal::Timer("a cron is due".into())),
    }
}

/// How long until a sleeping agent must be started for its cron.
pub fn until_wake(life: &Life) -> Option<Duration> {
    let untried = !life.is_wanted() && life.setback().is_none();
    let record = life.record();
    let due = record.rest.as_ref()?.cron.filter(|_| record.phase == Phase::Asleep && untried)?;
    let left = Timestamp::now().duration_until(due).max(SignedDuration::ZERO);
    Some(left.unsigned_abs().saturating_sub(LEAD))
}
