//! Real guests in the real sandbox, on boards that are made up.

mod bundled;
mod compatibility;
mod examples;
mod hostile;
mod loading;
mod rules;
mod support;
