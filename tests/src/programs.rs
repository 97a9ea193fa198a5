//! Which programs a run uses, as its environment says.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Tells the herdr stand-in which release to be: `0.8.2` (the default) or `0.9.5`.
pub const VERSION_VARIABLE: &str = "STAND_IN_VERSION";

/// Real herdr, if this run is to use it.
pub fn real_herdr() -> Option<PathBuf> {
    path_from("HERDR_BIN")
}

/// The `node_modules` folder with the real agents, if this run is live. They need real herdr.
pub fn real_agents() -> Option<PathBuf> {
    real_herdr().and(path_from("AGENT_MODULES"))
}

/// The product's binary.
pub fn host() -> PathBuf {
    path_from("HIBERNATE_BIN").unwrap_or_else(|| built("herdr-hibernate"))
}

/// A binary of this workspace, built with the same profile as the running one.
pub fn built(name: &str) -> PathBuf {
    let exe = env::current_exe().expect("the path of this program");
    let folder = exe.parent().expect("the folder of this program");
    match folder.parent() {
        Some(above) if folder.ends_with("deps") => above.join(name),
        _ => folder.join(name),
    }
}

/// A program on the `PATH`.
pub fn installed(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

/// The root of the source tree.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate lies in the workspace")
}

/// Builds what `cargo run` leaves out: the stand-ins and, unless one is named, the host.
pub fn build_missing() -> anyhow::Result<()> {
    // Set by `cargo run`. Whoever runs the executable itself has built the rest too.
    let Some(cargo) = env::var_os("CARGO") else { return Ok(()) };
    let mut build = Command::new(cargo);
    build.current_dir(checkout()).args(["build", "--bins", "-p", env!("CARGO_PKG_NAME")]);
    if path_from("HIBERNATE_BIN").is_none() {
        build.args(["-p", "herdr-hibernate"]);
    }
    // Cargo names each profile's folder after it, except that of `dev`.
    let folder = built(".").canonicalize()?;
    if let Some(profile) = folder.file_name().filter(|&name| name != "debug") {
        build.arg("--profile").arg(profile);
    }
    anyhow::ensure!(build.status()?.success(), "the build failed");
    Ok(())
}

fn path_from(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty())?;
    let path = Path::new(&value).canonicalize();
    Some(path.unwrap_or_else(|error| panic!("{variable}={}: {error}", value.display())))
}
