//! Times the default policy in the sandbox: `cargo bench -p hibernate-sandbox`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hibernate_protocol::Moment;
use hibernate_protocol::board::{Activity, Board, Pane, State};
use hibernate_sandbox::{Event, Folders, Guests, Setup};

const RUNS: u64 = 201;

/// Ten agents to a workspace, each visited eight times. Every other one is asleep.
fn board(panes: usize) -> Arc<Board> {
    let pane = |n: usize| Pane {
        id: format!("w{}:p{n}", n / 10).into(),
        tab: format!("w{}:t{n}", n / 10).into(),
        workspace: format!("w{}", n / 10).into(),
        agent: "claude".into(),
        state: [State::Asleep, State::Awake][n % 2],
        activity: Activity::Idle,
        idle_since: Some(Moment(1_000_000)),
        visits: (0..8).map(|visit| Moment(visit * 130_000)).collect(),
        memory: 500_000_000,
        ..Pane::default()
    };
    let panes = (0..panes).map(pane).collect();
    Arc::new(Board { view: Some("w0:t0".into()), panes, ..Board::default() })
}

async fn median(folders: &Folders, event: Event, panes: usize) -> anyhow::Result<Duration> {
    let (mut guests, board) =
        (Guests::load(Setup::default(), folders.clone()).await?, board(panes));
    guests.dispatch(board.clone(), Moment(1_000_000), Event::Changed).await;
    let mut times = Vec::new();
    for run in 0..RUNS {
        let (began, now) = (Instant::now(), Moment(1_000_000 + run * 1000));
        let outcome = guests.dispatch(board.clone(), now, event.clone()).await;
        times.push(began.elapsed());
        assert_eq!(outcome.advice.plans.len() + outcome.advice.pane_badges.len(), panes);
        assert_eq!(outcome.intents.len(), usize::from(event == Event::Focused));
    }
    times.sort();
    Ok(times[times.len() / 2])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let home = tempfile::tempdir()?;
    let folders = Folders {
        config: home.path().into(),
        cache: home.path().into(),
        session: home.path().into(),
        compiler: env!("CARGO_BIN_EXE_guest-compiler").into(),
    };
    println!("panes  changed  focused  (median of {RUNS})");
    for panes in [20, 50, 500] {
        let changed = median(&folders, Event::Changed, panes).await?;
        let focused = median(&folders, Event::Focused, panes).await?;
        println!("{panes:5}  {changed:7.2?}  {focused:7.2?}");
    }
    Ok(())
}
