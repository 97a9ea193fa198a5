use hibernate_protocol::{Moment, board::Board};
use std::path::Path;
pub struct History;
impl History {
    pub fn new(_session: &Path) -> Self {
        Self
    }
    pub fn record(&mut self, _board: &Board, _now: Moment) {}
}
