//! A pane's terminal: its line settings, and the modes that programs leave on.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, OutputModes, Termios};

/// Turns off every mode that an agent may have died with.
pub const RESET: &str = concat!(
    "\x1b[?2026l",                                             // synchronised output
    "\x1b[=0u\x1b[?1049l\x1b[=0u\x1b[>4;0m", // keyboard protocols, on both screens
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1016l", // mouse
    "\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[?2048l", // reports of focus, paste, theme and size
    "\x1b[?1l\x1b>\x1b[r\x1b[?7h\x1b[?25h\x1b[0 q\x1b[0m", // keypad, margins, wrapping, cursor
    "\x1b]2;\x07",                           // title
);
/// No cursor, no wrapping, focus reports, bracketed paste and exact keys. A sleeper stays on the main
/// screen: herdr makes the other one wider, and a change of size garbles an agent that is starting.
pub const SLEEPER_MODES: &str = "\x1b[?25l\x1b[?7l\x1b[?1004h\x1b[?2004h\x1b[=1u";
pub const WRAP_ON: &str = "\x1b[?7h";
pub const WRAP_OFF: &str = "\x1b[?7l";
pub const CLEAR: &str = "\x1b[0m\x1b[H\x1b[J";

/// Opens a terminal without making it ours.
pub fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// `settings` with line editing, echo and signals, as a shell gives a terminal to a program.
pub fn canonical(mut settings: Termios) -> Termios {
    if !settings.local_modes.contains(LocalModes::ICANON) {
        settings.input_modes |= InputModes::ICRNL | InputModes::IXON;
        settings.output_modes |= OutputModes::OPOST | OutputModes::ONLCR;
        settings.local_modes |=
            LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
    }
    settings
}

/// Whether the terminal reads a line with echo off, as for a password.
pub fn reads_secret(terminal: impl AsFd) -> bool {
    let modes = termios::tcgetattr(terminal).map(|settings| settings.local_modes);
    modes.is_ok_and(|modes| modes & (LocalModes::ICANON | LocalModes::ECHO) == LocalModes::ICANON)
}

/// Whether the terminal turns Enter into a line feed.
pub fn translates_enter(terminal: impl AsFd) -> bool {
    termios::tcgetattr(terminal).is_ok_and(|it| it.input_modes.contains(InputModes::ICRNL))
}

/// Whether this process's job has its terminal.
pub fn is_in_front() -> bool {
    termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}

pub fn name(terminal: impl AsFd) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(termios::ttyname(terminal, [])?.into_bytes()).into())
}

pub fn set_canonical(terminal: impl AsFd) -> io::Result<()> {
    set(&terminal, &canonical(termios::tcgetattr(&terminal)?))
}

/// Lets every byte through, both ways. Returns the settings that the terminal had.
pub fn set_raw(terminal: impl AsFd) -> io::Result<Termios> {
    let before = termios::tcgetattr(&terminal)?;
    let mut raw = before.clone();
    raw.make_raw();
    set(terminal, &raw).map(|()| before)
}

/// Changes the settings at once, and drops no input.
pub fn set(terminal: impl AsFd, settings: &Termios) -> io::Result<()> {
    Ok(termios::tcsetattr(terminal, OptionalActions::Now, settings)?)
}
