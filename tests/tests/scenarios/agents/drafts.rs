//! Text that was in the composer.

use hibernate_tests::{MANUAL, Pane, TestEnv};

use super::{assert_refused, cycle, manual};

const LINES: [&str; 4] =
    ["it's a \"draft\" $HOME", "\n  indented 日本語", "\n\nafter a gap", "\nthe end"];

fn is_put_back_unsent(start: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(start);
    for line in LINES {
        pane.paste(line);
        pane.wait_for_text(line);
    }
    for _ in 0..2 {
        cycle(&pane);
        pane.wait_for_text("the end");
    }
    assert_eq!(env.model().turns().len(), 1);
    pane.press("enter");
    let turn = env.wait_for("the draft to be sent", || env.model().turns().into_iter().nth(1));
    assert_eq!(turn.prompts, ["first turn", &LINES.concat()]);
}

#[test]
fn claudes_draft_is_put_back_unsent() {
    is_put_back_unsent("claude");
}

#[test]
fn codexs_draft_is_put_back_unsent() {
    is_put_back_unsent("codex --no-daemon");
}

#[test]
fn opencodes_draft_is_put_back_unsent() {
    is_put_back_unsent("opencode");
}

/// Asserts that what is in the composer keeps it awake, and then clears that.
fn assert_kept_by_it(pane: &Pane) {
    assert_refused(pane, "draft", "not all on screen");
    pane.press("ctrl+c");
    pane.wait_until_stoppable();
}

fn only_one_that_is_all_on_screen_sleeps(start: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(start);
    pane.paste(&"a collapsed paste\n".repeat(80));
    assert_kept_by_it(&pane);
    for number in 0..30 {
        pane.paste(&format!("\nscrolled {number}"));
        pane.wait_for_text(&format!("scrolled {number}"));
    }
    assert_kept_by_it(&pane);

    let parts =
        [0, 1, 2, 3].map(|number| format!(" these words wrap at the pane's edge, part {number}"));
    pane.paste("Now");
    for (number, part) in parts.iter().enumerate() {
        pane.paste(part);
        pane.wait_for_text(&format!("{number}"));
    }
    pane.paste(". Done");
    pane.wait_for_text("Done");
    cycle(&pane);
    pane.wait_for_text("Done");
    pane.press("enter");
    let turn = env.wait_for("the draft to be sent", || env.model().turns().into_iter().nth(1));
    assert_eq!(turn.prompts[1], format!("Now{}. Done", parts.concat()));
}

#[test]
fn claudes_wrapped_draft_comes_back_and_a_collapsed_or_scrolled_one_keeps_it_awake() {
    only_one_that_is_all_on_screen_sleeps("claude");
}

#[test]
fn codexs_wrapped_draft_comes_back_and_a_collapsed_or_scrolled_one_keeps_it_awake() {
    only_one_that_is_all_on_screen_sleeps("codex --no-daemon");
}

#[test]
fn opencodes_wrapped_draft_comes_back_and_a_collapsed_or_scrolled_one_keeps_it_awake() {
    only_one_that_is_all_on_screen_sleeps("opencode");
}

#[test]
fn a_stashed_draft_keeps_it_awake() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.paste("for later");
    pane.wait_for_text("for later");
    pane.press("ctrl+s");
    assert_refused(&pane, "draft", "not all on screen");
}

#[test]
fn a_suggestion_is_not_a_draft() {
    let env = TestEnv::scripted(MANUAL);
    for start in ["claude", "codex --no-daemon", "opencode"] {
        let pane = env.idle_agent(&format!("STAND_IN_SUGGESTION=suggested {start}"));
        pane.wait_for_text("suggested");
        cycle(&pane);
        assert_eq!(pane.say("only this").prompts, ["first turn", "only this"]);
    }
}

#[test]
fn with_drafts_not_saved_a_draft_keeps_it_awake() {
    let env = TestEnv::installed(&manual("[save]\ndrafts = false"));
    let pane = env.idle_agent("claude");
    pane.paste("private words");
    assert_refused(&pane, "draft", "");
    assert!(super::files_holding(&env, "private words").is_empty());
}
