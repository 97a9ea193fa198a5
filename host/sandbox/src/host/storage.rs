//! `storage`: one small file for each guest.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wasmtime::Result;

use super::Host;
use crate::bindings::storage;
use crate::bindings::types::Error;

const FORMAT: u32 = 1;
/// What an entry counts for beyond its key and value, so that empty ones are not free.
const OVERHEAD: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Storage {
    format: u32,
    entries: BTreeMap<String, Vec<u8>>,
    /// Without a file, the entries last as long as the guest.
    #[serde(skip)]
    file: Option<PathBuf>,
    #[serde(skip)]
    unsaved: bool,
}

impl Storage {
    /// A damaged file counts as empty. One from a newer version is left alone.
    pub fn open(file: PathBuf) -> Self {
        let json = fs::read(&file).unwrap_or_default();
        let stored = serde_json::from_slice::<serde_json::Value>(&json).unwrap_or_default();
        if stored["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Self::default();
        }
        Self { format: FORMAT, file: Some(file), ..Self::deserialize(stored).unwrap_or_default() }
    }

    /// Writes the file, if anything changed.
    pub fn save(&mut self) -> io::Result<()> {
        let (true, Some(file)) = (std::mem::take(&mut self.unsaved), &self.file) else {
            return Ok(());
        };
        hibernate_process::file::replace(file, serde_json::to_vec(self)?)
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
