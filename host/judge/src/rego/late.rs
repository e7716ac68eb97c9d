//! Asks the mandatory Rego rules again during an apply, with the object that a provider is about to get.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use diffwarden_config::{Level, Policy};
use diffwarden_core::decision::Decision;
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::steer::{Steered, View};
use diffwarden_core::value::Value;
use diffwarden_support::failure::Result;
use diffwarden_support::sync::lock;

use super::{Table, tables, unseen};
use crate::deferred::{WITHHELD, with_planned_secrecy, without_a_second_chance};
use crate::findings::Finding;
use crate::whole_plan::selected_among;
use crate::{Judge, JudgeContext, Judgement, Scope};

/// The new objects that the rules have let through, by address, so that a rule can compare two late values.
///
/// It stays locked while OPA runs. Otherwise two calls at once would each miss the other's object.
#[derive(Default)]
pub struct LateValues(Mutex<BTreeMap<String, Value>>);

/// For an apply that has only the provider's calls to go by, as Terraform's does.
pub struct LateRego {
    judge: Judge,
    plan: Arc<Plan>,
    /// Those whose calls have to wait for an answer.
    pub changes: BTreeSet<ChangeId>,
}

fn is_asked_again(policy: &&Policy) -> bool {
    policy.rego().is_some() && policy.level == Level::Mandatory
}

impl LateRego {
    pub fn new(judge: &Judge, plan: &Arc<Plan>) -> Self {
        let policy_set = judge.policy_set.only(|policy| is_asked_again(&policy));
        let mut changes = BTreeSet::new();
        if !policy_set.policies.is_empty() {
            let too_late = without_a_second_chance(plan);
            changes.extend(unseen::paths(plan, &Steered::default()).into_keys().filter(|id| !too_late.contains(id)));
        }
        Self { judge: Judge::new(policy_set, judge.facts.clone()), plan: plan.clone(), changes }
    }

    /// The names of the tables that an apply has to ask.
    pub fn names(&self) -> Vec<String> {
        let policies = self.judge.policy_set.policies.iter().filter(|_| !self.changes.is_empty());
        policies.map(|policy| policy.name().to_owned()).collect()
    }

    /// The error says why the call must not be made. `is_certain` is false if the call may be another change's.
    pub fn ask(&self, id: ChangeId, after: &Value, is_certain: bool) -> Result<(), String> {
        let view = Arc::new(self.plan.view(id).with_after(with_planned_secrecy(&self.plan, id, after)));
        let policies: Vec<&Policy> = self.judge.policy_set.policies.iter().collect();
        let call = Call { judge: &self.judge, approved: &self.plan, plan: &self.plan, id, view, is_certain };
        match call.vetoes(&policies).map_err(|_| format!("the mandatory Rego failed: {WITHHELD}"))?.first() {
            Some(veto) => Err(format!("vetoed by {}: {WITHHELD}", veto.policy)),
            None => Ok(()),
        }
    }
}

/// For an apply that judges each step anew, in the place of what the approved plan showed, as Pulumi's does.
pub fn judge_step(context: &JudgeContext<'_>, policies: &[&Policy], id: ChangeId, judgement: &mut Judgement) {
    let policies: Vec<&Policy> = policies.iter().copied().filter(is_asked_again).collect();
    let Some(approved) = context.plan.base().filter(|_| !policies.is_empty()) else { return };
    let view = context.steered.get(id).unwrap_or_else(|| context.plan.view(id)).clone();
    let is_sent = matches!(view.action, Action::Create | Action::Update | Action::Replace);
    if !is_sent || without_a_second_chance(approved).contains(&id) {
        return;
    }
    // With policies left out, it is the org's floor that asks what would be sent without them.
    let is_certain = context.floor.is_none();
    match (Call { judge: context.judge, approved, plan: context.plan, id, view, is_certain }).vetoes(&policies) {
        Ok(vetoes) if vetoes.is_empty() => {}
        Ok(vetoes) => judgement.outcome_mut(id).decisions.extend(vetoes),
        Err(failure) => judgement.errors.push(failure),
    }
}

struct Call<'a> {
    judge: &'a Judge,
    approved: &'a Arc<Plan>,
    /// The approved plan, or one that has this change in the place of the approved one.
    plan: &'a Arc<Plan>,
    id: ChangeId,
    view: Arc<View>,
    is_certain: bool,
}

impl Call<'_> {
    fn vetoes(&self, policies: &[&Policy]) -> Result<Vec<Decision>> {
        let (mut known, mut steered) = (lock(&self.judge.late_values.0), Steered::default());
        for (id, after) in known.iter().filter_map(|(address, after)| Some((self.plan.at(address)?, after))) {
            steered.insert(id, Arc::new(self.plan.view(id).with_after(after.clone())));
        }
        steered.insert(self.id, self.view.clone());
        let context = |plan| JudgeContext::new(self.judge, plan, Scope::default());
        let (now, as_approved) =
            (JudgeContext { steered: Arc::new(steered), ..context(self.plan) }, context(self.approved));
        let mut vetoes = Vec::new();
        for table in tables(&now, policies) {
            let mut found = if self.concerns(&table)? { in_force(&table)? } else { Vec::new() };
            if !found.is_empty() {
                // What the approved plan draws too was lifted by a decision that no plan shows, such as a `retain`.
                let lifted = in_force(&Table { context: &as_approved, ..table })?;
                found.retain(|veto| !lifted.contains(veto));
            }
            vetoes.extend(found);
        }
        if vetoes.is_empty() && self.is_certain {
            known.insert(self.plan[self.id].address.clone(), self.view.after.clone());
        }
        Ok(vetoes)
    }

    fn concerns(&self, table: &Table<'_>) -> Result<bool> {
        for policy in table.rules.values() {
            let selected = selected_among(table.context, policy, &table.context.steered, BTreeSet::from([self.id]));
            if !selected.map_err(|cause| table.failed(cause))?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn in_force(table: &Table<'_>) -> Result<Vec<Decision>> {
    let found = table.ask(&table.context.steered)?.all.into_iter();
    Ok(found.filter(Finding::stops).map(|finding| finding.decision).collect())
}
