//! Joins a run's passes into one judgement: the plan as written, and what became of each change.

use std::sync::Arc;

use diffwarden_core::decision::{self, Decision, Kind, Status};
use diffwarden_core::plan::{Action, Role};
use diffwarden_core::steer::{Outcome, View};
use diffwarden_judge::{JudgedChange, Judgement};

use super::{ObjectKey, RunDecisions};

pub fn conclude(mut first: Judgement, mut last: Judgement) -> Judgement {
    let (written, steered) = (first.plan.clone(), last.plan.clone());
    let in_written = ObjectKey::index(&written);
    // A plan that failed half-way lacks some changes, and the report must not.
    let changing =
        steered.ids().filter(|&id| steered[id].metadata.role == Role::Managed && steered[id].action != Action::NoOp);
    if last.changes.keys().copied().chain(changing).any(|id| !in_written.contains_key(&ObjectKey::of(&steered[id]))) {
        return last;
    }
    let in_steered = ObjectKey::index(&steered);
    for id in written.ids_and_whole() {
        let counterpart = in_steered.get(&ObjectKey::of(&written[id]));
        let (earlier, later) = (first.changes.remove(&id), counterpart.and_then(|id| last.changes.remove(id)));
        // Steering can cause or cancel a change about which no policy has said anything.
        let (action, is_retained) =
            counterpart.map_or((Action::NoOp, false), |&id| (steered[id].action, steered[id].metadata.retained));
        if earlier.is_none()
            && later.is_none()
            && (action == written[id].action || written[id].metadata.role != Role::Managed)
        {
            continue;
        }
        let mut judged = later.unwrap_or_else(|| untouched(written.view(id).ending_as(action, is_retained).into()));
        let outcome = &mut judged.outcome;
        outcome.view = Arc::new(written.view(id).ending_as(outcome.view.action, outcome.view.retained));
        outcome.vetoed_as_written = earlier.as_ref().is_some_and(|earlier| earlier.outcome.vetoed_as_written);
        judged.follows.clear();
        if let Some(earlier) = earlier.filter(|earlier| earlier.outcome.view.action == judged.outcome.view.action) {
            // Later passes no longer show the configured value that a warning may be about.
            let is_warning = |decision: &Decision| decision.kind == Kind::Warn && !decision.deferred;
            judged.outcome.decisions.extend(earlier.outcome.decisions.into_iter().filter(is_warning));
            decision::sort(&mut judged.outcome.decisions);
            judged.follows = earlier.follows;
        }
        first.changes.insert(id, judged);
    }
    first.warnings = last.warnings;
    first
}

/// The last judgement, with the run's steering in the place of its own, and the engine's real actions.
pub fn with_decisions(mut last: Judgement, run_decisions: &RunDecisions) -> Judgement {
    let plan = last.plan.clone();
    for (id, decided) in run_decisions.in_plan(&plan) {
        let retained = decided.has(Kind::Retain);
        let action = if retained && plan[id].action == Action::Delete { Action::Forget } else { plan[id].action };
        let is_retained = action == Action::Replace && (retained || plan[id].metadata.retained);
        let view = Arc::new(plan.view(id).ending_as(action, is_retained));
        let outcome = &mut last.changes.entry(id).or_insert_with(|| untouched(view.clone())).outcome;
        outcome.view = view;
        outcome.decisions.retain(|decision| !decision.kind.steers());
        outcome.decisions.extend(decided.decisions.iter().cloned());
        decision::sort(&mut outcome.decisions);
        outcome.inactive.retain(|inactive| !matches!(inactive.status, Status::Moot | Status::Overruled));
        outcome.inactive.extend(decided.inactive.iter().cloned());
    }
    last
}

fn untouched(view: Arc<View>) -> JudgedChange {
    JudgedChange::new(Outcome::undecided(view))
}
