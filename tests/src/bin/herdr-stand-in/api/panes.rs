//! Requests about one pane, or about its agent.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Answer, Error, POPUP, Params, ok, unknown, update_tokens};
use crate::agent::{AgentSession, Row, Status};
use crate::pane::{self, DisplayAgent, Pane};
use crate::session::{Place, Session};
use crate::setup::Release;

/// `agent.prompt` presses Enter this long after its paste.
pub const SUBMIT_DELAY: Duration = Duration::from_millis(300);

impl Session {
    pub(super) fn answer_for_pane(&mut self, method: &str, params: Params) -> Answer {
        match (method, self.panes.get(POPUP)) {
            ("pane.list", _) => return Ok(json!({"type": "pane_list", "panes": self.pane_list()})),
            ("pane.split", _) => return self.split(params),
            (_, Some(popup)) if params.0["pane_id"] == POPUP => {
                return popup.use_terminal(method, params);
            }
            _ => {}
        }
        let place = self.find_pane(&params.text("pane_id")?)?;
        let release = self.setup.release;
        let pane = self.pane_mut(&place);
        match method {
            "pane.get" => {}
            "pane.focus" => self.focus(&place),
            "pane.rename" => {
                let label = params.get::<Option<String>>("label")?.map(|l| l.trim().to_owned());
                pane.saved.label = label.filter(|label| !label.is_empty());
            }
            "pane.zoom" => {
                self.focus(&place);
                let tab = self.tab_mut(&place);
                let wanted = params.0["mode"] == "on" || (params.0["mode"] != "off" && !tab.zoomed);
                tab.zoomed = wanted && tab.root.panes().len() > 1;
            }
            "pane.process_info" | "pane.read" | "pane.send_text" | "pane.send_keys"
            | "pane.send_input"
                if pane.resume.is_some() || pane.restore_error.is_some() =>
            {
                return Err(Error::new("pane_not_found", "the pane has no terminal yet"));
            }
            "pane.process_info" => {
                let info = self.process_info(&place);
                return Ok(json!({"type": "pane_process_info", "process_info": info}));
            }
            "pane.move" => return self.move_pane(&place, params),
            "pane.close" => {
                self.close("pane.closed", &place, |other| *other == place);
                return Ok(ok());
            }
            "pane.report_metadata" => return pane.report_metadata(params),
            "pane.report_agent" => return pane.report_agent(release, params),
            "pane.report_agent_session" => return pane.report_session(release, params),
            "pane.release_agent" => {
                // It drops a registration, and stops nothing.
                pane.row.take_if(|row| row.process.is_none());
                pane.row.iter_mut().for_each(|row| row.reported = None);
                return Ok(ok());
            }
            _ => return pane.use_terminal(method, params),
        }
        Ok(json!({"type": "pane_info", "pane": self.pane_info(&place)}))
    }

    pub(super) fn answer_for_agent(&mut self, method: &str, params: Params) -> Answer {
        if method == "agent.list" {
            return Ok(json!({"type": "agent_list", "agents": self.agent_list()}));
        }
        let target = params.text("target")?;
        let missing = || Error::new("agent_not_found", format!("agent target {target} not found"));
        let place = self.named(&target).or_else(|| self.place(&target)).ok_or_else(missing)?;
        let name: Option<String> = params.get("name")?;
        let taken = name.as_ref().and_then(|name| self.named(name)).is_some_and(|at| at != place);
        let pane = self.pane_mut(&place);
        let in_front = pane.probe().map(|(kind, _)| kind);
        let row = pane.row.as_mut().ok_or_else(missing)?;
        match method {
            "agent.get" => {}
            "agent.rename" if taken => return Err(Error::new("agent_name_taken", "it is in use")),
            "agent.rename" if !name.as_deref().is_none_or(is_valid_name) => {
                return Err(Error::new("invalid_agent_name", "use [a-z][a-z0-9_-]{0,31}"));
            }
            "agent.rename" => row.name = name,
            "agent.prompt" if row.state == Status::Blocked => {
                return Err(Error::new("agent_blocked", "it requires interactive input"));
            }
            "agent.prompt" if in_front != Some(&row.kind) => {
                return Err(Error::new("agent_not_ready", "it is not the foreground process"));
            }
            "agent.prompt" => {
                pane.paste(&params.text("text")?);
                pane.terminal.send_after(SUBMIT_DELAY, "\r");
                return Ok(json!({"type": "agent_prompted", "agent": self.agent_info(&place)}));
            }
            _ => return Err(unknown(method)),
        }
        Ok(json!({"type": "agent_info", "agent": self.agent_info(&place)}))
    }

    fn named(&self, name: &str) -> Option<Place> {
        let is_named = |row: &Row| row.name.as_deref() == Some(name);
        self.place(self.panes.iter().find(|(_, pane)| pane.row.iter().any(is_named))?.0)
    }
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= 32
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_'))
}

impl Pane {
    fn use_terminal(&self, method: &str, params: Params) -> Answer {
        let names = params.get::<Option<Vec<String>>>("keys")?.unwrap_or_default();
        let key = |name: &String| pane::key(name).ok_or_else(|| Error::new("invalid_key", name));
        let keys = names.iter().map(key).collect::<Answer<String>>()?;
        match method {
            "pane.read" => {
                let source = params.text("source")?;
                let styled = params.0["format"] == "ansi";
                let lines = params.get::<Option<usize>>("lines")?.unwrap_or(80).min(1000);
                let text = match source.as_str() {
                    "recent" | "recent_unwrapped" => self.terminal.recent(lines) + "\n",
                    _ if styled => self.styled_text(),
                    _ => self.terminal.text() + "\n",
                };
                let read = json!({
                    "pane_id": params.0["pane_id"], "source": source, "text": text,
                    "format": if styled { "ansi" } else { "text" }, "revision": 0, "truncated": false,
                });
                return Ok(json!({"type": "pane_read", "read": read}));
            }
            "pane.send_text" => self.terminal.send(params.text("text")?),
            "pane.send_keys" => self.terminal.send(keys),
            "pane.send_input" => {
                self.paste(params.0["text"].as_str().unwrap_or_default());
                self.terminal.send(keys);
            }
            _ => return Err(unknown(method)),
        }
        Ok(ok())
    }

    fn report_metadata(&mut self, params: Params) -> Answer {
        params.text("source")?;
        let title: Option<String> = params.get("title")?;
        if title.is_some() || params.flag("clear_title") {
            self.title = title;
            return Ok(ok());
        }
        let text: Option<String> = params.get("display_agent")?;
        let clears = params.flag("clear_display_agent");
        let has_tokens = params.0["tokens"].as_object().is_some_and(|tokens| !tokens.is_empty());
        if text.is_some() == clears && (clears || !has_tokens) {
            return Err(Error::new("invalid_metadata_request", "set or clear a field, not both"));
        }
        let only_for = params.get("agent")?;
        let life = params.get::<Option<u64>>("ttl_ms")?.map(Duration::from_millis);
        if text.is_some() || clears {
            let until = life.map(|life| Instant::now() + life);
            self.display_agent = text.map(|text| DisplayAgent { text, only_for, until });
        }
        update_tokens(&mut self.tokens, params);
        Ok(ok())
    }

    /// One of herdr's own integrations speaks for a running agent. Anyone else claims a row.
    fn report_agent(&mut self, release: Release, params: Params) -> Answer {
        let kind = params.text("agent")?;
        let state = params.get("state")?;
        if self.row.is_none() && !params.text("source")?.starts_with("herdr:") {
            self.row = Some(Row::new(&kind, None));
        }
        if let Some(row) = self.row.as_mut().filter(|row| row.kind == kind) {
            let number = params.0["seq"].as_u64().unwrap_or(row.report_number + 1);
            if number > row.report_number {
                row.report_number = number;
                row.reported = Some(state);
            }
        }
        self.report_session(release, params)
    }

    fn report_session(&mut self, release: Release, params: Params) -> Answer {
        let source = params.text("source")?;
        let agent = params.text("agent")?;
        if release == Release::V0_9
            && let Some(argv) = params.get("resume_argv")?
        {
            self.saved.resume_argv = Some(argv);
        }
        let id: Option<String> = params.get("agent_session_id")?;
        let Some(value) = id.filter(|_| source.starts_with("herdr:")) else { return Ok(ok()) };
        // A Claude Code that merely starts does not replace the session that a pane has.
        let why = params.0["session_start_source"].as_str();
        let replaces = agent != "claude" || matches!(why, Some("clear" | "resume" | "compact"));
        if replaces || self.saved.agent_session.as_ref().is_none_or(|old| old.agent != agent) {
            self.saved.agent_session =
                Some(AgentSession { source, agent, kind: "id".into(), value });
        }
        Ok(ok())
    }
}
