//! Finds the steering that could stop a run between the delete of an object and the create of its replacement.

use std::sync::Arc;

use diffwarden_core::decision::{self, Decision, Kind};
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi as preview;
use diffwarden_formats::pulumi::properties::UNKNOWN_TEXT;
use diffwarden_formats::pulumi::step::{State, Step, type_and_name};
use diffwarden_judge::deferred::{plain_reason, stranded_on_pulumi};
use diffwarden_judge::{Judge, Judgement};
use diffwarden_run::steering::real_plan::judge_guards;
use diffwarden_run::steering::{name_collision, sides, unenforceable};
use diffwarden_support::failure::{Failure, Result};
use foldhash::{HashMap, HashSet};

use crate::proxy::names;

/// Refuses a decision that could leave its own object without a replacement.
pub fn check(decision: &Decision, step: Option<&Step>, plan: &Plan, id: ChangeId) -> Result<()> {
    if !plan[id].deletes_first() {
        return Ok(());
    }
    let refusal = |why, remedy: &str| {
        let failure = unenforceable(&plan[id].address, decision, why);
        Err(Failure { remedy: format!("Nothing was changed. {remedy}"), ..failure })
    };
    let has_new_provider = plan.provider(id).is_some_and(|provider| plan[provider].action == Action::Replace);
    if !has_new_provider && step.is_some_and(|step| names::blocks_its_replacement(decision, step)) {
        return refusal(names::TAKEN, &names::way_out(&plan[id].address, decision));
    }
    // A dependent of another replacement is deleted before that one, and its provider checks it only afterwards.
    let goes_unchecked = plan[id].metadata.uncertain.is_some() && plan.dependencies(id).iter().any(|&other| other > id);
    if goes_unchecked && decision.kind == Kind::Set && decision.value.as_ref() != sides(decision, plan, id)[0] {
        return refusal(
            "its provider is not configured yet, and could refuse the value only after the old object is deleted",
            "Put the value in the program, or apply it in a run that replaces nothing that the provider depends on.",
        );
    }
    Ok(())
}

/// Fails if a new object is created while an old one that is to go has its name, and would not be without steering.
pub fn check_caused_replacements(steered: &[Step], as_written: &[Step]) -> Result<()> {
    let creating = |step: &&Step| matches!(step.op.as_str(), "create" | "create-replacement");
    let written: HashMap<&str, &Step> = as_written.iter().filter(creating).map(|step| (&*step.urn, step)).collect();
    let being_deleted: Vec<&Step> = steered.iter().filter(|step| step.op == "delete").collect();
    let mut deleted_first = HashSet::default();
    for step in steered {
        let is_gone = |old: &State| (step.op == "delete-replaced" || old.pending_replacement) && !old.retain_on_delete;
        deleted_first.extend(step.old_state.as_ref().is_some_and(is_gone).then(|| step.old_urn()));
        let written = written.get(&*step.urn).copied();
        let inputs = |step: &Step| step.new_state.as_ref().map(|new| new.inputs.clone());
        if !creating(&step)
            || deleted_first.contains(step.old_urn())
            || written.is_some_and(|written| inputs(written) == inputs(step))
        {
            continue;
        }
        let of_its_type =
            |old: &&&Step| type_and_name(&old.urn).map(|one| one.0) == type_and_name(&step.urn).map(|one| one.0);
        let mut predecessors = being_deleted.iter().filter(of_its_type).copied().chain([step]);
        let takes =
            |old: &Step, new: &Step| names::keeps_its_name(&Step { old_state: old.old_state.clone(), ..new.clone() });
        if predecessors.any(|old| takes(old, step) && !written.is_some_and(|written| takes(old, written))) {
            return Err(name_collision(&step.urn));
        }
    }
    Ok(())
}

/// The engine deletes the dependents of a delete-first replacement before the program has declared them. One that it
/// declares inside `apply` is then a delete in the preview, and the real run creates it again. A veto of that create
/// would come too late, so the guards judge it now, as a replacement of which nothing is known.
pub fn veto_undeclared_replacements(
    judge: &Judge,
    judgement: &mut Judgement,
    steps: &[Step],
    steered: &Plan,
) -> Result<()> {
    let declared: HashSet<&str> = steps.iter().filter(|step| step.new_state.is_some()).map(Step::old_urn).collect();
    let replacement = |step: &Step| {
        let old = step.old_state.as_ref().filter(|old| !old.delete && !declared.contains(step.old_urn()))?;
        let inputs = old.inputs.map_children(|_| UNKNOWN_TEXT.into());
        Some(Step { op: "replace".to_owned(), new_state: Some(State { inputs, ..old.clone() }), ..step.clone() })
    };
    let added: Vec<Step> = steps.iter().filter(|step| step.op == "delete-replaced").filter_map(replacement).collect();
    if added.is_empty() {
        return Ok(());
    }
    let mut plan = preview::plan([steps, &added].concat(), true, false)?;
    plan.metadata = steered.metadata.clone();
    let ids: Vec<ChangeId> = added.iter().filter_map(|step| plan.at(&step.urn)).collect();
    ids.iter().for_each(|&id| plan.amend(id, Value::Unknown));
    let retained = judgement.changes.iter().filter_map(|(&id, judged)| {
        let retains = judged.outcome.decisions.iter().filter(|decision| decision.kind == Kind::Retain);
        Some((plan.at(&judgement.plan[id].address)?, retains.cloned().collect()))
    });
    let retains = retained.collect();
    let mut supposed = judge_guards(judge, Arc::new(plan), &retains);
    if let Some(failure) = supposed.errors.pop().filter(|_| judgement.errors.is_empty()) {
        return Err(failure);
    }
    for (id, judged) in ids.into_iter().filter_map(|id| supposed.changes.remove_entry(&id)) {
        let shown = judgement.plan.at(&supposed.plan[id].address).and_then(|id| judgement.changes.get_mut(&id));
        let Some(decisions) = shown.map(|shown| &mut shown.outcome.decisions) else { continue };
        for veto in judged.outcome.decisions.into_iter().filter(|decision| decision.kind == Kind::Veto) {
            if decisions.iter().all(|other| other.identity() != veto.identity()) {
                let why = "the program may declare it again inside `apply`, after it is deleted. Declare it outside, or remove it first";
                decisions.push(Decision { reason: format!("{} ({why})", veto.reason), ..veto });
            }
        }
        decision::sort(decisions);
    }
    Ok(())
}

/// A guard that cannot tell yet is asked again during the run, and its veto stops all of the engine's work.
/// So it vetoes now, if some object may by then be deleted and not yet created again.
pub fn veto_what_would_come_too_late(judgement: &mut Judgement, steered: &Plan) {
    let replaced: Vec<ChangeId> = steered.ids().filter(|&id| steered[id].deletes_first()).collect();
    if replaced.is_empty() {
        return;
    }
    for (&id, judged) in &mut judgement.changes {
        let decisions = &mut judged.outcome.decisions;
        let is_deferred = decisions.iter().any(|decision| decision.deferred);
        let Some(guarded) = is_deferred.then(|| steered.at(&judgement.plan[id].address)).flatten() else { continue };
        let Some(stranded) = stranded_on_pulumi(steered, &replaced, guarded) else { continue };
        for guard in decisions.iter_mut().filter(|decision| decision.deferred) {
            (guard.kind, guard.deferred) = (Kind::Veto, false);
            guard.reason = format!(
                "{} (cannot tell in time: a value is not known yet, and by then {} may be deleted and not created again. \
                 Apply what the value comes from first, with --target)",
                plain_reason(guard),
                steered[stranded].address
            );
        }
        decision::sort(decisions);
    }
}

#[test]
fn steering_must_not_give_a_new_object_the_name_of_one_that_goes_later() {
    let steps = |listed: &[(&str, &str, &str)]| -> Vec<Step> {
        let step = |&(op, resource, name): &(&str, &str, &str)| {
            let old = (op != "create").then(|| serde_json::json!({"id": "one", "inputs": {"name": "one"}}));
            let new = op.starts_with("create").then(|| serde_json::json!({"inputs": {"name": name}}));
            let urn = format!("urn:pulumi:s::p::t:index:T::{resource}");
            let step = serde_json::json!({"op": op, "urn": urn, "oldState": old, "newState": new});
            serde_json::from_str(&step.to_string()).unwrap()
        };
        listed.iter().map(step).collect()
    };
    let is_refused =
        |steered: &[_], as_written: &[_]| check_caused_replacements(&steps(steered), &steps(as_written)).is_err();
    let [same, other] = ["one", "two"].map(|name| ("create-replacement", "a", name));
    assert!(is_refused(&[same], &[other]) && is_refused(&[same], &[]));
    assert!(!is_refused(&[same], &[same]) && !is_refused(&[("delete-replaced", "a", ""), same], &[other]));
    assert!(is_refused(&[("create", "b", "one"), ("delete", "a", "")], &[("create", "b", "two"), ("delete", "a", "")]));
}
