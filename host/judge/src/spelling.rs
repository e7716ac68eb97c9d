//! Finds what a rule names and may have misspelt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use diffwarden_config::{Addresses, Policy, PolicySet};
use diffwarden_core::plan::{Action, Plan};
use diffwarden_core::suggest;
use diffwarden_core::type_name::TypeName;

use crate::field_check::missing_fields;
use crate::instances::Instances;
use crate::path_check::{missing_paths, of_its_types_and_addresses};

/// Each is compared with every change, so a long list would make the cost quadratic.
const MOST_ADDRESSES: usize = 20;

/// Warns where a repository's own rule misses a change by a slip in its type or address.
///
/// A rule of an org or a pack is written for many stacks, and has its test cases.
pub(crate) fn near_misses(policy_set: &PolicySet, plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_own = |policy: &&Policy| policy.declaration.rule && !policy.name().contains('/');
    for policy in policy_set.policies.iter().filter(is_own) {
        let changing =
            || plan.ids().filter(|&id| plan[id].action != Action::NoOp && policy.wants_action(plan[id].action));
        let mut warn = |name: &str, meant: Option<&str>| {
            let warning = |meant| format!("{}: the plan has no `{name}`. Did you mean `{meant}`?", policy.name());
            warnings.extend(meant.map(warning));
        };
        for name in policy.selector.exact_types.iter().flatten() {
            let others: BTreeSet<&str> = changing().map(|id| plan[id].type_name.as_str()).collect();
            let meant =
                others.into_iter().find(|other| is_a_slip(name, other) && !policy.wants_type(&TypeName::new(other)));
            warn(name, meant.filter(|_| !plan.ids().any(|id| plan[id].type_name.matches(name))));
        }
        for name in policy.selector.exact_addresses.iter().filter(|name| plan.at(name).is_none()).take(MOST_ADDRESSES) {
            let missed = changing().filter(|&id| !policy.selector.accepts_address(plan, id));
            let meant = missed.map(|id| plan[id].address.as_str()).find(|other| is_a_slip(name, other));
            let named = Addresses::new(std::slice::from_ref(name));
            warn(name, meant.filter(|_| !plan.ids().any(|id| named.cover(plan, id))));
        }
    }
    warnings
}

/// Names that differ only in their numbers are those of neighbours.
fn is_a_slip(one: &str, other: &str) -> bool {
    let letters = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "");
    suggest::is_a_typo(one, other) && letters(one) != letters(other)
}

/// Of one rule, over the plans of its test cases so far.
#[derive(Default)]
pub struct Misspellings {
    /// Whether a plan had each of its types.
    types: BTreeMap<String, bool>,
    other_types: BTreeSet<String>,
    /// The warning of each path and field that is missing in every plan in which it selects anything.
    places: Option<BTreeMap<String, String>>,
}

impl Misspellings {
    pub fn add(&mut self, policy: &Policy, plan: &Arc<Plan>) {
        for name in policy.selector.exact_types.iter().flatten() {
            *self.types.entry(name.clone()).or_default() |= plan.ids().any(|id| plan[id].type_name.matches(name));
        }
        let others = plan.ids().map(|id| &plan[id].type_name).filter(|name| !policy.wants_type(name));
        self.other_types.extend(others.map(|name| name.as_str().to_owned()));
        let selected = of_its_types_and_addresses(policy, plan);
        if selected.is_empty() || self.places.as_ref().is_some_and(BTreeMap::is_empty) {
            return;
        }
        let paths = missing_paths(policy, plan, &selected).map(|(path, warning)| (path.to_string(), warning));
        let mut missing: BTreeMap<String, String> = paths.collect();
        if let Some(condition) = &policy.condition {
            let fields = missing_fields(&mut Instances::default(), policy.name(), condition, plan, selected);
            for field in fields.unwrap_or_default() {
                // What was meant is a guess, which differs from plan to plan.
                missing.insert(field.cause.split(". ").take(1).collect(), field.failure.to_string());
            }
        }
        self.places.get_or_insert_with(|| missing.clone()).retain(|place, _| missing.contains_key(place));
    }

    pub fn warnings<'a>(&'a self, rule: &'a str) -> impl Iterator<Item = String> {
        // A rule about many types seldom has a case for each.
        let has_a_case = self.types.values().any(|is_there| *is_there);
        let types = self.types.iter().filter(|(_, is_there)| !**is_there).filter_map(move |(name, _)| {
            let near = self.other_types.iter().find(|other| suggest::is_a_typo(name, other));
            let hint = near.map(|near| format!(" Did you mean `{near}`?")).or((!has_a_case).then(String::new))?;
            Some(format!("{rule}: no case has a resource of the type `{name}`.{hint}"))
        });
        types.chain(self.places.iter().flat_map(BTreeMap::values).cloned())
    }
}
