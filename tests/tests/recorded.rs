//! The conformance suite on the screens and files that its live runs recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{fs, process};

use hibernate_agents::{Agents, Inspection, ResumeConfig, Subject};
use hibernate_process::{ProcessId, Table};
use hibernate_protocol::SessionId;
use hibernate_tests::recording::{self, DAY, PID, ROOT, Snapshot, TICKS, arguments};
use jiff::{SignedDuration, Timestamp};

/// A process with the command line and the files of a snapshot. It ends when it is dropped.
struct Replay<'a> {
    snapshot: &'a Snapshot,
    root: tempfile::TempDir,
    process: Child,
}

impl<'a> Replay<'a> {
    fn start(snapshot: &'a Snapshot, arguments: &[String]) -> Self {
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
        replay.lay_out_files(&home);
        replay
    }

    fn lay_out_files(&mut self, home: &Path) {
        for (path, rows) in &self.snapshot.files {
            let path = home.join(self.fill(path));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, self.fill(&rows.join("\n")) + "\n").unwrap();
            // A file's time is coarse, and could fall before the start of the process.
            let ahead = SystemTime::now() + Duration::from_secs(60);
            File::open(path).unwrap().set_modified(ahead).unwrap();
        }
        let mut answers = BufReader::new(self.process.stdout.take().unwrap()).lines();
        let held = self.snapshot.open_files.iter().map(|path| home.join(self.fill(path)));
        // With one answer at least, the process is known to be up.
        for path in held.chain([home.to_owned()]) {
            writeln!(self.process.stdin.as_ref().unwrap(), "{}", path.display()).unwrap();
            answers.next().unwrap().unwrap();
        }
    }

    /// What the agent wrote is dated ahead, and so after this process started.
    fn fill(&self, text: &str) -> String {
        let ahead = Timestamp::now() + SignedDuration::from_hours(48);
        let ticks = ProcessId::of(self.process.id()).and_then(ProcessId::start_ticks);
        text.replace(TICKS, &ticks.unwrap_or_default().to_string())
            .replace(ROOT, self.root.path().to_str().unwrap())
            .replace(PID, &self.process.id().to_string())
            .replace(DAY, &ahead.strftime("%FT").to_string())
    }

    fn inspect(&self, agents: &mut Agents) -> Inspection {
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
            screen: &self.snapshot.screen.join("\n"),
            typed: false,
        };
        agents.inspect(&Table::read().unwrap(), &subject).unwrap().expect("a short transcript")
    }
}

impl Drop for Replay<'_> {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}

fn replay(kind: &str) {
    let no_profiles = tempfile::tempdir().unwrap();
    let mut agents =
        Agents::load(no_profiles.path(), &BTreeMap::new(), &ResumeConfig::default()).unwrap();
    let snapshots = recording::load(kind).unwrap();
    assert!(snapshots.len() >= 6);
    let mut started_with = snapshots[0].command[1..].to_vec();
    for snapshot in &snapshots {
        let (name, replay) = (&snapshot.name, Replay::start(snapshot, &started_with));
        let found = replay.inspect(&mut agents);
        let session = snapshot.session.as_ref().map(|id| replay.fill(id));
        assert_eq!(found.session.as_ref().map(SessionId::as_str), session.as_deref(), "{name}");

        let screen = agents.read_screen(&kind.into(), &snapshot.screen.join("\n"));
        assert_eq!(Some(screen.composer.describe()), snapshot.composer, "{name}");

        assert!(!(screen.is_loading && session.is_some()), "{name}");

        let command = found.launch.map(|launch| arguments(&launch.manual_command(), kind));
        let fill = |words: &Vec<String>| words.iter().map(|word| replay.fill(word)).collect();
        let recorded = snapshot.resume_arguments.as_ref().map(fill);
        // The live agent has had its flags moved by more wakes.
        let set = |words: &Option<Vec<_>>| words.clone().map(BTreeSet::from_iter);
        assert_eq!(set(&command), set(&recorded), "{name}");
        started_with = command.unwrap_or(started_with);

        let is_at_work = ["in a turn", "background work"].contains(&name.as_str());
        let must_stay_awake = is_at_work || session.is_none();
        let stays_awake = screen.working || !found.refusals.is_empty();
        if !snapshot.has_busy_child {
            assert_eq!(stays_awake, must_stay_awake, "{name}: {:?}", found.refusals);
        }
    }
}

macro_rules! agents {
    ($($kind:ident)*) => {
        $(#[test]
        fn $kind() {
            replay(stringify!($kind));
        })*
    };
}

agents!(claude codex copilot gemini grok hermes kilo kimi omp opencode pi qwen);
