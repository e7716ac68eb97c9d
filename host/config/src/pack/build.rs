//! Reads a pack from the disk: a built file, or a folder that is built on the spot.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;

use super::archive::{self, DEEPEST, LARGEST_PACK, MANIFEST, PackBytes};
use super::signature::LARGEST_SIGNATURE;
use super::store::{Pinning, Store};
use crate::{ConfigFile, Role};

/// Where a build stands among the packs that extend one another.
#[derive(Clone, Default)]
pub struct LoadContext {
    pub is_locked: bool,
    pub depth: usize,
    /// The git checkout that paths may not leave.
    pub fence: Option<PathBuf>,
}

pub fn signature_path(pack: &Path) -> PathBuf {
    if pack.is_dir() { pack.join("pack.sig") } else { pack.with_added_extension("sig") }
}

pub fn load(path: &Path, load_context: &LoadContext) -> Result<PackBytes> {
    load_context.fence.iter().try_for_each(|fence| confine(path, fence))?;
    let bytes = if path.is_dir() { build(path, load_context)? } else { files::read(path, LARGEST_PACK)? };
    let signature = Some(signature_path(path)).filter(|path| path.exists());
    let signature = signature.map(|path| files::read_text(&path, LARGEST_SIGNATURE)).transpose()?;
    Ok(PackBytes { bytes, signature, revision: None })
}

/// The name of the pack in a folder or a built file.
pub fn name_at(path: &Path) -> Result<String> {
    Ok(archive::Pack::parse(&load(path, &LoadContext::default())?.bytes, &path.display().to_string())?.name)
}

/// A path that does not exist passes, so that reading it tells why.
fn confine(path: &Path, folder: &Path) -> Result<()> {
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(real), Ok(folder)) if !real.starts_with(&folder) => Err(archive::outside(path)),
        _ => Ok(()),
    }
}

/// The same files give the same bytes, whatever their times, modes and line ends.
pub fn build(folder: &Path, load_context: &LoadContext) -> Result<Vec<u8>> {
    let manifest = ConfigFile::read(&folder.join(MANIFEST), Role::Pack)?;
    archive::identity(&manifest)?;
    let refuse = |cause: String, remedy: &str| Err(Failure::new(cause, remedy).at(manifest.name()));
    if load_context.depth > DEEPEST {
        let cause = format!("packs extend one another in a circle, or more than {DEEPEST} deep");
        return refuse(cause, "Remove an entry under [packs].");
    }
    let mut entries = BTreeMap::from([(MANIFEST.to_owned(), manifest.text().replace("\r\n", "\n").into_bytes())]);
    let entry_name = |path: &Path| {
        let name = archive::component_entry(path).at(manifest.name())?;
        confine(&folder.join(path), folder).at(manifest.name()).map(|()| name)
    };
    for path in &manifest.contents.components {
        let name = entry_name(path)?;
        if !folder.join(path).exists() {
            let remedy = "Its author must run `diffwarden policy build`. For a pack in git, they must also \
                          commit the file, which a .gitignore may leave out.";
            return refuse(format!("it lists the component {name}, which is not there"), remedy);
        }
        if entries.insert(name.clone(), files::read(&folder.join(path), LARGEST_PACK)?).is_some() {
            return refuse(format!("it lists {name} twice"), "Remove one.");
        }
    }
    for (path, text) in manifest.rego_files().at(manifest.name())? {
        entries.entry(entry_name(&path)?).or_insert(text.into_bytes());
    }
    let pinning = if load_context.is_locked { Pinning::Locked } else { Pinning::Follow };
    let store = Store::open(&manifest, &pinning)?.below(load_context);
    for (name, entry) in &manifest.contents.packs {
        entries.insert(archive::parent_entry(name), store.obtain(name, entry)?.pack_bytes.bytes);
    }
    let remedy = "Correct its `components`.";
    match archive::write(&entries) {
        Ok(bytes) if bytes.len() as u64 <= LARGEST_PACK => Ok(bytes),
        Ok(_) => refuse(format!("the pack is larger than {} MiB", LARGEST_PACK / files::MIB), remedy),
        Err(error) => refuse(error.to_string(), remedy),
    }
}
