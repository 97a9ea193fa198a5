//! `install` and `uninstall`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use hibernate_tests::{HASTY, MANUAL, Options, Shell, State, TestEnv, json, skip};

const RESTORE_SETTING: &str = "resume_agents_on_restore = false";

fn persons_files(env: &TestEnv) -> [String; 2] {
    [env.herdr_config(), env.home().join(".bashrc")].map(|file| fs::read_to_string(file).unwrap())
}

fn is_linked(env: &TestEnv) -> bool {
    env.run("herdr", &["plugin", "list"]).exits(0).contains("herdr-hibernate")
}

#[test]
fn install_shows_its_edits_keeps_comments_and_starts_the_daemon() {
    let env = TestEnv::start(Options::default());
    let said = env.hibernate(&["install", "--yes"]).exits(0);
    for part in ["30", RESTORE_SETTING, ".bashrc", "attach"] {
        assert!(said.contains(part), "{part} is not in:\n{said}");
    }
    let [config, rc] = persons_files(&env);
    assert!(config.contains(RESTORE_SETTING) && config.contains("# The person's own comment."));
    assert!(rc.contains("attach"));
    assert!(is_linked(&env) && env.daemon().is_some());
}

#[test]
fn install_is_safe_to_repeat_and_uninstall_undoes_it_exactly() {
    let env = TestEnv::start(Options::default());
    let before = persons_files(&env);
    let env = env.with_plugin(MANUAL);
    let installed = persons_files(&env);
    env.hibernate(&["install", "--yes"]).exits(0);
    assert_eq!(persons_files(&env), installed);

    let daemon = env.daemon().unwrap();
    for _ in 0..2 {
        env.hibernate(&["uninstall", "--yes"]).exits(0);
        assert_eq!(persons_files(&env), before);
    }
    assert!(!is_linked(&env));
    env.wait_until("the daemon to exit", || !daemon.is_alive());
}

#[test]
fn uninstall_gives_back_the_persons_own_restore_setting() {
    for value in [true, false] {
        let env = TestEnv::start(Options::default());
        let [config, _] = persons_files(&env);
        let own = format!("{config}\n[session]\nresume_agents_on_restore = {value} # mine\n");
        env.write(env.herdr_config(), &own);
        let env = env.with_plugin(MANUAL);
        assert!(persons_files(&env)[0].contains(RESTORE_SETTING));
        env.hibernate(&["uninstall", "--yes"]).exits(0);
        assert_eq!(persons_files(&env)[0], own);
    }
}

#[test]
fn install_warns_that_herdrs_own_uninstall_does_not_revert_the_setting() {
    let env = TestEnv::start(Options::default());
    assert!(env.hibernate(&["install", "--yes"]).exits(0).contains("plugin uninstall"));
}

#[test]
fn without_consent_install_edits_nothing() {
    let env = TestEnv::start(Options::default());
    let before = persons_files(&env);
    env.hibernate(&["install"]);
    assert_eq!(persons_files(&env), before);

    let mut install = env.command("herdr-hibernate");
    install.arg("install");
    let (terminal, mut child) = env.terminal(install);
    env.wait_until("a question", || terminal.text().to_lowercase().contains("y/n"));
    terminal.send("n\r".repeat(8));
    env.wait_for("install to end", || child.try_wait().unwrap());
    assert_eq!(persons_files(&env), before);
}

#[test]
fn a_managed_config_and_its_link_are_left_alone() {
    let env = TestEnv::start(Options::default());
    let [config, _] = persons_files(&env);
    let managed = env.write("nix/store/config.toml", &config);
    fs::set_permissions(&managed, fs::Permissions::from_mode(0o444)).unwrap();
    fs::remove_file(env.herdr_config()).unwrap();
    symlink(&managed, env.herdr_config()).unwrap();

    assert!(env.hibernate(&["install", "--yes"]).exits(0).contains(RESTORE_SETTING));
    assert_eq!(fs::read_link(env.herdr_config()).unwrap(), managed);
    assert_eq!(fs::read_to_string(managed).unwrap(), config);
}

#[test]
fn a_linked_dotfile_is_edited_through_its_link() {
    let env = TestEnv::start(Options::default());
    let link = env.home().join(".bashrc");
    let dotfile = env.path("bashrc");
    fs::rename(&link, &dotfile).unwrap();
    symlink(&dotfile, &link).unwrap();
    env.hibernate(&["install", "--yes"]).exits(0);
    assert!(link.is_symlink() && fs::read_to_string(dotfile).unwrap().contains("attach"));
}

#[test]
fn the_function_hands_other_commands_to_herdr_and_keeps_its_completion_in_each_shell() {
    for (shell, completion) in [
        (Shell::Bash, "complete -W agent herdr"),
        (Shell::Zsh, "autoload -U compinit; compinit -u; _h() { compadd agent }; compdef _h herdr"),
        (Shell::Fish, "complete -c herdr -f -a agent"),
    ] {
        if shell.path().is_none() {
            skip(&format!("{shell:?} is not installed"));
            continue;
        }
        let env = TestEnv::start(Options { shell, ..Options::default() }).with_plugin(MANUAL);
        let pane = env.tab("shell");
        pane.enter("typeset -f herdr; type herdr; herdr --version");
        pane.wait_for_text("attach");
        pane.wait_for_text("herdr 0.");
        pane.enter(&format!("{completion}; echo $SHELL.ready"));
        pane.wait_for_text("sh.ready");
        pane.send("herdr ag\t");
        pane.wait_for_text("herdr agent");
    }
}

#[test]
fn it_installs_and_uninstalls_with_herdr_stopped() {
    let env = TestEnv::empty(Options::default());
    let before = persons_files(&env);
    let env = env.with_plugin(MANUAL);
    env.open();
    env.wait_for("the startup hook to start the daemon", || env.daemon());
    env.stop_herdr();
    env.hibernate(&["uninstall", "--yes"]).exits(0);
    assert_eq!(persons_files(&env), before);
    assert!(!is_linked(&env));
}

#[test]
fn without_herdr_install_says_so_and_names_the_demo() {
    let env = TestEnv::empty(Options::default());
    fs::remove_file(env.path("bin/herdr")).unwrap();
    let mut install = env.command("herdr-hibernate");
    let said = env.finish(install.args(["install", "--yes"]).env("PATH", env.path("bin"))).exits(1);
    assert!(said.contains("herdr") && said.contains("demo"), "{said}");
}

#[test]
fn uninstall_strands_no_sleeper() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.call("pane.rename", json!({"label": "mine"}));
    pane.sleep();
    env.hibernate(&["uninstall", "--yes"]).exits(0);
    pane.wait_for_composer();
    assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
    let info = pane.info();
    assert!(info["label"] == "mine" && info["display_agent"].is_null(), "{info}");
    env.wait_until("the daemon to be gone", || env.daemon().is_none());
}

#[test]
fn nothing_sleeps_by_itself_before_install() {
    let env = TestEnv::start(Options::default());
    env.configure(HASTY);
    env.borrow_compiled_guests();
    let pane = env.idle_agent("claude");
    pane.wait_for_state(State::Awake);
    env.assert_stays("it is awake", Duration::from_secs(5), || pane.state() == Some(State::Awake));
}

#[test]
fn herdrs_own_link_of_the_manifest_is_enough() {
    let env = TestEnv::start(Options::default());
    env.configure(HASTY);
    env.borrow_compiled_guests();
    // A checkout after its build step.
    for file in ["herdr-plugin.toml", "scripts/plugin"] {
        let contents = fs::read(hibernate_tests::programs::checkout().join(file)).unwrap();
        env.write(env.path("checkout").join(file), contents);
    }
    fs::create_dir_all(env.path("checkout/target/release")).unwrap();
    let built = env.path("checkout/target/release/herdr-hibernate");
    fs::rename(env.path("bin/herdr-hibernate"), built).unwrap();
    env.run("herdr", &["plugin", "link", &env.path("checkout").to_string_lossy()]).exits(0);

    let pane = env.idle_agent("claude");
    pane.wait_for_badge("💤");
    pane.show();
    pane.wait_for_composer();
    assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
}
