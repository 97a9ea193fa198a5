//! `policy use`, `rule add` and `rule remove`: load first, then edit the config, then reload.

use std::fs;

use anyhow::{Context as _, Result, bail, ensure};
use hibernate_process::{console, file};
use hibernate_protocol::client::Client;
use hibernate_protocol::control::Request;
use hibernate_sandbox::{
    Capability, GuestConfig, Guests, Role, SettingsError, WallClock, check_name,
};

use super::arguments::{Consent, Load};
use super::candidate::{Candidate, fetched_file};
use super::{Context, Options, edit, inspect};

/// A guest, and the table of config.toml that it is to have.
pub struct Swap<'a> {
    role: Role,
    name: &'a str,
    guest: &'a Candidate,
    old: Option<&'a GuestConfig>,
    new: GuestConfig,
    context: &'a Context,
}

pub async fn load(role: Role, load: &Load, name: Option<String>, context: &Context) -> Result<()> {
    let known = (role == Role::Rule && context.setup.rules.contains_key(&load.guest))
        .then(|| load.guest.clone());
    let guest = Candidate::find(Some(&load.guest), context).await?;
    let name = name.or(known).unwrap_or_else(|| guest.source.name());
    let swap = Swap::new(role, &name, &guest, &load.options, context)?;
    let (question, done) = match (role, swap.old) {
        (Role::Policy, _) => ("Make it the policy?".into(), "The policy is now"),
        (Role::Rule, None) => (format!("Add it as rule {name}?"), "Added rule"),
        (Role::Rule, Some(_)) => (format!("Replace your rule {name} with it?"), "Replaced rule"),
    };
    if guest.download.is_some() {
        inspect::show(&guest, context);
        swap.ask(&question, load.consent)?;
    }
    swap.check_settings(&load.options).await?;
    swap.commit(&format!("{done} {name}"))
}

pub fn remove_rule(name: &str, context: &Context) -> Result<()> {
    let rule = context.setup.rules.get(name).with_context(|| no_rule(name))?;
    edit::config(&context.config_file, |document| {
        let rules = document.get_mut("rules").and_then(|rules| rules.as_table_like_mut());
        rules.and_then(|rules| rules.remove(name)).map(drop).context("the rule is already gone")
    })?;
    discard(rule, 1, context);
    // The daemon saves the rule's storage once more as it lets the rule go.
    let reloaded = reload(context.daemon.as_ref(), &format!("Removed rule {name}"));
    for (folder, file) in context.folders.storage_everywhere(Role::Rule, name) {
        folder.remove_file(&file).with_context(|| format!("cannot delete {}", file.display()))?;
    }
    reloaded
}

pub fn no_rule(name: &str) -> String {
    format!("there is no rule {name:?}; `herdr-hibernate rule list` shows them")
}

impl<'a> Swap<'a> {
    pub fn new(
        role: Role,
        name: &'a str,
        guest: &'a Candidate,
        options: &Options,
        context: &'a Context,
    ) -> Result<Self> {
        let found = guest.abilities.role;
        ensure!(
            found == role,
            "it is a {found}; load it with `{}`. Nothing was changed.",
            found.load_command()
        );
        check_name(name)?;
        let old = match role {
            Role::Policy => Some(&context.setup.policy),
            Role::Rule => context.setup.rules.get(name),
        };
        Ok(Self { role, name, guest, old, new: guest.config(old, options, context), context })
    }

    /// Fails unless the person agrees.
    pub fn ask(&self, question: &str, consent: Consent) -> Result<()> {
        say!("");
        if self.new.allow_screen.is_some() {
            say!("It will be able to read the agents' screens.");
        }
        ensure!(
            consent.yes || console::confirm(question)?,
            "Nothing was changed. `--yes` agrees without the question."
        );
        Ok(())
    }

    /// Starts the guest by itself, with its settings.
    pub async fn check(&self) -> Result<()> {
        let alone = self.context.setup.alone(self.role, self.name, self.new.clone());
        Guests::trial(&alone, &self.context.folders, WallClock::Real).await.map(drop)
    }

    /// Checks the settings, and names the options that mend one.
    pub async fn check_settings(&self, options: &Options) -> Result<()> {
        let Err(error) = self.check().await else { return Ok(()) };
        let has_old = self.old.is_some_and(|old| !old.settings.is_empty());
        let hint = match error.is::<SettingsError>() {
            true if has_old && !options.clear_settings => {
                " `--set KEY=VALUE` gives a setting, and `--clear-settings` drops those in config.toml."
            }
            true => " `--set KEY=VALUE` gives a setting.",
            false => "",
        };
        bail!("{error:#}\nNothing was changed.{hint}")
    }

    /// Shows what would happen now, were it in force.
    pub async fn try_out(self) -> Result<()> {
        let mut setup = self.context.setup.clone();
        setup.rules.insert(self.name.to_owned(), self.new);
        super::trial::live(&setup, Some(self.name), None, self.context).await
    }

    pub fn commit(self, done: &str) -> Result<()> {
        let Self { role, name, guest, old, mut new, context } = self;
        if let Some(download) = &guest.download
            && let Some((folder, inside)) = fetched_file(&download.kept_as, context)
        {
            file::replace_in(&folder, inside, guest.source.read(context.setup.limits.file_size)?)
                .with_context(|| format!("cannot write {}", folder.join(inside).display()))?;
            new.uses = Some(download.kept_as.clone());
        }
        let table: &[_] = if role == Role::Policy { &["policy"] } else { &["rules", name] };
        let old = old.cloned().unwrap_or_default();
        edit::config(&context.config_file, |document| edit::set(document, table, &old, &new))
            .inspect_err(|_| discard(&new, 0, context))?;
        if old.uses != new.uses {
            discard(&old, 1, context);
        }
        reload(context.daemon.as_ref(), done)?;
        match (guest.abilities.can(Capability::Screen), &new.allow_screen) {
            (true, Some(_)) => say!("It may read the agents' screens until its file changes."),
            (true, None) => say!(
                "It can ask for screens, and is denied, so it may keep every agent awake. \
                 `herdr-hibernate {} {name} --allow-screen` grants them.",
                role.load_command()
            ),
            (false, _) => {}
        }
        Ok(())
    }
}

/// Deletes a fetched file that the config, as it was read, named no more than `mentions` times.
fn discard(config: &GuestConfig, mentions: usize, context: &Context) {
    let fetched = config.uses.as_ref().and_then(|key| fetched_file(key, context));
    let Some((folder, inside)) = fetched else { return };
    let users = context.setup.guests().filter(|(.., other)| other.uses == config.uses);
    if config.source.is_some()
        && users.count() <= mentions
        && let Ok(dir) = file::confine(&folder)
    {
        // A file that cannot be deleted only takes room.
        let _ = dir.remove_file(inside);
        let _ = inside.parent().map(|parent| dir.remove_dir(parent));
        let _ = fs::remove_dir(folder);
    }
}

/// Has the daemon take up a change to the config, and says that it is `done`.
pub fn reload(daemon: Option<&Client>, done: &str) -> Result<()> {
    let Some(daemon) = daemon else {
        say!("{done}. It takes effect when herdr starts.");
        return Ok(());
    };
    let refused = daemon.act(&Request::Reload).map_or_else(|e| vec![e.to_string()], |r| r.refused);
    ensure!(refused.is_empty(), "{done}, but that is not in force yet: {}", refused.join("; "));
    say!("{done}.");
    Ok(())
}
