//! One pass of the guests, timed in the host's own sandbox with no herdr around it.

use std::sync::Arc;
use std::time::Instant;

use hibernate_protocol::Moment;
use hibernate_protocol::panes_view::{Activity, Pane, PanesView};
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

pub fn time(setup: Setup, count: usize, effort: Effort) -> Times {
    let folder = tempfile::tempdir().expect("a folder");
    let folders = Folders {
        config: folder.path().into(),
        cache: folder.path().join("cache"),
        session: folder.path().into(),
        compiler: programs::host(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        let mut guests = Guests::load(setup, folders).await.expect("the guests load");
        let panes = (0..count).map(idle_pane).collect();
        let panes_view = Arc::new(PanesView { panes, ..PanesView::default() });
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
