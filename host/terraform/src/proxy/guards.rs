//! Asks the guards that could not tell at plan time, with the object that a provider is about to get.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_core::fact_source::ConfiguredProvider;
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::deferred::{Guard, LateGuards};
use diffwarden_judge::facts::FactCache;
use diffwarden_judge::{Judge, LateRego};
use foldhash::HashMap;

use super::candidates::Candidates;

pub struct DeferredGuards {
    cel: LateGuards,
    rego: LateRego,
    guarded: BTreeSet<ChangeId>,
    /// The changes of each type that has a guard.
    by_type: HashMap<String, Candidates>,
    plan: Arc<Plan>,
    facts: Arc<FactCache>,
}

impl DeferredGuards {
    pub fn new(all: Vec<Guard>, plan: &Arc<Plan>, judge: &Judge) -> Arc<Self> {
        let (cel, rego) = (LateGuards::new(all, plan, &judge.facts), LateRego::new(judge, plan));
        let guarded: BTreeSet<ChangeId> = cel.changes().chain(rego.changes.iter().copied()).collect();
        let mut by_type = HashMap::default();
        for &id in &guarded {
            let type_name = plan[id].type_name.as_str();
            by_type.entry(type_name.to_owned()).or_insert_with(|| {
                Candidates::new(
                    plan.of_type(type_name).iter().map(|&id| (id, &plan[id].body().after)).collect(),
                    comparable,
                )
            });
        }
        Arc::new(Self { cel, rego, guarded, by_type, plan: plan.clone(), facts: judge.facts.clone() })
    }

    pub fn cover(&self, type_name: &str) -> bool {
        self.by_type.contains_key(type_name)
    }

    /// The error says why the call must not be made.
    ///
    /// A call carries no address, so it is held to the guards of every change that it could be. If it fits no change of
    /// the plan, that is all of its type.
    pub fn ask(
        &self,
        type_name: &str,
        action: Action,
        after: &Value,
        provider: Option<Arc<dyn ConfiguredProvider>>,
    ) -> Result<(), String> {
        let is_of_its_kind = |id: ChangeId| {
            let planned = if self.plan[id].action == Action::Replace { Action::Create } else { self.plan[id].action };
            planned == action && self.plan[id].type_name.as_str() == type_name
        };
        let mut changes = self.by_type.get(type_name).map(|candidates| candidates.like(after)).unwrap_or_default();
        changes.retain(|&id| is_of_its_kind(id) && could_become(&self.plan[id].body().after, after));
        if changes.is_empty() {
            changes = self.guarded.iter().copied().filter(|&id| is_of_its_kind(id)).collect();
        }
        for &id in changes.iter().filter(|id| self.guarded.contains(id)) {
            provider.iter().for_each(|provider| self.facts.read_through(&self.plan[id].address, provider.clone()));
        }
        self.cel.admit(&changes, after, |_| false)?;
        let mut of_rego = changes.iter().filter(|id| self.rego.changes.contains(id));
        of_rego.try_for_each(|&id| self.rego.ask(id, after, changes.len() == 1))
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
