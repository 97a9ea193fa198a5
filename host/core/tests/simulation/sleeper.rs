//! The world as a real `Sleeper` sees it.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use hibernate_agents::WorkSign;
use hibernate_core::Message;
use hibernate_core::link::ToDaemon;
use hibernate_core::record::{Record, SleeperReport};
use hibernate_core::sleeper::{Notice, Page, Sight, SleeperIo};
use hibernate_process::ProcessId;
use hibernate_protocol::RecordId;
use hibernate_protocol::panes_view::Activity;

use crate::agent;
use crate::pane::SleeperProcess;
use crate::world::World;

pub struct SimulatedIo {
    pub world: Rc<RefCell<World>>,
    pub process: ProcessId,
}

impl SimulatedIo {
    /// The world, and the place of this sleeper's pane in it.
    fn place(&self) -> (RefMut<'_, World>, usize) {
        let world = self.world.borrow_mut();
        let at = world.pane_with(self.process).unwrap();
        (world, at)
    }

    fn own(&self) -> RefMut<'_, SleeperProcess> {
        let (world, at) = self.place();
        RefMut::map(world, |world| world.panes[at].sleeper.as_mut().unwrap())
    }
}

impl SleeperIo for SimulatedIo {
    fn clock(&self) -> jiff::Timestamp {
        jiff::Timestamp::UNIX_EPOCH
    }

    fn write_agent(&mut self, bytes: &[u8]) {
        let (mut world, at) = self.place();
        if !bytes.is_empty() {
            let text = String::from_utf8_lossy(bytes);
            world.trace(format_args!("sleeper {} writes {text:?}", self.process.pid));
        }
        world.write_agent(at, bytes);
    }

    fn write_terminal(&mut self, _: &[u8]) {}

    fn draw(&mut self, page: Page) {
        self.own().is_asking = matches!(page, Page::Asleep { notice: Notice::Asking(_), .. });
    }

    fn take_terminal(&mut self, _: &Record, stays_asleep: bool) {
        let (mut world, at) = self.place();
        if stays_asleep && world.herdr_resumes {
            world.panes[at].remembered = None;
        }
    }

    fn look(&mut self, record: &Record) -> Option<Sight> {
        let (mut world, at) = self.place();
        let screen = agent::read_screen(&record.agent, &world.panes[at].screen());
        (!world.fault(200)).then_some(Sight { screen, is_in_view: false })
    }

    fn read_activity(&mut self, _: &Record) -> Option<Activity> {
        None
    }

    fn work_sign(&mut self, _: &Record) -> WorkSign {
        WorkSign::default()
    }

    fn report_work(&mut self, _: &Record, _: bool) {}

    fn notify(&mut self, _: &str) {}

    fn reads_secret(&mut self) -> bool {
        false
    }

    fn has_unread_input(&mut self) -> bool {
        false
    }

    fn send(&mut self, message: ToDaemon) {
        self.world.borrow().trace(format_args!("sleeper {} says {message:?}", self.process.pid));
        let record = self.own().lock.clone();
        match (message, record) {
            (ToDaemon::Status(status), _) => self.own().status = Some(status),
            (ToDaemon::Declined { why }, Some(record)) => {
                self.world.borrow_mut().inbox.push(Message::Declined(record, why))
            }
            _ => {}
        }
        self.world.borrow_mut().has_news = true;
    }

    fn read_record(&mut self, id: &RecordId) -> Option<Record> {
        self.world.borrow().store().record(id).ok()
    }

    fn read_report(&mut self, id: &RecordId) -> Option<SleeperReport> {
        self.world.borrow().store().report(id)
    }

    fn save_report(
        &mut self,
        id: &RecordId,
        report: &SleeperReport,
        sync: bool,
    ) -> Result<(), String> {
        let store = self.world.borrow().store();
        store.save_report(id, report, sync).map_err(|error| error.to_string())
    }

    fn lock(&mut self, id: Option<&RecordId>) -> Result<(), String> {
        let is_rival =
            |other: &SleeperProcess| other.process != self.process && other.lock.as_ref() == id;
        if id.is_some()
            && self.world.borrow().panes.iter().flat_map(|pane| &pane.sleeper).any(is_rival)
        {
            return Err("it has a sleeper already".into());
        }
        self.own().lock = id.cloned();
        Ok(())
    }

    fn missing_secrets(&mut self, _: &Record) -> Vec<String> {
        Vec::new()
    }

    fn claim(&mut self, record: &Record) -> Result<(), String> {
        let world = &mut *self.world.borrow_mut();
        if world.runs(&record.session) {
            world.promises.restart_order(&record.session, world.serial + 1);
            return Err("elsewhere".into());
        }
        Ok(())
    }

    fn prepare(&mut self, _: &Record) -> Result<(), String> {
        Ok(())
    }

    fn spawn(&mut self, record: &Record) -> Result<ProcessId, String> {
        let (mut world, at) = self.place();
        let process = world.spawn("agent", self.process.pid);
        world.resume(at, process, record);
        Ok(process)
    }

    fn terminate(
        &mut self,
        _: ProcessId,
        _: &[ProcessId],
        _: hibernate_process::Signal,
    ) -> Result<(), String> {
        let record = self.own().lock.clone().ok_or("it holds no record")?;
        let (mut world, at) = self.place();
        world.terminate_agent(at, &record);
        Ok(())
    }
}
