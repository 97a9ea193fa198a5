//! What an agent holds outside its conversation comes back, is named, or keeps it awake.

use std::fs;

use hibernate_tests::{MANUAL, Pane, State, TestEnv, Value, json};

#[track_caller]
fn command(pane: &Pane, line: &str) {
    pane.paste(line);
    pane.wait_for_text(line);
    pane.press("enter");
    pane.env.wait_until("the command to be taken", || !pane.screen().contains(line));
}

#[track_caller]
fn assert_stays_awake(pane: &Pane, why: &str) {
    pane.wait_for_status(why, |status| status.reasons.iter().any(|reason| reason.contains(why)));
    assert!(pane.env.hibernate(&["sleep", "--force", &pane.id]).exits(1).contains(why));
}

#[test]
fn a_rewind_keeps_it_awake_until_its_next_turn() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    pane.say("a wrong idea");
    command(&pane, "/rewind");
    assert_stays_awake(&pane, "gone back in its conversation");
    pane.say("a better idea");
    pane.sleep();
}

#[test]
fn what_is_harmless_to_lose_is_named_in_the_pane_and_in_status() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    command(&pane, "/btw");
    assert!(pane.sleep().reasons.concat().contains("/btw will not come back"));
    pane.wait_for_text("Will not come back: the side questions of /btw");
    pane.wake();
    pane.wait_for_text("Did not come back: the side questions of /btw");
    assert!(pane.status().unwrap().reasons.concat().contains("/btw did not come back"));
    assert!(pane.sleep().reasons.is_empty());
}

fn switch_off(env: &TestEnv, servers: &[&str]) {
    let project = env.project().display().to_string();
    let config = json!({"projects": {project: {"disabledMcpServers": servers}}});
    env.write("h/.claude.json", config.to_string());
}

#[test]
fn a_default_that_was_saved_during_its_sleep_is_overruled_or_named() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    pane.sleep();
    pane.wake();
    assert!(!pane.job().argv().contains(&"--effort".into()));
    pane.sleep();
    env.write("h/.claude/settings.json", r#"{"effortLevel": "low"}"#);
    switch_off(&env, &["tracker"]);
    pane.wake();
    assert!(pane.job().argv().join(" ").ends_with("--effort medium"));
    pane.wait_for_text("Did not come back: its choice of MCP servers");
    assert!(
        pane.status()
            .unwrap()
            .reasons
            .contains(&"its choice of MCP servers did not come back".into())
    );
    assert!(pane.sleep().reasons.is_empty());
}

#[test]
fn a_wider_default_keeps_it_awake_past_a_new_daemon_and_a_sleeper_asks() {
    let env = TestEnv::scripted(MANUAL);
    switch_off(&env, &["database"]);
    let awake = env.idle_agent("claude");
    let asleep = env.idle_agent("claude");
    asleep.sleep();
    switch_off(&env, &[]);
    assert_stays_awake(&awake, "a wider default");
    env.kill_daemon();
    assert_stays_awake(&awake, "a wider default");
    assert!(env.hibernate(&["wake", &asleep.id]).exits(1).contains("A wider default"));
    switch_off(&env, &["database"]);
    awake.sleep();
    asleep.wake();
}

#[test]
fn an_unknown_command_keeps_it_awake_past_turns_and_a_new_daemon() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    command(&pane, "/novelty");
    assert_stays_awake(&pane, "does not know");
    pane.say("second turn");
    assert_stays_awake(&pane, "does not know");
    env.kill_daemon();
    assert_stays_awake(&pane, "does not know");
}

#[test]
fn a_skill_is_an_ordinary_turn_unless_it_has_hooks() {
    let env = TestEnv::scripted(MANUAL);
    env.write("h/.claude/skills/plain/SKILL.md", "---\nname: plain\n---\nhooks: in the text\n");
    env.write("h/.claude/skills/guard/SKILL.md", "---\r\nhooks:\r\n  PreToolUse: []\r\n---\r\n");
    let pane = env.idle_agent("claude");
    command(&pane, "/plain");
    pane.sleep();
    pane.wake();
    command(&pane, "/guard");
    assert_stays_awake(&pane, "the hooks of a skill");
}

#[test]
fn a_turn_that_was_not_written_keeps_it_awake() {
    let env = TestEnv::scripted(MANUAL);
    let first = env.idle_agent("claude");
    let session = first.wait_until_stoppable().session_id.unwrap();
    first.quit();
    let pane = env.agent(&format!("CLAUDE_CODE_SKIP_PROMPT_HISTORY=1 claude --resume {session}"));
    pane.say("unsaved words");
    assert_stays_awake(&pane, "does not write its transcript");
}

#[test]
fn a_sleep_runs_no_hook_that_was_meant_for_the_end() {
    let env = TestEnv::installed(MANUAL);
    let hook = json!({"hooks": [{"type": "command", "command": "touch $HOME/ended"}]});
    let file = env.home().join(".claude/settings.json");
    let mut settings: Value = fs::read_to_string(&file).map_or(json!({}), |it| it.parse().unwrap());
    settings["hooks"]["SessionEnd"] = json!([hook]);
    env.write(file, settings.to_string());
    let panes = ["claude", "command claude"].map(|command| env.sleeper(command));
    for pane in &panes {
        pane.wake();
        pane.assert_remembers();
    }
    assert!(!env.home().join("ended").exists());
    panes[0].quit();
    env.wait_until("a real end to run it", || env.home().join("ended").exists());
}

#[test]
fn claude_code_keeps_its_name_and_stays_reachable_after_a_message() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let name = || {
        let file = env.home().join(format!(".claude/sessions/{}.json", pane.job().pid));
        fs::read_to_string(file).unwrap().parse::<Value>().unwrap()["name"].take()
    };
    let before = name();
    pane.sleep();
    pane.wake();
    assert_eq!(name(), before);
    pane.say(r#"CALL SendMessage {"to": "worker"}"#);
    pane.wait_for_reason("background-work");
}

#[test]
fn a_long_conversation_waits_for_its_compaction_unless_the_person_asks() {
    let env = TestEnv::scripted(MANUAL);
    let short = env.idle_agent("claude");
    let long = env.idle_agent("STAND_IN_TOKENS=250000 claude");
    assert_eq!(short.wait_until_stoppable().reason_codes, [""; 0]);
    long.wait_for_reason("compacting");
    long.sleep();
}

#[test]
fn an_agent_with_a_timer_is_started_again_after_a_restart() {
    let env = TestEnv::scripted(MANUAL);
    let waiting = env.idle_agent("claude");
    let idle = env.idle_agent("claude");
    waiting.say(r#"CALL CronCreate {"cron": "* * * * *"}"#);
    waiting.wait_for_reason("timer");
    idle.wait_until_stoppable();
    env.restart_herdr();
    waiting.wait_for_composer();
    assert!(idle.wait_for_state(State::Asleep).memory_bytes > 0, "it counts for nothing");
}

#[test]
fn redirected_errors_come_back_and_a_pipe_keeps_it_awake() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude 2>errors.log");
    assert_stays_awake(&env.idle_agent("claude 2> >(cat >/dev/null)"), "go to a pipe");
    pane.wait_until_stoppable();
    env.restart_herdr();
    pane.wait_for_sleeper();
    pane.wake();
    let files = hibernate_process::ProcessId::of(pane.job().pid).unwrap().open_files().unwrap();
    assert!(files[&2].ends_with("errors.log"), "{files:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn its_processors_come_back() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("taskset -c 0 claude");
    pane.wake();
    let status = fs::read_to_string(format!("/proc/{}/status", pane.job().pid)).unwrap();
    assert!(status.contains("Cpus_allowed_list:\t0\n"), "{status}");
}

#[test]
fn a_secret_that_is_on_disk_already_is_taken_off_and_still_reaches_the_agent() {
    let env = TestEnv::scripted(&format!("{MANUAL}[resume]\nsave_env = [\"DB_PSW\"]\n"));
    let pane = env.sleeper("DB_PSW=hunter2 command claude");
    let file = pane.record_dir().join("record.json");
    let is_on_disk = || fs::read_to_string(&file).unwrap().contains("hunter2");
    assert!(is_on_disk());
    env.configure(MANUAL);
    env.kill_daemon();
    env.status();
    env.wait_until("the record to be scrubbed", || !is_on_disk());
    pane.wake();
    assert_eq!(pane.job().environment()["DB_PSW"], "hunter2");
}
