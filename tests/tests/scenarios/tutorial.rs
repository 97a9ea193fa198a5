//! Guests made with `rule new` and `policy new`, outside this repository.

use std::path::{Path, PathBuf};
use std::{env, fs};

use hibernate_tests::programs::checkout;
use hibernate_tests::{HASTY, MANUAL, State, TestEnv, json};

use crate::guests::built;

/// A shell that keeps its directory from one script to the next, with a Rust that builds for wasm.
struct Shell<'a> {
    env: &'a TestEnv,
    toolchain: String,
    directory: PathBuf,
}

impl<'a> Shell<'a> {
    fn new(env: &'a TestEnv, toolchain_file: &str) -> Self {
        let directory = env.path("empty");
        fs::create_dir(&directory).unwrap();
        Self {
            env,
            toolchain: fs::read_to_string(toolchain_file).unwrap().trim().into(),
            directory,
        }
    }

    #[track_caller]
    fn run(&mut self, script: &str) -> String {
        let crates = env::var_os("CARGO_HOME").map(PathBuf::from);
        let mut bash = self.env.command("bash");
        bash.args(["-ec", &format!("PATH=$0:$PATH\n{script}\npwd"), &self.toolchain]);
        // `scripts/guests` has fetched the crates, and they are built only once for all runs.
        bash.env("CARGO_HOME", crates.unwrap_or_else(|| env::home_dir().unwrap().join(".cargo")));
        bash.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial"));
        let ran =
            bash.env("CARGO_NET_OFFLINE", "true").current_dir(&self.directory).output().unwrap();
        let [stdout, stderr] =
            [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(ran.status.success() && !stderr.contains("warning"), "{script}\n{stdout}{stderr}");
        self.directory = stdout.lines().last().unwrap().into();
        stdout
    }
}

#[test]
#[ignore = "it builds a Rust project; `scripts/test --all` runs it"]
fn the_tutorial_word_for_word_ends_with_a_rule_that_keeps_a_pane_awake() {
    let toolchain = built!("toolchain");
    let env = TestEnv::installed(MANUAL);
    let marked = env.idle_agent("claude");
    let other = env.idle_agent("claude");
    let mut shell = Shell::new(&env, &toolchain);
    let mut printed = String::new();
    env.write("h/.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
    let tutorial = fs::read_to_string(checkout().join("docs/tutorial.md")).unwrap();
    for (index, part) in tutorial.split("```").enumerate() {
        match part.split_once('\n').filter(|_| index % 2 == 1) {
            Some(("sh", script)) => printed = shell.run(script),
            Some(("rust", code)) => fs::write(shell.directory.join("src/lib.rs"), code).unwrap(),
            Some(("text", shown)) => assert!(printed.contains(shown.trim()), "{printed}"),
            Some((other, _)) => panic!("the tutorial has a block of {other:?}"),
            None if part.contains("rename it to `deploy!`") => {
                env.call("tab.rename", json!({"tab_id": marked.tab, "label": "deploy!"}));
            }
            None => {}
        }
    }

    let config = fs::read_to_string(env.config_dir().join("config.toml")).unwrap();
    env.configure(&config.replace(MANUAL, HASTY));
    other.wait_for_state(State::Asleep);
    assert_eq!(marked.wait_for_reason("kept-by-rule").state, State::Awake);
    env.hibernate(&["rule", "remove", "bang"]).exits(0);
    marked.wait_for_state(State::Asleep);
}

#[test]
#[ignore = "it builds a Rust project; `scripts/test --all` runs it"]
fn a_new_policy_can_build_on_the_default_and_print_to_the_log() {
    let toolchain = built!("toolchain");
    let env = TestEnv::scripted(HASTY);
    let code = r#"
        #[macro_use]
        extern crate hibernate_sdk;
        #[derive(serde::Deserialize)]
        struct Mine(hibernate_default::Hibernate);
        impl hibernate_sdk::Policy for Mine {
            fn changed(&mut self, panes: &[hibernate_sdk::Pane]) {
                println!("I see {}", panes.len());
                self.0.changed(panes);
            }
        }
        export!(policy Mine);"#;
    env.write("lib.rs", code);
    Shell::new(&env, &toolchain).run(
        "herdr-hibernate policy new mine
         cd mine
         cp ../../lib.rs src
         sed -i.old 's/^# hibernate-default/hibernate-default/' Cargo.toml
         cargo build --target wasm32-unknown-unknown
         herdr-hibernate policy use target/wasm32-unknown-unknown/debug/mine.wasm",
    );
    env.idle_agent("claude").wait_for_state(State::Asleep);
    assert!(env.hibernate(&["log"]).exits(0).contains("policy mine: I see"));
}

#[test]
fn a_new_policy_passes_its_test_and_its_debug_build_keeps_the_badges_and_the_waking() {
    let toolchain = built!("toolchain");
    let env = TestEnv::scripted("");
    let printed = Shell::new(&env, &toolchain).run(
        "herdr-hibernate policy new my-policy
         cd my-policy
         cargo test
         cargo build --target wasm32-unknown-unknown
         herdr-hibernate policy use target/wasm32-unknown-unknown/debug/my_policy.wasm --set idle=1s",
    );
    assert!(printed.contains("1 passed"), "{printed}");
    let pane = env.idle_agent("claude");
    pane.wait_for_badge("💤 claude");
    pane.show();
    pane.assert_remembers();
}
