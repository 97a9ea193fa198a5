//! herdr's socket: one JSON line and one request a connection.

pub mod settings;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use hibernate_core::herdr::{Error, Node, Pane, Result, Site, Snapshot};
use hibernate_core::ports::Herdr;
use hibernate_process::ProcessId;
use hibernate_protocol::client::{read_line, write_line};
use hibernate_protocol::{AgentKind, PaneId, TabId, WorkspaceId, text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::NAME;
use hibernate_core::record::Place;

/// The longest reply that is read, in bytes.
pub const MAX_REPLY: u64 = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(5);
const POPUP_RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct HerdrClient {
    socket: PathBuf,
    config_file: PathBuf,
    timeout: Duration,
}

impl HerdrClient {
    pub fn new(socket: PathBuf, config_file: PathBuf) -> Self {
        Self { socket, config_file, timeout: TIMEOUT }
    }

    /// A client of the same herdr that gives up after `timeout`.
    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Whether anything listens, however slowly it answers.
    pub fn is_running(&self) -> bool {
        UnixStream::connect(&self.socket).is_ok()
    }

    pub fn version(&self) -> Result<String> {
        self.get("ping", json!({}), "version")
    }

    /// The pane that was last seen at `place`. Its id changes when it moves, and its terminal's
    /// when herdr hands over to a new server. Its shell stays.
    pub fn find_pane(&self, place: &Place) -> Option<Pane> {
        let is_it = |pane: &Pane| pane.terminal_id == place.terminal;
        let has_shell =
            |pane: &Pane| self.shell(&pane.pane_id).is_ok_and(|shell| shell == Some(place.shell));
        let unmoved = self.pane(&place.pane).ok().filter(|pane| is_it(pane) || has_shell(pane));
        unmoved.or_else(|| self.snapshot().ok()?.0.panes.into_iter().find(is_it))
    }

    /// A pane's text, with its styles.
    pub fn read(&self, pane: &PaneId, source: &str, lines: Option<u64>) -> Result<String> {
        #[derive(Deserialize)]
        struct Read {
            text: String,
        }
        let params = json!({
            "pane_id": pane, "source": source, "lines": lines, "format": "ansi", "strip_ansi": false,
        });
        self.get("pane.read", params, "read").map(|read: Read| read.text)
    }

    pub fn plugins(&self) -> Result<Vec<Plugin>> {
        self.get("plugin.list", json!({}), "plugins")
    }

    /// Opens one of the manifest's panes. herdr refuses while it shows a menu or another popup,
    /// even one that is closing, so this keeps asking for `timeout`.
    pub fn open_popup(&self, entrypoint: &str, env: Value, timeout: Duration) -> Result<()> {
        let params =
            json!({ "plugin_id": NAME, "entrypoint": entrypoint, "focus": true, "env": env });
        let started = Instant::now();
        loop {
            match self.tell("plugin.pane.open", params.clone()) {
                Err(Error::Refused { .. }) if started.elapsed() < timeout => {
                    thread::sleep(POPUP_RETRY)
                }
                result => return result,
            }
        }
    }

    pub fn reload_config(&self) -> Result<()> {
        self.tell("server.reload_config", json!({}))
    }

    pub fn tell(&self, method: &'static str, params: Value) -> Result<()> {
        answer(method, &self.request(method, params)?).map(drop)
    }

    /// Makes a request, and returns one field of its result.
    pub fn get<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
        key: &str,
    ) -> Result<T> {
        field(method, &answer(method, &self.request(method, params)?)?, key)
    }

    fn request(&self, method: &'static str, params: Value) -> Result<UnixStream> {
        self.request_with(method, params, |_| ()).map(|(stream, ())| stream)
    }

    /// `look` sees the connection before the request is written. After that, herdr may have answered
    /// and closed it, and macOS then tells nothing about it.
    fn request_with<T>(
        &self,
        method: &'static str,
        params: Value,
        look: impl FnOnce(&UnixStream) -> T,
    ) -> Result<(UnixStream, T)> {
        // Made before connecting: herdr naps for 100 ms if the line is not there at its first read.
        let request = json!({ "id": NAME, "method": method, "params": params });
        let stream = UnixStream::connect(&self.socket).map_err(Error::Gone)?;
        let seen = look(&stream);
        stream
            .set_write_timeout(Some(self.timeout))
            .and_then(|()| stream.set_read_timeout(Some(self.timeout)))
            .and_then(|()| write_line(&stream, &request))
            .map_err(|cause| Error::Garbled { method, cause })?;
        Ok((stream, seen))
    }
}

impl HerdrClient {
    /// Reports an agent's state as its integration does.
    pub fn report_state(
        &self,
        pane: &PaneId,
        agent: &AgentKind,
        is_working: bool,
        number: i64,
    ) -> Result<()> {
        let source = format!("herdr:{agent}");
        let state = if is_working { "working" } else { "idle" };
        let report = json!({ "pane_id": pane, "source": source, "agent": agent, "state": state, "seq": number });
        self.tell("pane.report_agent", report)
    }

    /// The pane's last rows, with any banner, wherever the person has scrolled.
    pub fn whole_screen(&self, pane: &Pane) -> Result<String> {
        match pane.scroll.offset_from_bottom {
            0 => self.read(&pane.pane_id, "visible", None),
            _ => self.read(&pane.pane_id, "recent", Some(pane.scroll.viewport_rows)),
        }
    }
}

impl Herdr for HerdrClient {
    fn snapshot(&self) -> Result<(Snapshot, ProcessId)> {
        let method = "session.snapshot";
        let (stream, pid) = self.request_with(method, json!({}), hibernate_process::peer)?;
        let server = pid.map(ProcessId::of).map_err(|cause| Error::Garbled { method, cause })?;
        let snapshot = field(method, &answer(method, &stream)?, "snapshot")?;
        Ok((snapshot, server.ok_or_else(|| garbled(method, "its server is gone"))?))
    }

    fn pane(&self, pane: &PaneId) -> Result<Pane> {
        self.get("pane.get", json!({ "pane_id": pane }), "pane")
    }

    fn is_in_view(&self, tab: &TabId) -> Result<bool> {
        #[derive(Deserialize)]
        struct Tab {
            focused: bool,
        }
        self.get("tab.get", json!({ "tab_id": tab }), "tab")
            .map(|tab: Tab| tab.focused && self.has_client())
    }

    fn has_client(&self) -> bool {
        let stem = self.socket.file_stem().unwrap_or_default().display();
        let clients = self.socket.with_file_name(format!("{stem}-client.sock"));
        hibernate_process::has_connections(&clients).unwrap_or(true)
    }

    fn shell(&self, pane: &PaneId) -> Result<Option<ProcessId>> {
        #[derive(Deserialize)]
        struct Info {
            shell_pid: Option<u32>,
        }
        let info: Info =
            self.get("pane.process_info", json!({ "pane_id": pane }), "process_info")?;
        Ok(info.shell_pid.and_then(ProcessId::of))
    }

    fn screen(&self, pane: &Pane) -> Result<String> {
        self.whole_screen(pane).map(crate::banner::remove)
    }

    fn export(&self, tab: &TabId) -> Result<Node> {
        self.get("layout.export", json!({ "tab_id": tab }), "layout").map(|tab: Built| tab.root)
    }

    fn is_plugin_enabled(&self) -> Result<bool> {
        Ok(self.plugins()?.iter().any(|plugin| plugin.plugin_id == NAME && plugin.enabled))
    }

    fn resumes_agents(&self) -> bool {
        settings::resumes_agents(&self.config_file)
    }

    fn send(&self, pane: &PaneId, text: &str) -> Result<()> {
        self.tell("pane.send_text", json!({ "pane_id": pane, "text": text }))
    }

    fn press_enter(&self, pane: &PaneId) -> Result<()> {
        self.tell("pane.send_keys", json!({ "pane_id": pane, "keys": ["enter"] }))
    }

    fn focus(&self, pane: &PaneId) -> Result<()> {
        self.tell("pane.focus", json!({ "pane_id": pane }))
    }

    fn label(&self, pane: &PaneId, label: Option<&str>) -> Result<()> {
        self.tell("pane.rename", json!({ "pane_id": pane, "label": label }))
    }

    fn title(&self, pane: &PaneId, title: Option<&str>) -> Result<()> {
        let source = format!("{NAME}.border");
        let params = match title {
            Some(title) => json!({ "pane_id": pane, "source": source, "title": title }),
            None => json!({ "pane_id": pane, "source": source, "clear_title": true }),
        };
        self.tell("pane.report_metadata", params)
    }

    fn name_agent(&self, pane: &PaneId, name: &str) -> Result<()> {
        self.tell("agent.rename", json!({ "target": pane, "name": name }))
    }

    fn badge(&self, pane: &PaneId, badge: Option<&str>) -> Result<()> {
        let params = match badge {
            Some(badge) => json!({ "pane_id": pane, "source": NAME, "display_agent": badge }),
            None => json!({ "pane_id": pane, "source": NAME, "clear_display_agent": true }),
        };
        self.tell("pane.report_metadata", params)
    }

    fn token(&self, workspace: &WorkspaceId, token: Option<&str>) -> Result<()> {
        let params =
            json!({ "workspace_id": workspace, "source": NAME, "tokens": { "hibernate": token } });
        self.tell("workspace.report_metadata", params)
    }

    fn notify(&self, body: &str) -> Result<()> {
        self.tell("notification.show", json!({ "title": "Hibernate", "body": text::plain(body) }))
    }

    fn build_tab(&self, site: Site, label: Option<&str>, root: &Node) -> Result<Node> {
        let mut params = json!({ "tab_label": label, "focus": true, "root": root });
        match site {
            Site::In(workspace) => params["workspace_id"] = json!(workspace),
            Site::NewWorkspace { label, directory } => {
                let workspace = json!({ "label": label, "cwd": directory });
                let first: Value = self.get("workspace.create", workspace, "tab")?;
                params["tab_id"] = first["tab_id"].clone();
            }
        }
        self.get("layout.apply", params, "layout").map(|tab: Built| tab.root)
    }

    fn close_tab(&self, tab: &TabId) -> Result<()> {
        self.tell("tab.close", json!({ "tab_id": tab }))
    }

    fn close_workspace(&self, workspace: &WorkspaceId) -> Result<()> {
        self.tell("workspace.close", json!({ "workspace_id": workspace }))
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Plugin {
    pub plugin_id: String,
    pub enabled: bool,
    #[serde(default)]
    pub plugin_root: String,
    #[serde(default)]
    source: Value,
}

impl Plugin {
    /// Whether it came by `herdr plugin install`, and not by a link.
    pub fn is_managed(&self) -> bool {
        self.source["kind"].as_str().is_some_and(|kind| kind != "local")
    }
}

#[derive(Deserialize)]
struct Built {
    root: Node,
}

/// A reply's fields, not yet parsed.
type Fields = std::collections::BTreeMap<String, Box<RawValue>>;

fn answer(method: &'static str, stream: &UnixStream) -> Result<Fields> {
    #[derive(Deserialize)]
    struct Reply {
        result: Option<Fields>,
        error: Option<Failure>,
    }
    #[derive(Deserialize)]
    struct Failure {
        message: String,
    }
    match read_line(&mut BufReader::new(stream), MAX_REPLY) {
        Ok(Reply { error: Some(failure), .. }) => {
            Err(Error::Refused { method, message: text::fit(&failure.message, 300) })
        }
        Ok(Reply { result, .. }) => result.ok_or_else(|| garbled(method, "it has no result")),
        Err(cause) => Err(Error::Garbled { method, cause }),
    }
}

fn field<T: DeserializeOwned>(method: &'static str, fields: &Fields, key: &str) -> Result<T> {
    let raw = fields.get(key).ok_or_else(|| garbled(method, format!("it has no `{key}`")))?;
    serde_json::from_str(raw.get()).map_err(|error| garbled(method, error))
}

fn garbled(method: &'static str, cause: impl ToString) -> Error {
    Error::Garbled { method, cause: io::Error::other(text::fit(&cause.to_string(), 300)) }
}
