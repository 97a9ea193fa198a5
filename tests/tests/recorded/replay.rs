//! A recorded snapshot, laid out on an inert process.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{fs, process};

use hibernate_agents::{Agents, Fingerprint, Inspection, Keys, ResumeConfig, Subject};
use hibernate_process::{ProcessId, Table};
use hibernate_protocol::SessionId;
use hibernate_tests::recording::{DAY, PID, ROOT, Snapshot, TICKS};
use jiff::{SignedDuration, Timestamp};

const HERMES_TABLE: &str =
    "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, tool_calls, timestamp)";

pub type Files = BTreeMap<String, Vec<String>>;

pub fn bundled_agents() -> Agents {
    let no_profiles = tempfile::tempdir().unwrap();
    Agents::load(no_profiles.path(), &BTreeMap::new(), &ResumeConfig::default()).unwrap()
}

/// A process with the command line and the files of a snapshot. It ends when it is dropped.
pub struct Replay<'a> {
    snapshot: &'a Snapshot,
    root: tempfile::TempDir,
    process: Child,
}

impl<'a> Replay<'a> {
    pub fn start(snapshot: &'a Snapshot, arguments: &[String]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let [bin, home, project] = ["bin", "h", "project"].map(|name| root.path().join(name));
        [&bin, &home, &project].map(fs::create_dir).into_iter().for_each(Result::unwrap);
        let kind = &snapshot.command[0];
        symlink(env!("CARGO_BIN_EXE_inert"), bin.join(kind)).unwrap();
        let process = Command::new(bin.join(kind))
            .arg0(kind)
            .args(arguments)
            .env_clear()
            .envs([("HOME", &home), ("PATH", &bin)])
            .current_dir(project)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut replay = Self { snapshot, root, process };
        replay.write_files(&snapshot.files);
        replay.open_files();
        if kind == "hermes" {
            replay.hermes_database().execute_batch(HERMES_TABLE).unwrap();
        }
        replay
    }

    /// A recording holds only text files.
    pub fn hermes_database(&self) -> rusqlite::Connection {
        let folder = self.root.path().join("h/.hermes");
        fs::create_dir_all(&folder).unwrap();
        rusqlite::Connection::open(folder.join("state.db")).unwrap()
    }

    pub fn write_files(&self, files: &Files) {
        let home = self.root.path().join("h");
        for (path, rows) in files {
            let path = home.join(self.fill(path));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, self.fill(&rows.join("\n")) + "\n").unwrap();
            // A file's time is coarse, and could fall before the start of the process.
            let ahead = SystemTime::now() + Duration::from_secs(60);
            File::open(path).unwrap().set_modified(ahead).unwrap();
        }
    }

    fn open_files(&mut self) {
        let home = self.root.path().join("h");
        let mut answers = BufReader::new(self.process.stdout.take().unwrap()).lines();
        let held = self.snapshot.open_files.iter().map(|path| home.join(self.fill(path)));
        // With one answer at least, the process is known to be up.
        let job = (self.snapshot.name == "background work").then(|| "job".into());
        for path in held.chain(job).chain([home.clone()]) {
            writeln!(self.process.stdin.as_ref().unwrap(), "{}", path.display()).unwrap();
            answers.next().unwrap().unwrap();
        }
    }

    /// What the agent wrote is dated ahead, and so after this process started.
    pub fn fill(&self, text: &str) -> String {
        let ahead = Timestamp::now() + SignedDuration::from_hours(48);
        let ticks = ProcessId::of(self.process.id()).and_then(ProcessId::start_ticks);
        text.replace(TICKS, &ticks.unwrap_or_default().to_string())
            .replace(ROOT, self.root.path().to_str().unwrap())
            .replace(PID, &self.process.id().to_string())
            .replace(DAY, &ahead.strftime("%FT").to_string())
    }

    /// What the relay saw of the conformance suite's keys at this step.
    fn keys(&self) -> Keys {
        let untouched = Keys { are_counted: true, ..Keys::default() };
        let pasted = |text: &str| Keys {
            any: true,
            has_text: true,
            paste: Some(Fingerprint::of(text)),
            ..untouched
        };
        match self.snapshot.name.as_str() {
            "a draft" => {
                pasted(&(0..20).map(|number| format!("item{number} ")).collect::<String>())
            }
            "in a turn" => pasted("typed ahead"),
            "a narrowed mode" | "a new conversation" => {
                Keys { any: true, has_command: true, ..untouched }
            }
            _ => untouched,
        }
    }

    pub fn inspect(&self, agents: &mut Agents, table: &Table, screen: &[String]) -> Inspection {
        let reported = self.snapshot.herdr_session.as_ref().map(|id| self.fill(id));
        let reported = reported.as_deref().map(SessionId::from);
        let subject = Subject {
            kind: &self.snapshot.command[0].as_str().into(),
            pane_shell: process::id(),
            leader: self.process.id(),
            is_relayed: true,
            herdr_session: reported.as_ref(),
            known_session: None,
            known_launch: None,
            screen: &screen.join("\n"),
            keys: self.keys(),
            entered: None,
            known_traces: None,
            known_defaults: None,
            is_working: false,
            last_turn: None,
        };
        agents.inspect(table, &subject).unwrap().expect("a short transcript")
    }
}

impl Drop for Replay<'_> {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
