//! `diffwarden suggest`: a plan's moves, or rules for the differences that came back after an apply.

mod moves;
mod recurrence;
mod rules;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diffwarden_core::plan::{Action, Change, Plan, Role};
use diffwarden_formats as formats;
use diffwarden_judge::moves::predict;
use diffwarden_judge::options::RunOptions;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output;

const HOW: &str = "Plan, apply, plan the same code again, and name both plans in that order.";

struct NamedPlan {
    name: String,
    plan: Arc<Plan>,
    /// It is one of ours, which has our moves beside those of the code.
    is_saved: bool,
}

pub fn run(options: &RunOptions, files: &[PathBuf]) -> Result<()> {
    if let Some(pair) = files.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(Failure::new("it is named twice", HOW).at(pair[0].display()));
    }
    let mut plans = Vec::new();
    for input in files.iter().flat_map(|file| formats::load(file)) {
        let is_saved = input.text.is_some_and(|text| formats::saved_plan::is_saved_plan(text.as_str().as_bytes()));
        plans.push(NamedPlan { name: input.name, plan: Arc::new(input.plan?), is_saved });
    }
    let [earlier @ .., later] = plans.as_slice() else { return Err(Failure::new("no plan was found", HOW)) };
    earlier.last().map_or(Ok(()), |earlier| check_applied(earlier, later))?;
    let (judge, plan) = (options.judge(&options.config.config_file(Path::new("."))?)?, &later.plan);
    let judgement = if earlier.is_empty() { predict(&judge, plan.clone()) } else { judge.judge(plan.clone()) };
    if let Some(failure) = judgement.errors.first() {
        return Err(failure.clone());
    }
    let text = match earlier.last() {
        Some(earlier) => rules::write(&recurrence::find(earlier, later, &judgement)),
        None => {
            let changes = plan.ids().map(|id| &plan[id]).filter(|_| !later.is_saved);
            let of_the_code =
                changes.filter_map(|change| Some((change.metadata.moved_from.as_deref()?, &*change.address)));
            moves::write(&judgement, &of_the_code.collect())
        }
    };
    if text.is_empty() {
        let remedy = "For moves, add a [[move]] rule. For differences, name plans from before and after an apply.";
        let cause = "it has no move, and one plan cannot show that a difference came back";
        return Err(Failure::new(cause, remedy).at(&later.name));
    }
    output::plain(|out| out.write_all(text.as_bytes()))
}

/// A plan does not say whether it was applied. What it was to create or delete does, where it has any.
fn check_applied(earlier: &NamedPlan, later: &NamedPlan) -> Result<()> {
    let managed = later.plan.ids().map(|id| &later.plan[id]).filter(|change| change.metadata.role == Role::Managed);
    let pairs: Vec<_> =
        managed.filter_map(|change| Some((&earlier.plan[earlier.plan.at(&change.address)?], change))).collect();
    let cause = match pairs.iter().find(|(was, is)| is_left_undone(was, is)) {
        Some((_, Change { action, address, .. })) => {
            format!("it would {action} {address}, so it does not follow an apply of {}", earlier.name)
        }
        None if pairs.is_empty() => format!("it shares no resource with {}", earlier.name),
        None => return Ok(()),
    };
    Err(Failure::new(cause, HOW).at(&later.name))
}

fn is_left_undone(was: &Change, is: &Change) -> bool {
    match is.action {
        Action::Create => was.action != Action::Delete,
        Action::Delete => was.action == Action::Delete,
        _ => false,
    }
}
