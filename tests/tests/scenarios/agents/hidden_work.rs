//! Work that herdr calls idle.

use std::fs;

use hibernate_tests::{MANUAL, Pane, State, TestEnv, Value, json};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{assert_refused, call, command, files_under, manual};

const TOOLS: &str = "Bash,Monitor,Agent,CronCreate,CronDelete,ScheduleWakeup";
const UNTIL_DONE: &str = "until test -e done; do sleep 0.2; done";

fn claude(env: &TestEnv) -> Pane<'_> {
    env.idle_agent(&format!("claude --permission-mode default --allowedTools {TOOLS}"))
}

/// A daily cron that is half a day away, so that it is never due in a test.
fn far_cron(more: &str) -> String {
    let hour = (TimeZone::system().to_datetime(Timestamp::now()).hour() + 12) % 24;
    format!(r#"{{"cron":"7 {hour} * * *","prompt":"check"{more}}}"#)
}

fn stays_awake_until_it_ends(pane: &Pane, tool: &str, input: &str) {
    call(pane, tool, &input.replace("LINE", UNTIL_DONE));
    assert_refused(pane, "background-work", "running");
    pane.env.write("project/done", "");
    sleep_after_its_turn(pane);
}

/// The end of background work starts a turn, which may come just as the stop is asked for.
fn sleep_after_its_turn(pane: &Pane) {
    pane.env.wait_until("it to sleep", || pane.env.hibernate(&["sleep", &pane.id]).code == Some(0));
    pane.wait_for_state(State::Asleep);
}

#[test]
fn a_background_shell_keeps_claude_awake_until_it_ends() {
    let env = TestEnv::installed(MANUAL);
    stays_awake_until_it_ends(
        &claude(&env),
        "Bash",
        r#"{"command":"LINE","run_in_background":true}"#,
    );
}

#[test]
fn a_monitor_keeps_claude_awake_until_it_ends() {
    let env = TestEnv::installed(MANUAL);
    let input = r#"{"command":"LINE","description":"watch","timeout_ms":300000}"#;
    stays_awake_until_it_ends(&claude(&env), "Monitor", input);
}

#[test]
fn a_background_terminal_keeps_codex_awake_until_it_ends() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("codex --no-daemon");
    stays_awake_until_it_ends(&pane, "exec_command", r#"{"cmd":"LINE","yield_time_ms":500}"#);
}

#[test]
fn a_command_keeps_an_agent_awake_that_shows_no_sign_of_it() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("opencode");
    stays_awake_until_it_ends(&pane, "Bash", r#"{"command":"LINE","run_in_background":true}"#);
}

#[test]
fn a_subagent_keeps_claude_awake_until_it_ends() {
    let env = TestEnv::installed(MANUAL);
    let pane = claude(&env);
    pane.submit(r#"CALL Agent {"description":"d","prompt":"HOLD","run_in_background":true}"#);
    env.wait_until("the subagent to start", || {
        env.model().turns().iter().any(|turn| turn.prompts == ["HOLD"])
    });
    assert_refused(&pane, "background-work", "subagent");
    env.model().release();
    sleep_after_its_turn(&pane);
}

#[test]
fn an_idle_mcp_server_does_not_keep_it_awake_but_a_busy_one_does() {
    let env = TestEnv::installed(MANUAL);
    let server = fs::read_to_string(env.path("mcp.sh")).unwrap();
    let worker = "cd ~; mkfifo go; (read line < go; while test -e go; do :; done) &\n";
    let server = env.write("mcp.sh", format!("{worker}{server}"));
    let pane = env.idle_agent(&format!("STAND_IN_MCP={} claude", server.display()));
    pane.wait_until_stoppable();
    let go = env.home().join("go");
    env.wait_until("the server to start", || go.exists());
    fs::write(&go, "\n").unwrap();
    assert!(env.hibernate(&["sleep", &pane.id]).exits(1).contains("is busy"));
    fs::remove_file(go).unwrap();
    pane.sleep();
}

fn its_idle_mcp_server_ends_with_it(start: &str, file: &str, add: impl Fn(String, &str) -> String) {
    let env = TestEnv::installed(MANUAL);
    let config = fs::read_to_string(env.path(file)).unwrap_or_default();
    env.write(file, add(config, env.path("mcp.sh").to_str().unwrap()));
    let pane = env.idle_agent(&format!("STAND_IN_MCP=1 {start}"));
    let grandchild = env.wait_for("the server's child", || {
        pane.job().tree().into_iter().find(|process| process.argv() == ["sleep", "7001"])
    });
    pane.sleep();
    assert!(!grandchild.is_alive());
}

#[test]
fn an_idle_mcp_server_does_not_keep_codex_awake() {
    its_idle_mcp_server_ends_with_it("codex --no-daemon", "h/.codex/config.toml", |config, _| {
        config
    });
}

#[test]
fn an_idle_mcp_server_does_not_keep_opencode_awake() {
    its_idle_mcp_server_ends_with_it(
        "opencode",
        "h/.config/opencode/opencode.json",
        |config, server| {
            let mcp =
                format!(r#"{{"mcp":{{"env":{{"type":"local","command":["sh","{server}"]}}}},"#);
            config.replacen('{', &mcp, 1)
        },
    );
}

/// The real one needs an account with Anthropic.
#[test]
fn remote_control_keeps_it_awake() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    command(&pane, "/remote-control");
    assert_refused(&pane, "background-work", "Remote Control");
    assert_refused(&env.idle_agent("claude --remote-control"), "background-work", "Remote Control");
}

#[test]
fn a_kind_of_work_that_the_person_waives_no_longer_keeps_it_awake() {
    let env = TestEnv::scripted(MANUAL);
    let [remote, limited] =
        ["claude --remote-control", "claude"].map(|start| env.idle_agent(start));
    limited.say("LIMIT");
    assert_refused(
        &remote,
        "background-work",
        r#"waive = ["remote-control"] under [agents.claude]"#,
    );
    env.configure(&manual("[agents.claude]\nwaive = ['remote-control']"));
    remote.sleep();
    assert_refused(&limited, "timer", "usage limit");
    limited.say("go on");
    limited.sleep();
}

#[test]
fn an_agent_that_listens_for_other_programs_stays_awake() {
    let env = TestEnv::scripted(MANUAL);
    assert_refused(&env.idle_agent("opencode --port=4096"), "background-work", "listens");
}

/// The files are as Claude Code 2.1.358 writes them.
#[test]
fn a_teammate_keeps_its_lead_awake_and_no_other() {
    let env = TestEnv::scripted(MANUAL);
    let [lead, alone] = [(); 2].map(|()| env.idle_agent("claude"));
    for (pane, members) in [(&lead, &["team-lead", "mate"][..]), (&alone, &["team-lead"])] {
        let session = pane.wait_until_stoppable().session_id.unwrap();
        let members: Vec<_> = members.iter().map(|name| json!({"name": name})).collect();
        let team = json!({"leadSessionId": session, "members": members});
        env.write(format!("h/.claude/teams/session-{session}/config.json"), team.to_string());
    }
    assert_refused(&lead, "background-work", "teammate");
    alone.sleep();
}

/// The files are as Claude Code 2.1.358 writes them.
#[test]
fn a_conversation_that_the_agents_view_has_moved_stays_awake() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    pane.wait_until_stoppable();
    let [file] = &files_under(&env.home().join(".claude/sessions"))[..] else { panic!() };
    let mut own: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    own["parkedJobId"] = json!("c545722d");
    env.write(file, own.to_string());
    assert_refused(&pane, "uncertain-session", "agents view");
}

#[test]
fn a_loop_wake_up_keeps_it_awake_even_where_a_cron_would_not() {
    let env = TestEnv::installed(&manual("[host]\nsleep_with_cron = true"));
    let pane = claude(&env);
    call(
        &pane,
        "ScheduleWakeup",
        r#"{"delaySeconds":3000,"reason":"r","prompt":"/loop x","noop":false}"#,
    );
    assert_refused(&pane, "timer", "/loop");
    call(&pane, "ScheduleWakeup", r#"{"stop":true}"#);
    pane.sleep();
}

#[test]
fn a_cron_keeps_it_awake_until_it_is_deleted() {
    let env = TestEnv::installed(MANUAL);
    let pane = claude(&env);
    call(&pane, "CronCreate", &far_cron(""));
    assert_refused(&pane, "timer", "sleep_with_cron");
    let texts =
        files_under(&env.home().join(".claude/projects")).into_iter().flat_map(fs::read_to_string);
    let rows: String = texts.collect();
    let mut rows = rows.lines().flat_map(serde_json::from_str::<hibernate_tests::Value>);
    let made = rows.find(|row| row["toolUseResult"]["nextFireAt"].is_number()).unwrap();
    call(&pane, "CronDelete", &format!(r#"{{"id":{}}}"#, made["toolUseResult"]["id"]));
    pane.sleep();
}

#[test]
fn a_cron_that_is_saved_in_the_project_keeps_it_awake() {
    let env = TestEnv::installed(MANUAL);
    let pane = claude(&env);
    call(&pane, "CronCreate", &far_cron(r#","durable":true"#));
    assert_refused(&pane, "timer", "cron");
}

#[test]
fn by_a_setting_it_sleeps_on_a_cron_and_is_woken_before_that_is_due() {
    let env = TestEnv::installed(&manual("[host]\nsleep_with_cron = true"));
    let pane = claude(&env);
    // It is woken a minute early. The real one counts in whole minutes, and is early on the half hour.
    let mut due = Timestamp::now() + SignedDuration::from_secs(90);
    let mut when = format!(r#""at":{}"#, due.as_millisecond());
    if env.is_live() {
        let minute = due.as_second() / 60 + 1;
        due = Timestamp::from_second((minute + i64::from(minute % 30 == 0)) * 60).unwrap();
        let local = TimeZone::system().to_datetime(due);
        when = format!(r#""cron":"{} {} * * *""#, local.minute(), local.hour());
    }
    call(&pane, "CronCreate", &format!(r#"{{{when},"prompt":"on time","recurring":false}}"#));
    pane.sleep();
    pane.wait_for_state(State::Awake);
    // The log dates the wake, so the check holds however slow this test is.
    let wake = env.events().into_iter().find(|entry| entry["event"] == "waking").unwrap();
    let woken: Timestamp = wake["time"].as_str().unwrap().parse().unwrap();
    assert!(due.duration_since(woken).as_secs() <= 60, "it was woken at {woken} for {due}");
    assert!(Timestamp::now() < due);
    assert_refused(&pane, "timer", "a cron is due");
    if env.is_live() {
        env.wait_until("the cron to fire", || {
            env.model().turns().last().is_some_and(|turn| {
                turn.prompts
                    .last()
                    .is_some_and(|last| last.contains("on time") && !last.contains("CALL"))
            })
        });
    }
}
