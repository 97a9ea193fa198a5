//! The settings that we read from herdr's own config file.

use std::path::Path;

pub const RESUME_KEY: &str = "resume_agents_on_restore";

fn read(config_file: &Path) -> Option<toml::Table> {
    hibernate_process::file::read_toml(config_file).ok()??.parse().ok()
}

/// Whether herdr starts every agent itself after a restart, as it does by default.
pub fn resumes_agents(config_file: &Path) -> bool {
    let setting = || read(config_file)?.get("session")?.get(RESUME_KEY)?.as_bool();
    setting().unwrap_or(true)
}

/// The `[terminal]` table, which chooses the shell, as TOML.
pub fn terminal_table(config_file: &Path) -> String {
    let mut config = read(config_file).unwrap_or_default();
    config.retain(|key, _| key == "terminal");
    config.to_string()
}
