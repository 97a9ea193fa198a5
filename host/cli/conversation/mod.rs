//! Shows and searches the conversations of agents, from their own files.

mod scrollback;
pub mod search;

use std::ffi::OsString;

use anyhow::{Result, bail};
use hibernate_agents::conversation::Conversation;
use hibernate_core::record::Record;
use hibernate_core::store::{self, TRANSCRIPT};
use hibernate_process::console;

use herdr_hibernate::config::Config;
use herdr_hibernate::conversation::ROLE;
use herdr_hibernate::paths::Paths;

/// A sleeper takes no input while it waits for its child.
const LONGEST_SHOW_SECONDS: u32 = 3;

/// `conversation VERB SESSION SUBJECT`, run as the state folder's copy of the program.
pub fn main(arguments: &[OsString]) -> Result<()> {
    let arguments: Vec<_> = arguments.iter().filter_map(|word| word.to_str()).collect();
    let [verb, session, subject] = arguments[..] else {
        bail!("`{ROLE}` is run by herdr-hibernate itself; to find a conversation, use `search`");
    };
    let paths = Paths::of_this_copy(session)?;
    let save = Config::read_save(&paths.config_file())?;
    if verb == "search" {
        console::print(&serde_json::to_string(
            &search::run(&paths, &save, subject, false)?.matches,
        )?);
    } else if save.screens && save.transcripts {
        nix::unistd::alarm::set(LONGEST_SHOW_SECONDS);
        console::print(&scrollback::missing_part(&paths, &subject.into())?);
    }
    Ok(())
}

fn locate<'a>(paths: &Paths, record: &'a Record) -> Conversation<'a> {
    let copy = paths.session().join(store::folder(&record.id)).join(TRANSCRIPT);
    let transcripts = record.transcript.iter().map(|file| file.0.clone().into()).chain([copy]);
    Conversation {
        agent: &record.agent,
        session: &record.session,
        launch: &record.launch,
        transcripts: transcripts.collect(),
    }
}
