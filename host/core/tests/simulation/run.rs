//! One run: a real supervisor in a simulated machine, through a storm and then a calm.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

use hibernate_core::config::Settings;
use hibernate_core::ports::Ports;
use hibernate_core::store::Store;
use hibernate_core::{Command, Message, Refresh, Supervisor, Update};
use hibernate_protocol::Moment;
use hibernate_protocol::control::Selection;
use hibernate_protocol::panes_view::PanesView;

use crate::machine::{Crash, Machine};
use crate::millis;
use crate::system::DaemonDisk;
use crate::world::World;

const STORM_EVENTS: usize = 50;

pub struct Run {
    pub machine: Rc<Machine>,
    settings: Settings,
    /// The least time between two passes, in milliseconds. A slow daemon must be safe too.
    lag: u64,
    store: Store<DaemonDisk>,
    daemon: Option<Supervisor>,
    pass_at: Moment,
    /// What the guests were last shown.
    pub view: PanesView,
}

impl Run {
    pub fn new(world: World) -> Self {
        let pass_at = world.now;
        let machine = Rc::new(Machine::new(world));
        let store = Store::new(DaemonDisk(machine.clone()));
        let mut settings = Settings::default();
        settings.host.exit_timeout = millis(8000);
        settings.host.start_timeout = millis(20_000);
        Self {
            machine,
            settings,
            lag: 20,
            store,
            daemon: None,
            pass_at,
            view: PanesView::default(),
        }
    }

    pub fn storm(&mut self) {
        let mut world = self.machine.world();
        world.is_stormy = true;
        self.settings.host.relay = !world.fault(4);
        world.herdr_resumes = world.fault(3);
        drop(world);
        for _ in 0..STORM_EVENTS {
            let mut world = self.machine.world();
            world.meddle();
            let longest = if world.fault(12) { 10_000 } else { 900 };
            let pause = world.random.u64(..longest);
            self.lag = world.random.u64(..400);
            drop(world);
            self.machine.settle();
            self.strike();
            self.wait(pause);
        }
    }

    /// Now and then, a fault of the machine.
    fn strike(&mut self) {
        self.check();
        let world = &mut *self.machine.world();
        let choice = world.random.u8(..200);
        let changes = world.random.u32(..6);
        match choice {
            0..=2 => self.daemon = None,
            3 => world.skew += world.random.i64(-200_000..200_000),
            4 => {
                world.disk.fail_after(Some(changes));
                world.promises.disk_filled(true);
            }
            5 => world.hand_off(),
            6 | 7 => world.restart_herdr(),
            8 => {
                world.disk.cut_power(&mut world.random);
                world.restart_herdr();
                self.daemon = None;
            }
            9..=40 if world.promises.is_disk_full => world.free_disk(),
            _ => return,
        }
        world.trace(format_args!("fault {choice}"));
    }

    /// Ends the faults, and checks that all settles and that every conversation can be had back.
    pub fn calm(&mut self) {
        self.machine.world().is_stormy = false;
        self.machine.world().free_disk();
        self.lag = 900;
        self.wait_helpfully();
        self.machine.world().check_settled();
        for _ in 0..2 {
            let mut world = self.machine.world();
            world.restore_some(usize::MAX);
            world.order(Command::Wake(Selection::All));
            drop(world);
            self.wait(5000);
            self.unblock();
            self.wait(5000);
        }
        self.machine.world().check_all_back();
    }

    fn wait_helpfully(&mut self) {
        for _ in 0..6 {
            self.unblock();
            self.wait(20_000);
        }
    }

    fn unblock(&self) {
        let mut world = self.machine.world();
        for at in 0..world.panes.len() {
            world.unblock(at);
            let shell = &mut world.panes[at].shell;
            shell.is_asking = false;
            shell.line = String::new();
        }
    }

    /// Lets time pass, with the daemon at work.
    pub fn wait(&mut self, milliseconds: u64) {
        let end = self.machine.world().now + millis(milliseconds);
        loop {
            let has_news = |world: &World| world.has_news || !world.inbox.is_empty();
            self.machine.run_until(end.min(self.pass_at), has_news);
            let mut world = self.machine.world();
            // herdr's events only ever cause a pass, so a lost one is a pass that comes late.
            if mem::take(&mut world.has_news) && !world.fault(10) {
                self.pass_at = self.pass_at.min(world.now + millis(self.lag));
            }
            let now = world.now;
            let is_asked = !world.inbox.is_empty();
            drop(world);
            if now >= self.pass_at || is_asked {
                self.pass();
            }
            if now >= end {
                return self.check();
            }
        }
    }

    fn pass(&mut self) {
        let ports = Ports { herdr: &*self.machine, system: &*self.machine, store: &self.store };
        let mut guard = self.machine.world();
        let world = &mut *guard;
        let mut messages = mem::take(&mut world.inbox);
        if self.daemon.is_none() {
            messages.clear();
            world.promises.unanswered.clear();
            for pane in &mut world.panes {
                match (&mut pane.sleeper, &pane.agent) {
                    (Some(sleeper), _) => sleeper.is_connected = false,
                    (None, Some(agent)) => world.promises.lost_its_enter(&agent.composer),
                    (None, None) => {}
                }
            }
        }
        messages.push(Message::Refresh(Refresh::Changed));
        world.is_in_pass = true;
        drop(guard);
        let passed = panic::catch_unwind(AssertUnwindSafe(|| {
            let start = || Supervisor::new(ports, self.settings.clone()).unwrap();
            let daemon = self.daemon.get_or_insert_with(start);
            (daemon.handle(ports, messages), daemon.next_pass(ports))
        }));
        let mut world = self.machine.world();
        world.is_in_pass = false;
        match passed {
            Ok((update, pause)) => {
                self.pass_at = world.now + pause.max(millis(self.lag));
                let Update { view, answers, .. } = update.unwrap_or_default();
                if let Some((view, _)) = view {
                    self.view = view;
                }
                for (ticket, _) in answers {
                    world.promises.answered(ticket);
                }
            }
            Err(payload) if payload.is::<Crash>() => {
                self.daemon = None;
                self.pass_at = world.now + millis(world.random.u64(..3000));
            }
            Err(payload) => panic::resume_unwind(payload),
        }
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        self.machine.world().inbox.push(Message::Configure(self.settings.clone()));
        self.pass();
    }

    fn check(&self) {
        self.machine.settle();
        let mut world = self.machine.world();
        if world.disk.take_changed() | world.promises.take_changed() {
            world.check_nothing_is_lost();
        }
    }
}
