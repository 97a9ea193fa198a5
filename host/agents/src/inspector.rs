//! The steps of one inspection: from an agent's processes, files and screen to a verdict.

use std::path::Path;

use hibernate_process::Table;
use hibernate_protocol::panes_view::Details;
use hibernate_protocol::{AgentKind, Refusal, SessionId};
use jiff::Timestamp;

use crate::adapters;
use crate::arguments::Arguments;
use crate::children::{CpuWatch, Verdict};
use crate::commands::{Evidence, Traces};
use crate::composer::{Composer, Reading};
use crate::config::ResumeConfig;
use crate::context::Context;
use crate::draft::{self, Keys};
use crate::findings::Findings;
use crate::input_screen::InputScreen;
use crate::inspection::Inspection;
use crate::job::Job;
use crate::pattern::shows;
use crate::profile::Profile;
use crate::resume::Route;
use crate::subject::Subject;
use crate::title::CommandLine;
use crate::volatile::Volatile;
use crate::{agreement, branch, defaults, interrupt};

/// The state of one agent process that lasts from one inspection to the next.
#[derive(Debug, Default)]
pub struct Followed {
    /// The session, as last proven.
    pub session: Option<SessionId>,
    children: CpuWatch,
    command_line: CommandLine,
    /// The verdict on the shell of an agent that has no relay.
    shell: Option<Result<(), Refusal>>,
    adapter: adapters::Progress,
    version: Option<String>,
    /// The composer has been recognised once, so a screen without one is a dialog.
    has_shown_composer: bool,
    traces: Traces,
    defaults: defaults::Watch,
}

pub struct Inspector<'a> {
    pub table: &'a Table,
    pub subject: &'a Subject<'a>,
    pub profile: &'a Profile,
    pub config: &'a ResumeConfig,
    /// The sessions that other agents are proven to be in.
    pub taken: Vec<SessionId>,
}

impl Inspector<'_> {
    /// `None` while a long transcript is still being read.
    pub fn run(&self, mut job: Job, followed: &mut Followed) -> Option<Inspection> {
        let Self { table, subject, profile, .. } = *self;
        job.has_lost_arguments = !followed.command_line.restore(&mut job, subject, profile);
        let mut reading = Reading::of(profile.composer.as_ref(), subject.screen);
        reading.shows_background_work |= profile.shows_background_work(subject.screen);
        let is_absent = reading.composer == Composer::Absent;
        followed.has_shown_composer |= !is_absent;
        let asks = || InputScreen::read(profile.composer.as_ref(), subject.screen).asks;
        let is_unframed = is_absent && !followed.has_shown_composer && !asks();

        let route = Route::find(table, subject, profile, &job);
        let mut arguments = route.as_ref().map(|route| route.arguments.clone()).unwrap_or_default();
        let home = profile.home(&job.environment).and_then(|home| job.outside(&home));
        let context = &Context {
            table,
            subject,
            profile,
            job: &job,
            reading: &reading,
            home: home.as_deref(),
            taken: &self.taken,
            is_tested: self.is_tested(&job, followed),
            takes_input: !is_absent || is_unframed,
        };
        let mut findings = adapters::inspect(context, &mut followed.adapter, &mut arguments);
        if followed.adapter.is_behind() {
            return None;
        }
        followed.session = findings.session.clone().ok();
        followed.version = findings.version.take().or(followed.version.take());

        let mut found = Inspection {
            leader: job.leader.id,
            tree: job.tree.clone(),
            session: followed.session.clone(),
            is_unframed,
            version: followed.version.clone(),
            ..describe(&job, &findings, &arguments)
        };
        found.refusals.extend(job.agent.stopped.then_some(Refusal::Suspended));
        found.refusals.extend(reading.shows_turn.then_some(Refusal::Working));
        let listens = profile.arguments.listen.iter().any(|flag| arguments.has(flag));
        findings.volatile.extend(listens.then_some(Volatile::Listener));
        if let Some(shell) = &profile.tool_shell {
            shell.inspect(context, &mut findings);
        }
        let can_append = route.as_ref().is_ok_and(Route::is_replayed);
        found.defaults = followed.defaults.update(context, &findings, &arguments, can_append);
        found.refusals.extend(found.defaults.check());
        self.find_launch(context, route, arguments, &findings, &mut found);
        self.check_shell(&job, followed, &mut found);
        check_work(context, &mut followed.children, &mut findings, &mut found);
        check_state(context, &mut followed.traces, &findings, &mut found);
        check_composer(context, &mut findings, &mut found);
        let releases = profile.releases.as_ref().zip(followed.version.as_ref());
        found.drift = releases.and_then(|(all, version)| all.drift(version, &found.refusals));
        Some(found)
    }

    fn is_tested(&self, job: &Job, followed: &mut Followed) -> bool {
        let releases = self.profile.releases.as_ref();
        if followed.version.is_none() {
            followed.version =
                job.installed_version().or_else(|| releases?.shown_on(self.subject.screen));
        }
        releases.zip(followed.version.as_ref()).is_some_and(|(all, it)| all.untested(it).is_none())
    }

    /// Finds the command that brings the agent back, or starts it afresh if it has no conversation.
    fn find_launch(
        &self,
        context: &Context,
        route: Result<Route, Refusal>,
        mut arguments: Arguments,
        findings: &Findings,
        found: &mut Inspection,
    ) {
        found.is_unprompted = findings.session == Err(Refusal::NeverPrompted)
            && route.as_ref().is_ok_and(|route| route.can_start_afresh(context))
            && findings.may_start_afresh;
        found.refusals.extend(findings.session.clone().err().filter(|_| !found.is_unprompted));
        let mut route = match route {
            Ok(route) => route,
            Err(refusal) => return found.refusals.push(refusal),
        };
        let worktree = route.enter_worktree(context, findings, &mut arguments);
        found.must_be_killed = worktree == Ok(true) || findings.has_end_hook;
        found.refusals.extend(route.check_files(context, &arguments).err());
        found.scripts = route.scripts(context.job);
        if found.session.is_none() && !found.is_unprompted {
            return;
        }
        match worktree.and_then(|_| route.launch(context, self.config, findings, arguments)) {
            Ok((launch, secrets)) => {
                found.launch = Some(launch);
                found.secrets = secrets;
            }
            Err(refusal) => found.refusals.push(refusal),
        }
    }

    fn check_shell(&self, job: &Job, followed: &mut Followed, found: &mut Inspection) {
        if let Some(shell) = self.table.get(job.leader.parent).filter(|_| !self.subject.is_relayed)
        {
            let verdict = followed.shell.get_or_insert_with(|| interrupt::check(shell));
            found.refusals.extend(verdict.clone().err());
        }
    }
}

/// The part of an inspection that is no verdict.
fn describe(job: &Job, findings: &Findings, arguments: &Arguments) -> Inspection {
    let agent = job.agent.id;
    Inspection {
        evidence: findings.evidence,
        notice: findings.notice.clone(),
        transcript: findings.transcript.clone(),
        next_cron: findings.next_cron,
        compacts_by: findings.compacts_by,
        tells_turns: findings.tells_turns,
        has_ended_work: findings.has_ended_work,
        share: findings.share.clone(),
        details: Details {
            branch: agent.directory().and_then(|it| branch::of(&agent.view(&it))),
            permission_mode: findings.mode.clone(),
            model: findings.model.clone().or_else(|| arguments.value("--model").map(Into::into)),
            ..Details::default()
        },
        ..Inspection::of(agent)
    }
}

/// Looks for work and timers that herdr cannot see.
fn check_work(
    context: &Context,
    watch: &mut CpuWatch,
    findings: &mut Findings,
    found: &mut Inspection,
) {
    let Context { subject, profile, job, reading, .. } = context;
    found.refusals.append(&mut findings.refusals);
    let verdict = watch.check(job, &profile.children);
    found.settled = verdict != Verdict::Unsettled;
    if !found.refusals.iter().any(|refusal| matches!(refusal, Refusal::BackgroundWork(_))) {
        found.refusals.extend(hidden_work(reading, &verdict));
    }
    found.jobs = profile.children.command_lines(job);
    let volatile = &mut findings.volatile;
    volatile.extend(reading.shows_timer.then_some(Volatile::WakeUp));
    volatile.dedup();
    volatile.retain(|kind| !profile.config.waive.contains(kind));
    found.waivable = volatile.iter().map(|kind| kind.refusal(subject.kind)).collect();
    found.refusals.extend_from_slice(&found.waivable);
    found.refusals.extend(profile.unproven.then(|| unproven(subject.kind)));
}

/// Looks for what the agent holds and its files do not.
fn check_state(
    context: &Context,
    traces: &mut Traces,
    findings: &Findings,
    found: &mut Inspection,
) {
    let Context { subject, profile, reading, .. } = context;
    let transcript = findings.transcript.as_deref();
    found.refusals.extend(transcript.and_then(|it| check_agreement(context, findings, it).err()));
    found.losses.extend(findings.losses.iter().map(|&what| what.to_owned()));
    let Some(commands) = &profile.commands else { return };
    for (name, at) in subject.known_traces.into_iter().flatten() {
        traces.entry(name.clone()).or_insert(*at);
    }
    let now = Timestamp::now();
    let is_working = subject.is_working || reading.shows_turn;
    let signs =
        [transcript.and_then(agreement::written_at), subject.last_turn, is_working.then_some(now)];
    let evidence = Evidence {
        entered: subject.entered,
        logged: &findings.commands,
        reading,
        last_turn: findings.turn_began.or(subject.last_turn),
        answered_at: signs.into_iter().flatten().max(),
        now,
    };
    let losses = commands.judge(&evidence, traces);
    found.refusals.extend(losses.refusals);
    found.losses.extend(losses.harmless);
    found.traces.clone_from(traces);
}

fn check_agreement(
    context: &Context,
    findings: &Findings,
    transcript: &Path,
) -> Result<(), Refusal> {
    let Context { subject, profile, reading, .. } = context;
    let keys = subject.keys.since(findings.turn_began);
    // An Enter in a command's dialog is no prompt, and one that left a draft did not submit.
    let is_sure = !keys.has_command && reading.composer == Composer::Empty;
    let entered_at = subject.entered.and_then(|it| it.prompted_at).filter(|_| is_sure);
    if let Some(prompted_at) = findings.prompted_at.or(entered_at) {
        agreement::check_saved(transcript, prompted_at)?;
    }
    let Some(format) = profile.conversation.as_ref().filter(|_| keys.any) else { return Ok(()) };
    match &profile.rewinds {
        Some(rewinds) if !shows(&rewinds.scrolled, &reading.history) => {
            agreement::check_position(&format.last_messages(transcript), &reading.history)
        }
        _ => Ok(()),
    }
}

/// Reads the draft, and refuses a screen that matters and is not recognised.
fn check_composer(context: &Context, findings: &mut Findings, found: &mut Inspection) {
    let Context { subject, profile, reading, .. } = context;
    let is_absent = reading.composer == Composer::Absent;
    let keys = subject.keys.since(findings.turn_began);
    let draft = draft::read(&reading.composer, keys);
    // With no key since a turn that its own files or reports say has ended, there is no draft.
    let is_reported = profile.work_sign.report && subject.herdr_session.is_some();
    let is_untouched =
        subject.keys.are_counted && draft.is_ok() && (findings.tells_turns || is_reported);
    if found.is_unframed && (!is_untouched || found.is_unprompted) {
        findings.unrecognised.push("its composer");
    } else if is_absent && !found.is_unframed {
        let why = "its prompt is not on screen; a dialog may be open";
        found.refusals.push(Refusal::Unknown(why.into()));
    }
    match draft {
        Ok(draft) => found.draft = draft,
        Err(refusal) => found.refusals.extend((!is_absent).then_some(refusal)),
    }
    found.refusals.extend(unrecognised(&findings.unrecognised, keys));
}

fn unproven(kind: &AgentKind) -> Refusal {
    Refusal::Off(format!(
        "{kind} has not been shown to come back whole\n`sleep` works, and a line [agents.{kind}] in \
         config.toml opts in"
    ))
}

fn hidden_work(reading: &Reading, children: &Verdict) -> Option<Refusal> {
    let shown = || reading.shows_background_work.then_some("its status line shows a running task");
    let work = match children {
        Verdict::Busy(work) => work,
        Verdict::Idle | Verdict::Unsettled => shown()?,
    };
    Some(Refusal::BackgroundWork(work.to_owned()))
}

fn unrecognised(things: &[&str], keys: Keys) -> Option<Refusal> {
    let (last, others) = things.split_last()?;
    let things = if others.is_empty() {
        format!("{last} is")
    } else {
        format!("{} and {last} are", others.join(", "))
    };
    let after_turn =
        if keys.any && keys.are_counted { "it may sleep after its next turn, and " } else { "" };
    Some(Refusal::Unknown(format!(
        "{things} not recognised\n{after_turn}`explain --record` writes what a bug report needs"
    )))
}
