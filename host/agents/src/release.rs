//! The release of an agent that is running, against those that its profile was tested on.

use std::path::Path;
use std::time::SystemTime;

use hibernate_protocol::layout::version_numbers;
use hibernate_protocol::status::Drift;
use hibernate_protocol::{Refusal, screen};
use regex_lite::Regex;
use serde::Deserialize;

use crate::pattern::Pattern;
use crate::transcript::read_json;

/// How many folders above a program its package's own can be.
const DEPTH: usize = 5;

/// `[releases]` in a profile.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Releases {
    /// The agent's name, as people write it.
    name: String,
    oldest: String,
    newest: String,
    /// The command that installs the release `{version}`.
    install: String,
    /// The version on its screen, as the first group.
    shown: Option<Pattern>,
}

impl Releases {
    /// The version that the screen shows, as an agent's first one does.
    pub fn shown_on(&self, ansi: &str) -> Option<String> {
        let text = screen::text_only(ansi);
        Some(self.shown.as_ref()?.0.captures(&text)?.get(1)?.as_str().to_owned())
    }

    /// A sentence that says how `version` lies outside the tested range, if it does.
    pub fn untested(&self, version: &str) -> Option<String> {
        let Self { name, oldest, newest, .. } = self;
        let numbers = version_numbers(version);
        if numbers > version_numbers(newest) {
            Some(format!("{name} {version} is newer than the tested {newest}"))
        } else if numbers < version_numbers(oldest) {
            Some(format!("{name} {version} is older than the tested {oldest}"))
        } else {
            None
        }
    }

    /// The cause and the remedy, if `version` was not tested and may be behind a refusal.
    pub fn drift(&self, version: &str, refusals: &[Refusal]) -> Option<Drift> {
        let is_doubt = |why: &Refusal| {
            matches!(
                why,
                Refusal::Unknown(_) | Refusal::UncertainSession(_) | Refusal::NotResumable(_)
            )
        };
        let cause = self.untested(version).filter(|_| refusals.iter().any(is_doubt))?;
        let install = self.install.replace("{version}", &self.newest);
        Some(Drift { cause, remedy: format!("`{install}` installs a release that works") })
    }
}

/// The version of the package that holds `program`, unless that has been replaced since `started`.
pub fn installed_at(program: &Path, started: SystemTime) -> Option<String> {
    #[derive(Deserialize)]
    struct Package {
        version: String,
    }
    let pattern = Regex::new(r"^v?(\d+\.\d+\.\d+)").ok()?;
    let version = |text: &str| Some(pattern.captures(text)?[1].to_owned());
    let in_manifest = |folder: &Path| {
        let manifest = folder.join("package.json");
        let is_current = manifest.metadata().ok()?.modified().ok()? <= started;
        let Package { version: found } = read_json(&manifest)?;
        Some(version(&found).filter(|_| is_current))
    };
    let in_name = |path: &Path| version(path.file_name()?.to_str()?).map(Some);
    let program = program.canonicalize().ok()?;
    program
        .ancestors()
        .take(DEPTH + 1)
        .find_map(|path| in_manifest(path).or_else(|| in_name(path)))?
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_version_is_that_of_the_nearest_package_or_folder() {
        let root = tempfile::tempdir().unwrap();
        let later = SystemTime::now() + Duration::from_secs(60);
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            path
        };
        write("v22.1.0/codex/package.json", r#"{"version": "0.180.0-linux-x64"}"#);
        let packaged = write("v22.1.0/codex/vendor/x/codex", "");
        assert_eq!(installed_at(&packaged, later).unwrap(), "0.180.0");
        assert_eq!(installed_at(&packaged, SystemTime::UNIX_EPOCH), None);
        assert_eq!(installed_at(&write("versions/2.1.9", ""), later).unwrap(), "2.1.9");
    }

    #[test]
    fn versions_are_compared_as_numbers() {
        let text = "name = 'Codex'\noldest = '0.99.0'\nnewest = '0.177.3'\ninstall = ''";
        let releases: Releases = toml::from_str(text).unwrap();
        assert_eq!(releases.untested("0.136.0"), None);
        assert_eq!(
            releases.untested("0.180.0").unwrap(),
            "Codex 0.180.0 is newer than the tested 0.177.3"
        );
        assert!(releases.untested("0.98.1").unwrap().contains("older"));
    }
}
