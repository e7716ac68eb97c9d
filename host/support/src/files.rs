//! Reading and writing whole files.

use std::fmt::Display;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::failure::{At, Failure, Result};

pub const MIB: u64 = 1 << 20;
const PORTION: u64 = 4 * MIB;

/// Reads a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let mut file = fs::File::open(path).map_err(unreadable)?;
        let expected = file.metadata().ok().filter(fs::Metadata::is_file).map_or(0, |metadata| metadata.len());
        if expected > limit {
            return Err(too_large(limit));
        }
        let start = if expected > 2 * PORTION { read_in_parallel(&mut file, expected) } else { None };
        read_rest(file, start.unwrap_or_else(|| Vec::with_capacity(expected as usize + 1)), limit)
    };
    read().at(path.display())
}

/// Most of the time goes into fresh pages of memory, which each core can get for itself. None if the file shrank.
fn read_in_parallel(file: &mut fs::File, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    let portions = bytes.par_chunks_mut(PORTION as usize).enumerate();
    portions.try_for_each(|(number, portion)| file.read_exact_at(portion, number as u64 * PORTION)).ok()?;
    file.seek(SeekFrom::Start(length)).ok().map(|_| bytes)
}

/// Adds what a stream has left to `bytes`.
pub fn read_rest(source: impl Read, mut bytes: Vec<u8>, limit: u64) -> Result<Vec<u8>> {
    source.take(limit + 1 - bytes.len() as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

pub fn too_large(limit: u64) -> Failure {
    Failure::new(format!("it is larger than the limit of {} MiB", limit / MIB), "Check that it is the right file.")
}

pub fn unreadable(cause: impl Display) -> Failure {
    Failure::new(format!("cannot read it: {cause}"), "Check the path and its permissions.")
}

pub fn unwritable(cause: impl Display) -> Failure {
    Failure::new(format!("cannot write it: {cause}"), "Check the folder and the free space.")
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    let text = match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, mark)) => {
            encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).map(Into::into)
        }
        None => utf8(bytes).filter(|text| !text.bytes().take(64).any(|byte| byte == 0)),
    };
    text.ok_or_else(|| Failure::new("it is neither UTF-8 text nor UTF-16 with a byte order mark", "Save it as UTF-8."))
}

/// A large plan is checked on every core.
#[allow(unsafe_code)]
fn utf8(bytes: Vec<u8>) -> Option<String> {
    if bytes.len() as u64 > 2 * PORTION && bytes.par_chunks(PORTION as usize).all(<[u8]>::is_ascii) {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { String::from_utf8_unchecked(bytes) });
    }
    String::from_utf8(bytes).ok()
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    decode(read(path, limit)?).at(path.display())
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
        // Some file systems report a full disk only now.
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(|error| error.error)
    };
    attempt().map_err(|error| unwritable(error).at(path.display()))
}

/// The path in an environment variable, unless that is unset or empty.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A folder of the cache that no other user can write to. None if there is no such place.
pub fn private_cache(name: &str) -> Option<PathBuf> {
    // A service may have no HOME. The account still has a home.
    let standard = || path_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = path_in("DIFFWARDEN_CACHE_DIR").or_else(|| Some(standard()?.join("diffwarden")))?.join(name);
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
