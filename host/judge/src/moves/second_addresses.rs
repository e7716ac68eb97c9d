//! Finds the objects that a plan reaches under a second address, which no rule by address or type expects.

use std::collections::BTreeSet;

use diffwarden_core::plan::{Action, Change, ChangeId, Plan, Role};
use diffwarden_core::value::Value;
use foldhash::HashMap;

/// What says that two entries are one object: its id, with its type, or with all its values where the types differ.
fn identities(change: &Change, is_stored: bool) -> Option<Vec<(String, &str, Value)>> {
    let type_name = change.type_name.as_str();
    if let Some(id) = &change.metadata.import_id {
        return Some(vec![(id.clone(), type_name, Value::Null)]);
    }
    let old = Some(&change.body().before).filter(|old| !old.is_empty())?;
    let id = change.metadata.id.clone().or_else(|| Some(old.get("id")?.revealed().as_str()?.to_owned()))?;
    // Some providers give different objects one id.
    let names =
        ["arn", "name", "function_name", "region"].map(|name| old.get(name).map(Value::revealed).unwrap_or_default());
    let by_id_alone = is_stored.then(|| (id.clone(), type_name, Value::Null));
    let with_values = [(id.clone(), type_name, names.into_iter().collect()), (id, "", old.revealed())];
    Some(with_values.into_iter().chain(by_id_alone).collect())
}

/// Each stored object that is not destroyed at its own address, with another entry that imports or destroys it.
pub(super) fn second_addresses(plan: &Plan) -> BTreeSet<(ChangeId, ChangeId)> {
    let is_other =
        |id: ChangeId| plan[id].metadata.imported || matches!(plan[id].action, Action::Delete | Action::Replace);
    let managed =
        plan.ids().filter(|&id| plan[id].metadata.role == Role::Managed && plan[id].metadata.deposed.is_none());
    let (others, stored): (Vec<_>, Vec<_>) = managed.partition(|&id| is_other(id));
    // Two clusters or servers often have objects that are alike in every value. An import is rare enough to be asked about.
    let each = |id: ChangeId, provider| {
        identities(&plan[id], !is_other(id)).into_iter().flatten().map(move |one| ((one, provider), id))
    };
    let provider = |id: ChangeId| Some(plan.provider_key(id).unwrap_or(&plan[id].address));
    let others = others.into_iter().flat_map(|id| each(id, provider(id).filter(|_| !plan[id].metadata.imported)));
    let others: HashMap<_, ChangeId> = others.collect();
    let stored =
        stored.into_iter().filter(|_| !others.is_empty()).flat_map(|id| each(id, None).chain(each(id, provider(id))));
    stored.filter_map(|(identity, id)| Some((id, *others.get(&identity)?))).collect()
}
