//! Takes back the decisions whose cause a later pass may have removed.
//!
//! A plan that was made under a decision no longer shows what it was decided over. So when the steering of other
//! objects alters what the user's code gives an object, its decisions are dropped, and the next pass judges it anew.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::path::Naming;
use diffwarden_core::value::Value;

use super::run_decisions::Signature;
use super::{ObjectKey, RunDecisions, ValueEdit, rewrite, ride_along_paths};

#[derive(Default)]
pub struct DecisionInputs(BTreeMap<ObjectKey, History>);

#[derive(Default)]
struct History {
    /// The pass in which the object's decisions were first made.
    decided_in: Option<usize>,
    /// Its inputs, by pass.
    inputs: BTreeMap<usize, Option<Value>>,
    /// Its inputs have differed under the same steering, as a timestamp does, so a difference shows nothing.
    is_unsteady: bool,
}

/// The inputs of one pass, and the steering of each pass up to it.
pub struct PassInputs<'a> {
    pub signatures: &'a [Signature],
    pub failed: bool,
    pub inputs: &'a dyn Fn(&ObjectKey) -> Option<Value>,
}

impl<'a> PassInputs<'a> {
    fn number(&self) -> usize {
        self.signatures.len() - 1
    }

    /// For each pass, the objects that it steered otherwise than this one does.
    fn differences(&self) -> Vec<BTreeSet<&'a ObjectKey>> {
        let now = &self.signatures[self.number()];
        let of_pass =
            |then: &'a Signature| then.keys().chain(now.keys()).filter(|key| then.get(*key) != now.get(*key)).collect();
        self.signatures.iter().map(of_pass).collect()
    }
}

impl DecisionInputs {
    /// Returns the objects whose decisions it took out of the run's decisions.
    pub fn retract(&mut self, run_decisions: &mut RunDecisions, pass: &PassInputs<'_>) -> BTreeSet<ObjectKey> {
        let (mut retracted, differences) = (BTreeSet::new(), pass.differences());
        for (key, history) in self.0.iter_mut().filter(|(_, history)| !history.is_unsteady) {
            let now = (pass.inputs)(key);
            // A failed plan lacks objects for no reason of theirs.
            if pass.failed && now.is_none() {
                continue;
            }
            let paths = run_decisions.0.get(key).map(|decided| ride_along_paths(&decided.decisions, &decided.inactive));
            let ride_along: Vec<ValueEdit> = paths.into_iter().flatten().map(ValueEdit::Keep).collect();
            let differs = |then: &Option<Value>| match (then, &now) {
                (Some(then), Some(now)) => rewrite(then, now, &ride_along, Naming::AsWritten) != *then,
                (then, now) => then != now,
            };
            if let Some(decided_in) = history.decided_in
                && history.inputs.get(&decided_in).is_some_and(differs)
            {
                history.is_unsteady = history
                    .inputs
                    .iter()
                    .any(|(&earlier, then)| differs(then) && differences[earlier].iter().all(|other| *other == key));
                if !history.is_unsteady {
                    history.decided_in = None;
                    retracted.extend(run_decisions.0.remove_entry(key).map(|(key, _)| key));
                }
            }
            history.inputs.insert(pass.number(), now);
        }
        retracted
    }

    /// Notes what this pass's new decisions rest on.
    pub fn note(&mut self, run_decisions: &RunDecisions, pass: &PassInputs<'_>) {
        for (key, _) in run_decisions.0.iter().filter(|(_, decided)| decided.alters_the_plan()) {
            let history = self.0.entry(key.clone()).or_default();
            if history.decided_in.is_none() {
                history.decided_in = Some(pass.number());
                history.inputs.insert(pass.number(), (pass.inputs)(key));
            }
        }
    }
}
