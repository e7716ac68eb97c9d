//! Answers questions about a preview's inputs and edges.

use std::sync::{Arc, OnceLock};

use diffwarden_core::path::Path;
use diffwarden_core::plan::{Answer, ChangeId, Group, Origin, Plan, Role, Sources};
use diffwarden_core::value::{Value, with_secrecy_of};

use super::properties::{existing, object};
use super::step::{State, Step};

pub struct PulumiOrigin {
    /// The id of the first step's change.
    first: ChangeId,
    /// One for each change.
    steps: Vec<Arc<Step>>,
    new_inputs: Vec<OnceLock<Value>>,
}

impl PulumiOrigin {
    pub fn new(first: ChangeId, steps: Vec<Arc<Step>>) -> Self {
        Self { first, new_inputs: vec![OnceLock::new(); steps.len()], steps }
    }

    pub(super) fn step(&self, id: ChangeId) -> &Step {
        &self.steps[id - self.first]
    }
}

impl Origin for PulumiOrigin {
    fn configured(&self, plan: &Plan, id: ChangeId, path: &Path) -> Answer {
        let Some(new) = &self.step(id).new_state else { return Answer::No };
        let defaults = new.inputs.field("__defaults").items();
        if path.attribute().is_some_and(|attribute| defaults.contains(&attribute.into())) {
            return Answer::No;
        }
        match plan.view(id).lookup_in(self.new_inputs[id - self.first].get_or_init(|| object(&new.inputs)), path) {
            None | Some(Value::Null) => Answer::No,
            Some(_) => Answer::Yes,
        }
    }

    fn sources(&self, plan: &Plan, id: ChangeId, path: &Path) -> Sources {
        let recorded =
            self.step(id).state().and_then(|state| state.property_dependencies.as_ref()?.get(path.attribute()?));
        let found: Vec<Option<ChangeId>> = recorded.into_iter().flatten().flatten().map(|urn| plan.at(urn)).collect();
        Sources {
            complete: recorded.is_some() && !found.contains(&None),
            feeds: found.into_iter().flatten().map(|id| (Group::One(id), None)).collect(),
        }
    }

    fn dependencies(&self, plan: &Plan, id: ChangeId) -> Vec<Group> {
        let urns = self.step(id).state().and_then(|state| state.dependencies.as_ref()).into_iter().flatten();
        urns.filter_map(|urn| plan.at(urn)).chain(self.provider(plan, id)).map(Group::One).collect()
    }

    fn parent(&self, plan: &Plan, id: ChangeId) -> Option<ChangeId> {
        plan.at(self.step(id).state()?.parent.as_ref()?)
    }

    fn provider(&self, plan: &Plan, id: ChangeId) -> Option<ChangeId> {
        plan.at(self.step(id).state()?.provider_urn()?)
    }

    fn module(&self, plan: &Plan, id: ChangeId) -> String {
        let is_component = |&id: &ChangeId| plan[id].metadata.role == Role::Component && plan.parent(id).is_some();
        plan.ancestors(id).find(is_component).map(|id| plan[id].address.clone()).unwrap_or_default()
    }

    /// A refresh may write what it finds into the inputs.
    fn last_applied(&self, plan: &Plan, id: ChangeId) -> Option<Value> {
        let Step { old_state, before_refresh, .. } = self.step(id);
        let state = before_refresh.as_deref().or(old_state.as_ref())?;
        Some(with_secrecy_of(&object(&state.inputs), &plan[id].body().before))
    }

    fn before_refresh(&self, _: &Plan, id: ChangeId) -> Option<Value> {
        // After an update that failed, the state may have what was only planned.
        let is_sound = |state: &&State| state.init_errors.as_ref().is_none_or(Vec::is_empty);
        let state = self.step(id).before_refresh.as_deref().filter(is_sound)?;
        Some(existing(&object(&state.inputs), &object(&state.outputs)))
    }
}
