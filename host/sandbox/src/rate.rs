//! Counts events in a sliding window.

use std::collections::VecDeque;
use std::time::Duration;

use hibernate_protocol::Moment;

pub const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub struct Rate {
    /// When each counted event stops counting, soonest first.
    expiries: VecDeque<Moment>,
}

impl Rate {
    /// Counts one event, unless there were `most` in the last `window`. The error is the time at
    /// which there will be room.
    pub fn admit(&mut self, now: Moment, most: usize, window: Duration) -> Result<(), Moment> {
        while self.expiries.pop_front_if(|expiry| *expiry <= now).is_some() {}
        if self.expiries.len() >= most {
            return Err(self.expiries.front().copied().unwrap_or(now + window));
        }
        self.expiries.push_back(now + window);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_returns_when_the_oldest_event_leaves_the_window() {
        let mut rate = Rate::default();
        let mut admit = |at| rate.admit(Moment(at), 2, MINUTE);
        assert_eq!([admit(0), admit(10), admit(59_999)], [Ok(()), Ok(()), Err(Moment(60_000))]);
        assert_eq!([admit(60_000), admit(60_000)], [Ok(()), Err(Moment(60_010))]);
    }
}
