//! Judges a run of changes, in order, on one thread.

use std::sync::Arc;

use diffwarden_config::{Level, Policy};
use diffwarden_core::decision::{self, Decision, Inactive, Kind, SkipRule, Status};
use diffwarden_core::plan::{Action, Answer, ChangeId, Group, ReplaceOrder};
use diffwarden_core::policy_call::{CallResult, Facts, NoFacts, PolicyCall, PolicyConfig};
use diffwarden_core::steer::{ResolveError, Subject, View, cascade, resolve};
use diffwarden_sandbox::CallError;
use diffwarden_support::failure::Failure;
use foldhash::HashSet;

use super::condition::{self, SecondChance};
use super::facts::ENDLESS;
use super::instances::{Called, Instances};
use super::policy_index::PolicyIndex;
use super::report::skip_flag;
use super::{JudgeContext, JudgedChange, carried, stand_in};

pub struct BatchResult {
    pub judged: JudgedChange,
    /// The other changes whose steering would be a reason to judge this one again.
    pub watched: Vec<Group>,
}

enum NotJudged {
    /// A fact has to be fetched first.
    Pending,
    Failed(Failure),
}

impl From<ResolveError> for NotJudged {
    fn from(error: ResolveError) -> Self {
        Self::Failed(Failure::new(error, "Skip one of these policies for this address, or narrow its selector."))
    }
}

pub struct Batch<'a> {
    context: &'a JudgeContext<'a>,
    policy_index: &'a PolicyIndex<'a>,
    instances: Instances,
    /// Skipped and advisory policies that failed. They are asked only to show what they would have decided.
    given_up: HashSet<&'a str>,
    may_wait: bool,
    /// A policy ran into a limit, so the batch ended early.
    pub exhausted: bool,
}

impl<'a> Batch<'a> {
    pub fn new(context: &'a JudgeContext<'a>, policy_index: &'a PolicyIndex<'a>, may_wait: bool) -> Self {
        let (instances, given_up) = Default::default();
        Self { context, policy_index, instances, given_up, may_wait, exhausted: false }
    }

    /// None if a fact is pending. The whole batch is then judged again, so a policy that keeps state cannot tell.
    pub fn judge_all(&mut self, ids: &[ChangeId]) -> Option<Vec<(ChangeId, Result<BatchResult, Failure>)>> {
        let (mut results, mut is_pending) = (Vec::new(), false);
        for &id in ids {
            match self.judge_one(id) {
                Ok(result) => results.push((id, Ok(result))),
                Err(NotJudged::Failed(failure)) => results.push((id, Err(failure))),
                Err(NotJudged::Pending) => is_pending = true,
            }
            if self.exhausted {
                break;
            }
        }
        (!is_pending).then_some(results)
    }

    /// What the policies say of these changes as the context has them, in one round.
    pub fn decisions_as_steered(&mut self, ids: &[ChangeId]) -> Result<Vec<(ChangeId, Decision)>, Failure> {
        let (context, policy_index, mut found) = (self.context, self.policy_index, Vec::new());
        let facts = &context.judge.facts;
        for (id, view) in ids.iter().filter_map(|&id| Some((id, context.steered.get(id)?))) {
            let asked = policy_index.policies(id, view).filter(|(one, _)| one.exemption(context.plan, id).is_none());
            for (policy, selected) in asked {
                let answer = facts.call_until_answered(|| self.ask(policy, id, view, facts.clone()));
                let answer = answer.map_err(|cause| failure(policy.name(), policy.skip_rule, &cause))?;
                found.extend(under_selection(answer.decisions, policy, selected).map(|decision| (id, decision)));
            }
        }
        Ok(found)
    }

    fn judge_one(&mut self, id: ChangeId) -> Result<BatchResult, NotJudged> {
        let (context, policy_index) = (self.context, self.policy_index);
        let spared = cascade::spared_unknowns(context.plan, id, &context.steered);
        let (mut watched, mut set_aside) = (spared.watched, Vec::<Inactive>::new());
        let carried = carried::resumed_sets(context, id).map_err(NotJudged::Failed)?;
        let subject = Subject { plan: context.plan, id, settled: &spared.settled };
        let mut outcome = resolve(&subject, |view, round| {
            if context.judge.traced.cover(context.plan, id) {
                context.transcripts.begin_round(id, round, view);
            }
            // As with decisions in force, steering adds up, and vetoes and warnings count from the last round.
            set_aside.retain(|inactive| inactive.decision.kind.steers());
            let (mut decisions, mut is_pending) = (Vec::new(), false);
            for (policy, selected) in policy_index.policies(id, view) {
                if let Some(exemption) = policy.exemption(context.plan, id) {
                    let decisions = under_selection(self.ask_skipped(policy, id, view), policy, selected);
                    set_aside.extend(decisions.map(|one| inactive(one, exemption.status, &exemption.why)));
                    continue;
                }
                let is_resumed = carried.iter().any(|decision| *decision.policy == *policy.name());
                let call_result = match self.ask_unskipped(policy, id, view) {
                    Err(NotJudged::Pending) => {
                        is_pending = true;
                        continue;
                    }
                    // It may fail for want of the old object, and what it decided then is known.
                    Err(_) if is_resumed && !policy.config.mandatory && !self.exhausted => continue,
                    call_result => call_result?,
                };
                watched.extend(call_result.watched.into_iter().map(Group::One));
                let found = under_selection(call_result.decisions, policy, selected);
                // What the policy says there now rests on an old object that is gone or unsound.
                let is_stale = |found: &Decision| {
                    let may_hold = |set: &&Decision| set.authority.may_lift(policy.mandated_by);
                    carried.iter().filter(may_hold).any(|set| set.identity() == found.identity())
                };
                let found = found.filter(|found| !is_stale(found));
                match policy.level {
                    Level::Advisory => {
                        set_aside.extend(found.map(|one| inactive(one, Status::Advisory, &policy.why_advisory())))
                    }
                    _ => decisions.extend(found),
                }
            }
            // Steering adds up, and a policy's later word takes the place of its carried one.
            decisions.extend(carried.iter().filter(|set| round == 1 && context.admits(set)).cloned());
            if let Some(retains) = context.scope.retains {
                decisions.retain(|decision| !decision.kind.steers());
                decisions
                    .extend(retains.get(&id).into_iter().flatten().filter(|retain| context.admits(retain)).cloned());
            }
            if is_pending { Err(NotJudged::Pending) } else { Ok(decisions) }
        })?;
        let mut listed = HashSet::default();
        let is_new = |Inactive { decision, .. }: &Inactive| {
            listed.insert((decision.identity(), (!decision.kind.steers()).then(|| decision.reason.clone())))
        };
        outcome.inactive.extend(set_aside.into_iter().filter(is_new));
        Ok(BatchResult { judged: JudgedChange { outcome, follows: spared.causes }, watched })
    }

    /// An advisory policy must not stop a run, so its failure is its finding.
    fn ask_unskipped(&mut self, policy: &'a Policy, id: ChangeId, view: &Arc<View>) -> Result<CallResult, NotJudged> {
        let is_advisory = policy.level == Level::Advisory;
        if is_advisory && self.given_up.contains(policy.name()) {
            return Ok(CallResult::default());
        }
        let (call_result, result) = self.ask(policy, id, view, self.context.judge.facts.clone());
        let stop = match result {
            _ if call_result.pending && self.may_wait => return Err(NotJudged::Pending),
            _ if call_result.pending => CallError { message: ENDLESS.to_owned(), exhausted: true },
            Ok(()) => return Ok(call_result),
            Err(stop) => stop,
        };
        if is_advisory {
            self.given_up.extend(stop.exhausted.then(|| policy.name()));
            let decisions = vec![advisory_failure(policy, &stop.message)];
            return Ok(CallResult { decisions, ..CallResult::default() });
        }
        self.exhausted |= stop.exhausted;
        Err(NotJudged::Failed(failure(policy.name(), policy.skip_rule, &stop.message)))
    }

    fn ask(&mut self, policy: &'a Policy, id: ChangeId, view: &Arc<View>, facts: Arc<dyn Facts>) -> Called {
        let JudgeContext { judge, plan, steered, scope, transcripts, .. } = self.context;
        let is_traced = judge.traced.cover(plan, id);
        // A policy that knows only the old object's type sees the change as one of that type.
        let as_former = policy
            .wanted_former_type(&plan[id])
            .map(|former| stand_in::plan_with(plan, id, former, plan[id].action, plan[id].body().clone()));
        let plan = as_former.as_ref().unwrap_or(plan);
        let call = |config: &Arc<PolicyConfig>| {
            PolicyCall::new(Arc::clone(plan), id, view.clone(), config.clone(), facts.clone())
                .among(steered.clone())
                .traced(is_traced)
        };
        let second_chance = match (view.action, plan[id].metadata.replace_order) {
            // One change alone is judged during a real run.
            _ if !judge.asks_again || scope.only.is_some() => SecondChance::None,
            (Action::Create | Action::Update, _) | (Action::Replace, Some(ReplaceOrder::CreateFirst)) => {
                SecondChance::BeforeTheCall
            }
            (Action::Replace, _) => SecondChance::TooLate,
            (Action::NoOp | Action::Delete | Action::Forget | Action::Read, _) => SecondChance::None,
        };
        let (mut call_result, result) = condition::ask_policy(&mut self.instances, policy, second_chance, call);
        if as_former.is_some() {
            // Its paths are not the new type's.
            call_result.decisions.retain(|decision| !decision.kind.edits());
        }
        if is_traced {
            transcripts.add_call(id, policy, &call_result, result.as_ref().err().map(|stop| stop.message.clone()));
        }
        (call_result, result)
    }

    /// Skipping must get a run past a policy that fails, so this makes no lookup and reports no error.
    fn ask_skipped(&mut self, policy: &'a Policy, id: ChangeId, view: &Arc<View>) -> Vec<Decision> {
        if self.given_up.contains(policy.name()) {
            return Vec::new();
        }
        let (mut call_result, result) = self.ask(policy, id, view, Arc::new(NoFacts));
        if result.is_err() {
            self.given_up.insert(policy.name());
            return Vec::new();
        }
        decision::sort(&mut call_result.decisions);
        call_result.decisions
    }
}

fn inactive(decision: Decision, status: Status, why: &str) -> Inactive {
    Inactive { decision, status, why: why.to_owned() }
}

pub fn advisory_failure(policy: &Policy, cause: &str) -> Decision {
    Decision::new(policy.config.name.clone(), Kind::Warn, None, format!("the policy failed: {cause}"))
}

pub fn failure(name: &str, skip_rule: SkipRule, cause: &str) -> Failure {
    let key = if name.contains('/') { format!("\"{name}\"") } else { name.to_owned() };
    let remedy = match skip_flag(name, None, skip_rule) {
        _ if cause.starts_with("it has no grant") => {
            format!("If you trust it, add that to `grants` under [policies.{key}].")
        }
        Some(flag) => format!("To go on without the policy, pass {flag}"),
        None => "The policy is mandatory: tell those who made it so.".to_owned(),
    };
    Failure::new(format!("the policy {name} failed: {cause}"), remedy)
}

/// Stamps a policy's decisions. Where its selector cannot tell, the policy guards and does not steer.
fn under_selection(decisions: Vec<Decision>, policy: &Policy, selected: Answer) -> impl Iterator<Item = Decision> {
    decisions.into_iter().map(|decision| policy.stamp(decision)).filter_map(move |decision| {
        if selected == Answer::Yes {
            return Some(decision);
        }
        let mut decision = condition::without_steering(decision, policy)?;
        decision.reason += " (it may be selected: a value that the selector reads is secret or not known yet)";
        Some(decision)
    })
}
