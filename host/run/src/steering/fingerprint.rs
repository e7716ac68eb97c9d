//! The identity of an object's state.

use diffwarden_core::value::Value;
use diffwarden_support::files;

/// Tells one state from another. Its `id` would not: some are constants, and names repeat across regions.
///
/// It leaves out what a round trip through the state can alter: null against empty, order, and a float's digits.
pub fn fingerprint(state: &Value) -> String {
    fn essence(value: &Value) -> String {
        let mut parts: Vec<String> = match value {
            Value::Map(map) => map
                .iter()
                .map(|(key, value)| (key, essence(value)))
                .filter(|(_, part)| !part.is_empty())
                .map(|(key, part)| format!("{key:?}:{part}"))
                .collect(),
            Value::List(items) => items.iter().map(essence).filter(|part| !part.is_empty()).collect(),
            Value::Number(number) if number.as_i64().is_none() => return number.to_f64().to_string(),
            _ if value.is_empty() => Vec::new(),
            _ => return value.to_string(),
        };
        parts.sort_unstable();
        if parts.is_empty() { String::new() } else { format!("({})", parts.join(",")) }
    }
    files::sha256(essence(&state.revealed()).as_bytes())
}
