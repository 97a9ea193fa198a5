//! `policy new` and `rule new`. The SDK is on no registry, so each project gets a copy of it and of the WIT.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use hibernate_protocol::text;

use hibernate_sandbox::{DEFAULT, Role, check_name};

macro_rules! files {
    ($($path:literal)*) => {
        &[$(($path, include_str!(concat!("../../../../", $path)))),*]
    };
}

/// These keep their places under `sdk/`, where the SDK finds the WIT as it does here.
const SDK: &[(&str, &str)] = files! {
    "guest/macros/Cargo.toml"
    "guest/macros/src/lib.rs"
    "guest/macros/src/settings.rs"
    "guest/sdk/Cargo.toml"
    "guest/sdk/src/bindings.rs"
    "guest/sdk/src/exports.rs"
    "guest/sdk/src/fake/mod.rs"
    "guest/sdk/src/fake/sys.rs"
    "guest/sdk/src/host.rs"
    "guest/sdk/src/lib.rs"
    "guest/sdk/src/pane.rs"
    "guest/sdk/src/policy.rs"
    "guest/sdk/src/rule.rs"
    "guest/sdk/src/settings.rs"
    "guest/sdk/src/standard/badges.rs"
    "guest/sdk/src/standard/menus.rs"
    "guest/sdk/src/standard/mod.rs"
    "guest/sdk/src/standard/waking.rs"
    "guest/sdk/src/units.rs"
    "wit/actions.wit"
    "wit/panes.wit"
    "wit/system.wit"
    "wit/worlds.wit"
};

const RULE: &str = include_str!("../../../../guest/templates/rule/src/lib.rs");
const POLICY: &str = include_str!("../../../../guest/templates/policy/src/lib.rs");
const MANIFEST: &str = include_str!("../../../../guest/templates/project/Cargo.toml.in");
const README: &str = include_str!("../../../../guest/templates/project/README.md.in");
const WORKFLOW: &str = include_str!("../../../../guest/templates/project/publish.yml");

/// Names that cargo refuses, or that would clash with a dependency.
const TAKEN: [&str; 8] =
    [DEFAULT, "hibernate-sdk", "hibernate-macros", "serde", "toml", "test", "std", "core"];

pub fn project(folder: &Path, role: Role) -> anyhow::Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    check_name(&name)?;
    ensure!(name.starts_with(char::is_alphabetic), "cargo needs a name that starts with a letter");
    ensure!(!TAKEN.contains(&&*name), "the name {name} is taken; choose another");
    let is_free = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut f| f.next().is_none());
    ensure!(is_free, "{} already exists; choose another name", folder.display());

    let built = format!("target/wasm32-unknown-unknown/release/{}.wasm", name.replace('-', "_"));
    let (kind, load) = (role.to_string(), role.load_command());
    let values = [("@NAME@", &*name), ("@KIND@", &kind), ("@LOAD@", load), ("@BUILT@", &built)];
    let fill =
        |text: &str| values.iter().fold(text.to_owned(), |all, (at, it)| all.replace(at, it));
    let own = [
        ("Cargo.toml", MANIFEST),
        ("README.md", README),
        (".github/workflows/publish.yml", WORKFLOW),
        (".gitignore", "/target\n"),
        ("src/lib.rs", if role == Role::Rule { RULE } else { POLICY }),
    ];
    let own = own.map(|(path, text)| (folder.join(path), fill(text)));
    let sdk = SDK.iter().map(|(path, text)| (folder.join("sdk").join(path), text.to_string()));
    for (path, text) in own.into_iter().chain(sdk) {
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }

    let place = text::shell_word(&folder.to_string_lossy()).unwrap_or_else(|| name.to_string());
    say!("Wrote the {kind} {name}. Edit its src/lib.rs, then:\n");
    say!("  cd {place}\n  cargo test\n  rustup target add wasm32-unknown-unknown");
    say!("  cargo build --release --target wasm32-unknown-unknown");
    say!("  herdr-hibernate {kind} try {built}\n  herdr-hibernate {load} {built}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(folder: &Path) -> usize {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| if path.is_dir() { count(&path) } else { 1 }).sum()
    }

    #[test]
    fn a_project_gets_every_file_of_the_sdk_and_the_wit() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let folders = ["guest/sdk", "guest/macros", "wit"];
        assert_eq!(
            SDK.len(),
            folders.map(|folder| count(&root.join(folder))).iter().sum::<usize>()
        );
    }

    #[test]
    fn a_folder_with_files_in_it_is_not_written_to() {
        let folder = tempfile::tempdir().unwrap();
        let mine = folder.path().join("mine");
        fs::create_dir_all(mine.join("src")).unwrap();
        assert!(project(&mine, Role::Rule).unwrap_err().to_string().contains("already exists"));
        assert_eq!(count(&mine), 0);
    }
}
