//! An immutable map that is cheap to clone.

use std::sync::Arc;

use super::{Text, Value};

/// Entries sorted by key.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Map(Arc<[(Text, Value)]>);

impl Map {
    pub fn get(&self, key: &str) -> Option<&Value> {
        let position = self.0.binary_search_by(|(candidate, _)| candidate.as_str().cmp(key)).ok()?;
        Some(&self.0[position].1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Value)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every key of either map, in order, with its value in each.
    pub fn zip<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Text, Option<&'a Value>, Option<&'a Value>)> {
        let (mut left, mut right) = (self.0.iter().peekable(), other.0.iter().peekable());
        std::iter::from_fn(move || {
            let key = match (left.peek(), right.peek()) {
                (Some((ours, _)), Some((theirs, _))) => ours.min(theirs),
                (Some((key, _)), None) | (None, Some((key, _))) => key,
                (None, None) => return None,
            };
            let ours = left.next_if(|(candidate, _)| candidate == key).map(|(_, value)| value);
            let theirs = right.next_if(|(candidate, _)| candidate == key).map(|(_, value)| value);
            Some((key, ours, theirs))
        })
    }
}

/// The last of several entries with one key wins.
impl<K: Into<Text>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let mut entries: Vec<(Text, Value)> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Self(entries.into())
    }
}
