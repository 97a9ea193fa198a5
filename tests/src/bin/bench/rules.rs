//! What `when` rules cost.

use std::fs;
use std::time::Instant;

use hibernate_sandbox::{GuestConfig, Setup};
use hibernate_tests::TestEnv;

use crate::footprint::warm_daemon;
use crate::measure::{self, Effort, Times, megabytes, rest, row};
use crate::policy;

const RULES: usize = 10;

/// The two examples of the manual in turn. None holds, so every rule sees every pane.
fn expression(number: usize) -> String {
    match number % 2 {
        0 => format!(r#"directory.startsWith(home + "/work/{number}") && hour >= 9 && hour < 18"#),
        _ => format!(r#"agent == "codex" && on_battery && memory_mb > {number}"#),
    }
}

pub fn cost(effort: Effort) {
    let env = measure::installed(false, "");
    measure::fill(&env, &mut Vec::new(), 20);
    let memory = || {
        let daemon = warm_daemon(&env);
        rest();
        [daemon.private_memory(), daemon.anonymous_memory()]
    };
    // Another environment may have lent its compiled guests. The default one is compiled again.
    fs::remove_dir_all(env.state_dir().join("cache")).expect("the cache");
    let before = memory();
    let add = |number| {
        let start = Instant::now();
        env.hibernate(&["rule", "when", &expression(number), "--keep-awake"]).exits(0);
        start.elapsed()
    };
    row("Adding the first `when` rule", format_args!("{:.1?}", add(0)), "10 s");
    row("Adding another", (1..RULES).map(add).collect::<Times>(), "1 s");
    row("Files compiled for ten of them", compiled(&env) - 1, "1");
    let after = memory();
    let [private, anonymous] = [0, 1].map(|it| megabytes(after[it].saturating_sub(before[it])));
    row(
        "What they add to the daemon",
        format_args!("{anonymous}; {private} with clean pages"),
        "3 MB",
    );

    let rule = |number: usize| {
        let mut config = GuestConfig { uses: Some("when".into()), ..GuestConfig::default() };
        config.settings.insert("expression".into(), expression(number).into());
        config.settings.insert("keep_awake".into(), true.into());
        (format!("rule-{number}"), config)
    };
    let setup = Setup { rules: (0..RULES).map(rule).collect(), ..Setup::default() };
    row("They and the policy, over 500 panes", policy::time(setup, 500, effort), "20 ms");
    beside_a_menu_and_a_click(effort);
}

/// Ten rules with a row, a word or a wake, against none.
fn beside_a_menu_and_a_click(effort: Effort) {
    let rule = |number: usize| {
        let (uses, effect) = match number % 3 {
            0 => ("snooze", None),
            1 => ("when", Some(("wake", true.into()))),
            _ => ("when", Some(("badge", "warm".into()))),
        };
        let mut config = GuestConfig { uses: Some(uses.into()), ..GuestConfig::default() };
        if let Some((key, value)) = effect {
            config.settings.insert("expression".into(), expression(number).into());
            config.settings.insert(key.into(), value);
        }
        (format!("rule-{number}"), config)
    };
    for (count, target) in [(0, "none"), (RULES, "5 ms more")] {
        let setup = Setup { rules: (0..count).map(rule).collect(), ..Setup::default() };
        let [menu, click] = policy::menu_and_click(setup, effort);
        row(&format!("The guests' part of a menu, with {count} rules"), menu, target);
        row(&format!("Their part of a click, with {count} rules"), click, "the same");
    }
}

fn compiled(env: &TestEnv) -> usize {
    fs::read_dir(env.state_dir().join("cache")).expect("the cache").count()
}
