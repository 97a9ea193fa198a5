//! A conversation in an SQLite database, which running agents may be writing to.

use std::path::Path;

use hibernate_protocol::SessionId;
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use super::Message;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    /// Below the agent's folder.
    file: String,
    /// Takes the session's id. Each row is whether the person said it, and the text, oldest first.
    query: String,
}

impl Database {
    pub fn read(
        &self,
        home: &Path,
        session: &SessionId,
        each: &mut dyn FnMut(Message),
    ) -> rusqlite::Result<()> {
        let database =
            Connection::open_with_flags(home.join(&self.file), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut query = database.prepare(&self.query)?;
        let mut rows = query.query([session.as_str()])?;
        while let Some(row) = rows.next()? {
            let text: Option<String> = row.get(1)?;
            each(Message { is_prompt: row.get(0)?, text: text.unwrap_or_default() });
        }
        Ok(())
    }
}
