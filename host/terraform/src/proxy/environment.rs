//! What an engine would hand down to a provider. A wrapper may have changed it, as `aws-vault exec` picks an account.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

/// They differ from one step of the engine to the next, and mean nothing to a provider. Each is the start of a name.
const OF_THE_STEP: [&str; 7] =
    ["DIFFWARDEN_INTERNAL_", "GITHUB_OUTPUT", "OLDPWD", "PWD", "SHLVL", "TF_CLI_ARGS", "TF_CLI_CONFIG_FILE"];
/// A wrapper may add these to one step alone, since they have no effect on what is planned.
const HARMLESS_FLAGS: [&str; 7] =
    ["auto-approve", "chdir", "compact-warnings", "input", "lock", "no-color", "parallelism"];

#[derive(Clone)]
pub struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    pub working_folder: PathBuf,
    /// None where the system does not show it.
    pub umask: Option<u32>,
    /// The engine's arguments, less those that we gave it, once `forget_words` has been called.
    words: Vec<OsString>,
}

impl Environment {
    pub fn ours(working_folder: &Path) -> Self {
        let working_folder = working_folder.canonicalize().unwrap_or_else(|_| working_folder.to_owned());
        Self { variables: env::vars_os().collect(), working_folder, umask: umask_of("self"), words: Vec::new() }
    }

    /// Fails for a process whose children we could not start alike.
    pub fn of_process(id: i32) -> io::Result<Self> {
        let Process { entries, words, working_folder } = inspect(id)?;
        // Of two entries with one name, Go takes the first.
        let variables = entries.iter().rev().filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
        });
        Ok(Self { variables: variables.collect(), working_folder, umask: umask_of(&id.to_string()), words })
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Where `init` keeps providers, modules and the backend's settings.
    pub fn data_folder(&self) -> PathBuf {
        self.working_folder.join(self.variable("TF_DATA_DIR").unwrap_or(".terraform".as_ref()))
    }

    /// Whether a provider that was started in the one will do for the other.
    pub fn is_like(&self, other: &Self) -> bool {
        self.umask == other.umask && self.names_that_differ(other).next().is_none()
    }

    fn names_that_differ<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a OsString> {
        let matters = |name: &&OsString| {
            *name != "_" && !OF_THE_STEP.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()))
        };
        let names = self.variables.keys().chain(other.variables.keys()).filter(matters);
        names.filter(|name| self.variables.get(*name) != other.variables.get(*name))
    }

    /// The flags, or a variable, that a wrapper sets for only one of `plan` and `apply`. A short-lived credential differs for `show` too.
    pub fn set_by_subcommand(plan: &Self, show: &Self, apply: &Self) -> Option<String> {
        if plan.added_words("plan") != apply.added_words("apply") {
            return Some("flags".to_owned());
        }
        let is_steady =
            |name: &&OsString| [plan, apply].iter().any(|step| step.variables.get(*name) == show.variables.get(*name));
        plan.names_that_differ(apply)
            .find(|name| is_steady(name) || name.as_bytes().starts_with(b"TF_VAR_"))
            .map(|name| format!("values of {}", name.display()))
    }

    /// What makes the engine work on another state or other providers than we take it to.
    pub fn departure_from(&self, ours: &Self) -> Option<&'static str> {
        let folder = (self.working_folder != ours.working_folder).then_some("the working folder");
        let data_folder = || (self.data_folder() != ours.data_folder()).then_some("TF_DATA_DIR");
        folder.or_else(data_folder).or_else(|| (self.workspace() != ours.workspace()).then_some("TF_WORKSPACE"))
    }

    pub fn workspace(&self) -> String {
        let selected = || std::fs::read_to_string(self.data_folder().join("environment")).unwrap_or_default();
        let workspace = self.variable("TF_WORKSPACE").map_or_else(selected, |name| name.display().to_string());
        Some(workspace.trim()).filter(|name| !name.is_empty()).unwrap_or("default").to_owned()
    }

    pub fn forget_words(&mut self, ours: &[OsString]) {
        for word in ours {
            self.words.iter().position(|other| other == word).map(|at| self.words.remove(at));
        }
    }

    /// What a wrapper has added to this subcommand, as arguments or through a variable. We pass on none of those variables.
    pub fn added_words(&self, subcommand: &str) -> Vec<String> {
        let variables = ["TF_CLI_ARGS".to_owned(), format!("TF_CLI_ARGS_{subcommand}")];
        let of_variables = variables.iter().filter_map(|name| shlex::split(self.variable(name)?.to_str()?)).flatten();
        let is_harmless =
            |word: &String| HARMLESS_FLAGS.iter().any(|flag| word.trim_start_matches('-').starts_with(flag));
        self.words
            .iter()
            .map(|word| word.display().to_string())
            .chain(of_variables)
            .filter(|word| !is_harmless(word))
            .collect()
    }
}

struct Process {
    /// Each as `NAME=VALUE`.
    entries: Vec<Vec<u8>>,
    /// Without the program's name.
    words: Vec<OsString>,
    working_folder: PathBuf,
}

fn umask_of(process: &str) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    u32::from_str_radix(status.lines().find_map(|line| line.strip_prefix("Umask:"))?.trim(), 8).ok()
}

#[cfg(target_os = "linux")]
fn inspect(id: i32) -> io::Result<Process> {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    let (theirs, ours) = (PathBuf::from(format!("/proc/{id}")), Path::new("/proc/self"));
    if theirs.metadata()?.uid() != ours.metadata()?.uid() {
        return Err(io::Error::other("it runs as another user"));
    }
    let differs = |link: &&str| fs::read_link(theirs.join(link)).ok() != fs::read_link(ours.join(link)).ok();
    if ["ns/mnt", "ns/net", "ns/user", "root"].iter().any(differs) {
        return Err(io::Error::other("it runs in another namespace"));
    }
    let entries = fs::read(theirs.join("environ"))?.split(|&byte| byte == 0).map(<[u8]>::to_vec).collect();
    let line = fs::read(theirs.join("cmdline"))?;
    let words = line.split(|&byte| byte == 0).skip(1).filter(|word| !word.is_empty());
    let words = words.map(|word| OsStr::from_bytes(word).to_owned()).collect();
    Ok(Process { entries, words, working_folder: fs::read_link(theirs.join("cwd"))? })
}

#[cfg(not(target_os = "linux"))]
fn inspect(id: i32) -> io::Result<Process> {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

    let (mut system, id) = (System::new(), Pid::from_u32(id.unsigned_abs()));
    let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always).with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted.with_cmd(UpdateKind::Always));
    let process = system.process(id).filter(|process| !process.environ().is_empty());
    let read = |process: &sysinfo::Process| {
        let entries = process.environ().iter().map(|entry| entry.as_bytes().to_vec()).collect();
        Some(Process { entries, words: process.cmd().get(1..)?.to_vec(), working_folder: process.cwd()?.to_owned() })
    };
    process.and_then(read).ok_or_else(|| io::Error::other("the system does not show its environment"))
}
