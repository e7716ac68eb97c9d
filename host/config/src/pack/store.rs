//! Gets the packs that one file names: through its lock and the cache, and only if its keys trust them.

use std::path::Path;

use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::printable::shell_word;
use wildmatch::WildMatch;

use super::archive::{self, Pack, PackBytes};
use super::build::LoadContext;
use super::lock::{LockFile, Pin};
use super::source::Source;
use super::trust::Trust;
use super::{builtin, cache};
use crate::{ConfigFile, FILE_NAME, PackEntry, Role};

#[derive(Clone, Default, PartialEq)]
pub enum Pinning {
    /// Use the lock's pins where it has some.
    #[default]
    Follow,
    /// Refuse whatever the lock does not pin.
    Locked,
    /// Look these packs up afresh.
    Update(Vec<String>),
}

pub struct Obtained {
    pub pack: Pack,
    pub pack_bytes: PackBytes,
    pub pin: Pin,
    pub signer: Option<String>,
    pub warning: Option<String>,
}

pub struct Store<'a> {
    file: &'a ConfigFile,
    pinning: &'a Pinning,
    lock: LockFile,
    trust: Trust,
    load_context: LoadContext,
}

impl<'a> Store<'a> {
    pub fn open(file: &'a ConfigFile, pinning: &'a Pinning) -> Result<Self> {
        let load_context = LoadContext { is_locked: *pinning == Pinning::Locked, ..LoadContext::default() };
        let store = Self { file, pinning, lock: LockFile::of(file)?, trust: Trust::of(file)?, load_context };
        let unused = store.lock.pins.keys().find(|name| !file.contents.packs.contains_key(*name));
        if let Some(name) = unused.filter(|_| store.load_context.is_locked) {
            return Err(store.drift(&format!("{name} is pinned, but no longer used")));
        }
        Ok(store)
    }

    /// For the packs that a pack extends.
    pub(super) fn below(self, load_context: &LoadContext) -> Self {
        Self { load_context: LoadContext { depth: load_context.depth + 1, ..load_context.clone() }, ..self }
    }

    pub fn obtain(&self, name: &str, entry: &PackEntry) -> Result<Obtained> {
        let source = self.source(&entry.source).at(format!("{}: [packs.{name}]", self.file.name()))?;
        // It is a part of the program, so a pin or a signature would vouch for nothing more.
        if let Source::Builtin = source {
            return identified(builtin::bytes()?, name, entry);
        }
        let is_updated = matches!(self.pinning, Pinning::Update(names) if names.iter().any(|other| other == name));
        let pinned = self.lock.pins.get(name).filter(|pin| pin.source == entry.source && !is_updated);
        let mut warning = None;
        if pinned.is_none() && (source.is_remote() || self.load_context.is_locked) {
            warning = Some(self.tolerate(&format!("the pack {name} is not pinned to {}", entry.source))?);
        }

        // A cached signature that fails may be damaged, so the source gets the last word.
        let cached = pinned.filter(|_| source.is_remote()).and_then(cache::get);
        let cached = cached.and_then(|pack_bytes| Some((self.trust.check(&pack_bytes).ok()?, pack_bytes)));
        let is_cached = cached.is_some();
        let (signer, pack_bytes) = match cached {
            Some(cached) => cached,
            None => {
                let revision = pinned.and_then(|pin| pin.revision.as_deref());
                let fetched = source.fetch(revision, &self.load_context)?;
                let mut signer = self.trust.check(&fetched).at(&entry.source);
                // The pin holds the signature too, so the trusted keys may have moved on without it.
                if let (Err(failure), Some(_)) = (&mut signer, revision) {
                    failure.remedy = format!("If it has been signed anew, run `{}`.", self.update_command(name));
                }
                (signer?, fetched)
            }
        };
        if let Some(pin) = pinned.filter(|pin| !is_cached && pin.digest != archive::digest(&pack_bytes.bytes)) {
            let cause = format!("the pack {name} no longer has the digest {}", pin.digest);
            if source.is_remote() {
                let remedy = format!("Find out why. To accept it, run `{}`.", self.update_command(name));
                return Err(Failure::new(cause, remedy).at(self.lock.path.display()));
            }
            warning = Some(self.tolerate(&cause)?);
        }

        let obtained = identified(pack_bytes, name, entry)?;
        if !is_cached && source.is_remote() {
            cache::put(&obtained.pin, &obtained.pack_bytes);
        }
        Ok(Obtained { signer, warning, ..obtained })
    }

    /// The pack that a pin names, if it can still be had. It stays in the cache, since a path may be edited.
    pub(super) fn pinned(&self, pin: &Pin) -> Option<Pack> {
        let fetch = || {
            let fetched = self.source(&pin.source).ok()?.fetch(pin.revision.as_deref(), &self.load_context).ok()?;
            (archive::digest(&fetched.bytes) == pin.digest).then(|| cache::put(pin, &fetched)).map(|()| fetched.bytes)
        };
        Pack::parse(&cache::bytes(&pin.digest).or_else(fetch)?, &pin.source).ok()
    }

    fn source(&self, text: &str) -> Result<Source> {
        Source::parse(text, &self.file.resolve(Path::new("")))
    }

    fn lock_command(&self) -> String {
        let name = self.file.name();
        match self.file.role {
            Role::Repository if name == FILE_NAME => "diffwarden pack lock".to_owned(),
            Role::Repository => format!("diffwarden pack lock -c {}", shell_word(&name)),
            Role::Org | Role::Pack => format!("diffwarden pack lock {}", shell_word(&name)),
        }
    }

    fn update_command(&self, pack: &str) -> String {
        format!("{} --update {}", self.lock_command(), shell_word(pack))
    }

    fn drift(&self, cause: &str) -> Failure {
        Failure::new(cause, format!("Run `{}`, and commit the result.", self.lock_command()))
            .at(self.lock.path.display())
    }

    /// Drift is a warning, or an error under `--locked`.
    fn tolerate(&self, cause: &str) -> Result<String> {
        if self.load_context.is_locked { Err(self.drift(cause)) } else { Ok(self.drift(cause).to_string()) }
    }
}

/// The pack that an entry asks for, with the pin that finds it again.
///
/// The name and version are inside the signed bytes, so one signed pack cannot stand in for another.
fn identified(pack_bytes: PackBytes, name: &str, entry: &PackEntry) -> Result<Obtained> {
    let source = entry.source.clone();
    let pack = Pack::parse(&pack_bytes.bytes, &source)?;
    if pack.name != name {
        let remedy = format!("Check the source. If that is the pack you want, list it as [packs.{}].", pack.name);
        return Err(Failure::new(format!("it is the pack {}, not {name}", pack.name), remedy).at(source));
    }
    if let Some(glob) = entry.version.as_ref().filter(|glob| !WildMatch::new(glob).matches(&pack.version)) {
        let remedy = format!("Check the source, or change `version` under [packs.{name}].");
        return Err(Failure::new(format!("it is version {} of {name}, not {glob}", pack.version), remedy).at(source));
    }
    let (version, digest, revision) = (pack.version.clone(), pack.digest.clone(), pack_bytes.revision.clone());
    let pin = Pin { source, version, digest, revision, ..Pin::default() };
    Ok(Obtained { pack, pack_bytes, pin, signer: None, warning: None })
}
