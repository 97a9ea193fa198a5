//! What was said, as read from each agent's own files.

use std::fs;
use std::path::{Path, PathBuf};

use hibernate_agents::Launch;
use hibernate_agents::conversation::{Conversation, Reader};
use serde_json::{Value, json};

/// The end of a conversation as `> prompt|reply`, and the prompts that have `word`.
fn read(
    profiles: &Path,
    agent: &str,
    transcripts: Vec<PathBuf>,
    word: &str,
) -> (String, Vec<String>) {
    let agent = &agent.into();
    let launch = &Launch::plain("/".into(), Vec::new());
    let conversation = Conversation { agent, session: &"one".into(), launch, transcripts };
    let reader = Reader::load(profiles, [agent]);
    let end = reader.end(&conversation).unwrap().into_iter();
    let end: Vec<_> =
        end.map(|it| format!("{}{}", if it.is_prompt { "> " } else { "" }, it.text)).collect();
    let mut found = Vec::new();
    reader.search(&conversation, &[word.into()], false, |text| found.push(text.into())).unwrap();
    (end.join("|"), found)
}

#[test]
fn only_what_the_person_and_the_agent_said_counts() {
    let prompt = |content: Value| json!({"type": "user", "message": {"content": content}});
    let rows = [
        prompt(json!("Say \"É\"\nnow")),
        json!({"type": "assistant", "message": {"content": [{"thinking": "é"}, {"text": "é!"}]}}),
        prompt(json!([{"tool_use_id": "t", "text": "é"}])),
        prompt(json!("<command-name>é</command-name>")),
        prompt(json!([{"text": "[Request interrupted by user for tool use]"}])),
        json!({"type": "user", "isMeta": true, "message": {"content": "é"}}),
        prompt(json!([{"type": "image"}, {"text": "<my-tag>mine</my-tag>"}])),
    ];
    let folder = tempfile::tempdir().unwrap();
    let [gone, copy] = ["gone", "copy"].map(|name| folder.path().join(name));
    fs::write(&copy, rows.map(|row| row.to_string()).join("\r\n") + "\n{\"type\":\"user\",\"to")
        .unwrap();
    let (end, found) = read(folder.path(), "claude", vec![gone, copy], "\"é\"");
    assert_eq!(
        (&*end, found),
        ("> Say \"É\"\nnow|é!|> <my-tag>mine</my-tag>", vec!["Say \"É\"\nnow".into()])
    );
}

#[test]
fn a_prompt_behind_a_note_of_the_agents_counts() {
    let prompt = |text| json!({"type": "user", "message": {"parts": [{"text": text}]}}).to_string();
    let note = "<system-reminder>\n[In a worktree]\n</system-reminder>";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chat");
    fs::write(&file, [note.to_owned(), format!("{note}\n\nmend the tree")].map(prompt).join("\n"))
        .unwrap();
    let (end, found) = read(folder.path(), "qwen", vec![file], "tree");
    assert_eq!((&*end, found), ("> mend the tree", vec!["mend the tree".into()]));
}

#[test]
fn a_fork_or_a_revert_keeps_the_turns_before_it() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("codex.toml"), format!("home = [{:?}]", home.path())).unwrap();
    let prompt = |text| {
        json!({"payload": {"item": {"type": "UserMessage", "content": text}}}).to_string() + "\n"
    };
    let base = |id, rows: &str| {
        let base = json!({"thread_id": id, "end_byte_offset": rows.len()});
        json!({"payload": {"history_base": base}}).to_string() + "\n"
    };
    let write = |name: &str, rows: String| {
        let file = home.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, rows).unwrap();
        file
    };
    let first = base("deleted", "") + &prompt("step one");
    let reverted = base("first", &first) + &prompt("step two");
    let forked = base("reverted", &reverted) + &prompt("step three");
    write("archived_sessions/rollout-first.jsonl", first + &prompt("step undone"));
    write("sessions/2026/01/01/rollout-first_reverted.jsonl", reverted + &prompt("step aside"));
    let file = write("sessions/2026/03/09/rollout-forked.jsonl", forked);

    let (end, found) = read(home.path(), "codex", vec![file], "step");
    assert_eq!(end, "> step one|> step two|> step three");
    assert_eq!(found, ["step one", "step two", "step three"]);
}

#[test]
fn a_database_gives_only_the_sessions_own_text() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("opencode.toml"), format!("home = [{:?}]", folder.path()))
        .unwrap();
    let rows = r#"
        PRAGMA journal_mode = WAL;
        CREATE TABLE message (id, time_created, data);
        CREATE TABLE part (id, message_id, session_id, data);
        INSERT INTO message VALUES ('b', 2, '{"role":"assistant"}'), ('a', 1, '{"role":"user"}');
        INSERT INTO part VALUES
            (1, 'b', 'one', '{"type":"text","text":"Hi"}'),
            (2, 'a', 'one', '{"type":"text","text":"hi there"}'),
            (3, 'a', 'one', '{"type":"text","text":"hi","synthetic":true}'),
            (4, 'a', 'two', '{"type":"text","text":"hi"}');"#;
    let writer = rusqlite::Connection::open(folder.path().join("opencode.db")).unwrap();
    writer.execute_batch(rows).unwrap();
    let (end, found) = read(folder.path(), "opencode", Vec::new(), "hi");
    assert_eq!((&*end, found), ("> hi there|Hi", vec!["hi there".into()]));
}
