//! A rule matches an old address or type only in the run that moves the object. After that the rule has lost it.

use std::cell::LazyCell;

use diffwarden_config::{Level, Policy, has_shifted};
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::{Action, Answer, ChangeId, Plan};

use super::second_addresses::second_addresses;
use crate::Judgement;
use crate::findings::{Finding, mark_vetoed_as_written, record};

/// Vetoes each move that takes an object out of a mandatory rule, and warns where the rule is not mandatory.
pub(crate) fn report(policies: &[&Policy], judgement: &mut Judgement) {
    let (plan, mut findings) = (judgement.plan.clone(), Vec::new());
    let has_moved = |&id: &ChangeId| {
        let (change, metadata) = (&plan[id], &plan[id].metadata);
        (metadata.moved_from.is_some() || metadata.former_ancestors.is_some())
            && metadata.role.is_judged()
            && !matches!(change.action, Action::Delete | Action::Forget)
    };
    let moved: Vec<ChangeId> = plan.ids().filter(has_moved).collect();
    let has_imports = plan.ids().any(|id| plan[id].metadata.imported);
    let shared = LazyCell::new(|| second_addresses(&plan));
    for policy in policies.iter().filter(|policy| !policy.may_decide(Kind::Move)) {
        let is_mandatory = policy.level == Level::Mandatory;
        let may_be_missed = policy.minds_moves() && (is_mandatory || has_imports);
        for &(own, other) in may_be_missed
            .then(|| shared.iter())
            .into_iter()
            .flatten()
            .filter(|&&(own, other)| covers(policy, &plan, own) && !covers(policy, &plan, other))
        {
            let (other, deed) =
                (&plan[other].address, if plan[other].metadata.imported { "imports" } else { "destroys" });
            let reason =
                format!("{other} {deed} the same object, and the rule does not cover that address. Have it cover both");
            findings.push(Finding::new(policy, &plan, own, policy.config.decision(kind_of(policy), None, reason)));
        }
        for &id in &moved {
            let mut decisions = judgement.changes.get(&id).into_iter().flat_map(|judged| &judged.outcome.decisions);
            let is_vetoed = decisions.any(|one| one.kind == Kind::Veto && *one.policy == *policy.name());
            let decision = objection(policy, &plan, id).filter(|_| !is_vetoed);
            findings.extend(decision.map(|decision| Finding::new(policy, &plan, id, decision)));
        }
    }
    mark_vetoed_as_written(Some(&findings), judgement);
    record(findings, judgement);
}

/// Whether a rule applies to a change's type and address, whatever its values are.
pub(crate) fn covers(policy: &Policy, plan: &Plan, id: ChangeId) -> bool {
    policy.wants_type(&plan[id].type_name)
        && policy.selector.accepts_address(plan, id)
        && policy.exemption(plan, id).is_none()
}

fn kind_of(policy: &Policy) -> Kind {
    if policy.level == Level::Mandatory { Kind::Veto } else { Kind::Warn }
}

fn objection(policy: &Policy, plan: &Plan, id: ChangeId) -> Option<Decision> {
    let (selector, change) = (&policy.selector, &plan[id]);
    let was_selected = policy.wants_either_type(change) && selector.accepts_address(plan, id);
    let kind = kind_of(policy);
    let out_of = |key| format!("this move takes it out of the rule's `{key}` for good. Add the new one to them first");
    let into = |remedy| format!("this move takes it to an address that the rule skips or is waived for. {remedy}");
    let (kind, reason) = match () {
        () if !was_selected => return None,
        () if !selector.accepts_type(&change.type_name) => (kind, out_of("types")),
        () if selector.is_left_by(plan, id) && has_shifted(change) => {
            let remedy = "Waive the rule for its old and its new key, apply, and then give the rule the new key";
            (kind, format!("this shift takes it out of the rule's `addresses`. {remedy}"))
        }
        () if selector.is_left_by(plan, id) => (kind, out_of("addresses")),
        // The waiver is most likely for the object that had this key, and that is now destroyed.
        () if !policy.exemption_entered(plan, id)?.is_standing && has_shifted(change) => {
            (Kind::Warn, into("Remove the waiver once this is applied"))
        }
        () => (kind, into("Choose another address, or waive the old one too")),
    };
    (selector.accepts_values(plan, id, plan.view(id)) != Answer::No).then(|| policy.config.decision(kind, None, reason))
}
