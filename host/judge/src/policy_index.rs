//! Which policies are asked about which changes. The host filters, so that no policy runs in vain.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_config::Policy;
use diffwarden_core::plan::{Action, Answer, ChangeId, Plan, Role};
use diffwarden_core::steer::View;
use diffwarden_support::failure::Result;
use foldhash::HashMap;

pub struct PolicyIndex<'a> {
    plan: &'a Plan,
    /// The policies that want each type. The first list is empty, for what is not judged.
    lists: Vec<Vec<&'a Policy>>,
    /// The number of each change's list, from the first change that is judged.
    numbers: Vec<usize>,
    first: ChangeId,
    /// Everything that changes, and whatever else a policy wants to see.
    pub subjects: Vec<ChangeId>,
}

impl<'a> PolicyIndex<'a> {
    /// Compiles the components that this plan needs, or the one change of it, and no others.
    pub fn new(policies: &[&'a Policy], plan: &'a Plan, only: Option<ChangeId>) -> Result<Self> {
        let ids = only.map_or(plan.ids(), |id| id..id + 1);
        let mut policy_index =
            Self { plan, lists: vec![Vec::new()], numbers: Vec::new(), first: ids.start, subjects: Vec::new() };
        let mut by_type: HashMap<(&str, Option<&str>), usize> = HashMap::default();
        let mut needed = BTreeSet::new();
        for (id, change) in ids.map(|id| (id, &plan[id])) {
            let wants = |policy: &&Policy| policy.wants_either_type(change);
            let add_list = || {
                policy_index.lists.push(policies.iter().copied().filter(wants).collect());
                policy_index.lists.len() - 1
            };
            let types = (change.type_name.as_str(), change.metadata.former_type.as_ref().map(|former| former.as_str()));
            let number = match change.metadata.role.is_judged() {
                true => *by_type.entry(types).or_insert_with(add_list),
                false => 0,
            };
            policy_index.numbers.push(number);
            if change.action != Action::NoOp
                || only.is_some()
                || policy_index.lists[number].iter().any(|policy| policy.wants_action(Action::NoOp))
            {
                policy_index.subjects.push(id);
                needed.insert(number);
            }
        }
        needed.into_iter().flat_map(|number| &policy_index.lists[number]).try_for_each(|policy| policy.prepare())?;
        Ok(policy_index)
    }

    /// Each with its selector's answer, which is yes or "cannot tell".
    pub fn policies(&self, id: ChangeId, view: &Arc<View>) -> impl Iterator<Item = (&'a Policy, Answer)> {
        // An action that is no longer triggered is no object to hold to a rule.
        let is_gone = self.plan[id].metadata.role == Role::Action && view.action == Action::NoOp;
        let wanting = self.lists[if is_gone { 0 } else { self.numbers[id - self.first] }].iter().copied();
        wanting
            .filter(move |policy| policy.wants_action(view.action) && policy.selector.accepts_address(self.plan, id))
            .map(move |policy| (policy, policy.selector.accepts_values(self.plan, id, view)))
            .filter(|(_, answer)| *answer != Answer::No)
    }
}
