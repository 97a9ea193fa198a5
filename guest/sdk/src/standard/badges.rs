use crate::{Pane, State};

/// What herdr's sidebar has room for.
const CELLS: usize = 22;

/// Such as `💤 claude · 612 MB`, with ` ●` after it for an unread result. The name is cut to fit.
pub fn badge(pane: &Pane) -> Option<String> {
    let (icon, detail) = match pane.state() {
        State::Asleep => match pane.memory() {
            // After a restart it may never have been measured.
            freed if freed.0 == 0 => ('💤', "asleep".to_owned()),
            freed => ('💤', freed.to_string()),
        },
        State::Waking => ('⏳', "waking".to_owned()),
        State::Failed => ('⚠', "failed".to_owned()),
        State::Awake if pane.stops_when_done() => ('🌙', "when done".to_owned()),
        State::Awake if pane.pinned() => ('📌', "pinned".to_owned()),
        State::Awake | State::Stopping | State::Unknown => return None,
    };
    // herdr itself shows that an awake agent has a result.
    let unread = if pane.unread() && pane.state() != State::Awake { " ●" } else { "" };
    let room = CELLS.saturating_sub("## ".len() + " . ".len() + detail.len() + width(unread));
    Some(format!("{icon} {} · {detail}{unread}", cut(pane.label(), room)))
}

/// A close guess, which spares every guest Unicode's tables: CJK and emoji take two cells.
fn width(text: &str) -> usize {
    text.chars().map(|c| if c >= '\u{2e80}' { 2 } else { 1 }).sum()
}

fn cut(mut text: String, cells: usize) -> String {
    if width(&text) > cells {
        while width(&text) >= cells && text.pop().is_some() {}
        text.push('…');
    }
    text
}
