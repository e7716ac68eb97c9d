//! Admits each provider call that would change a real object, on every engine.

use std::sync::{Arc, Mutex, MutexGuard};

use diffwarden_core::plan::{Action, Change, ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::deferred::{Guard, LateGuards};
use diffwarden_judge::{AppliedCall, Breach, Judge, LateRego};
use diffwarden_support::failure::Result;
use diffwarden_support::sync::lock;
use foldhash::HashMap;

use super::late_names::{KeptName, LateNames};

/// What an engine's call says of its object: a name, the action, and the old object's id.
///
/// The name is a URN on Pulumi. Terraform's calls have no address, so there it is the type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CallKey(pub String, pub Action, pub Option<String>);

/// A create, update or delete, with its edits made.
pub struct ProviderCall {
    pub key: CallKey,
    /// The engine may make it again after a failure, so it does not use its approval up.
    pub may_be_repeated: bool,
    pub is_retained: bool,
    /// The changes that it may be for and its new object, unless the guards have been asked about those.
    pub unjudged: Option<(Vec<ChangeId>, Value)>,
}

#[derive(Debug, PartialEq)]
pub enum Admitted {
    Forward,
    /// The delete is answered, and not passed on.
    Retain,
    NotApproved,
    Vetoed(String),
}

pub struct Admission {
    /// How many of each call are still approved.
    approvals: Mutex<HashMap<CallKey, usize>>,
    /// The names in the deletes that were retained.
    pub retained: Mutex<Vec<String>>,
    pub guards: LateGuards,
    pub rego: LateRego,
    pub names: LateNames,
    /// The calls that have ended since the last question. They wait here, so that no reply waits for a guard.
    applied: Mutex<Vec<AppliedCall>>,
    /// Held during a question, which must not begin before the calls that another took from `applied` are settled.
    asking: Mutex<()>,
}

impl Admission {
    pub fn new(guards: Vec<Guard>, kept_names: &[KeptName], plan: &Arc<Plan>, judge: &Judge) -> Self {
        let (guards, rego) = (LateGuards::new(guards, plan, judge), LateRego::new(judge, plan));
        let (approvals, retained, applied, asking) = Default::default();
        Self { approvals, retained, guards, rego, names: LateNames::new(kept_names, plan), applied, asking }
    }

    pub fn approve(&self, call: CallKey) {
        *lock(&self.approvals).entry(call).or_default() += 1;
    }

    /// Approves the calls that a change of the plan takes. `key` names each.
    pub fn approve_change<K: IntoIterator<Item = CallKey>>(&self, change: &Change, key: impl Fn(Action) -> K) {
        let actions: &[Action] = match change.action {
            Action::Replace if change.metadata.retained => &[Action::Create],
            Action::Replace => &[Action::Create, Action::Delete],
            Action::Create | Action::Update | Action::Delete => &[change.action],
            Action::NoOp | Action::Forget | Action::Read => &[],
        };
        actions.iter().flat_map(|&action| key(action)).for_each(|call| self.approve(call));
    }

    /// It blocks while a guard is asked.
    pub fn admit(&self, call: ProviderCall) -> Admitted {
        if call.is_retained {
            lock(&self.retained).push(call.key.0);
            return Admitted::Retain;
        }
        match lock(&self.approvals).get_mut(&call.key) {
            Some(left) if *left > 0 => *left -= usize::from(!call.may_be_repeated),
            _ => return Admitted::NotApproved,
        }
        let veto = call.unjudged.and_then(|(changes, after)| self.ask_guards(&changes, &after).err());
        veto.map_or(Admitted::Forward, Admitted::Vetoed)
    }

    /// Holds a new object to the guards of every change that it may be for. The error is the veto.
    pub fn ask_guards(&self, changes: &[ChangeId], after: &Value) -> Result<(), String> {
        self.names.admit(changes, after)?;
        let _asking = self.settle();
        self.guards.admit(changes, after, |_| false)?;
        self.rego.ask(changes, after)
    }

    /// Later questions get the values that the provider has computed.
    pub fn add_applied(&self, call: AppliedCall) {
        lock(&self.applied).push(call);
    }

    /// To be asked when the apply is over.
    pub fn breach(&self) -> Result<Option<Breach>> {
        let _asking = self.settle();
        Ok(self.rego.breach()?.into_iter().chain(self.guards.breach()).max_by_key(|breach| breach.fails))
    }

    fn settle(&self) -> MutexGuard<'_, ()> {
        let asking = lock(&self.asking);
        let applied = std::mem::take(&mut *lock(&self.applied));
        for call in &applied {
            self.guards.settle(call);
            self.rego.settle(call);
        }
        asking
    }
}

#[test]
fn each_change_of_the_plan_accounts_for_its_own_calls_once() {
    use Action::{Create, Delete, Update};
    let change = |(address, action)| serde_json::json!({"address": address, "type": "t", "action": action, "before": {}, "after": {}});
    let plan = Arc::new(crate::testing::plan([("a", "replace"), ("b", "no-op"), ("c", "update")].map(change).into()));
    let admission = Admission::new(Vec::new(), &[], &plan, &crate::testing::judge(""));
    let key = |name: &str, action| CallKey(name.to_owned(), action, None);
    plan.ids().for_each(|id| admission.approve_change(&plan[id], |action| [key(&plan[id].address, action)]));
    let take = |name, action| {
        let call = ProviderCall { key: key(name, action), may_be_repeated: false, is_retained: false, unjudged: None };
        admission.admit(call) == Admitted::Forward
    };
    assert!(!take("b", Delete) && !take("c", Delete) && !take("a", Update));
    assert!(take("a", Delete) && take("a", Create) && take("c", Update));
    assert!(!take("a", Delete) && !take("a", Create));
}
