//! Plans, judges, and plans again with the decisions in force, until the plan holds still.

use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::steer::Subject;
use diffwarden_core::value::{Secret, Value};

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

/// Whether a plan that was made under a decision shows it.
pub fn is_shown(decision: &Decision, plan: &Plan, id: ChangeId) -> bool {
    let view = plan.view(id);
    let sites = || decision.path.iter().flat_map(|path| view.locator().find(path)).collect::<Vec<_>>();
    match (decision.kind, &decision.value) {
        (Kind::Replace, _) => view.action == Action::Replace,
        (Kind::Set, Some(value)) => sites().first().and_then(|site| site.new).is_some_and(|new| is_alike(new, value)),
        (Kind::Ignore | Kind::RideAlong, _) if view.action != Action::NoOp => {
            let (subject, sites) = (Subject { plan, id, settled: &[] }, sites());
            let mut remaining =
                view.deltas().iter().filter(|delta| sites.iter().any(|site| delta.path.starts_with(&site.path)));
            remaining.all(|delta| subject.is_providers_own(delta))
        }
        _ => true,
    }
}

/// The provider may spell a number as a text, fill in the rest of an object, and sort a set.
pub fn is_alike(planned: &Value, wanted: &Value) -> bool {
    match (planned, wanted) {
        (Value::Secret(Secret::Known(planned)), _) => is_alike(planned, wanted),
        (_, Value::Secret(Secret::Known(wanted))) => is_alike(planned, wanted),
        (Value::Map(_), Value::Map(fields)) => {
            fields.iter().all(|(key, field)| is_alike(planned.get(key).unwrap_or(&Value::Null), field))
        }
        (Value::List(items), Value::List(all)) => {
            items.len() == all.len() && all.iter().all(|one| items.iter().any(|item| is_alike(item, one)))
        }
        (Value::Text(text), Value::Number(_) | Value::Bool(_)) => *text == wanted.to_string(),
        _ => planned == wanted || (planned.is_empty() && wanted.is_empty()),
    }
}

/// The refusal of a decision that cannot be carried out for certain.
pub fn unenforceable(address: &str, decision: &Decision, why: &str) -> Failure {
    let path = decision.path.as_ref().map(|path| format!(" at {path}")).unwrap_or_default();
    let cause = format!("the {} of {}{path} cannot be enforced: {why}", decision.kind, decision.policy);
    Failure::new(
        cause,
        format!("Make that change in the code, or go without it: --skip '{}={address}'.", decision.policy),
    )
    .at(address)
}

/// A value that was set without the lookup that it asked for, from a state that may be stale.
pub fn is_provisional(decision: &Decision, plan: &Plan) -> bool {
    decision.kind == Kind::Set && decision.provisional && !plan.traits.refreshed
}

pub fn needs_lookup(address: &str, decision: &Decision) -> Failure {
    let cause = format!("{} needs a live lookup, because the state may be stale", decision.policy);
    Failure::new(cause, "Nothing was changed. Give it credentials and drop --offline, or pass --refresh.").at(address)
}
