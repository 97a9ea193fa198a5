use hibernate_protocol::control::Report;
use ratatui::style::Color;

use super::*;
use crate::tui::testing::Bench;

const MB: u64 = 1_000_000;

fn pane(number: u8, title: &str, state: State, megabytes: u64) -> PaneStatus {
    PaneStatus {
        pane_id: format!("w1:p{number}").into(),
        record_id: Some(format!("zz{number}").into()),
        agent: "claude".into(),
        title: title.into(),
        label: title.into(),
        directory: format!("/work/{title}"),
        state,
        memory_bytes: megabytes * MB,
        ..PaneStatus::default()
    }
}

fn status() -> Status {
    let idle_ms = Some(720_000);
    let sleeps_in_ms = Some(1_080_000);
    let panes = vec![
        PaneStatus { idle_ms, sleeps_in_ms, ..pane(1, "api", State::Awake, 612) },
        PaneStatus {
            reasons: vec!["it is working".into()],
            ..pane(2, "billing", State::Awake, 300)
        },
        PaneStatus { unread: true, ..pane(3, "docs", State::Asleep, 450) },
        PaneStatus {
            reasons: vec!["its tab was parked".into()],
            ..pane(4, "spike", State::Parked, 200)
        },
        pane(5, "old", State::Detached, 100),
    ];
    Status { panes, ..Status::default() }
}

/// Answers the questions among `effects`, and returns the other requests.
fn serve(bench: &mut Bench<Dashboard>, effects: Effects) -> Vec<Request> {
    let mut actions = Vec::new();
    for request in effects.requests {
        let sample = |(minutes, in_use, freed): (u64, u64, u64)| Sample {
            ago_ms: minutes * 60_000,
            in_use_bytes: in_use * MB,
            freed_bytes: freed * MB,
        };
        let reply = match &request {
            Request::Status => Reply::Status(status()),
            Request::Samples => {
                Reply::Samples([(60, 1662, 0), (40, 1362, 300), (10, 912, 750)].map(sample).into())
            }
            Request::Screen { record } => Reply::Screen(match record.as_str() {
                "zz3" => {
                    Some("\x1b[32m> rewrite the tutorial\x1b[0m\r\n\r\n\r\nDone.\r\n\r\n".into())
                }
                "zz4" => Some("tried the kafka consumer".into()),
                _ => None,
            }),
            _ => {
                actions.push(request);
                continue;
            }
        };
        let more = bench.answer(request, reply);
        actions.extend(serve(bench, more));
    }
    actions
}

fn sized(width: u16, height: u16) -> Bench<Dashboard> {
    let dashboard = Dashboard { home: Some("/work".into()), ..Dashboard::default() };
    let mut bench = Bench::new(dashboard, width, height);
    let effects = bench.send(Input::Tick);
    serve(&mut bench, effects);
    bench
}

fn bench() -> Bench<Dashboard> {
    sized(80, 22)
}

/// Returns the actions that the keys asked for.
fn type_in(bench: &mut Bench<Dashboard>, keys: &str) -> Vec<Request> {
    let press = |key| {
        let effects = bench.press(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) });
        serve(bench, effects)
    };
    keys.chars().flat_map(press).collect()
}

fn titles(bench: &Bench<Dashboard>) -> Vec<&str> {
    bench.view.listed.iter().map(|pane| pane.title.as_str()).collect()
}

fn named(pane: &str) -> Selection {
    Selection::Named(vec![pane.into()])
}

#[test]
fn it_shows_every_agent_the_history_and_a_sleepers_last_screen() {
    let mut bench = bench();
    assert_eq!(type_in(&mut bench, "jj"), []);
    insta::assert_snapshot!("overview", bench.screen());
}

#[test]
fn keys_hibernate_pin_and_wake_the_selected_agent() {
    let expected = [
        Request::Sleep { targets: named("w1:p1"), force: false },
        Request::Pin { targets: named("w1:p2"), pinned: true, span: None },
        Request::Wake { targets: named("w1:p3") },
    ];
    assert_eq!(type_in(&mut bench(), "whjpjhw"), expected);
}

#[test]
fn the_mouse_selects_and_acts() {
    let mut bench = bench();
    bench.click("docs");
    assert_eq!(bench.click("w wake").requests, [Request::Wake { targets: named("w1:p3") }]);
    assert!(bench.click("quit").close);
}

#[test]
fn it_closes_once_it_has_jumped() {
    let mut bench = bench();
    let jump = Request::Jump { pane: "w1:p1".into() };
    assert_eq!(type_in(&mut bench, "\n"), std::slice::from_ref(&jump));
    assert!(bench.answer(jump, Reply::Done(Report::default())).close);
}

fn is_search(request: &Request) -> bool {
    matches!(request, Request::Search { .. })
}

#[test]
fn what_was_said_is_asked_for_one_query_at_a_time_and_its_line_is_shown() {
    let mut bench = bench();
    let search = |words: &str| Request::Search { words: words.into() };
    assert_eq!(type_in(&mut bench, "/zqx"), [search("zq")]);
    assert_eq!(bench.answer(search("zq"), Reply::Matches(Vec::new())).requests, [search("zqx")]);
    let found =
        Match { record_id: "zz4".into(), lines: vec!["a zqx b".into()], ..Match::default() };
    bench.answer(search("zqx"), Reply::Matches(vec![found]));
    assert!(titles(&bench) == ["spike"] && bench.screen().contains("> a zqx b"));
}

#[test]
fn search_is_fuzzy_over_titles_directories_and_last_screens() {
    for (query, found) in [
        ("bllng", &["billing"][..]),
        ("work/AP", &["api"]),
        ("tutrial", &["docs"]),
        ("kafka parked", &["spike"]),
        ("trdkr", &[]),
    ] {
        let mut bench = bench();
        assert!(type_in(&mut bench, &format!("/{query}")).iter().all(is_search));
        assert_eq!(titles(&bench), found, "{query}");
    }
}

#[test]
fn search_restores_a_parked_or_detached_record() {
    for (query, id) in [("/kafka\n", "zz4"), ("/detached\n", "zz5")] {
        let mut requests = type_in(&mut bench(), query);
        requests.retain(|request| !is_search(request));
        assert_eq!(requests, [Request::Restore { id: id.into() }]);
    }
}

#[test]
fn a_record_without_a_pane_never_acts_on_the_pane_that_took_its_id() {
    assert_eq!(type_in(&mut bench(), "jjjhpjhp"), []);
}

#[test]
fn the_selection_stays_on_its_agent_when_the_list_changes() {
    let mut bench = bench();
    type_in(&mut bench, "j");
    let mut status = status();
    status.panes.remove(0);
    bench.answer(Request::Status, Reply::Status(status));
    assert_eq!(
        type_in(&mut bench, "h"),
        [Request::Sleep { targets: named("w1:p2"), force: false }]
    );
}

#[test]
fn a_refusal_and_a_dead_daemon_are_shown() {
    let mut bench = bench();
    let request = type_in(&mut bench, "h").remove(0);
    let report = Report { refused: vec!["w1:p1: it is blocked".into()], ..Report::default() };
    bench.answer(request, Reply::Done(report));
    bench.answer(Request::Status, Reply::Error("the daemon does not answer".into()));
    let screen = bench.screen();
    assert!(screen.contains("it is blocked") && screen.contains("does not answer"), "{screen}");
}

#[test]
fn a_slow_daemon_is_not_asked_again() {
    let mut bench = Bench::new(Dashboard::default(), 80, 22);
    assert_eq!(bench.send(Input::Tick).requests, [Request::Status, Request::Samples]);
    assert_eq!(bench.send(Input::Tick).requests, []);
}

#[test]
fn no_color_takes_all_colour_away_and_no_text() {
    let mut bench = bench();
    type_in(&mut bench, "jj");
    let has_colour = |bench: &Bench<Dashboard>| {
        let cells = &bench.terminal.backend().buffer().content;
        cells.iter().any(|cell| (cell.fg, cell.bg) != (Color::Reset, Color::Reset))
    };
    assert!(has_colour(&bench));
    let text = bench.screen();
    bench.no_color = true;
    bench.send(Input::Tick);
    assert!(!has_colour(&bench));
    assert_eq!(bench.screen(), text);
}

#[test]
fn the_keys_work_in_a_window_of_any_size() {
    for (width, height) in [(0, 0), (1, 1), (3, 2), (20, 5), (300, 100)] {
        let expected = [Request::Wake { targets: named("w1:p3") }];
        assert_eq!(type_in(&mut sized(width, height), "jjw"), expected);
    }
}
