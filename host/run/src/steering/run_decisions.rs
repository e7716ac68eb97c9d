//! The steering decisions that a run has gathered over its passes.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::decision::{self, Decision, Identity, Inactive, Kind, Status};
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Change, ChangeId, Plan};
use diffwarden_core::steer::{Outcome, Subject, settle};
use diffwarden_judge::Judgement;
use diffwarden_support::failure::{Failure, Result};
use foldhash::{HashMap, HashSet};

use super::{Refusal, ValueEdit};

/// Names one object in every plan of a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize)]
pub struct ObjectKey {
    pub address: String,
    pub deposed: Option<String>,
}

type ObjectIndex = HashMap<ObjectKey, ChangeId>;

impl ObjectKey {
    pub fn of(change: &Change) -> Self {
        Self { address: change.address.clone(), deposed: change.metadata.deposed.clone() }
    }

    /// The current object at an address.
    pub fn at(address: &str) -> Self {
        Self { address: address.to_owned(), deposed: None }
    }

    pub fn index(plan: &Plan) -> ObjectIndex {
        plan.ids_and_whole().map(|id| (Self::of(&plan[id]), id)).collect()
    }
}

/// What is to be done about one object.
#[derive(Clone, Default)]
pub struct ObjectDecisions {
    pub decisions: Vec<Decision>,
    /// The `set`s that were decided for a replacement. The existing object must not get them.
    for_new_object: HashSet<Identity>,
    /// Decisions that a pass showed to be of no use. They are not tried again.
    pub inactive: Vec<Inactive>,
}

impl ObjectDecisions {
    pub fn has(&self, kind: Kind) -> bool {
        self.decisions.iter().any(|decision| decision.kind == kind)
    }

    /// Whether a plan has been made, or is to be made, with any of these.
    pub(super) fn alters_the_plan(&self) -> bool {
        !self.inactive.is_empty() || self.decisions.iter().any(|decision| decision.kind != Kind::Retain)
    }

    pub fn retains(&self) -> Vec<Decision> {
        self.decisions.iter().filter(|decision| decision.kind == Kind::Retain).cloned().collect()
    }

    pub fn for_existing_object(&self) -> Vec<ValueEdit> {
        self.decisions.iter().filter(|decision| !self.is_for_new_object(decision)).filter_map(ValueEdit::of).collect()
    }

    pub fn for_new_object(&self) -> Vec<ValueEdit> {
        self.decisions.iter().filter(|decision| decision.kind == Kind::Set).filter_map(ValueEdit::of).collect()
    }

    fn is_for_new_object(&self, decision: &Decision) -> bool {
        decision.kind == Kind::Set && self.for_new_object.contains(&decision.identity())
    }

    /// The decisions that one outcome gives by itself.
    pub fn of(outcome: &Outcome) -> Self {
        let sets =
            outcome.steering().filter(|decision| decision.kind == Kind::Set && outcome.view.action == Action::Replace);
        let for_new_object = sets.map(Decision::identity).collect();
        let mut seen = HashSet::default();
        let decisions = outcome.steering().filter(|decision| seen.insert(decision.identity())).cloned().collect();
        Self { decisions, for_new_object, inactive: Vec::new() }
    }

    /// Adds the decisions that a change got when it was judged again. Returns whether any is news.
    pub fn extend(&mut self, later: Self) -> bool {
        self.inactive.clear();
        !self.add(later).is_empty()
    }

    /// Returns the kinds of the decisions that are news.
    fn add(&mut self, later: Self) -> Vec<Kind> {
        let held: HashMap<Identity, _> = self.decisions.iter().map(|held| (held.identity(), &held.value)).collect();
        let inactive = self.inactive.iter().map(|inactive| &inactive.decision);
        let tried: HashSet<Identity> =
            inactive.filter(|inactive| inactive.kind != Kind::Set).map(Decision::identity).collect();
        let mut news = later.decisions;
        news.retain(|new| held.get(&new.identity()) != Some(&&new.value) && !tried.contains(&new.identity()));

        let revised: HashSet<Identity> = news.iter().map(Decision::identity).collect();
        self.decisions.retain(|held| !revised.contains(&held.identity()));
        self.inactive.retain(|inactive| !revised.contains(&inactive.decision.identity()));
        self.for_new_object.retain(|set| !revised.contains(set));
        self.for_new_object.extend(later.for_new_object.into_iter().filter(|set| revised.contains(set)));
        let kinds = news.iter().map(|new| new.kind).collect();
        self.decisions.extend(news);
        kinds
    }

    /// Sets aside the decisions that the engine's action has made pointless. Returns whether that calls for another pass.
    fn deactivate(&mut self, action: Action) -> bool {
        let mut needs_pass = false;
        for decision in std::mem::take(&mut self.decisions) {
            let why = match decision.kind {
                Kind::RideAlong if action != Action::NoOp => "something else changes, so the newest value is sent",
                Kind::Ignore if action == Action::Replace => {
                    "the object is replaced anyway, and the new one gets the configured value"
                }
                Kind::Set if action != Action::Replace && self.is_for_new_object(&decision) => {
                    "the object is not replaced after all"
                }
                Kind::Veto
                | Kind::Warn
                | Kind::Ignore
                | Kind::RideAlong
                | Kind::Replace
                | Kind::Set
                | Kind::Retain
                | Kind::Move => {
                    self.decisions.push(decision);
                    continue;
                }
            };
            needs_pass |= decision.kind == Kind::RideAlong;
            self.inactive.push(Inactive { decision, status: Status::Moot, why: why.to_owned() });
        }
        needs_pass
    }
}

/// The paths of the `ride-along` decisions that hold a value back, and of the inactive ones that let it be sent.
pub fn ride_along_paths(decisions: &[Decision], inactive: &[Inactive]) -> Vec<Path> {
    let moot = inactive.iter().filter(|inactive| inactive.status == Status::Moot).map(|inactive| &inactive.decision);
    let all = decisions.iter().chain(moot);
    all.filter(|decision| decision.kind == Kind::RideAlong).filter_map(|decision| decision.path.clone()).collect()
}

pub type Signature = BTreeMap<ObjectKey, Vec<Identity>>;

#[derive(Clone, Default)]
pub struct RunDecisions(pub BTreeMap<ObjectKey, ObjectDecisions>);

impl RunDecisions {
    pub fn get(&self, change: &Change) -> Option<&ObjectDecisions> {
        self.0.get(&ObjectKey::of(change))
    }

    /// The changes of a plan that have decisions.
    pub fn in_plan<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = (ChangeId, &'a ObjectDecisions)> {
        plan.ids().filter_map(|id| Some((id, self.get(&plan[id])?)))
    }

    pub fn all(&self) -> impl Iterator<Item = (&ObjectKey, &Decision)> {
        self.0.iter().flat_map(|(key, decided)| decided.decisions.iter().map(move |decision| (key, decision)))
    }

    pub fn keys_with(&self, kind: Kind) -> impl Iterator<Item = &ObjectKey> {
        self.0.iter().filter(move |(_, decided)| decided.has(kind)).map(|(key, _)| key)
    }

    /// Whether an existing object keeps its old value at the path of each of these edits.
    pub(super) fn keeps(&self, key: &ObjectKey, edits: &[ValueEdit]) -> bool {
        let decided = self.0.get(key).map(ObjectDecisions::for_existing_object).unwrap_or_default();
        let kept = decided.iter().filter(|edit| matches!(edit, ValueEdit::Keep(_)));
        let kept: HashSet<&Path> = kept.map(ValueEdit::path).collect();
        edits.iter().all(|edit| kept.contains(edit.path()))
    }

    /// Lets the engine's own diff go through. The decision is listed, and not tried again.
    pub fn step_aside(&mut self, Refusal { key, decision, why }: &Refusal) {
        let decided = self.0.entry(key.clone()).or_default();
        decided.decisions.retain(|held| held.identity() != decision.identity());
        let why = format!("it cannot be enforced, so the engine's own diff goes through: {why}");
        decided.inactive.push(Inactive { decision: decision.clone(), status: Status::Moot, why });
    }

    /// What the engine is made to plan with, without the values.
    pub fn signature(&self) -> Signature {
        let of = |decided: &ObjectDecisions| -> Vec<Identity> {
            decided.decisions.iter().filter(|decision| decision.kind != Kind::Retain).map(Decision::identity).collect()
        };
        self.0.iter().map(|(key, decided)| (key.clone(), of(decided))).filter(|(_, all)| !all.is_empty()).collect()
    }

    /// Learns from a plan that was made under these decisions. Returns whether that calls for another pass.
    pub(super) fn deactivate(&mut self, plan: &Plan, index: &ObjectIndex) -> bool {
        let is_sent = |id: &&ChangeId| Subject { plan, id: **id, settled: &[] }.is_sent(plan.view(**id));
        let action = |key: &ObjectKey| index.get(key).filter(is_sent).map_or(Action::NoOp, |&id| plan[id].action);
        self.0.iter_mut().fold(false, |needs_pass, (key, decided)| decided.deactivate(action(key)) | needs_pass)
    }

    /// Takes in a judgement, except of the objects whose decisions were just `retracted`: it saw them steered.
    /// Returns whether the engine has to plan again; a `retain` alone acts only at apply.
    pub(super) fn merge(
        &mut self,
        judgement: &Judgement,
        index: &ObjectIndex,
        retracted: &BTreeSet<ObjectKey>,
    ) -> Result<bool> {
        let plan = &judgement.plan;
        // No plan shows a `retain`, so each judgement decides it anew. But an object's own edits may have hidden its
        // occasion, and a mandatory one must not go through anyone's. Those stay while there is something to retain.
        for (key, decided) in &mut self.0 {
            let is_deleted =
                index.get(key).is_none_or(|&id| matches!(plan[id].action, Action::Delete | Action::Replace));
            let is_edited = decided.decisions.iter().any(|decision| decision.kind.edits());
            decided.decisions.retain(|one| one.kind != Kind::Retain || (is_deleted && (is_edited || one.mandatory)));
        }
        let (over_unknowns, others): (Vec<_>, Vec<_>) = (judgement.changes.iter())
            .filter(|(_, judged)| judged.outcome.steering().next().is_some())
            .map(|(&id, judged)| (ObjectKey::of(&plan[id]), &judged.outcome))
            .filter(|(key, _)| !retracted.contains(key))
            .partition(|(_, outcome)| outcome.has(Kind::Replace) && outcome.view.after.holds_unknown());
        // A replacement forced over an unknown waits until the other steering has had its effect on that unknown.
        let needs_pass = self.add(others) || self.add(over_unknowns);
        for (key, decided) in &mut self.0 {
            decision::sort(&mut decided.decisions);
            let conflict = |error| Failure::new(error, "Skip one of these policies for this address.").at(&key.address);
            let (winners, overruled) = settle(&decided.decisions).map_err(conflict)?;
            decided.decisions = winners;
            decided.inactive.extend(overruled);
        }
        self.0.retain(|_, decided| !decided.decisions.is_empty() || !decided.inactive.is_empty());
        Ok(needs_pass)
    }

    /// Returns whether any decision is news to the engine.
    fn add(&mut self, outcomes: Vec<(ObjectKey, &Outcome)>) -> bool {
        let mut news = Vec::new();
        for (key, outcome) in outcomes {
            news.extend(self.0.entry(key).or_default().add(ObjectDecisions::of(outcome)));
        }
        news.iter().any(|kind| *kind != Kind::Retain)
    }
}
