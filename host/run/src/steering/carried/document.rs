//! The JSON of carried values, as a record stores it and a failure prints it.

use std::str::FromStr;

use diffwarden_core::authority::Authority;
use diffwarden_core::path::Path;
use diffwarden_core::value::Value;
use diffwarden_judge::CarriedValue;
use serde::{Deserialize, Serialize};

use crate::sealing;
use crate::steering::exact_path;

/// Version 2 names its state, and marks the values that a retry only passed on.
const VERSION: u32 = 2;

#[derive(Deserialize, Serialize)]
pub struct Document {
    diffwarden_carried: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<String>,
    pub values: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
pub struct Entry {
    pub address: String,
    pub policy: String,
    pub path: Path,
    /// With each secret withheld.
    pub value: Value,
    /// The whole value, if it holds a secret: a nonce and the ciphertext, in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
    /// The run did not take it from a sound old object, so the record's receipt proves nothing about it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
}

impl Document {
    pub fn new(lineage: Option<String>, values: Vec<Entry>) -> Self {
        Self { diffwarden_carried: VERSION, lineage, values }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let document: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        match document.diffwarden_carried {
            1..=VERSION => Ok(document),
            other => Err(format!("it is version {other}, and this diffwarden reads 1 to {VERSION}")),
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// `has_receipt` says that diffwarden itself wrote this document.
    pub fn into_values(self, has_receipt: bool) -> Result<Vec<CarriedValue>, String> {
        let value = |Entry { address, policy, path, value, sealed, resumed }| {
            let value = sealed.and_then(|sealed| unseal(&sealed)).unwrap_or(value).with_markers_read();
            if value.holds_unknown() {
                return Err(format!("the value for {address} holds an unknown"));
            }
            let mut value = CarriedValue::new(address, policy, exact_path(path), value);
            value.lineage.clone_from(&self.lineage);
            if has_receipt && !resumed {
                value.authority = Authority::Org;
            }
            Ok(value)
        };
        self.values.into_iter().map(value).collect()
    }
}

pub fn seal(value: &Value) -> Option<String> {
    sealing::seal(&sealing::users_key("carried", true)?, serde_json::to_vec(&value.with_markers_written()).ok()?)
}

fn unseal(sealed: &str) -> Option<Value> {
    serde_json::from_slice(&sealing::unseal(&sealing::users_key("carried", false)?, sealed)?).ok()
}

/// The value of `--carried`. It counts like a record in the checkout.
#[derive(Clone)]
pub struct PrintedValues(pub Vec<CarriedValue>);

impl FromStr for PrintedValues {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A pipeline passes its variable whether or not it was filled in.
        if text.trim().is_empty() {
            return Ok(Self(Vec::new()));
        }
        let values = Document::parse(text).and_then(|document| document.into_values(false));
        values.map(Self).map_err(|cause| format!("{cause}. Paste it as the failed run printed it"))
    }
}

#[test]
fn a_record_of_each_version_opens_whole() {
    let files = [
        (include_str!("../../../../../tests/contract/carried-1.json"), false),
        (include_str!("../../../../../tests/contract/carried-2.json"), true),
    ];
    for (text, has_lineage) in files {
        let document = Document::parse(text).unwrap();
        assert_eq!(document.to_text(), text);
        let values = document.into_values(false).unwrap();
        let size = values.iter().find(|value| value.path.to_string() == "size").unwrap();
        assert_eq!((&*size.policy, &size.value, size.lineage.is_some()), ("carry-over", &9.into(), has_lineage));
    }
}
