//! The conformance suite on the screens and files that its live runs recorded.

mod mutation;
mod replay;

use std::collections::BTreeSet;

use hibernate_process::Table;
use hibernate_protocol::SessionId;
use hibernate_tests::recording::{self, arguments};
use replay::{Replay, bundled_agents};

fn replay(kind: &str) {
    let mut agents = bundled_agents();
    let snapshots = recording::load(kind).unwrap();
    assert!(snapshots.len() >= 6);
    let mut started_with = snapshots[0].command[1..].to_vec();
    for snapshot in &snapshots {
        let name = &snapshot.name;
        let replay = Replay::start(snapshot, &started_with);
        let found = replay.inspect(&mut agents, &Table::read().unwrap(), &snapshot.screen);
        let session = snapshot.session.as_ref().map(|id| replay.fill(id));
        assert_eq!(found.session.as_ref().map(SessionId::as_str), session.as_deref(), "{name}");

        let screen = agents.read_screen(&kind.into(), &snapshot.screen.join("\n"));
        assert_eq!(Some(screen.composer.describe()), snapshot.composer, "{name}");

        assert!(!(screen.is_loading && session.is_some()), "{name}");

        let command = found.launch.as_ref().map(|launch| arguments(&launch.manual_command(), kind));
        let fill = |words: &Vec<String>| words.iter().map(|word| replay.fill(word)).collect();
        let recorded = snapshot.resume_arguments.as_ref().map(fill);
        // The live agent has had its flags moved by more wakes.
        let set = |words: &Option<Vec<_>>| words.clone().map(BTreeSet::from_iter);
        // Whether it can start afresh rests on the relay's account, which is not recorded.
        if session.is_none() {
            continue;
        }
        assert_eq!(set(&command), set(&recorded), "{name}");
        started_with = command.unwrap_or(started_with);

        let is_at_work = ["in a turn", "background work"].contains(&name.as_str());
        let stays_awake = screen.working || !found.refusals.is_empty() || !found.settled;
        assert_eq!(stays_awake, is_at_work, "{name}: {:?}", found.refusals);
    }
}

macro_rules! agents {
    ($($kind:ident)*) => {
        $(mod $kind {
            #[test]
            fn its_recording_is_read_as_it_was_live() {
                super::replay(stringify!($kind));
            }

            #[test]
            fn no_change_of_wording_makes_a_stop_unsafe() {
                super::mutation::check(stringify!($kind));
            }
        })*
    };
}

agents!(claude codex copilot gemini grok hermes kilo kimi omp opencode pi qwen);

/// An agent that looked unprompted would lose its record just after a wake.
#[test]
fn a_conversation_that_has_yet_to_be_drawn_is_not_taken_for_none() {
    for kind in ["opencode", "kilo"] {
        let snapshots = recording::load(kind).unwrap();
        let snapshot = snapshots.iter().find(|it| it.session.is_some()).unwrap();
        let replay = Replay::start(snapshot, &snapshot.command[1..]);
        let mut screen = snapshot.screen.clone();
        let last_turn = screen.iter().rposition(|row| row.contains('▣')).unwrap();
        screen[..=last_turn].fill(String::new());
        let found = replay.inspect(&mut bundled_agents(), &Table::read().unwrap(), &screen);
        let codes: Vec<_> = found.refusals.iter().map(|refusal| refusal.code()).collect();
        assert_eq!(codes, ["uncertain-session"], "{kind}");
    }
}
