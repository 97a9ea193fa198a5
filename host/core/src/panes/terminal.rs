//! An agent's terminal: its screen, and the kernel's note of when it was last read and written.
//!
//! The terminal's times cost next to nothing, and spare herdr a request for each screen that is as
//! it was.

use hibernate_agents::Keys;
use hibernate_process::ProcessId;
use hibernate_protocol::Moment;

use crate::facts::TerminalTimes;
use crate::link::Typed;
use crate::ports::System;
use crate::safety::{self, INPUT_SETTLES};

/// The kernel notes a terminal's reads and writes only this coarsely, in seconds.
const GRAIN: i64 = 8;
/// A screen is read again at this age, in seconds, even with no sign of a write.
const SCREEN_AGE: i64 = 300;

#[derive(Default)]
pub struct Terminal {
    /// The visible screen, with its styles.
    pub screen: String,
    /// The times just before the screen was read.
    read: TerminalTimes,
    /// The last input, as of the start of the last turn.
    turn_input: Option<i64>,
    /// Keys have come since then that left the time of the last input as it was.
    hidden_keys: bool,
    /// A relay's exact count of input, now and as of the start of the last turn.
    typed: Option<Typed>,
    turn_keys: u64,
    /// An access time that any read would change, and since when the terminal has had it.
    watched: Option<(i64, Moment)>,
    /// The latest access time so far.
    accessed: Option<i64>,
    /// How far the wall clock is ahead of ours, in seconds, and since when that is known to be so.
    clock_offset: Option<(i64, Moment)>,
}

impl Terminal {
    pub fn may_have_changed(&self, times: TerminalTimes) -> bool {
        times.output != self.read.output
            || times.output.is_none_or(|at| self.read.now <= at + GRAIN)
            || times.now >= self.read.now + SCREEN_AGE
    }

    /// Takes in the screen, and returns whether it differs from the last. When the agent
    /// `is_idle`, only a key should have changed it.
    pub fn show(&mut self, screen: String, times: TerminalTimes, is_idle: bool) -> bool {
        let redrawn = screen != self.screen;
        let within_grain = times.input.is_none_or(|at| self.read.now < at + GRAIN);
        self.hidden_keys |= redrawn && is_idle && within_grain;
        self.screen = screen;
        self.read = times;
        redrawn
    }

    /// Notes a turn's start, by which all earlier typing has been sent.
    pub fn begin_turn(&mut self, times: TerminalTimes) {
        self.turn_input = times.input;
        self.hidden_keys = false;
        self.turn_keys = self.typed.map_or(0, |typed| typed.keys);
    }

    /// Takes in the relay's count, and returns whether there has been input since the last one.
    pub fn count_keys(&mut self, typed: Option<Typed>) -> bool {
        let before = std::mem::replace(&mut self.typed, typed);
        before.is_some() && before != typed
    }

    /// Returns whether the terminal has been read since the last call.
    pub fn note_access(&mut self, times: TerminalTimes) -> bool {
        let before = self.accessed;
        self.accessed = before.max(times.input);
        before.is_some() && before != self.accessed
    }

    /// Takes in the two clocks, and returns since when the wall clock is known not to have jumped.
    pub fn note_clock(&mut self, times: TerminalTimes, now: Moment) -> Moment {
        let offset = times.now - (now.0 / 1000).cast_signed();
        self.clock_offset.take_if(|(last, _)| last.abs_diff(offset) > 1);
        self.clock_offset.get_or_insert((offset, now)).1
    }

    /// Makes the next read of a terminal with no relay show in its access time. A read within the
    /// kernel's grain of the last one would not, so a recent time is set back. An earlier daemon may
    /// have done that, or the clock may have jumped, so an old time proves only so much.
    pub fn watch_input(&mut self, system: &dyn System, process: ProcessId) {
        let times = system.terminal_times(process);
        let now = system.now();
        let known_since = self.note_clock(times, now);
        let Some(accessed) = times.input else { return };
        if self.watched.is_some_and(|(watched, _)| watched == accessed) {
            return;
        } else if times.now > accessed + GRAIN + 1 {
            self.watched = Some((accessed, known_since.max(now - INPUT_SETTLES)));
            return;
        }
        let earlier = accessed - 2 * GRAIN;
        let watched = system.set_access_time(process, earlier).map_or(accessed, |()| earlier);
        self.hidden_keys |= self.turn_input != times.input;
        self.turn_input = Some(watched);
        self.watched = Some((watched, now));
    }

    /// The terminal's access time, if its last input had settled at `checked_at`.
    pub fn settled_access_time(&self, checked_at: Moment) -> Option<i64> {
        let (accessed, since) = self.watched?;
        safety::has_input_settled(since, true, checked_at).then_some(accessed)
    }

    pub fn keys(&self, times: TerminalTimes) -> Keys {
        let any = self.was_typed_in(times);
        match self.typed.filter(|typed| typed.is_detailed) {
            Some(Typed { last_command, has_stash, paste, unsent, last_at, .. }) => Keys {
                any,
                has_command: last_command > self.turn_keys,
                are_counted: true,
                has_text: unsent,
                last_at,
                has_stash,
                paste,
            },
            None => Keys { any, has_command: any, ..Keys::default() },
        }
    }

    /// For agents whose draft cannot be seen: whether anything was typed since the last turn began.
    pub fn was_typed_in(&self, times: TerminalTimes) -> bool {
        match self.typed {
            Some(typed) => typed.unsent || typed.keys != self.turn_keys,
            None => self.hidden_keys || self.turn_input != times.input,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(input: i64, output: i64, now: i64) -> TerminalTimes {
        TerminalTimes { input: Some(input), output: Some(output), now }
    }

    fn read_at(times: TerminalTimes) -> Terminal {
        let mut terminal = Terminal::default();
        terminal.begin_turn(times);
        terminal.show("prompt".into(), times, false);
        terminal
    }

    #[test]
    fn a_screen_is_trusted_only_while_no_write_could_have_been_missed() {
        let settled = read_at(times(0, 1000, 1009));
        assert!(!settled.may_have_changed(times(0, 1000, 1100)));
        assert!(settled.may_have_changed(times(0, 1100, 1100)), "it was written to");
        assert!(settled.may_have_changed(times(0, 500, 500)), "the clock was set back");
        assert!(settled.may_have_changed(times(0, 1000, 1309)), "it is stale");
        assert!(
            settled.may_have_changed(TerminalTimes { now: 1100, ..TerminalTimes::default() }),
            "no times"
        );
        let early = read_at(times(0, 1000, 1008));
        assert!(early.may_have_changed(times(0, 1000, 1100)), "it was read within the grain");
    }

    #[test]
    fn a_key_that_the_kernel_did_not_note_counts_until_the_next_turn() {
        let mut terminal = read_at(times(1000, 1000, 1002));
        let soon = times(1000, 1000, 1004);
        assert!(!terminal.show("prompt".into(), soon, true) && !terminal.was_typed_in(soon));
        assert!(terminal.show("prompt a".into(), soon, true) && terminal.was_typed_in(soon));
        terminal.begin_turn(soon);
        assert!(!terminal.was_typed_in(soon));
        assert!(terminal.was_typed_in(times(1020, 1020, 1020)));
    }
}
