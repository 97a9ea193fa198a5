//! A new pseudo-terminal.

use std::fs::File;
use std::io;

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, Termios, Winsize};

pub struct Pty {
    /// Our end. It never blocks.
    pub master: File,
    /// The program's end. While it is held open, the program's last output outlives the program:
    /// macOS discards that on the last close.
    pub slave: File,
}

impl Pty {
    pub fn open(settings: &Termios, size: Winsize) -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = File::from(rustix::fs::open(pty::ptsname(&master, [])?, flags, Mode::empty())?);
        termios::tcsetattr(&slave, OptionalActions::Now, settings)?;
        termios::tcsetwinsize(&slave, size)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self { master: master.into(), slave })
    }
}
