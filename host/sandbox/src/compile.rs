//! Turns a `.wasm` into cached machine code, in a child, so that Cranelift's memory is never in
//! the daemon and a file made to exhaust it costs only the child.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash as _, Hasher};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, anyhow, bail, ensure};
use hibernate_process::{console, file};
use hibernate_protocol::text;
use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Module};

use crate::bundled::Bundled;
use crate::config::{Folders, Limits};
use crate::source::{Hash, Source};

/// The cache keeps this many files, and drops the oldest.
const CACHED: usize = 32;

/// The daemon and the compiler must agree on all of this.
pub fn engine() -> anyhow::Result<Engine> {
    let mut config = Config::new();
    config.consume_fuel(true).wasm_backtrace_max_frames(None).generate_address_map(false);
    // Unwind tables serve only native debuggers, and would stay in the daemon's memory.
    config.native_unwind_info(false);
    // Mach ports would cost a thread.
    config.macos_use_mach_ports(false);
    Engine::new(&config).map_err(|error| anyhow!("cannot start wasmtime: {error:#}"))
}

/// Takes the guest with this hash from the cache, compiling it first if it is not there.
pub async fn compiled(
    engine: &Engine,
    source: &Source,
    hash: &Hash,
    folders: &Folders,
    limits: &Limits,
) -> anyhow::Result<Component> {
    let mut version = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut version);
    let cached = folders.cache.join(format!("{}-{:016x}.cwasm", hash.hex(), version.finish()));
    if let Ok(component) = map(engine, &cached) {
        return Ok(component);
    }

    let mut child = tokio::process::Command::new(&folders.compiler);
    child.arg("compile");
    match source {
        Source::Bundled(bundled) => child.arg(bundled.name),
        Source::File(path) => child.arg(std::path::absolute(path)?),
    };
    let numbers = [limits.file_size, limits.compile_memory, limits.compile_time.as_secs()];
    child.arg(hash.hex()).arg(std::path::absolute(&cached)?).args(numbers.map(|n| n.to_string()));
    child.env_remove("RUST_BACKTRACE").stdin(Stdio::null()).kill_on_drop(true);
    let Ok(output) = tokio::time::timeout(limits.compile_time, child.output()).await else {
        bail!("compiling took over {:?} (`compile_time` under [limits])", limits.compile_time);
    };
    let output = output.with_context(|| format!("cannot run {}", folders.compiler.display()))?;
    match output.status.code() {
        Some(0) => map(engine, &cached),
        Some(_) => {
            let said = text::fit(String::from_utf8_lossy(&output.stdout).trim(), 600);
            bail!(if said.is_empty() {
                format!("the compiler failed: {}", output.status)
            } else {
                said
            })
        }
        None => bail!(
            "the compiler was ended ({}), most likely by `compile_memory` under [limits]",
            output.status
        ),
    }
}

#[expect(unsafe_code)]
fn map(engine: &Engine, cached: &Path) -> anyhow::Result<Component> {
    // SAFETY: the cache is private to the user, and only `store` writes there: wasmtime's own
    // output, synced and then renamed into place, so a file never changes while it is mapped.
    let component = unsafe { Component::deserialize_file(engine, cached) };
    component.map_err(|error| anyhow!("cannot load {}: {error:#}", cached.display()))
}

/// The hidden `compile` subcommand. The parent reads the cause of a failure from standard output.
pub fn compile_main(args: &[OsString]) -> anyhow::Result<()> {
    let [source, hash, cached, file_size, memory, seconds] = args else {
        bail!("`compile` is run by herdr-hibernate itself; to check a .wasm, use `policy inspect`");
    };
    let number = |text: &OsString| text.to_string_lossy().parse::<u64>();
    let bundled = source.to_str().and_then(Bundled::named);
    let source = bundled.map_or_else(|| Source::File(source.into()), Source::Bundled);
    // The processor limit ends an orphan. macOS may refuse the one on memory, and ignores it.
    let limits = [
        (Resource::Core, 0),
        (Resource::Data, number(memory)?),
        (Resource::Cpu, number(seconds)?.saturating_add(2)),
    ];
    for (resource, most) in limits {
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    compile(&source, &hash.to_string_lossy(), number(file_size)?)
        .and_then(|code| store(&code, cached.as_ref()).context("cannot write to the cache"))
        .inspect_err(|error| console::print(&format!("{error:#}\n")))
}

fn compile(source: &Source, hash: &str, file_size: u64) -> anyhow::Result<Vec<u8>> {
    let mut wasm = source.read(file_size)?;
    ensure!(Hash::of(&wasm).hex() == hash, "{source} changed while it was read; try again");
    ensure!(wasm.starts_with(b"\0asm"), "{source} is not WebAssembly; name a .wasm file");
    let engine = engine()?;
    if wasm.starts_with(b"\0asm\x01\0\0\0") {
        // The encoder panics on a module that is cut short, as one is while cargo writes it.
        Module::validate(&engine, &wasm).map_err(|e| anyhow!("it is damaged: {e:#}"))?;
        wasm = wit_component::ComponentEncoder::default()
            .validate(true)
            .module(&wasm)
            .and_then(|mut encoder| encoder.encode())
            .context(
                "it is a module that cannot be made a component; build it with the SDK, for \
                 wasm32-unknown-unknown or wasm32-wasip2",
            )?;
    }
    engine.precompile_component(&wasm).map_err(|e| anyhow!("it does not compile: {e:#}"))
}

fn store(code: &[u8], cached: &Path) -> anyhow::Result<()> {
    let folder = cached.parent().context("it has no folder")?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut entries: Vec<_> = fs::read_dir(folder)?
        .filter_map(|entry| entry.and_then(|e| Ok((e.metadata()?.modified()?, e.path()))).ok())
        .filter(|(_, path)| path.extension().is_some_and(|e| e == "cwasm" || e == "part"))
        .collect();
    entries.sort();
    for (_, old) in entries.iter().rev().skip(CACHED - 1) {
        let _ = fs::remove_file(old);
    }
    Ok(file::replace(cached, code)?)
}
