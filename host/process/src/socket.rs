//! Finds the clients of a Unix socket without connecting to it.

use std::path::Path;

/// Whether anyone is connected to the socket at `path`. `None` if nothing is seen to listen there.
pub fn has_connections(path: &Path) -> Option<bool> {
    count(&table()?, path.to_str()?).checked_sub(1).map(|connections| connections > 0)
}

/// The listener has a row that ends in its path, and so has its end of each connection.
fn count(table: &str, path: &str) -> usize {
    table.lines().filter(|row| row.strip_suffix(path).is_some_and(|it| it.ends_with(' '))).count()
}

#[cfg(target_os = "linux")]
fn table() -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read("/proc/net/unix").ok()?).into_owned())
}

#[cfg(target_os = "macos")]
fn table() -> Option<String> {
    let listed = std::process::Command::new("/usr/sbin/netstat").args(["-f", "unix"]).output();
    Some(String::from_utf8_lossy(&listed.ok()?.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_connection_counts_for_as_long_as_the_listener_keeps_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a b.sock");
        assert_eq!(has_connections(&path), None);
        let listener = UnixListener::bind(&path).unwrap();
        assert_eq!(has_connections(&path), Some(false));
        let _client = UnixStream::connect(&path).unwrap();
        let _served = listener.accept().unwrap();
        assert_eq!(has_connections(&path), Some(true));
    }
}
