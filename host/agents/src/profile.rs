//! Profiles: the description of each kind of agent, as data.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io, mem};

use anyhow::{Context, Result, anyhow, ensure};
use hibernate_process::Environment;
use hibernate_process::file::read_toml;
use hibernate_protocol::{AgentKind, SessionId, screen};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::arguments::{Arguments, Grammar, Obstacle};
use crate::children::Children;
use crate::commands::Commands;
use crate::composer::Layout;
use crate::config::{AgentConfig, Names, Template};
use crate::end_hooks::EndHooks;
use crate::job::Signature;
use crate::locator::SessionLocator;
use crate::modes::Setting;
use crate::pattern::{Pattern, shows};
use crate::raw::Raw;
use crate::release::Releases;
use crate::session_signs::Sessions;
use crate::tool_shell::ToolShell;
use crate::words::Words;
use crate::{defaults, messages, overlay, settings};

const FORMAT: u32 = 1;

macro_rules! bundled {
    ($($kind:literal)*) => {
        [$(($kind, include_str!(concat!("../profiles/", $kind, ".toml")))),*]
    };
}

const BUNDLED: [(&str, &str); 19] = bundled!(
    "agy" "claude" "codex" "copilot" "cursor" "devin" "droid" "gemini" "grok" "hermes" "kilo"
    "kimi" "letta" "mastracode" "omp" "opencode" "pi" "qodercli" "qwen"
);

/// The agents that herdr detects and that have no profile.
const WITHOUT_PROFILE: [&str; 4] = ["amp", "cline", "kiro", "maki"];

/// The context of an error in one of the person's own profiles.
#[derive(Debug, thiserror::Error)]
#[error("the profile {}", .0.display())]
pub struct BrokenProfile(PathBuf);

/// One file of `profiles/`. docs/profiles.md describes each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    format: u32,
    /// The day of its last change, by which an older overlay is told.
    revised: Option<Date>,
    pub releases: Option<Releases>,
    #[serde(default)]
    pub words: Words,
    /// The names that it runs under. The first is the one that herdr would type.
    pub programs: Vec<String>,
    /// Parts of the path of its script or binary, for where that has another name.
    #[serde(default)]
    pub paths: Vec<String>,
    resume: Template,
    /// Other forms of `resume`, for ids that start with a prefix. The prefix is taken off.
    #[serde(default)]
    resume_by_prefix: BTreeMap<String, Template>,
    /// `resume` also opens a session that has had no turn, which a fresh start then keeps.
    #[serde(default)]
    pub resumes_empty: bool,
    /// The folder in which it keeps its conversations.
    #[serde(default)]
    home: Vec<String>,
    pub integration: Option<Integration>,
    #[serde(rename = "witness")]
    pub adapter: Option<Adapter>,
    /// A detached child with one of these arguments serves other panes too.
    #[serde(default)]
    pub shared: Vec<String>,
    #[serde(default)]
    pub save_env: Names,
    #[serde(default)]
    pub arguments: Grammar,
    pub composer: Option<Layout>,
    #[serde(default)]
    pub work_sign: WorkSign,
    /// In the last lines of the screen: work goes on in the background.
    background: Option<Pattern>,
    pub session: Option<Sessions>,
    pub conversation: Option<messages::Format>,
    #[serde(default)]
    pub modes: BTreeMap<String, Setting>,
    /// Where the value of each flag is read that can be changed in the conversation.
    #[serde(default)]
    pub settings: BTreeMap<String, settings::Source>,
    #[serde(default)]
    pub defaults: BTreeMap<String, defaults::Source>,
    #[serde(default)]
    pub variables: BTreeMap<String, settings::Switch>,
    pub commands: Option<Commands>,
    pub tool_shell: Option<ToolShell>,
    /// The agent can go back in its conversation, and writes that down only with its next turn.
    pub rewinds: Option<Rewinds>,
    #[serde(default)]
    pub end_hooks: EndHooks,
    #[serde(default)]
    pub children: Children,
    /// The agent has not been shown to come back whole, so it sleeps by itself only if it is
    /// configured.
    #[serde(default)]
    pub unproven: bool,
    /// Why `resume` does not bring a conversation back. Only a configured command is used then.
    pub unresumable: Option<String>,
    #[serde(skip)]
    pub config: AgentConfig,
    /// The `args` of `config`, parsed.
    #[serde(skip)]
    pub added: Arguments,
}

/// `[work_sign]` in a profile: what herdr takes for a sign that the agent is in a turn.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkSign {
    /// At the start of the terminal's title.
    pub title: Option<String>,
    /// Anywhere on the screen.
    pub line: Option<String>,
    /// herdr goes by the reports of the agent's integration, which makes none at a start.
    #[serde(default)]
    pub report: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rewinds {
    /// On the screen: the person has only scrolled back.
    pub scrolled: Option<Pattern>,
}

/// The code in `adapters` that reads an agent's own files and screen.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Adapter {
    Claude,
    Codex,
    OpenCode,
}

/// The hook by which herdr learns the agent's session.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Integration {
    /// As in `herdr integration install NAME`.
    pub name: String,
    #[serde(default)]
    files: Vec<String>,
}

impl Integration {
    /// `None` if the profile cannot tell.
    pub fn is_installed(&self, environment: &Environment) -> Option<bool> {
        (!self.files.is_empty()).then(|| self.file(environment).is_some())
    }

    pub fn file(&self, environment: &Environment) -> Option<PathBuf> {
        self.files.iter().filter_map(|file| expand(file, environment)).find(|file| file.exists())
    }
}

/// A path that may start with `~` or `$VARIABLE`. `None` if that is not set.
pub fn expand(path: &str, environment: &Environment) -> Option<PathBuf> {
    let (head, below) = path.split_once('/').unwrap_or((path, ""));
    let variable = match head.strip_prefix('$') {
        Some(variable) => variable,
        None if head == "~" => "HOME",
        None => return Some(path.into()),
    };
    let base = environment.get(&OsString::from(variable)).filter(|value| !value.is_empty())?;
    Some(Path::new(base).join(below).components().collect())
}

impl Profile {
    pub fn home(&self, environment: &Environment) -> Option<PathBuf> {
        let mut places = self.home.iter().map(String::as_str).chain(["~"]);
        places.find_map(|place| expand(place, environment))
    }

    pub fn signature(&self) -> Signature<'_> {
        Signature { programs: &self.programs, paths: &self.paths, shared: &self.shared }
    }

    pub fn locator(&self, home: Option<&Path>) -> SessionLocator {
        if let (Some(Adapter::Claude), Some(home)) = (self.adapter, home) {
            return SessionLocator::Claude { home: Raw::new(home) };
        }
        SessionLocator::Arguments { programs: self.programs.clone(), paths: self.paths.clone() }
    }

    pub fn shows_background_work(&self, ansi: &str) -> bool {
        const LAST_LINES: usize = 5;
        let last_lines = || -> Vec<_> {
            let text = screen::text_only(ansi);
            let lines = text.lines().rev().map(str::trim).filter(|line| !line.is_empty());
            lines.take(LAST_LINES).map(str::to_owned).collect()
        };
        self.background.is_some() && shows(&self.background, &last_lines())
    }

    /// Whether only herdr can say which session the agent is in.
    pub fn needs_integration(&self) -> bool {
        !matches!(self.adapter, Some(Adapter::Claude | Adapter::Codex))
            && self.session.as_ref().is_none_or(Sessions::need_herdr)
    }

    /// The arguments that resume `session`, or start afresh with none. No program is in front.
    pub fn resuming(&self, session: Option<&SessionId>, arguments: &Arguments) -> Vec<OsString> {
        let Some(session) = session else {
            return arguments.command.iter().cloned().chain(arguments.words()).collect();
        };
        let special = self.resume_by_prefix.iter().find_map(|(prefix, template)| {
            Some(template.fill(&session.as_str().strip_prefix(prefix)?.into(), &[], None))
        });
        let selector = special.unwrap_or_else(|| self.resume.fill(session, &[], None));
        arguments.command.iter().cloned().chain(selector).chain(arguments.words()).collect()
    }

    /// A flag whose permissions may have been taken back in the conversation, with nothing on the
    /// screen to say so. One that the person names in config.toml is theirs to answer for.
    pub fn unverifiable_grant<'a>(&self, arguments: &'a Arguments) -> Option<&'a str> {
        let is_wanted = |name: &str| {
            self.added.has(name) || self.config.flags.iter().any(|flag| flag.is_called(name))
        };
        let is_shown = |name: &str| {
            self.adapter.is_some() || self.modes.values().any(|setting| setting.is_set_by(name))
        };
        arguments.lenient().find(|name| !is_shown(name) && !is_wanted(name))
    }

    /// A person's own `[arguments]` or `composer = false` may leave a bundled mode no use.
    fn parse_modes(mut self, own: &toml::Table) -> Result<Self> {
        for (name, mut setting) in mem::take(&mut self.modes) {
            match setting.parse_flags(&self.arguments) {
                Ok(()) if self.composer.is_some() => drop(self.modes.insert(name, setting)),
                Err(error) if own.contains_key("modes") => return Err(error),
                _ => {}
            }
        }
        Ok(self)
    }

    fn configure(&mut self, config: &AgentConfig) -> Result<()> {
        self.config = config.clone();
        self.unproven = false;
        self.arguments.keep.splice(..0, config.flags.iter().cloned());
        let args: Vec<_> = config.args.iter().map(OsString::from).collect();
        self.added = self.arguments.parse(&args).map_err(|obstacle| match obstacle {
            Obstacle::UnknownFlag(flag) => anyhow!("add \"{flag} VALUE\" or \"{flag}\" to `flags`"),
            Obstacle::Refused(flag) => anyhow!("it cannot be resumed with {flag}"),
            Obstacle::UnknownWord => anyhow!("only flags and their values can be added"),
        })?;
        let is_whole = args.iter().all(|word| self.added.words().contains(word));
        ensure!(is_whole, "a prompt or a choice of session cannot be added");
        Ok(())
    }
}

/// The bundled profiles, with the person's own files from `folder` laid over them.
pub fn load(
    folder: &Path,
    configs: &BTreeMap<String, AgentConfig>,
) -> Result<BTreeMap<AgentKind, Profile>> {
    let mut own = own_files(folder).with_context(|| format!("reading {}", folder.display()))?;
    let mut profiles = BTreeMap::new();
    for (kind, bundled) in BUNDLED {
        profiles.insert(kind.into(), read(bundled, own.remove(kind))?);
    }
    for (kind, file) in own {
        profiles.insert(kind.into(), read("", Some(file))?);
    }
    for (kind, config) in configs {
        let known = || profiles.keys().map(AgentKind::as_str).collect::<Vec<_>>().join(", ");
        let unknown = format!("[agents.{kind}] names no agent; the profiles are {}", known());
        let profile = profiles.get_mut(&kind.as_str().into()).context(unknown)?;
        profile.configure(config).with_context(|| format!("`args` under [agents.{kind}]"))?;
    }
    Ok(profiles)
}

/// One profile, with the person's own file laid over it unless that is broken.
pub fn load_one(folder: &Path, kind: &AgentKind) -> Option<Profile> {
    let bundled = bundled(kind.as_str());
    let own = Some(folder.join(format!("{kind}.toml"))).filter(|file| file.exists());
    read(bundled, own).or_else(|_| read(bundled, None)).ok()
}

/// The text of a bundled profile, which is empty for any other kind.
pub fn bundled(kind: &str) -> &'static str {
    BUNDLED.iter().find(|(name, _)| *name == kind).map_or("", |(_, text)| text)
}

/// Each file of the person's that is older than its bundled profile, with the keys that it hides.
pub fn stale_overlays(folder: &Path) -> Vec<(PathBuf, Vec<String>)> {
    let stale = |(kind, file): (String, PathBuf)| {
        let revised = read(bundled(&kind), None).ok()?.revised?;
        let written = Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()?;
        let own = read_toml(&file).ok()??.trim_start_matches('\u{feff}').parse().ok()?;
        let keys = overlay::shadowed(&bundled(&kind).parse().ok()?, &own);
        let is_older = TimeZone::UTC.to_datetime(written).date() < revised;
        (is_older && !keys.is_empty()).then_some((file, keys))
    };
    own_files(folder).unwrap_or_default().into_iter().filter_map(stale).collect()
}

pub fn kinds(folder: &Path) -> Vec<String> {
    let known = BUNDLED.iter().map(|(kind, _)| kind).chain(&WITHOUT_PROFILE);
    let own = own_files(folder).unwrap_or_default().into_keys();
    let kinds: BTreeSet<_> = known.map(ToString::to_string).chain(own).collect();
    kinds.into_iter().collect()
}

fn own_files(folder: &Path) -> io::Result<BTreeMap<String, PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
        entries => entries?,
    };
    let files = entries.filter_map(|entry| {
        let path = entry.ok()?.path();
        let kind = path.file_name()?.to_str()?.strip_suffix(".toml")?.to_owned();
        (!kind.starts_with('.')).then_some((kind, path))
    });
    Ok(files.collect())
}

fn read(bundled: &str, own: Option<PathBuf>) -> Result<Profile> {
    let Some(file) = own else {
        return with_words(bundled.parse()?)?.parse_modes(&toml::Table::new());
    };
    let laid_over = || -> Result<Profile> {
        let text = read_toml(&file)?.context("it is missing")?;
        let mut table: toml::Table = bundled.parse()?;
        // A person who writes a file for an agent has configured it, and may have mended its
        // resume.
        table.retain(|key, _| !["unproven", "unresumable"].contains(&key));
        let own: toml::Table = text.trim_start_matches('\u{feff}').parse()?;
        overlay::apply(&mut table, own.clone());
        let profile = with_words(table)?;
        ensure!(profile.format == FORMAT, "this version reads only `format = {FORMAT}`");
        ensure!(!profile.programs.is_empty(), "`programs` must name the agent's program");
        profile.parse_modes(&own)
    };
    laid_over().with_context(|| BrokenProfile(file.clone()))
}

/// A profile that borrows another agent's adapter has that agent's words too, under its own.
fn with_words(mut table: toml::Table) -> Result<Profile> {
    if let Some(adapter) = table.get("witness").and_then(toml::Value::as_str) {
        let mut borrowed: toml::Table = bundled(adapter).parse()?;
        borrowed.retain(|key, _| key == "words");
        overlay::apply(&mut borrowed, table.remove_entry("words").into_iter().collect());
        table.extend(borrowed);
    }
    Ok(table.try_into()?)
}
