//! Terragrunt runs the engine in a copy of a module, which may lie far from the unit and its `diffwarden.toml`.
//!
//! Nothing tells the engine which unit that is, but a folder above the copy is named after the digest of its path.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use diffwarden_support::failure::{Failure, Result};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

const MOST_FOLDERS: usize = 100_000;
const DIGEST_LENGTH: usize = 27;

/// The folder from which the configuration is searched: the unit's for a copy, and otherwise the given one.
pub fn unit_or(working_folder: &Path) -> Result<PathBuf> {
    let copy = working_folder.canonicalize().unwrap_or_default();
    let names = copy.ancestors().filter_map(|folder| folder.file_name()?.to_str());
    let digests: BTreeSet<&str> = names.filter(|name| name.len() == DIGEST_LENGTH).collect();
    if digests.is_empty() || !copy.ancestors().any(|folder| folder.join(".terragrunt-source-version").exists()) {
        return Ok(working_folder.to_owned());
    }
    let is_unit = |folder: &Path| {
        digests.contains(
            &*URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, folder.as_os_str().as_encoded_bytes())),
        )
    };
    let starts = starting_points();
    let mut above = copy.ancestors().chain(starts.iter().flat_map(|start| start.ancestors()));
    // A dependency of the unit that the user named may be anywhere in the repository.
    let repositories = starts.iter().filter_map(|start| start.ancestors().find(|folder| folder.join(".git").exists()));
    let roots = starts.iter().cloned().chain(repositories.map(Path::to_owned)).collect();
    above.find(|folder| is_unit(folder)).map(Path::to_owned).or_else(|| search(roots, is_unit)).ok_or_else(|| {
        let cause = "Terragrunt made this copy for a unit that cannot be found, and so neither can its diffwarden.toml";
        Failure::new(cause, "Name the configuration in DIFFWARDEN_CONFIG.").at(copy.display())
    })
}

/// Where Terragrunt was started, and the folders that it was given. A script may stand between it and us.
fn starting_points() -> Vec<PathBuf> {
    let variables = ["PWD", "TG_WORKING_DIR", "TERRAGRUNT_WORKING_DIR"].into_iter().filter_map(env::var_os);
    let given: Vec<PathBuf> = variables.map(PathBuf::from).collect();
    let parent_of = |id: &u32| {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let mut starts: Vec<PathBuf> = given.iter().filter(|folder| folder.is_absolute()).cloned().collect();
    for id in std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of).take(3) {
        let Ok(folder) = fs::read_link(format!("/proc/{id}/cwd")) else { continue };
        let words = fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
        let named = words.split(['\0', '=']).map(Path::new).chain(given.iter().map(PathBuf::as_path));
        starts.extend(named.filter_map(|path| folder.join(path).canonicalize().ok()).filter(|path| path.is_dir()));
    }
    starts
}

/// Breadth first, so that a large folder among the roots does not use up the budget.
fn search(mut waiting: VecDeque<PathBuf>, is_unit: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let mut seen = BTreeSet::new();
    while let Some(folder) = waiting.pop_front().filter(|_| seen.len() < MOST_FOLDERS) {
        if is_unit(&folder) {
            return Some(folder);
        }
        if folder.parent().is_some() && seen.insert(folder.clone()) {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let may_hold_units = |entry: &fs::DirEntry| {
                entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && ![".git", ".terraform", ".terragrunt-cache", "node_modules"]
                        .iter()
                        .any(|name| entry.file_name() == *name)
            };
            waiting.extend(entries.filter(may_hold_units).map(|entry| entry.path()));
        }
    }
    None
}
