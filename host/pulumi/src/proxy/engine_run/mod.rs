//! The proxy during one run of the engine: a preview, or with an approved preview, the real thing.

mod changing;
mod checking;
mod late_steps;

use std::sync::{Arc, Mutex};

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::lookup;
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::step::Step;
use diffwarden_grpc::{Call, Channel, Code, Handled, Message, Reply};
use diffwarden_run::steering::{ObjectDecisions, ObjectKey, RunDecisions};
use diffwarden_support::failure::Failure;
use diffwarden_support::printable::printable;
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

use super::approved::ApprovedPreview;
use super::edits::{OldState, keep};
use super::guesses::Guesses;
use super::noting::{Due, Notes};
use super::protocol::{self as field, permit, read};
use super::ride_along::RideAlongValues;
use super::secrecy::Secrecy;
use super::wire::{properties, with_properties};
use super::{Proxy, withheld};

#[derive(Default)]
pub enum Mode {
    /// A preview or a refresh.
    #[default]
    Previewing,
    /// A preview that steers updates on a guess.
    Guessing(Guesses),
    /// A refresh that only rewrites the notes of these URNs. No provider takes part in it.
    Mending(HashSet<String>),
    Applying(Arc<ApprovedPreview>),
}

#[derive(Default)]
pub struct EngineRun {
    mode: Mode,
    resources: Mutex<HashMap<ObjectKey, Resource>>,
    pub(super) ride_along_values: Arc<RideAlongValues>,
    pub notes: Arc<Notes>,
    pub(super) keeps_notes: bool,
    pub(super) due_notes: Arc<HashMap<String, Due>>,
    pub(super) secrecy: Arc<Secrecy>,
}

/// What is decided about a resource, and what its calls have shown so far.
#[derive(Default)]
pub struct Resource {
    decided: ObjectDecisions,
    /// A decision that only tidies has stepped aside, so it gets no new one.
    is_untidy: bool,
    pub is_refreshed: bool,
    /// It is a provider that came through a shim.
    pub has_shim: bool,
    old: OldState,
    /// As its refresh found it in the state.
    stored: OldState,
    check: Option<Check>,
    pub progress: Progress,
    pub has_failed_delete: bool,
}

/// A resource's last Check.
struct Check {
    /// The inputs of its first one.
    given: Value,
    result: Value,
    has_generated_name: bool,
    /// An update that has a preview of its own starts every provider anew after it.
    connection: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    #[default]
    Untouched,
    /// The engine has set out to delete its old object, and has created no new one.
    Deleting,
    Created,
}

pub(super) fn refuse(failure: &Failure) -> Reply {
    Reply::failure(Code::FailedPrecondition, &printable(&format!("diffwarden: {failure}")))
}

fn unseen_destruction() -> Reply {
    refuse(&Failure::new(
        "this would destroy an object that the preview did not show going",
        "Run the command again, and review its preview. A replacement that was under way needs that run to finish.",
    ))
}

impl EngineRun {
    pub(super) fn new(mode: Mode, run_decisions: &RunDecisions, proxy: &Proxy) -> Self {
        let tidies = |one: &Decision| matches!(&mode, Mode::Applying(run) if run.judge.policy_set.only_tidies(one));
        let resource = |decided: &ObjectDecisions| Resource {
            is_untidy: decided.inactive.iter().any(|one| tidies(&one.decision)),
            decided: decided.clone(),
            ..Resource::default()
        };
        let resources = Mutex::new(run_decisions.0.iter().map(|(key, one)| (key.clone(), resource(one))).collect());
        Self {
            mode,
            resources,
            ride_along_values: proxy.ride_along_values.clone(),
            notes: Arc::default(),
            keeps_notes: proxy.keeps_notes,
            due_notes: lock(&proxy.due_notes).clone(),
            secrecy: proxy.secrecy(),
        }
    }

    fn approved(&self) -> Option<&ApprovedPreview> {
        if let Mode::Applying(approved) = &self.mode { Some(approved) } else { None }
    }

    pub(super) fn is_mending(&self) -> bool {
        matches!(self.mode, Mode::Mending(_))
    }

    pub fn guesses(&self) -> Option<&Guesses> {
        if let Mode::Guessing(guesses) = &self.mode { Some(guesses) } else { None }
    }

    /// Reads or alters the record of a resource.
    pub fn with<T>(&self, urn: &str, work: impl FnOnce(&mut Resource) -> T) -> T {
        work(lock(&self.resources).entry(ObjectKey::at(urn)).or_default())
    }

    /// What the program gave a resource, before any edit.
    pub fn given(&self, urn: &str) -> Option<Value> {
        self.with(urn, |resource| Some(resource.check.as_ref()?.given.clone()))
    }

    /// A step of this preview, with the secrets that the engine withheld where its provider's calls had them.
    pub fn with_secrets(&self, step: &Step) -> Step {
        let restored = self.with(&step.urn, |Resource { old, stored, check, .. }| {
            let old = if step.op == "refresh" { stored } else { old };
            withheld::restored(step, old, check.as_ref().map_or(&Value::Null, |check| &check.result))
        });
        restored.unwrap_or_else(|| step.clone())
    }

    /// Those in force, guesses included.
    pub fn decisions(&self) -> RunDecisions {
        let resources = lock(&self.resources);
        let steered = resources.iter().filter(|(_, resource)| !resource.decided.decisions.is_empty());
        RunDecisions(steered.map(|(key, resource)| (key.clone(), resource.decided.clone())).collect())
    }

    pub(super) fn decided(&self, urn: &str) -> ObjectDecisions {
        self.with(urn, |resource| resource.decided.clone())
    }

    fn retains(&self, key: &ObjectKey) -> Vec<Decision> {
        lock(&self.resources).get(key).map(|resource| resource.decided.retains()).unwrap_or_default()
    }

    /// A provider may give an old secret back unmarked, and the engine marks only what the program gave.
    pub(super) fn with_kept_secrets_marked(&self, urn: &str, reply: Message, place: u64) -> Result<Message, Reply> {
        let decided = self.decided(urn);
        let keeps = |one: &&Decision| one.kind == Kind::Ignore || one.value.as_ref().is_some_and(Value::holds_secret);
        let kept: Vec<&str> =
            decided.decisions.iter().filter(keeps).filter_map(|one| one.path.as_ref()?.attribute()).collect();
        if kept.is_empty() {
            return Ok(reply);
        }
        let marked = self.secrecy.with_old_marks(urn, &properties(&reply, place)?, &kept);
        with_properties(reply, place, &marked)
    }

    pub fn setup(&self, method: &str, request: &Message) -> Reply {
        field::provider_urns(request).for_each(|urn| self.with(&urn, |provider| provider.has_shim = true));
        let mut answer = Message::default();
        // The state's credentials may have expired, and mending a note needs none.
        if self.is_mending() && method == field::method::CONFIGURE {
            let reply =
                Message::default().with_integer(field::ACCEPTS_SECRETS, 1).with_integer(field::ACCEPTS_RESOURCES, 1);
            answer = answer.with(permit::REPLY, reply.encode());
        }
        Reply::success(&answer)
    }

    /// A refresh is made with this run's tokens, and the state keeps its own.
    pub async fn read(&self, provider: &Channel, call: &Call) -> Handled {
        let request = call.decoded()?;
        let urn = request.text(field::URN);
        if let Mode::Mending(urns) = &self.mode {
            let as_it_is = Message::default()
                .with(field::ID, request.bytes(field::ID))
                .with(read::OUTPUTS, request.bytes(field::OUTPUTS));
            let unasked = || refuse(&Failure::new("the engine refreshes more than it was asked to", "Run `refresh`."));
            return urns.contains(&urn).then(|| Reply::success(&as_it_is)).ok_or_else(unasked);
        }
        let stored = OldState::of(&request, read::OLD_INPUTS)?;
        self.with(&urn, |resource| (resource.is_refreshed, resource.stored) = (true, stored.clone()));
        let paths = self.ride_along_values.paths(&urn);
        if paths.is_empty() {
            return Ok(provider.call(call).await);
        }
        let sent = self.ride_along_values.renewed(&urn, &stored);
        let mut reply = provider.call(&call.with(&sent.put_into(request, read::OLD_INPUTS)?)).await.decoded()?;
        for (field, old, sent) in
            [(read::OUTPUTS, &stored.outputs, &sent.outputs), (read::INPUTS, &stored.inputs, &sent.inputs)]
        {
            let found = properties(&reply, field)?;
            let echoed = paths.iter().filter(|path| lookup(&found, path) == lookup(sent, path));
            reply = with_properties(reply, field, &keep(old, &found, echoed))?;
        }
        Ok(Reply::success(&reply))
    }
}
