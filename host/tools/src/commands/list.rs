//! `policy list` and `rule list`.

use std::collections::BTreeSet;

use anyhow::Result;
use hibernate_protocol::status::Subject;
use hibernate_protocol::text::plain;
use hibernate_sandbox::{Bundled, DEFAULT, Description, GuestConfig, Role, Source, WHEN};

use super::candidate::Candidate;
use super::{Context, inspect};

pub fn available(role: Role, context: &Context) -> Result<()> {
    for bundled in Bundled::all().iter().filter(|bundled| bundled.role == role) {
        let description = Description::read(&Source::Bundled(bundled).read(u64::MAX)?);
        say!("{:15}{}", bundled.name, description.purpose.unwrap_or_default());
        if let Source::File(file) = Source::find(bundled.name, &context.folders.config) {
            say!("{:15}Your {} takes its place", "", plain(&file.to_string_lossy()));
        }
    }
    say!(
        "\n`herdr-hibernate {role} inspect NAME` shows its settings, and `{} NAME` loads it.",
        role.load_command()
    );
    Ok(())
}

pub async fn policies(context: &Context) -> Result<()> {
    let config = &context.setup.policy;
    let active = config.find(DEFAULT, &context.folders);
    let files = std::fs::read_dir(context.folders.config.join("guests")).into_iter().flatten();
    let names = files.filter_map(|file| {
        Some(file.ok()?.file_name().to_str()?.strip_suffix(".wasm")?.to_owned())
    });
    let mut sources = vec![Source::default_policy()];
    for name in names.collect::<BTreeSet<_>>() {
        match Candidate::local(&name, context).await {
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
        let (mark, config) = if source == active { ('*', Some(config)) } else { (' ', None) };
        say!("{mark} {:width$}  {}", source.name(), line(&source, config, context).await);
    }
    problems(context, Subject::Policy);
    Ok(())
}

pub async fn rules(context: &Context) -> Result<()> {
    let rules = &context.setup.rules;
    if rules.is_empty() {
        say!(
            "There are no rules. See `herdr-hibernate rule when --help` and `rule list --available`."
        );
    }
    let width = rules.keys().map(String::len).max().unwrap_or(0);
    for (name, rule) in rules {
        let line = match inspect::describe_line(&rule.settings).filter(|_| rule.key(name) == WHEN) {
            Some(sentence) => plain(&sentence),
            None => line(&rule.find(name, &context.folders), Some(rule), context).await,
        };
        say!("{:width$}  {line}", plain(name));
    }
    problems(context, Subject::Rule);
    Ok(())
}

/// Where a guest is from, what is wrong with it or granted to it, and what it says that it is.
async fn line(source: &Source, config: Option<&GuestConfig>, context: &Context) -> String {
    let most = context.setup.limits.file_size;
    let unlisted = GuestConfig::default();
    let config = config.unwrap_or(&unlisted);
    let note = match (source.hash(most).await, &config.allow_screen) {
        (Err(_), _) => "  (cannot be read)",
        (Ok(hash), _) if !config.accepts(&hash) => "  (does not match its hash)",
        (Ok(hash), Some(grant)) if hash.grant() == *grant => "  (may read screens)",
        (Ok(_), Some(_)) => "  (has changed since it was granted screens)",
        (Ok(_), None) => "",
    };
    let Description { version, purpose, .. } =
        Description::of(source, &source.read(most).unwrap_or_default());
    let said: String = version.iter().chain(&purpose).map(|text| format!("  {text}")).collect();
    let origin = config.source.clone().unwrap_or_else(|| source.to_string());
    plain(&format!("{origin}{note}{said}"))
}

/// Prints the daemon's problems with one kind of guest, and with loading any.
fn problems(context: &Context, subject: Subject) {
    let status = context.daemon.as_ref().and_then(|daemon| daemon.status().ok());
    let problems = status.unwrap_or_default().problem_details;
    for problem in problems.iter().filter(|it| [subject, Subject::Loading].contains(&it.subject)) {
        say!("! {}", plain(&problem.message));
    }
}
