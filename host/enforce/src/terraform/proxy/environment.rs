//! What an engine would hand down to a provider. A wrapper may have changed it, as `aws-vault exec` picks an account.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

/// They differ from one step of the engine to the next, and mean nothing to a provider. Each is the start of a name.
const OF_THE_STEP: [&str; 7] =
    ["DIFFWARDEN_INTERNAL_", "GITHUB_OUTPUT", "OLDPWD", "PWD", "SHLVL", "TF_CLI_ARGS", "TF_CLI_CONFIG_FILE"];
/// They say which providers and which state a run has, and we go by our own values of them.
const CHOOSE_THE_STATE: [&str; 2] = ["TF_DATA_DIR", "TF_WORKSPACE"];

#[derive(Clone)]
pub struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    pub working_folder: PathBuf,
    /// None where the system does not show it.
    pub umask: Option<u32>,
}

impl Environment {
    pub fn ours(working_folder: &Path) -> Self {
        let working_folder = working_folder.canonicalize().unwrap_or_else(|_| working_folder.to_owned());
        Self { variables: env::vars_os().collect(), working_folder, umask: umask_of("self") }
    }

    /// Fails for a process whose children we could not start alike.
    pub fn of_process(id: i32) -> io::Result<Self> {
        let (entries, working_folder) = inspect(id)?;
        // Of two entries with one name, Go takes the first.
        let variables = entries.iter().rev().filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
        });
        Ok(Self { variables: variables.collect(), working_folder, umask: umask_of(&id.to_string()) })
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

    /// A variable that a wrapper sets for only one of `plan` and `apply`. A short-lived credential differs for `show` too.
    pub fn set_by_subcommand(plan: &Self, show: &Self, apply: &Self) -> Option<String> {
        let is_steady =
            |name: &&OsString| [plan, apply].iter().any(|step| step.variables.get(*name) == show.variables.get(*name));
        plan.names_that_differ(apply).find(is_steady).map(|name| name.display().to_string())
    }

    /// What makes the engine work on another state or other providers than we take it to.
    pub fn departure_from(&self, ours: &Self) -> Option<&'static str> {
        let folder = (self.working_folder != ours.working_folder).then_some("the working folder");
        folder.or_else(|| CHOOSE_THE_STATE.into_iter().find(|name| self.variable(name) != ours.variable(name)))
    }
}

fn umask_of(process: &str) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    u32::from_str_radix(status.lines().find_map(|line| line.strip_prefix("Umask:"))?.trim(), 8).ok()
}

#[cfg(target_os = "linux")]
fn inspect(id: i32) -> io::Result<(Vec<Vec<u8>>, PathBuf)> {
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
    Ok((entries, fs::read_link(theirs.join("cwd"))?))
}

#[cfg(not(target_os = "linux"))]
fn inspect(id: i32) -> io::Result<(Vec<Vec<u8>>, PathBuf)> {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

    let (mut system, id) = (System::new(), Pid::from_u32(id.unsigned_abs()));
    let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always).with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    let process = system.process(id).filter(|process| !process.environ().is_empty());
    let read = |process: &sysinfo::Process| {
        Some((process.environ().iter().map(|entry| entry.as_bytes().to_vec()).collect(), process.cwd()?.to_owned()))
    };
    process.and_then(read).ok_or_else(|| io::Error::other("the system does not show its environment"))
}
