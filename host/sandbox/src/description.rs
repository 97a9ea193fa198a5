//! A guest's description of itself, in custom sections. Nothing of it is run, and nothing is
//! verified.

use hibernate_protocol::text;
use serde::Deserialize;
use wasmparser::{Parser, Payload};

use crate::rule_list::RuleList;
use crate::source::Source;

/// The longest text that is shown, in cells, and the most settings.
const LONGEST: usize = 240;
const MOST_SETTINGS: usize = 100;

/// Each text is safe to print.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Description {
    pub name: Option<String>,
    pub version: Option<String>,
    pub purpose: Option<String>,
    pub source: Option<String>,
    pub license: Option<String>,
    pub settings: Vec<Setting>,
}

/// One line of the section `hibernate:settings`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Setting {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub required: bool,
    pub default: Option<serde_json::Value>,
    pub help: String,
}

impl Description {
    /// Of a `.wasm`, or of a list of one-line rules.
    pub fn of(source: &Source, bytes: &[u8]) -> Self {
        if source.is_list() {
            let Ok(list) = RuleList::parse(bytes) else { return Self::default() };
            let version = list.version.as_deref().map(clean);
            let purpose = list.description.as_deref().map(clean);
            Self { version, purpose, ..Self::default() }
        } else {
            Self::read(bytes)
        }
    }

    /// A component's own sections come after those of its modules, and so outrank them.
    pub fn read(wasm: &[u8]) -> Self {
        let mut description = Self::default();
        for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
            let Payload::CustomSection(section) = payload else { continue };
            let field = match section.name() {
                "hibernate:name" => &mut description.name,
                "version" => &mut description.version,
                "description" => &mut description.purpose,
                "source" => &mut description.source,
                "licenses" => &mut description.license,
                "hibernate:settings" => {
                    description.settings = Setting::read_all(section.data());
                    continue;
                }
                _ => continue,
            };
            *field = Some(clean(&String::from_utf8_lossy(section.data())));
        }
        description
    }
}

impl Setting {
    fn read_all(lines: &[u8]) -> Vec<Self> {
        let settings = serde_json::Deserializer::from_slice(lines).into_iter::<Self>();
        let cleaned = settings.map_while(Result::ok).map(|setting| Self {
            name: clean(&setting.name),
            kind: clean(&setting.kind),
            help: clean(&setting.help),
            ..setting
        });
        cleaned.take(MOST_SETTINGS).collect()
    }

    /// The default, as config.toml would have it.
    pub fn default_text(&self) -> Option<String> {
        let value = toml::Value::try_from(self.default.as_ref()?).ok()?;
        Some(clean(&value.to_string()))
    }
}

fn clean(said: &str) -> String {
    text::fit(said.trim(), LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bundled;

    #[test]
    fn each_bundled_guest_says_what_it_is_for() {
        for bundled in Bundled::all() {
            let Description { version, purpose, settings, .. } = Description::read(bundled.bytes);
            assert!(version.is_some() && purpose.is_some(), "{}", bundled.name);
            assert!(settings.iter().all(|setting| !setting.help.is_empty()), "{}", bundled.name);
        }
        let idle = &Description::read(Bundled::default_policy().bytes).settings[0];
        assert_eq!((&*idle.name, idle.default_text().as_deref()), ("idle", Some("\"30m\"")));
    }

    #[test]
    fn a_description_is_only_text_and_a_damaged_one_is_passed_over() {
        let wasm = b"\0asm\x01\0\0\0\0\x0e\x07version\x1b[2J1\n\0\x15\x12hibernate:settings{{";
        let expected = Description { version: Some("[2J1".into()), ..Description::default() };
        assert_eq!(Description::read(wasm), expected);
        assert_eq!(Description::read(b"no module"), Description::default());
    }
}
