//! The twin test: the same is done to two agents, one of them sleeps, and both get the same prompt.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hibernate_protocol::panes_view::Activity;
use hibernate_tests::{Pane, State, TestEnv, Value};
use regex_lite::Regex;
use serde::Deserialize;

use crate::request;
use crate::run::{Run, passed};
use crate::setup::Setup;

/// How long a screen must stand still for a key to have had its effect, and the longest wait.
const STILL: Duration = Duration::from_millis(600);
const LONGEST_SETTLE: Duration = Duration::from_secs(6);
/// How long a refusal must last to be a verdict. Agents run short commands of their own.
const REFUSAL_LASTS: Duration = Duration::from_secs(6);
/// How long a turn is given to call its tool.
const LONGEST_CALL: Duration = Duration::from_secs(20);
/// How the reasons end that name a loss.
const NAMED: [&str; 2] = ["did not come back", "in the project's root again"];
const DOWN: &str = "\x1b[B";

/// `[twin]` in an agent's file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// Every command in the agent's own list is tried, but for these.
    all_but: Option<Vec<String>>,
    /// Patterns of the notes that the agent adds or moves in any resume, and that say nothing new.
    ignore: Vec<String>,
    /// Other things to do, as steps for [`take_steps`].
    actions: BTreeMap<String, Vec<String>>,
    /// Steps that save a default. They are taken only in another pane, beside twins with no flags.
    defaults: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Clone, PartialEq)]
enum Outcome {
    Restored,
    Named(String),
    Awake(String),
    /// The action ended the agent, or left it in a state in which it takes no prompt.
    NotComparable,
    Different(String),
}

impl Outcome {
    fn cell(&self) -> String {
        match self {
            Self::Restored => "restored".into(),
            Self::Named(what) => format!("named: {what}"),
            Self::Awake(why) => format!("awake: {why}"),
            Self::NotComparable => "not comparable".into(),
            Self::Different(how) => format!("DIFFERENT: {how}"),
        }
    }
}

/// Prints a row for each action, or for those in `only`. Returns whether none made a difference.
pub fn check(kind: &str, setup: &Setup, release: Option<&Path>, only: &[String]) -> Result<bool> {
    let mut actions = setup.twin.actions.clone();
    actions.insert("cd".into(), vec!["$ cd .git".into()]);
    let listed = match &setup.twin.all_but {
        Some(_) if !only.is_empty() => {
            only.iter().filter(|it| it.starts_with('/')).cloned().collect()
        }
        Some(skipped) => {
            let mut listed =
                listed_commands(&Run::start(&setup.install(kind, release)?, kind, setup));
            listed.retain(|command| !skipped.contains(command));
            listed
        }
        None => Vec::new(),
    };
    for command in listed {
        actions.entry(command.clone()).or_insert_with(|| vec![command]);
    }
    let mut defaults = setup.twin.defaults.clone();
    actions.retain(|name, _| only.is_empty() || only.contains(name));
    defaults
        .retain(|name, _| only.is_empty() || only.iter().any(|it| it == name || it == "defaults"));
    let test = Test { kind, setup, release };
    let are_actions_same = test.run(actions, "{}", |twins, steps| twins.try_action(steps))?;
    let are_defaults_same = test.run(defaults, kind, |twins, steps| twins.try_default(steps))?;
    Ok(are_actions_same && are_defaults_same)
}

struct Test<'a> {
    kind: &'a str,
    setup: &'a Setup,
    release: Option<&'a Path>,
}

impl Test<'_> {
    /// Makes each trial on agents that were started with the shell line `start`.
    fn run(
        &self,
        mut actions: BTreeMap<String, Vec<String>>,
        start: &str,
        trial: impl Fn(&Twins, &[String]) -> Vec<Outcome>,
    ) -> Result<bool> {
        let Self { kind, setup, release } = *self;
        let mut has_passed = true;
        while !actions.is_empty() {
            let envs = [setup.install(kind, release)?, setup.install(kind, release)?];
            let twins = Twins::start(&envs, kind, setup, start);
            // A pair serves until something has set its two apart.
            while let Some((name, steps)) = actions.pop_first() {
                let outcomes = panic::catch_unwind(AssertUnwindSafe(|| trial(&twins, &steps)));
                let outcomes = outcomes.unwrap_or_else(|_| {
                    eprintln!("{}", envs[1].describe());
                    vec![Outcome::Different("the test could not go on".into())]
                });
                let cells: Vec<_> = outcomes.iter().map(Outcome::cell).collect();
                println!("| {kind} | {name} | {} |", cells.join(" | "));
                has_passed &= !outcomes.iter().any(|it| matches!(it, Outcome::Different(_)));
                if outcomes.iter().any(|it| *it != Outcome::Restored) {
                    break;
                }
            }
        }
        Ok(has_passed)
    }
}

/// The commands that the agent offers behind a slash.
fn listed_commands(run: &Run) -> Vec<String> {
    const LONGEST_LIST: usize = 150;
    let row = Regex::new(r"(?m)^[ ┃›❯]*(/[\w:-]+)(?: \(\S+\))? {2,}").expect("a fixed pattern");
    run.wait_until_idle();
    run.say("first words");
    run.pane.send("/");
    settle(&run.pane);
    let mut commands = Vec::new();
    for _ in 0..LONGEST_LIST {
        commands.extend(row.captures_iter(&run.pane.screen()).map(|found| found[1].to_owned()));
        run.pane.send(DOWN);
        thread::sleep(Duration::from_millis(50));
    }
    commands
}

struct Twins<'env> {
    /// The first stays awake, and the second sleeps.
    agents: [Run<'env>; 2],
    /// An agent beside each, in which the same setting is changed meanwhile.
    others: [Run<'env>; 2],
    turns: Cell<usize>,
}

impl<'env> Twins<'env> {
    fn start(envs: &'env [TestEnv; 2], kind: &str, setup: &'env Setup, line: &str) -> Self {
        let start = |env: &'env TestEnv, words| {
            let run = Run::start_as(env, kind, setup, line);
            run.wait_until_idle();
            run.say(words);
            run
        };
        let [first, second] = envs.each_ref();
        let pair = |words| {
            thread::scope(|scope| {
                [first, second].map(|env| scope.spawn(move || start(env, words))).map(join)
            })
        };
        Self { agents: pair("first words"), others: pair("other business"), turns: Cell::new(0) }
    }

    /// The outcome with no turn after the action, and with a turn and a change in another pane.
    fn try_action(&self, steps: &[String]) -> Vec<Outcome> {
        if both(&self.agents, |run| perform(run, steps, 1)) != [true; 2] {
            return vec![Outcome::NotComparable];
        }
        let first = self.compare(|| {});
        match first {
            Outcome::Restored if both(&self.agents, |run| perform(run, steps, 1)) == [true; 2] => {}
            Outcome::Awake(_) => {}
            _ => return vec![first],
        }
        self.next_turn();
        let mut are_others_usable = true;
        let second = self.compare(|| {
            are_others_usable = both(&self.others, |run| perform(run, steps, 2)) == [true; 2]
        });
        let spent = (!are_others_usable).then_some(Outcome::NotComparable);
        [first, second].into_iter().chain(spent).collect()
    }

    /// The outcome of a default that another pane saves during the sleep.
    fn try_default(&self, steps: &[String]) -> Vec<Outcome> {
        vec![self.compare(|| _ = both(&self.others, |run| perform(run, steps, 1)))]
    }

    fn next_turn(&self) -> [Value; 2] {
        let number = self.turns.replace(self.turns.get() + 1);
        both(&self.agents, |run| next_turn(run, number))
    }

    fn compare(&self, meanwhile: impl FnOnce()) -> Outcome {
        let sleeper = &self.agents[1];
        let began = Instant::now();
        let id = &sleeper.pane.id;
        while sleeper.env.hibernate(&["sleep", id]).code != Some(0) {
            if began.elapsed() > REFUSAL_LASTS {
                return Outcome::Awake(
                    sleeper.pane.status().map(|it| it.reasons.join("; ")).unwrap_or_default(),
                );
            }
            thread::sleep(STILL);
        }
        meanwhile();
        // An agent may begin with a question, for which `wake` would wait.
        sleeper.pane.send(" ");
        sleeper.wait_until("it to start", |seen| {
            !seen.processes.is_empty() && seen.state != State::Asleep
        });
        sleeper.wait_until("it to be idle", |seen| {
            leave_dialogs(sleeper) && seen.state == State::Awake && passed(seen, "idle")
        });
        let reasons = sleeper.pane.status().map(|it| it.reasons).unwrap_or_default();
        // The test declines each question, so it has no grant to lose, and that loss hides no other.
        let mut losses =
            reasons.into_iter().filter(|reason| !reason.contains("allowed for the session"));
        let named = losses.find(|reason| NAMED.iter().any(|end| reason.ends_with(end)));
        let [awake, woken] = self.next_turn();
        match (named, request::difference(&awake, &woken)) {
            (Some(what), _) => Outcome::Named(what),
            (None, Some(how)) => Outcome::Different(how),
            (None, None) => Outcome::Restored,
        }
    }
}

fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}

fn both<T: Send>(runs: &[Run; 2], work: impl Fn(&Run) -> T + Sync) -> [T; 2] {
    thread::scope(|scope| runs.each_ref().map(|run| scope.spawn(|| work(run))).map(join))
}

fn send(run: &Run, keys: &str) {
    run.pane.send(keys);
    settle(&run.pane);
}

/// Each step is a command to enter, a line behind `$ ` for the shell tool, or keys to send.
pub fn take_steps(run: &Run, steps: &[String]) {
    for step in steps {
        if let Some(line) = step.strip_prefix("$ ") {
            let before = run.env.model().turns().len();
            call(run, line);
            run.env.wait_until("the command to run", || run.env.model().turns().len() > before + 1);
            settle(&run.pane);
        } else if step.starts_with('/') {
            run.pane.paste(step);
            settle(&run.pane);
            send(run, "\r");
        } else {
            send(run, step);
        }
    }
}

/// Takes the steps, and then the choice `rows` down in any dialog. Returns whether the agent is back
/// at an empty composer.
fn perform(run: &Run, steps: &[String], rows: usize) -> bool {
    take_steps(run, steps);
    if !has_composer(run) {
        (0..rows).for_each(|_| send(run, DOWN));
        send(run, "\r");
    }
    leave_dialogs(run)
}

fn has_composer(run: &Run) -> bool {
    run.explain().and_then(|seen| seen.composer).is_some_and(|it| it != "not on screen")
}

fn leave_dialogs(run: &Run) -> bool {
    for _ in 0..5 {
        match run.explain().and_then(|seen| seen.composer).as_deref() {
            None => return false,
            Some("empty")
                if run.pane.status().is_some_and(|it| it.activity != Activity::Working) =>
            {
                return true;
            }
            Some("empty") => thread::sleep(REFUSAL_LASTS / 2),
            Some("not on screen") => run.pane.press("esc"),
            Some(_) => run.pane.press("ctrl+u"),
        }
        settle(&run.pane);
    }
    false
}

/// Has the model call the shell tool.
fn call(run: &Run, line: &str) {
    run.pane.paste(&format!("CALL {}", run.setup.command.replace("{command}", line)));
    settle(&run.pane);
    run.pane.press("enter");
}

/// Asks for a command. Returns the request that the model got, and whether the command ran.
fn next_turn(run: &Run, number: usize) -> Value {
    let name = format!("allowed-{number}-");
    let model = run.env.model();
    let proof = run.env.path(&name);
    leave_dialogs(run);
    // The second path is the first again, unless the shell has gone into a folder of the project.
    call(run, &format!("touch {} ../{name}", proof.display()));
    // A job of the agent's own, such as writing memories, may make a request first.
    let index = run.env.wait_for("the model to get the prompt", || {
        model.turns().iter().position(|turn| turn.prompts.iter().any(|it| it.contains(&name)))
    });
    let asked = Instant::now();
    // A narrow mode may offer no tool for it, and the model then only replies.
    let is_over =
        || model.turns().len() > index + 1 || !has_composer(run) || asked.elapsed() > LONGEST_CALL;
    run.env.wait_until("the command to run, or a question", is_over);
    settle(&run.pane);
    leave_dialogs(run);
    let mut seen =
        request::comparable(&model.request(index), &run.env.path(""), &run.setup.twin.ignore);
    seen["the command ran"] = proof.exists().into();
    seen["it ran below the project"] = run.env.path("project").join(&name).exists().into();
    seen
}

fn settle(pane: &Pane) {
    let look = || pane.screen().replace(|c: char| !c.is_alphabetic(), "");
    let began = Instant::now();
    let mut last = look();
    let mut changed_at = Instant::now();
    while changed_at.elapsed() < STILL && began.elapsed() < LONGEST_SETTLE {
        thread::sleep(STILL / 6);
        let screen = look();
        if screen != last {
            last = screen;
            changed_at = Instant::now();
        }
    }
}
