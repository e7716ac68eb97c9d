//! Plans, judges, and plans again with the decisions in force, until the plan holds still.

use std::sync::Arc;

use diffwarden_core::plan::Plan;

use super::Ledger;
use super::conclusion::conclude;
use crate::failure::{Failure, Result};
use crate::judge::{Judge, Judgement};

/// Each pass settles one level of a cascade that could not be predicted.
const MOST_PASSES: usize = 8;

pub struct Planned {
    pub plan: Plan,
    /// The engine reported an error. Steering may still cure it, as when it cancels a protected replacement.
    pub failed: bool,
}

pub trait Planner {
    /// Has the engine plan under these orders. None if it failed and left no plan to read.
    fn plan(&mut self, ledger: &Ledger) -> Result<Option<Planned>>;

    /// Checks that the last plan shows every order, and that an apply can carry them out for certain.
    /// Returns whether the engine has to plan once more for that.
    fn verify(&mut self, ledger: &Ledger, plan: &Plan) -> Result<bool>;
}

pub struct Converged {
    pub ledger: Ledger,
    /// The engine's last plan, which an apply carries out.
    pub steered: Arc<Plan>,
    /// The plan as written, with what became of each change.
    pub judgement: Judgement,
}

/// None if the engine failed; its own messages say why.
pub fn converge(judge: &Judge, planner: &mut impl Planner) -> Result<Option<Converged>> {
    let mut ledger = Ledger::default();
    let mut first = None;
    for _ in 0..MOST_PASSES {
        let Some(Planned { mut plan, failed }) = planner.plan(&ledger)? else { return Ok(None) };
        plan.excuse_errors();
        let plan = Arc::new(plan);
        // A failed plan lacks changes, so it shows nothing about the orders.
        let mut needs_pass = !failed && ledger.retire(&plan);
        let judgement = judge.judge(plan.clone());
        if !judgement.errors.is_empty() {
            return Ok(Some(Converged { ledger, steered: plan, judgement }));
        }
        needs_pass |= ledger.absorb(&judgement)?;
        if !needs_pass && failed {
            return Ok(None);
        }
        if !needs_pass && !planner.verify(&ledger, &plan)? {
            return Ok(Some(Converged { judgement: conclude(first, judgement, &ledger), ledger, steered: plan }));
        }
        first.get_or_insert(judgement);
    }
    Err(Failure::new(
        format!("the plan was still changing after {MOST_PASSES} passes"),
        "Run `diffwarden check` on it, and skip the policies that steer it.",
    ))
}
