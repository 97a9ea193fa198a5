//! An agent never comes back outside its wrapper or its sandbox.

use std::fs;
use std::os::unix::fs::symlink;

use hibernate_tests::process::Process;
use hibernate_tests::{MANUAL, Need, Pane, TestEnv, programs, skip, skip_without};

use super::{assert_refused, cycle, manual, press_until, script};

const BWRAP: &str = "bwrap --dev-bind / / --tmpfs /mnt";

/// Whether this command, with `true` after it, works on this machine.
fn can_run(env: &TestEnv, wrapper: &str) -> bool {
    let works = env.run("sh", &["-c", &format!("{wrapper} true")]).code == Some(0);
    if !works {
        let need = if cfg!(target_os = "linux") { Need::Root } else { Need::Linux };
        skip_without(need, &format!("`{wrapper}` does not work here"));
    }
    works
}

fn innermost(pane: &Pane, program: &str) -> Process {
    let is_it = |process: &Process| process.stat().is_some_and(|stat| stat.name == program);
    pane.job().tree().into_iter().rfind(is_it).expect("the agent")
}

fn comes_back_inside(sandbox: &str, program: &str, flags: &str) {
    let env = TestEnv::installed(MANUAL);
    if !can_run(&env, sandbox) {
        return;
    }
    let pane = env.idle_agent(&format!("{sandbox} --setenv INSIDE yes {program} {flags}"));
    for _ in 0..2 {
        let earlier = pane.job().tree();
        let arguments = cycle(&pane);
        assert!(format!("bwrap {arguments}").starts_with(sandbox), "{arguments}");
        assert!(earlier.iter().all(|process| !process.is_alive()));
        let agent = innermost(&pane, program);
        assert_ne!(agent.namespace("mnt"), pane.shell().namespace("mnt"));
        assert_eq!(agent.environment()["INSIDE"], "yes");
    }
    pane.assert_remembers();
}

#[test]
fn claude_comes_back_inside_bwrap() {
    comes_back_inside(BWRAP, "claude", "--verbose");
}

#[test]
fn claude_comes_back_inside_bwrap_with_pids_of_its_own() {
    comes_back_inside(
        &format!("{BWRAP} --unshare-pid --proc /proc --die-with-parent"),
        "claude",
        "",
    );
}

#[test]
fn codex_comes_back_inside_bwrap() {
    comes_back_inside(BWRAP, "codex", "--no-daemon");
}

#[test]
fn opencode_comes_back_inside_bwrap() {
    comes_back_inside(BWRAP, "opencode", "");
}

#[test]
fn a_conversation_that_would_end_with_its_sandbox_keeps_it_awake() {
    let env = TestEnv::installed(MANUAL);
    if !can_run(&env, BWRAP) {
        return;
    }
    let lost = env.idle_agent(&format!("{BWRAP} --tmpfs ~/.claude claude"));
    assert_refused(&lost, "not-resumable", "stored only in its sandbox");

    fs::create_dir(env.home().join("boxed")).unwrap();
    let bound = env.sleeper(&format!("{BWRAP} --bind ~/boxed ~/.claude claude"));
    fs::remove_dir_all(env.home().join("boxed/projects")).unwrap();
    bound.wake();
    bound.assert_remembers();
}

#[test]
fn a_bwrap_that_was_handed_a_descriptor_is_not_replayed() {
    let env = TestEnv::installed(MANUAL);
    if can_run(&env, BWRAP) {
        let pane = env.idle_agent(&format!("{BWRAP} --file 9 /mnt/copy claude 9<~/.bashrc"));
        assert_refused(&pane, "not-resumable", r#""bwrap" = "#);
    }
}

/// A shell under another name stands in for firejail, which needs to be installed setuid.
#[test]
fn it_comes_back_inside_firejail() {
    let env = TestEnv::scripted(MANUAL);
    symlink(programs::installed("bash").unwrap(), env.path("bin/firejail")).unwrap();
    let jail = env.write("jail", "shift; JAILED=yes \"$@\"; exit");
    let pane = env
        .idle_agent(&format!("firejail {} --quiet claude --permission-mode plan", jail.display()));
    assert!(cycle(&pane).ends_with("jail --quiet claude --resume ID --permission-mode plan"));
    assert_eq!(innermost(&pane, "claude").environment()["JAILED"], "yes");
}

#[test]
fn it_comes_back_through_npx() {
    let env = TestEnv::installed(MANUAL);
    if env.run("sh", &["-c", "command -v npx"]).code != Some(0) {
        return skip("npx is not installed");
    }
    env.write("project/package.json", "{}");
    fs::create_dir_all(env.project().join("node_modules/.bin")).unwrap();
    symlink(env.path("bin/claude"), env.project().join("node_modules/.bin/claude")).unwrap();
    let offline = "npm_config_offline=true npm_config_update_notifier=false";
    let pane = env.idle_agent(&format!("{offline} npx -y claude --append-system-prompt 'a b'"));
    for _ in 0..2 {
        cycle(&pane);
        assert!(pane.job().argv()[0].starts_with("npm exec claude"));
        let agent = innermost(&pane, "claude");
        assert!(agent.argv().contains(&"a b".to_owned()));
        assert_eq!(agent.environment()["npm_config_yes"], "true");
    }
    pane.assert_remembers();
}

/// Does as the reason says: adds its line to the config, with `wrapper` for the command.
fn follow_advice(pane: &Pane, refusal: &str, wrapper: &str) {
    let advice = refusal.lines().find_map(|line| line.split_once("under [")).expect(refusal).1;
    let (table, line) = advice.split_once("], add ").expect(refusal);
    let line = &line[..=line.rfind('"').unwrap()];
    pane.env.configure(&manual(&format!("[{table}]\n{}", line.replace("YOUR-COMMAND", wrapper))));
}

#[test]
fn an_unknown_script_is_run_again_only_by_the_line_that_the_reason_gives() {
    let env =
        TestEnv::installed(&manual("[agents.claude]\ncommand = 'claude --resume {session_id}'"));
    script(&env, "my-wrapper", "echo ran >> ~/side-effects\nWRAPPED=yes claude \"$@\"\nexit");
    let pane = env.idle_agent("my-wrapper --effort low");
    let refusal = assert_refused(&pane, "not-resumable", "under my-wrapper");
    let runs = || fs::read_to_string(env.home().join("side-effects")).unwrap().lines().count();
    assert_eq!(runs(), 1);

    follow_advice(&pane, &refusal, "my-wrapper");
    let earlier = pane.job().tree();
    assert!(cycle(&pane).contains("my-wrapper --resume ID --effort low"));
    assert!(earlier.iter().all(|process| !process.is_alive()));
    assert_eq!((runs(), &*innermost(&pane, "claude").environment()["WRAPPED"]), (2, "yes"));
    pane.assert_remembers();
}

#[test]
fn a_script_that_ends_in_its_agent_needs_no_config_and_is_not_run_again() {
    let env = TestEnv::scripted(MANUAL);
    script(
        &env,
        "launch",
        "echo ran >> ~/side-effects\ncd sub\numask 077\nWRAPPED=yes claude \"$@\"",
    );
    let pane = env.idle_agent("launch --effort low; touch ~/went-on");
    for _ in 0..2 {
        assert!(cycle(&pane).starts_with("--resume ID --effort low"));
        assert_eq!(pane.job().environment()["WRAPPED"], "yes");
        assert_eq!(pane.job().directory(), Some(env.project().join("sub")));
    }
    assert_eq!(fs::read_to_string(env.home().join("side-effects")).unwrap(), "ran\n");
    assert!(!env.home().join("went-on").exists());
    pane.assert_remembers();
}

#[test]
fn a_script_with_a_clean_up_or_a_process_of_its_own_keeps_its_agent_awake() {
    let env = TestEnv::scripted(MANUAL);
    env.write("project/library", "trap 'rm -f lock' EXIT\n");
    for body in [
        "trap : EXIT\nclaude",
        ". ./library\nclaude",
        "sleep 900 &\nclaude",
        "(sleep 900 &)\nclaude",
    ] {
        script(&env, "launch", body);
        assert_refused(&env.idle_agent("launch"), "not-resumable", "under launch");
    }
}

fn a_sandbox_that_leaves_no_parent_is_noticed(sandbox: &str, confinement: &str) {
    let env = TestEnv::installed(MANUAL);
    if !can_run(&env, sandbox) {
        return;
    }
    let pane = env.idle_agent(&format!("{sandbox} claude"));
    let refusal = assert_refused(&pane, "not-resumable", confinement);
    follow_advice(&pane, &refusal, &format!("{sandbox} claude"));
    cycle(&pane);
    cycle(&pane);
    pane.assert_remembers();
    // With the line gone it is refused for the same reason, so it is confined as it was.
    env.configure(MANUAL);
    assert_refused(&pane, "not-resumable", confinement);
}

#[test]
fn no_new_privileges_is_noticed() {
    a_sandbox_that_leaves_no_parent_is_noticed("setpriv --no-new-privs", "no-new-privileges");
}

#[test]
fn a_namespace_is_noticed() {
    a_sandbox_that_leaves_no_parent_is_noticed(
        "unshare --map-current-user --mount",
        "mount namespace",
    );
}

#[test]
fn a_seccomp_filter_is_noticed() {
    // One instruction, which allows every call.
    let filter = "import ctypes as c, os, sys; libc = c.CDLL(None); allow = c.c_uint64(0x7fff0000 << 32 | 6); \
        libc.prctl(38, 1, 0, 0, 0); assert not libc.prctl(22, 2, (c.c_uint64 * 2)(1, c.addressof(allow)), 0, 0); \
        os.execvp(sys.argv[1], sys.argv[1:])";
    let env = TestEnv::installed(MANUAL);
    script(&env, "filtered", &format!("exec python3 -c '{filter}' \"$@\""));
    if can_run(&env, "filtered") {
        assert_refused(&env.idle_agent("filtered claude"), "not-resumable", "seccomp");
    }
}

#[test]
fn a_sandbox_around_an_inner_shell_is_noticed() {
    let env = TestEnv::scripted(MANUAL);
    if !can_run(&env, "setpriv --no-new-privs") {
        return;
    }
    let pane = env.tab("agent");
    pane.enter("PS1= setpriv --no-new-privs bash");
    pane.job();
    pane.start("claude");
    pane.say("first turn");
    assert_refused(&pane, "not-resumable", "no-new-privileges");
}

#[test]
fn the_resume_command_in_its_environment_is_used_at_every_wake() {
    let env = TestEnv::installed(MANUAL);
    script(&env, "wrapper", "printf '%s\\n' \"$@\" > ~/arguments\nclaude \"$@\"\nexit");
    let pane = env.idle_agent("HERDR_RESUME_COMMAND='wrapper --resume {session_id}' wrapper");
    for _ in 0..2 {
        assert!(cycle(&pane).ends_with("wrapper --resume ID"));
        assert_eq!(fs::read_to_string(env.home().join("arguments")).unwrap().lines().count(), 2);
    }
    pane.assert_remembers();
}

#[test]
fn an_id_is_never_shell_text() {
    let env = TestEnv::scripted(MANUAL);
    let id = "a b;touch pwned;$(touch pwned)";
    let start = format!("claude --session-id '{id}'");
    let pane =
        env.idle_agent(&format!("HERDR_RESUME_COMMAND='claude --resume {{session_id}}' {start}"));
    cycle(&pane);
    assert_eq!(pane.job().argv(), ["claude", "--resume", id]);
    assert!(!env.project().join("pwned").exists());

    let pane = env.idle_agent(r#"HERDR_RESUME_COMMAND='sh -c "claude -r {session_id}"' claude"#);
    assert_refused(&pane, "not-resumable", "must be a word of its own");
}

#[test]
fn a_fixed_command_may_not_undo_a_change_of_mode() {
    let env = TestEnv::scripted(MANUAL);
    let start = "claude --dangerously-skip-permissions";
    let pane = env.idle_agent(&format!("HERDR_RESUME_COMMAND='{start} -r {{session_id}}' {start}"));
    pane.wait_until_stoppable();
    press_until(&pane, "\x1b[Z", "plan mode on");
    assert_refused(&pane, "not-resumable", "its permission mode was changed");
}

#[test]
fn an_agent_that_herdr_restarts_outside_an_unknown_wrapper_is_flagged() {
    let env = TestEnv::installed(MANUAL);
    let config = fs::read_to_string(env.herdr_config()).unwrap();
    env.write(env.herdr_config(), config.replace("on_restore = false", "on_restore = true"));
    script(&env, "my-wrapper", "claude \"$@\"\nexit");
    let pane = env.idle_agent("my-wrapper");
    assert_refused(&pane, "not-resumable", "under my-wrapper");
    env.restart_herdr();
    pane.wait_for_badge("restarted bare");
}
