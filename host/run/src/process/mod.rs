//! Runs an engine and its providers so that none of them outlives us, and a stop is always a clean one.

pub mod interrupts;
mod program;
pub mod watchdog;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{IsTerminal, stdin};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, io};

use diffwarden_sandbox::THREAD_STACK;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::runtime::Runtime;

pub use program::{Program, folders_of_path};

use self::interrupts::Interrupts;
use self::watchdog::Watchdog;

const SHORTEST_PAUSE: Duration = Duration::from_millis(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(40);
const LARGEST_COPY: u64 = 2048 * files::MIB;

pub struct Supervisor {
    pub runtime: Runtime,
    /// Dropped before the folder, so that nothing is still writing to it.
    pub watchdog: Arc<Watchdog>,
    /// Only this user can enter it: sockets carry secrets in the clear, and so do plans.
    folder: TempDir,
    interrupts: Arc<Interrupts>,
    copies: AtomicUsize,
    /// How to release the lock that a killed engine leaves on the state.
    unlock_command: String,
}

pub fn cannot(task: &str, error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot {task}: {error}"), "Check this machine's temporary folder, free space and limits.")
}

impl Supervisor {
    pub fn new(engine: &Program, unlock_command: String) -> Result<Self> {
        let start = || {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(2)
                .thread_stack_size(THREAD_STACK)
                .enable_all()
                .build()?;
            let folder = private_folder()?;
            let watchdog = Arc::new(Watchdog::start(folder.path())?);
            let interrupts = runtime.block_on(async { Interrupts::listen(engine, folder.path()) })?;
            Ok(Self { runtime, watchdog, folder, interrupts, copies: AtomicUsize::new(0), unlock_command })
        };
        start().map_err(|error: io::Error| cannot("prepare the run", error))
    }

    pub fn path(&self, name: impl AsRef<OsStr>) -> PathBuf {
        self.folder.path().join(name.as_ref())
    }

    pub fn listen(&self, socket: &Path) -> Result<UnixListener> {
        self.runtime.block_on(async { UnixListener::bind(socket) }).map_err(|error| cannot("open a socket", error))
    }

    pub fn check_interrupted(&self) -> Result<()> {
        if self.interrupts.have_come() { Err(Failure::new("interrupted", "Nothing was applied.")) } else { Ok(()) }
    }

    /// Runs the engine to its end, with the streams that the command has.
    pub fn run(&self, command: &mut Command) -> Result<ExitStatus> {
        self.run_while(command, || false)
    }

    /// Runs the engine, and hands over each line of its output as it comes.
    pub fn run_reading(&self, command: &mut Command, mut on_line: impl FnMut(&[u8])) -> Result<ExitStatus> {
        let mut output = Output::new()?;
        let mut line = Vec::new();
        let status = self.run_while(command.stdin(Stdio::null()).stdout(output.writer()?), || {
            let new = output.read_new();
            for part in new.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(part);
                if line.ends_with(b"\n") {
                    on_line(&std::mem::take(&mut line));
                }
            }
            !new.is_empty()
        });
        if !line.is_empty() {
            on_line(&line);
        }
        status
    }

    pub fn capture(&self, command: &mut Command) -> Result<(ExitStatus, Vec<u8>)> {
        let mut output = Vec::new();
        Ok((self.run_reading(command, |line| output.extend_from_slice(line))?, output))
    }

    /// Also keeps what it says on standard error.
    pub fn capture_with_errors(&self, command: &mut Command) -> Result<(ExitStatus, Vec<u8>, String)> {
        let mut errors = Output::new()?;
        let (status, output) = self.capture(command.stderr(errors.writer()?))?;
        Ok((status, output, String::from_utf8_lossy(&errors.read_new()).into_owned()))
    }

    fn run_while(&self, command: &mut Command, mut read_output: impl FnMut() -> bool) -> Result<ExitStatus> {
        self.check_interrupted()?;
        let name = command.get_program().display().to_string();
        let mut child = command.spawn().map_err(|error| {
            Failure::new(format!("cannot start it: {error}"), "Check that it is installed.").at(&name)
        })?;
        let _watched = self.watchdog.watch_engine(child.id());
        let mut silent_since = Instant::now();
        loop {
            let ended = child.try_wait().map_err(|error| cannot("wait for the engine", error))?;
            if read_output() {
                silent_since = Instant::now();
            }
            if let Some(status) = ended {
                return status.signal().map_or(Ok(status), |signal| Err(self.killed(signal).at(name)));
            }
            if self.interrupts.take_one_to_forward() {
                kill_process(Pid::from_child(&child), Signal::INT).ok();
            }
            // Waking often costs more than the proxy does, when the engine works for minutes.
            std::thread::sleep((silent_since.elapsed() / 50).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }

    fn killed(&self, signal: i32) -> Failure {
        let names = [
            (Signal::HUP, "HUP"),
            (Signal::INT, "INT"),
            (Signal::ABORT, "ABRT"),
            (Signal::KILL, "KILL"),
            (Signal::SEGV, "SEGV"),
            (Signal::PIPE, "PIPE"),
            (Signal::TERM, "TERM"),
        ];
        let name = names.iter().find(|(known, _)| known.as_raw() == signal).map(|(_, name)| format!(" (SIG{name})"));
        Failure::new(
            format!("the engine was killed by signal {signal}{}", name.unwrap_or_default()),
            format!(
                "Changes that were under way may be missing from the state. If it left the state's lock behind, release that with `{}`.",
                self.unlock_command
            ),
        )
    }

    /// A copy of an input that can be read only once, or only by this process. None for any other.
    pub fn copy_if_read_once(&self, input: &Path) -> Result<Option<PathBuf>> {
        let is_descriptor = ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|start| input.starts_with(start));
        if !input.metadata().is_ok_and(|file| is_descriptor || !(file.is_file() || file.is_dir())) {
            return Ok(None);
        }
        // The engines go by the end of a file's name.
        let name = input.file_name().unwrap_or_default().display();
        let copy = self.path(format!("input-{}-{name}", self.copies.fetch_add(1, Ordering::Relaxed)));
        files::write(&copy, &files::read(input, LARGEST_COPY)?)?;
        Ok(Some(copy))
    }

    /// Puts a copy's path in the place of each such input, since the engine runs several times.
    pub fn copy_pipes<'a>(&self, folder: &Path, inputs: impl Iterator<Item = &'a mut String>) -> Result<()> {
        for input in inputs {
            if let Some(copy) = self.copy_if_read_once(&folder.join(&*input))? {
                *input = copy.to_string_lossy().into_owned();
            }
        }
        Ok(())
    }

    /// A whole line of standard input. None at its end, or on an interrupt.
    pub fn read_line(&self) -> Option<String> {
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let mut line = String::new();
            stdin().read_line(&mut line).ok();
            sender.send(line.strip_suffix('\n').map(|line| line.trim_end_matches('\r').to_owned()))
        });
        while self.check_interrupted().is_ok() {
            match receiver.recv_timeout(LONGEST_PAUSE) {
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                received => return received.ok()?,
            }
        }
        None
    }

    /// Like `read_line`, and a terminal does not show what is typed. `prompt` runs once that is so.
    pub fn read_secret(&self, prompt: impl FnOnce()) -> Result<Option<String>> {
        let unhidden = |error| cannot("hide what is typed", error);
        let modes = stdin().is_terminal().then(|| tcgetattr(stdin())).transpose().map_err(unhidden)?;
        if let Some(mut silent) = modes.clone() {
            silent.local_modes.remove(LocalModes::ECHO);
            tcsetattr(stdin(), OptionalActions::Now, &silent).map_err(unhidden)?;
        }
        prompt();
        let typed = self.read_line();
        modes.inspect(|modes| _ = tcsetattr(stdin(), OptionalActions::Now, modes));
        Ok(typed)
    }
}

/// In the user's temporary folder if that will do, and otherwise in `/tmp`.
fn private_folder() -> io::Result<TempDir> {
    let make_in = |base: &Path| {
        tempfile::Builder::new().prefix("diffwarden-").permissions(PermissionsExt::from_mode(0o700)).tempdir_in(base)
    };
    // A socket's path has about a hundred bytes. It goes into a plugin's handshake, and the folder onto `PATH`.
    let will_do =
        |base: &PathBuf| base.to_str().is_some_and(|base| base.len() < 60 && !base.contains([':', '|', '\n']));
    let preferred = std::path::absolute(env::temp_dir()).ok().filter(will_do);
    preferred.and_then(|base| make_in(&base).ok()).map_or_else(|| make_in(Path::new("/tmp")), Ok)
}

/// What an engine prints. If we were killed, a pipe would kill the engine before it had saved its state, so it is a
/// file. That file is in memory, where a full disk cannot cut it short.
struct Output {
    file: File,
    read: u64,
}

impl Output {
    fn new() -> Result<Self> {
        #[cfg(target_os = "linux")]
        let file = rustix::fs::memfd_create("engine-output", rustix::fs::MemfdFlags::CLOEXEC).map(File::from);
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile();
        Ok(Self { file: file.map_err(|error| cannot("keep the engine's output", error))?, read: 0 })
    }

    fn writer(&self) -> Result<File> {
        self.file.try_clone().map_err(|error| cannot("keep the engine's output", error))
    }

    fn read_new(&mut self) -> Vec<u8> {
        let (mut new, mut buffer) = (Vec::new(), [0; 1 << 14]);
        while let Ok(length @ 1..) = self.file.read_at(&mut buffer, self.read) {
            new.extend_from_slice(&buffer[..length]);
            self.read += length as u64;
        }
        new
    }
}

/// A process that a signal ended counts as failed.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().map_or(1, |code| code as u8)
}
