//! Edits config.toml, and keeps its comments, line ends and link.

use std::path::Path;

use anyhow::{Context, bail};
use hibernate_process::file::{read_toml, replace};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use hibernate_sandbox::GuestConfig;

pub fn config(
    file: &Path,
    change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let old = read_toml(file)
        .with_context(|| format!("cannot read {}", file.display()))?
        .unwrap_or_default();
    let body = old.trim_start_matches('\u{feff}');
    let mut document = body.parse().with_context(|| format!("mend {} first", file.display()))?;
    change(&mut document)?;
    let text = document.to_string().replace("\r\n", "\n");
    let ends = if body.contains("\r\n") { "\r\n" } else { "\n" };
    let new = old[..old.len() - body.len()].to_owned() + &text.replace('\n', ends);
    if new != old
        && let Err(error) = replace(file, &new)
    {
        bail!("cannot write {}: {error}. Make it read:\n\n{text}", file.display());
    }
    Ok(())
}

/// Makes the table at `path` say `new`. Keys that are as in `old` are not touched.
pub fn set(
    document: &mut DocumentMut,
    path: &[&str],
    old: &GuestConfig,
    new: &GuestConfig,
) -> anyhow::Result<()> {
    let keys = |config: &GuestConfig| {
        let texts = [("use", &config.source), ("allow_screen", &config.allow_screen)];
        let texts = texts.into_iter().filter_map(|(key, text)| Some((key, text.clone()?.into())));
        let settings = (!config.settings.is_empty()).then(|| config.settings.clone().into());
        let all = texts.chain(settings.map(|settings| ("settings", settings)));
        all.map(|(key, value)| (key.to_owned(), value)).collect::<toml::Table>()
    };
    let root: &mut dyn TableLike = document.as_table_mut();
    update(path.iter().try_fold(root, |table, key| child(table, key))?, &keys(old), &keys(new))
}

fn child<'a>(table: &'a mut dyn TableLike, key: &str) -> anyhow::Result<&'a mut dyn TableLike> {
    if !table.get(key).is_some_and(Item::is_table_like) {
        let mut new = Table::new();
        new.set_implicit(true);
        table.insert(key, Item::Table(new));
    }
    table.get_mut(key).and_then(Item::as_table_like_mut).context("cannot add a table")
}

fn update(table: &mut dyn TableLike, old: &toml::Table, new: &toml::Table) -> anyhow::Result<()> {
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        table.remove(key);
    }
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        if let toml::Value::Table(inner) = value {
            let before = old.get(key).and_then(toml::Value::as_table).cloned().unwrap_or_default();
            update(child(table, key)?, &before, inner)?;
            continue;
        }
        let mut value: toml_edit::Value = value.to_string().parse()?;
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(existing) => {
                *value.decor_mut() = existing.decor().clone();
                *existing = value;
            }
            None => drop(table.insert(key, Item::Value(value))),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn swap(file: &Path, path: &[&str], old: &str, new: &str) -> anyhow::Result<String> {
        let (old, new) = (toml::from_str(old)?, toml::from_str(new)?);
        config(file, |document| set(document, path, &old, &new))?;
        Ok(fs::read_to_string(file)?)
    }

    #[test]
    fn comments_line_ends_and_a_link_survive() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        fs::write(&real, "\u{feff}# mine\r\n[policy]\r\nuse = 'a' # why\r\n").unwrap();
        symlink(&real, &link).unwrap();
        let text = swap(&link, &["policy"], "use = 'a'", "use = 'b'").unwrap();
        assert_eq!(text, "\u{feff}# mine\r\n[policy]\r\nuse = \"b\" # why\r\n");
        assert!(link.is_symlink());
    }

    #[test]
    fn a_first_rule_makes_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("new/config.toml");
        let text = swap(&file, &["rules", "r"], "", "use = 'a'\nsettings.n = [1]").unwrap();
        assert_eq!(text, "[rules.r]\nuse = \"a\"\n\n[rules.r.settings]\nn = [1]\n");
    }

    #[test]
    fn an_inline_table_takes_new_settings() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "policy = { use = 'a' }\n").unwrap();
        let new = "use = 'a'\nsettings.agents.codex = 'off'";
        let text = swap(file.path(), &["policy"], "use = 'a'", new).unwrap();
        assert_eq!(
            text.parse::<toml::Table>().unwrap()["policy"],
            toml::Value::Table(new.parse().unwrap())
        );
    }

    #[test]
    fn a_read_only_file_is_left_alone_and_the_edit_is_shown() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o444)).unwrap();
        let error = swap(file.path(), &["policy"], "", "use = 'b'").unwrap_err().to_string();
        assert!(error.ends_with("read-only. Make it read:\n\n[policy]\nuse = \"b\"\n"), "{error}");
        assert_eq!(fs::read_to_string(&file).unwrap(), "");
    }
}
