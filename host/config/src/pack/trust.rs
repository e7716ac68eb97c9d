//! Whose packs a configuration accepts.

use diffwarden_support::failure::{At, Failure, Result};

use super::archive::PackBytes;
use super::signature::PublicKey;
use crate::ConfigFile;

/// With no keys, signatures are not checked.
pub struct Trust(pub Vec<PublicKey>);

impl Trust {
    /// Under an org that has keys, a repository can only choose among them.
    pub fn of(file: &ConfigFile) -> Result<Self> {
        let of_org = file.org.as_deref().map(Self::of).transpose()?.map(|trust| trust.0).unwrap_or_default();
        let mut keys = Vec::new();
        for line in &file.contents.trusted_keys {
            let place = file.place(line.span().start);
            let key = PublicKey::parse(line.get_ref()).at(&place)?;
            if !of_org.is_empty() && !of_org.contains(&key) {
                let cause = format!("the org does not trust the key {key}, and a repository cannot add trusted keys");
                return Err(Failure::new(cause, "Remove it, or ask the org's owners to add it.").at(place));
            }
            keys.push(key);
        }
        Ok(Self(if keys.is_empty() { of_org } else { keys }))
    }

    /// The fingerprint of the trusted key that signed the pack. None if there are no keys.
    pub fn check(&self, pack_bytes: &PackBytes) -> Result<Option<String>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let unsigned = || Failure::new("the pack is not signed", "Ask its publisher to run `diffwarden pack sign`.");
        let signer = pack_bytes.signer()?.ok_or_else(unsigned)?;
        if !self.0.contains(&signer) {
            let cause = format!("the pack is signed by {signer}, which is not a trusted key");
            return Err(Failure::new(cause, "Check the source. If you know the key, add it to `trusted_keys`."));
        }
        Ok(Some(signer.to_string()))
    }
}
