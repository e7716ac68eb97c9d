//! The states of a run: it plans, judges, and plans again with the decisions in force, until the plan holds still.

use std::rc::Rc;
use std::sync::Arc;

use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::moves::{self, Moves, Round, Unmovable};
use diffwarden_judge::{CarriedValue, Judge, Judgement, enforce_on_last_plan};
use diffwarden_support::failure::{Failure, Result};

use super::conclusion::{conclude, with_decisions};
use super::retraction::{DecisionInputs, PassInputs};
use super::run_decisions::Signature;
use super::{ObjectKey, Refusal, RunDecisions, ValueEdit, carried, names, real_plan, unenforceable};

/// A cascade may take a pass for each of its levels. Only a run that keeps coming back to one steering is stopped.
const MOST_REPEATS: usize = 8;

/// One plan of the engine. `R` is what its planner has recorded of it.
pub struct Pass<R> {
    /// With the values that an apply would send, and as it would be without any guess.
    pub plan: Arc<Plan>,
    /// The engine reported an error. Steering may still cure it, as when it cancels a protected replacement.
    pub failed: bool,
    /// The paths that the engine was made to keep before anything was decided.
    pub guesses: Vec<(ObjectKey, Vec<ValueEdit>)>,
    pub record: R,
}

impl<R> Pass<R> {
    /// The plan's errors are excused, since steering may cure them.
    pub fn new(mut plan: Plan, failed: bool, record: R) -> Self {
        plan.excuse_errors();
        Self { plan: Arc::new(plan), failed, guesses: Vec::new(), record }
    }
}

/// A run's plan as written, and its newest one. They may be the same.
pub struct Passes<R> {
    pub first: Rc<Pass<R>>,
    pub last: Rc<Pass<R>>,
}

/// What the engine is to plan with.
pub enum Steering<'a, R> {
    Guesses,
    Nothing,
    Decisions(&'a RunDecisions, &'a Passes<R>),
}

pub enum Planned<R> {
    Pass(Pass<R>),
    /// The engine failed, and left no plan to read.
    NoPlan,
    /// A guess may have made the engine fail, or cannot be taken out of its plan again.
    SpoiltByGuesses,
}

/// What an engine's last plan does with the decisions.
pub enum Verified {
    /// It carries out all of them but these.
    Except(Vec<Refusal>),
    PlanAgain,
}

pub trait Planner {
    type Record;

    fn plan(&mut self, steering: Steering<'_, Self::Record>) -> Result<Planned<Self::Record>>;

    /// Has every later pass plan with the objects of the last one at other addresses. The error says why it cannot.
    fn move_objects(&mut self, round: &Round, moves: &Moves) -> Result<(), Unmovable>;

    /// What the user's code gave an object, before any edit of ours.
    fn inputs(pass: &Pass<Self::Record>, id: ChangeId) -> Option<Value>;

    /// Checks that the last plan shows every decision, and that an apply can carry them out for certain.
    fn verify(&mut self, run_decisions: &RunDecisions, passes: &Passes<Self::Record>) -> Result<Verified>;

    /// The addresses that the engine's latest errors name.
    fn failed_addresses(&self) -> Vec<String>;
}

pub struct Converged<R> {
    pub run_decisions: RunDecisions,
    /// An apply carries out the last of them.
    pub passes: Passes<R>,
    /// The plan as written, with what became of each change.
    pub judgement: Judgement,
    /// What an apply has to record before it begins.
    pub carried: Vec<CarriedValue>,
}

enum State<R> {
    /// Nothing is decided, and the planner may steer on guesses.
    Guessing,
    /// The passes so far count for nothing: they were steered on a wrong guess, or objects have been moved since.
    StartingOver,
    PlanningAgain(Reason, Steered<R>),
    Done(Converged<R>),
    /// The engine's own messages say why.
    Failed,
}

#[derive(Clone, Copy)]
enum Reason {
    DecisionsChanged,
    TidyingSteppedAside,
    /// The engine's plan has the decisions, and is not yet one that can be applied.
    NotYetEnforced,
}

struct Steered<R> {
    passes: Passes<R>,
    /// Of the first pass.
    as_written: Judgement,
}

struct Run<'a, P> {
    judge: &'a Judge,
    planner: &'a mut P,
    decisions: RunDecisions,
    decision_inputs: DecisionInputs,
    /// The steering of each pass so far.
    signatures: Vec<Signature>,
    moves: Moves,
}

/// None if the engine failed; its own messages say why.
pub fn converge<P: Planner>(judge: &Judge, planner: &mut P) -> Result<Option<Converged<P::Record>>> {
    let (mut run, mut state) = (Run::new(judge, planner), State::Guessing);
    loop {
        state = match state {
            State::Guessing => run.first_pass(Steering::Guesses)?,
            State::StartingOver => {
                run = Run { moves: run.moves, ..Run::new(judge, run.planner) };
                run.first_pass(Steering::Nothing)?
            }
            State::PlanningAgain(reason, steered) => run.next_pass(reason, steered)?,
            State::Done(converged) => return Ok(Some(converged)),
            State::Failed => return Ok(None),
        }
    }
}

impl<'a, P: Planner> Run<'a, P> {
    fn new(judge: &'a Judge, planner: &'a mut P) -> Self {
        let (decisions, decision_inputs, signatures, moves) = Default::default();
        Self { judge, planner, decisions, decision_inputs, signatures, moves }
    }

    fn first_pass(&mut self, steering: Steering<'_, P::Record>) -> Result<State<P::Record>> {
        self.signatures.push(Signature::new());
        match self.planner.plan(steering)? {
            Planned::Pass(pass) => {
                let first = Rc::new(pass);
                self.judge_pass(Passes { last: first.clone(), first }, None)
            }
            Planned::NoPlan => Ok(State::Failed),
            Planned::SpoiltByGuesses => Ok(State::StartingOver),
        }
    }

    fn next_pass(&mut self, reason: Reason, steered: Steered<P::Record>) -> Result<State<P::Record>> {
        self.check_progress(reason)?;
        self.signatures.push(self.decisions.signature());
        match self.planner.plan(Steering::Decisions(&self.decisions, &steered.passes))? {
            Planned::Pass(pass) => {
                self.judge_pass(Passes { last: Rc::new(pass), ..steered.passes }, Some(steered.as_written))
            }
            _ if self.stop_tidying(&self.planner.failed_addresses()) => {
                Ok(State::PlanningAgain(Reason::TidyingSteppedAside, steered))
            }
            Planned::NoPlan | Planned::SpoiltByGuesses => Ok(State::Failed),
        }
    }

    /// Judges the last of the passes. `as_written` is the judgement of the first, unless this is the first.
    fn judge_pass(&mut self, passes: Passes<P::Record>, as_written: Option<Judgement>) -> Result<State<P::Record>> {
        let Pass { plan, failed, guesses, .. } = &*passes.last;
        let index = ObjectKey::index(plan);
        let inputs = |key: &ObjectKey| P::inputs(&passes.last, *index.get(key)?);
        let inputs = PassInputs { signatures: &self.signatures, failed: *failed, inputs: &inputs };
        let retracted = self.decision_inputs.retract(&mut self.decisions, &inputs);
        // A failed plan lacks changes, so it shows nothing about the decisions.
        let has_dropped_any = (!failed && self.decisions.deactivate(plan, &index)) || !retracted.is_empty();
        let mut judgement = self.judge.judge(plan.clone());
        if !judgement.errors.is_empty() {
            return Ok(self.stop(passes, judgement));
        }
        if let Some(round) = self.moves.next_round(&judgement)? {
            if let Err(why) = self.planner.move_objects(&round, &self.moves) {
                moves::veto(&mut judgement, &why);
                return Ok(self.stop(passes, judgement));
            }
            self.moves.follow(judgement);
            return Ok(State::StartingOver);
        }
        let has_added_any = self.decisions.merge(&judgement, &index, &retracted)?;
        self.decision_inputs.note(&self.decisions, &inputs);
        let is_borne_out = guesses.iter().all(|(key, edits)| self.decisions.keeps(key, edits));
        if !is_borne_out || names::may_be_passed_on(guesses.iter().filter_map(|(key, _)| index.get(key)), plan) {
            return Ok(State::StartingOver);
        }
        let reason = match *failed {
            // After a guess, the engine's file does not hold the plan that was judged.
            _ if has_dropped_any || has_added_any || !guesses.is_empty() => Reason::DecisionsChanged,
            true if self.stop_tidying(&self.planner.failed_addresses()) => Reason::TidyingSteppedAside,
            true => return Ok(State::Failed),
            false => match self.verify(&passes)? {
                Some(reason) => reason,
                None => return self.finish(passes, as_written, judgement),
            },
        };
        Ok(State::PlanningAgain(reason, Steered { passes, as_written: as_written.unwrap_or(judgement) }))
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

    /// Why this plan cannot be applied yet. Fails over a decision that it does not carry out, unless that only tidies.
    fn verify(&mut self, passes: &Passes<P::Record>) -> Result<Option<Reason>> {
        let mut refusals = match self.planner.verify(&self.decisions, passes) {
            Ok(Verified::Except(refusals)) => refusals,
            Ok(Verified::PlanAgain) => return Ok(Some(Reason::NotYetEnforced)),
            Err(failure) if self.stop_tidying(failure.place.as_slice()) => {
                return Ok(Some(Reason::TidyingSteppedAside));
            }
            Err(failure) => return Err(failure),
        };
        refusals.extend(names::taken_twice(&self.decisions, &passes.first.plan, &passes.last.plan));
        if let Some(refusal) = refusals.iter().find(|refusal| !self.judge.policy_set.only_tidies(&refusal.decision)) {
            return Err(unenforceable(&refusal.key.address, &refusal.decision, &refusal.why));
        }
        refusals.iter().for_each(|refusal| self.decisions.step_aside(refusal));
        Ok((!refusals.is_empty()).then_some(Reason::TidyingSteppedAside))
    }

    /// A pass has failed, perhaps over a decision that only tidies. Sets aside those at the addresses that failed, or
    /// all of them if there are none at these. Returns whether there were any.
    fn stop_tidying(&mut self, failed: &[String]) -> bool {
        let (at_fault, others): (Vec<Refusal>, Vec<Refusal>) = (self.decisions.all())
            .filter(|(_, decision)| self.judge.policy_set.only_tidies(decision))
            .map(|(key, decision)| Refusal::new(key.clone(), decision, "the plan fails with it"))
            .partition(|refusal| failed.contains(&refusal.key.address));
        let refusals = if at_fault.is_empty() { others } else { at_fault };
        refusals.iter().for_each(|refusal| self.decisions.step_aside(refusal));
        !refusals.is_empty()
    }

    /// Gives the engine's last plan the last word.
    fn finish(
        &mut self,
        passes: Passes<P::Record>,
        as_written: Option<Judgement>,
        predicted: Judgement,
    ) -> Result<State<P::Record>> {
        let last = real_plan::confirm(self.judge, predicted, &self.decisions)?;
        let mut judgement = match as_written.filter(|_| last.errors.is_empty()) {
            Some(as_written) => {
                let mut last = with_decisions(last, &self.decisions);
                enforce_on_last_plan(self.judge, &as_written, &mut last);
                conclude(as_written, last)
            }
            None => last,
        };
        self.moves.conclude(self.judge, &mut judgement);
        let carried = carried::in_plan(self.judge, &self.decisions, &passes.last.plan, &judgement.plan);
        Ok(State::Done(Converged { run_decisions: std::mem::take(&mut self.decisions), passes, judgement, carried }))
    }

    /// Ends a run whose judgement has an error or a veto, so that nothing will be applied.
    fn stop(&mut self, passes: Passes<P::Record>, judgement: Judgement) -> State<P::Record> {
        let run_decisions = std::mem::take(&mut self.decisions);
        State::Done(Converged { run_decisions, passes, judgement, carried: Vec::new() })
    }
}
