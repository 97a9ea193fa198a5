//! Finds the box in which a prompt is typed, reads a draft from it, and puts one back.

use hibernate_protocol::text::plain_lines;
use regex_lite::Regex;
use serde::Deserialize;
use unicode_width::UnicodeWidthStr;

use crate::screen::{self, Cell, Line};

/// What an agent's composer holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Composer {
    /// The agent is still starting, or shows a dialog.
    #[default]
    Absent,
    Empty,
    Draft(String),
    /// It holds something that the screen does not show exactly.
    Unreadable,
    /// The profile cannot tell.
    Unknown,
}

/// `[composer]` in a profile.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    frame: Frame,
    /// What stands before the first line of a draft, between rules.
    #[serde(default)]
    marker: String,
    /// With this many lines, a draft may have scrolled with nothing to show it.
    lines: Option<usize>,
    /// A longer paste is collapsed.
    pub paste: Option<usize>,
    /// On the screen: the composer does not have the keyboard.
    dialog: Option<Pattern>,
    /// In or next to the composer: a part of the draft is not shown.
    hidden: Option<Pattern>,
    /// Next to the composer: work goes on in the background.
    background: Option<Pattern>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Frame {
    /// Between two lines of `─`.
    Rules,
    /// Right of a bar of `┃` that ends in `╹▀`, above a status line.
    Bar,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

fn shows(pattern: &Option<Pattern>, lines: &[Line]) -> bool {
    let Some(Pattern(pattern)) = pattern else { return false };
    lines.iter().any(|line| pattern.is_match(line.text.trim()))
}

/// What a screen says.
#[derive(Debug)]
pub struct Reading {
    pub composer: Composer,
    pub shows_background_work: bool,
    /// The lines above the composer.
    pub history: Vec<String>,
    /// The status lines under the draft.
    pub footer: Vec<String>,
    /// Those, and any notice just above the composer, as one line.
    pub status: String,
}

/// A composer, as found on a screen.
struct Found {
    /// The lines of the frame's top and bottom.
    top: usize,
    bottom: usize,
    /// What was typed on each line, with hints taken out.
    rows: Vec<String>,
    /// The columns that a line has before it wraps.
    room: usize,
    /// In a mode or a style that pasting text would not bring back.
    is_special: bool,
    status: Option<String>,
}

impl Reading {
    fn without(composer: Composer) -> Self {
        let (shows_background_work, history, footer, status) = Default::default();
        Self { composer, shows_background_work, history, footer, status }
    }

    pub fn of(layout: Option<&Layout>, ansi: &str) -> Self {
        let Some(layout) = layout else { return Self::without(Composer::Unknown) };
        let lines = screen::parse(ansi);
        let found = match layout.frame {
            Frame::Rules => between_rules(&lines, &layout.marker),
            Frame::Bar => beside_bar(&lines),
        };
        let Some(found) = found.filter(|_| !shows(&layout.dialog, &lines)) else {
            return Self::without(Composer::Absent);
        };
        let (above, below) = (&lines[..found.top], &lines[found.bottom + 1..]);
        let notice = above.iter().rposition(|line| !line.text.trim().is_empty());
        let notice = notice.filter(|at| at + 3 >= found.top).unwrap_or(found.top);

        let draft = unwrap_rows(&found.rows, found.room);
        let composer = if found.is_special
            || shows(&layout.hidden, &lines[notice..])
            || layout.lines.is_some_and(|most| found.rows.len() >= most)
        {
            Composer::Unreadable
        } else if draft.trim().is_empty() {
            Composer::Empty
        } else {
            Composer::Draft(draft)
        };
        let texts = |lines: &[Line]| lines.iter().map(|line| line.text.trim().to_owned()).collect();
        let (history, footer): (Vec<_>, Vec<_>) = (texts(above), texts(below));
        Self {
            composer,
            shows_background_work: shows(&layout.background, &above[notice..])
                || shows(&layout.background, below),
            status: [&history[notice..], &footer].concat().join(" "),
            history,
            footer: found.status.into_iter().chain(footer).collect(),
        }
    }
}

fn unwrap_rows(rows: &[String], room: usize) -> String {
    let joints = rows.array_windows().map(|[row, next]| joint(row, next, room));
    rows.iter().zip(joints.chain([""])).flat_map(|(row, joint)| [row, joint]).collect()
}

/// What stood between two rows. If the next word would not have fitted, a line break looks the same
/// as a wrap, and is taken for one.
fn joint(row: &str, next: &str, room: usize) -> &'static str {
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

/// Trailing blanks are padding, unless a drawn cursor stands after them.
fn typed(cells: &[Cell]) -> String {
    let is_drawn = |cell: &Cell| cell.letter != ' ' || cell.style.inverse;
    let mut cells = &cells[..cells.iter().rposition(is_drawn).map_or(0, |last| last + 1)];
    if let Some((last, rest)) = cells.split_last() {
        cells = if last.letter == ' ' { rest } else { cells };
    }
    screen::text(cells)
}

fn between_rules(lines: &[Line], marker: &str) -> Option<Found> {
    let is_rule = |line: &Line| line.text.starts_with("──");
    let bottom = lines.iter().rposition(is_rule)?;
    let is_indented = |line: &Line| line.text.chars().take(2).all(|letter| letter == ' ');
    // A session's name is written in the top rule, and may leave little of it.
    let is_named_rule = |line: &Line| {
        line.text.starts_with([' ', '─'])
            && !is_indented(line)
            && line.text.trim_end().ends_with(" ─")
    };
    let top = lines[..bottom].iter().rposition(|line| is_rule(line) || is_named_rule(line))?;
    let (first, others) = lines[top + 1..bottom].split_first()?;
    // Between the same rules, `!` takes a shell command. A draft can scroll its marker away.
    let is_special = first.text.starts_with('!') || lines[top].text.contains('↑');
    if !(is_special || first.text.starts_with(marker)) || !others.iter().all(is_indented) {
        return None;
    }
    let indent = marker.width() + usize::from(!marker.is_empty());
    let row = |line: &Line| {
        let mut cells = line.between(indent, usize::MAX);
        // A suggestion is dim, but for its first letter if the cursor is drawn on that.
        if let Some(hint) = cells.iter().position(|cell| cell.style.dim && cell.letter != ' ') {
            let cursor = cells[..hint].iter().rposition(|cell| !cell.style.dim);
            cells.truncate(cursor.filter(|&at| cells[at].style.inverse).unwrap_or(hint));
        }
        typed(&cells)
    };
    let rows = lines[top + 1..bottom].iter().map(row).collect();
    let room = lines[bottom].width.saturating_sub(indent + 2);
    Some(Found { top, bottom, rows, room, is_special, status: None })
}

fn beside_bar(lines: &[Line]) -> Option<Found> {
    let bottom = lines.iter().rposition(|line| line.text.trim_start().starts_with('╹'))?;
    let bar = lines[bottom].cells.iter().find(|cell| cell.letter == '╹')?.column;
    let edge = lines[bottom].cells.iter().rfind(|cell| cell.letter == '▀');
    let (left, right) = (bar + 3, edge.map_or(lines[bottom].width, |cell| cell.column + 1));
    let height = lines[..bottom].iter().rev().take_while(|line| line.at(bar) == Some('┃')).count();
    let top = bottom - height;
    let [_, body @ .., _, status] = &lines[top..bottom] else { return None };

    let status = status.between(left, right);
    // In any theme, a hint has the colour of the dot in the status line.
    let muted = status.iter().find(|cell| cell.letter == '·').map(|cell| cell.style.colour);
    let mut body: Vec<_> = body.iter().map(|line| line.between(left, right)).collect();
    let letters = body.iter().flatten().filter(|cell| cell.letter != ' ');
    let mut colours: Vec<_> = letters.map(|cell| cell.style.colour).collect();
    colours.dedup();
    if colours == Vec::from_iter(muted) {
        body.clear();
    }
    Some(Found {
        top,
        bottom,
        rows: body.iter().map(|cells| typed(cells)).collect(),
        room: right.saturating_sub(left + 2),
        // A mention of a file has a colour of its own, and shell mode has no dot.
        is_special: colours.len() > 1 || muted.is_none(),
        status: Some(screen::text(&status).trim().to_owned()),
    })
}

/// Beyond this many pastes the wait is worse than a collapsed paste, which is sent just the same.
const MOST_PASTES: usize = 40;

/// Bracketed pastes, each too small to be collapsed. A paste never submits.
pub fn insertion(longest: Option<usize>, text: &str) -> Vec<String> {
    let text = plain_lines(text);
    let mut pieces = match longest {
        Some(longest) => pieces(&text, longest),
        None => vec![&*text],
    };
    if pieces.len() > MOST_PASTES {
        pieces = vec![&text];
    }
    pieces.retain(|piece| !piece.is_empty());
    pieces.iter().map(|piece| format!("\x1b[200~{piece}\x1b[201~")).collect()
}

/// A line or less each. None is only blank, as agents take such a paste for a picture's.
fn pieces(text: &str, longest: usize) -> Vec<&str> {
    let end = text.trim_end().len();
    let (mut pieces, mut start, mut letters) = (Vec::new(), 0, 0);
    for (at, letter) in text[..end].char_indices() {
        if letters > 0 && (letter == '\n' || letters >= longest) {
            pieces.push(&text[start..at]);
            (start, letters) = (at, 0);
        }
        if letters > 0 || !letter.is_whitespace() {
            letters += letter.len_utf16();
        }
    }
    pieces.push(&text[start..]);
    pieces
}

#[cfg(test)]
mod tests;
