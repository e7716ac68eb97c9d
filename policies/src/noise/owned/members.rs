//! Keys of a map and entries of a list that their owner put there.

use diffwarden_sdk::{Change, Value};

use super::evidence::{self, Claim};
use super::row::Row;
use crate::noise::conditions::{matches, sides};
use crate::noise::{is_unset, text};

pub fn hold_keys(change: &Change, row: &Row<'_>, place: &str, globs: &str) {
    let [old, new] = sides(change, place);
    if !matches!(new, Value::Absent | Value::Null | Value::Map(_)) {
        return;
    }
    for (key, _) in old.entries().iter().filter(|(key, _)| matches(globs, key) && *new.get(key) == Value::Absent) {
        let key = Value::from(key.as_str());
        let path = format!("{place}[{key}]");
        let Some(reason) = owned_because(change, row, &path, &Claim { place, subject: &key }) else { continue };
        change.ignore(&path, &reason);
        // The AWS provider repeats the tags, with its defaults.
        let mirror = format!("tags_all[{key}]");
        if place == "tags" && change.after(&mirror) == Value::Absent {
            change.ignore(&mirror, &reason);
        }
    }
}

pub fn hold_entries(change: &Change, row: &Row<'_>, place: &str, by: &str, globs: &str) {
    let [old, new] = sides(change, place);
    let name_of = |entry: &Value| if by.is_empty() { entry.clone() } else { field(entry, by).clone() };
    let new_names: Vec<Value> = new.items().iter().map(name_of).collect();
    // An entry whose name is not known yet may turn out to be the same one.
    let is_legible = new.items().iter().all(|entry| !matches!(entry, Value::Unknown | Value::Secret))
        && new_names.iter().all(Value::is_visible);
    if !(is_unset(&new) || matches!(new, Value::List(_))) || !is_legible {
        return;
    }
    let (mut held, mut others) = (Vec::new(), Vec::new());
    for entry in old.items() {
        let name = name_of(entry);
        let path = format!("{place}[{by}={name}]");
        let is_dropped =
            text(&name).is_some_and(|name| !name.is_empty() && matches(globs, name)) && !new_names.contains(&name);
        match is_dropped.then(|| owned_because(change, row, &path, &Claim { place, subject: &name })).flatten() {
            Some(reason) => held.push((path, reason, name)),
            None => others.push(entry),
        }
    }
    // Only the whole list clears the blanks that a provider reads back as "" and plans as null.
    let is_all = !held.is_empty() && same_but_for_blanks(&others, new.items());
    if is_all && !by.is_empty() {
        let reasons: Vec<String> = held.iter().map(|(_, reason, name)| format!("{name}: {reason}")).collect();
        change.ignore(place, &reasons.join("; "));
    } else {
        held.iter().for_each(|(path, reason, _)| change.ignore(path, reason));
    }
}

fn owned_because(change: &Change, row: &Row<'_>, path: &str, claim: &Claim<'_>) -> Option<String> {
    evidence::gather(change, row, claim).filter(|_| !evidence::was_configured(change, path))
}

/// A field of an object in either engine's spelling.
pub fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let letters = |name: &'_ str| {
        name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase()).collect::<Vec<_>>()
    };
    let wanted = letters(name);
    object.entries().iter().find(|(key, _)| letters(key) == wanted).map_or(&Value::Absent, |(_, value)| value)
}

fn same_but_for_blanks(old: &[&Value], new: &[Value]) -> bool {
    let covers = |a: &Value, b: &Value| {
        let is_blank = |value: &Value| is_unset(value) || value.as_str() == Some("");
        a.entries().iter().all(|(key, value)| value == b.get(key) || (is_blank(value) && is_blank(b.get(key))))
    };
    let same = |(old, new): (&&Value, &Value)| {
        matches!((old, new), (Value::Map(_), Value::Map(_))) && covers(old, new) && covers(new, old)
    };
    old.len() == new.len() && old.iter().zip(new).all(same)
}
