//! The guards that could not tell at plan time, and are asked again just before the provider's call.

use std::sync::Arc;

use diffwarden_config::Condition;
use diffwarden_core::decision::Decision;
use diffwarden_core::grant::Grant;
use diffwarden_core::plan::{Action, ChangeId, Plan, ReplaceOrder};
use diffwarden_core::policy_call::{PolicyCall, PolicyConfig};
use diffwarden_core::steer::View;
use diffwarden_core::type_name::TypePattern;
use diffwarden_core::value::{Value, with_secrecy_of};
pub use diffwarden_formats::saved_plan::Guard;
use diffwarden_formats::terraform::address::without_keys;
use foldhash::{HashMap, HashSet};

use super::condition::{self, MayApply, NOT_YET};
use super::instances::Instances;
use super::{Judge, Judgement, MOST_FETCHES};
use crate::facts::FactCache;

/// Each with all that it needs, since a saved plan is applied without the configuration.
pub fn guards(judge: &Judge, judgement: &Judgement) -> Vec<Guard> {
    let guard = |id: ChangeId, decision: &Decision| {
        let policy = judge.policy_set.policies.iter().find(|policy| *policy.name() == *decision.policy)?;
        let (condition, change) = (policy.condition.as_ref()?, &judgement.plan[id]);
        let plain_reason = || Condition::literal(decision.reason.split(NOT_YET).next().unwrap_or_default());
        let grants = policy.config.grants.iter().filter(|grant| grant.allows(&grant.permission, &change.type_name));
        Some(Guard {
            address: change.address.clone(),
            policy: policy.name().to_owned(),
            condition: condition.text("if")?.to_owned(),
            reason: condition.text("reason").map_or_else(plain_reason, str::to_owned),
            vetoes_unknown: condition.vetoes_unknown,
            variables: (*policy.config.variables).clone(),
            grants: grants.map(|grant| grant.permission.to_string()).collect(),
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

/// The changes that create an object after the one that it succeeds is gone: a replacement, or an instance with a new key.
pub fn created_after_a_delete(plan: &Plan) -> Vec<ChangeId> {
    let block = |id: ChangeId| without_keys(&plan[id].address);
    let shrinking: HashSet<_> = plan.ids().filter(|&id| plan[id].action == Action::Delete).map(block).collect();
    let comes_late = |&id: &ChangeId| match plan[id].action {
        Action::Replace => plan[id].metadata.replace_order != Some(ReplaceOrder::CreateFirst),
        action => action == Action::Create && shrinking.contains(&block(id)),
    };
    plan.ids().filter(comes_late).collect()
}

/// Each entry that such a create waits for, with that create.
pub fn awaited_after_a_delete(plan: &Plan) -> HashMap<ChangeId, ChangeId> {
    let mut awaited_by = HashMap::default();
    let mut waiting: Vec<_> = created_after_a_delete(plan).into_iter().map(|id| (id, id)).collect();
    while let Some((id, replaced)) = waiting.pop() {
        for dependency in plan.dependencies(id).into_iter().filter(|&dependency| dependency != replaced) {
            awaited_by.entry(dependency).or_insert_with(|| {
                waiting.push((dependency, replaced));
                replaced
            });
        }
    }
    awaited_by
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

/// Asks about a change with the new object that its provider is about to get. The error says why it must not.
pub fn ask_again(
    guard: &Guard,
    plan: &Arc<Plan>,
    id: ChangeId,
    after: &Value,
    facts: &Arc<FactCache>,
) -> Result<(), String> {
    let types = Some(vec![TypePattern::new(plan[id].type_name.as_str())]);
    let after = with_planned_secrecy(plan, id, after);
    let config = PolicyConfig {
        name: guard.policy.as_str().into(),
        grants: guard
            .grants
            .iter()
            .filter_map(|name| Some(Grant { permission: name.parse().ok()?, types: types.clone() }))
            .collect(),
        settings: Value::from_iter([("if", guard.condition.as_str().into()), ("reason", guard.reason.as_str().into())]),
        variables: Arc::new(guard.variables.clone()),
        mandatory: false,
    };
    let failed = |cause: &str| format!("the policy {} failed: {cause}", guard.policy);
    let condition = Condition::of(config, guard.vetoes_unknown).map_err(|failure| failed(&failure.cause))?;
    let ask = |view: Arc<View>| {
        for _ in 0..=MOST_FETCHES {
            let policy_call = PolicyCall::new(plan.clone(), id, view.clone(), condition.config.clone(), facts.clone());
            match condition::ask(&mut Instances::default(), &condition, policy_call) {
                (call_result, _) if call_result.pending => facts.fetch_pending(),
                (_, answer) => return answer.map_err(|stop| failed(&stop.message)),
            }
        }
        Err(failed(&super::batch::endless().message))
    };
    match ask(Arc::new(plan.view(id).with_after(after)))? {
        Some(MayApply { doubt, .. }) if doubt.is_none() || guard.vetoes_unknown => {
            // An unknown may have become a secret, and no call says so. So the reason quotes only what the plan showed.
            let reason = ask(plan.view(id).clone()).ok().flatten().map_or_else(
                || guard.condition.clone(),
                |as_planned| as_planned.reason.replace("(not known yet)", "(withheld)"),
            );
            let doubt = doubt.map(|doubt| format!(" (cannot tell: {})", doubt.why)).unwrap_or_default();
            Err(format!("vetoed by {}: {reason}{doubt}", guard.policy))
        }
        _ => Ok(()),
    }
}
