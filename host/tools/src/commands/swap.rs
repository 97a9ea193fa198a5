//! `policy use`, `rule add` and `rule remove`: load first, then edit the config, then reload.

use anyhow::{Context as _, bail, ensure};
use hibernate_protocol::control::Request;

use super::{Context, Named, Options, edit};
use hibernate_sandbox::Capability;
use hibernate_sandbox::WallClock;
use hibernate_sandbox::{GuestConfig, check_name};
use hibernate_sandbox::{Guests, SettingsError, Setup};

pub async fn use_policy(guest: &str, options: &Options, context: &Context) -> anyhow::Result<()> {
    let (guest, old) = (context.find(Some(guest)).await?, &context.setup.policy);
    let policy = options.apply(&guest, Some(old));
    let alone = Setup { policy: policy.clone(), limits: context.setup.limits, ..Setup::default() };
    check(&alone, Some(old), options, context).await?;
    edit::config(&context.config_file, |document| edit::set(document, &["policy"], old, &policy))?;
    reload(context, &format!("The policy is now {}", guest.source.name()))?;
    mention_screens(&guest, &policy);
    Ok(())
}

pub async fn add_rule(
    guest: &str,
    name: Option<String>,
    options: &Options,
    context: &Context,
) -> anyhow::Result<()> {
    let known = context.setup.rules.contains_key(guest).then(|| guest.to_owned());
    let guest = context.find(Some(guest)).await?;
    let name = name.or(known).unwrap_or_else(|| guest.source.name());
    check_name(&name)?;
    let old = context.setup.rules.get(&name);
    let rule = options.apply(&guest, old);
    let rules = [(name.clone(), rule.clone())].into();
    let alone = Setup { rules, limits: context.setup.limits, ..Setup::default() };
    check(&alone, old, options, context).await?;
    let verb = if old.is_some() { "Replaced" } else { "Added" };
    let old = old.cloned().unwrap_or_default();
    edit::config(&context.config_file, |document| {
        edit::set(document, &["rules", &name], &old, &rule)
    })?;
    reload(context, &format!("{verb} rule {name}"))?;
    mention_screens(&guest, &rule);
    Ok(())
}

pub fn remove_rule(name: &str, context: &Context) -> anyhow::Result<()> {
    ensure!(
        context.setup.rules.contains_key(name),
        "there is no rule {name:?}; `herdr-hibernate rule list` shows them"
    );
    edit::config(&context.config_file, |document| {
        let rules = document.get_mut("rules").and_then(|rules| rules.as_table_like_mut());
        rules.and_then(|rules| rules.remove(name)).map(drop).context("the rule is already gone")
    })?;
    reload(context, &format!("Removed rule {name}"))
}

/// Loads the new guest by itself, so that another that is broken does not stand in its way.
async fn check(
    alone: &Setup,
    old: Option<&GuestConfig>,
    options: &Options,
    context: &Context,
) -> anyhow::Result<()> {
    let Err(error) = Guests::trial(alone, &context.folders, WallClock::Real).await else {
        return Ok(());
    };
    let inherited = old.is_some_and(|old| !old.settings.is_empty()) && !options.clear_settings;
    let hint = match error.is::<SettingsError>() {
        true if inherited => {
            " `--set KEY=VALUE` gives a setting, and `--clear-settings` drops those in config.toml."
        }
        true => " `--set KEY=VALUE` gives a setting.",
        false => "",
    };
    bail!("{error:#}\nNothing was changed.{hint}")
}

fn reload(context: &Context, done: &str) -> anyhow::Result<()> {
    let Some(daemon) = &context.daemon else {
        say!("{done}. It takes effect when herdr starts.");
        return Ok(());
    };
    let refused = daemon.act(&Request::Reload).map_or_else(|e| vec![e.to_string()], |r| r.refused);
    ensure!(
        refused.is_empty(),
        "config.toml was changed, but the daemon keeps its old guests: {}",
        refused.join("; ")
    );
    say!("{done}.");
    Ok(())
}

fn mention_screens(guest: &Named, config: &GuestConfig) {
    match (guest.abilities.can(Capability::Screen), &config.allow_screen) {
        (true, Some(_)) => say!("It may read the agents' screens until its file changes."),
        (true, None) => {
            say!("It can ask for screens, and is denied; `--allow-screen` grants them.")
        }
        (false, _) => {}
    }
}
