//! The objects of one type in a steering plan, indexed by what a call shows of them.

use diffwarden_core::path::Path;
use diffwarden_core::value::Value;
use diffwarden_run::steering::ValueEdit;
use foldhash::{HashMap, HashSet};

use super::candidates::Candidates;
use super::steering_plan::Object;

/// Objects are named by their position in the steering plan.
#[derive(Clone)]
pub struct OfType {
    pub by_fingerprint: HashMap<String, Vec<usize>>,
    groups: Vec<Group>,
    candidates: Candidates,
    /// What twins are planned with: unknowns wherever any of them gets a value.
    pub late_unknowns: Vec<ValueEdit>,
    pub has_retained: bool,
    pub has_sets_at_apply: bool,
}

/// The new objects that have one configuration.
#[derive(Clone)]
struct Group {
    configuration: Value,
    members: Vec<usize>,
    /// The first, and one that is planned otherwise, if there is one.
    examples: Vec<usize>,
}

impl OfType {
    pub fn new(objects: &[Object], all: Vec<usize>) -> Self {
        let (mut by_fingerprint, mut by_configuration) =
            (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for (&at, object) in all.iter().map(|at| (at, &objects[*at])) {
            object.fingerprint.iter().for_each(|state| by_fingerprint.entry(state.clone()).or_default().push(at));
            if object.new_configuration != Value::Null {
                by_configuration.entry(&object.new_configuration).or_default().push(at);
            }
        }
        let group = |(configuration, members): (&Value, Vec<usize>)| {
            let first = &objects[members[0]].edits;
            let other = members.iter().find(|&&at| !objects[at].edits.plans_new_object_like(first));
            let examples = members[..1].iter().chain(other).copied().collect();
            Group { configuration: configuration.clone(), members, examples }
        };
        let mut groups: Vec<Group> = by_configuration.into_iter().map(group).collect();
        groups.sort_by_key(|group| group.members[0]);
        let configurations = groups.iter().map(|group| &group.configuration).enumerate();
        let edits = || all.iter().map(|&at| &objects[at].edits);
        let late: HashSet<&Path> =
            edits().filter(|edits| edits.binds_late).flat_map(|edits| &edits.new).map(ValueEdit::path).collect();
        Self {
            candidates: Candidates::new(configurations.collect(), |value| {
                (!value.holds_unknown()).then(|| value.clone())
            }),
            late_unknowns: late.into_iter().map(|path| ValueEdit::Set(path.clone(), Value::Unknown)).collect(),
            has_retained: edits().any(|edits| edits.is_retained),
            has_sets_at_apply: edits().any(|edits| edits.sets_at_apply),
            groups,
            by_fingerprint,
        }
    }

    fn groups_like(&self, configuration: &Value) -> Vec<usize> {
        let mut found = self.candidates.like(configuration);
        found.retain(|&group| could_be_equal(&self.groups[group].configuration, configuration));
        found
    }

    /// Enough of the new objects that may have this configuration to show whether they are all planned alike.
    pub fn new_objects_like(&self, configuration: &Value) -> Vec<usize> {
        self.groups_like(configuration).iter().flat_map(|&group| &self.groups[group].examples).copied().collect()
    }

    /// The new objects that could be mistaken for one that is treated differently.
    pub fn twins(&self, objects: &[Object]) -> Vec<usize> {
        let edits = |&at: &usize| &objects[at].edits.new;
        let has_rival = |&group: &usize| {
            let Group { configuration, members, .. } = &self.groups[group];
            let steered = members.iter().map(edits).find(|edits| !edits.is_empty());
            steered.is_some_and(|steered| self.new_objects_like(configuration).iter().any(|at| edits(at) != steered))
        };
        let mut waiting: Vec<usize> = (0..self.groups.len()).filter(has_rival).collect();
        let mut found = HashSet::default();
        while let Some(group) = waiting.pop() {
            if found.insert(group) {
                let alike = self.groups_like(&self.groups[group].configuration);
                waiting.extend(alike.into_iter().filter(|other| !found.contains(other)));
            }
        }
        found.into_iter().flat_map(|group| &self.groups[group].members).copied().collect()
    }
}

/// Whether two configurations may be the same once their unknowns are known.
pub fn could_be_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Null, Value::Null) | (Value::Unknown, _) | (_, Value::Unknown) => true,
        (Value::Map(a), Value::Map(b)) => a.zip(b).all(|(_, a, b)| a.zip(b).is_some_and(|(a, b)| could_be_equal(a, b))),
        (Value::List(first), Value::List(second)) if first.len() == 1 && second.len() == 1 => {
            could_be_equal(&first[0], &second[0])
        }
        // The unknowns of a set may turn out to sort anywhere, or to be duplicates.
        (Value::List(_), Value::List(_)) => a == b || a.holds_unknown() || b.holds_unknown(),
        _ => a == b,
    }
}
