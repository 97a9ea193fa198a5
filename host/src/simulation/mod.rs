//! A seeded simulation of the real lifecycle and the real store, under every fault at once.
//!
//! herdr's events only ever make the daemon look. So a lost event is a pass that does not happen,
//! and a replayed one is a pass too many.
//!
//! `SIMULATION_SEEDS=0..100000` chooses the runs. A failure names its seed.

mod daemon;
mod disk;
mod person;
mod promises;
mod world;

use std::time::Duration;

use anyhow::Result;
use daemon::Daemon;
use promises::Promises;
use world::{Program, World};

const STORM_TICKS: usize = 200;
const CALM_TICKS: usize = 30;

/// Faults put into the daemon on purpose, to show that the checkers notice.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Sabotage {
    SkipsSyncs,
    ChecksOnce,
    TrustsPaneIds,
    ResendsInput,
}

struct Run {
    world: World,
    daemon: Option<Daemon>,
    promises: Promises,
    sabotage: Option<Sabotage>,
}

fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<Promises> {
    let mut run =
        Run { world: World::new(seed), daemon: None, promises: Promises::default(), sabotage };
    if sabotage == Some(Sabotage::SkipsSyncs) {
        run.world.disk.ignore_syncs();
    }
    for _ in 0..STORM_TICKS {
        run.storm()?;
    }
    run.world.unkind = false;
    run.world.disk.fail_after(None);
    run.calm(|_, _| {})?;
    Promises::check_settled(&run.world)?;

    for pane in &mut run.world.panes {
        pane.half_typed = false;
        if matches!(pane.program, Program::Editor) {
            pane.program = Program::Shell;
        }
    }
    run.calm(|daemon, world| {
        for life in daemon
            .lives
            .iter_mut()
            .filter(|life| !world.runs(&life.record().session))
            .collect::<Vec<_>>()
        {
            if !life.record().phase.has_pane() {
                Daemon::restore(life, world);
            }
            life.wake(world.now);
        }
    })?;
    run.promises.check_all_back(&run.world)?;
    Ok(run.promises)
}

impl Run {
    fn storm(&mut self) -> Result<()> {
        let world = &mut self.world;
        let longest = if world.one_in(30) { 10_000 } else { 500 };
        world.now = world.now + Duration::from_millis(world.random.u64(..longest));
        world.run_a_little();
        if world.one_in(2) {
            world.meddle();
        }
        match world.random.u8(..200) {
            0..=3 => self.daemon = None,
            4 => world.skew += world.random.i64(-200_000..200_000),
            5 => world.disk.fail_after(Some(0)),
            6..=15 => world.disk.fail_after(None),
            16 => {
                // A live handoff.
                world.server = world.spawn();
                (0..world.panes.len()).for_each(|at| world.panes[at].terminal = world.serial());
            }
            17 | 18 => {
                world.saved = world.panes.clone();
                world.restart();
            }
            19 => world.restart(),
            20 => {
                world.disk.cut_power(&mut world.random);
                world.restart();
                self.daemon = None;
            }
            _ => {}
        }
        if self.daemon.is_none() && world.one_in(3) {
            self.daemon = Some(Daemon::start(world, self.sabotage));
        }
        for _ in 0..world.random.u8(..3) {
            let Some(daemon) = &mut self.daemon else { break };
            if daemon.pass(world, true).is_err() {
                self.daemon = None;
            } else if world.one_in(3) {
                daemon.take_request(world);
            }
        }
        self.promises.check(world)
    }

    fn calm(&mut self, ask: impl Fn(&mut Daemon, &mut World)) -> Result<()> {
        let world = &mut self.world;
        let daemon = self.daemon.get_or_insert_with(|| Daemon::start(world, self.sabotage));
        for _ in 0..CALM_TICKS {
            world.now = world.now + Duration::from_secs(4);
            (0..8).for_each(|_| world.run_a_little());
            ask(daemon, world);
            let _ = daemon.pass(world, false);
            self.promises.check(world)?;
        }
        Ok(())
    }
}

/// By default a quick set, and each seed that once found a fault.
fn seeds() -> Vec<u64> {
    let Ok(range) = std::env::var("SIMULATION_SEEDS") else {
        return (0..200)
            .chain([259, 523, 535, 1049, 4137, 13830, 21713, 34630, 35703, 47394])
            .collect();
    };
    let bounds =
        range.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    bounds.expect("SIMULATION_SEEDS is a range such as 0..1000").collect()
}

#[test]
fn the_promises_hold_under_every_fault_and_everything_settles() {
    let (mut stops, mut resumes, mut prompts) = (0, 0, 0);
    let mut failures = Vec::new();
    for seed in seeds() {
        match run(seed, None) {
            Ok(kept) => {
                (stops, resumes, prompts) =
                    (stops + kept.stops, resumes + kept.resumes, prompts + kept.prompts)
            }
            Err(broken) => {
                failures.push(format!("SIMULATION_SEEDS={seed}..{}: {broken}", seed + 1))
            }
        }
    }
    assert!(failures.is_empty(), "{} runs failed:\n{}", failures.len(), failures.join("\n"));
    println!(
        "{} runs: {stops} stops, {resumes} resumes, {prompts} prompts delivered",
        seeds().len()
    );
    assert!(seeds().len() < 100 || stops.min(resumes).min(prompts) > 100, "the runs do too little");
}

#[test]
fn the_checkers_catch_a_daemon_that_is_broken_on_purpose() {
    for (sabotage, complaint) in [
        (Sabotage::SkipsSyncs, "before its record was synced"),
        (Sabotage::ChecksOnce, "a working agent was signalled"),
        (Sabotage::TrustsPaneIds, "a stranger's pane"),
        (Sabotage::ResendsInput, "delivered twice"),
    ] {
        let caught = |seed| {
            run(seed, Some(sabotage)).is_err_and(|broken| broken.to_string().contains(complaint))
        };
        assert!((0..2000).any(caught), "{sabotage:?} went unnoticed");
    }
}
