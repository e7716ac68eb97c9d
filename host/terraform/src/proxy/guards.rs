//! Finds the changes whose late guards an apply call is held to.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_core::plan::{Action, Change, ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::facts::FactCache;
use diffwarden_run::steering::admission::Admission;
use foldhash::HashMap;

use super::candidates::Candidates;
use super::resource_call::ResourceCall;

pub struct GuardedChanges {
    guarded: BTreeSet<ChangeId>,
    guarded_types: BTreeSet<String>,
    /// The changes that send an object, by type. Empty if no guard will be asked.
    by_type: HashMap<String, Candidates>,
    plan: Arc<Plan>,
    facts: Arc<FactCache>,
}

impl GuardedChanges {
    pub fn new(admission: &Admission, plan: &Arc<Plan>, facts: &Arc<FactCache>) -> Self {
        let guarded: BTreeSet<_> = admission
            .guards
            .changes()
            .chain(admission.rego.changes.iter().copied())
            .chain(admission.names.changes())
            .collect();
        let guarded_types: BTreeSet<_> = guarded.iter().map(|&id| plan[id].type_name.as_str().to_owned()).collect();
        let is_asked = !guarded.is_empty() || admission.rego.has_rules();
        let sending = plan.ids().filter(|&id| is_asked && call_for(plan[id].action).is_some());
        let types: BTreeSet<&str> = sending.map(|id| plan[id].type_name.as_str()).collect();
        let objects = |name: &str| plan.of_type(name).iter().map(|&id| (id, &plan[id].body().after)).collect();
        let by_type = types.into_iter().map(|name| (name.to_owned(), Candidates::new(objects(name), comparable)));
        Self { by_type: by_type.collect(), guarded, guarded_types, plan: plan.clone(), facts: facts.clone() }
    }

    pub fn cover(&self, type_name: &str) -> bool {
        self.guarded_types.contains(type_name)
    }

    /// Whether a guard may look at the objects of a type.
    pub fn follow(&self, type_name: &str) -> bool {
        self.by_type.contains_key(type_name)
    }

    /// The changes whose planned object could have become this one.
    pub fn alike(&self, type_name: &str, action: Action, after: &Value) -> Vec<ChangeId> {
        let mut changes = self.by_type.get(type_name).map(|candidates| candidates.like(after)).unwrap_or_default();
        let fits =
            |change: &Change| call_for(change.action) == Some(action) && could_become(&change.body().after, after);
        changes.retain(|&id| fits(&self.plan[id]));
        changes
    }

    /// Every change that a call could be for, since it carries no address. If it fits none, that is all of its type.
    ///
    /// Their guards read data sources through this call's provider from now on.
    pub fn fitting(&self, call: &ResourceCall, action: Action, after: &Value) -> Vec<ChangeId> {
        let type_name = call.type_name();
        let is_of_its_kind = |id: ChangeId| {
            call_for(self.plan[id].action) == Some(action) && self.plan[id].type_name.as_str() == type_name
        };
        let mut changes = self.alike(&type_name, action, after);
        if changes.is_empty() {
            changes = self.guarded.iter().copied().filter(|&id| is_of_its_kind(id)).collect();
        }
        if let Some(provider) = call.configured_provider() {
            let guarded = changes.iter().filter(|id| self.guarded.contains(id));
            guarded.for_each(|&id| self.facts.read_through(&self.plan[id].address, provider.clone()));
        }
        changes
    }
}

/// The call with which a change sends its new object.
fn call_for(planned: Action) -> Option<Action> {
    match planned {
        Action::Create | Action::Replace => Some(Action::Create),
        Action::Update | Action::Read => Some(planned),
        Action::Delete | Action::Forget | Action::NoOp => None,
    }
}

/// Only scalars that both have tell two objects apart: providers blur empty values, and sets have no fixed order.
pub fn could_become(planned: &Value, real: &Value) -> bool {
    match (planned.revealed(), real) {
        (Value::Map(planned), Value::Map(real)) => planned
            .zip(real)
            .all(|(_, planned, real)| planned.zip(real).is_none_or(|(planned, real)| could_become(planned, real))),
        (planned, real) => comparable(&planned).zip(comparable(real)).is_none_or(|(planned, real)| planned == real),
    }
}

fn comparable(value: &Value) -> Option<Value> {
    Some(value.revealed()).filter(|value| value.is_scalar() && !value.is_empty())
}
