//! The world as a real `Handover` sees it.

use std::cell::{RefCell, RefMut};
use std::mem;
use std::rc::Rc;

use hibernate_core::facts::ShellFacts;
use hibernate_core::handover::HandoverIo;
use hibernate_core::input::ERASE_LINE;
use hibernate_core::link::StopError;
use hibernate_core::ports::Untouched;
use hibernate_core::record::SleeperReport;
use hibernate_process::ProcessId;
use hibernate_protocol::RecordId;

use crate::pane::{HandoverProcess, Stimulus};
use crate::world::{SLEEPER_LINE, World};

pub struct SimulatedTerminal {
    pub world: Rc<RefCell<World>>,
    pub process: ProcessId,
    pub terminal: ProcessId,
    pub record: RecordId,
    pub proof: Untouched,
}

impl SimulatedTerminal {
    /// The world, and the place of the handover's pane in it.
    fn place(&self) -> (RefMut<'_, World>, usize) {
        let world = self.world.borrow_mut();
        let at = world.panes.iter().position(|pane| pane.shell.pid == self.terminal.pid).unwrap();
        (world, at)
    }

    fn own(&self) -> RefMut<'_, HandoverProcess> {
        let (world, at) = self.place();
        RefMut::map(world, |world| world.panes[at].handover.as_mut().unwrap())
    }
}

impl HandoverIo for SimulatedTerminal {
    fn hold(&mut self) -> Result<(), StopError> {
        let (world, at) = self.place();
        let pane = &world.panes[at];
        let is_untouched =
            matches!(self.proof, Untouched::AccessedAt(time) if time == pane.accessed);
        (is_untouched && pane.handover.is_none()).then_some(()).ok_or(StopError::Interrupted)
    }

    fn signal(&mut self) -> Result<(), String> {
        let (mut world, at) = self.place();
        world.panes[at].handover = Some(HandoverProcess::new(self.process));
        world.terminate_agent(at, &self.record);
        Ok(())
    }

    fn run_agent(&mut self) -> bool {
        let (world, at) = self.place();
        world.panes[at].agent.is_some()
    }

    fn reset_terminal(&mut self) {
        let steps = if self.world.borrow_mut().fault(10) { 300 } else { 2 };
        self.own().steps_to_prompt = steps;
    }

    fn run_shell(&mut self) -> Option<ShellFacts> {
        let steps = &mut self.own().steps_to_prompt;
        *steps = steps.saturating_sub(1);
        (*steps == 0).then_some(ShellFacts { may_be_editing: true, has_child_in_front: false })
    }

    fn read_screen(&mut self) -> Option<String> {
        let (mut world, at) = self.place();
        (!world.fault(20)).then(|| world.panes[at].screen())
    }

    fn type_mark(&mut self, is_last: bool) -> Result<(), String> {
        if self.world.borrow_mut().fault(20) {
            return Err("herdr is busy".into());
        }
        let mut own = self.own();
        own.stimuli.push(Stimulus::Mark);
        own.typed_ahead = is_last.then(Vec::new);
        Ok(())
    }

    fn release(&mut self) {
        let typed_ahead = mem::take(&mut self.own().typed_ahead);
        self.own().is_released = true;
        let (mut world, at) = self.place();
        world.write_shell(at, &format!("{ERASE_LINE}{SLEEPER_LINE}{}\n", self.record));
        world.panes[at].stimulate(Stimulus::Input(typed_ahead.unwrap_or_default()));
    }

    fn ask_for_brackets(&mut self) {}

    fn read_report(&mut self) -> Option<SleeperReport> {
        self.world.borrow().store().report(&self.record)
    }

    fn save_report(&mut self, report: &SleeperReport, sync: bool) -> Result<(), String> {
        let store = self.world.borrow().store();
        store.save_report(&self.record, report, sync).map_err(|error| error.to_string())
    }

    fn notify(&mut self, _: &str) {}
}
