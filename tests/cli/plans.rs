//! Small plans for tests.

use serde_json::{Value as Json, json};

use crate::support::real_plan;

pub fn changes(changes: Json) -> Json {
    json!({"diffwarden_changes": 1, "changes": changes})
}

/// One update of a `thing`.
pub fn update(before: Json, after: Json) -> Json {
    changes(json!([{"address": "thing.a", "type": "thing", "before": before, "after": after}]))
}

/// A Terraform plan of one resource, whose type is the start of its address.
pub fn terraform(address: &str, change: Json) -> Json {
    let type_name = address.split('.').next();
    json!({"format_version": "1.2", "resource_changes": [{"address": address, "type": type_name, "change": change}]})
}

pub fn real(name: &str) -> Json {
    serde_json::from_str(&std::fs::read_to_string(real_plan(name)).unwrap()).unwrap()
}

/// A real plan with a text replaced throughout.
pub fn real_but(name: &str, from: &str, to: &str) -> Json {
    let text = real(name).to_string();
    assert!(text.contains(from), "{name} has no {from}");
    serde_json::from_str(&text.replace(from, to)).unwrap()
}

/// The element of a list whose `key` ends like this.
pub fn element<'a>(list: &'a mut Json, key: &str, suffix: &str) -> &'a mut Json {
    list.as_array_mut().unwrap().iter_mut().find(|item| item[key].as_str().unwrap().ends_with(suffix)).unwrap()
}
