//! Where a pack comes from.

use std::path::{Path, PathBuf};

use diffwarden_support::failure::{At, Failure, Result};

use super::archive::PackBytes;
use super::build::{self, LoadContext};
use super::builtin;
use super::git::Repository;
use super::oci::{self, Reference};

pub enum Source {
    Builtin,
    Path(PathBuf),
    Registry(Reference),
    Git(Repository),
}

impl Source {
    /// A path is relative to `folder`. A failure does not repeat the text, which may hold a password.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        if let Some(name) = text.strip_prefix(builtin::SCHEME) {
            builtin::check_name(name).map(|()| Self::Builtin)
        } else if let Some(address) = text.strip_prefix("git::") {
            Repository::parse(address).map(Self::Git)
        } else if text.starts_with("oci://") {
            Reference::parse(text).map(Self::Registry)
        } else if text.is_empty() || text.contains("://") {
            let remedy = "Write a path, builtin:starter, oci://REGISTRY/NAME:TAG or git::URL//FOLDER?ref=REF.";
            Err(Failure::new("the source is of no known kind", remedy))
        } else {
            Ok(Self::Path(folder.join(text)))
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Registry(_) | Self::Git(_))
    }

    pub fn fetch(&self, revision: Option<&str>, load_context: &LoadContext) -> Result<PackBytes> {
        match self {
            Self::Builtin => builtin::bytes(),
            Self::Path(path) => build::load(path, load_context),
            Self::Registry(reference) => oci::pull(reference, revision).at(reference),
            Self::Git(repository) => repository.fetch(revision, load_context).at(&repository.url),
        }
    }
}
