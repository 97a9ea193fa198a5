//! Real guests in the real sandbox, on boards that are made up.

mod bundled;
mod support;
