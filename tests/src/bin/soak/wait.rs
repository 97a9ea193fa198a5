//! A fan-out of `herdr agent prompt --wait` to sleepers. Each call must return with the new answer.

use std::thread;

use hibernate_tests::{MANUAL, Pane, State, TestEnv};

const AT_ONCE: usize = 12;

pub fn run(calls: usize, agent: &str) {
    let env = TestEnv::installed(MANUAL);
    let panes: Vec<_> = (0..AT_ONCE.min(calls)).map(|_| env.idle_agent(agent)).collect();
    let mut made = 0;
    let mut answered = 0;
    for turn in (2..).take(calls.div_ceil(AT_ONCE)) {
        for pane in &panes {
            pane.wait_for_state(State::Awake);
            pane.sleep();
            pane.wait_for_activity(&["idle", "done"]);
        }
        thread::scope(|scope| {
            let calls: Vec<_> = panes.iter().map(|it| scope.spawn(move || ask(it, turn))).collect();
            made += calls.len();
            answered +=
                calls.into_iter().map(|call| usize::from(call.join().unwrap())).sum::<usize>();
        });
    }
    println!("{answered} of {made} calls returned with the new answer.");
    assert_eq!(answered, made);
}

fn ask(pane: &Pane, turn: usize) -> bool {
    let call = ["agent", "prompt", &pane.id, "SLOW 2", "--wait"];
    let ran = pane.env.run("herdr", &call);
    let screen = pane.screen();
    let is_answered = ran.code == Some(0) && screen.contains(&format!("REPLY-{turn}"));
    if !is_answered {
        println!("{}: {}\n{screen}", pane.id, ran.text());
    }
    is_answered
}
