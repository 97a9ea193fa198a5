//! Processes that are held still for a moment, and are sure to be let go.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use hibernate_process::{Process, ProcessId, Tripwire};
use rustix::process::Signal;

const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// The watchdog's program. Its arguments are the terminal and the processes, and its last line of
/// input says whether the terminal is raw by our doing.
const WATCHDOG: &str = r#"
while read -r line; do raw=$line; done
[ "$raw" = true ] && stty icanon echo isig iexten icrnl opost < "$0"
kill -CONT "$@"
"#;

/// A line of processes, each an ancestor of the next. Dropping it lets them all go on.
///
/// The processes are stopped from the outside in and continued from the inside out, since a shell
/// that sees its child stop takes the terminal back.
pub struct Hold {
    processes: Vec<ProcessId>,
    terminal: PathBuf,
    /// A shell that continues them when its input ends, which it does even if we are killed.
    watchdog: Child,
    /// For the one of them that may run meanwhile.
    tripwire: Option<(ProcessId, Tripwire)>,
}

impl Hold {
    pub fn new(processes: Vec<ProcessId>, terminal: PathBuf) -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).arg(&terminal);
        watchdog.args(processes.iter().rev().map(|process| process.pid.to_string()));
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self {
            processes,
            terminal,
            watchdog: watchdog.process_group(0).spawn()?,
            tripwire: None,
        })
    }

    /// Says whether the terminal needs repair if we are killed. A shell echoes nothing on a raw one.
    pub fn note_raw_terminal(&mut self, is_raw: bool) {
        if let Some(input) = &mut self.watchdog.stdin {
            let _ = writeln!(input, "{is_raw}");
        }
    }

    /// Returns once each has stopped, or is gone.
    pub fn stop(&self) -> io::Result<()> {
        let started = Instant::now();
        for &process in &self.processes {
            process.signal(Signal::STOP)?;
            while Process::read(process.pid).is_some_and(|now| now.id == process && !now.stopped) {
                if started.elapsed() > STOP_TIMEOUT {
                    return Err(io::Error::other("it did not stop"));
                }
                thread::sleep(Duration::from_micros(200));
            }
        }
        Ok(())
    }

    /// Picks the process for `let_run`. Input to the terminal stops it again.
    pub fn pick(&mut self, process: ProcessId) -> io::Result<()> {
        if self.tripwire.as_ref().is_none_or(|(picked, _)| *picked != process) {
            self.tripwire = Some((process, Tripwire::set(process, &self.terminal)?));
        }
        Ok(())
    }

    pub fn let_run(&self) -> io::Result<()> {
        self.tripwire.as_ref().map_or(Ok(()), |(_, tripwire)| tripwire.resume())
    }

    /// Lets them all go on, for good.
    pub fn resume(&mut self) {
        self.tripwire = None;
        for process in self.processes.iter().rev() {
            let _ = process.signal(Signal::CONT);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.resume();
        let _ = self.watchdog.kill().and_then(|()| self.watchdog.wait());
    }
}
