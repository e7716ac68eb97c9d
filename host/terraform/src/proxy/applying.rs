//! The proxy during an apply. The engine plans each change once more, and then applies it.

use std::sync::{Arc, Mutex};

use diffwarden_core::plan::{Action, Drift, Plan, Role};
use diffwarden_core::value::Value;
use diffwarden_grpc::{Handled, Message, Reply};
use diffwarden_judge::Judge;
use diffwarden_run::notes::PlannedSecrecy;
use diffwarden_run::steering::admission::{Admission, Admitted, CallKey, ProviderCall};
use diffwarden_run::steering::fingerprint;
use diffwarden_support::printable::printable;
use diffwarden_support::sync::lock;
use foldhash::HashMap;
use tokio::sync::watch;
use tokio::task::block_in_place;

use super::guards::GuardedChanges;
use super::invocations::ApprovedInvocations;
use super::packed;
use super::protocol::{
    self, Tag, apply_reply, change_request, plan_reply, read_reply, refuse_apply, refuse_invocation, refuse_plan,
    refuse_read,
};
use super::resource_call::ResourceCall;
use super::results::Results;
use super::steering_plan::{Object, SteeringPlan};
use super::twins::Twins;

const NOT_TOLD_FROM_TWINS: &str = "it could not be told from its twins";
const NOT_IN_THE_PLAN: &str = "it is not as the plan recorded it";

pub struct ApplyPhase {
    steering_plan: SteeringPlan,
    plan: Arc<Plan>,
    pub admission: Admission,
    results: Results,
    invocations: ApprovedInvocations,
    guarded: GuardedChanges,
    secrecy: PlannedSecrecy,
    /// By address.
    twin_objects: HashMap<String, usize>,
    /// By steered object, the drift of the one that it replaces.
    drifts: Vec<Option<Drift>>,
    pub twins: Twins,
    /// The plan calls whose apply has to be edited. The object is None for a twin.
    tickets: Mutex<Vec<(ResourceCall, Option<usize>)>>,
    is_stopped: watch::Sender<bool>,
}

impl ApplyPhase {
    pub fn new(
        steering_plan: SteeringPlan,
        plan: &Arc<Plan>,
        as_written: &Plan,
        admission: Admission,
        judge: &Judge,
    ) -> Self {
        for change in plan.ids().map(|id| &plan[id]).filter(|change| change.metadata.role == Role::Managed) {
            admission.approve_change(change, |action| {
                let id = change.body().before.get("id").filter(|_| action != Action::Create);
                let id = id.and_then(|id| Some(id.revealed().as_str()?.to_owned()));
                [CallKey(change.type_name.as_str().to_owned(), action, id)]
            });
        }
        let late = steering_plan.objects.iter().enumerate().filter(|(_, object)| object.edits.binds_late);
        let twin_objects = late.map(|(at, object)| (object.key.address.clone(), at)).collect();
        let drift = |object: &Object| as_written.drift(as_written.at(&object.key.address)?).cloned();
        let drifts = steering_plan.objects.iter().map(drift).collect();
        let (invocations, guarded) =
            (ApprovedInvocations::of(plan), GuardedChanges::new(&admission, plan, &judge.facts));
        let (results, twins, tickets, is_stopped) = Default::default();
        let mut secrecy = PlannedSecrecy::default();
        secrecy.learn(plan);
        // Only the plan as written shows the values that steering keeps out of the state, and which of them are secrets.
        secrecy.learn(as_written);
        Self {
            steering_plan,
            plan: plan.clone(),
            admission,
            results,
            invocations,
            guarded,
            secrecy,
            twin_objects,
            drifts,
            twins,
            tickets,
            is_stopped,
        }
    }

    /// The user has interrupted the run.
    pub fn stop(&self) {
        self.twins.close();
        self.is_stopped.send_replace(true);
    }

    pub fn retained_so_far(&self) -> usize {
        lock(&self.admission.retained).len()
    }

    /// The engine says that it is about to create, update or read the object at this address.
    pub fn announce(&self, address: &str, is_create: bool) {
        self.twin_objects
            .get(address)
            .filter(|_| is_create)
            .into_iter()
            .for_each(|&object| self.twins.announce(object));
        self.plan.at(address).into_iter().for_each(|id| self.results.begin(id));
    }

    /// The engine says that it has done so, and gives one key of the object and its value.
    pub fn complete(&self, address: &str, named: (&str, &str)) {
        let followed = self.plan.at(address).filter(|&id| self.guarded.follow(self.plan[id].type_name.as_str()));
        let applied = followed.and_then(|id| self.results.complete(&self.plan, id, named));
        applied.into_iter().for_each(|call| self.admission.add_applied(call));
    }

    pub async fn plan(&self, resource_call: ResourceCall) -> Handled {
        let type_name = resource_call.type_name();
        let steered = self.steering_plan.of_type(&type_name);
        let Some(of_type) = steered.filter(|_| !resource_call.is_null(change_request::NEW_STATE)) else {
            return Ok(resource_call.forward().await);
        };
        let refuse = |why| refuse_plan(&format!("A policy steers objects of this type, but {why}. Plan again."));
        let is_new = resource_call.is_new();
        // If a steered object goes unrecognised, the engine itself sees that the plan differs, except for these.
        let Some(object) = resource_call.object_in(&self.steering_plan)?.map_err(refuse)? else {
            let is_in_doubt = !is_new && of_type.has_sets_at_apply;
            return if is_in_doubt { Err(refuse(NOT_IN_THE_PLAN)) } else { Ok(resource_call.forward().await) };
        };
        let is_twin = is_new && self.steering_plan.objects[object].edits.binds_late;
        let edits = self.steering_plan.edits_to_plan(object, is_new);
        let reply = resource_call.plan(edits, None).await?;
        if protocol::has_error(&reply, plan_reply::DIAGNOSTICS) || edits.is_empty() {
            return Ok(Reply::success(&reply));
        }
        let ticket = {
            let mut tickets = lock(&self.tickets);
            tickets.push((resource_call, (!is_twin).then_some(object)));
            tickets.len() - 1
        };
        if is_twin && !self.twins.take_turn(ticket).await {
            return Err(refuse(NOT_TOLD_FROM_TWINS));
        }
        Ok(Reply::success(&Tag::Ticket.add(reply, ticket)))
    }

    pub async fn apply(&self, mut resource_call: ResourceCall, writes_a_note: bool) -> Handled {
        let ticket;
        (resource_call.request, ticket) = Tag::Ticket.take(resource_call.request);
        let refuse = |why: &str| refuse_apply(&format!("This object was left as it was, because {why}. Plan again."));
        let action =
            match [change_request::PRIOR_STATE, change_request::NEW_STATE].map(|side| resource_call.is_null(side)) {
                [_, true] => Action::Delete,
                [true, _] => Action::Create,
                _ => Action::Update,
            };
        if !self.twin_objects.is_empty() && !self.twins.has_events().await {
            return Err(refuse("a wrapper holds back the engine's output, without which twins cannot be told apart"));
        }
        // Unlike a plan call, it has the code's own values under `ignore_changes`.
        let configuration = resource_call.configuration();
        let (request, is_planned_anew, object) = self.steered(&resource_call, ticket, action).await.map_err(refuse)?;
        let resource_call = ResourceCall { request, ..resource_call };
        let (type_name, is_delete) = (resource_call.type_name(), action == Action::Delete);
        let after =
            (!is_delete && self.guarded.cover(&type_name)).then(|| resource_call.value(change_request::NEW_STATE));
        let call = ProviderCall {
            unjudged: after.transpose()?.map(|after| (self.guarded.fitting(&resource_call, action, &after), after)),
            is_retained: is_delete && self.is_retained(&resource_call)?,
            key: CallKey(type_name, action, resource_call.id_in(change_request::PRIOR_STATE)),
            may_be_repeated: false,
        };
        if let Some((fits, _)) = &call.unjudged {
            self.results.catch_up(fits).await;
        }
        match block_in_place(|| self.admission.admit(call)) {
            Admitted::Forward if is_delete => return Ok(resource_call.forward().await),
            Admitted::Forward => {}
            Admitted::Retain => {
                return Ok(Reply::success(&Message::default().with(apply_reply::NEW_STATE, protocol::null())));
            }
            Admitted::NotApproved => return Err(refuse(&format!("the approved plan has no such {action}"))),
            Admitted::Vetoed(why) => {
                let detail = format!("This {action} was not made. Now that its values are known, {why}");
                return Err(refuse_apply(&printable(&detail)));
            }
        }
        let mut reply = resource_call.forward().await.decoded()?;
        self.take_in(&resource_call, action, &reply);
        if writes_a_note && let Ok(configuration) = configuration {
            let mut is_stopped = self.is_stopped.subscribe();
            let stopped = async { _ = is_stopped.wait_for(|is_stopped| *is_stopped).await };
            let inherited = object.filter(|_| action == Action::Create).and_then(|object| self.drifts[object].as_ref());
            reply = resource_call
                .with_new_note(reply, &configuration, &self.secrecy, (ticket.is_some(), inherited), stopped)
                .await;
        }
        if is_planned_anew {
            // The result departs from what the engine takes to be the plan.
            reply = reply.with_integer(apply_reply::LEGACY_TYPE_SYSTEM, 1);
        }
        Ok(Reply::success(&reply))
    }

    /// A read that the plan deferred. Only Rego sees those.
    pub async fn read_data_source(&self, read: ResourceCall) -> Handled {
        let type_name = read.type_name();
        let of = self.guarded.follow(&type_name).then(|| read.provider.type_of_data_source(&type_name)).flatten();
        let Some(of) = of else { return Ok(read.forward().await) };
        let decode = |message: &Message, field| packed::decode(&protocol::packed(message, field), &of);
        let given = decode(&read.request, protocol::CONFIG).ok_or_else(Reply::undecodable)?;
        // In the plan, what the code leaves out is unknown.
        let sent = given.map_children(|value| if *value == Value::Null { Value::Unknown } else { value.clone() });
        let fits = self.guarded.fitting(&read, Action::Read, &sent);
        if self.guarded.cover(&type_name) {
            self.results.catch_up(&fits).await;
            let refuse =
                |why| refuse_read(&printable(&format!("This was not read. Now that its arguments are known, {why}")));
            block_in_place(|| self.admission.ask_guards(&fits, &sent)).map_err(refuse)?;
        }
        let reply = read.forward().await;
        let result = reply.decoded().ok().and_then(|reply| decode(&reply, read_reply::NEW_STATE));
        let applied = result.and_then(|result| self.results.add(fits, sent, result));
        applied.into_iter().for_each(|call| self.admission.add_applied(call));
        Ok(reply)
    }

    fn take_in(&self, resource_call: &ResourceCall, action: Action, reply: &Message) {
        let type_name = resource_call.type_name();
        if self.guarded.follow(&type_name)
            && !protocol::has_error(reply, apply_reply::DIAGNOSTICS)
            && let Ok(sent) = resource_call.value(change_request::NEW_STATE)
            && let Ok(result) = resource_call.value_in(reply, apply_reply::NEW_STATE)
            && let Some(call) = self.results.add(self.guarded.alike(&type_name, action, &sent), sent, result)
        {
            self.admission.add_applied(call);
        }
    }

    /// The error is the reply to an action that must not be invoked.
    pub fn admit_invocation(&self, invocation: &ResourceCall) -> Result<(), Reply> {
        let (type_name, sent) = (invocation.type_name(), protocol::packed(&invocation.request, protocol::CONFIG));
        let of = invocation.provider.type_of_action(&type_name).ok_or_else(Reply::undecodable)?;
        let configuration = packed::decode_for_matching(&sent, &of).ok_or_else(Reply::undecodable)?;
        let refuse = |why: &str| refuse_invocation(&printable(&format!("This action was not invoked. {why}")));
        if !self.invocations.take(&type_name, &configuration) {
            return Err(refuse("The approved plan has no such invocation. Plan again."));
        }
        let after = packed::decode(&sent, &of).unwrap_or(configuration);
        let changes = self.guarded.fitting(invocation, Action::Create, &after);
        let answer = block_in_place(|| self.admission.ask_guards(&changes, &after));
        answer.map_err(|why| refuse(&format!("Now that its values are known, {why}")))
    }

    /// The request of a create or an update with its edits, whether the provider had to plan it anew, and its object.
    async fn steered(
        &self,
        resource_call: &ResourceCall,
        ticket: Option<usize>,
        action: Action,
    ) -> Result<(Message, bool, Option<usize>), &'static str> {
        let Some((ticket, (planned, object))) = ticket
            .filter(|_| action != Action::Delete)
            .and_then(|ticket| Some((ticket, lock(&self.tickets).get(ticket)?.clone())))
        else {
            return Ok((resource_call.request.clone(), false, None));
        };
        let object = match object {
            Some(object) => object,
            None => self.twins.claim(ticket).await.ok_or(NOT_TOLD_FROM_TWINS)?,
        };
        let object_edits = &self.steering_plan.objects[object].edits;
        let (edits, is_planned_anew) = match action {
            Action::Create => (&object_edits.new, object_edits.binds_late),
            _ => (&object_edits.existing, object_edits.sets_at_apply),
        };
        // Some providers take their values from the configuration, and not from the plan.
        let configuration = planned.with_edits(edits).map_err(|_| NOT_IN_THE_PLAN)?.bytes(change_request::CONFIG);
        let request = resource_call.request.clone().with(change_request::CONFIG, configuration);
        if !is_planned_anew {
            return Ok((request, false, Some(object)));
        }
        let plan =
            planned.plan(edits, None).await.ok().filter(|plan| !protocol::has_error(plan, plan_reply::DIAGNOSTICS));
        let plan = plan.ok_or("its provider refuses the steered values")?;
        let request = request.with(change_request::NEW_STATE, plan.bytes(plan_reply::PLANNED_STATE));
        Ok((request.with(change_request::PRIVATE, plan.bytes(plan_reply::PRIVATE)), true, Some(object)))
    }

    /// Where anything of a type is retained, only a delete that is known to be meant goes through.
    fn is_retained(&self, resource_call: &ResourceCall) -> Result<bool, Reply> {
        let type_name = resource_call.type_name();
        if !self.steering_plan.of_type(&type_name).is_some_and(|of_type| of_type.has_retained) {
            return Ok(false);
        }
        let state = fingerprint(&resource_call.value(change_request::PRIOR_STATE)?);
        match self.steering_plan.destroyed(&type_name, &state).and_then(|found| found.ok_or(NOT_IN_THE_PLAN)) {
            Ok(object) => Ok(self.steering_plan.objects[object].edits.is_retained),
            Err(why) => Err(refuse_apply(&format!("This object may be one to retain, but {why}. It was not deleted."))),
        }
    }
}
