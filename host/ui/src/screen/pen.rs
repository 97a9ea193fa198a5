//! Colours and attributes, read from SGR sequences and written back as one.

use std::fmt;

use ratatui::style::{Color, Modifier, Style};

/// Each attribute with the SGR codes that turn it on and off.
const ATTRIBUTES: [(Modifier, u16, u16); 8] = [
    (Modifier::BOLD, 1, 22),
    (Modifier::DIM, 2, 22),
    (Modifier::ITALIC, 3, 23),
    (Modifier::SLOW_BLINK, 5, 25),
    (Modifier::RAPID_BLINK, 6, 25),
    (Modifier::REVERSED, 7, 27),
    (Modifier::HIDDEN, 8, 28),
    (Modifier::CROSSED_OUT, 9, 29),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pen {
    pub fg: Ink,
    pub bg: Ink,
    pub attributes: Modifier,
    /// 0 for none, 1 for a plain line, and up to 5 for the curly and dashed ones.
    pub underline: u16,
}

/// A colour, in the form in which it was written: terminals treat the forms differently.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Ink {
    #[default]
    Default,
    /// One of the first sixteen, by its own code.
    Named(u8),
    Indexed(u8),
    Rgb(u8, u8, u8),
}

impl Pen {
    pub fn apply(&mut self, params: &vte::Params) {
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match *param {
                [0] => *self = Self::default(),
                [4] => self.underline = 1,
                [4, style] => self.underline = style,
                [24] => self.underline = 0,
                [code @ (30..=37 | 39 | 90..=97)] => self.fg = Ink::named(code),
                [code @ (40..=47 | 49 | 100..=107)] => self.bg = Ink::named(code - 10),
                [code @ (38 | 48 | 58), ref rest @ ..] => {
                    let ink = match *rest {
                        [] => Ink::extended(params.by_ref().flatten().copied()),
                        [2, _colour_space, r, g, b] => Ink::extended([2, r, g, b].into_iter()),
                        _ => Ink::extended(rest.iter().copied()),
                    };
                    match (code, ink) {
                        (38, Some(ink)) => self.fg = ink,
                        (48, Some(ink)) => self.bg = ink,
                        _ => {}
                    }
                }
                [code] => {
                    for (attribute, on, off) in ATTRIBUTES {
                        if code == on || code == off {
                            self.attributes.set(attribute, code == on);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    pub fn with(self, attribute: Modifier) -> Self {
        Self { attributes: self.attributes | attribute, ..self }
    }
}

/// The sequence that selects this pen, whatever was selected before.
impl fmt::Display for Pen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\x1b[0")?;
        for (attribute, on, _) in ATTRIBUTES {
            if self.attributes.contains(attribute) {
                write!(f, ";{on}")?;
            }
        }
        match self.underline {
            0 => {}
            1 => f.write_str(";4")?,
            style => write!(f, ";4:{style}")?,
        }
        for (ink, base) in [(self.fg, 30), (self.bg, 40)] {
            match ink {
                Ink::Default => {}
                Ink::Named(n @ ..8) => write!(f, ";{}", base + n)?,
                Ink::Named(n) => write!(f, ";{}", base + 52 + n)?,
                Ink::Indexed(n) => write!(f, ";{};5;{n}", base + 8)?,
                Ink::Rgb(r, g, b) => write!(f, ";{};2;{r};{g};{b}", base + 8)?,
            }
        }
        f.write_str("m")
    }
}

impl From<Pen> for Style {
    fn from(pen: Pen) -> Self {
        let color = |ink| match ink {
            Ink::Default => Color::Reset,
            Ink::Named(n) | Ink::Indexed(n) => Color::Indexed(n),
            Ink::Rgb(r, g, b) => Color::Rgb(r, g, b),
        };
        let style = Self::new().fg(color(pen.fg)).bg(color(pen.bg)).add_modifier(pen.attributes);
        if pen.underline > 0 { style.add_modifier(Modifier::UNDERLINED) } else { style }
    }
}

impl Ink {
    fn named(foreground_code: u16) -> Self {
        match foreground_code {
            code @ 30..=37 => Self::Named(code as u8 - 30),
            code @ 90..=97 => Self::Named(code as u8 - 82),
            _ => Self::Default,
        }
    }

    fn extended(values: impl Iterator<Item = u16>) -> Option<Self> {
        let mut values = values.map(|value| value as u8);
        match values.next()? {
            2 => Some(Self::Rgb(values.next()?, values.next()?, values.next()?)),
            5 => Some(Self::Indexed(values.next()?)),
            _ => None,
        }
    }
}
