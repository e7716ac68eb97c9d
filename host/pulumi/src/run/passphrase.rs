//! Hands a passphrase to each run of the engine, where the user has typed it or given it through a pipe.

use std::cell::RefCell;
use std::env;
use std::ffi::OsString;
use std::fs::File;

use diffwarden_run::process::Supervisor;
use diffwarden_support::failure::Result;

const VALUE: &str = "PULUMI_CONFIG_PASSPHRASE";
const FILE: &str = "PULUMI_CONFIG_PASSPHRASE_FILE";

pub fn is_given() -> bool {
    [VALUE, FILE].iter().any(|name| env::var_os(name).is_some())
}

/// None while the engine finds it by itself, if it needs one.
pub struct Passphrase(RefCell<Option<Source>>);

struct Source {
    variable: (&'static str, OsString),
    /// A file in memory, which lasts only while it is open.
    _open: Option<File>,
}

impl Passphrase {
    pub fn new(supervisor: &Supervisor) -> Result<Self> {
        let copy = env::var_os(FILE).map_or(Ok(None), |file| supervisor.copy_if_read_once(file.as_ref()))?;
        Ok(Self(RefCell::new(copy.map(|copy| Source { variable: (FILE, copy.into()), _open: None }))))
    }

    pub fn remember(&self, typed: String) {
        // The engine trims what it reads from a file.
        let in_memory = (typed.trim() == typed).then(|| in_memory(&typed)).flatten();
        self.0.replace(in_memory.or(Some(Source { variable: (VALUE, typed.into()), _open: None })));
    }

    pub fn variable(&self) -> Option<(&'static str, OsString)> {
        self.0.borrow().as_ref().map(|source| source.variable.clone())
    }
}

/// The program inherits the engine's variables, and may print them. So they get only the path of a file in memory.
#[cfg(target_os = "linux")]
fn in_memory(text: &str) -> Option<Source> {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let mut file = File::from(rustix::fs::memfd_create("passphrase", rustix::fs::MemfdFlags::CLOEXEC).ok()?);
    file.write_all(text.as_bytes()).ok()?;
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    (std::fs::read(&path).ok()? == text.as_bytes())
        .then_some(Source { variable: (FILE, path.into()), _open: Some(file) })
}

#[cfg(not(target_os = "linux"))]
fn in_memory(_: &str) -> Option<Source> {
    None
}
