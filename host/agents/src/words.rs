//! `[words]` in a profile: the wording that an adapter looks for in an agent's files and screen.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The forms that one wording has had. A profile gives one text, or a list.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "OneOrMany")]
pub struct Forms(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a text, or a list of texts")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for Forms {
    fn from(given: OneOrMany) -> Self {
        match given {
            OneOrMany::One(form) => Self(vec![form]),
            OneOrMany::Many(forms) => Self(forms),
        }
    }
}

impl Forms {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn is(&self, text: &str) -> bool {
        self.iter().any(|form| form == text)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.iter().any(|form| text.contains(form))
    }

    /// The rest of `text`, if it starts with a form.
    pub fn strip_from<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.iter().find_map(|form| text.strip_prefix(form))
    }
}

/// Each adapter uses only some of these. docs/profiles.md says which.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Words {
    /// The types of rows in a transcript.
    pub reply_row: Forms,
    pub turn_started_row: Forms,
    pub turn_ended_row: Forms,
    pub turn_settings_row: Forms,
    pub changed_settings_row: Forms,
    /// The values of `status` in the file of a process.
    pub idle: Forms,
    pub waiting: Forms,
    pub busy: Forms,
    pub shell: Forms,
    /// The output of commands, and the names of tools.
    pub model_set: Forms,
    pub effort_set: Forms,
    pub directory_added: Forms,
    pub cron_created: Forms,
    pub cron_deleted: Forms,
    pub plan_entered: Forms,
    pub message_sent: Forms,
    /// The start of a message from another session, and of the text of a skill.
    pub message_received: Forms,
    pub skill_folder: Forms,
    /// The start of the news that a task in the background has ended.
    pub task_ended: Forms,
    /// The values of a policy for approvals.
    pub approvals: Forms,
    /// The names of folders in the agent's home.
    pub locks_folder: Forms,
    pub opened_folder: Forms,
    /// The variable in which a command gets its session's id.
    pub session_variable: Forms,
    /// The status line's words for each permission mode, by the mode's name on the command line.
    pub modes: BTreeMap<String, Forms>,
    /// The status line's words in place of a mode, where the default has no name.
    pub no_mode: Forms,
    pub auto_mode: Forms,
    pub remote_control: Forms,
    pub usage_limit: Forms,
    /// The start of the banner's first line, of a row of the home screen's logo, and of a turn's last.
    pub banner: Forms,
    pub logo: Forms,
    pub turn_summary: Forms,
}
