//! What the daemon and the sleepers cost.

use std::thread;
use std::time::{Duration, Instant};

use hibernate_tests::process::Process;
use hibernate_tests::{Bed, Pane};

use crate::measure::{self, Effort, Times, megabytes, rest, row};

const AGENTS: usize = 20;

/// Private memory counts the pages of the executable that nothing else maps just then.
fn memory(process: Process) -> String {
    format!(
        "{} private, of which {} anonymous; {} RSS",
        megabytes(process.private_memory()),
        megabytes(process.anonymous_memory()),
        megabytes(process.resident_memory()),
    )
}

/// A daemon that found its guest compiled, as it does on every start but the first.
fn warm_daemon(bed: &Bed) -> Process {
    bed.kill_daemon();
    bed.status();
    bed.daemon().expect("a daemon")
}

pub fn daemon(effort: Effort) {
    let bed = measure::installed(false, "");
    let mut panes = Vec::new();
    measure::fill(&bed, &mut panes, AGENTS);
    let daemon = warm_daemon(&bed);
    let cycle_all = |rounds| {
        for _ in 0..rounds {
            measure::wait_until_all_stoppable(&bed, AGENTS);
            bed.hibernate(&["sleep", "--all"]).exits(0);
            bed.hibernate(&["wake", "--all"]).exits(0);
        }
        rest();
    };

    panes[0].sleep();
    rest();
    row("One sleeper", memory(panes[0].wait_for_sleeper()), "1 MB private");
    panes[0].wake();
    rest();
    row(&format!("Daemon with {AGENTS} agents"), memory(daemon), "4 MB private, 15 MB RSS");
    let mut done = 0;
    for rounds in [5, 25, 50].map(|rounds| effort.of(rounds)) {
        cycle_all(rounds - done);
        done = rounds;
        assert!(daemon.is_alive());
        row(&format!("The same after {} cycles", done * AGENTS), memory(daemon), "flat");
    }
}

pub fn idle_cpu(effort: Effort) {
    let bed = measure::installed(false, "");
    let mut panes = Vec::new();
    measure::fill(&bed, &mut panes, AGENTS);
    let herdr = bed.herdr_process();
    let window = Duration::from_secs(effort.of(60) as u64);
    let spent = |processes: &[Process]| -> Vec<Duration> {
        // herdr looks at a new agent more often for its first seconds.
        thread::sleep(window / 6);
        let before: Vec<Duration> = processes.iter().map(|process| process.cpu_time()).collect();
        thread::sleep(window);
        processes.iter().zip(before).map(|(process, before)| process.cpu_time() - before).collect()
    };

    let rounds = 2;
    let [mut daemon, mut with, mut without] = [Duration::ZERO; 3];
    for _ in 0..rounds {
        bed.status();
        let times = spent(&[bed.daemon().expect("a daemon"), herdr]);
        (daemon, with) = (daemon + times[0], with + times[1]);
        bed.kill_daemon();
        without += spent(&[herdr])[0];
        assert!(bed.daemon().is_none(), "the daemon came back during the baseline");
    }
    let [daemon, with, without] =
        [daemon, with, without].map(|time| time.div_duration_f64(window * rounds) * 100.0);
    row(
        &format!("Idle CPU with {AGENTS} agents, over {} s", (window * rounds).as_secs()),
        format_args!(
            "{:.2}%: the daemon {daemon:.2}%, herdr {with:.2}% with it and {without:.2}% without",
            daemon + with - without
        ),
        "0.1%",
    );

    // Only now, since a sleeper would have started the daemon again.
    panes[0].sleep();
    let sleeper = panes[0].wait_for_sleeper();
    rest();
    let before = sleeper.wake_ups();
    thread::sleep(window);
    let measure = format!("Wake-ups of a sleeper in {} s", window.as_secs());
    row(&measure, sleeper.wake_ups() - before, "no timer");
}

pub fn scale(effort: Effort) {
    let bed = measure::installed(false, "");
    let mut panes: Vec<Pane> = Vec::new();
    for count in [50, 500].map(|count| effort.of(count)) {
        measure::fill(&bed, &mut panes, count);
        let (daemon, client) = (bed.daemon().expect("a daemon"), bed.daemon_client());
        let before = daemon.cpu_time();
        let look = |_| {
            let start = Instant::now();
            assert_eq!(client.status().expect("the daemon answers").panes.len(), count);
            start.elapsed()
        };
        let looks: Times = (0..10).map(look).collect();
        let cpu = (daemon.cpu_time() - before).as_millis() / 10;
        row(
            &format!("A look at {count} panes"),
            format_args!("{looks}, {cpu} ms of the daemon's CPU; {}", memory(daemon)),
            "linear",
        );
    }
}
