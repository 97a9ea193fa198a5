use hibernate_agents::InputScreen;
use hibernate_process::ProcessId;

use super::*;
use crate::record::Phase;

fn prompt(line: &str, may_be_editing: bool) -> ShellPrompt {
    may_type_at_shell(ShellFacts { may_be_editing, has_child_in_front: false }, line)
}

#[test]
fn a_question_is_never_taken_for_a_prompt() {
    for may_be_editing in [false, true] {
        for line in
            ["Would you like to update? [Y/n]", "Source it? ([y]es/[N]o/[a]lways)", "Go on?"]
        {
            assert_eq!(prompt(line, may_be_editing), ShellPrompt::Question, "{line}");
        }
    }
    assert_eq!(prompt("Press a key to update", false), ShellPrompt::Question);
}

#[test]
fn a_prompt_of_any_shape_is_one() {
    assert_eq!(prompt("~/project $", false), ShellPrompt::Line);
    assert_eq!(prompt("project git:(main)", true), ShellPrompt::Line);
    assert_eq!(prompt("dquote>", true), ShellPrompt::Continuation);
}

#[test]
fn no_reason_hides_another_from_a_kill_and_no_inspection_means_no_kill() {
    let record = Record::example(Phase::Asleep);
    let inspection = Inspection::of(record.place.shell);
    let verdict = |refusals| {
        may_kill(
            &record,
            Some(&AgentFacts {
                knows_record: true,
                inspection: &inspection,
                screen: &InputScreen::default(),
                refusals,
            }),
        )
    };
    let unknown = || Refusal::Unknown("herdr cannot tell".into());
    assert_eq!(verdict(vec![unknown()]), Escalation::Kill);
    assert_eq!(
        verdict(vec![unknown(), Refusal::BackgroundWork("a turn".into())]),
        Escalation::Wait
    );
    assert_eq!(verdict(vec![unknown(), Refusal::Working]), Escalation::Abort);
    assert_eq!(may_kill(&record, None), Escalation::Wait);
}

#[test]
fn a_pane_is_not_closed_on_an_agent_that_is_not_being_stopped() {
    let agent = [Process::named(ProcessId { pid: 9, started: 1 }, "claude")];
    let foreground = &Foreground::Job(agent[0].id);
    assert!(may_close_pane(&Occupants { foreground, processes: &agent, stopping: &agent }).is_ok());
    assert!(may_close_pane(&Occupants { foreground, processes: &agent, stopping: &[] }).is_err());
}
