//! The decision `move`, which pairs an old object with another address. `docs/reference/moves.md` is the manual.
//!
//! A judgement only proposes moves. The plan is then made again with them, and judged anew, until none is proposed.

pub(crate) mod escapes;
mod lifted;
mod second_addresses;

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::decision::{self, Decision, Inactive, Kind, Status};
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_formats::terraform::address::out_of_the_way;
use diffwarden_formats::terraform::moved;
use diffwarden_support::failure::{Failure, Result};
use foldhash::{HashMap, HashSet};

use self::lifted::Heirs;
use crate::{Judge, Judgement};

pub const NEEDS_AN_ALIAS: &str = "only the program can give a Pulumi resource another name or parent";

/// Each old and new address of the objects that are moved at once.
pub type Round = Vec<(String, String)>;

/// Why a round cannot be put in force.
pub struct Unmovable {
    why: String,
    /// None where the user can make the move by hand.
    remedy: Option<String>,
}

impl Unmovable {
    pub fn new(why: String, remedy: String) -> Self {
        Self { why, remedy: Some(remedy) }
    }
}

impl<T: Into<String>> From<T> for Unmovable {
    fn from(why: T) -> Self {
        Self { why: why.into(), remedy: None }
    }
}

/// The moves of a run so far.
#[derive(Default)]
pub struct Moves {
    /// By the address that each has now.
    objects: BTreeMap<String, Moved>,
    /// The judgement of the plan before any of them.
    unmoved: Option<Judgement>,
}

struct Moved {
    /// Its address in the state.
    stored: String,
    /// Its address in the plan as written, which is another only under the user's own `moved` block.
    written: String,
    /// None if it only makes room for another object, or the user has moved it.
    decision: Option<Decision>,
}

/// Each move that is in force, with its target.
fn proposed(judgement: &Judgement) -> impl Iterator<Item = (ChangeId, &Decision)> {
    let all =
        judgement.changes.iter().flat_map(|(&id, judged)| judged.outcome.decisions.iter().map(move |one| (id, one)));
    all.filter(|(_, decision)| decision.kind == Kind::Move)
}

fn source(decision: &Decision) -> &str {
    decision.from.as_deref().unwrap_or_default()
}

fn conflict(address: &str, [one, other]: [(&Decision, &str); 2]) -> Failure {
    let [one, other] =
        [one, other].map(|(decision, to)| format!("{} moves {} to {to}", decision.policy, source(decision)));
    Failure::new(format!("two moves conflict: {one}, and {other}"), "Skip one of these policies for this address.")
        .at(address)
}

/// Leaves each object and each address one move at most.
pub(crate) fn resolve(judgement: &mut Judgement) {
    drop_those_behind_a_skipped_one(judgement);
    let (plan, mut conflicts) = (judgement.plan.clone(), Vec::new());
    let (mut by_source, mut by_target) = (HashMap::default(), HashMap::default());
    for (id, decision) in proposed(judgement) {
        let this = (decision, plan[id].address.as_str());
        let firsts = [*by_source.entry(source(decision)).or_insert(this), *by_target.entry(id).or_insert(this)];
        let rival = firsts.into_iter().find(|(first, to)| (source(first), *to) != (source(decision), this.1));
        conflicts.extend(rival.map(|rival| conflict(this.1, [rival, this])));
    }
    judgement.errors.extend(conflicts);
    for judged in judgement.changes.values_mut() {
        judged.outcome.decisions.dedup_by(|one, other| one.kind == Kind::Move && one.from == other.from);
    }
}

/// An object whose move is skipped stays, and the one that was to take its address must not push it out.
fn drop_those_behind_a_skipped_one(judgement: &mut Judgement) {
    if proposed(judgement).next().is_none() {
        return;
    }
    let moving: HashSet<String> = proposed(judgement).map(|(_, decision)| source(decision).to_owned()).collect();
    let inactive = judgement.changes.values().flat_map(|judged| &judged.outcome.inactive);
    let skipped = inactive.filter(|one| one.status != Status::Advisory).filter_map(|one| one.decision.from.clone());
    let mut staying: Vec<String> = skipped.filter(|address| !moving.contains(address)).collect();
    while let Some(address) = staying.pop() {
        let Some(judged) = judgement.plan.at(&address).and_then(|id| judgement.changes.get_mut(&id)) else { continue };
        for decision in judged.outcome.decisions.extract_if(.., |one| one.kind == Kind::Move) {
            staying.extend(decision.from.clone());
            let why = "the object at this address is not moved away".to_owned();
            judged.outcome.inactive.push(Inactive { decision, status: Status::Skipped, why });
        }
    }
}

/// Whether the code still has the address that an object leaves, which a `moved` block does not allow.
fn is_a_shift(plan: &Plan, from: &str, to: ChangeId) -> bool {
    plan[to].action != Action::Create || plan.at(from).is_some_and(|id| plan[id].action != Action::Delete)
}

/// Turns each move into a veto, since the engine would delete what it also creates, or mix objects up.
pub fn veto(judgement: &mut Judgement, Unmovable { why, remedy }: &Unmovable) {
    let plan = judgement.plan.clone();
    for (&id, judged) in &mut judgement.changes {
        for decision in judged.outcome.decisions.iter_mut().filter(|one| one.kind == Kind::Move) {
            let (from, to) = (source(decision), &plan[id].address);
            let remedy = remedy.clone().unwrap_or_else(|| match () {
                () if plan.metadata.engine == "pulumi" && is_a_shift(&plan, from, id) => {
                    format!("Give these resources names that do not depend on their position, and this one the option aliases: [{from:?}]")
                }
                () if plan.metadata.engine == "pulumi" => format!("Add the resource option aliases: [{from:?}]"),
                () if is_a_shift(&plan, from, id) => {
                    "Run the commands that `diffwarden suggest` prints for this plan".to_owned()
                }
                () => format!("Add a `moved` block with from = {from} and to = {to}"),
            });
            decision.reason =
                format!("it is the former {from}: {}. It cannot be moved, because {why}. {remedy}", decision.reason);
            decision.kind = Kind::Veto;
        }
        decision::sort(&mut judged.outcome.decisions);
    }
}

/// Judges a plan as it would be with its moves in force.
pub fn predict(judge: &Judge, plan: Arc<Plan>) -> Judgement {
    let (mut judgement, mut moves) = (judge.judge(plan), Moves::default());
    if judgement.plan.metadata.engine == "pulumi" {
        veto(&mut judgement, &NEEDS_AN_ALIAS.into());
    }
    while judgement.errors.is_empty() && moved::can_be_predicted(&judgement.plan) {
        let next = moves
            .next_round(&judgement)
            .and_then(|round| round.map(|round| moved::predict(&judgement.plan, &round)).transpose());
        match next {
            Ok(Some(plan)) => moves.follow(std::mem::replace(&mut judgement, judge.judge(Arc::new(plan)))),
            Ok(None) => break,
            Err(failure) => judgement.errors.push(failure),
        }
    }
    moves.conclude(judge, &mut judgement);
    judgement
}

impl Moves {
    /// Takes in the moves that a judgement proposes. None if there are none.
    ///
    /// No object is moved twice, so the rounds come to an end.
    pub fn next_round(&mut self, judgement: &Judgement) -> Result<Option<Round>> {
        let plan = &judgement.plan;
        let leaving: HashSet<&str> = proposed(judgement).map(|(_, decision)| source(decision)).collect();
        if leaving.is_empty() {
            return Ok(None);
        }
        let mut steps = Vec::new();
        for (id, decision) in proposed(judgement) {
            let to = plan[id].address.as_str();
            let earlier = |address| Some((self.objects.get(address)?.decision.as_ref()?, address));
            if let Some(earlier) = earlier(source(decision)).or_else(|| earlier(to)) {
                return Err(conflict(to, [earlier, (decision, to)]));
            }
            steps.push((source(decision), to.to_owned(), Some(decision)));
            if plan[id].action != Action::Create && !leaving.contains(to) {
                steps.push((to, out_of_the_way(to, |other| plan.at(other).is_some()), None));
            }
        }
        for change in plan.ids().map(|id| &plan[id]).filter(|_| self.unmoved.is_none()) {
            let by_the_user = |stored| Moved { stored, written: change.address.clone(), decision: None };
            self.objects
                .extend(change.metadata.moved_from.clone().map(|from| (change.address.clone(), by_the_user(from))));
        }
        let mut moved = Vec::new();
        for (from, to, decision) in &steps {
            let unmoved = || Moved { stored: from.to_string(), written: from.to_string(), decision: None };
            let Moved { stored, written, .. } = self.objects.remove(*from).unwrap_or_else(unmoved);
            let decision = decision.map(|decision| Decision { from: Some(written.clone()), ..decision.clone() });
            moved.push((to.clone(), Moved { stored, written, decision }));
        }
        self.objects.extend(moved);
        Ok(Some(steps.into_iter().map(|(from, to, _)| (from.to_owned(), to)).collect()))
    }

    /// The moves that this judgement proposed are in force now.
    pub fn follow(&mut self, judgement: Judgement) {
        self.unmoved.get_or_insert(judgement);
    }

    /// The address that the state has for each object, by its new one.
    pub fn stored_addresses(&self) -> BTreeMap<String, String> {
        self.objects.iter().map(|(now, moved)| (now.clone(), moved.stored.clone())).collect()
    }

    /// Adds the moves to the judgement of the moved plan, and the vetoes that they must not lift.
    pub fn conclude(&self, judge: &Judge, judgement: &mut Judgement) {
        let Some(unmoved) = &self.unmoved else { return };
        let plan = judgement.plan.clone();
        judgement.unmoved = Some(unmoved.plan.clone());
        let mut heirs = BTreeMap::<&str, Heirs>::new();
        for (now, moved) in self.objects.iter().filter(|(now, moved)| moved.written != **now) {
            let Some(id) = plan.at(now) else { continue };
            let outcome = judgement.outcome_mut(id);
            outcome.decisions.extend(moved.decision.clone());
            decision::sort(&mut outcome.decisions);
            heirs.entry(now).or_default().of_code = Some(id);
            *heirs.entry(&moved.written).or_default() = Heirs { of_object: Some(id), of_code: plan.at(&moved.written) };
        }
        lifted::restore(judge, unmoved, &heirs, judgement);
    }
}
