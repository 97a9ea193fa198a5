//! The grammar and help of `policy` and `rule`.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args, Subcommand, ValueEnum};

use super::trial::Trial;

#[derive(Debug, Subcommand)]
pub enum PolicyCommand {
    /// List the policies, and mark the active one
    List {
        /// List those that come with herdr-hibernate
        #[arg(long)]
        available: bool,
    },
    /// Make a policy the active one
    #[command(after_help = "Examples:
  herdr-hibernate policy use one-tab --clear-settings
  herdr-hibernate policy use default --set idle=1h
  herdr-hibernate policy use OWNER/REPO")]
    Use(Load),
    /// Fetch the newest version of the policy, show it, and ask
    Update {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        consent: Consent,
    },
    /// Fetch each policy or rule that config.toml names and this machine lacks
    Sync,
    /// Say what a policy is for, its settings, and what it can do, without running it
    Inspect {
        /// A name, a path or an address [default: the active policy]
        #[arg(value_name = "POLICY")]
        guest: Option<String>,
    },
    /// Write a Rust project for a new policy
    New {
        /// The project's folder, which also names it
        name: PathBuf,
        /// Write a rule, not a policy
        #[arg(long)]
        rule: bool,
    },
    /// Show what a policy would do, and why, without doing it
    #[command(after_help = "Examples:
  herdr-hibernate policy try ./my_policy.wasm
  herdr-hibernate policy try default --history --set idle=10m")]
    Try(Trial),
}

#[derive(Debug, Subcommand)]
pub enum RuleCommand {
    /// Add a rule that is one line of text
    When(When),
    /// Run a rule beside the policy, or replace the one of the same name
    #[command(after_help = "Examples:
  herdr-hibernate rule add keep-awake --set 'workspaces=[\"prod\"]'
  herdr-hibernate rule add OWNER/REPO@v1
  herdr-hibernate rule add ./my_rule.wasm")]
    Add {
        #[command(flatten)]
        load: Load,
        /// What to call it [default: the file's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Take a rule away, with its settings and its storage
    Remove { name: String },
    /// List the rules
    List {
        /// List those that come with herdr-hibernate
        #[arg(long)]
        available: bool,
    },
    /// Fetch the newest version of a rule, show it, and ask
    Update {
        /// [default: every rule that was fetched]
        name: Option<String>,
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        consent: Consent,
    },
    /// Fetch each rule or policy that config.toml names and this machine lacks
    Sync,
    /// Say what a rule is for, its settings, and what it can do, without running it
    Inspect {
        /// A name, a path or an address
        #[arg(value_name = "RULE")]
        guest: String,
    },
    /// Write a project for a new rule
    New {
        /// The project's folder, which also names it
        name: PathBuf,
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Show what a rule would change, and why, without doing it
    #[command(after_help = "Example:\n  herdr-hibernate rule try working-hours --history")]
    Try(Trial),
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "javascript")]
    Js,
}

#[derive(Debug, Args)]
#[command(
    group = ArgGroup::new("verdict").required(true).multiple(true),
    after_help = concat!(include_str!("../../../../guest/when/variables.txt"), r#"
Examples:
  herdr-hibernate rule when 'directory.startsWith(home + "/work/prod") && hour >= 9 && hour < 18' --keep-awake
  herdr-hibernate rule when 'agent == "codex" && on_battery' --idle 5m
  herdr-hibernate rule when 'weekday < 6 && hour == 8 && minute >= 45' --wake
  herdr-hibernate rule when 'minutes_since_turn < 60' --badge warm"#)
)]
pub struct When {
    /// A condition in CEL, the Common Expression Language
    pub(super) expression: String,
    /// Keep an agent awake while the condition holds
    #[arg(long, group = "verdict")]
    pub(super) keep_awake: bool,
    /// Let an agent sit unused for this long while the condition holds
    #[arg(long, group = "verdict", value_name = "TIME", conflicts_with_all = ["keep_awake", "wake"])]
    pub(super) idle: Option<String>,
    /// Wake a sleeper when the condition comes to hold, and keep it awake while it does
    #[arg(long, group = "verdict")]
    pub(super) wake: bool,
    /// Add a word to an agent's badge while the condition holds
    #[arg(long, group = "verdict", value_name = "WORD")]
    pub(super) badge: Option<String>,
    /// Show what it would do beside the rules in force, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// What to call the rule [default: when, when-2 and so on]
    #[arg(long)]
    pub(super) name: Option<String>,
    /// What `status` says of an agent that it keeps awake [default: the condition]
    #[arg(long, conflicts_with = "idle")]
    pub(super) reason: Option<String>,
}

#[derive(Debug, Args)]
pub struct Load {
    /// A name from `list --available` or from the config folder's guests/, the path of a .wasm or a .rules.toml,
    /// OWNER/REPO[/PATH][@REF] on GitHub, a git URL[//PATH][@REF], or the https URL of a .wasm
    #[arg(value_name = "SOURCE")]
    pub guest: String,
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Debug, Default, PartialEq, Args)]
pub struct Options {
    /// Give it a setting. The value is TOML, or else text
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    pub settings: Vec<(String, toml::Value)>,
    /// Drop the settings that config.toml has for it
    #[arg(long)]
    pub clear_settings: bool,
    /// Let this very file read the agents' screens
    #[arg(long)]
    pub allow_screen: bool,
}

#[derive(Debug, Clone, Copy, Args)]
pub struct Consent {
    /// Take what is fetched without asking
    #[arg(short, long)]
    pub yes: bool,
}

fn setting(text: &str) -> anyhow::Result<(String, toml::Value)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    ensure!(!key.trim().is_empty(), "the key is missing; write it as KEY=VALUE");
    Ok((key.trim().to_owned(), super::edit::typed_value(value)))
}
