//! A config.toml that names `snooze` as its policy, which it was before it became a rule.

use std::path::Path;

use anyhow::Result;
use hibernate_sandbox::{Folders, Role, Source};
use toml_edit::{DocumentMut, Item};

use super::edit::{self, Edit};

const SNOOZE: &str = "snooze";

/// The text of `file` as it reads today.
pub fn apply(text: String, file: &Path) -> String {
    let Ok(mut document) = text.trim_start_matches('\u{feff}').parse() else { return text };
    if migrate(&mut document, file).unwrap_or(false) { document.to_string() } else { text }
}

/// Writes that, and hands the policy's storage to the rule.
pub fn save(file: &Path, folders: &Folders) -> Result<()> {
    // The config's own reader reports a file that does not parse.
    let Some(edit) = Edit::of(file, |_| Ok(())).ok().filter(|edit| edit.is_migration) else {
        return Ok(());
    };
    for (folder, old) in folders.storage_everywhere(Role::Policy, SNOOZE) {
        folder.rename(old, &folder, format!("{}-{SNOOZE}.json", Role::Rule))?;
    }
    edit.save()
}

/// Returns whether there was anything to do. `idle` stays, as the default policy has it too.
pub(super) fn migrate(document: &mut DocumentMut, file: &Path) -> Result<bool> {
    let policy = |key| document.get("policy").and_then(|policy| policy.get(key));
    let is_bundled =
        || matches!(Source::find(SNOOZE, &file.with_file_name("")), Source::Bundled(_));
    if policy("use").and_then(Item::as_str) != Some(SNOOZE) || !is_bundled() {
        return Ok(false);
    }
    let span = policy("settings").and_then(|it| it.get(SNOOZE)?.as_str()).map(toml::Value::from);
    edit::set_key(document, &["policy", "use"], hibernate_sandbox::DEFAULT.into())?;
    edit::unset_key(document, &["policy", "settings", SNOOZE])?;
    edit::set_key(document, &["rules", SNOOZE, "use"], SNOOZE.into())?;
    if let Some(span) = span {
        edit::set_key(document, &["rules", SNOOZE, "settings", SNOOZE], span)?;
    }
    Ok(true)
}
