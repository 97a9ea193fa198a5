//! herdr's events. They may be late, replayed or lost, so each is only a reason to look again.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::NAME;

/// herdr polls each of these ten times a second, so the list is short.
const KINDS: [&str; 7] = [
    "tab.focused",
    "tab.closed",
    "workspace.focused",
    "workspace.closed",
    "pane.closed",
    "pane.moved",
    "pane.agent_detected",
];

/// Calls `stirred` after each event, and each time that the connection is lost. Never returns.
pub async fn watch(socket: &Path, stirred: impl Fn()) {
    loop {
        // Why it ended does not matter: the look that follows finds out.
        let _ = listen(socket, &stirred).await;
        stirred();
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn listen(socket: &Path, stirred: impl Fn()) -> io::Result<()> {
    let params = json!({ "subscriptions": KINDS.map(|kind| json!({ "type": kind })) });
    let request = json!({ "id": NAME, "method": "events.subscribe", "params": params });
    let mut stream = UnixStream::connect(socket).await?;
    stream.write_all(format!("{request}\n").as_bytes()).await?;
    let mut ignored = [0; 4096];
    while stream.read(&mut ignored).await? > 0 {
        stirred();
    }
    Ok(())
}
