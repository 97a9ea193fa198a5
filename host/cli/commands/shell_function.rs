//! The line in a shell's start-up file that makes `herdr` run `attach`.
//!
//! The definition is a function, since zsh and fish complete an alias as the command that it stands
//! for.

use anyhow::{Context, Result, bail};
use hibernate_protocol::text::shell_word;

use super::edits::{self, ADDED};
use super::registry;
use herdr_hibernate::NAME;
use herdr_hibernate::paths::Paths;

pub fn line(paths: &Paths) -> Result<String> {
    let program = registry::on_path(NAME).map_or_else(|| paths.binary(), |_| NAME.into());
    let program =
        program.to_str().and_then(shell_word).context("its path cannot be put in a shell line")?;
    Ok(match edits::own_shell().as_str() {
        "fish" => format!("function herdr; {program} attach $argv; end"),
        // The `function` keyword keeps the name from being expanded as an alias that is still
        // defined.
        "bash" | "zsh" => format!(r#"function herdr {{ {program} attach "$@"; }}"#),
        _ => format!(r#"herdr() {{ {program} attach "$@"; }}"#),
    })
}

/// The line of `script` that defines `herdr`.
pub fn definition(script: &str) -> Option<&str> {
    script.lines().find(|line| {
        let mut words = line.split(|c: char| c.is_whitespace() || "=(;{".contains(c));
        match words.by_ref().find(|word| !word.is_empty()) {
            Some("alias" | "function") => words.find(|word| !word.is_empty()) == Some("herdr"),
            Some("herdr") => line.contains("()"),
            _ => false,
        }
    })
}

/// Whether this is the alias that release 0.1.0 wrote.
pub fn is_outdated(definition: &str) -> bool {
    definition.starts_with("alias ") && definition.ends_with(ADDED)
}

pub fn add(script: &str, line: &str) -> Result<String> {
    match definition(script) {
        Some(old) if is_outdated(old) => Ok(script.replacen(old, &format!("{line}{ADDED}"), 1)),
        Some(old) if old.contains(NAME) => Ok(script.to_owned()),
        Some(_) => bail!("it defines herdr already; ours would be: {line}"),
        None => Ok(edits::add_line(script, line)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = r#"function herdr { herdr-hibernate attach "$@"; }"#;

    #[test]
    fn it_comes_out_exactly_and_never_replaces_the_persons() {
        for original in ["", "herdr completion zsh\n", "alias herdr2=x\nno final newline"] {
            let edited = add(original, LINE).unwrap();
            assert_eq!(
                (definition(&edited).is_some(), &add(&edited, LINE).unwrap()),
                (true, &edited)
            );
            assert_eq!(edits::remove_lines(&edited).unwrap(), original);
        }
        for theirs in ["alias herdr='herdr -x'", " herdr () { :; }", "function herdr"] {
            assert!(add(theirs, LINE).is_err(), "{theirs}");
        }
    }

    #[test]
    fn the_alias_of_release_0_1_0_is_replaced_where_it_stands() {
        let released = "a\nalias herdr='herdr-hibernate attach' # added by herdr-hibernate\nb\n";
        assert_eq!(add(released, LINE).unwrap(), format!("a\n{LINE}{ADDED}\nb\n"));
    }
}
