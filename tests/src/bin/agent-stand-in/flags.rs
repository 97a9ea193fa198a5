//! Command lines, read as the real agents read them. The product's profiles are not used here.

use anyhow::{Context, Result, ensure};

const TAKE_ONE: &str = "--agent --api-key --append-system-prompt --ask-for-approval --cd --config \
    --conversation --effort --model --permission-mode --prompt --resume --sandbox --session \
    --session-id --settings --thread";
const TAKE_MANY: &str = "--add-dir --allowedTools --mcp-config";

#[derive(Default)]
pub struct Flags {
    given: Vec<(String, String)>,
    pub session: Option<String>,
    pub prompt: Option<String>,
    pub directory: Option<String>,
}

fn long_name<'a>(kind: &str, flag: &'a str) -> &'a str {
    match (kind, flag) {
        ("codex", "-a") => "--ask-for-approval",
        ("codex", "-C") => "--cd",
        ("codex", "-c") => "--config",
        ("codex", "-s") => "--sandbox",
        (_, "-c") => "--continue",
        (_, "-m") => "--model",
        (_, "-r") => "--resume",
        (_, "-s") => "--session",
        (_, "-w") => "--worktree",
        _ => flag,
    }
}

fn selector(kind: &str) -> &str {
    match kind {
        "opencode" => "--session",
        "agy" | "letta" => "--conversation",
        "mastracode" => "--thread",
        _ => "--resume",
    }
}

impl Flags {
    pub fn parse(kind: &str, words: &[String]) -> Result<Self> {
        let mut flags = Self::default();
        let mut positionals = Vec::new();
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                positionals.push(word.clone());
                continue;
            }
            let (name, joined) =
                word.split_once('=').map_or((&**word, None), |(a, b)| (a, Some(b)));
            let name = long_name(kind, name);
            let is_in = |list: &str| list.split_whitespace().any(|flag| flag == name);
            let mut values = Vec::from_iter(joined.map(str::to_owned));
            if joined.is_none() && (is_in(TAKE_ONE) || is_in(TAKE_MANY)) {
                values.push(words.next().with_context(|| format!("{name} needs a value"))?.clone());
            }
            while let Some(more) = words.next_if(|next| {
                !next.starts_with('-') && (is_in(TAKE_MANY) || name == "--worktree")
            }) {
                values.push(more.clone());
            }
            flags.given.push((name.to_owned(), values.pop().unwrap_or_default()));
        }

        let selectors = flags.given.iter().filter(|(name, _)| {
            [selector(kind), "--continue", "--session-id"].contains(&name.as_str())
        });
        ensure!(selectors.count() <= 1, "Error: only one flag may choose the session");
        flags.session = flags.value(selector(kind)).map(str::to_owned);
        let mut positionals = positionals.into_iter().peekable();
        if kind == "codex" && positionals.next_if(|word| word == "resume").is_some() {
            flags.session = positionals.next();
        }
        if kind == "opencode" {
            flags.directory = positionals.next();
        }
        flags.prompt = positionals.next().or(flags.value("--prompt").map(str::to_owned));
        Ok(flags)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.given.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }
}
