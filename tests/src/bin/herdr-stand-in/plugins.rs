//! The plugin registry, and the commands that manifests name.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::setup::Setup;

/// All plugins share this many running commands.
const SLOTS: usize = 32;
const MANIFEST: &str = "herdr-plugin.toml";

fn registry(setup: &Setup) -> Vec<Value> {
    let text = fs::read(setup.config_dir.join("plugins.json")).unwrap_or_default();
    serde_json::from_slice(&text).unwrap_or_default()
}

fn store(setup: &Setup, plugins: &[Value]) -> Result<()> {
    let draft = setup.config_dir.join("plugins.json.new");
    fs::write(&draft, serde_json::to_vec_pretty(plugins)?)?;
    Ok(fs::rename(draft, setup.config_dir.join("plugins.json"))?)
}

pub fn link(setup: &Setup, folder: &Path) -> Result<Value> {
    register(setup, folder, json!({"kind": "local"}))
}

/// Clones `OWNER/REPO` into a new folder, and runs its build step there. It restarts nothing.
pub fn install(setup: &Setup, source: &str) -> Result<()> {
    let (owner, repo) = source.split_once('/').context("name it as OWNER/REPO")?;
    let folder = setup.config_dir.join(format!("plugins/github/{repo}-{:x}", fastrand::u32(..)));
    let mut clone = Command::new("git");
    clone.args(["clone", "--quiet", &format!("https://github.com/{source}.git")]).arg(&folder);
    ensure!(clone.status()?.success(), "git clone failed");
    for step in manifest(&folder)?["build"].as_array().into_iter().flatten() {
        let argv: Vec<String> = serde_json::from_value(step["command"].clone())?;
        let mut build = Command::new(argv.first().context("the command is empty")?);
        ensure!(
            build.args(&argv[1..]).current_dir(&folder).status()?.success(),
            "its build failed"
        );
    }
    register(setup, &folder, json!({"kind": "github", "owner": owner, "repo": repo})).map(drop)
}

pub fn update(setup: &Setup, id: &str) -> Result<()> {
    let plugin = registry(setup).into_iter().find(|plugin| plugin["plugin_id"] == id);
    let source = &plugin.context("plugin not found")?["source"];
    install(setup, &format!("{}/{}", text_of(&source["owner"]), text_of(&source["repo"])))
}

fn manifest(folder: &Path) -> Result<Value> {
    let text = fs::read_to_string(folder.join(MANIFEST)).context("there is no manifest")?;
    Ok(serde_json::to_value(text.parse::<toml::Table>()?)?)
}

fn register(setup: &Setup, folder: &Path, source: Value) -> Result<Value> {
    let root = folder.canonicalize()?;
    let mut plugin = manifest(&root)?;
    for key in ["id", "name", "version", "min_herdr_version"] {
        ensure!(plugin[key].is_string(), "the manifest has no {key}");
    }
    let id = plugin.as_object_mut().and_then(|fields| fields.remove("id")).unwrap_or_default();
    fs::create_dir_all(setup.config_dir.join("plugins/config").join(text_of(&id)))?;
    plugin["plugin_id"] = id.clone();
    plugin["manifest_path"] = json!(root.join(MANIFEST));
    plugin["plugin_root"] = json!(root);
    plugin["enabled"] = json!(true);
    plugin["source"] = source;

    let mut plugins = registry(setup);
    plugins.retain(|other| other["plugin_id"] != id);
    plugins.push(plugin.clone());
    store(setup, &plugins)?;
    Ok(json!({"type": "plugin_linked", "plugin": plugin}))
}

pub fn unlink(setup: &Setup, id: &str) -> Result<Value> {
    let mut plugins = registry(setup);
    let removed = plugins.extract_if(.., |plugin| plugin["plugin_id"] == id).count() > 0;
    store(setup, &plugins)?;
    Ok(json!({"type": "plugin_unlinked", "plugin_id": id, "removed": removed}))
}

pub fn set_enabled(setup: &Setup, id: &str, enabled: bool) -> Result<Value> {
    let mut plugins = registry(setup);
    let plugin = plugins.iter_mut().find(|plugin| plugin["plugin_id"] == id);
    let plugin = plugin.context("plugin not found")?;
    plugin["enabled"] = json!(enabled);
    let kind = if enabled { "plugin_enabled" } else { "plugin_disabled" };
    let result = json!({"type": kind, "plugin": plugin});
    store(setup, &plugins)?;
    Ok(result)
}

pub fn list(setup: &Setup) -> Value {
    json!({"type": "plugin_list", "plugins": registry(setup)})
}

pub fn describe(setup: &Setup) -> String {
    let line = |plugin: &Value| {
        let state = if plugin["enabled"] == true { "enabled" } else { "disabled" };
        let [id, name, root] =
            ["plugin_id", "name", "plugin_root"].map(|key| text_of(&plugin[key]));
        format!("- {id} ({name}) {state} [local:{root}]\n")
    };
    registry(setup).iter().map(line).collect()
}

/// The command of each entry that `wanted` picks from a section of the enabled manifests.
pub fn commands(
    setup: &Setup,
    section: &str,
    wanted: impl Fn(&Value, &Value) -> bool,
) -> Vec<Command> {
    let mut found = Vec::new();
    for plugin in registry(setup).iter().filter(|plugin| plugin["enabled"] == true) {
        let entries = plugin[section].as_array().into_iter().flatten();
        let entries = entries.filter(|entry| wanted(plugin, entry));
        found.extend(entries.filter_map(|entry| command(setup, plugin, entry).ok()));
    }
    found
}

fn command(setup: &Setup, plugin: &Value, entry: &Value) -> Result<Command> {
    let id = text_of(&plugin["plugin_id"]);
    let root = text_of(&plugin["plugin_root"]);
    let mut argv: Vec<String> = serde_json::from_value(entry["command"].clone())?;
    if let Some(program) = argv.first_mut().filter(|program| program.contains('/')) {
        *program = Path::new(root).join(&program).display().to_string();
    }
    let state = setup.state_dir.join("plugins").join(id);
    fs::create_dir_all(&state)?;
    let mut command = setup.command(&argv)?;
    command.current_dir(root).env("HERDR_PLUGIN_ID", id).env("HERDR_PLUGIN_ROOT", root);
    command.env("HERDR_PLUGIN_CONFIG_DIR", setup.config_dir.join("plugins/config").join(id));
    command.env("HERDR_PLUGIN_STATE_DIR", state);
    Ok(command)
}

/// Runs a hook or an action, unsupervised. It holds a slot while anything keeps its output open.
pub fn run(mut command: Command) {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    std::thread::spawn(move || {
        if RUNNING.fetch_add(1, Ordering::Relaxed) < SLOTS {
            let _ = command.stdin(Stdio::null()).output();
        }
        RUNNING.fetch_sub(1, Ordering::Relaxed);
    });
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
