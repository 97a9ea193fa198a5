//! One pass of the guests, timed in the host's own sandbox with no herdr around it.

use std::sync::Arc;
use std::time::Instant;

use hibernate_protocol::panes_view::{Activity, Pane, PanesView};
use hibernate_protocol::{Moment, Target};
use hibernate_sandbox::{Event, Folders, Guests, Setup};
use hibernate_tests::programs;

use crate::measure::{Effort, Times, row};

pub fn pass(effort: Effort) {
    for count in [50, 500] {
        row(
            &format!("A policy pass over {count} panes"),
            time(Setup::default(), count, effort),
            "5 ms",
        );
    }
}

fn with_guests<T>(
    setup: Setup,
    count: usize,
    work: impl AsyncFnOnce(Guests, Arc<PanesView>) -> T,
) -> T {
    let folder = tempfile::tempdir().expect("a folder");
    let folders = Folders {
        config: folder.path().into(),
        cache: folder.path().join("cache"),
        session: folder.path().into(),
        compiler: programs::host(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        let guests = Guests::load(setup, folders).await.expect("the guests load");
        let panes = (0..count).map(idle_pane).collect();
        work(guests, Arc::new(PanesView { panes, ..PanesView::default() })).await
    })
}

/// Over 20 panes. A menu opens after a pass, so that counts for it too.
pub fn menu_and_click(setup: Setup, effort: Effort) -> [Times; 2] {
    with_guests(setup, 20, async |mut guests, panes_view| {
        let mut menus = Times::default();
        let mut clicks = Times::default();
        let target = Target::Tab(panes_view.panes[0].tab.clone());
        for now in (0..effort.of(200) as u64).map(|second| Moment(second * 1000)) {
            let start = Instant::now();
            guests.dispatch(panes_view.clone(), now, Event::Changed).await;
            assert!(!guests.menu(panes_view.clone(), now, &target).await.is_empty());
            menus.push(start.elapsed());
            let start = Instant::now();
            guests.dispatch(panes_view.clone(), now, Event::Focused).await;
            clicks.push(start.elapsed());
        }
        [menus, clicks]
    })
}

pub fn time(setup: Setup, count: usize, effort: Effort) -> Times {
    with_guests(setup, count, async |mut guests, panes_view| {
        let mut times = Times::default();
        for second in 0..effort.of(200) as u64 {
            let start = Instant::now();
            let outcome =
                guests.dispatch(panes_view.clone(), Moment(second * 1000), Event::Changed).await;
            times.push(start.elapsed());
            assert!(outcome.advice.kept.is_empty(), "{:?}", outcome.log);
            assert_eq!(outcome.advice.plans.len(), count, "{:?}", guests.problems());
        }
        times
    })
}

fn idle_pane(number: usize) -> Pane {
    let workspace = format!("w{}", number / 10);
    Pane {
        id: format!("{workspace}:p{number}").into(),
        tab: format!("{workspace}:t{number}").into(),
        workspace: workspace.into(),
        directory: format!("/projects/{number}"),
        agent: "claude".into(),
        activity: Activity::Idle,
        idle_since: Some(Moment(0)),
        memory: 400_000_000,
        ..Pane::default()
    }
}
