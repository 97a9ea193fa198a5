//! A sleeper's last screen.

use hibernate_terminal::{Attributes, Ink, Pen};
use ratatui::layout::Size;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::screen::{Cell, Screen};

/// Wider lines are cut.
const WIDTH: u16 = 400;

#[derive(Default)]
pub struct Preview {
    pub styled: Vec<Line<'static>>,
    pub plain: Vec<String>,
}

impl Preview {
    /// From rows of text with SGR sequences. Runs of blank rows are closed up, to show more.
    pub fn parse(saved: &str) -> Self {
        let mut preview = Self::default();
        let mut screen = Screen::new(Size::new(WIDTH, 1));
        for row in saved.lines() {
            screen.feed(b"\x1b[H\x1b[2K");
            screen.feed(row.as_bytes());
            let text = screen.grid().text(0..WIDTH, 0).trim_end().to_owned();
            if text.is_empty() && preview.plain.last().is_none_or(String::is_empty) {
                continue;
            }
            let runs = screen.grid().row(0).chunk_by(|a, b| a.pen == b.pen);
            let span = |run: &[Cell]| {
                Span::styled(
                    run.iter().flat_map(Cell::chars).collect::<String>(),
                    style(run[0].pen),
                )
            };
            preview.styled.push(runs.map(span).collect());
            preview.plain.push(text);
        }
        if preview.plain.pop_if(|last| last.is_empty()).is_some() {
            preview.styled.pop();
        }
        preview
    }
}

fn style(pen: Pen) -> Style {
    let color = |ink| match ink {
        Ink::Default => Color::Reset,
        Ink::Named(n) | Ink::Indexed(n) => Color::Indexed(n),
        Ink::Rgb(r, g, b) => Color::Rgb(r, g, b),
    };
    let modifiers = [
        (pen.has(Attributes::BOLD), Modifier::BOLD),
        (pen.has(Attributes::DIM), Modifier::DIM),
        (pen.has(Attributes::ITALIC), Modifier::ITALIC),
        (pen.has(Attributes::REVERSED), Modifier::REVERSED),
        (pen.has(Attributes::HIDDEN), Modifier::HIDDEN),
        (pen.has(Attributes::CROSSED_OUT), Modifier::CROSSED_OUT),
        (pen.underline > 0, Modifier::UNDERLINED),
    ];
    let modifier = modifiers.into_iter().filter_map(|(is_on, it)| is_on.then_some(it)).collect();
    Style::new().fg(color(pen.fg)).bg(color(pen.bg)).add_modifier(modifier)
}
