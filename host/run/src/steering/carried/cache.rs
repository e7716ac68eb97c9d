//! What a record needs from the user's cache, where a repository cannot write: the key to its secrets, and its receipt.

use std::path::{Path, PathBuf};

use diffwarden_core::value::Value;
use diffwarden_support::files;

use crate::sealing;

/// The empty file whose presence proves that diffwarden wrote this text to this record. None without a cache.
pub fn receipt(record: &Path, text: &str) -> Option<PathBuf> {
    let name = record.file_name()?.display();
    Some(files::private_cache("receipts")?.join(files::sha256(format!("{name} {text}").as_bytes())))
}

pub fn seal(value: &Value) -> Option<String> {
    sealing::seal(&sealing::users_key("carried", true)?, serde_json::to_vec(&value.with_markers_written()).ok()?)
}

pub fn unseal(sealed: &str) -> Option<Value> {
    serde_json::from_slice(&sealing::unseal(&sealing::users_key("carried", false)?, sealed)?).ok()
}
