//! Reading and writing whole files.

use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::failure::{Failure, Result};

pub const MIB: u64 = 1 << 20;

/// Reads a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = fs::File::open(path).map_err(|error| unreadable(&error).at(path.display()))?;
    let expected = file.metadata().map_or(0, |metadata| metadata.len());
    read_all(file, expected, limit).map_err(|failure| failure.at(path.display()))
}

pub fn read_all(source: impl Read, expected: u64, limit: u64) -> Result<Vec<u8>> {
    let too_large = || {
        Failure::new(format!("it is larger than the limit of {} MiB", limit / MIB), "Check that it is the right file.")
    };
    if expected > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    source.take(limit + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

fn unreadable(error: &std::io::Error) -> Failure {
    Failure::new(format!("cannot read it: {error}"), "Check the path and its permissions.")
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    let text = match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, mark)) => {
            encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).map(Into::into)
        }
        None => String::from_utf8(bytes).ok().filter(|text| !text.bytes().take(64).any(|byte| byte == 0)),
    };
    text.ok_or_else(|| Failure::new("it is neither UTF-8 text nor UTF-16 with a byte order mark", "Save it as UTF-8."))
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    decode(read(path, limit)?).map_err(|failure| failure.at(path.display()))
}

/// Writes a file that only its owner can read. It appears whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || {
        // A rename would put a file in the place of /dev/null or of a pipe.
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return fs::write(path, bytes);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes)?;
        draft.persist(path).map(drop).map_err(|error| error.error)
    };
    attempt().map_err(|error| {
        Failure::new(format!("cannot write it: {error}"), "Check the folder and the free space.").at(path.display())
    })
}

/// A folder of the cache that no other user can write to. None if there is no such place.
pub fn private_cache(name: &str) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let standard =
        || Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("diffwarden"));
    let folder = variable("DIFFWARDEN_CACHE_DIR").or_else(standard)?.join(name);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let metadata = fs::metadata(&folder).ok()?;
    (metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0).then_some(folder)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
