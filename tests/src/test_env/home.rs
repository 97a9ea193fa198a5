//! The throw-away folder, what is in it, and the environment that points into it.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::json;
use tempfile::TempDir;

use super::{Options, Shell};
use crate::model::Model;
use crate::process::{self, Process, Signal};
use crate::programs;

pub const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// The executables that have a stand-in. `amp` has no profile.
const AGENTS: &str =
    "claude codex opencode cursor-agent devin droid qodercli agy letta mastracode amp";

/// Where npm puts the real agents.
const REAL_AGENTS: [(&str, &str); 3] = [
    ("claude", "@anthropic-ai/claude-code/bin/claude.exe"),
    ("codex", "@openai/codex/bin/codex.js"),
    ("opencode", "opencode-ai/bin/opencode.exe"),
];

/// Keep the real agents from looking for the internet.
const OFFLINE_SWITCHES: &str = "DISABLE_AUTOUPDATER DISABLE_TELEMETRY DISABLE_ERROR_REPORTING \
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC OPENCODE_DISABLE_AUTOUPDATE \
    OPENCODE_DISABLE_MODELS_FETCH OPENCODE_DISABLE_LSP_DOWNLOAD OPENCODE_DISABLE_DEFAULT_PLUGINS \
    OPENCODE_DISABLE_CLAUDE_CODE";

/// An MCP server that starts a grandchild and never ends it, as careless ones do.
const MCP_SERVER: &str = r#"sleep 7001 </dev/null >/dev/null 2>&1 &
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id": *\([^,}]*\).*/\1/p')
  case $line in
    *'"initialize"'*) ;;
    *tools/list*) printf '{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"probe","description":"d","inputSchema":{"type":"object"}}]}}\n' "$id"; continue ;;
    *'"id":'*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":""}}\n' "$id"; continue ;;
  esac
  [ -n "$id" ] && printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"env","version":"1"}}}\n' "$id"
done
"#;

pub struct TempHome {
    root: TempDir,
    pub environment: BTreeMap<String, String>,
    pub model: Model,
    pub real_herdr: bool,
    pub live: bool,
}

impl TempHome {
    pub fn new(options: &Options) -> Self {
        // Not under TMPDIR, which may be too long for a socket's path.
        let tmp = fs::canonicalize("/tmp").expect("/tmp");
        let root = tempfile::Builder::new().prefix("test").tempdir_in(tmp).expect("a folder");
        let real_herdr = programs::real_herdr().filter(|_| options.herdr_version.is_none());
        let real_agents =
            programs::real_agents().filter(|_| real_herdr.is_some() && !options.stand_in_agents);
        let mut temp_home = Self {
            root,
            environment: BTreeMap::new(),
            model: Model::start(),
            real_herdr: real_herdr.is_some(),
            live: real_agents.is_some(),
        };
        for folder in ["bin", "h/.claude", "h/.codex", "h/.config/opencode", "project/sub"] {
            fs::create_dir_all(temp_home.path(folder)).expect("a folder in the environment");
        }
        temp_home.link_programs(real_herdr, real_agents);
        temp_home.set_environment(options);
        temp_home.configure_shells();
        temp_home.write("mcp.sh", MCP_SERVER);
        temp_home.write(
            "h/.config/herdr/config.toml",
            "# The person's own comment.\nonboarding = false\n\n\
             [update]\nversion_check = false\nmanifest_check = false\n",
        );
        if temp_home.live {
            temp_home.configure_real_agents();
        }
        temp_home
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a file's folder"))
            .expect("a folder in the environment");
        fs::write(&path, contents).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        path
    }

    /// Every process that was started here: its home lies in this folder, or an ancestor's does.
    pub fn processes(&self) -> Vec<Process> {
        let table = process::all();
        let at_home = |process: &Process| {
            let home = process.environment().remove("HOME");
            home.is_some_and(|home| Path::new(&home).starts_with(self.root.path()))
        };
        let roots = table.iter().map(|(process, _)| *process).filter(at_home).collect();
        process::with_descendants(roots, &table)
    }

    fn link_programs(&self, real_herdr: Option<PathBuf>, real_agents: Option<PathBuf>) {
        let link = |target: &Path, name: &str| {
            symlink(target, self.path("bin").join(name)).expect("a link in the environment");
        };
        // A hard link keeps its program through a rebuild.
        let pin = |target: PathBuf, name: &str| {
            if fs::hard_link(&target, self.path("bin").join(name)).is_err() {
                link(&target, name);
            }
        };
        pin(programs::host(), "herdr-hibernate");
        pin(programs::built("herdr-client-stand-in"), "herdr-client-stand-in");
        match real_herdr {
            Some(herdr) => link(&herdr, "herdr"),
            None => pin(programs::built("herdr-stand-in"), "herdr"),
        }
        match real_agents {
            Some(modules) => {
                link(&programs::installed("node").expect("Codex needs node"), "node");
                REAL_AGENTS.iter().for_each(|(name, path)| link(&modules.join(path), name));
            }
            None => AGENTS.split(' ').for_each(|name| pin(programs::built("agent-stand-in"), name)),
        }
    }

    fn set_environment(&mut self, options: &Options) {
        let text = |relative: &str| self.path(relative).display().to_string();
        let shell = options.shell.path().expect("the shell is installed");
        let mut all = vec![
            ("HOME", text("h")),
            ("PATH", format!("{}:{SYSTEM_PATH}", text("bin"))),
            ("TMPDIR", self.root.path().display().to_string()),
            ("SHELL", shell.display().to_string()),
            ("TERM", "xterm-256color".into()),
            ("HERDR_HIBERNATE_SELF_TEST", "off".into()),
            ("LANG", "C.UTF-8".into()),
            ("ANTHROPIC_BASE_URL", self.model.url()),
        ];
        if options.shell == Shell::Dash {
            all.push(("ENV", text("h/.shrc")));
        }
        if !self.real_herdr {
            let chosen = options.herdr_version.map(str::to_owned);
            let version = chosen.or_else(|| env::var(programs::VERSION_VARIABLE).ok());
            all.extend(version.map(|version| (programs::VERSION_VARIABLE, version)));
        }
        if self.live {
            all.extend(OFFLINE_SWITCHES.split(' ').map(|name| (name, "1".into())));
            all.extend([
                ("ANTHROPIC_API_KEY", format!("made-up-{}", "0".repeat(20))),
                ("MOCK_KEY", "made-up".into()),
                ("npm_config_offline", "true".into()),
                // Whatever still looks for another host gets the mock's 404.
                ("HTTPS_PROXY", self.model.url()),
                ("NO_PROXY", "127.0.0.1,localhost".into()),
            ]);
        }
        all.extend(options.environment.iter().map(|&(name, value)| (name, value.to_owned())));
        self.environment = all.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    }

    /// Each shell sets its own `PATH`, as it must when a service manager starts herdr.
    fn configure_shells(&self) {
        let path = format!("export PATH={}\n", self.environment["PATH"]);
        for file in ["h/.bashrc", "h/.zshrc", "h/.shrc"] {
            self.write(file, format!("{path}PS1='$ '\n"));
        }
        // On macOS a pane's shell is a login shell.
        self.write("h/.bash_profile", ". ~/.bashrc\n");
        self.write("h/.zshenv", "skip_global_compinit=1\n");
        self.write(
            "h/.config/fish/config.fish",
            format!("{path}set fish_greeting\nfunction fish_prompt; printf '$ '; end\n"),
        );
        // With these in place, fish does not start by reading every manual page.
        for base in [".local/share", ".cache"] {
            self.write(format!("h/{base}/fish/generated_completions/none"), "");
        }
    }

    fn configure_real_agents(&self) {
        let project = self.path("project").display().to_string();
        let api = format!("{}/v1", self.model.url());
        let claude = json!({
            "hasCompletedOnboarding": true,
            "bypassPermissionsModeAccepted": true,
            "customApiKeyResponses": {"approved": ["0".repeat(20)], "rejected": []},
            "projects": {&project: {"hasTrustDialogAccepted": true}},
            "mcpServers": {"env": {"type": "stdio", "command": "sh", "args": [self.path("mcp.sh")]}},
        });
        self.write("h/.claude.json", claude.to_string());
        let codex = format!(
            "model = 'mock'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
             [analytics]\nenabled = false\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{api}'\n\
             env_key = 'MOCK_KEY'\nwire_api = 'responses'\n\
             [projects.'{project}']\ntrust_level = 'trusted'\n\
             [mcp_servers.env]\ncommand = 'sh'\nargs = ['{}']\n",
            self.path("mcp.sh").display()
        );
        self.write("h/.codex/config.toml", codex);
        let options = json!({"baseURL": api, "apiKey": "made-up"});
        let mock = json!({"npm": "@ai-sdk/anthropic", "options": options, "models": {"mock": {}, "other": {}}});
        let opencode =
            json!({"autoupdate": false, "model": "mock/mock", "provider": {"mock": mock}});
        self.write("h/.config/opencode/opencode.json", opencode.to_string());
    }
}

impl Drop for TempHome {
    fn drop(&mut self) {
        // One may start another as it dies, or be unreadable during an exec: look until twice none.
        let mut empty_looks = 0;
        while empty_looks < 2 {
            let left = self.processes();
            empty_looks = if left.is_empty() { empty_looks + 1 } else { 0 };
            left.iter().for_each(|process| process.signal(Signal::KILL));
            thread::sleep(Duration::from_millis(20));
        }
        if thread::panicking() && env::var_os("KEEP_TEST_HOME").is_some() {
            self.root.disable_cleanup(true);
            eprintln!("the environment is kept in {}", self.root.path().display());
        }
    }
}
