//! The pack inside the program.

use std::collections::BTreeMap;

use diffwarden_core::suggest;
use diffwarden_support::failure::{Failure, Result};

use super::archive::{self, MANIFEST, PackBytes};

pub const SCHEME: &str = "builtin:";
const NAME: &str = "starter";
const TEXT: &str = include_str!("../../../../packs/starter/pack.toml");

pub fn check_name(name: &str) -> Result<()> {
    if name != NAME {
        return Err(Failure::new(format!("there is no built-in pack `{name}`"), suggest::remedy(name, [NAME])));
    }
    Ok(())
}

/// The same bytes as `pack build` makes of its folder.
pub fn bytes() -> Result<PackBytes> {
    let entries = BTreeMap::from([(MANIFEST.to_owned(), TEXT.replace("\r\n", "\n").into_bytes())]);
    let unbuildable = |error| Failure::new(error, "Report this as a bug.").at(format!("{SCHEME}{NAME}"));
    Ok(PackBytes { bytes: archive::write(&entries).map_err(unbuildable)?, signature: None, revision: None })
}
