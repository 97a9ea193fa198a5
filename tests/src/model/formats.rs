//! An answer, as each API puts it.

use serde_json::{Value, json};

pub enum Answer<'a> {
    Text(String),
    Call { tool: &'a str, input: &'a str },
}

#[derive(Clone, Copy)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Gemini { streams: bool },
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        match path.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            "completions" => Some(Self::Chat),
            "generateContent" => Some(Self::Gemini { streams: false }),
            "streamGenerateContent" => Some(Self::Gemini { streams: true }),
            _ => None,
        }
    }

    /// The content type and the body.
    pub fn reply(self, request: &Value, answer: &Answer) -> (&'static str, String) {
        let model = request["model"].as_str().unwrap_or_default();
        let named = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
        };
        let whole = |body: Value| ("application/json", body.to_string());
        let stream = match self {
            Self::Messages => messages_events(model, answer).iter().map(named).collect(),
            Self::Responses => responses_events(answer).iter().map(named).collect(),
            Self::Chat if request["stream"] == true => {
                format!("data: {}\n\ndata: [DONE]\n\n", completion(model, answer, "delta"))
            }
            Self::Chat => return whole(completion(model, answer, "message")),
            Self::Gemini { streams: true } => format!("data: {}\n\n", candidates(answer)),
            Self::Gemini { streams: false } => return whole(candidates(answer)),
        };
        ("text/event-stream", stream)
    }
}

fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

fn messages_events(model: &str, answer: &Answer) -> Vec<Value> {
    let (block, delta, stop) = match answer {
        Answer::Text(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Answer::Call { tool, input } => (
            json!({"type": "tool_use", "id": fresh_id("toolu"), "name": tool, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input}),
            "tool_use",
        ),
    };
    let usage = json!({"input_tokens": 10, "output_tokens": 5});
    let message = json!({
        "id": fresh_id("msg"), "type": "message", "role": "assistant",
        "model": model, "content": [], "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses_events(answer: &Answer) -> Vec<Value> {
    let id = fresh_id("item");
    let item = match answer {
        Answer::Text(text) => json!({
            "id": id, "type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        }),
        Answer::Call { tool, input } => json!({
            "id": id, "type": "function_call", "call_id": id, "name": tool, "arguments": input,
        }),
    };
    let usage = json!({"input_tokens": 10, "output_tokens": 5, "total_tokens": 15});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

/// `part` is `delta` in a stream, and else `message`.
fn completion(model: &str, answer: &Answer, part: &str) -> Value {
    let (message, finish) = match answer {
        Answer::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Answer::Call { tool, input } => {
            let call = json!({
                "index": 0, "id": fresh_id("call"), "type": "function",
                "function": {"name": tool, "arguments": input},
            });
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    json!({
        "id": fresh_id("chat"), "created": 1, "model": model,
        "object": if part == "delta" { "chat.completion.chunk" } else { "chat.completion" },
        "choices": [{"index": 0, part: message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    })
}

fn candidates(answer: &Answer) -> Value {
    let part = match answer {
        Answer::Text(text) => json!({"text": text}),
        Answer::Call { tool, input } => {
            let args: Value = serde_json::from_str(input).unwrap_or_default();
            json!({"functionCall": {"name": tool, "args": args}})
        }
    };
    json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    })
}
