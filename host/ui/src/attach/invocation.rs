//! Tells herdr's interactive client from everything else that its command line can start.

use std::ffi::OsString;

#[derive(Debug, PartialEq)]
pub enum Invocation<'a> {
    LocalClient {
        session: Option<&'a str>,
    },
    /// A subcommand, a remote machine, or an option that we do not know.
    Other,
}

impl<'a> Invocation<'a> {
    pub fn of(args: &'a [OsString]) -> Self {
        let args: Option<Vec<&str>> = args.iter().map(|arg| arg.to_str()).collect();
        let session = match args.as_deref() {
            Some([] | ["client"]) => None,
            Some(["session", "attach", "help" | "--help" | "-h"]) => return Self::Other,
            Some(["--session", name] | ["session", "attach", name]) => Some(*name),
            Some([option]) if option.starts_with("--session=") => option.strip_prefix("--session="),
            _ => return Self::Other,
        };
        Self::LocalClient { session }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    #[test]
    fn a_session_is_found_however_it_is_named() {
        assert_eq!(Invocation::of(&[]), Invocation::LocalClient { session: None });
        for line in ["--session work", "--session=work", "session attach work"] {
            let expected = Invocation::LocalClient { session: Some("work") };
            assert_eq!(Invocation::of(&args(line)), expected, "{line}");
        }
    }

    #[test]
    fn all_else_is_handed_to_herdr() {
        for line in [
            "tab list",
            "--session work server stop",
            "--remote box",
            "--session work --remote box",
            "--no-session",
            "--version",
            "--session",
            "session attach --help",
        ] {
            assert_eq!(Invocation::of(&args(line)), Invocation::Other, "{line}");
        }
    }
}
