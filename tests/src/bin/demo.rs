//! The real host and guest over the stand-ins, with measured memory. It needs no herdr and no agent.

use std::time::Instant;

use hibernate_protocol::units::size;
use hibernate_tests::{HASTY, MANUAL, Options, Pane, TestEnv, programs};

const AGENTS: [(&str, &str); 3] =
    [("claude", "claude"), ("codex", "codex --no-daemon"), ("opencode", "opencode")];

fn main() -> anyhow::Result<()> {
    programs::build_missing()?;

    println!("Starting a stand-in for herdr, in a throw-away home, and installing the plugin.");
    let env = TestEnv::start(Options {
        herdr_version: Some("0.9.5"),
        environment: &[("STAND_IN_MEMORY_MB", "200")],
        ..Options::default()
    })
    .with_plugin(MANUAL);
    let panes = AGENTS.map(|(_, command)| env.idle_agent(command));
    report("Three stand-in agents have each taken a turn, in background tabs.", &panes);

    env.configure(HASTY);
    for pane in &panes {
        pane.wait_for_sleeper();
        pane.wait_for_badge("💤");
    }
    env.configure(MANUAL);
    report("With `idle = \"1s\"`, the sandboxed policy has put them to sleep.", &panes);
    let screen = panes[0].screen();
    let banner = screen.lines().rfind(|line| line.contains("Hibernated")).unwrap_or_default();
    println!("\nThe first pane now says: {}", banner.trim());

    let click = Instant::now();
    panes[0].show();
    panes[0].wait_for_composer();
    let took = click.elapsed().as_millis();
    let turn = panes[0].say("second turn");
    report(&format!("A click on the first tab woke its agent in {took} ms."), &panes);
    println!("\nWith the next prompt, the model received {:?}.", turn.prompts);
    Ok(())
}

/// Prints each pane's sidebar row, and the memory of all that runs in front in it.
fn report(title: &str, panes: &[Pane]) {
    println!("\n{title}");
    let mut total = 0;
    for (pane, (kind, _)) in panes.iter().zip(AGENTS) {
        let bytes: u64 = pane.job().tree().iter().map(|process| process.anonymous_memory()).sum();
        println!("  {:>7}  {}", size(bytes), pane.badge().as_deref().unwrap_or(kind));
        total += bytes;
    }
    println!("  {:>7}  in all", size(total));
}
