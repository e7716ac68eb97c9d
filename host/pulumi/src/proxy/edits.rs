//! One resource's decisions, as edits of its Check, Diff and Update calls.

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::{Naming, Path, Step, lookup};
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::{Secret, Value};
use diffwarden_formats::pulumi::properties::{existing, property};
use diffwarden_formats::pulumi::step::{property_path, type_and_name};
use diffwarden_grpc::{Message, Reply};
use diffwarden_run::steering::{ObjectDecisions, ValueEdit, rewrite, sides, unenforceable};
use diffwarden_support::failure::Failure;

use super::protocol::{Comparison, NEWS, OUTPUTS};
use super::secrecy::{as_secret, is_wrapped};
use super::wire;

/// What the state has of a resource.
#[derive(Clone, Default)]
pub struct OldState {
    pub inputs: Value,
    pub outputs: Value,
}

impl OldState {
    /// From a Diff, an Update or a Delete. Each has the old inputs in another field.
    pub fn of(request: &Message, inputs: u64) -> Result<Self, Reply> {
        Ok(Self { inputs: wire::properties(request, inputs)?, outputs: wire::properties(request, OUTPUTS)? })
    }

    /// The opposite of `of`.
    pub fn put_into(&self, request: Message, inputs: u64) -> Result<Message, Reply> {
        wire::with_properties(wire::with_properties(request, OUTPUTS, &self.outputs)?, inputs, &self.inputs)
    }
}

pub fn is_dynamic(urn: &str) -> bool {
    type_and_name(urn).is_some_and(|(type_name, _)| {
        type_name.starts_with("pulumi-nodejs:") || type_name.starts_with("pulumi-python:")
    })
}

/// A path that `ignoreChanges` can spell.
pub fn is_plain(path: &Path) -> bool {
    path.0.iter().all(|step| matches!(step, Step::Key(_) | Step::Index(_)))
}

/// Refuses a `set` of any secret but the one that the old object has in that place.
pub fn check_secret(decision: &Decision, plan: &Plan, id: ChangeId) -> Result<(), Failure> {
    match (decision.value.as_ref().filter(|value| value.holds_secret()), sides(decision, plan, id)) {
        (None | Some(Value::Secret(Secret::Hidden)), _) => Ok(()),
        (whole @ Some(Value::Secret(_)), [old, _]) if whole == old => Ok(()),
        _ => {
            Err(unenforceable(&plan[id].address, decision, "of secrets, only a whole one of the old object can be set"))
        }
    }
}

#[derive(Clone)]
pub struct Edits<'a> {
    pub decided: &'a ObjectDecisions,
    pub old: &'a OldState,
    pub existing: Value,
    /// Dynamic providers do not read `ignoreChanges`, and compare with their outputs.
    pub is_dynamic: bool,
    /// Whether the paths that ride along are held back, to see if anything else differs.
    pub holds_ride_along: bool,
}

impl<'a> Edits<'a> {
    pub fn new(urn: &str, decided: &'a ObjectDecisions, old: &'a OldState) -> Self {
        Self {
            decided,
            old,
            existing: existing(&old.inputs, &old.outputs),
            is_dynamic: is_dynamic(urn),
            holds_ride_along: false,
        }
    }

    fn paths(&self, kind: Kind) -> impl Iterator<Item = &Path> {
        self.decided
            .decisions
            .iter()
            .filter(move |decision| decision.kind == kind)
            .filter_map(|decision| decision.path.as_ref())
    }

    /// The paths at which the existing object keeps its values.
    pub fn held(&self) -> impl Iterator<Item = &Path> {
        let ignored = self.paths(Kind::Ignore).filter(|path| !path.0.is_empty());
        ignored.chain(self.paths(Kind::RideAlong).filter(|_| self.holds_ride_along))
    }

    /// An `ignore` of the whole object stands for an update that names no difference.
    pub fn ignores_the_unexplained(&self) -> bool {
        self.paths(Kind::Ignore).any(|path| path.0.is_empty())
    }

    /// A carried secret is taken from the state, which has it as the wire spells it.
    fn with_sets(&self, news: &Value, edits: Vec<ValueEdit>) -> Value {
        let resolve = |rewrite| match rewrite {
            ValueEdit::Set(path, Value::Secret(_)) => Some(ValueEdit::Keep(path)),
            ValueEdit::Set(..) => Some(rewrite),
            ValueEdit::Keep(_) => None,
        };
        let sets: Vec<ValueEdit> = edits.into_iter().filter_map(resolve).collect();
        rewrite(&self.existing, news, &sets, Naming::Camel)
    }

    pub fn new_object(&self, news: &Value) -> Value {
        self.with_sets(news, self.decided.for_new_object())
    }

    /// The existing object's inputs where the provider refuses an old value. Diff and Update still hold it.
    pub fn existing_object_as_given(&self, news: &Value) -> Value {
        self.with_sets(news, self.decided.for_existing_object())
    }

    /// The inputs that the state is to record for the existing object.
    ///
    /// An old input is copied only where it is what exists: a refresh can rewrite inputs wrongly, and an output
    /// may hold fields that are no valid input. Elsewhere `ignoreChanges` does the work.
    pub fn existing_object(&self, news: &Value) -> Value {
        let existing = &self.existing;
        let can_be_input = |path: &Path| {
            matches!(path.0.last(), Some(Step::Pick { field: None, .. }))
                || lookup(existing, path).is_some_and(|value| property(value).revealed().is_scalar())
        };
        let is_faithful = |path: &Path| self.is_dynamic || lookup(&self.old.inputs, path) == lookup(existing, path);
        let (from_inputs, others): (Vec<&Path>, Vec<&Path>) = self.held().partition(|path| is_faithful(path));
        // A provider may have read a secret back without its mark.
        let from_outputs = |path: &Path| {
            let is_secret = |object| lookup(object, path).is_some_and(is_wrapped);
            match lookup(existing, path) {
                Some(old) if !is_wrapped(old) && (is_secret(news) || is_secret(&self.old.inputs)) => {
                    ValueEdit::Set(path.clone(), as_secret(old.clone()))
                }
                _ => ValueEdit::Keep(path.clone()),
            }
        };
        let others: Vec<ValueEdit> = others.into_iter().filter(|path| can_be_input(path)).map(from_outputs).collect();
        let news = rewrite(existing, &keep(&self.old.inputs, news, from_inputs), &others, Naming::Camel);
        let with_sets = self.with_sets(&news, self.decided.for_existing_object());
        // A held path inside a `set` has won over it there.
        let is_inside_a_set = |path: &&Path| self.paths(Kind::Set).any(|set| path.starts_with(set));
        keep(existing, &with_sets, self.held().filter(is_inside_a_set))
    }

    /// The held paths that a Diff names, and at which the inputs lack the value that exists, so that all rests on
    /// `ignoreChanges`. A Diff that names nothing may mean any input that changed.
    pub fn left_to_the_provider(&self, news: &Value, named: &[Path]) -> Vec<&Path> {
        let (sent, existing) = (self.existing_object(news), &self.existing);
        let is_at_risk = |path: &&Path| {
            let at = |object: &Value| lookup(object, path).map(|value| property(value).revealed());
            let differs_from = |old: &Value| at(old) != at(&sent);
            let is_named = named.iter().any(|named| named.overlaps(path));
            // An input that did not change still overwrites drift. A dynamic provider's Diff is shown none.
            let is_claimed = if differs_from(&self.old.inputs) {
                is_named || named.is_empty()
            } else {
                is_named && !self.is_dynamic
            };
            differs_from(existing) && is_claimed
        };
        self.held().filter(is_at_risk).collect()
    }

    /// A secret that is to be carried over, where the engine has not shown us the old object.
    pub fn lost_secret(&self) -> Option<&Decision> {
        let is_lost = |path: &Path| lookup(&self.existing, path).is_none();
        self.decided
            .decisions
            .iter()
            .find(|set| matches!(set.value, Some(Value::Secret(_))) && set.path.as_ref().is_some_and(is_lost))
    }

    /// Whether the inputs differ anywhere but at the held paths.
    pub fn inputs_differ(&self, news: &Value) -> bool {
        keep(&self.old.inputs, &self.existing_object(news), self.held()) != self.old.inputs
    }

    /// A Diff or an Update with the edits made.
    pub fn request(&self, request: Message, fields: &Comparison, is_diff: bool) -> Result<Message, Reply> {
        let mut news = self.existing_object(&wire::properties(&request, NEWS)?);
        if self.is_dynamic && is_diff {
            news = keep(&self.existing, &news, self.held());
        }
        // The user's own `ignoreChanges` would put the stale value back over a `set`.
        let is_set = |path: &Path| self.paths(Kind::Set).any(|set| set.overlaps(path));
        let request = wire::with_properties(request, NEWS, &news)?
            .retain(fields.ignore_changes, |entry| !is_set(&property_path(&String::from_utf8_lossy(entry))));
        let ignored = self.held().filter(|path| is_plain(path) && !is_set(path));
        Ok(request.plus_all(fields.ignore_changes, ignored.map(Path::to_string)))
    }
}

pub fn keep<'a>(source: &Value, news: &Value, paths: impl IntoIterator<Item = &'a Path>) -> Value {
    let keeps: Vec<ValueEdit> = paths.into_iter().cloned().map(ValueEdit::Keep).collect();
    rewrite(source, news, &keeps, Naming::Camel)
}
