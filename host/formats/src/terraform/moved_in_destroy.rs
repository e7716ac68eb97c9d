//! A plan to destroy applies the code's `moved` blocks, but after a refresh it no longer says so. The state still does.

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::plan::{Action, Plan, Role};
use diffwarden_core::value::Value;

use super::address::segments;
use crate::json::Source;

/// What pairs a stored object with a planned one, from the surest to the weakest. A refresh may alter all but the id.
const LIKENESSES: [fn(&Object) -> Option<String>; 4] = [
    |object| Some(format!("{} {}", object.type_name, object.attributes)),
    |object| Some(format!("{} {}", object.type_name, object.attributes.get("id")?.as_str()?)),
    |object| Some(object.attributes.get("id")?.as_str()?.to_owned()),
    |object| Some(object.type_name.clone()),
];

struct Object {
    address: String,
    type_name: String,
    attributes: Value,
}

/// By its new address, the old one of each object that the plan deletes. The error names one that cannot be traced.
pub fn previous_addresses(plan: &Plan, state: &Value) -> Result<BTreeMap<String, String>, String> {
    let mut left: BTreeMap<String, Object> = stored(state).map(|one| (spelt_alike(&one.address), one)).collect();
    let mut arrived = Vec::new();
    for change in plan.changes().filter(|change| change.metadata.role == Role::Managed) {
        let is_stored = left.remove(&spelt_alike(change.metadata.moved_from.as_ref().unwrap_or(&change.address)));
        if is_stored.is_none() && change.action == Action::Delete && change.metadata.deposed.is_none() {
            let (address, type_name) = (change.address.clone(), change.type_name.as_str().to_owned());
            arrived.push(Object { address, type_name, attributes: change.body().before.revealed() });
        }
    }
    let (mut left, mut found) = (Vec::from_iter(left.into_values()), BTreeMap::new());
    for (rank, likeness) in LIKENESSES.into_iter().enumerate() {
        let mut alike = BTreeMap::<String, [Vec<&str>; 2]>::new();
        for (side, objects) in [&arrived, &left].into_iter().enumerate() {
            for (key, object) in objects.iter().filter_map(|object| Some((likeness(object)?, object))) {
                alike.entry(key).or_default()[side].push(&object.address);
            }
        }
        // Objects that are the same in every value may be paired in any order.
        let pairs = alike.into_values().filter(|[new, old]| new.len() == old.len() && (rank == 0 || new.len() == 1));
        let pairs = pairs.flat_map(|[new, old]| old.into_iter().zip(new));
        let targets: BTreeMap<String, String> = pairs.map(|(old, new)| (old.into(), new.into())).collect();
        left.retain(|object| !targets.contains_key(&object.address));
        found.extend(targets.into_iter().map(|(old, new)| (new, old)));
        arrived.retain(|object| !found.contains_key(&object.address));
    }
    // With nothing left in the state, the plan is stale, and the engine says so.
    arrived.pop().filter(|_| !left.is_empty()).map_or(Ok(found), |object| Err(object.address))
}

fn stored(state: &Value) -> impl Iterator<Item = Object> {
    let resources = state.field("resources").items().iter();
    resources.filter(|resource| resource.get("mode") == Some(&"managed".into())).flat_map(|resource| {
        let [module, type_name, name] = ["module", "type", "name"].map(|key| resource.field(key).as_str());
        let block = [module, type_name, name].into_iter().flatten().collect::<Vec<_>>().join(".");
        let instances = resource.field("instances").items().iter();
        instances.filter(|instance| instance.get("deposed").is_none()).map(move |instance| Object {
            address: instance.get("index_key").map_or(block.clone(), |key| format!("{block}[{key}]")),
            type_name: type_name.unwrap_or_default().to_owned(),
            attributes: instance.field("attributes").clone(),
        })
    })
}

/// The engine writes a key as HCL does, and the state as JSON does.
fn spelt_alike(address: &str) -> String {
    let key = |text: &str| {
        let text = text.replace("$${", "${").replace("%%{", "%{");
        Value::from_strict_json(&text).map_or(text, |key| key.to_string())
    };
    segments(address).map(|segment| format!("{}{}.", segment.name, key(segment.key))).collect()
}

/// The plan's JSON with a `previous_address` in each of these entries.
pub fn with_previous_addresses(json: &str, previous: &BTreeMap<String, String>) -> Option<String> {
    let source = Source::scan(&Arc::new(json.to_owned()), 0).ok()?;
    let [listed] = source.root().fields(["resource_changes"]).ok()?;
    let (mut text, mut copied) = (String::with_capacity(json.len()), 0);
    for entry in listed?.items().ok()? {
        let [address] = entry.fields(["address"]).ok()?;
        if let Some(old) = previous.get(&*address?.text().ok()?) {
            let end = address?.span.range().end;
            text += &format!("{},\"previous_address\":{}", &json[copied..end], Value::from(old.as_str()));
            copied = end;
        }
    }
    Some(text + &json[copied..])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    /// Each stored object is of the block `t.a`, and each deleted one has its address.
    fn moved_from(stored: &[(Json, Json)], deleted: &[(&str, Json)]) -> Result<Vec<Option<String>>, String> {
        let instances = stored.iter().map(|(key, attributes)| json!({"index_key": key, "attributes": attributes}));
        let resource = json!({"mode": "managed", "type": "t", "name": "a", "instances": Vec::from_iter(instances)});
        let state = Value::from_strict_json(&json!({"resources": [resource]}).to_string()).unwrap();
        let change = |(address, before): &(&str, Json)| {
            let change = json!({"actions": ["delete"], "before": before});
            json!({"address": address, "mode": "managed", "type": &address[..1], "change": change})
        };
        let json = json!({"format_version": "1.2", "resource_changes": Vec::from_iter(deleted.iter().map(change))});
        let read = |json: &str| crate::one_plan(json.as_bytes()).unwrap();
        let previous = previous_addresses(&read(&json.to_string()), &state)?;
        let plan = read(&with_previous_addresses(&json.to_string(), &previous).unwrap());
        Ok(deleted.iter().map(|(address, _)| plan[plan.at(address).unwrap()].metadata.moved_from.clone()).collect())
    }

    #[test]
    fn an_object_is_traced_by_its_values_or_its_id() {
        let stored = [
            (json!(0), json!({"id": "-", "n": 1})),
            (json!(1), json!({"id": "-", "n": 2})),
            (json!(2), json!({"id": "x", "n": 3})),
            (json!(3), json!({"id": "y"})),
            (json!("${k}"), json!({"id": "z"})),
        ];
        let deleted = [
            ("t.b", json!({"id": "-", "n": 2})),
            ("t.c", json!({"id": "-", "n": 1})),
            ("t.d", json!({"id": "x", "n": 4})),
            ("u.e", json!({"id": "y"})),
            ("t.a[\"$${k}\"]", json!({"id": "z"})),
        ];
        let expected = [Some("t.a[1]"), Some("t.a[0]"), Some("t.a[2]"), Some("t.a[3]"), None];
        assert_eq!(moved_from(&stored, &deleted).unwrap(), expected.map(|one| one.map(str::to_owned)));
    }

    #[test]
    fn an_object_that_could_be_either_of_two_is_not_guessed() {
        let stored = [(json!(0), json!({"n": 1})), (json!(1), json!({"n": 1}))];
        assert_eq!(moved_from(&stored, &[("t.b", json!({"n": 1}))]), Err("t.b".to_owned()));
        let both = moved_from(&stored, &[("t.b[0]", json!({"n": 1})), ("t.b[1]", json!({"n": 1}))]);
        assert_eq!(both, Ok(vec![Some("t.a[0]".to_owned()), Some("t.a[1]".to_owned())]));
    }
}
