//! The requests that are answered at once.

mod arrange;
mod panes;

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::panes::SUBMIT_DELAY;
use crate::pane::{Pane, Saved};
use crate::plugins;
use crate::session::{Place, Session};
use crate::setup::Release;

/// Tests read and type in a plugin's popup under this pane id. Real herdr has no such way.
pub const POPUP: &str = "popup";

pub struct Error {
    pub code: &'static str,
    pub message: String,
}

pub type Answer<T = Value> = Result<T, Error>;

impl Error {
    pub fn new(code: &'static str, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::new("request_failed", format!("{error:#}"))
    }
}

#[derive(Clone, Copy)]
pub struct Params<'a>(pub &'a Value);

impl Params<'_> {
    /// A parameter. Ask for an `Option` if it may be left out.
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Answer<T> {
        T::deserialize(&self.0[key])
            .map_err(|e| Error::new("invalid_request", format!("{key}: {e}")))
    }

    fn text(self, key: &str) -> Answer<String> {
        self.get(key)
    }

    fn flag(self, key: &str) -> bool {
        self.0[key] == true
    }
}

fn ok() -> Value {
    json!({"type": "ok"})
}

impl Session {
    pub fn answer(&mut self, method: &str, params: Params) -> Answer {
        match method.split('.').next() {
            Some("workspace" | "tab" | "layout") => self.arrange(method, params),
            Some("pane") => self.answer_for_pane(method, params),
            Some("agent") => self.answer_for_agent(method, params),
            Some("plugin") => self.answer_for_plugin(method, params),
            _ => self.answer_for_server(method, params),
        }
    }

    fn answer_for_server(&mut self, method: &str, params: Params) -> Answer {
        let release = self.setup.release;
        Ok(match method {
            "ping" => json!({
                "type": "pong", "version": release.version(), "protocol": release.protocol(),
                "capabilities": {"live_handoff": true},
            }),
            "session.snapshot" => json!({"type": "session_snapshot", "snapshot": self.snapshot()}),
            "server.reload_config" => {
                json!({"type": "config_reload", "status": "applied", "diagnostics": []})
            }
            "notification.show" => {
                params.text("title")?;
                json!({"type": "notification_show", "shown": false, "reason": "disabled"})
            }
            "stand_in.client" => self.play_client(params)?,
            "stand_in.misbehave" => {
                self.fault = params.get("fault")?;
                ok()
            }
            _ => return Err(unknown(method)),
        })
    }

    fn answer_for_plugin(&mut self, method: &str, params: Params) -> Answer {
        let setup = &self.setup;
        Ok(match method {
            "plugin.list" => plugins::list(setup),
            "plugin.link" => plugins::link(setup, &params.get::<PathBuf>("path")?)?,
            "plugin.unlink" => plugins::unlink(setup, &params.text("plugin_id")?)?,
            "plugin.enable" => plugins::set_enabled(setup, &params.text("plugin_id")?, true)?,
            "plugin.disable" => plugins::set_enabled(setup, &params.text("plugin_id")?, false)?,
            "plugin.action.invoke" => {
                let id = params.text("action_id")?;
                let id = id.rsplit('.').next().unwrap_or_default();
                let mut command = self.plugin_command("actions", id, params)?;
                command.env("HERDR_PLUGIN_ACTION_ID", id);
                plugins::run(command);
                json!({"type": "plugin_action_invoked"})
            }
            "plugin.pane.open" => {
                if self.panes.contains_key(POPUP) {
                    let code = match setup.release {
                        Release::V0_8 => "plugin_pane_open_failed",
                        Release::V0_9 => "ui_busy",
                    };
                    return Err(Error::new(code, "popup already open"));
                }
                let mut command =
                    self.plugin_command("panes", &params.text("entrypoint")?, params)?;
                let extra: Option<std::collections::BTreeMap<String, String>> =
                    params.get("env")?;
                command.envs(extra.unwrap_or_default()).env_remove("HERDR_PANE_ID");
                let cwd = command.get_current_dir().map(PathBuf::from).unwrap_or_default();
                let popup = Pane::spawn(command, Saved { cwd, ..Saved::default() })?;
                self.panes.insert(POPUP.to_owned(), popup);
                ok()
            }
            _ => return Err(unknown(method)),
        })
    }

    /// An entry of a manifest, with its context. What the caller left out comes from the focus.
    fn plugin_command(
        &self,
        section: &str,
        id: &str,
        params: Params,
    ) -> Answer<std::process::Command> {
        let owner = &params.0["plugin_id"];
        let wanted = |plugin: &Value, entry: &Value| {
            entry["id"] == id && (owner.is_null() || plugin["plugin_id"] == *owner)
        };
        let command = plugins::commands(&self.setup, section, wanted).pop();
        let mut command = command.ok_or_else(|| Error::new("plugin_entry_not_found", id))?;
        let mut context = params.0["context"].clone();
        let focus = json!(self.focused());
        for (key, fallback, variable) in [
            ("workspace_id", "workspace_id", "HERDR_WORKSPACE_ID"),
            ("tab_id", "tab_id", "HERDR_TAB_ID"),
            ("focused_pane_id", "pane_id", "HERDR_PANE_ID"),
        ] {
            if context[key].is_null() {
                context[key] = focus[fallback].clone();
            }
            command.envs(context[key].as_str().map(|value| (variable, value)));
        }
        command.env("HERDR_PLUGIN_CONTEXT_JSON", context.to_string());
        Ok(command)
    }

    pub fn find_pane(&self, id: &str) -> Answer<Place> {
        self.place(id).ok_or_else(|| Error::new("pane_not_found", format!("pane {id} not found")))
    }

    fn find_tab(&self, id: &str) -> Answer<Place> {
        let missing = || Error::new("tab_not_found", format!("tab {id} not found"));
        self.place_in_tab(id).ok_or_else(missing)
    }

    /// The workspace with this id, or else the one in view.
    fn find_workspace(&self, id: Option<String>) -> Answer<Place> {
        let id = id.unwrap_or_else(|| self.active_workspace.clone());
        let missing = || Error::new("workspace_not_found", format!("workspace {id} not found"));
        self.place_in_workspace(&id).ok_or_else(missing)
    }
}

fn unknown(method: &str) -> Error {
    Error::new("invalid_request", format!("the herdr stand-in has no method {method}"))
}

/// Sets the tokens that a report names, and removes those that it gives as null.
fn update_tokens(tokens: &mut std::collections::BTreeMap<String, String>, params: Params) {
    for (name, value) in params.0["tokens"].as_object().into_iter().flatten() {
        match value.as_str() {
            Some(value) => tokens.insert(name.clone(), value.to_owned()),
            None => tokens.remove(name),
        };
    }
}
