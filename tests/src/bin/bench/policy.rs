//! One pass of the default policy, timed in the host's own sandbox with no herdr around it.

use std::sync::Arc;
use std::time::Instant;

use hibernate_protocol::Moment;
use hibernate_protocol::panes_view::{Activity, Pane, PanesView};
use hibernate_sandbox::{Event, Folders, Guests, Setup};
use hibernate_tests::programs;

use crate::measure::{Effort, Times, row};

pub fn pass(effort: Effort) {
    let folder = tempfile::tempdir().expect("a folder");
    let folders = Folders {
        config: folder.path().into(),
        cache: folder.path().join("cache"),
        session: folder.path().into(),
        compiler: programs::host(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        let mut guests = Guests::load(Setup::default(), folders).await.expect("the default guest");
        for count in [50, 500] {
            let panes_view = Arc::new(PanesView {
                panes: (0..count).map(idle_pane).collect(),
                ..PanesView::default()
            });
            let mut times = Times::default();
            for second in 0..effort.of(200) as u64 {
                let start = Instant::now();
                let outcome = guests
                    .dispatch(panes_view.clone(), Moment(second * 1000), Event::Changed)
                    .await;
                times.push(start.elapsed());
                assert_eq!(outcome.advice.plans.len(), count, "{:?}", guests.problems());
            }
            row(&format!("A policy pass over {count} panes"), times, "5 ms");
        }
    });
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
