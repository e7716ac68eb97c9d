//! Looks facts up again before an apply. A count that was carried over may have grown since the plan.

use diffwarden_core::fact_source::{FactKey, ProviderSettings, data_source};
use diffwarden_core::plan::Plan;
use diffwarden_core::policy_call::{Fact, Facts};
use diffwarden_core::value::Value;
pub use diffwarden_formats::saved_plan::Fact as UsedFact;
use diffwarden_support::failure::{Failure, Result};

use super::FactCache;

impl FactCache {
    pub fn used(&self) -> Vec<UsedFact> {
        let lookups = self.lookups();
        let mut used = Vec::new();
        for (key, value) in lookups.known() {
            let provider = self.source_of(&key.name).ok().zip(lookups.settings.get(key));
            let provider = provider.map(|(source, settings)| source.settings_to_save(settings));
            used.extend(lookups.askers_of(key).map(|address| UsedFact {
                address: address.clone(),
                name: key.name.clone(),
                arguments: key.arguments.clone(),
                value: value.clone(),
                provider: provider.clone().filter(|settings| !settings.is_empty()),
            }));
        }
        used.sort_by_cached_key(|fact| (fact.address.clone(), fact.name.clone(), fact.arguments.to_string()));
        used
    }

    /// Fails if any count has grown. Returns false if some could not be looked up, for want of lookups or credentials.
    pub fn recheck(&self, facts: &[UsedFact], plan: &Plan) -> Result<bool> {
        let count_in = |fact: &UsedFact, value: &Value| self.source_of(&fact.name).ok()?.count_in(value);
        let counted: Vec<_> = facts
            .iter()
            .filter_map(|fact| Some((fact, count_in(fact, &fact.value)?, plan.at(&fact.address)?)))
            .collect();
        let ask = |fact: &UsedFact, asker| self.get(&fact.name, &fact.arguments, plan, asker);
        self.lookups().replies.retain(|key, _| data_source(&key.name).is_some());
        for (fact, values) in facts.iter().filter_map(|fact| Some((fact, fact.provider.clone()?))) {
            let key = FactKey { name: fact.name.clone(), arguments: fact.arguments.clone(), address: None };
            let settings = ProviderSettings { values, are_received: true, environment: None };
            self.lookups().settings.entry(key).or_insert(settings);
        }
        counted.iter().for_each(|(fact, _, asker)| drop(ask(fact, *asker)));
        self.fetch_pending();
        let mut is_complete = true;
        for (fact, then, asker) in counted {
            let stop = |cause: String| Failure::new(cause, "Nothing was changed. Plan again.").at(&fact.address);
            let Fact::Known(value) = ask(fact, asker).map_err(stop)? else {
                is_complete = false;
                continue;
            };
            let gone = || stop("the group that was counted for the plan is no longer there".to_owned());
            let now = count_in(fact, &value).ok_or_else(gone)?;
            if now > then {
                return Err(stop(format!("its live count has grown from {then} to {now} since the plan was made")));
            }
        }
        Ok(is_complete)
    }
}
