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

/// The SDK's files keep their places under `sdk/`, where the SDK finds the WIT as it does here.
const SDK: &[(&str, &str)] = files! {
"guest/default/Cargo.toml"
"guest/default/src/lib.rs"
"guest/default/src/prewake.rs"
"guest/default/src/settings.rs"
"guest/default/src/shortage.rs"
"guest/default/src/window.rs"
"guest/macros/Cargo.toml"
"guest/macros/src/lib.rs"
"guest/macros/src/settings.rs"
"guest/sdk/Cargo.toml"
"guest/sdk/src/bindings.rs"
"guest/sdk/src/exports.rs"
"guest/sdk/src/extras.rs"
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
};
const WIT: &[(&str, &str)] = files! {
    "wit/actions.wit"
    "wit/extras.wit"
    "wit/panes.wit"
    "wit/system.wit"
    "wit/worlds.wit"
};

/// The example is the template.
const JAVASCRIPT: &[(&str, &str)] = files! {
    "examples/javascript-rule/describe.js"
    "examples/javascript-rule/eslint.config.js"
    "examples/javascript-rule/package.json"
    "examples/javascript-rule/rule.js"
    "examples/javascript-rule/tsconfig.json"
};
const RULE: &str = include_str!("../../../../guest/templates/rule/src/lib.rs");
const POLICY: &str = include_str!("../../../../guest/templates/policy/src/lib.rs");
const MANIFEST: &str = include_str!("../../../../guest/templates/project/Cargo.toml.in");
const README: &str = include_str!("../../../../guest/templates/project/README.md.in");
const WORKFLOW: &str = include_str!("../../../../guest/templates/project/publish.yml");

/// Names that cargo refuses, or that would clash with a dependency.
const TAKEN: [&str; 8] =
    [DEFAULT, "hibernate-sdk", "hibernate-macros", "serde", "toml", "test", "std", "core"];

/// The name of a new project in `folder`.
fn name_of(folder: &Path) -> anyhow::Result<String> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    check_name(&name)?;
    ensure!(name.starts_with(char::is_alphabetic), "a project's name must start with a letter");
    ensure!(!TAKEN.contains(&&*name), "the name {name} is taken; choose another");
    let is_free = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut f| f.next().is_none());
    ensure!(is_free, "{} already exists; choose another name", folder.display());

    Ok(name.into_owned())
}

fn write<'a>(
    folder: &Path,
    files: impl IntoIterator<Item = (&'a str, String)>,
) -> anyhow::Result<()> {
    for (path, text) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

pub fn javascript_project(folder: &Path) -> anyhow::Result<()> {
    let name = name_of(folder)?;
    let built = format!("{name}.wasm");
    let fill = |text: &str| {
        text.replace("javascript-rule", &name)
            .replace("../../wit", "wit")
            .replace("rule.wasm", &built)
    };
    let own =
        JAVASCRIPT.iter().map(|(path, text)| (path.rsplit('/').next().unwrap_or(path), fill(text)));
    let ignored = [(".gitignore", "/node_modules\n/types\n")];
    write(folder, own.chain(WIT.iter().chain(&ignored).map(|&(path, text)| (path, text.into()))))?;
    let place = text::shell_word(&folder.to_string_lossy()).unwrap_or_else(|| name.clone());
    say!("Wrote the rule {name}. Edit its rule.js, and its description in package.json, then:\n");
    say!("  cd {place}\n  npm install\n  npm run build");
    say!("  herdr-hibernate rule try ./{built}\n  herdr-hibernate rule add ./{built}");
    Ok(())
}

pub fn project(folder: &Path, role: Role) -> anyhow::Result<()> {
    let name = name_of(folder)?;
    let built = format!("target/wasm32-unknown-unknown/release/{}.wasm", name.replace('-', "_"));
    let kind = role.to_string();
    let load = role.load_command();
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
    write(folder, own.map(|(path, text)| (path, fill(text))))?;
    write(&folder.join("sdk"), SDK.iter().chain(WIT).map(|&(path, text)| (path, text.into())))?;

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
        let folders = ["guest/default", "guest/macros", "guest/sdk", "wit"];
        let files: usize = folders.map(|folder| count(&root.join(folder))).iter().sum();
        let tests = 1 + count(&root.join("guest/default/src/tests"));
        assert_eq!(SDK.len() + WIT.len(), files - tests);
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
