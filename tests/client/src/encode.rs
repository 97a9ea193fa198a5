//! Writes a frame as herdr does: only the cells that changed, inside synchronised output.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

pub fn frame(shown: &Buffer, next: &Buffer) -> String {
    if shown == next {
        return String::new();
    }
    let resized = shown.area != next.area;
    let mut out = format!("\x1b[?2026h\x1b[?25l{}", if resized { "\x1b[2J" } else { "" });
    for y in 0..next.area.height {
        // Cells under a wide character are left out, and those that it uncovers are written.
        let mut covered_until = 0;
        let mut uncovered_until = 0;
        for x in 0..next.area.width {
            let cell = &next[(x, y)];
            let old = shown.cell((x, y)).filter(|_| !resized);
            if x >= covered_until {
                if old != Some(cell) || x < uncovered_until {
                    let _ = write!(out, "\x1b[{};{}H{}{}", y + 1, x + 1, pen(cell), cell.symbol());
                }
                covered_until = x + cell.symbol().width() as u16;
            }
            let old_width = old.map_or(1, |old| old.symbol().width() as u16);
            uncovered_until = uncovered_until.max(x + old_width);
        }
    }
    out + "\x1b[0m\x1b[1;1H\x1b[?2026l"
}

fn pen(cell: &Cell) -> String {
    let colour = |colour, base: u8| match colour {
        Color::Rgb(r, g, b) => format!("{};2;{r};{g};{b}", base + 8),
        _ => (base + 9).to_string(),
    };
    let bold = if cell.modifier.contains(Modifier::BOLD) { "1;" } else { "" };
    format!("\x1b[0;{bold}{};{}m", colour(cell.fg, 30), colour(cell.bg, 40))
}
