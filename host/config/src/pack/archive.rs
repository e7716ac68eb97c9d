//! A built pack: a tar file with `pack.toml`, the components, the Rego files, and the packs that it extends.
//!
//! It is only ever read into memory, so no entry can reach the disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path};

use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;

use crate::{ConfigFile, Role};

pub const MANIFEST: &str = "pack.toml";
pub const LARGEST_PACK: u64 = 512 * files::MIB;
/// How long a chain of packs that extend one another may be.
pub const DEEPEST: usize = 8;

/// A pack's bytes and its signature, not yet trusted or parsed.
pub struct PackBytes {
    pub bytes: Vec<u8>,
    pub signature: Option<String>,
    /// What finds these bytes again after a tag has moved: a manifest's digest, or a commit.
    pub revision: Option<String>,
}

pub struct Pack {
    pub name: String,
    pub version: String,
    pub digest: String,
    pub manifest: ConfigFile,
    /// Each with its path in the pack.
    pub components: Vec<(String, Vec<u8>)>,
    pub parents: Vec<Pack>,
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", files::sha256(bytes))
}

pub fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && is_hex(hex))
}

pub fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn parent_entry(name: &str) -> String {
    format!("packs/{name}.tar")
}

/// A component's path as an entry's name.
pub fn component_entry(path: &Path) -> Result<String> {
    let name = |part| if let Component::Normal(name) = part { name.to_str() } else { None };
    let parts: Option<Vec<&str>> = path.components().filter(|part| *part != Component::CurDir).map(name).collect();
    parts.map(|parts| parts.join("/")).ok_or_else(|| outside(path))
}

pub fn outside(path: &Path) -> Failure {
    Failure::new(format!("{} is outside the pack's folder", path.display()), "Copy it into the folder.")
}

/// Locks pin the digest of what this writes, so its bytes must never change.
pub fn write(entries: &BTreeMap<String, Vec<u8>>) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in entries {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        builder.append_data(&mut header, name, bytes.as_slice())?;
    }
    builder.into_inner()
}

fn entries(bytes: &[u8]) -> io::Result<BTreeMap<String, &[u8]>> {
    let mut entries = BTreeMap::new();
    for entry in tar::Archive::new(bytes).entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        let refuse = |problem| Err(io::Error::other(format!("its entry {} {problem}", path.display())));
        let Ok(name) = component_entry(&path) else { return refuse("is outside the pack's folder") };
        // A sparse file could also be far larger than the archive.
        if entry.header().entry_type() != tar::EntryType::Regular {
            return refuse("is not a plain file");
        }
        let rest = bytes.get(entry.raw_file_position() as usize..);
        let Some(content) = rest.and_then(|rest| rest.get(..entry.size() as usize)) else {
            return refuse("is cut off");
        };
        if entries.insert(name, content).is_some() {
            return refuse("is there twice");
        }
    }
    Ok(entries)
}

pub const NAME_RULE: &str = "Use up to 64 small letters, digits, `-` and `_`, but not `org`.";

fn is_word(text: &str, is_allowed: fn(char) -> bool) -> bool {
    text.len() <= 64 && text.starts_with(char::is_alphanumeric) && text.chars().all(is_allowed)
}

pub fn is_name(text: &str) -> bool {
    text != "org" && is_word(text, |letter| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_'))
}

/// A manifest's name and version, which go into file names and tags.
pub fn identity(manifest: &ConfigFile) -> Result<(String, String)> {
    let name = manifest.contents.name.clone().filter(|name| is_name(name));
    let is_version = |text: &String| is_word(text, |letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    let version = manifest.contents.version.clone().filter(is_version);
    let refuse = |key, remedy| Failure::new(format!("it has no valid `{key}`"), remedy).at(manifest.name());
    Ok((
        name.ok_or_else(|| refuse("name", NAME_RULE))?,
        version.ok_or_else(|| refuse("version", "Use up to 64 letters, digits, `.`, `-` and `_`, as in \"1.2.0\"."))?,
    ))
}

impl Pack {
    /// `origin` names it in messages.
    pub fn parse(bytes: &[u8], origin: &str) -> Result<Self> {
        Self::parse_at_depth(bytes, origin, 0)
    }

    fn parse_at_depth(bytes: &[u8], origin: &str, depth: usize) -> Result<Self> {
        let damaged = |cause: String| {
            Failure::new(format!("it is not a sound pack: {cause}"), "Make it with `diffwarden pack build`.").at(origin)
        };
        if depth > DEEPEST {
            return Err(damaged(format!("it extends packs more than {DEEPEST} deep")));
        }
        // The tar crate's own messages quote the bytes that it could not read.
        if bytes.get(257..262) != Some(b"ustar") {
            return Err(damaged("it is no tar file".to_owned()));
        }
        let mut entries = entries(bytes).map_err(|error| damaged(error.to_string()))?;
        let mut take = |name: &str| entries.remove(name).ok_or_else(|| damaged(format!("it lacks {name}")));
        let text = files::decode(take(MANIFEST)?.to_vec()).at(origin)?;
        let mut manifest = ConfigFile::parse(text, Path::new(&format!("{origin}: {MANIFEST}")), Role::Pack)?;
        let (name, version) = identity(&manifest)?;
        let (mut components, mut parents) = (Vec::new(), Vec::new());
        for path in &manifest.contents.components {
            let entry = component_entry(path).at(manifest.name())?;
            components.push((entry.clone(), take(&entry)?.to_vec()));
        }
        for parent in manifest.contents.packs.keys() {
            let bytes = take(&parent_entry(parent))?;
            parents.push(Self::parse_at_depth(bytes, &format!("{origin}: {parent}"), depth + 1)?);
        }
        manifest.packed = Some(entries.into_iter().map(|(name, content)| (name, content.to_vec())).collect());
        Ok(Self { name, version, digest: digest(bytes), manifest, components, parents })
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version)
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}.tar", self.name, self.version)
    }
}
