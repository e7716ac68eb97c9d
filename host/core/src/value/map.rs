//! An immutable map that is cheap to clone.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::keys::Keys;
use super::{Text, Value};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Map {
    pub(super) hidden: Hidden,
    keys: Arc<Keys>,
    values: Values,
}

#[derive(Clone, Default, Eq)]
struct Values(Arc<[Value]>);

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

/// What a value holds at any depth. Every comparison asks, so a map remembers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Hidden {
    pub unknown: bool,
    pub secret: bool,
}

impl Hidden {
    pub(super) fn among(values: &[Value]) -> Self {
        let mut all = Self::default();
        for one in values.iter().filter(|value| !value.is_scalar()).map(Value::hidden) {
            all = Self { unknown: all.unknown | one.unknown, secret: all.secret | one.secret };
        }
        all
    }
}

impl Map {
    fn new(keys: Arc<Keys>, values: Arc<[Value]>) -> Self {
        Self { hidden: Hidden::among(&values), keys, values: Values(values) }
    }

    /// A map with the same keys. None if there are more values, or fewer.
    pub fn with_values(&self, values: impl Iterator<Item = Value>) -> Option<Self> {
        let values: Arc<[Value]> = values.collect();
        (values.len() == self.len()).then(|| Self::new(self.keys.clone(), values))
    }

    pub(super) fn converted(&self, mut convert: impl FnMut(&Text, &Value) -> Value) -> Self {
        Self::new(self.keys.clone(), self.iter().map(|(key, value)| convert(key, value)).collect())
    }

    /// A copy with these keys, which must be in order, given a value or removed.
    pub fn updated(&self, updates: impl Iterator<Item = (Text, Option<Value>)>) -> Self {
        let mut updates = updates.map(|(key, value)| (self.keys.position(&key), key, value)).peekable();
        let (mut values, mut keys) = (Vec::with_capacity(self.len()), None::<Vec<Text>>);
        let mut done = 0;
        loop {
            let next = updates.peek().map_or(self.len(), |(Ok(at) | Err(at), ..)| *at);
            values.extend_from_slice(&self.values.0[done..next]);
            keys.iter_mut().for_each(|keys| keys.extend_from_slice(&self.keys()[done..next]));
            let Some((position, key, value)) = updates.next() else { break };
            // The keys stay shared until one comes or goes.
            if position.is_ok() != value.is_some() {
                keys.get_or_insert_with(|| self.keys()[..next].to_vec());
            }
            keys.iter_mut().zip(value.is_some().then_some(key)).for_each(|(keys, key)| keys.push(key));
            values.extend(value);
            done = next + usize::from(position.is_ok());
        }
        Self::new(keys.map_or_else(|| self.keys.clone(), |keys| Arc::new(Keys::new(keys))), values.into())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.keys.position(key).ok().map(|position| &self.values.0[position])
    }

    pub(crate) fn has_key_starting(&self, start: &str) -> bool {
        let (Ok(position) | Err(position)) = self.keys.position(start);
        self.keys().get(position).is_some_and(|key| key.starts_with(start))
    }

    /// In order.
    pub fn keys(&self) -> &[Text] {
        &self.keys.texts
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Value)> {
        self.keys().iter().zip(self.values())
    }

    pub fn values(&self) -> std::slice::Iter<'_, Value> {
        self.values.0.iter()
    }

    pub fn len(&self) -> usize {
        self.values.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.0.is_empty()
    }

    /// Every key of either map, in order, with its value in each.
    pub fn zip<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Text, Option<&'a Value>, Option<&'a Value>)> {
        let (shares_keys, mut ours, mut theirs) = (Arc::ptr_eq(&self.keys, &other.keys), 0, 0);
        std::iter::from_fn(move || {
            let (key, order) = match (self.keys().get(ours), other.keys().get(theirs)) {
                (Some(key), _) if shares_keys => (key, Ordering::Equal),
                (Some(key), Some(rival)) => (key.min(rival), key.cmp(rival)),
                (Some(key), None) => (key, Ordering::Less),
                (None, key) => (key?, Ordering::Greater),
            };
            let take = |map: &'a Self, at: &mut usize| &map.values.0[std::mem::replace(at, *at + 1)];
            Some((key, order.is_le().then(|| take(self, &mut ours)), order.is_ge().then(|| take(other, &mut theirs))))
        })
    }
}

impl Hash for Map {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.keys(), &self.values.0).hash(hasher);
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
        let keys = entries.iter_mut().map(|(key, _)| std::mem::take(key)).collect();
        Self::new(Arc::new(Keys::new(keys)), entries.into_iter().map(|(_, value)| value).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const KEY: &str = "(a|instance_|instance\\x00?)[a_]{0,2}";

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn it_behaves_like_the_standard_map(
            mut model in prop::collection::btree_map(KEY, 0..3i64, 0..12),
            updates in prop::collection::btree_map(KEY, prop::option::of(0..3i64), 0..4),
        ) {
            let of = |model: &BTreeMap<String, i64>| Map::from_iter(model.iter().map(|(key, n)| (key, Value::from(*n))));
            let old = of(&model);
            let new = old.updated(updates.iter().map(|(key, n)| (key.into(), n.map(Value::from))));
            for (key, update) in &updates {
                _ = match update { Some(n) => model.insert(key.clone(), *n), None => model.remove(key) };
                prop_assert_eq!(new.get(key).cloned(), update.map(Value::from));
            }
            prop_assert!(new == of(&model));
            prop_assert!(old.zip(&new).all(|(key, ours, theirs)| (ours, theirs) == (old.get(key), new.get(key))));
            prop_assert_eq!(old.zip(&new).filter(|(_, _, theirs)| theirs.is_some()).count(), model.len());
        }
    }
}
