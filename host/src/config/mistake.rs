//! The message for a config that does not parse, with a correction where one can be shown to work.

use std::ops::Range;

use hibernate_agents::{AgentConfig, ResumeConfig};
use hibernate_core::config::{Host, Save};
use hibernate_process::file::Mistake;
use hibernate_protocol::text;
use hibernate_sandbox::{GuestConfig, Limits};
use serde_aux::serde_introspection::serde_introspect;

use super::Config;

/// The least Jaro-Winkler similarity at which a key counts as a misspelling of another.
const ALIKE: f64 = 0.7;

/// One line: where the mistake is, what it is, and what was probably meant.
pub fn explain(error: &toml::de::Error, source: &str) -> anyhow::Error {
    let mut message = text::plain(error.message().trim()).replace("unknown field", "unknown key");
    let Some(span) = error.span() else { return anyhow::anyhow!(message) };
    if let Some(meant) = suggest(source, &span) {
        message += &format!("; did you mean `{}`?", text::fit(&meant, 60));
    }
    Mistake::at(source, span.start, message).into()
}

fn suggest(source: &str, span: &Range<usize>) -> Option<String> {
    let typed = source.get(span.clone())?;
    let bare = typed.trim_matches(['"', '\'']);
    let mends = |meant: &str| is_mended_by(source, span, meant);
    let is_key = source[span.end..].trim_start().starts_with('=');
    match bare {
        "idle" if is_key => return Some("idle` under `[policy.settings]".into()),
        "expression" if is_key => return Some("expression` under `[rules.NAME.settings]".into()),
        // Only the table of an agent takes this. A plain value there is the policy's time for it.
        _ if mends("{ waive = [] }") => return Some("[policy.settings.agents]".into()),
        _ => {}
    }
    let is_no = ["false", "no", "off", "0"].contains(&bare.to_lowercase().as_str());
    let values = [format!("\"{bare}\""), (!is_no).to_string(), format!("[{typed}]")];
    let values = values.into_iter().filter(|_| !is_key);
    keys_like(bare).chain(values).find(|meant| mends(meant))
}

/// The keys of all tables that are like `typed`, the closest first.
fn keys_like(typed: &str) -> impl Iterator<Item = String> {
    let tables = [
        serde_introspect::<Config>(),
        serde_introspect::<GuestConfig>(),
        serde_introspect::<Limits>(),
        serde_introspect::<AgentConfig>(),
        serde_introspect::<ResumeConfig>(),
        serde_introspect::<Save>(),
        serde_introspect::<Host>(),
    ];
    let likeness = |key: &str| strsim::jaro_winkler(typed, key);
    let mut keys = tables.concat();
    keys.retain(|key| likeness(key) > ALIKE);
    keys.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    keys.into_iter().map(str::to_owned)
}

/// Whether the parser has no complaint about `meant` in place of `span`. It may have one elsewhere.
fn is_mended_by(source: &str, span: &Range<usize>, meant: &str) -> bool {
    let mended = [&source[..span.start], meant, &source[span.end..]].concat();
    let Err(error) = toml::from_str::<Config>(&mended) else { return true };
    let replaced = span.start..=span.start + meant.len();
    error.span().is_some_and(|complaint| !replaced.contains(&complaint.start))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(source: &str) -> String {
        Config::parse(source).unwrap_err().to_string()
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_a_suggestion() {
        for (source, line, suggestion) in [
            ("[host]\n\nsurvey = 30", 3, "\"30m\""),
            ("[host]\r\nsurvey = 5m", 2, "did you mean `\"5m\"`?"),
            ("[host]\nexit_timout = \"1m\"", 2, "did you mean `exit_timeout`?"),
            ("[policy]\nidle = \"1h\"", 2, "`idle` under `[policy.settings]`"),
            ("[agents]\ncodex = 'off'", 2, "did you mean `[policy.settings.agents]`?"),
            ("\u{feff}[polcy]", 1, "did you mean `policy`?"),
            ("[save]\nscreens = \"no\"", 2, "did you mean `false`?"),
            ("[resume]\nsave_env = 'A'", 2, "did you mean `['A']`?"),
        ] {
            let complaint = complaint(source);
            assert!(complaint.starts_with(&format!("line {line}: ")), "{complaint}");
            assert!(complaint.contains(suggestion), "{complaint}");
        }
    }

    #[test]
    fn nothing_is_suggested_that_would_not_work() {
        for source in ["[host]\nscreen = true", "[host]\nsurvey = 'soon'", "[host"] {
            assert!(!complaint(source).contains("did you mean"), "{}", complaint(source));
        }
    }
}
