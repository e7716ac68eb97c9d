//! What the user approved: the last preview, and the calls that it allows.

mod judging;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use diffwarden_config::Policy;
use diffwarden_core::plan::{Action, Change, ChangeId, Plan, Role, reachable};
use diffwarden_core::value::{Value, with_secrecy_of};
use diffwarden_formats::pulumi::properties::object;
use diffwarden_formats::pulumi::step::{State, Step, lineage_and_name};
use diffwarden_judge::Judge;
use diffwarden_run::steering::admission::{Admission, CallKey};
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

use super::edits::OldState;
use super::noting::Notes;
use super::secrecy::Secrecy;
pub use judging::JudgedStep;

pub struct ApprovedPreview {
    pub judge: Arc<Judge>,
    /// The last preview, as the steps of each URN and as a plan.
    steps: HashMap<String, Vec<Step>>,
    pub plan: Arc<Plan>,
    notes: Arc<Notes>,
    secrecy: Arc<Secrecy>,
    pub admission: Admission,
    /// In a run that deletes some object first: those with an unknown input, and all that depend on them.
    unsettled: HashSet<ChangeId>,
    /// All of its steps in their order, if a policy looks at several.
    whole: Option<Vec<Step>>,
    /// The steps that the preview could not show and the guards have let through, by URN.
    late: Mutex<BTreeMap<String, Step>>,
    /// By URN, a former one too, and id.
    objects: HashMap<(String, String), ChangeId>,
    /// By lineage, and then by name.
    entries: HashMap<String, BTreeMap<String, ChangeId>>,
}

impl ApprovedPreview {
    /// The steps come as the engine showed them, and with the secrets that the policies saw.
    pub fn new(
        judge: Arc<Judge>,
        (all_steps, judged_steps): (Vec<Step>, Vec<Step>),
        plan: Arc<Plan>,
        admission: Admission,
        notes: Arc<Notes>,
        secrecy: Arc<Secrecy>,
    ) -> Self {
        let whole = judge.policy_set.policies.iter().any(Policy::looks_at_others).then_some(judged_steps);
        let deletes_any_first = plan.ids().any(|id| plan[id].deletes_first());
        let has_unknowns =
            |step: &&Step| step.new_state.as_ref().is_some_and(|new| object(&new.inputs).holds_unknown());
        let with_unknowns = all_steps.iter().filter(|_| deletes_any_first).filter(has_unknowns);
        let unsettled = reachable(with_unknowns.filter_map(|step| plan.at(&step.urn)), |id| plan.dependents(id));
        let mut steps = HashMap::<_, Vec<_>>::default();
        for step in all_steps
            .into_iter()
            .filter(|step| step.op != "refresh" && !step.old_state.as_ref().is_some_and(|old| old.delete))
        {
            steps.entry(step.urn.clone()).or_default().push(step);
        }
        let (mut objects, mut entries) = (HashMap::default(), HashMap::<_, BTreeMap<_, _>>::default());
        for (at, change) in plan.ids().map(|at| (at, &plan[at])) {
            for CallKey(urn, _, id) in call_keys(change, Action::Delete) {
                id.into_iter().for_each(|id| _ = objects.entry((urn.clone(), id)).or_insert(at));
            }
            if let Some((lineage, name)) = lineage_and_name(&change.address) {
                entries.entry(lineage.to_owned()).or_default().insert(name.to_owned(), at);
            }
        }
        plan.ids().for_each(|id| admission.approve_change(&plan[id], |action| call_keys(&plan[id], action)));
        Self {
            judge,
            steps,
            plan,
            notes,
            secrecy,
            admission,
            unsettled,
            whole,
            late: Mutex::default(),
            objects,
            entries,
        }
    }

    /// Approves a create or an update that the preview did not show, and that has now been judged.
    pub fn approve(&self, urn: &str, action: Action) {
        self.admission.approve(CallKey(urn.to_owned(), action, None));
    }

    fn previewed(&self, urn: &str) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.get(urn).into_iter().flatten()
    }

    pub fn previewed_state(&self, urn: &str) -> Option<&State> {
        self.previewed(urn).rev().find_map(|step| step.new_state.as_ref())
    }

    fn previewed_inputs(&self, urn: &str) -> Option<Value> {
        Some(object(&self.previewed_state(urn)?.inputs))
    }

    /// The id of the object that the state has at a URN.
    pub fn old_id(&self, urn: &str) -> Option<&str> {
        self.previewed(urn).find_map(Step::old_id)
    }

    pub fn had_no_inputs(&self, urn: &str) -> bool {
        self.previewed(urn).filter_map(|step| step.old_state.as_ref()).all(|old| old.inputs.is_empty())
    }

    /// The replacement of an object that the preview showed going, by one with these inputs.
    pub fn replacement(&self, urn: &str, inputs: &Value) -> Step {
        let old_state = self.previewed(urn).find_map(|step| step.old_state.clone());
        Step {
            old_state,
            replace_reasons: Some(vec!["id".to_owned()]),
            ..self.step("replace", urn, None, Some(inputs))
        }
    }

    /// Whether the preview showed this action with these inputs.
    pub fn has_shown(&self, urn: &str, action: Action, inputs: &Value) -> bool {
        // A policy that sees secrets has not seen what they are in this run.
        // Nor has any policy seen an unknown that the preview withheld as a secret.
        let was_unknown = || self.plan.at(urn).is_some_and(|id| self.plan.view(id).after.holds_unknown());
        let is_seen = |shown: &Value| !shown.holds_secret() || !(self.judge.policy_set.sees_secrets() || was_unknown());
        self.previewed_action(urn) == Some(action)
            && self.previewed_inputs(urn).is_some_and(|shown| is_seen(&shown) && fits(&shown, &object(inputs)))
    }

    pub fn previewed_action(&self, urn: &str) -> Option<Action> {
        self.plan.at(urn).map(|id| self.plan[id].action)
    }

    fn change_of(&self, urn: &str, id: &str) -> Option<ChangeId> {
        let current = self.plan.at(urn).filter(|&at| self.plan[at].metadata.id.as_deref() == Some(id));
        current.or_else(|| self.objects.get(&(urn.to_owned(), id.to_owned())).copied())
    }

    /// The change in which the user saw this object go, or saw that it might and the guards have since let it.
    pub fn being_deleted(&self, urn: &str, id: &str) -> Option<ChangeId> {
        self.change_of(urn, id).filter(|&at| {
            let change = &self.plan[at];
            matches!(change.action, Action::Replace | Action::Delete | Action::Forget)
                || lock(&self.late).get(&change.address).is_some_and(|step| step.op == "replace")
        })
    }

    /// Whether the preview could not say if the object is replaced, and the real run may find that it is.
    ///
    /// With credentials that are new in every run, no preview can ask its provider. An update to an unknown value
    /// counts too where another object is deleted first, since stopping the run could leave that one deleted.
    pub fn is_uncompared(&self, urn: &str, id: &str) -> bool {
        self.change_of(urn, id).is_some_and(|at| {
            let change = &self.plan[at];
            matches!(change.action, Action::NoOp | Action::Update)
                && change.metadata.role == Role::Managed
                && (change.metadata.uncertain.is_some() || self.unsettled.contains(&at))
        })
    }

    /// A step of the real run. Some providers get their secrets as plain text, so the preview says which they are.
    pub fn step(&self, op: &str, urn: &str, old: Option<(&str, &OldState)>, inputs: Option<&Value>) -> Step {
        let previewed = self.previewed(urn).next_back().cloned().unwrap_or_default();
        let (old_state, edges) =
            (previewed.old_state.clone().unwrap_or_default(), previewed.state().cloned().unwrap_or_default());
        let secrecy =
            [object(&old_state.inputs), object(&old_state.outputs), self.previewed_inputs(urn).unwrap_or_default()];
        let concealed =
            |properties: &Value| secrecy.iter().fold(object(properties), |value, other| with_secrecy_of(&value, other));
        let old = old.map(|(id, old)| State {
            id: Some(id.to_owned()),
            inputs: concealed(&old.inputs),
            outputs: concealed(&old.outputs),
            ..old_state
        });
        let new = inputs.map(|inputs| State { inputs: concealed(inputs), ..edges });
        Step { op: op.to_owned(), urn: urn.to_owned(), old_state: old, new_state: new, ..Step::default() }
    }
}

/// The calls with which the engine may take one action of a change. A delete may come under the object's former URN.
fn call_keys(change: &Change, action: Action) -> Vec<CallKey> {
    if action != Action::Delete {
        return vec![CallKey(change.address.clone(), action, None)];
    }
    let urns = [&change.address].into_iter().chain(&change.metadata.moved_from);
    urns.map(|urn| CallKey(urn.clone(), action, change.metadata.id.clone())).collect()
}

/// A withheld secret matches anything. An unknown does not: no policy has seen the value that it turned into.
fn fits(shown: &Value, real: &Value) -> bool {
    match (shown, real) {
        (Value::Secret(_), _) => true,
        (Value::Map(shown), Value::Map(real)) => {
            shown.zip(real).all(|(_, shown, real)| shown.zip(real).is_some_and(|(shown, real)| fits(shown, real)))
        }
        (Value::List(shown), Value::List(real)) => {
            shown.len() == real.len() && shown.iter().zip(real.iter()).all(|(shown, real)| fits(shown, real))
        }
        _ => shown == real,
    }
}
