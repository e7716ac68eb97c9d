//! The lock file, which pins each pack of a configuration to its bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::{files, output};
use serde::{Deserialize, Serialize};

use super::archive::{is_digest, is_hex};
use crate::file::{ConfigFile, FILE_NAME, check_format, explain};

const HEADER: &str = "# Written by `diffwarden pack lock`. Commit it.\n";

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Pin {
    pub source: String,
    pub version: String,
    pub digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// What its policies ask for, so that an update cannot ask for more unseen.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub grants: BTreeSet<String>,
}

#[derive(Deserialize, Serialize)]
struct Contents {
    format: u32,
    #[serde(default)]
    packs: BTreeMap<String, Pin>,
}

pub struct LockFile {
    pub path: PathBuf,
    pub pins: BTreeMap<String, Pin>,
}

impl LockFile {
    /// `diffwarden.toml` has `diffwarden.lock`. A missing file pins nothing.
    pub fn of(config: &ConfigFile) -> Result<Self> {
        let path = config.path.as_deref().unwrap_or(Path::new(FILE_NAME)).with_extension("lock");
        if config.path.is_none() || path.symlink_metadata().is_err() {
            return Ok(Self { path, pins: BTreeMap::new() });
        }
        let pins = parse(&files::read_text(&path, 16 * files::MIB)?).at(path.display())?;
        Ok(Self { path, pins })
    }

    pub fn write(&self) -> Result<()> {
        let text = toml::to_string_pretty(&Contents { format: 1, packs: self.pins.clone() });
        let text = text.map_err(|error| Failure::new(error, "Report this as a bug.").at(self.path.display()))?;
        output::file(&self.path, format!("{HEADER}{text}").as_bytes())
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Pin>> {
    let damaged = |cause: &str| {
        Failure::new(format!("it is damaged: {cause}"), "Restore it, or delete it and run `diffwarden pack lock`.")
    };
    check_format(text.parse::<toml::Table>().unwrap_or_default().get("format"))?;
    let contents: Contents = toml::from_str(text).map_err(|error| damaged(&explain(&error).cause))?;
    // These go into file names, URLs and git's arguments.
    let is_revision = |text: &str| is_digest(text) || (matches!(text.len(), 40 | 64) && is_hex(text));
    let is_sound = |pin: &Pin| is_digest(&pin.digest) && pin.revision.as_deref().is_none_or(is_revision);
    match contents.packs.iter().find(|(_, pin)| !is_sound(pin)) {
        Some((name, _)) => Err(damaged(&format!("the digest or revision of {name} is malformed"))),
        None => Ok(contents.packs),
    }
}
