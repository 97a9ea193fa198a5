//! Whether it is safe to stop an agent, to kill it, to type in its pane, or to close its tab.
//!
//! Unknown counts as no. Whoever holds an agent's input makes one more check at the signal, as only
//! it knows of the last key. A record that cannot be saved refuses a stop too, in `records`.

use std::time::Duration;

use jiff::Timestamp;

use hibernate_agents::Inspection;
use hibernate_process::Process;
use hibernate_protocol::panes_view::{Activity, Pressure, SystemMemory};
use hibernate_protocol::{Moment, Refusal, screen};

use crate::NAME;
use crate::config::Settings;
use crate::facts::{AgentFacts, Foreground, ShellFacts, StopCause};
use crate::record::Record;

/// How long before its own cron is due a sleeping agent is woken.
pub const CRON_LEAD: Duration = Duration::from_secs(60);
/// How long the last input must lie before a check, so that the screen then showed its effect. It is
/// longer than the gap between a prompt and its Enter.
pub const INPUT_SETTLES: Duration = Duration::from_millis(500);
/// The settling time if the agent is known to have written nothing since the input.
const UNANSWERED_SETTLES: Duration = Duration::from_secs(2);

/// Memory is short with less than this part of it available.
const SHORT_SHARE: u64 = 5;
const PROMPT_ENDS: [char; 8] = ['$', '#', '%', '>', '❯', '➜', 'λ', '»'];

/// How long a new agent is left for its first prompt, which a script or an argument may be bringing.
const FIRST_PROMPT: Duration = Duration::from_secs(15);

/// The facts that decide whether one running agent may be stopped.
pub struct Circumstances<'a> {
    pub activity: Activity,
    /// herdr has not had the time to form an opinion of it.
    pub is_starting: bool,
    /// How long it has been known.
    pub age: Duration,
    pub inspection: Result<&'a Inspection, &'a Refusal>,
    /// How long ago it had input that may have come from a client that shows it.
    pub input_age: Option<Duration>,
    pub is_pinned: bool,
    pub is_paused: bool,
    pub is_enabled: bool,
    /// The agent has no relay, and the self-test has shown that a first stop fails on this system.
    pub lacks_first_stop: bool,
    pub memory: &'a dyn Fn() -> SystemMemory,
    pub config: &'a Settings,
    pub clock: Timestamp,
}

/// Every reason not to stop an agent, apart from being on screen.
pub fn refusals(circumstances: &Circumstances) -> Vec<Refusal> {
    let &Circumstances { activity, inspection, config, .. } = circumstances;
    let unknown = |why: &str| Some(Refusal::Unknown(why.into()));
    let by_herdr = match activity {
        Activity::Idle | Activity::Done => None,
        Activity::Working => Some(Refusal::Working),
        Activity::Blocked => Some(Refusal::Blocked),
        Activity::Unknown if inspection.is_err() => None,
        Activity::Unknown if circumstances.is_starting => unknown("it is still starting"),
        Activity::Unknown => unknown("herdr cannot tell what it is doing"),
    };
    let by_inspection = inspection.map_or_else(std::slice::from_ref, |found| &found.refusals);
    let by_inspection = by_inspection.iter().filter(|&why| Some(why) != by_herdr.as_ref());
    let mut refusals: Vec<_> = by_herdr.iter().chain(by_inspection).cloned().collect();

    if let Ok(inspection) = inspection {
        if inspection.draft.is_some() && !config.save.drafts {
            refusals.push(Refusal::Draft("there is a draft, and `[save] drafts` is off".into()));
        }
        if inspection.is_unprompted && circumstances.age < FIRST_PROMPT {
            refusals.push(Refusal::Off("it has only just started".into()));
        }
        let may_compact = inspection.compacts_by.is_some_and(|by| circumstances.clock < by);
        if may_compact && !is_short((circumstances.memory)()) {
            refusals.push(Refusal::Compacting);
        }
        let until_cron = inspection
            .next_cron
            .map(|due| Duration::try_from(due.duration_since(circumstances.clock)));
        match until_cron.map(Result::unwrap_or_default) {
            Some(_) if !config.host.sleep_with_cron => {
                refusals.push(Refusal::Timer(
                    "a cron; `[host] sleep_with_cron` would let it sleep".into(),
                ));
            }
            Some(left) if left < CRON_LEAD + CRON_LEAD / 10 => {
                refusals.push(Refusal::Timer("a cron is due".into()))
            }
            _ => {}
        }
    }
    let is_in_use = circumstances.input_age.is_some_and(|age| age < config.host.in_use);
    refusals.extend(is_in_use.then_some(Refusal::InUse));
    refusals.extend(circumstances.is_pinned.then_some(Refusal::Pinned));
    refusals.extend(circumstances.is_paused.then_some(Refusal::Paused));
    if circumstances.lacks_first_stop {
        refusals.push(Refusal::Off(format!(
            "it has no relay, and the self-test of a first stop failed; start it with `{NAME} run --`"
        )));
    }
    if circumstances.is_enabled {
        refusals.extend(config.off.clone().map(Refusal::Off));
    } else {
        refusals.push(Refusal::Off(format!(
            "the plugin is not enabled in herdr; `{NAME} install` turns it on"
        )));
    }
    refusals
}

fn is_short(memory: SystemMemory) -> bool {
    let is_scarce =
        memory.available.zip(memory.total).is_some_and(|(free, all)| free < all / SHORT_SHARE);
    is_scarce || matches!(memory.pressure, Pressure::Warning | Pressure::Critical)
}

/// The first check of a stop, before its record is written.
pub fn may_stop(agent: &AgentFacts, cause: StopCause) -> Result<(), Refusal> {
    let stands = |why: &&Refusal| match cause {
        StopCause::Automatic | StopCause::Chosen => true,
        StopCause::Manual | StopCause::Relaunch => !why.yields_to_the_person(),
        StopCause::Forced => !why.yields_to_force(),
    };
    agent.refusals.iter().find(stands).map_or(Ok(()), |why| Err(why.clone()))
}

/// The second check, once the record is on disk: the agent is still safe to stop, and still the one
/// that the record describes.
pub fn may_signal(record: &Record, agent: &AgentFacts, cause: StopCause) -> Result<(), Refusal> {
    may_stop(agent, cause)?;
    let Inspection { launch, draft, .. } = agent.inspection;
    let is_as_recorded = match cause {
        StopCause::Relaunch => draft.is_none(),
        StopCause::Automatic | StopCause::Chosen | StopCause::Manual | StopCause::Forced => {
            launch.as_ref() == Some(&record.launch)
                && draft.as_deref().unwrap_or_default() == record.input.waiting.unsent
        }
    };
    if is_as_recorded && agent.session().cloned().unwrap_or_default() == record.session {
        Ok(())
    } else {
        Err(Refusal::Unknown("it changed just as it was to stop".into()))
    }
}

/// The last check of a stop: whether a check at `checked_at` saw the effect of the last input.
pub fn has_input_settled(input_at: Moment, is_answered: bool, checked_at: Moment) -> bool {
    checked_at.since(input_at) >= if is_answered { INPUT_SETTLES } else { UNANSWERED_SETTLES }
}

/// The treatment of an agent that has outlasted its time to exit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Escalation {
    Kill,
    Wait,
    /// The agent has gone back to work, so the stop is off.
    Abort,
}

/// `agent` is `None` if it could not be inspected.
pub fn may_kill(record: &Record, agent: Option<&AgentFacts>) -> Escalation {
    let Some(agent) = agent else { return Escalation::Wait };
    let is_work = |why: &Refusal| {
        matches!(why, Refusal::Blocked | Refusal::BackgroundWork(_) | Refusal::Draft(_))
    };
    let has_new_draft =
        agent.inspection.draft.as_ref().is_some_and(|draft| *draft != record.input.waiting.unsent);
    if agent.refusals.contains(&Refusal::Working) {
        Escalation::Abort
    } else if agent.refusals.iter().any(is_work) || has_new_draft {
        Escalation::Wait
    } else {
        Escalation::Kill
    }
}

/// The state of a shell that is in front of its terminal.
#[derive(Debug, Clone, PartialEq)]
pub enum ShellPrompt {
    /// The shell is still starting, or runs a command of its own.
    Busy,
    /// The shell waits for the person's answer, as to a question in a start-up file.
    Question,
    /// The shell waits for the rest of an unfinished command.
    Continuation,
    /// The shell reads a command. Whether the person has typed a part of one is not known.
    Line,
}

/// Whether the last line of a screen reads as a question.
pub fn shows_question(ansi_screen: &str) -> bool {
    const CUES: [&str; 5] = ["y/n", "yes/no", "[y]es", "passphrase", "password"];
    let line = screen::last_line(ansi_screen).to_lowercase();
    line.ends_with('?') || CUES.iter().any(|cue| line.contains(cue) && !line.ends_with(PROMPT_ENDS))
}

/// Only a shell that is at a `Line` may be sent a key.
pub fn may_type_at_shell(shell: ShellFacts, ansi_screen: &str) -> ShellPrompt {
    const CONTINUATIONS: [&str; 10] =
        ["", "quote", "dquote", "heredoc", "pipe", "cmdand", "for", "while", "if", "then"];
    let line = screen::last_line(ansi_screen);
    if line.is_empty() {
        ShellPrompt::Busy
    } else if line.strip_suffix('>').is_some_and(|word| CONTINUATIONS.contains(&word)) {
        ShellPrompt::Continuation
    } else if shows_question(&line) {
        ShellPrompt::Question
    } else if line.ends_with(PROMPT_ENDS) {
        ShellPrompt::Line
    } else if !shell.may_be_editing {
        // A builtin `read` leaves echo on, whatever it asks and however it asks it.
        ShellPrompt::Question
    } else if shell.has_child_in_front {
        ShellPrompt::Busy
    } else {
        ShellPrompt::Line
    }
}

/// The processes in one pane of a tab that is to be closed.
pub struct Occupants<'a> {
    pub foreground: &'a Foreground,
    /// Every descendant of the pane's shell.
    pub processes: &'a [Process],
    /// The processes that are about to be stopped: an agent's, with any relay. None at the close.
    pub stopping: &'a [Process],
}

/// Whether nothing would be lost with this pane. If something would, it says what.
pub fn may_close_pane(pane: &Occupants) -> Result<(), String> {
    let is_stopping = |id| pane.stopping.iter().any(|process| process.id == id);
    let sleeper = match *pane.foreground {
        Foreground::Shell(_) => None,
        Foreground::Sleeper(sleeper) => Some(sleeper),
        Foreground::Job(leader) if is_stopping(leader) => None,
        Foreground::Job(_) | Foreground::Unknown => return Err("a program".to_owned()),
    };
    let other =
        pane.processes.iter().find(|other| Some(other.id) != sleeper && !is_stopping(other.id));
    other.map_or(Ok(()), |other| Err(other.name.clone()))
}

/// Whether a record would bring its agent back once its tab is closed. If not, it says why.
pub fn may_close_over(record: &Record, save_error: Option<&str>) -> Result<(), String> {
    if record.tab.is_none() {
        Err("herdr did not give its layout".to_owned())
    } else if !record.phase.is_asleep() {
        Err(format!("{record} woke up"))
    } else {
        save_error.map_or(Ok(()), |error| Err(format!("it cannot be saved: {error}")))
    }
}

#[cfg(test)]
mod tests;
