//! Spaces out the starts of one agent that nobody asked for. Each runs its hooks and MCP servers.

use std::collections::HashMap;
use std::time::Duration;

use hibernate_protocol::Moment;

/// The wait after one start. It doubles with each further start that is remembered.
const FIRST_WAIT: Duration = Duration::from_secs(30);
const REMEMBERED: Duration = Duration::from_secs(3600);

/// The recent starts, by agent's key.
#[derive(Default)]
pub struct Backoff(HashMap<String, Starts>);

#[derive(Default)]
struct Starts {
    times: Vec<Moment>,
    was_held_back: bool,
}

pub struct HeldBack {
    pub until: Moment,
    /// This agent has to wait for the first time.
    pub is_news: bool,
}

impl Backoff {
    pub fn admit(&mut self, key: &str, now: Moment) -> Result<(), HeldBack> {
        self.0.retain(|_, starts| {
            starts.times.retain(|at| now.since(*at) < REMEMBERED);
            !starts.times.is_empty()
        });
        let starts = self.0.entry(key.to_owned()).or_default();
        let wait = FIRST_WAIT * (1 << starts.times.len().saturating_sub(1));
        match starts.times.last().map(|last| *last + wait).filter(|until| now < *until) {
            Some(until) => Err(HeldBack {
                until,
                is_news: !std::mem::replace(&mut starts.was_held_back, true),
            }),
            None => {
                starts.times.push(now);
                Ok(())
            }
        }
    }

    /// Forgets the starts of an agent that the person has come to.
    pub fn forgive(&mut self, key: &str) {
        self.0.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(every: usize, seconds: u64) -> usize {
        let mut backoff = Backoff::default();
        (0..seconds)
            .step_by(every)
            .filter(|at| backoff.admit("a", Moment(at * 1000)).is_ok())
            .count()
    }

    #[test]
    fn a_loop_gets_five_starts_in_ten_minutes_and_a_schedule_gets_all() {
        assert_eq!(admitted(1, 600), 5);
        assert_eq!(admitted(900, 86_400), 96);
    }
}
