//! A program on a pseudo-terminal, with a model of its screen.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard, Weak, mpsc};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::{pty, termios};

const SCROLLBACK: usize = 2000;

pub type Emulator = vt100::Parser<Modes>;

/// What `vt100` leaves to its user.
#[derive(Default)]
pub struct Modes {
    pub focus_reports: bool,
    pub title: String,
    answers: Vec<u8>,
}

/// Dropping it hangs up.
pub struct Terminal {
    master: Arc<File>,
    emulator: Arc<Mutex<Emulator>>,
    keyboard: mpsc::Sender<Vec<u8>>,
}

/// Starts `command` as the leader of a session on a new terminal, and returns the master side.
#[allow(unsafe_code)]
pub fn spawn(mut command: Command, rows: u16, columns: u16) -> io::Result<(File, Child)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let slave: OwnedFd = rustix::fs::open(pty::ptsname(&master, [])?, flags, Mode::empty())?;
    termios::tcsetwinsize(&slave, window(rows, columns))?;
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave);
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        });
    }
    Ok((master.into(), command.spawn()?))
}

impl Terminal {
    pub fn spawn(command: Command, rows: u16, columns: u16) -> io::Result<(Self, Child)> {
        let (master, child) = spawn(command, rows, columns)?;
        Ok((Self::adopt(master)?, child))
    }

    /// Takes over the master side of a terminal that is already in use.
    pub fn adopt(master: File) -> io::Result<Self> {
        let size = termios::tcgetwinsize(&master)?;
        let rows = nonzero(size.ws_row);
        let columns = nonzero(size.ws_col);
        let emulator = Emulator::new_with_callbacks(rows, columns, SCROLLBACK, Modes::default());
        let (keyboard, typed) = mpsc::channel::<Vec<u8>>();
        let terminal =
            Self { master: Arc::new(master), emulator: Arc::new(Mutex::new(emulator)), keyboard };

        let master = Arc::downgrade(&terminal.master);
        thread::spawn(move || {
            typed.iter().try_for_each(|bytes| master.upgrade()?.as_ref().write_all(&bytes).ok())
        });
        let master = Arc::downgrade(&terminal.master);
        let emulator = terminal.emulator.clone();
        let keyboard = terminal.keyboard.clone();
        thread::spawn(move || display(&master, &emulator, &keyboard));
        Ok(terminal)
    }

    /// Types `bytes`, without waiting for the program to read them.
    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        let _ = self.keyboard.send(bytes.as_ref().to_vec());
    }

    pub fn send_after(&self, delay: Duration, text: &'static str) {
        let keyboard = self.keyboard.clone();
        thread::spawn(move || {
            thread::sleep(delay);
            keyboard.send(text.into())
        });
    }

    /// Presses and releases a mouse button (0 is left, 2 is right) on a cell, counted from 0.
    pub fn click(&self, button: u8, column: u16, row: u16) {
        let event = format!("\x1b[<{button};{};{}", column + 1, row + 1);
        self.send(format!("{event}M{event}m"));
    }

    /// Moves the pointer to a cell.
    pub fn point(&self, column: u16, row: u16) {
        self.send(format!("\x1b[<35;{};{}M", column + 1, row + 1));
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let mut emulator = self.emulator();
        if emulator.screen().size() != (nonzero(rows), nonzero(columns)) {
            // As in herdr, a shrink pushes rows off the top rather than lose those at the cursor.
            let lost = (emulator.screen().cursor_position().0 + 1).saturating_sub(rows);
            if lost > 0 && !emulator.screen().alternate_screen() {
                emulator.process(format!("\x1b[{lost}S\x1b[{lost}A").as_bytes());
            }
            emulator.set_size(nonzero(rows), nonzero(columns));
        }
        // Always, since bash reads the size and writes it back, which can undo a resize.
        let _ = termios::tcsetwinsize(&*self.master, window(rows, columns));
    }

    /// The screen, one line for each row, without trailing blanks.
    pub fn text(&self) -> String {
        let emulator = self.emulator();
        let screen = emulator.screen();
        let rows: Vec<String> =
            screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().to_owned()).collect();
        rows.join("\n").trim_end().to_owned()
    }

    /// The last rows of the scrollback and the screen together.
    pub fn recent(&self, count: usize) -> String {
        let mut screen = self.emulator().screen().clone();
        let width = screen.size().1.get();
        let mut rows: Vec<_> = screen.rows(0, width).collect();
        screen.set_scrollback(usize::MAX);
        for back in 1..=screen.scrollback() {
            screen.set_scrollback(back);
            rows.splice(..0, screen.rows(0, width).next());
        }
        rows[rows.len().saturating_sub(count)..].join("\n").trim_end().to_owned()
    }

    /// The column and row at which `text` first shows.
    pub fn find(&self, text: &str) -> Option<(u16, u16)> {
        self.text().lines().zip(0..).find_map(|(line, row)| {
            let column = unicode_width::UnicodeWidthStr::width(&line[..line.find(text)?]);
            Some((column.try_into().ok()?, row))
        })
    }

    pub fn emulator(&self) -> MutexGuard<'_, Emulator> {
        self.emulator.lock().unwrap()
    }

    pub fn master(&self) -> &File {
        &self.master
    }
}

/// Feeds output to the emulator until the program is gone or the `Terminal` is dropped.
fn display(master: &Weak<File>, emulator: &Mutex<Emulator>, keyboard: &mpsc::Sender<Vec<u8>>) {
    let patience = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };
    let mut buffer = [0; 16 << 10];
    while let Some(master) = master.upgrade() {
        let ready =
            rustix::event::poll(&mut [PollFd::new(&master, PollFlags::IN)], Some(&patience));
        if ready != Ok(1) {
            continue;
        }
        let Ok(count @ 1..) = master.as_ref().read(&mut buffer) else { return };
        let mut emulator = emulator.lock().unwrap();
        emulator.process(&buffer[..count]);
        let answers = std::mem::take(&mut emulator.callbacks_mut().answers);
        if !answers.is_empty() {
            let _ = keyboard.send(answers);
        }
    }
}

impl vt100::Callbacks for Modes {
    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into_owned();
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        let has = |number| params.contains(&[number].as_slice());
        match (prefix, action) {
            (Some(b'?'), 'h' | 'l') if has(1004) => self.focus_reports = action == 'h',
            (None, 'c') => self.answers.extend(b"\x1b[?62;22c"),
            (None, 'n') if has(6) => {
                let (row, column) = screen.cursor_position();
                self.answers.extend(format!("\x1b[{};{}R", row + 1, column + 1).bytes());
            }
            _ => {}
        }
    }
}

fn window(rows: u16, columns: u16) -> termios::Winsize {
    termios::Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

fn nonzero(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap_or(NonZeroU16::MIN)
}
