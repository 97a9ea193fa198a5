//! `rule when`: writes the table for the bundled rule of that name.

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use hibernate_sandbox::{GuestConfig, Role, SettingsError, Source};

use super::candidate::Candidate;
use super::swap::Swap;
use super::{Context, Options};

const WHEN: &str = "when";

#[derive(Debug, Args)]
#[command(
    group = ArgGroup::new("verdict").required(true),
    after_help = concat!(include_str!("../../../../guest/when/variables.txt"), r#"
Examples:
  herdr-hibernate rule when 'directory.startsWith(home + "/work/prod") && hour >= 9 && hour < 18' --keep-awake
  herdr-hibernate rule when 'agent == "codex" && on_battery' --idle 5m"#)
)]
pub struct When {
    /// A condition in CEL, the Common Expression Language
    expression: String,
    /// Keep an agent awake while the condition holds
    #[arg(long, group = "verdict")]
    keep_awake: bool,
    /// Let an agent sit unused for this long while the condition holds
    #[arg(long, group = "verdict", value_name = "TIME")]
    idle: Option<String>,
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
        let swap = Swap::new(Role::Rule, &name, &guest, &self.into_options(), context)?;
        if let Err(error) = swap.check().await {
            match error.downcast_ref::<SettingsError>() {
                Some(SettingsError { message, .. }) => bail!("{message}\nNothing was changed."),
                None => return Err(error),
            }
        }
        swap.commit(&format!("{verb} rule {name}"))
    }

    /// The name of the rule with the same condition, so that a command can be run twice, or a free one.
    fn default_name(&self, context: &Context) -> String {
        let rules = &context.setup.rules;
        let same =
            rules.iter().find(|(name, rule)| expression(name, rule) == Some(&self.expression));
        let mut names = (1..).map(|n| if n == 1 { WHEN.to_owned() } else { format!("{WHEN}-{n}") });
        let free = || names.find(|name| !rules.contains_key(name)).unwrap_or_default();
        same.map_or_else(free, |(name, _)| name.clone())
    }

    fn into_options(self) -> Options {
        let settings = [
            ("expression", Some(self.expression.into())),
            ("keep_awake", self.keep_awake.then_some(true.into())),
            ("idle", self.idle.map(Into::into)),
            ("reason", self.reason.map(Into::into)),
        ];
        let settings = settings.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        Options { settings: settings.collect(), clear_settings: true, allow_screen: false }
    }
}

fn expression<'a>(name: &str, rule: &'a GuestConfig) -> Option<&'a str> {
    rule.settings.get("expression")?.as_str().filter(|_| rule.key(name) == WHEN)
}

/// What a rule does, if it is one of these.
pub fn describe(name: &str, rule: &GuestConfig) -> Option<String> {
    let expression = expression(name, rule)?;
    Some(match rule.settings.get("idle").and_then(toml::Value::as_str) {
        Some(idle) => format!("sleep after {idle} when {expression}"),
        None => format!("keep awake when {expression}"),
    })
}
