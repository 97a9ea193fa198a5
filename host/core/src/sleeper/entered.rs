//! The relay's account of the commands and prompts that its agent has been given.

use std::time::Duration;

use hibernate_agents::Entered;
use hibernate_protocol::Moment;
use hibernate_terminal::{Code, Key, Token};
use jiff::Timestamp;

use crate::input::{Edit, Input, Role};

const MOST_COMMANDS: usize = 256;
const LONGEST_COMMAND: usize = 64;
/// How long after a key the daemon is asked to look for a dialog: soon, and again for a slow agent.
const GLANCES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

#[derive(Default)]
pub struct Account {
    pub entered: Entered,
    /// Grows whenever the daemon should look at the screen.
    pub glances: u64,
    glance_at: [Option<Moment>; 2],
    /// The text since the last Enter, as far as it was typed at its end.
    line: String,
    /// A key may have called up an earlier line.
    has_recalled: bool,
}

impl Account {
    /// The account of an agent that is about to be given `input`.
    pub fn of(input: &Input, clock: Timestamp) -> Self {
        let preview = input.preview();
        let mut account = Self { line: preview.line(), ..Self::default() };
        input.prompts.iter().chain(&preview.entered).for_each(|line| account.enter(line, clock));
        account.entered.has_shortcut = input.keys.iter().any(|stroke| !stroke.is_plain());
        account
    }

    pub fn note(&mut self, token: &Token, clock: Timestamp, now: Moment) {
        match token {
            Token::Paste(text) => self.line += text,
            Token::Key(key) => match key.text() {
                // In a dialog, a space works a switch.
                Some(' ') if self.line.is_empty() => self.glance(now),
                Some(letter) => self.line.push(letter),
                None => self.press(*key, clock, now),
            },
            Token::Mouse(mouse) if mouse.is_press && mouse.button == 0 => self.glance(now),
            Token::Mouse(_) | Token::Focus(_) | Token::Reply | Token::Gesture => {}
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.glance_at.into_iter().flatten().min()
    }

    pub fn tick(&mut self, now: Moment) {
        for at in &mut self.glance_at {
            self.glances += u64::from(at.take_if(|at| *at <= now).is_some());
        }
    }

    fn press(&mut self, key: Key, clock: Timestamp, now: Moment) {
        match Role::of(key) {
            _ if key == Key::INTERRUPT => self.line.clear(),
            Role::Edit(edit) => return self.edit(edit),
            Role::Enter if self.line.ends_with('\\') => return self.line.push('\n'),
            Role::Enter => {
                let line = std::mem::take(&mut self.line);
                if std::mem::take(&mut self.has_recalled) && line.is_empty() {
                    self.entered.prompted_at = Some(clock);
                }
                self.enter(&line, clock);
            }
            // The text after a completed command is its arguments.
            Role::Switch if !self.line.is_empty() => self.line.push(' '),
            Role::Switch | Role::Unknown => self.entered.has_shortcut = true,
            // Down calls up nothing by itself, and is how a dialog is mostly answered.
            Role::History => self.has_recalled |= key != Key::plain(Code::Down),
            // Any text was a dialog's filter.
            Role::Escape => self.line.clear(),
        }
        self.glance(now);
    }

    fn edit(&mut self, edit: Edit) {
        let line = &mut self.line;
        match edit {
            Edit::Backspace => _ = line.pop(),
            Edit::Clear | Edit::EraseToStart => line.clear(),
            Edit::EraseWord => line.truncate(line.trim_end().rfind(' ').map_or(0, |at| at + 1)),
            _ => {}
        }
    }

    fn enter(&mut self, line: &str, clock: Timestamp) {
        let is_name = |word: &&str| {
            word.len() <= LONGEST_COMMAND
                && word.chars().all(|letter| letter.is_alphanumeric() || "-_:".contains(letter))
        };
        let Some(first) = line.split_whitespace().next() else { return };
        match first.strip_prefix('/').filter(is_name) {
            Some(name) if self.entered.commands.len() < MOST_COMMANDS => {
                self.entered.commands.insert(name.to_lowercase(), clock);
            }
            Some(_) => {}
            None => self.entered.prompted_at = Some(clock),
        }
    }

    fn glance(&mut self, now: Moment) {
        for (at, delay) in self.glance_at.iter_mut().zip(GLANCES) {
            at.get_or_insert(now + delay);
        }
    }
}

#[cfg(test)]
mod tests {
    use hibernate_terminal::Scanner;

    use super::*;

    fn entered(typed: &str) -> Entered {
        let mut account = Account::default();
        for event in Scanner::default().feed(typed.as_bytes(), Moment(0)) {
            account.note(&event.token, Timestamp::UNIX_EPOCH, Moment(0));
        }
        account.entered
    }

    #[test]
    fn a_command_is_its_first_word_as_it_stood_at_the_enter() {
        for (typed, command) in [
            ("/model opus\r", "model"),
            ("/mpc\x7f\x7fcps\r", "mcps"),
            ("hello\x15/bt\twhy\r", "bt"),
            ("\x1b[200~/rewind\x1b[201~\r", "rewind"),
        ] {
            let entered = entered(typed);
            assert_eq!(Vec::from_iter(entered.commands.keys()), [command]);
            assert_eq!(entered.prompted_at, None);
        }
    }

    #[test]
    fn any_other_line_is_a_prompt_and_nothing_of_it_is_kept() {
        for typed in ["hello\r", "/etc/hosts is wrong\r", "\x1b[A\r"] {
            let entered = entered(typed);
            assert!(entered.commands.is_empty() && entered.prompted_at.is_some(), "{typed:?}");
        }
        assert_eq!(entered("\r"), Entered::default());
    }
}
