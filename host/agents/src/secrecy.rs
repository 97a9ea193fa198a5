//! Tells what may be written to disk from what must stay in memory. Doubt means memory.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

/// Whether a variable, flag or key with this name may hold a credential.
pub fn suggests_credential(name: &str) -> bool {
    const PARTS: [&str; 13] = [
        "auth", "bearer", "cookie", "cred", "header", "jwt", "key", "licen", "mnemonic", "pass",
        "secret", "token", "webhook",
    ];
    const WORDS: [&str; 15] = [
        "dsn", "hmac", "otp", "pat", "pin", "psw", "pw", "pwd", "tkn", "tok", "salt", "seed",
        "session", "sig", "sk",
    ];
    // `--dangerously-bypass-approvals` has no password in it.
    let name = name.to_ascii_lowercase().replace("bypass", "");
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    PARTS.iter().any(|part| name.contains(part)) || words.any(|word| WORDS.contains(&word))
}

/// Whether a variable with this name may say where credentials are sent, or whose they are.
pub fn suggests_endpoint(name: &str) -> bool {
    ["_URL", "_URI", "ENDPOINT", "_HOST", "_BASE", "_PROFILE"]
        .iter()
        .any(|part| name.contains(part))
}

/// A plain word, a small number, a version or a path, under a name that suggests no credential.
pub fn is_harmless(name: &str, value: &OsStr) -> bool {
    let is_small_number = |part: &str| part.parse::<u16>().is_ok();
    let is_word =
        |part: &str| part.chars().all(|c| c.is_ascii_alphabetic()) && !has_random_run(part, 6);
    let is_setting = |text: &str| {
        text.len() <= 24
            && text
                .split(['.', '_', '-', '+', ',', '/'])
                .all(|part| is_word(part) || is_small_number(part))
    };
    let is_plain = is_path(value) || value.to_str().is_some_and(is_setting);
    // Only of a variable does this word say so. To firejail it is an option that must not be lost.
    let is_telling = suggests_credential(name) || name.to_ascii_lowercase().contains("private");
    value.is_empty() || is_plain && !is_telling && !holds_credential(value)
}

/// Base64 can start with a slash too, so the path's first folder must exist.
fn is_path(value: &OsStr) -> bool {
    let top: std::path::PathBuf = Path::new(value).components().take(2).collect();
    let is_relative =
        ["~/", "./", "../"].iter().any(|to| value.as_bytes().starts_with(to.as_bytes()));
    is_relative || top.is_absolute() && top.exists()
}

/// A run of letters and digits that is no word: it mixes the two, or changes case all along.
fn has_random_run(text: &str, length: usize) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let capitals = run.chars().filter(char::is_ascii_uppercase).count();
        let is_mixed_case = capitals * 3 > run.len() && capitals < run.len();
        run.len() >= length && (run.contains(|c: char| c.is_ascii_digit()) || is_mixed_case)
    })
}

/// Whether a text of any length, such as an argument, seems to have a credential inside.
pub fn holds_credential(text: &OsStr) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let shapes = concat!(
            r"://[^/\s]*@|^[^/\s:@]+:[^/\s]*@|://\S*\?|\b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|xai|hf|npm)[-_]\S{6}",
            r"|\b(AKIA|AIza|eyJ)\S{8}|(?i:\bbearer\s)|-----BEGIN",
        );
        let assignment = r#"([\w.-]+)(?:\\?["']\s*:|\s*=|:)"#;
        [shapes, assignment].map(|pattern| Regex::new(pattern).expect("the pattern is fixed"))
    });
    let [shapes, assignment] = &*PATTERNS;
    let lossy = text.to_string_lossy();
    if is_path(text) && !lossy.contains(['=', '@']) {
        return false;
    }
    // Any value that goes into a program's environment counts, as its names are not ours to judge.
    let is_telling =
        |name: &str| suggests_credential(name) || name.split(['.', '-']).any(|part| part == "env");
    shapes.is_match(&lossy)
        || has_random_run(&lossy, 12)
        || assignment.captures_iter(&lossy).any(|found| is_telling(&found[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_words_numbers_and_paths_are_harmless() {
        for value in ["bar", "8080", "en_US.UTF-8", "", "/usr/a b\n'c", "/usr/bin:/bin", "~/x"] {
            assert!(is_harmless("FOO", value.as_ref()), "{value}");
        }
        assert!(is_harmless("FOO", OsStr::from_bytes(b"/usr/\xff")));
    }

    #[test]
    fn a_telling_name_or_an_odd_value_is_not() {
        for name in ["API_KEY", "GH_TOKEN", "PGPASSWORD", "DB_PW", "MYSQL_PWD", "my_secret", "PAT"]
        {
            assert!(!is_harmless(name, "abc".as_ref()), "{name}");
        }
        for value in [
            "two words",
            "hunter2",
            "Tr0ub4dor",
            "8675309",
            "a8f3k2m9x1q7",
            "sk-made-up-value",
            "postgres://me:pw@db/x",
            "/9j4AAQSkZJRg/ABAQ",
            "a-long-passphrase-of-plain-words",
        ] {
            assert!(!is_harmless("FOO", value.as_ref()), "{value}");
        }
    }

    #[test]
    fn credentials_are_found_inside_arguments() {
        for argument in [
            r#"{"mcpServers":{"a":{"env":{"X":"y"}}}}"#,
            r#"{"apiKey": "y"}"#,
            "providers.a.bearer_token=y",
            "--api-key=y",
            "--env=FOO=y",
            "Authorization: Basic y",
            "https://example.com/mcp?k=y",
            "alice:hunter2@proxy:3128",
        ] {
            assert!(holds_credential(argument.as_ref()), "{argument}");
        }
        for argument in [
            "claude-sonnet-4-5-20250929",
            "Never print a token.",
            "Bash(git log:*)",
            "model_reasoning_effort=high",
            "bypassPermissions",
            "--private=/usr/share",
            "/usr/lib/0a1b2c3d4e5f6a7b8c9d/bin",
        ] {
            assert!(!holds_credential(argument.as_ref()), "{argument}");
        }
    }
}
