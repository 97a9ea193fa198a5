//! What people, orchestrators and guests do.
//!
//! Each prompt is a text such as `<p7>`, and each line of a draft one such as `<d8>`.

use hibernate_core::{Command, GuestActions, Message, Query};
use hibernate_protocol::advice::Intent;
use hibernate_protocol::control::Selection;

use crate::agent::{Agent, KNOWN, PLAIN, Stage};
use crate::millis;
use crate::pane::{Stimulus, tab_id};
use crate::world::World;

const MOST_PANES: usize = 3;

impl World {
    /// What may happen even between two calls of one pass: input, and a change of tab by any client.
    pub fn interject(&mut self) {
        if self.panes.is_empty() {
            return;
        }
        let at = self.random.usize(..self.panes.len());
        match self.random.u8(..8) {
            0 => self.focus(at),
            _ if !self.takes_input(at) => {}
            1..=4 => self.prompt(at),
            5 | 6 => self.type_sentence(at),
            _ => self.type_draft(at),
        }
    }

    pub fn meddle(&mut self) {
        if self.panes.is_empty() || (self.panes.len() < MOST_PANES && self.fault(8)) {
            let beside = self.panes.last().map(|pane| pane.tab).filter(|_| self.random.bool());
            let tab = beside.unwrap_or_else(|| self.serial());
            let at = self.open_pane(tab);
            self.start_conversation(at);
        }
        let at = self.random.usize(..self.panes.len());
        match self.random.u8(..100) {
            0 => {
                self.trace(format_args!("{} is closed", self.panes[at].id()));
                // To close the pane of a running agent is to quit it, however far it has started.
                self.panes[at].agent.iter().for_each(|agent| self.promises.running(agent));
                self.close_pane(at);
            }
            1..=20 => self.interject(),
            21..=65 => self.ask(at),
            _ if self.panes[at].is_at_shell() => self.use_shell(at),
            _ => self.use_program(at),
        }
    }

    pub fn focus(&mut self, at: usize) {
        self.focused_tab = self.panes[at].tab;
        self.has_news = true;
        if self.panes[at].sleeper.is_some() {
            self.write(at, "\x1b[I");
            self.advise(Intent::Start(self.panes[at].id()));
        }
    }

    pub fn advise(&mut self, intent: Intent) {
        self.trace(format_args!("a guest asks for {intent:?}"));
        self.inbox.push(Message::Apply(GuestActions {
            intents: vec![intent],
            ..GuestActions::default()
        }));
    }

    pub fn order(&mut self, command: Command) {
        self.trace(format_args!("a client asks for {command:?}"));
        self.inbox.push(Message::Command(self.promises.ticket(), command));
    }

    fn ask(&mut self, at: usize) {
        let pane = self.panes[at].id();
        let tab = tab_id(self.panes[at].tab);
        let named = Selection::Named(vec![pane.to_string()]);
        match self.random.u8(..32) {
            0..=9 => self.advise(Intent::Stop { pane, manual: false, reason: String::new() }),
            10..=17 => self.order(Command::Sleep(named)),
            18 => self.order(Command::Sleep(Selection::All)),
            19..=22 => self.order(Command::Wake(named)),
            23..=25 => self.order(Command::Park(tab.to_string())),
            26 | 27 if self.panes.len() <= MOST_PANES => self.restore_some(1),
            28 => {
                let is_pinned = self.fault(3);
                self.order(Command::Pin(named, is_pinned, None));
            }
            29 => self.order(Command::Jump(pane)),
            _ => self.inbox.push(Message::Query(self.promises.ticket(), Query::Status)),
        }
    }

    /// Asks for parked and detached conversations back.
    pub fn restore_some(&mut self, most: usize) {
        let mut records = self.store().peek().unwrap();
        records.retain(|record| !record.phase.has_pane() && !self.runs(&record.session));
        records
            .iter()
            .take(most)
            .for_each(|record| self.order(Command::Restore(record.id.to_string())));
    }

    /// Whether the pane shows an agent or a sleeper, and input would not be lost even without us.
    pub fn takes_input(&self, at: usize) -> bool {
        let pane = &self.panes[at];
        let is_free = pane.agent.as_ref().is_some_and(|agent| {
            let is_sound = agent.habits.loses_paste.is_none() && agent.habits.enters_to_drop == 0;
            // With no relay, the daemon may be delivering input into the same composer.
            let is_alone = pane.sleeper.is_some() || !self.promises.owes_input();
            agent.stage == Stage::Ready && is_sound && is_alone && !agent.composer.contains("<p")
        });
        // What follows text in the composer is passed on as it came, so its loss is the agent's own.
        let would_drop =
            |agent: &Agent| agent.habits.loses_paste.is_some() && !agent.composer.is_empty();
        let is_held = pane.holds_input() && !pane.agent.as_ref().is_some_and(would_drop);
        pane.enter_at.is_none() && (is_held || is_free)
    }

    /// `herdr agent prompt`.
    pub fn prompt(&mut self, at: usize) {
        let text = self.new_text('p');
        self.write(at, &format!("\x1b[200~{text}\x1b[201~"));
        self.panes[at].prompt = text;
        self.panes[at].enter_at = Some(self.now + millis(300));
    }

    fn type_sentence(&mut self, at: usize) {
        if self.takes_keys(at) {
            let text = self.new_text('p');
            self.write(at, &format!("{text}\r"));
        }
    }

    pub fn type_draft(&mut self, at: usize) {
        let pane = &self.panes[at];
        let lines = self.random.usize(1..=3);
        // A known limit: with no relay and no composer to read, keys that come before the daemon has
        // heard of a turn count as that turn's prompt.
        let is_unheard =
            |agent: &Agent| agent.kind.as_str() == PLAIN && agent.seen_changes != agent.changes;
        let is_unseen = pane.sleeper.is_none() && pane.agent.as_ref().is_some_and(is_unheard);
        if pane.holds_input() && self.takes_keys(at) {
            let text = self.new_text('d');
            self.write(at, &text);
        } else if !pane.holds_input() && !is_unseen {
            let lines: Vec<_> = (0..lines).map(|_| self.new_text('d')).collect();
            self.write(at, &format!("\x1b[200~{}\x1b[201~", lines.join("\n")));
        }
    }

    /// Whether keys would be meant for a composer. At a dialog or a still screen they are answers.
    fn takes_keys(&self, at: usize) -> bool {
        let agent = self.panes[at].agent.as_ref();
        agent.is_none_or(|agent| match agent.stage {
            Stage::Starting { .. } => agent.habits.start_ms < 1400,
            Stage::Asking => false,
            Stage::Ready | Stage::Exiting { .. } => !agent.habits.has_new_composer,
        })
    }

    fn new_text(&mut self, kind: char) -> String {
        let text = format!("<{kind}{}>", self.serial());
        self.promises.sent(&text);
        text
    }

    pub fn start_conversation(&mut self, at: usize) {
        let kind = if self.fault(3) { PLAIN } else { KNOWN };
        let session = format!("session-{}", self.serial());
        self.panes[at].shell.is_asking = false;
        if self.random.bool() {
            self.start_by_run(at, kind.into(), session.into());
        } else {
            self.start_by_hand(at, kind.into(), session.into(), true);
        }
    }

    fn use_shell(&mut self, at: usize) {
        let choice = self.random.u8(..8);
        let pane = &mut self.panes[at];
        let last = pane.housed.iter().flatten().last().cloned();
        match (choice, last) {
            _ if pane.resume_at.is_some() => {}
            _ if pane.shell.is_asking => pane.shell.is_asking = false,
            (0, _) => {
                let shell = pane.shell.pid;
                self.panes[at].editor = Some(self.spawn("vi", shell));
            }
            (1, _) => pane.shell.line = "half a command".into(),
            (2, _) => pane.shell.is_in_vi_command_mode = true,
            (3, Some(session)) if !self.runs(&session) => {
                self.start_by_hand(at, self.promises.kind_of(&session), session, true);
            }
            _ => self.start_conversation(at),
        }
    }

    fn use_program(&mut self, at: usize) {
        if self.unblock(at) {
            return;
        }
        let choice = self.random.u8(..16);
        let pane = &mut self.panes[at];
        let is_held = pane.holds_input();
        let is_relayed = pane.sleeper.is_some();
        match (choice, &mut pane.agent) {
            (0, _) if is_relayed => {
                self.trace(format_args!("the sleeper in {} is killed", self.panes[at].id()));
                self.end_sleeper(at);
            }
            (1, None) if is_relayed && !self.promises.owes_input() => self.write(at, "\x03"),
            (2..=4, None) if is_relayed && pane.enter_at.is_none() => self.write(at, " "),
            (1, Some(agent)) if agent.stage == Stage::Ready && !is_held => {
                pane.stimulate(Stimulus::Input(b"\x04".into()));
                self.end_agent(at, 0);
            }
            // An agent that ignored its signal goes back to work.
            (2.., Some(agent)) if agent.stage == Stage::Ready && agent.is_signalled => {
                agent.has_job = true
            }
            (2, Some(agent)) if agent.stage == Stage::Ready => agent.has_job = true,
            _ => {}
        }
    }

    /// Ends or answers whatever waits for the person in a pane. Returns whether there was anything.
    pub fn unblock(&mut self, at: usize) -> bool {
        let pane = &mut self.panes[at];
        let is_calm = !self.is_stormy;
        if let Some(editor) = pane.editor.take() {
            self.processes.remove(&editor.pid);
        } else if pane.enter_at.is_some() {
            return false;
        } else if pane.sleeper.as_ref().is_some_and(|sleeper| sleeper.is_asking) {
            // With no pause before it, a yes would be the end of a sentence.
            if pane.written_at.is_none_or(|at| self.now.since(at) > millis(1100)) {
                self.write(at, "y\r");
            }
        } else if let Some(agent) = &mut pane.agent {
            if agent.stage == Stage::Asking {
                self.write(at, "y");
            } else if agent.has_job && (is_calm || !agent.is_signalled) {
                agent.has_job = false;
            } else {
                return false;
            }
        } else {
            return false;
        }
        true
    }
}
