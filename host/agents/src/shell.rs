//! The one definition of a shell: a program that is known to run the sleeper's line.

use std::ffi::OsStr;
use std::path::Path;

use hibernate_process::Process;

/// A program's name without its folder.
pub fn base_name(path: &OsStr) -> &str {
    Path::new(path).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

const SHELLS: [&str; 18] = [
    "ash", "bash", "csh", "dash", "fish", "ksh", "lksh", "loksh", "mksh", "nu", "oksh", "osh",
    "pdksh", "rbash", "sh", "tcsh", "yash", "zsh",
];

pub fn is_shell(process: &Process) -> bool {
    shell_name(process).is_some()
}

/// The kind of shell that a process is, by its own name or by that of the file that it runs.
pub fn shell_name(process: &Process) -> Option<&'static str> {
    let by_file = || known_as(base_name(process.id.executable()?.as_os_str()));
    known_as(&process.name).or_else(by_file)
}

pub fn is_shell_name(name: &str) -> bool {
    known_as(name).is_some()
}

/// Allows for a login shell's dash, a version after the name, and Nix's `.NAME-wrapped`.
fn known_as(name: &str) -> Option<&'static str> {
    let name = name.trim_start_matches(['-', '.']).trim_end_matches("-wrapped");
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c));
    SHELLS.into_iter().find(|&shell| shell == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_is_known_under_the_names_that_systems_give_it() {
        for name in ["-zsh", "zsh-5.9", "bash5", "ksh93", ".fish-wrapped", "yash"] {
            assert!(is_shell_name(name), "{name}");
        }
        for name in ["ssh", "vim", "shfmt", "sh-agent", "python3.11", ""] {
            assert!(!is_shell_name(name), "{name}");
        }
    }
}
