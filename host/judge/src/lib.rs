//! Judges a whole plan.
//!
//! Changes are judged in fixed batches, in parallel. A change that looked at another is judged again when that
//! one is steered, in sweeps, until nothing moves. The result is the same at any number of threads.

mod batch;
mod carried;
mod condition;
pub mod deferred;
pub mod expression;
pub mod facts;
mod field_check;
mod findings;
mod floor;
mod guess;
mod instances;
pub mod kept;
mod late_guards;
mod live_answers;
pub mod moves;
pub mod options;
mod path_check;
mod policy_index;
mod recording;
mod rego;
pub mod report;
mod sent_calls;
pub mod spelling;
mod stand_in;
pub mod transcript;
mod watchers;
mod whole_plan;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use diffwarden_config::{Addresses, Policy, PolicySet};
use diffwarden_core::authority::Authority;
use diffwarden_core::decision::Decision;
use diffwarden_core::plan::{Change, ChangeId, Plan};
use diffwarden_core::steer::{MOST_ROUNDS, Outcome, Steered};
use diffwarden_support::failure::Failure;
use foldhash::HashMap;
use rayon::prelude::*;

pub use carried::{CarriedValue, CarriedValues, lacks_old_object};
pub use floor::enforce_on_last_plan;
pub use guess::plan_of_call;
pub use live_answers::LiveAnswers;
pub use rego::{Breach, LateRego, waiting as waiting_rego};
pub use sent_calls::AppliedCall;

use self::batch::{Batch, BatchResult};
use self::policy_index::PolicyIndex;
use self::watchers::Watchers;
use crate::facts::{FactCache, MOST_FETCHES};

/// Each batch gets fresh instances: large enough to pay for them, small enough to share out.
const BATCH_SIZE: usize = 128;

pub struct Judge {
    pub policy_set: PolicySet,
    pub facts: Arc<FactCache>,
    /// The changes to keep a transcript of.
    pub traced: Addresses,
    pub carried: CarriedValues,
    /// An apply follows, which can ask a guard again once an unknown is known.
    pub asks_again: bool,
    late_values: rego::LateValues,
}

/// The `retain`s that an apply will carry out. No engine's plan shows them.
pub type Retains = HashMap<ChangeId, Vec<Decision>>;

/// What a judgement covers.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// With one change named, the rest of the plan is there just to be looked at.
    pub only: Option<ChangeId>,
    /// Given for a plan that will be applied as it is. No other steering is predicted, so only guards have a say.
    pub retains: Option<&'a Retains>,
}

pub struct JudgedChange {
    pub outcome: Outcome,
    /// The changes that had caused this one, and were steered away.
    pub follows: Vec<ChangeId>,
}

impl JudgedChange {
    pub fn new(outcome: Outcome) -> Self {
        Self { outcome, follows: Vec::new() }
    }
}

pub struct Judgement {
    pub plan: Arc<Plan>,
    /// The plan before its objects were moved, if any were.
    pub unmoved: Option<Arc<Plan>>,
    /// One for each change that was judged.
    pub changes: BTreeMap<ChangeId, JudgedChange>,
    /// The rounds of each traced change, from the last time that it was judged.
    pub transcripts: BTreeMap<ChangeId, Vec<transcript::Round>>,
    pub errors: Vec<Failure>,
    pub warnings: Vec<String>,
}

impl Judgement {
    pub fn of(plan: Arc<Plan>) -> Self {
        let (unmoved, changes, transcripts, errors, warnings) = Default::default();
        Self { plan, unmoved, changes, transcripts, errors, warnings }
    }

    /// That of an entry, which may not have been judged so far.
    fn outcome_mut(&mut self, id: ChangeId) -> &mut Outcome {
        let undecided = || JudgedChange::new(Outcome::undecided(self.plan.view(id).clone()));
        &mut self.changes.entry(id).or_insert_with(undecided).outcome
    }
}

/// What the batches of one judgement share.
struct JudgeContext<'a> {
    judge: &'a Judge,
    plan: &'a Arc<Plan>,
    scope: Scope<'a>,
    /// Given in the judgement that leaves out whatever may not lift this authority's mandatory decisions.
    floor: Option<Authority>,
    steered: Arc<Steered>,
    transcripts: transcript::Transcripts,
}

impl Judge {
    fn new(policy_set: PolicySet, facts: Arc<FactCache>) -> Self {
        let (traced, carried, late_values) = Default::default();
        Self { policy_set, facts, traced, carried, asks_again: false, late_values }
    }

    pub fn judge(&self, plan: Arc<Plan>) -> Judgement {
        let mut judgement = self.judge_some(plan, Scope::default());
        judgement.warnings.extend(path_check::unmatched_paths(&self.policy_set, &judgement.plan));
        judgement.warnings.extend(spelling::near_misses(&self.policy_set, &judgement.plan));
        field_check::add(&self.policy_set, &mut judgement);
        judgement
    }

    pub fn judge_some(&self, plan: Arc<Plan>, scope: Scope<'_>) -> Judgement {
        let mut judgement = self.judge_with(plan, scope, None, |_| true);
        floor::enforce(self, &mut judgement, scope);
        moves::resolve(&mut judgement);
        judgement.errors.extend(self.check_credentials().err());
        let unreadable = |change: &Change| {
            let cause = format!("its values cannot be read: {}", change.unreadable()?);
            Some(Failure::new(cause, "Make the plan again.").at(&change.address))
        };
        judgement.errors.extend(judgement.plan.own_changes().iter().filter_map(unreadable));
        judgement
    }

    /// Asks some of the guards about a plan that will be applied as it is: those about the whole plan, and the others
    /// about one change.
    pub fn judge_among_others(
        &self,
        plan: Arc<Plan>,
        retains: &Retains,
        id: Option<ChangeId>,
        takes_part: impl Fn(&Policy) -> bool,
    ) -> [Judgement; 2] {
        let guards =
            Self { asks_again: self.asks_again, ..Self::new(self.policy_set.only(takes_part), self.facts.clone()) };
        [(None, true), (id, false)].map(|(only, is_about_whole)| {
            let has_scope =
                |policy: &&Policy| (policy.declaration.scope == diffwarden_sandbox::Scope::Plan) == is_about_whole;
            let scope = Scope { only, retains: Some(retains) };
            let mut judgement = guards.judge_with(plan.clone(), scope, None, has_scope);
            if is_about_whole {
                floor::enforce(&guards, &mut judgement, scope);
            }
            judgement
        })
    }

    pub fn check_credentials(&self) -> Result<(), Failure> {
        if let Some(service) = self.facts.lacking_credentials().filter(|_| self.policy_set.needs_credentials) {
            let cause = format!("no {service} credentials were found, and the org locks runs without lookups");
            return Err(Failure::new(cause, format!("Give the run read-only {service} credentials.")));
        }
        Ok(())
    }

    fn judge_with(
        &self,
        plan: Arc<Plan>,
        scope: Scope<'_>,
        floor: Option<Authority>,
        takes_part: impl Fn(&&Policy) -> bool,
    ) -> Judgement {
        let failed = |cause| Failure::new(cause, "Fix the engine's error, and plan again.");
        let mut judgement = Judgement {
            errors: plan.error.iter().map(failed).collect(),
            warnings: plan.gaps.iter().map(|gap| format!("{gap}.")).collect(),
            ..Judgement::of(plan.clone())
        };
        let policies = self.policy_set.policies.iter().filter(|policy| policy.authority.may_lift(floor));
        // Nearly every plan needs its index of addresses, and the batches would wait for whichever builds it.
        let indexed = plan.clone();
        rayon::spawn(move || _ = indexed.at(""));
        let (of_plan, policies): (Vec<&Policy>, Vec<&Policy>) =
            policies.filter(takes_part).partition(|policy| policy.declaration.scope == diffwarden_sandbox::Scope::Plan);
        let mut context = JudgeContext { floor, ..JudgeContext::new(self, &plan, scope) };
        let errors_of_the_plan = judgement.errors.len();
        match PolicyIndex::new(&policies, &plan, scope.only) {
            Ok(policy_index) => context.sweep_until_still(&policy_index, &mut judgement),
            Err(failure) => judgement.errors.push(failure),
        }
        match scope.only {
            _ if judgement.errors.len() > errors_of_the_plan => {}
            None => {
                whole_plan::judge(&context, &of_plan, &mut judgement);
                moves::escapes::report(&[policies, of_plan].concat(), &mut judgement);
            }
            Some(id) => rego::judge_step(&context, &of_plan, id, &mut judgement),
        }
        judgement.transcripts = context.transcripts.finish();
        judgement
    }
}

impl<'a> JudgeContext<'a> {
    fn new(judge: &'a Judge, plan: &'a Arc<Plan>, scope: Scope<'a>) -> Self {
        Self { judge, plan, scope, floor: None, steered: Arc::default(), transcripts: Default::default() }
    }

    /// For a decision that no policy of this judgement makes: a carried value, or a `retain` of an earlier judgement.
    fn admits(&self, decision: &Decision) -> bool {
        decision.authority.may_lift(self.floor)
    }

    fn sweep_until_still(&mut self, policy_index: &PolicyIndex<'_>, judgement: &mut Judgement) {
        let mut queue = policy_index.subjects.clone();
        let mut watchers = Watchers::default();
        let mut moves: HashMap<ChangeId, usize> = HashMap::default();
        let errors_of_the_plan = judgement.errors.len();
        while !queue.is_empty() && judgement.errors.len() == errors_of_the_plan {
            let mut moved = Vec::new();
            for (id, result) in self.sweep(policy_index, &queue) {
                let BatchResult { mut judged, watched } = match result {
                    Ok(result) => result,
                    Err(failure) => {
                        judgement.errors.push(failure.at(&self.plan[id].address));
                        continue;
                    }
                };
                watched.into_iter().for_each(|other| watchers.add(id, other));
                let earlier = judgement.changes.remove(&id).map(|earlier| earlier.outcome);
                // Only the first sweep saw the plan as written.
                judged.outcome.vetoed_as_written = earlier.as_ref().unwrap_or(&judged.outcome).vetoed_as_written;
                let (former, view) =
                    (earlier.as_ref().map_or(self.plan.view(id), |earlier| &earlier.view), &judged.outcome.view);
                if !Arc::ptr_eq(former, view) && !former.is_like(view) {
                    Arc::make_mut(&mut self.steered).insert(id, view.clone());
                    moved.push(id);
                }
                judgement.changes.insert(id, judged);
            }
            for &id in &moved {
                if *moves.entry(id).and_modify(|count| *count += 1).or_insert(1) > MOST_ROUNDS {
                    let cause = "its steering and that of its neighbours keep undoing each other";
                    judgement.errors.push(
                        Failure::new(cause, "Skip one of the policies that steer it.").at(&self.plan[id].address),
                    );
                }
            }
            queue = watchers.take(&moved);
        }
    }

    fn sweep(
        &self,
        policy_index: &PolicyIndex<'_>,
        queue: &[ChangeId],
    ) -> Vec<(ChangeId, Result<BatchResult, Failure>)> {
        let batches: Vec<&[ChangeId]> = queue.chunks(BATCH_SIZE).collect();
        let mut results: Vec<Option<Vec<_>>> = batches.iter().map(|_| None).collect();
        // Batches after one that exhausted a policy are dropped, whether or not they have run.
        let last_wanted = AtomicUsize::new(usize::MAX);
        for fetches in 0..=MOST_FETCHES {
            results.par_iter_mut().with_max_len(1).enumerate().filter(|(_, result)| result.is_none()).for_each(
                |(number, result)| {
                    if number <= last_wanted.load(Ordering::Relaxed) {
                        let mut batch = Batch::new(self, policy_index, fetches < MOST_FETCHES);
                        *result = batch.judge_all(batches[number]);
                        if batch.exhausted && result.is_some() {
                            last_wanted.fetch_min(number, Ordering::Relaxed);
                        }
                    }
                },
            );
            results.truncate(last_wanted.load(Ordering::Relaxed).saturating_add(1));
            if results.iter().all(Option::is_some) {
                break;
            }
            self.judge.facts.fetch_pending();
        }
        results.into_iter().flatten().flatten().collect()
    }
}
