//! Which tab, pane or workspace a click or a resting pointer means.

use herdr_client_model::{Machines, Sidebar};
use hibernate_protocol::layout::Worktree;
use proptest::prelude::*;
use proptest::sample::select;
use ratatui::layout::Position;

use super::pass_through::seeded;
use super::*;
use crate::attach::hover::REST;
use crate::attach::locate::{self, Located};
use crate::attach::stock::StockMenu;
use crate::screen::Screen;

const LABELS: [&str; 10] = [
    "1",
    "api",
    "api",
    "api Z",
    "日本語のラベル",
    "⚠️ é",
    "+",
    "> x…",
    "a label of some length",
    "a label of some length that is cut off by the end of the bar, wherever it stands",
];

/// What we make of a right click, and what herdr does.
fn judge(mut herdr: Client, at: Position) -> Option<(Located, Target)> {
    let mut screen = Screen::new(WINDOW.cells);
    screen.feed(herdr.frame(WIDTH, HEIGHT).as_bytes());
    let before = screen.grid().clone();
    let truth = herdr.target_at(at)?;
    herdr.input(&format!("\x1b[<2;{};{}M", at.x + 1, at.y + 1));
    screen.feed(herdr.frame(WIDTH, HEIGHT).as_bytes());
    let menu = herdr.has_menu().then(|| StockMenu::find(screen.grid(), at).expect("a menu"))?;
    Some((locate::clicked(&before, &herdr.layout, &menu, at), truth))
}

prop_compose! {
    fn any_window()(
        version in select(&GENERATIONS[..]),
        workspaces in prop::collection::vec((select(&LABELS[..]), prop::collection::vec(select(&LABELS[..]), 1..12)), 1..10),
        sidebar in select(&[Sidebar::Open, Sidebar::Open, Sidebar::Collapsed, Sidebar::Hidden][..]),
        (bar_at_bottom, tab_scroll, workspace_scroll) in (any::<bool>(), 0..8usize, 0..3usize),
        (zoomed, in_view) in any::<(prop::sample::Index, prop::sample::Index)>(),
    ) -> Shown {
        let workspaces: Vec<_> = workspaces.iter().map(|(label, tabs)| (*label, &tabs[..])).collect();
        let mut herdr = Client::new(layout(version, &workspaces));
        zoomed.get_mut(&mut herdr.layout.layouts).zoomed = true;
        herdr.own_tab = (version != "0.8.2").then(|| in_view.get(&herdr.layout.tabs).tab_id.clone());
        herdr.sidebar = sidebar;
        herdr.bar_at_bottom = bar_at_bottom;
        herdr.tab_scroll = tab_scroll;
        herdr.workspace_scroll = workspace_scroll;
        Shown(herdr)
    }
}

/// proptest prints a failing case, and the screen says more than the fields would.
struct Shown(Client);

impl std::fmt::Debug for Shown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Desk::new(self.0.clone()).text())
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_target_is_the_clicked_one_or_is_asked_for(
        herdr in any_window(),
        x in 0..WIDTH,
        y in prop_oneof![Just(0), Just(HEIGHT - 1), 0..HEIGHT / 2],
    ) {
        match judge(herdr.0, Position::new(x, y)) {
            Some((Located::Certain(target), truth)) => prop_assert_eq!(target, truth),
            Some((Located::OneOf(all), truth)) => {
                prop_assert!(all.iter().any(|it| it.target == truth), "{truth:?} in {all:?}");
            }
            Some((Located::NotOurs, truth)) => prop_assert!(false, "nothing for {truth:?}"),
            None => {}
        }
    }
}

#[test]
fn every_cell_of_an_awkward_bar_is_told_without_asking() {
    for version in GENERATIONS {
        for (scroll, bottom, sidebar) in
            [(0, false, Sidebar::Open), (2, true, Sidebar::Collapsed), (4, false, Sidebar::Open)]
        {
            let mut herdr = Client::new(layout(version, &[("shop", &LABELS)]));
            herdr.layout.layouts[2].zoomed = true;
            herdr.tab_scroll = scroll;
            herdr.bar_at_bottom = bottom;
            herdr.sidebar = sidebar;
            let y = if bottom { HEIGHT - 1 } else { 0 };
            let judged: Vec<_> =
                (0..WIDTH).filter_map(|x| judge(herdr.clone(), Position::new(x, y))).collect();
            assert!(judged.len() > 40);
            for (located, truth) in judged {
                assert_eq!(located, Located::Certain(truth), "{version}, scrolled by {scroll}");
            }
        }
    }
}

#[test]
fn equal_tabs_in_the_middle_of_a_scrolled_bar_are_asked_about() {
    for version in GENERATIONS {
        let mut herdr = Client::new(layout(version, &[("shop", &["api"; 11])]));
        herdr.tab_scroll = 2;
        let mut desk = Desk::new(herdr);
        desk.click(2, (40, 0));
        insta::assert_snapshot!(format!("question-{version}"), desk.text());
        assert_eq!(desk.take_targets(), []);

        desk.click_on("tab 4");
        desk.send("\r");
        let expected = Request::Choose { item: "hibernate".into(), target: tab("w1:t4") };
        assert_eq!(desk.requests.last(), Some(&expected));
    }
}

#[test]
fn a_pane_is_told_by_its_place_or_its_zoom() {
    for version in GENERATIONS {
        let mut desk = Desk::new(project(version));
        for zoomed in [false, true] {
            desk.herdr.layout.layouts[0].zoomed = zoomed;
            desk.settle();
            desk.click(2, (58, 5));
            desk.send(ESCAPE);
        }
        let panes = ["w1:t1:right", "w1:t1:left"].map(|id| Target::Pane(id.into()));
        assert_eq!(desk.take_targets(), panes);
    }
}

#[test]
fn a_client_that_shows_a_tab_of_its_own_acts_on_that() {
    let mut herdr = Client::new(layout("0.9.5", &[("shop", &["1", "2"]), ("blog", &["1", "2"])]));
    herdr.own_tab = Some("w2:t2".into());
    let mut desk = Desk::new(herdr);
    desk.click(2, (30, 5));
    desk.click(2, (28, 0));
    assert_eq!(desk.take_targets(), [Target::Pane("w2:t2:left".into()), tab("w2:t1")]);
}

#[test]
fn a_worktree_is_found_under_its_main_checkout() {
    for version in GENERATIONS {
        let mut layout = layout(version, &[("shop", &["1"]), ("blog", &["1"]), ("fix", &["1"])]);
        for (index, is_linked_worktree) in [(0, false), (2, true)] {
            layout.workspaces[index].worktree =
                Some(Worktree { repo_key: "shop".into(), is_linked_worktree });
        }
        let mut desk = Desk::new(Client::new(layout));
        for row in ["master", "a-branch", "blog"] {
            desk.right_click_on(row);
            desk.send(ESCAPE);
        }
        assert_eq!(desk.take_targets(), ["w1", "w3", "w2"].map(|id| Target::Workspace(id.into())));
    }
}

#[test]
fn another_machine_gets_no_rows_though_it_looks_like_this_one() {
    for sidebar in [Sidebar::Open, Sidebar::Collapsed] {
        let mut desk = Desk::new(project("0.9.5"));
        desk.herdr.machines = Machines::RemoteInView;
        desk.herdr.sidebar = sidebar;
        desk.settle();
        for at in [desk.find("api"), (50, 5), (2, 6)] {
            desk.click(2, at);
            desk.assert_untouched();
            desk.send(ESCAPE);
        }
        assert_eq!(desk.take_targets(), []);

        desk.herdr.machines = Machines::LocalInView;
        desk.settle();
        desk.right_click_on("api");
        assert_eq!(desk.take_targets(), [tab("w1:t2")]);
    }
}

#[test]
fn a_layout_that_was_asked_for_before_the_click_is_not_used() {
    let mut desk = Desk { daemon: Daemon::Stalled, ..Desk::new(project("0.8.2")) };
    desk.point(desk.find("api"));
    desk.wait(REST);
    desk.right_click_on("api");
    assert_eq!(desk.overlay.out.requests, [Request::Layout]);
    desk.daemon = Daemon::Answering;
    desk.settle();
    assert_eq!(
        desk.requests,
        [Request::Layout, Request::Layout, Request::Menu { target: tab("w1:t2") }]
    );
}

#[test]
fn a_resting_pointer_is_reported_once_and_a_passing_one_is_not() {
    for version in GENERATIONS {
        let mut herdr = project(version);
        herdr.agents.push(("w1:t3".into(), "💤 claude".into()));
        let mut desk = Desk::new(herdr);
        desk.point((28, 0));
        desk.wait(REST / 2);
        let (x, y) = desk.find("api");
        for at in [(x, y), (x + 1, y), desk.find("blog"), desk.find("claude"), (60, 9), (61, 9)] {
            desk.point(at);
            desk.wait(REST);
        }
        desk.requests.retain(|request| matches!(request, Request::Hover { .. }));
        let blog = Target::Workspace("w2".into());
        let expected = [Some(tab("w1:t2")), Some(blog), Some(tab("w1:t3")), None];
        assert_eq!(desk.requests, expected.map(|target| Request::Hover { target }));
        desk.assert_no_timer();
    }
}

#[test]
fn the_daemon_is_told_which_tab_a_client_shows_where_herdr_does_not_know() {
    for (version, told) in GENERATIONS.into_iter().zip([None, Some(vec!["w1:t3".into()])]) {
        let mut desk = Desk::new(project(version));
        desk.herdr.own_tab = Some("w1:t3".into());
        desk.settle();
        let mut wait = |span| {
            desk.wait(Duration::ZERO);
            desk.wait(span);
            desk.requests.drain(..).find_map(|request| match request {
                Request::Viewing { tabs, .. } => Some(tabs),
                _ => None,
            })
        };
        assert_eq!(wait(Duration::from_secs(1)), told);
        assert_eq!(wait(Duration::from_secs(1)), None, "nothing has changed");
        assert_eq!(wait(Duration::from_secs(20)), told, "the lease is renewed");
    }
}

#[test]
fn a_second_main_checkout_is_a_workspace_of_its_own_in_newer_herdrs() {
    let mut layout = layout("0.9.5", &[("shop", &["1"]), ("again", &["1"])]);
    let mut desk = Desk::new(Client::new(layout.clone()));
    for workspace in &mut layout.workspaces {
        workspace.worktree = Some(Worktree { repo_key: "shop".into(), is_linked_worktree: false });
    }
    desk.herdr.layout = layout;
    desk.right_click_on("again");
    assert_eq!(desk.take_targets(), [Target::Workspace("w2".into())]);
}
