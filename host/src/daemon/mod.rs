//! The daemon's main thread: it serves the control socket and runs the guests.
//!
//! It never waits for herdr. The keeper's thread does that, and sends a `View` after each look.

mod dispatch;
mod loader;
mod samples;
mod serve;
mod start;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, future, mem, thread};

use anyhow::{Context, Result};
use hibernate_protocol::board::Board;
use hibernate_protocol::control::{Reply, Report, Request, Status};
use hibernate_protocol::layout::Layout;
use hibernate_protocol::{Moment, PaneId, RecordId};
use hibernate_sandbox::{Advice, Event, History};
use serve::Message;
pub use start::main;
pub(crate) use start::{connect, end, ensure, spawn};
use tokio::sync::mpsc::unbounded_channel;

use crate::config::Config;
use crate::journal::Kind;
use crate::keeper::{Ask, Command, Configuration, Depth, Keeper, View};
use crate::link::{Links, ToDaemon};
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
            Message::Sleeper(record, ToDaemon::Kept { why }) => {
                let record = Store::open(&self.paths.session())
                    .ok()
                    .and_then(|store| store.record(&record).ok());
                let detail = format!("input was kept, as {why}; `status` shows it");
                self.paths.journal().write(Kind::Problem, record.as_ref(), &detail);
            }
            Message::Sleeper(..) | Message::SleeperChanged => {
                self.tell(Command::Look(Depth::Glance))
            }
        }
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

    fn tell(&self, command: Command) {
        // If the keeper has gone, so has the daemon in a moment.
        let _ = self.keeper.send(command);
    }
}
