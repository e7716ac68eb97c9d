//! The guards that could not tell at plan time, and are asked again just before the provider's call.

use std::collections::BTreeSet;

use diffwarden_config::{Condition, Policy};
use diffwarden_core::decision::Decision;
use diffwarden_core::plan::{Action, ChangeId, Plan, reachable};
use diffwarden_core::policy_call::UNDECIDED;
use diffwarden_core::value::{Value, with_secrecy_of};
pub use diffwarden_formats::saved_plan::Guard;
use diffwarden_formats::terraform::address::without_keys;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use foldhash::{HashMap, HashSet};

pub use super::condition::plain_reason;
pub use super::late_guards::LateGuards;
use super::{Judge, Judgement};

/// In the place of a policy's words about a provider's call. An unknown may have become a secret, and no call says so.
pub const WITHHELD: &str = "its words are withheld, since they may quote a secret. Plan again to see them";

/// An `if` comes with all that it needs, since a saved plan is applied without the configuration.
pub fn guards(judge: &Judge, judgement: &Judgement) -> Vec<Guard> {
    let mut digests = HashMap::default();
    let mut guard = |id: ChangeId, decision: &Decision| {
        let policy = judge.policy_set.policies.iter().find(|policy| *policy.name() == *decision.policy)?;
        let (is_own_doubt, change) = (decision.reason.starts_with(UNDECIDED), &judgement.plan[id]);
        let condition = if is_own_doubt { "" } else { policy.condition.as_ref()?.text("if")? };
        let grants = policy.config.grants.iter().filter(|grant| grant.allows(&grant.permission, &change.type_name));
        Some(Guard {
            address: change.address.clone(),
            policy: policy.name().to_owned(),
            condition: condition.to_owned(),
            reason: Condition::literal(plain_reason(decision)),
            vetoes_unknown: policy.vetoes_in_doubt(),
            variables: (*policy.config.variables).clone(),
            grants: grants.map(|grant| grant.permission.to_string()).collect(),
            digest: is_own_doubt.then(|| digests.entry(policy.name()).or_insert_with(|| digest(policy)).clone()),
        })
    };
    let decisions = judgement
        .changes
        .iter()
        .flat_map(|(&id, judged)| judged.outcome.decisions.iter().map(move |decision| (id, decision)));
    let mut guards: Vec<Guard> =
        decisions.filter(|(_, decision)| decision.deferred).filter_map(|(id, decision)| guard(id, decision)).collect();
    guards.dedup();
    guards
}

/// Of all that a policy's answer depends on, besides the plan.
fn digest(policy: &Policy) -> String {
    let code = policy.component().map(|component| component.digest());
    let condition = policy.condition.as_ref().and_then(|condition| condition.text("if"));
    let parts =
        serde_json::json!([code, policy.declaration.name, condition, policy.config.settings, policy.sees_secrets()]);
    files::sha256(parts.to_string().as_bytes())
}

/// Fails unless the policies that a saved plan's guards need are in force as they were when it was made.
pub fn check_in_force(judge: &Judge, guards: &[Guard]) -> Result<()> {
    let needed: BTreeSet<_> = guards.iter().filter_map(|guard| Some((&guard.policy, guard.digest.as_ref()?))).collect();
    let differs =
        |(name, wanted): &(&String, &String)| judge.policy_set.named(name).map(digest).as_ref() != Some(*wanted);
    let Some((name, _)) = needed.into_iter().find(differs) else { return Ok(()) };
    Err(Failure::new(
        format!("the saved plan needs the policy {name} to be asked again, and that has changed or is not in force"),
        "Nothing was changed. Apply it with the configuration that it was planned with, or plan again.",
    ))
}

/// The changes that create an object after the one that it succeeds is gone: a replacement, or an instance with a new key.
pub fn created_after_a_delete(plan: &Plan) -> Vec<ChangeId> {
    let block = |id: ChangeId| without_keys(&plan[id].address);
    let shrinking: HashSet<_> = plan.ids().filter(|&id| plan[id].action == Action::Delete).map(block).collect();
    let comes_late = |&id: &ChangeId| {
        plan[id].deletes_first() || (plan[id].action == Action::Create && shrinking.contains(&block(id)))
    };
    plan.ids().filter(comes_late).collect()
}

/// Each entry that such a create waits for, with that create.
pub fn awaited_after_a_delete(plan: &Plan) -> HashMap<ChangeId, ChangeId> {
    awaited_by(plan, &created_after_a_delete(plan))
}

/// Each entry that one of these creates waits for, with that create.
pub fn awaited_by(plan: &Plan, creates: &[ChangeId]) -> HashMap<ChangeId, ChangeId> {
    let mut awaited_by = HashMap::default();
    let mut waiting: Vec<_> = creates.iter().map(|&id| (id, id)).collect();
    // Only the state has the dependencies through locals and modules, so a new instance takes those of the one that goes.
    let new_ones = creates.iter().filter(|&&id| plan[id].action == Action::Create);
    let successors: HashMap<_, _> = new_ones.map(|&id| (without_keys(&plan[id].address), id)).collect();
    let deleted = plan.ids().filter(|&id| plan[id].action == Action::Delete && !successors.is_empty());
    waiting.extend(deleted.filter_map(|id| Some((id, *successors.get(&without_keys(&plan[id].address))?))));
    // A plan does not show what an action reads, so a change that waits for one may wait for any other.
    let comes_first =
        |&id: &ChangeId| plan[id].metadata.trigger.as_ref().is_some_and(|one| one.event.starts_with("before"));
    let mut waits_for_an_action: HashSet<ChangeId> =
        plan.ids().filter(comes_first).filter_map(|id| plan.triggering(id)).collect();
    while let Some((id, replaced)) = waiting.pop() {
        let dependencies = if waits_for_an_action.contains(&id) {
            waits_for_an_action.clear();
            plan.ids().collect()
        } else {
            plan.dependencies(id)
        };
        for dependency in dependencies.into_iter().filter(|&dependency| dependency != replaced) {
            awaited_by.entry(dependency).or_insert_with(|| {
                waiting.push((dependency, replaced));
                replaced
            });
        }
    }
    awaited_by
}

/// Pulumi stops all of its work at a failed call. This is the first of some delete-first replacements that may be
/// deleted and not yet created again when the call of `stopped` fails.
pub fn stranded_on_pulumi(plan: &Plan, replaced: &[ChangeId], stopped: ChangeId) -> Option<ChangeId> {
    if replaced.is_empty() || plan.metadata.engine != "pulumi" {
        return None;
    }
    let earlier = reachable(plan.dependencies(stopped), |id| plan.dependencies(id));
    let later = reachable(plan.dependents(stopped), |id| plan.dependents(id));
    // A replacement has the place of its delete in the plan, which for a dependent can be long before its create.
    let is_safe = |other: &ChangeId| earlier.contains(other) || (later.contains(other) && *other > stopped);
    replaced.iter().copied().find(|other| !is_safe(other))
}

/// The changes at whose call a veto would leave an object deleted and not created again.
pub(crate) fn without_a_second_chance(plan: &Plan) -> HashSet<ChangeId> {
    let replaced = created_after_a_delete(plan).into_iter().filter(|&id| plan[id].action == Action::Replace);
    replaced.chain(awaited_after_a_delete(plan).into_keys()).collect()
}

/// A provider's call marks no secret.
pub(crate) fn with_planned_secrecy(plan: &Plan, id: ChangeId, after: &Value) -> Value {
    let body = plan[id].body();
    [&body.before, &body.after, &body.later_secrets]
        .into_iter()
        .fold(after.clone(), |after, other| with_secrecy_of(&after, other))
}

#[test]
fn a_change_that_waits_for_an_action_may_wait_for_any_other() {
    let change = |name: &str, actions: &[&str]| serde_json::json!({"address": format!("t.{name}"), "mode": "managed", "type": "t", "change": {"actions": actions, "before": {}, "after": {}}});
    for (event, waits) in [("BeforeCreate", true), ("AfterCreate", false)] {
        let trigger = serde_json::json!({"triggering_resource_address": "t.replaced", "action_trigger_event": event});
        let plan = serde_json::json!({"format_version": "1.2", "planned_values": {},
            "resource_changes": [change("replaced", &["delete", "create"]), change("other", &["update"])],
            "action_invocations": [{"address": "action.a.b", "type": "a", "lifecycle_action_trigger": trigger}]});
        let plan = diffwarden_formats::one_plan(plan.to_string().as_bytes()).unwrap();
        assert_eq!(awaited_after_a_delete(&plan).contains_key(&plan.at("t.other").unwrap()), waits);
    }
}
