use hibernate_sdk::{Activity, Instant, SettingsError};

use super::*;

/// In how many minutes the pane is due to sleep.
fn due(pane: &Pane) -> Option<u64> {
    let when = fake::agent(pane, |agent| agent.plan.clone())?.0?;
    Some(when.since(Instant::now()).as_secs() / 60)
}

#[test]
fn an_agent_sleeps_after_thirty_minutes_idle_quiet_and_unseen() {
    let restarts: [fn(&mut Agent, Instant); 4] = [
        |agent, now| agent.idle_since = now,
        |agent, now| agent.quiet_since = now,
        |agent, now| agent.last_seen = now,
        |agent, now| agent.state_since = now,
    ];
    let _untouched = idle();
    let touched = restarts.map(|_| idle());
    let mut run = run("");
    run.wait(10 * MINUTE);
    let now = Instant::now();
    for (pane, restart) in touched.iter().zip(restarts) {
        fake::agent(pane, |agent| restart(agent, now));
    }
    run.wait(20 * MINUTE - SECOND);
    assert_eq!(states(), "AAAAA");
    run.wait(SECOND);
    assert_eq!(states(), "zAAAA");
    run.wait(10 * MINUTE);
    assert_eq!(states(), "zzzzz");
}

#[test]
fn busy_pinned_and_visible_agents_stay_awake() {
    for activity in [Activity::Working, Activity::Blocked, Activity::Unknown, Activity::Done] {
        fake::add(Agent { activity, ..Agent::default() });
    }
    fake::add(Agent { pinned: true, ..Agent::default() });
    let visible = idle();
    let mut run = run("");
    run.focus(&visible.tab());
    run.wait(600 * MINUTE);
    assert_eq!(states(), "AAAzAA");
}

#[test]
fn returns_lengthen_the_window_up_to_a_limit_but_a_flurry_of_glances_does_not() {
    let often = idle();
    let glanced = idle();
    let mut run = run("");
    let mut windows = Vec::new();
    for _ in 0..6 {
        run.focus(&often.tab());
        run.focus("elsewhere");
        windows.push(due(&often).unwrap());
        run.wait(5 * MINUTE);
    }
    assert_eq!(windows, [30, 60, 90, 120, 120, 120]);
    assert_eq!(reason(&often), "its idle window is 2h, longer for 5 recent returns");
    for _ in 0..5 {
        run.focus(&glanced.tab());
        run.wait(SECOND);
        run.focus("elsewhere");
    }
    assert_eq!(due(&glanced), Some(30));
}

#[test]
fn a_return_earns_one_window_at_most_and_a_large_agent_less_and_old_returns_earn_nothing() {
    let visited = |size, minutes: [u64; 2]| {
        let visits = minutes.map(|minute| Instant(minute * 60_000)).into();
        fake::add(Agent { memory: megabytes(size), visits, ..Agent::default() })
    };
    fake::world(|world| world.now = Instant(60 * 60_000));
    let panes = [visited(30, [50, 60]), visited(1000, [50, 60]), visited(250, [20, 60])];
    run("");
    assert_eq!(panes.each_ref().map(due), [Some(60), Some(45), Some(30)]);
}

#[test]
fn an_unread_result_lengthens_the_window() {
    let pane = fake::add(Agent { unread: true, ..Agent::default() });
    run("");
    assert_eq!(reason(&pane), "its idle window is 1h, longer for an unread result");
    run("unread_factor = 1");
    assert_eq!(due(&pane), Some(30));
}

#[test]
fn the_deepest_directory_outranks_the_agent_and_off_outranks_any_time() {
    let cases = [
        ("claude", "/elsewhere", Some(45)),
        ("codex", "/elsewhere", Some(10)),
        ("codex", "/home/me/work/a", Some(90)),
        ("codex", "/home/me/workshop", Some(10)),
        ("pi", "/home/me/work", None),
        ("claude", "/home/me/work/prod/api", None),
        ("claude", "/home/me/work/prod/scratch", Some(1)),
    ];
    let panes = cases.map(|(agent, directory, _)| {
        fake::add(Agent { agent: agent.into(), directory: directory.into(), ..Agent::default() })
    });
    run(r#"
        idle = "45 min"
        agents = { codex = "10m", pi = "off" }
        directories = { "~/work" = "1h30m", "~/work/prod/" = "OFF", "~/work/prod/scratch" = "1m" }
    "#);
    assert_eq!(panes.each_ref().map(due), cases.map(|case| case.2));
    assert_eq!(reason(&panes[1]), "its idle window is 10m, set for codex");
    assert_eq!(reason(&panes[5]), "hibernation is \"off\" for /home/me/work/prod/");
}

#[test]
fn a_pattern_matches_whole_names_and_yields_to_a_plain_directory() {
    let cases = [
        ("/w/a/prod/api", None),
        ("/w/a/b/prod", Some(10)),
        ("/w/mine", Some(5)),
        ("/w", Some(30)),
        ("/x/y/z/tmp", Some(1)),
        ("/app/[id]", Some(2)),
        ("/y/prod/api/src", None),
    ];
    let panes = cases.map(|(at, _)| fake::add(Agent { directory: at.into(), ..Agent::default() }));
    run(r#"
        [directories]
        "/w/*" = "10m"
        "/w/*/prod" = "off"
        "/w/mine" = "5m"
        "/x/**/tmp" = "1m"
        "/app/[id]" = "2m"
        "/y/**" = "1m"
        "/y/prod" = "off"
    "#);
    assert_eq!(panes.each_ref().map(due), cases.map(|case| case.1));
}

#[test]
fn a_rules_window_is_taken_as_it_is() {
    let advised_window = Some(5 * MINUTE);
    let advised_by = Some("brief".to_owned());
    let pane = fake::add(Agent { advised_window, advised_by, unread: true, ..Agent::default() });
    run("");
    assert_eq!(
        (due(&pane), reason(&pane)),
        (Some(5), "rule brief sets its window to 5m".to_owned())
    );
}

#[test]
fn with_idle_off_nothing_sleeps_by_itself() {
    let pane = fake::add(Agent { advised_window: Some(MINUTE), ..Agent::default() });
    run("idle = 'off'\nmax_awake = 0\nagents.claude = '1m'").wait(600 * MINUTE);
    assert_eq!(states(), "A");
    assert!(reason(&pane).starts_with("`idle` is \"off\""));
}

#[test]
fn a_dry_run_stops_nothing_and_logs_each_decision_once() {
    let pane = idle();
    let mut run = run("dry_run = true");
    assert_eq!(reason(&pane), "dry run: it would sleep in 30m, as its idle window is 30m");
    run.wait(30 * MINUTE);
    run.wait(30 * MINUTE);
    assert_eq!(states(), "A");
    let log = fake::world(|world| world.log.clone());
    assert_eq!(log, ["dry run: w1:p1 would sleep now, as its idle window is 30m"]);
}

#[test]
fn a_bad_setting_names_its_key_and_says_what_to_write() {
    fake::world(|world| world.agent_kinds = vec!["claude".into(), "codex".into()]);
    for (settings, key, advice) in [
        ("idle = 30", "idle", "30 has no unit; write \"30m\""),
        ("grace = '30'", "grace", "write \"30m\""),
        ("idle = 'soon'", "idle", "not a time such as \"1h30m\", or \"off\""),
        ("idle = '-5m'", "idle", "not a time"),
        ("idle_time = '5m'", "idle_time", "did you mean `idle`?"),
        ("max-awake = 2", "max-awake", "did you mean `max_awake`?"),
        ("colour = 1", "colour", "the keys are idle, agents, "),
        ("memory_budget = 2", "memory_budget", "write \"2GB\""),
        ("memory_budget = 'lots'", "memory_budget", "not a size such as"),
        ("max_awake = -1", "max_awake", "write a whole number"),
        ("dry_run = 'yes'", "dry_run", "write true or false"),
        ("agents = ['codex']", "agents", "write a table"),
        ("agents.codex = 5", "agents.codex", "write \"5m\""),
        ("directories.work = '5m'", "directories.work", "start it with / or ~/"),
        ("agents.Claude = 'off'", "agents.Claude", "did you mean `claude`?"),
        ("agents.claude-code = '5m'", "agents.claude-code", "did you mean `claude`?"),
        ("agents.nobody = 'off'", "agents.nobody", "the agents are claude, codex"),
        ("directories.'/{a,b}' = 'off'", "directories./{a,b}", "can match nothing"),
        ("directories.'/a**' = 'off'", "directories./a**", "can match nothing"),
        ("directories.'/a//b' = 'off'", "directories./a//b", "can match nothing"),
        ("scope = 'all'", "scope", "`session` or `machine`"),
        ("unread_factor = 0.5", "unread_factor", "from 1"),
        ("min_available_percent = 101", "min_available_percent", "up to 100"),
    ] {
        let error = fake::configure::<Hibernate>(settings).and_then(Run::new).err();
        let SettingsError { key: path, message } = error.expect(settings);
        assert_eq!(path.join("."), key);
        assert!(message.contains(advice), "{settings}: {message}");
    }
}

#[test]
fn sizes_are_read_as_people_type_them() {
    for (text, bytes) in [("2GB", 2_000_000_000), ("1.5 GiB", 3 << 29), (" 800 mb", 800_000_000)] {
        let policy: Hibernate = fake::configure(&format!("memory_budget = '{text}'")).unwrap();
        assert_eq!(policy.settings.memory_budget, Some(Size(bytes)));
    }
}
