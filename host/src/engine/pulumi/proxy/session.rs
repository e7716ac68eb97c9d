//! The proxy during one run of the engine: a preview, or with a gate, the real thing.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use diffwarden_core::decision::Kind;
use diffwarden_core::path::lookup;
use diffwarden_core::plan::Action;
use foldhash::HashMap;

use super::diff::{self, is_named_anew};
use super::edits::{Edits, Old, is_dynamic, keep};
use super::gate::{Finding, Gate};
use super::protocol::{self as field, DIFF, UPDATE, check, clearance};
use super::wire::{properties, with_properties};
use crate::engine::pulumi::read::properties::object;
use crate::engine::pulumi::read::step::Step;
use crate::failure::Failure;
use crate::proxy::{Call, Channel, Code, Handled, Message, Reply};
use crate::report::printable::printable;
use crate::steering::{Key, Ledger, Orders};
use crate::sync::lock;

#[derive(Default)]
pub struct Session {
    ledger: Mutex<Ledger>,
    gate: Option<Arc<Gate>>,
    seen: Mutex<HashMap<String, Seen>>,
    /// The URNs of the providers that came through a shim.
    pub providers: Mutex<BTreeSet<String>>,
    pub retained: Mutex<Vec<String>>,
    pub failed_deletes: Mutex<Vec<String>>,
}

/// What earlier calls showed of a resource.
#[derive(Clone, Default)]
struct Seen {
    old: Old,
    is_named_anew: bool,
}

fn refuse(failure: &Failure) -> Reply {
    Reply::failure(Code::FailedPrecondition, &printable(&format!("diffwarden: {failure}")))
}

fn unseen_destruction() -> Reply {
    refuse(&Failure::new(
        "this would destroy an object that the preview did not show going",
        "Run the command again, and review its preview.",
    ))
}

fn go_ahead(request: &Message) -> Reply {
    Reply::success(&Message::default().with(clearance::REQUEST, request.encode()))
}

fn key(urn: &str) -> Key {
    Key { address: urn.to_owned(), deposed: None }
}

impl Session {
    pub fn new(ledger: Ledger, gate: Option<Gate>) -> Self {
        Self { ledger: Mutex::new(ledger), gate: gate.map(Arc::new), ..Self::default() }
    }

    fn orders(&self, urn: &str) -> Orders {
        lock(&self.ledger).0.get(&key(urn)).cloned().unwrap_or_default()
    }

    async fn judge(gate: &Arc<Gate>, step: Step) -> Result<Finding, Reply> {
        let gate = gate.clone();
        let judged = tokio::task::spawn_blocking(move || gate.judge(step)).await.map_err(|_| Reply::undecodable())?;
        judged.map_err(|failure| refuse(&failure))
    }

    /// Judges a step on the spot, and adds its orders to the approved ones. Returns whether there are new ones.
    async fn admit(&self, gate: &Arc<Gate>, step: Step) -> Result<bool, Reply> {
        let urn = step.urn.clone();
        let finding = Self::judge(gate, step).await?;
        match finding.veto {
            Some(veto) => Err(refuse(&veto)),
            None => Ok(lock(&self.ledger).0.entry(key(&urn)).or_default().extend(finding.orders)),
        }
    }

    /// A provider's URN is in another field of each of these calls.
    pub fn setup(&self, request: &Message) -> Reply {
        let texts = (1..=12).flat_map(|number| request.texts(number));
        lock(&self.providers).extend(texts.filter(|text| text.starts_with("urn:pulumi:")));
        Reply::success(&Message::default())
    }

    /// A replacement is checked a second time, with no old inputs, and its new object gets that result.
    pub async fn check(&self, provider: &Channel, call: &Call) -> Handled {
        let request = call.decoded()?;
        let (urn, given, old_inputs) =
            (request.text(check::URN), properties(&request, check::NEWS)?, properties(&request, check::OLD_INPUTS)?);
        let is_new = old_inputs.is_empty();
        let earlier = lock(&self.seen).get(&urn).cloned().unwrap_or_default();
        let old = if is_new {
            earlier.old
        } else {
            Old { inputs: old_inputs, outputs: properties(&request, check::OLD_OUTPUTS)? }
        };
        let mut is_judged = false;
        loop {
            let edits =
                Edits { orders: &self.orders(&urn), old: &old, is_dynamic: is_dynamic(&urn), holds_riders: false };
            let news = if is_new { edits.new_object(&given) } else { edits.existing_object(&given) };
            let reply = provider.call(&call.with(&with_properties(request.clone(), check::NEWS, &news)?)).await;
            let checked = properties(&reply.decoded()?, check::INPUTS)?;
            lock(&self.seen)
                .insert(urn.clone(), Seen { old: old.clone(), is_named_anew: is_named_anew(&given, &checked) });
            let Some(gate) = self
                .gate
                .as_ref()
                .filter(|_| is_new && !is_judged && !reply.decoded().is_ok_and(|reply| reply.has(check::FAILURES)))
            else {
                return Ok(reply);
            };
            let step = match gate.old_id(&urn) {
                None if gate.has_shown(&urn, Action::Create, &checked) => return Ok(reply),
                None => gate.step("create", &urn, None, Some(&checked)),
                // An object that never had inputs is checked with none, and is not being replaced for that.
                Some(_) if gate.had_no_inputs(&urn) || gate.has_shown(&urn, Action::Replace, &checked) => {
                    return Ok(reply);
                }
                Some(id) if gate.going(&urn, id).is_none() => return Err(unseen_destruction()),
                Some(_) => gate.replacement(&urn, &checked),
            };
            is_judged = true;
            if !self.admit(gate, step).await? {
                return Ok(reply);
            }
        }
    }

    pub async fn diff(&self, provider: &Channel, call: &Call) -> Handled {
        let request = call.decoded()?;
        let (urn, id, news) = (request.text(field::URN), request.text(field::ID), properties(&request, field::NEWS)?);
        let old =
            Old { inputs: properties(&request, DIFF.old_inputs)?, outputs: properties(&request, field::OUTPUTS)? };
        let is_named_anew = {
            let mut seen = lock(&self.seen);
            let seen = seen.entry(urn.clone()).or_default();
            seen.old = old.clone();
            seen.is_named_anew
        };
        // Before a delete-first replacement, the engine tries its dependents with unknowns.
        let mut needs_no_judging = object(&news).holds_unknown();
        loop {
            let orders = self.orders(&urn);
            let edits = Edits { orders: &orders, old: &old, is_dynamic: is_dynamic(&urn), holds_riders: true };
            let verdict = diff::steered(provider, call, edits, is_named_anew).await?;
            let action = verdict.action(news != old.inputs);
            if let Some(gate) = self.gate.as_ref().filter(|_| action != Action::NoOp) {
                if !std::mem::replace(&mut needs_no_judging, true) && !gate.has_shown(&urn, action, &news) {
                    let mut step = gate.step(action.name(), &urn, Some((&id, &old)), Some(&news));
                    verdict.explain(&mut step);
                    if self.admit(gate, step).await? {
                        continue;
                    }
                }
                // By the time of its Delete, the object's dependents may be gone.
                if action == Action::Replace && gate.going(&urn, &id).is_none() {
                    return Err(unseen_destruction());
                }
            }
            return Ok(Reply::success(&verdict.0));
        }
    }

    fn allow(&self, is_preview: bool) -> Result<(), Reply> {
        let in_a_preview =
            || refuse(&Failure::new("the engine tried to make a real change during a preview", "Report this."));
        if is_preview || self.gate.is_some() { Ok(()) } else { Err(in_a_preview()) }
    }

    /// A create has been judged at its Check.
    pub fn create(&self, request: &Message) -> Handled {
        self.allow(request.integer(field::CREATE_IS_PREVIEW) != 0).map(|()| go_ahead(request))
    }

    /// An update has been judged at its Diff.
    pub fn update(&self, request: Message) -> Handled {
        self.allow(request.integer(field::UPDATE_IS_PREVIEW) != 0)?;
        let urn = request.text(field::URN);
        let old =
            Old { inputs: properties(&request, UPDATE.old_inputs)?, outputs: properties(&request, field::OUTPUTS)? };
        let edits = Edits { orders: &self.orders(&urn), old: &old, is_dynamic: is_dynamic(&urn), holds_riders: false };
        Ok(go_ahead(&edits.request(request, &UPDATE, false)?))
    }

    pub async fn delete(&self, request: Message) -> Handled {
        let Some(gate) = &self.gate else { return self.allow(false).map(|()| go_ahead(&request)) };
        let (urn, id) = (request.text(field::URN), request.text(field::ID));
        let old = Old {
            inputs: properties(&request, field::DELETE_OLD_INPUTS)?,
            outputs: properties(&request, field::OUTPUTS)?,
        };
        let going = gate.going(&urn, &id);
        let mut is_retained = going
            .is_some_and(|at| lock(&self.ledger).get(&gate.plan[at]).is_some_and(|orders| orders.has(Kind::Retain)));
        let mut outputs = old.outputs.clone();
        if !is_retained && (going.is_none() || is_dynamic(&urn)) {
            let finding = Self::judge(gate, gate.step("delete", &urn, Some((&id, &old)), None)).await?;
            is_retained = going.is_none() && finding.orders.has(Kind::Retain);
            // A dynamic provider is given only its outputs, in which a token that rode along has gone stale.
            outputs =
                keep(&old.inputs, &outputs, finding.riders.iter().filter(|path| lookup(&old.inputs, path).is_some()));
        }
        if is_retained {
            lock(&self.retained).push(urn);
            return Ok(Reply::success(
                &Message::default()
                    .with(clearance::NOTE, "retained by diffwarden: dropped from the state, not deleted"),
            ));
        }
        going.ok_or_else(unseen_destruction)?;
        Ok(go_ahead(&with_properties(request, field::OUTPUTS, &outputs)?))
    }
}
