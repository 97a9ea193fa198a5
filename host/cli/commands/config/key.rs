//! Finds the key of config.toml that a person means by a short name.

use anyhow::{Context, Result};
use toml_edit::Key;

use herdr_hibernate::config::Config;

const TABLES: [&str; 6] = ["policy", "rules", "limits", "resume", "save", "host"];
/// The keys of a rule's own table. Any other is one of its settings.
const RULE_KEYS: [&str; 6] = ["use", "source", "commit", "sha256", "allow_screen", "settings"];

pub fn resolve(typed: &str) -> Result<Vec<String>> {
    let short = typed.strip_prefix("policy.settings.").unwrap_or(typed);
    // A path has dots of its own, and quotes are easily lost to the shell.
    let directory =
        short.strip_prefix("directories.").filter(|path| !path.starts_with(['"', '\'']));
    let parsed = match directory {
        Some(path) => vec![Key::new("directories"), Key::new(path)],
        None => Key::parse(typed).ok().with_context(|| {
            format!("{typed:?} is not a key such as `idle` or `save.screens`; `config` lists them")
        })?,
    };
    let parts: Vec<_> = parsed.iter().map(Key::get).collect();
    let defaults = Config::default_tables()?;
    // `memory` alone is more likely a slip for `memory_budget` than a limit of the sandbox.
    let owner =
        |key| defaults.iter().find(|(name, table)| *name != "limits" && table.get(key).is_some());
    let whole = match parts[..] {
        ["rules", name, key, ..] if !RULE_KEYS.contains(&key) => {
            [&["rules", name, "settings"], &parts[2..]].concat()
        }
        [table, ..] if TABLES.contains(&table) => parts,
        // `agents.KIND` is the policy's time for that kind, and what is below it is the host's.
        ["agents", _, _, ..] => parts,
        [key] if let Some((table, _)) = owner(key) => vec![table, key],
        _ => [&["policy", "settings"], &parts[..]].concat(),
    };
    Ok(whole.into_iter().map(str::to_owned).collect())
}

pub fn display(path: &[String]) -> String {
    path.iter().map(|part| Key::new(part).to_string()).collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_finds_its_table() {
        for (typed, whole) in [
            ("idle", "policy.settings.idle"),
            ("policy.settings.idle", "policy.settings.idle"),
            ("agents.codex", "policy.settings.agents.codex"),
            ("agents.codex.args", "agents.codex.args"),
            ("relay", "host.relay"),
            ("save.screens", "save.screens"),
            ("rules.late.until", "rules.late.settings.until"),
            ("rules.late.use", "rules.late.use"),
            ("directories.~/a.b/*", r#"policy.settings.directories."~/a.b/*""#),
            (r#"directories."~/a.b""#, r#"policy.settings.directories."~/a.b""#),
        ] {
            assert_eq!(display(&resolve(typed).unwrap()), whole);
        }
        assert!(resolve("idle=10m").unwrap_err().to_string().contains("is not a key"));
    }
}
