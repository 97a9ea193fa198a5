//! A disk that forgets whatever was not synced, and that can fill up.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::rc::Rc;

use fastrand::Rng;

use hibernate_core::store::Disk;

#[derive(Clone, Default)]
pub struct FaultyDisk(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    /// Each name leads to a folder (`None`) or to a file's number.
    names: BTreeMap<String, Option<usize>>,
    synced_names: BTreeMap<String, Option<usize>>,
    /// Each file's content, and that content as last synced.
    files: Vec<(Vec<u8>, Vec<u8>)>,
    /// How many more changes succeed. A crash inside a save looks like this running out.
    budget: Option<u32>,
    ignores_syncs: bool,
    changed: bool,
}

impl FaultyDisk {
    pub fn fail_after(&self, changes: Option<u32>) {
        self.0.borrow_mut().budget = changes;
    }

    pub fn ignore_syncs(&self) {
        self.0.borrow_mut().ignores_syncs = true;
    }

    /// Whether anything was changed since the last call.
    pub fn take_changed(&self) -> bool {
        std::mem::take(&mut self.0.borrow_mut().changed)
    }

    /// Each change that was not synced is lost, kept or torn.
    pub fn cut_power(&self, random: &mut Rng) {
        let state = &mut *self.0.borrow_mut();
        state.changed = true;
        let mut names = state.synced_names.clone();
        for (name, file) in &state.names {
            if random.bool() {
                names.insert(name.clone(), *file);
            }
        }
        for name in names.keys().cloned().collect::<Vec<_>>() {
            if !parent(&name).is_empty() && !names.contains_key(parent(&name)) {
                names.remove(&name);
            }
        }
        for (content, synced) in state.files.iter_mut().filter(|(now, synced)| now != synced) {
            content.truncate(if random.bool() {
                content.len()
            } else {
                random.usize(..=content.len())
            });
            synced.clone_from(content);
        }
        state.names = names.clone();
        state.synced_names = names;
    }

    /// What the next power cut is sure to leave.
    pub fn durable(&self, file: &Path) -> Option<Vec<u8>> {
        let state = self.0.borrow();
        let on_disk = |name: &str| state.synced_names.contains_key(name);
        lineage(name(file)).all(on_disk).then_some(())?;
        Some(state.files[state.synced_names[name(file)]?].1.clone())
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> Option<T>) -> io::Result<T> {
        let state = &mut *self.0.borrow_mut();
        if let Some(budget) = &mut state.budget {
            *budget = budget.checked_sub(1).ok_or(ErrorKind::StorageFull)?;
        }
        state.changed = true;
        change(state).ok_or(ErrorKind::NotFound.into())
    }
}

/// Names are strings, which compare many times faster than paths.
fn name(path: &Path) -> &str {
    path.to_str().filter(|name| *name != ".").unwrap_or_default()
}

fn parent(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The name, and each folder that it lies in.
fn lineage(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| Some(parent(name))).take_while(|name| !name.is_empty())
}

fn lies_in(name: &str, folder: &str) -> bool {
    lineage(name).any(|name| name == folder)
}

impl Disk for FaultyDisk {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        let state = self.0.borrow();
        let number = state.names.get(name(file)).copied().flatten().ok_or(ErrorKind::NotFound)?;
        Ok(state.files[number].0.clone())
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        self.change(|state| {
            lineage(parent(name(file)))
                .all(|folder| state.names.contains_key(folder))
                .then_some(())?;
            state.names.insert(name(file).to_owned(), Some(state.files.len()));
            state.files.push((bytes.to_vec(), Vec::new()));
            Some(())
        })
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let path = name(path);
        self.change(|state| {
            match state.names.get(path) {
                _ if state.ignores_syncs => {}
                Some(&Some(number)) => state.files[number].1 = state.files[number].0.clone(),
                _ => {
                    state.synced_names.retain(|name, _| parent(name) != path);
                    let inside = state.names.iter().filter(|(name, _)| parent(name) == path);
                    state.synced_names.extend(inside.map(|(name, file)| (name.clone(), *file)));
                }
            }
            Some(())
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let from = name(from);
        let to = name(to);
        self.change(|state| {
            let moved: Vec<_> = state.names.extract_if(.., |name, _| lies_in(name, from)).collect();
            (!moved.is_empty()).then_some(())?;
            state
                .names
                .extend(moved.into_iter().map(|(name, file)| (name.replacen(from, to, 1), file)));
            Some(())
        })
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        self.change(|state| {
            state.names.extend(lineage(name(folder)).map(|name| (name.to_owned(), None)));
            Some(())
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let state = self.0.borrow();
        let folder = name(folder);
        let inside = state.names.keys().filter(|name| parent(name) == folder);
        Ok(inside.map(|name| name[folder.len() + 1..].to_owned()).collect())
    }

    fn remove_file(&self, file: &Path) -> io::Result<()> {
        self.change(|state| state.names.remove(name(file)).map(drop))
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        self.change(|state| {
            state.names.retain(|inside, _| !lies_in(inside, name(folder)));
            Some(())
        })
    }
}
