//! Questions about the other resources of a plan.

use diffwarden_sdk::{Action, Entry};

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
