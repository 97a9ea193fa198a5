use std::fmt;
use std::time::Duration;

use crate::sys::{agents, badges, panes, screen};
use crate::{Activity, Error, Instant, Refusal, Size, State, Target};

/// A pane with an agent or a sleeper. It is good only during the current call: to remember a pane,
/// keep its [`key`](Self::key).
pub struct Pane(pub(crate) panes::Pane);

macro_rules! getters {
    ($($(#[$doc:meta])+ $name:ident -> $type:ty $(= $convert:expr)?;)*) => {$(
        $(#[$doc])+
        pub fn $name(&self) -> $type {
            let value = self.0.$name();
            $(let value = $convert(value);)?
            value
        }
    )*};
}

impl Pane {
    /// Every pane, in herdr's order.
    pub fn all() -> Vec<Self> {
        Self::list(panes::all())
    }

    /// The panes of a pane, tab or workspace.
    pub fn within(target: &Target) -> Vec<Self> {
        Self::list(panes::within(target))
    }

    pub(crate) fn list(panes: Vec<panes::Pane>) -> Vec<Self> {
        panes.into_iter().map(Self).collect()
    }

    getters! {
        /// herdr's id for it.
        id -> String;
        /// The id of its tab.
        tab -> String;
        /// That tab's label.
        tab_label -> String;
        /// The id of its workspace.
        workspace -> String;
        /// That workspace's label.
        workspace_label -> String;
        /// The agent's directory.
        directory -> String;
        /// The agent program, such as `claude`.
        agent -> String;
        /// The name given with `herdr agent rename`.
        name -> Option<String>;
        /// Awake, asleep or in between.
        state -> State;
        /// When `state` last changed, or the daemon first saw the pane.
        state_since -> Instant = Instant;
        /// What the agent is doing.
        activity -> Activity;
        /// Whether its tab is the one in view.
        on_screen -> bool;
        /// Whether the person keeps it awake.
        pinned -> bool;
        /// Whether it has a result that the person has not looked at.
        unread -> bool;
        /// Whether the person asked for it to hibernate when it is done.
        stops_when_done -> bool;
        /// Since when it has been idle or done without a break.
        idle_since -> Option<Instant> = |since: Option<u64>| since.map(Instant);
        /// Since when its screen has not changed.
        quiet_since -> Instant = Instant;
        /// When its tab left the view. Now, if it is on screen.
        last_seen -> Instant = Instant;
        /// The last 32 times that its tab came into view, oldest first.
        visits -> Vec<Instant> = |visits: Vec<u64>| visits.into_iter().map(Instant).collect();
        /// What stopping it would free or, if it is asleep, did free.
        memory -> Size = Size;
        /// When the agent's own next timer is due.
        next_timer -> Option<Instant> = |due: Option<u64>| due.map(Instant);
        /// The longest window that a rule advised.
        advised_window -> Option<Duration> = |ms: Option<u64>| ms.map(Duration::from_millis);
        /// Every reason for which the host would refuse an automatic stop.
        refusals -> Vec<Refusal>;
        /// Whether it is awake and has no `refusals`.
        may_stop -> bool;
        /// The title that the agent gave its terminal.
        title -> Option<String>;
        /// The git branch that is checked out in its directory.
        branch -> Option<String>;
        /// Its permission mode, in the agent's own word, such as `plan`.
        permission_mode -> Option<String>;
        /// The id of the model that it uses.
        model -> Option<String>;
        /// When its last turn ended, on the clock of [`unix_time`](crate::host::unix_time).
        last_turn -> Option<u64>;
        /// The flags that were set with `herdr-hibernate mark`.
        marks -> Vec<String>;
        /// A name for its agent that lasts through moves, sleep and restarts.
        key -> String;
        /// The name of the rule behind `advised_window`.
        advised_by -> Option<String>;
    }

    /// Its name or, if it has none, its agent.
    pub fn label(&self) -> String {
        self.name().unwrap_or_else(|| self.agent())
    }

    /// Such as `claude in "api" (w1:p2)`, for messages.
    pub fn describe(&self) -> String {
        format!("{} in \"{}\" ({})", self.label(), self.tab_label(), self.id())
    }

    /// Since when it has been idle, quiet and unseen all at once. None unless it is idle.
    pub fn unused_since(&self) -> Option<Instant> {
        let since = self.idle_since()?.max(self.quiet_since());
        Some(since.max(self.last_seen()).max(self.state_since()))
    }

    /// Its visible text. This needs the person's grant, `--allow-screen`.
    pub fn screen(&self) -> Result<String, Error> {
        screen::read(&self.0)
    }
}

/// Only a policy may call these. The host will not load a rule that does.
impl Pane {
    /// Hibernates it, unless the host refuses. `reason` goes in the log.
    pub fn stop(&self, reason: &str) -> Result<(), Error> {
        agents::stop(&self.0, reason)
    }

    /// Hibernates it as soon as that is safe. Only for the target of a menu choice.
    pub fn stop_when_done(&self) -> Result<(), Error> {
        agents::stop_when_done(&self.0)
    }

    /// Takes back [`stop_when_done`](Self::stop_when_done). Only for the target of a menu choice.
    pub fn cancel_stop_when_done(&self) -> Result<(), Error> {
        agents::cancel_stop_when_done(&self.0)
    }

    /// Wakes it.
    pub fn start(&self) -> Result<(), Error> {
        agents::start(&self.0)
    }

    /// Only for the target of a menu choice.
    pub fn set_pinned(&self, pinned: bool) -> Result<(), Error> {
        agents::set_pinned(&self.0, pinned)
    }

    /// Tells `status` when it will be stopped, and why, until the next `changed`.
    pub fn set_plan(&self, stop_at: Option<Instant>, reason: &str) {
        agents::set_plan(&self.0, stop_at.map(|when| when.0), reason);
    }

    pub(crate) fn set_badge(&self, text: &str) {
        badges::set_pane(&self.0, text);
    }
}

impl Error {
    /// The cause in words for the person, such as "it is working".
    pub fn reason(&self) -> impl fmt::Display {
        match self {
            Self::Refused(Refusal { message, .. }) | Self::Other(message) => message.as_str(),
            Self::WrongState => "it is in no state for that",
            Self::Denied => "the policy is not allowed to do that",
            Self::OverLimit => "that would pass one of the [limits]",
        }
    }
}
