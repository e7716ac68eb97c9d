//! Finds `opa`, and runs it with no environment, in a folder of our own, and within limits.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{env, thread};

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files::MIB;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::capabilities;

/// `scripts/action-opa` looks for this name in the error, to learn that a run needs OPA.
const VARIABLE: &str = "DIFFWARDEN_OPA";
const INSTALL: &str = "Install OPA 1.0 or later (https://www.openpolicyagent.org/docs#running-opa), and put `opa` \
                       on PATH or its path in DIFFWARDEN_OPA.";

pub const LONGEST_RUN: Duration = Duration::from_secs(600);
/// OPA gets this long to stop by itself, with a better message than ours.
const GRACE: Duration = Duration::from_secs(10);
const MEMORY: u64 = 3072 * MIB;
/// OPA needs about 12 bytes for each byte of its input.
const MEMORY_PER_INPUT_BYTE: u64 = 24;
const LARGEST_OUTPUT: u64 = 256 * MIB;
const LARGEST_LOG: u64 = 4 * MIB;

pub struct Opa {
    path: PathBuf,
    pub version: String,
    /// The JSON of what a policy may use.
    pub capabilities: String,
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Opa {
    pub fn get() -> Result<&'static Self> {
        static OPA: OnceLock<Result<Opa>> = OnceLock::new();
        OPA.get_or_init(|| Self::at(find()?)).as_ref().map_err(Failure::clone)
    }

    fn at(path: PathBuf) -> Result<Self> {
        let unfit = |cause: String| Failure::new(cause, INSTALL).at(path.display());
        let ask = |arguments: &[&str]| {
            let output = run(&path, Path::new("/"), arguments, &[], LONGEST_RUN)?;
            if output.status.success() {
                return Ok(output.stdout);
            }
            let said = output.stderr.lines().next().unwrap_or_default();
            let remedy = "If it is a version manager's wrapper, which needs the environment, put the real program's \
                          path in DIFFWARDEN_OPA.";
            Err(Failure::new(format!("`opa {}` failed ({}): {said}", arguments[0], output.status), remedy)
                .at(path.display()))
        };
        let about = String::from_utf8_lossy(&ask(&["version"])?).into_owned();
        let version = about.lines().find_map(|line| line.strip_prefix("Version: "));
        let version = version.ok_or_else(|| unfit("it is not OPA".to_owned()))?.trim().to_owned();
        if version.starts_with("0.") {
            return Err(unfit(format!("it is OPA {version}, which is too old")));
        }
        let capabilities = capabilities::allowed(&ask(&["capabilities", "--current"])?)
            .ok_or_else(|| unfit("its list of functions cannot be read".to_owned()))?;
        Ok(Self { path, version, capabilities })
    }

    /// `input` goes to standard input piece by piece, so a plan's secrets never reach the disk.
    pub fn run(&self, folder: &Path, arguments: &[&str], input: &[&str]) -> Result<Output> {
        run(&self.path, folder, arguments, input, LONGEST_RUN + GRACE)
    }
}

fn find() -> Result<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let on_path = |name: &Path| {
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).map(|folder| folder.join(name)).find(is_program)
    };
    let found = match env::var_os(VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from) {
        Some(given) => {
            let found = if given.components().count() == 1 { on_path(&given) } else { None };
            let cause = format!("{VARIABLE} names {}, which is not a program", given.display());
            found.or(Some(given).filter(is_program)).ok_or(cause)
        }
        None => on_path(Path::new("opa")).ok_or("Rego needs `opa`, which is not on PATH".to_owned()),
    };
    let found = found.map_err(|cause| Failure::new(cause, INSTALL))?;
    // It runs in another folder.
    std::path::absolute(&found).map_err(|error| Failure::new(error, INSTALL).at(found.display()))
}

fn run(program: &Path, folder: &Path, arguments: &[&str], input: &[&str], patience: Duration) -> Result<Output> {
    let memory = MEMORY + MEMORY_PER_INPUT_BYTE * input.iter().map(|piece| piece.len() as u64).sum::<u64>();
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).env_clear();
    // Go then collects its garbage before it meets the hard limit.
    command.env("GOMEMLIMIT", (memory / 4 * 3).to_string());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    limit(&mut command, memory);
    let unrunnable = |error: io::Error| Failure::new(format!("cannot run it: {error}"), INSTALL).at(program.display());
    let mut child = command.spawn().map_err(unrunnable)?;
    let collected = collect(&mut child, input, patience);
    if collected.is_err() {
        child.kill().ok();
    }
    let status = child.wait().map_err(unrunnable)?;
    let (stdout, stderr) = collected?;
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    let is_starved = |line: &str| line.starts_with("fatal error: ") && line.contains("memory");
    if !status.success() && stderr.lines().any(is_starved) {
        return Err(too_costly("opa ran out of memory".to_owned()));
    }
    Ok(Output { status, stdout, stderr })
}

fn too_costly(cause: String) -> Failure {
    Failure::new(cause, "Look for a rule that loops over too much; docs/reference/limits.md has the limits.")
}

/// A core dump would hold the plan's secrets.
#[allow(unsafe_code)]
fn limit(command: &mut Command, memory: u64) {
    let limits = [(Resource::Data, memory), (Resource::Core, 0)].map(|(resource, most)| {
        let most = Some(getrlimit(resource).current.map_or(most, |inherited| inherited.min(most)));
        (resource, Rlimit { current: most, maximum: most })
    });
    let apply = move || {
        for (resource, limit) in limits {
            // macOS has no working limit on memory.
            setrlimit(resource, limit).or_else(|error| if cfg!(target_os = "linux") { Err(error) } else { Ok(()) })?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec, the closure only makes system calls. It takes no lock and allocates nothing.
    unsafe { command.pre_exec(apply) };
}

/// Feeds the child and reads its two outputs, until it closes them or has to be killed.
fn collect(child: &mut Child, input: &[&str], patience: Duration) -> Result<(Vec<u8>, Vec<u8>)> {
    let broken = |error: io::Error| {
        Failure::new(format!("cannot talk to opa: {error}"), "Check this machine's limits on memory and threads.")
    };
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(broken(io::ErrorKind::BrokenPipe.into()));
    };
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let start = || {
            // A program that exits without reading is judged by its status.
            thread::Builder::new()
                .spawn_scoped(scope, move || input.iter().try_for_each(|piece| stdin.write_all(piece.as_bytes())))?;
            thread::Builder::new().spawn_scoped(scope, move || sender.send(read(stdout, LARGEST_OUTPUT + 1)))?;
            thread::Builder::new().spawn_scoped(scope, move || {
                let log = read(&mut stderr, LARGEST_LOG)?;
                io::copy(&mut stderr, &mut io::sink()).map(|_| log)
            })
        };
        let started = start().map_err(broken).and_then(|log| match receiver.recv_timeout(patience) {
            Ok(Ok(output)) if output.len() as u64 > LARGEST_OUTPUT => {
                Err(too_costly(format!("opa's answer is larger than {} MiB", LARGEST_OUTPUT / MIB)))
            }
            Ok(output) => Ok((output.map_err(broken)?, log)),
            Err(_) => Err(too_costly(format!("opa did not finish within {} s", patience.as_secs()))),
        });
        // The threads end only when the child does.
        let (output, log) = started.inspect_err(|_| _ = child.kill())?;
        Ok((output, log.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())).map_err(broken)?))
    })
}

fn read(stream: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, patience: u64) -> Result<Output> {
        run(Path::new("/bin/sh"), Path::new("/"), &["-c", script], &["in", "put"], Duration::from_secs(patience))
    }

    #[test]
    fn the_child_gets_its_input_and_none_of_our_environment() {
        let output = shell("read -r line; echo \"$line,$HOME,$(ulimit -c)\"", 60).unwrap();
        assert_eq!(output.stdout, b"input,,0\n");
    }

    #[test]
    fn a_child_that_hangs_or_floods_is_killed() {
        assert_eq!(shell("while :; do :; done", 1).err().unwrap().cause, "opa did not finish within 1 s");
        assert!(shell("exec /bin/cat /dev/zero", 60).err().unwrap().cause.contains("larger than 256 MiB"));
    }
}
