//! The daemon's main thread: it serves the control socket and runs the guests.
//!
//! It never waits for herdr. The keeper's thread does that, and sends a `View` after each look.

mod loader;
mod samples;
mod serve;
mod start;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, future, mem, thread};

use anyhow::{Context, Result};
use hibernate_protocol::board::{Board, State};
use hibernate_protocol::control::{Reply, Report, Request, Status};
use hibernate_protocol::layout::Layout;
use hibernate_protocol::{Moment, PaneId, RecordId, units};
use hibernate_sandbox::{Advice, Event, History, Intent, Outcome};
use serve::Message;
pub use start::main;
pub(crate) use start::{connect, end, ensure, spawn};
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::oneshot;

use crate::config::Config;
use crate::herdr;
use crate::journal::Kind;
use crate::keeper::{Ask, Command, Configuration, Depth, Keeper, Orders, View};
use crate::link::{Links, ToDaemon, ToSleeper};
use crate::paths::Paths;
use crate::store::Store;

/// A guest's timer fires no sooner than this, since each firing costs a look at every pane.
const SHORTEST_TIMER: Duration = Duration::from_millis(100);

struct Daemon {
    paths: Paths,
    links: Links,
    keeper: mpsc::Sender<Command>,
    loader: loader::Loader,
    history: History,
    samples: samples::Samples,
    board: Option<Arc<Board>>,
    records: HashMap<PaneId, RecordId>,
    advice: Option<Advice>,
    call_at: Option<Moment>,
    /// When a sleeper last said that it is in view. That outranks any older snapshot.
    focused_at: Option<Moment>,
    /// What the guests have yet to be told.
    focus_is_news: bool,
    restored: Vec<PaneId>,
    /// Requests that wait for the guests to load.
    deferred: Vec<Ask>,
}

fn run(paths: &Paths) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(serve(paths))
}

async fn serve(paths: &Paths) -> Result<()> {
    if let Err(error) = paths.install_binary() {
        paths.journal().write(Kind::Problem, None, &format!("{error:#}"));
    }
    let (links, mut loader) = (Links::default(), loader::Loader::new(paths.clone()));
    let (config, agents) = match loader.refresh(true).and_then(|first| first.config) {
        Some(read) => read,
        None => (Config::default(), Config::bundled_agents()?),
    };
    let keeper = Keeper::new(paths.clone(), links.clone(), config, agents)?;
    let socket = paths.control_socket();
    let mut listener = serve::bind(&socket).context("cannot make the control socket")?;

    let (commands, received) = mpsc::channel();
    let (published, mut views) = unbounded_channel();
    let (inbox, mut messages) = unbounded_channel();
    thread::Builder::new()
        .name("keeper".into())
        .spawn(move || keeper.run(&received, &published))?;
    let stirred = commands.clone();
    let events = herdr::events::watch(&paths.herdr_socket, || {
        drop(stirred.send(Command::Look(Depth::Glance)))
    });
    let mut events = std::pin::pin!(events);

    let mut daemon = Daemon::new(paths, links.clone(), commands, loader);
    loop {
        tokio::select! {
            biased;
            Some(message) = messages.recv() => daemon.receive(message).await,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(serve::connection(stream, inbox.clone(), links.clone()))),
                // Probably out of descriptors, for now.
                Err(_) => tokio::time::sleep(SHORTEST_TIMER).await,
            },
            view = views.recv() => {
                let Some(view) = view else { break };
                daemon.see(view).await;
                if !socket.exists() {
                    // A cleaner of temporary files took it.
                    paths.prepare()?;
                    listener = serve::bind(&socket)?;
                }
            }
            configuration = daemon.loader.loaded() => daemon.loaded(configuration),
            () = until(daemon.call_at) => {
                daemon.call_at = None;
                daemon.tell(Command::Look(Depth::Survey));
            }
            () = &mut events => {}
        }
    }
    let _ = fs::remove_file(&socket);
    links.say_goodbye();
    // The last replies and the goodbyes are on their way out.
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(())
}

async fn until(moment: Option<Moment>) {
    match moment {
        Some(moment) => tokio::time::sleep(moment.since(Moment::now())).await,
        None => future::pending().await,
    }
}

impl Daemon {
    fn new(
        paths: &Paths,
        links: Links,
        keeper: mpsc::Sender<Command>,
        loader: loader::Loader,
    ) -> Self {
        Self {
            paths: paths.clone(),
            history: History::new(&paths.session()),
            samples: samples::Samples::default(),
            board: None,
            records: HashMap::new(),
            advice: None,
            call_at: None,
            focused_at: None,
            focus_is_news: false,
            restored: Vec::new(),
            deferred: Vec::new(),
            links,
            keeper,
            loader,
        }
    }

    async fn receive(&mut self, message: Message) {
        match message {
            Message::Ask(ask) => self.route(ask).await,
            Message::Sleeper(record, ToDaemon::Focus { missed }) => {
                self.focus(&record, missed).await
            }
            Message::Sleeper(record, ToDaemon::Declined { why }) => {
                self.tell(Command::Declined(record, why));
            }
            Message::Sleeper(..) => self.tell(Command::Look(Depth::Glance)),
        }
    }

    /// The path of a wake: from here to the sleeper's `exec` nothing waits for herdr or the disk.
    async fn focus(&mut self, record: &RecordId, missed: bool) {
        self.focus_is_news |= missed;
        let pane = self.records.iter().find_map(|(pane, id)| (id == record).then_some(pane));
        if let (Some(board), Some(pane)) = (&mut self.board, pane)
            && let Some(tab) = board.pane(pane).map(|pane| pane.tab.clone())
        {
            self.focus_is_news |= Arc::make_mut(board).view.replace(tab.clone()) != Some(tab);
            self.focused_at = Some(Moment::now());
        }
        if self.loader.guests.is_none() && !self.loader.is_loading() {
            // Not even the bundled policy would load. Waking is always safe.
            self.links.tell(record, ToSleeper::Wake);
        }
        self.share_news().await;
        self.tell(Command::Look(Depth::Glance));
    }

    async fn route(&mut self, ask: Ask) {
        self.refresh(ask.request == Request::Reload);
        let waits_for_guests = match ask.request {
            Request::Reload => true,
            Request::Status | Request::Menu { .. } | Request::Choose { .. } => {
                self.loader.guests.is_none()
            }
            _ => false,
        };
        let reply = match &ask.request {
            _ if waits_for_guests && self.loader.is_loading() => return self.deferred.push(ask),
            Request::Ping => Reply::Done(Report::default()),
            Request::Reload => self.reloaded(),
            Request::Samples => Reply::Samples(self.samples.list(Moment::now())),
            Request::Screen { record } => Reply::Screen(
                Store::open(&self.paths.session()).ok().and_then(|s| s.screen(record)),
            ),
            Request::Hover { target } => {
                self.dispatch(Event::Hovered(target.clone()), None).await;
                Reply::Done(Report::default())
            }
            _ => return self.tell(Command::Ask(ask)),
        };
        let _ = ask.reply.send(reply);
    }

    fn refresh(&mut self, forced: bool) {
        if let Some(configuration) = self.loader.refresh(forced) {
            self.tell(Command::Configure(Box::new(configuration)));
        }
    }

    fn loaded(&mut self, configuration: Configuration) {
        self.tell(Command::Configure(Box::new(configuration)));
        if self.loader.is_loading() {
            return;
        }
        for ask in mem::take(&mut self.deferred) {
            match ask.request {
                Request::Reload => drop(ask.reply.send(self.reloaded())),
                _ => self.tell(Command::Ask(ask)),
            }
        }
    }

    fn reloaded(&self) -> Reply {
        Reply::Done(Report { refused: self.loader.load_problems().collect(), ..Report::default() })
    }

    async fn see(&mut self, view: View) {
        self.refresh(false);
        if let Some(mut board) = view.board {
            if let Some(last) = &self.board {
                if self.focused_at.is_some_and(|at| view.at <= at) {
                    board.view.clone_from(&last.view);
                }
                self.focus_is_news |= board.view != last.view;
            }
            self.samples.record(&board, Moment::now());
            if self.loader.keeps_history {
                self.history.record(&board, Moment::now());
            }
            self.board = Some(Arc::new(board));
            self.records = view.records;
            self.restored.extend(view.restored);
            self.share_news().await;
            self.dispatch(Event::Changed, None).await;
        }
        for ask in view.asks {
            self.finish(ask, &view.status, &view.layout).await;
        }
    }

    async fn share_news(&mut self) {
        if self.board.is_none() || self.loader.guests.is_none() {
            return;
        }
        if !self.restored.is_empty() {
            let restored = mem::take(&mut self.restored);
            self.dispatch(Event::Restored(restored), None).await;
        }
        if mem::take(&mut self.focus_is_news) {
            self.dispatch(Event::Focused, None).await;
        }
    }

    /// Answers a request for which the keeper has just looked.
    async fn finish(&mut self, ask: Ask, status: &Status, layout: &Layout) {
        let (board, now) = (self.board.clone().unwrap_or_default(), Moment::now());
        let reply = match (ask.request, &mut self.loader.guests) {
            (Request::Status, _) => Reply::Status(self.with_advice(status.clone())),
            (Request::Board, _) => Reply::Board { board: Board::clone(&board), now },
            (Request::Layout, _) => Reply::Layout(layout.clone()),
            (Request::Menu { target }, Some(guests)) => {
                Reply::Menu(guests.menu(board, now, &target).await)
            }
            (Request::Choose { item, target }, Some(_)) => {
                return self.dispatch(Event::Chosen { item, target }, Some(ask.reply)).await;
            }
            (Request::Menu { .. } | Request::Choose { .. }, None) => {
                Reply::Error("no policy is loaded".into())
            }
            _ => Reply::Done(Report::default()),
        };
        let _ = ask.reply.send(reply);
    }

    async fn dispatch(&mut self, event: Event, reply: Option<oneshot::Sender<Reply>>) {
        let (Some(guests), Some(board)) = (&mut self.loader.guests, &mut self.board) else {
            return;
        };
        let now = Moment::now();
        let outcome = guests.dispatch(board.clone(), now, event).await;
        for intent in &outcome.intents {
            let (id, state) = match intent {
                Intent::Stop { pane, .. } => (pane, State::Stopping),
                Intent::Start(pane) => (pane, State::Waking),
                _ => continue,
            };
            if let Some(record) = self.records.get(id).filter(|_| state == State::Waking) {
                self.links.tell(record, ToSleeper::Wake);
            }
            // Until the keeper's next view says so, lest the guest ask twice.
            let panes = Arc::make_mut(board).panes.iter_mut();
            panes.filter(|pane| pane.id == *id).for_each(|pane| pane.state = state);
        }
        // Lets the links send before anything below takes its time.
        tokio::task::yield_now().await;

        self.call_at = outcome.call_at.map(|at| at.max(now + SHORTEST_TIMER));
        for line in outcome.log.iter().chain(&outcome.notices) {
            self.paths.journal().write(Kind::Guest, None, line);
        }
        if reply.is_some() || !outcome.intents.is_empty() || !outcome.notices.is_empty() {
            let Outcome { intents, notices, .. } = outcome;
            self.tell(Command::Carry(Orders { intents, notices, reply }));
        }
        let badges =
            |advice: &Advice| (advice.pane_badges.clone(), advice.workspace_badges.clone());
        if self.advice.as_ref().map(badges) != Some(badges(&outcome.advice)) {
            self.tell(Command::Advise(outcome.advice.clone()));
        }
        self.advice = Some(outcome.advice);
    }

    fn with_advice(&self, mut status: Status) -> Status {
        status.problems.extend(self.loader.load_problems());
        status.problems.extend(self.loader.guests.iter().flat_map(|guests| guests.problems()));
        let Some(advice) = &self.advice else { return status };
        for pane in status.panes.iter_mut().filter(|pane| pane.state == State::Awake) {
            for refusal in advice.kept.get(&pane.pane_id).into_iter().flatten() {
                pane.reasons.push(refusal.to_string());
                pane.reason_codes.push(refusal.code().to_owned());
            }
            if let Some(plan) = advice.plans.get(&pane.pane_id) {
                pane.sleeps_in_ms = plan.sleeps_at.map(|at| units::millis(at.since(Moment::now())));
                let news = !plan.reason.is_empty() && !pane.reasons.contains(&plan.reason);
                pane.reasons.extend(news.then(|| plan.reason.clone()));
            }
        }
        status
    }

    fn tell(&self, command: Command) {
        // If the keeper has gone, so has the daemon in a moment.
        let _ = self.keeper.send(command);
    }
}
