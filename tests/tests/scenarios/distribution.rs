//! Installing and upgrading through herdr: the manifest's build step, against releases on loopback.

use std::fs::{self, File};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{env, thread};

use hibernate_tests::{MANUAL, Options, Ran, State, TestEnv, json, programs};
use tiny_http::{Response, Server};

use crate::agents::script;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SOURCES: [&str; 3] = ["herdr-plugin.toml", "scripts/build", "scripts/plugin"];

/// The project as a web host has it: a repository in `remote`, and releases in `releases`.
struct Project<'env> {
    env: &'env TestEnv,
    server: Arc<Server>,
}

impl<'env> Project<'env> {
    fn new(env: &'env TestEnv) -> Self {
        let project = Self { env, server: Server::http("127.0.0.1:0").unwrap().into() };
        let server = project.server.clone();
        let releases = env.path("releases");
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let name =
                    request.url().strip_prefix(&format!("/o/r/releases/download/v{VERSION}/"));
                let _ = match name.and_then(|name| File::open(releases.join(name)).ok()) {
                    Some(file) => request.respond(Response::from_file(file)),
                    None => request.respond(Response::empty(404)),
                };
            }
        });
        for file in SOURCES {
            env.write(format!("remote/{file}"), fs::read(programs::checkout().join(file)).unwrap());
        }
        let config = format!(
            "[user]\nname = test\nemail = test@localhost\n\
             [url \"{}\"]\ninsteadOf = https://github.com/o/r.git\n",
            env.path("remote").display()
        );
        env.write("h/.gitconfig", config);
        project.shell("cd remote; git init -q; git add .; git commit -qm first").exits(0);
        project.shell(&format!("cd remote; git remote add origin {}.git", project.url())).exits(0);
        project
    }

    fn url(&self) -> String {
        format!("http://{}/o/r", self.server.server_addr())
    }

    fn shell(&self, line: &str) -> Ran {
        self.env.finish(self.env.command("sh").args(["-ec", line]).current_dir(self.env.path("")))
    }

    /// Publishes an archive whose program is a script with this body.
    fn release(&self, body: &str) {
        let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
        let name = format!("herdr-hibernate-{VERSION}-{}-{system}", env::consts::ARCH);
        self.env.write(format!("releases/{name}/herdr-hibernate"), format!("#!/bin/sh\n{body}\n"));
        let sum = if cfg!(target_os = "macos") { "shasum -a 256" } else { "sha256sum" };
        let pack =
            format!("chmod +x {name}/*; tar -czf {name}.tar.gz {name}; {sum} *.gz >SHA256SUMS");
        self.shell(&format!("cd releases; {pack}")).exits(0);
    }

    /// The same, with a copy of the host that was built this much later.
    fn release_host(&self, later: Duration) {
        let copy = self.env.path(format!("build-{}", later.as_secs()));
        fs::copy(programs::host(), &copy).unwrap();
        File::open(&copy).unwrap().set_modified(SystemTime::now() + later).unwrap();
        self.release(&format!("exec {} \"$@\"", copy.display()));
    }

    fn build(&self) -> Ran {
        self.shell("sh remote/scripts/build")
    }

    /// What the build has left in the checkout.
    fn left(&self) -> String {
        self.shell("cd remote; ls -A | grep -vx -e .git -e scripts -e herdr-plugin.toml || :")
            .stdout
    }

    fn install(&self) {
        let mut herdr = self.env.command("herdr");
        herdr.args(["plugin", "install", "o/r", "--yes"]);
        herdr.env("HERDR_HIBERNATE_RELEASES", format!("{}/releases/download", self.url()));
        // Should herdr drop that variable, the download still stays on loopback.
        self.env.finish(herdr.env("https_proxy", self.env.model().url())).exits(0);
    }
}

impl Drop for Project<'_> {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn says_its_version() -> String {
    format!("echo herdr-hibernate {VERSION}")
}

#[test]
fn the_build_step_takes_the_release_of_its_own_remote_and_leaves_only_the_program() {
    let env = TestEnv::empty(Options::default());
    let project = Project::new(&env);
    project.release(&says_its_version());
    assert_eq!(project.build().exits(0), "");
    assert_eq!(project.left(), "herdr-hibernate\n");
    assert!(project.shell("remote/herdr-hibernate").exits(0).contains(VERSION));
}

/// With no Rust the step says why and what to do. With Rust it builds.
fn is_not_used(program: &str, damage: &str, cause: &str) {
    let env = TestEnv::empty(Options::default());
    let project = Project::new(&env);
    project.release(program);
    project.shell(&format!("cd releases; {damage}")).exits(0);
    if project.shell("command -v cargo").code != Some(0) {
        let said = project.build().exits(1);
        assert!(said.contains(cause) && said.contains("rustup.rs"), "{said}");
        assert_eq!(project.left(), "");
    }

    let cargo =
        r#"for to; do :; done; mkdir "$to/release"; echo built >"$to/release/herdr-hibernate""#;
    script(&env, "cargo", cargo);
    assert!(project.build().exits(0).contains(cause));
    assert_eq!(project.left(), "herdr-hibernate\n");
    assert_eq!(fs::read_to_string(env.path("remote/herdr-hibernate")).unwrap(), "built\n");
}

#[test]
fn an_archive_with_a_wrong_sum_is_not_used() {
    let damage =
        "tr 0-8 1-9 <SHA256SUMS | cut -c-64 >sum; echo $(cat sum)'  '$(ls *.gz) >SHA256SUMS";
    is_not_used(&says_its_version(), damage, "does not match its SHA-256");
}

#[test]
fn a_cut_archive_is_not_used() {
    let damage = "head -c 100 *.gz >cut; mv cut *.gz";
    is_not_used(&says_its_version(), damage, "does not match its SHA-256");
}

#[test]
fn a_program_that_cannot_run_is_not_used() {
    is_not_used("exit 126", ":", "does not run here");
}

#[test]
fn a_missing_release_is_told() {
    is_not_used(&says_its_version(), "rm -r *", "could not be downloaded");
}

#[test]
fn an_agent_sleeps_after_plugin_install_and_a_newer_build_takes_over() {
    let env = TestEnv::start(Options::default());
    let project = Project::new(&env);
    project.release_host(Duration::ZERO);
    env.configure(MANUAL);
    env.borrow_compiled_guests();
    project.install();
    let pane = env.sleeper("claude");
    let old = env.daemon().unwrap();

    project.release_host(Duration::from_hours(1));
    project.install();
    env.tab("fires a hook").show();
    env.wait_until("a new daemon", || !old.is_alive() && env.daemon().is_some());
    pane.wait_for_state(State::Asleep);
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn the_edits_and_the_path_are_offered_once_inside_herdr() {
    let env = TestEnv::start(Options { herdr_version: Some("0.9.5"), ..Options::default() });
    fs::remove_file(env.path("bin/herdr-hibernate")).unwrap();
    let project = Project::new(&env);
    project.release_host(Duration::ZERO);
    env.borrow_compiled_guests();
    project.install();
    env.tab("fires a hook").show();

    let ids = json!({"pane_id": "popup", "tab_id": "", "workspace_id": ""});
    let popup = env.pane_from(&ids);
    let mut answered = 0;
    env.wait_until("the last question", || {
        let screen = popup.screen();
        if screen.trim_end().ends_with("[y/N]") {
            popup.enter("y");
            answered += 1;
            env.wait_until("the answer to show", || popup.screen() != screen);
        }
        screen.contains("Press any key")
    });
    assert!(answered >= 3, "{answered}");
    popup.press("enter");
    env.wait_until("the popup to close", || popup.screen().is_empty());

    let pane = env.tab("new shell");
    pane.show();
    pane.enter("herdr-hibernate --version");
    pane.wait_for_text(VERSION);
    env.assert_stays("it asks no more", Duration::from_secs(1), || popup.screen().is_empty());
}

#[test]
fn overwriting_the_installed_file_harms_no_sleeper() {
    let env = TestEnv::start(Options::default());
    let installed = env.path("bin/herdr-hibernate");
    fs::remove_file(&installed).unwrap();
    // If this process wrote it, another test's fork could hold it open, and it would not run.
    let copy =
        || env.finish(env.command("cp").arg(programs::host()).arg(&installed)).code == Some(0);
    assert!(copy());
    env.install(MANUAL);
    let pane = env.sleeper("claude");
    env.kill_daemon();
    // In place, as `cp` does it. Linux refuses that while a command runs the file.
    env.wait_until("the file to be free", || fs::write(&installed, "").is_ok());
    pane.press("enter");
    pane.wait_for_composer();
    env.wait_until("the file to be free", copy);
    pane.assert_remembers();
}
