//! This run's values of the paths that ride along, for the calls that the engine makes with the state's alone.

use std::sync::Mutex;

use diffwarden_core::path::{Path, lookup};
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::properties::is_unknown;
use diffwarden_judge::Judgement;
use diffwarden_run::steering::ride_along_paths;
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

use super::edits::{OldState, keep};

/// By URN. They outlive a pass, since a delete or a refresh can come before the program gets to its resource.
#[derive(Default)]
pub struct RideAlongValues {
    paths: Mutex<HashMap<String, HashSet<Path>>>,
    newest_inputs: Mutex<HashMap<String, Value>>,
}

impl RideAlongValues {
    pub fn learn_paths(&self, judgement: &Judgement) {
        for (&id, judged) in &judgement.changes {
            let paths = ride_along_paths(&judged.outcome.decisions, &judged.outcome.inactive);
            self.add_paths(&judgement.plan[id].address, paths);
        }
    }

    pub fn add_paths(&self, urn: &str, paths: Vec<Path>) {
        lock(&self.paths).entry(urn.to_owned()).or_default().extend(paths);
    }

    pub fn paths(&self, urn: &str) -> Vec<Path> {
        lock(&self.paths).get(urn).into_iter().flatten().cloned().collect()
    }

    pub fn note_inputs(&self, urn: &str, inputs: Value) {
        lock(&self.newest_inputs).insert(urn.to_owned(), inputs);
    }

    /// What the program gave a resource in its last Check.
    pub fn newest_inputs(&self, urn: &str) -> Value {
        lock(&self.newest_inputs).get(urn).cloned().unwrap_or_default()
    }

    /// The state with the newest value at each path that rides along: this run's, or else the last input.
    pub fn renewed(&self, urn: &str, old: &OldState) -> OldState {
        let (newest, paths) = (self.newest_inputs(urn), self.paths(urn));
        let is_known = |value: &Value| !value.any(&mut |part| part.as_str().is_some_and(is_unknown));
        let renew = |stale: &Value| {
            let paths = paths.iter().filter(|path| lookup(stale, path).is_some());
            [&old.inputs, &newest].into_iter().fold(stale.clone(), |properties, source| {
                keep(source, &properties, paths.clone().filter(|path| lookup(source, path).is_some_and(is_known)))
            })
        };
        OldState { inputs: renew(&old.inputs), outputs: renew(&old.outputs) }
    }
}
