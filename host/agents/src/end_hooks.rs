//! `[end_hooks]` in a profile: the signs that an agent would run something of the person's at its
//! exit. A sleep is no end, so such an agent is killed, and not asked to exit.

use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

use crate::job::Job;
use crate::pattern::FilePattern;
use crate::transcript;
use crate::words::Forms;

const LONGEST_FILE: u64 = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EndHooks {
    /// In an argument, in a file that an argument names, or in one of the files below.
    words: Forms,
    /// Below the agent's folder.
    home: Vec<FilePattern>,
    /// Below its directory, or any above that.
    project: Vec<FilePattern>,
}

impl EndHooks {
    pub fn are_set(&self, job: &Job, home: &Path) -> bool {
        let directory = job.agent.id.directory().unwrap_or_default();
        let arguments = || job.arguments.iter().map(|word| word.to_string_lossy());
        let named = arguments().map(|word| directory.join(word.rsplit('=').next().unwrap_or("")));
        let in_home = self.home.iter().flat_map(|files| files.find(home, None));
        let in_project = directory
            .ancestors()
            .flat_map(|folder| self.project.iter().flat_map(|files| files.find(folder, None)));
        let mut files = named.chain(in_home).chain(in_project).filter(|file| is_the_persons(file));
        !self.words.0.is_empty()
            && (arguments().any(|word| self.words.is_in(&word))
                || files.any(|file| read(&file).is_ok_and(|text| self.words.is_in(&text))))
    }
}

/// herdr's own integration only reports the exit.
fn is_the_persons(file: &Path) -> bool {
    !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"herdr-"))
}

fn read(file: &Path) -> io::Result<String> {
    io::read_to_string(transcript::open(file)?.take(LONGEST_FILE))
}
