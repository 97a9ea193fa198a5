//! Orders of events that the simulation's models are too coarse to produce.

use std::time::Duration;

use hibernate_agents::Launch;
use hibernate_process::ProcessId;
use hibernate_protocol::Moment;
use jiff::Timestamp;

use super::*;
use crate::record::{Mail, Note, Place};

const PROCESS: ProcessId = ProcessId { pid: 7, started: 1 };

fn asleep() -> Life {
    let (pane, tab, workspace, terminal) = Default::default();
    let place = Place { pane, tab, workspace, terminal, server: PROCESS, shell: PROCESS };
    let launch = Launch::plain("/".into(), vec!["claude".into()]);
    let record =
        Record::new("id".into(), "claude".into(), "s".into(), launch, place, Phase::Asleep);
    Life::new(Record { rest: Some(Rest::since(Timestamp::UNIX_EPOCH)), ..record }, Moment(0))
}

/// Steps until it is done or has an effect other than a save.
fn look(life: &mut Life, seconds: u64, front: Front, stage: Stage) -> Option<Effect> {
    let (place, span) = (life.record().place.clone(), Duration::from_secs(60));
    let facts = Facts {
        now: Moment(seconds * 1000),
        clock: Timestamp::UNIX_EPOCH,
        timeouts: Timeouts { exit: span, start: span, keep_closed_tabs: span },
        note: Some(Note::whole(PROCESS, 0, stage, Mail::default())),
        note_is_open: matches!(front, Front::Sleeper),
        pane: Whereabouts::Here(Box::new(Sight {
            place,
            front,
            sleeper: None,
            herdr_resume: HerdrResume::No,
        })),
        alive: false,
        survivors: Vec::new(),
        superseded: false,
    };
    loop {
        match life.step(&facts) {
            Some(Effect::Save) => life.saved(Ok(()), facts.now),
            other => return other,
        }
    }
}

#[test]
fn a_sleeper_that_is_seen_on_its_way_out_is_not_started_again() {
    let mut life = asleep();
    assert_eq!(look(&mut life, 0, Front::Sleeper, Stage::Left), None);
    assert_eq!(look(&mut life, 1, Front::Shell, Stage::Left), None);
    assert_eq!(life.record().phase, Phase::Left);
}

#[test]
fn the_sleepers_line_is_typed_once_and_a_pane_that_ignores_it_is_given_up() {
    let mut life = asleep();
    let start = Effect::StartSleeper { wary: true };
    assert_eq!(look(&mut life, 0, Front::Shell, Stage::Holding), Some(start));
    life.typed(Typing::Done, Moment(0));
    for seconds in 1..40 {
        assert_eq!(look(&mut life, seconds, Front::Shell, Stage::Holding), None);
    }
    assert!(matches!(life.record().phase, Phase::Detached { expires: None, .. }));
}
