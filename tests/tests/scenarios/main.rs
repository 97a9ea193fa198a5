//! The product, as a person meets it. One executable, with a module for each topic.

mod agents;
mod commands;
mod config;
mod crashes;
mod daemon;
mod distribution;
mod faults;
mod guests;
mod handover;
mod herdr;
mod herdr_0_9;
mod install;
mod menus;
mod parking;
mod relay;
mod restarts;
mod self_test;
mod sleeper;
mod sleeping;
mod staying_awake;
mod test_env;
mod tutorial;
