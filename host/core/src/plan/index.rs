//! Lookups across a plan. Each index is built on first use, so that no lookup scans the plan twice.

use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::lazy::{ParallelOnce, Slots};
use super::{ChangeId, Group, Plan, members};
use crate::diff::Alignments;
use crate::path::{Locator, Path, Site};
use crate::type_name::TypePattern;
use crate::value::Value;

type Groups<K> = HashMap<K, Vec<ChangeId>>;
type ValueIndex = ParallelOnce<(Value, ChangeId), Groups<Value>>;

#[derive(Default)]
pub(super) struct Indexes {
    by_address: OnceLock<HashMap<String, ChangeId>>,
    by_spelt_type: OnceLock<Vec<Vec<ChangeId>>>,
    children: OnceLock<Groups<ChangeId>>,
    /// From each edge, as what is needed and by whom, to the dependents of each entry.
    dependents: ParallelOnce<(Group, ChangeId), Vec<Vec<Group>>>,
    by_type: Slots<String, OnceLock<Arc<[ChangeId]>>>,
    by_value: Slots<(String, Path), ValueIndex>,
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
    /// The plan whose indexes serve this one, and the change that this one adds to it, if any.
    fn indexed(&self) -> (&Plan, Option<ChangeId>) {
        self.base.as_ref().map_or((self, None), |(base, own)| (base, Some(*own).filter(|own| *own == base.whole())))
    }

    /// The current object at an address, or else a deposed one.
    pub fn at(&self, address: &str) -> Option<ChangeId> {
        if let Some((base, own)) = &self.base {
            let found = [*own, self.whole()].into_iter().find(|&id| self[id].address == address);
            return found.or_else(|| base.at(address));
        }
        let index = self.indexes.by_address.get_or_init(|| {
            let (deposed, current): (Vec<_>, Vec<_>) = self.ids().partition(|&id| self[id].metadata.deposed.is_some());
            deposed.into_iter().chain(current).map(|id| (self[id].address.clone(), id)).collect()
        });
        index.get(address).copied().or_else(|| (address == super::WHOLE_PLAN).then(|| self.whole()))
    }

    /// The entries of a type, in plan order.
    pub fn of_type(&self, pattern: &str) -> Arc<[ChangeId]> {
        if let Some((base, _)) = &self.base {
            let (ids, added) =
                (base.of_type(pattern), self.indexed().1.filter(|&id| self[id].type_name.matches(pattern)));
            return added.map_or_else(|| ids.clone(), |added| ids.iter().copied().chain([added]).collect());
        }
        let spelt = || group(self.ids().map(|id| (self[id].type_name.as_str(), id))).into_values().collect();
        let find = || {
            let (groups, pattern) = (self.indexes.by_spelt_type.get_or_init(spelt), TypePattern::new(pattern));
            let mut ids: Vec<ChangeId> =
                groups.iter().filter(|ids| pattern.matches(&self[ids[0]].type_name)).flatten().copied().collect();
            ids.sort_unstable();
            ids.into()
        };
        self.indexes.by_type.of(pattern.to_owned()).get_or_init(find).clone()
    }

    /// The entries of a type whose old or new value at each path is the scalar beside it, and the work that it took.
    pub fn with_values(&self, type_pattern: &str, conditions: &[(Path, &Value)]) -> (Vec<ChangeId>, u64) {
        let plan = self.indexed().0;
        let indexes: Vec<Arc<ValueIndex>> = conditions
            .iter()
            .map(|(path, _)| plan.indexes.by_value.of((type_pattern.to_owned(), path.clone())))
            .collect();
        let ids = plan.of_type(type_pattern);
        let mut lists: Vec<&[ChangeId]> = Vec::new();
        for (index, (path, equals)) in indexes.iter().zip(conditions) {
            let scalars = |&id: &ChangeId| plan.scalars(id, path).into_iter().map(move |value| (value, id));
            let read = |portion: Range<usize>| ids[portion].iter().flat_map(scalars).collect();
            let by_value = index.get_or_init(ids.len(), read, |values| group(values.cloned()));
            lists.push(by_value.get(*equals).map_or(&[], Vec::as_slice));
        }
        let shortest = lists.iter().copied().min_by_key(|list| list.len()).unwrap_or_default();
        let work = (shortest.len() * lists.len()) as u64;
        let is_in_all = |id: &ChangeId| lists.iter().all(|list| list.binary_search(id).is_ok());
        let mut found: Vec<ChangeId> = shortest.iter().copied().filter(is_in_all).collect();
        if let Some(&(_, own)) = self.base.as_ref() {
            let fits = !conditions.is_empty()
                && self[own].type_name.matches(type_pattern)
                && conditions.iter().all(|(path, equals)| self.scalars(own, path).contains(equals));
            found.retain(|id| *id != own);
            found.extend(fits.then_some(own));
            found.sort_unstable();
        }
        (found, work)
    }

    /// Where a value is hidden, a list of one unknown stands for it.
    fn scalars(&self, id: ChangeId, path: &Path) -> Vec<Value> {
        let (body, alignments) = (self[id].body(), Alignments::default());
        let locator = Locator::new(&body.before, &body.after, &alignments);
        let sites = locator.find(path);
        let is_hidden = sites.iter().any(Site::is_hidden) || !locator.hiding(path).is_empty();
        let scalars = sites.iter().flat_map(|site| [site.old, site.new]).flatten().filter(|value| value.is_scalar());
        scalars.cloned().chain(is_hidden.then(|| Value::from_iter([Value::Unknown]))).collect()
    }

    pub fn children(&self, id: ChangeId) -> Vec<ChangeId> {
        let (plan, added) = self.indexed();
        let build = || group(plan.ids().filter_map(|child| Some((plan.parent(child)?, child))));
        let known = plan.indexes.children.get_or_init(build).get(&id).into_iter().flatten().copied();
        known.chain(added.filter(|&added| self.parent(added) == Some(id))).collect()
    }

    pub fn dependents(&self, id: ChangeId) -> Vec<ChangeId> {
        members(self.dependent_groups(id)).into_iter().chain(self.added_dependent(id)).collect()
    }

    /// Counts a dependent once for each reference that it makes, and so needs no list of them.
    pub fn references_to(&self, id: ChangeId) -> usize {
        let known: usize = self.dependent_groups(id).iter().map(|group| group.members().len()).sum();
        known + usize::from(self.added_dependent(id).is_some())
    }

    fn added_dependent(&self, id: ChangeId) -> Option<ChangeId> {
        self.indexed().1.filter(|&added| self.dependencies(added).contains(&id))
    }

    fn dependent_groups(&self, id: ChangeId) -> &[Group] {
        let plan = self.indexed().0;
        let edges = |dependent| {
            let needed = plan.origin_of(dependent).map(|origin| origin.dependencies(plan, dependent));
            needed.into_iter().flatten().map(move |needed| (needed, dependent))
        };
        let (count, read) = (plan.ids().len(), |portion: Range<usize>| portion.flat_map(edges).collect());
        let dependents = plan.indexes.dependents.get_or_init(count, read, |edges| reverse(count, edges));
        dependents.get(id).map_or(&[], Vec::as_slice)
    }
}

/// All members of a shared group share one group of dependents.
fn reverse(count: usize, edges: &mut dyn Iterator<Item = &(Group, ChangeId)>) -> Vec<Vec<Group>> {
    let mut dependents = vec![Vec::new(); count];
    let mut of_shared: HashMap<*const ChangeId, (&[ChangeId], Vec<ChangeId>)> = HashMap::default();
    for (needed, dependent) in edges {
        match needed.members() {
            [id] => dependents[*id].push(Group::One(*dependent)),
            ids => of_shared.entry(ids.as_ptr()).or_insert((ids, Vec::new())).1.push(*dependent),
        }
    }
    for (ids, theirs) in of_shared.into_values() {
        let theirs = Group::Many(theirs.into());
        ids.iter().for_each(|&id| dependents[id].push(theirs.clone()));
    }
    dependents
}
