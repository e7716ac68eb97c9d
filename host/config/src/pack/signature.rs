//! SSH signatures over a pack's bytes, as OpenSSH's PROTOCOL.sshsig describes them.
//!
//! `ssh-keygen` signs, so that agents and passphrases work. Verifying needs no other program.

use std::fmt;
use std::path::Path;
use std::process::Command;

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use ssh_key::public::KeyData;
use ssh_key::{HashAlg, SshSig};

use super::archive::PackBytes;
use super::process;

pub const LARGEST_SIGNATURE: u64 = files::MIB;
const NAMESPACE: &str = "diffwarden-pack";
const KEY_TYPES: [&str; 4] = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ssh-rsa"];

/// Without its comment. It displays as its fingerprint.
#[derive(PartialEq)]
pub struct PublicKey(KeyData);

impl PublicKey {
    /// The line of a `.pub` file. A failure does not repeat it, since it may be a private key.
    pub fn parse(line: &str) -> Result<Self> {
        let remedy = "Give the line of a .pub file, such as \"ssh-ed25519 AAAA...\".";
        let key = ssh_key::PublicKey::from_openssh(&line.split_whitespace().take(2).collect::<Vec<_>>().join(" "));
        Self::new(key.map_err(|_| Failure::new("it is not an SSH public key", remedy))?.key_data().clone())
    }

    fn new(key: KeyData) -> Result<Self> {
        let kind = key.algorithm().to_string();
        if !KEY_TYPES.contains(&kind.as_str()) {
            let cause = format!("keys of the type {kind:.64} are not supported");
            return Err(Failure::new(cause, format!("Use one of {}.", KEY_TYPES.join(", "))));
        }
        if key.rsa().is_some_and(|rsa| rsa.key_size() < 2048) {
            return Err(Failure::new("the RSA key is shorter than 2048 bits", "Use a longer key, or Ed25519."));
        }
        Ok(Self(key))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fingerprint(HashAlg::Sha256).fmt(f)
    }
}

impl PackBytes {
    /// None if it is not signed.
    pub fn signer(&self) -> Result<Option<PublicKey>> {
        self.signature.as_ref().map(|signature| signer(&self.bytes, signature)).transpose()
    }
}

/// The key that made this signature of these bytes. Whether to trust it is the caller's question.
pub fn signer(bytes: &[u8], armoured: &str) -> Result<PublicKey> {
    let refuse = |cause: &str| Failure::new(cause, "Do not use the pack. Ask its publisher to sign it again.");
    let signature =
        SshSig::from_pem(armoured.trim()).map_err(|_| refuse("the pack's signature is not an SSH signature"))?;
    if signature.namespace() != NAMESPACE {
        return Err(refuse(&format!("the pack's signature was made for another namespace than {NAMESPACE}")));
    }
    let key = PublicKey::new(signature.public_key().clone())?;
    let verified = ssh_key::PublicKey::from(key.0.clone()).verify(NAMESPACE, bytes, &signature);
    verified.map(|()| key).map_err(|_| refuse("the signature does not match: the pack was altered after it was signed"))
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
