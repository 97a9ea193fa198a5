//! A key with its modifiers, whichever keyboard protocol carried it.

bitflags::bitflags! {
    /// The bits are those of xterm and of the kitty keyboard protocol.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Modifiers: u32 {
        const SHIFT = 1;
        const ALT = 2;
        const CONTROL = 4;
        const SUPER = 8;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Char(char),
    Enter,
    Tab,
    Escape,
    Backspace,
    Delete,
    Left,
    Right,
    Up,
    Down,
    Home,
    End,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key {
    pub code: Code,
    pub modifiers: Modifiers,
}

impl Key {
    pub const ENTER: Self = Self::plain(Code::Enter);
    pub const INTERRUPT: Self = Self::control('c');

    pub const fn plain(code: Code) -> Self {
        Self { code, modifiers: Modifiers::empty() }
    }

    pub const fn control(letter: char) -> Self {
        Self { code: Code::Char(letter), modifiers: Modifiers::CONTROL }
    }

    /// The character that it types, if it types one.
    pub fn text(self) -> Option<char> {
        match self.code {
            Code::Char(letter) if self.modifiers.is_empty() => Some(letter),
            _ => None,
        }
    }

    /// The key with this code point: a byte's value, or a number in a keyboard protocol.
    pub(crate) fn numbered(number: u32, modifiers: Modifiers) -> Self {
        // The five-digit numbers are the keypad's and the function keys'.
        let code = match number {
            0x0d | 57414 => Code::Enter,
            0x09 => Code::Tab,
            0x1b => Code::Escape,
            0x08 | 0x7f => Code::Backspace,
            0x01..=0x1a => return Self::numbered(number | 0x60, modifiers | Modifiers::CONTROL),
            57419 => Code::Up,
            57420 => Code::Down,
            57344..=63743 => Code::Other,
            _ => {
                char::from_u32(number).filter(|it| !it.is_control()).map_or(Code::Other, Code::Char)
            }
        };
        match code {
            Code::Char(letter) if modifiers == Modifiers::SHIFT => {
                Self::plain(Code::Char(letter.to_ascii_uppercase()))
            }
            code => Self { code, modifiers },
        }
    }

    /// The key's bytes for a program that has asked for no keyboard protocol. `None` if there are
    /// none that tell it from another key.
    pub fn legacy(self) -> Option<String> {
        let prefix = if self.modifiers.contains(Modifiers::ALT) { "\x1b" } else { "" };
        let others = self.modifiers - Modifiers::ALT;
        let letter = match self.code {
            Code::Tab if self.modifiers == Modifiers::SHIFT => return Some("\x1b[Z".into()),
            Code::Char(letter @ ('a'..='z' | '['..='_')) if others == Modifiers::CONTROL => {
                char::from(letter as u8 & 0x1f)
            }
            Code::Backspace if !others.contains(Modifiers::CONTROL) => '\x7f',
            _ if !others.is_empty() => return None,
            Code::Char(letter) => letter,
            Code::Enter => '\r',
            Code::Tab => '\t',
            Code::Escape => '\x1b',
            _ => return None,
        };
        Some(format!("{prefix}{letter}"))
    }
}
