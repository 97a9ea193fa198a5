//! herdr's program, and this plugin's entry in its registry.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::layout::version_numbers;
use hibernate_protocol::text::shell_word;
use serde_json::Value;

use herdr_hibernate::NAME;
use herdr_hibernate::herdr::Plugin;
use herdr_hibernate::paths::{self, Paths};

const MANIFEST: &str = include_str!("../../../herdr-plugin.toml");
pub const OLDEST_HERDR: [u32; 3] = [0, 8, 2];

pub fn herdr_program() -> OsString {
    let inherited = env::var_os("HERDR_BIN_PATH").filter(|path| Path::new(path).exists());
    inherited.unwrap_or_else(|| "herdr".into())
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Runs herdr against this session, and returns what it printed.
pub fn herdr(paths: &Paths, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
    let mut command = Command::new(herdr_program());
    command.args(arguments).env("HERDR_SOCKET_PATH", &paths.herdr_socket).stdin(Stdio::null());
    let output = match command.output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
            "herdr is not installed, or not on PATH. Get it from <https://herdr.dev>.\n\
             To see hibernation without it, run `scripts/demo` in this project's checkout."
        ),
        output => output.context("cannot run herdr")?,
    };
    let [out, err] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "herdr failed: {}", (out + &err).trim());
    Ok(out)
}

/// Fails unless `text` holds a version that is new enough.
pub fn check_version(text: &str) -> Result<String> {
    let version =
        text.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let version = version.with_context(|| format!("herdr gave no version: {text:?}"))?;
    let oldest = OLDEST_HERDR.map(|number| number.to_string()).join(".");
    ensure!(
        version_numbers(version)[..] >= OLDEST_HERDR[..],
        "herdr {version} is older than {oldest}; run `herdr update`"
    );
    Ok(version.to_owned())
}

fn registry_file(paths: &Paths) -> PathBuf {
    paths.herdr_home.join("plugins.json")
}

pub fn plugins(paths: &Paths) -> Vec<Plugin> {
    let stored = || serde_json::from_slice(&fs::read(registry_file(paths)).ok()?).ok();
    paths.herdr().plugins().ok().or_else(stored).unwrap_or_default()
}

pub fn ours(paths: &Paths) -> Option<Plugin> {
    plugins(paths).into_iter().find(|plugin| plugin.plugin_id == NAME)
}

/// Registers the plugin, unless herdr has it from a checkout or from `plugin install`.
pub fn link(paths: &Paths) -> Result<()> {
    let root = paths.state.join("plugin");
    let elsewhere = |plugin: &Plugin| {
        let theirs = Path::new(&plugin.plugin_root);
        theirs.join("herdr-plugin.toml").exists()
            && theirs.canonicalize().ok() != root.canonicalize().ok()
    };
    if let Some(plugin) = ours(paths).filter(elsewhere) {
        if !plugin.enabled {
            herdr(paths, &["plugin", "enable", NAME])?;
        }
        return Ok(());
    }
    let word = |path: PathBuf| {
        path.to_str().and_then(shell_word).context("a path cannot be put in a script")
    };
    let installed = word(env::current_exe()?)?;
    let copy = word(paths.binary())?;
    // The installed program first, so that an upgrade takes effect at the next hook.
    let launcher = format!("[ -x {installed} ] && exec {installed} \"$@\"\nexec {copy} \"$@\"\n");
    paths::make_private(&root.join("scripts"))?;
    fs::write(root.join("scripts/plugin"), launcher)?;
    fs::write(root.join("herdr-plugin.toml"), MANIFEST)?;
    herdr(paths, &[OsStr::new("plugin"), OsStr::new("link"), root.as_os_str()]).map(drop)
}

pub fn unlink(paths: &Paths) -> Result<()> {
    if ours(paths).is_none() || herdr(paths, &["plugin", "unlink", NAME]).is_ok() {
        return Ok(());
    }
    // Some herdrs can only do that through a running server. This takes their lock.
    let lock =
        File::options().create(true).append(true).open(paths.herdr_home.join(".plugins.lock"))?;
    lock.lock()?;
    let file = registry_file(paths);
    let mut plugins: Vec<Value> = serde_json::from_slice(&fs::read(&file)?)?;
    plugins.retain(|plugin| plugin["plugin_id"] != NAME);
    Ok(hibernate_process::file::replace(&file, &serde_json::to_string_pretty(&plugins)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert_eq!(check_version("herdr 0.10.0-preview\n").unwrap(), "0.10.0-preview");
        assert!(check_version("0.8.2").is_ok());
        assert!(check_version("herdr 0.8.1").unwrap_err().to_string().contains("herdr update"));
    }
}
