//! Guests from git and https. Every remote is a folder or a server that the test makes.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use hibernate_tests::programs::checkout;
use hibernate_tests::{HASTY, MANUAL, State, TestEnv};

use crate::guests::{config, frozen, offline};

fn bundled(name: &str) -> Vec<u8> {
    fs::read(checkout().join(format!("guest/bundled/{name}.wasm"))).unwrap()
}

/// The same guest, saying that it has another version.
fn with_version(mut wasm: Vec<u8>, version: &str) -> Vec<u8> {
    wasm.extend([0, 8 + version.len() as u8, 7]);
    [wasm, format!("version{version}").into_bytes()].concat()
}

/// A repository that git finds as `someone/NAME` on GitHub.
struct Remote<'a> {
    env: &'a TestEnv,
    folder: PathBuf,
}

impl<'a> Remote<'a> {
    fn new(env: &'a TestEnv, name: &str) -> Self {
        let settings = format!(
            "[url \"file://{}/\"]\ninsteadOf = https://github.com/\n\
             [user]\nname = test\nemail = test@example.invalid\n",
            env.path("remotes").display()
        );
        env.write("h/.gitconfig", settings);
        let remote = Self { env, folder: env.path(format!("remotes/someone/{name}.git")) };
        fs::create_dir_all(&remote.folder).unwrap();
        remote.git(&["init", "-q"]);
        remote
    }

    fn git(&self, arguments: &[&str]) -> String {
        self.env.finish(self.env.command("git").args(arguments).current_dir(&self.folder)).exits(0)
    }

    /// Returns the commit's id.
    fn publish(&self, path: &str, bytes: impl AsRef<[u8]>) -> String {
        self.env.write(self.folder.join(path), bytes);
        self.git(&["add", "--all"]);
        self.git(&["commit", "-q", "-m", "Publish"]);
        self.git(&["rev-parse", "HEAD"]).trim().to_owned()
    }
}

fn fetched_files(env: &TestEnv) -> Vec<PathBuf> {
    let inside =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    inside(&env.config_dir().join("fetched"))
        .flat_map(|folder| inside(&folder).collect::<Vec<_>>())
        .collect()
}

/// Runs a command, and answers its question with `answer`.
fn answering(env: &TestEnv, answer: &str, arguments: &[&str]) -> hibernate_tests::Ran {
    let input = fs::File::open(env.write("answer", answer)).unwrap();
    env.finish(env.command("herdr-hibernate").args(arguments).stdin(input))
}

#[test]
fn a_rule_is_added_from_git_updated_and_refused_when_it_is_tampered_with() {
    let env = TestEnv::scripted(HASTY);
    let remote = Remote::new(&env, "rules");
    let before = config(&env);
    let commit = remote.publish("dist/mine.wasm", with_version(bundled("keep-awake"), "1.0.0"));
    let setting = format!("directories=[{:?}]", env.project());
    let add = ["rule", "add", "someone/rules", "--set", &setting];

    let shown = answering(&env, "n\n", &add).exits(1);
    for part in
        ["version  1.0.0", "directories (list of directory", "It can:", "Add it as rule mine?"]
    {
        assert!(shown.contains(part), "{part} is not in:\n{shown}");
    }
    assert_eq!((config(&env), fetched_files(&env)), (before, vec![]));
    answering(&env, "y\n", &add).exits(0);
    let added = config(&env);
    assert!(added.contains("source = \"someone/rules\"") && added.contains(&commit), "{added}");
    let pane = env.idle_agent("claude");
    pane.wait_for_reason("kept-by-rule");
    assert!(env.hibernate(&["rule", "update"]).exits(0).contains("is up to date"));

    remote.publish("dist/mine.wasm", with_version(bundled("keep-awake"), "1.1.0"));
    assert!(env.hibernate(&["rule", "update"]).exits(1).contains("Version 1.0.0 becomes 1.1.0"));
    assert_eq!(config(&env), added);
    env.hibernate(&["rule", "update", "mine", "--yes"]).exits(0);
    assert!(env.hibernate(&["rule", "list"]).exits(0).contains("someone/rules  1.1.0"));

    let [file] = &fetched_files(&env)[..] else { panic!("the old version is still there") };
    fs::copy(frozen("rule"), file).unwrap();
    env.wait_for_problem("does not match its `sha256`");
    assert!(
        env.hibernate(&["rule", "add", "mine", "--name", "other"]).exits(1).contains("`sha256`")
    );
    env.kill_daemon();
    env.wait_for_problem("Automatic hibernation is off");
    assert_eq!(pane.wait_for_reason("off").state, State::Awake);
    env.hibernate(&["rule", "sync"]).exits(0);
    pane.wait_for_reason("kept-by-rule");
    env.hibernate(&["rule", "remove", "mine"]).exits(0);
    assert!(!env.config_dir().join("fetched").exists());
}

#[test]
fn an_update_shows_a_new_capability_drops_the_grant_and_changes_nothing_if_it_fails() {
    let env = offline();
    let remote = Remote::new(&env, "r");
    remote.publish("mine.wasm", bundled("keep-awake"));
    let add = ["rule", "add", "someone/r", "--yes", "--allow-screen", "--set", "workspaces=['a']"];
    env.hibernate(&add).exits(0);
    let before = (config(&env), fetched_files(&env));
    for (bytes, cause) in [
        (b"junk".to_vec(), "is not WebAssembly"),
        (b"\0asm\x01\0\0\0".to_vec(), "neither a policy nor a rule"),
        (fs::read(frozen("policy")).unwrap(), "it is a policy"),
        (bundled("screen-rule"), "workspaces"),
    ] {
        remote.publish("mine.wasm", bytes);
        let said = env.hibernate(&["rule", "update", "--yes"]).exits(1);
        assert!(said.contains(cause), "{said}");
        assert_eq!((config(&env), fetched_files(&env)), before);
    }
    let said = env.hibernate(&["rule", "update", "--yes", "--clear-settings"]).exits(0);
    assert!(
        said.contains("New: it can ask for the text") && said.contains("does not carry over"),
        "{said}"
    );
    assert!(!config(&env).contains("allow_screen"));
}

#[test]
fn a_config_carries_its_guests_to_another_machine_at_their_commits() {
    let env = offline();
    let remote = Remote::new(&env, "r");
    remote.publish("rules/a.wasm", bundled("keep-awake"));
    remote.publish("policy/b.wasm", fs::read(frozen("policy")).unwrap());
    remote.git(&["tag", "v1"]);
    assert!(
        env.hibernate(&["rule", "add", "someone/r", "-y"])
            .exits(1)
            .contains("there are 2 .wasm files")
    );
    env.hibernate(&["rule", "add", "someone/r/rules", "-y"]).exits(0);
    let url = format!("file://{}//policy/b.wasm@v1", remote.folder.display());
    env.hibernate(&["policy", "use", &url, "-y"]).exits(0);
    let files = fetched_files(&env).len();
    let text = config(&env);

    remote.publish("rules/a.wasm", "a later commit");
    fs::remove_dir_all(env.config_dir().join("fetched")).unwrap();
    assert!(env.hibernate(&["doctor"]).text().contains("fix: run `herdr-hibernate rule sync`"));
    env.hibernate(&["rule", "sync"]).exits(0);
    assert_eq!((fetched_files(&env).len(), &config(&env)), (files, &text));
    assert!(env.hibernate(&["policy", "update"]).exits(0).contains("is up to date"));

    fs::remove_dir_all(env.config_dir().join("fetched")).unwrap();
    env.write(env.config_dir().join("config.toml"), text.replace("sha256 = \"", "sha256 = \"0"));
    assert!(env.hibernate(&["rule", "sync"]).exits(1).contains("does not match its `sha256`"));
    assert_eq!(fetched_files(&env), [] as [PathBuf; 0]);
}

#[test]
fn a_rule_is_fetched_whichever_hash_git_and_the_remote_use() {
    for (own, remotes) in [("sha1", "sha256"), ("sha256", "sha1")] {
        let env = offline();
        let remote = Remote::new(&env, "rules");
        fs::remove_dir_all(remote.folder.join(".git")).unwrap();
        remote.git(&["init", "-q", "--object-format", remotes]);
        let commit = remote.publish("mine.wasm", bundled("keep-awake"));
        let mut add = env.command("herdr-hibernate");
        add.args(["rule", "add", "someone/rules", "--yes"]).env("GIT_DEFAULT_HASH", own);
        env.finish(&mut add).exits(0);
        assert!(config(&env).contains(&commit));
    }
}

#[test]
fn a_local_file_wins_and_asks_nothing() {
    let env = offline();
    Remote::new(&env, "r").publish("a.wasm", "never fetched");
    env.write("project/someone/r", fs::read(frozen("rule")).unwrap());
    env.hibernate(&["rule", "add", "someone/r"]).exits(0);
    assert!(!config(&env).contains("source"));
}

#[test]
fn a_bad_source_gets_a_clear_refusal_and_its_text_stays_text() {
    let env = offline();
    env.configure("[limits]\nfile_size = '300 KiB'\n");
    let before = config(&env);
    let ran = env.path("ran");
    Remote::new(&env, "empty").publish("README", "");
    Remote::new(&env, "noise")
        .publish("a.wasm", Vec::from_iter((0..4 << 20).map(|_| fastrand::u8(..))));
    Remote::new(&env, "zeros").publish("a.wasm", vec![0; 20 << 20]);
    let link = Remote::new(&env, "link");
    symlink(frozen("rule"), link.folder.join("a.wasm")).unwrap();
    link.publish("README", "");
    let names = Remote::new(&env, "names");
    names.publish("\u{202e}a.wasm", "");
    names.publish("b\x1b[2J.wasm", "");
    for (source, cause) in [
        ("someone/absent", "git says: fatal"),
        ("someone/empty", "there is no .wasm"),
        ("someone/empty@absent", "couldn't find remote ref"),
        ("someone/empty/a.wasm", "has no file a.wasm"),
        ("someone/noise", "over the limit of 300 KiB"),
        ("someone/zeros", "over the limit of 300 KiB"),
        ("someone/link", "a link out of the repository"),
        ("someone/names", "is not WebAssembly"),
        (
            &format!("someone/empty@--upload-pack=touch {}", ran.display()),
            "not the name of a branch",
        ),
        (&format!("file:///absent;touch {}", ran.display()), "git says"),
    ] {
        let said = env.hibernate(&["rule", "add", source, "--yes"]).exits(1);
        assert!(said.contains(cause) && !said.contains(['\x1b', '\u{202e}']), "{source}: {said}");
    }
    assert_eq!((config(&env), ran.exists()), (before, false));
}

#[test]
fn a_server_that_never_answers_is_given_up_on_and_no_helper_is_left() {
    let env = offline();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    env.configure("[limits]\nfetch_time = '1s'\n");
    for path in ["r.git", "a.wasm"] {
        let url = format!("https://{}/{path}", silent.local_addr().unwrap());
        assert!(env.hibernate(&["rule", "add", &url]).exits(1).contains("`fetch_time`"));
        env.wait_until("its helpers to end", || env.processes().is_empty());
    }
}

#[test]
fn a_rule_is_added_from_an_https_url() {
    let env = offline();
    env.write("project/mine.wasm", bundled("keep-awake"));
    let make = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1";
    env.run("openssl", &make.split_whitespace().collect::<Vec<_>>()).exits(0);
    let mut serve = env.command("openssl");
    serve.args("s_server -accept 127.0.0.1:0 -cert cert.pem -key key.pem -WWW".split(' '));
    let log = env.path("server.log");
    let mut server =
        serve.stdout(fs::File::create(&log).unwrap()).stderr(Stdio::null()).spawn().unwrap();
    let address = env.wait_for("the server", || {
        Some(fs::read_to_string(&log).ok()?.split_once("ACCEPT ")?.1.split_once('\n')?.0.to_owned())
    });

    let mut add = env.command("herdr-hibernate");
    add.args(["rule", "add", &format!("https://{address}/mine.wasm"), "--yes"]);
    assert!(env.finish(&mut add).exits(1).contains("certificate"));
    env.finish(add.env("CURL_CA_BUNDLE", "cert.pem")).exits(0);
    assert_eq!(fs::read(&fetched_files(&env)[0]).unwrap(), bundled("keep-awake"));
    server.kill().and_then(|()| server.wait()).unwrap();
}

#[test]
fn sync_leaves_a_file_of_the_persons_alone_and_a_name_finds_the_bundled_guest() {
    let env = offline();
    let own = env.write("project/default.wasm", fs::read(frozen("policy")).unwrap());
    env.configure(&format!("[policy]\nuse = {own:?}\nsource = 'file:///absent'\nsha256 = '0'\n"));
    assert!(env.hibernate(&["policy", "sync"]).exits(1).contains("is left alone"));
    env.hibernate(&["policy", "use", "default"]).exits(0);
    assert!(config(&env).starts_with("[policy]\nuse = \"default\"\n\n"), "{}", config(&env));
}

#[test]
fn a_file_of_one_line_rules_is_fetched_pinned_and_updated() {
    let env = TestEnv::scripted(MANUAL);
    let remote = Remote::new(&env, "team");
    let pane = env.idle_agent("claude");
    let list = |word: &str| {
        format!(
            "\u{feff}description = 'Ours'\r\n[[rules]]\r\nexpression = 'true'\r\nkeep_awake = true\r\n\
             [[rules]]\r\nexpression = 'true'\r\nbadge = '{word}'\r\n"
        )
    };
    remote.publish("team.rules.toml", list("one"));
    let said = env.hibernate(&["rule", "add", "someone/team", "--yes"]).exits(0);
    assert!(said.contains("keep awake when true") && config(&env).contains("sha256"), "{said}");
    pane.wait_for_reason("kept-by-rule");
    pane.wait_for_badge("[one (team)]");

    remote.publish("team.rules.toml", list("two").replace("'true'", "'ture'"));
    assert!(
        env.hibernate(&["rule", "update", "--yes"]).stderr.contains("entry 1 of its [[rules]]")
    );
    remote.publish("team.rules.toml", list("two"));
    env.hibernate(&["rule", "update", "--yes"]).exits(0);
    pane.wait_for_badge("[two (team)]");

    fs::write(&fetched_files(&env)[0], list("three")).unwrap();
    assert!(env.hibernate(&["status"]).exits(0).contains("does not match its `sha256`"));
}
