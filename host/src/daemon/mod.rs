//! The daemon's main thread: it serves the control socket and runs the guests.
//!
//! The main thread never waits for herdr. The supervisor's thread does that, and sends an update
//! after each pass.

mod diagnostics;
mod dispatch;
mod loader;
mod lock;
mod neighbours;
mod registry;
mod requests;
mod serve;
pub mod shelf;
mod system;
mod worker;

use std::ffi::OsString;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, future, mem, thread};

use anyhow::{Context, Result, anyhow};
use dispatch::Dispatcher;
use hibernate_core::link::ToDaemon;
use hibernate_core::ports::LogKind;
use hibernate_core::{Message, Refresh, Update};
use hibernate_process::ProcessId;
use hibernate_protocol::control::{Build, Reply, Report};
use hibernate_protocol::{Moment, RecordId};
use hibernate_sandbox::Event;
use hibernate_tools::History;
use hibernate_tools::commands::migration;
use jiff::Timestamp;
use loader::{Loaded, Loader};
use lock::SessionLock;
use neighbours::Neighbours;
use registry::SleeperRegistry;
use requests::{ClientRequest, FollowUp, Local, Responder, Route, Tickets, respond};
use serve::Incoming;
use system::LocalSystem;
use tokio::sync::mpsc::unbounded_channel;
use worker::{ToWorker, Worker};

use crate::config::Config;
use crate::paths::Paths;
use crate::stats::Recorder;
use crate::{VERSION, crash, spawn, store, verdict};

/// The pause after a connection could not be accepted, probably for a lack of descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// How long a click waits for a new daemon's guests. One that is not compiled yet takes far longer.
const LOAD_PATIENCE: Duration = Duration::from_millis(300);
/// The time that the last replies and the goodbyes get on their way out.
const FAREWELL: Duration = Duration::from_millis(20);

/// `daemon PATHS [--detached]`, where `PATHS` is JSON.
pub fn main(arguments: &[OsString]) -> Result<()> {
    let (json, flags) =
        arguments.split_first().context("the daemon starts by itself when needed")?;
    let paths: Paths = serde_json::from_slice(json.as_encoded_bytes())?;
    if flags != [spawn::DETACHED] {
        // By way of this short-lived process, the daemon is nobody's child. As a sleeper's, it
        // would become part of the agent's tree.
        spawn::command(&env::current_exe()?, &paths)?.arg(spawn::DETACHED).spawn()?;
        return Ok(());
    }
    rustix::process::setsid()?;
    diagnostics::log_panics(&paths);
    let run = || {
        let Some(lock) = SessionLock::take(&paths)? else { return Ok(()) };
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(serve(&paths, lock))
    };
    run().inspect_err(|error| {
        paths.journal().write(LogKind::Problem, None, &format!("the daemon stopped: {error:#}"))
    })
}

async fn serve(paths: &Paths, mut lock: SessionLock) -> Result<()> {
    let build = spawn::own_build();
    let migrated = migration::save(&paths.config_file(), &paths.guest_folders());
    let steps = [diagnostics::start_tracing(paths), paths.install_binary().map(drop), migrated];
    for error in steps.into_iter().filter_map(Result::err) {
        paths.journal().write(LogKind::Problem, None, &format!("{error:#}"));
    }
    let sleepers = SleeperRegistry::default();
    let mut loader = Loader::new(paths.clone());
    let Loaded { config, agents } = loader.refresh(true).unwrap_or_default();
    let agents = agents.map_or_else(Config::bundled_agents, Ok)?;
    let worker =
        Worker::new(paths.clone(), LocalSystem::new(paths.clone(), sleepers.clone(), agents));
    let socket = paths.control_socket();
    let mut listener = serve::bind(&socket).context("cannot make the control socket")?;

    let (to_worker, inbox) = mpsc::channel();
    let (published, mut updates) = unbounded_channel();
    let (to_daemon, mut incoming) = unbounded_channel();
    let own_paths = paths.clone();
    // The lock comes back from the thread, so that it is held until the socket has been removed.
    let worker = thread::Builder::new().name("supervisor".into()).spawn(move || {
        crash::panic_point(&own_paths);
        (worker.run(config, &mut lock, &inbox, &published), lock)
    })?;

    let neighbours = Neighbours::new(paths, ProcessId::current()?);
    let dispatcher =
        Dispatcher::new(sleepers.clone(), to_worker.clone(), paths.journal(), neighbours);
    let mut daemon = Daemon::new(paths, build, dispatcher, to_worker, loader);
    loop {
        tokio::select! {
            biased;
            Some(message) = incoming.recv() => daemon.receive(message).await,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(serve::connection(stream, to_daemon.clone(), sleepers.clone()))),
                Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
            },
            update = updates.recv() => {
                let Some(update) = update else { break };
                daemon.update(update).await;
                if !socket.exists() {
                    // The state folder was deleted, or a cleaner of temporary files took the socket.
                    paths.prepare()?;
                    listener = serve::bind(&socket)?;
                }
            }
            loaded = daemon.loader.loaded() => daemon.loaded(loaded).await,
            () = until(daemon.dispatcher.call_at) => {
                daemon.dispatcher.call_at = None;
                daemon.tell(Message::Refresh(Refresh::Periodic));
            }
        }
    }
    let (result, lock) = worker.join().map_err(|_| anyhow!("the supervisor panicked"))?;
    if lock.has_folder() {
        let _ = daemon.stats.save();
        daemon.loader.save_storage();
        let _ = fs::remove_file(&socket);
    }
    sleepers.say_goodbye();
    tokio::time::sleep(FAREWELL).await;
    result
}

async fn until(moment: Option<Moment>) {
    match moment {
        Some(moment) => tokio::time::sleep(moment.since(Moment::now())).await,
        None => future::pending().await,
    }
}

struct Daemon {
    paths: Paths,
    build: Build,
    worker: mpsc::Sender<ToWorker>,
    loader: Loader,
    dispatcher: Dispatcher,
    history: History,
    stats: Recorder,
    parked_tabs: usize,
    tickets: Tickets,
    /// The requests that wait for the guests to load.
    deferred: Vec<(Route, Responder)>,
}

impl Daemon {
    fn new(
        paths: &Paths,
        build: Build,
        dispatcher: Dispatcher,
        worker: mpsc::Sender<ToWorker>,
        loader: Loader,
    ) -> Self {
        Self {
            paths: paths.clone(),
            build,
            dispatcher,
            history: History::new(&paths.session()),
            stats: Recorder::open(paths),
            parked_tabs: 0,
            tickets: Tickets::default(),
            deferred: Vec::new(),
            worker,
            loader,
        }
    }

    async fn receive(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Client(ClientRequest { request, responder }) => {
                let route = Route::from(request);
                self.refresh(matches!(route, Route::Local(Local::Reload)));
                self.route(route, responder).await;
            }
            Incoming::Sleeper(record, message) => self.hear(record, *message).await,
            Incoming::SleeperChanged => self.tell(Message::Refresh(Refresh::Changed)),
        }
    }

    async fn hear(&mut self, record: RecordId, message: ToDaemon) {
        match message {
            ToDaemon::Focus { missed } => {
                if self.loader.guests.is_none()
                    && let Ok(loaded) =
                        tokio::time::timeout(LOAD_PATIENCE, self.loader.loaded()).await
                {
                    self.loaded(loaded).await;
                }
                self.dispatcher.focus(&mut self.loader, &record, missed).await;
                self.tell(Message::Refresh(Refresh::Changed));
            }
            ToDaemon::Declined { why } => self.tell(Message::Declined(record, why)),
            ToDaemon::Kept { why } => self.log_kept(&record, &why),
            _ => self.tell(Message::Refresh(Refresh::Changed)),
        }
    }

    async fn route(&mut self, route: Route, responder: Responder) {
        let needs_guests = match &route {
            Route::Local(Local::Reload) => true,
            Route::Query(_, follow_up) => {
                !matches!(follow_up, FollowUp::Forward) && self.loader.guests.is_none()
            }
            _ => false,
        };
        if needs_guests && self.loader.is_loading() {
            return self.deferred.push((route, responder));
        }
        let message = match route {
            Route::Local(local) => return respond(responder, self.answer(local).await),
            Route::SaveStats => {
                let failed =
                    |error| Reply::Error(format!("the statistics cannot be saved: {error}"));
                return self.stats.save_aside(move |saved| {
                    respond(responder, saved.map_or_else(failed, |()| requests::done()))
                });
            }
            Route::Search(words) => {
                let search = shelf::search(self.paths.clone(), words);
                return drop(tokio::spawn(async { respond(responder, search.await) }));
            }
            Route::Query(query, follow_up) => {
                Message::Query(self.tickets.issue(follow_up, responder), query)
            }
            Route::Command(command) => {
                Message::Command(self.tickets.issue(FollowUp::Forward, responder), command)
            }
            Route::Pause(is_paused, span) => {
                if !is_paused && let Err(error) = verdict::clear_failure(&self.paths) {
                    return respond(responder, Reply::Error(format!("it stays paused: {error}")));
                }
                Message::Pause(self.tickets.issue(FollowUp::Forward, responder), is_paused, span)
            }
            Route::Quit => {
                return drop(
                    self.worker
                        .send(ToWorker::Quit(self.tickets.issue(FollowUp::Forward, responder))),
                );
            }
        };
        self.tell(message);
    }

    async fn answer(&mut self, local: Local) -> Reply {
        match local {
            Local::Build => Reply::Build(self.build.clone()),
            Local::Viewing(client, tabs) => {
                self.tell(Message::Viewing(client, tabs));
                requests::done()
            }
            Local::Reload => Reply::Done(Report {
                refused: self.loader.load_problems().collect(),
                ..Report::default()
            }),
            Local::Samples => Reply::Samples(self.stats.samples(Timestamp::now())),
            Local::Dashboard(query) => {
                shelf::open_dashboard(&self.paths, query);
                requests::done()
            }
            Local::Screen(record) => {
                Reply::Screen(store::open(&self.paths.session()).screen(&record))
            }
            Local::Hover(target) => {
                self.dispatcher.dispatch(&mut self.loader, Event::Hovered(target), None).await;
                requests::done()
            }
        }
    }

    async fn update(&mut self, mut update: Update) {
        self.refresh(false);
        if let Some((view, _)) = &update.view {
            self.parked_tabs = update.parked_tabs;
            if self.loader.config.host.history {
                self.history.record(view, Moment::now());
            }
        }
        let answers = mem::take(&mut update.answers);
        let has_view = update.view.is_some();
        self.dispatcher.update(&mut self.loader, update).await;
        if has_view {
            let view = self.dispatcher.view();
            let now = Moment::now();
            self.stats.record(&view, self.dispatcher.kept(), now, Timestamp::now());
            self.stats.save_if_due(now);
        }
        for (ticket, reply) in answers {
            if let Some((follow_up, responder)) = self.tickets.redeem(ticket) {
                self.follow_up(follow_up, reply, responder).await;
            }
        }
    }

    async fn follow_up(&mut self, follow_up: FollowUp, reply: Reply, responder: Responder) {
        let reply = match (follow_up, reply, &mut self.loader.guests) {
            (FollowUp::AddAdvice, Reply::Status(mut status), _) => {
                status.daemon_pid = std::process::id();
                status.version = VERSION.to_owned();
                status.session.clone_from(&self.paths.session_name);
                Reply::Status(self.dispatcher.with_advice(&self.loader, status))
            }
            (FollowUp::AddRules, Reply::Explanations(mut agents), Some(guests)) => {
                for agent in &mut agents {
                    self.dispatcher.add_rules(guests, agent).await;
                }
                Reply::Explanations(agents)
            }
            (FollowUp::Forward | FollowUp::AddAdvice | FollowUp::AddRules, reply, _)
            | (_, reply @ Reply::Error(_), _) => reply,
            (FollowUp::Menu(_) | FollowUp::Choose { .. }, _, None) => {
                Reply::Error("no policy is loaded".into())
            }
            (FollowUp::Menu(target), _, Some(guests)) => {
                let mut items = guests.menu(self.dispatcher.view(), Moment::now(), &target).await;
                let view = self.dispatcher.view();
                let within = view.panes.iter().filter(|pane| pane.is_in(&target));
                let panes: Vec<_> = within.map(|pane| pane.id.clone()).collect();
                items.iter_mut().for_each(|item| item.panes.clone_from(&panes));
                items.extend(shelf::menu_items(self.parked_tabs));
                Reply::Menu(items)
            }
            (FollowUp::Choose { item, target }, _, Some(_)) => {
                let ticket = self.tickets.issue(FollowUp::Forward, responder);
                return self
                    .dispatcher
                    .dispatch(&mut self.loader, Event::Chosen { item, target }, Some(ticket))
                    .await;
            }
        };
        respond(responder, reply);
    }

    fn refresh(&mut self, is_forced: bool) {
        if let Some(loaded) = self.loader.refresh(is_forced) {
            self.configure(loaded);
        }
    }

    async fn loaded(&mut self, loaded: Loaded) {
        self.configure(loaded);
        for (route, responder) in mem::take(&mut self.deferred) {
            self.route(route, responder).await;
        }
    }

    fn configure(&self, Loaded { config, agents }: Loaded) {
        if let Some(agents) = agents {
            _ = self.worker.send(ToWorker::Profiles(Box::new(agents)));
        }
        self.tell(Message::Configure(config));
    }

    fn log_kept(&self, record: &RecordId, why: &str) {
        let record = store::open(&self.paths.session()).record(record).ok();
        let detail = format!("input was not sent, as {why}; its composer or `status` has it");
        self.paths.journal().write(LogKind::Problem, record.as_ref(), &detail);
    }

    fn tell(&self, message: Message) {
        // If the worker has gone, so has the daemon in a moment.
        let _ = self.worker.send(ToWorker::Supervisor(message));
    }
}
