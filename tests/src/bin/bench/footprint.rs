//! What the daemon and the sleepers cost.

use std::thread;
use std::time::{Duration, Instant};

use hibernate_protocol::control::Request;
use hibernate_tests::process::Process;
use hibernate_tests::{Pane, TestEnv};

use crate::measure::{self, Effort, Times, megabytes, rest, row};

const AGENTS: usize = 20;

/// Private memory counts the pages of the executable that nothing else maps just then.
pub fn memory(process: Process) -> String {
    format!(
        "{}; {} with clean pages; {} RSS",
        megabytes(process.anonymous_memory()),
        megabytes(process.private_memory()),
        megabytes(process.resident_memory()),
    )
}

/// A daemon that found its guest compiled, as it does on every start but the first.
pub fn warm_daemon(env: &TestEnv) -> Process {
    env.kill_daemon();
    env.status();
    env.daemon().expect("a daemon")
}

pub fn daemon(effort: Effort) {
    let env = measure::installed(false, "");
    let mut panes = Vec::new();
    measure::fill(&env, &mut panes, AGENTS);
    let daemon = warm_daemon(&env);
    let cycle_all = |rounds| {
        for _ in 0..rounds {
            measure::wait_until_all_stoppable(&env, AGENTS);
            env.hibernate(&["sleep", "--all"]).exits(0);
            env.hibernate(&["wake", "--all"]).exits(0);
        }
        rest();
    };

    panes[0].sleep();
    rest();
    row("One sleeper", memory(panes[0].wait_for_sleeper()), "1 MB");
    panes[0].wake();
    rest();
    row(&format!("Daemon with {AGENTS} agents"), memory(daemon), "4 MB, 15 MB RSS");
    let mut done = 0;
    for rounds in [5, 25, 50].map(|rounds| effort.of(rounds)) {
        cycle_all(rounds - done);
        done = rounds;
        assert!(daemon.is_alive());
        row(&format!("The same after {} cycles", done * AGENTS), memory(daemon), "flat");
    }
}

/// herdr's own idle load is ten times ours, and drifts. So two herdrs run side by side, and take
/// turns to have the daemon. The agents have no relay, as that would start the daemon again.
pub fn idle_cpu(effort: Effort) {
    let envs = [(); 2].map(|()| measure::installed(false, "").without_functions());
    let [panes, _] = envs.each_ref().map(|env| {
        let mut panes = Vec::new();
        measure::fill(env, &mut panes, AGENTS);
        panes
    });
    let window = Duration::from_secs(effort.of(150) as u64);
    let mut spent = [Duration::ZERO; 3];
    for [served, bare] in [[&envs[1], &envs[0]], [&envs[0], &envs[1]]] {
        served.status();
        bare.kill_daemon();
        let daemon = served.daemon().expect("a daemon");
        let processes = [daemon, served.herdr_process(), bare.herdr_process()];
        // herdr looks at a new agent more often for its first seconds.
        thread::sleep(window / 6);
        let before = processes.map(Process::cpu_time);
        thread::sleep(window);
        for ((spent, process), before) in spent.iter_mut().zip(processes).zip(before) {
            *spent += process.cpu_time() - before;
        }
        assert!(bare.daemon().is_none(), "the daemon came back during the baseline");
    }
    let [daemon, with, without] = spent.map(|time| time.div_duration_f64(window * 2) * 100.0);
    row(
        &format!("Idle CPU with {AGENTS} agents, over {} s", (window * 2).as_secs()),
        format_args!(
            "{:.3}%: the daemon {daemon:.3}%, herdr {with:.3}% with it and {without:.3}% without",
            daemon + with - without
        ),
        "0.1%",
    );

    // Only now, since a sleeper would have started the daemon again.
    panes[0].sleep();
    let sleeper = panes[0].wait_for_sleeper();
    rest();
    let before = sleeper.wake_ups();
    let window = Duration::from_secs(effort.of(60) as u64);
    thread::sleep(window);
    let measure = format!("Wake-ups of a sleeper in {} s", window.as_secs());
    row(&measure, sleeper.wake_ups() - before, "no timer");
}

pub fn scale(effort: Effort) {
    let env = measure::installed(false, "");
    let mut panes: Vec<Pane> = Vec::new();
    for count in [50, 500].map(|count| effort.of(count)) {
        measure::fill(&env, &mut panes, count);
        let daemon = env.daemon().expect("a daemon");
        let client = env.daemon_client();
        // Until then a write to a terminal could have gone unnoted, so every screen is read.
        thread::sleep(Duration::from_secs(10));
        assert_eq!(client.status().expect("the daemon answers").panes.len(), count);
        for (what, request) in [("A routine look", Request::Refresh), ("`status`", Request::Status)]
        {
            let before = daemon.cpu_time();
            let rounds = effort.of(40);
            let look = |_| {
                // Sooner, the last inspection would still count as fresh.
                thread::sleep(Duration::from_millis(250));
                let start = Instant::now();
                client.ask(&request).expect("the daemon answers");
                start.elapsed()
            };
            let looks: Times = (0..rounds).map(look).collect();
            let cpu = (daemon.cpu_time() - before).as_secs_f64() * 1e3 / rounds as f64;
            let result = format_args!("{looks}, {cpu:.1} ms of the daemon's CPU");
            row(&format!("{what} at {count} panes"), result, "linear");
        }
        row(&format!("Daemon with {count} agents"), memory(daemon), "linear");
    }
}
