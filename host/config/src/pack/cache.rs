//! Fetched packs, by digest. Each file appears whole and is checked on every read, so runs need no lock to share it.

use std::path::PathBuf;

use diffwarden_support::files;

use super::archive::{self, LARGEST_PACK, PackBytes};
use super::lock::Pin;
use super::signature::LARGEST_SIGNATURE;

fn pack_path(digest: &str) -> Option<PathBuf> {
    Some(files::private_cache("packs")?.join(format!("{}.tar", digest.strip_prefix("sha256:")?)))
}

/// One pack can be published again under another key.
fn signature_path(pin: &Pin) -> Option<PathBuf> {
    let [digest, revision] = [&pin.digest, pin.revision.as_ref()?].map(|text| text.trim_start_matches("sha256:"));
    Some(files::private_cache("packs")?.join(format!("{digest}-{revision}.sig")))
}

pub fn get(pin: &Pin) -> Option<PackBytes> {
    let signature = files::read_text(&signature_path(pin)?, LARGEST_SIGNATURE).ok()?;
    let signature = Some(signature).filter(|text| !text.is_empty());
    Some(PackBytes { bytes: bytes(&pin.digest)?, signature, revision: pin.revision.clone() })
}

/// The pack with this digest, whatever its source, if it was fetched or pinned on this machine.
pub fn bytes(digest: &str) -> Option<Vec<u8>> {
    files::read(&pack_path(digest)?, LARGEST_PACK).ok().filter(|bytes| archive::digest(bytes) == digest)
}

/// A cache that cannot be written only costs time.
pub fn put(pin: &Pin, pack_bytes: &PackBytes) {
    let signature = pack_bytes.signature.as_deref().unwrap_or_default().as_bytes();
    for (path, bytes) in [(pack_path(&pin.digest), &pack_bytes.bytes[..]), (signature_path(pin), signature)] {
        path.and_then(|path| files::write(&path, bytes).ok());
    }
}
