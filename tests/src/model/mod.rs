//! A model server on loopback, speaking Anthropic's, OpenAI's and Gemini's APIs.
//!
//! The last prompt chooses the answer. `CALL TOOL {JSON}` gets that tool call. Anything else gets
//! `REPLY-N`, where N counts the prompts: `SLOW N` after N seconds, and `HOLD` after
//! [`Model::release`].

mod formats;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use self::formats::{Answer, Api};

/// How the text begins that agents add to a conversation in the person's name.
const INJECTED: [&str; 4] = ["<system-rem", "<session_context", "<env", "# AGENTS"];

const KEPT_REQUESTS: usize = 8;

/// One turn of a conversation, as the model received it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Turn {
    pub model: String,
    /// All that the person has said in the conversation, oldest first.
    pub prompts: Vec<String>,
}

pub struct Model {
    server: Arc<Server>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    turns: Mutex<Vec<Turn>>,
    /// The whole request of each of the last few turns, by the turn's index.
    requests: Mutex<BTreeMap<usize, String>>,
    /// How many turns had arrived at the last release.
    released: Mutex<usize>,
    release: Condvar,
}

impl Model {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").expect("a free port on loopback"));
        let model = Self { server: server.clone(), shared: Arc::default() };
        let shared = model.shared.clone();
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let shared = shared.clone();
                // An agent that is stopped drops its connection, which is no fault.
                thread::spawn(move || shared.serve(request));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn turns(&self) -> Vec<Turn> {
        self.turns_from(0)
    }

    /// The turns from this index on.
    pub fn turns_from(&self, first: usize) -> Vec<Turn> {
        self.shared.turns.lock().unwrap()[first..].to_vec()
    }

    /// The request of a recent turn, as JSON.
    pub fn request(&self, index: usize) -> String {
        self.shared.requests.lock().unwrap()[&index].clone()
    }

    /// Answers the `HOLD` prompts that have arrived.
    pub fn release(&self) {
        *self.shared.released.lock().unwrap() = self.turns().len();
        self.shared.release.notify_all();
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.release();
        self.server.unblock();
    }
}

impl Shared {
    fn serve(&self, mut request: Request) -> io::Result<()> {
        let path = request.url().split('?').next().unwrap_or_default().to_owned();
        if path.ends_with("/v1/models") {
            let models = json!({"object": "list", "data": [{"id": "mock", "object": "model"}]});
            return respond(request, ("application/json", models.to_string()));
        }
        let Some(api) = Api::at(&path) else { return request.respond(Response::empty(404)) };
        let body: Value = serde_json::from_reader(request.as_reader())?;
        let model = body["model"].as_str().or(path.rsplit(['/', ':']).nth(1)).unwrap_or_default();
        let items: Vec<&Value> =
            ["messages", "input", "contents"].iter().flat_map(|key| list(&body[key])).collect();
        let said = items.iter().filter(|item| item["role"] == "user").flat_map(|item| texts(item));
        let prompts: Vec<String> = said.map(str::to_owned).collect();

        let mut answer = Answer::Text(format!("REPLY-{}", prompts.len()));
        // A request without tools is a side job of the agent's, such as naming the session.
        if items.iter().chain([&&body]).any(|item| list(&item["tools"]).next().is_some()) {
            let is_talk = |item: &&&Value| {
                let is_injected = all_texts(item).count() > 0 && texts(item).count() == 0;
                item["role"] != "system" && item["role"] != "developer" && !is_injected
            };
            let last = items.iter().rfind(is_talk).and_then(|item| texts(item).last());
            let turn = Turn { model: model.to_owned(), prompts };
            answer = self.take_turn(turn, &body, last.unwrap_or_default()).unwrap_or(answer);
        }
        respond(request, api.reply(&body, &answer))
    }

    /// Notes the turn and follows the order in its last prompt.
    fn take_turn<'a>(&self, turn: Turn, request: &Value, last: &'a str) -> Option<Answer<'a>> {
        let number = {
            let mut turns = self.turns.lock().unwrap();
            let mut requests = self.requests.lock().unwrap();
            requests.insert(turns.len(), request.to_string());
            requests.retain(|index, _| index + KEPT_REQUESTS > turns.len());
            turns.push(turn);
            turns.len()
        };
        // Some agents put lines of their own around a prompt.
        let mut lines =
            last.lines().map(|line| line.trim().split_once(' ').unwrap_or((line.trim(), "")));
        let (order, rest) = lines.find(|(order, _)| ["CALL", "SLOW", "HOLD"].contains(order))?;
        match order {
            "CALL" => {
                return rest.split_once(' ').map(|(tool, input)| Answer::Call { tool, input });
            }
            "SLOW" => thread::sleep(Duration::from_secs(rest.parse().ok()?)),
            "HOLD" => {
                let released = self.released.lock().unwrap();
                drop(self.release.wait_while(released, |released| *released < number));
            }
            _ => {}
        }
        None
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn all_texts(item: &Value) -> impl Iterator<Item = &str> {
    let blocks = list(&item["content"]).chain(list(&item["parts"]));
    item["content"].as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()))
}

fn texts(item: &Value) -> impl Iterator<Item = &str> {
    all_texts(item)
        .map(without_reminder)
        .filter(|text| !INJECTED.iter().any(|start| text.trim_start().starts_with(start)))
}

/// Qwen puts its note on a worktree in front of the prompt, in the same text.
fn without_reminder(text: &str) -> &str {
    let note = text.strip_prefix("<system-reminder>\n[");
    note.and_then(|it| it.split_once("</system-reminder>")).map_or(text, |(_, rest)| rest.trim())
}

fn respond(request: Request, (kind, body): (&str, String)) -> io::Result<()> {
    let kind = Header::from_bytes("content-type", kind).expect("a valid header");
    request.respond(Response::from_string(body).with_header(kind))
}

/// Takes a turn with the model at `url`, as the agent stand-in does, and returns the reply's text.
pub fn ask(url: &str, model: &str, prompts: &[String]) -> io::Result<String> {
    let messages: Vec<Value> =
        prompts.iter().map(|text| json!({"role": "user", "content": text})).collect();
    let body = json!({"model": model, "tools": [{}], "messages": messages}).to_string();
    let mut stream = TcpStream::connect(url.trim_start_matches("http://"))?;
    let head = format!("POST /v1/messages HTTP/1.0\r\ncontent-length: {}\r\n\r\n", body.len());
    stream.write_all((head + &body).as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let data = reply.lines().filter_map(|line| line.strip_prefix("data: "));
    let events = data.filter_map(|data| serde_json::from_str::<Value>(data).ok());
    Ok(events.filter_map(|event| event["delta"]["text"].as_str().map(str::to_owned)).collect())
}
