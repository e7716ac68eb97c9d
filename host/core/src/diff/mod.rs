//! The base diff: what differs between an old and a new object.

mod alignment;
mod common_run;
mod pairing;
mod set_order;
#[cfg(test)]
mod tests;

pub(crate) use alignment::picks;
pub use alignment::{Alignment, Alignments, Pair};
pub(crate) use set_order::are_sorted_sets;

use crate::path::{Path, Step};
use crate::value::{Value, same};

#[derive(Clone, Debug, PartialEq)]
pub struct Delta {
    pub path: Path,
    pub kind: DeltaKind,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeltaKind {
    /// For a list element, `position` is its place in the new list.
    Added {
        position: Option<usize>,
    },
    Removed,
    Changed,
    /// The elements that both lists have are in another order.
    Reordered,
    /// The engine reports a difference that the values do not show, as with a withheld secret.
    Opaque,
}

impl Delta {
    /// What differs inside, when both sides are texts that hold JSON. Empty when only the spelling differs.
    pub fn embedded(&self) -> Option<Vec<Delta>> {
        let (old, new) = (self.old.as_ref()?.embedded_json()?, self.new.as_ref()?.embedded_json()?);
        Some(diff(&old, &new, &Alignments::default()))
    }
}

/// Every difference, in the order of the paths. One insertion into a list is one difference.
pub fn diff(old: &Value, new: &Value, alignments: &Alignments) -> Vec<Delta> {
    let mut differ = Differ { alignments, trail: Vec::new(), deltas: Vec::new() };
    // A missing object differs attribute by attribute, like an empty one.
    match (old, new) {
        (Value::Null, Value::Map(_)) | (Value::Map(_), Value::Null) => differ.maps(old, new),
        _ => differ.values(Some(old), Some(new), None),
    }
    differ.deltas
}

struct Differ<'a> {
    alignments: &'a Alignments,
    trail: Vec<Step>,
    deltas: Vec<Delta>,
}

impl Differ<'_> {
    fn values(&mut self, old: Option<&Value>, new: Option<&Value>, position: Option<usize>) {
        match (old, new) {
            (Some(old @ Value::Map(_)), Some(new @ Value::Map(_))) => self.maps(old, new),
            (Some(old @ Value::List(_)), Some(new @ Value::List(_))) => self.lists(old, new),
            _ if same(old, new) => {}
            (None, _) => self.record(DeltaKind::Added { position }, old, new),
            (_, None) => self.record(DeltaKind::Removed, old, new),
            _ => self.record(DeltaKind::Changed, old, new),
        }
    }

    fn maps(&mut self, old: &Value, new: &Value) {
        for (key, old, new) in old.entries().zip(new.entries()).filter(|(_, old, new)| !same(*old, *new)) {
            self.trail.push(Step::Key(key.clone()));
            self.values(old, new, None);
            self.trail.pop();
        }
    }

    fn lists(&mut self, old: &Value, new: &Value) {
        let alignment = self.alignments.of(Some(old), Some(new));
        let lists = (old.items(), new.items());
        if alignment.is_reordered() {
            self.record(DeltaKind::Reordered, Some(old), Some(new));
        }
        for &pair in alignment.pairs() {
            let (old, new) = pair.values(lists);
            if !same(old, new) {
                self.trail.push(alignment.label(pair, lists, false));
                self.values(old, new, pair.new);
                self.trail.pop();
            }
        }
    }

    fn record(&mut self, kind: DeltaKind, old: Option<&Value>, new: Option<&Value>) {
        self.deltas.push(Delta { path: Path(self.trail.clone()), kind, old: old.cloned(), new: new.cloned() });
    }
}
