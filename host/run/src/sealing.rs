//! ChaCha20-Poly1305, as a nonce and the ciphertext in base64.

use std::io::Write as _;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use diffwarden_support::files;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};

pub fn new_key() -> Option<[u8; 32]> {
    Some(generate(&SystemRandom::new()).ok()?.expose())
}

/// This user's key of that name on this machine. None without a cache.
pub fn users_key(name: &str, may_make: bool) -> Option<Vec<u8>> {
    let (folder, fresh) = (files::private_cache("keys")?, new_key()?);
    let file = folder.join(name);
    if may_make && !file.exists() {
        let mut draft = tempfile::NamedTempFile::new_in(folder).ok()?;
        draft.write_all(&fresh).ok()?;
        // Another run may have made one meanwhile.
        draft.persist_noclobber(&file).ok();
    }
    std::fs::read(file).ok().filter(|key| key.len() == fresh.len())
}

fn cipher(key: &[u8]) -> Option<LessSafeKey> {
    UnboundKey::new(&CHACHA20_POLY1305, key).ok().map(LessSafeKey::new)
}

pub fn seal(key: &[u8], mut bytes: Vec<u8>) -> Option<String> {
    let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).ok()?.expose();
    cipher(key)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes).ok()?;
    Some(STANDARD.encode([&nonce[..], &bytes].concat()))
}

pub fn unseal(key: &[u8], sealed: &str) -> Option<Vec<u8>> {
    let mut bytes = STANDARD.decode(sealed).ok()?;
    let (nonce, ciphertext) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    Some(cipher(key)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), ciphertext).ok()?.to_vec())
}
