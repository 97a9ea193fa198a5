//! The differential check: the same keys go to an agent that is awake, and to one that sleeps.
//!
//! The model must get the same turns from both, and both must end in the same mode. Or else the
//! sleeping one has submitted nothing, and its pane says why.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use hibernate_tests::{MANUAL, Pane, State, TestEnv};

/// How many pairs of agents work at once.
const PAIRS: usize = 3;
const WORDS: [&str; 10] =
    ["fix", "the", "tests", "don't", "src/main.rs", "a-b", "naïve", "日本", "(2)", "why?"];
/// Keys by herdr's names, so that it encodes each for the program in front, with their weights.
/// It has no names for Home, End and Delete.
const KEYS: [(&str, usize); 19] = [
    ("backspace", 12),
    ("left", 12),
    ("right", 4),
    ("\x1b[H", 3),
    ("\x1b[F", 3),
    ("\x1b[3~", 3),
    ("ctrl+a", 4),
    ("ctrl+e", 4),
    ("ctrl+k", 5),
    ("ctrl+u", 3),
    ("ctrl+w", 6),
    ("alt+b", 5),
    ("alt+f", 3),
    ("alt+backspace", 3),
    ("shift+enter", 5),
    ("ctrl+j", 3),
    ("shift+tab", 6),
    ("up", 1),
    ("ctrl+y", 1),
];
/// Words in a status line that name a mode.
const MODES: [&str; 7] =
    ["accept edits", "plan mode", "auto mode", "manual mode", "build ·", "plan ·", "bypass"];
/// A quick typist's pace at the awake agent. The sleeping one gets all keys before it is ready.
const KEY_GAP: Duration = Duration::from_millis(90);
const STILL: Duration = Duration::from_millis(1500);
const UNSENT: &str = "Not sent, as";

#[derive(Debug)]
enum Stroke {
    Text(String),
    Paste(String),
    Key(&'static str),
}

#[derive(Debug, PartialEq)]
struct Outcome {
    turns: Vec<String>,
    modes: Vec<&'static str>,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Same,
    Unsent,
    Different,
}

pub fn run(sequences: usize, seed: u64, agent: &str) {
    let env = &TestEnv::installed(MANUAL);
    let pairs: Vec<_> =
        (0..PAIRS).map(|pair| [0, 1].map(|side| Twin::new(env, agent, pair * 2 + side))).collect();
    let verdicts: Vec<_> = thread::scope(|scope| {
        let workers = pairs.iter().enumerate().map(|(first, [awake, sleeping])| {
            let numbers = (first..sequences).step_by(PAIRS);
            let check = move |number| compare(awake, sleeping, seed + number as u64);
            scope.spawn(move || Vec::from_iter(numbers.map(check)))
        });
        Vec::from_iter(workers).into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let [same, unsent, different] = [Verdict::Same, Verdict::Unsent, Verdict::Different]
        .map(|wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count());
    println!("{agent}, seed {seed}: {same} the same, {unsent} left unsent, {different} different.");
    assert!(different == 0 && unsent * 10 < sequences.max(10));
}

fn sequence(seed: u64) -> Vec<Stroke> {
    let mut random = Rng::with_seed(seed);
    let keys: Vec<_> = KEYS.iter().flat_map(|&(key, weight)| [key].repeat(weight)).collect();
    let word = |random: &mut Rng| format!("{} ", WORDS[random.usize(..WORDS.len())]);
    let mut strokes = vec![Stroke::Text(format!("please {}", word(&mut random)))];
    for _ in 0..random.usize(2..7) {
        strokes.push(match random.u8(..10) {
            0 => Stroke::Paste(word(&mut random) + "\nline"),
            1..4 => Stroke::Text(word(&mut random)),
            _ => Stroke::Key(keys[random.usize(..keys.len())]),
        });
    }
    strokes.extend([Stroke::Text("now".into()), Stroke::Key("enter")]);
    strokes
}

fn compare(awake: &Twin, sleeping: &Twin, seed: u64) -> Verdict {
    let strokes = sequence(seed);
    sleeping.pane.sleep();
    sleeping.pane.wait_for_sleeper();
    let (expected, found) = thread::scope(|scope| {
        let expected = scope.spawn(|| awake.play(&strokes, KEY_GAP));
        let found = sleeping.play(&strokes, Duration::from_millis(2));
        (expected.join().unwrap(), found)
    });
    let screen = sleeping.pane.screen();
    let verdict = if found == expected {
        Verdict::Same
    } else if found.turns.is_empty() && screen.contains(UNSENT) {
        Verdict::Unsent
    } else {
        Verdict::Different
    };
    if verdict != Verdict::Same {
        let reason = screen.lines().find(|line| line.contains(UNSENT)).unwrap_or(&screen);
        println!("{seed}: {verdict:?}: {strokes:?}\n  {expected:?}\n  {found:?}\n  {reason}");
    }
    if verdict != Verdict::Same || expected.turns.is_empty() {
        awake.clear();
        sleeping.clear();
    }
    while sleeping.modes() != awake.modes() {
        sleeping.pane.press("shift+tab");
        sleeping.settle();
    }
    verdict
}

struct Twin<'env> {
    pane: Pane<'env>,
    /// A prompt that only its conversation has.
    name: String,
}

impl<'env> Twin<'env> {
    fn new(env: &'env TestEnv, agent: &str, number: usize) -> Self {
        let twin = Self { pane: env.idle_agent(agent), name: format!("twin {number}") };
        twin.pane.say(&twin.name);
        twin
    }

    fn play(&self, strokes: &[Stroke], gap: Duration) -> Outcome {
        let model = self.pane.env.model();
        let before = model.turns().len();
        for stroke in strokes {
            match stroke {
                Stroke::Text(text) => self.pane.send(text),
                Stroke::Paste(text) => {
                    // OpenCode inserts a paste later, behind keys that follow it closely.
                    thread::sleep(gap * 4);
                    self.pane.paste(text);
                    thread::sleep(gap * 8);
                }
                Stroke::Key(key) if key.starts_with('\x1b') => self.pane.send(key),
                Stroke::Key(key) => {
                    // Agents take an Enter that comes right behind text for a part of a paste.
                    thread::sleep(if *key == "enter" { gap * 4 } else { Duration::ZERO });
                    self.pane.press(key);
                }
            }
            thread::sleep(gap);
        }
        self.pane.wait_for_state(State::Awake);
        let turns = || {
            let own =
                model.turns_from(before).into_iter().filter(|it| it.prompts.contains(&self.name));
            Vec::from_iter(own.filter_map(|mut turn| turn.prompts.pop()))
        };
        let has_outcome = || !turns().is_empty() || self.pane.screen().contains(UNSENT);
        self.pane.env.wait_until("a turn, or the reason for none", has_outcome);
        self.settle();
        Outcome { turns: turns(), modes: self.modes() }
    }

    fn modes(&self) -> Vec<&'static str> {
        let screen = self.pane.screen().to_lowercase();
        let footer = screen.trim_end().lines().rev().take(5).collect::<String>();
        MODES.into_iter().filter(|mode| footer.contains(mode)).collect()
    }

    /// Submits what is left in the composer.
    fn clear(&self) {
        self.pane.press("enter");
        self.settle();
    }

    fn settle(&self) {
        let mut last = (String::new(), Instant::now());
        self.pane.env.wait_until("a screen at rest", || {
            let screen = self.pane.screen();
            if screen != last.0 {
                last = (screen, Instant::now());
            }
            last.1.elapsed() >= STILL && self.pane.info()["agent_status"] != "working"
        });
    }
}
