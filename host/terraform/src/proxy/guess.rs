//! Steers an update in the first pass on a guess, so that most runs need no second one.

use std::sync::Arc;

use diffwarden_core::decision::Kind;
use diffwarden_core::plan::{Action, Body, Change, ChangeMetadata};
use diffwarden_core::type_name::TypeName;
use diffwarden_formats::terraform::{self, as_written::PlannedStates};
use diffwarden_grpc::Message;
use diffwarden_judge::{Judge, plan_of_call};
use diffwarden_run::notes;
use diffwarden_run::steering::{ObjectDecisions, ValueEdit};

use super::protocol::{self, change_request, plan_reply};
use super::resource_call::ResourceCall;

#[derive(Clone)]
pub struct Guess {
    pub edits: Vec<ValueEdit>,
    pub states: PlannedStates,
}

fn is_in_place(reply: &Message) -> bool {
    !reply.has(plan_reply::REQUIRES_REPLACE) && !protocol::has_error(reply, plan_reply::DIAGNOSTICS)
}

impl ResourceCall {
    /// A guess about the update that the provider planned in `reply`, and its reply under that guess.
    pub async fn guess(&self, judge: &Judge, reply: &Message, pass: usize) -> Option<(Guess, Message)> {
        let is_unchanged = self.request.bytes(change_request::PRIOR_STATE) == reply.bytes(plan_reply::PLANNED_STATE);
        if is_unchanged || self.is_new() || !is_in_place(reply) {
            return None;
        }
        let before = self.value(change_request::PRIOR_STATE).ok()?;
        let after = self.value_in(reply, plan_reply::PLANNED_STATE).ok().filter(|after| *after != before)?;
        let (type_name, body) = (self.type_name(), Body { before, after: after.clone(), ..Body::default() });
        let name = Arc::new(TypeName::new(&type_name));
        let change = Change::new(type_name, name, Action::Update, ChangeMetadata::default(), || body);
        let mut plan = plan_of_call(terraform::metadata(), change, self.configuration().ok()?);
        notes::add_to_plan(&mut plan, |_| self.note.clone());

        let decided = ObjectDecisions::of(&tokio::task::block_in_place(|| judge.guess(plan))?);
        let edits = decided.for_existing_object();
        if edits.is_empty() || decided.has(Kind::Set) || decided.has(Kind::Replace) {
            return None;
        }
        let steered = self.plan(&edits, Some(pass)).await.ok().filter(is_in_place)?;
        let states = PlannedStates::new(self.value_in(&steered, plan_reply::PLANNED_STATE).ok()?, after)?;
        Some((Guess { edits, states }, steered))
    }
}
