//! The engine's real plan has the last word. Every engine command passes through here before anything changes.
//!
//! While policies steer, guards see a prediction of the outcome. A prediction can be wrong, so it lifts no veto.

use std::sync::Arc;

use diffwarden_config::Policy;
use diffwarden_core::authority::Authority;
use diffwarden_core::decision::{self, Decision, Kind};
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_formats::saved_plan::SavedOutcome;
use diffwarden_judge::deferred::{self, Guard};
use diffwarden_judge::report::Verdict;
use diffwarden_judge::{Judge, Judgement, Retains, Scope, kept};
use diffwarden_support::failure::{Failure, Result};

use super::conclusion::with_decisions;
use super::{ObjectKey, Refusal, RunDecisions, is_provisional, needs_lookup, unenforceable};

/// Judges a plan as it will be applied, with the guards alone.
pub fn judge_guards(judge: &Judge, plan: Arc<Plan>, retains: &Retains) -> Judgement {
    judge.judge_some(plan, Scope { only: None, retains: Some(retains) })
}

/// Turns the judgement of a run's last plan from a prediction into what will happen.
///
/// Fails if no guard objects, but the plan is not what was decided.
pub fn confirm(judge: &Judge, mut predicted: Judgement, run_decisions: &RunDecisions) -> Result<Judgement> {
    let plan = predicted.plan.clone();
    let retains = run_decisions.in_plan(&plan).map(|(id, decided)| (id, decided.retains())).collect();
    let mut real = judge_guards(judge, plan.clone(), &retains);
    let mismatch = predicted.changes.iter().find_map(|(&id, judged)| {
        let is_spared = plan[id].action == Action::Replace && judged.outcome.view.action != Action::Replace;
        let is_still_a_cause = |ignore: &&Decision| {
            ignore.kind == Kind::Ignore
                && ignore.path.iter().any(|path| plan.view(id).forces_replacement(path))
                && !judge.policy_set.only_tidies(ignore)
        };
        let in_vain = is_spared.then(|| judged.outcome.decisions.iter().find(is_still_a_cause))??;
        Some(unenforceable(&plan[id].address, in_vain, "the engine replaces the object all the same"))
    });
    for (id, judged) in &mut real.changes {
        let Some(earlier) = predicted.changes.remove(id).map(|earlier| earlier.outcome) else { continue };
        let outcome = &mut judged.outcome;
        let is_repeated = |veto: &Decision| outcome.decisions.iter().any(|other| other.identity() == veto.identity());
        let vetoes: Vec<Decision> =
            earlier.decisions.into_iter().filter(|veto| veto.kind == Kind::Veto && !is_repeated(veto)).collect();
        outcome.decisions.extend(vetoes);
        decision::sort(&mut outcome.decisions);
        outcome.inactive = earlier.inactive;
    }
    real.warnings = predicted.warnings;
    let is_stopped = !real.errors.is_empty() || real.changes.values().any(|judged| judged.outcome.has(Kind::Veto));
    mismatch.filter(|_| !is_stopped).map_or(Ok(real), Err)
}

/// Judges a plan that the engine made alone. It cannot be steered, so the decisions that only tidy step aside.
pub fn judge_unsteered(judge: &Judge, plan: Arc<Plan>) -> Result<Judgement> {
    let (predicted, mut run_decisions) = (judge.judge(plan.clone()), RunDecisions::default());
    let steering =
        || predicted.changes.iter().flat_map(|(&id, judged)| judged.outcome.steering().map(move |one| (id, one)));
    let may_be_applied = matches!(Verdict::of(&predicted), Verdict::Pass | Verdict::Steer)
        && steering().all(|(_, decision)| judge.policy_set.only_tidies(decision));
    if !may_be_applied {
        return Ok(predicted);
    }
    for (id, decision) in steering() {
        run_decisions.step_aside(&Refusal::new(ObjectKey::of(&plan[id]), decision, "the engine made this plan alone"));
    }
    Ok(with_decisions(confirm(judge, predicted, &run_decisions)?, &run_decisions))
}

/// Fails if a value that will be applied was set from a state that may be stale.
pub fn check_lookups(run_decisions: &RunDecisions, plan: &Plan) -> Result<()> {
    let Some((key, set)) = run_decisions.all().find(|(_, set)| is_provisional(set, plan)) else { return Ok(()) };
    Err(needs_lookup(&key.address, set))
}

/// Whether no input of this run, such as a saved plan, may take the policy's decisions away.
pub fn binds_the_run(policy: &Policy) -> bool {
    !Authority::Run.may_lift(policy.mandated_by)
}

pub fn mandatory_names(judge: &Judge) -> impl Iterator<Item = &str> {
    judge.policy_set.policies.iter().filter(|policy| binds_the_run(policy)).map(Policy::name)
}

/// Fails if a saved plan's steering keeps a value that the org forbids.
pub fn check_kept(judge: &Judge, plan: &Arc<Plan>, outcomes: &[SavedOutcome]) -> Result<()> {
    let is_weaker = |decision: &Decision| {
        let authority = judge.policy_set.named(&decision.policy).map_or(Authority::Run, |policy| policy.authority);
        decision.kind.edits() && !authority.may_lift(judge.policy_set.floor())
    };
    let steered =
        outcomes.iter().filter(|one| one.decisions.iter().any(is_weaker)).filter_map(|one| plan.at(&one.address));
    let unchanged: Vec<ChangeId> = steered.filter(|&id| plan[id].action == Action::NoOp).collect();
    let Some((id, veto)) = kept::in_saved_plan(judge, plan, &unchanged)?.into_iter().next() else { return Ok(()) };
    Err(made_without(&veto).at(&plan[id].address))
}

fn made_without(Decision { kind, policy, reason, .. }: &Decision) -> Failure {
    let cause = format!("the saved plan was made without the {kind} of the mandatory {policy}: {reason}");
    Failure::new(cause, "Nothing was changed. Plan again.")
}

/// Holds a saved plan to the mandatory policies, since it may have been made without them.
///
/// `plan` has the values that the apply will send, and `retained` are the objects that it will not delete.
/// Returns the mandatory guards that cannot tell yet.
pub fn check_mandatory(judge: &Judge, plan: &Arc<Plan>, retained: &[ChangeId]) -> Result<Vec<Guard>> {
    let is_mandatory = |name: &str| judge.policy_set.named(name).is_some_and(binds_the_run);
    if !judge.policy_set.policies.iter().any(binds_the_run) {
        return Ok(Vec::new());
    }
    let retain = Decision { authority: Authority::Org, ..Decision::new("".into(), Kind::Retain, None, String::new()) };
    let retains: Retains = retained.iter().map(|&id| (id, vec![retain.clone()])).collect();
    // The first finds steering that the plan lacks, and a `retain` that the org does not let lift a veto.
    let (by_all, by_guards) = (judge.judge(plan.clone()), judge_guards(judge, plan.clone(), &retains));
    for judgement in [&by_all, &by_guards] {
        judgement.errors.first().cloned().map_or(Ok(()), Err)?;
        for (id, judged) in &judgement.changes {
            let is_met =
                |one: &Decision| one.kind == Kind::Warn || (one.kind == Kind::Retain && retains.contains_key(id));
            if let Some(unmet) = judged.outcome.decisions.iter().find(|one| is_mandatory(&one.policy) && !is_met(one)) {
                return Err(made_without(unmet).at(&plan[*id].address));
            }
        }
    }
    Ok(deferred::guards(judge, &by_guards).into_iter().filter(|guard| is_mandatory(&guard.policy)).collect())
}
