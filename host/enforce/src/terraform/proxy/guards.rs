//! Asks the guards that could not tell at plan time, with the object that a provider is about to get.

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::fact_source::ConfiguredProvider;
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::deferred::{Guard, ask_again};
use diffwarden_judge::facts::FactCache;
use diffwarden_judge::{Judge, LateRego};
use foldhash::HashMap;

use super::candidates::Candidates;

pub struct DeferredGuards {
    guards: BTreeMap<ChangeId, Vec<Guard>>,
    rego: LateRego,
    /// The changes of each type that has a guard.
    by_type: HashMap<String, Candidates>,
    plan: Arc<Plan>,
    facts: Arc<FactCache>,
}

impl DeferredGuards {
    pub fn new(all: Vec<Guard>, plan: &Arc<Plan>, judge: &Judge) -> Arc<Self> {
        let (mut guards, mut by_type) = (BTreeMap::<_, Vec<_>>::new(), HashMap::default());
        let rego = LateRego::new(judge, plan);
        let of_cel = all.into_iter().filter_map(|guard| Some((plan.at(&guard.address)?, Some(guard))));
        for (id, guard) in of_cel.chain(rego.changes.iter().map(|&id| (id, None))) {
            let type_name = plan[id].type_name.as_str();
            by_type.entry(type_name.to_owned()).or_insert_with(|| {
                Candidates::new(
                    plan.of_type(type_name).iter().map(|&id| (id, &plan[id].body().after)).collect(),
                    comparable,
                )
            });
            guards.entry(id).or_default().extend(guard);
        }
        Arc::new(Self { guards, rego, by_type, plan: plan.clone(), facts: judge.facts.clone() })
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
            changes = self.guards.keys().copied().filter(|&id| is_of_its_kind(id)).collect();
        }
        let mut guards =
            changes.iter().flat_map(|id| self.guards.get(id).into_iter().flatten().map(move |guard| (*id, guard)));
        guards.try_for_each(|(id, guard)| {
            provider.iter().for_each(|provider| self.facts.read_through(&guard.address, provider.clone()));
            ask_again(guard, &self.plan, id, after, &self.facts)
        })?;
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
