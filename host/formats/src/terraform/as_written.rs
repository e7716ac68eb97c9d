//! Turns the JSON of a plan in which some updates were already steered back into the plan as written.

use std::sync::Arc;

use diffwarden_core::value::Value;
use foldhash::HashMap;

use crate::json::Source;

/// The new object that a provider plans for an update, with and without steering.
#[derive(Clone, Debug)]
pub struct PlannedStates {
    steered: Value,
    as_written: Value,
}

impl PlannedStates {
    /// None unless the steered plan's sensitive marks are sure to cover whatever the other shows.
    pub fn new(steered: Value, as_written: Value) -> Option<Self> {
        is_covered(&steered, &as_written).then_some(Self { steered, as_written })
    }
}

/// The engine marks only what a plan holds, and sorts sets in its own way.
fn is_covered(steered: &Value, as_written: &Value) -> bool {
    match (steered, as_written) {
        _ if steered == as_written => true,
        (Value::Map(steered), Value::Map(as_written)) => steered.zip(as_written).all(|(_, steered, as_written)| {
            as_written.is_none_or(|as_written| steered.is_some_and(|steered| is_covered(steered, as_written)))
        }),
        (Value::List(steered), Value::List(as_written)) if steered.len() == 1 && as_written.len() == 1 => {
            is_covered(&steered[0], &as_written[0])
        }
        _ => as_written.is_empty() || *as_written == Value::Unknown || (steered.is_scalar() && as_written.is_scalar()),
    }
}

/// `shown`, with what `leaf` makes of each value that is otherwise as written. Where that is None, it is left out.
fn restored(shown: &Value, steered: &Value, as_written: &Value, leaf: fn(&Value) -> Option<Value>) -> Option<Value> {
    match (steered, as_written) {
        (Value::Map(steered), Value::Map(as_written)) => {
            let differing = steered.zip(as_written).filter(|(_, steered, as_written)| steered != as_written);
            Some(Value::Map(shown.entries().updated(differing.map(|(key, steered, as_written)| {
                (
                    key.clone(),
                    steered.zip(as_written).and_then(|(one, other)| restored(shown.field(key), one, other, leaf)),
                )
            }))))
        }
        (Value::List(steered), Value::List(as_written)) if steered.len() == 1 && as_written.len() == 1 => {
            let item = restored(shown.items().first().unwrap_or(&Value::Null), &steered[0], &as_written[0], leaf);
            Some([item.unwrap_or_default()].into_iter().collect())
        }
        _ => leaf(as_written),
    }
}

/// None unless the plan lists each of these addresses as an update or as no change.
pub fn restore(json: &str, updates: &HashMap<&str, PlannedStates>) -> Option<String> {
    let source = Source::scan(&Arc::new(json.to_owned()), 0).ok()?;
    let [listed] = source.root().fields(["resource_changes"]).ok()?;
    let (mut text, mut copied, mut found) = (String::with_capacity(json.len()), 0, 0);
    for entry in listed?.items().ok()? {
        let [address, deposed, change] = entry.fields(["address", "deposed", "change"]).ok()?;
        let Some(states) = updates.get(&*address?.text().ok()?).filter(|_| deposed.is_none()) else { continue };
        let (range, change) = (change?.span.range(), change?.value().ok()?);
        let [action] = change.get("actions")?.items() else { return None };
        matches!(action.as_str(), Some("no-op" | "update")).then_some(())?;
        let side = |key, leaf| (key, restored(change.field(key), &states.steered, &states.as_written, leaf));
        let as_written = change.with([
            ("actions", Some(Value::from_iter([Value::from("update")]))),
            side("after", |value| (*value != Value::Unknown).then(|| value.clone())),
            side("after_unknown", |value| (*value == Value::Unknown).then_some(Value::Bool(true))),
        ]);
        text += &json[copied..range.start];
        text += &as_written.to_string();
        (copied, found) = (range.end, found + 1);
    }
    (found == updates.len()).then(|| text + &json[copied..])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn states(steered: Json, as_written: Json) -> Option<PlannedStates> {
        let value = |json: Json| Value::from_strict_json(&json.to_string()).unwrap().with_markers_read();
        PlannedStates::new(value(steered), value(as_written))
    }

    #[test]
    fn a_value_that_the_steered_plan_has_no_mark_for_is_not_restored() {
        for (steered, as_written) in
            [(json!({}), json!({"new": "x"})), (json!(null), json!("x")), (json!(["a", "b"]), json!(["a", "c"]))]
        {
            assert!(states(json!({"a": steered}), json!({"a": as_written})).is_none());
        }
    }

    #[test]
    fn only_what_steering_altered_is_restored() {
        let plan = |actions: Json, after: Json, unknown: Json| {
            let change =
                json!({"actions": actions, "after": after, "after_unknown": unknown, "after_sensitive": {"pin": true}});
            let deposed = json!({"address": "t.a", "deposed": "1", "change": {"actions": ["delete"]}});
            json!({"resource_changes": [deposed, {"address": "t.a", "change": change}], "errored": false})
        };
        let steered = json!({"pin": 1, "etag": "e", "set": [2, 1], "tags": {"a": "x", "b": "y"}, "block": [{"n": 9}]});
        let as_written =
            json!({"pin": 2, "etag": {"$unknown": true}, "set": [2, 1], "tags": {"a": "x"}, "block": [{"n": 2}]});
        let mut shown = steered.clone();
        shown["set"] = json!([1, 2]);
        let updates = HashMap::from_iter([("t.a", states(steered, as_written).unwrap())]);

        let restored = restore(&plan(json!(["no-op"]), shown.clone(), json!({})).to_string(), &updates).unwrap();
        let after = json!({"pin": 2, "set": [1, 2], "tags": {"a": "x"}, "block": [{"n": 2}]});
        let unknown = json!({"etag": true, "tags": {}, "block": [{}]});
        assert_eq!(serde_json::from_str::<Json>(&restored).unwrap(), plan(json!(["update"]), after, unknown));
        assert_eq!(restore(&plan(json!(["delete", "create"]), shown, json!({})).to_string(), &updates), None);
        assert_eq!(restore(r#"{"resource_changes": []}"#, &updates), None);
    }
}
