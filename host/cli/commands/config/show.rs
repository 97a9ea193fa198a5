//! Prints the settings in force as TOML, with the defaults that the file leaves out.

use anyhow::{Context, Result};
use hibernate_process::file::read_toml;
use hibernate_sandbox::{Description, Role};
use toml::{Table, Value};

use super::key;
use crate::commands::output::say;
use herdr_hibernate::config::Config;
use herdr_hibernate::paths::Paths;

pub fn run(paths: &Paths, with_limits: bool) -> Result<()> {
    let file = paths.config_file();
    let setup = Config::read(&file).context("`config edit` can mend this")?.guests(paths);
    let text = read_toml(&file)?;
    say(&format!("# {}{}", file.display(), if text.is_some() { "" } else { " (not there yet)" }));
    let mut written: Table = text.unwrap_or_default().trim_start_matches('\u{feff}').parse()?;

    for (role, name, config) in setup.guests() {
        let path = if role == Role::Policy { vec!["policy"] } else { vec!["rules", name] };
        let mut own = take(&mut written, &path);
        let settings = take(&mut own, &["settings"]);
        print(&path, &own, [("use".into(), Some(Value::from(name).to_string()), String::new())]);
        let bytes = config.find(name, &paths.guest_folders()).read(setup.limits.file_size);
        let described = Description::read(&bytes.unwrap_or_default()).settings.into_iter();
        let defaults = described.map(|it| (it.name.clone(), it.default_text(), it.help));
        print(&[&path[..], &["settings"]].concat(), &settings, defaults);
    }
    for (name, defaults) in Config::default_tables()? {
        let defaults = defaults.as_table().filter(|_| with_limits || name != "limits");
        let defaults = defaults.cloned().unwrap_or_default().into_iter();
        let defaults = defaults.map(|(key, value)| (key, Some(value.to_string()), String::new()));
        print(&[&name], &take(&mut written, &[&name]), defaults);
    }
    written.retain(|_, table| table.as_table().is_none_or(|table| !table.is_empty()));
    if !written.is_empty() {
        say(&format!("\n{}", written.to_string().trim_end()));
    }
    Ok(())
}

/// Removes the table at `path`, and returns it.
fn take(table: &mut Table, path: &[&str]) -> Table {
    let found = match path {
        [key] => table.remove(*key).and_then(|value| value.try_into().ok()),
        [key, rest @ ..] => {
            table.get_mut(*key).and_then(Value::as_table_mut).map(|it| take(it, rest))
        }
        [] => None,
    };
    found.unwrap_or_default()
}

/// Prints one table. Each default is a key, its value if it has one, and its help.
fn print(
    path: &[&str],
    written: &Table,
    defaults: impl IntoIterator<Item = (String, Option<String>, String)>,
) {
    let name = |key: &str| key::display(&[key.to_owned()]);
    let set = written.iter().map(|(key, value)| format!("{} = {value}", name(key)));
    let unset = defaults.into_iter().filter(|(key, ..)| !written.contains_key(key));
    let unset = unset.map(|(key, value, help)| {
        let (line, note) = match value {
            Some(value) => (format!("{} = {value}", name(&key)), "default"),
            None => (format!("# {}", name(&key)), "not set"),
        };
        format!("{line:30} # {note}{}{help}", if help.is_empty() { "" } else { ". " })
    });
    let lines: Vec<_> = set.chain(unset).collect();
    if !lines.is_empty() {
        let path: Vec<_> = path.iter().map(|key| name(key)).collect();
        say(&format!("\n[{}]\n{}", path.join("."), lines.join("\n")));
    }
}
