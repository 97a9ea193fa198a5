//! The screens were read from the real agents through herdr.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;

use super::{Composer, Reading};
use crate::{Agents, quick};

thread_local!(static AGENTS: Agents = agents());

fn agents() -> Agents {
    Agents::load(Path::new("/nonexistent"), &BTreeMap::new(), &Default::default()).unwrap()
}

fn screen(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/screens");
    std::fs::read_to_string(folder.join(name).with_extension("ansi")).unwrap()
}

fn read(name: &str) -> Reading {
    let kind = name.split('-').next().unwrap().into();
    Reading::of(agents().layout(&kind), &screen(name))
}

#[track_caller]
fn assert_all(names: &str, expected: Composer) {
    for name in names.split_whitespace() {
        assert_eq!(read(name).composer, expected, "{name}");
    }
}

/// In a composer whose first row holds ten columns.
fn join(kind: &str, rows: &[String]) -> String {
    AGENTS.with(|agents| super::wrap::join(agents.layout(&kind.into()).unwrap(), rows, 10))
}

fn claude_with(line: &str) -> Composer {
    let rule = "─".repeat(60);
    agents()
        .read_screen(&"claude".into(), &format!("{rule}\r\n❯\u{a0}{line}\r\n{rule}\r\n"))
        .composer
}

#[test]
fn an_empty_composer_is_empty_whatever_it_suggests() {
    assert_all(
        "claude-empty claude-narrow codex-empty opencode-empty opencode-fresh",
        Composer::Empty,
    );
    assert_eq!(claude_with("\x1b[7mr\x1b[0m\x1b[2mun the tests\x1b[0m"), Composer::Empty);
    assert_eq!(claude_with("\x1b[7mI\x1b[0m\x1b[2m agree\x1b[0m"), Composer::Empty);
    assert_eq!(claude_with("\x1b[2mrun the tests\x1b[0m"), Composer::Empty);
}

#[test]
fn a_draft_is_read_exactly() {
    let draft = |text: &str| Composer::Draft(text.into());
    assert_all("claude-draft", draft("one two  "));
    assert_all("claude-multi opencode-multi", draft("one two\n  second\nthird"));
    assert_all("codex-multi", draft("one two\n  second\n\nthird"));
    assert_eq!(claude_with("\x1b[7mr\x1b[0mun 日本語"), draft("run 日本語"));
    assert_eq!(claude_with("/mod\x1b[7me\x1b[0m\x1b[2ml\x1b[0m"), draft("/mod"));
}

#[test]
fn a_draft_that_wraps_is_joined_again() {
    assert_all("claude-wrap", Composer::Draft("word ".repeat(40)));
    for (rows, draft) in [
        ("one two/three", "one two three"),
        ("one/two", "one\ntwo"),
        ("one two 34//five", "one two 34\n\nfive"),
        ("one two 34/  five", "one two 34\n  five"),
        ("a longlong/longword", "a longlonglongword"),
        ("日本語日本/語", "日本語日本語"),
        ("a well-/known", "a well-known"),
        ("one two -/three", "one two - three"),
    ] {
        let rows: Vec<_> = rows.split('/').map(str::to_owned).collect();
        assert_eq!(join("claude", &rows), draft);
    }
}

#[test]
fn a_draft_that_is_cut_inside_words_is_joined_again() {
    for (rows, draft) in [
        ("one two th/ree four fiv/e", "one two three four five"),
        ("one two 3/four", "one two 3 four"),
        ("one two 3/日本", "one two 3日本"),
        ("one two/three", "one two\nthree"),
    ] {
        let rows: Vec<_> = rows.split('/').map(str::to_owned).collect();
        assert_eq!(join("hermes", &rows), draft);
    }
}

#[test]
fn an_earlier_prompt_in_the_same_frame_is_no_composer() {
    let read = |status: &str| {
        let screen = format!("{status}\r\n▄▄▄▄▄▄▄▄▄▄▄▄\r\n > hello\r\n▀▀▀▀▀▀▀▀▀▀▀▀\r\n");
        agents().read_screen(&"gemini".into(), &screen).composer
    };
    assert_eq!(read(" Shift+Tab to accept edits"), Composer::Draft("hello".into()));
    assert_eq!(read("✦ An earlier reply"), Composer::Absent);
}

#[test]
fn a_status_line_is_no_part_of_the_conversation() {
    let conversation = |from: &str, to: &str| {
        let changed = screen("claude-limit").replace(from, to);
        agents().read_screen(&"claude".into(), &changed).conversation
    };
    assert_eq!(conversation("manual", "12:00"), conversation("manual", "12:01"));
    assert_ne!(conversation("REPLY", "12:00"), conversation("REPLY", "12:01"));
}

#[test]
fn a_draft_that_the_screen_does_not_show_exactly_is_unreadable() {
    let names = "claude-stash claude-pasted claude-scrolled claude-bang \
                 codex-pasted opencode-pasted";
    assert_all(names, Composer::Unreadable);
}

#[test]
fn a_dialog_or_a_shell_is_no_composer() {
    let names = "claude-dialog claude-model codex-dialog codex-new opencode-dialog";
    assert_all(names, Composer::Absent);
    assert_eq!(
        agents().read_screen(&"claude".into(), "❯ ls\r\nsrc\r\n❯ ").composer,
        Composer::Absent
    );
}

#[test]
fn a_background_terminal_shows_next_to_the_composer() {
    assert!(read("codex-background").shows_background_work);
    assert!(!read("codex-empty").shows_background_work);
}

#[test]
fn an_insertion_cannot_end_its_paste_early() {
    let writes = agents().read_screen(&"claude".into(), "").insertion("a\x1b[201~\rb");
    assert_eq!(writes, ["\x1b[200~a[201~\x1b[201~", "\x1b[200~\nb\x1b[201~"]);
}

proptest! {
    #![proptest_config(quick())]

    #[test]
    fn the_pieces_of_a_paste_are_small_and_add_up(text in "[a-c日 \n]{0,60}x[ \n]{0,3}", longest in 1usize..9) {
        let pieces = super::paste::pieces(&text, longest);
        prop_assert_eq!(pieces.concat(), &*text);
        for piece in pieces.iter().map(|piece| piece.trim()) {
            prop_assert!((1..=longest).contains(&piece.chars().count()) && !piece.contains('\n'));
        }
    }

    #[test]
    fn joining_rows_loses_no_character(rows in prop::collection::vec("[ab日/ -]{0,12}", 0..5)) {
        let visible = |text: String| text.replace([' ', '\n'], "");
        prop_assert_eq!(visible(join("claude", &rows)), visible(rows.concat()));
    }

    #[test]
    fn no_screen_causes_a_panic(screen in "(──|╭|│|╰|╰─|╯|▄▄|▀▀|>|❯|›|!|┃|╹|▀|·|日| |a|\n|\x1b\\[(0|2|7|38;2|38;5;1|9C)m){0,40}") {
        for kind in ["claude", "codex", "opencode", "pi", "kimi", "gemini", "omp", "hermes"] {
            let composer = AGENTS.with(|agents| agents.read_screen(&kind.into(), &screen).composer);
            prop_assert_ne!(composer, Composer::Unknown);
        }
    }
}
