//! The herdr server of an environment, real or stand-in.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::ensure;
use hibernate_protocol::client::write_line;
use serde_json::{Value, json};

use super::TestEnv;
use super::home::SYSTEM_PATH;
use crate::process::{Process, Signal};
use crate::terminal::Terminal;

/// herdr's API socket.
#[derive(Debug, Clone)]
pub struct Herdr {
    pub socket: PathBuf,
    patience: Duration,
}

impl Herdr {
    pub fn at(socket: PathBuf) -> Self {
        Self { socket, patience: super::wait::patience() }
    }

    pub fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// The `result` of a request.
    pub fn try_call(&self, method: &str, params: Value) -> anyhow::Result<Value> {
        let request = json!({"id": "env", "method": method, "params": params});
        let stream = UnixStream::connect(&self.socket)?;
        write_line(&stream, &request)?;
        stream.set_read_timeout(Some(self.patience))?;
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line)?;
        let mut reply: Value = serde_json::from_str(&line)?;
        ensure!(reply["error"].is_null(), "{}", reply["error"]);
        Ok(reply["result"].take())
    }
}

impl TestEnv {
    pub fn herdr(&self) -> Herdr {
        Herdr::at(self.herdr_dir().join("herdr.sock"))
    }

    /// The `result` of a request to herdr.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        match self.herdr().try_call(method, params) {
            Ok(result) => result,
            Err(error) => panic!("herdr did not do {method}: {error}"),
        }
    }

    pub fn snapshot(&self) -> Value {
        self.call("session.snapshot", json!({}))["snapshot"].take()
    }

    /// The tab in view.
    pub fn view(&self) -> String {
        self.snapshot()["focused_tab_id"].as_str().unwrap_or_default().to_owned()
    }

    /// Goes to the first tab, which holds only a shell.
    pub fn look_away(&self) {
        self.call("tab.focus", json!({"tab_id": "w1:t1"}));
    }

    pub fn herdr_config(&self) -> PathBuf {
        self.home().join(".config/herdr/config.toml")
    }

    pub fn start_herdr(&self) {
        self.serve(self.command("herdr"));
    }

    /// Starts herdr as a service manager would: nothing of the person's is on its `PATH`.
    pub fn start_herdr_as_a_service(&self) {
        let mut herdr = self.command("herdr");
        herdr.env("PATH", SYSTEM_PATH).env_remove("TERM").current_dir("/");
        self.serve(herdr);
    }

    /// `herdr server stop`.
    pub fn stop_herdr(&self) {
        self.end_server(|_| drop(self.run("herdr", &["server", "stop"])));
    }

    /// SIGKILL. Call [`TestEnv::wait_until_herdr_saved`] first, or it forgets the last five seconds.
    pub fn kill_herdr(&self) {
        self.end_server(|server| server.signal(Signal::KILL));
    }

    /// Ends every process in the home at once, so that none sees another die.
    pub fn cut_the_power(&self) {
        let all = self.processes();
        self.end_server(|_| {
            all.iter().for_each(|process| process.signal(Signal::STOP));
            all.iter().for_each(|process| process.signal(Signal::KILL));
        });
        self.wait_until("all to be dead", || all.iter().all(|process| !process.is_alive()));
    }

    /// A client on a terminal. Without one, real herdr leaves panes at the size that they have.
    pub fn attach_client(&self) -> Terminal {
        let (terminal, mut client) = self.terminal(self.command("herdr"));
        std::thread::spawn(move || client.wait());
        self.wait_until("the client to draw", || !terminal.text().is_empty());
        terminal
    }

    pub fn restart_herdr(&self) {
        self.stop_herdr();
        self.start_herdr();
    }

    /// Live handoff: a new server takes over the running panes.
    pub fn hand_over_herdr(&self) {
        self.end_server(|_| drop(self.call("server.live_handoff", json!({}))));
        self.wait_until_herdr_answers();
    }

    /// Waits until herdr's session file is newer than all that has been done so far.
    pub fn wait_until_herdr_saved(&self) {
        // A change of our own, to recognise that file by.
        let mark = format!("saved-{:08x}", fastrand::u32(..));
        self.call("pane.rename", json!({"pane_id": "w1:p1", "label": mark}));
        let file = self.herdr_dir().join("session.json");
        self.wait_until("herdr to save its session", || {
            fs::read_to_string(&file).is_ok_and(|saved| saved.contains(&mark))
        });
    }

    /// The process that listens on herdr's socket.
    pub fn herdr_process(&self) -> Process {
        let stream = UnixStream::connect(self.herdr().socket).expect("herdr is running");
        Process::behind(&stream).expect("herdr is running")
    }

    pub fn herdr_dir(&self) -> PathBuf {
        let base = self.home().join(".config/herdr");
        self.session.as_ref().map_or(base.clone(), |name| base.join("sessions").join(name))
    }

    /// Stands in for an attached client, so that a tab can be in view with no client to draw it. This
    /// is a connection to a socket at the path of herdr's client socket, made before herdr binds that.
    fn pretend_client(&self) -> io::Result<[UnixStream; 2]> {
        let path = self.herdr_dir().join("herdr-client.sock");
        fs::create_dir_all(self.herdr_dir())?;
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path)?;
        let ends = [UnixStream::connect(&path)?, listener.accept()?.0];
        fs::remove_file(path).map(|()| ends)
    }

    /// From now on only a real client counts as attached.
    pub fn detach(&self) {
        self.pretended_client.lock().unwrap().take();
    }

    fn serve(&self, mut herdr: Command) {
        *self.pretended_client.lock().unwrap() = self.pretend_client().ok();
        let log = File::options().create(true).append(true).open(self.path("herdr.stderr"));
        herdr.arg("server").stdout(Stdio::null()).stderr(log.expect("a log in the environment"));
        *self.server.lock().unwrap() = Some(herdr.spawn().expect("herdr is built"));
        self.wait_until_herdr_answers();
    }

    fn wait_until_herdr_answers(&self) {
        let answers = || self.herdr().try_call("pane.list", json!({})).is_ok();
        self.wait_until("herdr to answer", answers);
    }

    fn end_server(&self, end: impl FnOnce(Process)) {
        let server = self.herdr_process();
        end(server);
        self.wait_until("herdr to exit", || !server.is_alive());
        if let Some(mut child) = self.server.lock().unwrap().take() {
            let _ = child.wait();
        }
    }
}
