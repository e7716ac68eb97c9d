//! Keeps a repository from steering its way past the org's mandatory policies.
//!
//! Steering alters what every policy sees, in one change and in its neighbours. So the plan is judged once more
//! without the repository's steering, and what the mandatory policies then decide stands.

use diffwarden_core::decision::{self, Decision, Kind, Status};
use diffwarden_core::plan::Action;
use diffwarden_core::steer::Outcome;

use super::{Judge, Judgement, Ruling};

pub fn uphold(judge: &Judge, judgement: &mut Judgement) {
    let policies = &judge.roster.policies;
    let has_floor = judge.roster.org.is_some() && policies.iter().any(|policy| policy.mandate.mandatory);
    if !has_floor || !judgement.errors.is_empty() || !is_steered_by_repository(judge, judgement) {
        return;
    }
    let floor = judge.judge_with(judgement.plan.clone(), |policy| !policy.steers_for_repository);
    judgement.errors.extend(floor.errors);
    for (id, Ruling { outcome: of_floor, .. }) in floor.rulings {
        let Some(Ruling { outcome, .. }) = judgement.rulings.get_mut(&id) else {
            judgement.rulings.insert(id, Ruling::new(of_floor));
            continue;
        };
        let mandatory = of_floor.decisions.into_iter().filter(|decision| decision.mandatory);
        let restored: Vec<Decision> = mandatory.filter_map(|decision| restore(decision, outcome)).collect();
        if !restored.is_empty() {
            outcome.decisions.extend(restored);
            decision::sort(&mut outcome.decisions);
        }
    }
}

fn is_steered_by_repository(judge: &Judge, judgement: &Judgement) -> bool {
    let policies = judge.roster.policies.iter().filter(|policy| policy.steers_for_repository);
    let names: foldhash::HashSet<&str> = policies.map(|policy| policy.name()).collect();
    judgement.rulings.values().any(|Ruling { outcome, .. }| {
        // A decision that ends up moot or overruled may have altered an earlier round.
        let spent = outcome.inactive.iter().filter(|other| matches!(other.status, Status::Moot | Status::Overruled));
        let mut decisions = outcome.steering().chain(spent.map(|inactive| &inactive.decision));
        decisions.any(|decision| names.contains(&*decision.policy))
    })
}

/// What must be added to an outcome so that a mandatory decision holds in it.
fn restore(decision: Decision, outcome: &Outcome) -> Option<Decision> {
    let is_in_force = outcome.decisions.iter().any(|other| other.identity() == decision.identity());
    let (kind, why) = match decision.kind {
        _ if is_in_force => return None,
        Kind::Veto | Kind::Warn => (decision.kind, "the repository's steering cannot lift this"),
        // A new object gets the configured value, whatever is ignored.
        Kind::Ignore if outcome.view.action == Action::Replace => {
            (Kind::Veto, "the repository forces a replacement, which would undo this ignore")
        }
        _ => return None,
    };
    Some(Decision { kind, reason: format!("{} ({why})", decision.reason), ..decision })
}
