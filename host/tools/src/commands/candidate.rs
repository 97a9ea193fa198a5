//! A guest that the person named: found or fetched, and compiled, but not yet run.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use hibernate_process::file::confine;
use hibernate_sandbox::{
    Abilities, DEFAULT, Description, GuestConfig, Hash, Role, RuleList, Source,
};
use tempfile::TempDir;

use super::{Context, Options, with_progress};
use crate::fetch::{Address, Fetched, Wanted, fetch};

/// The part of the config folder that holds fetched files.
const FETCHED: &str = "fetched";

pub struct Candidate {
    /// The `use` key for where the guest lies now.
    pub key: String,
    pub source: Source,
    pub hash: Hash,
    pub abilities: Abilities,
    pub description: Description,
    /// The settings of each one-line rule, if it is a list of those.
    pub lines: Vec<toml::Table>,
    /// The download, if the guest has just been fetched.
    pub download: Option<Download>,
}

pub struct Download {
    pub address: String,
    pub commit: Option<String>,
    /// The `use` key once it is kept. The hash is in it, so an update replaces no file.
    pub kept_as: String,
    /// Holds the file until then.
    _folder: TempDir,
}

impl Candidate {
    /// Finds a rule by its name, a path from the current directory, what `use` would find, or else
    /// what is published at an address. With no text, it is the active policy.
    pub async fn find(text: Option<&str>, context: &Context) -> Result<Self> {
        let Some(text) = text else {
            return Self::local(context.setup.policy.key(DEFAULT), context).await;
        };
        if let Some(rule) = context.setup.rules.get(text).filter(|_| text != DEFAULT) {
            Self::local(rule.key(text), context).await
        } else if let Some(address) = Address::spell(text) {
            Self::fetch(&address, None, context).await
        } else if Source::is_path(text) && !text.starts_with("~/") {
            Self::local(utf8(&std::path::absolute(text)?)?, context).await
        } else if context.setup.policy.find(DEFAULT, &context.folders).name() == text
            && matches!(Source::find(text, &context.folders.config), Source::File(it) if !it.exists())
        {
            Self::local(context.setup.policy.key(DEFAULT), context).await
        } else {
            Self::local(text, context).await
        }
    }

    pub async fn local(key: &str, context: &Context) -> Result<Self> {
        Self::examine(key, context).await.with_context(|| format!("cannot load {key}"))
    }

    /// Fetches the newest version. `last_name` is what its file was called before.
    pub async fn fetch(address: &str, last_name: Option<&str>, context: &Context) -> Result<Self> {
        let wanted = Wanted { file_name: last_name, commit: None };
        let fetching = fetch(address, wanted, &context.setup.limits);
        let Fetched { file_name, commit, bytes } = with_progress("Fetching", fetching).await?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let file_name = file_name.replace(|c| !is_plain(c), "-");
        let folder = tempfile::tempdir()?;
        let file = folder.path().join(&file_name);
        confine(folder.path())?.write(&file_name, bytes)?;
        let examined = Self::examine(utf8(&file)?, context).await;
        let candidate = examined.with_context(|| format!("cannot load {address}"))?;
        let kept_as = format!("{FETCHED}/{:.12}/{file_name}", candidate.hash.hex());
        let download = Download { address: address.to_owned(), commit, kept_as, _folder: folder };
        Ok(Self { download: Some(download), ..candidate })
    }

    async fn examine(key: &str, context: &Context) -> Result<Self> {
        let folders = &context.folders;
        let limits = &context.setup.limits;
        let source = Source::find(key, &folders.config);
        let engine = hibernate_sandbox::engine()?;
        let bytes = source.read(limits.file_size)?;
        let hash = Hash::of(&bytes);
        let description = Description::of(&source, &bytes);
        let lines = if source.is_list() { RuleList::parse(&bytes)?.rules } else { Vec::new() };
        let program = source.program();
        let code = if source.is_list() { program.hash(u64::MAX).await? } else { hash.clone() };
        let compiling = hibernate_sandbox::compiled(&engine, &program, &code, folders, limits);
        let component = with_progress(&format!("Compiling {}", source.name()), compiling).await?;
        let abilities = Abilities::of(&component)?;
        Ok(Self {
            key: key.to_owned(),
            source,
            hash,
            abilities,
            description,
            lines,
            download: None,
        })
    }

    /// The guest's table in config.toml, in place of `old`.
    pub fn config(
        &self,
        old: Option<&GuestConfig>,
        options: &Options,
        context: &Context,
    ) -> GuestConfig {
        let mut config = old.cloned().unwrap_or_default();
        if config.uses.replace(self.key.clone()).as_ref() != Some(&self.key) {
            // A fetched file keeps its hash and its source under a second name.
            let mut others = context.setup.guests().map(|(.., other)| other);
            let same = others.find(|other| other.uses == config.uses).cloned().unwrap_or_default();
            config.source = same.source;
            config.commit = same.commit;
            config.sha256 = same.sha256;
        }
        if let Some(Download { address, commit, .. }) = &self.download {
            config.source = Some(address.clone());
            config.commit = commit.clone();
            config.sha256 = Some(self.hash.hex().to_owned());
        }
        let was_granted = config.allow_screen == Some(self.hash.grant());
        config.allow_screen = (options.allow_screen || was_granted).then(|| self.hash.grant());
        if options.clear_settings {
            config.settings.clear();
        }
        if let Some(old) = old.filter(|_| self.abilities.role == Role::Policy) {
            keep_default_settings(old, &mut config);
        }
        for (key, value) in &options.settings {
            insert(&mut config.settings, key, value.clone());
        }
        config
    }
}

/// Puts the default policy's settings aside when it is left, and back when it returns.
fn keep_default_settings(old: &GuestConfig, new: &mut GuestConfig) {
    match [old, new].map(|config| config.key(DEFAULT) == DEFAULT) {
        [true, false] => {
            new.default_settings = Some(old.settings.clone()).filter(|it| !it.is_empty())
        }
        [false, true] => {
            if let Some(kept) = new.default_settings.take() {
                new.settings = kept;
            }
        }
        _ => {}
    }
}

/// The folder of fetched files and a path within it, if a `use` key names one of them. Those are
/// ours to replace or delete.
pub fn fetched_file<'a>(key: &'a str, context: &Context) -> Option<(PathBuf, &'a Path)> {
    Some((context.folders.config.join(FETCHED), Path::new(key).strip_prefix(FETCHED).ok()?))
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().context("config.toml cannot hold a path that is not UTF-8; move the file")
}

fn insert(table: &mut toml::Table, dotted_key: &str, value: toml::Value) {
    let Some((key, rest)) = dotted_key.split_once('.') else {
        return drop(table.insert(dotted_key.to_owned(), value));
    };
    let mut inner = table.get(key).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    insert(&mut inner, rest, value);
    table.insert(key.to_owned(), inner.into());
}
