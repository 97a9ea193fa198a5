//! The product, as a person meets it. One executable, with a module for each topic.

mod agents;
mod bed;
mod herdr;
mod sleeping;
mod sleeper;
mod staying_awake;
mod commands;
mod install;
mod config;
mod restarts;
mod parking;
mod crashes;
mod faults;
mod guests;
mod tutorial;
mod menus;
