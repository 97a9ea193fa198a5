//! A stand-in for the herdr server, and for the part of herdr's command line that the plugin uses.
//!
//! The socket, the terminals and the shells are real. It behaves as release 0.8.2 or 0.9.5, as
//! `STAND_IN_VERSION` says, with shorter delays. Where it disagrees with real herdr, it is wrong.
//!
//! As 0.9.5 it keeps a view for each client, which the request `stand_in.client` moves.
//! `STAND_IN_IGNORES=METHOD` makes it answer that method and do nothing.

mod agent;
mod api;
mod clients;
mod handoff;
mod layout;
mod pane;
mod plugins;
mod server;
mod session;
mod setup;
mod views;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use hibernate_tests::Herdr;
use serde_json::{Value, json};

use crate::setup::{Release, Setup};

/// The file that shows each integration to be installed.
const INTEGRATIONS: [(&str, &str); 3] = [
    ("claude", ".claude/hooks/herdr-agent-state.sh"),
    ("codex", ".codex/herdr-agent-state.sh"),
    ("opencode", ".config/opencode/plugins/herdr-agent-state.js"),
];

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let mut args: Vec<String> = env::args().skip(1).collect();
    let setup = Setup::new(take_session(&mut args))?;
    let ask = |method, params| ask(&setup, method, params).map(print);
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--version" | "-V"] => println!("herdr {}", setup.release.version()),
        [] | ["session", "attach", _] => run_client(&setup)?,

        ["server"] => server::run(setup)?,
        ["server", "take-over"] => handoff::take_over(setup)?,
        ["server", "stop"] => ask("server.stop", json!({}))?,
        ["server", "reload-config"] => ask("server.reload_config", json!({}))?,
        ["server", "live-handoff"] => ask("server.live_handoff", json!({}))?,

        // These work with no server. The other plugin commands do not.
        ["plugin", "install", source, "--yes"] => plugins::install(&setup, source)?,
        ["plugin", "update", id, "--yes"] if setup.release == Release::V0_9 => {
            plugins::update(&setup, id)?;
        }
        ["plugin", "link", folder] => print(plugins::link(&setup, folder.as_ref())?),
        ["plugin", "list", "--json"] => print(plugins::list(&setup)),
        ["plugin", "list"] => print!("{}", plugins::describe(&setup)),
        ["plugin", "unlink", id] => ask("plugin.unlink", json!({"plugin_id": id}))?,
        ["plugin", "enable", id] => ask("plugin.enable", json!({"plugin_id": id}))?,
        ["plugin", "disable", id] => ask("plugin.disable", json!({"plugin_id": id}))?,

        ["agent", "list"] => ask("agent.list", json!({}))?,
        ["agent", "get", target] => ask("agent.get", json!({"target": target}))?,
        ["agent", "rename", target, name] => {
            ask("agent.rename", json!({"target": target, "name": name}))?;
        }
        ["agent", "prompt", target, text] => {
            ask("agent.prompt", json!({"target": target, "text": text}))?;
        }

        ["agent", "prompt", target, text, "--wait"] => {
            ask("agent.prompt", json!({"target": target, "text": text, "wait": {}}))?;
        }

        ["integration", "install", kind] => {
            let found = INTEGRATIONS.iter().find(|(name, _)| *name == kind);
            let file = setup.home.join(found.context("unknown integration")?.1);
            fs::create_dir_all(file.parent().context("no folder")?)?;
            fs::write(file, "")?;
        }
        ["integration", "uninstall", kind] => {
            let found = INTEGRATIONS.iter().find(|(name, _)| *name == kind);
            std::fs::remove_file(setup.home.join(found.context("unknown integration")?.1))?;
        }
        ["integration", "status"] => {
            for (kind, file) in INTEGRATIONS {
                let file = setup.home.join(file);
                let state = if file.exists() { "current (v8)" } else { "not installed" };
                println!("{kind}: {state} ({})", file.display());
            }
        }
        _ => bail!("the herdr stand-in has no command `{}`", args.join(" ")),
    }
    Ok(())
}

/// The session that the arguments name. `--session` is taken out of them.
fn take_session(args: &mut Vec<String>) -> Option<String> {
    if args.starts_with(&["session".into(), "attach".into()]) {
        return args.get(2).cloned();
    }
    let at = args.iter().position(|arg| arg == "--session" || arg.starts_with("--session="))?;
    match args.remove(at).split_once('=') {
        Some((_, name)) => Some(name.to_owned()),
        None => (at < args.len()).then(|| args.remove(at)),
    }
}

fn run_client(setup: &Setup) -> Result<()> {
    let mut client = Command::new(setup.program.with_file_name("herdr-client-stand-in"));
    let error = client.args(env::args_os().skip(1)).env("HERDR_SOCKET_PATH", &setup.socket).exec();
    Err(error).context("cannot run the client stand-in")
}

fn ask(setup: &Setup, method: &str, params: Value) -> Result<Value> {
    Herdr::at(setup.socket.clone()).try_call(method, params).map_err(|error| {
        if !error.is::<std::io::Error>() {
            return error;
        }
        let message = format!("no herdr server is running at {}", setup.socket.display());
        let error = json!({"code": "server_not_running", "message": message});
        anyhow::anyhow!("{}", json!({"id": "cli", "error": error}))
    })
}

fn print(result: Value) {
    println!("{}", json!({"id": "cli", "result": result}));
}
