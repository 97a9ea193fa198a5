//! config.toml, as the running daemon takes it.

use std::time::Duration;

use hibernate_tests::{HASTY, MANUAL, State, TestEnv};

const BROKEN: &str = "[host]\nsurvey = \"300ms\"\nexit_timeuot = \"5s\"\n";

#[test]
fn a_change_is_picked_up_even_with_crlf_and_a_byte_order_mark() {
    let env = TestEnv::scripted(MANUAL);
    let (pane, daemon) = (env.idle_agent("claude"), env.daemon());
    let config = format!("\u{feff}{HASTY}[host]\nsurvey = \"1 s\"\n");
    env.configure(&config.replace('\n', "\r\n"));
    pane.wait_for_state(State::Asleep);
    assert_eq!((env.daemon(), env.status().problems), (daemon, vec![]));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_a_suggestion() {
    let env = TestEnv::scripted(MANUAL);
    for (config, words) in [
        (BROKEN, ["line 3", "exit_timeout"]),
        ("[host]\nsurvey = 30\n", ["line 2", "30m"]),
        ("[save]\n\n\nscreens = \"yes\"\n", ["line 4", "true"]),
        ("\n\n\n\n[policy.settings]\nidle = 45\n", ["line 6", "45m"]),
        ("\n\n\n\n\n[policy.settings]\nidel = \"1h\"\n", ["line 7", "idle"]),
    ] {
        env.configure(config);
        let problem = env.wait_for_problem(words[0]);
        assert!(problem.contains(words[1]), "{problem}");
    }
    env.configure(MANUAL);
    env.wait_until("the problem to go", || env.status().problems.is_empty());
}

#[test]
fn deep_nesting_and_a_link_to_nothing_are_mistakes_and_kill_no_daemon() {
    let env = TestEnv::scripted(MANUAL);
    let (daemon, file) = (env.status().daemon_pid, env.config_dir().join("config.toml"));
    env.configure(&format!("[policy.settings]\nx = {}", "[".repeat(50_000)));
    env.wait_for_problem("nests deeper");
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("gone.toml", file).unwrap();
    env.wait_for_problem("a link to gone.toml");
    assert_eq!(env.status().daemon_pid, daemon);
}

#[test]
fn a_broken_config_keeps_the_last_good_one() {
    let env = TestEnv::scripted(HASTY);
    env.idle_agent("claude").wait_for_state(State::Asleep);
    env.configure(BROKEN);
    env.wait_for_problem("exit_timeuot");
    env.idle_agent("claude").wait_for_state(State::Asleep);
}

#[test]
fn with_no_good_config_nothing_sleeps_by_itself_and_waking_works() {
    let env = TestEnv::scripted(MANUAL);
    let [by_click, by_key] = [(); 2].map(|()| env.sleeper("claude"));
    env.configure(&format!("{HASTY}{BROKEN}"));
    env.kill_daemon();
    env.wait_for_problem("exit_timeuot");
    by_click.show();
    by_click.assert_remembers();
    by_key.press("space");
    by_key.assert_remembers();
    by_key.wait_for_reason("off");
    env.assert_stays("both are awake", Duration::from_secs(3), || env.agents().len() == 2);
}

#[test]
fn a_huge_config_is_refused_with_the_limit() {
    let env = TestEnv::scripted(MANUAL);
    env.configure(&"# padding\n".repeat(2 << 20));
    assert!(env.wait_for_problem("config.toml").contains("limit"));
}
