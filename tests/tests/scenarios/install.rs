//! `install`, `uninstall` and `doctor`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::Duration;

use hibernate_tests::{Bed, HASTY, MANUAL, Options, Shell, State, json, skip};

const RESTORE_SETTING: &str = "resume_agents_on_restore = false";

fn persons_files(bed: &Bed) -> [String; 2] {
    [bed.herdr_config(), bed.home().join(".bashrc")].map(|file| fs::read_to_string(file).unwrap())
}

fn is_linked(bed: &Bed) -> bool {
    bed.run("herdr", &["plugin", "list"]).exits(0).contains("herdr-hibernate")
}

#[test]
fn install_shows_its_edits_keeps_comments_and_starts_the_daemon() {
    let bed = Bed::start(Options::default());
    let said = bed.hibernate(&["install", "--yes"]).exits(0);
    for part in ["30", RESTORE_SETTING, ".bashrc", "attach"] {
        assert!(said.contains(part), "{part} is not in:\n{said}");
    }
    let [config, rc] = persons_files(&bed);
    assert!(config.contains(RESTORE_SETTING) && config.contains("# The person's own comment."));
    assert!(rc.contains("attach"));
    assert!(is_linked(&bed) && bed.daemon().is_some());
}

#[test]
fn install_is_safe_to_repeat_and_uninstall_undoes_it_exactly() {
    let bed = Bed::start(Options::default());
    let before = persons_files(&bed);
    let bed = bed.with_plugin(MANUAL);
    let installed = persons_files(&bed);
    bed.hibernate(&["install", "--yes"]).exits(0);
    assert_eq!(persons_files(&bed), installed);

    let daemon = bed.daemon().unwrap();
    for _ in 0..2 {
        bed.hibernate(&["uninstall", "--yes"]).exits(0);
        assert_eq!(persons_files(&bed), before);
    }
    assert!(!is_linked(&bed));
    bed.wait_until("the daemon to exit", || !daemon.is_alive());
}

#[test]
fn uninstall_gives_back_the_persons_own_restore_setting() {
    for value in [true, false] {
        let bed = Bed::start(Options::default());
        let [config, _] = persons_files(&bed);
        let own = format!("{config}\n[session]\nresume_agents_on_restore = {value} # mine\n");
        bed.write(bed.herdr_config(), &own);
        let bed = bed.with_plugin(MANUAL);
        assert!(persons_files(&bed)[0].contains(RESTORE_SETTING));
        bed.hibernate(&["uninstall", "--yes"]).exits(0);
        assert_eq!(persons_files(&bed)[0], own);
    }
}

#[test]
fn install_warns_that_herdrs_own_uninstall_does_not_revert_the_setting() {
    let bed = Bed::start(Options::default());
    assert!(bed.hibernate(&["install", "--yes"]).exits(0).contains("plugin uninstall"));
}

#[test]
fn without_consent_install_edits_nothing() {
    let bed = Bed::start(Options::default());
    let before = persons_files(&bed);
    bed.hibernate(&["install"]);
    assert_eq!(persons_files(&bed), before);

    let mut install = bed.command("herdr-hibernate");
    install.arg("install");
    let (terminal, mut child) = bed.terminal(install);
    bed.wait_until("a question", || terminal.text().to_lowercase().contains("y/n"));
    terminal.send("n\r".repeat(8));
    bed.wait_for("install to end", || child.try_wait().unwrap());
    assert_eq!(persons_files(&bed), before);
}

#[test]
fn a_managed_config_and_its_link_are_left_alone() {
    let bed = Bed::start(Options::default());
    let [config, _] = persons_files(&bed);
    let managed = bed.write("nix/store/config.toml", &config);
    fs::set_permissions(&managed, fs::Permissions::from_mode(0o444)).unwrap();
    fs::remove_file(bed.herdr_config()).unwrap();
    symlink(&managed, bed.herdr_config()).unwrap();

    assert!(bed.hibernate(&["install", "--yes"]).exits(0).contains(RESTORE_SETTING));
    assert_eq!(fs::read_link(bed.herdr_config()).unwrap(), managed);
    assert_eq!(fs::read_to_string(managed).unwrap(), config);
}

#[test]
fn a_linked_dotfile_is_edited_through_its_link() {
    let bed = Bed::start(Options::default());
    let (link, dotfile) = (bed.home().join(".bashrc"), bed.path("bashrc"));
    fs::rename(&link, &dotfile).unwrap();
    symlink(&dotfile, &link).unwrap();
    bed.hibernate(&["install", "--yes"]).exits(0);
    assert!(link.is_symlink() && fs::read_to_string(dotfile).unwrap().contains("attach"));
}

#[test]
fn the_alias_hands_other_commands_to_herdr_in_each_shell() {
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        if shell.path().is_none() {
            skip(&format!("{shell:?} is not installed"));
            continue;
        }
        let bed = Bed::start(Options { shell, ..Options::default() }).with_plugin(MANUAL);
        let pane = bed.tab("shell");
        pane.enter("type herdr; herdr --version");
        pane.wait_for_text("attach");
        pane.wait_for_text("herdr 0.");
    }
}

#[test]
fn it_installs_and_uninstalls_with_herdr_stopped() {
    let bed = Bed::empty(Options::default());
    let before = persons_files(&bed);
    let bed = bed.with_plugin(MANUAL);
    bed.open();
    bed.wait_for("the startup hook to start the daemon", || bed.daemon());
    bed.stop_herdr();
    bed.hibernate(&["uninstall", "--yes"]).exits(0);
    assert_eq!(persons_files(&bed), before);
    assert!(!is_linked(&bed));
}

#[test]
fn without_herdr_install_says_so_and_names_the_demo() {
    let bed = Bed::empty(Options::default());
    fs::remove_file(bed.path("bin/herdr")).unwrap();
    let mut install = bed.command("herdr-hibernate");
    let said = bed.finish(install.args(["install", "--yes"]).env("PATH", bed.path("bin"))).exits(1);
    assert!(said.contains("herdr") && said.contains("demo"), "{said}");
}

#[test]
fn uninstall_strands_no_sleeper() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.idle_agent("claude");
    pane.call("pane.rename", json!({"label": "mine"}));
    pane.sleep();
    bed.hibernate(&["uninstall", "--yes"]).exits(0);
    pane.wait_for_composer();
    assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
    let info = pane.info();
    assert!(info["label"] == "mine" && info["display_agent"].is_null(), "{info}");
    bed.wait_until("the daemon to be gone", || bed.daemon().is_none());
}

#[test]
fn nothing_sleeps_by_itself_before_install() {
    let bed = Bed::start(Options::default());
    bed.configure(HASTY);
    bed.borrow_compiled_guests();
    let pane = bed.idle_agent("claude");
    pane.wait_for_state(State::Awake);
    bed.assert_stays("it is awake", Duration::from_secs(5), || pane.state() == Some(State::Awake));
}

#[test]
fn herdrs_own_link_of_the_manifest_is_enough() {
    let bed = Bed::start(Options::default());
    bed.configure(HASTY);
    bed.borrow_compiled_guests();
    // A checkout after its build step.
    for file in ["herdr-plugin.toml", "scripts/plugin"] {
        let contents = fs::read(hibernate_tests::programs::checkout().join(file)).unwrap();
        bed.write(bed.path("checkout").join(file), contents);
    }
    fs::create_dir_all(bed.path("checkout/target/release")).unwrap();
    let built = bed.path("checkout/target/release/herdr-hibernate");
    fs::rename(bed.path("bin/herdr-hibernate"), built).unwrap();
    bed.run("herdr", &["plugin", "link", &bed.path("checkout").to_string_lossy()]).exits(0);

    let pane = bed.idle_agent("claude");
    pane.wait_for_badge("💤");
    pane.show();
    pane.wait_for_composer();
    assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
}

#[test]
fn doctor_passes_after_install_and_names_each_check() {
    let bed = Bed::installed(MANUAL);
    let said = bed.hibernate(&["doctor"]).exits(0).to_lowercase();
    let checks = "herdr socket daemon integration config guest restore alias key state";
    for check in checks.split(' ') {
        assert!(said.contains(check), "{check} is not in:\n{said}");
    }
}

/// Asserts that `doctor` mentions all of `words` after `damage`, and not all of them before.
#[track_caller]
fn doctor_finds(words: &[&str], damage: impl FnOnce(&Bed)) {
    let bed = Bed::installed(MANUAL);
    let mentions = |said: &str| words.iter().all(|word| said.contains(word));
    assert!(!mentions(&bed.hibernate(&["doctor"]).text()));
    damage(&bed);
    let said = bed.hibernate(&["doctor"]).text();
    assert!(mentions(&said), "{words:?} are not all in:\n{said}");
}

#[test]
fn doctor_finds_that_herdr_is_stopped() {
    doctor_finds(&["herdr.sock", "start herdr"], Bed::stop_herdr);
}

#[test]
fn doctor_finds_a_missing_integration() {
    doctor_finds(&["herdr integration install claude"], |bed| {
        fs::remove_dir_all(bed.home().join(".claude/hooks")).unwrap();
    });
}

#[test]
fn doctor_finds_a_broken_config() {
    doctor_finds(&["config.toml", "surveys"], |bed| bed.configure("[host]\nsurveys = \"1s\"\n"));
}

#[test]
fn doctor_finds_a_missing_guest() {
    doctor_finds(&["nowhere"], |bed| bed.configure("[policy]\nuse = \"nowhere.wasm\"\n"));
}

#[test]
fn doctor_finds_that_the_restore_setting_and_the_key_are_gone() {
    doctor_finds(&["resume_agents_on_restore", "herdr-hibernate install"], |bed| {
        bed.write(bed.herdr_config(), "");
    });
}

#[test]
fn doctor_finds_that_the_alias_is_gone() {
    doctor_finds(&["alias", "herdr-hibernate install"], |bed| drop(bed.write("h/.bashrc", "")));
}

#[test]
fn doctor_finds_state_that_others_can_read() {
    doctor_finds(&["chmod"], |bed| {
        for folder in [bed.state_dir(), bed.state_dir().join("sessions"), bed.session_dir()] {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        }
    });
}

#[test]
fn doctor_finds_a_rival_plugin() {
    doctor_finds(&["herdr plugin disable agent-hibernation"], |bed| {
        let manifest = "id = 'agent-hibernation'\nname = 'Agent hibernation'\n\
            version = '1.0.0'\nmin_herdr_version = '0.8.0'\nplatforms = ['linux']\n";
        let folder: PathBuf = bed.write("rival/herdr-plugin.toml", manifest).with_file_name("");
        bed.run("herdr", &["plugin", "link", &folder.to_string_lossy()]).exits(0);
    });
}
