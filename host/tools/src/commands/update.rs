//! `update` and `sync`, for guests that were fetched.

use anyhow::{Context as _, Result, ensure};
use hibernate_process::file;
use hibernate_protocol::text::{plain, plain_lines};
use hibernate_sandbox::{GuestConfig, Hash, Role, Source};

use super::arguments::Consent;
use super::candidate::{Candidate, fetched_file};
use super::swap::{self, Swap};
use super::{Context, Options, inspect, with_progress};
use crate::fetch::{Wanted, fetch};

/// A table of config.toml that has a `source`.
struct Published<'a> {
    role: Role,
    name: String,
    key: &'a str,
    address: &'a str,
    config: &'a GuestConfig,
}

fn published(context: &Context) -> impl Iterator<Item = Published<'_>> {
    context.setup.guests().filter_map(|(role, name, config)| {
        let key = config.key(name);
        let address = config.source.as_ref()?;
        let name = match role {
            Role::Policy => config.find(name, &context.folders).name(),
            Role::Rule => name.to_owned(),
        };
        Some(Published { role, name, key, address, config })
    })
}

pub async fn update(
    role: Role,
    name: Option<&str>,
    options: &Options,
    consent: Consent,
    context: &Context,
) -> Result<()> {
    let is_meant = |guest: &Published| guest.role == role && name.is_none_or(|it| it == guest.name);
    let guests: Vec<_> = published(context).filter(is_meant).collect();
    if let Some(name) = name {
        ensure!(context.setup.rules.contains_key(name), swap::no_rule(name));
        ensure!(
            !guests.is_empty(),
            "rule {name} was not fetched, so it has nowhere to update from"
        );
    } else if guests.is_empty() {
        say!("No {role} was fetched, so there is nothing to update.");
    }
    ensure!(
        guests.len() <= 1 || *options == Options::default(),
        "name the rule that these options are for"
    );
    for_each(&guests, "updated", async |guest| guest.update(options, consent, context).await).await
}

pub async fn sync(context: &Context) -> Result<()> {
    let mut missing = Vec::new();
    for guest in published(context) {
        let source = Source::find(guest.key, &context.folders.config);
        if guest.config.verify(&source, guest.role, context.setup.limits.file_size).await.is_err() {
            missing.push(guest);
        }
    }
    if missing.is_empty() {
        say!("Nothing is missing.");
        return Ok(());
    }
    for_each(&missing, "fetched", async |guest| guest.restore(context).await).await?;
    swap::reload(context.daemon.as_ref(), "Nothing is missing now")
}

/// Goes on past a failure, so that one source that is gone does not hold up the others.
async fn for_each(
    guests: &[Published<'_>],
    done: &str,
    work: impl AsyncFn(&Published) -> Result<()>,
) -> Result<()> {
    let mut failed = Vec::new();
    for guest @ Published { role, name, .. } in guests {
        if let Err(error) = work(guest).await {
            warn!("{}", plain_lines(&format!("{role} {name}: {error:#}")));
            failed.push(name.as_str());
        }
    }
    ensure!(failed.is_empty(), "not {done}: {}", failed.join(", "));
    Ok(())
}

impl Published<'_> {
    fn file_name(&self) -> Option<&str> {
        self.key.rsplit('/').next()
    }

    async fn update(&self, options: &Options, consent: Consent, context: &Context) -> Result<()> {
        let Self { role, name, .. } = self;
        let new = Candidate::fetch(self.address, self.file_name(), context).await?;
        let old = Candidate::local(self.key, context).await.ok();
        let old = old.filter(|old| self.config.accepts(&old.hash));
        if old.as_ref().is_some_and(|old| old.hash == new.hash) && *options == Options::default() {
            say!("The {role} {} is up to date.", plain(name));
            return Ok(());
        }
        let swap = Swap::new(*role, name, &new, options, context)?;
        inspect::show(&new, context);
        let [from, to] = [old.as_ref(), Some(&new)].map(|guest| {
            guest.and_then(|it| it.description.version.as_deref()).unwrap_or("unknown")
        });
        say!("\nVersion {from} becomes {to}.");
        let known = old.map(|old| old.abilities.in_plain_words()).unwrap_or_default();
        for ability in new.abilities.in_plain_words().iter().filter(|it| !known.contains(it)) {
            say!("New: it can {ability}.");
        }
        if self.config.allow_screen.as_ref().is_some_and(|grant| *grant != new.hash.grant()) {
            say!("Your grant to read screens does not carry over.");
        }
        swap.ask(&format!("Update {role} {name}?"), consent)?;
        swap.check_settings(options).await?;
        swap.commit(&format!("Updated {role} {name}"))
    }

    /// Fetches the very file that config.toml names. The person agreed to that one before.
    async fn restore(&self, context: &Context) -> Result<()> {
        let Self { role, name, key, address, config } = self;
        let update = format!("`herdr-hibernate {role} update` shows what is there now, and asks");
        ensure!(config.sha256.is_some(), "config.toml has no `sha256` for it; {update}");
        let file = Source::file(key, &context.folders.config);
        let fetched = fetched_file(key, context);
        ensure!(
            fetched.is_some() || !file.exists(),
            "{} is not a fetched file, so it is left alone; take `source` and `sha256` out of its table",
            file.display()
        );
        let wanted = Wanted { file_name: self.file_name(), commit: config.commit.as_deref() };
        let fetching = fetch(address, wanted, &context.setup.limits);
        let bytes = with_progress("Fetching", fetching).await?.bytes;
        ensure!(
            config.accepts(&Hash::of(&bytes)),
            "the file at {address} does not match its `sha256` in config.toml; {update}"
        );
        let written = match fetched {
            Some((folder, inside)) => file::replace_in(&folder, inside, bytes),
            None => file::replace(&file, bytes),
        };
        written.with_context(|| format!("cannot write {}", file.display()))?;
        say!("{}", plain(&format!("Fetched {role} {name} from {address}.")));
        Ok(())
    }
}
