//! `NAME.rules.toml`: one-line rules, which are shared and pinned as a `.wasm` is.

use anyhow::{Context, ensure};
use hibernate_process::file::check_nesting;
use hibernate_protocol::text;
use serde::Deserialize;

pub const SUFFIX: &str = ".rules.toml";
const FORMAT: u32 = 1;
const MOST_RULES: usize = 32;
const LARGEST: usize = 256 << 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleList {
    format: Option<u32>,
    pub(crate) version: Option<String>,
    pub(crate) description: Option<String>,
    /// The settings of the bundled rule `when`, once for each.
    pub rules: Vec<toml::Table>,
}

impl RuleList {
    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        ensure!(bytes.len() <= LARGEST, "it is over the limit of {} KiB", LARGEST >> 10);
        let source = str::from_utf8(bytes).context("it is not UTF-8")?;
        check_nesting(source)?;
        let list: Self = toml::from_str(source.trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow::anyhow!(text::fit(&error.to_string(), 400)))?;
        ensure!(list.format.is_none_or(|it| it <= FORMAT), "it needs a newer herdr-hibernate");
        ensure!(
            (1..=MOST_RULES).contains(&list.rules.len()),
            "it must have 1 to {MOST_RULES} [[rules]]"
        );
        Ok(list)
    }
}
