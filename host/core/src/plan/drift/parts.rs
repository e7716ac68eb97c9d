//! What an object has gained and lost, in a form that survives a shift of positions.

use std::collections::BTreeMap;

use crate::diff::{Delta, DeltaKind, are_sorted_sets};
use crate::path::{Path, Step};
use crate::value::Value;

/// A scalar, an element of a list, or the order of a list of scalars, with its place.
/// A place names no position, since positions shift.
pub type Part = (String, String);

/// How many of each part an object has gained or, if negative, lost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drift(pub BTreeMap<Part, i32>);

impl Drift {
    /// Between two values of one attribute. Empty if either is withheld.
    pub fn of_attribute(name: &str, old: &Value, new: &Value) -> Self {
        Self::at(&format!(".{name:?}"), [Some(old), Some(new)], true)
    }

    /// Between two objects.
    pub fn between(old: &Value, new: &Value) -> Self {
        let differing = old.entries().zip(new.entries()).filter(|(_, old, new)| old != new);
        Self(differing.flat_map(|(name, ..)| Self::of_attribute(name, old.field(name), new.field(name)).0).collect())
    }

    /// What applying a difference would do. An element that comes or goes counts as a whole, since its fields may be
    /// those of other elements too.
    pub fn of_difference(delta: &Delta) -> Self {
        let place = place_of(&delta.path);
        let is_element = place.ends_with("[]") && delta.kind != DeltaKind::Changed;
        Self::at(&place, [delta.old.as_ref(), delta.new.as_ref()], !is_element)
    }

    pub(super) fn at(place: &str, [old, new]: [Option<&Value>; 2], looks_inside: bool) -> Self {
        let mut drift = Self::default();
        if old != new && ![old, new].into_iter().flatten().any(Value::holds_withheld) {
            for (side, count) in [(old, -1), (new, 1)] {
                side.into_iter().for_each(|side| drift.count(place, &side.revealed(), count, looks_inside));
            }
            drift.0.retain(|_, count| *count != 0);
        }
        drift
    }

    fn count(&mut self, place: &str, value: &Value, count: i32, looks_inside: bool) {
        if place.ends_with("[]") || !(value.is_blank() || matches!(value, Value::Map(_) | Value::List(_))) {
            *self.0.entry((place.to_owned(), value.essence())).or_default() += count;
        }
        if looks_inside {
            // A sorted list has no part for its order, so a set has none.
            if value.items().iter().all(Value::is_scalar) && !are_sorted_sets(value.items(), &[]) {
                let order = value.items().iter().map(Value::essence).collect::<Vec<_>>().join(",");
                *self.0.entry((place_of_order(place), order)).or_default() += count;
            }
            value.entries().iter().for_each(|(key, part)| self.count(&format!("{place}.{key:?}"), part, count, true));
            value.items().iter().for_each(|part| self.count(&format!("{place}[]"), part, count, true));
        }
    }
}

pub(super) fn place_of_order(list: &str) -> String {
    format!("{list}[]<")
}

pub(super) fn place_of(path: &Path) -> String {
    path.0.iter().map(|step| if let Step::Key(key) = step { format!(".{key:?}") } else { "[]".to_owned() }).collect()
}
