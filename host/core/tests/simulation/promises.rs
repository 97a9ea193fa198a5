//! The checkers. They know the world and the disk, and nothing of how the core works.

use std::collections::{BTreeMap, BTreeSet};

use hibernate_agents::Launch;
use hibernate_core::Ticket;
use hibernate_core::record::{LaunchFidelity, Phase, Record};
use hibernate_protocol::{AgentKind, SessionId};

use crate::agent::{self, Agent, KNOWN, PLAIN};
use crate::world::World;

#[derive(Default)]
pub struct Promises {
    pub is_traced: bool,
    /// The first promise that was broken.
    pub broken: Option<String>,
    /// Conversations that we stopped, and that have not run since.
    stopped: BTreeSet<SessionId>,
    /// Every way in which each conversation was started by someone else.
    launches: BTreeMap<SessionId, Vec<Launch>>,
    /// Prompts and drafts that are in no running agent's composer, and were never submitted.
    owed: BTreeSet<String>,
    pub is_disk_full: bool,
    /// Those that were owed while the disk was full. They are on screen, and no more is promised.
    unsaved: BTreeSet<String>,
    /// Prompts that were cut off before their Enter, and so are drafts.
    unentered: BTreeSet<String>,
    submitted: BTreeSet<String>,
    /// The number of each conversation's last prompt, and the first number that has a place in the
    /// order. One from before that may be held in another pane than the one that runs it.
    order: BTreeMap<SessionId, (u32, u32)>,
    pub unanswered: BTreeSet<u64>,
    has_changed: bool,
    tickets: u64,
    pub stops: u64,
    pub resumes: u64,
    pub prompts: u64,
    pub parks: u64,
    pub lines_typed: u64,
}

/// The prompts and lines of drafts in a text.
fn texts_in(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('>')
        .filter_map(|piece| Some(&piece[piece.find('<')?..]))
        .filter(|text| text.ends_with('>'))
}

impl Promises {
    pub fn fail(&mut self, complaint: String) {
        if self.is_traced {
            println!("BROKEN: {complaint}");
        }
        self.broken.get_or_insert(complaint);
    }

    pub fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        self.unanswered.insert(self.tickets);
        Ticket(self.tickets)
    }

    pub fn answered(&mut self, ticket: Ticket) {
        if !self.unanswered.remove(&ticket.0) {
            self.fail(format!("{ticket:?} was answered twice"));
        }
    }

    pub fn restart_order(&mut self, session: &SessionId, first: u32) {
        self.order.insert(session.clone(), (0, first));
    }

    pub fn started_by_others(&mut self, session: &SessionId, launch: &Launch, serial: u32) {
        self.restart_order(session, serial);
        self.launches.entry(session.clone()).or_default().push(launch.clone());
    }

    pub fn kind_of(&self, session: &SessionId) -> AgentKind {
        let is_plain =
            self.launches[session].contains(&agent::launch(&PLAIN.into(), session, true));
        if is_plain { PLAIN } else { KNOWN }.into()
    }

    pub fn resumed(&mut self, record: &Record) {
        self.resumes += 1;
        self.lost_its_enter(&record.input.waiting.unsent);
        let launches = self.launches.entry(record.session.clone()).or_default();
        if record.fidelity == LaunchFidelity::Unknown {
            // The person has agreed to it.
            launches.push(record.launch.clone());
        } else if !launches.contains(&record.launch) {
            self.fail(format!("{} came back another way", record.session));
        }
    }

    pub fn running(&mut self, agent: &Agent) {
        if !agent.is_signalled {
            self.stopped.remove(&agent.session);
        }
    }

    pub fn signalled(&mut self, agent: &Agent, on_disk: Option<&Record>) {
        if agent.is_busy() {
            self.fail(format!("a working agent was signalled: {}", agent.session));
        } else if !on_disk
            .is_some_and(|record| record.session == agent.session && record.sleep.is_some())
        {
            self.fail(format!("{} was signalled before its record was synced", agent.session));
        }
        self.stops += 1;
        if agent.habits.exit_ms.is_some() {
            self.ended(agent);
        }
    }

    pub fn killed(&mut self, agent: Option<&Agent>) {
        match agent {
            Some(agent) if agent.is_signalled && !agent.is_busy() => self.ended(agent),
            _ => self.fail("a working agent was killed".into()),
        }
    }

    fn ended(&mut self, agent: &Agent) {
        self.has_changed |= self.stopped.insert(agent.session.clone());
        self.owed.extend(texts_in(&agent.composer).map(Into::into));
    }

    pub fn sent(&mut self, text: &str) {
        self.has_changed |= self.owed.insert(text.into());
        self.unsaved.extend(self.is_disk_full.then(|| text.into()));
    }

    pub fn disk_filled(&mut self, is_full: bool) {
        if is_full || self.is_disk_full {
            self.unsaved.extend(self.owed.iter().cloned());
        }
        self.is_disk_full = is_full;
    }

    pub fn lost_its_enter(&mut self, text: &str) {
        self.unentered.extend(texts_in(text).map(Into::into));
    }

    /// Takes in a new sleeper's draft. A full disk may have kept there what has since been sent.
    pub fn restored_draft(&mut self, draft: &str) {
        let stale = texts_in(draft).filter(|text| self.unsaved.contains(*text));
        self.unentered.extend(stale.map(Into::into));
    }

    /// Whether anything has become owed since the last call.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub fn owes_input(&self) -> bool {
        !self.owed.is_empty()
    }

    pub fn arrived(&mut self, composer: &str) {
        texts_in(composer).for_each(|text| _ = self.owed.remove(text));
    }

    pub fn submitted(&mut self, session: &SessionId, turn: &str) {
        let is_prompt = |text: &&str| text.starts_with("<p") && !self.unentered.contains(*text);
        let prompts: Vec<_> = texts_in(turn).filter(is_prompt).collect();
        if !prompts.iter().all(|&prompt| self.submitted.insert(prompt.into())) {
            self.fail(format!("{turn} was delivered twice"));
        }
        let saved = prompts.iter().filter(|prompt| !self.unsaved.contains(**prompt));
        let prompts: Vec<u32> =
            saved.flat_map(|prompt| prompt[2..prompt.len() - 1].parse()).collect();
        let (last, first) = self.order[session];
        match prompts[..] {
            [number] if (first..last).contains(&number) => {
                self.fail(format!("{turn} came out of order"))
            }
            [number] => {
                self.order.insert(session.clone(), (number, first));
                self.prompts += 1;
            }
            [] if turn.contains("<p") => {}
            [] => self.fail(format!("the draft {turn} was submitted")),
            _ => self.fail(format!("{turn} was fused")),
        }
    }
}

impl World {
    /// Each stopped conversation has a record, and all input is on disk.
    pub fn check_nothing_is_lost(&mut self) {
        let store = self.store();
        let promises = &mut self.promises;
        if promises.stopped.is_empty() && promises.owed.is_empty() {
            return;
        }
        let records = store.peek().unwrap();
        let has_record =
            |session: &&SessionId| records.iter().any(|record| record.session == **session);
        if let Some(session) = promises.stopped.iter().find(|session| !has_record(session)) {
            promises.fail(format!("{session} lost its record"));
        }
        let inputs: Vec<_> = records
            .iter()
            .map(|record| record.input_with(store.report(&record.id).as_ref()))
            .collect();
        let is_stored = |owed: &&String| {
            inputs.iter().flat_map(|input| input.texts()).any(|text| text.contains(*owed))
        };
        if let Some(text) =
            promises.owed.difference(&promises.unsaved).find(|owed| !is_stored(owed))
        {
            promises.fail(format!("input was lost: {text}"));
        }
    }

    /// Once the faults have stopped, each record on disk tells the truth and nothing is under way.
    pub fn check_settled(&mut self) {
        let contents = self.store().load().unwrap();
        let mut complaints = [contents.problems, self.store().damaged().unwrap()].concat();
        for record in &contents.records {
            let mut sleepers = self.panes.iter().flat_map(|pane| &pane.sleeper);
            let is_settled = match record.phase {
                Phase::Awake { leader } => {
                    self.processes.contains_key(&leader.pid) && record.input.held().is_empty()
                }
                Phase::Asleep | Phase::Failed { .. } => {
                    sleepers.any(|sleeper| sleeper.lock.as_ref() == Some(&record.id))
                }
                Phase::Left | Phase::Detached { .. } | Phase::Parked { .. } => true,
                Phase::Stopping { .. } | Phase::Waking { .. } | Phase::Restoring => false,
            };
            complaints.extend(
                (!is_settled).then(|| format!("{} is still {:?}", record.session, record.phase)),
            );
        }
        for agent in self.panes.iter().flat_map(|pane| &pane.agent) {
            let has_record = contents
                .records
                .iter()
                .any(|record| record.phase == Phase::Awake { leader: agent.process });
            complaints
                .extend((!has_record).then(|| format!("{} runs with no record", agent.session)));
        }
        complaints.extend(
            self.promises
                .unanswered
                .iter()
                .map(|ticket| format!("request {ticket} was never answered")),
        );
        complaints.into_iter().for_each(|complaint| self.promises.fail(complaint));
    }

    /// Once each has been asked for, every conversation that we stopped is running.
    pub fn check_all_back(&mut self) {
        if let Some(session) = self.promises.stopped.first() {
            self.promises.fail(format!("{session} never came back"));
        }
    }
}
