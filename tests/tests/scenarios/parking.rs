//! Tabs that are saved and closed, and records that have lost their pane.

use std::time::Duration;

use hibernate_tests::{MANUAL, Pane, State, TestEnv, Value, json};

/// A tab's layout without what is new each time: pane ids, and the plugin's tags.
fn shape(node: &Value) -> Value {
    if node["type"] == "split" {
        return json!([
            node["direction"],
            node["ratio"],
            shape(&node["first"]),
            shape(&node["second"])
        ]);
    }
    json!([node["label"].as_str().and_then(|label| label.split(" [").next()), node["cwd"]])
}

fn shape_of(pane: &Pane) -> Value {
    shape(&pane.env.call("layout.export", json!({"tab_id": pane.tab}))["layout"]["root"])
}

fn tab_labels(env: &TestEnv) -> Vec<Value> {
    env.snapshot()["tabs"].as_array().unwrap().iter().map(|tab| tab["label"].clone()).collect()
}

/// Restores the first record in `state`, and returns the pane of every record.
fn restore(env: &TestEnv, state: State) -> Vec<Pane<'_>> {
    let id = env.wait_for_record(state).record_id.unwrap();
    env.hibernate(&["restore", id.as_str()]).exits(0);
    env.status().panes.iter().map(|entry| env.pane(entry.pane_id.as_str())).collect()
}

#[test]
fn a_parked_tab_comes_back_with_its_layout_labels_directories_and_agents() {
    let env = TestEnv::installed(MANUAL);
    let awake = env.tab("client");
    let asleep = awake.split();
    let shell = asleep.split();
    for (pane, label) in [(&awake, "left"), (&asleep, "middle"), (&shell, "right")] {
        pane.call("pane.rename", json!({"label": label}));
    }
    shell.enter("cd sub; pwd");
    shell.wait_for_text("project/sub");
    for pane in [&awake, &asleep] {
        pane.start("claude");
        pane.say("first turn");
    }
    asleep.sleep();
    awake.wait_until_stoppable();
    let before = shape_of(&awake);

    env.hibernate(&["park", &awake.tab]).exits(0);
    assert_eq!(tab_labels(&env), ["1"]);
    assert!(env.agents().is_empty());
    env.restart_herdr();
    assert!(env.status().panes.iter().map(|entry| entry.state).eq([State::Parked; 2]));

    let panes = restore(&env, State::Parked);
    assert_eq!(tab_labels(&env), ["1", "client"]);
    assert_eq!((panes.len(), shape_of(&panes[0])), (2, before));
    panes[0].show();
    panes.iter().for_each(Pane::assert_remembers);
}

#[test]
fn park_refuses_while_anything_else_runs_in_the_tab() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    let neighbour = pane.split();
    pane.wait_until_stoppable();
    for line in ["sleep 7004", "sleep 7004 &"] {
        neighbour.enter(line);
        let is_it =
            |process: &_| hibernate_tests::process::Process::argv(*process) == ["sleep", "7004"];
        let other =
            env.wait_for("the program", || neighbour.shell().tree().into_iter().find(is_it));
        assert!(env.hibernate(&["park", &pane.tab]).exits(1).contains(&neighbour.id));
        assert!(other.is_alive() && pane.has_composer());
        other.signal(hibernate_tests::process::Signal::KILL);
        neighbour.wait_for_prompt();
    }
}

#[test]
fn park_refuses_a_working_agent() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.submit("HOLD");
    pane.wait_for_reason("working");
    assert!(env.hibernate(&["park", &pane.tab]).exits(1).contains("working"));
    assert_eq!((tab_labels(&env).len(), env.agents().len()), (2, 1));
}

#[test]
fn a_workspace_that_went_with_its_last_tab_is_made_again() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.workspace("client");
    pane.start("claude");
    pane.say("first turn");
    pane.wait_until_stoppable();
    env.hibernate(&["park", &pane.tab]).exits(0);
    let pane = restore(&env, State::Parked).remove(0);
    let workspace = env.call("workspace.get", json!({"workspace_id": pane.workspace}));
    assert_eq!(workspace["workspace"]["label"], "client");
    assert_eq!(workspace["workspace"]["tab_count"], 1);
    pane.show();
    pane.assert_remembers();
}

#[test]
fn an_agent_tab_closed_by_hand_is_saved() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.wait_until_stoppable();
    env.call("tab.close", json!({"tab_id": pane.tab}));
    let pane = restore(&env, State::Parked).remove(0);
    assert_eq!(tab_labels(&env), ["1", "agent"]);
    pane.show();
    pane.assert_remembers();
}

#[test]
fn a_closed_tab_expires_and_a_parked_one_does_not() {
    let env = TestEnv::scripted(&format!("{MANUAL}[host]\nkeep_closed_tabs = \"1s\"\n"));
    let [parked, closed] = [(); 2].map(|()| env.sleeper("claude"));
    let kept = parked.status().unwrap().record_id;
    env.hibernate(&["park", &parked.tab]).exits(0);
    env.call("tab.close", json!({"tab_id": closed.tab}));
    let left =
        env.wait_for("one to expire", || Some(env.status().panes).filter(|all| all.len() == 1));
    assert_eq!((&left[0].record_id, left[0].state), (&kept, State::Parked));
}

#[test]
fn a_sleeper_whose_pane_is_closed_is_detached_and_never_woken_by_itself() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let neighbour = pane.split();
    pane.call("pane.close", json!({}));
    env.wait_for_record(State::Detached);
    assert!(env.hibernate(&["status"]).exits(0).contains("detached"));
    neighbour.show();
    env.hibernate(&["wake", "--all"]);
    env.assert_stays("no agent runs", Duration::from_secs(2), || env.agents().is_empty());

    let pane = restore(&env, State::Detached).remove(0);
    pane.show();
    pane.assert_remembers();
}

#[test]
fn restoring_twice_makes_one_tab() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    env.hibernate(&["park", &pane.tab]).exits(0);
    let id = env.wait_for_record(State::Parked).record_id.unwrap();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| env.hibernate(&["restore", id.as_str()]));
        }
    });
    assert_eq!(tab_labels(&env), ["1", "agent"]);
}
