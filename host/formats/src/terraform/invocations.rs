//! The provider actions that a plan invokes. Each invocation is an entry, whose new object is the action's `config`.

use std::sync::Arc;

use diffwarden_core::plan::{Action, Body, Change, ChangeId, ChangeMetadata, Plan, Role, Trigger};
use diffwarden_core::value::Value;
use foldhash::HashMap;

use super::document::ActionInvocation;
use super::masks::MaskedObject;
use super::or_unreadable;
use crate::json::Source;
use crate::type_names::TypeNames;

/// One action can run many times, so a triggered one has its trigger in its address:
/// `action.aws_lambda_invoke.notify.after_create["aws_instance.web"]`.
pub fn entries(listed: Vec<ActionInvocation>, source: &Arc<Source>, types: &TypeNames) -> Vec<Change> {
    let mut counts: HashMap<String, usize> = HashMap::default();
    let entry = |ActionInvocation { type_name, trigger, config }| {
        let mut address = match &trigger {
            Trigger { action, event, resource: Some(resource) } => {
                format!("{action}.{event}[{}]", Value::from(resource.as_str()))
            }
            Trigger { action, .. } => action.clone(),
        };
        let count = *counts.entry(address.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            address += &format!(".{count}");
        }
        let metadata =
            ChangeMetadata { role: Role::Action, trigger: Some(Box::new(trigger)), ..ChangeMetadata::default() };
        let source = source.clone();
        Change::new(address, types.get(&type_name), Action::Create, metadata, move || {
            or_unreadable(body(config, &source))
        })
    };
    listed.into_iter().map(entry).collect()
}

fn body(config: MaskedObject, source: &Source) -> Result<Body, String> {
    let after = match config.read(source)? {
        Value::Null => Value::Map(Default::default()),
        map @ Value::Map(_) => map,
        _ => return Err("`config_values` must be an object".to_owned()),
    };
    Ok(Body { after, later_secrets: config.secret_places(source)?, ..Body::default() })
}

/// The invocations that each resource triggers.
#[derive(Default)]
pub struct Triggered(HashMap<ChangeId, Vec<ChangeId>>);

impl Triggered {
    pub fn new(plan: &Plan) -> Self {
        let mut triggered = Self::default();
        for (id, resource) in plan.ids().filter_map(|id| Some((id, plan.triggering(id)?))) {
            triggered.0.entry(resource).or_default().push(id);
        }
        triggered
    }

    /// The invocations that a change waits for: those before it, and those after the changes that it needs.
    pub fn awaited(&self, plan: &Plan, id: ChangeId, needs: impl Iterator<Item = ChangeId>) -> Vec<ChangeId> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let of = |resource: ChangeId, when: &'static str| {
            let comes_then =
                move |&id: &ChangeId| plan[id].metadata.trigger.iter().any(|trigger| trigger.event.starts_with(when));
            self.0.get(&resource).into_iter().flatten().copied().filter(comes_then)
        };
        of(id, "before").chain(needs.flat_map(|needed| of(needed, "after"))).collect()
    }
}
