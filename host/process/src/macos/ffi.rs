//! The calls into macOS that have no safe wrapper. Each only fills a buffer of ours.
#![allow(unsafe_code, reason = "libproc and sysctl are C interfaces")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::{io, mem, ptr};

/// From <sys/proc_info.h>.
const PROC_PIDFDVNODEPATHINFO: c_int = 2;

/// `struct vnode_fdinfowithpath`, whose first member is of no use here.
#[repr(C)]
struct OpenFile {
    _file_info: [u64; 3],
    vnode: libc::vnode_info_path,
}

unsafe extern "C" {
    fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
    fn mach_host_self() -> libc::mach_port_t;
}

/// A type of which every bit pattern is a value.
///
/// # Safety
///
/// The type may hold only integers, and arrays and structs of them.
pub unsafe trait Plain: Sized {
    fn zeroed() -> Self {
        // SAFETY: all zeroes is a bit pattern.
        unsafe { mem::zeroed() }
    }
}

macro_rules! plain {
    ($($name:ty),*) => {$(
        // SAFETY: each is an integer, or a C struct of integers.
        unsafe impl Plain for $name {}
    )*};
}
plain!(u32, u64, OpenFile, libc::rusage_info_v2, libc::vm_statistics64);
plain!(libc::proc_bsdshortinfo, libc::proc_taskinfo);
plain!(libc::proc_bsdinfo, libc::proc_fdinfo, libc::proc_vnodepathinfo);

/// Asks libproc for as many `T` as `room` holds, and keeps those that it gave.
fn list<T: Plain>(pid: u32, flavor: c_int, room: usize) -> Option<Vec<T>> {
    let mut items: Vec<T> = (0..room).map(|_| T::zeroed()).collect();
    let pid = pid.try_into().ok()?;
    let size = size_of_val(&*items).try_into().ok()?;
    // SAFETY: `items` has `size` bytes, and any bytes are valid in it.
    let filled = unsafe { libc::proc_pidinfo(pid, flavor, 0, items.as_mut_ptr().cast(), size) };
    items.truncate(usize::try_from(filled).ok()? / size_of::<T>());
    Some(items)
}

pub fn basics(pid: u32) -> Option<libc::proc_bsdinfo> {
    list(pid, libc::PROC_PIDTBSDINFO, 1)?.pop()
}

/// The little that is told of another user's process.
pub fn outline(pid: u32) -> Option<libc::proc_bsdshortinfo> {
    list(pid, libc::PROC_PIDT_SHORTBSDINFO, 1)?.pop()
}

pub fn task(pid: u32) -> Option<libc::proc_taskinfo> {
    list(pid, libc::PROC_PIDTASKINFO, 1)?.pop()
}

pub fn directories(pid: u32) -> Option<libc::proc_vnodepathinfo> {
    list(pid, libc::PROC_PIDVNODEPATHINFO, 1)?.pop()
}

pub fn descriptors(pid: u32) -> Option<Vec<libc::proc_fdinfo>> {
    list(pid, libc::PROC_PIDLISTFDS, basics(pid)?.pbi_nfiles as usize + 32)
}

pub fn file(pid: u32, descriptor: c_int) -> Option<libc::vnode_info_path> {
    let mut file = OpenFile::zeroed();
    let pid = pid.try_into().ok()?;
    let size = size_of::<OpenFile>() as c_int;
    let buffer = (&raw mut file).cast();
    // SAFETY: `buffer` has `size` bytes, and any bytes are valid in it.
    let filled =
        unsafe { libc::proc_pidfdinfo(pid, descriptor, PROC_PIDFDVNODEPATHINFO, buffer, size) };
    (filled == size).then_some(file.vnode)
}

pub fn usage(pid: u32) -> Option<libc::rusage_info_v2> {
    let mut usage = libc::rusage_info_v2::zeroed();
    let pid = pid.try_into().ok()?;
    let buffer = (&raw mut usage).cast();
    // SAFETY: this flavor writes one `rusage_info_v2` at the pointer, whatever its C type says.
    (unsafe { libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, buffer) } == 0).then_some(usage)
}

pub fn all_pids() -> io::Result<Vec<c_int>> {
    let count = |result: c_int| match usize::try_from(result) {
        Ok(count @ 1..) => Ok(count),
        _ => Err(io::Error::last_os_error()),
    };
    // SAFETY: with no buffer it only counts.
    let expected = count(unsafe { libc::proc_listallpids(ptr::null_mut(), 0) })?;
    let mut pids: Vec<c_int> = vec![0; expected + 256];
    let size = size_of_val(&*pids) as c_int;
    // SAFETY: `pids` has `size` bytes.
    let found = count(unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) })?;
    pids.truncate(found);
    Ok(pids)
}

pub fn program_path(pid: u32) -> Option<Vec<c_char>> {
    let mut path = vec![0; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    let pid = pid.try_into().ok()?;
    let size = path.len() as u32;
    // SAFETY: `path` has `size` bytes.
    (unsafe { libc::proc_pidpath(pid, path.as_mut_ptr().cast(), size) } > 0).then_some(path)
}

pub fn is_sandboxed(pid: u32) -> Option<bool> {
    let pid = pid.try_into().ok()?;
    // SAFETY: with no operation and no filter, it reads no further argument.
    let answer = unsafe { sandbox_check(pid, ptr::null(), 0) };
    (answer >= 0).then_some(answer > 0)
}

pub fn pages() -> Option<libc::vm_statistics64> {
    // SAFETY: it takes nothing. Each call adds a reference to the port, so there is only one.
    static HOST: LazyLock<libc::mach_port_t> = LazyLock::new(|| unsafe { mach_host_self() });
    let mut pages = libc::vm_statistics64::zeroed();
    let mut count = libc::HOST_VM_INFO64_COUNT;
    let buffer = (&raw mut pages).cast();
    // SAFETY: `buffer` has room for `count` integers, and any bytes are valid in it.
    let status =
        unsafe { libc::host_statistics64(*HOST, libc::HOST_VM_INFO64, buffer, &raw mut count) };
    (status == libc::KERN_SUCCESS).then_some(pages)
}

pub fn setting<T: Plain>(name: &CStr) -> Option<T> {
    let mut value = T::zeroed();
    let mut size = size_of::<T>();
    let buffer = (&raw mut value).cast();
    // SAFETY: `buffer` has `size` bytes, any bytes are valid in it, and nothing is set.
    let status =
        unsafe { libc::sysctlbyname(name.as_ptr(), buffer, &raw mut size, ptr::null_mut(), 0) };
    (status == 0 && size == size_of::<T>()).then_some(value)
}

pub fn argument_block(pid: u32) -> Option<Vec<u8>> {
    /// For the count, and the program's path with its padding, which the first answer may leave out.
    const HEAD: usize = 4 + 2 * libc::PATH_MAX as usize;
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.try_into().ok()?];
    let name = name.as_mut_ptr();
    let mut size = 0;
    // SAFETY: `name` has three parts. With no buffer it only gives the size.
    if unsafe { libc::sysctl(name, 3, ptr::null_mut(), &raw mut size, ptr::null_mut(), 0) } != 0 {
        return None;
    }
    // Given too little room, the kernel returns the wrong end of the block without a word.
    let room = (size + HEAD).min(setting::<u32>(c"kern.argmax")? as usize);
    let mut block = vec![0; room];
    let mut size = room;
    let buffer = block.as_mut_ptr().cast::<c_void>();
    // SAFETY: `name` has three parts, `buffer` has `size` bytes, and nothing is set.
    let status = unsafe { libc::sysctl(name, 3, buffer, &raw mut size, ptr::null_mut(), 0) };
    block.truncate(size);
    (status == 0 && size < room).then_some(block)
}

/// The pid at the other end of a connection.
pub fn peer(stream: &UnixStream) -> io::Result<u32> {
    let mut pid = 0_u32;
    let mut size = 4;
    let socket = stream.as_raw_fd();
    let buffer = (&raw mut pid).cast();
    // SAFETY: `buffer` has `size` bytes.
    let status = unsafe {
        libc::getsockopt(socket, libc::SOL_LOCAL, libc::LOCAL_PEERPID, buffer, &raw mut size)
    };
    if status == 0 { Ok(pid) } else { Err(io::Error::last_os_error()) }
}
