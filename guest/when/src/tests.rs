use std::time::Duration;

use hibernate_sdk::fake::{self, Agent};
use hibernate_sdk::{DateTime, Instant, Rule, Size, Verdict, host};

use crate::{When, variables};

const OFFICE: &str = r#"directory.startsWith(home + "/work/prod") && hour >= 9 && hour < 18"#;

fn rule(expression: &str, rest: &str) -> Result<When, String> {
    let rule = fake::configure::<When>(&format!("expression = {expression:?}\n{rest}"));
    rule.and_then(|rule| rule.validate().map(|()| rule)).map_err(|error| error.message)
}

fn judge(expression: &str, agent: Agent) -> Verdict {
    rule(expression, "keep_awake = true").unwrap().judge(&fake::add(agent))
}

fn set_time(hour: u8, minute: u8) {
    let time = DateTime { hour, minute, second: 30, ..host::local_time() };
    fake::world(|world| (world.local_time, world.timer) = (Some(time), None));
}

#[test]
fn an_agent_stays_awake_in_one_directory_in_office_hours() {
    let at = |directory: &str| Agent { directory: directory.into(), ..Agent::default() };
    assert_eq!(judge(OFFICE, at("/home/me/work/prod/api")), Verdict::KeepAwake(OFFICE.into()));
    assert_eq!(judge(OFFICE, at("/home/me/play")), Verdict::NoOpinion);
    set_time(18, 0);
    assert_eq!(judge(OFFICE, at("/home/me/work/prod")), Verdict::NoOpinion);
}

#[test]
fn an_agent_sleeps_sooner_on_battery() {
    let mut rule = rule(r#"agent == "claude" && on_battery"#, "idle = '5m'").unwrap();
    let pane = fake::add(Agent::default());
    assert_eq!(rule.judge(&pane), Verdict::NoOpinion);
    fake::world(|world| world.on_battery = Some(true));
    assert_eq!(rule.judge(&pane), Verdict::IdleWindow(Duration::from_secs(300)));
}

#[test]
fn every_variable_gives_what_its_help_says() {
    let text = |text: &str| Some(text.to_owned());
    let agent = Agent {
        name: text("ada"),
        title: text("Fix the build"),
        branch: text("main"),
        permission_mode: text("plan"),
        model: text("opus"),
        marks: vec!["deploy".into()],
        last_turn: Some(host::unix_time() - 120_000),
        ..Agent::default()
    };
    fake::world(|world| (world.now, world.available_memory) = (Instant(180_000), Some(Size(0))));
    let facts = [
        "agent == 'claude'",
        "name == 'ada'",
        "title.matches('^Fix .*d$')",
        "directory.endsWith('/project')",
        "branch in ['main', 'master']",
        "mode == 'plan'",
        "model.contains('pu')",
        "tab == '1'",
        "workspace == 'project'",
        "marks.exists(mark, mark.startsWith('dep'))",
        "unread == false",
        "memory_mb == 500",
        "idle_minutes == 3",
        "minutes_since_turn == 5",
        "home == '/home/me'",
        "on_battery == false",
        "available_mb == 0",
        "hour == 12",
        "minute == 3",
        "weekday == 1",
        "day == 1",
        "month == 1",
    ];
    let help = include_str!("../variables.txt").lines().filter_map(|line| line.strip_prefix("  "));
    let help: Vec<_> = help.filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(help, variables::ALL.map(|(name, _)| name));
    assert_eq!(help.len(), facts.len());
    for (fact, name) in facts.into_iter().zip(help) {
        assert!(fact.starts_with(name));
        assert_eq!(judge(fact, agent.clone()), Verdict::KeepAwake(fact.into()));
    }
}

#[test]
fn it_is_asked_again_when_the_time_that_it_reads_changes() {
    for (expression, seconds) in [
        ("unread", None),
        ("unread && hour < 18", None),
        ("!unread && hour < 18", Some(570)),
        ("idle_minutes > hour", Some(30)),
    ] {
        set_time(17, 50);
        judge(expression, Agent::default());
        assert_eq!(fake::world(|world| world.timer), seconds.map(|s| Instant(s * 1000)));
    }
}

#[test]
fn a_mistake_is_found_when_the_rule_is_added() {
    fake::world(|world| world.agent_kinds = vec!["codex".into()]);
    let long = "true || ".repeat(300);
    let deep = format!("{}true{}", "[".repeat(99), "]".repeat(99));
    for (expression, message) in [
        ("hour >= && unread", "column 9, `hour >= ▶&& unread`"),
        ("tab == '日本' && )", "column 16, `tab == '日本' && ▶)`"),
        ("unread &&\n  agent = 'codex'", "line 2, column 9"),
        ("", "syntax error"),
        ("directroy == '/'", "did you mean `directory`?"),
        ("battery", "did you mean `on_battery`?"),
        ("agent == gemini", "Text needs quotes"),
        ("marks.exists(m, n == 'a')", "no variable `n`"),
        ("title.startswith('a')", "did you mean `startsWith`?"),
        ("agent == 'Codex'", "did you mean `codex`?"),
        ("false && hour > '9'", "the types do not fit"),
        ("hour == '9'", "a number never equals text"),
        ("true || title.contains(1)", "the types do not fit"),
        ("title.matches('(')", "the pattern of `matches` is wrong"),
        ("agent == codex", "write \"codex\""),
        ("agent in ['codex', 'codx']", "did you mean `codex`?"),
        ("directory.startsWith('~/work')", "write home + \"/work\""),
        ("'~/work' == directory", "write home + "),
        ("weekday in [6, 0]", "runs from 1 to 7"),
        ("agent = 'codex'", "write `==`"),
        ("unread AND on_battery", "write `&&`"),
        ("branch", "text stands where true or false is needed"),
        ("true || hour", "a number stands where"),
        (&long, "over the limit"),
        (&deep, "recursion"),
    ] {
        let said = rule(expression, "keep_awake = true").err().expect(expression);
        assert!(said.to_lowercase().contains(&message.to_lowercase()), "{expression}: {said}");
    }
    for both_or_neither in ["", "keep_awake = true\nidle = '5m'"] {
        assert!(rule("true", both_or_neither).err().unwrap().contains("idle"));
    }
}

#[test]
fn an_expression_that_fails_later_keeps_the_agent_awake_and_says_why() {
    let verdict = rule("int(tab) > 3", "idle = '1s'")
        .unwrap()
        .judge(&fake::add(Agent { tab_label: "api".into(), ..Agent::default() }));
    assert!(
        matches!(verdict, Verdict::KeepAwake(why) if why.starts_with("its expression failed: "))
    );
}
