//! Check and Diff, with a resource's decisions in force. In a real run, they are the last calls before a delete.

use diffwarden_core::plan::Action;
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::properties::object;
use diffwarden_grpc::{Call, Channel, Handled, Message, Reply};
use diffwarden_run::steering::unenforceable;

use super::{Check, EngineRun, refuse, unseen_destruction};
use crate::proxy::diff::{self, DiffResponse};
use crate::proxy::edits::{Edits, OldState};
use crate::proxy::names::has_generated_name;
use crate::proxy::protocol::{self as field, DIFF, check};
use crate::proxy::wire::{properties, with_properties};

impl EngineRun {
    pub async fn check(&self, connection: usize, provider: &Channel, call: &Call) -> Handled {
        let checked = self.steered_check(connection, provider, call).await;
        let is_accepted = checked.as_ref().is_ok_and(|reply| !reply.has(check::FAILURES));
        let urn = call.decoded()?.text(check::URN);
        let reply = if !is_accepted && self.stop_tidying(&urn) {
            self.steered_check(connection, provider, call).await?
        } else {
            checked?
        };
        // A provider that takes secrets was sent the old inputs with their marks.
        let is_marked = !self.secrecy.is_sent_plain_text(&urn);
        Ok(Reply::success(&if is_marked { reply } else { self.with_kept_secrets_marked(&urn, reply, check::INPUTS)? }))
    }

    /// A replacement is checked a second time, with no old inputs, and its new object gets that result.
    async fn steered_check(&self, connection: usize, provider: &Channel, call: &Call) -> Result<Message, Reply> {
        let request = call.decoded()?;
        let (urn, given, old_inputs) =
            (request.text(check::URN), properties(&request, check::NEWS)?, properties(&request, check::OLD_INPUTS)?);
        let is_new = old_inputs.is_empty();
        self.ride_along_values.note_inputs(&urn, given.clone());
        let (old, first_given) = (self.with(&urn, |resource| resource.old.clone()), self.given(&urn));
        let outputs = properties(&request, check::OLD_OUTPUTS)?;
        let old = if is_new { old } else { OldState { inputs: old_inputs, outputs } };
        let mut is_admitted = false;
        loop {
            let decided = self.decided(&urn);
            let edits = Edits::new(&urn, &decided, &old);
            if let Some(set) = edits.lost_secret() {
                let why = "the engine does not pass on the old secret in this kind of run";
                return Err(refuse(&unenforceable(&urn, set, why)));
            }
            let news = if is_new { edits.new_object(&given) } else { edits.existing_object(&given) };
            let with_news =
                |news: &Value| with_properties(request.clone(), check::NEWS, news).map(|edited| call.with(&edited));
            let mut reply = provider.call(&with_news(&news)?).await.decoded()?;
            if !is_new && edits.held().next().is_some() && reply.has(check::FAILURES) {
                reply = provider.call(&with_news(&edits.existing_object_as_given(&given))?).await.decoded()?;
            }
            let checked = properties(&reply, check::INPUTS)?;
            self.guesses().into_iter().for_each(|guesses| guesses.note_check(&urn, call, &checked));
            let check = Check {
                given: first_given.clone().unwrap_or_else(|| given.clone()),
                result: checked.clone(),
                has_generated_name: has_generated_name(&given, &checked),
                connection,
            };
            self.with(&urn, |resource| (resource.old, resource.check) = (old.clone(), Some(check)));
            let is_accepted = !reply.has(check::FAILURES);
            let Some(approved) = self.approved().filter(|_| is_new && is_accepted) else { return Ok(reply) };
            let step = match approved.old_id(&urn) {
                None if approved.has_shown(&urn, Action::Create, &checked) => return Ok(reply),
                None => approved.step("create", &urn, None, Some(&checked)),
                // An object that never had inputs is checked with none, and is not being replaced for that.
                Some(_) if approved.had_no_inputs(&urn) || approved.has_shown(&urn, Action::Replace, &checked) => {
                    return Ok(reply);
                }
                Some(id) if approved.being_deleted(&urn, id).is_none() && !approved.is_uncompared(&urn, id) => {
                    return Err(unseen_destruction());
                }
                Some(_) => approved.replacement(&urn, &checked),
            };
            if !self.settle(approved, step.clone(), step.clone(), &mut is_admitted)? {
                if let Some(id) = approved.old_id(&urn) {
                    self.allow_replacement(approved, id, step, false)?;
                }
                approved.approve(&urn, Action::Create);
                return Ok(reply);
            }
        }
    }

    pub async fn diff(&self, connection: usize, provider: &Channel, call: &Call) -> Handled {
        if self.is_mending() {
            return Ok(Reply::success(&DiffResponse::unchanged().0));
        }
        match self.steered_diff(connection, provider, call).await {
            Err(_) if self.stop_tidying(&call.decoded()?.text(field::URN)) => {
                self.steered_diff(connection, provider, call).await
            }
            handled => handled,
        }
    }

    async fn steered_diff(&self, connection: usize, provider: &Channel, call: &Call) -> Handled {
        let request = call.decoded()?;
        let (urn, id, news) = (request.text(field::URN), request.text(field::ID), properties(&request, field::NEWS)?);
        let old = OldState::of(&request, DIFF.old_inputs)?;
        let (has_generated_name, is_checked) = self.with(&urn, |resource| {
            resource.old = old.clone();
            let check = resource.check.as_ref();
            check.map_or((false, false), |check| (check.has_generated_name, check.connection == connection))
        });
        // Before a delete-first replacement, the engine tries its dependents with unknowns.
        let (is_speculative, mut is_admitted) = (object(&news).holds_unknown(), false);
        // A refresh compares with the old inputs, before any Check. That is no change, and must decide nothing.
        let approved = self.approved().filter(|_| is_checked || is_speculative);
        let is_uncompared = approved.is_some_and(|approved| approved.is_uncompared(&urn, &id));
        loop {
            let decided = self.decided(&urn);
            let edits = Edits::new(&urn, &decided, &old);
            let mut response = diff::steered(provider, call, &edits, has_generated_name).await?;
            let reply = Reply::success(&response.0);
            if let Some(state) = approved
                .filter(|_| !is_speculative || is_uncompared)
                .and_then(|approved| approved.previewed_state(&urn))
            {
                response = response.as_the_engine_takes_it(state, &old.inputs, &edits.existing_object(&news));
            }
            let action = response.action(news != old.inputs);
            if let Some(guesses) = self.guesses().filter(|_| action == Action::Update && is_checked)
                && !is_speculative
                && decided.decisions.is_empty()
                && let Some((guessed, steered)) = guesses.make(provider, call, &old, &response, &self.notes).await
            {
                self.with(&urn, |resource| resource.decided = guessed);
                return Ok(Reply::success(&steered.0));
            }
            if let Some(approved) = approved.filter(|_| action != Action::NoOp) {
                let step_with = |inputs: &Value| {
                    let mut step = approved.step(action.name(), &urn, Some((&id, &old)), Some(inputs));
                    response.explain(&mut step);
                    step
                };
                // A dependent that is to be replaced is deleted next, so this is the last moment to judge that.
                let is_decisive = !is_speculative || (is_uncompared && action == Action::Replace);
                // Under `ignoreChanges` these are not the new object's inputs. Its own Check follows, before any delete.
                let is_checked_again = action == Action::Replace
                    && request.has(DIFF.ignore_changes)
                    && approved.previewed_action(&urn) == Some(action);
                if is_decisive && !is_checked_again && (is_admitted || !approved.has_shown(&urn, action, &news)) {
                    let sent =
                        if action == Action::Replace { edits.new_object(&news) } else { edits.existing_object(&news) };
                    if self.settle(approved, step_with(&news), step_with(&sent), &mut is_admitted)? {
                        continue;
                    }
                    approved.approve(&urn, action);
                }
                // By the time of its Delete, the object's dependents may be gone.
                if action == Action::Replace {
                    self.allow_replacement(approved, &id, step_with(&edits.new_object(&news)), has_generated_name)?;
                }
            }
            return Ok(reply);
        }
    }
}
