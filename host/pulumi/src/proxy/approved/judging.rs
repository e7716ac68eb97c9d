//! Judges whatever a real run does that the preview did not show.
//!
//! That is routine: generated names differ from the preview's, tokens rotate, and some children first appear now.

use std::sync::Arc;

use diffwarden_config::Policy;
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::Path;
use diffwarden_core::plan::Action;
use diffwarden_formats::pulumi as preview;
use diffwarden_formats::pulumi::step::{State, Step, lineage_and_name};
use diffwarden_judge::Scope;
use diffwarden_judge::deferred::WITHHELD;
use diffwarden_judge::report::skip_flag;
use diffwarden_run::notes;
use diffwarden_run::steering::{
    ObjectDecisions, ObjectKey, ends_in_a_name, is_provisional, needs_lookup, ride_along_paths,
};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::sync::lock;

use super::{ApprovedPreview, call_keys};
use crate::proxy::edits::check_secret;

/// What the policies make of a change that was not approved in that form.
#[derive(Default)]
pub struct JudgedStep {
    pub decided: ObjectDecisions,
    /// The verdict rests on a prediction of what steering will do.
    pub is_steered: bool,
    pub veto: Option<Failure>,
    /// The paths whose newest value a delete is to be sent.
    pub ride_along: Vec<Path>,
}

impl ApprovedPreview {
    /// Adds a step that the preview did not show in this form, unless a policy objects that looks at the others too.
    pub fn add_late_step(&self, step: Step, retains: impl Fn(&ObjectKey) -> Vec<Decision>) -> Result<()> {
        let mut late = lock(&self.late);
        if let Some(whole) = &self.whole {
            let mut later = late.clone();
            later.insert(step.urn.clone(), step.clone());
            let newest = |previewed: &Step| {
                let is_current = previewed.op != "refresh" && previewed.new_state.is_some();
                later.get(&previewed.urn).filter(|_| is_current).unwrap_or(previewed).clone()
            };
            // The preview may have had the object going, for want of the value from which the program declares it.
            let is_superseded = |previewed: &&Step| previewed.op == "delete" && later.contains_key(&previewed.urn);
            let added = later.values().filter(|step| self.previewed_state(&step.urn).is_none()).cloned();
            let steps = whole.iter().filter(|step| !is_superseded(step)).map(newest).chain(added);
            let mut plan = preview::plan(steps.collect(), true, false)?;
            plan.metadata = self.plan.metadata.clone();
            let retains = plan.ids().map(|id| (id, retains(&ObjectKey::of(&plan[id])))).collect();
            let (id, is_new) =
                (plan.at(&step.urn), self.previewed_action(&step.urn).map(Action::name) != Some(&step.op));
            // Mandatory Rego has been asked about new values already, and each run of OPA takes long.
            let takes_part = |policy: &Policy| policy.looks_at_others() && (is_new || policy.rego().is_none());
            let judgement = self.judge.judge_among_others(Arc::new(plan), &retains, id, takes_part);
            let mut decisions =
                judgement.iter().flat_map(|one| one.changes.values()).flat_map(|judged| &judged.outcome.decisions);
            let veto =
                decisions.find(|one| one.kind == Kind::Veto && !one.in_doubt).map(|veto| self.vetoed(veto, &step));
            let error = judgement.iter().find_map(|one| one.errors.first());
            error.map(|error| self.failed(error, &step)).or(veto).map_or(Ok(()), Err)?;
        }
        if let Some(id) = self.plan.at(&step.urn).filter(|_| step.op == "replace") {
            call_keys(&self.plan[id], Action::Delete).into_iter().for_each(|call| self.admission.approve(call));
        }
        late.insert(step.urn.clone(), step);
        Ok(())
    }

    /// A policy's own words, unless they may quote a secret that nothing marks as one.
    fn safe_to_show<'a>(&self, words: &'a str, step: &Step) -> &'a str {
        if self.may_have_unmarked_secret(step) { WITHHELD } else { words }
    }

    fn may_have_unmarked_secret(&self, step: &Step) -> bool {
        step.new_state.as_ref().is_some_and(|new| self.secrecy.may_be_unmarked(&step.urn, &new.inputs))
    }

    /// Why it is too late for an edit that the preview did not have.
    pub fn objection(&self, edit: &Decision, step: &Step) -> Option<&'static str> {
        let is_old_object_there =
            step.op != "create" && self.plan.at(&step.urn).is_some_and(|id| !self.plan[id].deletes_first());
        if is_old_object_there && edit.kind.edits() && edit.path.as_ref().is_some_and(ends_in_a_name) {
            return Some("it is decided only during the run, too late to see whether another object needs that name");
        }
        let settings = self.judge.policy_set.named(&edit.policy).map(|policy| &policy.config.settings);
        let public = settings.into_iter().chain(step.old_state.as_ref().map(|old| &old.outputs));
        let is_public = |text: &str| {
            public.clone().any(|all| all.any(&mut |part| part.as_str().is_some_and(|one| one.contains(text))))
        };
        let has_new_text = edit.value.as_ref()?.any(&mut |part| part.as_str().is_some_and(|text| !is_public(text)));
        (has_new_text && self.may_have_unmarked_secret(step))
            .then_some("its value may come from a secret that nothing marks")
    }

    fn failed(&self, error: &Failure, step: &Step) -> Failure {
        Failure { cause: self.safe_to_show(&error.cause, step).to_owned(), ..error.clone() }
    }

    fn vetoed(&self, veto: &Decision, step: &Step) -> Failure {
        Failure::new(
            format!("vetoed by {}: {}", veto.policy, self.safe_to_show(&veto.reason, step)),
            skip_flag(&veto.policy, Some(&step.urn), veto.skip_rule)
                .map_or_else(|| "The policy is mandatory.".to_owned(), |flag| format!("To go without it, pass {flag}")),
        )
    }

    /// Judges a step. If it could be the child of several components, it is vetoed when it would be under any of
    /// them, and steered only as it would be under all.
    ///
    /// With the decisions that are `in_force`, the step is what the provider will really do, and only guards have a say.
    pub fn judge(&self, step: Step, in_force: Option<&ObjectDecisions>) -> Result<JudgedStep> {
        let Some(state) = step.new_state.as_ref().filter(|state| state.parent.is_none()) else {
            return self.judge_placed(step, in_force);
        };
        let under = |parent: &str| Step {
            new_state: Some(State { parent: Some(parent.to_owned()), ..state.clone() }),
            ..step.clone()
        };
        let judged_steps =
            self.possible_parents(&step.urn).into_iter().map(|parent| self.judge_placed(under(parent), in_force));
        let agreed = judged_steps.collect::<Result<Vec<_>>>()?.into_iter().reduce(|one, other| JudgedStep {
            decided: if one.decided.decisions == other.decided.decisions {
                one.decided
            } else {
                ObjectDecisions::default()
            },
            is_steered: one.is_steered || other.is_steered,
            veto: one.veto.or(other.veto),
            ride_along: one.ride_along,
        });
        agreed.map_or_else(|| self.judge_placed(step, in_force), Ok)
    }

    /// No call says whose child a resource is. Its URN has its ancestors' types, and by custom starts with their name.
    fn possible_parents(&self, urn: &str) -> Vec<&str> {
        let Some((lineage, name)) = lineage_and_name(urn) else { return Vec::new() };
        let mut ancestors = lineage.rmatch_indices('$').map(|(end, _)| &lineage[..end]);
        let Some(nearest) = ancestors.find_map(|lineage| self.entries.get(lineage)) else { return Vec::new() };
        let named = (1..=name.len()).rev().find_map(|length| nearest.get(name.get(..length)?));
        let parents = named.map_or_else(|| nearest.values().collect(), |one| vec![one]);
        parents.into_iter().map(|&at| self.plan[at].address.as_str()).collect()
    }

    /// Judges a step in the place of what the preview showed for its resource.
    fn judge_placed(&self, step: Step, in_force: Option<&ObjectDecisions>) -> Result<JudgedStep> {
        let urn = step.urn.clone();
        let mut plan = preview::with_step(&self.plan, step.clone())?;
        let id = plan.at(&urn);
        id.into_iter().for_each(|id| notes::add_to_change(&mut plan, id, |_| self.notes.get(&urn)));
        let retains = in_force.map(|decided| id.map(|id| (id, decided.retains())).into_iter().collect());
        let judgement = self.judge.judge_some(Arc::new(plan), Scope { only: id, retains: retains.as_ref() });
        if let Some(error) = judgement.errors.first() {
            return Err(self.failed(error, &step));
        }
        let plan = &judgement.plan;
        let Some((&id, judged)) = id.and_then(|id| judgement.changes.get_key_value(&id)) else {
            return Ok(JudgedStep::default());
        };
        let outcome = &judged.outcome;
        let mut decided = ObjectDecisions::of(outcome);
        let is_steered = !decided.decisions.is_empty();
        decided.decisions.retain(|decision| {
            let is_enforceable = check_secret(decision, plan, id).is_ok() && !is_provisional(decision, plan);
            is_enforceable || !self.judge.policy_set.only_tidies(decision)
        });
        decided.decisions.iter().try_for_each(|decision| check_secret(decision, plan, id))?;
        // A deferred guard that still cannot tell may be waiting for the late values of other resources.
        let is_deferred = |decision: &Decision| decision.in_doubt && self.admission.guards.has(id, &decision.policy);
        let veto = outcome.decisions.iter().find(|veto| veto.kind == Kind::Veto && !is_deferred(veto));
        let mut veto = veto.map(|veto| self.vetoed(veto, &step));
        if veto.is_none() && step.new_state.is_some() && (in_force.is_some() || !is_steered) {
            let is_settled = |policy: &str| !outcome.decisions.iter().any(|one| *one.policy == *policy && one.in_doubt);
            let (admission, after) = (&self.admission, &outcome.view.after);
            let admitted =
                admission.names.admit(&[id], after).and_then(|()| admission.guards.admit(&[id], after, is_settled));
            veto = admitted.err().map(|why| Failure::new(why, "What was applied before it stays."));
        }
        let guess = decided.decisions.iter().find(|set| is_provisional(set, plan)).map(|set| needs_lookup(&urn, set));
        let ride_along = ride_along_paths(&[], &outcome.inactive);
        Ok(JudgedStep { decided, is_steered, veto: veto.or(guess), ride_along })
    }
}
