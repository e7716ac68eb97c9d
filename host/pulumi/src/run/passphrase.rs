//! Hands a passphrase to each run of the engine, where the user has typed it or given it through a pipe.

use std::cell::RefCell;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;

use diffwarden_support::failure::Result;

use diffwarden_run::process::Supervisor;

const VALUE: &str = "PULUMI_CONFIG_PASSPHRASE";
const FILE: &str = "PULUMI_CONFIG_PASSPHRASE_FILE";

pub fn is_given() -> bool {
    [VALUE, FILE].iter().any(|name| env::var_os(name).is_some())
}

pub struct Passphrase(RefCell<Source>);

enum Source {
    /// The engine finds it by itself, if it needs one.
    User,
    CopyOfPipe(PathBuf),
    /// The program inherits the engine's variables, and may print them. So they have only the path of this file.
    InMemory {
        _open: File,
        path: PathBuf,
    },
    Variable(String),
}

impl Passphrase {
    pub fn new(supervisor: &Supervisor) -> Result<Self> {
        let copy = env::var_os(FILE).map_or(Ok(None), |file| supervisor.copy_if_read_once(file.as_ref()))?;
        Ok(Self(RefCell::new(copy.map_or(Source::User, Source::CopyOfPipe))))
    }

    pub fn remember(&self, typed: String) {
        // The engine trims what it reads from a file.
        let in_memory = (typed.trim() == typed).then(|| in_memory(&typed)).flatten();
        self.0.replace(in_memory.unwrap_or(Source::Variable(typed)));
    }

    pub fn variable(&self) -> Option<(&'static str, OsString)> {
        match &*self.0.borrow() {
            Source::User => None,
            Source::CopyOfPipe(path) | Source::InMemory { path, .. } => Some((FILE, path.into())),
            Source::Variable(typed) => Some((VALUE, typed.into())),
        }
    }
}

#[cfg(target_os = "linux")]
fn in_memory(text: &str) -> Option<Source> {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let mut file = File::from(rustix::fs::memfd_create("passphrase", rustix::fs::MemfdFlags::CLOEXEC).ok()?);
    file.write_all(text.as_bytes()).ok()?;
    let path = PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
    (std::fs::read(&path).ok()? == text.as_bytes()).then_some(Source::InMemory { _open: file, path })
}

#[cfg(not(target_os = "linux"))]
fn in_memory(_: &str) -> Option<Source> {
    None
}
