//! A value that is secret on one side of a change is secret on the other.

use super::Value;

/// A copy of `value` that is secret wherever `other` is. Otherwise its plain twin would give a secret away.
pub fn with_secrecy_of(value: &Value, other: &Value) -> Value {
    match (value, other) {
        _ if !other.holds_secret() => value.clone(),
        (Value::Map(_), Value::Map(_)) => value.map_entries(|key, child| with_secrecy_of(child, other.field(key))),
        // Elements move, so each is compared with its equal among the secrets, or else with the one in its place.
        (Value::List(items), Value::List(others)) => {
            let secrets: foldhash::HashMap<Value, &Value> =
                others.iter().filter(|other| other.holds_secret()).map(|other| (other.revealed(), other)).collect();
            let twin = |at: usize, item: &Value| secrets.get(&item.revealed()).copied().or(others.get(at));
            items
                .iter()
                .enumerate()
                .map(|(at, item)| with_secrecy_of(item, twin(at, item).unwrap_or(&Value::Null)))
                .collect()
        }
        _ if value.is_empty() => value.clone(),
        _ => value.clone().into_secret(),
    }
}

#[test]
fn a_secret_that_moved_in_a_list_stays_secret() {
    use crate::testing::value;
    let shared = with_secrecy_of(&value(r#"{"a": ["new", "s"], "b": "t"}"#), &value(r#"{"a": [{"$secret": "s"}]}"#));
    assert_eq!(shared.to_string(), r#"{"a":[{"$secret":null},{"$secret":null}],"b":"t"}"#);
}
