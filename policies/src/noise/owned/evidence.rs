//! What the plan shows of a value's owner, and of the user's own edits.

use diffwarden_sdk::{Change, Entry, Value};

use super::row::{Owner, Row};
use crate::neighbours::{in_same_place, stays};
use crate::noise::conditions::{all_hold, any_may_hold, resolve, sides};
use crate::noise::{is_unset, names, text};

/// The value, key or entry in question.
pub struct Claim<'a> {
    /// The path of the value, map or list.
    pub place: &'a str,
    /// The old number, the map's key, or what names the list's entry.
    pub subject: &'a Value,
}

/// The evidence that a row demands, as a sentence. None if any of it is missing.
pub fn gather(change: &Change, row: &Row<'_>, claim: &Claim<'_>) -> Option<String> {
    let base = names::parent(claim.place);
    if !all_hold(change, base, row.when) || any_may_hold(change, base, row.unless) {
        return None;
    }
    let shown = |(path, _): &(&str, &str)| {
        format!("{} is {}", path.trim_start_matches('.'), change.after(&resolve(base, path)))
    };
    let mut facts: Vec<String> = row.when.iter().map(shown).collect();
    let bounds = match &row.owner {
        Some(wanted) => {
            let within = |owner: Entry| Some((bounds(&owner, "", row, claim.subject)?, owner));
            let (bounds, owner) = owners(change, wanted, claim)?.into_iter().find_map(within)?;
            facts.push(format!("{} owns it", owner.address()));
            bounds
        }
        None => bounds(change, base, row, claim.subject)?,
    };
    facts.extend([bounds, row.because.to_owned()].into_iter().filter(|fact| !fact.is_empty()));
    Some(facts.join(", and "))
}

/// The resources that match both before and after the run. One that is new or going has no claim.
fn owners(change: &Change, owner: &Owner<'_>, claim: &Claim<'_>) -> Option<Vec<Entry>> {
    let fill_in = |(path, template): &(&'_ str, &str)| Some(((*path).to_owned(), fill(change, template, claim)?));
    let wanted: Vec<(String, String)> =
        [&owner.found_by].into_iter().chain(owner.when).map(fill_in).collect::<Option<_>>()?;
    let mut found = change.lookup(owner.type_name, &wanted[0].0, &wanted[0].1.as_str().into());
    found.retain(|entry| {
        let has = |(path, value): &(String, String)| sides(entry, path).iter().all(|side| text(side) == Some(value));
        stays(entry) && wanted.iter().all(has) && !any_may_hold(entry, "", owner.unless) && in_same_place(change, entry)
    });
    Some(found)
}

/// Fills in `{path}` with an attribute that does not change, and `{.}` with the key or entry in question.
/// `{path|tail}` is the part after the last slash, which turns most ARNs into names.
fn fill(change: &Change, template: &str, claim: &Claim<'_>) -> Option<String> {
    let mut pieces = template.split('{');
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let (field, literal) = piece.split_once('}')?;
        let tail = field.strip_suffix("|tail");
        let [old, new] = match tail.unwrap_or(field) {
            "." => [claim.subject.clone(), claim.subject.clone()],
            "id" => [change.property("id"), change.property("id")],
            path => sides(change, &resolve(names::parent(claim.place), path)),
        };
        let [old, new] =
            [&old, &new].map(|side| if tail.is_some() { text(side)?.rsplit('/').next() } else { text(side) });
        filled = filled + old.filter(|old| Some(*old) == new && !old.is_empty())? + literal;
    }
    Some(filled)
}

/// None unless the maximum was there before, and the value is within the bounds as they will be.
fn bounds(holder: &Entry, base: &str, row: &Row<'_>, value: &Value) -> Option<String> {
    let Some(max_path) = row.max else { return Some(String::new()) };
    let [old_max, max] = sides(holder, &resolve(base, max_path));
    let min = row.min.map(|path| holder.after(&resolve(base, path))).unwrap_or_default();
    let (value, min, max) = (number(value)?, if is_unset(&min) { 0 } else { number(&min)? }, number(&max)?);
    (number(&old_max)? > 0 && (min..=max).contains(&value)).then(|| match row.min {
        Some(_) => format!("{value} is within the autoscaler's bounds of {min} to {max}"),
        None => format!("{value} is within the {} of {max}", max_path.rsplit('.').next().unwrap_or(max_path)),
    })
}

pub fn number(value: &Value) -> Option<i64> {
    text(value)?.parse().ok()
}

/// What the user's code last gave a path, where the engine keeps that.
///
/// Terraform's record is only the previous state. Every apply saves the owner's values into it, so a value there
/// need not be the user's.
pub fn last_configured(change: &Change, path: &str) -> Option<Value> {
    let is_state = change.property("engine").as_str() == Some("terraform");
    let value = (!is_state).then(|| change.last_applied(path))?;
    (!is_unset(&value) || !is_unset(&change.last_applied(""))).then_some(value)
}

/// Whether the user's code can be seen to have set this key or entry itself.
pub fn was_configured(change: &Change, path: &str) -> bool {
    last_configured(change, path).is_some_and(|value| !is_unset(&value))
}
