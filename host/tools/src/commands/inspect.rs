//! `inspect`: what a guest says that it is, and what its imports let it do.

use hibernate_protocol::text::plain;
use hibernate_sandbox::{Capability, Setting};

use super::Context;
use super::candidate::Candidate;

pub async fn run(guest: Option<&str>, context: &Context) -> anyhow::Result<()> {
    show(&Candidate::find(guest, context).await?, context);
    Ok(())
}

pub fn show(guest: &Candidate, context: &Context) {
    let place = guest.download.as_ref().map_or(guest.source.to_string(), |it| it.address.clone());
    say!("{} is a {} ({})", guest.source.name(), guest.abilities.role, plain(&place));
    say!("{}", guest.hash.grant());
    if let Some(commit) = guest.download.as_ref().and_then(|download| download.commit.as_ref()) {
        say!("commit {commit}");
    }
    show_description(guest);
    show_abilities(guest, context);
}

fn show_description(guest: &Candidate) {
    let said = &guest.description;
    let lines = [
        ("name", &said.name),
        ("version", &said.version),
        ("purpose", &said.purpose),
        ("source", &said.source),
        ("license", &said.license),
    ];
    let lines = lines.map(|(label, text)| Some(format!("\n  {label:9}{}", text.as_ref()?)));
    match lines.into_iter().flatten().collect::<String>().as_str() {
        "" => say!("\nIt does not describe itself."),
        lines => say!("\nIt says of itself:{lines}"),
    }
    if !guest.lines.is_empty() {
        say!("\nIts rules:");
    }
    for sentence in guest.lines.iter().filter_map(describe_line) {
        say!("  {}", plain(&sentence));
    }
    if !said.settings.is_empty() {
        say!("\nIts settings:");
    }
    for setting @ Setting { name, kind, required, help, .. } in &said.settings {
        let unset = if *required { "required" } else { "optional" };
        let default = setting.default_text().map_or(unset.into(), |it| format!("default {it}"));
        say!("  {name} ({kind}; {default})\n      {help}");
    }
}

fn show_abilities(guest: &Candidate, context: &Context) {
    let abilities = &guest.abilities;
    say!("\nIt can:");
    for ability in abilities.in_plain_words() {
        say!("  - {ability}");
    }
    say!(
        "\nIt cannot:\n  - run a command, type into a pane, or reach files, variables or the network"
    );
    if !abilities.can(Capability::Agents) {
        say!("  - stop, pin or park an agent");
    }
    let mut grants = context.setup.guests().filter_map(|(.., config)| config.allow_screen.as_ref());
    if !abilities.can(Capability::Screen) {
        say!("  - read screens");
    } else if grants.any(|grant| *grant == guest.hash.grant()) {
        say!("\nYou have granted screens to this file.");
    } else {
        say!("  - read screens, unless you load it with `--allow-screen`");
    }
}

/// The effect of a one-line rule with these settings, in words.
pub fn describe_line(settings: &toml::Table) -> Option<String> {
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
