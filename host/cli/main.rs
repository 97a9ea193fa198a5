//! The program: the commands that people run, and the entry to each background role.

mod commands;
mod conversation;
mod self_test;

use std::process::ExitCode;

use anyhow::anyhow;
use herdr_hibernate::conversation::ROLE as CONVERSATION;
use herdr_hibernate::{NAME, daemon, handover, sleeper};
use hibernate_process::console;
use hibernate_protocol::text;
use sleeper::run;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    // The roles that run in the background skip the parser, whose heap they would never give back.
    let result = match arguments.split_first().map(|(role, rest)| (role.to_str(), rest)) {
        Some((Some(sleeper::ROLE), rest)) => sleeper::main(rest),
        Some((Some(run::ROLE), [dashes, argv @ ..])) if dashes == "--" && !argv.is_empty() => {
            Ok(run::main(argv))
        }
        Some((Some("handover"), rest)) => handover::main(rest).map(|()| ExitCode::SUCCESS),
        Some((Some("daemon"), rest)) => daemon::main(rest).map(|()| ExitCode::SUCCESS),
        Some((Some(self_test::agent::ROLE), rest)) => {
            self_test::agent::main(rest).map(|()| ExitCode::SUCCESS)
        }
        Some((Some(CONVERSATION), rest)) => conversation::main(rest).map(|()| ExitCode::SUCCESS),
        Some((Some("compile"), rest)) => {
            hibernate_sandbox::compile_main(rest).map(|()| ExitCode::SUCCESS)
        }
        _ => commands::main(),
    };
    let unwritten =
        console::failure().map(|error| anyhow!("its output could not be written: {error}"));
    result.and_then(|status| unwritten.map_or(Ok(status), Err)).unwrap_or_else(|error| {
        console::warn(&format!("{NAME}: {}\n", text::plain_lines(&format!("{error:#}"))));
        ExitCode::FAILURE
    })
}
