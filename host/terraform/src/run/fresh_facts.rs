//! Lets the mandatory policies read their data sources anew before a plan file is applied.
//!
//! A data source is read through a configured provider, and only the engine can configure one. So the engine makes one
//! more plan, of which nothing but its provider calls is used.

use std::collections::BTreeSet;

use diffwarden_core::fact_source::{FactKey, data_source};
use diffwarden_core::grant::Permission;
use diffwarden_core::plan::{Action, ChangeId, Plan, Role};
use diffwarden_judge::Judge;
use diffwarden_run::steering::real_plan::binds_the_run;
use diffwarden_support::failure::{Failure, Result};

use super::engine::EngineCommands;
use crate::proxy::steering_plan::SteeringPlan;
use crate::proxy::{PlanCalls, PlanPhase};

const NOT_READ: &str =
    "Warning: no lookup was made, so the mandatory policies judge by the saved plan's own data sources.";

/// Gives the plan its providers, and takes out the answers that it had saved for the mandatory policies.
///
/// Returns whether providers were configured. They have to be restarted before the apply.
pub fn connect(engine: &EngineCommands<'_>, judge: &Judge, plan: &mut Plan, steering: &SteeringPlan) -> Result<bool> {
    let names = mandatory_data_sources(judge, plan);
    let is_due = |key: &FactKey| names.contains(key.name.as_str());
    if names.is_empty() || !judge.facts.is_live() {
        if !names.is_empty() && plan.metadata.saved_facts.keys().any(is_due) {
            engine.display.log("warn", NOT_READ);
        }
        return Ok(false);
    }
    let (plan_calls, error) = plan_again(engine, plan, steering)?;
    plan_calls.add_providers(plan);
    let askers: BTreeSet<String> =
        plan.metadata.saved_facts.extract_if(|key, _| is_due(key)).filter_map(|(key, _)| key.address).collect();
    let has_provider = |id| plan.metadata.providers.iter().any(|providers| providers.0(plan, id).is_some());
    let is_cut_off = |&id: &ChangeId| plan[id].action != Action::NoOp && !has_provider(id);
    let Some(id) = askers.iter().filter_map(|address| plan.at(address)).find(is_cut_off) else { return Ok(true) };
    let why = error.unwrap_or_else(|| "the code here does not lead to its provider".to_owned());
    Err(Failure::new(
        format!("a mandatory policy has to read a data source for it again, and cannot: {why}"),
        "Nothing was changed. Apply the plan with the code and variables that it was made from, or plan again.",
    )
    .at(&plan[id].address))
}

/// The facts of this kind that a mandatory policy may read for a resource of the plan.
fn mandatory_data_sources<'a>(judge: &'a Judge, plan: &Plan) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for policy in judge.policy_set.policies.iter().filter(|policy| binds_the_run(policy)) {
        let is_asked = |id: ChangeId| policy.wants_type(&plan[id].type_name) && policy.wants_action(plan[id].action);
        for grant in &policy.config.grants {
            if let Permission::Facts(name) = &grant.permission
                && data_source(name).is_some()
                && plan.ids().any(is_asked)
            {
                names.insert(name.as_str());
            }
        }
    }
    names
}

/// Returns the engine's first error too. A plan that fails may still have reached every provider that is needed.
fn plan_again(
    engine: &EngineCommands<'_>,
    plan: &Plan,
    steering: &SteeringPlan,
) -> Result<(PlanCalls, Option<String>)> {
    let planning = PlanPhase { pass: 1, steering_plan: steering.clone(), excuses_reads: true, ..PlanPhase::default() };
    let mut managed = plan.ids().map(|id| &plan[id]).filter(|change| change.metadata.role == Role::Managed);
    let is_destroy = managed.all(|change| matches!(change.action, Action::Delete | Action::Forget));
    let mut command = engine.command("plan");
    // It writes nothing, and the apply will refuse a state that has changed.
    command.args(["-json", "-input=false", "-lock=false"]).args(is_destroy.then_some("-destroy"));
    command.args(engine.arguments.only(&["parallelism", "state"])).args(engine.variables_of_the_plan());
    let mut events = Vec::new();
    let (plan_calls, _) = engine.plan(&mut command, planning, false, &mut events)?;
    Ok((plan_calls, events.iter().find(|event| event.is_error()).map(|error| error.text("/diagnostic/summary").into())))
}
