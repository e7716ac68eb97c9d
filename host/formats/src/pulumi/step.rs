//! One step of a preview or an event log. The two formats spell the same fields differently.

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::path::{Path, Step as PathStep};
use diffwarden_core::value::Value;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub op: String,
    pub urn: String,
    #[serde(alias = "old")]
    pub old_state: Option<State>,
    #[serde(alias = "new")]
    pub new_state: Option<State>,
    #[serde(alias = "diffs")]
    pub diff_reasons: Option<Vec<String>>,
    #[serde(alias = "keys")]
    pub replace_reasons: Option<Vec<String>>,
    pub detailed_diff: Option<BTreeMap<String, PropertyDiff>>,
    /// This provider has an unknown setting, though the preview shows a secret in its place.
    #[serde(skip)]
    pub is_unconfigured: bool,
    /// The old state as it was before this run's refresh.
    #[serde(skip)]
    pub before_refresh: Option<Arc<State>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PropertyDiff {
    #[serde(alias = "diffKind")]
    pub kind: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    pub urn: Option<String>,
    pub id: Option<String>,
    /// Event logs leave it out when it is false.
    pub custom: Option<bool>,
    /// An object that an earlier replacement left behind.
    pub delete: bool,
    pub taint: bool,
    /// The object is gone: its delete-first replacement stopped before the create.
    pub pending_replacement: bool,
    pub protect: bool,
    pub retain_on_delete: bool,
    /// Why the last create or update did not finish.
    pub init_errors: Option<Vec<String>>,
    pub refresh_before_update: bool,
    pub additional_secret_outputs: Option<Vec<String>>,
    pub replace_on_changes: Option<Vec<String>>,
    /// The names of the program's hooks, by when they run.
    pub resource_hooks: Option<BTreeMap<String, Option<Vec<String>>>>,
    pub inputs: Value,
    pub outputs: Value,
    pub parent: Option<String>,
    pub source_position: Option<String>,
    pub provider: Option<String>,
    pub dependencies: Option<Vec<String>>,
    pub property_dependencies: Option<BTreeMap<String, Option<Vec<String>>>>,
    // The rest are only passed on to policies that read the preview's JSON.
    pub aliases: Value,
    pub created: Value,
    pub custom_timeouts: Value,
    pub deleted_with: Value,
    pub external: Value,
    pub ignore_changes: Value,
    #[serde(rename = "importID")]
    pub import_id: Value,
    pub modified: Value,
}

impl Step {
    /// The newest state that the step has.
    pub fn state(&self) -> Option<&State> {
        self.new_state.as_ref().or(self.old_state.as_ref())
    }

    pub fn old_id(&self) -> Option<&str> {
        self.old_state.as_ref()?.id.as_deref().filter(|id| !id.is_empty())
    }

    /// Whether there is an old state, and it passes the test.
    pub(super) fn old_is(&self, test: fn(&State) -> bool) -> bool {
        self.old_state.as_ref().is_some_and(test)
    }

    /// Everything that the provider names as different.
    pub fn named_paths(&self) -> impl Iterator<Item = &String> {
        self.diff_reasons
            .iter()
            .chain(&self.replace_reasons)
            .flatten()
            .chain(self.detailed_diff.iter().flat_map(BTreeMap::keys))
    }

    pub fn old_urn(&self) -> &str {
        self.old_state.as_ref().and_then(|old| old.urn.as_deref()).unwrap_or(&self.urn)
    }
}

impl State {
    /// A position is `project:///index.ts#12,5`.
    pub fn source(&self) -> Option<(String, u32)> {
        let (file, position) = self.source_position.as_ref()?.strip_prefix("project:///")?.rsplit_once('#')?;
        Some((file.to_owned(), position.split(',').next()?.parse().ok()?))
    }

    /// Whether its `replaceOnChanges` has the engine replace it for a change at this path.
    pub fn is_replaced_on(&self, changed: &str) -> bool {
        let changed = property_path(changed).0;
        self.replace_on_changes.iter().flatten().map(|pattern| property_path(pattern).0).any(|pattern| {
            pattern.len() <= changed.len()
                && pattern.iter().zip(&changed).all(|(ours, theirs)| *ours == PathStep::Any || ours == theirs)
        })
    }

    pub fn has_delete_hooks(&self) -> bool {
        let mut hooks = self.resource_hooks.iter().flatten();
        hooks.any(|(when, names)| when.to_lowercase().ends_with("delete") && names.iter().flatten().next().is_some())
    }

    /// A provider reference is the provider's URN, `::` and its id.
    pub fn provider_urn(&self) -> Option<&str> {
        Some(self.provider.as_ref()?.rsplit_once("::")?.0)
    }
}

/// A preview lists what a refresh found as an update or a delete, before the resource's real step. This renames those.
pub fn mark_refreshes(steps: &mut [Step]) {
    let mut later = foldhash::HashSet::default();
    for step in steps.iter_mut().rev().filter(|step| !step.old_is(|old| old.delete)) {
        let has_later_step = step.op != "refresh" && !later.insert(step.urn.clone());
        if has_later_step && matches!(step.op.as_str(), "update" | "delete") {
            "refresh".clone_into(&mut step.op);
        }
    }
}

/// A URN is `urn:pulumi:STACK::PROJECT::LINEAGE::NAME`, where the lineage is `PARENT_TYPE$TYPE`.
pub fn lineage_and_name(urn: &str) -> Option<(&str, &str)> {
    let mut parts = urn.splitn(4, "::").skip(2);
    Some((parts.next()?, parts.next()?))
}

pub fn stack(urn: &str) -> Option<&str> {
    Some(urn.strip_prefix("urn:pulumi:")?.split_once("::")?.0)
}

pub fn type_and_name(urn: &str) -> Option<(&str, &str)> {
    let (lineage, name) = lineage_and_name(urn)?;
    Some((lineage.rsplit('$').next()?, name))
}

/// Pulumi's paths are a subset of ours, apart from keys that it leaves unquoted.
pub fn property_path(text: &str) -> Path {
    let parsed = text.parse().unwrap_or_else(|_| Path::key(text.split(['.', '[']).next().unwrap_or(text)));
    let exact = |step| if let PathStep::Name(key) = step { PathStep::Key(key) } else { step };
    Path(parsed.0.into_iter().map(exact).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replace_on_changes_covers_what_lies_within_a_pattern() {
        let covered = |pattern: &str| {
            let state = State { replace_on_changes: Some(vec![pattern.to_owned()]), ..State::default() };
            ["disks", "disks[0].size", "disks[1].kind", "tags[\"a.b\"]"]
                .map(|path| u8::from(state.is_replaced_on(path)))
        };
        assert_eq!(covered("*"), [1, 1, 1, 1]);
        assert_eq!(covered("disks"), [1, 1, 1, 0]);
        assert_eq!(covered("disks[*].size"), [0, 1, 0, 0]);
        assert_eq!(covered("tags.*"), [0, 0, 0, 1]);
    }
}
