//! A repository's configuration as a record keeps it: able to stand alone, on another machine and at a later time.

use std::path::Path;

use diffwarden_support::failure::Result;
use toml::Table;

use super::file::{ConfigFile, Role};

/// These keys bring in policies from other files.
const OF_OTHER_FILES: [&str; 4] = ["components", "packs", "rego", "rules"];
/// These may hold a credential, or are only for packs.
const ALSO_LEFT_OUT: [&str; 2] = ["aws", "trusted_keys"];

impl ConfigFile {
    /// The text for a record, and whether that leaves out policies.
    pub(super) fn portable(&self) -> (String, bool) {
        let mut table: Table = self.text.parse().unwrap_or_default();
        let has_policies_in_files = OF_OTHER_FILES.iter().any(|key| table.contains_key(*key));
        table.retain(|key, _| !OF_OTHER_FILES.contains(&key) && !ALSO_LEFT_OUT.contains(&key));
        (table.to_string(), has_policies_in_files)
    }

    /// A record may come from anyone, so nothing that it names is fetched or read.
    pub fn recorded(text: String, name: &Path) -> Result<Self> {
        let (portable, _) = Self::parse(text, name, Role::Repository)?.portable();
        let mut file = Self::parse(portable, name, Role::Repository)?;
        file.is_recorded = true;
        Ok(file)
    }
}
