//! What differs from one agent to the next, and the files and reports that they all make.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use anyhow::Result;
use serde_json::{Value, json};

use crate::draw::Decor;

#[derive(Default)]
pub struct Conversation {
    pub id: String,
    pub prompts: Vec<String>,
    pub model: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activity {
    Idle,
    Working,
    Blocked,
    /// Idle, with a command running in the background.
    Shell,
    /// Idle, with a subagent running.
    Subagent,
}

pub trait Persona {
    fn conversation(&self) -> &Conversation;
    fn look(&self, activity: Activity) -> Decor;
    /// The composer is up.
    fn ready(&mut self) {}
    fn begin_turn(&mut self, prompt: &str) -> Result<()>;
    fn end_turn(&mut self) -> Result<()> {
        Ok(())
    }
    /// A tool that only changes the agent's own state.
    fn call(&mut self, _tool: &str, _input: &Value) -> Result<()> {
        Ok(())
    }
    /// A slash command.
    fn command(&mut self, name: &str, argument: &str) -> Result<()>;
    /// Tab or Shift-Tab.
    fn next_mode(&mut self) {}
    fn publish(&mut self, _activity: Activity) -> Result<()> {
        Ok(())
    }
    /// Returns whether it restores the terminal when it is told to terminate.
    fn exit(&mut self) -> bool {
        true
    }
}

pub fn home() -> PathBuf {
    env::var_os("HOME").unwrap_or_default().into()
}

/// The folder that `variable` names, or else `default` in the home.
pub fn folder(variable: &str, default: &str) -> PathBuf {
    env::var_os(variable).map_or_else(|| home().join(default), PathBuf::from)
}

pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A UUID of version 7, which starts with the time.
pub fn new_id() -> String {
    let time = format!("{:012x}", now().as_millis());
    let random = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-7{}-8{}-{}", &time[..8], &time[8..], &random[..3], &random[3..6], &random[20..])
}

/// In one step, so that no reader sees half of it.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_extension("draft");
    fs::write(&draft, contents)?;
    fs::rename(draft, path)
}

pub fn append(path: &Path, row: &Value) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().create(true).append(true).open(path)?.write_all(format!("{row}\n").as_bytes())
}

pub fn rows(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|row| serde_json::from_str(row).ok()).collect()
}

/// Every file below `folder`.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Tells herdr, as its integration for this kind does. Like that, it never fails.
pub fn report(method: &str, kind: &str, mut params: Value) {
    let Some(socket) = env::var_os("HERDR_SOCKET_PATH") else { return };
    if env::var_os("STAND_IN_NO_INTEGRATION").is_some() {
        return;
    }
    params["source"] = json!(format!("herdr:{}", kind.replace("agy", "antigravity_cli")));
    params["agent"] = json!(kind);
    params["seq"] = json!(now().as_micros() as u64);
    if params["pane_id"].is_null() {
        params["pane_id"] = json!(env::var("HERDR_PANE_ID").ok());
    }
    let request = json!({"id": "agent", "method": method, "params": params});
    let _ = UnixStream::connect(socket).and_then(|mut stream| {
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(format!("{request}\n").as_bytes())?;
        BufReader::new(stream).read_line(&mut String::new())
    });
}
