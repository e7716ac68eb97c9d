//! The file that `plan -out` writes. A file of each version in `tests/contract` holds the format still.
//!
//! The engine must not be able to open it. Applied without the proxy, a steered replacement destroys the old
//! object and then fails. A zip is found from its end whatever comes before it, so the engine's file is in base64.
//! The one zip in it is a signpost after the JSON's line, whose only use is to put our name into the engine's error.
//!
//! A value spells its unknowns and secrets as the changes format does.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use diffwarden_core::decision::{Decision, Inactive};
use diffwarden_core::fact_source::{FactKey, data_source};
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Change, Drift, NotTaken, Noted, Part, Plan};
use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Document, Reader, json};

const VERSION_KEY: &str = "diffwarden_plan";
/// Version 2 records a replacement's own configuration, what its plan does not show, what it carries over, notes
/// and guards.
pub const VERSION: u32 = 2;

#[derive(Deserialize, Serialize)]
struct Envelope<'a> {
    diffwarden_plan: u32,
    /// Of `contents`, to the byte. It catches damage, not forgery.
    sha256: String,
    #[serde(borrow)]
    contents: &'a RawValue,
}

/// The file of a plan that OpenTofu encrypts. Both parts are in base64.
#[derive(Deserialize, Serialize)]
pub struct Encrypted {
    pub diffwarden_encrypted_plan: u32,
    /// An empty plan that the engine has encrypted, with the key in a variable.
    pub key_plan: String,
    /// A nonce, and an unencrypted file under ChaCha20-Poly1305.
    pub sealed: String,
}

impl Encrypted {
    pub const VERSION: u32 = 1;

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            diffwarden_encrypted_plan: u32,
        }

        match serde_json::from_slice::<Versioned>(bytes).map_err(unreadable)?.diffwarden_encrypted_plan {
            Self::VERSION => serde_json::from_slice(bytes).map_err(unreadable),
            other => {
                let cause = format!("it is version {other} of the encrypted plan format, and this diffwarden reads 1");
                Err(Failure::new(cause, "Upgrade diffwarden."))
            }
        }
    }
}

pub fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(b"{\"diffwarden_encrypted_plan\":")
}

/// `S` is the steering, which only an apply reads.
#[derive(Deserialize, Serialize)]
pub struct Contents<S> {
    /// The envelope has it.
    #[serde(skip)]
    pub version: u32,
    /// The engine's own file.
    #[serde(with = "in_base64")]
    pub engine_plan: Vec<u8>,
    /// The JSON of the plan before any steering.
    pub as_written: Box<RawValue>,
    #[serde(rename = "script")]
    pub steering_plan: S,
    pub facts: Vec<Fact>,
    /// The decisions and their reasons, as they were shown.
    pub decisions: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub carried: Vec<Carried>,
    /// The engine's JSON does not show notes, and the plan may be judged again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guards: Vec<Guard>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_names: Vec<KeptName>,
    /// By a guard's address, the attributes to which the code gives an unknown.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_inputs: BTreeMap<String, Vec<String>>,
    /// It was made under `notes = false`, and may be applied without that configuration.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drops_notes: bool,
    /// The Rego tables that are still to be asked. The plan does not hold them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub late_rego: Vec<String>,
    /// Given if objects are moved: the mandatory policies that judged the plan before that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_under: Option<Vec<String>>,
    /// How many of the code's values the decisions hold back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<NonZeroUsize>,
    /// What the plan's report said, for `--report` on its apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<SavedOutcome>,
}

#[derive(Deserialize, Serialize)]
pub struct SavedOutcome {
    pub address: String,
    pub deposed: Option<String>,
    pub action: Action,
    pub retained: bool,
    pub vetoed_as_written: bool,
    pub decisions: Vec<Decision>,
    pub inactive: Vec<Inactive>,
}

/// A fact that a decision about an address rests on.
#[derive(Clone, Deserialize, Serialize)]
pub struct Fact {
    pub address: String,
    pub name: String,
    pub arguments: Value,
    pub value: Value,
    /// What it takes to look it up again in another run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<Value>,
}

/// Gives a plan the answers of the data sources among the facts.
pub fn add_facts(plan: &mut Plan, facts: &[Fact]) {
    for Fact { address, name, arguments, value, .. } in facts.iter().filter(|fact| data_source(&fact.name).is_some()) {
        let key = FactKey { name: name.clone(), arguments: arguments.clone(), address: Some(address.clone()) };
        plan.metadata.saved_facts.insert(key, value.with_markers_read());
    }
}

#[derive(Deserialize, Serialize)]
pub struct Carried {
    pub address: String,
    pub policy: String,
    pub path: Path,
    #[serde(with = "with_markers")]
    pub value: Value,
}

/// A name that an object has only because of steering. No other object may turn out to get it.
#[derive(Clone, Deserialize, Serialize)]
pub struct KeptName {
    pub address: String,
    pub path: String,
    pub holder: NameHolder,
}

/// Which of a change's objects has the name.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NameHolder {
    New,
    Retained,
    /// The old one of a replacement that creates first.
    DeletedLast,
}

/// A guard that is asked again just before the provider's call.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Guard {
    pub address: String,
    pub policy: String,
    #[serde(rename = "if")]
    pub condition: String,
    /// It may quote values.
    pub reason: String,
    pub vetoes_unknown: bool,
    pub variables: BTreeMap<String, String>,
    pub grants: Vec<String>,
    /// The digest of a policy that could not tell by itself. The plan does not hold the policy, and has no `if` for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Note {
    pub address: String,
    pub last_configured: Option<Value>,
    /// Each path, with the name of the action that sent it.
    pub not_taken: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<Vec<(Part, i32)>>,
}

impl Note {
    pub fn all_of(plan: &Plan) -> Vec<Self> {
        let note = |change: &Change| {
            let noted = change.metadata.noted.as_ref()?;
            let not_taken = noted.not_taken.iter().map(|one| (one.path.to_string(), one.action.to_string())).collect();
            let drift = noted.drift.clone().map(|drift| drift.0.into_iter().collect());
            let last_configured = noted.last_configured.clone();
            Some(Self { address: change.address.clone(), last_configured, not_taken, drift })
        };
        plan.changes().filter_map(note).collect()
    }
}

pub fn add_notes(plan: &mut Plan, notes: &[Note]) -> Result<()> {
    let not_taken = |(path, action): &(String, String)| {
        let action = if action == "create" { Action::Create } else { Action::Update };
        Ok(NotTaken { path: path.parse().map_err(damaged)?, action })
    };
    for note in notes {
        let last_configured = note.last_configured.as_ref().map(Value::with_markers_read);
        let drift = note.drift.clone().map(|parts| Drift(parts.into_iter().collect()));
        let noted =
            Noted { last_configured, not_taken: note.not_taken.iter().map(not_taken).collect::<Result<_>>()?, drift };
        if let Some(id) = plan.at(&note.address) {
            plan.add_note(id, noted);
        }
    }
    Ok(())
}

/// Stores a value with its unknowns and its secrets.
pub mod with_markers {
    use super::{Deserialize, Serialize, Value};

    pub fn serialize<S: serde::Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        value.with_markers_written().serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        Value::deserialize(deserializer).map(|value| value.with_markers_read())
    }
}

mod in_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::Deserialize;

    pub fn serialize<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

pub fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("the saved plan is damaged: {cause}"), "Plan again.")
}

fn unreadable(error: serde_json::Error) -> Failure {
    damaged(json::cause(&error))
}

pub fn is_saved_plan(bytes: &[u8]) -> bool {
    bytes.starts_with(format!("{{\"{VERSION_KEY}\":").as_bytes())
}

/// Any other file is given back whole.
pub(crate) fn without_signpost(bytes: &[u8]) -> &[u8] {
    let start = is_saved_plan(bytes).then(|| memchr::memmem::rfind(bytes, b"\nPK\x03\x04")).flatten();
    &bytes[..start.unwrap_or(bytes.len())]
}

impl<S> Contents<S> {
    pub fn parse(bytes: &[u8]) -> Result<Self>
    where
        S: DeserializeOwned,
    {
        let envelope: Envelope<'_> = serde_json::from_slice(without_signpost(bytes)).map_err(unreadable)?;
        let version = envelope.diffwarden_plan;
        if !(1..=VERSION).contains(&version) {
            let cause =
                format!("it is version {version} of the saved plan format, and this diffwarden reads 1 to {VERSION}");
            return Err(Failure::new(cause, "Upgrade diffwarden."));
        }
        if files::sha256(envelope.contents.get().as_bytes()) != envelope.sha256 {
            return Err(damaged("its checksum does not match"));
        }
        let contents = serde_json::from_str(envelope.contents.get()).map_err(unreadable)?;
        Ok(Self { version, ..contents })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>>
    where
        S: Serialize,
    {
        let contents = serde_json::value::to_raw_value(self).map_err(damaged)?;
        let sha256 = files::sha256(contents.get().as_bytes());
        serde_json::to_vec(&Envelope { diffwarden_plan: self.version, sha256, contents: &contents }).map_err(damaged)
    }

    pub fn as_written(&self) -> Result<Plan> {
        let mut plan = crate::one_plan(self.as_written.get().as_bytes())?;
        // The file exists only if steering cured whatever error the first pass had.
        plan.excuse_errors();
        add_notes(&mut plan, &self.notes).map(|()| plan)
    }
}

pub(crate) const READER: Reader = Reader { length: |documents| documents[0].has_any(&[VERSION_KEY]).into(), read };

/// `check` judges a saved plan as it was before any steering.
fn read(documents: &[Document]) -> Result<Plan> {
    let contents = Contents::<IgnoredAny>::parse(documents[0].whole().as_str().as_bytes())?;
    let mut plan = contents.as_written()?;
    add_facts(&mut plan, &contents.facts);
    Ok(plan)
}
