//! The files that `check` is to read: those named, those that a glob matches, and the plans in a folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use diffwarden_config::identity;
use diffwarden_formats::LARGEST_INPUT;
use diffwarden_formats::refusal::HOW_TO_MAKE;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;

const SKIPPED_FOLDERS: [&str; 3] = [".git", ".terraform", "node_modules"];
/// A file with such a name is meant to be a plan, so a failed step's empty file is an error, not a pass.
const PLAN_NAMES: [&str; 3] = ["plan", "tfplan", "preview"];
/// A file that holds all the texts of one entry is read as a plan.
const PLAN_MARKS: [&[&str]; 6] = [
    &["\"planned_values\""],
    &["\"resource_changes\"", "\"format_version\""],
    &["\"steps\"", "\"urn:pulumi:"],
    &["\"preludeEvent\""],
    &["\"diffwarden_changes\""],
    &["\"diffwarden_record\""],
];

/// Each file once, in the order of the arguments and then of the names, and a failure for each argument that gave none.
pub fn expand(arguments: &[PathBuf]) -> (Vec<PathBuf>, Vec<Failure>) {
    let (mut found, mut errors, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for argument in arguments {
        match plans_of(argument) {
            Ok(paths) => found.extend(paths.into_iter().filter(|path| seen.insert(identity(path)))),
            Err(failure) => errors.push(failure.at(argument.display())),
        }
    }
    (found, errors)
}

fn plans_of(argument: &Path) -> Result<Vec<PathBuf>> {
    let pattern = argument.to_str().filter(|text| text.contains(['*', '?', '[']) && !argument.exists());
    let matches: Vec<PathBuf> = match pattern.map(glob::glob) {
        Some(Ok(paths)) => paths.collect::<Result<_, _>>().map_err(files::unreadable)?,
        Some(Err(error)) => {
            return Err(Failure::new(format!("it is no file, and no glob: {}", error.msg), "Correct it."));
        }
        None => vec![argument.to_owned()],
    };
    if matches.is_empty() {
        return Err(Failure::new("it matches no file", "Check the pattern and the working folder."));
    }
    let mut plans = Vec::new();
    for path in matches {
        if path.is_dir() { search(&path, &mut plans).map_err(files::unreadable)? } else { plans.push(path) }
    }
    if plans.is_empty() { Err(Failure::new("it is a folder with no JSON plan in it", HOW_TO_MAKE)) } else { Ok(plans) }
}

/// Links to folders are not followed.
fn search(folder: &Path, plans: &mut Vec<PathBuf>) -> io::Result<()> {
    let in_folder = |error: io::Error| io::Error::other(format!("{}: {error}", folder.display()));
    let mut entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(in_folder)?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let path = path.strip_prefix(".").unwrap_or(&path);
        if !entry.file_type()?.is_dir() {
            plans.extend(is_plan(path).then(|| path.to_owned()));
        } else if !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name) {
            search(path, plans)?;
        }
    }
    Ok(())
}

fn is_plan(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let Some(stem) = name.strip_suffix(".json").or(name.strip_suffix(".jsonl")) else { return false };
    let is_marked = |text: String| PLAN_MARKS.iter().any(|marks| marks.iter().all(|mark| text.contains(mark)));
    // What cannot be read may be a plan, and reading it again reports why.
    let looks_like_one =
        || files::read(path, LARGEST_INPUT).map_or(true, |bytes| files::decode(bytes).is_ok_and(is_marked));
    stem.ends_with(".record")
        || stem.rsplit('.').next().is_some_and(|last| PLAN_NAMES.contains(&last))
        || (path.is_file() && looks_like_one())
}
