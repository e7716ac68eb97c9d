//! What a record needs from the user's cache, where a repository cannot write: the key to its secrets, and its receipt.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use diffwarden_core::value::Value;
use diffwarden_support::files;

use crate::sealing;

/// The empty file whose presence proves that diffwarden wrote this text to this record. None without a cache.
pub fn receipt(record: &Path, text: &str) -> Option<PathBuf> {
    let name = record.file_name()?.display();
    Some(files::private_cache("receipts")?.join(files::sha256(format!("{name} {text}").as_bytes())))
}

/// This user's key on this machine, made on first use.
fn key(may_make: bool) -> Option<Vec<u8>> {
    let file = files::private_cache("keys")?.join("carried");
    let make = || {
        let fresh = sealing::new_key()?;
        std::fs::File::options().write(true).create_new(true).mode(0o600).open(&file).ok()?.write_all(&fresh).ok()
    };
    if may_make {
        make();
    }
    std::fs::read(&file).ok()
}

pub fn seal(value: &Value) -> Option<String> {
    sealing::seal(&key(true)?, serde_json::to_vec(&value.with_markers_written()).ok()?)
}

pub fn unseal(sealed: &str) -> Option<Value> {
    serde_json::from_slice(&sealing::unseal(&key(false)?, sealed)?).ok()
}
