//! Who made each difference: the user's code, or something outside it. `docs/keep-a-hotfix.md` is the manual.

mod parts;
#[cfg(test)]
mod tests;

use std::cell::{LazyCell, OnceCell, RefCell};
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

pub use self::parts::{Drift, Part};
use self::parts::{place_of, place_of_order};
use super::{Answer, ChangeId, Plan};
use crate::diff::{Delta, DeltaKind, are_sorted_sets};
use crate::path::{Path, Step};
use crate::steer::{Subject, View};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangedBy {
    Code,
    Outside,
    Both,
}

impl ChangedBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Outside => "outside",
            Self::Both => "both",
        }
    }
}

/// The element that a difference lies in, if only likeness pairs it with its old self.
fn loosely_paired_element<'a>(view: &View, path: &'a Path) -> Option<&'a [Step]> {
    let has_others = |list: &[Step]| {
        let site = view.locator().first(&Path(list.to_vec()));
        site.is_some_and(|site| [site.old, site.new].into_iter().flatten().any(|list| list.items().len() > 1))
    };
    let is_loose = |&at: &usize| matches!(path.0[at], Step::Index(_) | Step::Was(_)) && has_others(&path.0[..at]);
    (0..path.0.len()).find(is_loose).map(|at| &path.0[..=at])
}

/// The list of scalars whose order, or one of whose elements, a difference is about.
fn list_of_scalars(delta: &Delta) -> Option<&[Step]> {
    let value = delta.old.as_ref().or(delta.new.as_ref())?;
    if delta.kind == DeltaKind::Reordered {
        return value.items().first()?.is_scalar().then_some(&delta.path.0);
    }
    let (last, list) = delta.path.0.split_last()?;
    (!matches!(last, Step::Key(_)) && !matches!(value, Value::Map(_) | Value::List(_))).then_some(list)
}

impl Plan {
    /// What has happened to an old object since its last apply. A note remembers that beyond this run's refresh.
    pub fn drift(&self, id: ChangeId) -> Option<&Drift> {
        let change = &self[id];
        let of_refresh = || Some(Drift::between(&self.before_refresh(id)?, &change.body().before));
        let noted = change.metadata.noted.as_ref().and_then(|noted| noted.drift.as_ref());
        noted.or_else(|| change.drift.get_or_init(of_refresh).as_ref())
    }

    /// The differences of a change whose cause is known, apart from the provider's own.
    pub fn changed_by<'a>(&self, id: ChangeId, view: &'a View) -> Vec<(&'a Delta, ChangedBy)> {
        let last_code = self.last_configured(id).or_else(|| self.last_inputs(id));
        if !view.action.has_both_sides() || (last_code.is_none() && self.drift(id).is_none()) {
            return Vec::new();
        }
        let (given_up, refilled, is_ordered) = Default::default();
        Causes { plan: self, id, view, last_code, given_up, refilled, is_ordered }.of_all()
    }
}

/// Works out the causes of one change's differences.
struct Causes<'plan, 'view> {
    plan: &'plan Plan,
    id: ChangeId,
    view: &'view View,
    /// What the code gave at the last apply.
    last_code: Option<&'plan Value>,
    // Each of these remembers the answers of the method with its name.
    given_up: OnceCell<BTreeSet<&'plan str>>,
    refilled: OnceCell<BTreeSet<&'view str>>,
    is_ordered: RefCell<HashMap<&'view [Step], bool>>,
}

impl<'plan, 'view> Causes<'plan, 'view> {
    fn of_all(&self) -> Vec<(&'view Delta, ChangedBy)> {
        let subject = Subject { plan: self.plan, id: self.id, settled: &[] };
        let causes: Vec<_> = self.view.deltas().iter().map(|delta| (delta, self.of_one(delta))).collect();
        let edited = LazyCell::new(|| {
            let edits =
                causes.iter().filter(|(delta, by)| *by != Some(ChangedBy::Outside) && !subject.is_providers_own(delta));
            edits.flat_map(|(delta, _)| self.wholes(delta)).collect::<HashSet<_>>()
        });
        let settled = |&(delta, by): &(&'view Delta, Option<ChangedBy>)| match by? {
            _ if subject.is_providers_own(delta) => None,
            ChangedBy::Outside if self.wholes(delta).any(|whole| edited.contains(whole)) => {
                Some((delta, ChangedBy::Both))
            }
            by => Some((delta, by)),
        };
        causes.iter().filter_map(settled).collect()
    }

    /// What a difference lies in, and cannot be merged part by part. A loosely paired element may be another one
    /// altogether, which must not get the values of the one that it displaces. And to merge two changes of a list such
    /// as a command's arguments would give one that nobody wrote.
    fn wholes(&self, delta: &'view Delta) -> impl Iterator<Item = &'view [Step]> {
        loosely_paired_element(self.view, &delta.path).into_iter().chain(self.ordered_list(delta))
    }

    /// The cause of a difference, whatever the other differences are.
    fn of_one(&self, delta: &'view Delta) -> Option<ChangedBy> {
        let last_code = self.last_code.and_then(|code| LastCode::at(self.plan, self.id, self.view, code, delta));
        let parts = LazyCell::new(|| Drift::of_difference(delta).0);
        let is_undone = |(part, count): (&Part, &i32)| self.drifted(part) * count < 0;
        match last_code {
            Some(LastCode::AsItIsLive) => Some(ChangedBy::Code),
            _ if self.drift().next().is_some() && parts.iter().any(is_undone) => {
                let is_edited = last_code != Some(LastCode::AsItIsPlanned)
                    && (last_code == Some(LastCode::LeftOut)
                        || !parts.iter().all(is_undone)
                        || self.is_given_up(delta));
                if is_edited { Some(ChangedBy::Both) } else { self.of_undoing(delta) }
            }
            Some(LastCode::AsItIsPlanned) => None,
            Some(LastCode::LeftOut | LastCode::Other) => Some(ChangedBy::Code),
            None => {
                let noted = self.plan[self.id].metadata.noted.as_ref().filter(|noted| noted.drift.is_some())?;
                let was_taken = noted.not_taken.iter().all(|one| one.path != delta.path);
                (was_taken && !parts.is_empty()).then_some(ChangedBy::Code)
            }
        }
    }

    /// The cause of a difference that seems only to undo drift. The code may still have edited its list.
    fn of_undoing(&self, delta: &Delta) -> Option<ChangedBy> {
        let is_reordered = delta.kind == DeltaKind::Reordered;
        // Drift does not have the order of blocks, so this may be the user's.
        if is_reordered && list_of_scalars(delta).is_none() {
            return None;
        }
        let is_edited = (is_reordered && self.given_up().contains(place_of_order(&place_of(&delta.path)).as_str()))
            || delta.path.attribute().is_some_and(|name| self.refilled().contains(name));
        Some(if is_edited { ChangedBy::Both } else { ChangedBy::Outside })
    }

    fn drift(&self) -> impl Iterator<Item = (&'plan Part, &'plan i32)> {
        self.plan.drift(self.id).into_iter().flat_map(|drift| &drift.0)
    }

    /// How many of a part the object has gained outside the code or, if negative, lost.
    fn drifted(&self, part: &Part) -> i32 {
        self.plan.drift(self.id).and_then(|drift| drift.0.get(part)).copied().unwrap_or(0)
    }

    /// Whether a difference removes a value that came from outside, in a place that the code has dropped too.
    fn is_given_up(&self, delta: &'view Delta) -> bool {
        if delta.new.as_ref().is_some_and(|new| !new.is_empty()) {
            return false;
        }
        let (place, is_block) = (place_of(&delta.path), matches!(delta.old, Some(Value::Map(_))));
        let fields = Drift::at(&place, [delta.old.as_ref(), None], true).0;
        let came = fields.keys().filter(|part| self.drifted(part) > 0);
        let mut places: Vec<&str> = came.map(|(place, _)| place.as_str()).collect();
        let name = format!("{place}.\"name\"");
        // An element with a new name can only have taken the place of one whose name is gone. One scalar of a set
        // takes the place of no other.
        if place.ends_with("[]") && places.contains(&name.as_str()) {
            places = vec![&name];
        } else if !is_block && self.ordered_list(delta).is_none() {
            places.retain(|place| !place.ends_with("[]"));
        }
        places.iter().any(|place| self.given_up().contains(*place))
    }

    /// The fields and lists that lost a value outside the code, and do not get it back. So the code has dropped it too.
    fn given_up(&self) -> &BTreeSet<&'plan str> {
        self.given_up.get_or_init(|| {
            let planned = Drift::between(&self.view.before, &self.view.after).0;
            let is_lost = |(part, had): &(&Part, &i32)| **had + planned.get(*part).unwrap_or(&0).max(&0) < 0;
            self.drift().filter(is_lost).map(|((place, _), _)| place.as_str()).collect()
        })
    }

    /// The lists of scalars that were found empty, and that the code has edited too. A provider reports that of a list
    /// which stands for many objects as soon as one of them lacks it. To send the edit alone would empty the others.
    fn refilled(&self) -> &BTreeSet<&'view str> {
        let is_edited = |name: &str, new: &Value| {
            let (place, wanted) = (format!(".{name:?}[]"), Drift::of_attribute(name, &Value::Null, new).0);
            let lost = self.drift().filter(|((at, _), _)| *at == place);
            !lost.map(|(part, had)| (part.clone(), -had)).eq(wanted.into_iter().filter(|((at, _), _)| *at == place))
        };
        let was_emptied = |name: &str, new: &Value| {
            let is_of_scalars = new.revealed().items().first().is_some_and(Value::is_scalar);
            is_of_scalars && self.view.before.field(name).revealed().is_empty()
        };
        self.refilled.get_or_init(|| {
            let attributes = self.view.after.entries().iter().map(|(name, new)| (name.as_str(), new));
            attributes
                .filter(|(name, new)| was_emptied(name, new) && is_edited(name, new))
                .map(|(name, _)| name)
                .collect()
        })
    }

    fn ordered_list(&self, delta: &'view Delta) -> Option<&'view [Step]> {
        list_of_scalars(delta).filter(|list| self.is_ordered(list))
    }

    /// Without a schema, only an engine that sorts its sets shows which lists may be one.
    fn is_ordered(&self, list: &'view [Step]) -> bool {
        let by_schema = || self.plan.is_set.as_ref()?(&self.plan[self.id], list);
        let is_sorted = || {
            let site = self.view.locator().first(&Path(list.to_vec()))?;
            Some(self.plan.metadata.sorts_sets && are_sorted_sets(site.old?.items(), site.new?.items()))
        };
        *self.is_ordered.borrow_mut().entry(list).or_insert_with(|| by_schema().or_else(is_sorted) != Some(true))
    }
}

/// What the code gave a scalar at the last apply.
#[derive(Clone, Copy, PartialEq)]
enum LastCode {
    AsItIsPlanned,
    AsItIsLive,
    /// Nothing, and now it gives a value, if only the one that the provider would choose.
    LeftOut,
    Other,
}

impl LastCode {
    /// None where the values cannot be compared.
    fn at(plan: &Plan, id: ChangeId, view: &View, code: &Value, delta: &Delta) -> Option<Self> {
        // Providers disagree on whether a count or a flag is a text.
        let text = |value: Option<&Value>| match value.filter(|value| !value.is_empty()) {
            None => Some(String::new()),
            Some(value) => value.is_scalar().then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
        };
        let has_one_place = delta.path.0.iter().all(|step| matches!(step, Step::Key(_) | Step::Index(0)));
        let is_element = matches!(delta.path.0.last(), Some(Step::Index(_)));
        let (live, planned) =
            text(delta.old.as_ref()).zip(text(delta.new.as_ref())).filter(|_| has_one_place && !is_element)?;
        let last = view.lookup_in(code, &delta.path);
        let is_left_out = || plan.configured(id, &delta.path) == Answer::No;
        // A module's expression may come to null, so only what the provider was given will do.
        let is_given = || {
            // Beside inputs that the engine keeps, a note has no key that steering left out of those.
            let would_be_noted = plan.last_configured(id).is_some() && !(plan.metadata.keeps_inputs && live.is_empty());
            let given = would_be_noted.then(|| plan.evaluated(id)).flatten();
            given.is_some_and(|given| crate::path::lookup(&given, &delta.path).is_some_and(|value| !value.is_empty()))
        };
        Some(match text(last) {
            None if last.is_some_and(Value::holds_secret) => return None,
            Some(last) if last == planned || (last.is_empty() && is_left_out()) => Self::AsItIsPlanned,
            Some(last) if last == live => Self::AsItIsLive,
            _ if last.is_none() && loosely_paired_element(view, &delta.path).is_none() && is_given() => Self::LeftOut,
            _ => Self::Other,
        })
    }
}
