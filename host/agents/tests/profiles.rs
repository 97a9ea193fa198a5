//! Profiles and config, as people write them.

use std::path::Path;

use hibernate_agents::{Agents, Composer};

fn load(files: &[(&str, &str)], config: &str) -> anyhow::Result<Agents> {
    let folder = tempfile::tempdir()?;
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text)?;
    }
    Agents::load(folder.path(), &toml::from_str(config)?, &Default::default())
}

fn error(files: &[(&str, &str)], config: &str) -> String {
    format!("{:#}", load(files, config).unwrap_err())
}

fn bare(agents: &Agents, kind: &str, session: &str) -> Option<String> {
    let launch = agents.bare_launch(&kind.into(), &session.into(), Path::new("/"))?;
    Some(launch.manual_command().replace("cd / && ", ""))
}

#[test]
fn each_agent_is_resumed_as_herdr_would() {
    let agents = load(&[], "").unwrap();
    for (form, programs) in [
        ("--resume ID", "claude cursor-agent grok devin droid qodercli qwen hermes"),
        ("--resume=ID", "copilot omp"),
        ("--session ID", "pi kimi opencode kilo"),
        ("--conversation ID", "agy letta"),
        ("resume ID", "codex"),
        ("--thread ID", "mastracode"),
    ] {
        for program in programs.split(' ') {
            let kind = program.trim_end_matches("-agent");
            assert_eq!(bare(&agents, kind, "ID").unwrap(), format!("{program} {form}"));
        }
    }
    let letta = bare(&agents, "letta", "default:A").unwrap();
    assert_eq!(letta, "letta --conversation default --agent A");
}

#[test]
fn an_id_that_would_be_a_flag_is_not_resumed() {
    assert_eq!(bare(&load(&[], "").unwrap(), "claude", "--dangerously-skip-permissions"), None);
}

#[test]
fn a_file_adds_an_agent_or_changes_only_what_it_names() {
    let amp = "\u{feff}format = 1\r\nprograms = ['amp']\r\nresume = '-r {session_id}'\r\n";
    let codex = "resume = 'again {session_id}'\ncomposer = false";
    let agents = load(&[("amp.toml", amp), ("codex.toml", codex)], "").unwrap();
    assert_eq!(bare(&agents, "amp", "ID").unwrap(), "amp -r ID");
    assert_eq!(bare(&agents, "codex", "ID").unwrap(), "codex again ID");
    assert_eq!(agents.read_screen(&"codex".into(), "").composer, Composer::Unknown);
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (file, words) in [
        ("resum = 'x'", "unknown field `resum`"),
        ("format = 2", "only `format = 1`"),
        ("resume = '--last'", "has no {session_id}"),
        ("[arguments]\nkeep = ['--a B C']", "is not a flag"),
        ("[composer]\nhidden = '('", "composer.hidden"),
        ("= =", "line 1"),
    ] {
        let message = error(&[("claude.toml", file)], "");
        assert!(message.contains("claude.toml") && message.contains(words), "{message}");
    }
    for (config, words) in [
        ("[clod]", "[agents.clod] names no agent; the profiles are agy, claude"),
        ("[claude]\nargs = ['--new', 'x']", "add \"--new VALUE\" or \"--new\" to `flags`"),
        ("[claude]\nargs = ['hello']", "a prompt or a choice of session cannot be added"),
    ] {
        let message = error(&[], config);
        assert!(message.contains(words), "{message}");
    }
}
