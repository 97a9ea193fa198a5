//! Single stories in the simulated machine, with no random faults.

use hibernate_core::Command;
use hibernate_core::record::{Phase, Record};
use hibernate_protocol::advice::Intent;
use hibernate_protocol::control::Selection;
use hibernate_protocol::panes_view::State;

use crate::agent::{Habits, KNOWN, PLAIN};
use crate::pane::tab_id;
use crate::run::Run;
use crate::world::World;

const TAB: u32 = 100;
const DAY: u64 = 24 * 3600 * 1000;

impl Run {
    /// One tab, with an idle agent of each of these kinds.
    fn with(kinds: &[&str]) -> Self {
        let mut world = World::new(0);
        for (number, kind) in kinds.iter().enumerate() {
            let at = world.open_pane(TAB);
            world.start_by_hand(at, (*kind).into(), format!("session-{number}").into(), true);
        }
        let mut run = Self::new(world);
        run.wait(1000);
        for at in 0..kinds.len() {
            run.machine.world().prompt(at);
        }
        run.wait(10_000);
        run
    }

    fn order(&mut self, command: Command) {
        self.machine.world().order(command);
        self.wait(15_000);
    }

    fn sleep(&mut self) {
        self.order(Command::Sleep(Selection::All));
    }

    fn wake_with(&mut self, habits: Habits) {
        self.machine.world().next_habits = Some(habits);
        self.order(Command::Wake(Selection::All));
    }

    /// The records, once it is sure that no promise was broken.
    fn records(&self) -> Vec<Record> {
        let world = self.machine.world();
        assert_eq!(world.promises.broken, None);
        world.store().peek().unwrap()
    }

    /// Lets the disk take this many more changes.
    fn fill_disk_after(&self, changes: u32) {
        let mut world = self.machine.world();
        world.disk.fail_after(Some(changes));
        world.promises.disk_filled(true);
    }

    /// Ends the faults, and asserts that every conversation comes back.
    fn assert_recovers(&mut self) {
        self.calm();
        assert!(self.records().iter().any(|record| record.phase.has_agent()));
    }

    fn phase(&self) -> Phase {
        self.records().remove(0).phase
    }
}

#[test]
fn a_resume_that_fails_slowly_keeps_its_record_with_or_without_a_relay() {
    for relay in [true, false] {
        let mut run = Run::with(&[PLAIN]);
        run.configure(|settings| settings.host.relay = relay);
        run.sleep();
        run.wake_with(Habits { start_ms: 9000, fails_to_start: true, ..Habits::default() });
        assert!(matches!(run.phase(), Phase::Failed { .. }), "{:?}", run.phase());
    }
}

#[test]
fn a_failed_resume_stores_no_screen_if_screens_are_not_to_be_saved() {
    let error_with = |screens| {
        let mut run = Run::with(&[KNOWN]);
        run.configure(|settings| settings.save.screens = screens);
        run.sleep();
        run.wake_with(Habits { start_ms: 500, fails_to_start: true, ..Habits::default() });
        let Phase::Failed { error } = run.phase() else { panic!("{:?}", run.phase()) };
        error
    };
    assert_eq!(error_with(true), "x");
    assert_ne!(error_with(false), "x");
}

#[test]
fn a_parked_tab_comes_back_whole_when_its_panes_swap_ids() {
    let mut run = Run::with(&[KNOWN, KNOWN]);
    run.order(Command::Park(tab_id(TAB).to_string()));
    assert!(run.records().iter().all(|record| !record.phase.has_pane()));
    // p1 is taken, so the first agent moves to p2, which was the second's.
    run.machine.world().open_pane(TAB + 1);
    run.order(Command::Restore(run.records()[0].id.to_string()));
    let records = run.records();
    assert!(records.iter().all(|record| matches!(record.phase, Phase::Awake { .. })));
    assert_ne!(records[0].place.pane, records[1].place.pane);
}

#[test]
fn with_a_broken_config_only_the_person_can_stop_an_agent() {
    let mut run = Run::with(&[KNOWN]);
    run.configure(|settings| settings.off = Some("config.toml has a mistake".into()));
    let pane = run.machine.world().panes[0].id();
    run.machine.world().advise(Intent::Stop { pane, manual: false, reason: String::new() });
    run.wait(15_000);
    assert!(matches!(run.phase(), Phase::Awake { .. }));
    run.sleep();
    assert_eq!(run.phase(), Phase::Asleep);
}

#[test]
fn a_tab_that_comes_into_view_before_the_signal_is_not_stopped() {
    let mut run = Run::with(&[KNOWN]);
    let pane = run.machine.world().panes[0].id();
    run.machine.world().advise(Intent::Stop { pane, manual: false, reason: String::new() });
    run.machine.world().focus_after_snapshot = Some(TAB);
    run.wait(15_000);
    assert!(matches!(run.phase(), Phase::Awake { .. }));
    assert_eq!(run.machine.world().promises.stops, 0);
}

#[test]
fn text_typed_just_after_a_wake_keeps_an_agent_with_no_composer_awake() {
    let mut run = Run::with(&[PLAIN]);
    run.sleep();
    run.machine.world().write(0, "unsent");
    run.wait(60_000);
    run.sleep();
    assert!(matches!(run.phase(), Phase::Awake { .. }));
    assert_eq!(run.machine.world().panes[0].agent.as_ref().unwrap().composer, "unsent");
}

#[test]
fn a_sleeper_that_was_left_is_not_started_again_until_someone_asks() {
    let mut run = Run::with(&[KNOWN]);
    run.sleep();
    run.machine.world().write(0, "\x03");
    run.wait(600_000);
    assert_eq!((run.phase(), run.machine.world().promises.lines_typed), (Phase::Left, 0));
    run.order(Command::Wake(Selection::All));
    assert!(matches!(run.phase(), Phase::Awake { .. }));
    assert_eq!(run.machine.world().promises.lines_typed, 1);
}

#[test]
fn a_question_in_a_start_up_file_is_waited_for_however_long_it_takes() {
    let mut run = Run::with(&[KNOWN]);
    run.machine.world().restart_herdr();
    run.machine.world().panes[0].shell.is_asking = true;
    run.wait(600_000);
    assert_eq!((run.phase(), run.machine.world().promises.lines_typed), (Phase::Asleep, 0));
    run.machine.world().panes[0].shell.is_asking = false;
    run.wait(5000);
    assert!(run.machine.world().panes[0].sleeper.is_some());
}

#[test]
fn keys_typed_during_a_turn_count_for_a_daemon_that_first_sees_the_agent_in_that_turn() {
    let mut run = Run::with(&[PLAIN]);
    run.machine.world().prompt(0);
    run.wait(400);
    run.machine.world().write(0, "unsent");
    run.machine.world().hand_off();
    run.wait(60_000);
    run.sleep();
    assert_eq!(run.machine.world().promises.stops, 0);
}

#[test]
fn an_agent_that_the_person_quit_stays_quit_after_a_restart() {
    let mut run = Run::with(&[KNOWN, KNOWN]);
    run.machine.world().end_agent(0, 0);
    run.wait(5000);
    run.machine.world().restart_herdr();
    run.wait(DAY);
    let has_sleeper = |at: usize| run.machine.world().panes[at].sleeper.is_some();
    assert_eq!((run.records().len(), has_sleeper(0), has_sleeper(1)), (1, false, true));
}

#[test]
fn a_failed_resume_is_not_tried_again_until_someone_asks() {
    let mut run = Run::with(&[KNOWN]);
    run.sleep();
    run.wake_with(Habits { start_ms: 500, fails_to_start: true, ..Habits::default() });
    run.wait(DAY);
    assert_eq!(run.machine.world().promises.resumes, 1);
    run.wake_with(Habits::default());
    assert!(matches!(run.phase(), Phase::Awake { .. }));
}

#[test]
fn an_agent_that_herdr_leaves_working_sleeps_only_if_its_own_log_shows_the_end() {
    for logs_work in [false, true] {
        let mut run = Run::with(&[KNOWN]);
        if let Some(agent) = &mut run.machine.world().panes[0].agent {
            agent.is_listed_as_working = true;
            agent.logs_work = logs_work;
        }
        run.wait(120_000);
        run.sleep();
        assert_eq!(run.phase().has_agent(), !logs_work);
    }
}

#[test]
fn no_guest_can_stop_an_agent_that_is_busy_pinned_or_in_view() {
    let reasons: [fn(&mut World); 3] = [
        |world| world.panes[0].agent.as_mut().unwrap().has_job = true,
        |world| world.order(Command::Pin(Selection::All, true, None)),
        |world| world.focus(0),
    ];
    for give_reason in reasons {
        let mut run = Run::with(&[KNOWN]);
        give_reason(&mut run.machine.world());
        let pane = run.machine.world().panes[0].id();
        for _ in 0..100 {
            run.wait(60_000);
            let stop = Intent::Stop { pane: pane.clone(), manual: false, reason: String::new() };
            run.machine.world().advise(stop);
        }
        assert_eq!((run.records().len(), run.machine.world().promises.stops), (1, 0));
    }
}

#[test]
fn a_relayed_agent_with_no_composer_is_killed_if_it_will_not_exit() {
    let mut run = Run::with(&[PLAIN]);
    run.sleep();
    run.wake_with(Habits { exit_ms: None, ..Habits::default() });
    run.machine.world().prompt(0);
    run.wait(10_000);
    run.sleep();
    assert_eq!(run.phase(), Phase::Asleep);
}

#[test]
fn a_jump_of_the_clock_does_not_make_a_prompt_look_old() {
    let mut run = Run::with(&[KNOWN]);
    run.machine.world().prompt(0);
    run.machine.world().skew += 3600;
    run.sleep();
    assert_eq!((run.records().len(), run.machine.world().promises.prompts), (1, 2));
}

#[test]
fn a_sleeper_stays_asleep_while_herdr_drops_its_row() {
    let mut run = Run::with(&[KNOWN]);
    run.machine.world().order(Command::Sleep(Selection::All));
    while run.view.panes[0].state != State::Asleep {
        run.wait(100);
    }
    run.machine.world().panes[0].sleeper.as_mut().unwrap().kind = None;
    run.machine.world().has_news = true;
    run.wait(500);
    assert_eq!(run.view.panes[0].state, State::Asleep);
}

/// More changes to the disk than a stop or a wake makes.
const DISK_CHANGES: u32 = 24;

#[test]
fn a_wake_by_exec_survives_a_disk_that_fills_at_any_write() {
    for changes in 0..DISK_CHANGES {
        let mut run = Run::with(&[KNOWN]);
        run.configure(|settings| settings.host.relay = false);
        run.sleep();
        run.machine.world().prompt(0);
        run.wait(400);
        run.fill_disk_after(changes);
        run.wait(10_000);
        run.assert_recovers();
    }
}

#[test]
fn a_first_stop_survives_a_disk_that_fills_at_any_write_and_so_do_the_next_two() {
    for changes in 0..DISK_CHANGES {
        let mut run = Run::with(&[KNOWN]);
        run.fill_disk_after(changes);
        run.machine.world().order(Command::Sleep(Selection::All));
        for _ in 0..200 {
            run.wait(10);
            if run.machine.world().panes[0].handover.is_some() {
                run.machine.world().prompt(0);
                break;
            }
        }
        run.wait(15_000);
        for _ in 0..2 {
            run.assert_recovers();
            run.sleep();
            assert_eq!(run.phase(), Phase::Asleep, "{changes}");
        }
    }
}

#[test]
fn a_stop_that_is_ordered_while_a_relay_holds_input_loses_none() {
    for delay in (0..3000).step_by(100) {
        let mut run = Run::with(&[KNOWN]);
        run.sleep();
        run.machine.world().next_habits = Some(Habits { start_ms: 1000, ..Habits::default() });
        run.machine.world().prompt(0);
        run.wait(400);
        run.machine.world().type_draft(0);
        run.wait(delay);
        run.sleep();
        run.assert_recovers();
        assert_eq!(run.machine.world().promises.prompts, 2, "{delay}");
    }
}

#[test]
fn a_restart_on_a_full_disk_loses_no_sleeper() {
    for changes in 0..DISK_CHANGES {
        let mut run = Run::with(&[KNOWN]);
        run.sleep();
        run.fill_disk_after(changes);
        run.machine.world().restart_herdr();
        run.wait(40_000);
        run.assert_recovers();
    }
}

#[test]
fn a_conversation_that_was_also_started_in_another_pane_is_not_started_again() {
    let mut run = Run::with(&[KNOWN]);
    run.sleep();
    let other = run.machine.world().open_pane(TAB + 1);
    run.machine.world().start_by_hand(other, KNOWN.into(), "session-0".into(), true);
    run.machine.world().prompt(0);
    run.wait(15_000);
    assert_eq!((run.records().len(), run.machine.world().promises.resumes), (2, 0));
    run.machine.world().end_agent(other, 0);
    run.assert_recovers();
    assert_eq!(run.machine.world().promises.prompts, 2);
}

#[test]
fn a_prompt_that_wakes_a_sleeper_as_its_tab_is_closed_stays_with_the_conversation() {
    let mut run = Run::with(&[KNOWN]);
    run.sleep();
    run.machine.world().next_habits = Some(Habits { start_ms: 5000, ..Habits::default() });
    run.machine.world().prompt(0);
    run.wait(400);
    run.machine.world().close_pane(0);
    run.wait(15_000);
    assert!(!run.phase().has_pane());
    run.assert_recovers();
    assert_eq!(run.machine.world().promises.prompts, 2);
}
