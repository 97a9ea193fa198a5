//! Where a guest is published, as a person writes it.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use hibernate_sandbox::Source;

const GITHUB: &str = "https://github.com";
const LONGEST: usize = 2000;

#[derive(Debug, PartialEq)]
pub enum Address {
    Git(Repository),
    /// The https URL of a `.wasm`.
    File(String),
}

#[derive(Debug, PartialEq)]
pub struct Repository {
    pub url: String,
    /// A `.wasm`, or a folder that holds one. Empty for the whole repository.
    pub path: String,
    /// A branch, a tag or a whole commit id.
    pub reference: Option<String>,
}

impl Address {
    /// The form of `text` for config.toml, if it names a published guest and no local file.
    pub fn spell(text: &str) -> Option<String> {
        let folder = text.split("//").next()?.split('@').next()?;
        let is_repository =
            |folder: &Path| [".git", "HEAD"].iter().any(|it| folder.join(it).exists());
        let first = text.split('/').next()?;
        if Path::new(text).is_file() {
            None
        } else if host_end(text).is_some() {
            Some(text.to_owned())
        } else if folder.contains('/') && is_repository(folder.as_ref()) {
            let whole = Path::new(folder).canonicalize().ok()?;
            Some(format!("file://{}{}", whole.to_str()?, &text[folder.len()..]))
        } else {
            // A path that is mistyped must not be sent to GitHub.
            (shorthand(text).is_some() && !Path::new(first).exists()).then(|| text.to_owned())
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= LONGEST, "the address is over the limit of {LONGEST} characters");
        ensure!(!text.contains(char::is_control), "an address cannot hold a control character");
        let repository = match (host_end(text), shorthand(text)) {
            (Some(end), _) => {
                let (host, rest) = text.split_at(end);
                check_host(host)?;
                let file = rest.split(['?', '#']).next().unwrap_or_default();
                if host.starts_with("https:") && Source::is_file_name(file) && !file.contains("//")
                {
                    return Ok(Self::File(text.to_owned()));
                }
                let (rest, reference) = split_reference(rest);
                let (rest, path) = rest.split_once("//").unwrap_or((rest, ""));
                Repository::new(format!("{host}{rest}"), path, reference)
            }
            (None, Some(repository)) => repository,
            (None, None) => bail!("write OWNER/REPO[/PATH][@REF], a git URL, or an https URL"),
        };
        repository.check().map(|()| Self::Git(repository))
    }
}

impl Repository {
    fn new(url: String, path: &str, reference: Option<&str>) -> Self {
        Self { url, path: path.trim_matches('/').into(), reference: reference.map(Into::into) }
    }

    fn check(&self) -> Result<()> {
        let leaves = self.path.split('/').any(|part| matches!(part, "." | ".."));
        ensure!(!leaves, "a path in a repository cannot hold `.` or `..`");
        self.reference.as_deref().map_or(Ok(()), check_reference)
    }
}

/// git must read it as one name: not as an option, a pattern or a place to write to.
pub fn check_reference(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/+@".contains(c);
    ensure!(
        name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain),
        "{name:?} is not the name of a branch, a tag or a commit"
    );
    Ok(())
}

/// Where the path starts in `scheme://host/path` or `user@host:path`.
fn host_end(text: &str) -> Option<usize> {
    if let Some((_, rest)) = text.split_once("://") {
        return Some(text.len() - rest.len() + rest.find('/').unwrap_or(rest.len()));
    }
    let (host, _) = text.split_once(':')?;
    (host.contains('@') && !host.contains('/')).then_some(host.len() + 1)
}

fn check_host(start: &str) -> Result<()> {
    let (scheme, host) = start.split_once("://").unwrap_or(("ssh", start));
    ensure!(
        ["https", "ssh", "git", "file"].contains(&scheme),
        "a URL must start with https://, ssh://, git:// or file://"
    );
    ensure!(!host.starts_with('-') && !host.contains("@-"), "a host cannot start with a dash");
    ensure!(
        scheme != "https" || !host.contains('@'),
        "the URL would be kept in config.toml, so leave the name and password to git's credential helper"
    );
    Ok(())
}

fn split_reference(text: &str) -> (&str, Option<&str>) {
    text.split_once('@').map_or((text, None), |(rest, reference)| (rest, Some(reference)))
}

/// `OWNER/REPO[/PATH][@REF]`.
fn shorthand(text: &str) -> Option<Repository> {
    let (rest, reference) = split_reference(text);
    let (owner, rest) = rest.split_once('/')?;
    let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name = |name: &str, others: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    let url = format!("{GITHUB}/{owner}/{}.git", name.trim_end_matches(".git"));
    (is_name(owner, "-_") && is_name(name, "-_.") && !Source::is_file_name(name))
        .then(|| Repository::new(url, path, reference))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_its_url_path_and_reference() {
        for (text, url, path, reference) in [
            ("o/r", "https://github.com/o/r.git", "", None),
            ("o/r/a/b.wasm@fix/x", "https://github.com/o/r.git", "a/b.wasm", Some("fix/x")),
            ("https://h/o/r.git//a.wasm", "https://h/o/r.git", "a.wasm", None),
            ("git@h:o/r.git//dist/@v1", "git@h:o/r.git", "dist", Some("v1")),
            ("ssh://git@h/r", "ssh://git@h/r", "", None),
            ("file:///my rules@main", "file:///my rules", "", Some("main")),
        ] {
            let expected = Address::Git(Repository::new(url.into(), path, reference));
            assert_eq!(Address::parse(text).unwrap(), expected);
        }
        let url = "https://h/a@1/b.wasm?raw=1";
        assert_eq!(Address::parse(url).unwrap(), Address::File(url.into()));
    }

    #[test]
    fn what_git_could_take_for_more_than_a_place_is_refused() {
        for (text, cause) in [
            ("o/r@--upload-pack=x", "not the name of a branch"),
            ("o/r@main:refs/x", "not the name of a branch"),
            ("o/r@", "not the name of a branch"),
            ("o/r/../x", "`..`"),
            ("ext::sh://x", "must start with"),
            ("http://h/a.wasm", "must start with"),
            ("ssh://-oProxyCommand=x/r", "dash"),
            ("-x@h:r", "dash"),
            ("https://me:secret@h/r", "credential helper"),
            ("o/r\n", "control character"),
        ] {
            let error = Address::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn a_name_or_a_path_is_no_address() {
        for text in ["when", "a.wasm", "./a/b", "/a/b", "~/a/b", "gone/a.wasm", "src/gone/a.wasm"] {
            assert_eq!(Address::spell(text), None, "{text}");
        }
    }
}
