//! The states of a run: it plans, judges, and plans again with the decisions in force, until the plan holds still.

use std::sync::Arc;

use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::{CarriedValue, Judge, Judgement};
use diffwarden_support::failure::{Failure, Result};

use super::conclusion::conclude;
use super::retraction::{DecisionInputs, Pass};
use super::run_decisions::Signature;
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

/// What follows a pass.
enum Next {
    PlanAgain(Reason),
    /// The first pass was steered on a wrong guess, so it counts for nothing.
    StartOver,
    Done(Box<Converged>),
    /// The engine failed, and its own messages say why.
    Failed,
}

#[derive(Clone, Copy)]
enum Reason {
    DecisionsChanged,
    TidyingSteppedAside,
    /// The engine's plan has the decisions, and is not yet one that can be applied.
    NotYetEnforced,
}

#[derive(Default)]
enum Stage {
    /// Nothing is decided. The planner may steer on guesses.
    #[default]
    Guessing,
    Steered {
        as_written: Judgement,
    },
}

#[derive(Default)]
struct Run {
    stage: Stage,
    decisions: RunDecisions,
    decision_inputs: DecisionInputs,
    /// The steering of each pass so far.
    signatures: Vec<Signature>,
}

/// None if the engine failed; its own messages say why.
pub fn converge(judge: &Judge, planner: &mut impl Planner) -> Result<Option<Converged>> {
    let mut run = Run::default();
    loop {
        match run.pass(judge, planner)? {
            Next::PlanAgain(reason) => run.check_progress(reason)?,
            Next::StartOver => run = Run::default(),
            Next::Done(converged) => return Ok(Some(*converged)),
            Next::Failed => return Ok(None),
        }
    }
}

impl Run {
    fn pass(&mut self, judge: &Judge, planner: &mut impl Planner) -> Result<Next> {
        self.signatures.push(self.decisions.signature());
        let Some(Planned { mut plan, failed }) = planner.plan(&self.decisions)? else {
            return Ok(self.after_failure(judge, planner));
        };
        plan.excuse_errors();
        let plan = Arc::new(plan);
        let index = ObjectKey::index(&plan);
        let inputs = |key: &ObjectKey| planner.inputs(&plan, *index.get(key)?);
        let pass = Pass { signatures: &self.signatures, failed, inputs: &inputs };
        let retracted = self.decision_inputs.retract(&mut self.decisions, &pass);
        // A failed plan lacks changes, so it shows nothing about the decisions.
        let has_dropped_any = (!failed && self.decisions.deactivate(&plan)) || !retracted.is_empty();
        let judgement = judge.judge(plan.clone());
        if !judgement.errors.is_empty() {
            return Ok(self.done(plan, judgement, Vec::new()));
        }
        let has_added_any = self.decisions.merge(&judgement, &retracted)?;
        self.decision_inputs.note(&self.decisions, &pass);
        let next = match self.stage {
            Stage::Guessing if planner.discards_guesses(&self.decisions) => Next::StartOver,
            _ if has_dropped_any || has_added_any => Next::PlanAgain(Reason::DecisionsChanged),
            _ if failed => self.after_failure(judge, planner),
            _ => match self.verify(judge, planner, &plan)? {
                Some(reason) => Next::PlanAgain(reason),
                None => return self.finish(judge, plan, judgement),
            },
        };
        if matches!(self.stage, Stage::Guessing) {
            self.stage = Stage::Steered { as_written: judgement };
        }
        Ok(next)
    }

    fn check_progress(&self, reason: Reason) -> Result<()> {
        let signature = self.decisions.signature();
        if self.signatures.iter().filter(|earlier| **earlier == signature).count() < MOST_REPEATS {
            return Ok(());
        }
        let why = match reason {
            Reason::DecisionsChanged => "its decisions keep changing",
            Reason::TidyingSteppedAside => "its decisions keep stepping aside",
            Reason::NotYetEnforced => "the engine keeps planning something else",
        };
        Err(Failure::new(
            format!("the plan was still changing after {} passes: {why}", self.signatures.len()),
            "Run `diffwarden check` on it, and skip the policies that steer it.",
        ))
    }

    fn after_failure(&mut self, judge: &Judge, planner: &impl Planner) -> Next {
        match stop_tidying(judge, &mut self.decisions, &planner.failed_addresses()) {
            true => Next::PlanAgain(Reason::TidyingSteppedAside),
            false => Next::Failed,
        }
    }

    /// Why this plan cannot be applied yet. Fails over a decision that it does not carry out, unless that only tidies.
    fn verify(&mut self, judge: &Judge, planner: &mut impl Planner, plan: &Plan) -> Result<Option<Reason>> {
        let refusals = match planner.verify(&self.decisions, plan) {
            Ok(Verified::Except(refusals)) => refusals,
            Ok(Verified::PlanAgain) => return Ok(Some(Reason::NotYetEnforced)),
            Err(failure) if stop_tidying(judge, &mut self.decisions, failure.place.as_slice()) => {
                return Ok(Some(Reason::TidyingSteppedAside));
            }
            Err(failure) => return Err(failure),
        };
        if let Some(refusal) = refusals.iter().find(|refusal| !judge.policy_set.only_tidies(&refusal.decision)) {
            return Err(refusal.failure());
        }
        refusals.iter().for_each(|refusal| self.decisions.step_aside(refusal));
        Ok((!refusals.is_empty()).then_some(Reason::TidyingSteppedAside))
    }

    /// Gives the engine's last plan the last word.
    fn finish(&mut self, judge: &Judge, plan: Arc<Plan>, predicted: Judgement) -> Result<Next> {
        let last = real_plan::confirm(judge, predicted, &self.decisions)?;
        let judgement = match std::mem::take(&mut self.stage) {
            Stage::Steered { as_written } if last.errors.is_empty() => conclude(as_written, last, &self.decisions),
            Stage::Steered { .. } | Stage::Guessing => last,
        };
        let carried = carried::in_plan(judge, &self.decisions, &plan, &judgement.plan);
        Ok(self.done(plan, judgement, carried))
    }

    fn done(&mut self, steered: Arc<Plan>, judgement: Judgement, carried: Vec<CarriedValue>) -> Next {
        Next::Done(Box::new(Converged {
            run_decisions: std::mem::take(&mut self.decisions),
            steered,
            judgement,
            carried,
        }))
    }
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
