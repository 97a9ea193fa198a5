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

/// Whether a process is a shell, by its own name or by that of the file that it runs.
pub fn is_shell(process: &Process) -> bool {
    let by_file =
        || process.id.executable().is_some_and(|f| is_shell_name(base_name(f.as_os_str())));
    is_shell_name(&process.name) || by_file()
}

/// Allows for a login shell's dash, a version after the name, and Nix's `.NAME-wrapped`.
pub fn is_shell_name(name: &str) -> bool {
    let name = name.trim_start_matches(['-', '.']).trim_end_matches("-wrapped");
    SHELLS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)))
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
