//! Keeps an object's note with it from call to call, and writes a new one after each create and update.

use bytes::Bytes;
use diffwarden_core::path::Path;
use diffwarden_core::plan::Drift;
use diffwarden_core::value::Value;
use diffwarden_grpc::{Handled, Message, Reply};
use diffwarden_run::notes::{Note, PlannedSecrecy, READ_BACK_TIMEOUT, ReadBack, Updated};
use diffwarden_run::steering::{ValueEdit, fingerprint};
use diffwarden_support::sync::lock;
use tokio::time::timeout;

use super::protocol::{
    self, Method, ObjectFields, TYPE_NAME, apply_reply, change_request, plan_reply, read_reply, read_request,
};
use super::resource_call::ResourceCall;
use super::restating::Restatements;
use super::schema::Type;
use super::{packed, private_data};

/// Whether the old note goes back into the state with this reply: the apply failed, and wrote no new one.
fn stays_after(note: &Note, applied: &Message) -> bool {
    protocol::has_error(applied, apply_reply::DIAGNOSTICS)
        && private_data::take(applied, apply_reply::PRIVATE).is_none()
        && (note.is_tolerated || private_data::is_json(&applied.bytes(apply_reply::PRIVATE)))
}

impl ResourceCall {
    /// Moves the note out of the request. Unless it is kept, that takes it out of the state.
    pub fn take_note(&mut self, method: Method, keeps_it: bool) {
        let (state, private) = match method {
            Method::Read => (read_request::CURRENT_STATE, read_request::PRIVATE),
            Method::Plan | Method::Apply => (change_request::PRIOR_STATE, change_request::PRIVATE),
            _ => return,
        };
        if method == Method::Plan {
            self.request = private_data::as_the_providers(self.request.clone(), change_request::PLANNED_PRIVATE);
        }
        if let Some((request, text)) = private_data::take(&self.request, private) {
            (self.call, self.request) = (self.call.with(&request), request);
            let open = |text: String| Note::open(&text, &self.value(state).ok()?, &self.provider.version);
            self.note = text.filter(|_| keeps_it).and_then(open);
        }
    }

    /// The reply with the request's note, for the state or the apply call that follows.
    pub async fn pass_note_on(&self, method: Method, reply: Reply, restatements: &Restatements) -> Handled {
        if self.note.is_none() && (method != Method::Read || restatements.is_empty()) {
            return Ok(reply);
        }
        let message = reply.decoded()?;
        let (note, private) = match method {
            Method::Read => (self.refreshed_note(&message, restatements).await?, read_reply::PRIVATE),
            // That goes to no state, only to the apply call.
            Method::Plan => (self.note.clone(), plan_reply::PRIVATE),
            _ => (self.note.clone().filter(|note| stays_after(note, &message)), apply_reply::PRIVATE),
        };
        Ok(note.map_or(reply, |note| Reply::success(&private_data::add(message, private, &note.to_text()))))
    }

    /// The note for the state in the reply to this read. None if that is to have none.
    async fn refreshed_note(&self, reply: &Message, restatements: &Restatements) -> Result<Option<Note>, Reply> {
        let Some(state) = self.state_in(reply, read_reply::NEW_STATE) else { return Ok(None) };
        let (note, old) = (self.note.clone(), self.value(read_request::CURRENT_STATE)?);
        let key = || (self.type_name(), fingerprint(&state));
        let note = match (!restatements.is_empty()).then(|| restatements.get(&key())).flatten() {
            Some(restatement) => restatement.of_refresh(note, Some(&old), &state, &self.provider.version),
            None => note.map(|note| note.refreshed(&old, &state)),
        };
        let Some(mut note) = note else { return Ok(None) };
        note.is_tolerated =
            note.is_tolerated || self.tolerates_a_note(reply, read_reply::OBJECT, read_request::PROVIDER_META).await;
        Ok(note.is_tolerated.then_some(note))
    }

    /// Whether the existing object of this plan call may be given a note.
    pub async fn may_be_noted(&self) -> bool {
        self.note.is_some()
            || self.tolerates_a_note(&self.request, change_request::PRIOR_OBJECT, change_request::PROVIDER_META).await
    }

    /// The reply to this apply call, with a new note. `configuration` is the code's, before any edit of ours.
    /// `inherited` is the drift of the object that a steered create replaces.
    pub async fn with_new_note(
        &self,
        reply: Message,
        configuration: &Value,
        secrecy: &PlannedSecrecy,
        (is_steered, inherited): (bool, Option<&Drift>),
        stopped: impl Future,
    ) -> Message {
        let state = self.state_in(&reply, apply_reply::NEW_STATE);
        let has_failed = protocol::has_error(&reply, apply_reply::DIAGNOSTICS);
        let note = state.and_then(|state| {
            let (screened, version) =
                (secrecy.screen(&self.type_name(), &state, configuration)?, &self.provider.version);
            let old = self.state_in(&self.request, change_request::PRIOR_STATE);
            if has_failed {
                return Note::after_a_failure(self.note.clone(), [&old?, &state], screened, version);
            }
            let updated = self.note.clone().zip(old.as_ref()).map(|(note, state)| Updated { note, state, is_steered });
            let mut note = Note::new(updated, &state, &screened, version)?;
            inherited.into_iter().for_each(|drift| note.inherit(drift, &state, configuration));
            Some(note)
        });
        let Some(mut note) = note else { return reply };
        let tolerates = self.tolerates_a_note(&reply, apply_reply::OBJECT, change_request::PROVIDER_META);
        note.is_tolerated = timeout(READ_BACK_TIMEOUT, tolerates).await.unwrap_or(false);
        if !note.is_tolerated {
            return reply;
        }
        let note = tokio::select! {
            note = note.clone().with_read_back(|| self.read_back(&reply)), if !has_failed => note,
            _ = stopped, if !has_failed => note,
            else => note,
        };
        private_data::add(reply, apply_reply::PRIVATE, &note.to_text())
    }

    /// Whether the engine alone could go on working with a note in the private data of the object in `message`.
    /// `provider_meta` is a field of this call's request.
    async fn tolerates_a_note(&self, message: &Message, object: ObjectFields, provider_meta: u64) -> bool {
        let [state, private, identity] = object.map(|field| message.bytes(field));
        if !private.is_empty() {
            return private_data::is_json(&private);
        }
        let is_known = lock(&self.provider.tolerant_types).contains(&self.type_name());
        let provider_meta = self.request.bytes(provider_meta);
        let tolerates = is_known || self.plans_with_a_note(state, identity, provider_meta).await == Some(true);
        lock(&self.provider.tolerant_types).extend(tolerates.then(|| self.type_name()));
        tolerates
    }

    /// Has the provider plan no change for the object, with a note. It has to answer with JSON, or be built on the
    /// legacy SDK, which always reads JSON. `kubernetes_manifest` reads msgpack, and fails.
    async fn plans_with_a_note(&self, state: Bytes, identity: Bytes, provider_meta: Bytes) -> Option<bool> {
        let of = self.provider.type_of(&self.type_name())?;
        let Type::Object(attributes) = &*of else { return None };
        let results = attributes.iter().filter(|(_, attribute)| attribute.is_result);
        let unset: Vec<ValueEdit> = results.map(|(name, _)| ValueEdit::Set(Path::key(name), Value::Null)).collect();
        let request =
            Message::default().with(TYPE_NAME, self.type_name()).with(change_request::PRIOR_STATE, state.clone());
        let configuration =
            packed::edit(&[], &protocol::packed(&request, change_request::PRIOR_STATE), &of, &unset).ok()?;
        let rest = [
            (change_request::NEW_STATE, state),
            (change_request::CONFIG, protocol::dynamic_value(configuration)),
            (change_request::PROVIDER_META, provider_meta),
            (change_request::PRIOR_IDENTITY, identity),
        ];
        let present = rest.into_iter().filter(|(_, content)| !content.is_empty());
        let request = present.fold(request, |request, (field, content)| request.with(field, content));
        let request = private_data::add(request, change_request::PRIVATE, "{}");
        let reply = self.instance.plugin.ask(protocol::method::PLAN, &request).await.decoded().ok()?;
        let answers_with_json = !protocol::has_error(&reply, plan_reply::DIAGNOSTICS)
            && private_data::is_json(&reply.bytes(plan_reply::PRIVATE));
        Some(answers_with_json || reply.integer(plan_reply::LEGACY_TYPE_SYSTEM) != 0)
    }

    fn state_in(&self, message: &Message, field: u64) -> Option<Value> {
        self.value_in(message, field).ok().filter(|state| *state != Value::Null)
    }

    async fn read_back(&self, applied: &Message) -> Option<ReadBack> {
        let request = Message::default()
            .with(TYPE_NAME, self.type_name())
            .with_fields_of(&self.request, [change_request::PROVIDER_META], [read_request::PROVIDER_META])
            .with_fields_of(applied, apply_reply::OBJECT, read_request::OBJECT);
        let reply = self.instance.plugin.ask(protocol::method::READ, &request).await;
        let reply = protocol::without_errors(&reply, read_reply::DIAGNOSTICS).ok()?;
        let (state, wanted) =
            (self.state_in(&reply, read_reply::NEW_STATE)?, self.value(change_request::NEW_STATE).ok()?);
        let update = self.state_in(&self.request, change_request::PRIOR_STATE).map(|old| [old, wanted.clone()]);
        Some(ReadBack { found: state.clone(), state, wanted, update })
    }
}
