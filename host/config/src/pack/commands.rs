//! `diffwarden pack ...` Each command returns the lines to print.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::{files, output};

use super::archive::{MANIFEST, Pack, PackBytes};
use super::build::{self, LoadContext};
use super::builtin;
use super::oci::{self, Reference};
use super::outline::Outline;
use super::signature::{self, PublicKey};
use super::source::Source;
use super::trust::Trust;
use crate::ConfigOptions;
use crate::merged::{check_pack, pack_policies};

impl From<&ConfigOptions> for LoadContext {
    fn from(options: &ConfigOptions) -> Self {
        Self { is_locked: options.is_locked, ..Self::default() }
    }
}

pub fn build(folder: &Path, output: Option<PathBuf>, options: &ConfigOptions) -> Result<Vec<String>> {
    let bytes = build::build(folder, &options.into())?;
    let pack = Pack::parse(&bytes, &folder.display().to_string())?;
    let path = output.unwrap_or_else(|| pack.file_name().into());
    let line = format!("Built {} as {} ({})", pack.title(), path.display(), pack.digest);
    check_pack(pack)?;
    output::file(&path, &bytes)?;
    Ok(vec![line])
}

pub fn sign(path: &Path, key: &Path, options: &ConfigOptions) -> Result<Vec<String>> {
    let bytes = build::load(path, &options.into())?.bytes;
    let pack = Pack::parse(&bytes, &path.display().to_string())?;
    let (signature, target) = (signature::sign(&bytes, key)?, build::signature_path(path));
    let signer = signature::signer(&bytes, &signature).at(key.display())?;
    output::file(&target, signature.as_bytes())?;
    Ok(vec![format!("Signed {} with {signer} into {}", pack.title(), target.display())])
}

pub fn push(path: &Path, reference: &str, force: bool, options: &ConfigOptions) -> Result<Vec<String>> {
    let mut reference = Reference::parse(reference)?;
    if reference.digest.is_some() {
        return Err(Failure::new("a pack is pushed to a tag, not to a digest", "Remove the digest.").at(reference));
    }
    let (pack_bytes, origin) = (build::load(path, &options.into())?, path.display().to_string());
    let signer = pack_bytes.signer().map_err(|failure| Failure::new(failure.cause, "Sign it again.").at(&origin))?;
    check_pack(Pack::parse(&pack_bytes.bytes, &origin)?)?;
    let pack = Pack::parse(&pack_bytes.bytes, &origin)?;
    let tag = reference.tag.get_or_insert_with(|| pack.version.clone()).clone();
    if !force {
        for tag in BTreeSet::from([&tag, &pack.version]) {
            let published = Reference { tag: Some(tag.clone()), ..reference.clone() };
            check_no_overwrite(&published, &pack, &pack_bytes).at(published)?;
        }
    }
    let digest = oci::push(&reference, &tag, &pack, &pack_bytes).at(&reference)?;
    let signed = signer.map_or_else(|| "unsigned".to_owned(), |signer| format!("signed by {signer}"));
    Ok(vec![format!("Pushed {}, {signed}, to {reference}@{digest}", pack.title())])
}

/// A tag such as `stable` may move on to another version. What is published as one version stays as it is.
fn check_no_overwrite(reference: &Reference, pack: &Pack, pack_bytes: &PackBytes) -> Result<()> {
    let refuse = |cause: String, other| Err(Failure::new(cause, format!("{other}, or overwrite it with --force.")));
    if !oci::is_published(reference)? {
        return Ok(());
    }
    let published = oci::pull(reference, None)?;
    let earlier = Pack::parse(&published.bytes, "the published pack")?;
    if earlier.digest != pack.digest {
        let is_a_version = earlier.version == pack.version || reference.tag.as_ref() == Some(&earlier.version);
        let cause = format!("{} is published with other content ({})", earlier.title(), earlier.digest);
        return if is_a_version { refuse(cause, "Publish this under a new version") } else { Ok(()) };
    }
    let signer = |of: &PackBytes| of.signer().ok().flatten();
    match signer(&published).filter(|former| signer(pack_bytes).as_ref() != Some(former)) {
        Some(former) => {
            refuse(format!("{} is published with the signature of {former}", pack.title()), "Sign it with that key")
        }
        None => Ok(()),
    }
}

/// Shows a pack without trusting it.
pub fn inspect(source: &str, options: &ConfigOptions) -> Result<Vec<String>> {
    let (pack_bytes, pack, _) = fetch(source, &Trust(Vec::new()), options)?;
    let trusted = trust(options, &[])?;
    let signed = match pack_bytes.signer().transpose() {
        None if source.starts_with(builtin::SCHEME) => "It is built into diffwarden.".to_owned(),
        None => "It is not signed.".to_owned(),
        Some(Err(failure)) => format!("Do not use it: {}.", failure.cause),
        Some(Ok(key)) if trusted.0.contains(&key) => format!("It is signed by the trusted key {key}."),
        Some(Ok(key)) => format!("It is signed by {key}, which is not a trusted key."),
    };
    let mut lines = vec![format!("{} ({})", pack.title(), pack.digest)];
    lines.extend(pack.manifest.contents.description.clone().into_iter().chain([signed, "It holds:".to_owned()]));
    lines.extend(Outline::of(&pack).lines());
    let (policies, grants) = pack_policies(pack)?;
    lines.extend(policies.iter().map(|(name, description)| format!("  policy {name}: {description}")));
    lines.push(if grants.is_empty() { "It asks for no grant." } else { "It asks for these grants:" }.to_owned());
    lines.extend(grants.iter().map(|grant| format!("  {grant}")));
    Ok(lines)
}

/// Whether a source is a pack, and not a component.
pub fn is_pack(source: &Path) -> bool {
    let has_scheme = |text: &str| ["oci://", "git::", builtin::SCHEME].iter().any(|scheme| text.starts_with(scheme));
    source.to_str().is_some_and(has_scheme)
        || source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tar"))
        || source.join(MANIFEST).is_file()
}

pub fn pull(source: &str, output: Option<PathBuf>, options: &ConfigOptions) -> Result<Vec<String>> {
    let trust = if source.starts_with(builtin::SCHEME) { Trust(Vec::new()) } else { trust(options, &[])? };
    let (pack_bytes, pack, signer) = fetch(source, &trust, options)?;
    let path = output.unwrap_or_else(|| pack.file_name().into());
    output::file(&path, &pack_bytes.bytes)?;
    match &pack_bytes.signature {
        Some(signature) => output::file(&build::signature_path(&path), signature.as_bytes())?,
        // That of the pack which was here would make this one look altered.
        None => _ = std::fs::remove_file(build::signature_path(&path)),
    }
    let signed = signer.map_or_else(|| "not verified".to_owned(), |signer| format!("signed by {signer}"));
    Ok(vec![format!("Pulled {}, {signed}, as {} ({})", pack.title(), path.display(), pack.digest)])
}

pub fn verify(source: &str, key_files: &[PathBuf], options: &ConfigOptions) -> Result<Vec<String>> {
    let trust = &trust(options, key_files)?;
    if trust.0.is_empty() {
        return Err(Failure::new("there is no key to trust", "Pass --key FILE.pub, or configure `trusted_keys`."));
    }
    let (_, pack, signer) = fetch(source, trust, options)?;
    Ok(vec![format!("{} is signed by {} ({})", pack.title(), signer.unwrap_or_default(), pack.digest)])
}

fn fetch(source: &str, trust: &Trust, options: &ConfigOptions) -> Result<(PackBytes, Pack, Option<String>)> {
    let pack_bytes = Source::parse(source, Path::new(""))?.fetch(None, &options.into())?;
    let signer = trust.check(&pack_bytes).at(source)?;
    let pack = Pack::parse(&pack_bytes.bytes, source)?;
    Ok((pack_bytes, pack, signer))
}

/// The keys in these files, or else the configuration's.
fn trust(options: &ConfigOptions, key_files: &[PathBuf]) -> Result<Trust> {
    if key_files.is_empty() {
        return Trust::of(&options.config_file(Path::new("."))?);
    }
    let mut keys = Vec::new();
    for path in key_files {
        let text = files::read_text(path, files::MIB)?;
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            keys.push(PublicKey::parse(line).at(path.display())?);
        }
    }
    Ok(Trust(keys))
}
