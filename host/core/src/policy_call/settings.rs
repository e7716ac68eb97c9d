//! The defaults in a policy's schema.

use crate::value::Value;

/// The settings, with the `default` of each property that they leave out, also in the tables and lists that they have.
pub fn with_defaults(settings: &Value, schema: &Value) -> Value {
    match (settings, schema.get("properties"), schema.get("items")) {
        (Value::Map(given), Some(properties), _) => {
            let filled = properties.entries().iter().filter_map(|(key, property)| {
                let value = given.get(key).or_else(|| property.get("default"))?;
                Some((key.clone(), Some(with_defaults(value, property))))
            });
            Value::Map(given.updated(filled))
        }
        (Value::Map(_), None, _) if let Some(each) = schema.get("additionalProperties") => {
            settings.map_children(|entry| with_defaults(entry, each))
        }
        (Value::List(_), _, Some(each)) => settings.map_children(|item| with_defaults(item, each)),
        _ => settings.clone(),
    }
}

#[test]
fn a_default_fills_only_what_is_left_out() {
    use crate::testing::value;
    let schema = r#"{"properties": {"a": {"default": 1}, "b": {"default": 2}, "c": {"properties": {"d": {"default": 3}}},
        "e": {"items": {"properties": {"f": {"default": 4}}}}}}"#;
    let filled = with_defaults(&value(r#"{"b": false, "e": [{}, {"f": 0}]}"#), &value(schema));
    assert_eq!(filled, value(r#"{"a": 1, "b": false, "e": [{"f": 4}, {"f": 0}]}"#));
}

#[test]
fn a_default_fills_each_table_of_a_map() {
    use crate::testing::value;
    let schema = value(r#"{"additionalProperties": {"properties": {"a": {"default": 1}}}}"#);
    assert_eq!(with_defaults(&value(r#"{"x": {}}"#), &schema), value(r#"{"x": {"a": 1}}"#));
}
