//! Long runs at random. The seed fixes the choices, not the timing.
//!
//! - `soak [CYCLES [SEED]]` kills the daemon and the sleepers while agents stop and wake.
//! - `soak input [MESSAGES [SEED [AGENT]...]]` prompts and types at agents while they do.

mod input;
mod kills;

use std::env;

use hibernate_tests::programs;

fn main() -> anyhow::Result<()> {
    let mut args = env::args().skip(1).peekable();
    let is_input = args.next_if_eq("input").is_some();
    let count = args.next().map(|arg| arg.parse()).transpose()?;
    let seed = args.next().map(|arg| arg.parse()).transpose()?;
    let seed = seed.unwrap_or_else(|| fastrand::u64(..1 << 30));
    programs::build_missing()?;
    if is_input {
        input::run(count.unwrap_or(2000), seed, &Vec::from_iter(args));
    } else {
        kills::run(count.unwrap_or(1000), seed);
    }
    Ok(())
}
