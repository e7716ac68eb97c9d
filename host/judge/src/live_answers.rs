//! Finds the `set`s that a policy can give without a replacement's old object, such as a constant.
//!
//! Those need no record, and beat one. A policy is asked twice: about a create, and about a replacement of an object
//! that has the carried values. Where the answers agree, the old object played no part.

use std::sync::Arc;

use diffwarden_config::Policy;
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::{Action, Answer, Body, ChangeId, Plan};
use diffwarden_core::policy_call::{PolicyCall, PolicyConfig};
use diffwarden_core::steer::{Edit, Editor};
use diffwarden_core::value::{Secret, Value};

use super::condition::{self, SecondChance};
use super::instances::Instances;
use super::{Judge, stand_in};

pub struct LiveAnswers<'a> {
    judge: &'a Judge,
    plan: &'a Arc<Plan>,
    instances: Instances,
}

impl<'a> LiveAnswers<'a> {
    pub fn new(judge: &'a Judge, plan: &'a Arc<Plan>) -> Self {
        Self { judge, plan, instances: Instances::default() }
    }

    /// Whether the policy would make this `set` of a replacement again, if the retry were a create.
    pub fn repeats(&mut self, set: &Decision, address: &str) -> bool {
        let policy = self.judge.policy_set.named(&set.policy).filter(|policy| policy.wants_action(Action::Create));
        policy.zip(self.plan.at(address)).is_some_and(|(policy, id)| {
            self.in_place_of(policy, id, std::slice::from_ref(set)).iter().any(|live| live.value == set.value)
        })
    }

    /// The policy's own answers at the paths of these carried `set`s.
    pub(super) fn in_place_of(&mut self, policy: &Policy, id: ChangeId, carried: &[Decision]) -> Vec<Decision> {
        let mut sets = self.sets(policy, id, Action::Create, Value::Null, carried);
        if !sets.is_empty() {
            let mut editor = Editor::default();
            let withheld = Value::Secret(Secret::Hidden);
            for (path, set) in carried.iter().filter_map(|set| Some((set.path.as_ref()?, set))) {
                editor.add(path, Edit::Set(set.value.as_ref().unwrap_or(&withheld)));
            }
            let Body { before, after, .. } = self.plan[id].body();
            let others = self.sets(policy, id, Action::Replace, editor.apply(before, after), carried);
            sets.retain(|set| others.iter().any(|other| (&other.path, &other.value) == (&set.path, &set.value)));
        }
        sets
    }

    /// A policy may fail for want of an old object. That is no answer.
    fn sets(&mut self, policy: &Policy, id: ChangeId, action: Action, before: Value, at: &[Decision]) -> Vec<Decision> {
        // A `set` of the value that the code gives anyway is reported only at an opaque path.
        let opaque = at.iter().filter_map(|set| set.path.clone()).collect();
        let body = Body { before, opaque, ..self.plan[id].body().clone() };
        let plan = stand_in::plan_with(self.plan, id, &self.plan[id].type_name, action, body);
        if policy.prepare().is_err() || policy.selector.accepts_values(&plan, id, plan.view(id)) != Answer::Yes {
            return Vec::new();
        }
        let facts = &self.judge.facts;
        let call = |config: &Arc<PolicyConfig>| {
            PolicyCall::new(plan.clone(), id, plan.view(id).clone(), config.clone(), facts.clone())
        };
        let answer =
            facts.call_until_answered(|| condition::ask_policy(&mut self.instances, policy, SecondChance::None, call));
        let is_wanted = |set: &Decision| set.kind == Kind::Set && at.iter().any(|one| one.path == set.path);
        answer.unwrap_or_default().decisions.into_iter().filter(is_wanted).map(|set| policy.stamp(set)).collect()
    }
}
