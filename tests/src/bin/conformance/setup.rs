//! How each agent is set up and driven: a file of `tests/conformance`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use hibernate_tests::{MANUAL, Options, TestEnv, programs, recording};
use serde::Deserialize;

/// `{url}`, `{project}` and `{mcp}` in a value stand for the mock model, the project and an MCP
/// server's script.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    /// The packages that it takes, of which the first is the agent's.
    #[serde(default)]
    pub npm: Vec<String>,
    #[serde(default)]
    pub pypi: Vec<String>,
    /// Programs to take from the `PATH`.
    #[serde(default)]
    programs: Vec<String>,
    #[serde(default)]
    has_no_integration: bool,
    #[serde(default)]
    environment: BTreeMap<String, String>,
    /// Below the home.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// The flags that let it run commands unasked, and others that must come back.
    #[serde(default)]
    pub grant: String,
    pub flags: String,
    /// A question at its first start, to be answered with Enter.
    pub question: Option<String>,
    /// The tool and input that run `{command}`, and those that start it in the background.
    pub command: String,
    pub background: String,
    /// What is entered, line by line, to begin a new conversation.
    pub new: Vec<String>,
    pub narrow: Option<Narrow>,
    /// Its files below the home that are recorded. `*` is a part of a name.
    #[serde(default)]
    pub record: Vec<String>,
    pub twin: crate::twin::Plan,
    #[serde(default)]
    pub everyday: BTreeMap<String, crate::everyday::SetUp>,
}

/// How a permission is taken back.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Narrow {
    pub command: Option<String>,
    /// The title of a menu that the command opens.
    pub menu: Option<String>,
    /// A key to press until the mode shows, or until the menu marks the choice, which is then entered.
    pub key: Option<String>,
    /// The first of these that the menu has is the choice. No status line shows it.
    #[serde(default)]
    pub choices: Vec<String>,
    /// The end of the screen in the narrow mode.
    #[serde(default)]
    pub shows: String,
}

impl Setup {
    pub fn read(kind: &str) -> Result<Self> {
        let file = recording::folder().join(format!("{kind}.toml"));
        let text = fs::read_to_string(&file).with_context(|| file.display().to_string())?;
        Ok(toml::from_str(&text)?)
    }

    /// `release` is a folder of programs that outranks the `PATH` and `AGENT_MODULES`.
    pub fn install(&self, kind: &str, release: Option<&Path>) -> Result<TestEnv> {
        let env = TestEnv::empty(Options::default());
        let fill = |text: &str| {
            text.replace("{url}", &env.model().url())
                .replace("{project}", &env.project().to_string_lossy())
                .replace("{mcp}", &env.path("mcp.sh").to_string_lossy())
        };
        let released = |name: &str| release.map(|it| it.join(name)).filter(|it| it.exists());
        for name in self.programs.iter().map(String::as_str).chain(released(kind).map(|_| kind)) {
            let program = released(name).or_else(|| programs::installed(name));
            let link = env.path("bin").join(name);
            if link.is_symlink() {
                fs::remove_file(&link)?;
            }
            symlink(program.with_context(|| format!("no {name} on PATH"))?, link)?;
        }
        for (path, text) in &self.files {
            env.write(env.home().join(path), fill(text));
        }
        let mut start_up = fs::read_to_string(env.home().join(".bashrc"))?;
        for (name, value) in &self.environment {
            start_up += &format!("export {name}='{}'\n", fill(value));
        }
        env.write("h/.bashrc", start_up);
        if !self.has_no_integration {
            env.run("herdr", &["integration", "install", kind]).exits(0);
        }
        env.open();
        Ok(env.with_plugin(MANUAL))
    }
}
