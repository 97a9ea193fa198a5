//! Edits config.toml, and keeps its comments, line ends and link.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hibernate_process::file::{read_toml, replace};
use toml_edit::{Document, DocumentMut, Item, Table, TableLike};

use hibernate_sandbox::GuestConfig;

/// The file's text before and after a change, which is not saved yet.
pub struct Edit<'a> {
    file: &'a Path,
    old: String,
    pub new: String,
    /// The old text was in a form that has been replaced.
    pub is_migration: bool,
}

impl<'a> Edit<'a> {
    pub fn of(file: &'a Path, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<Self> {
        let old = read_toml(file)
            .with_context(|| format!("cannot read {}", file.display()))?
            .unwrap_or_default();
        let body = old.trim_start_matches('\u{feff}');
        let mut document =
            body.parse().with_context(|| format!("mend {} first", file.display()))?;
        let is_migration = super::migration::migrate(&mut document, file)?;
        change(&mut document)?;
        let text = document.to_string().replace("\r\n", "\n");
        let ends = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let new = old[..old.len() - body.len()].to_owned() + &text.replace('\n', ends);
        Ok(Self { file, old, new, is_migration })
    }

    pub fn is_change(&self) -> bool {
        self.new != self.old
    }

    pub fn save(self) -> Result<()> {
        if self.is_change()
            && let Err(error) = replace(self.file, &self.new)
        {
            bail!("cannot write {}: {error}. Make it read:\n\n{}", self.file.display(), self.new);
        }
        Ok(())
    }
}

pub fn config(file: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    Edit::of(file, change)?.save()
}

/// A value from the command line: TOML, or else text.
pub fn typed_value(text: &str) -> toml::Value {
    text.parse().unwrap_or_else(|_| text.trim().into())
}

/// Sets the key at `path`.
pub fn set_key(document: &mut DocumentMut, path: &[&str], value: toml::Value) -> Result<()> {
    let (key, tables) = path.split_last().context("the key is missing")?;
    let mut item = Some(document.as_item());
    for name in tables {
        item = item.and_then(|item| item.get(name));
        ensure!(
            item.is_none_or(Item::is_table_like),
            "`{name}` is not a table, so it has no `{key}`"
        );
    }
    let table = descend(document, tables)?;
    if table.get(key).is_some_and(Item::is_table_like) {
        table.remove(key);
    }
    update(table, &toml::Table::new(), &[(key.to_string(), value)].into_iter().collect())
}

/// Removes the key at `path`, if it is there. The comments above and beside it stay.
pub fn unset_key(document: &mut DocumentMut, path: &[&str]) -> Result<()> {
    let (key, tables) = path.split_last().context("the key is missing")?;
    let parsed = Document::parse(document.to_string())?;
    let parent = tables.iter().try_fold(parsed.as_item(), |item, name| item.get(name));
    let Some((parent, item)) = parent.and_then(|parent| Some((parent, parent.get(key)?))) else {
        return Ok(());
    };
    // The parser counts a comment as a part of the key below it, so the text itself is cut.
    if let Some(value) = item.as_value().filter(|_| parent.is_table()).and_then(|it| it.span()) {
        let before = &parsed.raw()[..value.start];
        let after = parsed.raw()[value.end..].trim_start_matches([' ', '\t']);
        let before = &before[..before.rfind('\n').map_or(0, |end| end + 1)];
        let after = after.strip_prefix("\r\n").or(after.strip_prefix('\n')).unwrap_or(after);
        *document = format!("{before}{after}").parse()?;
    } else {
        descend(document, tables)?.remove(key);
    }
    // A header that `set_key` added goes with its last key.
    if let [.., "settings", _] = tables
        && let Some((name, above)) = tables.split_last()
        && let Some(table) = descend(document, above)?.get_mut(name).and_then(Item::as_table_mut)
    {
        let decor = [table.decor().prefix(), table.decor().suffix()];
        let has_comment =
            decor.iter().flatten().any(|text| text.as_str().is_some_and(|text| text.contains('#')));
        table.set_implicit(!has_comment);
    }
    Ok(())
}

fn descend<'a>(document: &'a mut DocumentMut, path: &[&str]) -> Result<&'a mut dyn TableLike> {
    let root: &mut dyn TableLike = document.as_table_mut();
    path.iter().try_fold(root, |table, key| child(table, key))
}

/// Makes the table at `path` say `new`. Keys that are as in `old` are not touched.
pub fn set(
    document: &mut DocumentMut,
    path: &[&str],
    old: &GuestConfig,
    new: &GuestConfig,
) -> Result<()> {
    let keys = |config: &GuestConfig| {
        let texts = [
            ("use", &config.uses),
            ("source", &config.source),
            ("commit", &config.commit),
            ("sha256", &config.sha256),
            ("allow_screen", &config.allow_screen),
        ];
        let texts = texts.into_iter().filter_map(|(key, text)| Some((key, text.clone()?.into())));
        let settings = (!config.settings.is_empty()).then(|| config.settings.clone().into());
        let kept = config.default_settings.clone().map(|kept| ("default_settings", kept.into()));
        let all = texts.chain(settings.map(|settings| ("settings", settings))).chain(kept);
        all.map(|(key, value)| (key.to_owned(), value)).collect::<toml::Table>()
    };
    update(descend(document, path)?, &keys(old), &keys(new))
}

fn child<'a>(table: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !table.get(key).is_some_and(Item::is_table_like) {
        let mut new = Table::new();
        new.set_implicit(true);
        table.insert(key, Item::Table(new));
    }
    table.get_mut(key).and_then(Item::as_table_like_mut).context("cannot add a table")
}

fn update(table: &mut dyn TableLike, old: &toml::Table, new: &toml::Table) -> Result<()> {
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

    fn swap(file: &Path, path: &[&str], old: &str, new: &str) -> Result<String> {
        let old = toml::from_str(old)?;
        let new = toml::from_str(new)?;
        config(file, |document| set(document, path, &old, &new))?;
        Ok(fs::read_to_string(file)?)
    }

    #[test]
    fn comments_line_ends_and_a_link_survive() {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().join("real");
        let link = folder.path().join("link");
        fs::write(&real, "\u{feff}# mine\r\n[policy]\r\nuse = 'a' # why\r\n").unwrap();
        symlink(&real, &link).unwrap();
        let text = swap(&link, &["policy"], "use = 'a'", "use = 'b'").unwrap();
        assert_eq!(text, "\u{feff}# mine\r\n[policy]\r\nuse = \"b\" # why\r\n");
        assert!(link.is_symlink());
    }

    #[test]
    fn a_key_is_unset_however_it_is_written_and_its_comments_stay() {
        for (before, after) in [
            ("[a]\n# why\nb.c = [\n1] # mine\nd = 2\n", "[a]\n# why\n# mine\nd = 2\n"),
            ("[a.b]\n# why\nc = 1", "[a.b]\n# why\n"),
            ("a = { b = { c = 1 } }\n", "a = { b = {} }\n"),
            ("[a.b.c]\nd = 1\n", ""),
            ("a = 1\n", "a = 1\n"),
        ] {
            let mut document = before.parse().unwrap();
            unset_key(&mut document, &["a", "b", "c"]).unwrap();
            assert_eq!(document.to_string(), after);
        }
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
