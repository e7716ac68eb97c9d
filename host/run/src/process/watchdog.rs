//! A second process that cleans up when diffwarden ends, even by SIGKILL.
//!
//! It is told of each child through a pipe, and acts when the pipe closes.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use diffwarden_support::sync::lock;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};

/// The first argument that makes our own binary the watchdog.
pub const ARGUMENT: &str = "--internal-reaper";

/// How long an engine gets to save its state before its folder is removed.
const ENGINE_GRACE: Duration = Duration::from_secs(120);

pub struct Watchdog(Mutex<Child>);

/// Takes a process off the watchdog's list when dropped, since its id may then be reused.
pub struct WatchedProcess(Arc<Watchdog>, u32);

impl Watchdog {
    pub fn start(folder: &Path) -> std::io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(ARGUMENT).arg(folder).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(Mutex::new(command.process_group(0).spawn()?)))
    }

    /// An engine is interrupted, so that it saves its state and releases its lock.
    pub fn watch_engine(self: &Arc<Self>, id: u32) -> WatchedProcess {
        self.tell("engine", id);
        WatchedProcess(self.clone(), id)
    }

    /// A provider is killed. Providers ignore interrupts.
    pub fn watch_provider(self: &Arc<Self>, id: u32) -> WatchedProcess {
        self.tell("provider", id);
        WatchedProcess(self.clone(), id)
    }

    fn tell(&self, word: &str, id: u32) {
        if let Some(pipe) = &mut lock(&self.0).stdin {
            pipe.write_all(format!("{word} {id}\n").as_bytes()).ok();
        }
    }
}

impl Drop for WatchedProcess {
    fn drop(&mut self) {
        self.0.tell("ended", self.1);
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).wait().ok();
    }
}

/// The watchdog's own `main`.
pub fn run(folder: &Path) {
    ignore_interrupts();
    let (mut engines, mut providers) = (BTreeSet::new(), BTreeSet::new());
    for line in std::io::stdin().lines().map_while(Result::ok) {
        match line.split_once(' ').and_then(|(word, id)| Some((word, id.parse::<i32>().ok().filter(|&id| id > 1)?))) {
            Some(("engine", id)) => engines.insert(id),
            Some(("provider", id)) => providers.insert(id),
            Some((_, id)) => engines.remove(&id) | providers.remove(&id),
            None => false,
        };
    }
    let [engines, providers] =
        [engines, providers].map(|ids| ids.into_iter().filter_map(Pid::from_raw).collect::<Vec<_>>());
    engines.iter().for_each(|&engine| _ = kill_process(engine, Signal::INT));
    providers.iter().for_each(|&provider| {
        _ = kill_process_group(provider, Signal::KILL).or_else(|_| kill_process(provider, Signal::KILL))
    });
    let started = Instant::now();
    while engines.iter().any(|&engine| test_kill_process(engine).is_ok()) && started.elapsed() < ENGINE_GRACE {
        std::thread::sleep(Duration::from_millis(50));
    }
    // Anyone can pass the argument, so only a folder of our own making is removed.
    if folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"diffwarden-")) {
        std::fs::remove_dir_all(folder).ok();
    }
}

/// A job's whole tree may be interrupted first, and diffwarden killed later.
#[allow(unsafe_code)]
fn ignore_interrupts() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}
