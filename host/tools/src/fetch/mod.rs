//! Fetches a published guest, with git or curl. Only commands do this; the daemon never does.

mod address;
mod git;
mod program;

pub use address::Address;
use anyhow::{Context, Result, ensure};
use hibernate_protocol::text;
use hibernate_sandbox::{Limits, Source};
use tokio::process::Command;

pub struct Fetched {
    pub file_name: String,
    pub commit: Option<String>,
    pub bytes: Vec<u8>,
}

/// The result of an earlier fetch of the same address.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub file_name: Option<&'a str>,
    /// With none, the newest is fetched.
    pub commit: Option<&'a str>,
}

pub async fn fetch(address: &str, wanted: Wanted<'_>, limits: &Limits) -> Result<Fetched> {
    // A URL that is refused may hold a password, so that error does not repeat it.
    let parsed = Address::parse(address)?;
    let work = async {
        let fetched = match &parsed {
            Address::Git(repository) => git::fetch(repository, wanted, limits.file_size).await?,
            Address::File(url) => download(url, limits.file_size).await?,
        };
        ensure!(
            fetched.bytes.starts_with(b"\0asm")
                || Source::File((&fetched.file_name).into()).is_list(),
            "{} is not WebAssembly; it may be a web page, or a Git LFS pointer",
            text::fit(&fetched.file_name, 80)
        );
        Ok(fetched)
    };
    let late = || format!("it took over {:?} (`fetch_time` under [limits])", limits.fetch_time);
    let result = tokio::time::timeout(limits.fetch_time, work).await.ok().with_context(late);
    result.flatten().with_context(|| format!("cannot fetch {}", text::fit(address, 200)))
}

async fn download(url: &str, most: u64) -> Result<Fetched> {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--fail", "--silent", "--show-error", "--globoff", "--location"]);
    curl.args(["--proto", "=https", "--proto-redir", "=https", "--url", url]);
    let path = url.split(['?', '#']).next().unwrap_or(url);
    Ok(Fetched {
        file_name: path.rsplit('/').next().unwrap_or(path).to_owned(),
        commit: None,
        bytes: program::output(&mut curl, "", most).await?,
    })
}
