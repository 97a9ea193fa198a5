//! Memory of a process, of the machine and of our cgroup.

use std::fs::read_to_string;
use std::path::Path;

use hibernate_protocol::panes_view::{Pressure, SystemMemory};

use super::value;

/// A machine with more than one part in this many available is under no pressure.
const ROOMY: u64 = 4;

fn kibibytes(text: &str, name: &str) -> Option<u64> {
    Some(value(text, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

pub fn memory(pid: u32) -> Option<u64> {
    // WSL 1 and gVisor have only the long form.
    let read = |name| read_to_string(format!("/proc/{pid}/{name}"));
    Some(private(&read("smaps_rollup").or_else(|_| read("smaps")).ok()?))
}

/// Pages of files stay in the cache after an exit, so they do not count. Older kernels give no
/// share of the anonymous pages, only all of them.
fn private(maps: &str) -> u64 {
    let sum = |name| maps.lines().filter_map(|line| kibibytes(line, name)).reduce(|a, b| a + b);
    let anonymous = sum("Pss_Anon").or_else(|| sum("Anonymous"));
    [anonymous, sum("Private_Hugetlb"), sum("SwapPss")].into_iter().flatten().sum()
}

/// The machine's memory, or that of our cgroup where a limit makes it tighter.
pub fn system_memory() -> SystemMemory {
    read_under(Path::new("/"))
}

/// Where one version of cgroups keeps its limit, its use, and the cache that it would give up.
struct Cgroups {
    controller: &'static str,
    mount: &'static str,
    limits: &'static [&'static str],
    used: &'static str,
    caches: [&'static str; 2],
}

const VERSIONS: [Cgroups; 2] = [
    Cgroups {
        controller: "",
        mount: "sys/fs/cgroup",
        limits: &["memory.max", "memory.high"],
        used: "memory.current",
        caches: ["inactive_file", "active_file"],
    },
    Cgroups {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limits: &["memory.limit_in_bytes"],
        used: "memory.usage_in_bytes",
        caches: ["total_inactive_file", "total_active_file"],
    },
];

fn read_under(root: &Path) -> SystemMemory {
    let text = |path: &Path| read_to_string(path).unwrap_or_default();
    let machine = text(&root.join("proc/meminfo"));
    let mut total = kibibytes(&machine, "MemTotal");
    let zfs = zfs_cache(&text(&root.join("proc/spl/kstat/zfs/arcstats"))).unwrap_or(0);
    let mut available = kibibytes(&machine, "MemAvailable").map(|available| available + zfs);
    // Stalls also come from other groups' limits, which no stop of ours would ease.
    let has_room = available.zip(total).is_some_and(|(available, total)| available > total / ROOMY);
    let mut pressure = match pressure_in(&text(&root.join("proc/pressure/memory"))) {
        Some(_) if has_room => Some(Pressure::Normal),
        pressure => pressure,
    };

    let memberships = text(&root.join("proc/self/cgroup"));
    for version in VERSIONS {
        let ours = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == version.controller).then_some(path)
        });
        // A limit on any group above ours holds for us too.
        for group in ours.iter().flat_map(|path| Path::new(path).ancestors()) {
            let file = |name: &str| text(&root.join(version.mount).join(group).join(name));
            let number = |name: &str| file(name).trim().parse::<u64>().ok();
            let Some(limit) = version.limits.iter().filter_map(|name| number(name)).min() else {
                continue;
            };
            let stat = file("memory.stat");
            let caches = version.caches.map(|name| value(&stat, name)?.parse::<u64>().ok());
            let cache = caches.into_iter().flatten().sum();
            let room =
                limit.saturating_sub(number(version.used).unwrap_or(0).saturating_sub(cache));
            total = total.map(|total| total.min(limit));
            available = available.map(|available| available.min(room));
            pressure = pressure.max(pressure_in(&file("memory.pressure")));
        }
    }
    SystemMemory { total, available, pressure: pressure.unwrap_or_default() }
}

/// The memory that ZFS's cache would give up, which `MemAvailable` leaves out.
fn zfs_cache(stats: &str) -> Option<u64> {
    let read = |name| value(stats, name)?.rsplit(' ').next()?.parse::<u64>().ok();
    read("size")?.checked_sub(read("c_min")?)
}

/// By the share of the last ten seconds in which some task, or every task, waited for memory.
fn pressure_in(report: &str) -> Option<Pressure> {
    let share = |tasks| {
        value(report, tasks)?.strip_prefix("avg10=")?.split(' ').next()?.parse::<f32>().ok()
    };
    Some(match (share("some")?, share("full")) {
        (_, Some(10.0..)) => Pressure::Critical,
        (10.0.., _) => Pressure::Warning,
        _ => Pressure::Normal,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(files: &[(&str, &str)]) -> SystemMemory {
        let root = tempfile::tempdir().unwrap();
        let memory = [("proc/meminfo", "MemTotal:   1000 kB\nMemAvailable:    500 kB\n")];
        for (path, text) in memory.iter().chain(files) {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        read_under(root.path())
    }

    #[test]
    fn without_limits_the_machine_counts() {
        let found =
            machine(&[("proc/self/cgroup", "0::/a\n"), ("sys/fs/cgroup/a/memory.max", "max\n")]);
        assert_eq!((found.total, found.available), (Some(1_024_000), Some(512_000)));
        assert_eq!(found.pressure, Pressure::Unknown);
    }

    #[test]
    fn a_limit_on_a_parent_group_counts_with_its_pressure() {
        let found = machine(&[
            ("proc/self/cgroup", "0::/a/b\n"),
            ("proc/pressure/memory", "some avg10=0.00 avg60=0\nfull avg10=0.00 avg60=0\n"),
            ("sys/fs/cgroup/a/memory.max", "9000\n"),
            ("sys/fs/cgroup/a/memory.current", "8000\n"),
            ("sys/fs/cgroup/a/memory.stat", "anon 1\ninactive_file 500\n"),
            ("sys/fs/cgroup/a/memory.pressure", "some avg10=31.5 x\nfull avg10=2.00 x\n"),
        ]);
        assert_eq!((found.total, found.available), (Some(9000), Some(1500)));
        assert_eq!(found.pressure, Pressure::Warning);
    }

    #[test]
    fn a_version_1_limit_counts() {
        let found = machine(&[
            ("proc/self/cgroup", "4:cpu,memory:/a\n0::/\n"),
            ("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "9000\n"),
            ("sys/fs/cgroup/memory/a/memory.usage_in_bytes", "9500\n"),
        ]);
        assert_eq!((found.total, found.available), (Some(9000), Some(0)));
    }

    #[test]
    fn a_soft_limit_counts_and_all_of_a_groups_cache_is_room() {
        let found = machine(&[
            ("proc/self/cgroup", "0::/a\n"),
            ("sys/fs/cgroup/a/memory.max", "max\n"),
            ("sys/fs/cgroup/a/memory.high", "9000\n"),
            ("sys/fs/cgroup/a/memory.current", "9000\n"),
            ("sys/fs/cgroup/a/memory.stat", "inactive_file 500\nactive_file 4000\n"),
            ("sys/fs/cgroup/a/memory.pressure", "some avg10=60.0 x\nfull avg10=40.0 x\n"),
        ]);
        assert_eq!((found.total, found.available), (Some(9000), Some(4500)));
        assert_eq!(found.pressure, Pressure::Critical);
    }

    #[test]
    fn the_machines_stalls_count_only_when_it_has_little_room() {
        let stalls = ("proc/pressure/memory", "some avg10=60.00 x\nfull avg10=40.00 x\n");
        assert_eq!(machine(&[stalls]).pressure, Pressure::Normal);
        let tight = ("proc/meminfo", "MemTotal:   1000 kB\nMemAvailable:    200 kB\n");
        assert_eq!(machine(&[stalls, tight]).pressure, Pressure::Critical);
    }

    #[test]
    fn the_cache_of_zfs_is_available_down_to_its_floor() {
        let stats = "name   type data\nc_min  4    1000\nsize   4    301000\n";
        assert_eq!(machine(&[("proc/spl/kstat/zfs/arcstats", stats)]).available, Some(812_000));
    }

    #[test]
    fn memory_is_summed_over_every_mapping_and_leaves_out_pages_of_files() {
        let mapping = "Private_Clean:  90 kB\nAnonymous:  4 kB\nSwap:  50 kB\nSwapPss:  1 kB\n";
        assert_eq!(private(&mapping.repeat(2)), 10 * 1024);
        assert_eq!(private(&format!("Pss_Anon:  2 kB\n{mapping}")), 3 * 1024);
    }
}
