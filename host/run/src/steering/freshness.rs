//! Whether the facts that a plan rests on still hold when it is applied.

use diffwarden_core::fact_source::data_source;
use diffwarden_core::plan::{Action, Plan};
use diffwarden_judge::Judge;
use diffwarden_judge::facts::UsedFact;
use diffwarden_support::failure::Result;

/// The facts that the changes of the last plan rest on.
pub fn facts_behind(judge: &Judge, steered: &Plan) -> Vec<UsedFact> {
    let mut facts = judge.facts.used();
    let is_changing = |address: &str| steered.at(address).is_some_and(|id| steered[id].action != Action::NoOp);
    // A data source may be why a change went away, and is replayed when the plan is judged again.
    facts.retain(|fact| data_source(&fact.name).is_some() || is_changing(&fact.address));
    facts
}

/// Fails if a count has grown. Returns a warning if some could not be looked up.
pub fn recheck(judge: &Judge, facts: &[UsedFact], plan: &Plan) -> Result<Option<&'static str>> {
    let is_complete = judge.facts.recheck(facts, plan)?;
    judge.check_credentials()?;
    Ok((!is_complete).then_some("Warning: no lookup was made, so the plan's live counts were not checked for growth."))
}
