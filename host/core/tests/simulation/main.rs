//! A seeded simulation of the real supervisor, sleepers, handovers and store, under every fault at once.
//!
//! Only the world is a model: herdr, shells, agents, the disk and people.
//! `SIMULATION_SEEDS=0..100000` chooses the runs. A failure names its seed, and a single seed is
//! traced.
#![allow(clippy::disallowed_methods, clippy::disallowed_macros, reason = "only the core lacks I/O")]

mod agent;
mod disk;
mod handover;
mod herdr;
mod machine;
mod pane;
mod person;
mod promises;
mod run;
mod scripted;
mod sleeper;
mod system;
mod world;

use std::ops::Range;
use std::time::Duration;
use std::{env, mem};

use promises::Promises;
use run::Run;
use world::World;

fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn simulate(world: World) -> Promises {
    let mut run = Run::new(world);
    run.storm();
    run.calm();
    mem::take(&mut run.machine.world().promises)
}

fn seeds() -> Range<u64> {
    let range = env::var("SIMULATION_SEEDS").unwrap_or("0..200".into());
    let bounds =
        range.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    bounds.expect("SIMULATION_SEEDS is a range such as 0..1000")
}

#[test]
fn the_promises_hold_under_every_fault_and_everything_settles() {
    let runs = seeds().count();
    let mut totals = [0; 4];
    let mut failures = Vec::new();
    for seed in seeds() {
        let mut world = World::new(seed);
        world.promises.is_traced = runs == 1;
        let Promises { broken, stops, resumes, prompts, parks, .. } = simulate(world);
        failures.extend(broken.map(|why| format!("SIMULATION_SEEDS={seed}..{}: {why}", seed + 1)));
        totals
            .iter_mut()
            .zip([stops, resumes, prompts, parks])
            .for_each(|(total, count)| *total += count);
    }
    let [stops, resumes, prompts, parks] = totals;
    println!("{runs} runs: {stops} stops, {resumes} resumes, {prompts} prompts, {parks} parks");
    assert!(failures.is_empty(), "{} runs failed:\n{}", failures.len(), failures.join("\n"));
    assert!(runs < 200 || totals.iter().all(|&total| total > 20), "the runs do too little");
}

#[test]
fn the_checkers_notice_a_disk_that_ignores_syncs() {
    let is_noticed = |seed| {
        let world = World::new(seed);
        world.disk.ignore_syncs();
        simulate(world).broken.is_some_and(|why| why.contains("before its record was synced"))
    };
    assert!((0..20).any(is_noticed));
}
