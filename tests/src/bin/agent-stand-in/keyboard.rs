//! Reads the terminal as the real agents' runtimes do: it polls, and never waits in `read`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{env, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};

use crate::app::Event;

#[derive(Clone, Default)]
pub struct Keyboard(Arc<Mutex<()>>);

impl Keyboard {
    pub fn listen(events: Sender<Event>) -> io::Result<Self> {
        // A sandbox may hide the terminal's name.
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let reopened = rustix::termios::ttyname(io::stdin(), [])
            .and_then(|name| rustix::fs::open(name, flags, Mode::empty()));
        let mut terminal =
            File::from(reopened.or_else(|_| io::stdin().as_fd().try_clone_to_owned())?);
        let log = env::var_os("STAND_IN_INPUT_LOG")
            .map(|file| File::options().create(true).append(true).open(file));
        let mut log = log.transpose()?;
        let keyboard = Self::default();
        let own = keyboard.clone();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            loop {
                let _ = poll(&mut [PollFd::new(&terminal, PollFlags::IN)], None);
                let _turn = own.pause();
                match terminal.read(&mut buffer) {
                    Ok(length @ 1..) => {
                        log.iter_mut().for_each(|log| drop(log.write_all(&buffer[..length])));
                        let _ = events.send(Event::Input(buffer[..length].to_vec()));
                    }
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    _ => return events.send(Event::Terminate),
                }
            }
        });
        Ok(keyboard)
    }

    /// Nothing is read while the guard lives.
    pub fn pause(&self) -> MutexGuard<'_, ()> {
        self.0.lock().expect("the reader does not panic")
    }
}
