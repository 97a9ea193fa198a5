//! macOS, through libproc and sysctl.

mod ffi;

use std::collections::BTreeMap;
use std::ffi::{OsString, c_char};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

pub use ffi::peer;
use hibernate_protocol::panes_view::{Pressure, SystemMemory};
use rustix::io::Errno;
use rustix::process::{self as sys, Pid, Signal};

use crate::darwin::{self, Pages, Strings};
use crate::{Process, ProcessId};

/// The value of `e_tdev` for a process with no terminal.
const NO_DEVICE: u32 = u32::MAX;

/// Ticks of processor time in a second. Under Rosetta, `mach_timebase_info` gives another's.
static FREQUENCY: LazyLock<u64> =
    LazyLock::new(|| ffi::setting(c"hw.tbfrequency").unwrap_or(24_000_000));

/// The pid of every process.
pub fn pids() -> io::Result<Vec<u32>> {
    Ok(ffi::all_pids()?.into_iter().filter_map(|pid| pid.try_into().ok()).collect())
}

/// Whether the process runs as this user.
pub fn is_ours(pid: u32) -> bool {
    ffi::basics(pid).is_some_and(|info| info.pbi_uid == sys::geteuid().as_raw())
}

/// macOS cannot choose the signal that input sends, so nothing is stopped.
pub fn stop_on_input(_terminal: &Path, _pid: u32) -> io::Result<Vec<File>> {
    Ok(Vec::new())
}

/// macOS does not tell.
pub fn has_reader(_terminal: &Path) -> Option<bool> {
    None
}

/// The text in a fixed buffer, up to its NUL.
fn text(buffer: &[c_char]) -> OsString {
    OsString::from_vec(buffer.iter().map(|&c| c as u8).take_while(|&byte| byte != 0).collect())
}

fn microseconds(info: &libc::proc_bsdinfo) -> u64 {
    info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec
}

pub fn process(pid: u32) -> Option<Process> {
    let session = sys::getsid(Some(Pid::from_raw(pid.try_into().ok()?)?)).ok()?;
    let session = session.as_raw_nonzero().get().try_into().ok()?;
    let Some(info) = ffi::basics(pid) else { return foreign_process(pid, session) };
    if info.pbi_status == libc::SZOMB {
        return None;
    }
    let cpu = ffi::usage(pid).map_or(0, |usage| {
        let own = usage.ri_user_time + usage.ri_system_time;
        own + usage.ri_child_user_time + usage.ri_child_system_time
    });
    Some(Process {
        // The kernel notes the wall clock at the fork and never corrects it.
        id: ProcessId { pid, started: microseconds(&info) },
        parent: info.pbi_ppid,
        group: info.pbi_pgid,
        session,
        foreground_group: Some(info.e_tpgid).filter(|&id| id > 0 && info.e_tdev != NO_DEVICE),
        stopped: info.pbi_status == libc::SSTOP,
        running: ffi::task(pid).is_some_and(|task| task.pti_numrunning > 0),
        name: text(&info.pbi_comm).to_string_lossy().into_owned(),
        cpu: darwin::from_ticks(cpu, *FREQUENCY),
    })
}

/// Another user's process, as under `sudo`. Its start and its work cannot be read, so it counts as
/// running.
fn foreign_process(pid: u32, session: u32) -> Option<Process> {
    let info = ffi::outline(pid)?;
    let is_live = info.pbsi_status != libc::SZOMB && info.pbsi_uid != sys::geteuid().as_raw();
    is_live.then(|| Process {
        parent: info.pbsi_ppid,
        group: info.pbsi_pgid,
        session,
        stopped: info.pbsi_status == libc::SSTOP,
        running: true,
        ..Process::named(ProcessId { pid, started: 0 }, &text(&info.pbsi_comm).to_string_lossy())
    })
}

pub fn signal(pid: Pid, signal: Signal, is_the_one: impl Fn() -> bool) -> Result<(), Errno> {
    // No handle pins a process here. Pids are handed out in order, so for this one to be reused
    // between the check and the signal, all the others would have to be used up first.
    if is_the_one() { sys::kill_process(pid, signal) } else { Ok(()) }
}

/// The footprint, as Activity Monitor shows it: private, compressed and swapped pages.
pub fn memory(pid: u32) -> Option<u64> {
    ffi::usage(pid).map(|usage| usage.ri_phys_footprint)
}

pub fn terminal(pid: u32) -> Option<PathBuf> {
    let device = ffi::basics(pid).map(|info| info.e_tdev).filter(|&device| device != NO_DEVICE)?;
    let is_it =
        |path: &PathBuf| path.metadata().is_ok_and(|found| found.rdev() == u64::from(device));
    Some(darwin::pseudo_terminal(device).into()).filter(is_it)
}

pub fn argv(pid: u32) -> Option<Vec<OsString>> {
    Some(Strings::parse(&ffi::argument_block(pid)?)?.argv)
}

/// The kernel leaves out the environment of a protected program, so none means "could not tell".
pub fn environment(pid: u32) -> Option<Vec<OsString>> {
    let environment = Strings::parse(&ffi::argument_block(pid)?)?.environment;
    Some(environment).filter(|environment| !environment.is_empty())
}

fn path(vnode: &libc::vnode_info_path) -> Option<PathBuf> {
    Some(PathBuf::from(text(vnode.vip_path.as_flattened()))).filter(|path| path.is_absolute())
}

pub fn directory(pid: u32) -> Option<PathBuf> {
    path(&ffi::directories(pid)?.pvi_cdir)
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    Some(text(&ffi::program_path(pid)?).into())
}

pub fn open_files(pid: u32) -> Option<BTreeMap<u32, PathBuf>> {
    let files = ffi::descriptors(pid)?.into_iter().filter_map(|open| {
        let is_file = open.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32;
        let vnode = is_file.then(|| ffi::file(pid, open.proc_fd))??;
        Some((open.proc_fd.try_into().ok()?, path(&vnode)?))
    });
    Some(files.collect())
}

pub fn confinement(pid: u32) -> Option<BTreeMap<&'static str, String>> {
    let info = ffi::basics(pid)?;
    let root = path(&ffi::directories(pid)?.pvi_rdir).unwrap_or_default();
    Some(BTreeMap::from([
        ("macOS sandbox", ffi::is_sandboxed(pid)?.to_string()),
        ("user or group", format!("{} {}", info.pbi_uid, info.pbi_gid)),
        ("root directory", root.display().to_string()),
    ]))
}

pub fn ignored_signals(_pid: u32) -> Option<u64> {
    None
}

pub fn own_pid(pid: u32) -> Option<u32> {
    Some(pid)
}

pub fn start_time(pid: u32) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(microseconds(&ffi::basics(pid)?)))
}

pub fn start_ticks(_: ProcessId) -> Option<u64> {
    None
}

pub fn view(_: u32, path: &Path) -> PathBuf {
    path.to_owned()
}

/// The machine's memory.
pub fn system_memory() -> SystemMemory {
    let pages = ffi::pages().map(|counts| Pages {
        free: counts.free_count,
        speculative: counts.speculative_count,
        file_backed: counts.external_page_count,
        purgeable: counts.purgeable_count,
    });
    // Under Rosetta, a process's own page size is not the kernel's.
    let page_size = ffi::setting::<u32>(c"vm.pagesize");
    SystemMemory {
        total: ffi::setting(c"hw.memsize"),
        available: pages.zip(page_size).map(|(pages, size)| pages.available() * u64::from(size)),
        pressure: match ffi::setting::<u32>(c"kern.memorystatus_vm_pressure_level") {
            Some(1) => Pressure::Normal,
            Some(2) => Pressure::Warning,
            Some(4) => Pressure::Critical,
            _ => Pressure::Unknown,
        },
    }
}

/// Asks `pmset`, since IOKit would be loaded into every sleeper too.
pub fn on_battery() -> Option<bool> {
    let said = std::process::Command::new("/usr/bin/pmset").args(["-g", "ps"]).output().ok()?;
    let said = String::from_utf8_lossy(&said.stdout);
    said.contains("InternalBattery").then(|| said.contains("'Battery Power'"))
}
