//! `[defaults]` in a profile: settings that an agent reads only at its start, and that another pane
//! can change. A resume would read them anew, so the values that it started with are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use hibernate_protocol::Refusal;
use jiff::{SignedDuration, Timestamp};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::arguments::Arguments;
use crate::commands::Names;
use crate::composer::Composer;
use crate::context::Context;
use crate::findings::Findings;
use crate::pattern::Pattern;
use crate::raw::Raw;
use crate::words::Forms;
use crate::{profile, transcript};

/// How long a command of the agent's own gets to write its change.
const WRITE_TIME: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    what: String,
    /// Below the agent's folder, or else the first whose `~` or `$VARIABLE` is set.
    file: Forms,
    pointer: Option<String>,
    pattern: Option<Pattern>,
    wider_by: Option<Change>,
    /// With no value in the file, the agent allows all that a list could name.
    #[serde(default)]
    empty_means_all: bool,
    /// The flag that overrules the file.
    flag: Option<String>,
    /// The agent's own commands that change both the file and the running agent.
    #[serde(default)]
    commands: Names,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Change {
    Gain,
    Loss,
}

/// One setting as an agent has it. It is stored, and needs no profile to be checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Setting {
    what: String,
    file: Raw,
    /// JSON pointers to the values. With none, the first group of `pattern` finds them.
    pointers: Vec<String>,
    pattern: Option<String>,
    wider_by: Option<Change>,
    empty_means_all: bool,
    values: BTreeSet<String>,
    /// The arguments that bring it back once the file says otherwise.
    arguments: Vec<String>,
}

/// The settings of one agent process, by their names in the profile.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Defaults(BTreeMap<String, Setting>);

/// The effect on a resume of the defaults that have been changed.
#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub arguments: Vec<String>,
    pub lost: Vec<String>,
    pub wider: Vec<String>,
}

/// Follows the settings of one agent process.
#[derive(Debug, Default)]
pub struct Watch {
    known: Defaults,
    /// The agent's own commands up to this time have been taken in.
    settled_at: Option<Timestamp>,
}

impl Watch {
    /// The settings that `arguments` do not overrule. `can_append`: a wake may add arguments.
    pub fn update(
        &mut self,
        context: &Context,
        findings: &Findings,
        arguments: &Arguments,
        can_append: bool,
    ) -> Defaults {
        let Context { subject, profile, reading, .. } = context;
        // The commands before a daemon's first sight are in the values that the last one stored.
        if let Some(stored) = subject.known_defaults.filter(|_| self.settled_at.is_none()) {
            self.known.clone_from(stored);
        }
        let settled_at = self.settled_at.get_or_insert_with(Timestamp::now);
        let entered = subject.entered.iter().flat_map(|it| &it.commands).chain(&findings.commands);
        let recent: Vec<_> =
            entered.filter(|(_, at)| *at > settled_at).map(|(name, _)| name).collect();
        if reading.composer != Composer::Absent {
            *settled_at = (Timestamp::now() - WRITE_TIME).max(*settled_at);
        }
        let mut defaults = Defaults::default();
        for (name, source) in &profile.defaults {
            let is_own_change = recent.iter().any(|typed| source.commands.completes(typed));
            if is_own_change || !self.known.0.contains_key(name) {
                self.known.0.extend(source.read(context).map(|setting| (name.clone(), setting)));
            }
            let is_overruled = source.flag.as_ref().is_some_and(|flag| arguments.has(flag));
            let Some(mut setting) = self.known.0.get(name).filter(|_| !is_overruled).cloned()
            else {
                continue;
            };
            let flag = source.flag.as_ref().filter(|_| can_append);
            // An adapter knows the value in force, where a file may have one for each model.
            let in_file = setting.values.first().filter(|_| profile.adapter.is_none());
            let value = flag.and_then(|flag| findings.in_force.get(flag).or(in_file));
            let pair = flag.zip(value.filter(|value| !value.starts_with('-')));
            setting.arguments =
                pair.iter().flat_map(|&(flag, value)| [flag.clone(), value.clone()]).collect();
            defaults.0.insert(name.clone(), setting);
        }
        defaults
    }
}

impl Source {
    fn read(&self, context: &Context) -> Option<Setting> {
        let file = self.file.iter().find_map(|it| profile::expand(it, &context.job.environment))?;
        let directory = context.job.agent.id.directory().unwrap_or_default();
        let pointer_for = |pointer: &String, folder: &Path| {
            let key = folder.to_string_lossy().replace('~', "~0").replace('/', "~1");
            pointer.replace("{directory}", &key)
        };
        let pointers = self
            .pointer
            .iter()
            .flat_map(|it| directory.ancestors().map(|folder| pointer_for(it, folder)));
        let mut setting = Setting {
            what: self.what.clone(),
            file: Raw::new(context.home?.join(file)),
            pointers: pointers.collect(),
            pattern: self.pattern.as_ref().map(|it| it.0.as_str().to_owned()),
            wider_by: self.wider_by,
            empty_means_all: self.empty_means_all,
            values: BTreeSet::new(),
            arguments: Vec::new(),
        };
        setting.pointers.dedup();
        setting.values = setting.read()?;
        Some(setting)
    }
}

impl Setting {
    /// The values in the file now. `None` if it is damaged, as while it is being written.
    fn read(&self) -> Option<BTreeSet<String>> {
        let text = match transcript::read_text(self.file.0.as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Some(BTreeSet::new()),
            text => text.ok()?,
        };
        if let Some(pattern) = &self.pattern {
            let pattern = Regex::new(pattern).ok()?;
            let found = pattern.captures_iter(&text).filter_map(|found| found.get(1));
            let words = found.flat_map(|it| it.as_str().split([',', '\n']));
            let words = words.map(|word| word.trim().trim_matches(['"', '\'']).to_owned());
            return Some(words.filter(|word| !word.is_empty()).collect());
        }
        let root = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        let found = self.pointers.iter().filter_map(|pointer| follow(root, pointer));
        Some(found.flat_map(names_in).collect())
    }

    fn is_widened_by(&self, values: &BTreeSet<String>) -> bool {
        match self.wider_by {
            _ if self.empty_means_all && self.values.is_empty() => false,
            _ if self.empty_means_all && values.is_empty() => true,
            Some(Change::Gain) => !values.is_subset(&self.values),
            Some(Change::Loss) => !values.is_superset(&self.values),
            None => false,
        }
    }
}

/// The value at a JSON pointer. The rest of a large file is not built, as that costs a relay memory.
fn follow(root: &RawValue, pointer: &str) -> Option<Value> {
    let found = pointer.split('/').skip(1).try_fold(root, |object, key| {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(object.get()).ok()?;
        fields.remove(&key.replace("~1", "/").replace("~0", "~"))
    });
    found?.get().parse().ok()
}

/// Of an object only the keys count that are not `false`, as its values may hold secrets.
fn names_in(value: Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.into_iter().flat_map(names_in).collect(),
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| *it != false).map(|(key, _)| key).collect()
        }
        other => vec![other.to_string()],
    }
}

impl Defaults {
    /// Compares each setting with its file.
    pub fn changes(&self) -> Changes {
        let mut changes = Changes::default();
        for setting in self.0.values() {
            let Some(values) = setting.read().filter(|values| *values != setting.values) else {
                continue;
            };
            if !setting.arguments.is_empty() {
                changes.arguments.extend_from_slice(&setting.arguments);
            } else if setting.is_widened_by(&values) {
                changes.wider.push(setting.what.clone());
            } else {
                changes.lost.push(setting.what.clone());
            }
        }
        changes
    }

    /// The settings that the resumed agent, which has `resumed`, did not get back.
    pub fn lost_in<'a>(&'a self, resumed: &'a Self) -> impl Iterator<Item = String> {
        let differs = |(name, setting): &(&String, &Setting)| {
            resumed.0.get(*name).is_some_and(|now| now.values != setting.values)
        };
        self.0.iter().filter(differs).map(|(_, setting)| setting.what.clone())
    }

    /// Refuses an agent that a resume would allow more than it has.
    pub(crate) fn check(&self) -> Option<Refusal> {
        let is_widened = |it: &&Setting| {
            it.wider_by.is_some() && it.read().is_some_and(|now| it.is_widened_by(&now))
        };
        let Setting { what, .. } = self.0.values().find(is_widened)?;
        Some(Refusal::NotResumable(format!(
            "{what} would be lost, as a wider default has been saved since its start\nit sleeps again once it is restarted"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_list_is_the_narrowest_unless_it_means_all() {
        let set = |words: &str| words.split_whitespace().map(str::to_owned).collect();
        for (empty_means_all, old, new, is_wider) in [
            (false, "", "a", true),
            (false, "a", "", false),
            (true, "", "a", false),
            (true, "a", "", true),
            (true, "a", "a b", true),
            (true, "a b", "a", false),
        ] {
            let setting = Setting {
                what: String::new(),
                file: Raw::new(""),
                pointers: Vec::new(),
                pattern: None,
                wider_by: Some(Change::Gain),
                empty_means_all,
                values: set(old),
                arguments: Vec::new(),
            };
            assert_eq!(setting.is_widened_by(&set(new)), is_wider, "{old:?} to {new:?}");
        }
    }
}
