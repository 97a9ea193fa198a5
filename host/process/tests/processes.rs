//! The process layer, tried on real children.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use hibernate_process::{Process, ProcessId, Table, Tripwire, system_memory};
use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};

/// A shell that has run `script`, and lives until this is dropped.
struct Shell {
    child: Child,
    id: ProcessId,
}

impl Shell {
    fn run(script: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{script}\necho; read line")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = prepare(&mut command).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self { id: ProcessId::of(child.id()).unwrap(), child }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn arguments_directory_and_open_files_are_read_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    let odd = OsStr::from_bytes(b"a b\n'\xff");
    let shell = Shell::run("exec 7>held", |sh| sh.arg(odd).arg("").current_dir(&folder));
    assert_eq!(shell.id.argv().unwrap()[3..], [odd, OsStr::new("")]);
    assert_eq!(shell.id.directory().unwrap(), folder);
    assert_eq!(shell.id.open_files().unwrap()[&7], folder.join("held"));
    assert!(shell.id.memory().unwrap() > 0);
    let age = SystemTime::now().duration_since(shell.id.start_time().unwrap()).unwrap_or_default();
    assert!(age < Duration::from_secs(60));
}

#[test]
fn the_environment_is_the_one_it_was_started_with() {
    let environment = ProcessId::current().unwrap().environment().unwrap();
    assert_eq!(environment, std::env::vars_os().collect());
}

#[test]
fn a_later_holder_of_a_pid_is_neither_read_nor_signalled() {
    let shell = Shell::run("", |sh| sh);
    let earlier = ProcessId { started: shell.id.started - 1, ..shell.id };
    earlier.signal(Signal::KILL).unwrap();
    assert_eq!((earlier.is_alive(), earlier.argv()), (false, None));

    shell.id.signal(Signal::STOP).unwrap();
    until(|| Process::read(shell.id.pid).expect("it was killed").stopped);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux has a tripwire")]
fn input_stops_a_process_for_as_long_as_its_tripwire_lives() {
    let mut keyboard = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    pty::unlockpt(&keyboard).unwrap();
    let terminal = PathBuf::from(pty::ptsname(&keyboard, []).unwrap().into_string().unwrap());
    let input = rustix::fs::open(&terminal, OFlags::RDONLY | OFlags::NOCTTY, Mode::empty());
    let mut lines = BufReader::new(File::from(input.unwrap())).lines();
    let mut shell = Shell::run("", |sh| sh);
    let is_stopped = || Process::read(shell.id.pid).unwrap().stopped;

    let tripwire = Tripwire::set(shell.id, &terminal).unwrap();
    keyboard.write_all(b"first\n").unwrap();
    until(is_stopped);
    assert_eq!(lines.next().unwrap().unwrap(), "first");

    drop(tripwire);
    shell.id.signal(Signal::CONT).unwrap();
    keyboard.write_all(b"second\n").unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "second");
    drop(shell.child.stdin.take());
    until(|| !shell.id.is_alive());
}

#[test]
fn a_zombie_is_not_alive() {
    let shell = Shell::run("", |sh| sh);
    shell.id.signal(Signal::KILL).unwrap();
    until(|| !shell.id.is_alive());
    shell.id.signal(Signal::KILL).unwrap();
}

#[test]
fn descendants_reach_grandchildren() {
    let shell = Shell::run("exec 3<&0; (cat <&3 & wait) &", |sh| sh);
    let names = || -> Vec<_> {
        Table::read().unwrap().descendants(shell.id.pid).iter().map(|p| p.name.clone()).collect()
    };
    until(|| names().len() == 2 && names()[1] == "cat");
}

#[test]
fn a_plain_child_is_confined_as_its_parent_is() {
    let shell = Shell::run("", |sh| sh);
    let ours = ProcessId::current().unwrap().confinement().unwrap();
    assert_eq!(shell.id.confinement().unwrap().differences(&ours), [""; 0]);
}

#[test]
fn the_machine_has_memory() {
    let memory = system_memory();
    assert!(memory.available.unwrap() <= memory.total.unwrap());
}

#[test]
fn a_socket_names_its_peer() {
    let (ours, _theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    assert_eq!(hibernate_process::peer(&ours).unwrap(), std::process::id());
}
