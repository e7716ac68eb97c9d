//! The values that an apply will send and the engine's plan cannot show: a twin's, and a `set` under `ignore_changes`.

use diffwarden_core::path::{Path, lookup};
use diffwarden_core::plan::{Action, Plan};
use diffwarden_core::value::{Value, with_secrecy_of};
use diffwarden_run::steering::{ObjectKey, ValueEdit, is_alike};
use diffwarden_support::failure::{Failure, Result};

use super::PlanCalls;
use super::protocol::{self, plan_reply};
use super::steering_plan::Object;

impl PlanCalls {
    /// `as_written` is the run's first plan, which still shows which of the values are secret.
    pub async fn find_amendments(&mut self, plan: &Plan, as_written: &Plan) -> Result<()> {
        let (index, planning) = (ObjectKey::index(plan), self.planning.clone());
        for object in &planning.steering_plan.objects {
            let Some(change) = index.get(&object.key).map(|&id| &plan[id]) else { continue };
            let amendments = match change.action {
                Action::Update => self.undone_sets(object, &change.body().after),
                Action::Create | Action::Replace if object.edits.binds_late => {
                    let written = as_written.at(&change.address).map(|id| &as_written[id].body().after);
                    self.late_values(object, &change.body().after, written.unwrap_or(&Value::Null)).await?
                }
                _ => continue,
            };
            self.amendments.insert(object.key.clone(), amendments);
        }
        Ok(())
    }

    /// The `set`s that the provider planned as an update, and the engine then took back for the user's `ignore_changes`.
    fn undone_sets(&self, object: &Object, after: &Value) -> Vec<ValueEdit> {
        let is_set_in = |object: &Value, edit: &ValueEdit| match edit {
            ValueEdit::Set(path, wanted) => lookup(object, path).is_some_and(|value| is_alike(value, wanted)),
            ValueEdit::Keep(_) => false,
        };
        let mut sets = object.edits.existing.clone();
        sets.retain(|edit| matches!(edit, ValueEdit::Set(..)) && !is_set_in(&after.revealed(), edit));
        let call = (!sets.is_empty()).then(|| self.call(&object.key, false)).flatten();
        let planned = call
            .filter(|(_, reply)| !reply.has(plan_reply::REQUIRES_REPLACE))
            .and_then(|(resource_call, reply)| resource_call.value_in(&reply, plan_reply::PLANNED_STATE).ok());
        let planned = planned.unwrap_or_default();
        sets.retain(|set| is_set_in(&planned, set));
        sets
    }

    /// Has the provider plan a twin as the apply will, so that a refusal comes before the old object is gone.
    async fn late_values(&self, twin: &Object, shown: &Value, as_written: &Value) -> Result<Vec<ValueEdit>> {
        let Some((resource_call, _)) = self.call(&twin.key, true) else { return Ok(Vec::new()) };
        let refuse = |detail: String| {
            Failure::new(format!("its provider refuses the steered values{detail}"), "Skip the policies that steer it.")
                .at(&twin.key.address)
        };
        resource_call.validate(&twin.edits.new).await.map_err(|error| refuse(format!(": {error}")))?;
        let reply = resource_call.plan(&twin.edits.new, None).await.ok();
        let accepted = reply.filter(|reply| !protocol::has_error(reply, plan_reply::DIAGNOSTICS));
        let planned = accepted
            .and_then(|reply| resource_call.value_in(&reply, plan_reply::PLANNED_STATE).ok())
            .ok_or_else(|| refuse(String::new()))?;
        let shown = shown.revealed();
        let value = |unknown: &ValueEdit| {
            // The legacy SDK plans a whole map as unknown when one of its values is.
            let mut outer = (1..unknown.path().0.len()).map(|length| Path(unknown.path().0[..length].to_vec()));
            let path = outer.find(|outer| lookup(&shown, outer) == Some(&Value::Unknown));
            let path = path.unwrap_or_else(|| unknown.path().clone());
            let at = |object| lookup(object, &path).unwrap_or(&Value::Null);
            ValueEdit::Set(path.clone(), with_secrecy_of(at(&planned), at(as_written)))
        };
        Ok(self.planning.steering_plan.late_unknowns(&twin.type_name).iter().map(value).collect())
    }
}
