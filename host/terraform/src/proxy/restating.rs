//! Finds the unchanged objects whose notes are missing or out of date.
//!
//! The engine stores only what a refresh says of such an object, and the refresh comes before the call that has the
//! code. So these notes take one more pass.

use diffwarden_core::plan::Plan;
use diffwarden_core::value::Value;
use diffwarden_run::notes::{PlannedSecrecy, Restatement, Unnoted};
use diffwarden_run::steering::{ObjectKey, fingerprint};
use diffwarden_support::sync::lock;
use foldhash::HashMap;

use super::PlanCalls;
use super::protocol::change_request;

/// By the type and the fingerprint of the refreshed object.
pub type Restatements = HashMap<(String, String), Restatement>;

impl PlanCalls {
    /// `self` has the calls of the plan as written.
    pub async fn restatements(&self, objects: Vec<Unnoted>, plan: &Plan) -> Restatements {
        let with_call = |object: Unnoted| {
            let (call, _) = self.call(&ObjectKey::of(&plan[object.id]), false)?;
            object.may_be_due(call.note.as_ref()).then_some((object, call))
        };
        let objects: Vec<_> = objects.into_iter().filter_map(with_call).collect();
        let mut secrecy = PlannedSecrecy::default();
        secrecy.learn_from(plan, objects.iter().map(|(object, _)| object.id));
        let mut found = Restatements::default();
        for (object, call) in objects {
            let (type_name, sent) = (call.type_name(), call.request.bytes(change_request::CONFIG));
            // Under `ignore_changes` a plan call has old values in the place of the code's. A validation does not.
            let is_the_codes = lock(&self.planning.validated).contains(&(type_name.clone(), sent));
            let code = if is_the_codes { call.configuration() } else { Ok(Value::Null) };
            let (Ok(code), Ok(state)) = (code, call.value(change_request::PRIOR_STATE)) else { continue };
            let screened = secrecy.screen(&type_name, &state, &code);
            if let Some(restatement) = screened.and_then(|screened| object.restatement(call.note.as_ref(), screened))
                && call.may_be_noted().await
            {
                found.insert((type_name, fingerprint(&state)), restatement);
            }
        }
        self.without_look_alikes(found)
    }

    /// A refresh has no address, so two objects with one state would get each other's notes.
    fn without_look_alikes(&self, mut found: Restatements) -> Restatements {
        if found.is_empty() {
            return found;
        }
        let mut seen = foldhash::HashSet::default();
        for call in lock(&self.planning.calls).iter().map(|call| &call.resource_call).filter(|call| !call.is_new()) {
            let Ok(state) = call.value(change_request::PRIOR_STATE) else { continue };
            if let Some(repeated) = seen.replace((call.type_name(), fingerprint(&state))) {
                found.remove(&repeated);
            }
        }
        found
    }
}
