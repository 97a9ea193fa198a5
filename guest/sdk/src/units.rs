//! Times and sizes, as people write and read them.

use std::fmt;
use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

/// Milliseconds on a clock that stands still while the machine sleeps. It starts again with the
/// daemon, so do not store one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub u64);

impl Instant {
    /// The time of the current call.
    pub fn now() -> Self {
        Self(crate::sys::system::now())
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// The time from then until now.
    pub fn elapsed(self) -> Duration {
        Self::now().since(self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(Span(span).millis()))
    }
}

/// A length of time in settings, such as `"30m"`, `"30 min"` or `"1h30m"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_secs(minutes * 60))
    }

    pub(crate) fn millis(self) -> u64 {
        self.0.as_millis().try_into().unwrap_or(u64::MAX)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            0 => write!(f, "{}ms", self.millis()),
            s @ ..60 => write!(f, "{s}s"),
            s @ ..3600 => write!(f, "{}m", s / 60),
            s if s % 3600 < 60 => write!(f, "{}h", s / 3600),
            s => write!(f, "{}h{:02}m", s / 3600, s % 3600 / 60),
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = with_unit(from, "m")?;
        let parsed = humantime::parse_duration(&text.to_ascii_lowercase()).map(Self);
        parsed.map_err(|_| de::Error::custom(format!("\"{text}\" is not a time such as \"1h30m\"")))
    }
}

/// Bytes of memory. In settings, such as `"2GB"` or `"1.5 GiB"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.saturating_add(500_000) / 1_000_000 {
            0 if self.0 > 0 => f.write_str("<1 MB"),
            megabytes @ ..1000 => write!(f, "{megabytes} MB"),
            _ => {
                let tenths = self.0.saturating_add(50_000_000) / 100_000_000;
                write!(f, "{}.{} GB", tenths / 10, tenths % 10)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = with_unit(from, "GB")?;
        let parsed = text.parse::<bytesize::ByteSize>().map(|size| Self(size.as_u64()));
        parsed.map_err(|_| de::Error::custom(format!("\"{text}\" is not a size such as \"2GB\"")))
    }
}

/// The text of a quantity. A bare number is refused, as its unit would be a guess.
fn with_unit<'de, D: Deserializer<'de>>(from: D, likely: &str) -> Result<String, D::Error> {
    let text = match serde_json::Value::deserialize(from)? {
        serde_json::Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '.') {
        return Err(de::Error::custom(format!("{text} has no unit; write \"{text}{likely}\"")));
    }
    Ok(text)
}
