//! Tabs that are saved and closed, and records that have lost their pane.

use std::time::Duration;

use hibernate_tests::{Bed, MANUAL, Pane, State, Value, json};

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
    shape(&pane.bed.call("layout.export", json!({"tab_id": pane.tab}))["layout"]["root"])
}

fn tab_labels(bed: &Bed) -> Vec<Value> {
    bed.snapshot()["tabs"].as_array().unwrap().iter().map(|tab| tab["label"].clone()).collect()
}

/// Restores the first record in `state`, and returns the pane of every record.
fn restore(bed: &Bed, state: State) -> Vec<Pane<'_>> {
    let id = bed.wait_for_record(state).record_id.unwrap();
    bed.hibernate(&["restore", id.as_str()]).exits(0);
    bed.status().panes.iter().map(|entry| bed.pane(entry.pane_id.as_str())).collect()
}

#[test]
fn a_parked_tab_comes_back_with_its_layout_labels_directories_and_agents() {
    let bed = Bed::installed(MANUAL);
    let awake = bed.tab("client");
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

    bed.hibernate(&["park", &awake.tab]).exits(0);
    assert_eq!(tab_labels(&bed), ["1"]);
    assert!(bed.agents().is_empty());
    bed.restart_herdr();
    assert!(bed.status().panes.iter().map(|entry| entry.state).eq([State::Parked; 2]));

    let panes = restore(&bed, State::Parked);
    assert_eq!(tab_labels(&bed), ["1", "client"]);
    assert_eq!((panes.len(), shape_of(&panes[0])), (2, before));
    panes[0].show();
    panes.iter().for_each(Pane::assert_remembers);
}

#[test]
fn park_refuses_while_anything_else_runs_in_the_tab() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.idle_agent("claude");
    let neighbour = pane.split();
    pane.wait_until_stoppable();
    for line in ["sleep 7004", "sleep 7004 &"] {
        neighbour.enter(line);
        let is_it =
            |process: &_| hibernate_tests::process::Process::argv(*process) == ["sleep", "7004"];
        let other =
            bed.wait_for("the program", || neighbour.shell().tree().into_iter().find(is_it));
        assert!(bed.hibernate(&["park", &pane.tab]).exits(1).contains(&neighbour.id));
        assert!(other.is_alive() && pane.has_composer());
        other.signal(hibernate_tests::process::Signal::KILL);
        neighbour.wait_for_prompt();
    }
}

#[test]
fn park_refuses_a_working_agent() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.idle_agent("claude");
    pane.submit("HOLD");
    pane.wait_for_reason("working");
    assert!(bed.hibernate(&["park", &pane.tab]).exits(1).contains("working"));
    assert_eq!((tab_labels(&bed).len(), bed.agents().len()), (2, 1));
}

#[test]
fn a_workspace_that_went_with_its_last_tab_is_made_again() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.workspace("client");
    pane.start("claude");
    pane.say("first turn");
    pane.wait_until_stoppable();
    bed.hibernate(&["park", &pane.tab]).exits(0);
    let pane = restore(&bed, State::Parked).remove(0);
    let workspace = bed.call("workspace.get", json!({"workspace_id": pane.workspace}));
    assert_eq!(workspace["workspace"]["label"], "client");
    assert_eq!(workspace["workspace"]["tab_count"], 1);
    pane.show();
    pane.assert_remembers();
}

#[test]
fn an_agent_tab_closed_by_hand_is_saved() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.idle_agent("claude");
    pane.wait_until_stoppable();
    bed.call("tab.close", json!({"tab_id": pane.tab}));
    let pane = restore(&bed, State::Parked).remove(0);
    assert_eq!(tab_labels(&bed), ["1", "agent"]);
    pane.show();
    pane.assert_remembers();
}

#[test]
fn a_closed_tab_expires_and_a_parked_one_does_not() {
    let bed = Bed::scripted(&format!("{MANUAL}[host]\nkeep_closed_tabs = \"1s\"\n"));
    let [parked, closed] = [(); 2].map(|()| bed.sleeper("claude"));
    let kept = parked.status().unwrap().record_id;
    bed.hibernate(&["park", &parked.tab]).exits(0);
    bed.call("tab.close", json!({"tab_id": closed.tab}));
    let left =
        bed.wait_for("one to expire", || Some(bed.status().panes).filter(|all| all.len() == 1));
    assert_eq!((&left[0].record_id, left[0].state), (&kept, State::Parked));
}

#[test]
fn a_sleeper_whose_pane_is_closed_is_detached_and_never_woken_by_itself() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.sleeper("claude");
    let neighbour = pane.split();
    pane.call("pane.close", json!({}));
    bed.wait_for_record(State::Detached);
    assert!(bed.hibernate(&["status"]).exits(0).contains("detached"));
    neighbour.show();
    bed.hibernate(&["wake", "--all"]);
    bed.assert_stays("no agent runs", Duration::from_secs(2), || bed.agents().is_empty());

    let pane = restore(&bed, State::Detached).remove(0);
    pane.show();
    pane.assert_remembers();
}

#[test]
fn restoring_twice_makes_one_tab() {
    let bed = Bed::scripted(MANUAL);
    let pane = bed.sleeper("claude");
    bed.hibernate(&["park", &pane.tab]).exits(0);
    let id = bed.wait_for_record(State::Parked).record_id.unwrap();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| bed.hibernate(&["restore", id.as_str()]));
        }
    });
    assert_eq!(tab_labels(&bed), ["1", "agent"]);
}
