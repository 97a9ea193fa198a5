//! The person's own skills and commands. Their hooks live in the process, and a resume drops them.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::transcript;

/// How much of a file can be its front matter, in bytes.
const HEAD: u64 = 64 << 10;

/// One that has been used.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skill {
    Folder(PathBuf),
    /// Such as `deploy`, `git:push` or `plugin:review`.
    Command(String),
}

impl Skill {
    pub fn has_hooks(&self, home: &Path, directory: &Path) -> bool {
        self.files(home, directory).iter().any(|file| declares_hooks(file).unwrap_or(false))
    }

    fn files(&self, home: &Path, directory: &Path) -> Vec<PathBuf> {
        let name = match self {
            Self::Folder(folder) => return vec![folder.join("SKILL.md")],
            Self::Command(name) => name,
        };
        let file = |name: &str| format!("commands/{}.md", name.replace(':', "/"));
        let folders = directory.ancestors().map(|it| it.join(".claude")).chain([home.to_owned()]);
        let mut files: Vec<_> = folders.map(|folder| folder.join(file(name))).collect();
        if let Some((plugin, name)) = name.split_once(':') {
            let [home, plugin, file] =
                [&*home.to_string_lossy(), plugin, &file(name)].map(glob::Pattern::escape);
            let found = glob::glob(&format!("{home}/plugins/cache/*/{plugin}/*/{file}"));
            files.extend(found.into_iter().flatten().flatten());
        }
        files
    }
}

fn declares_hooks(file: &Path) -> io::Result<bool> {
    let mut head = Vec::new();
    transcript::open(file)?.take(HEAD).read_to_end(&mut head)?;
    let head = String::from_utf8_lossy(&head);
    let mut lines = head.trim_start_matches('\u{feff}').trim_start().lines().map(str::trim_end);
    let is_key = |line: &str| {
        line.split(':').next().is_some_and(|key| key.trim_matches(['"', '\'', ' ']) == "hooks")
    };
    Ok(lines.next() == Some("---") && lines.take_while(|line| *line != "---").any(is_key))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_the_front_matter_declares_hooks() {
        let home = tempfile::tempdir().unwrap();
        for (file, text, name, has_hooks) in [
            ("commands/a.md", "\u{feff}---\r\nhooks:\r\n  Stop: []\r\n---\r\n", "a", true),
            ("commands/git/b.md", "---\nname: b\n---\nhooks: none\n", "git:b", false),
            ("plugins/cache/shop/p/1.0/commands/c.md", "---\nhooks: {}\n---\n", "p:c", true),
        ] {
            let file = home.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
            let skill = Skill::Command(name.into());
            assert_eq!(skill.has_hooks(home.path(), home.path()), has_hooks, "{name}");
        }
    }
}
