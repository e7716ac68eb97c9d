//! Builds objects for the tests that go through every row of a table.

use diffwarden_sdk::Value;

pub const UNKNOWN: &str = r#"{"$unknown": true}"#;

pub fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

/// The object with a value at a dotted path, in which `*` makes a list of one.
pub fn with(object: &Value, path: &str, value: &Value) -> Value {
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    match step {
        "" => value.clone(),
        "*" => Value::List(vec![with(object.items().first().unwrap_or(&Value::Absent), rest, value)]),
        _ => {
            let kept = object.entries().iter().map(|(key, value)| (key.as_str(), value.clone()));
            Value::map(kept.chain([(step, with(object.get(step), rest, value))]))
        }
    }
}

/// A text that the first of these globs matches.
pub fn instance_of(globs: &str) -> String {
    globs.split('|').next().unwrap().replace('*', "x")
}
