//! The value of one CEL expression for one change, as `diffwarden eval` shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_config::Condition;
use diffwarden_core::grant::Permission;
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::policy_call::{PolicyCall, PolicyConfig};
use diffwarden_core::value::Value;
use diffwarden_support::failure::Result;

use crate::facts::FactCache;
use crate::field_check::missing_fields;
use crate::instances::Instances;

/// The CEL component's policy that logs a value.
const PRINTER: &str = "print";

pub struct Expression {
    condition: Condition,
    facts: Arc<FactCache>,
    instances: Instances,
}

impl Expression {
    /// It may look up any fact, and sees no secret.
    pub fn new(text: &str, variables: BTreeMap<String, String>, facts: Arc<FactCache>) -> Result<Self> {
        let condition = Condition::of(PolicyConfig {
            name: PRINTER.into(),
            grants: vec![Permission::Facts("*".to_owned()).into()],
            settings: Value::from_iter([("value", text.into())]),
            variables: Arc::new(variables),
            mandatory: false,
        })?;
        Ok(Self { condition, facts, instances: Instances::default() })
    }

    /// A sentence for each field that it reads and the resource lacks.
    pub fn missing_fields(&mut self, plan: &Arc<Plan>, id: ChangeId) -> impl Iterator<Item = String> {
        let missing = missing_fields(&mut self.instances, PRINTER, &self.condition, plan, vec![id]);
        missing.into_iter().flatten().map(|field| field.cause)
    }

    /// As JSON, or else why it has none. The change is as the engine planned it.
    pub fn value(&mut self, plan: &Arc<Plan>, id: ChangeId) -> Result<String> {
        let Self { condition, facts, instances } = self;
        let printed = facts.call_until_answered(|| {
            let call =
                PolicyCall::new(plan.clone(), id, plan.view(id).clone(), condition.config.clone(), facts.clone());
            instances.evaluate(&condition.component, PRINTER, call)
        });
        printed.map(|call_result| call_result.logs.concat()).map_err(|message| {
            Condition::failure(condition.locate(&message).map_or(&*message, |(_, cause)| cause)).at("the expression")
        })
    }
}
