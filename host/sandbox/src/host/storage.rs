//! `storage`: one small file for each guest.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use hibernate_process::file::{confine, replace_in};
use hibernate_protocol::Moment;
use serde::{Deserialize, Serialize};
use wasmtime::Result;

use super::Host;
use crate::bindings::storage;
use crate::bindings::types::Error;
use crate::config::StorageFile;

const FORMAT: u32 = 1;
/// The bytes that an entry counts for beyond its key and value, so that empty ones are not free.
const OVERHEAD: usize = 64;

/// The bytes that a guest may have written each second, on average. A save counts for at least this.
const WRITE_RATE: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub struct Storage {
    format: u32,
    /// Where the guest that stored this is from.
    origin: Option<String>,
    entries: BTreeMap<String, Vec<u8>>,
    /// Without a file, the entries last as long as the guest.
    #[serde(skip)]
    file: Option<StorageFile>,
    #[serde(skip)]
    unsaved: bool,
    #[serde(skip)]
    next_save: Moment,
}

impl Storage {
    /// A damaged file, or another guest's, counts as empty. One from a newer version is left alone.
    pub fn open(file: StorageFile, origin: String) -> Self {
        let json = confine(&file.folder).and_then(|it| it.read(&file.name)).unwrap_or_default();
        let stored = serde_json::from_slice::<serde_json::Value>(&json).unwrap_or_default();
        if stored["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Self::default();
        }
        let is_own = |stored: &Self| stored.origin.as_ref().is_none_or(|it| *it == origin);
        let stored = Self::deserialize(stored).ok().filter(is_own).unwrap_or_default();
        Self { format: FORMAT, origin: Some(origin), file: Some(file), ..stored }
    }

    /// When its changes may be written, if it has any.
    pub fn due(&self) -> Option<Moment> {
        (self.unsaved && self.file.is_some()).then_some(self.next_save)
    }

    /// Writes the file, if anything changed.
    pub fn save(&mut self, now: Moment) -> io::Result<()> {
        let (true, Some(file)) = (std::mem::take(&mut self.unsaved), &self.file) else {
            return Ok(());
        };
        let json = serde_json::to_vec(self)?;
        self.next_save = now + Duration::from_secs(json.len().div_ceil(WRITE_RATE) as u64);
        replace_in(&file.folder, &file.name, json)
    }
}

impl storage::Host for Host {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.ledger.storage.entries.get(&key).cloned())
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<Result<(), Error>> {
        let storage = &mut self.ledger.storage;
        let others = storage.entries.iter().filter(|(other, _)| **other != key);
        let sizes = others.chain([(&key, &value)]).map(|(k, v)| k.len() + v.len() + OVERHEAD);
        if sizes.sum::<usize>() as u64 > self.ledger.limits.storage {
            return Ok(Err(Error::OverLimit));
        }
        storage.unsaved |= storage.entries.get(&key) != Some(&value);
        storage.entries.insert(key, value);
        Ok(Ok(()))
    }

    fn delete(&mut self, key: String) -> Result<()> {
        self.ledger.storage.unsaved |= self.ledger.storage.entries.remove(&key).is_some();
        Ok(())
    }

    fn keys(&mut self) -> Result<Vec<String>> {
        Ok(self.ledger.storage.entries.keys().cloned().collect())
    }
}
