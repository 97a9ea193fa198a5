//! `search` over many long conversations, which the page cache holds.

use std::fs;
use std::time::Instant;

use hibernate_tests::{Value, json};

use crate::measure::{self, Effort, Times, row};

const SIZE: usize = 5_000_000;

/// One turn in Claude Code's form: a prompt, a reply, and a tool's output.
fn turn(number: usize) -> String {
    let words = |count| "the quick brown fox jumps over a lazy dog ".repeat(count);
    let prompt =
        json!({"type": "user", "message": {"content": format!("ticket{number} {}", words(8))}});
    let reply = json!({"type": "assistant", "message": {"content": [{"text": words(30)}]}});
    let output = json!({"type": "user", "message": {"content": [{"tool_use_id": "t", "content": words(80)}]}});
    format!("{prompt}\n{reply}\n{output}\n")
}

pub fn hundred(effort: Effort) {
    let env = measure::installed(false, "");
    let count = effort.of(100);
    let folder = env.sleeper("claude").record_dir();
    env.stop_herdr();
    let saved = fs::read(folder.join("record.json")).expect("a record");
    let mut record: Value = serde_json::from_slice(&saved).expect("JSON");
    let text: String = (0..SIZE / turn(0).len()).map(turn).collect();
    for number in 0..count {
        let id = format!("zz{number:06}");
        record["transcript"] = json!(env.write(format!("transcripts/{id}"), &text));
        record["id"] = json!(id);
        env.write(folder.with_file_name(id).join("record.json"), record.to_string());
    }
    for (words, what) in [("Ticket777", "one prompt"), ("lazy fox", "every prompt")] {
        let search = |_| {
            let start = Instant::now();
            let ran = env.command("herdr-hibernate").args(["search", words, "--json"]).output();
            let took = start.elapsed();
            let found: Vec<Value> =
                serde_json::from_slice(&ran.expect("it runs").stdout).expect("JSON");
            assert_eq!(found.len(), count);
            took
        };
        let measure = format!("`search` in {count} conversations of 5 MB, matching {what} of each");
        row(&measure, (0..effort.of(10)).map(search).collect::<Times>(), "1 s");
    }
}
