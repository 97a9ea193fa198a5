//! Records the person's own use, for `policy try --history`: states and times, never screen text.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use hibernate_protocol::panes_view::{Activity, Pane, PanesView, State, SystemMemory};
use hibernate_protocol::{Moment, PaneId, Refusal, TabId};
use jiff::Timestamp;

use crate::timeline::{Bytes, Offset, Patch, Step};
use hibernate_sandbox::WallClock;

const FORMAT: u32 = 1;
/// The older file, then the one being written.
const FILES: [&str; 2] = ["history.1.jsonl", "history.jsonl"];
/// A file that has grown to this replaces the older one.
const FILE_SIZE: u64 = 2 << 20;
/// A line is written at least this often, so that a quiet stretch at the end counts.
const HEARTBEAT: Duration = Duration::from_secs(600);

pub struct History {
    session: PathBuf,
    /// The state that the file has recorded so far. None if the next line must start afresh.
    known: Option<Known>,
}

#[derive(Default)]
struct Known {
    at: Moment,
    wall: Option<WallClock>,
    view: Option<TabId>,
    memory: SystemMemory,
    on_battery: Option<bool>,
    /// Each with its `quiet_since`.
    panes: BTreeMap<PaneId, (Patch, Moment)>,
}

impl History {
    pub fn new(session: &Path) -> Self {
        Self { session: session.to_owned(), known: None }
    }

    /// Appends what changed. A write that fails costs a gap in the history, and nothing else.
    pub fn record(&mut self, panes_view: &PanesView, now: Moment) {
        let format = self.known.is_none().then_some(FORMAT);
        let known = self.known.get_or_insert_default();
        let blank = Step { at: Offset(now.since(Moment(0))), ..Step::default() };
        let mut step = Step { format, ..blank.clone() };
        known.note_machine(panes_view, now, &mut step);
        known.note_panes(panes_view, &mut step);
        if step != blank || now.since(known.at) >= HEARTBEAT {
            known.at = now;
            if !matches!(self.append(&step), Ok(Written::Continue)) {
                self.known = None;
            }
        }
    }

    fn append(&self, step: &Step) -> io::Result<Written> {
        let [older, current] = FILES.map(|name| self.session.join(name));
        let mut file = File::options().append(true).create(true).mode(0o600).open(&current)?;
        // The line break comes first, so that a line torn by a crash spoils no other.
        file.write_all(format!("\n{}", serde_json::to_string(step)?).as_bytes())?;
        if file.metadata()?.len() < FILE_SIZE {
            return Ok(Written::Continue);
        }
        fs::rename(current, older).map(|()| Written::Rotated)
    }

    /// Every step on disk, oldest first. Damaged lines are passed over.
    pub(crate) fn read(session: &Path) -> anyhow::Result<Vec<Step>> {
        let mut steps = Vec::new();
        for file in FILES.map(|name| session.join(name)).iter().filter(|file| file.exists()) {
            let bytes =
                fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            for line in bytes.split(|&byte| byte == b'\n') {
                let Ok(json) = serde_json::from_slice::<serde_json::Value>(line) else { continue };
                ensure!(
                    json["format"].as_u64().is_none_or(|format| format <= FORMAT.into()),
                    "{} is from a newer herdr-hibernate; upgrade to replay it",
                    file.display()
                );
                steps.extend(serde_json::from_value::<Step>(json));
            }
        }
        Ok(steps)
    }
}

enum Written {
    Continue,
    Rotated,
}

impl Known {
    fn note_machine(&mut self, panes_view: &PanesView, now: Moment, step: &mut Step) {
        // The two clocks part when the machine sleeps.
        let real = Timestamp::now();
        if self.wall.is_none_or(|wall| wall.at(now).duration_until(real).abs().as_secs() > 60) {
            self.wall = Some(WallClock::reading(real, now));
            step.clock = Some(format!("{real:.0}"));
        }
        if panes_view.view != self.view {
            self.view.clone_from(&panes_view.view);
            step.view = Some(panes_view.view.clone().unwrap_or_default());
        }
        if panes_view.on_battery != self.on_battery {
            self.on_battery = panes_view.on_battery;
            step.on_battery = panes_view.on_battery;
        }
        let old = self.memory;
        let new = panes_view.memory;
        let drift = old.available.unwrap_or(0).abs_diff(new.available.unwrap_or(0));
        if old.pressure != new.pressure || drift > new.total.unwrap_or(0) / 32 {
            self.memory = new;
            step.total_memory = new.total.map(Bytes);
            step.available_memory = new.available.map(Bytes);
            step.pressure = Some(new.pressure);
        }
    }

    fn note_panes(&mut self, panes_view: &PanesView, step: &mut Step) {
        let mut before = std::mem::take(&mut self.panes);
        for pane in &panes_view.panes {
            let new = || (Patch::of(pane.id.clone()), pane.quiet_since);
            let (mut known, quiet_since) = before.remove(&pane.id).unwrap_or_else(new);
            let mut facts = facts(pane, &known);
            if known.memory.is_some_and(|Bytes(old)| old.abs_diff(pane.memory) <= old / 8) {
                facts.memory = None;
            }
            let mut news = known.update(facts);
            let is_idle = pane.state == State::Awake && pane.idle_since.is_some();
            news.output = (is_idle && pane.quiet_since != quiet_since).then_some(true);
            if news != Patch::of(pane.id.clone()) {
                step.panes.push(news);
            }
            self.panes.insert(pane.id.clone(), (known, pane.quiet_since));
        }
        step.panes
            .extend(before.into_keys().map(|id| Patch { closed: Some(true), ..Patch::of(id) }));
    }
}

/// A pane as it would be had it never slept.
fn facts(pane: &Pane, known: &Patch) -> Patch {
    let details = &pane.details;
    let or_cleared = |text: &Option<String>, last: &Option<String>| {
        text.clone().or_else(|| last.as_ref().map(|_| String::new()))
    };
    let awake = pane.state == State::Awake;
    let is_busy = |refusal: &Refusal| {
        !refusal.yields_to_the_person() && !matches!(refusal, Refusal::Working | Refusal::Blocked)
    };
    Patch {
        tab: Some(pane.tab.clone()),
        tab_label: Some(pane.tab_label.clone()),
        workspace: Some(pane.workspace.clone()),
        workspace_label: Some(pane.workspace_label.clone()),
        directory: Some(pane.directory.clone()),
        agent: Some(pane.agent.clone()),
        name: pane.name.clone(),
        title: or_cleared(&details.title, &known.title),
        branch: or_cleared(&details.branch, &known.branch),
        permission_mode: or_cleared(&details.permission_mode, &known.permission_mode),
        model: or_cleared(&details.model, &known.model),
        last_turn: details.last_turn,
        marks: (known.marks.is_some() || !pane.marks.is_empty()).then(|| pane.marks.clone()),
        activity: Some(if awake { pane.activity } else { Activity::Idle }),
        unread: Some(pane.unread),
        pinned: Some(pane.pinned),
        memory: Some(Bytes(pane.memory)),
        busy: Some(awake && pane.refusals.iter().any(is_busy)),
        asleep: Some(matches!(pane.state, State::Asleep | State::Failed)),
        ..Patch::of(pane.id.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn panes_view() -> PanesView {
        let screen = Some("a secret on the screen".to_owned());
        let pane = Pane { id: "p".into(), memory: 500_000_000, screen, ..Pane::default() };
        PanesView { panes: vec![pane], ..PanesView::default() }
    }

    #[test]
    fn only_changes_are_written_and_never_screen_text() {
        let folder = tempfile::tempdir().unwrap();
        let mut panes_view = panes_view();
        let mut history = History::new(folder.path());
        history.record(&panes_view, Moment(0));
        panes_view.panes[0].memory += 1_000_000;
        history.record(&panes_view, Moment(1000));
        panes_view.panes[0].unread = true;
        history.record(&panes_view, Moment(2000));

        let text = fs::read_to_string(folder.path().join(FILES[1])).unwrap();
        assert!(!text.contains("secret"));
        assert!(text.ends_with("\n{\"at\":\"2000ms\",\"panes\":[{\"id\":\"p\",\"unread\":true}]}"));
        assert_eq!(History::read(folder.path()).unwrap().len(), 2);
    }

    #[test]
    fn the_history_stays_bounded_and_starts_with_a_whole_step() {
        let folder = tempfile::tempdir().unwrap();
        let mut panes_view = panes_view();
        let mut history = History::new(folder.path());
        for n in 0..100 {
            panes_view.panes[0].directory = n.to_string().repeat(50_000);
            history.record(&panes_view, Moment(n));
        }
        let files = fs::read_dir(folder.path()).unwrap();
        let size: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(size < 2 * FILE_SIZE + 200_000, "{size}");
        assert_eq!(History::read(folder.path()).unwrap()[0].format, Some(FORMAT));
    }

    #[test]
    fn the_history_of_each_release_opens_whole() {
        for release in ["0.1.0", "0.2.0"] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen").join(release);
            let text = fs::read_to_string(folder.join(FILES[1])).unwrap();
            let steps = History::read(&folder).unwrap();
            let written: Vec<_> =
                steps.iter().map(|step| serde_json::to_string(step).unwrap()).collect();
            assert_eq!(written, text.trim().lines().collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_torn_line_costs_only_itself_and_a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILES[1]), "{\"at\":\"1").unwrap();
        History::new(folder.path()).record(&panes_view(), Moment(0));
        assert_eq!(History::read(folder.path()).unwrap().len(), 1);

        fs::write(folder.path().join(FILES[0]), "{\"format\":2,\"new\":1}").unwrap();
        assert!(History::read(folder.path()).unwrap_err().to_string().contains("newer"));
    }
}
