//! Questions about the other resources of a plan.

use diffwarden_sdk::{Action, Change, Entry, Value};

const FEW: i64 = 64;

/// Whether the entry is still there after the run.
pub fn stays(entry: &Entry) -> bool {
    !matches!(entry.action(), Action::Delete | Action::Forget)
}

/// Names repeat across accounts and regions, so a match by name counts only within one.
pub fn in_same_place(a: &Entry, b: &Entry) -> bool {
    let regions = [a, b].map(|entry| entry.planned("region"));
    let providers = [a, b].map(|entry| entry.provider().map(|provider| provider.address()));
    providers[0] == providers[1] && (regions.iter().any(|region| region.as_str().is_none()) || regions[0] == regions[1])
}

/// The first finding among the entries of a type whose value at a path is this one.
///
/// Owners nearly always depend on what they own, so those are tried before the whole plan is. That does not narrow
/// the search where a whole `count` of owners refers to a whole `count` of what they own.
pub fn find_owner<T>(
    change: &Change,
    owner_type: &str,
    (path, equals): (&str, &Value),
    test: impl Fn(&Entry) -> Option<T>,
) -> Option<T> {
    let is_owner =
        |entry: &&Entry| entry.is_type(owner_type) && (entry.before(path) == *equals || entry.planned(path) == *equals);
    let dependents = if change.property("references").as_i64() <= Some(FEW) { change.dependents() } else { Vec::new() };
    dependents
        .iter()
        .filter(is_owner)
        .find_map(&test)
        .or_else(|| change.lookup(owner_type, path, equals).iter().find_map(&test))
}
