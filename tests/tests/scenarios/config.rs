//! config.toml, as the running daemon takes it.

use std::time::Duration;

use hibernate_tests::{Bed, HASTY, MANUAL, State};

const BROKEN: &str = "[host]\nsurvey = \"300ms\"\nexit_timeuot = \"5s\"\n";

#[test]
fn a_change_is_picked_up_even_with_crlf_and_a_byte_order_mark() {
    let bed = Bed::scripted(MANUAL);
    let (pane, daemon) = (bed.idle_agent("claude"), bed.daemon());
    let config = format!("\u{feff}{HASTY}[host]\nsurvey = \"1 s\"\n");
    bed.configure(&config.replace('\n', "\r\n"));
    pane.wait_for_state(State::Asleep);
    assert_eq!((bed.daemon(), bed.status().problems), (daemon, vec![]));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_a_suggestion() {
    let bed = Bed::scripted(MANUAL);
    for (config, words) in [
        (BROKEN, ["line 3", "exit_timeout"]),
        ("[host]\nsurvey = 30\n", ["line 2", "30m"]),
        ("[save]\n\n\nscreens = \"yes\"\n", ["line 4", "true"]),
        ("\n\n\n\n[policy.settings]\nidle = 45\n", ["line 6", "45m"]),
        ("\n\n\n\n\n[policy.settings]\nidel = \"1h\"\n", ["line 7", "idle"]),
    ] {
        bed.configure(config);
        let problem = bed.wait_for_problem(words[0]);
        assert!(problem.contains(words[1]), "{problem}");
    }
    bed.configure(MANUAL);
    bed.wait_until("the problem to go", || bed.status().problems.is_empty());
}

#[test]
fn a_broken_config_keeps_the_last_good_one() {
    let bed = Bed::scripted(HASTY);
    bed.idle_agent("claude").wait_for_state(State::Asleep);
    bed.configure(BROKEN);
    bed.wait_for_problem("exit_timeuot");
    bed.idle_agent("claude").wait_for_state(State::Asleep);
}

#[test]
fn with_no_good_config_nothing_sleeps_by_itself_and_waking_works() {
    let bed = Bed::scripted(MANUAL);
    let [by_click, by_key] = [(); 2].map(|()| bed.sleeper("claude"));
    bed.configure(&format!("{HASTY}{BROKEN}"));
    bed.kill_daemon();
    bed.wait_for_problem("exit_timeuot");
    by_click.show();
    by_click.assert_remembers();
    by_key.press("space");
    by_key.assert_remembers();
    by_key.wait_for_reason("off");
    bed.assert_stays("both are awake", Duration::from_secs(3), || bed.agents().len() == 2);
}

#[test]
fn a_huge_config_is_refused_with_the_limit() {
    let bed = Bed::scripted(MANUAL);
    bed.configure(&"# padding\n".repeat(2 << 20));
    assert!(bed.wait_for_problem("config.toml").contains("limit"));
}
