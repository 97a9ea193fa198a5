//! How long a stop takes, and what it gives back.

use std::thread;
use std::time::{Duration, Instant};

use hibernate_protocol::Target;
use hibernate_protocol::control::Request;
use hibernate_tests::process::Process;
use hibernate_tests::{Pane, json};

use crate::measure::{self, Effort, Times, megabytes, moment_when, rest, row};

const AT_ONCE: usize = 20;
/// herdr naps for 100 ms over some requests, so a median of few stops jumps by that much.
const LATER_STOPS: usize = 4;

fn has_badge(pane: &Pane) -> bool {
    pane.badge().is_some_and(|badge| badge.contains('💤'))
}

pub fn choice_to_badge(effort: Effort) {
    one_agent(effort);
    many_agents(effort);
}

fn one_agent(effort: Effort) {
    let env = measure::installed(true, "");
    let agent = if env.is_live() { "Claude Code" } else { "the stand-in" };
    let [mut own, mut first, mut later, mut alone] = [(); 4].map(|()| Times::default());
    for _ in 0..effort.of(15) {
        let runs = [("claude", &mut first, LATER_STOPS), ("command claude", &mut alone, 0)];
        for (command, first, later_stops) in runs {
            let pane = env.idle_agent(command);
            for number in 0..=later_stops {
                let (exit, whole) = time_stop(&pane);
                let more = if number == 0 { &mut *first } else { &mut later };
                own.push(exit);
                more.push(whole - exit);
                pane.wake();
            }
            pane.quit();
            pane.call("pane.close", json!({}));
        }
    }
    row(&format!("The agent's own exit, {agent}"), &own, "");
    row("Choosing Hibernate to the badge, beyond that exit: a first stop", &first, "200 ms");
    row("The same for an agent with no relay", &alone, "1 s");
    row("The same for a later stop", &later, "200 ms");
}

/// The time from the signal to the agent's exit, and from the choice to the badge.
fn time_stop(pane: &Pane) -> (Duration, Duration) {
    let env = pane.env;
    pane.wait_until_stoppable();
    rest();
    let job = pane.job();
    let signals = env.count_of("stopping");
    let target = Target::Tab(pane.tab.as_str().into());
    let choice = Request::Choose { item: "hibernate".into(), target };
    let start = Instant::now();
    thread::scope(|scope| {
        scope.spawn(|| env.daemon_client().act(&choice).expect("the daemon answers"));
        let often = Duration::from_millis(2);
        let signal = moment_when("the signal", often, || {
            env.count_of("stopping") > signals || !job.is_alive()
        });
        let exit = moment_when("the exit", often, || !job.is_alive());
        let badge = moment_when("the badge", Duration::from_millis(10), || has_badge(pane));
        (exit - signal, badge - start)
    })
}

fn many_agents(effort: Effort) {
    let env = measure::installed(false, "");
    measure::fill(&env, &mut Vec::new(), AT_ONCE);
    let badges = || {
        let list = env.call("agent.list", json!({}));
        let rows = list["agents"].as_array().into_iter().flatten();
        rows.filter(|row| row["display_agent"].as_str().is_some_and(|b| b.contains('💤'))).count()
    };
    let round = |_| {
        rest();
        let start = Instant::now();
        env.hibernate(&["sleep", "--all"]).exits(0);
        let done = moment_when("the badges", Duration::from_millis(20), || badges() == AT_ONCE);
        env.hibernate(&["wake", "--all"]).exits(0);
        measure::wait_until_all_stoppable(&env, AT_ONCE);
        done - start
    };
    let times: Times = (0..effort.of(7)).map(round).collect();
    row(&format!("{AT_ONCE} stand-in agents at once, to the last badge"), times, "3 s");
}

pub fn memory_returned(_: Effort) {
    if !measure::is_live("Memory returned") {
        return;
    }
    let env = measure::installed(true, "");
    for command in ["claude", "codex --no-daemon", "opencode"] {
        let pane = env.idle_agent(command);
        pane.wait_until_stoppable();
        rest();
        let in_use = |all: &[Process]| -> u64 {
            all.iter().filter(|process| process.is_alive()).map(|p| p.anonymous_memory()).sum()
        };
        let tree = pane.job().tree();
        let before = in_use(&tree);
        let reported = megabytes(pane.sleep().memory_bytes);
        let sleeper = pane.wait_for_sleeper();
        let after = in_use(&tree) + sleeper.anonymous_memory();
        let share = 100.0 - after as f64 / before as f64 * 100.0;
        row(
            &format!("Memory returned, `{command}`"),
            format_args!(
                "{share:.1}%: {} to {}; {reported} reported",
                megabytes(before),
                megabytes(after)
            ),
            "98%",
        );
    }
}
