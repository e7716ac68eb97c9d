//! Asks the policies about the whole plan, once its steering holds still.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_config::{Level, Policy};
use diffwarden_core::decision::Kind;
use diffwarden_core::plan::{Answer, ChangeId, Plan};
use diffwarden_core::policy_call::{Facts, NoFacts, PolicyCall, PolicyConfig, WholePlan};
use diffwarden_core::steer::Steered;
use diffwarden_formats::SteeredJson;
use rayon::prelude::*;

use super::batch::{advisory_failure, failure};
use super::condition::{SecondChance, with_own_doubt};
use super::findings::{Finding, mark_vetoed_as_written, record};
use super::instances::Instances;
use super::path_check::of_its_types_and_addresses;
use super::{JudgeContext, Judgement, rego};

/// One way to put a plan to a policy.
#[derive(Clone, Copy)]
struct Question<'a> {
    context: &'a JudgeContext<'a>,
    policy: &'a Policy,
    steered: &'a Arc<Steered>,
    /// It is asked only to show what it would have decided: with the resources that are exempt, and without lookups.
    is_for_show: bool,
    is_traced: bool,
}

pub fn judge(context: &JudgeContext<'_>, policies: &[&Policy], judgement: &mut Judgement) {
    let (plan, whole, unsteered) = (context.plan, context.plan.whole(), Arc::default());
    if let Some(failure) = policies.iter().find_map(|policy| policy.prepare().err()) {
        return judgement.errors.push(failure);
    }
    let is_traced = !policies.is_empty() && context.judge.traced.cover(plan, whole);
    if is_traced {
        context.transcripts.begin_round(whole, 1, plan.view(whole));
    }
    rego::judge(context, policies, judgement);
    let policies: Vec<&Policy> = policies.iter().copied().filter(|policy| policy.rego().is_none()).collect();
    let ask = |policy: &&Policy| {
        // Which object is which comes before any steering, and steering could hide it.
        let steered = if policy.may_decide(Kind::Move) { &unsteered } else { &context.steered };
        let question = Question { context, policy, steered, is_for_show: false, is_traced };
        let ids = of_its_types_and_addresses(policy, plan);
        let exempt: Vec<ChangeId> = ids.iter().copied().filter(|&id| policy.exemption(plan, id).is_some()).collect();
        // Skipping must get a run past a policy that fails.
        let is_skipped = exempt.len() == ids.len() && policy.exemption(plan, whole).is_some();
        let differs_as_written =
            !steered.is_empty() && context.scope.retains.is_none() && policy.level != Level::Advisory;
        let (found, as_written) = rayon::join(
            || if is_skipped { Ok(Vec::new()) } else { question.ask() },
            || {
                (differs_as_written && !is_skipped)
                    .then(|| Question { steered: &unsteered, is_traced: false, ..question }.ask())
            },
        );
        let for_show = (is_skipped || !exempt.is_empty())
            .then(|| Question { is_for_show: true, is_traced: is_traced && is_skipped, ..question }.ask());
        (found, as_written, for_show.and_then(Result::ok).unwrap_or_default(), exempt)
    };
    let answers: Vec<_> = policies.par_iter().map(ask).collect();
    for (policy, (found, as_written, for_show, exempt)) in policies.iter().zip(answers) {
        let mut found = match found {
            Ok(found) => found,
            Err(cause) if policy.level == Level::Advisory => {
                vec![Finding::new(policy, plan, whole, advisory_failure(policy, &cause))]
            }
            Err(cause) => {
                judgement.errors.push(failure(policy.name(), policy.skip_rule, &cause));
                continue;
            }
        };
        mark_vetoed_as_written(as_written.as_ref().map_or(Some(&found), |found| found.as_deref().ok()), judgement);
        found.extend(set_aside(policy, plan, &found, for_show, &exempt));
        found.retain(|one| one.decision.kind != Kind::Move || context.scope.retains.is_none());
        found.sort_by(|a, b| (a.decision.kind, &a.decision.reason).cmp(&(b.decision.kind, &b.decision.reason)));
        record(found, judgement);
    }
}

/// Those of these resources that a policy selects, and that are not exempt from it.
pub fn selected_among(
    context: &JudgeContext<'_>,
    policy: &Policy,
    steered: &Arc<Steered>,
    ids: BTreeSet<ChangeId>,
) -> Result<BTreeSet<ChangeId>, String> {
    let (plan, question) = (context.plan, Question { context, policy, steered, is_for_show: false, is_traced: false });
    let is_of_its_type = |id: ChangeId| policy.wants_either_type(&plan[id]);
    let is_its = |&id: &ChangeId| is_of_its_type(id) && policy.selector.accepts_address(plan, id);
    let ids: Vec<ChangeId> = ids.into_iter().filter(is_its).collect();
    context.judge.facts.until_answered(|| question.selected(&ids)).map(BTreeSet::from_iter)
}

/// What the policy says only when the exempt resources count. A decision on the plan is listed at the first of them.
fn set_aside(
    policy: &Policy,
    plan: &Plan,
    found: &[Finding],
    for_show: Vec<Finding>,
    exempt: &[ChangeId],
) -> Vec<Finding> {
    let whole = plan.whole();
    let place = |shown: Finding| match shown.id {
        id if id == whole && found.iter().any(|one| one.id == whole && one.decision.kind == shown.decision.kind) => {
            None
        }
        id if policy.exemption(plan, id).is_some() => Some(shown),
        _ if shown.decision.kind == Kind::Move => {
            let exemption = policy.exemption(plan, plan.at(shown.decision.from.as_ref()?)?)?;
            Some(Finding { aside: Some((exemption.status, exemption.why.clone())), ..shown })
        }
        id => exempt.first().filter(|_| id == whole).map(|&first| Finding::new(policy, plan, first, shown.decision)),
    };
    for_show.into_iter().filter_map(place).collect()
}

impl Question<'_> {
    fn call(self, id: ChangeId, config: &Arc<PolicyConfig>) -> PolicyCall {
        let (plan, facts) = (self.context.plan, &self.context.judge.facts);
        let facts: Arc<dyn Facts> = if self.is_for_show { Arc::new(NoFacts) } else { facts.clone() };
        let view = self.steered.get(id).unwrap_or_else(|| plan.view(id)).clone();
        PolicyCall::new(plan.clone(), id, view, config.clone(), facts).among(self.steered.clone())
    }

    /// A resource of which the selector cannot tell is selected. None if a fact is pending.
    fn selected(self, candidates: &[ChangeId]) -> Result<Option<Vec<ChangeId>>, String> {
        let (policy, plan) = (self.policy, self.context.plan);
        let (mut instances, mut selected, mut is_pending) = (Instances::default(), Vec::new(), false);
        for &id in candidates {
            let steered = self.steered.get(id);
            let is_chosen = policy.wants_action(steered.map_or(plan[id].action, |view| view.action))
                && (self.is_for_show || policy.exemption(plan, id).is_none())
                && policy.selector.accepts_values(plan, id, steered.unwrap_or_else(|| plan.view(id))) != Answer::No;
            let Some(condition) = policy.condition.as_ref().filter(|_| is_chosen) else {
                selected.extend(is_chosen.then_some(id));
                continue;
            };
            match instances.ask_condition(condition, self.call(id, &condition.config)) {
                (call_result, _) if call_result.pending => is_pending = true,
                (_, Ok(diffwarden_sandbox::Answer::No)) => {}
                (_, Ok(_)) => selected.push(id),
                (_, Err(stop)) => return Err(stop.message),
            }
        }
        Ok((!is_pending).then_some(selected))
    }

    fn ask(self) -> Result<Vec<Finding>, String> {
        let (policy, plan, whole) = (self.policy, self.context.plan, self.context.plan.whole());
        let candidates = of_its_types_and_addresses(policy, plan);
        self.context.judge.facts.until_answered(|| {
            let Some(selected) = self.selected(&candidates)? else { return Ok(None) };
            let json = {
                let (plan, steered) = (plan.clone(), self.steered.clone());
                Box::new(move |keys: &[String], reveals| {
                    SteeredJson { plan: &plan, steered: &steered, keys, reveals }.write()
                })
            };
            let policy_call =
                self.call(whole, &policy.config).about_whole(WholePlan { selected, json }).traced(self.is_traced);
            let (call_result, result) = Instances::default().ask(policy, policy_call);
            if call_result.pending {
                return Ok(None);
            }
            let call_result = with_own_doubt(call_result, policy, SecondChance::None);
            let result = result.map_err(|stop| stop.message);
            if self.is_traced {
                self.context.transcripts.add_call(whole, policy, &call_result, result.clone().err());
            }
            let on_whole = call_result.decisions.into_iter().map(|decision| (whole, decision));
            let found = on_whole.chain(call_result.on_entries).map(|(id, one)| Finding::new(policy, plan, id, one));
            result.map(|()| Some(found.collect()))
        })
    }
}
