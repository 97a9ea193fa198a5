//! The edits that `install` offers to the person's files. Each is marked, and can be undone.

use std::io;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use hibernate_process::console;
use hibernate_process::file::replace;
use hibernate_protocol::text::shell_word;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value, value};

use super::output::{self, Colour, paint};
use herdr_hibernate::herdr::settings::RESUME_KEY;
use herdr_hibernate::paths::{self, Paths};

pub const KEY: &str = "prefix+shift+z";
pub const MENU_ACTION: &str = "herdr-hibernate.menu";
pub const ADDED: &str = " # added by herdr-hibernate";
const CHANGED: &str = " # changed from true by herdr-hibernate";

/// Shows a change to `file`, and makes it if the person agrees and the file is theirs to write.
pub fn offer(
    file: &Path,
    why: &str,
    yes: bool,
    change: impl FnOnce(&str) -> Result<String>,
) -> Result<()> {
    let changed = read(file).and_then(|before| {
        let plain = before.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok((change(&plain)?, plain, before))
    });
    let (after, plain, before) = match changed {
        Ok((after, plain, _)) if after == plain => return Ok(()),
        Ok(changed) => changed,
        Err(error) => {
            output::say(&format!("\n{why}\n{} was left alone: {error:#}", file.display()));
            return Ok(());
        }
    };
    output::say(&format!("\n{why}\n{}:", file.display()));
    for line in similar::TextDiff::from_lines(&plain, &after).iter_all_changes() {
        let (sign, colour) = match line.tag() {
            similar::ChangeTag::Insert => ('+', Colour::Green),
            similar::ChangeTag::Delete => ('-', Colour::Red),
            similar::ChangeTag::Equal => continue,
        };
        console::print(&(paint(colour, &format!("  {sign} {}", line.value().trim_end())) + "\n"));
    }
    if is_read_only(file) {
        output::say(
            "That file is read-only, so it was left alone. Make the edit where it is managed.",
        );
    } else if output::confirm("Make this edit?", yes)? {
        let mark = if before.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let newline = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let written = match after.is_empty() && !file.is_symlink() {
            true => fs::remove_file(file),
            false => replace(file, format!("{mark}{}", after.replace('\n', newline))),
        };
        written.with_context(|| format!("cannot edit {}", file.display()))?;
    }
    Ok(())
}

pub fn read(file: &Path) -> Result<String> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => Ok(read?),
    }
}

fn is_read_only(file: &Path) -> bool {
    let Some(nearest) = file.ancestors().find(|path| path.symlink_metadata().is_ok()) else {
        return true;
    };
    // A link that leads nowhere is someone else's to mend.
    let Ok(real) = nearest.canonicalize() else { return true };
    // Root may write anything, so the mode is read too.
    real.starts_with("/nix/store")
        || real.metadata().is_ok_and(|metadata| metadata.permissions().readonly())
        || rustix::fs::access(&real, rustix::fs::Access::WRITE_OK).is_err()
}

fn suffix(value: &Value) -> &str {
    value.decor().suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default()
}

fn noted(value: impl Into<Value>, suffix: &str) -> Item {
    Item::Value(value.into().decorated(" ", suffix))
}

pub fn restore_lazily(config: &str) -> Result<String> {
    let mut config: DocumentMut = config.parse()?;
    let Some(session) = config.entry("session").or_insert(toml_edit::table()).as_table_mut() else {
        bail!("its `session` is written inline; add `{RESUME_KEY} = false` to it");
    };
    match session.get_mut(RESUME_KEY) {
        Some(item) if item.as_bool() == Some(false) => {}
        Some(item) => {
            *item = noted(false, &format!("{CHANGED}{}", item.as_value().map_or("", suffix)))
        }
        None => session[RESUME_KEY] = noted(false, ADDED),
    }
    Ok(config.to_string())
}

pub fn bind_key(text: &str) -> Result<String> {
    let mut config: DocumentMut = text.parse()?;
    if text.contains(MENU_ACTION) {
        return Ok(text.to_owned());
    }
    let by_hand = format!("bind the plugin action `{MENU_ACTION}` to a key of your choice");
    if text.lines().any(|line| line.contains(KEY) && !line.trim_start().starts_with('#')) {
        bail!("{KEY} is taken; {by_hand}");
    }
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    let keys = config.entry("keys").or_insert(unwritten.into()).as_table_mut();
    let commands = keys.map(|keys| keys.entry("command").or_insert(ArrayOfTables::new().into()));
    let Some(commands) = commands.and_then(Item::as_array_of_tables_mut) else {
        bail!("its `keys` are written inline; {by_hand}");
    };
    commands.push(Table::from_iter([
        ("key", value(KEY)),
        ("type", value("plugin_action")),
        ("command", noted(MENU_ACTION, ADDED)),
        ("description", value("hibernation menu")),
    ]));
    Ok(config.to_string())
}

/// Undoes both edits to herdr's config, and keeps all that the person has changed since.
pub fn revert_config(text: &str) -> Result<String> {
    if !text.contains(ADDED) && !text.contains(CHANGED) {
        return Ok(text.to_owned());
    }
    let mut config: DocumentMut = text.parse()?;
    if let Some(session) = config.get_mut("session").and_then(Item::as_table_mut) {
        let note = session.get(RESUME_KEY).and_then(Item::as_value).map_or("", suffix).to_owned();
        if let Some(own_comment) = note.strip_prefix(CHANGED) {
            session[RESUME_KEY] = noted(true, own_comment);
        } else if note.starts_with(ADDED) {
            session.remove(RESUME_KEY);
            let comment = session.decor().prefix().and_then(|prefix| prefix.as_str());
            session.set_implicit(session.is_empty() && comment.is_none_or(|c| c.trim().is_empty()));
        }
    }
    let keys = config.get_mut("keys").and_then(Item::as_table_mut);
    if let Some(commands) = keys.and_then(|keys| keys.get_mut("command")?.as_array_of_tables_mut())
    {
        commands.retain(|bound| {
            bound.get("command").and_then(Item::as_value).map(suffix) != Some(ADDED)
        });
    }
    Ok(config.to_string())
}

/// A login bash reads only the first of these that exists.
const BASH_LOGIN_FILES: [&str; 3] = [".bash_profile", ".bash_login", ".profile"];

fn bash_login_file(home: &Path) -> PathBuf {
    let existing = BASH_LOGIN_FILES.iter().map(|name| home.join(name)).find(|file| file.exists());
    existing.unwrap_or_else(|| home.join(BASH_LOGIN_FILES[0]))
}

fn start_up_file(shell: &str) -> Result<Option<PathBuf>> {
    let home = paths::home()?;
    Ok(Some(match shell {
        // Terminals on macOS start login shells.
        "bash" if cfg!(target_os = "macos") => bash_login_file(&home),
        "bash" => home.join(".bashrc"),
        "zsh" => env::var_os("ZDOTDIR").map_or(home, PathBuf::from).join(".zshrc"),
        "fish" => paths::config_home()?.join("fish/config.fish"),
        _ => return Ok(None),
    }))
}

/// Every start-up file that `install` may have edited.
pub fn start_up_files() -> Result<Vec<PathBuf>> {
    let home = paths::home()?;
    let mut files = Vec::from(BASH_LOGIN_FILES.map(|name| home.join(name)));
    for shell in ["bash", "zsh", "fish"] {
        files.extend(start_up_file(shell)?.filter(|file| !files.contains(file)));
    }
    Ok(files)
}

/// The name of the person's shell.
pub fn own_shell() -> String {
    env::var("SHELL").unwrap_or_default().rsplit('/').next().unwrap_or_default().to_owned()
}

pub fn own_start_up_file() -> Result<Option<PathBuf>> {
    start_up_file(&own_shell())
}

/// The line that puts the state folder's copy of the program on the `PATH`.
pub fn path_line(paths: &Paths) -> Result<String> {
    let folder = paths.binary().parent().and_then(Path::to_str).and_then(shell_word);
    Ok(format!(r#"export PATH="$PATH":{}"#, folder.context("its folder cannot be put on PATH")?))
}

/// The result ends as the file did, so that taking the line out again restores it exactly.
pub fn add_line(script: &str, line: &str) -> String {
    if script.lines().any(|other| other.starts_with(line)) {
        script.to_owned()
    } else if script.is_empty() || script.ends_with('\n') {
        format!("{script}{line}{ADDED}\n")
    } else {
        format!("{script}\n{line}{ADDED}")
    }
}

pub fn remove_lines(script: &str) -> Result<String> {
    Ok(script.split('\n').filter(|line| !line.ends_with(ADDED)).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn edits_to_herdrs_config_repeat_safely_and_revert_exactly() {
        for original in [
            "",
            "onboarding = false # mine\n[update]\nversion_check = false\n# the end\n",
            "# top\n[session]\n# why\nresume_agents_on_restore = true # mine\nother = 1\n",
            "[session]\nresume_agents_on_restore = false\n",
            "[keys]\nprefix = \"ctrl+a\"\n\n[[keys.command]]\nkey = \"prefix+g\"\ncommand = \"git\"\n\n[ui]\nx = 1\n",
        ] {
            let edit = |text: &str| bind_key(&restore_lazily(text).unwrap()).unwrap();
            let edited = edit(original);
            let parsed: toml::Table = edited.parse().unwrap();
            assert_eq!(parsed["session"][RESUME_KEY].as_bool(), Some(false));
            assert_eq!(
                parsed["keys"]["command"].as_array().unwrap().last().unwrap()["key"].as_str(),
                Some(KEY)
            );
            assert_eq!(edit(&edited), edited);
            assert_eq!(revert_config(&edited).unwrap(), original);
        }
    }

    #[test]
    fn a_login_bash_keeps_the_file_that_it_reads() {
        let home = tempfile::tempdir().unwrap();
        assert!(bash_login_file(home.path()).ends_with(".bash_profile"));
        for name in BASH_LOGIN_FILES.iter().rev() {
            fs::write(home.path().join(name), "").unwrap();
            assert!(bash_login_file(home.path()).ends_with(name));
        }
    }

    #[test]
    fn a_linked_file_is_edited_through_its_link_with_its_line_endings() {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().join("real");
        let link = folder.path().join("link");
        fs::write(&real, "\u{feff}a = 1\r\n").unwrap();
        symlink(&real, &link).unwrap();
        offer(&link, "", true, |text| Ok(format!("{text}b = 2\n"))).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&real).unwrap(), "\u{feff}a = 1\r\nb = 2\r\n");
    }
}
