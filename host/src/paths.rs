//! Where everything lies. herdr's socket and folders are found as herdr itself finds them.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use hibernate_process::file;
use hibernate_protocol::client::Client;
use hibernate_sandbox::Folders;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::NAME;
use crate::herdr::HerdrClient;
use crate::journal::Journal;
use hibernate_core::store::FORMAT;

const DEFAULT_SESSION: &str = "default";
const SOCKET: &str = "herdr.sock";
/// macOS allows 104 bytes in a socket's path.
const MAX_SOCKET_PATH: usize = 100;
const SIGNPOST: &str = "paths.json";

/// The places that belong to one herdr session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paths {
    format: u32,
    /// The session's name or, for a socket that herdr did not name, a digest of its path.
    pub session_name: String,
    pub herdr_socket: PathBuf,
    /// herdr's config folder.
    pub herdr_home: PathBuf,
    pub herdr_config: PathBuf,
    /// Shared by all sessions.
    pub state: PathBuf,
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn home() -> Result<PathBuf> {
    variable("HOME").context("HOME is not set, so herdr's folders cannot be found")
}

pub fn config_home() -> Result<PathBuf> {
    variable("XDG_CONFIG_HOME").map_or_else(|| Ok(home()?.join(".config")), Ok)
}

/// A short file name that stands for `name`.
pub fn digest(name: impl AsRef<OsStr>) -> String {
    let digest = Sha256::digest(name.as_ref().as_bytes());
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn check_session_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    ensure!(
        !matches!(name, "" | "." | "..") && name.chars().all(allowed),
        "{name:?} is not a session name: use letters, digits, `.`, `_` and `-`"
    );
    Ok(())
}

impl Paths {
    /// `session` outranks `HERDR_SOCKET_PATH`, which outranks `HERDR_SESSION`.
    pub fn find(session: Option<&str>) -> Result<Self> {
        let herdr_home = config_home()?.join("herdr");
        let socket_of = |name: &str| match name {
            DEFAULT_SESSION => herdr_home.join(SOCKET),
            name => herdr_home.join("sessions").join(name).join(SOCKET),
        };
        let (session_name, herdr_socket) = match (session, variable("HERDR_SOCKET_PATH")) {
            (None, Some(socket)) => {
                let folder = socket.parent().and_then(Path::file_name).and_then(|n| n.to_str());
                let names = [DEFAULT_SESSION, folder.unwrap_or(DEFAULT_SESSION)];
                let name = names.into_iter().find(|name| socket_of(name) == socket);
                (name.map_or_else(|| digest(&socket), str::to_owned), socket)
            }
            _ => {
                let inherited = env::var("HERDR_SESSION").ok().filter(|name| !name.is_empty());
                let name = session.or(inherited.as_deref()).unwrap_or(DEFAULT_SESSION);
                check_session_name(name)?;
                (name.to_owned(), socket_of(name))
            }
        };
        let state_home = match variable("XDG_STATE_HOME") {
            Some(folder) => folder,
            None => home()?.join(".local/state"),
        };
        Ok(Self {
            format: FORMAT,
            session_name,
            herdr_socket,
            herdr_config: variable("HERDR_CONFIG_PATH").unwrap_or(herdr_home.join("config.toml")),
            herdr_home,
            state: state_home.join("herdr/plugins").join(NAME),
        })
    }

    /// The paths of the default session, in a home where no variable moves anything.
    pub fn in_home(home: &Path) -> Self {
        let herdr_home = home.join(".config/herdr");
        Self {
            format: FORMAT,
            session_name: DEFAULT_SESSION.into(),
            herdr_socket: herdr_home.join(SOCKET),
            herdr_config: herdr_home.join("config.toml"),
            herdr_home,
            state: home.join(".local/state/herdr/plugins").join(NAME),
        }
    }

    /// The paths as the session's daemon last had them. A pane's shell may have other variables.
    pub fn recorded(state: &Path, session_name: &str) -> Result<Self> {
        let file = state.join("sessions").join(session_name).join(SIGNPOST);
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", file.display()))
    }

    /// The paths of a session, for a program that runs as the state folder's copy.
    pub fn of_this_copy(session_name: &str) -> Result<Self> {
        let program = env::current_exe()?;
        Self::recorded(program.ancestors().nth(2).context("no state folder")?, session_name)
    }

    /// The paths of the session whose pane this process is in, if that has had a daemon.
    pub fn of_this_pane() -> Option<Self> {
        variable("HERDR_PANE_ID")?;
        let socket = variable("HERDR_SOCKET_PATH")?;
        let found = Self::find(None).ok()?;
        let beside_copy = env::current_exe().ok()?.ancestors().nth(2).map(Path::to_owned);
        let states = beside_copy.into_iter().chain([found.state.clone()]);
        let sessions = states.flat_map(|state| Self { state, ..found.clone() }.all_sessions());
        sessions.flatten().flatten().find(|session| session.herdr_socket == socket)
    }

    /// Every session that has had a daemon. One whose paths cannot be read is an error in the list,
    /// since its folder may hold records all the same.
    pub fn all_sessions(&self) -> Result<Vec<Result<Self>>> {
        let folders = match fs::read_dir(self.state.join("sessions")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            folders => folders?.collect::<io::Result<Vec<_>>>()?,
        };
        let names =
            folders.iter().filter(|folder| folder.path().is_dir()).map(|folder| folder.file_name());
        Ok(names.map(|name| Self::recorded(&self.state, &name.to_string_lossy())).collect())
    }

    /// Fails for a name that no session of herdr has had, which would otherwise look like an empty one.
    pub fn check_session(&self) -> Result<()> {
        let is_known = self.session().exists() || self.herdr_socket.with_file_name("").exists();
        ensure!(
            is_known || self.session_name == DEFAULT_SESSION,
            "there is no session {}; `{NAME} status --all` lists them",
            self.session_name
        );
        Ok(())
    }

    /// Whether herdr chose the session's socket, which then has a folder to itself.
    pub fn has_named_session(&self) -> bool {
        self.session_name != digest(&self.herdr_socket)
    }

    /// Makes the session's folder, private to the user, and records these paths in it.
    pub fn prepare(&self) -> Result<()> {
        for folder in [&self.state, &self.session(), &self.socket_folder()] {
            make_private(folder).with_context(|| format!("cannot use {}", folder.display()))?;
        }
        if Self::recorded(&self.state, &self.session_name).ok().as_ref() != Some(self) {
            file::replace(&self.session().join(SIGNPOST), serde_json::to_vec(self)?)?;
        }
        Ok(())
    }

    /// Puts this program at `binary()`, and returns whether it was not there already. It is a copy
    /// and no link, so that overwriting the installed file cannot reach running sleepers.
    pub fn install_binary(&self) -> Result<bool> {
        let running = env::current_exe()?;
        let stable = self.binary();
        let stamp = |path: &Path| fs::metadata(path).and_then(|m| Ok((m.len(), m.modified()?)));
        match (stamp(&running), stamp(&stable)) {
            (Ok(ours), Ok(theirs)) if ours == theirs && !is_link_to(&running, &stable) => {
                return Ok(false);
            }
            // This program was deleted by an upgrade while it ran.
            (Err(_), Ok(_)) => return Ok(false),
            _ => {}
        }
        let folder = self.state.join("bin");
        make_private(&folder)?;
        let fresh = tempfile::Builder::new().make_in(&folder, |fresh| {
            fs::copy(&running, fresh)?;
            let copy = fs::File::open(fresh)?;
            copy.set_modified(stamp(&running)?.1).and_then(|()| copy.sync_all())
        });
        let context = || format!("cannot put a copy of this program in {}", folder.display());
        fresh.with_context(context)?.persist(stable).with_context(context)?;
        Ok(true)
    }

    /// The copy of this program that panes run. It outlives an upgrade or a moved plugin folder.
    pub fn binary(&self) -> PathBuf {
        self.state.join("bin").join(NAME)
    }

    pub fn config(&self) -> PathBuf {
        self.herdr_home.join("plugins/config").join(NAME)
    }

    pub fn config_file(&self) -> PathBuf {
        self.config().join("config.toml")
    }

    pub fn profiles(&self) -> PathBuf {
        self.config().join("agents")
    }

    pub fn session(&self) -> PathBuf {
        self.state.join("sessions").join(&self.session_name)
    }

    pub fn control_socket(&self) -> PathBuf {
        let usual = self.session().join("daemon.sock");
        if usual.as_os_str().len() <= MAX_SOCKET_PATH {
            return usual;
        }
        let user = rustix::process::getuid().as_raw();
        PathBuf::from(format!("/tmp/{NAME}-{user}/{}.sock", digest(&usual)))
    }

    /// Fails if someone else could be listening at `control_socket()`.
    pub fn check_socket_folder(&self) -> io::Result<()> {
        check_owner(&fs::symlink_metadata(self.socket_folder())?)
    }

    fn socket_folder(&self) -> PathBuf {
        let mut socket = self.control_socket();
        socket.pop();
        socket
    }

    pub fn herdr(&self) -> HerdrClient {
        HerdrClient::new(self.herdr_socket.clone(), self.herdr_config.clone())
    }

    pub fn client(&self) -> Client {
        Client::new(self.control_socket())
    }

    pub fn journal(&self) -> Journal {
        Journal::new(self.session().join("events.jsonl"))
    }

    pub fn guest_folders(&self) -> Folders {
        let compiler = env::current_exe().ok().filter(|program| program.exists());
        Folders {
            config: self.config(),
            cache: self.state.join("cache"),
            session: self.session(),
            compiler: compiler.unwrap_or_else(|| self.binary()),
        }
    }
}

/// Whether two names lead to one file, as an earlier install may have left them.
fn is_link_to(one: &Path, other: &Path) -> bool {
    let file = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    file(one) == file(other) && one.canonicalize().ok() != other.canonicalize().ok()
}

pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    check_owner(&fs::symlink_metadata(folder)?)?;
    match fs::metadata(folder)?.mode() {
        mode if mode & 0o077 == 0 => Ok(()),
        mode => fs::set_permissions(folder, Permissions::from_mode(mode & 0o700)),
    }
}

fn check_owner(metadata: &fs::Metadata) -> io::Result<()> {
    match metadata.uid() == rustix::process::geteuid().as_raw() {
        true => Ok(()),
        false => Err(io::Error::other("it belongs to another user")),
    }
}
