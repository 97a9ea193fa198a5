//! Drives the real lifecycle and the real store against the simulated world.

use std::mem;
use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_process::ProcessId;
use hibernate_protocol::Refusal;
use jiff::Timestamp;

use super::Sabotage;
use super::promises::Deed;
use super::world::{Agent, Program, World};
use crate::herdr::Snapshot;
use crate::lifecycle::locate::{self, locate};
use crate::lifecycle::{
    Effect, Facts, Front, HerdrResume, Life, Order, Seen, Sight, Timeouts, Typing, Whereabouts,
};
use crate::record::{Phase, Place, Record, Rest};

const TIMEOUTS: Timeouts = Timeouts {
    exit: Duration::from_secs(8),
    start: Duration::from_secs(8),
    keep_closed_tabs: Duration::from_hours(24),
};

pub struct Daemon {
    pub lives: Vec<Life>,
    sabotage: Option<Sabotage>,
}

/// The daemon was killed.
pub struct Crash;

fn clock(world: &World) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + world.now.0.cast_signed() / 1000 + world.skew).unwrap()
}

fn place(world: &World, snapshot: &Snapshot, at: usize) -> Place {
    let pane = snapshot.panes[at].clone();
    Place {
        pane: pane.pane_id,
        tab: pane.tab_id,
        workspace: pane.workspace_id,
        terminal: pane.terminal_id,
        server: world.server,
        shell: world.panes[at].shell,
    }
}

fn seen(world: &World, agent: &Agent) -> Seen {
    let children = world.children.iter().filter(|(_, parent)| *parent == agent.process);
    let draft = Some(agent.composer.clone()).filter(|draft| !draft.is_empty());
    let usable = agent.ready && !agent.terminated;
    let unknown = (!usable).then(|| Refusal::Unknown("no composer".into()));
    Seen {
        leader: agent.process,
        agent: agent.process,
        tree: children.map(|(child, _)| *child).chain([agent.process]).collect(),
        session: Some(agent.session.clone()),
        launch: Some(agent.launch.clone()),
        transcript: None,
        screen: InputScreen {
            composer: if usable {
                draft.clone().map_or(Composer::Empty, Composer::Draft)
            } else {
                Composer::Absent
            },
            text: agent.composer.clone(),
            working: agent.working,
            ..InputScreen::default()
        },
        draft,
        settled: true,
        refusals: agent.working.then_some(Refusal::Working).into_iter().chain(unknown).collect(),
    }
}

impl Daemon {
    pub fn start(world: &World, sabotage: Option<Sabotage>) -> Self {
        let mut records = world.store().load().unwrap().records;
        for record in records.iter_mut().filter(|_| sabotage == Some(Sabotage::ResendsInput)) {
            record.mail.waiting.prompts.extend(record.mail.in_flight.take());
        }
        Self {
            lives: records.into_iter().map(|record| Life::new(record, world.now)).collect(),
            sabotage,
        }
    }

    /// The index of the record's pane.
    fn find(
        &self,
        world: &World,
        record: &Record,
        snapshot: &Snapshot,
    ) -> Result<usize, Whereabouts> {
        let trusted = snapshot.panes.iter().find(|pane| pane.pane_id == record.place.pane);
        let trusted = trusted.filter(|_| self.sabotage == Some(Sabotage::TrustsPaneIds));
        let pane = trusted.map_or_else(|| locate(record, snapshot, world.server), Ok)?;
        let at = snapshot.panes.iter().position(|other| other.terminal_id == pane.terminal_id);
        at.filter(|_| record.phase.has_pane()).ok_or(Whereabouts::Unproven)
    }

    /// A guest or a person asks for something, without regard to whether it makes sense.
    pub fn take_request(&mut self, world: &mut World) {
        let Some(index) = (!self.lives.is_empty()).then(|| world.random.usize(..self.lives.len()))
        else {
            return;
        };
        let at = self.find(world, self.lives[index].record(), &world.snapshot());
        let life = &mut self.lives[index];
        match at.map(|at| world.panes[at].agent().cloned()) {
            Ok(Some(agent)) if !agent.terminated => {
                let _ = life.stop(
                    Order::Automatic,
                    &seen(world, &agent),
                    Rest::since(clock(world)),
                    world.now,
                );
            }
            Err(_) if !life.record().phase.has_pane() && world.one_in(8) => {
                Self::restore(life, world)
            }
            _ if world.one_in(3) => life.wake(world.now),
            _ => {}
        }
    }

    pub fn restore(life: &mut Life, world: &mut World) {
        let at = world.open_pane();
        world.panes[at].housed.push(life.record().session.clone());
        life.rehome(place(world, &world.snapshot(), at), world.now);
    }

    /// One look. While `stormy`, the daemon may die after any effect, and the world moves meanwhile.
    pub fn pass(&mut self, world: &mut World, stormy: bool) -> Result<(), Crash> {
        let snapshot = world.snapshot();
        for index in (0..self.lives.len()).rev() {
            let mut life = self.lives.remove(index);
            if self.step(&mut life, world, &snapshot, stormy)? {
                self.lives.push(life);
            }
        }
        for (at, pane) in snapshot.panes.iter().enumerate() {
            let mut records = self.lives.iter().map(Life::record);
            let resident =
                records.find(|record| self.find(world, record, &snapshot).ok() == Some(at));
            world.panes[at].label = locate::label(pane, resident);
            if let (None, Some(agent)) =
                (resident, world.panes[at].agent().filter(|a| a.ready).cloned())
            {
                let (id, place) = (locate::new_id(&mut world.random), place(world, &snapshot, at));
                let phase = Phase::Awake { leader: agent.process };
                let record =
                    Record::new(id, "claude".into(), agent.session, agent.launch, place, phase);
                self.lives.push(Life::new(record, world.now));
            }
        }
        Ok(())
    }

    /// Returns whether the record lives on.
    fn step(
        &self,
        life: &mut Life,
        world: &mut World,
        snapshot: &Snapshot,
        stormy: bool,
    ) -> Result<bool, Crash> {
        for _ in 0..20 {
            let at = self.find(world, life.record(), snapshot);
            let Some(effect) = life.step(&self.facts(life.record(), world, snapshot, at.clone()))
            else {
                return Ok(true);
            };
            let dies = stormy && world.one_in(25);
            if dies && world.random.bool() {
                world.disk.fail_after(Some(world.random.u32(..8)));
            }
            let removes = effect == Effect::Remove;
            perform(effect, life, world, at.ok());
            let removed = removes && life.save_error().is_none();
            if dies {
                world.disk.fail_after(None);
                return Err(Crash);
            } else if removed {
                return Ok(false);
            } else if stormy && world.one_in(4) {
                world.run_a_little();
                let at = world.random.usize(..=world.panes.len());
                if let Some(Program::Agent(agent)) =
                    world.panes.get_mut(at).map(|pane| &mut pane.program)
                {
                    agent.working |= agent.ready && !agent.terminated;
                }
            }
        }
        panic!("{life:#?} never stops stepping");
    }

    fn facts(
        &self,
        record: &Record,
        world: &World,
        snapshot: &Snapshot,
        at: Result<usize, Whereabouts>,
    ) -> Facts {
        let sight = |at: usize| {
            let front = match &world.panes[at].program {
                Program::Shell => Front::Shell,
                Program::Sleeper(sleeper) if sleeper.record.id == record.id => Front::Sleeper,
                Program::Sleeper(_) | Program::Editor => Front::Other,
                Program::Agent(agent) => {
                    let mut seen = seen(world, agent);
                    if self.sabotage == Some(Sabotage::ChecksOnce) {
                        seen.refusals.clear();
                    }
                    Front::Agent(seen.into())
                }
            };
            let pane = &snapshot.panes[at];
            let herdr_resume =
                match (world.resumes && pane.session().is_some(), world.panes[at].resume_due) {
                    (false, _) => HerdrResume::No,
                    (true, true) => HerdrResume::Pending,
                    (true, false) => HerdrResume::Typed,
                };
            Whereabouts::Here(Box::new(Sight {
                place: place(world, snapshot, at),
                front,
                sleeper: None,
                herdr_resume,
            }))
        };
        let note = record.rest.as_ref().and_then(|_| world.store().note(&record.id));
        let is_sleeper = |process: ProcessId| {
            world.panes.iter().any(|pane| pane.agent().is_none() && pane.process() == Some(process))
        };
        let tree = if let Phase::Stopping { tree, .. } = &record.phase {
            tree.clone()
        } else {
            Vec::new()
        };
        Facts {
            now: world.now,
            clock: clock(world),
            timeouts: TIMEOUTS,
            pane: at.map_or_else(|gone| gone, sight),
            alive: record.phase.process().is_some_and(|process| world.is_alive(process)),
            survivors: tree.into_iter().filter(|process| world.is_alive(*process)).collect(),
            note_is_open: note.as_ref().is_some_and(|note| is_sleeper(note.sleeper)),
            note,
            superseded: self
                .lives
                .iter()
                .any(|other| other.supersedes(record, |p| world.is_alive(p))),
        }
    }
}

fn perform(effect: Effect, life: &mut Life, world: &mut World, at: Option<usize>) {
    let record = life.record().clone();
    match (effect, at) {
        (Effect::Save, _) => {
            life.saved(world.store().save(&record).map_err(|e| e.to_string()), world.now)
        }
        (Effect::Remove, _) => {
            let expired =
                matches!(record.phase, Phase::Parked { expires: Some(at) } if at <= clock(world));
            world.deeds.extend(expired.then_some(Deed::Expired(record.clone().into())));
            life.saved(world.store().remove(&record.id).map_err(|e| e.to_string()), world.now);
        }
        (Effect::Stop { agent, .. }, _) => {
            signal(world, &record, &[agent], false);
            life.signalled(Ok(()), world.now);
        }
        (Effect::Terminate(processes), _) => signal(world, &record, &processes, false),
        (Effect::Kill(processes), _) => signal(world, &record, &processes, true),
        (Effect::StartSleeper { wary }, Some(at)) => {
            if let Some(former) = world.panes.iter_mut().find(|pane| pane.holds(&record.id)) {
                former.program = Program::Shell;
                return life.typed(Typing::NotYet, world.now);
            } else if wary && world.panes[at].half_typed {
                return life.typed(Typing::InUse, world.now);
            }
            world.deeds.push(Deed::Typed {
                pane: world.panes[at].clone().into(),
                session: record.session,
            });
            world.panes[at].half_typed = false;
            world.start_sleeper(at, &record.id);
            life.typed(Typing::Done, world.now);
        }
        (effect, Some(at)) => match (effect, &mut world.panes[at].program) {
            (Effect::Rouse, Program::Sleeper(sleeper)) => sleeper.roused = true,
            (Effect::Write(paste), Program::Agent(agent)) if agent.ready => {
                let text = paste
                    .replace("\x1b[200~", "")
                    .replace("\x1b[201~", "")
                    .replace(['\x01', '\x05'], "");
                agent.composer += &text;
                world.deeds.push(Deed::Pasted(text));
            }
            (Effect::Submit, Program::Agent(agent)) => {
                world.deeds.push(Deed::Submitted(mem::take(&mut agent.composer)))
            }
            (effect, _) => world.deeds.push(Deed::Misdirected(effect)),
        },
        (effect, None) => world.deeds.push(Deed::Misdirected(effect)),
    }
}

fn signal(world: &mut World, record: &Record, processes: &[ProcessId], kill: bool) {
    world
        .children
        .retain(|(child, _)| !(processes.contains(child) && (kill || child.pid % 2 == 0)));
    let on_disk = world.disk.durable(format!("records/{}/record.json", record.id).as_ref());
    for pane in &mut world.panes {
        if let Program::Agent(agent) = &mut pane.program
            && processes.contains(&agent.process)
        {
            let on_disk = on_disk.as_ref().and_then(|bytes| serde_json::from_slice(bytes).ok());
            world.deeds.push(Deed::Signalled { agent: agent.clone(), on_disk });
            agent.terminated = true;
            if kill {
                pane.program = Program::Shell;
            }
        }
    }
}
