//! What we read from herdr's own config file.

use std::path::Path;

use toml_edit::DocumentMut;

pub const RESUME_KEY: &str = "resume_agents_on_restore";

/// Whether herdr starts every agent itself after a restart, as it does by default.
pub fn resumes_agents(config_file: &Path) -> bool {
    let setting = || {
        let config: DocumentMut =
            hibernate_process::file::read_toml(config_file).ok()??.parse().ok()?;
        config.get("session")?.get(RESUME_KEY)?.as_bool()
    };
    setting().unwrap_or(true)
}
