//! Gathers the facts for one step of a lifecycle.

use std::task::Poll;

use hibernate_protocol::screen;

use crate::NAME;
use crate::facts::Foreground;
use crate::herdr::Pane;
use crate::lifecycle::{Facts, HerdrResume, Holder, Lifecycle, PaneFacts};
use crate::link::{self, SleeperState};
use crate::panes::Panes;
use crate::pass::Pass;
use crate::record::{Phase, Record, SleeperReport, Stage};
use crate::snapshot::Missing;

/// Observes what the next step needs anew. Returns whether the agent was inspected for it.
pub fn refresh(pass: &Pass, panes: &mut Panes, lifecycle: &Lifecycle, is_first_step: bool) -> bool {
    let record = lifecycle.record();
    let Some(pane) = pass.snapshot.pane_of(record) else { return false };
    let needs_inspection = lifecycle.needs_fresh_facts(pass.system.now(), &pass.config.host);
    if needs_inspection {
        panes.inspect_afresh(pass, pane, Some(record));
    } else if !is_first_step || panes.get(pane).is_none() {
        panes.read_foreground(pass, pane);
    }
    needs_inspection
}

/// `None` if herdr cannot say just now who runs in the record's pane.
pub fn gather<'a>(
    pass: &Pass<'a>,
    panes: &'a Panes,
    lifecycle: &Lifecycle,
    is_fresh: bool,
    is_superseded: bool,
) -> Option<Facts<'a>> {
    let system = pass.system;
    let record = lifecycle.record();
    // Whether the agent is alive is read first: a relay reports an exit only after it.
    let is_alive = record.phase.process().is_some_and(|process| system.is_alive(process));
    let mut report = pass.store.report(&record.id);
    let writer = report.as_ref().and_then(|report| {
        system.process(report.sleeper.pid).filter(|found| found.id == report.sleeper)
    });
    let is_reporter_alive = writer.is_some_and(|writer| writer.name == NAME);
    if report.is_some() && !is_reporter_alive {
        // The sleeper may have written once more between that read and its end.
        report = pass.store.report(&record.id);
    }
    let may_end = is_superseded || !record.phase.has_pane();
    let reporter = report.as_ref().filter(|_| may_end && is_reporter_alive);
    let status = reporter.and_then(|report| system.sleeper_status(report.sleeper));
    let pane = match pass.snapshot.locate(record) {
        Ok(pane) if record.phase.has_pane() => {
            Ok(pane_facts(pass, panes, pane, record, report.as_ref(), is_reporter_alive, is_alive)?)
        }
        located => Err(located.err().unwrap_or(Missing::Unproven)),
    };
    let survivors = match &record.phase {
        Phase::Stopping { tree, .. } => {
            tree.iter().copied().filter(|&process| system.is_alive(process)).collect()
        }
        _ => Vec::new(),
    };
    let copies = pass.config.save.transcripts && lifecycle.is_saved();
    Some(Facts {
        now: system.now(),
        clock: system.clock(),
        host: &pass.config.host,
        saves_screens: pass.config.save.screens,
        transcript_copy: if copies { system.copy_transcript(record) } else { Poll::Ready(Ok(())) },
        is_fresh,
        pane,
        is_alive,
        survivors,
        report,
        is_reporter_alive,
        has_reporter_moved_on: status.is_some_and(|status| !status.serves(&record.id)),
        is_superseded,
    })
}

/// Combines what a sleeper says over its socket with the last report on disk, which outlives it.
fn holder(
    state: Option<&SleeperState>,
    stage: Option<Stage>,
    is_reporter_alive: bool,
) -> Holder<'_> {
    match (state, stage) {
        (Some(&SleeperState::Starting { leader, .. }), _) => Holder::Starting { leader },
        (Some(&SleeperState::Relaying { leader }), _) => Holder::Relaying { leader },
        (Some(&SleeperState::Exiting { leader }), _) => Holder::Exiting { leader },
        (_, Some(Stage::HandingOver)) if is_reporter_alive => Holder::Handover,
        (Some(SleeperState::Asleep), _) => Holder::Asleep,
        (Some(SleeperState::Failed { error, attempt }), _) => {
            Holder::Failed { error, attempt: *attempt }
        }
        (None, Some(Stage::Relaying { leader })) if is_reporter_alive => Holder::Silent { leader },
        (None, Some(Stage::Relaying { leader })) => Holder::Killed { leader },
        (None, Some(Stage::Quit)) => Holder::Quit,
        (
            None,
            None | Some(Stage::HandingOver | Stage::Holding | Stage::Left | Stage::Launched),
        ) => Holder::None,
    }
}

fn pane_facts<'a>(
    pass: &Pass,
    panes: &'a Panes,
    pane: &Pane,
    record: &Record,
    report: Option<&SleeperReport>,
    is_reporter_alive: bool,
    is_alive: bool,
) -> Option<PaneFacts<'a>> {
    let tracked = panes.get(pane)?;
    let is_own = |sleeper| match tracked.sleeper_status() {
        Some(status) => status.serves(&record.id),
        None => report.is_some_and(|report| report.sleeper == sleeper),
    };
    let (foreground, agent) = match &tracked.foreground {
        Foreground::Sleeper(sleeper) if !is_own(*sleeper) => (&Foreground::Unknown, None),
        job @ Foreground::Job(leader) => {
            (job, tracked.agent.as_ref().filter(|agent| agent.leader == *leader))
        }
        other => (other, None),
    };
    let status = tracked.sleeper_status().filter(|status| status.serves(&record.id));
    let read_screen = || pass.herdr.screen(pane).unwrap_or_default();
    let may_have_failed =
        !is_alive && (record.is_unconfirmed || matches!(record.phase, Phase::Waking { .. }));
    let may_resume =
        pass.switches.herdr_resumes && matches!(record.phase, Phase::Restoring | Phase::Left);
    Some(PaneFacts {
        place: pass.snapshot.place(pane, tracked.shell),
        foreground,
        agent: agent.and_then(|agent| agent.facts(pass, Some(record)).ok()),
        holder: holder(status.map(|it| &it.state), report.map(|it| it.stage), is_reporter_alive),
        is_sleeper_outdated: status.is_some_and(|status| status.version < link::VERSION),
        has_session: pane.session() == Some(&record.session),
        herdr_resume: match pane.session().filter(|_| may_resume) {
            None => HerdrResume::No,
            Some(session)
                if screen::text_only(&read_screen())
                    .replace('\n', "")
                    .contains(session.as_str()) =>
            {
                HerdrResume::Typed
            }
            Some(_) => HerdrResume::Pending,
        },
        last_words: if may_have_failed {
            screen::last_words(&read_screen())
        } else {
            String::new()
        },
    })
}
