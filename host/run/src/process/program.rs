//! Finds the real engine, never diffwarden itself under the engine's name.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;

/// The copies of diffwarden that this run has already come through.
const VISITED: &str = "DIFFWARDEN_INTERNAL_VISITED";
/// Counts the runs within runs. A script named like the engine that calls diffwarden would loop for ever.
const DEPTH: &str = "DIFFWARDEN_INTERNAL_DEPTH";
const DEEPEST: u32 = 8;

#[derive(Clone)]
pub struct Program {
    pub name: &'static str,
    pub path: PathBuf,
    visited: OsString,
    depth: u32,
}

impl Program {
    /// `DIFFWARDEN_TERRAFORM`, `DIFFWARDEN_TOFU` or `DIFFWARDEN_PULUMI` names it; otherwise it is on `PATH`.
    pub fn find(name: &'static str) -> Result<Self> {
        let variable = format!("DIFFWARDEN_{}", name.to_uppercase());
        let remedy = format!("Put the real {name} on PATH, or name it in {variable}.");
        let depth = env::var(DEPTH).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0) + 1;
        if depth > DEEPEST {
            return Err(Failure::new(format!("the {name} that diffwarden starts keeps starting diffwarden"), remedy));
        }
        let mut visited: Vec<PathBuf> = env::var_os(VISITED).iter().flat_map(env::split_paths).collect();
        visited.extend(env::current_exe());
        let ours: Vec<_> = visited.iter().filter_map(|path| identity(path)).collect();
        let candidates: Vec<PathBuf> = match env::var_os(&variable).filter(|path| !path.is_empty()) {
            Some(path) => vec![path.into()],
            None => folders_of_path().iter().map(|folder| folder.join(name)).collect(),
        };
        let found = candidates.into_iter().find(|path| identity(path).is_some_and(|file| !ours.contains(&file)));
        let path = found
            .and_then(|path| std::path::absolute(path).ok())
            .ok_or_else(|| Failure::new(format!("{name} is not installed"), remedy))?;
        Ok(Self { name, path, visited: env::join_paths(visited).unwrap_or_default(), depth })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.env(VISITED, &self.visited).env(DEPTH, self.depth.to_string());
        command
    }

    /// Whether it is a shell script with this word outside its comments.
    pub fn is_a_script_that_names(&self, word: &str) -> bool {
        let text = files::read_text(&self.path, files::MIB).unwrap_or_default();
        let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
        interpreter.split_whitespace().any(|part| part.ends_with("sh"))
            && text.lines().any(|line| !line.trim_start().starts_with('#') && line.contains(word))
    }

    /// Becomes the engine. It returns only if that fails.
    pub fn pass_through(&self, arguments: &[OsString]) -> Failure {
        let error = self.command().args(arguments).exec();
        Failure::new(format!("cannot start it: {error}"), "Check that it is installed.").at(self.path.display())
    }
}

pub fn folders_of_path() -> Vec<PathBuf> {
    env::var_os("PATH").iter().flat_map(env::split_paths).collect()
}

/// What tells an executable file from every other, whatever links lead to it.
fn identity(path: &Path) -> Option<(u64, u64)> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)?;
    Some((metadata.dev(), metadata.ino()))
}
