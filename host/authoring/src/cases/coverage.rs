//! What the cases show of the configured rules: which of them fire, and what they name that no case has.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_config::{Policy, PolicySet};
use diffwarden_core::authority::Authority;
use diffwarden_judge::Judgement;
use diffwarden_judge::spelling::Misspellings;
use diffwarden_support::output::note;
use toml::Table;

/// By the configuration and the rule's name.
#[derive(Default)]
pub struct Coverage(BTreeMap<(String, String), OfRule>);

#[derive(Default)]
struct OfRule {
    has_fired: bool,
    misspellings: Misspellings,
}

impl Coverage {
    /// `overlay` is the case's `config`. The rules of packs count only if the cases are those of a pack.
    pub fn add(&mut self, policy_set: &PolicySet, judgement: &Judgement, overlay: &Table, is_of_a_pack: bool) {
        let outcomes = judgement.changes.values().map(|judged| &judged.outcome);
        let decisions = outcomes
            .flat_map(|outcome| outcome.decisions.iter().chain(outcome.inactive.iter().map(|one| &one.decision)));
        let fired: BTreeSet<&str> = decisions.filter(|one| !one.in_doubt).map(|one| &*one.policy).collect();
        let is_own = |policy: &&Policy| {
            let pack = policy.name().split_once('/').map(|(pack, _)| pack);
            let is_foreign = policy_set.packs.iter().any(|used| Some(used.name.as_str()) == pack);
            (policy.declaration.rule || !policy.is_builtin())
                && policy.authority != Authority::Org
                && if is_foreign { is_of_a_pack } else { !is_from_the_case(policy, overlay) }
        };
        for policy in policy_set.policies.iter().filter(is_own) {
            let key = (policy_set.name_files(), policy.name().to_owned());
            let rule = self.0.entry(key).or_default();
            rule.has_fired |= fired.contains(policy.name());
            rule.misspellings.add(policy, &judgement.plan);
        }
    }

    pub fn unfired(&self) -> BTreeSet<&str> {
        self.0.iter().filter(|(_, rule)| !rule.has_fired).map(|((_, name), _)| name.as_str()).collect()
    }

    pub fn warn_of_misspellings(&self) {
        let warnings = self.0.iter().flat_map(|((_, name), rule)| rule.misspellings.warnings(name));
        warnings.for_each(|warning| note(&format!("Warning: {warning}")));
    }
}

/// A case's list of rules takes the place of the configuration's, and may reuse their names.
fn is_from_the_case(policy: &Policy, overlay: &Table) -> bool {
    let table = match () {
        () if policy.rego().is_some() => "rego",
        () if policy.is_builtin() => &policy.declaration.name,
        () => "rules",
    };
    (policy.declaration.rule || policy.rego().is_some()) && overlay.contains_key(table)
}
