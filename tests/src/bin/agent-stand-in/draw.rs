//! The screens, in the real agents' layouts and styles.

use unicode_width::UnicodeWidthStr;

use crate::persona::{Activity, Conversation};

const GREY: &str = "\x1b[38;2;128;128;128m";
const WHITE: &str = "\x1b[38;2;238;238;238m";
const RESET: &str = "\x1b[0m";

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Claude,
    Codex,
    OpenCode,
    Plain,
}

/// What a persona adds to the screen.
pub struct Decor {
    pub style: Style,
    pub banner: Vec<String>,
    /// Just above the composer.
    pub notice: String,
    pub footer: String,
}

pub struct Scene<'a> {
    pub look: Decor,
    pub conversation: &'a Conversation,
    pub activity: Activity,
    pub draft: &'a str,
    pub is_stashed: bool,
    pub has_late_dialog: bool,
}

impl Style {
    /// The mark that stands for a paste, if this agent would collapse it.
    pub fn collapsed(self, text: &str) -> Option<String> {
        let letters = text.chars().count();
        let lines = text.trim().lines().count();
        match self {
            Self::Claude if letters > 800 || lines > 3 => {
                Some(format!("[Pasted text #1 +{} lines]", lines - 1))
            }
            Self::Codex if letters > 1000 => Some(format!("[Pasted Content {letters} chars]")),
            Self::OpenCode if letters > 150 || lines > 2 => {
                Some(format!("[Pasted ~{lines} lines] "))
            }
            _ => None,
        }
    }
}

/// Breaks lines after a space where it can.
fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in text.split('\n') {
        let mut row = String::new();
        for word in line.split_inclusive(' ') {
            if !row.is_empty() && row.width() + word.trim_end().width() > room {
                rows.push(std::mem::take(&mut row));
            }
            for letter in word.chars() {
                if row.width() >= room && letter != ' ' {
                    rows.push(std::mem::take(&mut row));
                }
                row.push(letter);
            }
        }
        rows.push(row);
    }
    rows
}

impl Scene<'_> {
    pub fn frame(&self, height: usize, width: usize) -> String {
        let style = self.look.style;
        let mut lines = self.look.banner.clone();
        let prompts = &self.conversation.prompts;
        for (index, prompt) in prompts.iter().enumerate() {
            lines.extend(wrap(prompt, width - 4).iter().map(|row| format!("  {row}")));
            if index + 1 < prompts.len() || self.activity != Activity::Working {
                lines.push(format!("● REPLY-{}", index + 1));
            }
        }
        lines.push(String::new());
        match self.activity {
            Activity::Blocked => lines.extend(self.dialog(width)),
            Activity::Working => lines.push("⠋ Working... (esc to interrupt)".into()),
            _ => {}
        }
        if self.has_late_dialog {
            lines.extend(["  Resume paused goal?", "  enter to select", ""].map(String::from));
        }
        if self.activity != Activity::Blocked {
            lines.push(if self.is_stashed { "  draft stashed" } else { &self.look.notice }.into());
            lines.extend(self.composer(width));
        }

        let title = match (style, self.activity) {
            _ if std::env::var_os("STAND_IN_NO_TITLE").is_some() => "",
            (Style::Claude | Style::Codex, Activity::Working) => "⠋ working",
            (Style::Codex, Activity::Blocked) => "Action Required",
            (Style::Claude, _) => "✳ Claude Code",
            (Style::Codex, _) => "project",
            _ => "",
        };
        let visible = lines[lines.len().saturating_sub(height)..].join("\x1b[0m\r\n");
        format!("\x1b]0;{title}\x07\x1b[?2026h\x1b[H\x1b[2J{visible}\x1b[0m\x1b[?2026l")
    }

    fn dialog(&self, width: usize) -> Vec<String> {
        let heading = match self.look.style {
            Style::Codex => "Allow command?",
            Style::OpenCode => "△ Permission required",
            _ => "Do you want to proceed?",
        };
        let lines = [heading, "  1. Yes", "  2. No", "enter to confirm · esc to cancel"];
        ["─".repeat(width)].into_iter().chain(lines.map(|line| format!("  {line}"))).collect()
    }

    fn composer(&self, width: usize) -> Vec<String> {
        let style = self.look.style;
        let footer = &self.look.footer;
        let (margin, most) = if style == Style::OpenCode { (9, 6) } else { (4, 16) };
        let mut rows = wrap(self.draft, width - margin);
        let above = rows.drain(..rows.len().saturating_sub(most)).count();
        let hint = std::env::var("STAND_IN_SUGGESTION").ok().filter(|_| self.draft.is_empty());
        let rule = format!("{GREY}{}", "─".repeat(width));
        let marked = |marker: &str, rows: Vec<String>| -> Vec<String> {
            let margins = [marker].into_iter().chain(std::iter::repeat("  "));
            margins.zip(rows).map(|(margin, row)| format!("{margin}{row}")).collect()
        };

        match style {
            Style::Claude => {
                let hint = hint.unwrap_or_else(|| " ".into());
                let (first, rest) = hint.split_at(hint.ceil_char_boundary(1));
                let last = rows.len() - 1;
                rows[last] += &format!("\x1b[7m{first}{RESET}\x1b[2m{rest}");
                let top = match above {
                    0 => rule.clone(),
                    more => format!("{GREY}─── ↑ {more} more {}", "─".repeat(width - 20)),
                };
                [vec![top], marked("❯\u{a0}", rows), vec![rule, format!("  {footer}")]].concat()
            }
            Style::Codex => {
                if self.draft.is_empty() {
                    rows[0] =
                        format!("\x1b[2m{}", hint.as_deref().unwrap_or("Ask Codex to do anything"));
                }
                let below = vec![rule.clone(), format!("  {footer}")];
                [vec![rule], marked("› ", rows), below].concat()
            }
            Style::OpenCode => {
                if let Some(hint) = hint {
                    rows[0] = format!("{GREY}{hint}");
                }
                let status = footer.replacen('·', &format!("{GREY}·{WHITE}"), 1);
                let inside = [vec![String::new()], rows, vec![String::new(), status]].concat();
                let barred = inside.iter().map(|row| format!("  ┃  {WHITE}{row}"));
                barred.chain([format!("  ╹{}", "▀".repeat(width - 5))]).collect()
            }
            Style::Plain => marked("> ", rows),
        }
    }
}
