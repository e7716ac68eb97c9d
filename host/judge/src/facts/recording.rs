//! The file of recorded facts.

use std::path::Path;

use diffwarden_core::fact_source::FactKey;
use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Version 2 has data sources, with their addresses, and markers in the place of their secrets. It is written only where one was read.
const VERSION: u32 = 2;

#[derive(Deserialize, Serialize)]
struct Recording {
    #[serde(rename = "diffwarden_facts")]
    version: u32,
    facts: Vec<Recorded>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Recorded {
    name: String,
    arguments: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    value: Value,
}

pub fn parse(text: &str) -> Result<HashMap<FactKey, Value>> {
    let unusable = |cause: String| Failure::new(cause, "Record it again with --record-facts.");
    let Recording { version, facts: recorded } = serde_json::from_str(text).map_err(|error| {
        let cause = diffwarden_formats::json::cause(&error);
        unusable(format!("it is not a file of recorded facts: {cause} at line {}", error.line()))
    })?;
    if !(1..=VERSION).contains(&version) {
        let cause = format!("it is version {version} of the facts format, and this diffwarden reads 1 to {VERSION}");
        return Err(Failure::new(cause, "Upgrade diffwarden."));
    }
    let mut facts = HashMap::default();
    for Recorded { name, arguments, address, value } in recorded {
        let value = if version == 1 { value } else { value.with_markers_read() };
        let key = FactKey { name, arguments, address };
        if facts.insert(key.clone(), value.clone()).is_some_and(|other| other != value) {
            return Err(unusable(format!("it has two different values of {} for {}", key.name, key.arguments)));
        }
    }
    Ok(facts)
}

pub fn write<'a>(path: &Path, facts: impl Iterator<Item = (&'a FactKey, &'a Value)>) -> Result<()> {
    let recorded = |(FactKey { name, arguments, address }, value): (&FactKey, &Value)| Recorded {
        name: name.clone(),
        arguments: arguments.clone(),
        address: address.clone(),
        value: value.clone(),
    };
    let mut facts: Vec<Recorded> = facts.map(recorded).collect();
    facts.sort_by_cached_key(|fact| (fact.name.clone(), fact.arguments.to_string(), fact.address.clone()));
    let version = if facts.iter().any(|fact| fact.address.is_some()) { VERSION } else { 1 };
    let json = serde_json::to_string_pretty(&Recording { version, facts }).unwrap_or_default();
    output::beside_the_inputs(path, (json + "\n").as_bytes())
}
