//! Where a run's configuration comes from.

use std::path::{Path, PathBuf};

use diffwarden_support::failure::{Failure, Result};

use crate::pack::Pinning;
use crate::{ConfigFile, Role, identity};

#[derive(Default)]
pub struct ConfigOptions {
    /// In the place of the nearest file.
    pub file: Option<PathBuf>,
    pub org: Option<PathBuf>,
    /// What `DIFFWARDEN_ORG` names.
    pub org_of_environment: Option<PathBuf>,
    /// A pack that the lock file does not pin is refused.
    pub is_locked: bool,
    pub loose: LoosePolicies,
}

/// The policies that the command line adds.
#[derive(Clone, Default)]
pub struct LoosePolicies {
    /// Components, Rego files, and folders of those.
    pub paths: Vec<PathBuf>,
    /// The rest are the settings of the rule that the Rego makes.
    pub namespaces: Vec<String>,
    pub all_namespaces: bool,
    pub data: Vec<PathBuf>,
    pub input: Option<String>,
}

impl ConfigOptions {
    /// The search for the nearest file starts in `folder`.
    pub fn config_file(&self, folder: &Path) -> Result<ConfigFile> {
        self.under_the_org(ConfigFile::find(self.file.as_deref(), folder)?)
    }

    pub fn under_the_org(&self, mut file: ConfigFile) -> Result<ConfigFile> {
        file.org = self.org_file()?;
        Ok(file)
    }

    /// Here alone a flag does not beat its variable: whoever sets the arguments could swap the floor.
    pub fn org_file(&self) -> Result<Option<Box<ConfigFile>>> {
        let Some(path) = &self.org else { return Ok(None) };
        if self.org_of_environment.as_ref().is_some_and(|variable| identity(variable) != identity(path)) {
            return Err(Failure::new("DIFFWARDEN_ORG names another file", "Remove the flag.").at("--org"));
        }
        Ok(Some(Box::new(ConfigFile::read(path, Role::Org)?)))
    }

    pub fn pinning(&self) -> Pinning {
        if self.is_locked { Pinning::Locked } else { Pinning::Follow }
    }
}
