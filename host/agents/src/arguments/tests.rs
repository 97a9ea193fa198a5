use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::LazyLock;

use hibernate_protocol::AgentKind;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::profile::{self, Profile};
use crate::quick;

static PROFILES: LazyLock<BTreeMap<AgentKind, Profile>> =
    LazyLock::new(|| profile::load(Path::new("/nonexistent"), &BTreeMap::new()).unwrap());

fn rewrite(kind: &str, words: &[OsString]) -> Result<Vec<OsString>, Obstacle> {
    let profile = &PROFILES[&kind.into()];
    Ok(profile.resuming(Some(&"ID".into()), &profile.arguments.parse(words)?))
}

fn resumed(line: &str) -> Result<String, Obstacle> {
    let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
    let kind = words[0].to_str().unwrap();
    Ok(rewrite(kind, &words[1..])?.join(OsStr::new(" ")).into_string().unwrap())
}

#[test]
fn flags_stay_and_prompts_and_selectors_go() {
    for (line, expected) in [
        ("claude hello --effort low", "--resume ID --effort low"),
        ("claude -c --fork-session --session-id X", "--resume ID"),
        ("claude --resume --model=m -- --verbose", "--resume ID --model=m"),
        ("claude --add-dir a b -r OLD hello", "--resume ID --add-dir a b"),
        ("claude --add-dir=a hello", "--resume ID --add-dir=a"),
        ("claude --system-prompt --resume", "--resume ID --system-prompt --resume"),
        ("claude -cd api", "--resume ID -d api"),
        ("claude --new-switch", "--resume ID --new-switch"),
        ("codex -c a=b resume OLD hello -sread-only", "resume ID -c a=b -sread-only"),
        ("codex -p work fork --last", "resume ID -p work"),
        (
            "opencode -c -s OLD --prompt hello --cors a --auto sub",
            "--session ID sub --cors a --auto",
        ),
        ("hermes -m m chat", "chat --resume ID -m m"),
        ("copilot --resume=OLD --name=work", "--resume=ID"),
        ("grok --cwd=sub hello", "--resume ID"),
    ] {
        assert_eq!(resumed(line).as_deref(), Ok(expected), "{line}");
    }
}

#[test]
fn a_grant_that_no_witness_can_check_is_found() {
    for (line, grant) in [
        ("cursor -f", Some("--force")),
        ("omp --approval-mode write", Some("--approval-mode")),
        ("omp --approval-mode always-ask --model m", None),
        ("copilot --allow-all-urls", Some("--allow-all-urls")),
        ("copilot --no-auto-update --mode autopilot", None),
        ("qwen -y", None),
        ("claude --dangerously-skip-permissions", None),
    ] {
        let (kind, words) = line.split_once(' ').unwrap();
        let words: Vec<OsString> = words.split(' ').map(Into::into).collect();
        let profile = &PROFILES[&kind.into()];
        let arguments = profile.arguments.parse(&words).unwrap();
        assert_eq!(profile.unverifiable_grant(&arguments), grant, "{line}");
    }
}

#[test]
fn what_would_take_a_guess_is_refused() {
    let unknown = |flag: &str| Err(Obstacle::UnknownFlag(flag.into()));
    assert_eq!(resumed("claude --new word"), unknown("--new"));
    assert_eq!(resumed("claude -X"), unknown("-X"));
    assert_eq!(resumed("claude --new=1"), unknown("--new"));
    assert_eq!(resumed("claude --new-session"), unknown("--new-session"));
    assert_eq!(resumed("kimi hello"), Err(Obstacle::UnknownWord));
    assert_eq!(resumed("claude --model"), Err(Obstacle::UnknownWord));
    assert_eq!(resumed("claude -p hello"), Err(Obstacle::Refused("-p".into())));
    assert_eq!(resumed("codex exec hello"), Err(Obstacle::Refused("exec".into())));
}

#[test]
fn a_path_is_told_from_json_and_from_a_file_to_write() {
    let words =
        ["--settings", " {}", "--debug-file", "log", "--mcp-config", "a", "{}", "--add-dir=b"];
    let grammar = &PROFILES[&"claude".into()].arguments;
    let arguments = grammar.parse(&words.map(Into::into)).unwrap();
    let expected = [("--mcp-config", Path::new("a")), ("--add-dir", Path::new("b"))];
    assert_eq!(Vec::from_iter(arguments.paths(grammar)), expected);
}

#[test]
fn no_profile_lists_a_flag_twice() {
    for (kind, Profile { arguments, .. }) in &*PROFILES {
        let flags = arguments.keep.iter().chain(&arguments.drop).chain(&arguments.refuse);
        let mut names: Vec<_> = flags.flat_map(|flag| &flag.names).collect();
        names.sort();
        assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "{kind}");
    }
}

/// Any bytes that an argument can hold, after a mark by which they are known again.
fn marked(mark: &'static str) -> impl Strategy<Value = OsString> {
    prop::collection::vec(1..=u8::MAX, 0..8)
        .prop_map(move |bytes| OsString::from_vec([mark.as_bytes(), &bytes].concat()))
}

/// One of the flags, under any of its names, with values that start with `mark`.
fn given(flags: &[Flag], mark: &'static str) -> impl Strategy<Value = Vec<OsString>> + use<> {
    let flags: Vec<_> =
        flags.iter().filter(|flag| flag.names[0].starts_with('-')).cloned().collect();
    let values = prop::collection::vec(marked(mark), 1..3);
    (select(flags), any::<usize>(), values, any::<bool>()).prop_map(|(flag, name, values, join)| {
        let name = OsString::from(&flag.names[name % flag.names.len()]);
        match flag.takes {
            Takes::Nothing => vec![name],
            _ if join && name.len() > 2 => vec![[&*name, &values[0]].join(OsStr::new("="))],
            Takes::Many => [vec![name], values].concat(),
            Takes::One | Takes::Optional => vec![name, values[0].clone()],
        }
    })
}

/// A kind, a command line of its, and the flags in that line that are to be kept.
fn command_line() -> impl Strategy<Value = (&'static str, Vec<OsString>, Vec<Vec<OsString>>)> {
    select(Vec::from_iter(&*PROFILES)).prop_flat_map(|(kind, Profile { arguments, .. })| {
        let kept = given(&arguments.keep, "kept").prop_map(|words| (words, true));
        let dropped = given(&arguments.drop, "gone").prop_map(|words| (words, false));
        let flags = prop::collection::vec(prop_oneof![kept, dropped], 0..6);
        let takes_prompt = arguments.positional == Positional::Prompt;
        (flags, marked("gone"), 0..3).prop_map(move |(flags, prompt, place)| {
            let mut line: Vec<_> = flags.iter().flat_map(|(words, _)| words.clone()).collect();
            match place {
                1 if takes_prompt => line.insert(0, prompt),
                2 if takes_prompt => line.extend(["--".into(), prompt]),
                _ => {}
            }
            let kept = flags.into_iter().filter_map(|(words, keep)| keep.then_some(words));
            (kind.as_str(), line, kept.collect())
        })
    })
}

fn has_mark(word: &OsStr, mark: &str) -> bool {
    word.as_bytes()
        .split(|&byte| byte == b'=')
        .take(2)
        .any(|part| part.starts_with(mark.as_bytes()))
}

proptest! {
    #![proptest_config(quick())]

    #[test]
    fn every_kept_value_survives_byte_for_byte((kind, line, kept) in command_line()) {
        let after = rewrite(kind, &line).unwrap();
        let before = PROFILES[&kind.into()].arguments.parse(&kept.concat()).unwrap();
        prop_assert!(after.ends_with(&before.words()));
        for value in kept.concat().iter().filter(|word| word.as_bytes().starts_with(b"kept")) {
            prop_assert!(after.iter().any(|word| word.as_bytes().ends_with(value.as_bytes())));
        }
    }

    #[test]
    fn one_selector_is_left_and_no_prompt((kind, line, _) in command_line()) {
        let after = rewrite(kind, &line).unwrap();
        let selector = rewrite(kind, &[]).unwrap();
        prop_assert!(after.starts_with(&selector));
        let dropped = &PROFILES[&kind.into()].arguments.drop;
        for word in &after[selector.len()..] {
            prop_assert!(!has_mark(word, "gone"));
            prop_assert!(!dropped.iter().flat_map(|flag| &flag.names).any(|name| word == &**name));
        }
    }

    #[test]
    fn a_second_wake_changes_nothing((kind, line, _) in command_line()) {
        let once = rewrite(kind, &line).unwrap();
        prop_assert_eq!(rewrite(kind, &once), Ok(once));
    }

    #[test]
    fn any_line_is_refused_or_settles(
        kind in select(&["claude", "codex", "opencode", "hermes"][..]),
        line in prop::collection::vec("-{0,2}(model|resume|add-dir|c|d|m|x|chat|é|)(=|=a|c)?", 0..6),
    ) {
        if let Ok(once) = rewrite(kind, &line.iter().map(Into::into).collect::<Vec<_>>()) {
            prop_assert_eq!(rewrite(kind, &once), Ok(once));
        }
    }
}
