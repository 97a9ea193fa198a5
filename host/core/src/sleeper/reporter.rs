//! A sleeper's reports to the daemon: its input through the disk, and its state through the socket.

use hibernate_process::ProcessId;
use hibernate_protocol::RecordId;

use super::io::SleeperIo;
use crate::input::PendingInput;
use crate::link::{SleeperStatus, ToDaemon};
use crate::record::{SleeperReport, Stage};

pub struct Reporter {
    process: ProcessId,
    serial: u64,
    /// The last report that was saved, and the last status that was sent.
    saved: Option<SleeperReport>,
    sent: Option<SleeperStatus>,
    /// The disk lists prompts as yet to be sent.
    pub lists_prompts: bool,
}

impl Reporter {
    pub fn new(process: ProcessId, on_disk: &PendingInput) -> Self {
        let lists_prompts = on_disk.waiting.has_entered();
        Self { process, serial: 0, saved: None, sent: None, lists_prompts }
    }

    /// Makes the next `save` write, as it must for another record.
    pub fn invalidate(&mut self) {
        self.saved = None;
    }

    /// Writes the report, if it is out of date.
    pub fn save(
        &mut self,
        io: &mut impl SleeperIo,
        id: &RecordId,
        stage: Stage,
        input: PendingInput,
    ) -> Result<(), String> {
        let last = self.saved.as_ref().map(|last| (last.stage, last.input()));
        if last.as_ref().is_some_and(|last| (last.0, &last.1) == (stage, &input)) {
            return Ok(());
        }
        // With no input in this report or the last, the disk stays off the path of a wake.
        let sync = !input.is_empty() || last.is_none_or(|(_, last)| !last.is_empty());
        self.serial += 1;
        let report = SleeperReport::whole(self.process, self.serial, stage, input);
        if let Err(error) = io.save_report(id, &report, sync) {
            // The save may have failed only to sync, so what the disk holds is not known.
            self.saved = None;
            self.lists_prompts |= io.read_report(id).is_some_and(|it| it.waiting.has_entered());
            return Err(error);
        }
        self.lists_prompts = report.waiting.has_entered();
        self.saved = Some(report);
        Ok(())
    }

    /// Sends the status, if it has changed.
    pub fn send(&mut self, io: &mut impl SleeperIo, status: SleeperStatus) {
        if self.sent.as_ref() != Some(&status) {
            io.send(ToDaemon::Status(status.clone()));
            self.sent = Some(status);
        }
    }
}
