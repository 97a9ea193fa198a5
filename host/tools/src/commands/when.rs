//! `rule when`: writes the table for the bundled rule of that name.

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use hibernate_sandbox::{GuestConfig, Role, SettingsError, Source, WHEN};

use super::candidate::Candidate;
use super::swap::Swap;
use super::{Context, Options};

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
    expression: String,
    /// Keep an agent awake while the condition holds
    #[arg(long, group = "verdict")]
    keep_awake: bool,
    /// Let an agent sit unused for this long while the condition holds
    #[arg(long, group = "verdict", value_name = "TIME", conflicts_with_all = ["keep_awake", "wake"])]
    idle: Option<String>,
    /// Wake a sleeper when the condition comes to hold, and keep it awake while it does
    #[arg(long, group = "verdict")]
    wake: bool,
    /// Add a word to an agent's badge while the condition holds
    #[arg(long, group = "verdict", value_name = "WORD")]
    badge: Option<String>,
    /// Show what it would do beside the rules in force, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// What to call the rule [default: when, when-2 and so on]
    #[arg(long)]
    name: Option<String>,
    /// What `status` says of an agent that it keeps awake [default: the condition]
    #[arg(long, conflicts_with = "idle")]
    reason: Option<String>,
}

impl When {
    pub async fn run(self, context: &Context) -> Result<()> {
        let guest = Candidate::local(WHEN, context).await?;
        ensure!(
            matches!(guest.source, Source::Bundled(_)),
            "your {} hides the rule that this command uses; rename it",
            guest.source
        );
        let name = self.name.clone().unwrap_or_else(|| self.default_name(context));
        let verb = if context.setup.rules.contains_key(&name) { "Replaced" } else { "Added" };
        let is_dry_run = self.dry_run;
        let swap = Swap::new(Role::Rule, &name, &guest, &self.into_options(), context)?;
        if let Err(error) = swap.check().await {
            match error.downcast_ref::<SettingsError>() {
                Some(SettingsError { message, .. }) => bail!("{message}\nNothing was changed."),
                None => return Err(error),
            }
        }
        if is_dry_run { swap.try_out().await } else { swap.commit(&format!("{verb} rule {name}")) }
    }

    /// The name of the rule with the same condition and kind of effect, so that a command can be run twice, or a free one.
    fn default_name(&self, context: &Context) -> String {
        let rules = &context.setup.rules;
        let same = rules.iter().find(|(name, rule)| {
            expression(name, rule) == Some(&self.expression)
                && rule.settings.contains_key("badge") == self.badge.is_some()
        });
        let mut names = (1..).map(|n| if n == 1 { WHEN.to_owned() } else { format!("{WHEN}-{n}") });
        let free = || names.find(|name| !rules.contains_key(name)).unwrap_or_default();
        same.map_or_else(free, |(name, _)| name.clone())
    }

    fn into_options(self) -> Options {
        let settings = [
            ("expression", Some(self.expression.into())),
            ("keep_awake", self.keep_awake.then_some(true.into())),
            ("idle", self.idle.map(Into::into)),
            ("wake", self.wake.then_some(true.into())),
            ("badge", self.badge.map(Into::into)),
            ("reason", self.reason.map(Into::into)),
        ];
        let settings = settings.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        Options { settings: settings.collect(), clear_settings: true, allow_screen: false }
    }
}

fn expression<'a>(name: &str, rule: &'a GuestConfig) -> Option<&'a str> {
    rule.settings.get("expression")?.as_str().filter(|_| rule.key(name) == WHEN)
}

/// What a one-line rule with these settings does.
pub fn describe(settings: &toml::Table) -> Option<String> {
    let text = |key| settings.get(key).and_then(toml::Value::as_str);
    let is_on = |key| settings.get(key).and_then(toml::Value::as_bool) == Some(true);
    let effects = [
        is_on("wake").then(|| "wake".to_owned()),
        (is_on("wake") || is_on("keep_awake")).then(|| "keep awake".to_owned()),
        text("idle").map(|idle| format!("sleep after {idle}")),
        text("badge").map(|word| format!("show {word:?}")),
    ];
    let effects: Vec<_> = effects.into_iter().flatten().collect();
    Some(format!("{} when {}", effects.join(" and "), text("expression")?))
}
