//! Values that a replacement was carrying over when it stopped halfway. The retry has no old object to read them from.

use diffwarden_config::{Level, Policy};
use diffwarden_core::authority::Authority;
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::grant::{Grant, Permission};
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Change, ChangeId, Plan};
use diffwarden_core::steer::with_old_secrets;
use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use foldhash::HashMap;

use crate::report::skip_flag;
use crate::{JudgeContext, LiveAnswers};

const REASON: &str = "an earlier replacement was carrying this over when it stopped";
const UNPROVEN: &str = "this machine has no receipt for that, so it counts as the repository's steering";

#[derive(Clone, Debug, PartialEq)]
pub struct CarriedValue {
    pub address: String,
    /// The policy that set it. The value counts as that policy's decision, and is skipped with it.
    pub policy: String,
    pub path: Path,
    pub value: Value,
    /// The state that it belongs to, where that is known.
    pub lineage: Option<String>,
    /// The most that it counts for. A repository can write any value, so only a proven one counts as the org's.
    pub authority: Authority,
}

impl CarriedValue {
    pub fn new(address: String, policy: String, path: Path, value: Value) -> Self {
        Self { address, policy, path, value, lineage: None, authority: Authority::Repository }
    }

    /// It has no value if a secret in it was not recorded.
    fn decision(&self, policy: &Policy, plan: &Plan, id: ChangeId) -> Decision {
        let site = plan.view(id).locator().creating(plan.metadata.naming).first(&self.path);
        let value = with_old_secrets(&self.value, site.as_ref().and_then(|site| site.old));
        let path = site.map_or_else(|| self.path.clone(), |site| site.path);
        let may_bind = self.authority.may_lift(policy.mandated_by);
        let reason = if may_bind { REASON.to_owned() } else { format!("{REASON} ({UNPROVEN})") };
        let set = policy.stamp(Decision::new(policy.config.name.clone(), Kind::Set, Some(path), reason));
        Decision {
            value,
            mandatory: set.mandatory && may_bind,
            authority: set.authority.min(self.authority),
            is_carried: true,
            ..set
        }
    }
}

/// By address, with the oldest first.
#[derive(Clone, Default)]
pub struct CarriedValues(HashMap<String, Vec<CarriedValue>>);

impl FromIterator<CarriedValue> for CarriedValues {
    fn from_iter<I: IntoIterator<Item = CarriedValue>>(values: I) -> Self {
        let mut by_address: HashMap<String, Vec<CarriedValue>> = HashMap::default();
        values.into_iter().for_each(|value| by_address.entry(value.address.clone()).or_default().push(value));
        Self(by_address)
    }
}

impl CarriedValues {
    pub fn all(&self) -> impl Iterator<Item = &CarriedValue> {
        self.0.values().flatten()
    }

    /// Empty for a change that has a sound old object, which is the better source.
    pub fn resumed_by(&self, change: &Change) -> &[CarriedValue] {
        let at = |address: &String| self.0.get(address);
        let values =
            lacks_old_object(change).then(|| at(&change.address).or(change.metadata.moved_from.as_ref().and_then(at)));
        values.flatten().map_or(&[], Vec::as_slice)
    }
}

/// Whether a change makes a new object, and has no sound old one to take values from.
pub fn lacks_old_object(change: &Change) -> bool {
    change.action == Action::Create || (change.action == Action::Replace && change.metadata.old_is_unsound)
}

/// The `set`s of an earlier replacement that this change resumes, as far as their policies could still make them.
/// Where a policy has a live answer, that stands in the place of the carried one.
pub(super) fn resumed_sets(context: &JudgeContext<'_>, id: ChangeId) -> Result<Vec<Decision>> {
    let (judge, plan, mut sets) = (context.judge, context.plan, Vec::new());
    let values = judge.carried.resumed_by(&plan[id]);
    if values.is_empty() {
        return Ok(sets);
    }
    for policy in judge.policy_set.policies.iter().filter(|policy| could_set(policy, plan, id)) {
        let mut carried: Vec<Decision> = Vec::new();
        for value in values.iter().filter(|value| value.policy == policy.name()) {
            let later = value.decision(policy, plan, id);
            match carried.iter_mut().find(|earlier| earlier.path == later.path) {
                None => carried.push(later),
                Some(earlier) if supersedes(&later, earlier, policy) => *earlier = later,
                Some(_) => {}
            }
        }
        if carried.is_empty() {
            continue;
        }
        let live = LiveAnswers::new(judge, plan).in_place_of(policy, id, &carried);
        carried.retain(|set| live.iter().all(|answer| answer.path != set.path));
        if let Some(path) = carried.iter().find(|set| set.value.is_none()).and_then(|set| set.path.as_ref()) {
            return Err(lost_secret(policy, &plan[id].address, path));
        }
        sets.extend(carried.into_iter().chain(live));
    }
    Ok(sets)
}

fn could_set(policy: &Policy, plan: &Plan, id: ChangeId) -> bool {
    let may_set = |grant: &Grant| grant.allows(&Permission::Steer(Kind::Set), &plan[id].type_name);
    policy.level != Level::Advisory
        && policy.wants_type(&plan[id].type_name)
        && policy.config.grants.iter().any(may_set)
        && policy.exemption(plan, id).is_none()
}

/// The later of two values for one place holds, unless it is only a weaker copy, or may not lift the earlier.
fn supersedes(later: &Decision, earlier: &Decision, policy: &Policy) -> bool {
    let differs = later.value.is_some() && later.value != earlier.value;
    match earlier.value {
        None => true,
        Some(_) if later.authority >= earlier.authority => later.value.is_some(),
        Some(_) => differs && later.authority.may_lift(policy.mandated_by),
    }
}

fn lost_secret(policy: &Policy, address: &str, path: &Path) -> Failure {
    let cause = format!("an earlier replacement was carrying a secret over at {path}, and it is not recorded here");
    let flag = skip_flag(policy.name(), Some(address), policy.skip_rule);
    let other = flag.map(|flag| format!(", or put the value in the code and add {flag}")).unwrap_or_default();
    Failure::new(cause, format!("Retry where that run was made{other}."))
}
