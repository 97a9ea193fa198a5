//! Long runs at random. The seed fixes the choices, not the timing.
//!
//! - `soak [CYCLES [SEED]]` kills the daemon and the sleepers while agents stop and wake.
//! - `soak input [MESSAGES [SEED [AGENT]...]]` prompts and types at agents while they do.
//! - `soak keys [SEQUENCES [SEED [AGENT]]]` compares keys at an awake agent and at a sleeping one.
//! - `soak wait [CALLS [SEED [AGENT]]]` prompts twelve sleepers at a time with `herdr agent prompt --wait`.

mod input;
mod keys;
mod kills;
mod wait;

use std::env;

use hibernate_tests::programs;

fn main() -> anyhow::Result<()> {
    let mut args = env::args().skip(1).peekable();
    let kind = args.next_if(|arg| ["input", "keys", "wait"].contains(&arg.as_str()));
    let count = args.next().map(|arg| arg.parse()).transpose()?;
    let seed = args.next().map(|arg| arg.parse()).transpose()?;
    let seed = seed.unwrap_or_else(|| fastrand::u64(..1 << 30));
    programs::build_missing()?;
    match kind.as_deref() {
        Some("input") => input::run(count.unwrap_or(2000), seed, &Vec::from_iter(args)),
        Some("keys") => {
            keys::run(count.unwrap_or(200), seed, &args.next().unwrap_or("claude".into()))
        }
        Some("wait") => wait::run(count.unwrap_or(36), &args.next().unwrap_or("claude".into())),
        _ => kills::run(count.unwrap_or(1000), seed),
    }
    Ok(())
}
