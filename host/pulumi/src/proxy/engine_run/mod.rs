//! The proxy during one run of the engine: a preview, or with an approved preview, the real thing.

mod admission;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::lookup;
use diffwarden_core::plan::Action;
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::properties::object;
use diffwarden_formats::pulumi::step::Step;
use diffwarden_grpc::{Call, Channel, Code, Handled, Message, Reply};
use diffwarden_support::failure::Failure;
use diffwarden_support::printable::printable;
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

use super::approved::ApprovedPreview;
use super::diff::{self, DiffResponse};
use super::edits::{Edits, OldState, is_dynamic, keep};
use super::guesses::Guesses;
use super::names::is_named_anew;
use super::noting::Notes;
use super::protocol::{self as field, DIFF, UPDATE, check, permit, read};
use super::riders::Riders;
use super::secrecy::Secrecy;
use super::wire::{properties, with_properties};
use super::withheld;
use diffwarden_run::steering::{ObjectDecisions, ObjectKey, RunDecisions, unenforceable};

#[derive(Default)]
pub struct EngineRun {
    run_decisions: Mutex<RunDecisions>,
    approved: Option<Arc<ApprovedPreview>>,
    pub(super) riders: Arc<Riders>,
    pub notes: Arc<Notes>,
    pub(super) keeps_notes: bool,
    pub(super) secrecy: Arc<Secrecy>,
    /// Set for a refresh that only rewrites the notes of these URNs.
    pub(super) mending: Option<HashSet<String>>,
    /// The URNs that the engine has refreshed.
    read: Mutex<HashSet<String>>,
    /// The URNs at which a decision that only tidies has stepped aside. They get no new one.
    untidy: Mutex<HashSet<String>>,
    /// Set for a preview that steers updates on a guess.
    pub guesses: OnceLock<Guesses>,
    seen: Mutex<HashMap<String, SeenResource>>,
    /// The creates and updates that were judged as the run went.
    cleared: Mutex<HashSet<(String, Action)>>,
    /// The URNs whose old object the engine has set out to delete.
    pub deleted: Mutex<BTreeSet<String>>,
    pub created: Mutex<BTreeSet<String>>,
    /// The URNs of the providers that came through a shim.
    pub providers: Mutex<BTreeSet<String>>,
    pub retained: Mutex<Vec<String>>,
    pub failed_deletes: Mutex<Vec<String>>,
}

/// What earlier calls showed of a resource.
#[derive(Clone, Default)]
struct SeenResource {
    old: OldState,
    is_named_anew: bool,
    /// The inputs of its first Check.
    given: Option<Value>,
    /// The result of its last Check.
    checked: Value,
    /// The connection of its last Check. An update that has a preview of its own starts every provider anew after it.
    checked_on: Option<usize>,
}

pub(super) fn refuse(failure: &Failure) -> Reply {
    Reply::failure(Code::FailedPrecondition, &printable(&format!("diffwarden: {failure}")))
}

fn change_in_a_preview() -> Reply {
    refuse(&Failure::new("the engine tried to make a real change during a preview", "Report this."))
}

fn unseen_destruction() -> Reply {
    refuse(&Failure::new(
        "this would destroy an object that the preview did not show going",
        "Run the command again, and review its preview.",
    ))
}

fn go_ahead(request: &Message) -> Reply {
    Reply::success(&Message::default().with(permit::REQUEST, request.encode()))
}

fn key(urn: &str) -> ObjectKey {
    ObjectKey { address: urn.to_owned(), deposed: None }
}

impl EngineRun {
    pub(super) fn new(
        run_decisions: RunDecisions,
        approved: Option<ApprovedPreview>,
        riders: Arc<Riders>,
        secrecy: Arc<Secrecy>,
        keeps_notes: bool,
    ) -> Self {
        let tidies =
            |decision: &Decision| approved.as_ref().is_some_and(|run| run.judge.policy_set.only_tidies(decision));
        let untidy =
            run_decisions.0.iter().filter(|(_, decided)| decided.inactive.iter().any(|one| tidies(&one.decision)));
        Self {
            untidy: Mutex::new(untidy.map(|(key, _)| key.address.clone()).collect()),
            run_decisions: Mutex::new(run_decisions),
            approved: approved.map(Arc::new),
            riders,
            secrecy,
            keeps_notes,
            ..Self::default()
        }
    }

    pub fn has_read(&self, urn: &str) -> bool {
        lock(&self.read).contains(urn)
    }

    /// What the program gave a resource, before any edit.
    pub fn given(&self, urn: &str) -> Option<Value> {
        lock(&self.seen).get(urn)?.given.clone()
    }

    /// A step of this preview, with the secrets that the engine withheld where its provider's calls had them.
    pub fn with_secrets(&self, step: &Step) -> Step {
        let seen = lock(&self.seen);
        let seen = seen.get(&step.urn).filter(|_| step.op != "refresh");
        seen.and_then(|seen| withheld::restored(step, &seen.old, &seen.checked)).unwrap_or_else(|| step.clone())
    }

    pub fn has_in_force(&self, run_decisions: &RunDecisions) -> bool {
        lock(&self.run_decisions).signature() == run_decisions.signature()
    }

    pub fn is_borne_out_by(&self, run_decisions: &RunDecisions) -> bool {
        lock(&self.run_decisions)
            .0
            .iter()
            .all(|(key, guessed)| run_decisions.keeps(key, &guessed.for_existing_object()))
    }

    fn decided(&self, urn: &str) -> ObjectDecisions {
        lock(&self.run_decisions).0.get(&key(urn)).cloned().unwrap_or_default()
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
        lock(&self.providers).extend(field::provider_urns(request));
        let mut answer = Message::default();
        // The state's credentials may have expired, and mending a note needs none.
        if self.mending.is_some() && method == field::method::CONFIGURE {
            let reply =
                Message::default().with_integer(field::ACCEPTS_SECRETS, 1).with_integer(field::ACCEPTS_RESOURCES, 1);
            answer = answer.with(permit::REPLY, reply.encode());
        }
        Reply::success(&answer)
    }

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
        self.riders.note_inputs(&urn, given.clone());
        let earlier = lock(&self.seen).get(&urn).cloned().unwrap_or_default();
        let old = if is_new {
            earlier.old
        } else {
            OldState { inputs: old_inputs, outputs: properties(&request, check::OLD_OUTPUTS)? }
        };
        let mut is_admitted = false;
        loop {
            let decided = self.decided(&urn);
            let edits = Edits::new(&urn, &decided, &old);
            if let Some(set) = edits.lost_secret() {
                return Err(refuse(&unenforceable(
                    &urn,
                    set,
                    "the engine does not pass on the old secret in this kind of run",
                )));
            }
            let news = if is_new { edits.new_object(&given) } else { edits.existing_object(&given) };
            let with_news =
                |news: &Value| with_properties(request.clone(), check::NEWS, news).map(|edited| call.with(&edited));
            let mut reply = provider.call(&with_news(&news)?).await.decoded()?;
            if !is_new && edits.held().next().is_some() && reply.has(check::FAILURES) {
                reply = provider.call(&with_news(&edits.existing_object_as_given(&given))?).await.decoded()?;
            }
            let checked = properties(&reply, check::INPUTS)?;
            self.guesses.get().into_iter().for_each(|guesses| guesses.note_check(&urn, call, &checked));
            let first_given = earlier.given.clone().or_else(|| Some(given.clone()));
            let seen = SeenResource {
                old: old.clone(),
                is_named_anew: is_named_anew(&given, &checked),
                given: first_given,
                checked: checked.clone(),
                checked_on: Some(connection),
            };
            lock(&self.seen).insert(urn.clone(), seen);
            let is_accepted = !reply.has(check::FAILURES);
            let Some(approved) = self.approved.as_ref().filter(|_| is_new && is_accepted) else { return Ok(reply) };
            let step = match approved.old_id(&urn) {
                None if approved.has_shown(&urn, Action::Create, &checked) => return Ok(reply),
                None => approved.step("create", &urn, None, Some(&checked)),
                // An object that never had inputs is checked with none, and is not being replaced for that.
                Some(_) if approved.had_no_inputs(&urn) || approved.has_shown(&urn, Action::Replace, &checked) => {
                    return Ok(reply);
                }
                Some(id) if approved.going(&urn, id).is_none() && !approved.is_uncompared(&urn, id) => {
                    return Err(unseen_destruction());
                }
                Some(_) => approved.replacement(&urn, &checked),
            };
            if !self.settle(approved, step.clone(), step.clone(), &mut is_admitted).await? {
                if let Some(id) = approved.old_id(&urn) {
                    self.allow_replacement(approved, id, step, false).await?;
                }
                lock(&self.cleared).insert((urn, Action::Create));
                return Ok(reply);
            }
        }
    }

    pub async fn diff(&self, connection: usize, provider: &Channel, call: &Call) -> Handled {
        if self.mending.is_some() {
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
        let old =
            OldState { inputs: properties(&request, DIFF.old_inputs)?, outputs: properties(&request, field::OUTPUTS)? };
        let (is_named_anew, is_checked) = {
            let mut seen = lock(&self.seen);
            let seen = seen.entry(urn.clone()).or_default();
            seen.old = old.clone();
            (seen.is_named_anew, seen.checked_on == Some(connection))
        };
        // Before a delete-first replacement, the engine tries its dependents with unknowns.
        let (is_speculative, mut is_admitted) = (object(&news).holds_unknown(), false);
        // A refresh compares with the old inputs, before any Check. That is no change, and must decide nothing.
        let approved = self.approved.as_ref().filter(|_| is_checked || is_speculative);
        let is_uncompared = approved.is_some_and(|approved| approved.is_uncompared(&urn, &id));
        loop {
            let decided = self.decided(&urn);
            let edits = Edits { holds_riders: true, ..Edits::new(&urn, &decided, &old) };
            let mut response = diff::steered(provider, call, edits, is_named_anew).await?;
            let reply = Reply::success(&response.0);
            if let Some(state) = approved
                .filter(|_| !is_speculative || is_uncompared)
                .and_then(|approved| approved.previewed_state(&urn))
            {
                let inputs = Edits::new(&urn, &decided, &old).existing_object(&news);
                response = response.as_the_engine_takes_it(state, &old.inputs, &inputs);
            }
            let action = response.action(news != old.inputs);
            if let Some(guesses) = self.guesses.get().filter(|_| action == Action::Update && is_checked)
                && !is_speculative
                && decided.decisions.is_empty()
                && let Some((guessed, steered)) = guesses.make(provider, call, &old, &response, &self.notes).await
            {
                lock(&self.run_decisions).0.insert(key(&urn), guessed);
                return Ok(Reply::success(&steered.0));
            }
            if let Some(approved) = approved.filter(|_| action != Action::NoOp) {
                let edits = Edits::new(&urn, &decided, &old);
                let step_with = |inputs: &Value| {
                    let mut step = approved.step(action.name(), &urn, Some((&id, &old)), Some(inputs));
                    response.explain(&mut step);
                    step
                };
                // A dependent that is to be replaced is deleted next, so this is the last moment to judge that.
                let is_decisive = !is_speculative || (is_uncompared && action == Action::Replace);
                if is_decisive && (is_admitted || !approved.has_shown(&urn, action, &news)) {
                    let sent =
                        if action == Action::Replace { edits.new_object(&news) } else { edits.existing_object(&news) };
                    if self.settle(approved, step_with(&news), step_with(&sent), &mut is_admitted).await? {
                        continue;
                    }
                    lock(&self.cleared).insert((urn.clone(), action));
                }
                // By the time of its Delete, the object's dependents may be gone.
                if action == Action::Replace {
                    self.allow_replacement(approved, &id, step_with(&edits.new_object(&news)), is_named_anew).await?;
                }
            }
            return Ok(reply);
        }
    }

    /// A refresh is made with this run's tokens, and the state keeps its own.
    pub async fn read(&self, provider: &Channel, call: &Call) -> Handled {
        let request = call.decoded()?;
        let urn = request.text(field::URN);
        if let Some(urns) = &self.mending {
            let as_it_is = Message::default()
                .with(field::ID, request.bytes(field::ID))
                .with(read::OUTPUTS, request.bytes(field::OUTPUTS));
            let unasked = || refuse(&Failure::new("the engine refreshes more than it was asked to", "Run `refresh`."));
            return urns.contains(&urn).then(|| Reply::success(&as_it_is)).ok_or_else(unasked);
        }
        lock(&self.read).insert(urn.clone());
        let riders = self.riders.paths(&urn);
        if riders.is_empty() {
            return Ok(provider.call(call).await);
        }
        let (outputs, inputs) = (properties(&request, field::OUTPUTS)?, properties(&request, read::OLD_INPUTS)?);
        let [new_outputs, new_inputs] = [&outputs, &inputs].map(|old| self.riders.renewed(&urn, old, &inputs));
        let request =
            with_properties(with_properties(request, field::OUTPUTS, &new_outputs)?, read::OLD_INPUTS, &new_inputs)?;
        let mut reply = provider.call(&call.with(&request)).await.decoded()?;
        for (field, old, sent) in [(read::OUTPUTS, &outputs, &new_outputs), (read::INPUTS, &inputs, &new_inputs)] {
            let found = properties(&reply, field)?;
            let echoed = riders.iter().filter(|path| lookup(&found, path) == lookup(sent, path));
            reply = with_properties(reply, field, &keep(old, &found, echoed))?;
        }
        Ok(Reply::success(&reply))
    }

    /// Lets a create or an update through only if the preview showed it, or it was judged at its Check or its Diff.
    fn allow(&self, urn: String, action: Action, is_preview: bool) -> Result<(), Reply> {
        let Some(approved) = &self.approved else {
            return if is_preview { Ok(()) } else { Err(change_in_a_preview()) };
        };
        let previewed = approved.previewed_action(&urn);
        let is_shown = previewed == Some(action) || (previewed, action) == (Some(Action::Replace), Action::Create);
        if is_shown || lock(&self.cleared).contains(&(urn, action)) {
            return Ok(());
        }
        Err(refuse(&Failure::new(
            format!("the preview did not show this {action}"),
            "Run the command again, and review its preview.",
        )))
    }

    pub fn create(&self, request: &Message) -> Handled {
        let is_preview = request.integer(field::CREATE_IS_PREVIEW) != 0;
        self.allow(request.text(field::CREATE_URN), Action::Create, is_preview).map(|()| go_ahead(request))
    }

    pub fn update(&self, request: Message) -> Handled {
        let urn = request.text(field::URN);
        self.allow(urn.clone(), Action::Update, request.integer(field::UPDATE_IS_PREVIEW) != 0)?;
        self.guesses.get().into_iter().for_each(|guesses| guesses.note_update(&urn));
        let old = OldState {
            inputs: properties(&request, UPDATE.old_inputs)?,
            outputs: properties(&request, field::OUTPUTS)?,
        };
        Ok(go_ahead(&Edits::new(&urn, &self.decided(&urn), &old).request(request, &UPDATE, false)?))
    }

    pub async fn delete(&self, request: Message) -> Handled {
        let approved = self.approved.as_ref().ok_or_else(change_in_a_preview)?;
        let (urn, id) = (request.text(field::URN), request.text(field::ID));
        let old = OldState {
            inputs: properties(&request, field::DELETE_OLD_INPUTS)?,
            outputs: properties(&request, field::OUTPUTS)?,
        };
        let going = approved.going(&urn, &id);
        let mut is_retained = going.is_some_and(|at| {
            lock(&self.run_decisions).get(&approved.plan[at]).is_some_and(|decided| decided.has(Kind::Retain))
        });
        if !is_retained && (going.is_none() || is_dynamic(&urn)) {
            let judged = Self::judge(approved, approved.step("delete", &urn, Some((&id, &old)), None), None).await?;
            is_retained = going.is_none() && judged.decided.has(Kind::Retain);
            self.riders.add_paths(&urn, judged.riders);
        }
        lock(&self.deleted).insert(urn.clone());
        if is_retained {
            lock(&self.retained).push(urn);
            return Ok(Reply::success(
                &Message::default().with(permit::NOTE, "retained by diffwarden: dropped from the state, not deleted"),
            ));
        }
        going.ok_or_else(unseen_destruction)?;
        let [outputs, inputs] = [&old.outputs, &old.inputs].map(|stale| self.riders.renewed(&urn, stale, &old.inputs));
        Ok(go_ahead(&with_properties(
            with_properties(request, field::OUTPUTS, &outputs)?,
            field::DELETE_OLD_INPUTS,
            &inputs,
        )?))
    }
}
