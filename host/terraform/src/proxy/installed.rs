//! Finds the providers that `init` installed, and checks them against the lock file.
//!
//! The engine skips its own check for a provider that it does not start.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::Engine as _;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use sha2::{Digest, Sha256};

use super::environment::Environment;

const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Debug, Default, PartialEq)]
struct Locked {
    source: String,
    version: String,
    hashes: Vec<String>,
}

pub struct Installed {
    /// As the lock file spells it. With any other spelling the engine would go around the proxy in silence.
    pub source: String,
    pub version: String,
    pub binary: PathBuf,
    folder: PathBuf,
    hashes: Vec<String>,
}

/// Where `init` keeps providers, modules and the backend's settings.
pub fn data_folder(working_folder: &Path) -> PathBuf {
    Environment::ours(working_folder).data_folder()
}

/// The version of a provider that the lock file selects, whether or not it is installed.
pub fn locked_version(environment: &Environment, source: &str) -> Result<Option<String>> {
    Ok(locked(environment)?.into_iter().find(|locked| locked.source == source).map(|locked| locked.version))
}

fn locked(environment: &Environment) -> Result<Vec<Locked>> {
    let file = environment.working_folder.join(LOCK_FILE);
    Ok(if file.exists() { parse_lock_file(&files::read_text(&file, 16 * files::MIB)?) } else { Vec::new() })
}

/// Providers that are missing are left to the engine.
pub fn find(environment: &Environment) -> Result<Vec<Installed>> {
    let data_folder = environment.data_folder();
    let locate = |Locked { source, version, hashes }: Locked| {
        let folder = data_folder.join("providers").join(&source).join(&version).join(platform());
        let prefix = format!("terraform-provider-{}", source.rsplit('/').next()?);
        let files = fs::read_dir(&folder).ok()?.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
        let binary = files
            .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)))
            .min()?;
        let binary = std::path::absolute(binary).ok()?;
        Some(Installed { source, version, binary, folder, hashes })
    };
    Ok(locked(environment)?.into_iter().filter_map(locate).collect())
}

/// The engine writes the file one item to a line.
fn parse_lock_file(text: &str) -> Vec<Locked> {
    let mut providers: Vec<Locked> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '/'])) {
        let mut quoted = line.split('"').skip(1).step_by(2).map(str::to_owned);
        match providers.last_mut() {
            _ if line.starts_with("provider") => {
                providers.extend(quoted.next().map(|source| Locked { source, ..Locked::default() }))
            }
            Some(provider) if line.starts_with("version") => provider.version = quoted.next().unwrap_or_default(),
            Some(provider) if !line.starts_with("constraints") => provider.hashes.extend(quoted),
            _ => {}
        }
    }
    providers
}

fn platform() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS };
    let processor = [("x86_64", "amd64"), ("aarch64", "arm64"), ("x86", "386")]
        .into_iter()
        .find(|(ours, _)| *ours == env::consts::ARCH);
    format!("{system}_{}", processor.map_or(env::consts::ARCH, |(_, theirs)| theirs))
}

impl Installed {
    /// Like the engine, it accepts anything for a provider that has no hashes.
    pub fn verify(&self) -> Result<()> {
        let refuse =
            |cause: String| Failure::new(cause, "Delete that folder, and run `init` again.").at(self.folder.display());
        let hash = || folder_hash(&self.folder).map_err(|error| refuse(format!("cannot read it: {error}")));
        if self.hashes.is_empty() || self.hashes.contains(&hash()?) {
            return Ok(());
        }
        Err(refuse(format!("the installed {} does not match any checksum in {LOCK_FILE}", self.source)))
    }
}

/// The `h1:` hash: SHA-256 over a sorted listing of each file's SHA-256 and name.
fn folder_hash(folder: &Path) -> std::io::Result<String> {
    let (mut names, mut waiting) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(subfolder) = waiting.pop() {
        for entry in fs::read_dir(folder.join(&subfolder))? {
            let entry = entry?;
            let name = subfolder.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                waiting.push(name)
            } else {
                names.push(name.to_string_lossy().into_owned())
            }
        }
    }
    names.sort();
    let (mut listing, mut buffer) = (Sha256::new(), vec![0; 1 << 18]);
    for name in names {
        let (mut file, mut digest) = (fs::File::open(folder.join(&name))?, Sha256::new());
        while let length @ 1.. = file.read(&mut buffer)? {
            digest.update(&buffer[..length]);
        }
        listing.update(format!("{}  {name}\n", files::hex(&digest.finalize())));
    }
    Ok(format!("h1:{}", base64::engine::general_purpose::STANDARD.encode(listing.finalize())))
}
