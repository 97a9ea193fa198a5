//! The command line's grammar and help.

use hibernate_protocol::units;
use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use hibernate_protocol::control::Selection;
use hibernate_tools::commands::{PolicyCommand, RuleCommand};

use super::config::ConfigCommand;
use super::hooks::Hook;
use herdr_hibernate::paths::check_session_name;

/// Stops idle coding agents in herdr, keeps their panes, and brings the same conversation back.
#[derive(Parser)]
#[command(name = herdr_hibernate::NAME, version, after_help = "\
A TARGET is an id, or the name of an agent, tab, workspace, conversation or directory.

Examples:
  herdr-hibernate install         set it up
  herdr-hibernate status          see why each agent is awake
  herdr-hibernate sleep w1:t2     hibernate a tab's agents now
  herdr-hibernate wake reviewer   wake an agent by its name")]
pub struct Arguments {
    /// The herdr session [default: as herdr finds it]
    #[arg(long, global = true, value_name = "NAME", value_parser = session_name)]
    pub session: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Turn hibernation on, showing each edit to your files first
    Install {
        /// Agree to everything
        #[arg(short, long)]
        yes: bool,
    },
    /// Wake every sleeper, and undo all that install did
    Uninstall {
        /// Agree to everything
        #[arg(short, long)]
        yes: bool,
    },
    /// Show each agent's state and memory, and why it is awake or when it will sleep
    #[command(after_help = "Example:\n  herdr-hibernate status --json | jq '.panes[].state'")]
    Status {
        /// Every herdr session of yours
        #[arg(long)]
        all: bool,
        /// Only the tabs that were closed by hand, newest first
        #[arg(long, conflicts_with = "all")]
        closed: bool,
        /// Print one JSON object or, with --all, an array of them
        #[arg(long)]
        json: bool,
    },
    /// Find what you said to any agent, without waking it. Exits 1 if nothing matches
    #[command(after_help = "Example:\n  herdr-hibernate search flaky login test")]
    Search {
        /// A prompt must have all of them, in any order and any case
        #[arg(required = true)]
        words: Vec<String>,
        /// Look in the agents' replies too
        #[arg(long)]
        replies: bool,
        /// Print a JSON array, with an object for each conversation
        #[arg(long)]
        json: bool,
    },
    /// Show what hibernation has saved and cost: today, and in the last 7 and 30 days
    Stats {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Show the settings in force, or change one
    #[command(after_help = "Example:\n  herdr-hibernate config set idle 10m")]
    Config {
        #[command(subcommand)]
        command: Option<ConfigCommand>,
        /// Show the sandbox's limits too
        #[arg(long)]
        all: bool,
    },
    /// Show what is known of an agent, and each check that a sleep needs. Secrets are left out
    #[command(after_help = "Example:\n  herdr-hibernate explain reviewer")]
    Explain {
        target: String,
        /// Print a JSON array, with an object for each agent
        #[arg(long)]
        json: bool,
        /// Write a file for a bug report: the form of its screen and transcript, with none of their text
        #[arg(long, conflicts_with = "json")]
        record: bool,
    },
    /// Hibernate agents now. Exits 1, with the reason, if one must stay awake
    #[command(
        visible_alias = "hibernate",
        after_help = "Examples:\n  herdr-hibernate sleep w1:p2 reviewer\n  herdr-hibernate sleep --all"
    )]
    Sleep {
        #[command(flatten)]
        which: Which,
        /// End its turn, jobs and timers, and drop a draft that cannot be read
        #[arg(long)]
        force: bool,
    },
    /// Wake agents, and wait until they are ready
    #[command(after_help = "Examples:\n  herdr-hibernate wake w1\n  herdr-hibernate wake --all")]
    Wake(Which),
    /// Keep agents awake
    #[command(after_help = "Example:\n  herdr-hibernate pin reviewer --for 2h")]
    Pin {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        term: Term,
    },
    /// Let pinned agents hibernate again
    #[command(after_help = "Example:\n  herdr-hibernate unpin --all")]
    Unpin(Which),
    /// Take back "Hibernate when done"
    Cancel(Which),
    /// Set a flag on agents, for a rule to decide on
    #[command(after_help = "Example:
  herdr-hibernate rule when '\"deploy\" in marks' --keep-awake
  herdr-hibernate mark \"$HERDR_PANE_ID\" deploy")]
    Mark {
        #[command(flatten)]
        mark: Mark,
        #[command(flatten)]
        term: Term,
    },
    /// Take such a flag away
    Unmark(Mark),
    /// Suspend all automatic hibernation
    Pause(Term),
    /// Resume automatic hibernation
    Unpause,
    /// Save a tab's layout and agents, and close it
    #[command(after_help = "Example:\n  herdr-hibernate park w1:t3")]
    Park {
        /// A tab's id or label
        tab: String,
    },
    /// Bring back a parked tab or a detached agent
    #[command(after_help = "Example:\n  herdr-hibernate restore zz4f9a2c")]
    Restore {
        /// Its id, as status lists it, or the tab's label
        id: String,
    },
    /// Drop what is saved for an agent. Its own transcript stays
    Forget {
        /// Its id, as status lists it, or the agent's name
        #[arg(required_unless_present = "closed")]
        id: Option<String>,
        /// Every tab that was closed by hand
        #[arg(long, conflicts_with = "id")]
        closed: bool,
    },
    /// Start an agent so that its stops need no shell. The functions from install call this
    #[command(after_help = "Example:\n  herdr-hibernate run -- claude --model opus")]
    Run {
        /// The agent and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
        argv: Vec<OsString>,
    },
    /// Run herdr with hibernation in its right-click menus
    #[command(disable_help_flag = true)]
    Attach {
        /// Handed to herdr
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "HERDR ARGS")]
        arguments: Vec<OsString>,
    },
    /// List, search and act on all agents
    Dashboard,
    /// Choose, write and try the policy, which decides when agents sleep
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Add and remove rules, which keep agents awake or change their idle time
    #[command(subcommand)]
    Rule(RuleCommand),
    /// Check the set-up, and say how to fix what is wrong
    Doctor {
        /// Instead, hibernate and wake a built-in agent in a throw-away herdr session
        #[arg(long)]
        self_test: bool,
    },
    /// Show what happened to each agent
    #[command(after_help = "Example:\n  herdr-hibernate log --follow --json")]
    Log {
        /// Keep printing new events
        #[arg(short, long)]
        follow: bool,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(herdr-hibernate completions bash)")]
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Hook(Hook),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    /// An id, or the name of an agent, tab, workspace, conversation or directory
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Every agent in this session
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
#[group(skip)]
pub struct Mark {
    /// An id, or the name of an agent, tab, workspace, conversation or directory
    pub target: String,
    /// The flag
    pub name: String,
}

impl From<Which> for Selection {
    fn from(which: Which) -> Self {
        if which.all { Self::All } else { Self::Named(which.targets) }
    }
}

fn session_name(name: &str) -> anyhow::Result<String> {
    check_session_name(name).map(|()| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments, clap::Error> {
        Arguments::try_parse_from(
            [herdr_hibernate::NAME].into_iter().chain(line.split_whitespace()),
        )
    }

    #[test]
    fn bad_usage_exits_2() {
        for line in ["", "sleep", "sleep a --all", "pin", "status --session ../x", "slep"] {
            assert_eq!(parse(line).err().map(|error| error.exit_code()), Some(2), "{line}");
        }
    }

    #[test]
    fn attach_hands_every_argument_to_herdr() {
        for line in ["--help", "--version", "pane run -- ls -l", "agent list --session work"] {
            let parsed = parse(&format!("attach {line}")).unwrap().command;
            let Command::Attach { arguments } = parsed else { panic!("{line}") };
            assert_eq!(arguments, line.split(' ').collect::<Vec<_>>());
        }
    }
}

#[derive(Args)]
pub struct Term {
    /// Take it back after this long, such as 2h
    #[arg(long = "for", value_name = "TIME", value_parser = span)]
    pub span: Option<Duration>,
}

fn span(text: &str) -> Result<Duration, toml::de::Error> {
    units::duration(toml::Value::from(text))
}
