//! The directory, the flags and the profile that an agent was started with.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use hibernate_tests::{MANUAL, Options, Shell, State, TestEnv, skip};

use super::{assert_refused, cycle, files_under, manual, times_sent};

#[test]
fn it_comes_back_in_its_directory_with_its_variables_and_flags() {
    let env = TestEnv::installed(MANUAL);
    let flags = "--dangerously-skip-permissions --effort low";
    let pane = env.idle_agent(&format!("cd sub; IS_SANDBOX=1 FOO=bar claude {flags}"));
    for _ in 0..2 {
        assert_eq!(cycle(&pane), format!("--resume ID {flags}"));
        assert_eq!(pane.job().directory().unwrap(), env.project().join("sub"));
        assert_eq!(pane.job().environment()["FOO"], "bar");
    }
    pane.wait_for_text("bypass permissions on");
    pane.assert_remembers();
}

#[test]
fn it_comes_back_in_its_own_profile() {
    let env = TestEnv::installed(MANUAL);
    let settings = fs::read(env.home().join(".claude.json")).unwrap_or_default();
    env.write("h/.claude-work/.claude.json", settings);
    let pane = env.idle_agent("CLAUDE_CONFIG_DIR=~/.claude-work claude");
    pane.sleep();
    let work = env.home().join(".claude-work");
    assert!(!files_under(&work.join("projects")).is_empty());
    fs::remove_dir_all(work.join("projects")).unwrap();
    pane.wake();
    assert_eq!(pane.job().environment()["CLAUDE_CONFIG_DIR"], work.to_str().unwrap());
    pane.assert_remembers();
}

fn a_first_prompt_is_not_sent_again(command: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.tab("agent");
    pane.start(command);
    pane.wait_for_text("REPLY-1");
    assert!(!cycle(&pane).contains("first turn"));
    pane.assert_remembers();
    assert_eq!(times_sent(&env, "first turn"), 1);
}

#[test]
fn claudes_first_prompt_is_not_sent_again() {
    a_first_prompt_is_not_sent_again("claude 'first turn' --verbose");
}

#[test]
fn codexs_first_prompt_is_not_sent_again() {
    a_first_prompt_is_not_sent_again("codex --no-daemon 'first turn'");
}

#[test]
fn opencodes_first_prompt_is_not_sent_again() {
    a_first_prompt_is_not_sent_again("opencode --prompt 'first turn'");
}

#[test]
fn one_session_selector_is_left_whichever_it_was_started_with() {
    let env = TestEnv::installed(MANUAL);
    let id = "0b7acb63-8f9d-46f0-8c3a-1d5e6f708192";
    let mode = "--permission-mode plan";
    let pane = env.idle_agent(&format!("claude --session-id {id} {mode}"));
    assert_eq!(cycle(&pane), format!("--resume ID {mode}"));

    pane.quit();
    pane.wait_for_prompt();
    pane.start(&format!("clear; claude --continue {mode}"));
    assert_eq!(cycle(&pane), format!("--resume ID {mode}"));

    // Now its arguments name a conversation that it has left.
    super::command(&pane, "/clear");
    env.wait_until("the screen to clear", || !pane.screen().contains("REPLY-1"));
    pane.say("another conversation");
    assert_eq!(cycle(&pane), format!("--resume ID {mode}"));
    assert!(!pane.job().argv().contains(&id.to_owned()));
    assert!(pane.say("go on").prompts.iter().any(|prompt| prompt == "another conversation"));
}

#[test]
fn opencode_comes_back_in_the_directory_that_it_was_given() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("opencode sub");
    cycle(&pane);
    assert_eq!(pane.job().directory().unwrap(), env.project().join("sub"));
    pane.assert_remembers();
}

#[test]
fn opencode_is_not_resumed_in_a_conversation_that_it_has_left() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("opencode");
    pane.wait_until_stoppable();
    super::command(&pane, "/new");
    assert_eq!(pane.sleep().session_id, None);
    pane.wake();
    pane.say("another conversation");
    cycle(&pane);
    assert_eq!(pane.say("go on").prompts, ["another conversation", "go on"]);
}

#[test]
fn config_adds_resume_arguments_once() {
    let env =
        TestEnv::installed(&manual("[agents.claude]\nargs = ['--verbose', '--effort', 'low']"));
    let pane = env.idle_agent("claude --effort high --permission-mode plan");
    for _ in 0..2 {
        assert_eq!(cycle(&pane), "--resume ID --permission-mode plan --verbose --effort low");
    }
}

#[test]
fn config_replaces_the_command() {
    let command = "[agents.claude]\ncommand = 'env VIA=config claude -r {session_id} --verbose'";
    let env = TestEnv::installed(&manual(command));
    let pane = env.idle_agent("claude");
    assert_eq!(cycle(&pane), "-r ID --verbose");
    assert_eq!(pane.job().environment()["VIA"], "config");
    pane.assert_remembers();
}

#[test]
fn a_flag_that_may_take_a_value_is_not_guessed_at() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.agent("claude --brand-new 'first turn'");
    assert_refused(&pane, "not-resumable", r#"flags = ["--brand-new"]"#);
    env.configure(&manual("[agents.claude]\nflags = ['--brand-new']"));
    assert!(cycle(&pane).starts_with("--resume ID --brand-new --permission-mode"));
}

fn odd_bytes_survive_in(shell: Shell) {
    if shell.path().is_none() {
        return skip("the shell is not installed");
    }
    let options = Options { shell, stand_in_agents: true, ..Options::default() };
    let env = TestEnv::start(options).with_plugin(MANUAL);
    let odd = b"a b'c\"d$e\nf\xff";
    let folder = env.project().join(OsStr::from_bytes(odd));
    fs::create_dir(&folder).unwrap();
    env.write("odd", odd);
    let start =
        r#"odd=$(cat ../odd); cd "$odd"; ODD=$odd exec claude --append-system-prompt "$odd""#;
    super::script(&env, "start", start);
    let pane = env.idle_agent("start");
    cycle(&pane);

    let holds = |bytes: Vec<u8>, before: &[u8]| {
        let wanted = [before, odd, b"\0"].concat();
        bytes.windows(wanted.len()).any(|window| window == wanted)
    };
    assert!(holds(pane.job().raw_argv(), b"--append-system-prompt\0"));
    assert!(holds(pane.job().raw_environment(), b"ODD="));
    assert_eq!(pane.job().directory().unwrap(), folder);
}

#[test]
fn odd_bytes_survive_in_bash() {
    odd_bytes_survive_in(Shell::Bash);
}

#[test]
fn odd_bytes_survive_in_zsh() {
    odd_bytes_survive_in(Shell::Zsh);
}

#[test]
fn odd_bytes_survive_in_fish() {
    odd_bytes_survive_in(Shell::Fish);
}

#[test]
fn odd_bytes_survive_in_dash() {
    odd_bytes_survive_in(Shell::Dash);
}

#[test]
fn a_directory_that_is_gone_is_named_and_nothing_starts() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("cd sub; claude");
    let folder = env.project().join("sub");
    fs::remove_dir_all(&folder).unwrap();
    assert!(env.hibernate(&["wake", &pane.id]).exits(1).contains("directory is gone"));
    pane.wait_for_text(&format!("its directory is gone: {}", folder.display()));
    assert_eq!((env.agents(), pane.state()), (vec![], Some(State::Asleep)));

    fs::create_dir(&folder).unwrap();
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn a_file_that_an_argument_names_must_be_there() {
    let env = TestEnv::installed(MANUAL);
    let file = env.write("project/temporary.json", "{}");
    let pane = env.idle_agent("claude --settings temporary.json");
    fs::remove_file(&file).unwrap();
    assert_refused(&pane, "not-resumable", "what its --settings names is gone");
    env.write(file, "{}");
    assert!(cycle(&pane).contains("--settings temporary.json"));
}

/// As with fnm, where each shell gets a link of its own in a folder that a reboot empties.
#[test]
fn a_program_whose_folder_has_gone_is_found_as_the_new_shell_would() {
    let env = TestEnv::installed(MANUAL);
    let [installed, links] = ["installed", "links"].map(|name| env.path(name));
    [&installed, &links].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    fs::rename(env.path("bin/claude"), installed.join("claude")).unwrap();
    let installed = installed.display();
    let own = format!("{}/$$", links.display());
    let start_up = fs::read_to_string(env.path("h/.bashrc")).unwrap();
    env.write("h/.bashrc", format!("{start_up}ln -s {installed} {own}\nPATH={own}:$PATH\n"));
    let pane = env.sleeper("claude");
    env.wait_until_herdr_saved();
    env.stop_herdr();
    fs::read_dir(&links).unwrap().for_each(|link| fs::remove_file(link.unwrap().path()).unwrap());
    env.start_herdr();
    pane.wait_for_sleeper();
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn an_agent_with_no_shell_behind_it_or_in_a_pipeline_stays_awake() {
    let env = TestEnv::scripted(MANUAL);
    assert_refused(&env.idle_agent("exec claude"), "not-resumable", "no shell would be left");
    let piped = env.tab("piped");
    piped.enter("claude 'first turn' | cat");
    assert_refused(&piped, "not-resumable", "pipeline");
}
