//! SSH signatures over a pack's bytes, as OpenSSH's PROTOCOL.sshsig describes them.
//!
//! `ssh-keygen` signs, so that agents and passphrases work. Verifying needs no other program.

use std::fmt;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use ring::signature::{self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey};
use sha2::{Digest, Sha256, Sha512};

use super::process;
use crate::failure::{Failure, Result};
use crate::files;

pub const LARGEST_SIGNATURE: u64 = files::MIB;
const NAMESPACE: &str = "diffwarden-pack";
const MAGIC: &[u8] = b"SSHSIG";
const KEY_TYPES: [&str; 4] = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ssh-rsa"];

/// In SSH's wire format. It displays as its fingerprint.
#[derive(PartialEq)]
pub struct PublicKey(Vec<u8>);

impl PublicKey {
    /// The line of a `.pub` file. A failure does not repeat it, since it may be a private key.
    pub fn parse(line: &str) -> Result<Self> {
        let mut words = line.split_whitespace();
        let blob = words.next().zip(words.next()).and_then(|(kind, base64)| {
            STANDARD.decode(base64).ok().filter(|blob| Wire(blob).string() == Some(kind.as_bytes()))
        });
        let remedy = "Give the line of a .pub file, such as \"ssh-ed25519 AAAA...\".";
        Self::new(blob.ok_or_else(|| Failure::new("it is not an SSH public key", remedy))?)
    }

    fn new(blob: Vec<u8>) -> Result<Self> {
        let kind = String::from_utf8_lossy(Wire(&blob).string().unwrap_or_default()).into_owned();
        if !KEY_TYPES.contains(&kind.as_str()) {
            let cause = format!("keys of the type {kind:.64} are not supported");
            return Err(Failure::new(cause, format!("Use one of {}.", KEY_TYPES.join(", "))));
        }
        let mut fields = Wire(&blob);
        if kind == "ssh-rsa" && std::iter::from_fn(|| fields.integer()).nth(2).is_none_or(|modulus| modulus.len() < 256)
        {
            return Err(Failure::new("the RSA key is shorter than 2048 bits", "Use a longer key, or Ed25519."));
        }
        Ok(Self(blob))
    }

    /// None if the signature is malformed or wrong.
    fn verify(&self, message: &[u8], signature: &[u8]) -> Option<()> {
        let (mut key, mut signature) = (Wire(&self.0), Wire(signature));
        let (kind, algorithm, value) = (key.text()?, signature.text()?, signature.string()?);
        if kind == "ssh-rsa" {
            let (e, n) = (key.integer()?, key.integer()?);
            let parameters = match algorithm {
                "rsa-sha2-256" => &algorithms::RSA_PKCS1_2048_8192_SHA256,
                "rsa-sha2-512" => &algorithms::RSA_PKCS1_2048_8192_SHA512,
                _ => return None,
            };
            return RsaPublicKeyComponents { n, e }.verify(parameters, message, &padded(value, n.len())?).ok();
        }
        let curve = if kind.contains("ecdsa") { key.text()? } else { "ed25519" };
        let point = key.string().filter(|_| algorithm == kind)?;
        let pair = |width| {
            let mut value = Wire(value);
            Some([padded(value.integer()?, width)?, padded(value.integer()?, width)?].concat())
        };
        let (algorithm, value): (&dyn algorithms::VerificationAlgorithm, _) = match curve {
            "ed25519" => (&algorithms::ED25519, value.to_vec()),
            "nistp256" => (&algorithms::ECDSA_P256_SHA256_FIXED, pair(32)?),
            "nistp384" => (&algorithms::ECDSA_P384_SHA384_FIXED, pair(48)?),
            _ => return None,
        };
        UnparsedPublicKey::new(algorithm, point).verify(message, &value).ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(&self.0)))
    }
}

/// The key that made this signature of these bytes. Whether to trust it is the caller's question.
pub fn signer(bytes: &[u8], armoured: &str) -> Result<PublicKey> {
    let refuse = |cause: &str| Failure::new(cause, "Do not use the pack. Ask its publisher to sign it again.");
    let blob = unarmoured(armoured).unwrap_or_default();
    let [key, namespace, _reserved, hash, signature] =
        fields(&blob).ok_or_else(|| refuse("the pack's signature is not an SSH signature"))?;
    if namespace != NAMESPACE.as_bytes() {
        return Err(refuse(&format!("the pack's signature was made for another namespace than {NAMESPACE}")));
    }
    let digest = match hash {
        b"sha256" => Sha256::digest(bytes).to_vec(),
        b"sha512" => Sha512::digest(bytes).to_vec(),
        _ => return Err(refuse("the pack's signature uses an unknown hash")),
    };
    let mut message = MAGIC.to_vec();
    for field in [namespace, b"", hash, &digest] {
        message.extend((field.len() as u32).to_be_bytes().iter().chain(field));
    }
    let key = PublicKey::new(key.to_vec())?;
    let altered = || refuse("the signature does not match: the pack was altered after it was signed");
    key.verify(&message, signature).ok_or_else(altered)?;
    Ok(key)
}

fn unarmoured(text: &str) -> Option<Vec<u8>> {
    let body =
        text.trim().strip_prefix("-----BEGIN SSH SIGNATURE-----")?.strip_suffix("-----END SSH SIGNATURE-----")?;
    STANDARD.decode(body.split_whitespace().collect::<String>()).ok()
}

fn fields(blob: &[u8]) -> Option<[&[u8]; 5]> {
    let mut wire = Wire(blob.strip_prefix(MAGIC)?.strip_prefix(&1u32.to_be_bytes())?);
    Some([wire.string()?, wire.string()?, wire.string()?, wire.string()?, wire.string()?]).filter(|_| wire.0.is_empty())
}

fn padded(number: &[u8], width: usize) -> Option<Vec<u8>> {
    Some([&vec![0; width.checked_sub(number.len())?], number].concat())
}

/// Reads the types of RFC 4251.
struct Wire<'a>(&'a [u8]);

impl<'a> Wire<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(self.take(4)?.try_into().ok()?);
        self.take(length as usize)
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.string()?).ok()
    }

    /// Without the zero that keeps it positive.
    fn integer(&mut self) -> Option<&'a [u8]> {
        self.string().map(|bytes| bytes.strip_prefix(&[0]).unwrap_or(bytes))
    }
}

/// `key` is a private key, or the public key of one in the agent.
pub fn sign(bytes: &[u8], key: &Path) -> Result<String> {
    let folder = process::scratch_folder()?;
    let message = folder.path().join("pack");
    files::write(&message, bytes)?;
    // Standard input and standard error stay the user's, for the passphrase.
    let mut command = Command::new("ssh-keygen");
    command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(key).arg(&message);
    let status = command.status().map_err(|error| {
        Failure::new(format!("cannot run ssh-keygen: {error}"), "Install OpenSSH's client, 8.1 or newer.")
    })?;
    if !status.success() {
        let remedy = "Give a private key, or the public key of one that ssh-agent holds.";
        return Err(Failure::new("ssh-keygen could not sign with it", remedy).at(key.display()));
    }
    files::read_text(&message.with_extension("sig"), LARGEST_SIGNATURE)
}
