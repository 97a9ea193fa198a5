//! Reads one file of one commit. Nothing is checked out, so no hook, filter or link takes effect.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::text;
use hibernate_sandbox::Source;
use tempfile::TempDir;
use tokio::process::Command;

use super::address::{Repository, check_reference};
use super::program::{self, TooLarge};
use super::{Fetched, Wanted};

/// How often the size of a fetch is looked at.
const WATCH: Duration = Duration::from_millis(20);
/// Room for the line that `git cat-file` puts before a file.
const HEADER: u64 = 128;

/// An empty repository to fetch into.
struct Scratch {
    folder: TempDir,
    most: u64,
}

pub async fn fetch(repository: &Repository, wanted: Wanted<'_>, most: u64) -> Result<Fetched> {
    let mut scratch = Scratch::new("sha1", most).await?;
    if let Err(error) = scratch.fetch_wanted(repository, wanted.commit).await {
        if error.is::<TooLarge>() || !scratch.has_long_ids(&repository.url).await {
            return Err(error);
        }
        scratch = Scratch::new("sha256", most).await?;
        scratch.fetch_wanted(repository, wanted.commit).await?;
    }
    let commit = scratch.git(&["rev-parse", "--verify", "FETCH_HEAD^{commit}"], "").await?;
    let commit = String::from_utf8(commit)?.trim().to_owned();
    let files = scratch.git(&["ls-tree", "-r", "-z", "--name-only", &commit], "").await?;
    let files = String::from_utf8_lossy(&files);
    let path = choose(files.split('\0'), &repository.path, wanted.file_name)?;
    let bytes = scratch.read(&commit, path).await?;
    Ok(Fetched { file_name: file_name(path).to_owned(), commit: Some(commit), bytes })
}

impl Scratch {
    /// `hash` must be the remote's, whatever the person's default is.
    async fn new(hash: &str, most: u64) -> Result<Self> {
        let scratch = Self { folder: tempfile::tempdir()?, most };
        let format = format!("--object-format={hash}");
        scratch.git(&["init", "--quiet", "--bare", "--template=", &format], "").await?;
        Ok(scratch)
    }

    /// Whether the remote names its objects by SHA-256.
    async fn has_long_ids(&self, url: &str) -> bool {
        let head = self.git(&["ls-remote", "--", url, "HEAD"], "").await.unwrap_or_default();
        head.iter().position(u8::is_ascii_whitespace) == Some(64)
    }

    async fn fetch_wanted(&self, repository: &Repository, commit: Option<&str>) -> Result<()> {
        // Not every server gives a commit by its id. The branch may still have the same file.
        if let Some(commit) = commit
            && self.fetch(&repository.url, commit).await.is_ok()
        {
            return Ok(());
        }
        self.fetch(&repository.url, repository.reference.as_deref().unwrap_or("HEAD")).await
    }

    async fn git(&self, arguments: &[&str], input: &str) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(self.folder.path()).env("GIT_TERMINAL_PROMPT", "0");
        // The fetched objects stay in a pack, whose size can be watched.
        git.args(["-c", "fetch.unpackLimit=1", "-c", "maintenance.auto=false"]).args(arguments);
        program::output(&mut git, input, self.most.saturating_add(HEADER)).await
    }

    async fn fetch(&self, url: &str, reference: &str) -> Result<()> {
        check_reference(reference)?;
        let arguments = ["fetch", "--quiet", "--depth=1", "--no-tags", "--", url, reference];
        let packs = self.folder.path().join("objects/pack");
        let outgrown = async {
            while size(&packs) <= self.most {
                tokio::time::sleep(WATCH).await;
            }
        };
        tokio::select! {
            fetched = self.git(&arguments, "") => fetched.map(drop),
            () = outgrown => bail!(TooLarge(self.most)),
        }
    }

    async fn read(&self, commit: &str, path: &str) -> Result<Vec<u8>> {
        let command = ["cat-file", "--batch", "--follow-symlinks"];
        let answer = self.git(&command, &format!("{commit}:{path}\n")).await?;
        let end = answer.iter().position(|&byte| byte == b'\n').context("git gave no answer")?;
        let header = String::from_utf8_lossy(&answer[..end]);
        match header.split(' ').collect::<Vec<_>>()[..] {
            [_, "blob", size] if let Ok(size) = size.parse::<u64>() => {
                ensure!(size <= self.most, TooLarge(self.most));
                Ok(answer[end + 1..].iter().take(size as usize).copied().collect())
            }
            ["symlink", _] => bail!("{} is a link out of the repository", text::fit(path, 200)),
            _ => bail!("the repository has no file {}", text::fit(path, 200)),
        }
    }
}

fn size(folder: &Path) -> u64 {
    let files = folder.read_dir().into_iter().flatten().flatten();
    files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The one `.wasm` at or below `path`. Of several, it is the one with the name of the last fetch.
fn choose<'a>(
    files: impl Iterator<Item = &'a str>,
    path: &'a str,
    last_name: Option<&str>,
) -> Result<&'a str> {
    if Source::is_file_name(path) {
        return Ok(path);
    }
    let is_guest = |file: &&str| Source::is_file_name(file) && !file.contains(char::is_control);
    let mut found: Vec<_> =
        files.filter(is_guest).filter(|file| Path::new(file).starts_with(path)).collect();
    let is_same = |file: &&str| Some(file_name(file)) == last_name;
    if found.iter().any(is_same) {
        found.retain(is_same);
    }
    match found[..] {
        [file] => Ok(file),
        [] => bail!(
            "there is no .wasm in it, and no .rules.toml; its author must commit the built file"
        ),
        _ => bail!(
            "there are {} .wasm files in it. Name one, as OWNER/REPO/PATH or URL//PATH: {}",
            found.len(),
            text::fit(&found.join(", "), 400)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_needed_only_among_several() {
        let choose = |path, last| {
            let files = ["README.md", "a/x.wasm", "ab/y.wasm"].into_iter();
            choose(files, path, last).map_err(|error| error.to_string())
        };
        assert_eq!(choose("a", None), Ok("a/x.wasm"));
        assert_eq!(choose("", Some("y.wasm")), Ok("ab/y.wasm"));
        assert!(choose("", None).unwrap_err().ends_with("a/x.wasm, ab/y.wasm"));
        assert!(choose("c", None).unwrap_err().starts_with("there is no .wasm"));
    }
}
