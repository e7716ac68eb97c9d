//! An immutable map that is cheap to clone.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Text, Value};

#[derive(Clone, Default, Eq)]
pub struct Map {
    /// Sorted by key.
    entries: Arc<[(Text, Value)]>,
    pub(super) hidden: Hidden,
}

/// What a value holds at any depth. Every comparison asks, so a map remembers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Hidden {
    pub unknown: bool,
    pub secret: bool,
}

impl Hidden {
    pub(super) fn among<'a>(values: impl Iterator<Item = &'a Value>) -> Self {
        values.map(Value::hidden).fold(Self::default(), |all, one| Self {
            unknown: all.unknown | one.unknown,
            secret: all.secret | one.secret,
        })
    }
}

/// The order of texts. Keys mostly differ in their first bytes, before a call of `memcmp` would pay.
fn compare(a: &str, b: &str) -> Ordering {
    a.bytes().zip(b.bytes()).find(|(a, b)| a != b).map_or_else(|| a.len().cmp(&b.len()), |(a, b)| a.cmp(&b))
}

impl Map {
    /// Takes the entries from `first` on. The last of several with one key wins.
    pub fn draining(entries: &mut Vec<(Text, Value)>, first: usize) -> Self {
        if entries[first..].is_sorted_by(|a, b| compare(&a.0, &b.0).is_lt()) {
            return Self::of_sorted(entries.drain(first..).collect());
        }
        let mut entries: Vec<_> = entries.drain(first..).rev().collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self::of_sorted(entries.into())
    }

    fn of_sorted(entries: Arc<[(Text, Value)]>) -> Self {
        Self { hidden: Hidden::among(entries.iter().map(|(_, value)| value)), entries }
    }

    /// A copy with these keys, which must be in order, given a value or removed.
    pub fn updated(&self, updates: impl Iterator<Item = (Text, Option<Value>)>) -> Self {
        let (mut entries, mut rest) = (Vec::with_capacity(self.len() + 1), &*self.entries);
        for (key, value) in updates {
            let earlier;
            (earlier, rest) = rest.split_at(rest.partition_point(|(other, _)| compare(other, &key).is_lt()));
            entries.extend_from_slice(earlier);
            rest = &rest[usize::from(rest.first().is_some_and(|(other, _)| *other == key))..];
            entries.extend(value.map(|value| (key, value)));
        }
        entries.extend_from_slice(rest);
        Self::of_sorted(entries.into())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        let position = self.entries.binary_search_by(|(candidate, _)| compare(candidate, key)).ok()?;
        Some(&self.entries[position].1)
    }

    pub(crate) fn has_key_starting(&self, start: &str) -> bool {
        let position = self.entries.partition_point(|(key, _)| compare(key, start).is_lt());
        self.entries.get(position).is_some_and(|(key, _)| key.starts_with(start))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Value)> {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.entries.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every key of either map, in order, with its value in each.
    pub fn zip<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Text, Option<&'a Value>, Option<&'a Value>)> {
        let (mut left, mut right) = (self.iter().peekable(), other.iter().peekable());
        std::iter::from_fn(move || {
            let order = match (left.peek(), right.peek()) {
                (Some((ours, _)), Some((theirs, _))) => {
                    if ours == theirs {
                        Ordering::Equal
                    } else {
                        compare(ours, theirs)
                    }
                }
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let (ours, theirs) = (left.next_if(|_| order.is_le()), right.next_if(|_| order.is_ge()));
            Some((ours.or(theirs)?.0, ours.map(|(_, value)| value), theirs.map(|(_, value)| value)))
        })
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.entries, &other.entries) || (self.hidden == other.hidden && self.entries == other.entries)
    }
}

impl Hash for Map {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.entries.hash(hasher);
    }
}

/// The last of several entries with one key wins.
impl<K: Into<Text>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        Self::draining(&mut entries.into_iter().map(|(key, value)| (key.into(), value)).collect(), 0)
    }
}
