//! Reading and finding conversations that sleep, and what is said about them.

use std::fs;

use hibernate_protocol::Target;
use hibernate_protocol::control::{Match, Request};
use hibernate_tests::{MANUAL, Need, Pane, State, TestEnv, Value, json, programs, skip_without};

/// What `herdr agent read --lines 200` gives.
fn recent(pane: &Pane) -> String {
    let params = json!({"pane_id": pane.id, "source": "recent_unwrapped", "lines": 200});
    let read = pane.env.herdr().try_call("pane.read", params).unwrap_or_default();
    read["read"]["text"].as_str().unwrap_or_default().to_owned()
}

/// An agent whose first turns have left its screen.
fn long_talk(env: &TestEnv) -> Pane<'_> {
    let pane = env.idle_agent("claude");
    for step in 0..14 {
        pane.say(&format!("step {step} of the plan"));
    }
    pane.wait_until_stoppable();
    pane
}

fn search(env: &TestEnv, words: &str) -> Vec<Match> {
    serde_json::from_str(&env.hibernate(&["search", words, "--json"]).stdout).unwrap()
}

#[test]
fn a_sleeper_holds_the_whole_conversation_once_however_often_it_sleeps() {
    let env = TestEnv::installed(MANUAL);
    let pane = long_talk(&env);
    for _ in 0..2 {
        pane.sleep();
        pane.wait_for_sleeper();
        let text = recent(&pane);
        for words in ["first turn", "step 3 of", "REPLY-2\n", "step 13 of"] {
            assert_eq!(text.matches(words).count(), 1, "{words}:\n{text}");
        }
        pane.wake();
    }
}

#[test]
fn the_wheel_and_page_up_scroll_a_sleeper_and_wake_nothing() {
    if programs::real_herdr().is_none() {
        return skip_without(Need::RealHerdr, "the client stand-in does not scroll");
    }
    let env = TestEnv::installed(MANUAL);
    let pane = long_talk(&env);
    let client = env.attach_client();
    // Too low for the whole conversation.
    client.resize(24, 120);
    pane.show();
    pane.sleep();
    let [wheel_up, wheel_down] = ["\x1b[<64;60;10M", "\x1b[<65;60;10M"];
    for (up, down) in [(wheel_up, wheel_down), ("\x1b[5~", "\x1b[6~")] {
        env.wait_until("the end of the conversation", || {
            client.send(down);
            client.find("Hibernated").is_some() && client.find("first turn").is_none()
        });
        env.wait_until("its beginning", || {
            client.send(up);
            client.find("first turn").is_some()
        });
    }
    assert_eq!(pane.status().unwrap().state, State::Asleep);
}

#[test]
fn after_a_restart_a_sleeper_shows_the_conversation_of_an_agent_that_was_awake() {
    let env = TestEnv::installed(MANUAL);
    let panes = ["claude", "codex"].map(|kind| env.idle_agent(kind));
    panes.iter().for_each(|pane| drop(pane.wait_until_stoppable()));
    env.restart_herdr();
    for pane in &panes {
        pane.wait_for_sleeper();
        pane.wait_for_text("> first turn REPLY-1");
    }
}

#[test]
fn after_a_shrink_a_sleeper_shows_the_end_of_the_conversation() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let _client = env.attach_client();
    env.call("pane.split", json!({"target_pane_id": pane.id, "direction": "down"}));
    pane.wait_for_sleeper();
    pane.wait_for_text("REPLY-1");
    assert_eq!(pane.screen().matches("Hibernated").count(), 1);
}

#[test]
fn search_finds_what_the_person_said_wherever_it_sleeps_and_wakes_nothing() {
    let env = TestEnv::installed(MANUAL);
    let [asleep, parked, awake] = ["claude", "codex", "claude"].map(|kind| env.idle_agent(kind));
    asleep.say("Fix the \"Kafka\" Übergabe");
    parked.say("the kafka consumer lags");
    awake.say("kafka again");
    asleep.sleep();
    parked.wait_until_stoppable();
    let said = env.hibernate(&["park", &parked.tab]).exits(0);
    assert!(
        said.starts_with(&format!("Tab \"agent\" ({}) is parked. \"Parked tabs\"", parked.tab)),
        "{said}"
    );

    let found = search(&env, "KAFKA");
    let summary: Vec<_> = found.iter().map(|it| (it.state, it.lines.join("|"))).collect();
    let lines =
        ["the kafka consumer lags", "Fix the \"Kafka\" Übergabe", "kafka again"].map(str::to_owned);
    assert_eq!(
        summary,
        [State::Parked, State::Asleep, State::Awake].into_iter().zip(lines).collect::<Vec<_>>()
    );
    let said = env.hibernate(&["search", "übergabe", "\"kafka\""]).exits(0);
    assert_eq!(
        said,
        format!("claude in \"agent\" ({}), asleep\n  {}\n", asleep.id, found[1].lines[0])
    );
    env.hibernate(&["search", "REPLY"]).exits(1);
    assert_eq!(env.count_of("waking"), 0);

    env.stop_herdr();
    assert_eq!(search(&env, "consumer").len(), 1);
}

#[test]
fn search_and_the_sleeper_obey_save() {
    let env = TestEnv::scripted(&format!("{MANUAL}[save]\nscreens = false\ntranscripts = false\n"));
    let pane = env.sleeper("claude");
    pane.wait_for_sleeper();
    assert!(!recent(&pane).contains("first turn"));
    assert!(env.hibernate(&["search", "first"]).exits(1).contains("[save]"));
    let mut files = fs::read_dir(pane.record_dir()).unwrap().map(|file| file.unwrap().path());
    assert!(files.all(|file| !fs::read_to_string(file).unwrap().contains("first turn")));
    env.configure("[host]\na_mistake = 1\n");
    assert_eq!(search(&env, "first").len(), 1);
}

#[test]
fn a_conversation_that_cannot_be_read_is_searched_by_its_last_screen() {
    let env = TestEnv::scripted(MANUAL);
    env.write(env.config_dir().join("agents/claude.toml"), "conversation = false");
    env.sleeper("claude");
    let found = env.hibernate(&["search", "first"]);
    assert!(found.exits(0).contains("first turn") && found.stderr.contains("was not read"));
}

#[test]
fn stats_count_what_happened_and_outlast_the_daemon() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("STAND_IN_START_MS=1000 claude");
    let stats = || env.hibernate(&["stats", "--json"]).parse::<Value>()["last_7_days"].take();
    env.wait_until("a saving", || {
        env.status().panes.len() == 1 && stats()["gigabyte_hours_saved"].as_f64() > Some(0.0)
    });
    pane.show();
    pane.assert_remembers();
    // Time is charged to a reason at the pass after the one that saw it.
    env.wait_until("time in view", || {
        env.status().panes.len() == 1 && stats()["awake_ms"]["on-screen"].as_u64() > Some(0)
    });
    let week = stats();
    assert_eq!((&week["sleeps"], &week["waits"]), (&json!(1), &json!(1)), "{week}");
    assert!(week["wait_longest_ms"].as_u64() > Some(0), "{week}");

    env.kill_daemon();
    assert_eq!(stats()["sleeps"], 1);
    let table = env.hibernate(&["stats"]).exits(0);
    assert!(table.contains("Wakes you waited for") && table.contains("being in view"), "{table}");
    let samples = env.daemon_client().ask(&Request::Samples).unwrap();
    assert!(json!(samples)["samples"].as_array().is_some_and(|samples| !samples.is_empty()));
}

#[test]
fn a_border_shows_the_label_and_not_the_tag() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.wait_until_stoppable();
    env.hibernate(&["hibernate", &pane.id]).exits(0);
    assert_eq!(pane.info()["title"], "claude");
    pane.call("pane.rename", json!({"label": "mine"}));
    env.wait_until("the new label", || pane.info()["title"] == "mine");
    pane.wake();
    pane.assert_remembers();
    env.wait_until("the title to go", || pane.info()["title"].is_null());
}

#[test]
fn a_refusal_is_one_short_line_and_explain_has_the_rest() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude --remote-control");
    pane.wait_for_reason("background-work");
    let said = env.hibernate(&["sleep", &pane.id]).exits(1);
    let [refusal, offer] = said.lines().collect::<Vec<_>>()[..] else { panic!("{said}") };
    assert!(
        refusal.len() < 140 && refusal.contains("`explain`") && offer.contains("--force"),
        "{said}"
    );
    assert!(
        env.hibernate(&["explain", &pane.id]).exits(0).contains("waive = [\"remote-control\"]")
    );
}

#[test]
fn a_pin_and_a_pending_hibernation_show_and_the_latter_can_be_cancelled() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    env.hibernate(&["pin", &pane.id]).exits(0);
    pane.wait_for_badge("📌");
    env.hibernate(&["unpin", &pane.id]).exits(0);

    pane.submit("HOLD");
    pane.wait_for_reason("working");
    let choose = |item: &str| {
        let request =
            Request::Choose { item: item.into(), target: Target::Tab(pane.tab.as_str().into()) };
        env.daemon_client().act(&request).unwrap()
    };
    let by_command = || drop(env.hibernate(&["cancel", &pane.id]).exits(0));
    for cancel in [&by_command as &dyn Fn(), &|| drop(choose("cancel"))] {
        choose("hibernate");
        pane.wait_for_badge("when done");
        assert!(env.hibernate(&["status"]).exits(0).contains("it hibernates when done"));
        cancel();
        env.wait_until("the badge to go", || pane.badge().is_none());
    }
    env.model().release();
    assert!(!pane.wait_until_stoppable().sleeps_when_done);
    assert_eq!(env.count_of("stopping"), 0);
}
