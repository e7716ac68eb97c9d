//! Asks the policies about the whole plan, once its steering holds still.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_config::{Level, Policy};
use diffwarden_core::decision::{self, Decision, Inactive, Kind, Status};
use diffwarden_core::plan::{Answer, ChangeId};
use diffwarden_core::policy_call::{Facts, NoFacts, PolicyCall, PolicyConfig, WholePlan};
use diffwarden_core::steer::Steered;
use diffwarden_formats::SteeredJson;
use diffwarden_sandbox::CallError;
use rayon::prelude::*;

use super::batch::{ADVISORY, advisory_failure, endless, failure};
use super::instances::Instances;
use super::path_check::of_its_types_and_addresses;
use super::{JudgeContext, Judgement, MOST_FETCHES, condition, rego};

type Findings = Vec<(ChangeId, Decision)>;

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
        let question = Question { context, policy, steered: &context.steered, is_for_show: false, is_traced };
        let ids = of_its_types_and_addresses(policy, plan);
        let exempt: Vec<ChangeId> = ids.iter().copied().filter(|&id| policy.exemption(plan, id).is_some()).collect();
        // Skipping must get a run past a policy that fails.
        let is_skipped = exempt.len() == ids.len() && policy.exemption(plan, whole).is_some();
        let differs_as_written =
            !context.steered.is_empty() && context.scope.retains.is_none() && policy.level != Level::Advisory;
        let (found, as_written) = rayon::join(
            || if is_skipped { Ok(Findings::new()) } else { question.ask() },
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
        let found = match found {
            Ok(found) => found,
            Err(stop) if policy.level == Level::Advisory => vec![(whole, advisory_failure(policy, &stop))],
            Err(stop) => {
                judgement.errors.push(failure(policy.name(), policy.skip_rule, &stop));
                continue;
            }
        };
        let counts = |id: ChangeId| policy.level != Level::Advisory && policy.exemption(plan, id).is_none();
        let vetoed = |found: &Findings| {
            found.iter().filter(|(id, one)| one.kind == Kind::Veto && counts(*id)).map(|(id, _)| *id).collect()
        };
        let vetoed_as_written: Vec<ChangeId> =
            as_written.map_or_else(|| vetoed(&found), |found| found.map_or(vec![whole], |found| vetoed(&found)));
        vetoed_as_written.into_iter().for_each(|id| judgement.outcome_mut(id).vetoed_as_written = true);
        let set_aside = set_aside(policy, judgement, &found, for_show, &exempt);
        record(policy, found.into_iter().chain(set_aside).collect(), judgement);
    }
}

/// Those of these resources that a policy selects, and that are not exempt from it.
pub fn selected_among(
    context: &JudgeContext<'_>,
    policy: &Policy,
    steered: &Arc<Steered>,
    ids: BTreeSet<ChangeId>,
) -> Result<BTreeSet<ChangeId>, CallError> {
    let (plan, question) = (context.plan, Question { context, policy, steered, is_for_show: false, is_traced: false });
    let is_of_its_type =
        |id: ChangeId| policy.wants_type(&plan[id].type_name) || policy.wanted_former_type(&plan[id]).is_some();
    let is_its = |&id: &ChangeId| is_of_its_type(id) && policy.selector.accepts_address(plan, id);
    let ids: Vec<ChangeId> = ids.into_iter().filter(is_its).collect();
    for _ in 0..=MOST_FETCHES {
        match question.selected(&ids)? {
            Some(selected) => return Ok(selected.into_iter().collect()),
            None => context.judge.facts.fetch_pending(),
        }
    }
    Err(endless())
}

/// What the policy says only when the exempt resources count. A word on the whole plan is put beside one of those.
fn set_aside(
    policy: &Policy,
    judgement: &Judgement,
    found: &Findings,
    for_show: Findings,
    exempt: &[ChangeId],
) -> Findings {
    let (plan, whole) = (&judgement.plan, judgement.plan.whole());
    let place = |(id, decision): (ChangeId, Decision)| match id {
        _ if id == whole && found.iter().any(|(other, one)| *other == whole && one.kind == decision.kind) => None,
        _ if policy.exemption(plan, id).is_some() => Some((id, decision)),
        _ => exempt.first().filter(|_| id == whole).map(|&first| (first, decision)),
    };
    for_show.into_iter().filter_map(place).collect()
}

fn record(policy: &Policy, mut found: Findings, judgement: &mut Judgement) {
    found.sort_by(|(a, one), (b, other)| (a, one.kind, &one.reason).cmp(&(b, other.kind, &other.reason)));
    found.dedup();
    for of_one in found.chunk_by(|(a, _), (b, _)| a == b) {
        let exemption =
            policy.exemption(&judgement.plan, of_one[0].0).map(|exemption| (exemption.status, exemption.why.as_str()));
        let aside = exemption.or((policy.level == Level::Advisory).then_some((Status::Advisory, ADVISORY)));
        let outcome = judgement.outcome_mut(of_one[0].0);
        for decision in of_one.iter().map(|(_, decision)| policy.stamp(decision.clone())) {
            match aside {
                Some((status, why)) => outcome.inactive.push(Inactive { decision, status, why: why.to_owned() }),
                None => outcome.decisions.push(decision),
            }
        }
        decision::sort(&mut outcome.decisions);
    }
}

impl Question<'_> {
    fn call(self, id: ChangeId, config: &Arc<PolicyConfig>) -> PolicyCall {
        let (plan, facts) = (self.context.plan, &self.context.judge.facts);
        let facts: Arc<dyn Facts> = if self.is_for_show { Arc::new(NoFacts) } else { facts.clone() };
        let view = self.steered.get(id).unwrap_or_else(|| plan.view(id)).clone();
        PolicyCall::new(plan.clone(), id, view, config.clone(), facts).among(self.steered.clone())
    }

    /// A resource of which the selector cannot tell is selected. None if a fact is pending.
    fn selected(self, candidates: &[ChangeId]) -> Result<Option<Vec<ChangeId>>, CallError> {
        let (policy, plan) = (self.policy, self.context.plan);
        let (mut instances, mut selected, mut is_pending) = (Instances::default(), Vec::new(), false);
        for &id in candidates {
            let steered = self.steered.get(id);
            let is_chosen = policy.wants_action(steered.map_or(plan[id].action, |view| view.action))
                && (self.is_for_show || policy.exemption(plan, id).is_none())
                && policy.selector.accepts_values(plan, id, steered.unwrap_or_else(|| plan.view(id))) != Answer::No;
            match policy
                .condition
                .as_ref()
                .filter(|_| is_chosen)
                .map(|one| condition::ask(&mut instances, one, self.call(id, &one.config)))
            {
                None => selected.extend(is_chosen.then_some(id)),
                Some((call_result, _)) if call_result.pending => is_pending = true,
                Some((_, answer)) => {
                    selected.extend((!matches!(answer?, diffwarden_sandbox::Answer::No)).then_some(id))
                }
            }
        }
        Ok((!is_pending).then_some(selected))
    }

    fn ask(self) -> Result<Findings, CallError> {
        let (policy, whole) = (self.policy, self.context.plan.whole());
        let candidates = of_its_types_and_addresses(policy, self.context.plan);
        for _ in 0..=MOST_FETCHES {
            if let Some(selected) = self.selected(&candidates)? {
                let (plan, steered) = (self.context.plan.clone(), self.steered.clone());
                let json = Box::new(move |keys: &[String], reveals| {
                    SteeredJson { plan: &plan, steered: &steered, keys, reveals }.write()
                });
                let policy_call =
                    self.call(whole, &policy.config).about_whole(WholePlan { selected, json }).traced(self.is_traced);
                let (call_result, result) = Instances::default().ask(policy, policy_call);
                if !call_result.pending {
                    if self.is_traced {
                        self.context.transcripts.add_call(whole, policy, &call_result, result.as_ref().err());
                    }
                    let on_whole = call_result.decisions.into_iter().map(|decision| (whole, decision));
                    return result.map(|()| on_whole.chain(call_result.on_entries).collect());
                }
            }
            self.context.judge.facts.fetch_pending();
        }
        Err(endless())
    }
}
