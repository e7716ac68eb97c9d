//! Finds the fields of expressions that no selected resource has. A misspelt one would be null in silence.

use std::sync::Arc;

use diffwarden_config::{Condition, Level, Policy, PolicySet};
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::policy_call::{NoFacts, PolicyCall, WholePlan};
use diffwarden_formats::terraform::lists_every_attribute;
use diffwarden_support::failure::Failure;

use super::Judgement;
use super::instances::Instances;
use super::path_check::{is_asked_about_any, of_its_types_and_addresses};

/// A field that an expression reads, and that none of the selected resources has.
pub(crate) struct MissingField {
    /// It names the field, and may go on with the one that was meant.
    pub cause: String,
    pub failure: Failure,
    looks_misspelt: bool,
    /// The rule tests for it, and so expects it to be missing.
    is_tested: bool,
}

pub fn add(policy_set: &PolicySet, judgement: &mut Judgement) {
    let (plan, mut instances) = (judgement.plan.clone(), Instances::default());
    for policy in &policy_set.policies {
        let Some(condition) = &policy.condition else { continue };
        let selected = of_its_types_and_addresses(policy, &plan);
        if !is_asked_about_any(policy, &plan, &selected) {
            continue;
        }
        let is_certain = is_certain(policy, &plan, &selected);
        let missing =
            missing_fields(&mut instances, policy.name(), condition, &plan, selected).unwrap_or_else(|cause| {
                judgement.warnings.push(format!("{}: its fields were not checked: {cause}.", policy.name()));
                Vec::new()
            });
        for field in missing.into_iter().filter(|field| !field.is_tested) {
            match field.looks_misspelt && is_certain {
                true => judgement.errors.insert(0, field.failure),
                false => judgement.warnings.push(field.failure.to_string()),
            }
        }
    }
}

pub(crate) fn missing_fields(
    instances: &mut Instances,
    name: &str,
    condition: &Condition,
    plan: &Arc<Plan>,
    selected: Vec<ChangeId>,
) -> Result<Vec<MissingField>, String> {
    let whole_plan = WholePlan { selected, json: Box::new(|_, _| Err("it has no use for the JSON".to_owned())) };
    let view = plan.view(plan.whole()).clone();
    let call = PolicyCall::new(plan.clone(), plan.whole(), view, condition.config.clone(), Arc::new(NoFacts));
    let (call_result, result) =
        instances.evaluate(&condition.component, Condition::CHECKER, call.about_whole(whole_plan));
    result.map_err(|stop| stop.message)?;
    let field = |decision: &Decision| {
        let (place, cause) = condition.locate(&decision.reason)?;
        Some(MissingField {
            cause: cause.to_string(),
            failure: Condition::failure(cause).at(format!("{place}: {name}")),
            looks_misspelt: decision.kind == Kind::Veto,
            is_tested: decision.path.is_some(),
        })
    };
    Ok(call_result.decisions.iter().filter_map(field).collect())
}

/// Whether the plan shows all the fields that a policy in force could meet.
fn is_certain(policy: &Policy, plan: &Plan, selected: &[ChangeId]) -> bool {
    let is_there = |name: &String| selected.iter().any(|&id| plan[id].type_name.matches(name));
    lists_every_attribute(plan)
        && policy.level != Level::Advisory
        && policy.exemption(plan, plan.whole()).is_none()
        && policy.selector.exact_types.as_ref().is_some_and(|names| names.iter().all(is_there))
}
