//! Times and sizes, as people write and read them.

use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer, Serialize, de};

/// Milliseconds on a clock that stands still while the machine sleeps. It starts with the process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(pub u64);

impl Moment {
    pub fn now() -> Self {
        // `Instant` is CLOCK_MONOTONIC on Linux and CLOCK_UPTIME_RAW on macOS: both skip sleep.
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(0) + START.elapsed()
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

pub fn millis(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Such as `612 MB` or `1.4 GB`.
pub fn size(bytes: u64) -> String {
    match bytes.saturating_add(500_000) / 1_000_000 {
        0 if bytes > 0 => "<1 MB".to_owned(),
        megabytes @ ..1000 => format!("{megabytes} MB"),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// Such as `45s`, `12m`, `3h05m` or `2d4h`.
pub fn span(span: Duration) -> String {
    match span.as_secs() {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..86_400 => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d{}h", s / 86_400, s % 86_400 / 3600),
    }
}

/// For `deserialize_with`: a time such as `30m`, `30 min` or `1h30m`.
pub fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let text = with_unit(from, "m")?;
    let parsed = humantime::parse_duration(&text.to_lowercase());
    parsed.map_err(|_| de::Error::custom(format!("{text:?} is not a time such as \"1h30m\"")))
}

/// For `deserialize_with`: a size such as `2GB` or `1.5 GiB`.
pub fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    let text = with_unit(from, "MB")?;
    let parsed = text.parse::<bytesize::ByteSize>().map(|size| size.as_u64());
    parsed.map_err(|_| de::Error::custom(format!("{text:?} is not a size such as \"1.5 GiB\"")))
}

/// For `with`: a time, in the form in which it is read.
pub mod time {
    pub use super::duration as deserialize;

    pub fn serialize<S: serde::Serializer>(
        time: &super::Duration,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_str(&humantime::format_duration(*time))
    }
}

/// For `with`: a size, in the form in which it is read.
pub mod quantity {
    pub use super::bytes as deserialize;

    pub fn serialize<S: serde::Serializer>(bytes: &u64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&bytesize::ByteSize(*bytes))
    }
}

/// The text of a quantity. A bare number is refused, as its unit would be a guess.
fn with_unit<'de, D: Deserializer<'de>>(from: D, likely: &str) -> Result<String, D::Error> {
    let text = match serde_json::Value::deserialize(from)? {
        serde_json::Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    match text.parse::<f64>() {
        Ok(_) => Err(de::Error::custom(format!("{text} has no unit; write \"{text}{likely}\""))),
        Err(_) => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_read_as_people_type_them() {
        for (text, minutes) in [("30m", 30), ("30 min", 30), ("1h30m", 90), (" 1.5 Hours", 90)] {
            assert_eq!(duration(json!(text)).unwrap().as_secs(), minutes * 60, "{text}");
        }
        assert_eq!(bytes(json!("2GB")).unwrap(), 2_000_000_000);
        assert_eq!(bytes(json!("1.5 GiB")).unwrap(), 3 << 29);
    }

    #[test]
    fn a_bare_number_gets_a_suggestion() {
        for bare in [json!(30), json!("30")] {
            assert_eq!(duration(bare).unwrap_err().to_string(), "30 has no unit; write \"30m\"");
        }
    }

    #[test]
    fn quantities_are_shown_short() {
        assert_eq!([size(0), size(9), size(612_400_000)], ["0 MB", "<1 MB", "612 MB"]);
        assert_eq!(size(999_600_000), "1.0 GB");
        assert_eq!(span(Duration::from_secs(11_100)), "3h05m");
    }
}
