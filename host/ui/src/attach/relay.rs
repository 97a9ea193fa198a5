//! The I/O around the overlay: one thread that sleeps in `poll` until something happens.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use hibernate_protocol::client::Client as Daemon;
use hibernate_protocol::control::Reply;
use ratatui::layout::Size;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::Signal;
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};
use signal_hook::consts::signal::*;
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use super::input::Window;
use super::overlay::Overlay;
use super::pty;
use crate::request::{self, Answer};

/// The most that is read at once, and the most input that waits for herdr before we stop reading.
const CHUNK: usize = 64 << 10;

/// Signals, and a socket that becomes readable when one arrives or the bell is rung.
pub struct Signals {
    delivery: SignalDelivery<UnixStream, SignalOnly>,
    bell: Arc<UnixStream>,
}

/// Call it before the client starts, so that no exit or resize is missed.
pub fn catch_signals() -> io::Result<Signals> {
    let (read, write) = UnixStream::pair()?;
    let bell = Arc::new(write.try_clone()?);
    let caught =
        [SIGCHLD, SIGWINCH, SIGTSTP, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    Ok(Signals { delivery: SignalDelivery::with_pipe(read, write, SignalOnly, caught)?, bell })
}

/// Whether the input can be waited for. On macOS, `/dev/tty` cannot.
pub fn can_poll() -> bool {
    let mut input = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
    rustix::event::poll(&mut input, Some(&Timespec::default())).is_ok()
        && !input[0].revents().contains(PollFlags::NVAL)
}

pub fn run(
    client: pty::Client,
    signals: Signals,
    daemon: impl Fn() -> Option<Daemon>,
) -> io::Result<ExitStatus> {
    let mut relay = Relay {
        overlay: Overlay::new(window()?),
        cooked: termios::tcgetattr(stdin())?,
        hung_up: false,
        client,
        signals,
    };
    relay.make_raw()?;
    let mut buffer = vec![0; CHUNK];
    let (deliver, answers) = mpsc::channel();
    loop {
        let [signalled, herdr_ready, typed] = relay.wait()?;
        if signalled && let Some(status) = relay.handle_signals()? {
            while relay.read_herdr(&mut buffer)? {
                relay.write_terminal();
            }
            return Ok(status);
        }
        if typed {
            relay.read_terminal(&mut buffer);
            relay.write_herdr()?;
        }
        if herdr_ready {
            relay.read_herdr(&mut buffer)?;
        }
        for answer in answers.try_iter() {
            relay.overlay.answered(answer, Instant::now());
        }
        relay.overlay.tick(Instant::now());
        relay.write_herdr()?;
        relay.write_terminal();

        for request in relay.overlay.out.requests.drain(..) {
            let deliver = deliver.clone();
            let bell = relay.signals.bell.clone();
            let deliver = move |answer| {
                // Both fail only once the relay has ended.
                let _ = deliver.send(answer);
                let _ = (&*bell).write(&[0]);
            };
            match daemon() {
                Some(daemon) => request::send(&daemon, request, deliver),
                None => deliver(Answer { request, reply: Reply::Error("no daemon".into()) }),
            }
        }
    }
}

struct Relay {
    overlay: Overlay,
    client: pty::Client,
    signals: Signals,
    /// The terminal's settings as we found them.
    cooked: Termios,
    hung_up: bool,
}

impl Relay {
    fn make_raw(&self) -> io::Result<()> {
        let mut raw = self.cooked.clone();
        raw.make_raw();
        Ok(termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?)
    }

    fn make_cooked(&self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.cooked);
    }

    /// The readiness of the signals, herdr and the terminal.
    fn wait(&self) -> io::Result<[bool; 3]> {
        let backlog = self.overlay.out.herdr.len();
        let writable = if backlog > 0 { PollFlags::OUT } else { PollFlags::empty() };
        let mut fds = [
            PollFd::new(self.signals.delivery.get_read(), PollFlags::IN),
            PollFd::new(&self.client.terminal, PollFlags::IN | writable),
            PollFd::from_borrowed_fd(stdin(), PollFlags::IN),
        ];
        let watched = if self.hung_up || backlog >= CHUNK { 2 } else { 3 };
        let timeout = self.overlay.deadline().and_then(|deadline| {
            Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok()
        });
        match rustix::event::poll(&mut fds[..watched], timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(fds.map(|fd| !fd.revents().is_empty())),
            Err(error) => Err(error.into()),
        }
    }

    /// The client's status, once it has exited.
    fn handle_signals(&mut self) -> io::Result<Option<ExitStatus>> {
        for signal in self.signals.delivery.pending() {
            match signal {
                SIGCHLD => {}
                SIGWINCH => self.resize(),
                SIGTSTP => {
                    // In a session of its own, the client would ignore the polite form.
                    self.client.signal(Signal::STOP);
                    self.make_cooked();
                    signal_hook::low_level::raise(SIGSTOP)?;
                }
                SIGCONT => {
                    let _ = self.make_raw();
                    self.resize();
                    self.client.signal(Signal::CONT);
                }
                other => {
                    if let Some(signal) = Signal::from_named_raw(other) {
                        self.client.signal(signal);
                    }
                }
            }
        }
        self.client.process.try_wait()
    }

    fn resize(&mut self) {
        if let (Ok(size), Ok(window)) = (termios::tcgetwinsize(stdin()), window()) {
            self.overlay.resized(window);
            let _ = self.client.resize(size);
        }
    }

    fn read_terminal(&mut self, buffer: &mut [u8]) {
        match rustix::io::read(stdin(), &mut *buffer) {
            Ok(count @ 1..) => self.overlay.typed(&buffer[..count], Instant::now()),
            Err(Errno::INTR | Errno::AGAIN) => {}
            Ok(0) | Err(_) => self.hang_up(),
        }
    }

    /// Whether there was anything to read.
    fn read_herdr(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let count = not_now_is_zero(self.client.terminal.read(buffer))?;
        self.overlay.printed(&buffer[..count]);
        Ok(count > 0)
    }

    fn write_herdr(&mut self) -> io::Result<()> {
        let waiting = &mut self.overlay.out.herdr;
        if !waiting.is_empty() {
            let count = not_now_is_zero(self.client.terminal.write(waiting))?;
            waiting.drain(..count);
        }
        Ok(())
    }

    /// The write blocks, so a slow terminal holds herdr back just as it would without us.
    fn write_terminal(&mut self) {
        let mut written = 0;
        while written < self.overlay.out.terminal.len() && !self.hung_up {
            match rustix::io::write(stdout(), &self.overlay.out.terminal[written..]) {
                Ok(count) => written += count,
                // Another program may have left the terminal non-blocking.
                Err(Errno::INTR | Errno::AGAIN) => {
                    let writable = PollFd::from_borrowed_fd(stdout(), PollFlags::OUT);
                    let _ = rustix::event::poll(&mut [writable], None);
                }
                Err(_) => self.hang_up(),
            }
        }
        self.overlay.out.terminal.clear();
    }

    fn hang_up(&mut self) {
        self.hung_up = true;
        self.client.signal(Signal::HUP);
    }
}

/// Restores the terminal on every way out, a panic included.
impl Drop for Relay {
    fn drop(&mut self) {
        self.overlay.finish();
        self.write_terminal();
        self.make_cooked();
    }
}

fn window() -> io::Result<Window> {
    let size = termios::tcgetwinsize(stdin())?;
    let cells = Size::new(size.ws_col, size.ws_row);
    Ok(Window { cells, pixels: Size::new(size.ws_xpixel, size.ws_ypixel) })
}

/// A pseudo-terminal gives EIO once its session has ended, and SIGCHLD follows.
fn not_now_is_zero(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(0)
        }
        Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => Ok(0),
        other => other,
    }
}
