//! `panes` and `screen`.

use hibernate_protocol::panes_view::{Activity, Pane, State};
use hibernate_protocol::screen::text_only;
use hibernate_protocol::{Target, text};
use wasmtime::component::Resource;
use wasmtime::{Result, bail};

use super::Host;
use crate::bindings::types::{self, Error};
use crate::bindings::{panes, screen};

pub type Handle = Resource<panes::Pane>;

impl Host {
    /// The handle of the pane at `index` on the panes view.
    pub fn handle(&self, index: usize) -> u32 {
        self.first_handle.wrapping_add(index as u32)
    }

    pub(super) fn index(&self, handle: &Handle) -> Result<usize> {
        let index = handle.rep().wrapping_sub(self.first_handle) as usize;
        if index >= self.scene.panes_view.panes.len() {
            bail!("it used a pane's handle from an earlier call; keep the pane's id instead");
        }
        Ok(index)
    }

    pub(super) fn pane(&self, handle: &Handle) -> Result<&Pane> {
        Ok(&self.scene.panes_view.panes[self.index(handle)?])
    }

    pub fn handles(&self, wanted: impl Fn(&Pane) -> bool) -> Vec<Handle> {
        let panes = self.scene.panes_view.panes.iter().enumerate().filter(|(_, pane)| wanted(pane));
        panes.map(|(index, _)| Resource::new_own(self.handle(index))).collect()
    }
}

impl panes::Host for Host {
    fn all(&mut self) -> Result<Vec<Handle>> {
        Ok(self.handles(|_| true))
    }

    fn within(&mut self, target: types::Target) -> Result<Vec<Handle>> {
        let target = Target::from(target);
        Ok(self.handles(|pane| pane.is_in(&target)))
    }

    fn view(&mut self) -> Result<Option<String>> {
        Ok(self.scene.panes_view.view.as_ref().map(ToString::to_string))
    }

    fn workspace_of(&mut self, tab: String) -> Result<Option<String>> {
        let known = self.scene.panes_view.panes.iter().find(|pane| pane.tab.as_str() == tab);
        // herdr writes a tab's id as `WORKSPACE:tN`.
        let written = || tab.rsplit_once(':').map(|(workspace, _)| workspace);
        Ok(known.map(|pane| pane.workspace.as_str()).or_else(written).map(String::from))
    }
}

macro_rules! getters {
    ($($name:ident($pane:ident $(, $scene:ident)?) -> $type:ty = $value:expr;)*) => {$(
        fn $name(&mut self, handle: Handle) -> Result<$type> {
            let $pane = self.pane(&handle)?;
            $(let $scene = &self.scene;)?
            Ok($value)
        }
    )*};
}

impl panes::HostPane for Host {
    getters! {
        id(pane) -> String = pane.id.as_str().into();
        tab(pane) -> String = pane.tab.as_str().into();
        tab_label(pane) -> String = pane.tab_label.clone();
        workspace(pane) -> String = pane.workspace.as_str().into();
        workspace_label(pane) -> String = pane.workspace_label.clone();
        directory(pane) -> String = pane.directory.clone();
        agent(pane) -> String = pane.agent.as_str().into();
        name(pane) -> Option<String> = pane.name.clone();
        state(pane) -> panes::State = pane.state.into();
        state_since(pane) -> u64 = pane.state_since.0;
        activity(pane) -> panes::Activity = pane.activity.into();
        on_screen(pane, scene) -> bool = scene.panes_view.on_screen(pane);
        pinned(pane) -> bool = pane.pinned;
        unread(pane) -> bool = pane.unread;
        stops_when_done(pane) -> bool = pane.sleeps_when_done;
        idle_since(pane) -> Option<u64> = pane.idle_since.map(|since| since.0);
        quiet_since(pane) -> u64 = pane.quiet_since.0;
        last_seen(pane, scene) -> u64 =
            if scene.panes_view.on_screen(pane) { scene.now.0 } else { pane.last_seen.0 };
        visits(pane) -> Vec<u64> = pane.visits.iter().map(|visit| visit.0).collect();
        memory(pane) -> u64 = pane.memory;
        next_timer(pane) -> Option<u64> = pane.next_timer.map(|due| due.0);
        advised_window(pane, scene) -> Option<u64> = scene.rulings.windows.get(&pane.id).map(|it| it.0);
        advised_by(pane, scene) -> Option<String> =
            scene.rulings.windows.get(&pane.id).map(|(_, rule)| rule.clone());
        key(pane) -> String = pane.key.clone();
        title(pane) -> Option<String> = pane.details.title.clone();
        branch(pane) -> Option<String> = pane.details.branch.clone();
        permission_mode(pane) -> Option<String> = pane.details.permission_mode.clone();
        model(pane) -> Option<String> = pane.details.model.clone();
        last_turn(pane) -> Option<u64> = pane.details.last_turn;
        marks(pane) -> Vec<String> = pane.marks.iter().cloned().collect();
        refusals(pane, scene) -> Vec<types::Refusal> =
            scene.refusals(pane).map(Into::into).collect();
        may_stop(pane, scene) -> bool =
            pane.state == State::Awake && scene.refusals(pane).next().is_none();
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        Ok(())
    }
}

impl From<State> for panes::State {
    fn from(state: State) -> Self {
        match state {
            State::Awake => Self::Awake,
            State::Stopping => Self::Stopping,
            State::Asleep => Self::Asleep,
            State::Waking => Self::Waking,
            State::Failed => Self::Failed,
            State::Detached | State::Parked => Self::Unknown,
        }
    }
}

impl From<Activity> for panes::Activity {
    fn from(activity: Activity) -> Self {
        match activity {
            Activity::Idle => Self::Idle,
            Activity::Done => Self::Done,
            Activity::Working => Self::Working,
            Activity::Blocked => Self::Blocked,
            Activity::Unknown => Self::Unknown,
        }
    }
}

impl screen::Host for Host {
    fn read(&mut self, handle: Handle) -> Result<Result<String, Error>> {
        if !self.ledger.granted {
            self.ledger.was_denied = true;
            return Ok(Err(Error::Denied));
        }
        let pane = self.pane(&handle)?;
        Ok(match &pane.screen {
            _ if pane.state != State::Awake => Err(Error::WrongState),
            Some(screen) => Ok(text::plain_lines(&text_only(screen))),
            None => Err(Error::Other("the host has not read this screen".into())),
        })
    }
}
