//! What the sleeper says.

use anyhow::Result;
use hibernate_protocol::{screen, units};
use jiff::tz::TimeZone;

use super::{Remark, Sleeper, Terminal};
use crate::record::{Input, Phase, Record};

impl Sleeper {
    pub(super) fn draw(&self, terminal: &Terminal) -> Result<()> {
        let record = &self.record;
        let by_hand = record.by_hand();
        let (headline, remark) = match (&self.remark, &record.phase) {
            (Remark::Asking(doubt), _) => ("Resume anyway? (y/n)".into(), format!("{doubt}\n")),
            (Remark::Declined(why), _) => (
                "Not resumed · press any key to try again".into(),
                format!("Not resumed: {why}\n{by_hand}\n"),
            ),
            (Remark::InputUnsaved, _) => {
                ("The disk is full · copy your input, then press any key".into(), String::new())
            }
            (_, Phase::Failed { error }) => {
                ("Resume failed · press Enter to try again".into(), format!("{error}\n{by_hand}\n"))
            }
            _ => (headline(record), String::new()),
        };
        let notes = remark + &held_input(record, &self.input());
        // Read for each drawing, so that it takes no memory in between.
        let last_screen = screen::styles_only(&self.store.screen(&record.id).unwrap_or_default());
        Ok(terminal.draw(&headline, &notes, &last_screen)?)
    }
}

fn headline(record: &Record) -> String {
    let Some(rest) = &record.rest else { return String::new() };
    let this_week = jiff::Timestamp::now().duration_since(rest.since).as_hours() < 6 * 24;
    let since = rest.since.to_zoned_datetime(TimeZone::system());
    let since = since.strftime(if this_week { "%a %H:%M" } else { "%-d %b %H:%M" });
    let freed = (rest.freed > 0).then(|| format!(" · {} freed", units::size(rest.freed)));
    format!("Hibernated {since}{} · press any key", freed.unwrap_or_default())
}

/// All input that has not reached the agent, a line for each piece.
pub fn held_input(record: &Record, received: &Input) -> String {
    let mail = &record.mail;
    let kept = mail.kept.iter().map(|text| format!("Kept, not to be sent: {text}\n"));
    let waiting = mail.waiting.texts().chain(received.texts());
    kept.chain(waiting.map(|text| format!("Kept for its return: {text}\n"))).collect()
}
