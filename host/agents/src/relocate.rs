//! Finds an agent's program again once its path has gone, as after an upgrade, or after a reboot
//! with a version manager that gives each shell a folder of its own.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::arguments::is_flag;
use crate::program::is_interpreter;
use crate::shell::base_name;

/// A command that is about to be run, and its `PATH`.
#[derive(Debug, PartialEq)]
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub path: OsString,
}

impl Invocation {
    /// Changes nothing unless the program or its script has gone, and `shell_path` has it.
    /// `names` are other names for the command, to be tried if its own is not found.
    pub fn relocate(&mut self, directory: &Path, shell_path: &OsStr, names: &[String]) {
        let Some(program) = self.argv.first().cloned() else { return };
        let script = self.argv.iter().skip(1).position(|word| !is_flag(word));
        let script = script.map(|at| at + 1).filter(|_| is_interpreter(base_name(&program)));
        let is_gone = |word: &OsStr| Path::new(word).is_absolute() && !Path::new(word).exists();
        let find = |name: &str| find_in(env::split_paths(shell_path), name);

        // A script is run as the shell would run it, which chooses its interpreter too.
        let last = script.filter(|&at| is_gone(&self.argv[at])).unwrap_or(0);
        let own_name = base_name(&self.argv[last]);
        let found = if is_gone(&self.argv[last]) {
            let is_interpreter_only = script.is_some() && last == 0;
            let others = names.iter().filter(|_| !is_interpreter_only);
            find(own_name).or_else(|| others.into_iter().find_map(|name| find(name)))
        } else if program == own_name && self.may_have_lost(own_name, directory) {
            find(own_name).filter(|found| !found.parent().is_some_and(|folder| self.lists(folder)))
        } else {
            None
        };
        if let Some(found) = found {
            self.argv.splice(..=last, [base_name(found.as_os_str()).into()]);
            self.mend_path(shell_path, &found);
        }
    }

    fn lists(&self, folder: &Path) -> bool {
        env::split_paths(&self.path).any(|listed| listed == folder)
    }

    /// Whether a search for `name` passes a folder that has gone, or finds nothing.
    fn may_have_lost(&self, name: &str, directory: &Path) -> bool {
        let folders = env::split_paths(&self.path).map(|folder| directory.join(folder));
        find_in(folders.take_while(|folder| folder.exists()), name).is_none()
    }

    /// Puts the shell's new folders where the first one has gone, with `found`'s ahead of all.
    fn mend_path(&mut self, shell_path: &OsStr, found: &Path) {
        let mut folders: Vec<_> = env::split_paths(&self.path).collect();
        let is_gone = |folder: &PathBuf| folder.is_absolute() && !folder.exists();
        let gap = folders.iter().position(is_gone).unwrap_or(0);
        folders.splice(gap..gap, env::split_paths(shell_path).filter(|folder| !self.lists(folder)));
        folders.retain(|folder| !is_gone(folder));
        if find_in(folders.iter().cloned(), base_name(found.as_os_str())).as_deref() != Some(found)
        {
            folders.splice(..0, found.parent().map(Path::to_owned));
        }
        if let Ok(path) = env::join_paths(folders) {
            self.path = path;
        }
    }
}

fn find_in(folders: impl Iterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    folders.map(|folder| folder.join(name)).find(|file| file.is_absolute() && file.is_file())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_what_has_gone_is_looked_for_on_the_shells_path() {
        let root = tempfile::tempdir().unwrap();
        for file in ["new/node", "new/pi", "system/node", "kept/pi", "kept/cli.js"] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let place = |text: &str| OsString::from(text.replace('~', &root.path().to_string_lossy()));
        let invocation = |text: &str| {
            let mut words = text.split(' ').map(place);
            Invocation { path: words.next().unwrap(), argv: words.collect() }
        };
        for (before, after) in [
            ("~/kept:~/old pi -x", "~/kept:~/old pi -x"),
            ("~/old:~/system pi -x", "~/new:~/system pi -x"),
            ("~/old:~/system node ~/old/pi -x", "~/new:~/system pi -x"),
            ("~/old:~/system node ~/kept/cli.js", "~/new:~/system node ~/kept/cli.js"),
            ("~/system ~/old/node ~/kept/cli.js", "~/new:~/system node ~/kept/cli.js"),
            ("~/system node --expose-gc ~/old/cli.js -x", "~/new:~/system pi -x"),
            ("~/system ~/old/bun ~/kept/cli.js", "~/system ~/old/bun ~/kept/cli.js"),
            ("~/old missing", "~/old missing"),
        ] {
            let mut found = invocation(before);
            found.relocate(root.path(), &place("~/new:~/system"), &["pi".into()]);
            assert_eq!(found, invocation(after), "{before}");
        }
    }
}
