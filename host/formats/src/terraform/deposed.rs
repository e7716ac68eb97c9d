//! A create-first replacement that stopped halfway comes back as a create, beside the delete of a deposed object.

use diffwarden_core::plan::{Action, Body, Change, ChangeMetadata, ReplaceOrder};
use diffwarden_core::value::with_secrecy_of;
use foldhash::HashMap;

/// Makes one replacement of each such pair, so that policies see the object that is being replaced.
pub fn join_with_creates(changes: Vec<Change>) -> Vec<Change> {
    let mut deposed: HashMap<&str, Vec<usize>> = HashMap::default();
    for (at, change) in changes.iter().enumerate() {
        if change.action == Action::Delete && change.metadata.deposed.is_some() {
            deposed.entry(&change.address).or_default().push(at);
        }
    }
    if deposed.is_empty() {
        return changes;
    }
    let creates = changes.iter().enumerate().filter(|(_, change)| change.action == Action::Create);
    let pairs: Vec<_> =
        creates.filter_map(|(at, create)| Some((at, deposed.remove(create.address.as_str())?))).collect();
    let mut changes: Vec<Option<Change>> = changes.into_iter().map(Some).collect();
    for (create, deletes) in pairs {
        let halves = changes[create].take().zip(changes[deletes[0]].take());
        changes[create] = halves.map(|(create, delete)| replacement(create, delete, deletes.len() > 1));
    }
    changes.into_iter().flatten().collect()
}

fn replacement(create: Change, delete: Change, is_one_of_several: bool) -> Change {
    let key = delete.metadata.deposed.clone().unwrap_or_default();
    let metadata = ChangeMetadata {
        replace_order: Some(ReplaceOrder::CreateFirst),
        replace_cause: Some("deposed".to_owned()),
        uncertain: is_one_of_several.then(|| format!("it has several deposed objects, and is compared with {key}")),
        replaces_deposed: Some(key),
        ..create.metadata.clone()
    };
    let (address, type_name) = (create.address.clone(), create.type_name.clone());
    Change::new(address, type_name, Action::Replace, metadata, move || {
        let (old, new) = (delete.body(), create.body());
        Body {
            before: with_secrecy_of(&old.before, &new.after),
            after: with_secrecy_of(&new.after, &old.before),
            unreadable: old.unreadable.clone().or_else(|| new.unreadable.clone()),
            identity: old.identity.clone(),
            ..new.clone()
        }
    })
}

#[test]
fn a_joined_replacement_keeps_the_marks_of_its_unknowns() {
    let create = serde_json::json!({"actions": ["create"], "after": {}, "after_unknown": {"key": true}, "after_sensitive": {"key": true}});
    let delete = serde_json::json!({"actions": ["delete"], "before": {"key": null}});
    let plan = serde_json::json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [
        {"address": "t.a", "mode": "managed", "type": "t", "change": create},
        {"address": "t.a", "mode": "managed", "type": "t", "deposed": "0f", "change": delete}]});
    let plan = crate::one_plan(plan.to_string().as_bytes()).unwrap();
    let joined = &plan[plan.at("t.a").unwrap()];
    assert!(joined.action == Action::Replace && joined.body().later_secrets.field("key").holds_secret());
}
