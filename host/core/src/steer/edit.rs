//! Rewrites a new object: keeps old values at some paths and puts given values at others.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::decision::{Decision, Kind};
use crate::diff::{Alignment, Pair, are_sorted_sets};
use crate::path::{Path, Step};
use crate::value::{Secret, Text, Value};

#[derive(Clone, Copy, Debug)]
pub enum Edit<'a> {
    Keep,
    Set(&'a Value),
}

type Pending<'a> = (&'a [Step], Edit<'a>);

/// A batch of edits at located paths. An edit inside another is made on top of it.
#[derive(Default)]
pub struct Editor<'a> {
    edits: Vec<Pending<'a>>,
    sorts_sets: bool,
}

impl<'a> Editor<'a> {
    /// Lists that look like sorted sets keep their old order, as the engine's sorting would restore it.
    pub(super) fn for_sorted_sets(sorts_sets: bool) -> Self {
        Self { edits: Vec::new(), sorts_sets }
    }

    pub fn add(&mut self, path: &'a Path, edit: Edit<'a>) {
        self.edits.push((&path.0, edit));
    }

    pub(super) fn add_decision(&mut self, decision: &'a Decision) {
        let edit = match decision.kind {
            Kind::Set => decision.value.as_ref().map(Edit::Set),
            Kind::Ignore | Kind::RideAlong => Some(Edit::Keep),
            Kind::Veto | Kind::Warn | Kind::Replace | Kind::Retain | Kind::Move => None,
        };
        if let Some((path, edit)) = decision.path.as_ref().zip(edit) {
            self.add(path, edit);
        }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = Path> {
        self.edits.iter().map(|(steps, _)| Path(steps.to_vec()))
    }

    pub fn apply(&self, old: &Value, new: &Value) -> Value {
        self.value(Some(old), Some(new), &self.edits).unwrap_or_default()
    }

    fn value(&self, old: Option<&Value>, new: Option<&Value>, edits: &[Pending<'a>]) -> Option<Value> {
        let (here, deeper): (Vec<Pending<'a>>, Vec<Pending<'a>>) =
            edits.iter().partition(|(steps, _)| steps.is_empty());
        let new = match here.iter().map(|(_, edit)| edit).max_by_key(|edit| matches!(edit, Edit::Set(_))) {
            Some(Edit::Set(value)) => Some(*value),
            Some(Edit::Keep) => old,
            None => new,
        };
        let Some((steps, _)) = deeper.first() else { return new.cloned() };
        let edited = match (matches!(steps[0], Step::Key(_)), new) {
            (true, None | Some(Value::Null | Value::Map(_))) => self.map(old, new, &deeper),
            (false, None | Some(Value::Null | Value::List(_))) => self.list(old, new, &deeper),
            _ => return new.cloned(),
        };
        // Edits that leave nothing must not turn a null into an empty container.
        let is_nothing = |side: Option<&Value>| side.is_none_or(|value| *value == Value::Null);
        match edited.is_empty() {
            true if is_nothing(new) => new.cloned(),
            true if is_nothing(old) => old.cloned(),
            _ => Some(edited),
        }
    }

    fn map(&self, old: Option<&Value>, new: Option<&Value>, edits: &[Pending<'a>]) -> Value {
        let mut by_key: BTreeMap<&Text, Vec<Pending<'a>>> = BTreeMap::new();
        for &(steps, edit) in edits {
            if let [Step::Key(key), rest @ ..] = steps {
                by_key.entry(key).or_default().push((rest, edit));
            }
        }
        let [old, new] = [old, new].map(|side| side.unwrap_or(&Value::Null));
        let edited = by_key.iter().map(|(&key, edits)| (key.clone(), self.value(old.get(key), new.get(key), edits)));
        Value::Map(new.entries().updated(edited))
    }

    fn list(&self, old: Option<&Value>, new: Option<&Value>, edits: &[Pending<'a>]) -> Value {
        let lists @ (old, new) = (old.map_or(&[][..], Value::items), new.map_or(&[][..], Value::items));
        let mut alignment = Alignment::new(old, new);
        let mut by_pair: HashMap<Pair, Vec<Pending<'a>>> = HashMap::default();
        let mut forced = Vec::new();
        for &(steps, edit) in edits {
            for pair in alignment.select(&steps[0], old, new) {
                by_pair.entry(pair).or_default().push((&steps[1..], edit));
                forced.extend((!alignment.has(pair)).then_some(pair));
            }
        }
        if !forced.is_empty() {
            alignment = alignment.forcing(&forced);
        }
        let mut pairs = alignment.pairs().to_vec();
        if self.sorts_sets && alignment.is_reordered() && are_sorted_sets(old, new) {
            pairs.sort_by_key(|pair| pair.old.unwrap_or(usize::MAX));
        }
        let element = |pair: Pair| {
            let (old, new) = pair.values(lists);
            let mut edits = by_pair.remove(&pair).unwrap_or_default();
            // One field cannot hold on to an element that goes, nor be taken from one that comes.
            edits.retain(|(steps, edit)| {
                steps.is_empty() || (new.is_some() && (old.is_some() || matches!(edit, Edit::Set(_))))
            });
            self.value(old, new, &edits)
        };
        pairs.into_iter().filter_map(element).collect()
    }
}

/// Fills each withheld secret in a `set`'s value with the old secret in that place. None if there is no such secret.
pub fn with_old_secrets(value: &Value, old: Option<&Value>) -> Option<Value> {
    match value {
        Value::Secret(Secret::Hidden) => old.filter(|old| matches!(old, Value::Secret(_))).cloned(),
        Value::List(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| with_old_secrets(item, old.and_then(|old| old.items().get(at))))
            .collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, item)| Some((key.clone(), with_old_secrets(item, old.and_then(|old| old.get(key)))?)))
            .collect(),
        _ => Some(value.clone()),
    }
}
