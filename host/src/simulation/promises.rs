//! The checkers. They know the world and the disk, and nothing of how the lifecycle works.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use hibernate_agents::Launch;
use hibernate_protocol::SessionId;

use super::world::{Agent, Pane, Program, World};
use crate::lifecycle::Effect;
use crate::record::{Phase, Record};

/// Something that happened, as an onlooker would note it.
pub enum Deed {
    Signalled { agent: Agent, on_disk: Option<Box<Record>> },
    Typed { pane: Box<Pane>, session: SessionId },
    Resumed { session: SessionId, launch: Launch },
    StartedByOthers { session: SessionId, launch: Launch },
    Received(String),
    Pasted(String),
    Submitted(String),
    Misdirected(Effect),
    Expired(Box<Record>),
}

#[derive(Default)]
pub struct Promises {
    /// Conversations that we stopped, and that have not run since.
    stopped: BTreeSet<SessionId>,
    /// Every way in which each conversation was started by someone else.
    launches: BTreeMap<SessionId, Vec<Launch>>,
    /// Prompts and drafts that have reached no composer yet.
    owed: BTreeSet<String>,
    submitted: BTreeSet<String>,
    pub stops: u64,
    pub resumes: u64,
    pub prompts: u64,
}

impl Promises {
    pub fn check(&mut self, world: &mut World) -> Result<()> {
        let news = world.disk.take_changed() || !world.deeds.is_empty();
        for deed in std::mem::take(&mut world.deeds) {
            self.witness(deed)?;
        }
        let running: Vec<_> = world.panes.iter().filter_map(Pane::agent).collect();
        let sessions: BTreeSet<_> = running.iter().map(|agent| &agent.session).collect();
        ensure!(sessions.len() == running.len(), "a session runs twice");
        for agent in running.iter().filter(|agent| agent.ready && !agent.terminated) {
            self.stopped.remove(&agent.session);
        }
        if !news || (self.stopped.is_empty() && self.owed.is_empty()) {
            return Ok(());
        }

        let store = world.store();
        let records = store.peek()?;
        for session in &self.stopped {
            ensure!(
                records.iter().any(|record| record.session == *session),
                "{session} lost its record"
            );
        }
        let mail: Vec<_> = records
            .iter()
            .map(|record| record.mail_with(store.note(&record.id).as_ref()))
            .collect();
        let kept: Vec<_> = mail.iter().flat_map(|mail| mail.texts()).collect();
        for text in &self.owed {
            ensure!(kept.iter().any(|kept| kept.contains(text)), "input was lost: {text}");
        }
        Ok(())
    }

    fn witness(&mut self, deed: Deed) -> Result<()> {
        match deed {
            Deed::Signalled { agent, on_disk } => {
                ensure!(!agent.working, "a working agent was signalled");
                let recorded = on_disk
                    .is_some_and(|record| record.session == agent.session && record.rest.is_some());
                ensure!(
                    recorded || agent.terminated,
                    "an agent was signalled before its record was synced"
                );
                if !agent.terminated {
                    self.owed.extend(Some(agent.composer).filter(|draft| !draft.is_empty()));
                    self.stopped.insert(agent.session);
                    self.stops += 1;
                }
            }
            Deed::Typed { pane, session } => {
                ensure!(matches!(pane.program, Program::Shell), "a line was typed into a program");
                ensure!(!pane.resume_due, "a line was typed where herdr is starting an agent");
                ensure!(pane.housed.contains(&session), "a line was typed into a stranger's pane");
            }
            Deed::Resumed { session, launch } => {
                ensure!(
                    self.launches[&session].contains(&launch),
                    "{session} came back another way"
                );
                self.resumes += 1;
            }
            Deed::StartedByOthers { session, launch } => {
                self.launches.entry(session).or_default().push(launch)
            }
            Deed::Received(prompt) => drop(self.owed.insert(prompt)),
            Deed::Pasted(text) => self.owed.retain(|owed| !text.contains(owed)),
            Deed::Submitted(text) => {
                ensure!(
                    text.matches('<').count() == 1 && text.starts_with("<prompt"),
                    "{text} was submitted"
                );
                ensure!(self.submitted.insert(text.clone()), "{text} was delivered twice");
                self.prompts += 1;
            }
            Deed::Misdirected(effect) => bail!("{effect:?} went to the wrong program"),
            Deed::Expired(record) => {
                self.stopped.remove(&record.session);
                self.owed.retain(|owed| !record.mail.texts().any(|text| text.contains(owed)));
            }
        }
        Ok(())
    }

    /// Once the faults have stopped, each record on disk tells the truth and nothing is under way.
    pub fn check_settled(world: &World) -> Result<()> {
        let contents = world.store().load()?;
        ensure!(contents.problems.is_empty(), "{:?}", contents.problems);
        for record in &contents.records {
            let holds = |pane: &Pane| pane.holds(&record.id);
            let settled = match record.phase {
                Phase::Awake { leader } => world.is_alive(leader),
                Phase::Asleep | Phase::Failed { .. } => world.panes.iter().any(holds),
                Phase::Left | Phase::Detached { .. } | Phase::Parked { .. } => true,
                Phase::Stopping { .. } | Phase::Waking { .. } | Phase::Restoring => false,
            };
            ensure!(settled, "{} is still {:?}", record.session, record.phase);
        }
        for agent in world.panes.iter().filter_map(Pane::agent) {
            let awake = Phase::Awake { leader: agent.process };
            ensure!(
                contents.records.iter().any(|record| record.phase == awake),
                "{} has no record",
                agent.session
            );
        }
        Ok(())
    }

    /// Once each has been asked for, every conversation that we stopped is running.
    pub fn check_all_back(&self, world: &World) -> Result<()> {
        let mut records = world.store().peek()?;
        records.retain(|record| self.stopped.contains(&record.session));
        ensure!(self.stopped.is_empty(), "{:?} never came back: {records:?}", self.stopped);
        Ok(())
    }
}
