//! Plans, judges, and plans again with the decisions in force, until the plan holds still.

use std::sync::Arc;

use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::{CarriedValue, Judge, Judgement};
use diffwarden_support::failure::{Failure, Result};

use super::conclusion::conclude;
use super::retraction::{DecisionInputs, Pass};
use super::{ObjectKey, Refusal, RunDecisions, carried, real_plan};

/// A cascade may take a pass for each of its levels. Only a run that keeps coming back to one steering is stopped.
const MOST_REPEATS: usize = 8;

pub struct Planned {
    /// With the values that an apply would send.
    pub plan: Plan,
    /// The engine reported an error. Steering may still cure it, as when it cancels a protected replacement.
    pub failed: bool,
}

/// What an engine's last plan does with the decisions.
pub enum Verified {
    /// It carries out all of them but these.
    Except(Vec<Refusal>),
    PlanAgain,
}

pub trait Planner {
    /// Has the engine plan under these decisions. None if it failed and left no plan to read.
    fn plan(&mut self, run_decisions: &RunDecisions) -> Result<Option<Planned>>;

    /// A planner may steer its first pass on guesses, and return that plan as it would be without them.
    /// Unless the first decisions bear out every guess, it forgets the pass, guesses no more, and returns true.
    fn discards_guesses(&mut self, _: &RunDecisions) -> bool {
        false
    }

    /// What the user's code gave an object in the last pass, before any edit of ours.
    fn inputs(&self, plan: &Plan, id: ChangeId) -> Option<Value>;

    /// Checks that the last plan shows every decision, and that an apply can carry them out for certain.
    fn verify(&mut self, run_decisions: &RunDecisions, plan: &Plan) -> Result<Verified>;

    /// The addresses that the errors of the last pass name.
    fn failed_addresses(&self) -> Vec<String> {
        Vec::new()
    }
}

pub struct Converged {
    pub run_decisions: RunDecisions,
    /// The engine's last plan, which an apply carries out.
    pub steered: Arc<Plan>,
    /// The plan as written, with what became of each change.
    pub judgement: Judgement,
    /// What an apply has to record before it begins.
    pub carried: Vec<CarriedValue>,
}

/// None if the engine failed; its own messages say why.
pub fn converge(judge: &Judge, planner: &mut impl Planner) -> Result<Option<Converged>> {
    let (mut run_decisions, mut decision_inputs, mut signatures) =
        (RunDecisions::default(), DecisionInputs::default(), Vec::new());
    let mut first = None;
    loop {
        let signature = run_decisions.signature();
        if signatures.iter().filter(|earlier| **earlier == signature).count() == MOST_REPEATS {
            return Err(Failure::new(
                format!("the plan was still changing after {} passes", signatures.len()),
                "Run `diffwarden check` on it, and skip the policies that steer it.",
            ));
        }
        signatures.push(signature);
        let Some(Planned { mut plan, failed }) = planner.plan(&run_decisions)? else {
            if stop_tidying(judge, &mut run_decisions, &planner.failed_addresses()) {
                continue;
            }
            return Ok(None);
        };
        plan.excuse_errors();
        let plan = Arc::new(plan);
        let index = ObjectKey::index(&plan);
        let inputs = |key: &ObjectKey| planner.inputs(&plan, *index.get(key)?);
        let pass = Pass { signatures: &signatures, failed, inputs: &inputs };
        let retracted = decision_inputs.retract(&mut run_decisions, &pass);
        // A failed plan lacks changes, so it shows nothing about the decisions.
        let mut needs_pass = (!failed && run_decisions.deactivate(&plan)) || !retracted.is_empty();
        let judgement = judge.judge(plan.clone());
        if !judgement.errors.is_empty() {
            return Ok(Some(Converged { run_decisions, steered: plan, judgement, carried: Vec::new() }));
        }
        needs_pass |= run_decisions.merge(&judgement, &retracted)?;
        decision_inputs.note(&run_decisions, &pass);
        if first.is_none() && planner.discards_guesses(&run_decisions) {
            return converge(judge, planner);
        }
        if !needs_pass && failed {
            if !stop_tidying(judge, &mut run_decisions, &planner.failed_addresses()) {
                return Ok(None);
            }
        } else if !needs_pass && is_final(judge, planner, &mut run_decisions, &plan)? {
            let last = real_plan::confirm(judge, judgement, &run_decisions)?;
            let judgement = if last.errors.is_empty() { conclude(first, last, &run_decisions) } else { last };
            let carried = carried::in_plan(judge, &run_decisions, &plan, &judgement.plan);
            return Ok(Some(Converged { judgement, run_decisions, steered: plan, carried }));
        }
        first.get_or_insert(judgement);
    }
}

/// Whether this plan can be applied. Fails over a decision that it does not carry out, unless that only tidies.
fn is_final(judge: &Judge, planner: &mut impl Planner, run_decisions: &mut RunDecisions, plan: &Plan) -> Result<bool> {
    let refusals = match planner.verify(run_decisions, plan) {
        Ok(Verified::Except(refusals)) => refusals,
        Ok(Verified::PlanAgain) => return Ok(false),
        Err(failure) if stop_tidying(judge, run_decisions, failure.place.as_slice()) => return Ok(false),
        Err(failure) => return Err(failure),
    };
    if let Some(refusal) = refusals.iter().find(|refusal| !judge.policy_set.only_tidies(&refusal.decision)) {
        return Err(refusal.failure());
    }
    refusals.iter().for_each(|refusal| run_decisions.step_aside(refusal));
    Ok(refusals.is_empty())
}

/// A pass has failed, perhaps over a decision that only tidies. Sets aside those at the addresses that failed, or all of
/// them if there are none at these. Returns whether there were any.
fn stop_tidying(judge: &Judge, run_decisions: &mut RunDecisions, failed: &[String]) -> bool {
    let (at_fault, others): (Vec<Refusal>, Vec<Refusal>) = run_decisions
        .all()
        .filter(|(_, decision)| judge.policy_set.only_tidies(decision))
        .map(|(key, decision)| Refusal::new(key.clone(), decision, "the plan fails with it"))
        .partition(|refusal| failed.contains(&refusal.key.address));
    let refusals = if at_fault.is_empty() { others } else { at_fault };
    refusals.iter().for_each(|refusal| run_decisions.step_aside(refusal));
    !refusals.is_empty()
}
