//! Packs as OCI artifacts: one layer for the pack, and one for its signature.

mod credentials;
mod reference;
mod session;
mod transport;

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value as Json, json};

pub use reference::Reference;

use self::session::Session;
use self::transport::Request;
use super::archive::{self, LARGEST_PACK, Pack, PackBytes};
use super::signature::LARGEST_SIGNATURE;

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// A registry says that it lacks a manifest of a type that was not asked for.
const ANY_MANIFEST_TYPE: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, */*";
const CONFIG_TYPE: &str = "application/vnd.diffwarden.pack.config.v1+json";
const PACK_TYPE: &str = "application/vnd.diffwarden.pack.v1.tar";
const SIGNATURE_TYPE: &str = "application/vnd.diffwarden.pack.signature.v1";
const BYTES_TYPE: &str = "application/octet-stream";

#[derive(Default, Deserialize)]
struct Manifest {
    layers: Vec<Descriptor>,
    /// Of the bytes that it was read from.
    #[serde(skip)]
    digest: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
}

pub fn is_published(reference: &Reference) -> Result<bool> {
    let mut session = Session::open(reference, "pull,push")?;
    let url = session.url(&format!("manifests/{}", reference.tag.as_deref().unwrap_or("latest")))?;
    let request = Request::new(Method::GET, url, ANY_MANIFEST_TYPE);
    if session.send(&request)?.status == StatusCode::NOT_FOUND {
        Ok(false)
    } else {
        session.demand(&request).map(|_| true)
    }
}

/// The manifest that a digest names. That may be the digest of the pack itself, which `pack build` prints.
fn manifest_at(session: &mut Session<'_>, tag: Option<&str>, digest: &str, revision: Option<&str>) -> Result<Manifest> {
    let has_the_pack = |manifest: &Manifest| {
        let pack = manifest.layers.iter().find(|layer| layer.media_type == PACK_TYPE);
        pack.is_some_and(|layer| layer.digest == digest)
    };
    if let Some(revision) = revision.filter(|revision| *revision != digest)
        && let Some(pinned) = manifest(session, revision, Some(revision)).ok().filter(has_the_pack)
    {
        return Ok(pinned);
    }
    let failure = match manifest(session, digest, Some(digest)) {
        Ok(manifest) if !manifest.layers.is_empty() => return Ok(manifest),
        Ok(_) => not_a_pack(),
        Err(failure) => failure,
    };
    let pack =
        blob(session, digest, LARGEST_PACK).and_then(|bytes| Pack::parse(&bytes, digest)).map_err(|_| failure)?;
    let tag = tag.unwrap_or(&pack.version);
    manifest(session, tag, None).ok().filter(has_the_pack).ok_or_else(|| {
        let remedy =
            "Add the tag that it was pushed to, as in NAME:TAG@DIGEST, or use the digest that `pack push` printed.";
        Failure::new(format!("that is the digest of a pack's file, and the tag {tag} does not name that pack"), remedy)
    })
}

fn not_a_pack() -> Failure {
    Failure::new("it is not a diffwarden pack", "Publish it with `diffwarden pack push`.")
}

/// `revision` is a manifest's digest, which takes the place of the tag.
pub fn pull(reference: &Reference, revision: Option<&str>) -> Result<PackBytes> {
    let mut session = Session::open(reference, "pull")?;
    let tag = reference.tag.as_deref();
    let Manifest { layers, digest } = match &reference.digest {
        Some(digest) => manifest_at(&mut session, tag, digest, revision)?,
        None => manifest(&mut session, revision.or(tag).unwrap_or("latest"), revision)?,
    };
    let mut layer = |media_type: &str, limit: u64| {
        let layer = layers.iter().find(|layer| layer.media_type == media_type && archive::is_digest(&layer.digest))?;
        if layer.size > limit {
            let cause = format!("it has a layer that is larger than the limit of {} MiB", limit / files::MIB);
            return Some(Err(Failure::new(cause, "Check that the reference names a pack.")));
        }
        Some(blob(&mut session, &layer.digest, layer.size))
    };
    let bytes = layer(PACK_TYPE, LARGEST_PACK).ok_or_else(not_a_pack)??;
    let signature = layer(SIGNATURE_TYPE, LARGEST_SIGNATURE).transpose()?.map(files::decode).transpose()?;
    Ok(PackBytes { bytes, signature, revision: Some(digest) })
}

/// An answer that is no manifest has no layers.
fn manifest(session: &mut Session<'_>, name: &str, digest: Option<&str>) -> Result<Manifest> {
    let url = session.url(&format!("manifests/{name}"))?;
    let bytes = download(session, &Request::new(Method::GET, url, MANIFEST_TYPE), digest)?;
    Ok(Manifest { digest: archive::digest(&bytes), ..serde_json::from_slice(&bytes).unwrap_or_default() })
}

fn blob(session: &mut Session<'_>, digest: &str, limit: u64) -> Result<Vec<u8>> {
    let url = session.url(&format!("blobs/{digest}"))?;
    download(session, &Request { limit, ..Request::new(Method::GET, url, "*/*") }, Some(digest))
}

fn download(session: &mut Session<'_>, request: &Request<'_>, digest: Option<&str>) -> Result<Vec<u8>> {
    let bytes = session.demand(request)?.body;
    if let Some(digest) = digest.filter(|digest| *digest != archive::digest(&bytes)) {
        let cause = format!("what the registry sent does not have the digest {digest}");
        return Err(Failure::new(cause, "Try again, and tell the registry's owners if it goes on."));
    }
    Ok(bytes)
}

/// Returns the manifest's digest. The manifest goes last, so the tag never names half a pack.
pub fn push(reference: &Reference, tag: &str, pack: &Pack, pack_bytes: &PackBytes) -> Result<String> {
    let mut session = Session::open(reference, "pull,push")?;
    let config = json!({"name": pack.name, "version": pack.version}).to_string();
    let config = upload(&mut session, CONFIG_TYPE, config.as_bytes())?;
    let signature = pack_bytes.signature.as_ref().map(|text| (SIGNATURE_TYPE, text.as_bytes(), ".sig"));
    let mut layers = Vec::new();
    for (media_type, bytes, suffix) in [(PACK_TYPE, &pack_bytes.bytes[..], "")].into_iter().chain(signature) {
        let mut layer = upload(&mut session, media_type, bytes)?;
        layer["annotations"] = json!({"org.opencontainers.image.title": pack.file_name() + suffix});
        layers.push(layer);
    }
    let annotations = json!({
        "org.opencontainers.image.version": pack.version,
        "org.opencontainers.image.description": pack.manifest.contents.description.as_deref().unwrap_or(&pack.name),
    });
    let manifest = json!({
        "schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": layers, "annotations": annotations,
    });
    let (manifest, url) = (manifest.to_string().into_bytes(), session.url(&format!("manifests/{tag}"))?);
    session.demand(&Request { body: &manifest, ..Request::new(Method::PUT, url, MANIFEST_TYPE) })?;
    Ok(archive::digest(&manifest))
}

/// Returns the blob's descriptor.
fn upload(session: &mut Session<'_>, media_type: &str, bytes: &[u8]) -> Result<Json> {
    let digest = archive::digest(bytes);
    let (blob, uploads) = (session.url(&format!("blobs/{digest}"))?, session.url("blobs/uploads/")?);
    if !session.send(&Request::new(Method::HEAD, blob, BYTES_TYPE))?.status.is_success() {
        let begun = session.demand(&Request::new(Method::POST, uploads, BYTES_TYPE))?;
        let mut url = session.url(begun.header("location"))?;
        url.query_pairs_mut().append_pair("digest", &digest);
        session.demand(&Request { body: bytes, ..Request::new(Method::PUT, url, BYTES_TYPE) })?;
    }
    Ok(json!({"mediaType": media_type, "digest": digest, "size": bytes.len()}))
}
