//! Values that a replacement was carrying over when it stopped halfway. The retry has no old object to read them from.

use diffwarden_config::Policy;
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Change, ChangeId, Plan};
use diffwarden_core::steer::with_old_secrets;
use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use foldhash::HashMap;

use crate::report::skip_flag;

const REASON: &str = "an earlier replacement was carrying this over when it stopped";

#[derive(Clone, Debug, PartialEq)]
pub struct CarriedValue {
    pub address: String,
    /// The policy that set it. The value counts as that policy's decision, and is skipped with it.
    pub policy: String,
    pub path: Path,
    pub value: Value,
}

#[derive(Clone, Default)]
pub struct CarriedValues(HashMap<String, Vec<CarriedValue>>);

impl FromIterator<CarriedValue> for CarriedValues {
    /// Of two values for one place, the later holds.
    fn from_iter<I: IntoIterator<Item = CarriedValue>>(values: I) -> Self {
        let mut by_address: HashMap<String, Vec<CarriedValue>> = HashMap::default();
        for value in values {
            let at_address = by_address.entry(value.address.clone()).or_default();
            at_address.retain(|earlier| earlier.path != value.path);
            at_address.push(value);
        }
        Self(by_address)
    }
}

impl CarriedValues {
    pub fn all(&self) -> impl Iterator<Item = &CarriedValue> {
        self.0.values().flatten()
    }

    /// Empty for a change that has a sound old object, which is the better source.
    pub fn resumed_by(&self, change: &Change) -> &[CarriedValue] {
        let resumes =
            change.action == Action::Create || (change.action == Action::Replace && change.metadata.old_is_unsound);
        let at = |address: &String| self.0.get(address);
        let values = resumes.then(|| at(&change.address).or_else(|| at(change.metadata.moved_from.as_ref()?)));
        values.flatten().map_or(&[], Vec::as_slice)
    }
}

impl CarriedValue {
    pub(super) fn decision(&self, policy: &Policy, plan: &Plan, id: ChangeId) -> Result<Decision> {
        let site = plan.view(id).locator().creating(plan.metadata.naming).find(&self.path).into_iter().next();
        let lost = || {
            let cause = format!(
                "an earlier replacement was carrying a secret over at {}, and it is not recorded here",
                self.path
            );
            let flag = skip_flag(policy.name(), Some(&self.address), policy.skip_rule);
            let other = flag.map(|flag| format!(", or put the value in the code and add {flag}")).unwrap_or_default();
            let remedy = format!("Retry where that run was made{other}.");
            Failure::new(cause, remedy)
        };
        let value = with_old_secrets(&self.value, site.as_ref().and_then(|site| site.old)).ok_or_else(lost)?;
        let path = site.map_or_else(|| self.path.clone(), |site| site.path);
        Ok(policy.stamp(Decision {
            value: Some(value),
            ..Decision::new(policy.config.name.clone(), Kind::Set, Some(path), REASON.to_owned())
        }))
    }
}
