//! `diffwarden pack ...` Each command returns what to print.

use std::path::{Path, PathBuf};

use super::archive::{Pack, Sealed};
use super::build::{self, Descent};
use super::oci::{self, Reference};
use super::signature::{self, PublicKey};
use super::source::Source;
use super::trust::Trust;
use super::update;
use crate::cli::options::Options;
use crate::cli::output;
use crate::failure::{Failure, Result};
use crate::report::printable::printable;
use crate::{config, files};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build a folder with a pack.toml into one file; the same files always give the same bytes
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// The file to write [default: NAME-VERSION.tar]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Sign a pack with an SSH key, into FILE.sig or FOLDER/pack.sig
    Sign {
        /// A built pack, or a pack's folder
        pack: PathBuf,
        /// A private key, or the public key of one in ssh-agent
        #[arg(short, long, value_name = "FILE")]
        key: PathBuf,
    },
    /// Publish a pack and its signature to an OCI registry
    Push {
        /// A built pack, or a pack's folder
        pack: PathBuf,
        /// oci://REGISTRY/NAME[:TAG]; the tag defaults to the pack's version
        reference: String,
    },
    /// Save a pack and its signature as files; with trusted keys configured, verify it first
    Pull {
        /// oci://REGISTRY/NAME:TAG, git::URL//FOLDER?ref=REF or a path
        source: String,
        /// The file to write [default: NAME-VERSION.tar]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Check that a trusted key signed a pack
    Verify {
        /// oci://REGISTRY/NAME:TAG, git::URL//FOLDER?ref=REF or a path
        source: String,
        /// A file of public keys [default: the configuration's trusted_keys]
        #[arg(short, long = "key", value_name = "FILE")]
        keys: Vec<PathBuf>,
    },
    /// Pin the configuration's packs in diffwarden.lock, and fill the cache
    Lock(update::Arguments),
}

impl Command {
    pub fn run(self, options: &Options) -> Result<String> {
        let descent = Descent { is_locked: options.is_locked(), ..Descent::default() };
        let lines = match self {
            Self::Build { folder, output } => build(&folder, output, &descent),
            Self::Sign { pack, key } => sign(&pack, &key, &descent),
            Self::Push { pack, reference } => push(&pack, &reference, &descent),
            Self::Pull { source, output } => pull(&source, output, &trust(options, &[])?, &descent),
            Self::Verify { source, keys } => verify(&source, &trust(options, &keys)?, &descent),
            Self::Lock(arguments) => update::run(options, &arguments),
        };
        Ok(lines?.iter().map(|line| format!("{}\n", printable(line))).collect())
    }
}

fn build(folder: &Path, output: Option<PathBuf>, descent: &Descent) -> Result<Vec<String>> {
    let bytes = build::build(folder, descent)?;
    let pack = Pack::parse(&bytes, &folder.display().to_string())?;
    let path = output.unwrap_or_else(|| pack.file_name().into());
    let line = format!("Built {} as {} ({})", pack.title(), path.display(), pack.digest);
    config::check_pack(pack)?;
    output::file(&path, &bytes)?;
    Ok(vec![line])
}

fn sign(path: &Path, key: &Path, descent: &Descent) -> Result<Vec<String>> {
    let bytes = build::load(path, descent)?.bytes;
    let pack = Pack::parse(&bytes, &path.display().to_string())?;
    let (signature, target) = (signature::sign(&bytes, key)?, build::signature_path(path));
    let signer = signature::signer(&bytes, &signature).map_err(|failure| failure.at(key.display()))?;
    output::file(&target, signature.as_bytes())?;
    Ok(vec![format!("Signed {} with {signer} into {}", pack.title(), target.display())])
}

fn push(path: &Path, reference: &str, descent: &Descent) -> Result<Vec<String>> {
    let mut reference = Reference::parse(reference)?;
    if reference.digest.is_some() {
        return Err(Failure::new("a pack is pushed to a tag, not to a digest", "Remove the digest.").at(reference));
    }
    let (sealed, origin) = (build::load(path, descent)?, path.display().to_string());
    let signer = sealed.signature.as_ref().map(|signature| signature::signer(&sealed.bytes, signature)).transpose();
    let signer = signer.map_err(|failure| Failure::new(failure.cause, "Sign it again.").at(&origin))?;
    config::check_pack(Pack::parse(&sealed.bytes, &origin)?)?;
    let pack = Pack::parse(&sealed.bytes, &origin)?;
    let tag = reference.tag.get_or_insert_with(|| pack.version.clone()).clone();
    let digest = oci::push(&reference, &tag, &pack, &sealed).map_err(|failure| failure.at(&reference))?;
    let signed = signer.map_or_else(|| "unsigned".to_owned(), |signer| format!("signed by {signer}"));
    Ok(vec![format!("Pushed {}, {signed}, to {reference}@{digest}", pack.title())])
}

fn pull(source: &str, output: Option<PathBuf>, trust: &Trust, descent: &Descent) -> Result<Vec<String>> {
    let (sealed, pack, signer) = fetch(source, trust, descent)?;
    let path = output.unwrap_or_else(|| pack.file_name().into());
    output::file(&path, &sealed.bytes)?;
    match &sealed.signature {
        Some(signature) => output::file(&build::signature_path(&path), signature.as_bytes())?,
        // That of the pack which was here would make this one look altered.
        None => _ = std::fs::remove_file(build::signature_path(&path)),
    }
    let signed = signer.map_or_else(|| "not verified".to_owned(), |signer| format!("signed by {signer}"));
    Ok(vec![format!("Pulled {}, {signed}, as {} ({})", pack.title(), path.display(), pack.digest)])
}

fn verify(source: &str, trust: &Trust, descent: &Descent) -> Result<Vec<String>> {
    if trust.0.is_empty() {
        return Err(Failure::new("there is no key to trust", "Pass --key FILE.pub, or configure `trusted_keys`."));
    }
    let (_, pack, signer) = fetch(source, trust, descent)?;
    Ok(vec![format!("{} is signed by {} ({})", pack.title(), signer.unwrap_or_default(), pack.digest)])
}

fn fetch(source: &str, trust: &Trust, descent: &Descent) -> Result<(Sealed, Pack, Option<String>)> {
    let sealed = Source::parse(source, Path::new(""))?.fetch(None, descent)?.sealed;
    let signer = trust.check(&sealed).map_err(|failure| failure.at(source))?;
    let pack = Pack::parse(&sealed.bytes, source)?;
    Ok((sealed, pack, signer))
}

/// The keys in these files, or else the configuration's.
fn trust(options: &Options, key_files: &[PathBuf]) -> Result<Trust> {
    if key_files.is_empty() {
        return Trust::of(&options.config_file(Path::new("."))?);
    }
    let mut keys = Vec::new();
    for path in key_files {
        let text = files::read_text(path, files::MIB)?;
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            keys.push(PublicKey::parse(line).map_err(|failure| failure.at(path.display()))?);
        }
    }
    Ok(Trust(keys))
}
