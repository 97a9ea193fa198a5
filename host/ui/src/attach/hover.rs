//! Notices a pointer that has come to rest, and remembers what the daemon was told of it.

use std::time::{Duration, Instant};

use hibernate_protocol::Target;
use hibernate_protocol::control::Request;
use ratatui::layout::Position;

/// A pointer that only crosses a tab does not stay this long.
pub const REST: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Hover {
    pointer: Pointer,
    reported: Option<Target>,
}

#[derive(Default)]
enum Pointer {
    #[default]
    Known,
    Moving {
        at: Position,
        rests_at: Instant,
    },
    /// The target under the pointer is being looked up.
    Resting(Position),
}

impl Hover {
    pub fn moved(&mut self, at: Position, now: Instant) {
        self.pointer = Pointer::Moving { at, rests_at: now + REST };
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.pointer {
            Pointer::Moving { rests_at, .. } => Some(rests_at),
            _ => None,
        }
    }

    /// Where the pointer is, if it has come to rest just now.
    pub fn tick(&mut self, now: Instant) -> Option<Position> {
        let Pointer::Moving { at, rests_at } = self.pointer else { return None };
        (now >= rests_at).then(|| {
            self.pointer = Pointer::Resting(at);
            at
        })
    }

    pub fn resting(&self) -> Option<Position> {
        match self.pointer {
            Pointer::Resting(at) => Some(at),
            _ => None,
        }
    }

    /// The request to send, if this is news.
    pub fn settle(&mut self, target: Option<Target>) -> Option<Request> {
        self.pointer = Pointer::Known;
        (self.reported != target).then(|| {
            self.reported = target.clone();
            Request::Hover { target }
        })
    }
}
