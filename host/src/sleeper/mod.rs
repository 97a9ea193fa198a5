//! The small foreground process in a hibernated pane.
//!
//! It wakes by `exec`, so the agent is the very job that the shell started: Ctrl-Z and `fg` work,
//! and nothing nests. It needs only its record, never the daemon, the config or a guest.

mod draw;
mod guard;
mod keys;
mod terminal;
mod tether;

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, mem};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hibernate_process::ProcessId;
use hibernate_protocol::{RecordId, text};
use keys::Burst;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::stdio::stdin;
use terminal::Terminal;
pub(crate) use terminal::cook;
use tether::Tether;

use crate::link::{ToDaemon, ToSleeper};
use crate::paths::Paths;
use crate::record::{Input, Note, Record, Stage};
use crate::store::{self, Store};
use crate::{NAME, crash};

const SEATED: &str = "--seated";
/// Wakes as soon as it has started.
pub(crate) const WAKE: &str = "--wake";
/// How long a wake waits for the daemon to hand over the secrets.
const WELCOME_LIMIT: Duration = Duration::from_secs(1);

pub(crate) fn arguments(paths: &Paths, record: &RecordId) -> [String; 2] {
    ["sleeper".to_owned(), format!("{}/{record}", paths.session_name)]
}

/// `sleeper SESSION/RECORD [--wake]`, run as the state folder's copy of the program.
pub fn main(arguments: &[OsString]) -> Result<()> {
    let target = arguments.first().and_then(|target| target.to_str()?.split_once('/'));
    let (session, id) = target.context("a sleeper is started by the daemon")?;
    let program = env::current_exe()?;
    let paths = Paths::recorded(program.ancestors().nth(2).context("no state folder")?, session)?;
    let store = Store::open(&paths.session())?;
    let id = RecordId::from(id);
    let record = store.record(&id).with_context(|| format!("record {id} cannot be used"))?;
    let has = |flag| arguments.iter().any(|argument| argument == flag);
    if !has(SEATED) {
        // What was typed before now was meant for the shell.
        rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush)
            .context("a sleeper needs a terminal")?;
        // herdr gives a sidebar row, and prompts, to a process that starts with this variable.
        let mut again = Command::new(paths.binary());
        again.arg("sleeper").args(arguments).arg(SEATED).env("HERDR_AGENT", record.agent.as_str());
        return Err(again.exec().into());
    }

    let _only_sleeper = store.hold(&id).map_err(|_| anyhow!("{record} has a sleeper already"))?;
    if let Err(why) = record.admits_sleeper(store.note(&id).as_ref()) {
        bail!("{record} gets no sleeper, as {why}; `{NAME} status` says more");
    }
    let process = ProcessId::current()?;
    let sleeper = Sleeper {
        tether: Tether::new(paths.clone(), id, process),
        note: Note { sleeper: process, stage: Stage::Holding, input: Input::default() },
        burst: Burst::default(),
        burst_ends: None,
        wanted: has(WAKE),
        started: Instant::now(),
        remark: Remark::None,
        paths,
        store,
        record,
    };
    sleeper.run()
}

struct Sleeper {
    paths: Paths,
    store: Store,
    record: Record,
    tether: Tether,
    /// Holds the input of the bursts that have ended.
    note: Note,
    burst: Burst,
    burst_ends: Option<Instant>,
    wanted: bool,
    started: Instant,
    remark: Remark,
}

/// What the sleeper has to say after a wake that did not happen.
#[derive(PartialEq)]
enum Remark {
    None,
    Declined(String),
    Asking(String),
    /// The person has been asked, and said yes.
    Agreed,
    /// The input is on the screen only, so the next key wakes without it.
    InputUnsaved,
}

enum Ending {
    Launch,
    Leave,
    Dismissed,
}

impl Sleeper {
    fn run(mut self) -> Result<()> {
        let (resized, on_resize) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(signal_hook::consts::SIGWINCH, on_resize)?;
        let terminal = Terminal::take()?;
        self.draw(&terminal)?;
        self.save(Stage::Holding);
        guard::sweep_claims(&self.paths);
        let ending = self.hold(&terminal, &resized)?;
        drop(terminal);
        let Self { paths, record, mut tether, note, .. } = self;
        let by_hand = record.by_hand();
        if let Ending::Launch = ending {
            // The daemon delivers the input, and reports a resume that fails.
            tether.revive();
            crash::point(&paths, "before-exec");
            let error = record.launch.command(&tether.secrets.unwrap_or_default()).exec();
            bail!("cannot start {}: {error}\n{by_hand}", record.agent);
        }
        let fate = match ending {
            Ending::Leave => {
                format!("stays asleep; `{NAME} wake {}` brings it back", record.place.pane)
            }
            _ => "is no longer kept in this pane".to_owned(),
        };
        let input = draw::held_input(&record, &note.input);
        println!("{}", text::plain_lines(&format!("{} {fate}.\n{input}{by_hand}", record.agent)));
        store::put_back_transcript(&paths.session(), &record)
            .context("its transcript cannot be put back")
    }

    fn hold(&mut self, terminal: &Terminal, mut resized: &UnixStream) -> Result<Ending> {
        loop {
            let [typed, redraw, called] = self.wait(resized)?;
            let mut chunk = [0; 4096];
            if redraw {
                _ = resized.read(&mut chunk)?;
                self.draw(terminal)?;
                self.tether.connect();
            }
            if typed {
                let count = rustix::io::read(stdin(), &mut chunk)?;
                ensure!(count > 0, "the terminal was closed");
                if self.hear(&chunk[..count]) {
                    self.end_burst();
                    self.save(Stage::Left);
                    return Ok(Ending::Leave);
                }
                if self.burst_ends.is_some() {
                    self.draw(terminal)?;
                }
            }
            for message in if called { self.tether.receive() } else { Vec::new() } {
                match message {
                    ToSleeper::Dismiss => return Ok(Ending::Dismissed),
                    message => self.wanted |= matches!(message, ToSleeper::Wake),
                }
            }
            let now = Instant::now();
            if self.tether.retry_at.is_some_and(|at| at <= now) {
                self.tether.revive();
            }
            if self.burst_ends.is_some_and(|at| at <= now) {
                self.end_burst();
                self.draw(terminal)?;
            }
            if !typed && self.wakes_at().is_some_and(|at| at <= now) {
                self.wanted = false;
                if self.may_launch() {
                    return Ok(Ending::Launch);
                }
                self.draw(terminal)?;
            }
        }
    }

    /// Blocks until the terminal, a resize or the daemon has something, or a deadline has come.
    fn wait(&self, resized: &UnixStream) -> Result<[bool; 3]> {
        let deadline =
            [self.burst_ends, self.tether.retry_at, self.wakes_at()].into_iter().flatten().min();
        let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
        let timeout = left.map(Timespec::try_from).transpose()?;
        let terminal = stdin();
        let mut watched =
            vec![PollFd::new(&terminal, PollFlags::IN), PollFd::new(resized, PollFlags::IN)];
        watched.extend(self.tether.stream.iter().map(|stream| PollFd::new(stream, PollFlags::IN)));
        match poll(&mut watched, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok([0, 1, 2].map(|index| watched.get(index).is_some_and(|fd| !fd.revents().is_empty())))
    }

    /// A wake waits for typing to pause, so that none of it reaches an agent that is not ready.
    fn wakes_at(&self) -> Option<Instant> {
        let delay = if self.tether.welcomed { Duration::ZERO } else { WELCOME_LIMIT };
        (self.wanted && self.burst_ends.is_none()).then(|| self.started + delay)
    }

    /// Returns whether the person wants to leave.
    fn hear(&mut self, bytes: &[u8]) -> bool {
        let before = self.burst.input();
        let signals = self.burst.feed(bytes);
        self.burst_ends = self.burst.patience().map(|patience| Instant::now() + patience);
        if let Some(focused) = signals.focus {
            self.tether.report_focus(focused);
        }
        if self.burst.input() != before && self.answer().is_none() {
            self.save(Stage::Holding);
        }
        signals.leave
    }

    fn answer(&self) -> Option<bool> {
        self.burst.answer().filter(|_| matches!(self.remark, Remark::Asking(_)))
    }

    fn end_burst(&mut self) {
        let answer = self.answer();
        let mut input = mem::take(&mut self.burst).finish();
        (self.burst_ends, self.wanted) = (None, answer != Some(false));
        match answer {
            Some(true) => self.remark = Remark::Agreed,
            Some(false) => self.remark = Remark::None,
            None => {
                // A daemon that crashed as it typed our line may have typed it twice.
                let own_line = arguments(&self.paths, &self.record.id).join(" ");
                input.prompts.retain(|prompt| !prompt.ends_with(&own_line));
                self.note.input.append(input);
            }
        }
    }

    /// If this returns true, the note says that the agent was launched.
    fn may_launch(&mut self) -> bool {
        let secrets = self.tether.secrets.clone().unwrap_or_default();
        let agreed = matches!(self.remark, Remark::Agreed | Remark::InputUnsaved);
        if let Some(doubt) = guard::doubt(&self.record, &secrets).filter(|_| !agreed) {
            let why = format!("it is asking in its pane. {doubt}");
            self.tether.send(&ToDaemon::Declined { why });
            self.remark = Remark::Asking(doubt);
            return false;
        }
        if let Err(why) = guard::clear(&self.paths, &self.record, self.note.sleeper) {
            self.tether.send(&ToDaemon::Declined { why: why.clone() });
            self.remark = Remark::Declined(why);
            return false;
        }
        crash::point(&self.paths, "before-note");
        if self.save(Stage::Launched)
            || self.note.input.is_empty()
            || self.remark == Remark::InputUnsaved
        {
            return true;
        }
        self.tether.send(&ToDaemon::Declined { why: "its input cannot be saved".into() });
        self.remark = Remark::InputUnsaved;
        false
    }

    /// Returns whether it worked. A disk that is full must not keep an agent asleep.
    fn save(&self, stage: Stage) -> bool {
        let note = Note { stage, input: self.input(), ..self.note };
        self.store.save_note(&self.record.id, &note).is_ok()
    }

    fn input(&self) -> Input {
        let mut input = self.note.input.clone();
        input.append(self.burst.input());
        input
    }
}
