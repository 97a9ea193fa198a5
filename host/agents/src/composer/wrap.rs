//! Joins the rows of a composer into the text that was typed.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Layout;

/// `room` is the width of a full first row.
pub fn join(layout: &Layout, rows: &[String], room: usize) -> String {
    let joint = if layout.cuts_words { after_cut } else { after_wrap };
    let outdent = if layout.flush { layout.indent() } else { 0 };
    let joints = rows.array_windows().enumerate().map(|(number, [row, next])| {
        joint(row, next, if number == 0 { room } else { room + outdent })
    });
    rows.iter().zip(joints.chain([""])).flat_map(|(row, joint)| [row, joint]).collect()
}

/// The separator that stood between two rows. If the next word would not have fitted, a line break
/// looks the same as a wrap, and is taken for one.
fn after_wrap(row: &str, next: &str, room: usize) -> &'static str {
    let last = row.rsplit(' ').next().unwrap_or_default();
    let first = next.split(' ').next().unwrap_or_default();
    let is_cut = row.width() + 1 >= room && last.width() + first.width() > room;
    let ends_mid_word = last.len() > 1 && last.ends_with(['-', '/']);
    if row.is_empty() || first.is_empty() || row.width() + 1 + first.width() < room {
        "\n"
    } else if is_cut || ends_mid_word {
        ""
    } else {
        " "
    }
}

/// The separator between rows that are cut at the edge. A blank in the last column does not show.
fn after_cut(row: &str, next: &str, room: usize) -> &'static str {
    let free = room.saturating_sub(row.width());
    match next.chars().next().and_then(UnicodeWidthChar::width) {
        Some(width) if width > free => "",
        Some(_) if free == 1 => " ",
        _ => "\n",
    }
}
