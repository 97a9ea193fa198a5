//! Reading the files that people write, and replacing any file whole.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub use cap_std::fs::Dir;
use cap_std::fs::{DirBuilderExt as _, OpenOptionsExt};
use toml_parser::lexer::TokenKind;

/// The largest TOML file that is read, in bytes.
const LARGEST_TOML: u64 = 1 << 20;
/// How deep a table's header, or a key with its value, may nest. A parser recurses for each level.
const DEEPEST_TOML: usize = 32;

/// A mistake in a text that a person wrote.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Mistake {
    pub line: usize,
    pub cause: String,
}

impl Mistake {
    pub fn at(text: &str, offset: usize, cause: String) -> Self {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        Self { line, cause }
    }
}

/// Replaces a file whole or not at all, and syncs it. A link to it stays a link, and its mode stays.
/// A new file, and any new folder for it, is private.
pub fn replace(file: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let permissions = file.metadata().map(|metadata| metadata.permissions()).ok();
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    let folder = file.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut fresh = tempfile::Builder::new().suffix(".part").tempfile_in(folder)?;
    permissions.map_or(Ok(()), |permissions| fresh.as_file().set_permissions(permissions))?;
    fresh.write_all(bytes.as_ref())?;
    fresh.as_file().sync_all()?;
    Ok(fresh.persist(&file).map(drop)?)
}

/// A folder out of which no path leads, for paths that are built from outside text.
pub fn confine(folder: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(folder, cap_std::ambient_authority())
}

/// Opens a private file below `folder` for writing.
pub fn create_in(folder: &Dir, inside: &Path) -> io::Result<File> {
    let mut options = cap_std::fs::OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(0o600);
    Ok(folder.open_with(inside, &options)?.into_std())
}

/// Makes a private folder below `folder`, with its parents.
pub fn make_folder_in(folder: &Dir, inside: &Path) -> io::Result<()> {
    folder.create_dir_with(inside, cap_std::fs::DirBuilder::new().recursive(true).mode(0o700))
}

/// As [`replace`], for a file of ours that must stay below `folder`.
pub fn replace_in(folder: &Path, inside: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = confine(folder)?;
    inside.parent().map_or(Ok(()), |parent| make_folder_in(&folder, parent))?;
    let fresh = inside.with_added_extension("part");
    let mut file = create_in(&folder, &fresh)?;
    let written = file.write_all(bytes.as_ref()).and_then(|()| file.sync_all());
    let renamed = written.and_then(|()| folder.rename(&fresh, &folder, inside));
    renamed.inspect_err(|_| _ = folder.remove_file(&fresh))
}

/// The text of a TOML file that is safe to parse, or `None` if there is no such file.
pub fn read_toml(file: &Path) -> io::Result<Option<String>> {
    let refuse = |why: String| Err(io::Error::new(io::ErrorKind::InvalidData, why));
    match (file.metadata(), file.read_link()) {
        (Ok(found), _) if found.is_file() => {}
        (Ok(_), _) => return refuse("it is not a plain file".into()),
        (Err(error), _) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        (Err(_), Ok(target)) => {
            return refuse(format!("it is a link to {}, which is missing", target.display()));
        }
        (Err(_), Err(_)) => return Ok(None),
    }
    let mut bytes = Vec::new();
    File::open(file)?.take(LARGEST_TOML + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_TOML {
        return refuse(format!("it is over the limit of {} MiB", LARGEST_TOML >> 20));
    }
    let Ok(text) = String::from_utf8(bytes) else {
        return refuse("it is not UTF-8; save it as that".into());
    };
    check_nesting(&text).map_err(|mistake| io::Error::new(io::ErrorKind::InvalidData, mistake))?;
    Ok(Some(text))
}

/// Refuses TOML that nests too deep to be parsed safely. Each dot of a key and each bracket is a level.
pub fn check_nesting(text: &str) -> Result<(), Mistake> {
    let mut open = Vec::new();
    let mut depth = 0;
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::Dot => depth += 1,
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                depth += 1;
                open.push(depth);
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                depth = open.pop().unwrap_or(0)
            }
            TokenKind::Comma | TokenKind::Newline => depth = open.last().copied().unwrap_or(0),
            _ => {}
        }
        if depth > DEEPEST_TOML {
            let cause = format!("it nests deeper than the limit of {DEEPEST_TOML} levels");
            return Err(Mistake::at(text, token.span().start(), cause));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn nesting_of_every_kind_counts_and_text_does_not() {
        let deep = [".a".repeat(40), "[".repeat(40), "{a.b.c=".repeat(14)];
        for text in
            [format!("\n[a{}]", deep[0]), format!("\nx={}", deep[1]), format!("\nx={}", deep[2])]
        {
            assert_eq!(check_nesting(&text).unwrap_err().line, 2, "{text}");
        }
        let wide = format!("x = [{}]\ny = '{}' # {}", "{a.b=1.5},".repeat(99), deep[1], deep[0]);
        assert_eq!(check_nesting(&wide), Ok(()));
    }

    #[test]
    fn a_link_to_a_missing_file_is_an_error_and_no_file_is_none() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config.toml");
        assert_eq!(read_toml(&file).unwrap(), None);
        symlink("gone.toml", &file).unwrap();
        assert_eq!(
            read_toml(&file).unwrap_err().to_string(),
            "it is a link to gone.toml, which is missing"
        );
    }

    #[test]
    fn a_replaced_file_keeps_its_link_and_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let [link, real] = ["link", "real"].map(|name| folder.path().join(name));
        replace(&real, "old").unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&real, &link).unwrap();
        replace(&link, "new").unwrap();
        assert!(link.is_symlink() && fs::read(&real).unwrap() == b"new");
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}
