//! The conformance suite on the screens and files that its live runs recorded.

mod mutation;
mod replay;

use std::collections::BTreeSet;

use hibernate_process::Table;
use hibernate_protocol::SessionId;
use hibernate_tests::recording::{self, arguments};
use replay::{Replay, bundled_agents};
use serde_json::json;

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
        assert!(
            bundled_agents().read_screen(&kind.into(), &screen.join("\n")).is_loading,
            "{kind}"
        );
    }
}

#[test]
fn hermes_stays_awake_while_its_shell_tool_is_not_as_this_process_started_it() {
    let snapshots = recording::load("hermes").unwrap();
    let snapshot = snapshots.iter().find(|it| it.name == "after a turn").unwrap();
    let replay = Replay::start(snapshot, &snapshot.command[1..]);
    let now = jiff::Timestamp::now().as_second();
    for (time, arguments, expected) in [
        (now - 3600, r#"{"command": "export EARLIER=1"}"#, None),
        (now, r#"{"command": "cut short"#, None),
        (now, r#"{"command": "cd ../bin"}"#, Some("background-work")),
        (now, r#"{"command": "cd ../project"}"#, None),
    ] {
        let calls = json!([{ "function": { "name": "terminal", "arguments": arguments } }]);
        let row = (&snapshot.session, calls.to_string(), time);
        let insert = "INSERT INTO messages VALUES (NULL, ?, ?, ?)";
        replay.hermes_database().execute(insert, row).unwrap();
        let found =
            replay.inspect(&mut bundled_agents(), &Table::read().unwrap(), &snapshot.screen);
        assert_eq!(found.refusals.first().map(|it| it.code()), expected, "{arguments}");
    }
}

#[test]
fn omp_takes_no_input_before_its_conversation_and_its_servers() {
    let welcome = "│ omp │ Tips │\n╰─────┴──────╯\n\n Tip: one that\n      wraps\n\n";
    for (rest, is_loading) in [
        ("", true),
        (" first words\n REPLY-1\n Connecting to MCP servers: slow…\n", true),
        (" first words\n REPLY-1\n Connected to MCP server: a. Still connecting: slow…\n", true),
        (" first words\n REPLY-1\n Connected to MCP server: slow.\n", false),
        (" first words\n REPLY-1\n", false),
    ] {
        let screen = format!("{welcome}{rest}\n π > ⬢ mock > 🗑 project ▶─0.0%───128K─\n╰─ ");
        let seen = bundled_agents().read_screen(&"omp".into(), &screen);
        assert_eq!(seen.is_loading, is_loading, "{rest}");
    }
}
