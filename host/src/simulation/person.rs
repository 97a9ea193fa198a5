//! What people, orchestrators and bad luck do to the world.

use hibernate_protocol::SessionId;

use super::promises::Deed;
use super::world::{Program, World, launch};
use crate::record::{Note, Stage};

const MOST_PANES: usize = 4;

impl World {
    pub fn meddle(&mut self) {
        if self.panes.is_empty() || (self.panes.len() < MOST_PANES && self.one_in(6)) {
            self.open_pane();
        }
        let at = self.random.usize(..self.panes.len());
        match (self.random.u8(..40), &self.panes[at].program) {
            (0, _) => drop(self.panes.remove(at)),
            (1, _) => self.panes[at].number += MOST_PANES * self.serial() as usize,
            (_, Program::Shell) if self.panes[at].resume_due => {}
            (_, Program::Shell) => self.use_shell(at),
            (_, Program::Editor) => self.panes[at].program = Program::Shell,
            (_, Program::Agent(_)) => self.use_agent(at),
            (_, Program::Sleeper(_)) => self.use_sleeper(at),
        }
    }

    fn use_shell(&mut self, at: usize) {
        let last = self.panes[at].housed.last().cloned();
        match (self.random.u8(..12), last) {
            (0, _) => self.panes[at].program = Program::Editor,
            (1, _) => self.panes[at].half_typed ^= true,
            (2, Some(session)) if !self.runs(&session) => self.start_by_hand(at, session),
            (3, _) | (_, None) => {
                let session = format!("session-{}", self.serial()).into();
                self.start_by_hand(at, session);
            }
            _ => {}
        }
    }

    fn start_by_hand(&mut self, at: usize, session: SessionId) {
        let (process, launch) = (self.spawn(), launch(&session, self.random.bool()));
        self.deeds.push(Deed::StartedByOthers { session: session.clone(), launch: launch.clone() });
        self.panes[at].housed.push(session.clone());
        self.panes[at].half_typed = false;
        self.start_agent(at, process, session, launch);
    }

    fn use_agent(&mut self, at: usize) {
        let (choice, draft) = (self.random.u8(..12), format!("<draft {}>", self.serial()));
        let Program::Agent(agent) = &mut self.panes[at].program else { return };
        match choice {
            _ if !agent.ready || agent.terminated => {}
            0 => self.panes[at].program = Program::Shell,
            1 | 2 => agent.working = true,
            3 => agent.composer += &draft,
            _ => {}
        }
    }

    fn use_sleeper(&mut self, at: usize) {
        let (choice, prompt) = (self.random.u8(..10), format!("<prompt {}>", self.serial()));
        let store = self.store();
        let Program::Sleeper(sleeper) = &mut self.panes[at].program else { return };
        match choice {
            // SIGKILL.
            0 => self.panes[at].program = Program::Shell,
            1 => {
                let _ = store.save_note(
                    &sleeper.record.id,
                    &Note {
                        stage: Stage::Left,
                        serial: sleeper.note.serial + 1,
                        ..sleeper.note.clone()
                    },
                    true,
                );
                self.panes[at].program = Program::Shell;
            }
            2 | 3 => sleeper.roused = true,
            4..=6 => {
                sleeper.note.input.prompts.push_back(prompt.clone());
                sleeper.note.serial += 1;
                sleeper.roused = true;
                // With a full disk it is shown on the sleeper, and that is all that is promised.
                if store.save_note(&sleeper.record.id, &sleeper.note, true).is_ok() {
                    self.deeds.push(Deed::Received(prompt));
                }
            }
            _ => {}
        }
    }
}
