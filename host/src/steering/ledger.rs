//! The steering decisions that a run has gathered over its passes.

use std::collections::BTreeMap;

use diffwarden_core::decision::{self, Decision, Inactive, Kind, Status};
use diffwarden_core::plan::{Action, Change, ChangeId, Plan};
use diffwarden_core::steer::{Outcome, settle};
use serde::{Deserialize, Serialize};

use super::Rewrite;
use crate::failure::{Failure, Result};
use crate::judge::Judgement;

/// Names one object in every plan of a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Key {
    pub address: String,
    pub deposed: Option<String>,
}

impl Key {
    pub fn of(change: &Change) -> Self {
        Self { address: change.address.clone(), deposed: change.marks.deposed.clone() }
    }

    pub fn index(plan: &Plan) -> foldhash::HashMap<Self, ChangeId> {
        plan.ids().map(|id| (Self::of(&plan[id]), id)).collect()
    }
}

/// What is to be done about one object.
#[derive(Clone, Default)]
pub struct Orders {
    pub decisions: Vec<Decision>,
    /// The `set`s that were decided for a replacement. The existing object must not get them.
    for_new_object: Vec<Decision>,
    /// Decisions that a pass showed to be of no use. They are not tried again.
    pub spent: Vec<Inactive>,
}

impl Orders {
    pub fn has(&self, kind: Kind) -> bool {
        self.decisions.iter().any(|decision| decision.kind == kind)
    }

    pub fn for_existing_object(&self) -> Vec<Rewrite> {
        self.decisions
            .iter()
            .filter(|decision| !self.for_new_object.contains(decision))
            .filter_map(Rewrite::of)
            .collect()
    }

    pub fn for_new_object(&self) -> Vec<Rewrite> {
        self.decisions.iter().filter(|decision| decision.kind == Kind::Set).filter_map(Rewrite::of).collect()
    }

    /// The orders that one outcome gives by itself.
    pub fn of(outcome: &Outcome) -> Self {
        let mut orders = Self::default();
        outcome.steering().for_each(|decision| _ = orders.add(decision, outcome.view.action));
        orders
    }

    /// Adds the orders that a change got when it was judged again. Returns whether any is news.
    pub fn extend(&mut self, later: Self) -> bool {
        self.spent.clear();
        let predicted =
            |decision| if later.for_new_object.contains(decision) { Action::Replace } else { Action::Update };
        later.decisions.iter().fold(false, |is_news, decision| self.add(decision, predicted(decision)) | is_news)
    }

    /// Returns whether the decision is news.
    fn add(&mut self, decision: &Decision, predicted: Action) -> bool {
        let is_same_matter = |other: &Decision| other.identity() == decision.identity();
        let is_for_new_object = decision.kind == Kind::Set && predicted == Action::Replace;
        let is_held = self.decisions.iter().any(|held| is_same_matter(held) && held.value == decision.value);
        if is_held || self.spent.iter().any(|spent| is_same_matter(&spent.decision) && spent.decision.kind != Kind::Set)
        {
            return false;
        }
        self.decisions.retain(|held| !is_same_matter(held));
        self.spent.retain(|spent| !is_same_matter(&spent.decision));
        self.decisions.push(decision.clone());
        self.for_new_object.extend(is_for_new_object.then(|| decision.clone()));
        true
    }

    /// Sets aside the decisions that the engine's action has made pointless. Returns whether that calls for another pass.
    fn retire(&mut self, action: Action) -> bool {
        let mut needs_pass = false;
        for decision in std::mem::take(&mut self.decisions) {
            let why = match decision.kind {
                Kind::RideAlong if action != Action::NoOp => "something else changes, so the newest value is sent",
                Kind::Ignore if action == Action::Replace => {
                    "the object is replaced anyway, and the new one gets the configured value"
                }
                Kind::Set if action != Action::Replace && self.for_new_object.contains(&decision) => {
                    "the object is not replaced after all"
                }
                Kind::Retain if !matches!(action, Action::Replace | Action::Delete) => "nothing is deleted",
                _ => {
                    self.decisions.push(decision);
                    continue;
                }
            };
            needs_pass |= decision.kind == Kind::RideAlong;
            self.spent.push(Inactive { decision, status: Status::Moot, why: why.to_owned() });
        }
        self.for_new_object.retain(|decision| self.decisions.contains(decision));
        needs_pass
    }
}

#[derive(Clone, Default)]
pub struct Ledger(pub BTreeMap<Key, Orders>);

impl Ledger {
    pub fn get(&self, change: &Change) -> Option<&Orders> {
        self.0.get(&Key::of(change))
    }

    pub fn keys_with(&self, kind: Kind) -> impl Iterator<Item = &Key> {
        self.0.iter().filter(move |(_, orders)| orders.has(kind)).map(|(key, _)| key)
    }

    /// Learns from a plan that was made under these orders. Returns whether that calls for another pass.
    pub(super) fn retire(&mut self, plan: &Plan) -> bool {
        let index = Key::index(plan);
        let action = |key: &Key| index.get(key).map_or(Action::NoOp, |&id| plan[id].action);
        self.0.iter_mut().fold(false, |needs_pass, (key, orders)| orders.retire(action(key)) | needs_pass)
    }

    /// Takes in a judgement. Returns whether the engine has to plan again; a `retain` alone acts only at apply.
    pub(super) fn absorb(&mut self, judgement: &Judgement) -> Result<bool> {
        let plan = &judgement.plan;
        let mut needs_pass = false;
        for may_rest_on_a_cascade in [false, true] {
            // A replacement forced over an unknown waits until the other steering has had its effect on that unknown.
            if may_rest_on_a_cascade && needs_pass {
                break;
            }
            for (&id, ruling) in &judgement.rulings {
                let outcome = &ruling.outcome;
                if (outcome.has(Kind::Replace) && outcome.view.after.holds_unknown()) != may_rest_on_a_cascade {
                    continue;
                }
                for decision in outcome.steering() {
                    let orders = self.0.entry(Key::of(&plan[id])).or_default();
                    needs_pass |= orders.add(decision, outcome.view.action) && decision.kind != Kind::Retain;
                }
            }
        }
        for (key, orders) in &mut self.0 {
            decision::sort(&mut orders.decisions);
            let conflict = |error| Failure::new(error, "Skip one of these policies for this address.").at(&key.address);
            let (winners, overruled) = settle(&orders.decisions).map_err(conflict)?;
            orders.decisions = winners;
            orders.spent.extend(overruled);
        }
        Ok(needs_pass)
    }
}
