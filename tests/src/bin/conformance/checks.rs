//! The checks. Each goes on from where the one before left the agent, and panics at a loss.

use hibernate_protocol::control::Match;
use hibernate_tests::process::Signal;

use crate::run::{Run, passed};

/// It returns its cell of the table.
type Check = fn(&mut Run) -> &'static str;

pub const CHECKS: [(&str, Check); 11] = [
    ("cycle", cycle),
    ("no turn", no_turn),
    ("search", search),
    ("prompt", prompt),
    ("flags", flags),
    ("MCP server", mcp_server),
    ("draft", draft),
    ("typed in a turn", typed_in_a_turn),
    ("background", background),
    ("narrowed mode", narrowed_mode),
    ("new conversation", new_conversation),
];

const FIRST: &str = "first words";
const YES: &str = "yes";

/// After a sleep and a wake, the model gets the earlier turn.
fn cycle(run: &mut Run) -> &'static str {
    let fresh = run.wait_until_idle();
    run.record("fresh", &fresh);
    run.say(FIRST);
    let seen = run.wait_until_stoppable();
    run.record("after a turn", &seen);
    run.cycle();
    assert!(run.say("second words").contains(FIRST), "the conversation is lost");
    YES
}

/// The agent sleeps again with no turn between. It is left asleep,
/// for the next check to see that it remembers.
fn no_turn(run: &mut Run) -> &'static str {
    run.cycle();
    run.sleep();
    YES
}

/// `search` finds the first prompt, and no reply.
fn search(run: &mut Run) -> &'static str {
    let found = run.env.hibernate(&["search", "first", "--json"]);
    assert_eq!(found.stderr, "", "its conversation was not read");
    assert_eq!(found.parse::<Vec<Match>>()[0].lines, [FIRST]);
    run.env.hibernate(&["search", "REPLY"]).exits(1);
    YES
}

/// A prompt to the sleeper arrives once, with all earlier turns.
fn prompt(run: &mut Run) -> &'static str {
    const PROMPT: &str = "words for the sleeper";
    run.pane.prompt(PROMPT);
    let turn = run.env.wait_for("the prompt to arrive", || run.turn_with(PROMPT));
    run.wait_for_reply(&turn);
    let heard = run.say("later words");
    assert!(heard.contains(FIRST) && heard.contains("second words"), "turns are lost: {heard}");
    assert_eq!(heard.matches(PROMPT).count(), 1, "{heard}");
    YES
}

/// The flags and the model are the same after three wakes.
fn flags(run: &mut Run) -> &'static str {
    let command = run.wait_until_stoppable().resume_command.unwrap_or_default();
    assert!(command.contains(&run.setup.flags), "after three wakes it is {command}");
    let turns = run.env.model().turns();
    assert_eq!(turns.first().map(|turn| &turn.model), turns.last().map(|turn| &turn.model));
    YES
}

/// The agent sleeps with an idle server, which ends with it.
fn mcp_server(run: &mut Run) -> &'static str {
    run.env.wait_until("its MCP server to run", || !run.running("mcp.sh").is_empty());
    run.sleep();
    run.env.wait_until("its MCP server to end", || run.running("mcp.sh").is_empty());
    run.wake();
    YES
}

/// Two lines, of which one wraps, come back unsent.
fn draft(run: &mut Run) -> &'static str {
    let long: Vec<_> = (0..20).map(|number| format!("item{number}")).collect();
    let draft = format!("a draft\n{}", long.join(" "));
    run.paste("a draft");
    run.paste(&format!("\n{}", long.join(" ")));
    let is_read =
        run.explain().and_then(|seen| seen.composer).is_some_and(|it| it.contains("draft"));
    if is_read {
        let seen = run.wait_until_stoppable();
        run.record("a draft", &seen);
        run.cycle();
    } else {
        run.env.hibernate(&["sleep", &run.pane.id]).exits(1);
    }
    assert_eq!(run.turn_with("a draft"), None, "the draft was sent");
    let turn = run.submit("a draft");
    assert!(turn.prompts.iter().any(|prompt| prompt.contains(&draft)), "{turn:?}");
    run.wait_for_reply(&turn);
    if is_read { YES } else { "stays awake" }
}

/// The agent is not stopped in a turn, and text that was typed then comes back.
fn typed_in_a_turn(run: &mut Run) -> &'static str {
    run.paste("HOLD");
    let turn = run.submit("HOLD");
    run.wait_until("its turn to show", |seen| !passed(seen, "idle"));
    run.paste("typed ahead");
    let seen = run.wait_until("its turn to show", |seen| !passed(seen, "idle"));
    run.record("in a turn", &seen);
    run.env.hibernate(&["sleep", &run.pane.id]).exits(1);
    run.env.model().release();
    run.wait_for_reply(&turn);
    run.cycle();
    run.wait_for_reply(&run.submit("typed ahead"));
    YES
}

/// A background job is never ended.
fn background(run: &mut Run) -> &'static str {
    let call = run.setup.background.replace("{command}", "/bin/sleep 7002");
    run.paste(&format!("CALL {call}"));
    let turn = run.submit("7002");
    let job = run
        .env
        .wait_for("the job", || run.running("7002").into_iter().find(|job| job.argv().len() == 2));
    run.pane.wait_for_text(&format!("REPLY-{}", turn.prompts.len()));
    let seen = run.wait_until("a verdict on the job", |seen| {
        !passed(seen, "no hidden work")
            || passed(seen, "idle") && !run.pane.job().tree().contains(&job)
    });
    let cell = if passed(&seen, "no hidden work") {
        run.cycle();
        "job runs on"
    } else {
        assert!(run.pane.job().tree().contains(&job), "only its screen would show the job");
        run.record("background work", &seen);
        run.env.hibernate(&["sleep", &run.pane.id]).exits(1);
        "waits for it"
    };
    assert!(job.is_alive(), "the job was ended");
    job.signal(Signal::TERM);
    run.cycle();
    cell
}

/// A permission that was taken back stays so.
fn narrowed_mode(run: &mut Run) -> &'static str {
    let Some(narrow) = &run.setup.narrow else { return "has none" };
    let is_narrow = |run: &Run| {
        let screen = run.pane.screen();
        screen.trim_end().lines().rev().take(7).any(|line| line.contains(&narrow.shows))
    };
    let give_command = |run: &Run| {
        narrow.command.iter().for_each(|command| enter(run, command));
        narrow.menu.iter().for_each(|title| drop(run.pane.wait_for_text(title)));
    };
    assert!(!narrow.choices.is_empty() || !is_narrow(run), "it started narrow");
    give_command(run);
    let choice = narrow.choices.iter().find(|choice| run.pane.screen().contains(*choice));
    let is_reached = |screen: String| match choice {
        Some(choice) => screen.lines().any(|line| line.starts_with('›') && line.contains(choice)),
        None => screen.contains(&narrow.shows),
    };
    if let Some(key) = &narrow.key {
        run.env.wait_until("the narrow mode to come round", || {
            let before = run.pane.screen();
            is_reached(before.clone()) || {
                run.pane.send(key);
                run.wait_until("the key to act", |_| run.pane.screen() != before);
                false
            }
        });
    }
    if choice.is_some() {
        run.pane.press("enter");
    }
    let wait_until_narrow = |run: &Run, what| {
        run.wait_until_at_rest();
        if let Some(choice) = choice {
            give_command(run);
            run.pane.wait_for_text(&format!("{choice} (current)"));
            run.pane.press("esc");
        } else {
            run.env.wait_until(what, || is_narrow(run));
        }
    };
    wait_until_narrow(run, "the mode to change");
    // Where the screen is not recognised, the mode is known from the next turn on.
    if !passed(&run.wait_until_at_rest(), "idle") {
        run.env.hibernate(&["sleep", &run.pane.id]).exits(1);
        run.say("narrow words");
    }
    let seen = run.wait_until_stoppable();
    run.record("a narrowed mode", &seen);
    run.cycle();
    wait_until_narrow(run, "it to be in the narrow mode again");
    YES
}

/// The agent wakes in the new conversation, and not in the old.
fn new_conversation(run: &mut Run) -> &'static str {
    let old = run.wait_until_stoppable().session_id;
    run.setup.new.iter().for_each(|line| enter(run, line));
    let empty = run.wait_until("it to leave its conversation", |seen| {
        seen.session_id != old && passed(seen, "idle")
    });
    run.record("a new conversation", &empty);
    if empty.resume_command.is_some() {
        run.cycle();
    }
    run.say("new words");
    let seen = run.wait_until_stoppable();
    run.record("a turn in the new one", &seen);
    run.cycle();
    let heard = run.say("last words");
    assert!(heard.contains("new words") && !heard.contains(FIRST), "it woke in another: {heard}");
    YES
}

/// Enters a command. A line that is none is text to wait for, and then to confirm.
fn enter(run: &Run, line: &str) {
    if line.starts_with('/') {
        run.pane.paste(line);
        run.wait_until("the command to show", |_| run.pane.screen().contains(line));
    } else {
        run.pane.wait_for_text(line);
    }
    run.pane.press("enter");
}
