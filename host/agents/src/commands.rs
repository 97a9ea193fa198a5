//! `[commands]` in a profile: what the agent's own commands and dialogs leave in its process.
//!
//! A resume brings back only what is in the agent's files or in our arguments. All other state is
//! either harmless to lose, and is named, or keeps the agent awake.

use std::collections::BTreeMap;

use hibernate_protocol::Refusal;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::composer::{Composer, Reading};
use crate::pattern::{Pattern, shows};

/// The trace of a command that no list has and that led to no turn.
const UNKNOWN: &str = "unknown";
/// The trace with the time of the last unlisted command that has been judged.
const JUDGED: &str = "judged";

/// When each state was last seen to be set, by its name in the profile. It outlives the daemon.
pub type Traces = BTreeMap<String, Timestamp>;

/// The commands and prompts that a relay has seen entered since its agent started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entered {
    /// Each word behind a slash, and when it was last entered. The agent may have completed it.
    pub commands: BTreeMap<String, Timestamp>,
    /// The last Enter on any other line.
    pub prompted_at: Option<Timestamp>,
    /// A key has come that neither types nor edits.
    pub has_shortcut: bool,
}

/// Names of commands, with spaces between them.
#[derive(Debug, Default, Deserialize)]
pub struct Names(String);

impl Names {
    fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    /// Whether `typed` may have been completed to one of them.
    pub fn completes(&self, typed: &str) -> bool {
        self.iter().any(|known| known.starts_with(typed))
    }

    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|known| known == name)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    /// Commands that begin a new conversation.
    new: Names,
    /// Commands that set nothing, or nothing that needs a conversation to last.
    plain: Names,
    /// Commands that are turns, or whose effect comes back with the conversation.
    restored: Names,
    /// On the screen: the agent has no such command.
    rejected: Option<Pattern>,
    states: BTreeMap<String, State>,
}

/// Something that lives only in the process, and the signs that it has been set.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct State {
    /// The state's name, as the subject of a sentence.
    what: String,
    #[serde(default)]
    commands: Names,
    /// On a screen with no composer.
    dialog: Option<Pattern>,
    /// In a status line, for as long as it is set.
    status: Option<Pattern>,
    /// Without it the agent is narrower, or only looks different.
    #[serde(default)]
    harmless: bool,
    /// The next turn writes it down.
    #[serde(default)]
    until_turn: bool,
    /// Commands that write it down, if the agent's own files list them after it was set.
    #[serde(default)]
    saved_by: Names,
}

/// The evidence by which commands are judged.
pub struct Evidence<'a> {
    pub entered: Option<&'a Entered>,
    /// The built-in commands that the agent's own files list.
    pub logged: &'a BTreeMap<String, Timestamp>,
    pub reading: &'a Reading,
    pub last_turn: Option<Timestamp>,
    /// The last sign of a turn, or of anything else that was written down.
    pub answered_at: Option<Timestamp>,
    pub now: Timestamp,
}

/// The state that a sleep would lose.
#[derive(Debug, Default)]
pub struct Losses {
    pub harmless: Vec<String>,
    pub refusals: Vec<Refusal>,
}

impl Commands {
    /// The listed commands that `typed` may have stood for.
    fn completions(&self, typed: &str) -> Vec<&str> {
        let lists = [&self.new, &self.plain, &self.restored].into_iter();
        let lists = lists.chain(self.states.values().map(|state| &state.commands));
        let mut names: Vec<_> =
            lists.flat_map(Names::iter).filter(|it| it.starts_with(typed)).collect();
        if names.contains(&typed) {
            names.retain(|name| *name == typed);
        }
        names
    }

    /// Whether a fresh start with the same arguments is as good as the running agent.
    pub fn allow_fresh_start(&self, entered: &Entered) -> bool {
        let mut since_prompt =
            entered.commands.iter().filter(|(_, at)| Some(**at) > entered.prompted_at);
        entered.prompted_at <= self.last_new(entered)
            && since_prompt.all(|(typed, _)| self.is_among(typed, &[&self.new, &self.plain]))
    }

    /// When a new conversation was last begun.
    pub fn last_new(&self, entered: &Entered) -> Option<Timestamp> {
        let commands = entered.commands.iter();
        commands.filter(|(typed, _)| self.is_among(typed, &[&self.new])).map(|(_, at)| *at).max()
    }

    fn is_among(&self, typed: &str, lists: &[&Names]) -> bool {
        let names = self.completions(typed);
        !names.is_empty() && names.iter().all(|name| lists.iter().any(|list| list.has(name)))
    }

    /// Brings `traces` up to date, and says what follows from them.
    pub fn judge(&self, evidence: &Evidence, traces: &mut Traces) -> Losses {
        let has_unknown = self.note_commands(evidence, traces);
        let Reading { composer, history, footer, labels, .. } = evidence.reading;
        let mut losses = Losses::default();
        for (name, state) in &self.states {
            let is_open = shows(&state.dialog, history) || shows(&state.dialog, footer);
            if is_open && *composer == Composer::Absent {
                traces.insert(name.clone(), evidence.now);
            }
            let is_saved = |at: &Timestamp| {
                let is_logged = |command| evidence.logged.get(command) >= Some(at);
                state.until_turn && evidence.last_turn > Some(*at)
                    || state.saved_by.iter().any(is_logged)
            };
            if traces.get(name).is_some_and(|at| !is_saved(at)) || shows(&state.status, labels) {
                losses.add(state);
            }
        }
        if has_unknown {
            losses.refusals.push(Refusal::NotResumable(
                "it was given a command that its profile does not know\nit sleeps again once it is \
                 restarted, or the command is under [commands] in its profile"
                    .into(),
            ));
        }
        losses
    }

    /// Leaves a trace for each command of a state. Returns whether any command is an unknown one.
    fn note_commands(&self, evidence: &Evidence, traces: &mut Traces) -> bool {
        // A bare slash picks from a list, and only the dialog that follows tells what.
        let typed = evidence.entered.iter().flat_map(|it| &it.commands);
        let mut unlisted = Vec::new();
        for (typed, &at) in typed.chain(evidence.logged).filter(|(typed, _)| !typed.is_empty()) {
            let names = self.completions(typed);
            for (name, state) in &self.states {
                if names.iter().any(|command| state.commands.has(command)) {
                    let trace = traces.entry(name.clone()).or_insert(at);
                    *trace = at.max(*trace);
                }
            }
            if names.is_empty() && evidence.logged.contains_key(typed) {
                return true;
            } else if names.is_empty() && Some(&at) > traces.get(JUDGED) {
                unlisted.push(at);
            }
        }
        // The person's own command leads to a turn, and does so before their next prompt.
        let Some(&last) = unlisted.iter().max() else { return traces.contains_key(UNKNOWN) };
        let is_overtaken = evidence.entered.is_some_and(|it| it.prompted_at > Some(last));
        let is_answered =
            evidence.answered_at >= Some(last) || shows(&self.rejected, &evidence.reading.history);
        if is_overtaken {
            traces.insert(UNKNOWN.into(), last);
        }
        if is_overtaken || is_answered {
            traces.insert(JUDGED.into(), last);
        }
        !is_answered || traces.contains_key(UNKNOWN)
    }
}

impl Losses {
    fn add(&mut self, State { what, harmless, until_turn, .. }: &State) {
        if *harmless {
            self.harmless.push(what.clone());
        } else {
            let until = if *until_turn { " until its next turn" } else { "" };
            self.refusals.push(Refusal::NotResumable(format!("{what} would be lost{until}")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROFILE: &str = r#"
        new = "clear"
        plain = "help"
        restored = "model"
        states.aside = { what = "an aside", commands = "btw", harmless = true }
        states.rewind = { what = "a rewind", commands = "rewind", until_turn = true }
        states.tools = { what = "a switch", dialog = "Toggle tools" }
        states.model = { what = "a model", dialog = "Select", until_turn = true, saved_by = "model" }
    "#;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn entered(commands: &[(&str, i64)], prompt: Option<i64>) -> Entered {
        let commands = commands.iter().map(|&(name, time)| (name.into(), at(time))).collect();
        Entered { commands, prompted_at: prompt.map(at), has_shortcut: false }
    }

    /// How many losses are named, and how many keep it awake.
    fn judge(entered: &Entered, screen: &str, turn: i64, traces: &mut Traces) -> (usize, usize) {
        let reading = &Reading { history: vec![screen.into()], ..Reading::default() };
        let turn = Some(at(turn));
        let logged = &BTreeMap::new();
        let evidence = Evidence {
            entered: Some(entered),
            logged,
            reading,
            last_turn: turn,
            answered_at: turn,
            now: at(99),
        };
        let losses = toml::from_str::<Commands>(PROFILE).unwrap().judge(&evidence, traces);
        (losses.harmless.len(), losses.refusals.len())
    }

    #[test]
    fn each_command_is_restored_named_or_keeps_it_awake() {
        for (typed, turn, verdict) in [
            ("model", 1, (0, 0)),
            ("btw", 9, (1, 0)),
            ("rewind", 1, (0, 1)),
            ("rew", 1, (0, 1)),
            ("rewind", 9, (0, 0)),
            ("novel", 1, (0, 1)),
            ("my-own", 9, (0, 0)),
        ] {
            let found = judge(&entered(&[(typed, 5)], None), "", turn, &mut Traces::new());
            assert_eq!(found, verdict, "{typed}");
        }
    }

    #[test]
    fn a_later_prompt_changes_no_verdict_on_an_unlisted_command() {
        let before = entered(&[("x", 5)], None);
        let after = entered(&[("x", 5)], Some(20));
        for (first_turn, refusals) in [(1, 1), (6, 0)] {
            let traces = &mut Traces::new();
            judge(&before, "", first_turn, traces);
            assert_eq!(judge(&after, "", 21, traces), (0, refusals));
        }
    }

    #[test]
    fn a_dialog_leaves_a_trace() {
        let traces = &mut Traces::new();
        judge(&Entered::default(), "Toggle tools", 1, traces);
        assert_eq!(judge(&Entered::default(), "", 200, traces), (0, 1));
    }

    #[test]
    fn a_choice_in_a_dialog_is_saved_by_a_later_turn_or_a_later_logged_command() {
        let commands: Commands = toml::from_str(PROFILE).unwrap();
        for (logged, turn, refusals) in [(1, 1, 1), (9, 1, 0), (1, 9, 0)] {
            let evidence = Evidence {
                entered: None,
                logged: &[("model".into(), at(logged))].into(),
                reading: &Reading::default(),
                last_turn: Some(at(turn)),
                answered_at: None,
                now: at(99),
            };
            let losses = commands.judge(&evidence, &mut [("model".into(), at(5))].into());
            assert_eq!(losses.refusals.len(), refusals);
        }
    }

    #[test]
    fn a_fresh_start_needs_no_prompt_and_no_setting_since_the_last_new_conversation() {
        let commands: Commands = toml::from_str(PROFILE).unwrap();
        let allows = |typed, prompt| commands.allow_fresh_start(&entered(typed, prompt));
        assert!(
            allows(&[], None) && allows(&[("help", 1)], None) && allows(&[("clear", 5)], Some(2))
        );
        assert!(!allows(&[], Some(2)) && !allows(&[("help", 5)], Some(2)));
        assert!(!allows(&[("model", 1)], None) && !allows(&[("", 1)], None));
    }
}
