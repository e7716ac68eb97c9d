//! `diffwarden pack lock`

use std::collections::BTreeMap;
use std::path::Path;

use diffwarden_core::suggest;
use diffwarden_support::failure::{Failure, Result};

use super::archive::MANIFEST;
use super::builtin;
use super::lock::{LockFile, Pin};
use super::outline::Outline;
use super::store::{Pinning, Store};
use crate::merged::packs_in_use;
use crate::{ConfigFile, ConfigOptions, FILE_NAME, Role};

/// `file` stands in the place of the repository's configuration. `update` has the packs whose pins move, or none for all.
pub fn run(
    options: &ConfigOptions,
    file: Option<&Path>,
    update: Option<&[String]>,
    accept_grants: bool,
) -> Result<Vec<String>> {
    let file = match file {
        Some(path) if path.ends_with(MANIFEST) => ConfigFile::read(path, Role::Pack)?,
        Some(path) if path.ends_with(FILE_NAME) => ConfigFile::read(path, Role::Repository)?,
        Some(path) => ConfigFile::read(path, Role::Org)?,
        None => options.config_file(Path::new("."))?,
    };
    if file.path.is_none() {
        return Err(Failure::new(format!("there is no {FILE_NAME}"), "Run `diffwarden init`, and list a pack in it."));
    }
    let mut lock = LockFile::of(&file)?;
    let mut pins = resolve(&file, options, &pinning(&file, options, update)?)?;
    let needs_pin =
        |name: &str| file.contents.packs.get(name).is_some_and(|entry| !entry.source.starts_with(builtin::SCHEME));
    pins.retain(|name, _| needs_pin(name));
    let (store, mut lines) = (Store::open(&file, &Pinning::Follow)?, Vec::new());
    for (name, pin) in &pins {
        let former = lock.pins.get(name);
        let asked: Vec<&str> = (pin.grants.iter().map(String::as_str))
            .filter(|grant| former.is_none_or(|former| !former.grants.contains(*grant)))
            .collect();
        if !asked.is_empty() && former.is_some_and(|former| former.digest != pin.digest) && !accept_grants {
            let cause = format!("{name} {} asks for new grants: {}", pin.version, asked.join("; "));
            let remedy = "If you trust it with them, run this again with --accept-grants.";
            return Err(Failure::new(cause, remedy).at(lock.path.display()));
        }
        let outline = store.pinned(pin).map(|pack| Outline::of(&pack));
        match former.filter(|former| former.digest != pin.digest) {
            Some(former) => {
                let Pin { version, digest, .. } = former;
                lines.push(format!("Updated {name} {version} ({digest}) to {} ({})", pin.version, pin.digest));
                let changes = store.pinned(former).zip(outline).map(|(old, new)| Outline::of(&old).changes_to(&new));
                let unknown = "  The former pack is no longer to be had, so the two cannot be compared.";
                lines.extend(changes.unwrap_or_else(|| vec![unknown.to_owned()]));
            }
            None => {
                let verb = if former == Some(pin) { "Kept" } else { "Pinned" };
                lines.push(format!("{verb} {name} {} ({})", pin.version, pin.digest));
            }
        }
        lines.extend(asked.iter().map(|grant| format!("  grant for {grant}")));
    }
    // The org's pack takes the place of the repository's of the same name, whose pin is for runs without the org.
    for (name, pin) in lock.pins.iter().filter(|(name, _)| needs_pin(name)) {
        pins.entry(name.clone()).or_insert_with(|| pin.clone());
    }
    if pins != lock.pins && !options.is_locked {
        lock.pins = pins;
        lock.write()?;
        lines.push(format!("Wrote {}", lock.path.display()));
    }
    Ok(if lines.is_empty() { vec![format!("{} has no packs to pin.", file.name())] } else { lines })
}

fn pinning(file: &ConfigFile, options: &ConfigOptions, update: Option<&[String]>) -> Result<Pinning> {
    let known = &file.contents.packs;
    let Some(names) = update else { return Ok(options.pinning()) };
    let refuse = |cause: &str, remedy: &str| Err(Failure::new(cause, remedy).at("--update"));
    if options.is_locked {
        return refuse("--locked forbids moving a pin", "Go without it, and unset DIFFWARDEN_LOCKED.");
    }
    if let Some(name) = names.iter().find(|name| !known.contains_key(*name)) {
        return refuse(&format!("there is no pack `{name}`"), &suggest::remedy(name, known.keys()));
    }
    Ok(Pinning::Update(if names.is_empty() { known.keys().cloned().collect() } else { names.to_vec() }))
}

fn resolve(file: &ConfigFile, options: &ConfigOptions, pinning: &Pinning) -> Result<BTreeMap<String, Pin>> {
    // A pack grants nothing to the packs that it extends; its users do.
    if file.role == Role::Pack {
        let store = Store::open(file, pinning)?;
        let packs = file.contents.packs.iter();
        return packs.map(|(name, entry)| Ok((name.clone(), store.obtain(name, entry)?.pin))).collect();
    }
    let packs = packs_in_use(file, &options.loose, pinning)?.into_iter();
    Ok(packs.filter(|pack| pack.authority == file.authority()).map(|pack| (pack.name, pack.pin)).collect())
}
