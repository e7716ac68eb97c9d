//! A provider's Diff, with a resource's decisions in force.

use std::collections::BTreeSet;

use diffwarden_core::decision::Kind;
use diffwarden_core::path::{Path, PathSet};
use diffwarden_core::plan::Action;
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::step::{PropertyDiff, State, Step, property_path};
use diffwarden_grpc::{Call, Channel, Message, Reply};
use diffwarden_run::steering::unenforceable;

use super::edits::Edits;
use super::engine_run::refuse;
use super::protocol::{DIFF, NEWS, URN, diff_reply as field};
use super::wire;

pub struct DiffResponse(pub Message);

impl DiffResponse {
    pub fn unchanged() -> Self {
        Self(Message::default().with_integer(field::CHANGES, field::NONE))
    }

    fn details(&self) -> impl Iterator<Item = (String, &'static str)> {
        self.0.entries(field::DETAILS).map(|(path, detail)| {
            let kind = field::KINDS.get(detail.unwrap_or_default().integer(field::KIND) as usize);
            (path, kind.copied().unwrap_or("update-replace"))
        })
    }

    /// Otherwise the engine compares the inputs itself.
    pub fn is_certain(&self) -> bool {
        self.0.integer(field::CHANGES) != field::UNKNOWN
    }

    /// `inputs_differ` is what the engine goes by when the provider does not know.
    pub fn action(&self, inputs_differ: bool) -> Action {
        let replaces = self.0.has(field::REPLACES) || self.details().any(|(_, kind)| kind.ends_with("-replace"));
        match self.0.integer(field::CHANGES) {
            field::NONE => Action::NoOp,
            field::UNKNOWN if !inputs_differ => Action::NoOp,
            _ if replaces => Action::Replace,
            _ => Action::Update,
        }
    }

    /// Gives a step this reply's reasons.
    pub fn explain(&self, step: &mut Step) {
        step.diff_reasons = Some(self.0.texts(field::DIFFS));
        step.replace_reasons = Some(self.0.texts(field::REPLACES));
        step.detailed_diff =
            Some(self.details().map(|(path, kind)| (path, PropertyDiff { kind: kind.to_owned() })).collect());
    }

    /// What the engine makes of this reply under the `replaceOnChanges` of `state`, which no call shows.
    pub fn as_the_engine_takes_it(&self, state: &State, old_inputs: &Value, inputs: &Value) -> Self {
        let mut named = self.claims().1;
        if !self.is_certain() {
            let differing = old_inputs.entries().zip(inputs.entries()).filter(|(_, old, new)| old != new);
            named.extend(differing.map(|(key, ..)| key.to_string()));
        }
        let causes = named.into_iter().filter(|path| state.is_replaced_on(path));
        Self(self.0.clone().plus_all(field::REPLACES, causes))
    }

    /// What the reply says differs.
    fn claims(&self) -> (u64, BTreeSet<String>) {
        let named = [field::REPLACES, field::DIFFS].into_iter().flat_map(|list| self.0.texts(list));
        (self.0.integer(field::CHANGES), named.chain(self.details().map(|(path, _)| path)).collect())
    }

    /// A provider may go on naming a held path although its value is the old one.
    fn without_held(self, edits: &Edits<'_>, inputs_differ: bool) -> Self {
        let held: PathSet = edits.held().cloned().collect();
        let is_free = |name: &[u8]| !held.covers(&property_path(&String::from_utf8_lossy(name)));
        let named =
            |reply: &Message| [field::REPLACES, field::DIFFS, field::DETAILS].iter().any(|&list| reply.has(list));
        let rest =
            self.0.clone().retain(field::REPLACES, |name| is_free(name)).retain(field::DIFFS, |name| is_free(name));
        let rest = rest.retain_keys(field::DETAILS, is_free);
        // Left unknown, the engine would compare the raw inputs itself.
        let is_settled = self.0.integer(field::CHANGES) == field::UNKNOWN || (named(&self.0) && !named(&rest));
        if is_settled && !inputs_differ { Self::unchanged() } else { Self(rest) }
    }

    fn replacing(self, key: String, has_generated_name: bool) -> Self {
        let reply = self.0.with_integer(field::CHANGES, field::SOME).plus(field::REPLACES, key);
        // Under a fixed name, the new object would collide with the old, or be deleted in its place.
        Self(if has_generated_name { reply } else { reply.with_integer(field::DELETE_BEFORE_REPLACE, 1) })
    }
}

/// `has_generated_name` says that a new object would get a name of its own.
pub async fn steered(
    provider: &Channel,
    call: &Call,
    edits: &Edits<'_>,
    has_generated_name: bool,
) -> Result<DiffResponse, Reply> {
    let mut edits = Edits { holds_ride_along: true, ..edits.clone() };
    let request = call.decoded()?;
    let news = wire::properties(&request, NEWS)?;
    loop {
        let edited = edits.request(request.clone(), &DIFF, true)?;
        let mut response = DiffResponse(provider.call(&call.with(&edited)).await.decoded()?);
        let (claims, inputs_differ) = (response.claims(), edits.inputs_differ(&news));
        if edits.held().next().is_some() {
            response = response.without_held(&edits, inputs_differ);
        }
        if edits.ignores_the_unexplained() && claims.1.is_empty() && !inputs_differ {
            response = DiffResponse::unchanged();
        }
        if let Some(forced) = edits.decided.decisions.iter().find(|decision| decision.kind == Kind::Replace) {
            let key = forced.path.as_ref().and_then(|path| path.attribute()).unwrap_or("id");
            return Ok(response.replacing(key.to_owned(), has_generated_name));
        }
        let action = response.action(inputs_differ);
        if action != Action::NoOp && edits.holds_ride_along && edits.decided.has(Kind::RideAlong) {
            edits.holds_ride_along = false;
            continue;
        }
        if action == Action::Update {
            check_ignores(provider, call, &edited, &edits, &news, &claims).await?;
        }
        return Ok(response);
    }
}

/// An update is sent the new value of an ignored path whose old one is no valid input. So the provider has to show
/// that it obeys `ignoreChanges`, by answering otherwise without it. Our own edits of its reply show nothing.
async fn check_ignores(
    provider: &Channel,
    call: &Call,
    request: &Message,
    edits: &Edits<'_>,
    news: &Value,
    claims: &(u64, BTreeSet<String>),
) -> Result<(), Reply> {
    let named: Vec<Path> = claims.1.iter().map(|name| property_path(name)).collect();
    let Some(&path) = edits.left_to_the_provider(news, &named).first() else { return Ok(()) };
    let unaided = provider.call(&call.with(&request.clone().without(DIFF.ignore_changes))).await.decoded()?;
    match edits.decided.decisions.iter().find(|decision| decision.path.as_ref() == Some(path)) {
        Some(ignore) if DiffResponse(unaided).claims() == *claims => {
            Err(refuse(&unenforceable(&request.text(URN), ignore, "the provider does not obey `ignoreChanges` there")))
        }
        _ => Ok(()),
    }
}
