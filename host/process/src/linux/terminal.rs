//! Control over which of a terminal's readers gets its input.
#![expect(unsafe_code, reason = "no safe wrapper has these two commands of `fcntl`")]

use std::ffi::c_int;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

// From <linux/fcntl.h>. The libc crate lacks them.
const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;

#[repr(C)]
struct Owner {
    kind: c_int,
    id: libc::pid_t,
}

/// Has the kernel stop a process whenever the terminal gets input, for as long as the files are open.
///
/// Each thread has a file, since a signal to the process lets all but one run on for a moment.
pub fn stop_on_input(terminal: &Path, pid: u32) -> io::Result<Vec<File>> {
    let mut files = Vec::new();
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let Ok(id) = thread?.file_name().to_string_lossy().parse() else { continue };
        let file = open(terminal)?;
        let owner = Owner { kind: F_OWNER_TID, id };
        // SAFETY: the file is open, and `Owner` is laid out as `struct f_owner_ex`.
        let is_set = unsafe {
            libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGSTOP) == 0
                && libc::fcntl(file.as_raw_fd(), F_SETOWN_EX, &raw const owner) == 0
        };
        match (!is_set).then(io::Error::last_os_error) {
            None => rustix::fs::fcntl_setfl(&file, OFlags::ASYNC)?,
            // The thread has ended.
            Some(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => continue,
            Some(error) => return Err(error),
        }
        files.push(file);
    }
    Ok(files)
}

/// Whether someone waits in `read` on the terminal, and so is ahead of all who read later.
pub fn has_reader(terminal: &Path) -> Option<bool> {
    // A read of no bytes has nothing to wait for but its turn.
    Some(rustix::io::read(open(terminal).ok()?, &mut [0; 0]) == Err(Errno::AGAIN))
}

fn open(terminal: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(terminal, flags, Mode::empty())?.into())
}
