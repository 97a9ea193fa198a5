//! `policy` and `rule` on the command line.

/// `println!` and `eprintln!`, through the console that does not panic.
macro_rules! say {
    ($($text:tt)*) => { hibernate_process::console::print(&(format!($($text)*) + "\n")) };
}
macro_rules! warn {
    ($($text:tt)*) => { hibernate_process::console::warn(&(format!($($text)*) + "\n")) };
}

mod arguments;
mod candidate;
pub mod edit;
mod inspect;
mod list;
pub mod migration;
mod new;
mod swap;
mod trial;
mod update;
mod when;

use std::path::PathBuf;
use std::time::Duration;

use arguments::{Language, Options};
pub use arguments::{PolicyCommand, RuleCommand};
use hibernate_protocol::client::Client;
use hibernate_sandbox::{Folders, Role, Setup};
pub use swap::reload;

/// How long work may take before the person is told of it.
const A_MOMENT: Duration = Duration::from_millis(700);

pub struct Context {
    pub folders: Folders,
    pub setup: Setup,
    pub config_file: PathBuf,
    /// None if herdr is not running.
    pub daemon: Option<Client>,
}

pub async fn policy(command: PolicyCommand, context: &Context) -> anyhow::Result<()> {
    match command {
        PolicyCommand::List { available: true } => list::available(Role::Policy, context),
        PolicyCommand::List { available: false } => list::policies(context).await,
        PolicyCommand::Use(load) => swap::load(Role::Policy, &load, None, context).await,
        PolicyCommand::Update { options, consent } => {
            update::update(Role::Policy, None, &options, consent, context).await
        }
        PolicyCommand::Sync => update::sync(context).await,
        PolicyCommand::Inspect { guest } => inspect::run(guest.as_deref(), context).await,
        PolicyCommand::New { name, rule: true } => new::project(&name, Role::Rule),
        PolicyCommand::New { name, rule: false } => new::project(&name, Role::Policy),
        PolicyCommand::Try(trial) => trial.run(context).await,
    }
}

pub async fn rule(command: RuleCommand, context: &Context) -> anyhow::Result<()> {
    match command {
        RuleCommand::When(when) => when.run(context).await,
        RuleCommand::Add { load, name } => swap::load(Role::Rule, &load, name, context).await,
        RuleCommand::Remove { name } => swap::remove_rule(&name, context),
        RuleCommand::List { available: true } => list::available(Role::Rule, context),
        RuleCommand::List { available: false } => list::rules(context).await,
        RuleCommand::Update { name, options, consent } => {
            update::update(Role::Rule, name.as_deref(), &options, consent, context).await
        }
        RuleCommand::Sync => update::sync(context).await,
        RuleCommand::Inspect { guest } => inspect::run(Some(&guest), context).await,
        RuleCommand::New { name, lang: Language::Rust } => new::project(&name, Role::Rule),
        RuleCommand::New { name, lang: Language::Js } => new::javascript_project(&name),
        RuleCommand::Try(trial) => trial.run(context).await,
    }
}

/// Says what is going on if `work` takes more than a moment.
async fn with_progress<T>(what: &str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(result) = tokio::time::timeout(A_MOMENT, &mut work).await {
        return result;
    }
    warn!("{what}…");
    work.await
}
