//! Pulumi's spellings of unknowns and secrets, and its bookkeeping.

use diffwarden_core::value::{Secret, Value};

pub const SIGNATURE_KEY: &str = "4dabf18193072939515e22adb298388d";
pub const SECRET_SIGNATURE: &str = "1b47061264138c4ac30d75fd1eb44270";
/// The outputs that hold our note, as a secret and in the clear.
pub const NOTE_KEY: &str = "__diffwarden";
pub const CLEAR_NOTE_KEY: &str = "__diffwarden_clear";
/// Where a bridged provider keeps its recipe for Terraform's state.
pub const RAW_STATE_KEY: &str = "__pulumi_raw_state_delta";

pub const UNKNOWN_TEXT: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// What a preview shows for a secret, unless it is made with `--show-secrets`.
pub const WITHHELD: &str = "[secret]";

/// One for each type: text, boolean, number, list, asset, archive and object.
const UNKNOWNS: [&str; 7] = [
    UNKNOWN_TEXT,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
];

/// Other keys that start with `__`, such as `__index.js` in an archive, are data.
const BOOKKEEPING: [&str; 11] = [
    NOTE_KEY,
    CLEAR_NOTE_KEY,
    RAW_STATE_KEY,
    "__autonamed",
    "__defaults",
    "__fieldManager",
    "__initialApiVersion",
    "__inputs",
    "__internal",
    "__meta",
    "__provider",
];

pub fn is_unknown(text: &str) -> bool {
    UNKNOWNS.contains(&text)
}

pub fn is_bookkeeping(key: &str) -> bool {
    BOOKKEEPING.contains(&key)
}

/// A resource's inputs or outputs, as a map.
pub fn object(properties: &Value) -> Value {
    properties_but(properties, is_bookkeeping)
}

fn properties_but(map: &Value, is_left_out: impl Fn(&str) -> bool) -> Value {
    let kept = map.entries().iter().filter(|(key, _)| !is_left_out(key));
    kept.map(|(key, value)| (key.clone(), property(value))).collect()
}

/// What exists of a resource: its outputs, and the inputs that they lack.
pub fn existing(inputs: &Value, outputs: &Value) -> Value {
    let either = outputs.entries().zip(inputs.entries());
    either.filter_map(|(key, output, input)| Some((key.clone(), output.or(input)?.clone()))).collect()
}

pub fn property(value: &Value) -> Value {
    match value {
        Value::Text(text) if is_unknown(text) => Value::Unknown,
        Value::Text(text) if text == WITHHELD => Value::Secret(Secret::Hidden),
        Value::Map(_) if value.get(SIGNATURE_KEY).and_then(Value::as_str) == Some(SECRET_SIGNATURE) => {
            let plaintext = || Value::from_strict_json(value.get("plaintext")?.as_str()?).ok();
            let inner = value.get("value").cloned().or_else(plaintext);
            inner.map_or(Value::Secret(Secret::Hidden), |inner| property(&inner).into_secret())
        }
        Value::Map(_) => properties_but(value, |key| key == "__defaults"),
        _ => value.map_children(property),
    }
}
