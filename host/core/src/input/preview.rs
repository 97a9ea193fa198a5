//! The text that held keys will probably make. It is shown and kept, and the keys are what is sent.

use std::mem;

use super::stroke::{Edit, Role, Stroke};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Preview {
    /// The lines that ended with Enter.
    pub entered: Vec<String>,
    /// The open line, on either side of the cursor.
    pub before: String,
    pub after: String,
}

impl Preview {
    /// `draft` is in the composer before the first stroke.
    pub fn of<'a>(draft: &str, strokes: impl IntoIterator<Item = &'a Stroke>) -> Self {
        let mut preview = Self { before: draft.to_owned(), ..Self::default() };
        for stroke in strokes {
            preview.push(stroke);
        }
        preview
    }

    pub fn push(&mut self, stroke: &Stroke) {
        match (stroke, stroke.role()) {
            (Stroke::Text(text) | Stroke::Paste(text), _) => self.before += text,
            (_, Some(Role::Edit(edit))) => self.edit(edit),
            (_, Some(Role::Enter)) => {
                self.entered.push(self.line());
                self.edit(Edit::Clear);
            }
            _ => {}
        }
    }

    pub fn line(&self) -> String {
        [self.before.as_str(), &self.after].concat()
    }

    /// Every line that has text.
    pub fn texts(&self) -> impl Iterator<Item = String> + use<> {
        self.entered.clone().into_iter().chain([self.line()]).filter(|text| !text.is_empty())
    }

    /// Whether the cursor is at the end of a word for which agents offer completions.
    pub fn is_at_mention(&self) -> bool {
        self.before.rsplit(char::is_whitespace).next().is_some_and(|it| it.starts_with(['@', '$']))
    }

    /// Whether the line is a command to the agent itself.
    pub fn is_command(&self) -> bool {
        self.line().trim_start().starts_with('/')
    }

    fn edit(&mut self, edit: Edit) {
        let is_word = |letter: char| !letter.is_whitespace();
        let word_start = self.before.trim_end().trim_end_matches(is_word).len();
        let word_end = self.after.len() - self.after.trim_start().trim_start_matches(is_word).len();
        let letter_start = self.before.char_indices().last().map_or(0, |(at, _)| at);
        let letter_end = self.after.chars().next().map_or(0, char::len_utf8);
        let line_start = self.before.rfind('\n').map_or(0, |at| at + 1);
        let line_end = self.after.find('\n').unwrap_or(self.after.len());
        match edit {
            Edit::LineBreak => self.before.push('\n'),
            Edit::Left => self.move_back_to(letter_start),
            Edit::WordLeft => self.move_back_to(word_start),
            Edit::Home => self.move_back_to(line_start),
            Edit::Right => self.before.extend(self.after.drain(..letter_end)),
            Edit::WordRight => self.before.extend(self.after.drain(..word_end)),
            Edit::End => self.before.extend(self.after.drain(..line_end)),
            Edit::Backspace => self.before.truncate(letter_start),
            Edit::EraseWord => self.before.truncate(word_start),
            Edit::EraseToStart => self.before.truncate(line_start),
            Edit::Delete => drop(self.after.drain(..letter_end)),
            Edit::EraseNextWord => drop(self.after.drain(..word_end)),
            Edit::EraseToEnd => drop(self.after.drain(..line_end)),
            Edit::Clear => {
                *self = Self { entered: mem::take(&mut self.entered), ..Self::default() }
            }
        }
    }

    fn move_back_to(&mut self, at: usize) {
        self.after.insert_str(0, &self.before.split_off(at));
    }
}
