//! `doctor`: checks the set-up, and gives each finding its fix.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;
use std::{fs, io};

use hibernate_agents::{BrokenProfile, stale_overlays};
use hibernate_core::herdr::Pane;
use hibernate_core::ports::Herdr;
use hibernate_core::store::DAMAGED;
use hibernate_process::console;
use hibernate_protocol::status::{Drift, Problem, Status, Subject};
use hibernate_protocol::text;
use hibernate_sandbox::{DEFAULT, GuestConfig, Guests, Limits, Role, SettingsError};

use super::output::{self, Colour, paint};
use super::{edits, registry, shell_function};
use herdr_hibernate::config::Config;
use herdr_hibernate::herdr::settings::{RESUME_KEY, resumes_agents};
use herdr_hibernate::paths::Paths;
use herdr_hibernate::{NAME, VERSION, spawn};

const INSTALL: &str = "run `herdr-hibernate install`";

enum Finding {
    Good(String),
    /// The set-up works, but something is missing.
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
    let status = paths.herdr().is_running().then(|| anyhow::Ok(spawn::ensure(paths)?.status()?));
    let guests = config.as_ref().map(|config| guests(paths, config)).unwrap_or_default();
    // A file that does not load has a line of its own.
    let is_told = config.is_err() || guests.iter().any(|it| matches!(it, Finding::Fault { .. }));
    tell("daemon", daemon(status.as_ref()));
    let status = status.and_then(Result::ok).unwrap_or_default();
    for found in &status.problem_details {
        if !(is_told && found.subject == Subject::Loading) {
            tell("daemon", problem(paths, found));
        }
    }
    integrations(paths, &status).into_iter().for_each(|finding| tell("integrations", finding));
    for finding in profiles(paths, &status) {
        tell("profiles", finding);
    }
    match config {
        Ok(_) => tell("config", good(paths.config_file().display())),
        Err(error) => tell("config", broken_config(paths, &error)),
    }
    guests.into_iter().for_each(|finding| tell("policy and rules", finding));
    tell("restore", restore(paths));
    tell("shell", shell());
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
        Some(Err(error)) => fault(error, format!("mend what `{NAME} log` names")),
        Some(Ok(status)) if status.version != VERSION => {
            note(format!("it is version {}, and this is {VERSION}", status.version), INSTALL)
        }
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
        let what = text::agent_in(pane.agent.as_str(), &pane.title, pane.pane_id.as_str());
        let what = format!("herdr does not know the session of {what}");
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

/// Agents that stay awake on a release that was not tested, and overlays that may hide a fix.
fn profiles(paths: &Paths, status: &Status) -> Vec<Finding> {
    let drifted = status.panes.iter().filter_map(|pane| {
        let Drift { cause, remedy } = pane.drift.as_ref()?;
        let agent = text::agent_in(pane.agent.as_str(), &pane.title, pane.pane_id.as_str());
        Some(fault(format!("{agent} stays awake, and {cause}"), remedy))
    });
    let stale = stale_overlays(&paths.profiles()).into_iter().map(|(file, keys)| {
        let what = format!("{} hides the newer bundled {}", file.display(), keys.join(", "));
        note(what, "delete those keys, or save the file again if you still need them")
    });
    drifted.chain(stale).collect()
}

fn problem(paths: &Paths, problem: &Problem) -> Finding {
    let fix = match &problem.command {
        Some(command) => format!("run `{command}`"),
        None if problem.subject == Subject::DamagedRecord => {
            let folder = quoted(&paths.session().join(DAMAGED));
            format!("take out what you need, then run `rm -r {folder}`")
        }
        None => format!("mend what `{NAME} log` names"),
    };
    fault(&problem.message, fix)
}

fn broken_config(paths: &Paths, error: &anyhow::Error) -> Finding {
    let is_unreadable = error.is::<io::Error>() && fs::read(paths.config_file()).is_err();
    match is_unreadable || error.is::<BrokenProfile>() {
        true => fault(error, "correct that file, or delete it"),
        false => fault(error, format!("run `{NAME} config edit`")),
    }
}

/// Each is loaded by itself, so that each that is broken gets its own fix.
fn guests(paths: &Paths, config: &Config) -> Vec<Finding> {
    if let Err(error) = paths.prepare() {
        return vec![fault(error, "mend the state folder, as below")];
    }
    let setup = config.guests(paths);
    let folders = paths.guest_folders();
    let plain = setup.alone(Role::Policy, DEFAULT, GuestConfig::default());
    if let Err(error) = super::block_on(Guests::load(plain, folders.clone())) {
        // No rule is to blame for this.
        return vec![match setup.limits == Limits::default() {
            true => fault(error, "make room on the state folder's disk"),
            false => fault(error, format!("raise its [limits] with `{NAME} config edit`")),
        }];
    }
    let check = |(role, name, guest): (Role, &str, &GuestConfig)| {
        let load = Guests::load(setup.alone(role, name, guest.clone()), folders.clone());
        let error = super::block_on(load).err()?;
        let source = guest.find(name, &folders);
        let is_intact = super::block_on(guest.verify(&source, role, u64::MAX)).is_ok();
        let command = match role {
            _ if error.is::<SettingsError>() => "config edit".to_owned(),
            _ if guest.source.is_some() && !is_intact => format!("{role} sync"),
            Role::Rule => format!("rule remove {}", text::shell_word(name).unwrap_or_default()),
            Role::Policy => "policy use default --clear-settings".to_owned(),
        };
        Some(fault(error, format!("run `{NAME} {command}`")))
    };
    let faults: Vec<_> =
        output::while_waiting("Loading", || setup.guests().filter_map(check).collect());
    if faults.is_empty() { vec![good("they load")] } else { faults }
}

fn quoted(path: &Path) -> String {
    text::shell_word(&path.to_string_lossy()).unwrap_or_default()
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

fn shell() -> Finding {
    let file = edits::own_start_up_file().ok().flatten();
    let script = file.as_ref().and_then(|file| edits::read(file).ok()).unwrap_or_default();
    let lacking = format!("the right-click rows need `{NAME} attach`");
    match shell_function::definition(&script) {
        Some(line) if shell_function::is_outdated(line) => {
            note("its alias for `herdr` breaks herdr's completion", INSTALL)
        }
        Some(line) if line.contains(NAME) => good("`herdr` runs `attach`"),
        None if file.is_some() => note(lacking, INSTALL),
        _ => note(lacking, "start herdr with that command"),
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
                format!("as root, run `chown -R {user} {}`", quoted(&folder)),
            );
        } else if metadata.mode() & 0o777 != 0o700 {
            let what = format!(
                "{shown} has mode {:o}, and must be private and writable",
                metadata.mode() & 0o777
            );
            return fault(what, format!("run `chmod 700 {}`", quoted(&folder)));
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
