//! The proxy during one plan.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use diffwarden_grpc::{Handled, Message, Reply};
use diffwarden_judge::Judge;
use diffwarden_run::steering::{ValueEdit, fingerprint};
use diffwarden_support::sync::lock;
use foldhash::HashSet;

use super::guess::Guess;
use super::protocol::{self, Tag, change_request, plan_reply, read_reply, read_request, refuse_plan};
use super::resource_call::ResourceCall;
use super::restating::Restatements;
use super::steering_plan::SteeringPlan;

/// The summary of a warning that we add to each plan reply. The engine prints it with the call's address.
pub const TOKEN: &str = "diffwarden call ";

#[derive(Default)]
pub struct PlanPhase {
    /// The number of this pass.
    pub pass: usize,
    pub steering_plan: SteeringPlan,
    /// Given in a pass that steers updates on a guess.
    pub judge: Option<Arc<Judge>>,
    /// Whether a refresh that fails is answered with the old state, in case its object turns out to be retained.
    pub excuses_reads: bool,
    pub restatements: Arc<Restatements>,
    pub calls: Mutex<Vec<PlanCall>>,
    /// The type and the configuration of each resource that the engine had validated.
    pub validated: Mutex<HashSet<(String, Bytes)>>,
    /// The refreshes, which alone show the provider of an object that is to be deleted.
    pub reads: Mutex<Vec<ResourceCall>>,
    /// The calls that plan a provider's action, which show its provider.
    pub actions: Mutex<Vec<ResourceCall>>,
    /// The type and the fingerprint of each object whose refresh was excused.
    pub excused: Mutex<Vec<(String, String)>>,
}

#[derive(Clone)]
pub struct PlanCall {
    pub resource_call: ResourceCall,
    /// The object of the steering plan that the call was taken to be for.
    pub taken_for: Option<usize>,
    pub guess: Option<Guess>,
    pub reply: Message,
    /// The call for the new object of a replacement. The engine drops its warnings, so no token tells its address.
    pub second: Option<usize>,
}

impl PlanPhase {
    pub async fn plan(&self, mut resource_call: ResourceCall) -> Handled {
        let first_call;
        (resource_call.request, first_call) = Tag::FirstCall.take(resource_call.request);
        if resource_call.is_null(change_request::NEW_STATE) {
            return Ok(resource_call.forward().await);
        }
        let is_new = resource_call.is_new();
        let (taken_for, edits) = self.steering_of(&resource_call, first_call)?;
        resource_call.validate(edits).await.map_err(|error| {
            refuse_plan(&format!(
                "A policy sets a value that the provider rejects. {error}\n\nCorrect or skip that policy."
            ))
        })?;
        let (mut guess, mut reply) = (None, resource_call.plan(edits, Some(self.pass)).await?);
        if let Some(judge) = &self.judge
            && let Some((made, steered)) = resource_call.guess(judge, &reply, self.pass).await
        {
            (guess, reply) = (Some(made), steered);
        }
        let mut calls = lock(&self.calls);
        let number = calls.len();
        calls.push(PlanCall { resource_call, taken_for, guess, reply: reply.clone(), second: None });
        if let Some(first) = first_call.filter(|_| is_new).and_then(|first| calls.get_mut(first)) {
            first.second = Some(number);
        }
        // Only the engine knows whether a trigger or a flag replaces the object, so every existing one is tagged.
        let reply = if is_new { reply } else { Tag::FirstCall.add(reply, number) };
        Ok(Reply::success(&reply.plus(plan_reply::DIAGNOSTICS, protocol::warning(format!("{TOKEN}{number}")))))
    }

    /// The object of the steering plan that a call is for, and the edits that it gets.
    fn steering_of(
        &self,
        resource_call: &ResourceCall,
        first_call: Option<usize>,
    ) -> Result<(Option<usize>, &[ValueEdit]), Reply> {
        let (type_name, is_new) = (resource_call.type_name(), resource_call.is_new());
        let taken_for = match first_call {
            _ if self.steering_plan.of_type(&type_name).is_none() => Ok(None),
            Some(first) if is_new => Ok(lock(&self.calls).get(first).and_then(|first| first.taken_for)),
            _ => resource_call.object_in(&self.steering_plan)?,
        };
        let taken_for = taken_for.map_err(|why| refuse_plan(&format!("A policy steers this object, but {why}.")))?;
        Ok((taken_for, taken_for.map_or(&[], |object| self.steering_plan.edits_to_plan(object, is_new))))
    }

    /// Takes the calls of a pass that was steered by guesses alone, as if the engine made them again.
    /// Returns whether each gets the same reply, in which case the engine would make the same plan.
    pub async fn repeats(&self, earlier: &Self) -> bool {
        let (calls, mut first_calls) = (lock(&earlier.calls).clone(), foldhash::HashMap::default());
        for (number, call) in calls.into_iter().enumerate() {
            first_calls.extend(call.second.map(|second| (second, number)));
            let steering = self.steering_of(&call.resource_call, first_calls.get(&number).copied());
            let Ok((taken_for, edits)) = steering else { return false };
            let is_same = edits == call.guess.as_ref().map_or(&[][..], |guess| &guess.edits)
                || call.resource_call.plan(edits, Some(self.pass)).await.is_ok_and(|reply| reply == call.reply);
            if !is_same {
                return false;
            }
            lock(&self.calls).push(PlanCall { taken_for, guess: None, ..call });
        }
        lock(&self.reads).clone_from(&lock(&earlier.reads));
        lock(&self.actions).clone_from(&lock(&earlier.actions));
        lock(&self.excused).clone_from(&lock(&earlier.excused));
        true
    }

    /// With its API server down, an object cannot be refreshed; one that is retained does not have to be.
    pub async fn read(&self, resource_call: ResourceCall) -> Handled {
        lock(&self.reads).push(resource_call.clone());
        let reply = resource_call.instance.call_or_reuse(&resource_call.call, self.pass).await;
        if !self.excuses_reads || !protocol::has_error(&reply.decoded()?, read_reply::DIAGNOSTICS) {
            return Ok(reply);
        }
        let state = fingerprint(&resource_call.value(read_request::CURRENT_STATE)?);
        lock(&self.excused).push((resource_call.type_name(), state));
        let as_it_was =
            Message::default().with_fields_of(&resource_call.request, read_request::OBJECT, read_reply::OBJECT);
        Ok(Reply::success(&as_it_was))
    }
}
