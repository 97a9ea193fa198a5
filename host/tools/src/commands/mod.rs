//! `policy` and `rule` on the command line.

/// `println!` and `eprintln!`, through the console that does not panic.
macro_rules! say {
    ($($text:tt)*) => { hibernate_process::console::print(&(format!($($text)*) + "\n")) };
}
macro_rules! warn {
    ($($text:tt)*) => { hibernate_process::console::warn(&(format!($($text)*) + "\n")) };
}

mod edit;
mod inspect;
mod new;
mod swap;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use clap::{Args, Subcommand};
use hibernate_protocol::client::Client;

use hibernate_sandbox::Abilities;
use hibernate_sandbox::{DEFAULT, GuestConfig};
use hibernate_sandbox::{Folders, Setup};
use hibernate_sandbox::{Hash, Source};

#[derive(Debug, Subcommand)]
pub enum PolicyCommand {
    /// List the policies, and mark the active one
    List,
    /// Make a policy the active one
    #[command(
        after_help = "Examples:\n  herdr-hibernate policy use ./one_tab.wasm --clear-settings\n  \
                            herdr-hibernate policy use default --set idle=1h"
    )]
    Use {
        /// `default`, the name of a file in the config folder's guests/, or a path
        guest: String,
        #[command(flatten)]
        options: Options,
    },
    /// Say what a policy or rule can do, without running it
    Inspect {
        /// A name or a path [default: the active policy]
        guest: Option<String>,
    },
    /// Write a Rust project for a new policy or rule
    New {
        /// The project's folder, which also names it
        name: PathBuf,
        /// Write a rule, not a policy
        #[arg(long)]
        rule: bool,
    },
    /// Show what a policy or rule would do, and why, without doing it
    #[command(after_help = "Examples:\n  herdr-hibernate policy try ./my_rule.wasm\n  \
                            herdr-hibernate policy try default --history --set idle=10m")]
    Try(trial::Trial),
}

#[derive(Debug, Subcommand)]
pub enum RuleCommand {
    /// Run a rule beside the policy, or replace the one of the same name
    #[command(
        after_help = "Example:\n  herdr-hibernate rule add ./keep_awake.wasm --set 'workspaces=[\"prod\"]'"
    )]
    Add {
        /// The name of a file in the config folder's guests/, or a path
        guest: String,
        /// What to call it [default: the file's name]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Take a rule away, with its settings
    Remove { name: String },
    /// List the rules
    List,
}

#[derive(Debug, Args)]
pub struct Options {
    /// Give it a setting. The value is TOML, or else text
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<(String, toml::Value)>,
    /// Drop the settings that config.toml has for it
    #[arg(long)]
    clear_settings: bool,
    /// Let this very file read the agents' screens
    #[arg(long)]
    allow_screen: bool,
}

pub struct Context {
    pub folders: Folders,
    pub setup: Setup,
    pub config_file: PathBuf,
    /// None if herdr is not running.
    pub daemon: Option<Client>,
}

pub async fn policy(command: PolicyCommand, context: &Context) -> anyhow::Result<()> {
    match command {
        PolicyCommand::List => inspect::policies(context).await,
        PolicyCommand::Use { guest, options } => swap::use_policy(&guest, &options, context).await,
        PolicyCommand::Inspect { guest } => inspect::inspect(guest.as_deref(), context).await,
        PolicyCommand::New { name, rule } => new::project(&name, rule),
        PolicyCommand::Try(trial) => trial.run(context).await,
    }
}

pub async fn rule(command: RuleCommand, context: &Context) -> anyhow::Result<()> {
    match command {
        RuleCommand::Add { guest, name, options } => {
            swap::add_rule(&guest, name, &options, context).await
        }
        RuleCommand::Remove { name } => swap::remove_rule(&name, context),
        RuleCommand::List => inspect::rules(context).await,
    }
}

fn setting(text: &str) -> anyhow::Result<(String, toml::Value)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    ensure!(!key.trim().is_empty(), "the key is missing; write it as KEY=VALUE");
    Ok((key.trim().to_owned(), value.parse().unwrap_or_else(|_| value.trim().into())))
}

/// A guest that the person named, compiled.
struct Named {
    /// What its `use` key would say.
    key: String,
    source: Source,
    abilities: Abilities,
    hash: Hash,
}

impl Context {
    /// Finds a path from the current directory, a rule's name, or else what `use` would find.
    /// With no text, it is the active policy.
    async fn find(&self, text: Option<&str>) -> anyhow::Result<Named> {
        let key = match text {
            None => self.setup.policy.source.clone().unwrap_or(DEFAULT.to_owned()),
            Some(text) if Source::is_path(text) && !text.starts_with("~/") => {
                let path = std::path::absolute(text)?.into_os_string().into_string().ok();
                path.context("config.toml cannot hold a path that is not UTF-8; move the file")?
            }
            Some(text) => {
                let rule = self.setup.rules.get(text).filter(|_| text != DEFAULT);
                rule.and_then(|rule| rule.source.clone()).unwrap_or(text.to_owned())
            }
        };
        let (source, engine) =
            (Source::find(&key, &self.folders.config), hibernate_sandbox::engine()?);
        let compiling =
            hibernate_sandbox::compiled(&engine, &source, &self.folders, &self.setup.limits);
        let examine = async {
            let compiled = with_progress(format!("Compiling {}", source.name()), compiling).await?;
            anyhow::Ok((Abilities::of(&compiled.component)?, compiled.hash))
        };
        let (abilities, hash) = examine.await.with_context(|| format!("cannot load {key}"))?;
        Ok(Named { key, source, abilities, hash })
    }
}

impl Options {
    /// What config.toml would say of `guest`, in place of `old`.
    fn apply(&self, guest: &Named, old: Option<&GuestConfig>) -> GuestConfig {
        let mut config = old.cloned().unwrap_or_default();
        config.source = Some(guest.key.clone());
        let was_granted = config.allow_screen == Some(guest.hash.grant());
        config.allow_screen = (self.allow_screen || was_granted).then(|| guest.hash.grant());
        if self.clear_settings {
            config.settings.clear();
        }
        for (key, value) in &self.settings {
            insert(&mut config.settings, key, value.clone());
        }
        config
    }
}

fn insert(table: &mut toml::Table, dotted_key: &str, value: toml::Value) {
    let Some((key, rest)) = dotted_key.split_once('.') else {
        return drop(table.insert(dotted_key.to_owned(), value));
    };
    let mut inner = table.get(key).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    insert(&mut inner, rest, value);
    table.insert(key.to_owned(), inner.into());
}

/// Says what is going on if `work` takes more than a moment.
async fn with_progress<T>(what: String, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(result) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
        return result;
    }
    warn!("{what}…");
    work.await
}
