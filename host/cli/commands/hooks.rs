//! The commands that herdr runs from the manifest.

use std::env;
use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Subcommand, ValueEnum};
use hibernate_core::ports::Herdr;
use hibernate_protocol::client::Error;
use hibernate_protocol::control::{Reply, Report, Request};
use hibernate_protocol::{PaneId, TabId, Target, WorkspaceId};
use serde::Deserialize;
use serde_json::json;

use super::{install, output, registry};
use herdr_hibernate::paths::Paths;
use herdr_hibernate::{spawn, tty};

const NOTICE: &str = "HIBERNATE_NOTICE";
/// How long a popup waits for its turn. A late refusal is better than none, but a late menu is not.
const NOTICE_PATIENCE: Duration = Duration::from_secs(30);
const KEY_PATIENCE: Duration = Duration::from_secs(1);
const PASS_PATIENCE: Duration = Duration::from_millis(300);

#[derive(Subcommand)]
pub enum Hook {
    /// Starts the daemon if need be, and has it run a pass.
    #[command(hide = true)]
    Stir,
    /// Choose a menu row for what has the focus, as from a key binding
    #[command(after_help = "Example:\n  herdr-hibernate action snooze/start tab")]
    Action {
        /// A policy's item, or RULE/ID
        item: String,
        scope: Scope,
    },
    /// Opens one of the manifest's popups.
    #[command(hide = true)]
    Open { popup: String },
    #[command(hide = true)]
    Popup,
    #[command(hide = true)]
    Notice,
    /// Offers what `install` does, to someone who installed through herdr.
    #[command(hide = true)]
    Setup,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Scope {
    Pane,
    Tab,
    Workspace,
}

/// The target of an action. herdr fills in what is missing from whatever has the focus, so each
/// scope reads its own field alone.
#[derive(Default, Deserialize)]
struct Invocation {
    focused_pane_id: Option<PaneId>,
    tab_id: Option<TabId>,
    workspace_id: Option<WorkspaceId>,
}

impl Invocation {
    fn read(paths: &Paths) -> Result<Self> {
        if let Ok(context) = env::var("HERDR_PLUGIN_CONTEXT_JSON") {
            return serde_json::from_str(&context).context("herdr's context cannot be read");
        }
        Ok(match spawn::ensure(paths)?.ask(&Request::Layout)? {
            Reply::Layout(layout) => Self {
                focused_pane_id: layout.focused_pane_id,
                tab_id: layout.focused_tab_id,
                workspace_id: layout.focused_workspace_id,
            },
            _ => Self::default(),
        })
    }

    fn target(&self, scope: Scope) -> Option<Target> {
        match scope {
            Scope::Pane => self.focused_pane_id.clone().map(Target::Pane),
            Scope::Tab => self.tab_id.clone().map(Target::Tab),
            Scope::Workspace => self.workspace_id.clone().map(Target::Workspace),
        }
    }
}

pub fn run(paths: &Paths, hook: Hook) -> Result<()> {
    match hook {
        Hook::Stir => {
            // A daemon may answer and then leave. The second try starts a new one.
            stir(paths).or_else(|_| stir(paths))?;
            if !install::was_offered(paths)
                && registry::ours(paths).is_some_and(|it| it.is_managed())
            {
                // While herdr shows a menu or a popup, it is left to a later hook.
                let _ = paths.herdr().open_popup("setup", json!({}), Duration::ZERO);
            }
            Ok(())
        }
        Hook::Setup => {
            install::note_offered(paths)?;
            if let Err(error) = install::run(paths, false) {
                let later = paths.binary().display().to_string();
                output::say(&format!(
                    "{error:#}\nHibernation is on. To be asked again: {later} install"
                ));
            }
            wait_for_key()
        }
        Hook::Action { item, scope } => {
            let failed =
                |error| Report { refused: vec![format!("{error:#}")], ..Report::default() };
            let report = choose(paths, item, scope).unwrap_or_else(failed);
            let lines = [&report.refused[..], &report.notices].concat();
            if !lines.is_empty() {
                // Toasts are off by default, so they are only the fallback.
                let herdr = paths.herdr();
                let notice = json!({ NOTICE: serde_json::to_string(&report)? });
                herdr
                    .open_popup("notice", notice, NOTICE_PATIENCE)
                    .or_else(|_| herdr.notify(&lines.join("\n")))?;
            }
            Ok(())
        }
        Hook::Open { popup } => Ok(paths.herdr().open_popup(&popup, json!({}), KEY_PATIENCE)?),
        Hook::Popup => {
            let invocation = Invocation::read(paths)?;
            let targets =
                Scope::value_variants().iter().filter_map(|&scope| invocation.target(scope));
            hibernate_ui::popup(&spawn::ensure(paths)?, &targets.collect::<Vec<_>>())
        }
        Hook::Notice => {
            let report = serde_json::from_str(&env::var(NOTICE)?)?;
            hibernate_ui::notice(&paths.client(), report)
        }
    }
}

/// Asks for a pass, and waits only briefly for it: herdr drops hooks while too many are running.
fn stir(paths: &Paths) -> Result<()> {
    match spawn::ensure(paths)?.within(PASS_PATIENCE).act(&Request::Refresh) {
        Err(Error::Unreachable(error)) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
        result => Ok(result.map(drop)?),
    }
}

fn wait_for_key() -> Result<()> {
    output::say("\nPress any key.");
    tty::set_raw(io::stdin())?;
    Ok(io::stdin().read(&mut [0]).map(drop)?)
}

fn choose(paths: &Paths, item: String, scope: Scope) -> Result<Report> {
    let target =
        Invocation::read(paths)?.target(scope).context("herdr did not say what to act on")?;
    Ok(spawn::ensure(paths)?.act(&Request::Choose { item, target })?)
}
