use std::os::unix::ffi::OsStringExt;

use proptest::prelude::*;

use super::*;
use crate::capture::Sorter;
use crate::quick;

const SESSION: &str = "01a2abb2-344c-7d53-af57-28d532400e2c";

fn words(line: &str) -> Vec<OsString> {
    line.replace("ID", SESSION).split_whitespace().map(Into::into).collect()
}

fn variables(line: &str) -> Environment {
    let pairs = line.split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

fn capture(config: &str, argv: &[OsString], environment: &Environment) -> (Launch, Secrets) {
    let sorter = Sorter { config: &toml::from_str(config).unwrap(), saved: &Default::default() };
    sorter.capture(Path::new("/a b"), argv, &SESSION.into(), environment, &Environment::new())
}

fn on_disk(launch: &Launch) -> String {
    serde_json::to_string(launch).unwrap()
}

#[test]
fn secrets_stay_off_the_disk_and_come_back_from_memory() {
    let argv = words(
        r#"bwrap --setenv A_KEY hush1 pi --session ID --api-key hush2 --x {"token":"hush3"}"#,
    );
    let environment = variables("FOO=bar MY_TOKEN=hush4 PWD=/old");
    let (launch, secrets) = capture("", &argv, &environment);
    for text in [on_disk(&launch), launch.manual_command(), format!("{launch:?}{secrets:?}")] {
        assert!(text.contains(SESSION) && !text.contains("hush"), "{text}");
    }
    let filled = launch.fill(&secrets, variables("MY_TOKEN=other"));
    assert_eq!(filled.argv, argv);
    assert_eq!(filled.environment[OsStr::new("MY_TOKEN")], "hush4");
    assert!(filled.missing.is_empty());
}

#[test]
fn after_a_reboot_secrets_come_from_the_shell_or_are_named() {
    let argv = words("bwrap --setenv A_KEY old --setenv B_KEY old pi --api-key old --model m");
    let (launch, _) = capture("", &argv, &variables("C_KEY=old D_KEY=old"));
    let filled = launch.fill(&Secrets::default(), variables("A_KEY=new C_KEY=new"));
    assert_eq!(filled.argv, words("bwrap --setenv A_KEY new pi --model m"));
    assert_eq!(filled.environment[OsStr::new("C_KEY")], "new");
    assert_eq!(Vec::from_iter(filled.missing), ["B_KEY", "D_KEY", "the value of --api-key"]);
}

#[test]
fn what_goes_stale_is_taken_anew_and_nothing_else_is_added() {
    let then = variables("HERDR_PANE_ID=1 HERDR_OLD=1 SSH_AUTH_SOCK=/old DISPLAY=:0 FOO=bar");
    let (launch, secrets) = capture("", &words("pi"), &then);
    let now = variables("HERDR_PANE_ID=2 HERDR_AGENT=pi SSH_AUTH_SOCK=/new TMUX=x FOO=no MORE=1");
    let mut environment = launch.fill(&secrets, now).environment;
    assert_eq!(environment.remove(OsStr::new("PWD")).unwrap(), "/a b");
    assert_eq!(environment, variables("HERDR_PANE_ID=2 SSH_AUTH_SOCK=/new FOO=bar"));
}

#[test]
fn config_overrules_the_guess_either_way() {
    let config = "save_env = ['*_KEY']\nsecret_env = ['FOO', 'B_KEY']\nfresh_env = ['BAR']";
    let environment = variables("A_KEY=shown B_KEY=hush FOO=hush BAR=hush");
    let (launch, secrets) = capture(config, &words("pi"), &environment);
    assert!(on_disk(&launch).contains("shown") && !on_disk(&launch).contains("hush"));
    assert!(!launch.fill(&secrets, Environment::new()).environment.contains_key(OsStr::new("BAR")));
}

#[test]
fn the_manual_command_is_one_printable_line() {
    let argv = ["pi".into(), "it's".into(), OsString::from_vec(b"a\n'\x1b\xff".to_vec())];
    let (launch, _) = capture("", &argv, &variables("FOO=bar"));
    assert_eq!(launch.manual_command(), r"cd '/a b' && FOO=bar pi 'it'\''s' $'a\n\'\x1b\xff'");
}

proptest! {
    #![proptest_config(quick())]

    #[test]
    fn any_bytes_come_back_through_the_disk_and_the_socket(
        argv in prop::collection::vec(prop_oneof![
            prop::collection::vec(1..=u8::MAX, 0..12).prop_map(OsString::from_vec),
            "--api-key|--setenv|--x|--|A_KEY|token=x".prop_map(OsString::from),
        ], 1..8),
    ) {
        let environment = argv.iter().enumerate().map(|(n, word)| (format!("V{n}").into(), word.clone())).collect();
        let stored = serde_json::to_string(&capture("", &argv, &environment)).unwrap();
        let (launch, secrets): (Launch, Secrets) = serde_json::from_str(&stored).unwrap();
        let mut filled = launch.fill(&secrets, Environment::new());
        filled.environment.remove(OsStr::new("PWD"));
        prop_assert_eq!((filled.argv, filled.environment), (argv, environment));
        prop_assert!(!launch.manual_command().contains(char::is_control));
    }
}
