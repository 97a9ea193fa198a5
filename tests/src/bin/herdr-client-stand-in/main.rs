//! A stand-in for herdr's interactive client: the model of its window, on a terminal, drawn from
//! the server's socket. `herdr-stand-in` starts it.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use anyhow::{Context, Result};
use herdr_client_model::{Action, Client, ENTER, LEAVE, Sidebar};
use hibernate_protocol::Target;
use hibernate_tests::{Herdr, Value, json};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::stdio::stdin;
use rustix::termios::{self, OptionalActions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How often it asks the server what has changed.
const REFRESH: Timespec = Timespec { tv_sec: 0, tv_nsec: 80_000_000 };
/// The pane id under which the server stand-in offers a plugin's popup.
const POPUP: &str = "popup";

struct Window {
    herdr: Herdr,
    config: toml::Table,
    client: Client,
    detached: bool,
}

fn main() -> Result<()> {
    let socket = env::var_os("HERDR_SOCKET_PATH").context("HERDR_SOCKET_PATH is not set")?;
    let _attached = UnixStream::connect(Path::new(&socket).with_file_name("herdr-client.sock"));
    let home = PathBuf::from(env::var_os("HOME").context("HOME is not set")?);
    let config: toml::Table =
        fs::read_to_string(home.join(".config/herdr/config.toml"))?.parse()?;
    let mut client = Client::default();
    let position = config.get("ui").and_then(|ui| ui.get("tab_bar_position")?.as_str());
    client.bar_at_bottom = position == Some("bottom");
    let mut window = Window { herdr: Herdr::at(socket.into()), config, client, detached: false };

    let ended = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, ended.clone())?;
    }
    let cooked = termios::tcgetattr(stdin())?;
    let mut raw = cooked.clone();
    raw.make_raw();
    termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
    let mut outcome = show(ENTER);
    while outcome.is_ok() && !window.detached && !ended.load(Ordering::Relaxed) {
        outcome = window.turn();
    }
    show(LEAVE)?;
    termios::tcsetattr(stdin(), OptionalActions::Now, &cooked)?;
    outcome
}

fn show(output: &str) -> Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(output.as_bytes())?;
    Ok(stdout.flush()?)
}

impl Window {
    /// Draws, then waits a moment for input.
    fn turn(&mut self) -> Result<()> {
        self.refresh()?;
        let size = termios::tcgetwinsize(stdin())?;
        show(&self.client.frame(size.ws_col, size.ws_row))?;

        let mut keyboard = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
        if rustix::event::poll(&mut keyboard, Some(&REFRESH)) == Ok(1) {
            let mut input = [0; 4096];
            let count = rustix::io::read(stdin(), &mut input)?;
            for action in self.client.input(&String::from_utf8_lossy(&input[..count])) {
                if let Some((method, params)) = self.request(action) {
                    // Like herdr, it carries on if the target has gone in the meantime.
                    let _ = self.herdr.try_call(method, params);
                }
            }
        }
        Ok(())
    }

    fn refresh(&mut self) -> Result<()> {
        let snapshot = self.herdr.try_call("stand_in.client", json!({}))?["snapshot"].take();
        let agents = snapshot["agents"].as_array().into_iter().flatten().filter_map(|agent| {
            let badge = agent["display_agent"].as_str().or(agent["agent"].as_str())?;
            Some((agent["tab_id"].as_str()?.into(), badge.to_owned()))
        });
        self.client.agents = agents.collect();
        self.client.layout = serde_json::from_value(snapshot)?;

        let read = |pane: &str| {
            let params = json!({"pane_id": pane, "source": "visible", "format": "text"});
            Some(
                self.herdr.try_call("pane.read", params).ok()?["read"]["text"].as_str()?.to_owned(),
            )
        };
        let layout = &self.client.layout;
        let in_view =
            layout.layouts.iter().filter(|it| Some(&it.tab_id) == layout.focused_tab_id.as_ref());
        let panes = in_view.flat_map(|tab| &tab.panes).map(|pane| &pane.pane_id);
        self.client.screens =
            panes.filter_map(|id| Some((id.clone(), read(id.as_str())?))).collect();
        self.client.popup = read(POPUP);
        Ok(())
    }

    /// Does the client's own part of `action`, and returns the server's.
    fn request(&mut self, action: Action) -> Option<(&'static str, Value)> {
        Some(match action {
            Action::Focus(Target::Pane(id)) => ("pane.focus", json!({"pane_id": id})),
            Action::Focus(Target::Tab(id)) => ("tab.focus", json!({"tab_id": id})),
            Action::Focus(Target::Workspace(id)) => {
                ("workspace.focus", json!({"workspace_id": id}))
            }
            Action::MenuRow("Close", Target::Tab(id)) => ("tab.close", json!({"tab_id": id})),
            Action::MenuRow("Zoom", Target::Pane(id)) => ("pane.zoom", json!({"pane_id": id})),
            Action::MenuRow(..) => return None,
            Action::Typed(text) => {
                let focused = self.client.layout.focused_pane_id.as_ref()?.as_str();
                let pane = if self.client.popup.is_some() { POPUP } else { focused };
                ("pane.send_text", json!({"pane_id": pane, "text": text}))
            }
            Action::Prefixed('b') => {
                let open = self.client.sidebar == Sidebar::Open;
                self.client.sidebar = if open { Sidebar::Collapsed } else { Sidebar::Open };
                return None;
            }
            Action::Prefixed('q') => {
                self.detached = true;
                return None;
            }
            Action::Prefixed(key) => {
                ("plugin.action.invoke", json!({"action_id": self.bound_action(key)?}))
            }
        })
    }

    fn bound_action(&self, key: char) -> Option<&str> {
        let shift = if key.is_ascii_uppercase() { "shift+" } else { "" };
        let name = format!("prefix+{shift}{}", key.to_ascii_lowercase());
        self.config.get("keys")?.get("command")?.as_array()?.iter().find_map(|binding| {
            let field = |key| binding.get(key)?.as_str();
            field("command")
                .filter(|_| field("key") == Some(&name) && field("type") == Some("plugin_action"))
        })
    }
}
