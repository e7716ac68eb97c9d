//! The provider actions that the approved plan invokes. No other reaches a provider.

use std::sync::Mutex;

use diffwarden_core::plan::{Plan, Role};
use diffwarden_core::value::Value;
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

use super::of_type::could_be_equal;

#[derive(Default)]
struct OfType {
    configurations: HashSet<Value>,
    /// A call has no address, and may fit several configurations that had unknowns. So a type's calls are counted together.
    left: usize,
}

pub struct ApprovedInvocations(Mutex<HashMap<String, OfType>>);

impl ApprovedInvocations {
    pub fn of(plan: &Plan) -> Self {
        let mut types = HashMap::<String, OfType>::default();
        for change in plan.ids().map(|id| &plan[id]).filter(|change| change.metadata.role == Role::Action) {
            let of_type = types.entry(change.type_name.as_str().to_owned()).or_default();
            of_type.configurations.insert(change.body().after.revealed());
            of_type.left += 1;
        }
        Self(Mutex::new(types))
    }

    /// Uses up one approval. False if none is left, or the plan has no such configuration.
    pub fn take(&self, type_name: &str, configuration: &Value) -> bool {
        // An action without a `config` block has no values in the plan, and may be sent a null for each.
        let fits = |planned: &Value| {
            planned.entries().zip(configuration.entries()).all(|(_, planned, real)| match (planned, real) {
                (Some(planned), Some(real)) => could_be_equal(planned, real),
                (planned, real) => planned.or(real).is_none_or(|only| only.is_empty() || *only == Value::Unknown),
            })
        };
        let mut types = lock(&self.0);
        let approved = types.get_mut(type_name).filter(|all| all.left > 0 && all.configurations.iter().any(fits));
        approved.map(|all| all.left -= 1).is_some()
    }
}

#[test]
fn only_the_plans_invocations_are_approved_and_each_once() {
    use serde_json::json;
    let invocation = json!({"address": "action.t.a", "type": "t", "config_values": {"words": ["x"], "id": null},
        "config_unknown": {"id": true}, "config_sensitive": {"words": true}});
    let plan = json!({"format_version": "1.2", "planned_values": {}, "action_invocations": [invocation]}).to_string();
    let approved = ApprovedInvocations::of(&diffwarden_formats::one_plan(plan.as_bytes()).unwrap());
    let take = |type_name, word| approved.take(type_name, &crate::testing::value(&json!({"words": [word], "id": "i"})));
    assert_eq!([take("u", "x"), take("t", "y"), take("t", "x"), take("t", "x")], [false, false, true, false]);
}
