//! Whether SIGINT makes a shell drop the rest of its command line, as a first stop relies on.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hibernate_process::{Environment, Process};
use hibernate_protocol::{Refusal, text};
use regex_lite::Regex;

use crate::arguments::is_flag;
use crate::shell::shell_name;

/// The shells that have been seen to drop it. tcsh goes on.
const DROPPING: [&str; 9] = ["ash", "bash", "dash", "fish", "ksh", "mksh", "sh", "yash", "zsh"];
/// The options of those shells that take a value.
const VALUED: [&str; 6] = ["--init-command", "--init-file", "--rcfile", "-C", "-O", "-o"];
/// How many times `source` is followed from a start-up file.
const SOURCE_DEPTH: usize = 3;

const REMEDY: &str = "start it with `herdr-hibernate run --` in front";

/// Refuses the first stop of an agent whose shell may run what follows the agent's command.
pub fn check(shell: &Process) -> Result<(), Refusal> {
    let Some(name) = shell_name(shell) else { return Ok(()) };
    let environment = shell.id.environment().unwrap_or_default();
    let why = if !DROPPING.contains(&name) {
        format!("{name} would run the rest of its command line")
    } else if runs_script(&shell.id.argv().unwrap_or_default()) {
        "a script started it, and would go on".to_owned()
    } else if shell.id.ignores_interrupt() {
        "its shell ignores SIGINT, and would run the rest of its command line".to_owned()
    } else if let Some(file) = file_with_trap(name, &environment) {
        let file = text::plain(&file.file_name().unwrap_or_default().to_string_lossy());
        format!("{file} traps SIGINT, so its shell would run the rest of its command line")
    } else {
        return Ok(());
    };
    Err(Refusal::NotResumable(format!("{why}; {REMEDY}")))
}

/// Looks for a trap that was typed at the prompt, which only the shell's scrollback shows.
pub fn check_scrollback(text: &str) -> Result<(), String> {
    static TYPED_TRAP: LazyLock<Regex> = LazyLock::new(|| {
        let trap = r#"(?:trap +(?:-- +)?(-?)(?:"[^"]*"|'[^']*'|[^ ;]*)(?: +\w+)*? +['"]?(?i:(?:SIG)?INT|2)\b|TRAPINT\b|function .*(?:--on-signal[ =]|-s +)(?:SIG)?INT\b)"#;
        Regex::new(&format!(r"(?m)(?:[$#%>❯➜λ»)] +|[;&{{] *){trap}")).expect("the pattern is fixed")
    });
    let is_reset = |trap: &regex_lite::Captures| trap.get(1).is_some_and(|it| !it.is_empty());
    match TYPED_TRAP.captures_iter(text).last() {
        Some(trap) if !is_reset(&trap) => Err(format!(
            "a trap on SIGINT was typed at its shell, which would run the rest of its command line; {REMEDY}"
        )),
        _ => Ok(()),
    }
}

fn runs_script(argv: &[OsString]) -> bool {
    argv.array_windows().any(|[before, word]| {
        let is_short = !word.as_encoded_bytes().starts_with(b"--");
        if is_flag(word) {
            word == "--command" || (is_short && word.as_encoded_bytes().contains(&b'c'))
        } else {
            !VALUED.iter().any(|option| before == option)
        }
    })
}

fn file_with_trap(shell: &str, environment: &Environment) -> Option<PathBuf> {
    let variable = |name: &str| environment.get(OsStr::new(name)).map(PathBuf::from);
    let home = variable("HOME")?;
    let in_folder = |folder: &Path, names: &[&str]| -> Vec<_> {
        names.iter().map(|name| folder.join(name)).collect()
    };
    let files = match shell {
        "bash" => in_folder(&home, &[".bashrc", ".bash_profile", ".bash_login", ".profile"]),
        "zsh" => {
            let folder = variable("ZDOTDIR").unwrap_or_else(|| home.clone());
            in_folder(&folder, &[".zshenv", ".zprofile", ".zshrc", ".zlogin"])
        }
        "fish" => {
            let folder = variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
            in_folder(&folder, &["fish/config.fish"])
        }
        _ => [home.join(".profile")].into_iter().chain(variable("ENV")).collect(),
    };
    static TRAP: LazyLock<Regex> = LazyLock::new(|| {
        let trap =
            r"^[^#]*(\btrap +[^- ].*[ '](?i:(SIG)?INT|2)\b|\bTRAPINT\b|--on-signal[ =](SIG)?INT\b)";
        Regex::new(trap).expect("the pattern is fixed")
    });
    let is_trap =
        |line: &str| (line.contains("trap ") || line.contains("INT")) && TRAP.is_match(line);
    files.into_iter().find_map(|file| find_line(file, &is_trap, [&home, &home], SOURCE_DEPTH))
}

/// Whether a script that `shell` runs, or one that it sources, sets a trap of any kind.
pub fn has_any_trap(script: PathBuf, shell: &Process) -> bool {
    let home = shell.id.environment().and_then(|mut it| it.remove(OsStr::new("HOME")));
    let folders =
        [&*PathBuf::from(home.unwrap_or_default()), &*shell.id.directory().unwrap_or_default()];
    let is_trap = |line: &str| {
        !line.trim_start().starts_with('#')
            && ["trap ", "TRAP", "--on-"].iter().any(|it| line.contains(it))
    };
    find_line(script, &is_trap, folders, SOURCE_DEPTH).is_some()
}

/// `file`, or one that it sources, if that has such a line. `folders` are the home and the directory.
fn find_line(
    file: PathBuf,
    is_wanted: &dyn Fn(&str) -> bool,
    folders: [&Path; 2],
    depth: usize,
) -> Option<PathBuf> {
    static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|[;&|{]|then)\s*(?:source|\.) +["']?([^\s"';]+)"#)
            .expect("the pattern is fixed")
    });
    let script = crate::transcript::read_text(&file).ok()?;
    if script.lines().any(is_wanted) {
        return Some(file);
    }
    let [home, directory] = folders;
    let depth = depth.checked_sub(1)?;
    script.lines().filter(|line| line.contains("source ") || line.contains(". ")).find_map(|line| {
        let path = SOURCE.captures(line)?.get(1)?.as_str();
        let below = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| path.strip_prefix(start));
        let file = below.map_or_else(|| directory.join(path), |below| home.join(below));
        find_line(file, is_wanted, folders, depth)
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_last_trap_that_was_typed_counts() {
        for typed in [
            "$ trap 'echo a; echo b' INT; claude; rm x",
            "~ # cd x; trap : EXIT sigint\n~ # claude",
            "% TRAPINT() { return 0 }",
            "$ trap - INT\n$ trap cleanup 2",
            "> function f --on-signal INT; end",
        ] {
            assert!(check_scrollback(typed).is_err(), "{typed}");
        }
        for typed in ["$ trap 'rm x' EXIT; claude", "$ trap : INT\n$ trap - INT", "a trap on INT"] {
            assert_eq!(check_scrollback(typed), Ok(()), "{typed}");
        }
    }

    #[test]
    fn a_script_is_told_from_a_shell_at_a_prompt() {
        let runs = |line: &str| runs_script(&line.split(' ').map(Into::into).collect::<Vec<_>>());
        for line in ["-zsh", "bash -l -i", "bash --rcfile rc", "bash --norc", "fish -C init"] {
            assert!(!runs(line), "{line}");
        }
        for line in ["bash -ic claude", "sh -m start.sh", "fish --command claude"] {
            assert!(runs(line), "{line}");
        }
    }

    #[test]
    fn a_trap_is_found_in_a_start_up_file_and_in_what_that_sources() {
        let home = tempfile::tempdir().unwrap();
        let has_trap = |script: &str| {
            fs::write(home.path().join(".profile"), "[ -f ~/more ] && . \"$HOME/more\"\n").unwrap();
            fs::write(home.path().join("more"), script).unwrap();
            file_with_trap("dash", &[("HOME".into(), home.path().into())].into()).is_some()
        };
        for script in ["trap : INT", " trap 'a; b' EXIT SIGINT\r\n", "trap x 2", "TRAPINT() { }"] {
            assert!(has_trap(script), "{script}");
        }
        for script in
            ["# trap : INT", "trap - INT", "trap x EXIT", "bootstrap x INT", ". ~/.profile"]
        {
            assert!(!has_trap(script), "{script}");
        }
    }
}
