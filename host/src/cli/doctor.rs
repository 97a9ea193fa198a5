//! `doctor`: checks the set-up, and gives each finding its fix.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::ExitCode;

use hibernate_core::herdr::Pane;
use hibernate_core::ports::Herdr;
use hibernate_process::console;
use hibernate_protocol::control::Status;
use hibernate_protocol::text;
use hibernate_sandbox::Guests;

use super::output::{self, Colour, paint};
use super::{edits, registry};
use crate::config::Config;
use crate::herdr::settings::{RESUME_KEY, resumes_agents};
use crate::paths::Paths;
use crate::{NAME, VERSION, spawn};

const INSTALL: &str = "run `herdr-hibernate install`";

enum Finding {
    Good(String),
    /// It works, but something is missing.
    Note {
        what: String,
        fix: String,
    },
    Fault {
        what: String,
        fix: String,
    },
}

fn good(what: impl ToString) -> Finding {
    Finding::Good(what.to_string())
}

fn note(what: impl ToString, fix: impl ToString) -> Finding {
    Finding::Note { what: what.to_string(), fix: fix.to_string() }
}

fn fault(what: impl std::fmt::Display, fix: impl ToString) -> Finding {
    Finding::Fault { what: format!("{what:#}"), fix: fix.to_string() }
}

/// Exits 1 if there is a fault.
pub fn run(paths: &Paths) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    let mut tell = |subject: &str, finding: Finding| {
        let (mark, what, fix) = match finding {
            Finding::Good(what) => (paint(Colour::Green, "ok  "), what, None),
            Finding::Note { what, fix } => (paint(Colour::Yellow, "note"), what, Some(fix)),
            Finding::Fault { what, fix } => {
                code = ExitCode::FAILURE;
                (paint(Colour::Red, "FAIL"), what, Some(fix))
            }
        };
        let fix = fix.map(|fix| format!("      fix: {}\n", text::plain(&fix))).unwrap_or_default();
        console::print(&format!("{mark}  {subject}: {}\n{fix}", text::plain(&what)));
    };
    // Before the daemon starts, which would mend them.
    let permissions = permissions(paths);
    tell("herdr", version(paths));
    tell("socket", socket(paths));
    tell("plugin", plugin(paths));
    let config =
        Config::read(&paths.config_file()).and_then(|config| config.agents(paths).map(|_| config));
    let mut status =
        paths.herdr().is_running().then(|| anyhow::Ok(spawn::ensure(paths)?.status()?));
    if let (Some(Ok(status)), Err(error)) = (&mut status, &config) {
        // That has a line of its own.
        status.problems.retain(|problem| !problem.contains(&error.root_cause().to_string()));
    }
    tell("daemon", daemon(status.as_ref()));
    let status = status.and_then(Result::ok).unwrap_or_default();
    integrations(paths, &status).into_iter().for_each(|finding| tell("integrations", finding));
    match config {
        Ok(config) => {
            tell("config", good(paths.config_file().display()));
            tell("guests", guests(paths, &config));
        }
        Err(error) => {
            tell("config", fault(error, "correct that line; it is read again when saved"))
        }
    }
    tell("restore", restore(paths));
    tell("alias", alias());
    tell("key", key(paths));
    tell("state", permissions);
    tell("rivals", rivals(paths));
    code
}

fn version(paths: &Paths) -> Finding {
    let version = paths.herdr().version().or_else(|_| registry::herdr(paths, &["--version"]));
    match version.and_then(|version| registry::check_version(&version)) {
        Ok(version) => good(format!("version {version}")),
        Err(error) => fault(error, "install or update herdr"),
    }
}

fn socket(paths: &Paths) -> Finding {
    match paths.herdr().version() {
        Ok(_) => good(paths.herdr_socket.display()),
        Err(error) => fault(
            format!("{}: {error}", paths.herdr_socket.display()),
            "start herdr, or name its session with --session",
        ),
    }
}

fn plugin(paths: &Paths) -> Finding {
    match registry::ours(paths) {
        Some(plugin) if plugin.enabled => good("registered and enabled"),
        Some(_) => fault("it is disabled", format!("run `herdr plugin enable {NAME}`")),
        None => fault("it is not registered with herdr", INSTALL),
    }
}

fn daemon(status: Option<&anyhow::Result<Status>>) -> Finding {
    match status {
        None => note("it runs only while herdr does", "start herdr"),
        Some(Err(error)) => fault(error, format!("see `{NAME} log`")),
        Some(Ok(status)) if status.version != VERSION => {
            note(format!("it is version {}, and this is {VERSION}", status.version), INSTALL)
        }
        Some(Ok(status)) if !status.problems.is_empty() => fault(
            status.problems.join(" "),
            format!("deal with what it names; `{NAME} log` has more"),
        ),
        Some(Ok(status)) if status.paused => note("it is paused", format!("run `{NAME} unpause`")),
        Some(Ok(status)) => good(format!("running as process {}", status.daemon_pid)),
    }
}

/// Agents that are running without an integration, and installed ones that would be.
fn integrations(paths: &Paths, status: &Status) -> Vec<Finding> {
    let install = |agent: &str| format!("run `herdr integration install {agent}`");
    let lacking =
        status.panes.iter().filter(|pane| pane.reason_codes.iter().any(|c| c == "no-integration"));
    let running = lacking.map(|pane| {
        let what = format!("herdr does not know the session of {} in {}", pane.agent, pane.pane_id);
        fault(what, install(pane.agent.as_str()) + ", then restart the agent")
    });
    let listed = registry::herdr(paths, &["integration", "status"]).unwrap_or_default();
    let installed =
        listed.lines().filter_map(|line| line.split_once(": ")).filter_map(|(agent, state)| {
            let amiss =
                ["not installed", "outdated"].into_iter().find(|amiss| state.starts_with(amiss))?;
            registry::on_path(agent)
                .map(|_| note(format!("the one for {agent} is {amiss}"), install(agent)))
        });
    let findings: Vec<_> = running.chain(installed).collect();
    if findings.is_empty() { vec![good("none is seen to be missing")] } else { findings }
}

fn guests(paths: &Paths, config: &Config) -> Finding {
    let load = || super::block_on(Guests::load(config.guests(), paths.guest_folders()));
    match paths.prepare().and_then(|()| output::while_waiting("Loading the guests", load)) {
        Ok(_) => good("the policy and the rules load"),
        Err(error) => fault(error, format!("correct it, or run `{NAME} policy use default`")),
    }
}

fn restore(paths: &Paths) -> Finding {
    if resumes_agents(&paths.herdr_config) {
        return note(
            format!("{RESUME_KEY} is on, so a restart starts every agent at once"),
            INSTALL,
        );
    }
    match &restored_only_by_herdr(paths)[..] {
        [] => good("lazy, with each agent's own flags"),
        agents => note(
            format!("a restart will not bring back {}, for lack of a profile", agents.join(", ")),
            format!("write a profile, or set {RESUME_KEY} = true in herdr's config.toml"),
        ),
    }
}

/// The running agents that have no profile, where herdr lets an agent arrange its own restore.
pub fn restored_only_by_herdr(paths: &Paths) -> Vec<String> {
    let agents = Config::read(&paths.config_file()).and_then(|config| config.agents(paths));
    let (Ok((snapshot, _)), Ok(agents)) = (paths.herdr().snapshot(), agents) else {
        return Vec::new();
    };
    let name = |pane: &Pane| {
        let agent = pane.agent.as_ref().filter(|agent| !agents.has_profile(agent))?;
        snapshot.layout.lets_agents_restore().then(|| format!("{agent} in {}", pane.pane_id))
    };
    snapshot.panes.iter().filter_map(name).collect()
}

fn alias() -> Finding {
    let script = edits::own_start_up_file().ok().flatten().and_then(|file| edits::read(&file).ok());
    let ours =
        |line: &str| line.contains(NAME) && line.contains("attach") && !line.starts_with('#');
    match script.is_some_and(|script| script.lines().any(ours)) {
        true => good("`herdr` runs `attach`"),
        false => {
            note("none was found, so the right-click rows need `herdr-hibernate attach`", INSTALL)
        }
    }
}

fn key(paths: &Paths) -> Finding {
    match edits::read(&paths.herdr_config).is_ok_and(|config| config.contains(edits::MENU_ACTION)) {
        true => good(format!("`{}` is bound", edits::MENU_ACTION)),
        false => note("none opens the hibernation menu", INSTALL),
    }
}

fn permissions(paths: &Paths) -> Finding {
    let user = rustix::process::geteuid().as_raw();
    for folder in [paths.state.clone(), paths.session()] {
        let Ok(metadata) = fs::metadata(&folder) else { continue };
        let shown = folder.display();
        if metadata.uid() != user {
            return fault(
                format!("{shown} belongs to another user"),
                format!("chown it to user {user}"),
            );
        } else if metadata.mode() & 0o777 != 0o700 {
            let what = format!(
                "{shown} has mode {:o}, and must be private and writable",
                metadata.mode() & 0o777
            );
            return fault(what, format!("run `chmod 700 {shown}`"));
        }
    }
    good(format!("{} is private", paths.state.display()))
}

fn rivals(paths: &Paths) -> Finding {
    let alike = |id: &str| {
        ["hibernat", "sleep", "suspend", "unload", "park"].iter().any(|word| id.contains(word))
    };
    let mut plugins = registry::plugins(paths).into_iter().filter(|plugin| plugin.enabled);
    match plugins.find(|plugin| plugin.plugin_id != NAME && alike(&plugin.plugin_id.to_lowercase()))
    {
        None => good("no other hibernation plugin"),
        Some(rival) => fault(
            format!("{} may stop the same agents", rival.plugin_id),
            format!("run `herdr plugin disable {}`", rival.plugin_id),
        ),
    }
}
