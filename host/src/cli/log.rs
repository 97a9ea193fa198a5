//! `log`: prints the journal, and follows it across rotations.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use hibernate_protocol::text;
use jiff::tz::TimeZone;

use crate::journal::Entry;
use crate::paths::Paths;

const POLL: Duration = Duration::from_millis(100);

pub fn run(paths: &Paths, follow: bool, json: bool) -> Result<()> {
    match print(paths, follow, json) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

fn print(paths: &Paths, follow: bool, json: bool) -> io::Result<()> {
    let journal = paths.journal();
    let mut file =
        if journal.older.try_exists()? { Some(File::open(&journal.older)?) } else { None };
    let mut unread = Vec::new();
    loop {
        // Asked first, so that all that was written before a rotation is read below.
        let current = match fs::metadata(&journal.current) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            metadata => Some(metadata?.ino()),
        };
        let open = file.as_ref().map(File::metadata).transpose()?.map(|metadata| metadata.ino());
        if let Some(file) = &mut file {
            file.read_to_end(&mut unread)?;
        }
        let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        for line in String::from_utf8_lossy(&unread[..whole]).lines() {
            // A line that a full disk cut short is skipped.
            if let Ok(entry) = serde_json::from_str::<Entry>(line) {
                writeln!(
                    io::stdout(),
                    "{}",
                    if json { line.to_owned() } else { sentence(&entry) }
                )?;
            }
        }
        unread.drain(..whole);
        if current.is_some() && current != open {
            file = Some(File::open(&journal.current)?);
        } else if follow {
            thread::sleep(POLL);
        } else {
            return Ok(());
        }
    }
}

fn sentence(entry: &Entry) -> String {
    let time = entry.time.to_zoned_datetime(TimeZone::system());
    let event = format!("{:?}", entry.event).to_lowercase();
    let who = entry.pane_id.as_ref().zip(entry.agent.as_ref());
    let who = who.map(|(pane, agent)| format!("{pane} ({agent})  ")).unwrap_or_default();
    text::plain(format!("{}  {event:9}  {who}{}", time.strftime("%F %T"), entry.detail).trim_end())
}
