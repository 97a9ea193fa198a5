//! The right-click rows, the popup, the manifest's actions and the dashboard, on a real terminal.

mod attach;
mod dashboard;
mod popup;
mod rows;

use std::process::{Child, Command, ExitStatus};

use hibernate_tests::terminal::Terminal;
use hibernate_tests::{MANUAL, Pane, TestEnv};

/// The size for which the herdr stand-in lays its panes out.
const ROWS: u16 = 40;
const COLUMNS: u16 = 120;
const ESCAPE: &str = "\x1b[27u";
const PREFIX: &str = "\x02";

/// A person's terminal window.
struct Window<'env> {
    env: &'env TestEnv,
    terminal: Terminal,
    process: Child,
}

impl<'env> Window<'env> {
    fn run(env: &'env TestEnv, command: Command) -> Self {
        let (terminal, process) = Terminal::spawn(command, ROWS, COLUMNS).unwrap();
        Self { env, terminal, process }
    }

    /// herdr's client, once it has drawn its first and last rows.
    fn open(env: &'env TestEnv, program: &str, args: &[&str]) -> Self {
        let mut command = env.command(program);
        command.args(args);
        let window = Self::run(env, command);
        window.find(" +");
        window.find("«│");
        window
    }

    fn attach(env: &'env TestEnv) -> Self {
        Self::open(env, "herdr-hibernate", &["attach"])
    }

    /// Waits for `text`, and returns where it is.
    #[track_caller]
    fn find(&self, text: &str) -> (u16, u16) {
        self.env.wait_for(&format!("the window to show {text:?}"), || self.terminal.find(text))
    }

    #[track_caller]
    fn wait_until_gone(&self, text: &str) {
        self.env.wait_until(&format!("{text:?} to go"), || self.terminal.find(text).is_none());
    }

    #[track_caller]
    fn click(&self, text: &str) {
        let (column, row) = self.find(text);
        self.terminal.click(0, column, row);
    }

    fn right_click(&self, (column, row): (u16, u16)) {
        self.terminal.click(2, column, row);
    }

    /// Where the tab bar, at the top or the bottom, has `label`.
    #[track_caller]
    fn tab(&self, label: &str) -> (u16, u16) {
        self.env.wait_for(&format!("the tab {label:?}"), || {
            let (column, row) = self.terminal.find(&format!("  {label} "))?;
            [0, ROWS - 1].contains(&row).then_some((column + 2, row))
        })
    }

    /// Right-clicks at a place and chooses a row.
    #[track_caller]
    fn choose(&self, at: (u16, u16), row: &str) {
        self.right_click(at);
        self.click(row);
        self.wait_until_gone("Rename");
    }

    #[track_caller]
    fn exit_status(&mut self) -> ExitStatus {
        self.env.wait_for("the program to exit", || self.process.try_wait().unwrap())
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("==== window\n{}", self.terminal.text());
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// An agent that can be stopped, in a new background tab.
fn agent<'env>(env: &'env TestEnv, label: &str) -> Pane<'env> {
    agent_in(env.tab(label))
}

fn agent_in(pane: Pane) -> Pane {
    pane.start("claude");
    pane.say("first turn");
    pane.wait_until_stoppable();
    pane
}

/// An agent whose only reason to stay awake is a job in the background.
fn busy<'env>(env: &'env TestEnv, label: &str) -> Pane<'env> {
    let pane = agent(env, label);
    pane.say(r#"CALL Bash {"command": "sleep 7300", "run_in_background": true}"#);
    pane.wait_for_status("busy", |status| status.reason_codes == ["background-work"]);
    pane
}
