//! A folder with the source of policies.

pub mod build;
mod go_component;
pub mod new;
mod sdk;
mod toolchain;
mod wasi_adapter;

use std::fs;
use std::path::{Path, PathBuf};

use diffwarden_support::failure::Result;
use diffwarden_support::{files, output};

pub const COMPONENT: &str = "policy.wasm";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Typescript,
    Python,
    Go,
}

impl Language {
    fn of(folder: &Path) -> Option<Self> {
        let metadata = [
            ("src/policy.ts", Self::Typescript),
            ("policy.py", Self::Python),
            ("Cargo.toml", Self::Rust),
            ("go.mod", Self::Go),
        ];
        metadata.into_iter().find(|(file, _)| folder.join(file).is_file()).map(|(_, language)| language)
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Rust => "rs",
            Self::Typescript => "ts",
            Self::Python => "py",
            Self::Go => "go",
        }
    }
}

/// A source file of the project in this folder that changed after its component was built.
pub fn newer_source(folder: &Path) -> Option<PathBuf> {
    let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let (extension, built) = (Language::of(folder)?.extension(), modified(&folder.join(COMPONENT))?);
    let is_source = |path: &Path| path.extension().is_some_and(|found| found == extension);
    files_under(folder).ok()?.into_iter().find(|path| is_source(path) && modified(path) > Some(built))
}

/// The files in a folder and below it, in order, without hidden folders and those of toolchains.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |error| files::unreadable(error).at(folder.display());
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !entry.file_type().map_err(unreadable)?.is_dir() {
            found.push(entry.path());
        } else if !name.starts_with('.') && !["node_modules", "target"].contains(&name.as_str()) {
            found.extend(files_under(&entry.path())?);
        }
    }
    found.sort();
    Ok(found)
}

/// Writes a file that others may read too. One that is already right keeps its time, which build tools go by.
fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    output::file(path, bytes)
}

/// The files that the binary holds of a folder, at any depth.
fn embedded_files<'a>(folder: &'a include_dir::Dir<'a>) -> Vec<&'a include_dir::File<'a>> {
    let subfolders = folder.dirs().filter(|folder| !folder.path().ends_with("__pycache__"));
    folder.files().chain(subfolders.flat_map(embedded_files)).collect()
}
