//! Compares the requests that two agents make of the model.

use std::collections::BTreeSet;
use std::path::Path;

use hibernate_tests::{Value, json};
use regex_lite::Regex;

/// The fields that only identify a process, a session or a place in a cache.
const IDENTIFIERS: [&str; 9] = [
    "cache_control",
    "call_id",
    "classifier_context",
    "client_metadata",
    "id",
    "metadata",
    "prompt_cache_key",
    "tool_call_id",
    "tool_use_id",
];
/// How many characters are shown on each side of a difference.
const CONTEXT: usize = 70;

/// The request without all that must differ: ids, times, and the folder of its environment.
pub fn comparable(request: &str, folder: &Path, ignored: &[String]) -> Value {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let varying = r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{6,}\b|\d\d:\d\d(:\d\d)?(\.\d+)?|\d+ ms\b|plans/[a-z-]+\.md|\([0-9a-f]{4}\)|duration_ms>\d+|\d+\.\d+ ?(s|seconds)\b|\b(PGID|PID): \d+|\d{7,} tokens|127\.0\.0\.1:\d+";
    let mut request = request.replace(&*name, "FOLDER").parse().expect("a request in JSON");
    strip(&mut request, &Regex::new(varying).expect("a fixed pattern"));
    let ignored: Vec<_> = ignored.iter().map(|it| Regex::new(it).expect("a pattern")).collect();
    for key in ["messages", "contents"] {
        if let Some(Value::Array(messages)) = request.get_mut(key) {
            *messages = messages.iter().flat_map(parts).collect();
            for part in messages.iter_mut() {
                if let Value::String(text) = &mut part[1] {
                    ignored.iter().for_each(|it| *text = it.replace_all(text, "").into_owned());
                }
            }
            messages.retain(|part| part[1] != "");
        }
    }
    request
}

/// Each part of a message, behind its role. A resume may group them otherwise.
fn parts(message: &Value) -> Vec<Value> {
    let content = message.get("content").or(message.get("parts")).unwrap_or(&Value::Null);
    let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    let parts = parts.iter().map(|part| part.get("text").unwrap_or(part));
    let parts = parts.chain(message.get("tool_calls")).filter(|part| !part.is_null());
    parts.map(|part| json!([message["role"], part])).collect()
}

fn strip(value: &mut Value, varying: &Regex) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !IDENTIFIERS.contains(&key.as_str()));
            fields.values_mut().for_each(|field| strip(field, varying));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| strip(item, varying)),
        // The arguments of a call, which a resume may space otherwise.
        Value::String(text) if let Ok(inner @ Value::Object(_)) = text.parse() => {
            *value = inner;
            strip(value, varying);
        }
        Value::String(text) => *text = varying.replace_all(text.trim(), "…").into_owned(),
        _ => {}
    }
}

/// Each field in which two requests differ, and how.
pub fn difference(awake: &Value, woken: &Value) -> Option<String> {
    let fields = [awake, woken].into_iter().filter_map(Value::as_object);
    let keys: BTreeSet<_> = fields.flat_map(|it| it.keys()).collect();
    let differing = keys.into_iter().filter(|&key| awake[key] != woken[key]);
    let found: Vec<_> =
        differing.map(|key| format!("{key}: {}", contrast(&awake[key], &woken[key]))).collect();
    (!found.is_empty()).then(|| found.join("; "))
}

/// Both values, around the first place at which they differ.
fn contrast(awake: &Value, woken: &Value) -> String {
    let [awake, woken] = [awake, woken].map(Value::to_string);
    let same = awake.chars().zip(woken.chars()).take_while(|(a, b)| a == b).count();
    let around = |text: &str| {
        text.chars().skip(same.saturating_sub(CONTEXT)).take(3 * CONTEXT).collect::<String>()
    };
    format!("{} <> {}", around(&awake), around(&woken))
}
