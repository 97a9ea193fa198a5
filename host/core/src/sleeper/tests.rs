//! The sleeper in virtual time, with an agent that is only a composer.

use std::mem;

use hibernate_agents::{Composer, InputScreen, WorkSign};
use hibernate_protocol::panes_view::Activity;
use hibernate_terminal::modes::{PASTE_OFF, PASTE_ON};
use hibernate_terminal::{Code, Key, Token};

use super::*;
use crate::link::ToDaemon;

const PROCESS: ProcessId = ProcessId { pid: 7, started: 1 };

#[derive(Default)]
struct Fake {
    record: Option<Record>,
    report: Option<SleeperReport>,
    is_disk_full: bool,
    /// The next report is written, and the disk is full before it is synced.
    fails_to_sync: bool,
    /// What the agent shows in place of its composer.
    dialog: Option<&'static str>,
    /// How many reads of the screen fall in the middle of a redraw.
    flickers: u32,
    answers: Vec<Key>,
    composer: String,
    turns: Vec<String>,
    enters_to_drop: u32,
    pastes_to_take: Option<u32>,
    is_working: bool,
    signals: u32,
    terminal: String,
    /// Each key that was not text or Enter, and reached the composer.
    keys: Vec<Key>,
    reads_secret: bool,
    activity: Option<Activity>,
    editing_mode: Option<String>,
    banner: Option<String>,
    notices: u32,
}

impl SleeperIo for Fake {
    fn clock(&self) -> jiff::Timestamp {
        jiff::Timestamp::UNIX_EPOCH
    }

    fn write_agent(&mut self, bytes: &[u8]) {
        for event in Scanner::default().feed(bytes, Moment(0)) {
            match event.token {
                Token::Key(key) if self.dialog.is_some() => self.answers.push(key),
                Token::Key(Key::ENTER) if self.enters_to_drop > 0 => self.enters_to_drop -= 1,
                Token::Key(Key::ENTER) => self.turns.push(mem::take(&mut self.composer)),
                Token::Key(key) if key.text().is_none() => self.keys.push(key),
                Token::Key(key) => self.composer.extend(key.text()),
                Token::Paste(_) if self.pastes_to_take == Some(0) => {}
                Token::Paste(text) => {
                    self.pastes_to_take = self.pastes_to_take.map(|left| left - 1);
                    self.composer += &text.replace('\t', "    ").replace("é", "e");
                }
                _ => {}
            }
        }
    }

    fn look(&mut self, _: &Record) -> Option<Sight> {
        let sight = |screen| Some(Sight { screen, is_in_view: false });
        if let Some(left) = self.flickers.checked_sub(1) {
            self.flickers = left;
            return sight(InputScreen { text: "half a frame".into(), ..InputScreen::default() });
        }
        let composer = match (self.dialog, self.composer.as_str()) {
            (Some(_), _) => Composer::Absent,
            (None, "") => Composer::Empty,
            (None, text) => Composer::Draft(text.into()),
        };
        let text = self
            .dialog
            .map_or(format!("{:?} {:?} > {}", self.keys, self.turns, self.composer), Into::into);
        let asks = text.ends_with('?');
        let working = self.is_working;
        sight(InputScreen {
            composer,
            editing_mode: self.editing_mode.clone(),
            text,
            asks,
            working,
            longest_paste: Some(100),
            ..InputScreen::default()
        })
    }

    fn read_report(&mut self, _: &RecordId) -> Option<SleeperReport> {
        self.report.clone()
    }

    fn save_report(&mut self, _: &RecordId, report: &SleeperReport, _: bool) -> Result<(), String> {
        if self.is_disk_full {
            return Err("no space".into());
        }
        self.report = Some(report.clone());
        if mem::take(&mut self.fails_to_sync) {
            self.is_disk_full = true;
            return Err("no space".into());
        }
        Ok(())
    }

    fn terminate(
        &mut self,
        _: ProcessId,
        _: &[ProcessId],
        _: hibernate_process::Signal,
    ) -> Result<(), String> {
        self.signals += 1;
        Ok(())
    }

    fn read_record(&mut self, _: &RecordId) -> Option<Record> {
        self.record.clone()
    }

    fn spawn(&mut self, _: &Record) -> Result<ProcessId, String> {
        Ok(PROCESS)
    }

    fn write_terminal(&mut self, bytes: &[u8]) {
        self.terminal += str::from_utf8(bytes).unwrap();
    }

    fn send(&mut self, _: ToDaemon) {}
    fn draw(&mut self, page: Page) {
        if let Page::Banner { text, .. } = page {
            self.banner = text.map(Into::into);
        }
    }
    fn read_activity(&mut self, _: &Record) -> Option<Activity> {
        self.activity
    }
    fn work_sign(&mut self, _: &Record) -> WorkSign {
        WorkSign { title: Some("⠋".into()), ..WorkSign::default() }
    }
    fn report_work(&mut self, _: &Record, _: bool) {}
    fn notify(&mut self, _: &str) {
        self.notices += 1;
    }
    fn reads_secret(&mut self) -> bool {
        self.reads_secret
    }
    fn take_terminal(&mut self, _: &Record, _: bool) {}
    fn lock(&mut self, _: Option<&RecordId>) -> Result<(), String> {
        Ok(())
    }
    fn missing_secrets(&mut self, _: &Record) -> Vec<String> {
        Vec::new()
    }
    fn claim(&mut self, _: &Record) -> Result<(), String> {
        Ok(())
    }
    fn prepare(&mut self, _: &Record) -> Result<(), String> {
        Ok(())
    }
    fn has_unread_input(&mut self) -> bool {
        false
    }
}

struct Run {
    sleeper: Sleeper<Fake>,
    now: Moment,
}

impl Run {
    fn new(change: impl FnOnce(&mut Record, &mut Fake)) -> Self {
        let mut record = Record::example(Phase::Asleep);
        let mut fake = Fake::default();
        change(&mut record, &mut fake);
        fake.record = Some(record.clone());
        let mut sleeper = Sleeper::new(fake, PROCESS, record, None, Moment(0));
        sleeper.handle_welcome();
        Self { sleeper, now: Moment(0) }
    }

    fn agent(&mut self) -> &mut Fake {
        &mut self.sleeper.io
    }

    fn wait(&mut self, milliseconds: u64) -> &mut Self {
        let end = self.now + Duration::from_millis(milliseconds);
        self.sleeper.tick(self.now);
        while let Some(at) = self.sleeper.deadline().filter(|&at| at <= end) {
            self.now = at;
            self.sleeper.tick(at);
        }
        self.now = end;
        self
    }

    fn send(&mut self, bytes: &str) -> &mut Self {
        self.sleeper.handle_input(bytes.as_bytes(), self.now);
        self.wait(0)
    }

    fn prompt(&mut self, text: &str) -> &mut Self {
        self.send(&format!("\x1b[200~{text}\x1b[201~")).wait(300).send("\r")
    }

    fn draws(&mut self) -> &mut Self {
        self.sleeper.handle_output(b"\x1b[?2004hx", self.now);
        self
    }

    fn title(&mut self) -> &str {
        let last = self.agent().terminal.rsplit("\x1b]2;").next().unwrap();
        last.split('\x07').next().unwrap()
    }

    fn is_open(&self) -> bool {
        matches!(self.sleeper.state, State::Relaying { .. })
    }

    fn stop(&mut self) -> Result<(), StopError> {
        self.sleeper.handle_stop(&"id".into(), PROCESS, &[], Duration::from_millis(20), self.now)
    }
}

#[test]
fn input_at_any_moment_of_a_start_arrives_in_order_and_apart() {
    for delay in (0..3000).step_by(70) {
        let mut run = Run::new(|_, _| {});
        run.prompt("one\té").wait(500).draws().wait(delay).prompt("two").wait(100).send("three\r");
        run.send("f").wait(80).send("our").wait(5000);
        assert_eq!(run.agent().turns, ["one    e", "two", "three"], "{delay}");
        assert_eq!(run.agent().composer, "four", "{delay}");
        assert!(run.is_open() && run.sleeper.input().is_empty());
    }
}

#[test]
fn a_prompt_waits_for_the_turn_before_it_unless_someone_types() {
    let mut run = Run::new(|_, agent| agent.is_working = true);
    run.prompt("one").prompt("two").draws().wait(20_000);
    assert_eq!(run.agent().turns, ["one"]);
    run.send("a").wait(2000);
    assert_eq!((run.agent().turns.len(), run.agent().composer.as_str()), (2, "a"));
}

#[test]
fn a_dropped_enter_is_pressed_again_whether_it_was_held_or_passed() {
    for typed_after in [0, 1000] {
        let mut run = Run::new(|_, agent| agent.enters_to_drop = 2);
        run.send("yes")
            .draws()
            .wait(typed_after)
            .send("\r")
            .wait(450)
            .prompt("and then")
            .wait(10_000);
        assert_eq!(run.agent().turns, ["yes", "and then"]);
    }
}

#[test]
fn a_dialog_gets_only_keys_that_were_typed_at_it() {
    let mut run = Run::new(|_, agent| agent.dialog = Some("Trust this folder?"));
    run.send("fix").draws();
    for key in [" ", "i", "t", "\r"] {
        run.wait(600).send(key);
    }
    run.wait(2000).prompt("go").wait(2000).send("y");
    assert_eq!(run.agent().answers, [Key::plain(Code::Char('y'))]);
    run.agent().dialog = None;
    assert_eq!(run.wait(10_000).agent().turns, ["fix it", "go"]);
}

#[test]
fn a_wake_with_no_composer_ends_at_its_deadline_with_the_input_kept() {
    let mut run = Run::new(|_, agent| agent.dialog = Some("a composer of a new kind"));
    run.prompt("go").draws().wait(59_000);
    assert!(!run.is_open());
    assert!(run.wait(2000).is_open());
    assert_eq!(run.agent().report.as_ref().unwrap().kept, ["go"]);
}

#[test]
fn a_draft_that_arrives_in_part_is_kept_whole() {
    let mut run = Run::new(|record, agent| {
        record.input.waiting.unsent = "one\ntwo\nthree".into();
        agent.pastes_to_take = Some(2);
    });
    assert!(run.send(" ").draws().wait(20_000).is_open());
    assert_eq!(run.sleeper.input().kept, ["one\ntwo\nthree"]);
}

#[test]
fn a_stop_is_refused_until_the_last_input_has_settled_and_then_holds_all_input() {
    let mut run = Run::new(|_, _| {});
    run.send(" ").draws().wait(10_000).send("\x1b[D").draws().wait(400);
    assert_eq!((run.stop(), run.agent().signals), (Err(StopError::Interrupted), 0));
    assert_eq!((run.wait(200).stop(), run.agent().signals), (Ok(()), 1));
    run.prompt("late");
    assert_eq!(run.agent().composer, "");
    run.sleeper.handle_exit(Exit::Code(0), run.now);
    assert_eq!(run.wait(0).draws().wait(2000).agent().turns, ["late"]);
}

#[test]
fn a_full_disk_costs_a_relay_no_input_and_makes_a_wake_by_exec_ask_first() {
    let mut run = Run::new(|_, agent| agent.is_disk_full = true);
    assert_eq!(run.prompt("go").draws().wait(2000).agent().turns, ["go"]);

    let mut run =
        Run::new(|record, agent| (record.options.relay, agent.is_disk_full) = (false, true));
    run.prompt("go").wait(2000).sleeper.handle_wake();
    assert_eq!(run.wait(2000).sleeper.ending(), None, "a click is no consent");
    assert_eq!(run.send("y").wait(2000).sleeper.ending(), Some(Ending::Exec));
}

#[test]
fn a_prompt_that_the_disk_lists_as_unsent_is_kept_and_not_sent_once_the_disk_is_full() {
    let mut run = Run::new(|_, _| {});
    run.prompt("go").agent().is_disk_full = true;
    assert!(run.draws().wait(2000).is_open());
    assert_eq!((run.sleeper.input().kept, run.agent().turns.len()), (vec!["go".to_owned()], 0));
}

#[test]
fn input_that_comes_behind_a_draft_on_its_way_is_on_disk() {
    let mut run = Run::new(|record, agent| {
        record.input.waiting.unsent = "draft".into();
        agent.pastes_to_take = Some(0);
    });
    run.send(" ").draws().wait(1000).prompt("go");
    assert_eq!(run.agent().report.as_ref().unwrap().input().held(), ["draftgo"]);
}

#[test]
fn the_enter_of_a_line_that_was_begun_during_the_start_is_confirmed_even_after_a_prompt() {
    let mut run = Run::new(|_, _| {});
    assert!(run.prompt("one").send("tw").draws().wait(2000).is_open());
    run.agent().enters_to_drop = 1;
    run.send("o").send("\r").prompt("three").wait(10_000);
    assert_eq!(run.agent().turns, ["one", "two", "three"]);
}

#[test]
fn keys_keep_their_order_when_the_composer_flickers_as_their_line_is_pasted() {
    for delay in (0..400).step_by(10) {
        let mut run = Run::new(|_, _| {});
        run.send("ab").draws().wait(delay).send("c").agent().flickers = 1;
        run.wait(30).send("d").wait(3000);
        assert_eq!(run.agent().composer, "abcd", "{delay}");
    }
}

#[test]
fn the_shell_gets_no_brackets_from_an_agent_that_stops_or_quits_while_input_is_held() {
    let leave: [fn(&mut Run); 2] =
        [|run| run.sleeper.return_modes(), |run| run.sleeper.handle_exit(Exit::Code(0), run.now)];
    for leave in leave {
        let mut run = Run::new(|_, agent| agent.enters_to_drop = 1);
        run.send(" ").draws().wait(1000).send("go\r").wait(500);
        run.sleeper.handle_output(PASTE_OFF.as_bytes(), run.now);
        let has_brackets = |run: &mut Run| {
            run.agent().terminal.rfind(PASTE_ON) > run.agent().terminal.rfind(PASTE_OFF)
        };
        assert!(has_brackets(&mut run));
        leave(&mut run);
        assert!(!has_brackets(&mut run));
    }
}

#[test]
fn a_prompt_that_reached_the_disk_in_a_save_that_failed_is_not_sent_either() {
    let mut run = Run::new(|_, _| {});
    run.agent().fails_to_sync = true;
    assert!(run.send("go\r").draws().wait(2000).is_open());
    assert_eq!((run.sleeper.input().kept, run.agent().turns.len()), (vec!["go".to_owned()], 0));
}

#[test]
fn a_report_that_could_not_be_saved_is_saved_once_it_can_be() {
    let mut run = Run::new(|_, _| {});
    run.prompt("go").agent().is_disk_full = true;
    run.draws().wait(2000).agent().is_disk_full = false;
    assert_eq!(run.wait(6000).agent().report.as_ref().unwrap().kept, ["go"]);
    assert_eq!(run.sleeper.deadline(), None);
}

#[test]
fn keys_that_come_right_behind_an_answer_do_not_overtake_a_held_prompt() {
    let mut run = Run::new(|_, agent| agent.dialog = Some("Trust this folder?"));
    run.prompt("one").draws().wait(2000).send("y").agent().dialog = None;
    assert_eq!(run.draws().send("two\r").wait(10_000).agent().turns, ["one", "two"]);
}

#[test]
fn keys_are_replayed_in_order_and_one_of_unknown_effect_leaves_the_line_unsent() {
    let mut run = Run::new(|_, _| {});
    run.send("\x1b[Zgo\x0b\r").draws().wait(6000);
    assert_eq!((run.agent().keys.len(), run.agent().turns.clone()), (2, vec!["go".into()]));

    for key in ["\x19", "\x1b[A", "\x1b[15~", " @src\t"] {
        let mut run = Run::new(|_, _| {});
        assert!(run.send("go").send(key).send("\r").draws().wait(6000).is_open());
        assert!(run.agent().turns.is_empty() && run.agent().composer.starts_with("go"), "{key:?}");
        assert!(run.agent().banner.as_ref().unwrap().starts_with("Not sent, as"));
        assert_eq!(run.send("\r").agent().banner, None);
    }
}

#[test]
fn typing_is_not_submitted_in_another_editing_mode_than_before_the_sleep() {
    let mut run = Run::new(|_, agent| agent.editing_mode = Some("-- insert --".into()));
    run.send("igo\r").draws().wait(6000);
    assert_eq!((run.agent().turns.len(), run.agent().composer.as_str()), (0, "igo"));
}

#[test]
fn a_screen_that_is_not_recognised_gets_the_keyboard_within_two_seconds_and_keeps_it() {
    let mut run = Run::new(|_, agent| agent.dialog = Some("a composer of a new kind"));
    run.prompt("go").draws().wait(2000).send("a").agent().dialog = Some("a new kind: a");
    run.draws().wait(50).send("b");
    assert_eq!(run.agent().answers.len(), 2);
    assert_eq!(run.agent().banner.as_deref(), Some("Held for later: go"));
}

#[test]
fn a_password_passes_and_one_that_was_typed_ahead_leaves_the_disk() {
    let mut run = Run::new(|_, agent| agent.dialog = Some("Passphrase?"));
    run.send("hunter2\r").draws().agent().reads_secret = true;
    run.wait(1100).send("hunter2\r");
    assert_eq!(run.agent().answers.len(), 8);
    assert!(run.agent().report.as_ref().unwrap().input().is_empty());
    run.agent().reads_secret = false;
    run.agent().dialog = None;
    assert!(run.wait(6000).agent().turns.is_empty());
}

#[test]
fn a_prompt_waits_for_a_question_past_the_start_timeout_and_the_person_is_told_once() {
    let mut run = Run::new(|_, agent| agent.dialog = Some("Resume from summary?"));
    assert_eq!(run.prompt("go").draws().wait(600_000).agent().notices, 1);
    run.agent().dialog = None;
    assert_eq!(run.wait(2000).agent().turns, ["go"]);
}

#[test]
fn a_dialog_that_opens_over_the_first_line_gets_none_of_it_and_the_line_is_not_submitted() {
    for typed_first in [0, 1000] {
        let mut run = Run::new(|_, _| {});
        run.send(" ").draws().wait(typed_first).send("run ").wait(400);
        run.agent().dialog = Some("Resume paused goal?");
        run.draws().send("the tests").wait(100).send("\r").wait(3000);
        assert_eq!(run.agent().answers, []);
        assert_eq!(run.sleeper.input().held(), ["run the tests"]);
        run.agent().dialog = None;
        run.wait(5000);
        assert_eq!((run.agent().turns.len(), run.agent().composer.as_str()), (0, "run the tests"));
    }
}

#[test]
fn the_title_shows_work_from_a_prompt_until_the_agent_shows_its_own() {
    let mut run = Run::new(|record, _| record.sleep.as_mut().unwrap().title = Some("✳ Fix".into()));
    assert_eq!(run.title(), "✳ Fix");
    assert_eq!(run.prompt("go").wait(20_000).title(), "⠋ Fix");
    run.sleeper.handle_output("\x1b]2;✳ Own\x07".as_bytes(), run.now);
    assert_eq!(run.draws().wait(1500).title(), "⠋ Own");
    run.sleeper.handle_output("\x1b]2;◐ Own\x07".as_bytes(), run.now);
    assert_eq!(run.wait(300).title(), "◐ Own");
    assert!(run.is_open());
}

#[test]
fn a_done_that_herdr_has_lost_is_brought_back_by_a_moment_of_work() {
    let mut run = Run::new(|record, _| record.sleep.as_mut().unwrap().unread = true);
    for (activity, title) in [
        (Activity::Done, "hibernated"),
        (Activity::Idle, "⠋ hibernated"),
        (Activity::Working, "hibernated"),
    ] {
        run.agent().activity = Some(activity);
        assert_eq!(run.wait(1000).title(), title);
    }
    assert_eq!(run.wait(10_000).sleeper.deadline(), None);
}

#[test]
fn a_list_that_a_pasted_command_opens_is_not_taken_for_a_dialog() {
    let mut run = Run::new(|_, _| {});
    run.send(" ").draws().wait(1000).send("\x1b[200~/plan\x1b[201~").agent().dialog =
        Some("a list");
    run.draws().wait(100).send("\r");
    assert_eq!(run.agent().answers, [Key::ENTER]);
}
