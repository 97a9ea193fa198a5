//! Compares the requests that two agents make of the model.

use std::path::Path;

use hibernate_tests::Value;
use regex_lite::Regex;

/// The fields that only identify a process, a session or a place in a cache.
const IDENTIFIERS: [&str; 8] = [
    "cache_control",
    "call_id",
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
pub fn comparable(request: &str, folder: &Path) -> Value {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let varying = r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{6,}\b|\d\d:\d\d(:\d\d)?|\d+\.\d+ ?(s|seconds)\b|\b(PGID|PID): \d+|\d{7,} tokens|127\.0\.0\.1:\d+";
    let mut request = request.replace(&*name, "FOLDER").parse().expect("a request in JSON");
    strip(&mut request, &Regex::new(varying).expect("a fixed pattern"));
    request
}

fn strip(value: &mut Value, varying: &Regex) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !IDENTIFIERS.contains(&key.as_str()));
            fields.values_mut().for_each(|field| strip(field, varying));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| strip(item, varying)),
        Value::String(text) => *text = varying.replace_all(text, "…").into_owned(),
        _ => {}
    }
}

/// The first field in which two requests differ, and how.
pub fn difference(awake: &Value, woken: &Value) -> Option<String> {
    let mut keys = [awake, woken].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let key = keys.find(|&key| awake[key] != woken[key])?;
    let [awake, woken] = [awake, woken].map(|request| request[key].to_string());
    let same = awake.chars().zip(woken.chars()).take_while(|(a, b)| a == b).count();
    let around = |text: &str| {
        text.chars().skip(same.saturating_sub(CONTEXT)).take(3 * CONTEXT).collect::<String>()
    };
    Some(format!("{key}: {} <> {}", around(&awake), around(&woken)))
}
