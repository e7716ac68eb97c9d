//! Guesses the steering of an update from its provider's call alone, so that an engine's first pass can have it in force.
//!
//! A guess decides nothing. The whole plan is judged afterwards, and a pass with a guess that it does not bear out is
//! thrown away. So that this is rare, only policies that need no more than the call are asked.

use std::sync::Arc;

use diffwarden_config::{Level, Policy};
use diffwarden_core::decision::Kind;
use diffwarden_core::grant::{Grant, Permission};
use diffwarden_core::plan::{Change, Origin, Plan, PlanMetadata};
use diffwarden_core::steer::Outcome;
use diffwarden_core::value::Value;

use super::{Judge, Scope};

/// A call has no address and no edges.
struct Call;

impl Origin for Call {}

/// A plan of one change, with the configuration that its provider got.
pub fn plan_of_call(metadata: PlanMetadata, change: Change, configuration: Value) -> Plan {
    let mut plan = Plan::new(metadata, vec![change], Call);
    plan.learn_configurations(move |_| Some(configuration.clone()));
    plan
}

impl Judge {
    /// The likely outcome of the first change of a plan.
    pub fn guess(&self, plan: Plan) -> Option<Outcome> {
        let floor = self.policy_set.floor();
        let asks_for_facts = |grant: &Grant| matches!(grant.permission, Permission::Facts(_));
        let takes_part = |policy: &&Policy| {
            (policy.may_decide(Kind::Ignore) || policy.may_decide(Kind::RideAlong))
                && policy.is_builtin()
                && policy.level != Level::Advisory
                && !policy.may_depend_on_address()
                && !policy.config.grants.iter().any(asks_for_facts)
                // The floor has to see the neighbours of a change as they are without the repository's steering.
                && policy.authority.may_lift(floor)
        };
        let mut judgement = self.judge_with(Arc::new(plan), Scope { only: Some(0), retains: None }, None, takes_part);
        Some(judgement.changes.remove(&0)?.outcome)
    }
}
