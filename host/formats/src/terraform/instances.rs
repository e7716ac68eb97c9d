//! The instances that a plan has of each resource and each module.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_core::plan::{Change, ChangeId, Group, Plan};
use foldhash::{HashMap, HashSet};

use super::address::{block_and_key, modules, scopes, split};

/// Every module instance that holds one of the changes, and the root.
pub fn all_scopes<'a>(changes: impl Iterator<Item = &'a Change>) -> HashSet<&'a str> {
    let (mut found, mut last) = (HashSet::from_iter([""]), "");
    for Change { address, .. } in changes {
        // A plan lists a module's resources together, so most need no parsing.
        if address.strip_prefix(last).is_none_or(|rest| rest.starts_with("module.")) {
            found.extend(scopes(address));
            last = split(address).0;
        }
    }
    found
}

pub struct Instances {
    /// The blocks with `count` or `for_each`, by scope and block: `module.app["a"].aws_instance.web`.
    of_block: HashMap<String, Arc<[ChangeId]>>,
    /// The keys of each module call, by the calling scope and the call: `module.app["a"].module.db`.
    of_call: HashMap<String, BTreeSet<String>>,
}

impl Instances {
    pub fn new(plan: &Plan) -> Self {
        let mut keyed: HashMap<&str, Vec<ChangeId>> = HashMap::default();
        for id in plan.ids().filter(|&id| plan[id].address.ends_with(']') && plan[id].metadata.deposed.is_none()) {
            keyed.entry(block_and_key(&plan[id].address).0).or_default().push(id);
        }
        // A block that has just been given a `for_each` still has its former instance.
        let whole = |(block, mut ids): (&str, Vec<ChangeId>)| {
            ids.extend(current(plan, block));
            (block.to_owned(), ids.into())
        };
        let mut of_call: HashMap<String, BTreeSet<String>> = HashMap::default();
        for scope in all_scopes(plan.changes()) {
            if let Some(module) = modules(scope).last() {
                let call = &scope[..module.end - module.key.len()];
                of_call.entry(call.to_owned()).or_default().insert(module.key.to_owned());
            }
        }
        Self { of_block: keyed.into_iter().map(whole).collect(), of_call }
    }

    /// The instances that a reference to a block names in a scope. A missing key means all.
    pub fn named(&self, plan: &Plan, scope: &str, block: &str) -> Option<Group> {
        let address = [scope, block].concat();
        if block.ends_with(']') {
            return plan.at(&address).map(Group::One);
        }
        self.of_block.get(&address).cloned().map(Group::Many).or_else(|| current(plan, &address).map(Group::One))
    }

    /// The scopes that a call in a scope makes. A missing key means all.
    pub fn called(&self, scope: &str, name: &str, key: &str) -> Vec<String> {
        let call = format!("{scope}module.{name}");
        match self.of_call.get(&call).filter(|_| key.is_empty()) {
            Some(keys) => keys.iter().map(|key| format!("{call}{key}.")).collect(),
            None => vec![format!("{call}{key}.")],
        }
    }
}

fn current(plan: &Plan, address: &str) -> Option<ChangeId> {
    plan.at(address).filter(|&id| plan[id].metadata.deposed.is_none())
}
