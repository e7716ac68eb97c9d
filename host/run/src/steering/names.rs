//! Finds the steering that leaves an object with a name which the code has passed on to another.

use diffwarden_core::path::{Path, Step, lookup};
use diffwarden_core::plan::{Action, ChangeId, Plan, reachable};
use diffwarden_core::value::Value;
use diffwarden_support::failure::Failure;
use foldhash::HashSet;

use super::{ObjectKey, Refusal, RunDecisions};

/// No provider says which attributes name an object or its place, so this goes by what they are usually called.
pub fn is_name(key: &str) -> bool {
    let key = key.to_lowercase();
    ["name", "identifier"].iter().any(|end| key.ends_with(end)) || ["bucket", "key", "path"].contains(&&*key)
}

pub fn ends_in_a_name(path: &Path) -> bool {
    matches!(path.0.last(), Some(Step::Key(key) | Step::Name(key)) if is_name(key))
}

fn is_place(key: &str) -> bool {
    is_name(key) || ["location", "namespace", "project", "region"].contains(&key)
}

/// The other object's create or update would fail, or overwrite this one. The edit may be that of a dependency.
pub fn taken_twice(decisions: &RunDecisions, as_written: &Plan, plan: &Plan) -> Option<Refusal> {
    let edit_at = |id: ChangeId| Some((id, decisions.get(&plan[id])?.decisions.iter().find(|one| one.kind.edits())?));
    let mut changed = as_written.ids().filter(|&id| matches!(as_written[id].action, Action::Update | Action::Replace));
    decisions.all().next()?;
    changed.find_map(|written| {
        let (id, deltas) = (plan.at(&as_written[written].address)?, as_written.view(written).deltas());
        let other =
            deltas.iter().filter(|delta| ends_in_a_name(&delta.path)).find_map(|one| namesake(plan, id, &one.path))?;
        let (at, edit) = edit_at(id).or_else(|| {
            reachable([id], |id| plan.dependencies(id)).into_iter().filter_map(edit_at).min_by_key(|(at, _)| *at)
        })?;
        let why = format!("the code gives the name that {} keeps to {}", plan[id].address, plan[other].address);
        Some(Refusal::new(ObjectKey::of(&plan[at]), edit, why))
    })
}

/// A guess hides what the code does to its object's dependents. That matters if a new object could take the name of one.
pub fn may_be_passed_on<'a>(guessed: impl Iterator<Item = &'a ChangeId>, plan: &Plan) -> bool {
    let dependents = reachable(guessed.flat_map(|&id| plan.dependents(id)), |id| plan.dependents(id));
    let types: HashSet<&str> = dependents.into_iter().map(|id| plan[id].type_name.as_str()).collect();
    let is_new = |&id: &ChangeId| matches!(plan[id].action, Action::Create | Action::Replace);
    plan.ids().filter(is_new).any(|id| types.contains(plan[id].type_name.as_str()))
}

/// The change that newly gives its object the name which this one keeps, in the same place.
fn namesake(plan: &Plan, id: ChangeId, path: &Path) -> Option<ChangeId> {
    let (old, new) = (|id: ChangeId| &plan[id].body().before, |id: ChangeId| &plan[id].body().after);
    let name = lookup(new(id), path).filter(|name| name.as_str().is_some() && lookup(old(id), path) == Some(name))?;
    let around = |id| lookup(new(id), &Path(path.0[..path.0.len() - 1].to_vec())).unwrap_or(&Value::Null).entries();
    let is_beside_it = |&other: &ChangeId| {
        let may_agree = |own: &Value, others: &Value| own == others || own.holds_unknown() || others.holds_unknown();
        let mut places = around(id).zip(around(other)).filter(|(key, ..)| is_place(key));
        plan.provider(id) == plan.provider(other)
            && places.all(|(_, own, others)| own.zip(others).is_none_or(|(own, others)| may_agree(own, others)))
    };
    let namesakes = plan.with_values(plan[id].type_name.as_str(), &[(path.clone(), name)]).0.into_iter();
    let (old_ones, new_ones): (Vec<_>, Vec<_>) =
        namesakes.filter(is_beside_it).partition(|&other| lookup(old(other), path) == Some(name));
    // What two objects share already is no name.
    new_ones.first().copied().filter(|_| old_ones.len() == 1)
}

pub fn name_collision(address: &str) -> Failure {
    let cause = "as steered, its new object is created first and needs the name that the old one has";
    let remedy = "Nothing was changed. Give the new object another name, or skip the policy that causes this.";
    Failure::new(cause, remedy).at(address)
}
