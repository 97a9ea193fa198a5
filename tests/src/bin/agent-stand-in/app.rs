//! The terminal, the turns and the tools: what all agents do alike.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::Result;
use hibernate_tests::{model, process};
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{self, OptionalActions, Termios};
use serde_json::Value;

use crate::draw::Scene;
use crate::editor::{Draft, Key, next_key};
use crate::keyboard::Keyboard;
use crate::persona::{Activity, Persona, home};

const MODES_ON: &str = "\x1b[?1049h\x1b[?2004h\x1b[?1004h\x1b[?25l";
const MODES_OFF: &str = "\x1b[?25h\x1b[?1004l\x1b[?2004l\x1b[?1049l";

pub enum Event {
    Input(Vec<u8>),
    Replied,
    ShellEnded,
    SubagentEnded,
    Redraw,
    Continued,
    Terminate,
}

pub struct App {
    persona: Box<dyn Persona>,
    events: Sender<Event>,
    keyboard: Keyboard,
    reads_while_exiting: bool,
    takes_enter_at: Instant,
    cooked: Termios,
    draft: Draft,
    stash: Option<Draft>,
    /// The prompt that the model has yet to answer.
    turn: Option<String>,
    /// Prompts that were submitted during that turn.
    queued: VecDeque<String>,
    in_dialog: bool,
    /// A dialog lies over the composer, which still shows.
    has_late_dialog: bool,
    /// From Ctrl-Z until it has the terminal again. The real ones draw nothing meanwhile.
    is_suspended: bool,
    shells: usize,
    subagents: usize,
    has_quit: bool,
    status: u8,
}

fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}

impl App {
    pub fn start(
        persona: Box<dyn Persona>,
        events: Sender<Event>,
        reads_while_exiting: bool,
    ) -> Result<Self> {
        let mut app = Self {
            keyboard: Keyboard::default(),
            reads_while_exiting,
            takes_enter_at: Instant::now() + crate::span("STAND_IN_DROPS_ENTER_MS"),
            queued: VecDeque::new(),
            status: 0,
            persona,
            events,
            cooked: termios::tcgetattr(io::stdin())?,
            draft: Draft::default(),
            stash: None,
            turn: None,
            in_dialog: home().join("stand-in-dialog").exists(),
            has_late_dialog: false,
            is_suspended: false,
            shells: 0,
            subagents: 0,
            has_quit: false,
        };
        app.take_terminal(OptionalActions::Flush)?;
        app.keyboard = Keyboard::listen(app.events.clone())?;
        Ok(app)
    }

    pub fn run(&mut self, prompt: Option<&str>, inbox: &Receiver<Event>) -> Result<u8> {
        self.persona.ready();
        prompt.map_or(Ok(()), |prompt| self.submit(prompt))?;
        let mut pending = Vec::new();
        while !self.has_quit {
            self.persona.publish(self.activity())?;
            // A terminal that has gone is followed by a signal, which ends this in good order.
            let _ = if self.is_suspended { Ok(()) } else { self.draw() };
            match inbox.recv()? {
                Event::Input(bytes) => pending.extend(bytes),
                Event::Replied => self.finish_turn()?,
                Event::ShellEnded => self.shells -= 1,
                Event::SubagentEnded => self.subagents -= 1,
                Event::Continued => {
                    self.is_suspended = false;
                    self.take_terminal(OptionalActions::Now)?
                }
                Event::Redraw => {}
                Event::Terminate => break,
            }
            while let Some(key) = next_key(&mut pending) {
                self.press(key)?;
            }
        }
        let keyboard = self.keyboard.clone();
        std::mem::forget((!self.reads_while_exiting).then(|| keyboard.pause()));
        // The real ones give the terminal back well before they are gone.
        let half = crate::span("STAND_IN_EXIT_MS") / 2;
        thread::sleep(half);
        if self.persona.exit() || self.has_quit {
            self.give_terminal()?;
        }
        thread::sleep(half);
        Ok(self.status)
    }

    fn take_terminal(&self, when: OptionalActions) -> io::Result<()> {
        let mut raw = self.cooked.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), when, &raw)?;
        print(MODES_ON)
    }

    fn give_terminal(&self) -> io::Result<()> {
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.cooked)?;
        print(MODES_OFF)
    }

    fn activity(&self) -> Activity {
        match self {
            Self { in_dialog: true, .. } => Activity::Blocked,
            Self { turn: Some(_), .. } => Activity::Working,
            Self { subagents: 1.., .. } => Activity::Subagent,
            Self { shells: 1.., .. } => Activity::Shell,
            _ => Activity::Idle,
        }
    }

    fn draw(&self) -> io::Result<()> {
        let size = termios::tcgetwinsize(io::stdout())?;
        let scene = Scene {
            look: self.persona.look(self.activity()),
            conversation: self.persona.conversation(),
            activity: self.activity(),
            draft: &self.draft.shown,
            is_stashed: self.stash.is_some(),
            has_late_dialog: self.has_late_dialog,
        };
        print(&scene.frame(size.ws_row.max(8).into(), size.ws_col.max(24).into()))
    }

    fn press(&mut self, key: Key) -> Result<()> {
        const fn control(letter: u8) -> Key {
            Key::Control(letter & 0x1f)
        }
        match key {
            key if key == control(b'z') => {
                self.give_terminal()?;
                self.is_suspended = true;
                kill_current_process_group(Signal::TSTP)?;
            }
            Key::Control(b'\r') | Key::Escape if self.in_dialog || self.has_late_dialog => {
                self.in_dialog = false;
                self.has_late_dialog = false;
            }
            _ if self.in_dialog || self.has_late_dialog => {}
            Key::Text(text) => {
                self.draft.insert(&text);
                self.has_late_dialog = fs::remove_file(home().join("stand-in-late-dialog")).is_ok();
            }
            Key::Paste(text) => match self.persona.look(Activity::Idle).style.collapsed(&text) {
                Some(mark) => self.draft.collapse(mark, text),
                None => self.draft.insert(&text),
            },
            Key::Control(b'\r') if Instant::now() < self.takes_enter_at => {}
            Key::Control(b'\r') => {
                let text = self.draft.take().trim().to_owned();
                match self.turn {
                    Some(_) => self.queued.push_back(text),
                    None => self.submit(&text)?,
                }
            }
            Key::Control(b'\n') => self.draft.insert("\n"),
            Key::Control(b'\t') | Key::BackTab => self.persona.next_mode(),
            key if key == control(b's') => match self.stash.take() {
                Some(stashed) => self.draft = stashed,
                None => self.stash = Some(std::mem::take(&mut self.draft)),
            },
            key if key == control(b'c') => self.has_quit = self.draft.take().is_empty(),
            key if key == control(b'd') => self.has_quit = self.draft.shown.is_empty(),
            key if key == control(b'u') => self.draft = Draft::default(),
            key => self.draft.edit(&key),
        }
        Ok(())
    }

    fn submit(&mut self, text: &str) -> Result<()> {
        match text.strip_prefix('/').map(|line| line.split_once(' ').unwrap_or((line, ""))) {
            Some(("exit" | "quit", status)) => {
                self.has_quit = true;
                self.status = status.parse().unwrap_or(0);
            }
            Some(("run", line)) => {
                let _lent = self.keyboard.pause();
                self.give_terminal()?;
                Command::new("sh").args(["-c", line]).status()?;
                self.take_terminal(OptionalActions::Now)?;
            }
            Some((name, argument)) => self.persona.command(name, argument)?,
            None if text.is_empty() => {}
            None => {
                self.persona.begin_turn(text)?;
                self.turn = Some(text.to_owned());
                self.ask(self.persona.conversation().prompts.clone(), Event::Replied);
            }
        }
        Ok(())
    }

    fn ask(&self, prompts: Vec<String>, then: Event) {
        let events = self.events.clone();
        let name = self.persona.conversation().model.clone();
        thread::spawn(move || {
            // With no model to ask, a turn is simply over at once.
            let _ =
                model::ask(&env::var("ANTHROPIC_BASE_URL").unwrap_or_default(), &name, &prompts);
            events.send(then)
        });
    }

    fn finish_turn(&mut self) -> Result<()> {
        let prompt = self.turn.take().unwrap_or_default();
        self.in_dialog = prompt == "BLOCK";
        if let Some((tool, input)) =
            prompt.strip_prefix("CALL ").and_then(|call| call.split_once(' '))
        {
            self.call(tool, &serde_json::from_str(input)?)?;
        }
        self.persona.end_turn()?;
        while self.turn.is_none()
            && let Some(next) = self.queued.pop_front()
        {
            self.submit(&next)?;
        }
        Ok(())
    }

    fn call(&mut self, tool: &str, input: &Value) -> Result<()> {
        let text = |key: &str| input[key].as_str().map(str::to_owned);
        match tool {
            "Bash" if text("command").is_some_and(|line| line.starts_with("cd ")) => {
                self.persona.call(tool, input)?;
            }
            "Bash" if input["run_in_background"] != true => self.in_dialog = true,
            "Bash" | "Monitor" | "exec_command" => {
                let line = text("command").or(text("cmd")).unwrap_or_default();
                let mut shell = process::in_own_session("sh");
                shell.args(["-c", &line]).stdin(Stdio::null()).stdout(Stdio::null());
                let mut shell = shell.spawn()?;
                let events = self.events.clone();
                self.shells += 1;
                thread::spawn(move || (shell.wait(), events.send(Event::ShellEnded)));
            }
            "Agent" => {
                self.subagents += 1;
                self.ask(Vec::from_iter(text("prompt")), Event::SubagentEnded);
            }
            _ => self.persona.call(tool, input)?,
        }
        Ok(())
    }
}
