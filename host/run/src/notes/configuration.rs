//! What the user's code gave an object, as a digest of each scalar under a digest of its place.
//!
//! A place names an element of a list by its `name`, or not at all: positions shift from one apply to the next.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::value::{Secret, Value};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::MOST_DIGESTS;
use super::digest::{Digest, Salt};

/// A place without digests had a value that may be a secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Configuration(BTreeMap<Digest, BTreeSet<Digest>>);

/// Providers disagree on whether a count or a flag is a text.
pub(super) fn text(scalar: &Value) -> Option<String> {
    scalar.is_scalar().then(|| scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned))
}

fn name(element: &Value) -> Option<String> {
    text(&element.get("name")?.revealed())
}

pub(super) fn place_of_key(place: &str, key: &str) -> String {
    format!("{place}.{key:?}")
}

fn place_of_element(place: &str, element: &Value) -> String {
    format!("{place}[{:?}]", name(element).unwrap_or_default())
}

impl Configuration {
    /// None if it is too large to note. A number that may be a secret is noted only if `earlier` has it already.
    pub fn of(salt: &Salt, object: &Value, earlier: Option<&Self>) -> Option<Self> {
        let (mut configuration, mut count) = (Self::default(), 0);
        let mut waiting = vec![(String::new(), object)];
        while let Some((place, value)) = waiting.pop() {
            waiting.extend(value.entries().iter().map(|(key, value)| (place_of_key(&place, key), value)));
            // An element's name is a part of its place.
            let items = value.items().iter().filter(|item| !item.get("name").is_some_and(Value::holds_secret));
            waiting.extend(items.map(|item| (place_of_element(&place, item), item)));
            let Some(text) = text(if let Value::Secret(Secret::Known(inner)) = value { inner } else { value }) else {
                continue;
            };
            count += 1;
            (count <= MOST_DIGESTS).then_some(())?;
            let (place, digest) = (salt.digest(&[&place]), salt.digest(&[&place, &text]));
            let was_noted =
                || earlier.and_then(|earlier| earlier.0.get(&place)).is_some_and(|all| all.contains(&digest));
            let is_noted = !value.holds_secret() || (is_number(&text) && was_noted());
            configuration.0.entry(place).or_default().extend(is_noted.then_some(digest));
        }
        Some(configuration)
    }

    /// The configuration, as far as a change's two objects hold its values.
    ///
    /// None if a number differs whose last value was not noted. It would pass for an edit, and a live count be given up.
    pub fn recover(&self, salt: &Salt, old: &Value, new: &Value) -> Option<Value> {
        let recovery = Recovery { noted: &self.0, salt, is_in_doubt: Cell::new(false) };
        let recovered = recovery.at("", [Some(new), Some(old)], false);
        (!recovery.is_in_doubt.get()).then(|| recovered.unwrap_or_else(|| Value::Map(Default::default())))
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<i64>().is_ok()
}

struct Recovery<'a> {
    noted: &'a BTreeMap<Digest, BTreeSet<Digest>>,
    salt: &'a Salt,
    is_in_doubt: Cell<bool>,
}

impl Recovery<'_> {
    /// `is_among_others` says that other elements share the place, so that a value there need not be this one's.
    fn at(&self, place: &str, sides: [Option<&Value>; 2], is_among_others: bool) -> Option<Value> {
        let [new, old] = sides.map(|side| side.unwrap_or(&Value::Null));
        if sides.iter().any(|side| matches!(side, Some(Value::Secret(_)))) {
            return Some(Value::Secret(Secret::Hidden));
        }
        let fields = new.entries().zip(old.entries()).filter_map(|(key, new, old)| {
            Some((key.clone(), self.at(&place_of_key(place, key), [new, old], is_among_others)?))
        });
        let elements = pairs(new.items(), old.items()).into_iter().filter_map(|(pair, is_unpaired)| {
            let place = place_of_element(place, pair[0].or(pair[1])?);
            self.at(&place, pair, is_among_others || is_unpaired)
        });
        let scalar = || {
            let (salt, digests) = (self.salt, self.noted.get(&self.salt.digest(&[place]))?);
            if digests.is_empty() && new != old && text(new).is_some_and(|text| is_number(&text)) {
                self.is_in_doubt.set(true);
            }
            let is_noted =
                |side: &&Value| text(side).is_some_and(|text| digests.contains(&salt.digest(&[place, &text])));
            [new, old].into_iter().find(is_noted).cloned().or_else(|| (!is_among_others).then_some(Value::Unknown))
        };
        [fields.collect::<Value>(), elements.collect()].into_iter().find(|found| !found.is_empty()).or_else(scalar)
    }
}

/// The elements that are one object on both sides, and the others alone. The flag marks those without a name.
fn pairs<'a>(new: &'a [Value], old: &'a [Value]) -> Vec<([Option<&'a Value>; 2], bool)> {
    if let ([only], [former]) = (new, old)
        && name(only) == name(former)
    {
        return vec![([Some(only), Some(former)], false)];
    }
    let mut named: HashMap<String, &Value> = old.iter().filter_map(|item| Some((name(item)?, item))).collect();
    let kept: foldhash::HashSet<&Value> = new.iter().collect();
    let mut pairs: Vec<_> =
        new.iter().map(|item| [Some(item), name(item).and_then(|name| named.remove(&name))]).collect();
    let is_left = |item: &&Value| name(item).map_or(!kept.contains(item), |name| named.contains_key(&name));
    pairs.extend(old.iter().filter(is_left).map(|item| [None, Some(item)]));
    pairs.into_iter().map(|pair| (pair, pair.iter().flatten().all(|item| name(item).is_none()))).collect()
}
