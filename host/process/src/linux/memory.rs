//! Memory of a process, of the machine and of our cgroup.

use std::fs::read_to_string;
use std::path::Path;

use hibernate_protocol::panes_view::{Pressure, SystemMemory};

use super::value;

fn kibibytes(text: &str, name: &str) -> Option<u64> {
    Some(value(text, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

pub fn memory(pid: u32) -> Option<u64> {
    let rollup = read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let parts = ["Private_Clean", "Private_Dirty", "Private_Hugetlb", "SwapPss"];
    Some(parts.iter().filter_map(|name| kibibytes(&rollup, name)).sum())
}

/// The machine's memory, or that of our cgroup where a limit makes it tighter.
pub fn system_memory() -> SystemMemory {
    read_under(Path::new("/"))
}

/// Where one version of cgroups keeps its limit, its use, and the cache that it would give up.
struct Cgroups {
    controller: &'static str,
    mount: &'static str,
    limit: &'static str,
    used: &'static str,
    cache: &'static str,
}

const VERSIONS: [Cgroups; 2] = [
    Cgroups {
        controller: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        used: "memory.current",
        cache: "inactive_file",
    },
    Cgroups {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        used: "memory.usage_in_bytes",
        cache: "total_inactive_file",
    },
];

fn read_under(root: &Path) -> SystemMemory {
    let text = |path: &Path| read_to_string(path).unwrap_or_default();
    let machine = text(&root.join("proc/meminfo"));
    let mut total = kibibytes(&machine, "MemTotal");
    let mut available = kibibytes(&machine, "MemAvailable");
    let mut stalls = vec![text(&root.join("proc/pressure/memory"))];

    let memberships = text(&root.join("proc/self/cgroup"));
    for version in VERSIONS {
        let ours = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == version.controller).then_some(path)
        });
        // A limit on any group above ours holds for us too.
        for group in ours.iter().flat_map(|path| Path::new(path).ancestors()) {
            let file = |name: &str| text(&root.join(version.mount).join(group).join(name));
            let Ok(limit) = file(version.limit).trim().parse::<u64>() else { continue };
            let used: u64 = file(version.used).trim().parse().unwrap_or(0);
            let cache = value(&file("memory.stat"), version.cache).and_then(|n| n.parse().ok());
            let room = limit.saturating_sub(used.saturating_sub(cache.unwrap_or(0)));
            total = total.map(|total| total.min(limit));
            available = available.map(|available| available.min(room));
            stalls.push(file("memory.pressure"));
        }
    }
    SystemMemory { total, available, pressure: pressure(&stalls) }
}

/// By the share of the last ten seconds in which some task, or every task, waited for memory.
fn pressure(reports: &[String]) -> Pressure {
    let worst = |tasks: &str| {
        let shares = reports.iter().filter_map(|report| {
            value(report, tasks)?.strip_prefix("avg10=")?.split(' ').next()?.parse::<f32>().ok()
        });
        shares.reduce(f32::max)
    };
    match (worst("some"), worst("full")) {
        (_, Some(10.0..)) => Pressure::Critical,
        (Some(10.0..), _) => Pressure::Warning,
        (Some(_), _) => Pressure::Normal,
        (None, _) => Pressure::Unknown,
    }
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
            ("proc/pressure/memory", "some avg10=60.00 x\nfull avg10=40.00 x\n"),
            ("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "9000\n"),
            ("sys/fs/cgroup/memory/a/memory.usage_in_bytes", "9500\n"),
        ]);
        assert_eq!((found.total, found.available), (Some(9000), Some(0)));
        assert_eq!(found.pressure, Pressure::Critical);
    }
}
