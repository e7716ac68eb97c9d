//! Counts, sizes and versions that their owner moved.

use diffwarden_sdk::{Answer, Change, Value};

use super::evidence::{self, Evidence};
use super::row::{Keep, Row};
use crate::noise::conditions::sides;
use crate::noise::{is_unset, number, text};

pub fn hold(change: &Change, row: &Row<'_>, place: &str) {
    let [old, new] = sides(change, place);
    let recorded = change.last_applied(place);
    let is_as_recorded = |value: &Value| text(value).is_some() && text(value) == text(&new);
    let is_unedited = evidence::last_configured(change, place)
        .is_none_or(|last| is_as_recorded(&last) || (is_unset(&last) && is_unset(&new)));
    let is_owners_move = match row.keep {
        Keep::Version { major_parts } => {
            let is_later = |a: &Value, b: &Value| Some(is_later_minor(a.as_str()?, b.as_str()?, major_parts));
            // A version above the recorded one is an edit, even if the owner has gone further still.
            is_later(&old, &new) == Some(true)
                && (is_unset(&recorded) || is_as_recorded(&recorded) || is_later(&recorded, &new) == Some(true))
        }
        _ => is_owners_number(change, place, row.keep, [&old, &new, &recorded]) == Some(true),
    };
    if !is_unedited || !is_owners_move {
        return;
    }
    if let Some(evidence) = Evidence::new(change, row, place).about(&old) {
        let moved = match row.keep {
            Keep::Count => "it stays at",
            Keep::Size => "it grew by itself to",
            _ => "it was upgraded within its major version to",
        };
        change.ignore(place, &format!("{moved} {old}: {evidence}"));
    }
}

/// Without proof that the configuration is as it was, a raise and a count of zero are taken as the user's wish.
fn is_owners_number(change: &Change, place: &str, keep: Keep<'_>, [old, new, recorded]: [&Value; 3]) -> Option<bool> {
    let (old, is_count) = (number(old)?, matches!(keep, Keep::Count));
    if is_unset(new) {
        return Some(is_count);
    }
    let new = number(new)?;
    Some(match number(recorded) {
        Some(recorded) if recorded == new => is_count || new < old,
        Some(recorded) if recorded < new => false,
        _ => new < old && (new > 0 || change.configured(place) == Answer::No),
    })
}

/// Whether `later` is a later release of the same major version, or spells out what `earlier` leaves open.
fn is_later_minor(later: &str, earlier: &str, major_parts: usize) -> bool {
    let [later, earlier] = [later, earlier].map(|version| version.split(['.', '-']).collect::<Vec<_>>());
    let shared = later.iter().zip(&earlier).take_while(|(a, b)| a == b).count();
    let is_later = match (later.get(shared), earlier.get(shared)) {
        (Some(a), Some(b)) => a.parse::<u64>().is_ok_and(|a| b.parse().is_ok_and(|b: u64| a > b)),
        (rest, _) => rest.is_some(),
    };
    shared >= major_parts && is_later
}
