//! Lookups across a plan. Each index is built on first use, so that no lookup scans the plan twice.

use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::{ChangeId, Plan};
use crate::diff::Alignments;
use crate::path::{Locator, Path};
use crate::type_name::TypePattern;
use crate::value::Value;

type Groups<K> = HashMap<K, Vec<ChangeId>>;

#[derive(Default)]
pub(super) struct Indexes {
    by_address: OnceLock<HashMap<String, ChangeId>>,
    by_spelt_type: OnceLock<Groups<String>>,
    children: OnceLock<Groups<ChangeId>>,
    dependents: OnceLock<Groups<ChangeId>>,
    by_type: Memo<String, Vec<ChangeId>>,
    by_value: Memo<(String, Path), Groups<Value>>,
}

/// Results by key, each computed once and without holding up the other keys.
struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<Arc<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    /// Keys come from policies, so a flood of them must not fill the memory.
    const MOST_KEYS: usize = 4096;

    fn get(&self, key: K, compute: impl FnOnce() -> V) -> Arc<V> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if slots.len() >= Self::MOST_KEYS {
            slots.clear();
        }
        let slot = slots.entry(key).or_default().clone();
        drop(slots);
        slot.get_or_init(|| Arc::new(compute())).clone()
    }
}

fn group<K: Hash + Eq>(members: impl Iterator<Item = (K, ChangeId)>) -> Groups<K> {
    let mut groups = Groups::default();
    for (key, id) in members {
        let ids: &mut Vec<ChangeId> = groups.entry(key).or_default();
        if ids.last() != Some(&id) {
            ids.push(id);
        }
    }
    groups
}

impl Plan {
    /// The current object at an address, or else a deposed one.
    pub fn at(&self, address: &str) -> Option<ChangeId> {
        let index = self.indexes.by_address.get_or_init(|| {
            let (deposed, current): (Vec<_>, Vec<_>) = self.ids().partition(|&id| self[id].marks.deposed.is_some());
            deposed.into_iter().chain(current).map(|id| (self[id].address.clone(), id)).collect()
        });
        index.get(address).copied()
    }

    /// The entries of a type, in plan order.
    pub fn of_type(&self, pattern: &str) -> Arc<Vec<ChangeId>> {
        self.indexes.by_type.get(pattern.to_owned(), || {
            let spelt = || group(self.ids().map(|id| (self[id].type_name.as_str().to_owned(), id)));
            let (groups, pattern) = (self.indexes.by_spelt_type.get_or_init(spelt), TypePattern::new(pattern));
            let mut ids: Vec<ChangeId> =
                groups.values().filter(|ids| pattern.matches(&self[ids[0]].type_name)).flatten().copied().collect();
            ids.sort_unstable();
            ids
        })
    }

    /// The entries of a type whose old or new value at a path is this scalar.
    pub fn with_value(&self, type_pattern: &str, path: &Path, equals: &Value) -> Vec<ChangeId> {
        let scalars = |id: ChangeId| {
            let body = self[id].body();
            let sites = Locator::new(&body.before, &body.after, &Alignments::default()).find(path);
            let values = sites.into_iter().flat_map(|site| [site.old, site.new]).flatten();
            values.filter(|value| value.is_scalar()).map(move |value| (value.clone(), id))
        };
        let build = || group(self.of_type(type_pattern).iter().copied().flat_map(scalars));
        let index = self.indexes.by_value.get((type_pattern.to_owned(), path.clone()), build);
        index.get(equals).cloned().unwrap_or_default()
    }

    pub fn children(&self, id: ChangeId) -> &[ChangeId] {
        let build = || group(self.ids().filter_map(|child| Some((self.parent(child)?, child))));
        self.indexes.children.get_or_init(build).get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn dependents(&self, id: ChangeId) -> &[ChangeId] {
        let edges = |dependent| self.dependencies(dependent).into_iter().map(move |needed| (needed, dependent));
        self.indexes.dependents.get_or_init(|| group(self.ids().flat_map(edges))).get(&id).map_or(&[], Vec::as_slice)
    }
}
