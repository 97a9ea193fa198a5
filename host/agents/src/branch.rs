//! The git branch of a directory, read from the repository's files.

use std::io::{self, Read};
use std::path::Path;

use crate::transcript;

/// `None` outside a repository, and where no branch is checked out.
pub fn of(directory: &Path) -> Option<String> {
    let marker = directory.ancestors().map(|folder| folder.join(".git")).find(|it| it.exists())?;
    // In a worktree or a submodule, `.git` is a file that names the real folder.
    let folder = match line(&marker) {
        Some(link) => marker.with_file_name("").join(link.strip_prefix("gitdir: ")?),
        None => marker,
    };
    let branch = line(&folder.join("HEAD"))?.strip_prefix("ref: refs/heads/")?.to_owned();
    // A repository that keeps its references in a table has this in place of a name.
    (branch != ".invalid").then_some(branch)
}

fn line(file: &Path) -> Option<String> {
    Some(io::read_to_string(transcript::open(file).ok()?.take(4096)).ok()?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_branch_is_found_from_below_and_through_a_worktrees_link() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("main/.git/HEAD", "ref: refs/heads/fix/login\n"),
            ("main/.git/worktrees/w/HEAD", "ref: refs/heads/other\r\n"),
            ("tree/.git", "gitdir: ../main/.git/worktrees/w\n"),
            ("detached/.git/HEAD", "0123abcd\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let branch = |path| of(&root.path().join(path));
        assert_eq!(branch("main/src/deep").as_deref(), Some("fix/login"));
        assert_eq!(branch("tree").as_deref(), Some("other"));
        assert_eq!(branch("detached"), None);
    }
}
