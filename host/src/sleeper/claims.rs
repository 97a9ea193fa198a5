//! Keeps a session from being started twice.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use hibernate_process::ProcessId;

use crate::paths::{self, Paths};
use hibernate_core::record::Record;

/// By this age a claim's agent shows its session in its own arguments or files.
const CLAIM_LIFE: Duration = Duration::from_secs(10);

/// Claims the record's session for `sleeper`. If it runs already, this says where.
pub fn claim(paths: &Paths, record: &Record, sleeper: ProcessId) -> Result<(), String> {
    // A disk that cannot take a claim must not keep an agent asleep.
    let claim = Claim::lock(paths, record).ok();
    let rival = claim.as_ref().and_then(Claim::holder).filter(|holder| *holder != sleeper);
    if let Some(rival) = rival.or_else(|| record.launch.running_elsewhere(&record.session)) {
        return Err(location(rival));
    }
    let _ = claim.map(|claim| claim.take(sleeper));
    Ok(())
}

fn location(process: ProcessId) -> String {
    let pane = process.environment().and_then(|mut all| all.remove(OsStr::new("HERDR_PANE_ID")));
    let place = match (pane, process.terminal()) {
        (Some(pane), _) => format!("in pane {}", pane.display()),
        (None, Some(terminal)) => format!("on {}", terminal.display()),
        (None, None) => "elsewhere".to_owned(),
    };
    format!("{place} (process {})", process.pid)
}

/// Two sleepers of one session that wake at once would not yet see each other's agent. So each
/// leaves its name in the session's claim file, under a lock.
struct Claim(File);

fn claims(paths: &Paths) -> PathBuf {
    paths.state.join("claims")
}

fn age(metadata: io::Result<fs::Metadata>) -> Duration {
    let modified = metadata.and_then(|metadata| metadata.modified()).ok();
    modified.and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

pub fn sweep(paths: &Paths) {
    let _ = paths::make_private(&claims(paths));
    for claim in fs::read_dir(claims(paths)).into_iter().flatten().flatten() {
        if age(claim.metadata()) > Duration::from_hours(1) {
            let _ = fs::remove_file(claim.path());
        }
    }
}

impl Claim {
    fn lock(paths: &Paths, record: &Record) -> io::Result<Self> {
        let path = claims(paths).join(paths::digest(record.session.as_str()));
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    fn holder(&self) -> Option<ProcessId> {
        let holder: ProcessId = serde_json::from_reader(io::BufReader::new(&self.0)).ok()?;
        (age(self.0.metadata()) < CLAIM_LIFE && holder.is_alive()).then_some(holder)
    }

    fn take(mut self, sleeper: ProcessId) -> io::Result<()> {
        self.0.set_len(0)?;
        self.0.write_all(&serde_json::to_vec(&sleeper)?)
    }
}
