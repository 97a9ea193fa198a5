//! The world with its real sleepers and handovers, and the passing of time.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::{mem, panic};

use hibernate_core::NAME;
use hibernate_core::handover::Handover;
use hibernate_core::link::{StopError, ToSleeper};
use hibernate_core::ports::Untouched;
use hibernate_core::sleeper::{Ending, Exit, Sleeper, SleeperIo};
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId};

use crate::handover::SimulatedTerminal;
use crate::millis;
use crate::pane::{Pane, Stimulus};
use crate::sleeper::SimulatedIo;
use crate::world::World;

/// Unwinds the daemon's stack, in place of SIGKILL.
pub struct Crash;

pub struct Machine {
    world: Rc<RefCell<World>>,
    pub sleepers: RefCell<BTreeMap<u32, Sleeper<SimulatedIo>>>,
    handovers: RefCell<BTreeMap<u32, Handover<SimulatedTerminal>>>,
}

impl Machine {
    pub fn new(world: World) -> Self {
        Self {
            world: Rc::new(world.into()),
            sleepers: RefCell::default(),
            handovers: RefCell::default(),
        }
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    /// The world, at one of the daemon's calls. Before it, time may pass, people may type or change
    /// tabs, and the daemon may be killed.
    pub fn world_later(&self) -> RefMut<'_, World> {
        if self.world().fault(25) {
            let mut world = self.world();
            if world.fault(150) {
                world.trace(format_args!("the daemon crashes"));
                drop(world);
                panic::resume_unwind(Box::new(Crash));
            } else if world.fault(10) {
                world.interject();
            }
            let end = world.now + millis(world.random.u64(..40));
            drop(world);
            self.run_until(end, |_| false);
        }
        self.world()
    }

    /// Lets time pass, up to `end` or until `is_done` holds.
    pub fn run_until(&self, end: Moment, is_done: impl Fn(&World) -> bool) {
        loop {
            self.settle();
            let mut world = self.world();
            if world.now >= end || is_done(&world) {
                return;
            }
            let sleepers = self.sleepers.borrow();
            let handovers = self.handovers.borrow();
            let deadlines = world
                .panes
                .iter()
                .filter_map(Pane::deadline)
                .chain(handovers.values().map(Handover::deadline))
                .chain(sleepers.values().filter_map(Sleeper::deadline));
            world.now = deadlines.fold(end, Moment::min).max(world.now + millis(1));
        }
    }

    /// Does all that is due now.
    pub fn settle(&self) {
        let count = self.world().panes.len();
        for at in 0..count {
            self.world().step(at);
            self.step_handover(at);
            while self.step_sleeper(at) {}
        }
        let world = self.world();
        self.sleepers.borrow_mut().retain(|pid, _| world.processes.contains_key(pid));
        self.handovers.borrow_mut().retain(|pid, _| world.processes.contains_key(pid));
    }

    pub fn hand_over(
        &self,
        record: RecordId,
        terminal: ProcessId,
        proof: Untouched,
    ) -> Result<(), StopError> {
        let mut world = self.world();
        let is_there = |pane: &Pane| pane.shell.pid == terminal.pid && pane.agent.is_some();
        let saved = world.store().record(&record).ok().filter(|_| world.panes.iter().any(is_there));
        let saved = saved.ok_or_else(|| StopError::Failed("it has gone".into()))?;
        let process = world.spawn(NAME, 0);
        let now = world.now;
        drop(world);
        let io = SimulatedTerminal { world: self.world.clone(), process, terminal, record, proof };
        let handover = Handover::begin(io, process, saved, now)
            .inspect_err(|_| _ = self.world().processes.remove(&process.pid))?;
        self.handovers.borrow_mut().insert(process.pid, handover);
        Ok(())
    }

    fn step_handover(&self, at: usize) {
        let mut world = self.world();
        let now = world.now;
        let Some(own) = &mut world.panes[at].handover else { return };
        let process = own.process;
        let stimuli = mem::take(&mut own.stimuli);
        drop(world);
        let mut handovers = self.handovers.borrow_mut();
        let Some(handover) = handovers.get_mut(&process.pid) else { return };
        for stimulus in stimuli {
            match stimulus {
                Stimulus::Input(bytes) => handover.handle_input(&bytes, false, now),
                _ => handover.handle_mark(now),
            }
        }
        handover.tick(now);
        if handover.outcome().is_some() {
            self.world().end_handover(at);
        }
    }

    /// One turn of a sleeper's event loop. Returns whether there was anything to do.
    fn step_sleeper(&self, at: usize) -> bool {
        let mut world = self.world();
        let now = world.now;
        let Some(own) = &mut world.panes[at].sleeper else { return false };
        let process = own.process;
        let stimuli = mem::take(&mut own.stimuli);
        drop(world);
        match stimuli.first() {
            Some(Stimulus::Start(id)) => self.start_sleeper(at, process, id),
            Some(Stimulus::Run) => self.start_relay(at, process),
            _ => {}
        }
        let mut sleepers = self.sleepers.borrow_mut();
        let Some(sleeper) = sleepers.get_mut(&process.pid) else { return false };
        if stimuli.is_empty() && sleeper.deadline().is_none_or(|due| due > now) {
            return false;
        }
        for stimulus in &stimuli {
            match stimulus {
                Stimulus::Input(bytes) => sleeper.handle_input(bytes, now),
                Stimulus::Output => sleeper.handle_output(b"\x1b[?2004hx", now),
                Stimulus::Exit(status) => sleeper.handle_exit(Exit::Code(*status), now),
                Stimulus::Message(ToSleeper::Welcome { .. }) => sleeper.handle_welcome(),
                Stimulus::Message(ToSleeper::Wake) => sleeper.handle_wake(),
                Stimulus::Message(ToSleeper::Dismiss) => sleeper.handle_dismiss(),
                Stimulus::Message(ToSleeper::Assign { record }) => sleeper.handle_assign(record),
                Stimulus::Start(_) | Stimulus::Run | Stimulus::Mark | Stimulus::Message(_) => {}
            }
        }
        sleeper.tick(now);
        let mut world = self.world();
        match sleeper.ending() {
            None => {
                return !stimuli.is_empty()
                    || world.panes[at].sleeper.iter().any(|own| !own.stimuli.is_empty());
            }
            Some(Ending::Exec) => {
                world.panes[at].sleeper = None;
                world.processes.entry(process.pid).and_modify(|(name, _)| *name = "agent");
                world.resume(at, process, sleeper.record().unwrap());
                sleepers.remove(&process.pid);
            }
            Some(_) => world.end_sleeper(at),
        }
        false
    }

    fn start_relay(&self, at: usize, process: ProcessId) {
        let mut world = self.world();
        let Some(leader) = world.panes[at].agent.as_ref().map(|agent| agent.process) else {
            return world.end_sleeper(at);
        };
        world.panes[at].sleeper.iter_mut().for_each(|own| own.is_connected = true);
        let io = SimulatedIo { world: self.world.clone(), process };
        let relay = Sleeper::relaying(io, process, leader, world.now);
        self.sleepers.borrow_mut().insert(process.pid, relay);
    }

    fn start_sleeper(&self, at: usize, process: ProcessId, id: &RecordId) {
        let store = self.world().store();
        let mut io = SimulatedIo { world: self.world.clone(), process };
        let last = store.report(id);
        let record = store.record(id).ok().filter(|record| record.sleep.is_some());
        let Some(record) = record.filter(|_| io.lock(Some(id)).is_ok()) else {
            return self.world().end_sleeper(at);
        };
        let mut world = self.world();
        world.promises.lost_its_enter(&record.input.waiting.unsent);
        world.promises.restored_draft(&record.input_with(last.as_ref()).waiting.unsent);
        let now = world.now;
        let pane = &mut world.panes[at];
        pane.sleeper
            .iter_mut()
            .for_each(|own| (own.kind, own.is_connected) = (Some(record.agent.clone()), true));
        pane.stimulate(Stimulus::Message(ToSleeper::Welcome { secrets: None }));
        if pane.housed.as_ref().is_some_and(|housed| !housed.contains(&record.session)) {
            world.promises.fail(format!("{} got a stranger's pane", record.session));
        }
        drop(world);
        self.sleepers
            .borrow_mut()
            .insert(process.pid, Sleeper::new(io, process, record, last.as_ref(), now));
    }
}
