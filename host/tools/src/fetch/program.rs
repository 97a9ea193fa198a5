//! Runs git or curl, so that it says no more than is wanted and does not outlive the wait for it.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use hibernate_process::Table;
use hibernate_protocol::text;
use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

const LONGEST_COMPLAINT: u64 = 64 << 10;

/// The error of a source that is larger than `file_size`.
#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {} KiB (`file_size` under [limits])", .0 >> 10)]
pub struct TooLarge(pub u64);

/// Ends a program and its helpers when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let (Some(pid), Ok(table)) = (self.0.id(), Table::read()) {
            table.descendants(pid).iter().for_each(|helper| drop(helper.id.signal(Signal::KILL)));
        }
    }
}

/// The program's output, which must be no more than `most` bytes.
pub async fn output(command: &mut Command, input: &str, most: u64) -> Result<Vec<u8>> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let child = command.spawn().with_context(|| format!("cannot run {name}; is it installed?"))?;
    let Running(child) = &mut Running(child);
    child.stdin.take().context("it has no input")?.write_all(input.as_bytes()).await?;
    let (printed, said) = tokio::try_join!(
        read(child.stdout.take(), most),
        read(child.stderr.take(), LONGEST_COMPLAINT)
    )?;
    if !child.wait().await?.success() {
        let said = String::from_utf8_lossy(&said);
        let cause = said.lines().find(|line| !line.starts_with("warning")).unwrap_or("it failed");
        bail!("{name} says: {}", text::fit(cause, 300));
    }
    Ok(printed)
}

async fn read(stream: Option<impl AsyncRead + Unpin>, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream
        .context("it has no output")?
        .take(most.saturating_add(1))
        .read_to_end(&mut bytes)
        .await?;
    ensure!(bytes.len() as u64 <= most, TooLarge(most));
    Ok(bytes)
}
