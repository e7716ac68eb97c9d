//! Which policies are asked about which changes. The host filters, so that no policy runs in vain.

use std::sync::Arc;

use diffwarden_core::plan::{Action, ChangeId, Plan, Role};
use diffwarden_core::steer::View;
use foldhash::HashMap;

use crate::config::Policy;
use crate::failure::Result;

pub struct Docket<'a> {
    plan: &'a Plan,
    by_type: HashMap<&'a str, Vec<&'a Policy>>,
}

impl<'a> Docket<'a> {
    /// Compiles the components that this plan needs, and no others.
    pub fn new(policies: &[&'a Policy], plan: &'a Plan) -> Result<Self> {
        let mut docket = Self { plan, by_type: HashMap::default() };
        for type_name in plan.ids().map(|id| &plan[id].type_name) {
            let interested = || policies.iter().copied().filter(|policy| policy.wants_type(type_name)).collect();
            docket.by_type.entry(type_name.as_str()).or_insert_with(interested);
        }
        for id in docket.subjects() {
            docket.candidates(id).iter().try_for_each(|policy| policy.component.prepare())?;
        }
        Ok(docket)
    }

    fn candidates(&self, id: ChangeId) -> &[&'a Policy] {
        let change = &self.plan[id];
        self.by_type
            .get(change.type_name.as_str())
            .filter(|_| change.marks.role == Role::Managed)
            .map_or(&[], Vec::as_slice)
    }

    /// Everything that changes, and whatever else a policy wants to see.
    pub fn subjects(&self) -> Vec<ChangeId> {
        let is_subject = |&id: &ChangeId| {
            self.plan[id].action != Action::NoOp
                || self.candidates(id).iter().any(|policy| policy.wants_action(Action::NoOp))
        };
        self.plan.ids().filter(is_subject).collect()
    }

    pub fn policies(&self, id: ChangeId, view: &Arc<View>) -> impl Iterator<Item = &'a Policy> {
        self.candidates(id).iter().copied().filter(move |policy| {
            policy.wants_action(view.action)
                && policy.selector.accepts_address(self.plan, id)
                && policy.selector.accepts_steered(self.plan.view(id), view)
        })
    }
}
