//! What an upgrade does with the sleepers of an earlier release.

use std::os::unix::net::UnixStream;

use hibernate_protocol::client::write_line;
use hibernate_tests::{MANUAL, TestEnv, json};

#[test]
fn an_outdated_sleeper_is_replaced_and_nothing_that_it_holds_is_lost() {
    let env = TestEnv::scripted(MANUAL).without_functions();
    let pane = env.idle_agent("MY_TOKEN=hunter2 claude");
    pane.paste("a draft");
    pane.wait_for_text("a draft");
    let record = pane.sleep().record_id;
    let old = pane.wait_for_sleeper();

    // The greeting of a sleeper that has no version.
    let process = hibernate_process::ProcessId::of(old.pid);
    let link = UnixStream::connect(env.daemon_socket()).unwrap();
    write_line(&link, &json!({"sleeper": "hello", "record": record, "process": process})).unwrap();
    env.wait_until("another sleeper", || !old.is_alive() && pane.has_sleeper());
    drop(link);

    pane.wake();
    pane.wait_for_text("a draft");
    assert_eq!(pane.job().environment()["MY_TOKEN"], "hunter2");
}
