//! What refreshes have found since the last apply. The state forgets that as soon as a refresh is saved.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::plan::{Drift, Part};
use diffwarden_core::steer::View;
use diffwarden_core::value::Value;

use super::digest::{Digest, Salt};
use super::{MOST_DIGESTS, Note, attribute};

/// By place and then by value, how many of a part the object has gained or lost.
pub(super) type NotedDrift = BTreeMap<Digest, BTreeMap<Digest, i32>>;

impl Note {
    /// The parts that `new` has more or less of than `old`, each with the digests of its place and its value.
    /// `objects` say which attributes hold a secret.
    pub(super) fn parts(&self, [old, new]: [&Value; 2], objects: &[&Value]) -> Vec<(Part, [Digest; 2], i32)> {
        let of_attribute = |name: &str| {
            let drift = Drift::of_attribute(name, attribute(old, name), attribute(new, name));
            let salt = (!drift.0.is_empty()).then(|| self.salt_for(name, objects)).flatten();
            drift
                .0
                .into_iter()
                .filter_map(move |(part, count)| Some((part.clone(), salt.as_ref()?.of_part(&part), count)))
        };
        old.entries().zip(new.entries()).flat_map(|(name, ..)| of_attribute(name)).collect()
    }

    /// Takes out all drift: the parts that these objects have, and the others.
    ///
    /// An attribute's salt changes when it gains or loses a secret, so a part is looked for under both.
    pub(super) fn take_drift(&mut self, objects: &[&Value]) -> (BTreeMap<(String, Part), i32>, NotedDrift) {
        let (mut known, mut others) = (BTreeMap::new(), std::mem::take(&mut self.drift));
        if others.is_empty() {
            return (known, others);
        }
        let salts: Vec<Salt> = [self.salt.clone()].into_iter().chain(self.keyed_salt()).collect();
        for (name, value) in objects.iter().flat_map(|object| object.entries().iter()) {
            for part in Drift::of_attribute(name, &Value::Null, value).0.into_keys() {
                for [place, value] in salts.iter().map(|salt| salt.of_part(&part)) {
                    if let Some(count) = others.get_mut(&place).and_then(|values| values.remove(&value)) {
                        *known.entry((name.to_string(), part.clone())).or_default() += count;
                    }
                }
            }
        }
        (known, others)
    }

    /// None while the object has no secret.
    fn keyed_salt(&self) -> Option<Salt> {
        (!self.secrets.is_empty()).then(|| self.salt.keyed()).flatten()
    }

    pub(super) fn put_drift(&mut self, known: BTreeMap<(String, Part), i32>, objects: &[&Value]) {
        let mut salts = BTreeMap::new();
        let salted = |((name, part), count): ((String, Part), i32)| {
            let salt = salts.entry(name).or_insert_with_key(|name| self.salt_for(name, objects));
            Some((salt.as_ref()?.of_part(&part), count))
        };
        self.count_drift(known.into_iter().filter_map(salted).collect::<Vec<_>>());
    }

    fn count_drift(&mut self, parts: impl IntoIterator<Item = ([Digest; 2], i32)>) {
        for ([place, value], count) in parts {
            *self.drift.entry(place).or_default().entry(value).or_default() += count;
        }
        self.tidy_drift();
    }

    /// With the drift under the salts that go with these objects.
    fn salted_for(&self, objects: &[&Value]) -> Self {
        let mut note = self.clone();
        let known;
        (known, note.drift) = note.take_drift(objects);
        note.put_drift(known, objects);
        note
    }

    /// Takes in what a refresh has found.
    pub(super) fn add_drift(&mut self, old: &Value, new: &Value) {
        self.count_drift(self.parts([old, new], &[old, new]).into_iter().map(|(_, digests, count)| (digests, count)));
    }

    /// Takes in the drift of a replaced object, at each place where the new one differs from the code in just that way.
    pub fn inherit(&mut self, drift: &Drift, state: &Value, code: &Value) {
        let parts = self.parts([code, state], &[code, state]);
        let is_drift = |part: &Part, count: i32| drift.0.get(part).is_some_and(|had| had * count > 0);
        let edited: BTreeSet<&String> =
            parts.iter().filter(|(part, _, count)| !is_drift(part, *count)).map(|((place, _), ..)| place).collect();
        let inherited = parts.iter().filter(|((place, _), ..)| !edited.contains(place));
        self.count_drift(inherited.map(|(_, digests, count)| (digests.clone(), *count)));
    }

    /// Forgets the drift that an update has undone or overwritten. The rest was held.
    pub(super) fn settle_drift(&mut self, old: &Value, new: &Value) {
        *self = self.salted_for(&[old, new]);
        for ((place_as_text, _), [place, value], count) in self.parts([old, new], &[old, new]) {
            if !place_as_text.contains("[]") {
                self.drift.remove(&place);
            } else if let Some(had) = self.drift.get_mut(&place).and_then(|values| values.get_mut(&value)) {
                *had = (*had + count).clamp(0.min(*had), 0.max(*had));
            }
        }
        self.tidy_drift();
    }

    /// The fields, each with its digest, that have lost a value which the code still gives.
    pub(super) fn places_left_drifted(&self, state: &Value, code: &Value) -> BTreeMap<String, Digest> {
        if self.drift.is_empty() {
            return BTreeMap::new();
        }
        let (objects, drift) = ([state, code], self.salted_for(&[state, code]).drift);
        let is_lost =
            |[place, value]: &[Digest; 2]| drift.get(place).and_then(|all| all.get(value)).is_some_and(|had| *had < 0);
        let wanted =
            self.parts(objects, &objects).into_iter().filter(|(_, digests, count)| *count > 0 && is_lost(digests));
        wanted.map(|((place, _), [digest, _], _)| (place, digest)).collect()
    }

    /// The drift that none of a change's differences is about, and whether the code has taken any of that in.
    pub(super) fn settled_drift(&self, view: &View, code: &Value) -> (Vec<[Digest; 2]>, bool) {
        if self.drift.is_empty() {
            return Default::default();
        }
        let (old, new) = (view.before.revealed(), view.after.revealed());
        let differing = self.parts([&old, &new], &[&old, &new]);
        // What a field had before its outside change is evidence for as long as the field differs.
        let fields: BTreeSet<&Digest> = differing
            .iter()
            .filter(|((place, _), ..)| !place.ends_with("[]"))
            .map(|(_, [place, _], _)| place)
            .collect();
        let differing: BTreeSet<&[Digest; 2]> = differing.iter().map(|(_, digests, _)| digests).collect();
        let drift = self.salted_for(&[&old, &new]).drift;
        let all = drift
            .iter()
            .flat_map(|(place, values)| values.iter().map(|(value, count)| ([place.clone(), value.clone()], *count)));
        let ignored: BTreeSet<Digest> = self.places_left_drifted(&new, code).into_values().collect();
        let is_settled = |(part, count): &([Digest; 2], i32)| {
            !(differing.contains(part) || ignored.contains(&part[0]) || (*count < 0 && fields.contains(&part[0])))
        };
        let settled: BTreeSet<[Digest; 2]> = all.filter(is_settled).map(|(part, _)| part).collect();
        let is_in_the_code =
            self.parts([&Value::Null, code], &[&old, &new]).iter().any(|(_, part, _)| settled.contains(part));
        (settled.into_iter().collect(), is_in_the_code)
    }

    pub(super) fn forget_drift(&mut self, parts: &[[Digest; 2]]) {
        parts.iter().for_each(|[place, value]| _ = self.drift.get_mut(place).map(|values| values.remove(value)));
        self.tidy_drift();
    }

    fn tidy_drift(&mut self) {
        self.drift.values_mut().for_each(|values| values.retain(|_, count| *count != 0));
        self.drift.retain(|_, values| !values.is_empty());
        if self.drift.values().map(BTreeMap::len).sum::<usize>() > MOST_DIGESTS {
            self.drift.clear();
        }
    }

    /// The drift, as far as these two objects have its parts. A lost value that neither has is given as `?`.
    pub fn drift_in(&self, objects: [&Value; 2]) -> Drift {
        let sides = objects.into_iter().filter(|_| !self.drift.is_empty());
        let (mut known, mut unmatched, mut places) =
            (BTreeMap::new(), self.salted_for(&objects).drift, BTreeMap::new());
        for (part, [place, value], _) in sides.flat_map(|object| self.parts([&Value::Null, object], &objects)) {
            let Some(values) = unmatched.get_mut(&place) else { continue };
            places.insert(place, part.0.clone());
            known.extend(values.remove(&value).map(|count| (part, count)));
        }
        // A gain at no place of the object was noted under another machine's key. Any secret may be the one that drifted.
        if unmatched
            .iter()
            .any(|(place, values)| !places.contains_key(place) && values.values().any(|count| *count > 0))
        {
            for (name, old) in objects[0].entries().iter().filter(|(name, _)| self.has_secret_in(name, &objects)) {
                let differing = Drift::of_attribute(name, old, attribute(objects[1], name)).0;
                // With its live value as a gain and no loss beside it, the difference counts as an edit of drift.
                let has_new_value = differing.values().any(|count| *count > 0);
                known.extend(
                    differing.into_iter().filter(|(_, count)| has_new_value && *count < 0).map(|(part, _)| (part, 1)),
                );
            }
        }
        let has_lost = |(digest, _): &(Digest, String)| unmatched[digest].values().any(|count| *count < 0);
        known.extend(places.into_iter().filter(has_lost).map(|(_, place)| ((place, "?".to_owned()), -1)));
        Drift(known)
    }
}
