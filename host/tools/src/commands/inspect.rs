//! `policy inspect`, `policy list` and `rule list`.

use std::collections::BTreeSet;

use hibernate_protocol::text::plain;

use super::Context;
use hibernate_sandbox::Capability;
use hibernate_sandbox::Source;
use hibernate_sandbox::{DEFAULT, Role};

pub async fn inspect(guest: Option<&str>, context: &Context) -> anyhow::Result<()> {
    let guest = context.find(guest).await?;
    let (abilities, setup) = (&guest.abilities, &context.setup);
    say!("{} is a {} ({})", guest.source.name(), abilities.role, plain(&guest.source.to_string()));
    say!("{}\n\nIt can:", guest.hash.grant());
    if abilities.role == Role::Rule {
        say!("  - keep agents awake, and advise how long they may idle");
    }
    for capability in &abilities.capabilities {
        say!("  - {}", capability.in_plain_words());
    }
    say!(
        "\nIt cannot:\n  - run a command, type into a pane, or reach files, variables or the network"
    );
    if !abilities.can(Capability::Agents) {
        say!("  - stop or start an agent");
    }
    let mut configs = setup.rules.values().chain([&setup.policy]);
    if !abilities.can(Capability::Screen) {
        say!("  - read screens");
    } else if configs.any(|config| config.allow_screen == Some(guest.hash.grant())) {
        say!("\nYou have granted screens to this file.");
    } else {
        say!("  - read screens, unless you load it with `--allow-screen`");
    }
    Ok(())
}

pub async fn policies(context: &Context) -> anyhow::Result<()> {
    let active = context.setup.policy.find(DEFAULT, &context.folders);
    let files = std::fs::read_dir(context.folders.config.join("guests")).into_iter().flatten();
    let names = files.filter_map(|file| {
        Some(file.ok()?.file_name().to_str()?.strip_suffix(".wasm")?.to_owned())
    });
    let mut sources = vec![Source::Bundled];
    for name in names.collect::<BTreeSet<_>>() {
        match context.find(Some(&name)).await {
            Ok(guest) if guest.abilities.role == Role::Policy => sources.push(guest.source),
            Ok(_) => {}
            Err(error) => warn!("{}", plain(&format!("{error:#}"))),
        }
    }
    if !sources.contains(&active) {
        sources.push(active.clone());
    }
    let width = sources.iter().map(|source| source.name().len()).max().unwrap_or(0);
    for source in sources {
        let mark = if source == active { '*' } else { ' ' };
        say!("{mark} {:width$}  {}", source.name(), plain(&source.to_string()));
    }
    problems(context, Role::Policy);
    Ok(())
}

pub async fn rules(context: &Context) -> anyhow::Result<()> {
    let rules = &context.setup.rules;
    if rules.is_empty() {
        say!("There are no rules. `herdr-hibernate policy new NAME --rule` starts one.");
    }
    let width = rules.keys().map(String::len).max().unwrap_or(0);
    for (name, rule) in rules {
        let source = rule.find(name, &context.folders);
        let note = match (source.hash(context.setup.limits.file_size).await, &rule.allow_screen) {
            (Err(_), _) => "  (cannot be read)",
            (Ok(hash), Some(grant)) if hash.grant() == *grant => "  (may read screens)",
            (Ok(_), Some(_)) => "  (has changed since it was granted screens)",
            (Ok(_), None) => "",
        };
        say!("{:width$}  {}{note}", plain(name), plain(&source.to_string()));
    }
    problems(context, Role::Rule);
    Ok(())
}

/// What the daemon has to say about guests of one kind.
fn problems(context: &Context, role: Role) {
    let status = context.daemon.as_ref().and_then(|daemon| daemon.status().ok());
    let about = format!("{role} ");
    for problem in status.unwrap_or_default().problems.iter().filter(|p| p.contains(&about)) {
        say!("! {}", plain(problem));
    }
}
