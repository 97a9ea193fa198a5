//! The self-test's agent: a composer, and a file of turns in its directory.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::{env, mem, process};

use anyhow::{Context, Result};
use hibernate_protocol::Moment;
use hibernate_protocol::client::write_line;
use hibernate_terminal::modes::PASTE_ON;
use hibernate_terminal::{Key, Scanner, Token};
use serde::{Deserialize, Serialize};
use serde_json::json;

use herdr_hibernate::paths::Paths;
use herdr_hibernate::tty::{self, CLEAR};

pub const ROLE: &str = "self-test-agent";
/// The agent that it passes for, since herdr keeps sessions only for those that it knows.
pub const KIND: &str = "droid";
pub const VARIABLE: &str = "SELF_TEST_WORD";
pub const PROFILE: &str = r#"
[arguments]
keep = ["self-test-agent", "--label TEXT"]

[composer]
frame = "rules"
marker = ">"
"#;
const TURNS: &str = "turns.jsonl";

/// A prompt, and the process that took it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Turn {
    pub prompt: String,
    pub pid: u32,
    pub session: String,
    pub label: Option<String>,
    pub variable: Option<String>,
}

pub fn turns(directory: &Path) -> Vec<Turn> {
    let rows = fs::read_to_string(directory.join(TURNS)).unwrap_or_default();
    rows.lines().filter_map(|row| serde_json::from_str(row).ok()).collect()
}

/// `self-test-agent [--resume ID] [--label TEXT]`.
pub fn main(arguments: &[OsString]) -> Result<()> {
    let value = |flag: &str| {
        let pair = arguments.windows(2).find(|pair| pair[0] == flag)?;
        pair[1].to_str().map(str::to_owned)
    };
    let session = value("--resume").unwrap_or_else(|| format!("self-test-{}", process::id()));
    let pane = env::var("HERDR_PANE_ID").context("`doctor --self-test` starts this")?;
    let herdr = Paths::find(None)?.herdr();
    let report = json!({
        "pane_id": pane, "source": format!("herdr:{KIND}"), "agent": KIND,
        "agent_session_id": session,
    });

    tty::set_raw(io::stdin())?;
    let mut scanner = Scanner::default();
    let mut draft = String::new();
    let mut chunk = [0; 256];
    loop {
        let rule = "─".repeat(40);
        let count = turns(Path::new(".")).len();
        let screen =
            format!("{PASTE_ON}{CLEAR}turns: {count}\r\n{rule}\r\n> {draft}\r\n{rule}\r\n");
        io::stdout().write_all(screen.as_bytes())?;
        let count @ 1.. = io::stdin().read(&mut chunk)? else { return Ok(()) };
        for event in scanner.feed(&chunk[..count], Moment::now()) {
            match event.token {
                Token::Paste(text) => draft.push_str(&text),
                Token::Key(key) if key.text().is_some() => draft.extend(key.text()),
                Token::Key(Key::ENTER) if !draft.is_empty() => {
                    herdr.tell("pane.report_agent_session", report.clone())?;
                    let turn = Turn {
                        prompt: mem::take(&mut draft),
                        pid: process::id(),
                        session: session.clone(),
                        label: value("--label"),
                        variable: env::var(VARIABLE).ok(),
                    };
                    write_line(File::options().create(true).append(true).open(TURNS)?, &turn)?;
                }
                _ => {}
            }
        }
    }
}
