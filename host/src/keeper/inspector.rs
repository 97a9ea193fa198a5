//! Reading the process table is the dear part of an inspection, so those of one look share it.

use std::time::Duration;

use hibernate_agents::{Agents, Inspection, Subject};
use hibernate_process::Table;
use hibernate_protocol::{Moment, Refusal};

/// An inspection that may lead to a stop takes a table no older than this.
const FRESH: Duration = Duration::from_millis(50);

pub struct Inspector {
    pub agents: Agents,
    table: Option<(Moment, Table)>,
}

impl Inspector {
    pub fn new(agents: Agents) -> Self {
        Self { agents, table: None }
    }

    pub fn end_look(&mut self) {
        self.table = None;
    }

    pub fn insist_on_fresh(&mut self) {
        self.table.take_if(|(at, _)| Moment::now().since(*at) >= FRESH);
    }

    pub fn inspect(&mut self, subject: &Subject) -> Result<Inspection, Refusal> {
        let (_, table) = match &mut self.table {
            Some(shared) => shared,
            none => {
                let unlisted = |error| Refusal::Unknown(format!("cannot list processes: {error}"));
                let table = Table::read().map_err(unlisted)?;
                self.agents.forget_ended(&table);
                none.insert((Moment::now(), table))
            }
        };
        self.agents.inspect(table, subject)
    }
}
