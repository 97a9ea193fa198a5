//! The messages about an agent that stays awake, with their remedies.

use hibernate_agents::Inspection;
use hibernate_protocol::{Refusal, units};

use crate::NAME;
use crate::facts::{AgentFacts, StopCause};
use crate::panes::Panes;
use crate::pass::Pass;
use crate::ports::LogKind;
use crate::records::Records;
use crate::safety;

/// The cost of a forced stop, such as ``ends `npm run dev` ``. `None` if none is needed, or if none
/// is allowed.
pub fn cost_of_force(agent: &AgentFacts) -> Option<String> {
    safety::may_stop(agent, StopCause::Forced).ok()?;
    safety::may_stop(agent, StopCause::Manual).err()?;
    let Inspection { jobs, waivable, .. } = agent.inspection;
    let first_line = |cause: &str| cause.lines().next().unwrap_or_default().to_owned();
    let cost = |why: &Refusal| match why {
        Refusal::Working => Some("ends its turn".to_owned()),
        Refusal::Draft(_) => Some("drops its draft".to_owned()),
        Refusal::Timer(what) => Some(format!("may miss a timer ({})", first_line(what))),
        // Other work is one of the jobs, which are named already.
        Refusal::BackgroundWork(what) if jobs.is_empty() || waivable.contains(why) => {
            Some(format!("ends its work in the background ({})", first_line(what)))
        }
        _ => None,
    };
    let ended = jobs.iter().map(|job| format!("ends `{job}`"));
    Some(ended.chain(agent.refusals.iter().filter_map(cost)).collect::<Vec<_>>().join(" and "))
}

/// Reports each agent, once, that has long been idle and unable to sleep.
pub fn report_stuck(pass: &Pass, panes: &mut Panes, records: &Records) {
    let now = pass.system.now();
    let patience = pass.config.host.report_after;
    for pane in pass.snapshot.panes() {
        let Some(agent) = panes.agent_mut(pane).filter(|agent| !agent.notes.is_reported) else {
            continue;
        };
        let Some(idle_for) =
            agent.idle_since.map(|since| now.since(since)).filter(|it| *it >= patience)
        else {
            continue;
        };
        let record = records.in_pane(pane, pass.snapshot);
        let refusals = agent.refusals(pass, record);
        let Some(why) = refusals.iter().find(|why| !why.yields_to_the_person()) else { continue };
        let id = &pane.pane_id;
        let remedy = match agent.facts(pass, record).ok().and_then(|facts| cost_of_force(&facts)) {
            Some(_) => format!("`{NAME} sleep --force {id}` hibernates it anyway"),
            None => format!("`{NAME} explain {id}` says more"),
        };
        let sentence = format!(
            "{} has been idle for {} and holds {}, as {}. {remedy}",
            pass.snapshot.describe_agent(pane, &agent.kind),
            units::span(idle_for),
            units::size(agent.memory),
            why.in_full()
        );
        agent.notes.is_reported = pass.herdr.notify(&sentence).is_ok();
        if agent.notes.is_reported {
            pass.system.log(LogKind::Problem, record, &sentence);
        }
    }
}
