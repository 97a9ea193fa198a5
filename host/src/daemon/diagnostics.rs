//! The daemon's diagnostics, which go to files as it has no terminal.

use std::sync::Mutex;
use std::{env, panic, process};

use anyhow::{Context, Result};
use hibernate_core::ports::LogKind;
use hibernate_process::file;
use tracing::level_filters::LevelFilter;

use crate::paths::Paths;

const LEVEL_VARIABLE: &str = "HERDR_HIBERNATE_LOG";
/// The exit status of a Rust program that panics.
const PANICKED: i32 = 101;

/// Makes a panic on any thread end the daemon with a failure, and puts its message in the log.
pub fn log_panics(paths: &Paths) {
    let journal = paths.journal();
    panic::set_hook(Box::new(move |panic| {
        journal.write(LogKind::Problem, None, &format!("the daemon {panic}"));
        process::exit(PANICKED);
    }));
}

/// Starts `debug.log` anew, if the variable asks for it.
pub fn start_tracing(paths: &Paths) -> Result<()> {
    let Some(level) = env::var(LEVEL_VARIABLE).ok().filter(|level| !level.is_empty()) else {
        return Ok(());
    };
    let level: LevelFilter = level.parse().ok().with_context(|| {
        format!("{LEVEL_VARIABLE} is {level:?}, and not a level such as `debug`")
    })?;
    let file = file::create_in(&file::confine(&paths.session())?, "debug.log".as_ref())?;
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_writer(Mutex::new(file));
    Ok(tracing::subscriber::set_global_default(subscriber.finish())?)
}
