//! `system`.

use hibernate_protocol::Moment;
use hibernate_protocol::panes_view::{Pressure, Usage};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmtime::Result;

use super::Host;
use crate::bindings::system;
use crate::outcome::earliest;

#[derive(Debug, Clone, Copy, Default)]
pub enum WallClock {
    #[default]
    Real,
    /// For a replay: the time at `Moment(0)`.
    Virtual(Timestamp),
}

impl WallClock {
    /// A virtual clock that shows `time` at `now`.
    pub fn reading(time: Timestamp, now: Moment) -> Self {
        Self::Virtual(time.checked_sub(now.since(Moment(0))).unwrap_or(Timestamp::MIN))
    }

    pub fn at(self, now: Moment) -> Timestamp {
        match self {
            Self::Real => Timestamp::now(),
            Self::Virtual(zero) => zero.checked_add(now.since(Moment(0))).unwrap_or(Timestamp::MAX),
        }
    }
}

impl system::Host for Host {
    fn now(&mut self) -> Result<u64> {
        Ok(self.scene.now.0)
    }

    fn unix_time(&mut self) -> Result<u64> {
        Ok(self.scene.wall.at(self.scene.now).as_millisecond().try_into().unwrap_or(0))
    }

    fn local_time(&mut self) -> Result<system::DateTime> {
        let time = TimeZone::system().to_datetime(self.scene.wall.at(self.scene.now));
        Ok(system::DateTime {
            year: time.year().into(),
            month: time.month().cast_unsigned(),
            day: time.day().cast_unsigned(),
            weekday: time.weekday().to_monday_one_offset().cast_unsigned(),
            hour: time.hour().cast_unsigned(),
            minute: time.minute().cast_unsigned(),
            second: time.second().cast_unsigned(),
        })
    }

    fn total_memory(&mut self) -> Result<Option<u64>> {
        Ok(self.scene.panes_view.memory.total)
    }

    fn available_memory(&mut self) -> Result<Option<u64>> {
        Ok(self.scene.panes_view.memory.available)
    }

    fn memory_pressure(&mut self) -> Result<system::Pressure> {
        Ok(match self.scene.panes_view.memory.pressure {
            Pressure::Normal => system::Pressure::Normal,
            Pressure::Warning => system::Pressure::Warning,
            Pressure::Critical => system::Pressure::Critical,
            Pressure::Unknown => system::Pressure::Unknown,
        })
    }

    fn on_battery(&mut self) -> Result<Option<bool>> {
        Ok(self.scene.panes_view.on_battery)
    }

    fn other_sessions(&mut self) -> Result<system::Usage> {
        let Usage { awake, memory, stopping, since_last_stop } =
            self.scene.panes_view.other_sessions;
        Ok(system::Usage { awake, memory, stopping, since_last_stop })
    }

    fn agent_kinds(&mut self) -> Result<Vec<String>> {
        Ok(self.ledger.agent_kinds.to_vec())
    }

    fn home_directory(&mut self) -> Result<Option<String>> {
        Ok(std::env::home_dir().map(|home| home.to_string_lossy().into_owned()))
    }

    fn call_at(&mut self, when: u64) -> Result<()> {
        self.effects.outcome.call_at = earliest(self.effects.outcome.call_at, Some(Moment(when)));
        Ok(())
    }

    fn log(&mut self, message: String) -> Result<()> {
        self.write_log(&message);
        Ok(())
    }
}
