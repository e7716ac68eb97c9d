//! Salted digests, which are all that a note holds of any value.

use std::sync::OnceLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use diffwarden_core::diff::{Delta, DeltaKind};
use diffwarden_core::path::{Path, Step};
use diffwarden_core::plan::Part;
use diffwarden_core::value::Value;
use diffwarden_support::files;
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::sealing;
use crate::steering::fingerprint;

/// 64 bits: one note holds some thousands at most, and the state holds a note for every object.
const LENGTH: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Digest(String);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Salt(String);

impl Salt {
    pub fn fresh() -> Option<Self> {
        Some(Self(STANDARD_NO_PAD.encode(generate::<[u8; 16]>(&SystemRandom::new()).ok()?.expose())))
    }

    /// The salt for secrets. It takes in a key that is in no state, so the note alone lets nobody test a guess.
    pub fn keyed(&self) -> Option<Self> {
        static KEY: OnceLock<Option<Vec<u8>>> = OnceLock::new();
        Some(Self(format!("{}{}", self.0, files::hex(KEY.get_or_init(|| sealing::users_key("notes", true)).as_ref()?))))
    }

    pub fn digest(&self, parts: &[&str]) -> Digest {
        let mut hasher = Sha256::new();
        for part in [self.0.as_str()].iter().chain(parts) {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Digest(STANDARD_NO_PAD.encode(&hasher.finalize()[..LENGTH]))
    }

    pub fn of_state(&self, state: &Value) -> Digest {
        self.digest(&[&fingerprint(state)])
    }

    pub fn of_part(&self, (place, value): &Part) -> [Digest; 2] {
        [self.digest(&["place", place]), self.digest(&["part", place, value])]
    }

    /// A provider may give a set in another order than the engine, so positions and the old value's order are left out.
    pub fn of_difference(&self, delta: &Delta) -> Digest {
        let is_named = |step: &&Step| !matches!(step, Step::Index(_) | Step::Was(_) | Step::Added(_));
        let path = Path(delta.path.0.iter().filter(is_named).cloned().collect());
        let kind = if delta.kind == DeltaKind::Reordered { "order" } else { "value" };
        let (old, new) = (delta.old.as_ref().map(fingerprint), delta.new.as_ref().map(Value::to_string));
        self.digest(&[kind, &path.to_string(), &old.unwrap_or_default(), &new.unwrap_or_default()])
    }
}
