//! `rule when`: writes the table for the bundled rule of that name.

use anyhow::{Result, bail, ensure};
use hibernate_sandbox::{GuestConfig, Role, SettingsError, Source, WHEN};

use super::arguments::When;
use super::candidate::Candidate;
use super::swap::Swap;
use super::{Context, Options};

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
