//! `doctor` finds each kind of damage, and the fix that it prints mends it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown, symlink};

use hibernate_tests::{MANUAL, Need, Options, TestEnv, skip_without};

use crate::guests::built;

/// The fix for the finding that has `words` in it.
fn fix_for(env: &TestEnv, words: &str) -> Option<String> {
    let said = env.hibernate(&["doctor"]).stdout;
    let lines: Vec<_> = said.lines().collect();
    let mut pairs = lines.windows(2).filter(|pair| pair[0].contains(words));
    pairs.find_map(|pair| Some(pair[1].trim().strip_prefix("fix: ")?.to_owned()))
}

/// Runs the fix's command in a shell, with an editor that writes a good config.
#[track_caller]
fn follow(env: &TestEnv, words: &str) -> String {
    let fix = env.wait_for(&format!("doctor to find {words:?}"), || fix_for(env, words));
    let command = fix.split('`').nth(1).unwrap_or_else(|| panic!("no command in {fix:?}"));
    let editor = format!("cp {}", env.write("good.toml", MANUAL).display());
    let mut shell = env.command("sh");
    env.finish(shell.args(["-c", &format!("yes | {command}")]).env("EDITOR", editor)).exits(0);
    env.wait_until(&format!("`{command}` to mend it"), || fix_for(env, words).is_none());
    command.to_owned()
}

#[test]
fn it_passes_after_install_and_names_each_check() {
    let env = TestEnv::installed(MANUAL);
    let said = env.hibernate(&["doctor"]).exits(0);
    for check in "herdr socket daemon integrations config rules restore shell key state".split(' ')
    {
        assert!(said.contains(&format!(" {check}: ")), "{check} is not in:\n{said}");
    }
    // Real herdr has integrations for more of the stand-ins than a scenario installs.
    let mut fixes = said.lines().filter(|line| line.contains("fix:"));
    assert!(fixes.all(|fix| env.is_real_herdr() && fix.contains("integration install")), "{said}");
}

#[test]
fn install_mends_what_it_is_named_for() {
    let env = TestEnv::start(Options::default());
    env.configure(MANUAL);
    env.borrow_compiled_guests();
    follow(&env, "it is not registered");
    for words in ["resume_agents_on_restore is on", "none opens the hibernation menu"] {
        env.write(env.herdr_config(), "");
        follow(&env, words);
    }
    let released = "alias herdr='herdr-hibernate attach' # added by herdr-hibernate\n";
    for (script, words) in
        [("", "the right-click rows need"), (released, "breaks herdr's completion")]
    {
        env.write("h/.bashrc", script);
        follow(&env, words);
    }
}

#[test]
fn each_fix_for_the_config_works() {
    let env = TestEnv::scripted(MANUAL);
    env.write(env.config_dir().join("junk.wasm"), "junk");
    for (config, words, command) in [
        ("[host]\nsurveys = '1s'", "surveys", "config edit"),
        ("[limits]\nmemory = '1KB'\n[rules.keep-awake]", "`memory` under", "config edit"),
        ("[agents.nobody]", "names no agent", "config edit"),
        ("[policy.settings]\nidle = 5", "has no unit", "config edit"),
        ("[rules.bang]\nuse = '~/Downloads/bang.wasm'", "bang.wasm", "rule remove bang"),
        ("[rules.'a b']\nuse = 'junk.wasm'", "cannot name", "rule remove 'a b'"),
        (
            "[policy]\nuse = 'junk.wasm'\nsettings.own = 1",
            "not WebAssembly",
            "policy use default --clear-settings",
        ),
    ] {
        env.configure(config);
        assert_eq!(follow(&env, words), format!("herdr-hibernate {command}"));
        env.hibernate(&["doctor"]).exits(0);
    }
}

#[test]
fn each_fix_for_a_running_guest_works() {
    let faulty = built!("faulty-rule.wasm");
    let env = TestEnv::scripted(MANUAL);
    env.idle_agent("claude");
    env.hibernate(&["rule", "add", &faulty, "--set", "always=true"]).exits(0);
    follow(&env, "kept faulting");
    env.hibernate(&["rule", "add", "screen-rule"]).exits(0);
    follow(&env, "asks to read screens");
}

#[test]
fn each_fix_for_herdr_works() {
    let env = TestEnv::installed(MANUAL);
    fs::remove_dir_all(env.home().join(".claude/hooks")).unwrap();
    follow(&env, "the one for claude is not installed");
    env.hibernate(&["pause"]).exits(0);
    follow(&env, "it is paused");
    env.run("herdr", &["plugin", "disable", "herdr-hibernate"]).exits(0);
    follow(&env, "it is disabled");

    let manifest = "id = 'agent-hibernation'\nname = 'Agent hibernation'\n\
        version = '1.0.0'\nmin_herdr_version = '0.8.0'\nplatforms = ['linux', 'macos']\n";
    let folder = env.write("rival/herdr-plugin.toml", manifest).with_file_name("");
    env.run("herdr", &["plugin", "link", &folder.to_string_lossy()]).exits(0);
    follow(&env, "may stop the same agents");
}

#[test]
fn each_fix_for_the_state_folder_works() {
    let env = TestEnv::scripted(MANUAL);
    env.write(env.session_dir().join("records/zz000001/record.json"), "{");
    env.kill_daemon();
    follow(&env, "is damaged");

    // With herdr running, a new daemon would mend these by itself.
    env.stop_herdr();
    let set_mode =
        || fs::set_permissions(env.state_dir(), fs::Permissions::from_mode(0o755)).unwrap();
    set_mode();
    let fix = fix_for(&env, "must be private").unwrap();
    set_mode();
    env.run("sh", &["-c", fix.split('`').nth(1).unwrap()]).exits(0);
    assert_eq!(fix_for(&env, "must be private"), None);
    match chown(env.session_dir(), Some(12345), None) {
        Ok(()) => drop(follow(&env, "default belongs to another user")),
        Err(_) => skip_without(Need::Root, "a folder of another user"),
    }
}

#[test]
fn each_fix_that_is_no_command_works() {
    let env = TestEnv::scripted(MANUAL);
    let check = |words: &str, fix: &str, act: &dyn Fn()| {
        assert!(fix_for(&env, words).is_some_and(|said| said.starts_with(fix)), "{words}");
        act();
        assert_eq!(fix_for(&env, words), None);
    };
    let profile = env.write(env.config_dir().join("agents/claude.toml"), "programs = 1");
    check("claude.toml", "correct that file, or delete it", &|| fs::remove_file(&profile).unwrap());
    let link = env.config_dir().join("config.toml");
    fs::remove_file(&link).and_then(|()| symlink("gone", &link)).unwrap();
    assert!(env.hibernate(&["config", "edit"]).exits(1).contains("cannot read"));
    check("a link to gone", "correct that file, or delete it", &|| fs::remove_file(&link).unwrap());
    env.stop_herdr();
    check("herdr.sock", "start herdr", &|| env.start_herdr());
}
