//! Where the machine's power comes from.

use std::fs;
use std::path::Path;

/// `None` on a machine with no battery of its own.
pub fn on_battery() -> Option<bool> {
    read_under(Path::new("/sys/class/power_supply"))
}

fn read_under(folder: &Path) -> Option<bool> {
    let says = |supply: &Path, file: &str, word: &str| {
        fs::read_to_string(supply.join(file)).is_ok_and(|text| text.trim() == word)
    };
    let supplies = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    // The battery of a mouse or a headset is listed too.
    let own = supplies.filter(|supply| !says(supply, "scope", "Device"));
    let (batteries, chargers): (Vec<_>, Vec<_>) = own.partition(|it| says(it, "type", "Battery"));
    let is_draining = batteries.iter().any(|battery| says(battery, "status", "Discharging"));
    let is_plugged_in = chargers.iter().any(|charger| says(charger, "online", "1"));
    (!batteries.is_empty()).then_some(is_draining && !is_plugged_in)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(files: &str) -> Option<bool> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files.split_whitespace().filter_map(|file| file.split_once('=')) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        read_under(root.path())
    }

    #[test]
    fn only_the_machines_own_battery_counts_and_only_unplugged() {
        let draining = "B/type=Battery B/status=Discharging AC/type=Mains";
        assert_eq!(machine(&format!("{draining} AC/online=0")), Some(true));
        assert_eq!(machine(&format!("{draining} AC/online=1")), Some(false));
        assert_eq!(machine(&format!("{draining} B/scope=Device")), None);
        assert_eq!(machine("B/type=Battery B/status=Full"), Some(false));
    }
}
