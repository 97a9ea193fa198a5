//! `log`: prints the journal, and follows it across rotations.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use hibernate_protocol::text;
use jiff::tz::TimeZone;

use herdr_hibernate::journal::{Entry, Journal};
use herdr_hibernate::paths::Paths;

const POLL: Duration = Duration::from_millis(100);

pub fn run(paths: &Paths, follow: bool, json: bool) -> Result<()> {
    match print(paths, follow, json) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

fn print(paths: &Paths, follow: bool, json: bool) -> io::Result<()> {
    let journal = paths.journal();
    let mut tails = [Tail::open(journal.of_guests())?, Tail::open(journal)?];
    loop {
        let text = tails.iter_mut().map(Tail::read_lines).collect::<io::Result<String>>()?;
        // A line that a full disk cut short is skipped.
        let parsed = text.lines().filter_map(|line| Some((serde_json::from_str(line).ok()?, line)));
        let mut entries: Vec<(Entry, _)> = parsed.collect();
        entries.sort_by_key(|(entry, _)| entry.time);
        for (entry, line) in entries {
            writeln!(io::stdout(), "{}", if json { line.to_owned() } else { sentence(&entry) })?;
        }
        if !follow {
            return Ok(());
        }
        thread::sleep(POLL);
    }
}

/// A place in a journal.
struct Tail {
    journal: Journal,
    file: Option<File>,
    unread: Vec<u8>,
}

impl Tail {
    fn open(journal: Journal) -> io::Result<Self> {
        let file = journal.older.try_exists()?.then(|| File::open(&journal.older)).transpose()?;
        Ok(Self { journal, file, unread: Vec::new() })
    }

    /// The whole lines that have been written since the last call.
    fn read_lines(&mut self) -> io::Result<String> {
        loop {
            // Asked first, so that all that was written before a rotation is read below.
            let current = match fs::metadata(&self.journal.current) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                metadata => Some(metadata?.ino()),
            };
            let open = self.file.as_ref().map(File::metadata).transpose()?.map(|it| it.ino());
            if let Some(file) = &mut self.file {
                file.read_to_end(&mut self.unread)?;
            }
            if current.is_none() || current == open {
                break;
            }
            self.file = Some(File::open(&self.journal.current)?);
        }
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        Ok(String::from_utf8_lossy(self.unread.drain(..whole).as_slice()).into_owned())
    }
}

fn sentence(entry: &Entry) -> String {
    let time = entry.time.to_zoned_datetime(TimeZone::system());
    let event = format!("{:?}", entry.event).to_lowercase();
    let who = entry.pane_id.as_ref().zip(entry.agent.as_ref());
    let who = who.map(|(pane, agent)| format!("{pane} ({agent})  ")).unwrap_or_default();
    text::plain(format!("{}  {event:9}  {who}{}", time.strftime("%F %T"), entry.detail).trim_end())
}
