//! Judges a run of changes, in order, on one thread.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use diffwarden_core::decision::{self, Decision, Inactive, Status};
use diffwarden_core::inquiry::{Facts, Findings, Inquiry, NoFacts};
use diffwarden_core::plan::{Action, ChangeId};
use diffwarden_core::steer::{ResolveError, Subject, View, cascade, resolve};
use foldhash::{HashMap, HashSet};

use super::{Court, Ruling};
use crate::config::Policy;
use crate::failure::Failure;
use crate::sandbox::{Instance, Stop};

pub struct Heard {
    pub ruling: Ruling,
    /// The other changes whose steering would be a reason to judge this one again.
    pub watched: Vec<ChangeId>,
}

enum Halt {
    /// A fact has to be fetched first.
    Pending,
    Failed(Failure),
}

impl From<ResolveError> for Halt {
    fn from(error: ResolveError) -> Self {
        Self::Failed(Failure::new(error, "Skip one of these policies for this address, or narrow its selector."))
    }
}

pub struct Batch<'a> {
    court: &'a Court<'a>,
    /// One for each policy, so that no policy sees the memory of another.
    instances: HashMap<&'a str, Instance>,
    /// Skipped policies that failed. They are asked only to show what they would have decided.
    given_up: HashSet<&'a str>,
    may_wait: bool,
    /// A policy ran into a limit, so the batch ended early.
    pub exhausted: bool,
}

impl<'a> Batch<'a> {
    pub fn new(court: &'a Court<'a>, may_wait: bool) -> Self {
        Self { court, instances: HashMap::default(), given_up: HashSet::default(), may_wait, exhausted: false }
    }

    /// None if a fact is pending. The whole batch is then heard again, so a policy that keeps state cannot tell.
    pub fn hear(&mut self, ids: &[ChangeId]) -> Option<Vec<(ChangeId, Result<Heard, Failure>)>> {
        let (mut results, mut is_pending) = (Vec::new(), false);
        for &id in ids {
            match self.hear_one(id) {
                Ok(heard) => results.push((id, Ok(heard))),
                Err(Halt::Failed(failure)) => results.push((id, Err(failure))),
                Err(Halt::Pending) => is_pending = true,
            }
            if self.exhausted {
                break;
            }
        }
        (!is_pending).then_some(results)
    }

    fn hear_one(&mut self, id: ChangeId) -> Result<Heard, Halt> {
        let court = self.court;
        let is_changing = matches!(court.plan[id].action, Action::Update | Action::Replace);
        let relief =
            if is_changing { cascade::relief(court.plan, id, &court.steered) } else { cascade::Relief::default() };
        let (mut watched, mut skipped) = (relief.watched, Vec::new());
        let mut outcome = resolve(&Subject { plan: court.plan, id, settled: &relief.settled }, |view, round| {
            if court.judge.traced.cover(court.plan, id) {
                court.transcripts.begin_round(id, round, view);
            }
            let (mut decisions, mut is_pending) = (Vec::new(), false);
            for policy in court.docket.policies(id, view.action) {
                if let Some(why) = policy.skipped(court.plan, id) {
                    let inactive = |decision| Inactive { decision, status: Status::Skipped, why: why.to_owned() };
                    skipped.extend(self.ask_skipped(policy, id, view).into_iter().map(inactive));
                    continue;
                }
                let (findings, result) = self.ask(policy, id, view, court.judge.facts.clone());
                if findings.pending && self.may_wait {
                    is_pending = true;
                    continue;
                }
                let endless = || Stop { message: "it keeps asking for new facts".to_owned(), exhausted: true };
                let result = if findings.pending { Err(endless()) } else { result };
                result.map_err(|stop| self.failed(policy, &stop))?;
                decisions.extend(findings.decisions);
                watched.extend(findings.watched);
            }
            if is_pending { Err(Halt::Pending) } else { Ok(decisions) }
        })?;
        let mut listed = HashSet::default();
        outcome.inactive.extend(skipped.into_iter().filter(|inactive| listed.insert(inactive.decision.identity())));
        watched.sort_unstable();
        watched.dedup();
        Ok(Heard { ruling: Ruling { follows: relief.causes, ..Ruling::new(outcome) }, watched })
    }

    fn ask(
        &mut self,
        policy: &'a Policy,
        id: ChangeId,
        view: &Arc<View>,
        facts: Arc<dyn Facts>,
    ) -> (Findings, Result<(), Stop>) {
        let instance = match self.instances.entry(policy.name()) {
            Entry::Occupied(live) => live.into_mut(),
            Entry::Vacant(slot) => match Instance::new(&policy.component) {
                Ok(instance) => slot.insert(instance),
                Err(stop) => return (Findings::default(), Err(stop)),
            },
        };
        let inquiry = Inquiry::new(self.court.plan.clone(), id, view.clone(), policy.mandate.clone(), facts)
            .among(self.court.steered.clone());
        let is_traced = self.court.judge.traced.cover(self.court.plan, id);
        let (findings, result) = instance.evaluate(&policy.declaration.name, inquiry.traced(is_traced));
        if is_traced {
            self.court.transcripts.add_call(id, policy, &findings, result.as_ref().err());
        }
        if result.is_err() {
            self.instances.remove(policy.name());
        }
        (findings, result)
    }

    /// Skipping must get a run past a policy that fails, so this makes no lookup and reports no error.
    fn ask_skipped(&mut self, policy: &'a Policy, id: ChangeId, view: &Arc<View>) -> Vec<Decision> {
        if self.given_up.contains(policy.name()) {
            return Vec::new();
        }
        let (mut findings, result) = self.ask(policy, id, view, Arc::new(NoFacts));
        if result.is_err() {
            self.given_up.insert(policy.name());
            return Vec::new();
        }
        decision::sort(&mut findings.decisions);
        findings.decisions
    }

    fn failed(&mut self, policy: &Policy, stop: &Stop) -> Halt {
        self.exhausted |= stop.exhausted;
        let name = policy.name();
        let remedy = if stop.message.starts_with("it has no grant") {
            format!("If you trust it, add that to `grants` under [policies.{name}].")
        } else {
            format!("To go on without the policy, pass --skip {name}.")
        };
        Halt::Failed(Failure::new(format!("the policy {name} failed: {}", stop.message), remedy))
    }
}
