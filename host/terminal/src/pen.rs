//! Colours and attributes, read from SGR sequences and written back as one.

use std::fmt;

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Attributes: u8 {
        const BOLD = 1 << 0;
        const DIM = 1 << 1;
        const ITALIC = 1 << 2;
        const SLOW_BLINK = 1 << 3;
        const RAPID_BLINK = 1 << 4;
        const REVERSED = 1 << 5;
        const HIDDEN = 1 << 6;
        const CROSSED_OUT = 1 << 7;
    }
}

/// Each attribute with the SGR codes that turn it on and off.
const ATTRIBUTES: [(Attributes, u16, u16); 8] = [
    (Attributes::BOLD, 1, 22),
    (Attributes::DIM, 2, 22),
    (Attributes::ITALIC, 3, 23),
    (Attributes::SLOW_BLINK, 5, 25),
    (Attributes::RAPID_BLINK, 6, 25),
    (Attributes::REVERSED, 7, 27),
    (Attributes::HIDDEN, 8, 28),
    (Attributes::CROSSED_OUT, 9, 29),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pen {
    pub fg: Ink,
    pub bg: Ink,
    pub attributes: Attributes,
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

    pub fn has(self, attribute: Attributes) -> bool {
        self.attributes.intersects(attribute)
    }

    pub fn with(self, attribute: Attributes) -> Self {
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

#[cfg(test)]
mod tests {
    use crate::Output;

    #[test]
    fn a_colour_is_the_same_however_its_numbers_are_joined() {
        for codes in ["48;2;1;2;3", "48:2:1:2:3", "48:2::1:2:3", "1;38;5;7;48;2;1;2;3"] {
            let mut output = Output::default();
            output.feed(format!("\x1b[{codes}m ").as_bytes());
            assert_eq!(output.background().to_string(), "\x1b[0;48;2;1;2;3m", "{codes}");
        }
    }
}
