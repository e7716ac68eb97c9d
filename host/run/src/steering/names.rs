//! Finds the steering that leaves an object with a name which the code has passed on to another.

use diffwarden_core::decision::Decision;
use diffwarden_core::path::{Path, Step, lookup};
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::{Text, Value};
use diffwarden_support::failure::Failure;

use super::{ObjectKey, Refusal, RunDecisions};

/// No provider says which attributes name an object or its place, so this goes by what they are usually called.
fn is_name(key: &str) -> bool {
    let key = key.to_lowercase();
    ["name", "identifier"].iter().any(|end| key.ends_with(end)) || ["bucket", "key", "path"].contains(&&*key)
}

fn is_place(key: &str) -> bool {
    is_name(key) || ["location", "namespace", "project", "region"].contains(&key)
}

/// The other object's create or update would fail, or overwrite this one.
pub fn taken_twice(decisions: &RunDecisions, as_written: &Plan, plan: &Plan) -> Vec<Refusal> {
    let refusal = |(key, decision): (&ObjectKey, &Decision)| {
        let path = decision.path.as_ref().filter(|_| decision.kind.edits())?;
        let (Step::Key(attribute) | Step::Name(attribute), around) = path.0.split_last()? else { return None };
        let (id, around) = (plan.at(&key.address).filter(|_| is_name(attribute))?, Path(around.to_vec()));
        let old = |id: ChangeId| lookup(&plan[id].body().before, path);
        let name =
            lookup(&plan[id].body().after, path).filter(|name| name.as_str().is_some() && old(id) == Some(name))?;
        let written = &as_written[as_written.at(&key.address)?].body().after;
        let is_beside_it = |other: ChangeId| {
            let [own, others] = [id, other].map(|id| lookup(&plan[id].body().after, &around).unwrap_or(&Value::Null));
            let may_agree = |(key, own): (&Text, &Value)| {
                others.get(key).is_none_or(|others| others == own || others.holds_unknown() || own.holds_unknown())
            };
            own.entries().iter().filter(|(key, _)| is_place(key)).all(may_agree)
                && plan.provider(id) == plan.provider(other)
        };
        let (namesakes, _) = plan.with_values(plan[id].type_name.as_str(), &[(path.clone(), name)]);
        let (old_ones, new_ones): (Vec<_>, Vec<_>) =
            namesakes.into_iter().filter(|&other| is_beside_it(other)).partition(|&other| old(other) == Some(name));
        // What two objects share already is no name.
        let other = new_ones.first().filter(|_| old_ones.len() == 1 && lookup(written, path) != Some(name))?;
        Some(Refusal::new(
            key.clone(),
            decision,
            format!("the code gives the name that it keeps to {}", plan[*other].address),
        ))
    };
    decisions.all().filter_map(refusal).collect()
}

pub fn name_collision(address: &str) -> Failure {
    let cause = "as steered, its new object is created first and needs the name that the old one has";
    let remedy = "Nothing was changed. Give the new object another name, or skip the policy that causes this.";
    Failure::new(cause, remedy).at(address)
}
