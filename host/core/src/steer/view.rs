//! A change at one stage of its steering.

use std::sync::OnceLock;

use crate::diff::{Alignments, Delta, DeltaKind, are_sorted_sets, diff};
use crate::path::{Locator, Naming, Path, PathSet, Site, lookup_with};
use crate::plan::{Action, Change, PlanMetadata};
use crate::value::Value;

pub struct View {
    pub action: Action,
    /// The old object is dropped from the state instead of deleted.
    pub retained: bool,
    pub before: Value,
    pub after: Value,
    /// The differences that only the engine sees, less those that steering has settled.
    pub(super) opaque: PathSet,
    replace_paths: PathSet,
    sorts_sets: bool,
    alignments: Alignments,
    deltas: OnceLock<Vec<Delta>>,
}

impl View {
    pub(crate) fn as_planned(change: &Change, metadata: &PlanMetadata) -> Self {
        let body = change.body();
        let mut view = Self {
            action: change.action,
            retained: change.metadata.retained,
            before: body.before.clone(),
            after: body.after.clone(),
            opaque: PathSet::default(),
            replace_paths: PathSet::default(),
            sorts_sets: metadata.sorts_sets,
            alignments: Alignments::default(),
            deltas: OnceLock::new(),
        };
        view.opaque = body.opaque.iter().map(|path| view.canonical(path)).collect();
        view.replace_paths = body.replace_paths.iter().map(|path| view.canonical(path)).collect();
        view
    }

    pub fn with_after(&self, after: Value) -> Self {
        Self {
            before: self.before.clone(),
            after,
            opaque: self.opaque.clone(),
            replace_paths: self.replace_paths.clone(),
            alignments: Alignments::default(),
            deltas: OnceLock::new(),
            ..*self
        }
    }

    /// The same change, with the action that the engine really gave it.
    pub fn ending_as(&self, action: Action, retained: bool) -> Self {
        Self { action, retained, ..self.with_after(self.after.clone()) }
    }

    pub fn locator(&self) -> Locator<'_, '_> {
        Locator::new(&self.before, &self.after, &self.alignments)
    }

    /// Like [`lookup`](crate::path::lookup), for many lookups in an object that belongs to this change.
    pub fn lookup_in<'a>(&self, object: &'a Value, path: &Path) -> Option<&'a Value> {
        lookup_with(&self.alignments, object, path)
    }

    /// The canonical spelling of a path, cut off where it enters an unknown or a secret.
    fn canonical(&self, path: &Path) -> Path {
        let mut shortened = path.clone();
        loop {
            match self.locator().first(&shortened) {
                Some(site) if site.concealed => drop(shortened.0.pop()),
                Some(site) => return site.path,
                None => return path.clone(),
            }
        }
    }

    pub fn deltas(&self) -> &[Delta] {
        self.deltas.get_or_init(|| {
            let mut deltas = diff(&self.before, &self.after, &self.alignments);
            deltas.retain(|delta| !self.is_resorted_set(delta));
            deltas.extend(self.opaque.paths().iter().map(|path| {
                let site = self.locator().first(path);
                let (old, new) = site.map_or((None, None), |site| (site.old.cloned(), site.new.cloned()));
                Delta { path: path.clone(), kind: DeltaKind::Opaque, old, new }
            }));
            deltas
        })
    }

    fn is_resorted_set(&self, delta: &Delta) -> bool {
        let (DeltaKind::Reordered, Some(old), Some(new)) = (delta.kind, &delta.old, &delta.new) else { return false };
        self.sorts_sets && are_sorted_sets(old.items(), new.items())
    }

    pub fn replace_paths(&self) -> &PathSet {
        &self.replace_paths
    }

    pub fn forces_replacement(&self, path: &Path) -> bool {
        self.action == Action::Replace && self.replace_paths.may_overlap(path)
    }

    /// Whether the engine reports a difference at or below a path that the values do not show.
    pub fn is_opaque_within(&self, path: &Path) -> bool {
        !self.opaque.within(path).is_empty()
    }

    /// The places that a pattern names, that neither object has, and that differ for the engine all the same.
    pub fn opaque_sites(&self, pattern: &Path) -> Vec<Site<'_>> {
        if self.opaque.paths().is_empty() {
            return Vec::new();
        }
        let mut sites = self.locator().creating(Naming::Camel).find(pattern);
        sites.extend(self.locator().creating(Naming::AsWritten).find(pattern));
        sites.retain(|site| self.opaque.contains(&site.path));
        sites.dedup_by(|a, b| a.path == b.path);
        sites
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (self.action, self.retained, &self.opaque, &self.after)
            == (other.action, other.retained, &other.opaque, &other.after)
    }
}
