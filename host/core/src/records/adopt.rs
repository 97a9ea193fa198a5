//! Makes records: for agents that are running, and for sessions that only herdr remembers.

use std::collections::BTreeMap;
use std::path::Path;

use hibernate_agents::{Launch, Raw};
use hibernate_protocol::{AgentKind, Moment, PaneId, RecordId, SessionId};

use super::Records;
use crate::facts::Foreground;
use crate::herdr::Pane;
use crate::labels;
use crate::lifecycle::Lifecycle;
use crate::panes::{Panes, TrackedAgent};
use crate::pass::Pass;
use crate::ports::LogKind;
use crate::record::{LaunchFidelity, Phase, Record, SleepInfo, SleeperOptions};

/// Gives a record to each pane that lacks one and holds a conversation. `unrecorded` are the panes
/// that herdr restored with a session, and each leaves it once it has a record.
pub fn adopt_all(
    records: &mut Records,
    pass: &Pass,
    panes: &mut Panes,
    unrecorded: &mut BTreeMap<PaneId, Moment>,
) {
    let by_pane = records.by_pane(pass.snapshot);
    let (recorded, vacant): (Vec<_>, Vec<_>) =
        pass.snapshot.panes().iter().partition(|pane| by_pane.contains_key(&pane.terminal_id));
    for pane in recorded {
        unrecorded.remove(&pane.pane_id);
    }
    for pane in vacant {
        // An agent with no conversation needs no record until it is stopped.
        let has_session =
            |agent: &TrackedAgent| agent.inspection.as_ref().is_ok_and(|it| it.session.is_some());
        let is_adopted = panes.agent(pane).is_some_and(has_session)
            && adopt_running(records, pass, panes, pane).is_some();
        if !is_adopted && unrecorded.contains_key(&pane.pane_id) {
            adopt_restored(records, pass, panes, pane);
        }
    }
}

/// Gives the pane's agent a record, if there is a way to bring it back.
pub fn adopt_running(
    records: &mut Records,
    pass: &Pass,
    panes: &Panes,
    pane: &Pane,
) -> Option<RecordId> {
    let tracked = panes.get(pane)?;
    let agent = tracked.agent.as_ref()?;
    let facts = agent.facts(pass, None).ok()?;
    let session = &facts.session().cloned().unwrap_or_default();
    let (launch, fidelity) = match facts.restartable() {
        Some((_, launch)) => (launch.clone(), LaunchFidelity::Exact),
        // Such an agent is never stopped. Its record keeps a restart from stripping it unnoticed.
        None if facts.is_unrepeatable() => {
            (bare_launch(pass, &agent.kind, session, pane)?, LaunchFidelity::Unknown)
        }
        None => return None,
    };
    let place = pass.snapshot.place(pane, tracked.shell);
    let phase = Phase::Awake { leader: agent.leader };
    let record = Record {
        fidelity,
        tags: agent.notes.tags.clone(),
        transcript: facts.inspection.transcript.as_ref().map(Raw::new),
        ..Record::new(
            new_id(records, pass),
            agent.kind.clone(),
            session.clone(),
            launch,
            place,
            phase,
        )
    };
    Some(insert(records, pass, record))
}

/// Gives a record to a pane that herdr restored with a session, of whose launch nothing is known.
fn adopt_restored(
    records: &mut Records,
    pass: &Pass,
    panes: &mut Panes,
    pane: &Pane,
) -> Option<RecordId> {
    let session = pane.agent_session.as_ref()?;
    let is_known = records.iter().any(|record| record.session == session.value);
    if is_known || labels::tag_of(pane).is_some_and(|tag| records.left_alone.contains(&tag.into()))
    {
        return None;
    }
    let tracked = panes.read_foreground(pass, pane)?;
    // After a live handoff, a suspended agent looks the same.
    let has_suspended_job =
        pass.system.descendants(tracked.shell).ok()?.iter().any(|child| child.stopped);
    if !matches!(tracked.foreground, Foreground::Shell(_)) || has_suspended_job {
        return None;
    }
    let launch = bare_launch(pass, &session.agent, &session.value, pane)?;
    let place = pass.snapshot.place(pane, tracked.shell);
    let record = Record {
        fidelity: LaunchFidelity::Unknown,
        sleep: Some(SleepInfo::since(pass.system.clock())),
        ..Record::new(
            new_id(records, pass),
            session.agent.clone(),
            session.value.clone(),
            launch,
            place,
            Phase::Asleep,
        )
    };
    pass.system.log(LogKind::Restored, Some(&record), "though how it was started is not known");
    Some(insert(records, pass, record))
}

fn bare_launch(pass: &Pass, agent: &AgentKind, session: &SessionId, pane: &Pane) -> Option<Launch> {
    pass.system.bare_launch(agent, session, Path::new(pane.cwd.as_ref()?))
}

fn new_id(records: &Records, pass: &Pass) -> RecordId {
    loop {
        let id = labels::new_id(pass.system.random());
        if records.get(&id).is_none() && !records.left_alone.contains(&id) {
            return id;
        }
    }
}

fn insert(records: &mut Records, pass: &Pass, record: Record) -> RecordId {
    let id = record.id.clone();
    let options = SleeperOptions::new(&pass.config.host);
    records
        .lifecycles
        .insert(id.clone(), Lifecycle::new(Record { options, ..record }, pass.system.now()));
    id
}
