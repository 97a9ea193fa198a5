//! Linux, through /proc.

mod memory;
mod power;
mod terminal;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

pub use memory::{memory, system_memory};
pub use power::on_battery;
use rustix::io::Errno;
use rustix::process::{self as sys, Pid, PidfdFlags, Signal};
use rustix::time::{ClockId, clock_gettime};
pub use terminal::{has_reader, stop_on_input};

use crate::{Process, ProcessId, nul_terminated};

/// Start times count from boot, so each boot gets an offset of its own. It leaves room to add to.
static BOOT: LazyLock<u64> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let digits = id.chars().filter_map(|c| c.to_digit(16)).take(15);
    digits.fold(0, |number, digit| number << 4 | u64::from(digit))
});

/// The pid of every process.
pub fn pids() -> io::Result<Vec<u32>> {
    let entries = fs::read_dir("/proc")?;
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// Whether the process runs as this user.
pub fn is_ours(pid: u32) -> bool {
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|found| found.uid() == sys::geteuid().as_raw())
}

/// /proc/PID/stat.
struct Stat {
    line: String,
    /// Where the name, which may itself hold spaces and brackets, ends.
    name_end: usize,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let mut buffer = [0; 2048];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
        let line = String::from_utf8_lossy(&buffer[..length]).into_owned();
        Some(Self { name_end: line.rfind(')')?, line })
    }

    /// A field by its number in proc_pid_stat(5).
    fn field<T: std::str::FromStr>(&self, number: usize) -> Option<T> {
        self.line[self.name_end + 1..].split_ascii_whitespace().nth(number - 3)?.parse().ok()
    }
}

fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}

pub fn process(pid: u32) -> Option<Process> {
    let stat = Stat::read(pid)?;
    let state: char = stat.field(3)?;
    // A process whose first thread has ended shows as a zombie while the others run on.
    if matches!(state, 'Z' | 'X') && stat.field::<u32>(20)? <= 1 {
        return None;
    }
    Some(Process {
        id: ProcessId { pid, started: *BOOT + stat.field::<u64>(22)? },
        parent: stat.field(4)?,
        group: stat.field(5)?,
        session: stat.field(6)?,
        foreground_group: stat.field(8).filter(|&group| group > 0),
        stopped: state == 'T',
        running: state == 'R',
        name: stat.line[..stat.name_end].split_once('(')?.1.to_owned(),
        cpu: from_ticks((14..=17).filter_map(|number| stat.field::<u64>(number)).sum()),
    })
}

pub fn signal(pid: Pid, signal: Signal, is_the_one: impl Fn() -> bool) -> Result<(), Errno> {
    // The descriptor pins the process, so it cannot change between the check and the signal.
    match sys::pidfd_open(pid, PidfdFlags::empty()) {
        _ if !is_the_one() => Ok(()),
        Ok(pinned) => sys::pidfd_send_signal(pinned, signal),
        // Kernels before 5.3, and some containers.
        Err(_) => sys::kill_process(pid, signal),
    }
}

pub fn terminal(pid: u32) -> Option<PathBuf> {
    let device = Stat::read(pid)?.field::<u64>(7).filter(|&device| device != 0)?;
    let is_it = |path: &PathBuf| fs::metadata(path).is_ok_and(|found| found.rdev() == device);
    let pseudo = PathBuf::from(format!("/dev/pts/{}", rustix::fs::minor(device)));
    Some(pseudo).filter(is_it).or_else(|| open_files(pid)?.into_values().find(is_it))
}

pub fn argv(pid: u32) -> Option<Vec<OsString>> {
    Some(nul_terminated(&fs::read(format!("/proc/{pid}/cmdline")).ok()?).collect())
}

pub fn environment(pid: u32) -> Option<Vec<OsString>> {
    Some(nul_terminated(&fs::read(format!("/proc/{pid}/environ")).ok()?).collect())
}

/// Where a link in /proc leads, without the mark that the kernel adds to a deleted file's name.
fn target(link: impl AsRef<Path>) -> Option<PathBuf> {
    let path = fs::read_link(link).ok()?;
    match path.as_os_str().as_bytes().strip_suffix(b" (deleted)") {
        Some(name) if !path.exists() => Some(std::ffi::OsStr::from_bytes(name).into()),
        _ => Some(path),
    }
}

pub fn directory(pid: u32) -> Option<PathBuf> {
    target(format!("/proc/{pid}/cwd"))
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    target(format!("/proc/{pid}/exe"))
}

pub fn open_files(pid: u32) -> Option<BTreeMap<u32, PathBuf>> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.filter_map(Result::ok);
    let files = entries.filter_map(|entry| {
        let path = target(entry.path()).filter(|path| path.is_absolute())?;
        Some((entry.file_name().to_str()?.parse().ok()?, path))
    });
    Some(files.collect())
}

fn status(pid: u32) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/status")).ok()?).into_owned())
}

/// The value in a line such as `Name: value` or `name value`.
fn value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix([':', ' ']))?;
    Some(rest.trim())
}

pub fn confinement(pid: u32) -> Option<BTreeMap<&'static str, String>> {
    // Landlock does not show, but without privileges it cannot be had without no-new-privileges.
    const STATUS: [(&str, &[&str]); 4] = [
        ("no-new-privileges", &["NoNewPrivs"]),
        ("seccomp", &["Seccomp", "Seccomp_filters"]),
        ("capabilities", &["CapBnd", "CapEff"]),
        ("user or group", &["Uid", "Gid", "Groups"]),
    ];
    const LINKS: [(&str, &str); 9] = [
        ("cgroup namespace", "ns/cgroup"),
        ("IPC namespace", "ns/ipc"),
        ("mount namespace", "ns/mnt"),
        ("network namespace", "ns/net"),
        ("pid namespace", "ns/pid"),
        ("time namespace", "ns/time"),
        ("user namespace", "ns/user"),
        ("UTS namespace", "ns/uts"),
        ("root directory", "root"),
    ];
    let status = status(pid)?;
    let mut found = BTreeMap::new();
    for (name, fields) in STATUS {
        let values: Vec<_> = fields.iter().filter_map(|field| value(&status, field)).collect();
        found.insert(name, values.join(" "));
    }
    for (name, link) in LINKS {
        let target = fs::read_link(format!("/proc/{pid}/{link}"));
        found.extend(target.map(|target| (name, target.display().to_string())));
    }
    let label = fs::read_to_string(format!("/proc/{pid}/attr/current"));
    // A classic snap, as Node's is, has a label that only takes notes, and gets it again at any start.
    let is_classic_snap = |label: &str| label.starts_with("snap.") && label.contains("(complain)");
    let label =
        label.map(|label| if is_classic_snap(&label) { "unconfined\n".into() } else { label });
    found.extend(label.map(|label| ("security label", label)));
    Some(found)
}

pub fn ignored_signals(pid: u32) -> Option<u64> {
    u64::from_str_radix(value(&status(pid)?, "SigIgn")?.trim(), 16).ok()
}

pub fn own_pid(pid: u32) -> Option<u32> {
    match value(&status(pid)?, "NSpid") {
        Some(nested) => nested.split_ascii_whitespace().last()?.parse().ok(),
        None => Some(pid),
    }
}

pub fn start_time(pid: u32) -> Option<SystemTime> {
    let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
    SystemTime::now().checked_sub(uptime.saturating_sub(from_ticks(Stat::read(pid)?.field(22)?)))
}

pub fn start_ticks(id: ProcessId) -> Option<u64> {
    id.started.checked_sub(*BOOT)
}

pub fn view(pid: u32, path: &Path) -> PathBuf {
    Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").unwrap_or(path))
}

/// The pid at the other end of a connection.
pub fn peer(stream: &UnixStream) -> io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(stream)?.pid.as_raw_nonzero().get().unsigned_abs())
}
