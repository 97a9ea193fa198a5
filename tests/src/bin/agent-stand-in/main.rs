//! Imitates the coding agent under whose name it is run. Where the real one differs, this is wrong.
//!
//! Each prompt goes to the model at `ANTHROPIC_BASE_URL`. `CALL TOOL {JSON}` also acts as if the
//! model had called that tool, and `BLOCK` opens a dialog. These change how it runs:
//!
//! | Variable or file | Effect |
//! |---|---|
//! | `STAND_IN_MEMORY_MB` | memory to hold |
//! | `STAND_IN_START_MS`, `STAND_IN_EXIT_MS` | a slow start, which loses what is typed; a slow exit |
//! | `STAND_IN_DROPS_ENTER_MS` | for this long after it shows its composer it drops Enter, as Codex does |
//! | `STAND_IN_INPUT_LOG` | a file that gets every byte that it reads |
//! | `STAND_IN_MCP` | `1` for an MCP server that leaves a grandchild, or a server's script |
//! | `STAND_IN_NO_INTEGRATION` | reports nothing to herdr |
//! | `STAND_IN_TOKENS` | the size of Claude Code's conversation |
//! | `STAND_IN_SUGGESTION` | shown in the empty composer |
//! | `~/stand-in-fails` | prints this file and exits with 1 |
//! | `~/stand-in-loads` | does not finish starting while this is there |
//! | `~/stand-in-dialog` | starts with a dialog, as Claude Code's offer to resume from a summary |
//! | `~/stand-in-late-dialog` | opens a dialog over its composer at the first text, as Codex does for a paused goal |
//!
//! While it exits, Claude Code reads input and drops it, and the others leave it unread.
//! `/exit STATUS` quits, and `/run COMMAND` lends the terminal to a command, as for an editor.
//!
//! Every start adds a row to `~/stand-in-starts.jsonl`.

mod app;
mod claude;
mod codex;
mod draw;
mod editor;
mod flags;
mod keyboard;
mod others;
mod persona;

use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Result, bail};
use serde_json::json;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

use crate::app::{App, Event};
use crate::flags::Flags;
use crate::persona::{Persona, append, home};

fn main() -> ExitCode {
    match run() {
        Ok(status) => status,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    let argv: Vec<String> = env::args_os().map(|word| word.display().to_string()).collect();
    let name = Path::new(&argv[0]).file_name().unwrap_or_default().to_string_lossy();
    let kind = name.trim_end_matches("-agent");
    if kind == "codex" && argv.get(1).is_some_and(|word| word == "app-server") {
        return codex::serve().map(|()| ExitCode::SUCCESS);
    }
    fail_if_told()?;

    let flags = Flags::parse(kind, &argv[1..])?;
    let persona: Box<dyn Persona> = match kind {
        "claude" => Box::new(claude::Claude::start(&flags)?),
        "codex" => Box::new(codex::Codex::start(&flags)?),
        _ => Box::new(others::Other::start(kind, &flags)?),
    };
    let start = json!({
        "pid": std::process::id(), "kind": kind, "session": persona.conversation().id,
        "resumed": flags.session.is_some(), "argv": argv,
        "cwd": env::current_dir()?.to_string_lossy(),
    });
    append(&home().join("stand-in-starts.jsonl"), &start)?;

    let ballast = vec![1_u8; number("STAND_IN_MEMORY_MB").unwrap_or(4) as usize * 1_000_000];
    let _server = mcp_server()?;
    thread::sleep(span("STAND_IN_START_MS"));
    while home().join("stand-in-loads").exists() {
        print!("\rLoading");
        io::stdout().flush()?;
        thread::sleep(Duration::from_millis(50));
        fail_if_told()?;
    }

    let (events, inbox) = mpsc::channel();
    let signals = Signals::new([SIGTERM, SIGHUP, SIGWINCH, SIGCONT])?;
    let mut app = App::start(persona, events.clone(), kind == "claude")?;
    listen(signals, events);
    let status = app.run(flags.prompt.as_deref(), &inbox)?;
    std::hint::black_box(ballast);
    Ok(status.into())
}

fn fail_if_told() -> Result<()> {
    fs::read_to_string(home().join("stand-in-fails")).map_or(Ok(()), |reason| bail!("{reason}"))
}

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok()?.parse().ok()
}

fn span(variable: &str) -> Duration {
    Duration::from_millis(number(variable).unwrap_or(0))
}

/// It ends when its input closes, and leaves its own child behind.
fn mcp_server() -> Result<Option<Child>> {
    let Ok(choice) = env::var("STAND_IN_MCP") else { return Ok(None) };
    let mut command = Command::new("sh");
    match choice.as_str() {
        "1" => command.args(["-c", "sleep 7001 </dev/null & while read -r line; do :; done"]),
        script => command.arg(script),
    };
    Ok(Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
}

fn listen(mut signals: Signals, events: Sender<Event>) {
    thread::spawn(move || {
        signals.forever().try_for_each(|signal| {
            events.send(match signal {
                SIGWINCH => Event::Redraw,
                SIGCONT => Event::Continued,
                _ => Event::Terminate,
            })
        })
    });
}
