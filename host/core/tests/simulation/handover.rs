//! The model of a handover. The real one works on a terminal, so only its queue is the real code.

use hibernate_core::input::{Queue, Scanner};
use hibernate_core::record::{Record, SleeperReport, Stage};
use hibernate_core::store::Store;
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId};

use crate::disk::FaultyDisk;
use crate::millis;

const TICK: u64 = 150;

pub struct Handover {
    pub process: ProcessId,
    pub record: RecordId,
    pub queue: Queue,
    scanner: Scanner,
    serial: u64,
    tick_at: Moment,
    give_up_at: Moment,
}

pub enum Outcome {
    Waiting,
    TypeLine,
    GaveUp,
}

impl Handover {
    pub fn new(process: ProcessId, record: &Record, now: Moment) -> Self {
        Self {
            process,
            record: record.id.clone(),
            queue: Queue::new(record.input.clone(), false),
            scanner: Scanner::default(),
            serial: 0,
            tick_at: now + millis(TICK),
            give_up_at: now + record.options.exit_hold(),
        }
    }

    pub fn deadline(&self) -> Moment {
        self.tick_at
    }

    pub fn read(&mut self, bytes: &[u8], now: Moment) {
        for event in self.scanner.feed(bytes, now) {
            self.queue.push(&event.token, now);
        }
    }

    pub fn step(&mut self, is_agent_alive: bool, now: Moment) -> Outcome {
        self.tick_at = now + millis(TICK);
        if self.queue.expects_enter(now) {
            Outcome::Waiting
        } else if !is_agent_alive {
            Outcome::TypeLine
        } else if now >= self.give_up_at {
            self.queue.keep_all();
            Outcome::GaveUp
        } else {
            Outcome::Waiting
        }
    }

    pub fn save(&mut self, store: &Store<FaultyDisk>) -> std::io::Result<()> {
        self.serial += 1;
        let input = self.queue.snapshot();
        let is_synced = !input.is_empty();
        let report = SleeperReport::whole(self.process, self.serial, Stage::HandingOver, input);
        store.save_report(
            &self.record,
            &SleeperReport { is_typed: self.queue.has_line(), ..report },
            is_synced,
        )
    }
}
