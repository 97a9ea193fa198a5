//! Variables that name a terminal, such as `GPG_TTY`. They must name the one that the agent is on.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use hibernate_process::Environment;

/// `value` with `new` for each mention of the terminal `old`. `None` if it has none.
fn renamed(value: &OsStr, old: &Path, new: &Path) -> Option<OsString> {
    // `ps` and `who` leave out the folder.
    let [old, new] = [old, new].map(|path| path.strip_prefix("/dev").unwrap_or(path).to_str());
    let value = value.to_str()?;
    let old = old?;
    let new = new?;
    let mut result = String::new();
    let mut copied = 0;
    for (at, _) in value.match_indices(old) {
        let end = at + old.len();
        let is_in_word = value[..at].ends_with(char::is_alphanumeric)
            || value[end..].starts_with(char::is_alphanumeric);
        if !is_in_word {
            result.extend([&value[copied..at], new]);
            copied = end;
        }
    }
    (copied > 0).then(|| (result + &value[copied..]).into())
}

pub fn is_named_in(value: &OsStr, terminal: &Path) -> bool {
    renamed(value, terminal, terminal).is_some()
}

/// Makes every variable that names the terminal `old` name `new`.
pub fn rename_terminal(environment: &mut Environment, old: &Path, new: &Path) {
    for value in environment.values_mut() {
        if let Some(mended) = renamed(value, old, new) {
            *value = mended;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_that_very_terminal_is_renamed() {
        for (value, expected) in [
            ("/dev/pts/3", Some("/dev/pts/12")),
            ("pts/3", Some("pts/12")),
            ("tty=/dev/pts/3,log=/dev/pts/30", Some("tty=/dev/pts/12,log=/dev/pts/30")),
            ("/dev/pts/30", None),
            ("/home/scripts/3", None),
        ] {
            let found = renamed(value.as_ref(), "/dev/pts/3".as_ref(), "/dev/pts/12".as_ref());
            assert_eq!(found, expected.map(OsString::from), "{value}");
        }
    }
}
