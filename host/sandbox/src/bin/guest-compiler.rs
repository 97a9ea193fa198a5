//! The `compile` subcommand alone, for this crate's tests.

fn main() -> anyhow::Result<()> {
    hibernate_sandbox::compile_main(&std::env::args_os().skip(2).collect::<Vec<_>>())
}
