//! Policies and rules in the running daemon, and the commands for them.

use std::fs;
use std::time::Duration;

use hibernate_protocol::Target;
use hibernate_protocol::control::{Reply, Request};
use hibernate_tests::programs::checkout;
use hibernate_tests::{HASTY, MANUAL, Options, State, TestEnv, Value};

/// The path of a file that `scripts/guests build` made. Without it, the test says so and ends.
macro_rules! built {
    ($name:literal) => {{
        let file = hibernate_tests::programs::checkout().join("target/guests/dist").join($name);
        if !file.exists() {
            return hibernate_tests::skip(concat!("no ", $name, "; run scripts/guests build"));
        }
        file.display().to_string()
    }};
}
pub(crate) use built;

pub fn frozen(world: &str) -> String {
    checkout().join(format!("guest/frozen/{world}-0.1.0.wasm")).display().to_string()
}

pub fn config(env: &TestEnv) -> String {
    fs::read_to_string(env.config_dir().join("config.toml")).unwrap()
}

fn titles(env: &TestEnv, tab: &str) -> Vec<String> {
    match env.daemon_client().ask(&Request::Menu { target: Target::Tab(tab.into()) }).unwrap() {
        Reply::Menu(items) => {
            items.into_iter().filter(|it| !it.is_general()).map(|it| it.title).collect()
        }
        other => panic!("{other:?}"),
    }
}

/// The plugin's commands, with no herdr running.
pub fn offline() -> TestEnv {
    let env = TestEnv::empty(Options { stand_in_agents: true, ..Options::default() });
    env.borrow_compiled_guests();
    env
}

#[test]
fn a_policy_is_swapped_in_the_running_daemon_with_sleepers_and_clocks_untouched() {
    let env = TestEnv::scripted(MANUAL);
    let asleep = env.sleeper("claude");
    let awake = env.idle_agent("claude");
    let idle = awake.wait_for_status("idle a while", |status| status.idle_ms > Some(2000)).idle_ms;
    let before = (env.daemon(), asleep.job());

    env.hibernate(&["policy", "use", &frozen("policy")]).exits(0);
    assert_eq!(titles(&env, &awake.tab), ["Say hello (policy-0-1-0)"]);
    assert!(env.hibernate(&["policy", "list"]).exits(0).contains("* policy-0-1-0"));
    let status = awake.status().unwrap();
    assert!(status.idle_ms >= idle && status.reasons.join("").contains("the probe stops nothing"));
    assert_eq!((env.daemon(), asleep.job()), before);

    env.hibernate(&["policy", "use", "default"]).exits(0);
    asleep.wait_for_badge("💤");
    asleep.show();
    asleep.assert_remembers();
}

#[test]
fn a_guest_that_does_not_load_is_named_and_the_old_one_stays() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let before = config(&env);
    env.write("project/junk.wasm", "junk");
    for (args, cause) in [
        (&["policy", "use", "junk.wasm"][..], "is not WebAssembly"),
        (&["policy", "use", "absent"], "guests/absent.wasm"),
        (&["policy", "use", &frozen("rule")], "load it with `rule add`"),
        (&["policy", "use", "default", "--set", "idle=30"], "write \"30m\""),
        (&["rule", "add", &frozen("rule"), "--set", "a=1"], "it takes no settings"),
        (&["rule", "add", &frozen("rule"), "--name", "../up"], "cannot name a rule"),
        (&["rule", "remove", "absent"], "there is no rule"),
    ] {
        let said = env.hibernate(args).exits(1);
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!((config(&env), env.status().problems), (before, vec![]));
    assert_eq!(titles(&env, &pane.tab)[0], "Hibernate tab");
}

#[test]
fn a_rule_keeps_an_agent_awake_until_it_is_removed_and_the_config_is_as_it_was() {
    let rule = built!("keep-awake.wasm");
    let env = TestEnv::scripted(&format!("# Mine.\n{HASTY}"));
    let before = config(&env);
    let directory = env.project().join("sub");
    let setting = format!("directories=[{directory:?}]");
    env.hibernate(&["rule", "add", &rule, "--set", &setting]).exits(0);
    assert!(env.hibernate(&["rule", "list"]).exits(0).starts_with("keep-awake "));

    let kept = env.idle_agent("cd sub; claude");
    env.idle_agent("claude").wait_for_state(State::Asleep);
    let status = kept.wait_for_reason("kept-by-rule");
    assert!(status.reasons.join("").contains("rule keep-awake keeps it awake: it runs in"));
    kept.sleep();
    kept.wake();

    env.hibernate(&["rule", "remove", "keep-awake"]).exits(0);
    kept.wait_for_state(State::Asleep);
    assert_eq!(config(&env), before);
}

#[test]
fn a_screen_is_read_only_with_a_grant_which_a_changed_file_loses() {
    let mut wasm = fs::read(built!("screen-rule.wasm")).unwrap();
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let wait_for = |words: &str| {
        pane.wait_for_status(words, |status| status.reasons.join("").contains(words));
    };
    env.write(env.config_dir().join("guests/reader.wasm"), &wasm);
    let said = env.hibernate(&["policy", "inspect", "reader"]).exits(0);
    assert!(said.contains("read screens, unless you load it with `--allow-screen`"), "{said}");

    env.hibernate(&["rule", "add", "reader", "--set", "phrases=['REPLY-1']"]).exits(0);
    wait_for("its screen cannot be read");
    let tried = env.hibernate(&["policy", "try", "reader", "--allow-screen"]).exits(0);
    assert!(tried.contains("its screen shows \"REPLY-1\""), "{tried}");
    env.hibernate(&["rule", "add", "reader", "--allow-screen"]).exits(0);
    wait_for("its screen shows \"REPLY-1\"");

    // An empty custom section makes it another file.
    wasm.extend([0, 1, 0]);
    env.write(env.config_dir().join("guests/reader.wasm"), &wasm);
    wait_for("its screen cannot be read");
    assert!(env.hibernate(&["rule", "list"]).exits(0).contains("has changed since"));
}

#[test]
fn a_rule_that_keeps_faulting_pauses_automatic_hibernation_until_its_file_is_mended() {
    let faulty = built!("faulty-rule.wasm");
    let env = TestEnv::scripted(HASTY);
    let file = env.write(env.config_dir().join("guests/mine.wasm"), fs::read(faulty).unwrap());
    env.hibernate(&["rule", "add", "mine", "--set", "always=true"]).exits(0);
    let pane = env.agent("claude");
    env.wait_for_problem("rule mine kept faulting");
    assert!(env.hibernate(&["log"]).exits(0).contains("this rule is out of order"));

    pane.say("first turn");
    pane.wait_for_reason("broken-guest");
    env.assert_stays("it is awake", Duration::from_secs(3), || pane.state() == Some(State::Awake));
    env.wait_until("a manual stop", || env.hibernate(&["sleep", &pane.id]).code == Some(0));
    pane.show();
    pane.assert_remembers();
    env.look_away();

    fs::copy(frozen("rule"), file).unwrap();
    env.configure(&format!("{HASTY}[rules.mine]\n"));
    pane.wait_for_state(State::Asleep);
    assert_eq!(env.status().problems, [""; 0]);
}

#[test]
fn a_guest_that_is_missing_at_the_start_is_picked_up_when_it_appears() {
    let env = TestEnv::scripted(&format!("{HASTY}[rules.late]\n"));
    env.wait_for_problem("late.wasm");
    let pane = env.idle_agent("claude");
    env.write(env.config_dir().join("guests/late.wasm"), fs::read(frozen("rule")).unwrap());
    pane.wait_for_state(State::Asleep);
}

#[test]
fn hostile_policies_neither_harm_the_daemon_nor_keep_a_click_from_waking() {
    let hostile = built!("hostile-policy.wasm");
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    let daemon = env.daemon();
    for attack in ["spin", "recurse", "allocate", "sleep", "stale-handle"] {
        let setting = format!("attack={attack}");
        env.hibernate(&["policy", "use", &hostile, "--clear-settings", "--set", &setting]).exits(0);
        env.wait_for_problem("policy hostile-policy kept faulting");
    }
    pane.wait_for_badge("💤");
    pane.show();
    pane.assert_remembers();
    assert_eq!(env.daemon(), daemon);
}

#[test]
fn a_policy_that_stops_everything_spares_work_pins_and_the_tab_in_view() {
    let hostile = built!("hostile-policy.wasm");
    let env = TestEnv::scripted(MANUAL);
    let [working, pinned, visible, idle] = [(); 4].map(|()| env.idle_agent("claude"));
    working.submit("HOLD");
    working.wait_for_reason("working");
    env.hibernate(&["pin", &pinned.id]).exits(0);
    visible.show();
    visible.wait_for_reason("on-screen");
    let jobs = || [&working, &pinned, &visible].map(|pane| pane.job());
    let before = jobs();

    env.hibernate(&["policy", "use", &hostile, "--clear-settings", "--set", "attack=escapes"])
        .exits(0);
    idle.wait_for_state(State::Asleep);
    let badge = idle.wait_for_badge("title");
    assert!(!badge.chars().any(char::is_control), "{badge:?}");
    assert!(!env.hibernate(&["log"]).exits(0).contains('\x1b'));
    assert_eq!((jobs(), env.count_of("stopping")), (before, 1));
}

#[test]
fn a_cap_on_live_agents_stops_the_one_unseen_for_longest() {
    let env =
        TestEnv::scripted("[policy.settings]\nmax_awake = 1\ngrace = '1s'\npressure = false\n");
    let older = env.idle_agent("claude");
    let newer = env.agent("claude");
    older.wait_for_state(State::Asleep);
    assert!(env.hibernate(&["log"]).exits(0).contains("`max_awake`"));
    newer.say("first turn");
    newer.wait_for_status("counting down", |status| status.sleeps_in_ms > Some(600_000));
}

#[test]
fn trying_a_policy_live_or_on_the_history_changes_nothing() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let before = config(&env);
    let hasty = ["policy", "try", "default", "--set", "idle=100ms"];
    let would = format!("{} claude: would sleep now", pane.id);
    // The history dates a look by its end, so on a slow machine one absence may come out too short.
    let score = env.wait_for("a return to be in the history", || {
        env.look_away();
        env.wait_until("a trial to stop it", || env.hibernate(&hasty).exits(0).contains(&would));
        pane.show();
        pane.wait_for_reason("on-screen");
        let replayed: Value =
            env.hibernate(&[&hasty[..], &["--history", "--json"]].concat()).parse();
        (replayed["guests"]["cold_returns"].as_u64() > Some(0)).then_some(replayed)
    });
    assert!(score["guests"]["stops"].as_u64() > Some(0), "{score}");
    assert_eq!((config(&env), env.count_of("stopping")), (before, 0));
    let history = fs::read_to_string(env.session_dir().join("history.jsonl")).unwrap();
    assert!(!history.contains("REPLY"));
}

#[test]
fn a_scenario_is_replayed_in_virtual_time_with_no_herdr() {
    let rule = built!("working-hours.wasm");
    let env = offline();
    let scenario = checkout().join("examples/afternoon.toml").display().to_string();
    let story = env.hibernate(&["policy", "try", &rule, "--scenario", &scenario]).exits(0);
    assert!(story.contains("0s  api stays awake: rule working-hours keeps it awake"), "{story}");
    assert!(story.contains("2h00m  api sleeps"), "{story}");

    // 600 MB and 1.2 GB sleep from 18:00 to 20:00.
    let args = ["policy", "try", &rule, "--scenario", &scenario, "--json"];
    let score = &env.hibernate(&args).parse::<Value>()["guests"];
    assert!((score["gigabyte_hours_saved"].as_f64().unwrap() - 3.6).abs() < 1e-6, "{score}");
    assert!(env.hibernate(&["policy", "try"]).exits(1).contains("herdr is not running"));
}

#[test]
fn a_bad_scenario_is_refused_with_the_cause() {
    let env = offline();
    for (text, cause) in [
        ("[[step]]\nat = 5", "write \"5m\""),
        ("[[step]]\nveiw = 'a'", "line 2"),
        ("[[step]]\nat = '1h'\n[[step]]\nat = '1m'", "step 2 is earlier"),
        ("[[step]]\nclock = 'noon'", "is not a time such as"),
        ("[[step]]\nat = '99 years'", "400 days"),
        (&format!("step = {}", "[".repeat(9000)), "nests deeper"),
    ] {
        env.write("project/s.toml", text);
        let said = env.hibernate(&["policy", "try", "--scenario", "s.toml"]).exits(1);
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn on_synthetic_days_that_it_was_not_tuned_on_the_default_beats_a_fixed_timer() {
    let args = ["policy", "try", "default", "--synthetic", "1000..1020", "--json"];
    // It computes for seconds, which a busy machine can stretch past any deadline.
    let env = offline();
    let output = env.command("herdr-hibernate").args(args).output().unwrap();
    let replayed: Value = serde_json::from_slice(&output.stdout).unwrap();
    let of = |who: &str, what: &str| replayed[who][what].as_f64().unwrap();
    assert!(of("guests", "gigabyte_hours_saved") >= of("timer", "gigabyte_hours_saved"));
    assert!(of("guests", "cold_returns") < of("timer", "cold_returns"), "{replayed}");
}

#[test]
fn the_yardstick_is_the_default_with_its_factors_turned_off() {
    let plain = ["--set", "return_factor=1", "--set", "unread_factor=1"];
    let args = [&["policy", "try", "--synthetic", "0..3", "--json"][..], &plain].concat();
    let replayed: Value = offline().hibernate(&args).parse();
    assert_eq!(replayed["timer_minutes"], 30);
    assert_eq!(replayed["guests"]["cold_returns"], replayed["timer"]["cold_returns"]);
}
