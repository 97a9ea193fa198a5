use crate::{Folders, Setup};
use hibernate_protocol::client::Client;
use std::path::PathBuf;
#[derive(Debug, clap::Subcommand)]
pub enum PolicyCommand {
    List,
}
#[derive(Debug, clap::Subcommand)]
pub enum RuleCommand {
    List,
}
pub struct Context {
    pub folders: Folders,
    pub setup: Setup,
    pub config_file: PathBuf,
    pub daemon: Option<Client>,
}
pub async fn policy(_: PolicyCommand, _: &Context) -> anyhow::Result<()> {
    anyhow::bail!("not yet")
}
pub async fn rule(_: RuleCommand, _: &Context) -> anyhow::Result<()> {
    anyhow::bail!("not yet")
}
