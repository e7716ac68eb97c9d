//! Gets the values that ride along to the calls that the engine makes before it runs the program, or without it.

use std::path::Path;
use std::sync::Arc;

use diffwarden_core::decision::{Kind, Status};
use diffwarden_core::plan::Action;
use diffwarden_formats::pulumi as preview;
use diffwarden_judge::{Judge, Judgement};
use diffwarden_support::failure::Result;

use super::arguments::Arguments;
use super::command::Subcommand;
use super::engine::EngineCommands;
use super::planner::PulumiPlanner;

/// Learns the paths that ride along before the first Read or Delete, and with a run of the program, their values.
pub fn prepare(engine: &EngineCommands<'_>, judge: &Arc<Judge>) -> Result<()> {
    let arguments = engine.arguments;
    if !judge.policy_set.policies.iter().any(|policy| policy.may_decide(Kind::RideAlong)) {
        return Ok(());
    }
    let mut plans = Vec::new();
    let reads_first = may_refresh(arguments);
    if arguments.runs_the_program() && (reads_first || arguments.subcommand == Subcommand::Destroy) {
        plans.extend(PulumiPlanner::new(engine, judge).plan_of_the_program()?);
    }
    // A value that has not changed since the last `up` may still be newer than the one in the outputs.
    if reads_first {
        plans.extend(engine.stored_resources().and_then(|steps| preview::plan(steps, false, false).ok().map(Arc::new)));
    }
    plans.into_iter().for_each(|plan| engine.proxy.ride_along_values.learn_paths(&judge.judge(plan)));
    Ok(())
}

/// The project may say `refresh: always`. Its file is only searched for the words, since a wrong yes costs only time.
fn may_refresh(arguments: &Arguments) -> bool {
    if arguments.has("refresh") {
        return arguments.is_on("refresh");
    }
    let read = |folder: &Path| {
        ["Pulumi.json", "Pulumi.yaml", "Pulumi.yml"].iter().find_map(|name| std::fs::read(folder.join(name)).ok())
    };
    let project = arguments.folder().canonicalize().unwrap_or_default().ancestors().find_map(read).unwrap_or_default();
    let says = |word: &str| memchr::memmem::find(&project, word.as_bytes()).is_some();
    arguments.subcommand == Subcommand::Refresh || (says("refresh") && says("always"))
}

/// Says so where a Delete cannot get a newer value than the state's.
pub fn explain_stale_values(engine: &EngineCommands<'_>, judgement: &mut Judgement) {
    let why = if engine.arguments.runs_the_program() {
        "the program does not give it, so the value of the last `up` is sent"
    } else {
        "the value of the last `up` is sent; if that has expired, pass --run-program"
    };
    for (&id, judged) in &mut judgement.changes {
        let change = &judgement.plan[id];
        if change.action == Action::Delete && engine.proxy.ride_along_values.newest_inputs(&change.address).is_empty() {
            let moot = judged.outcome.inactive.iter_mut().filter(|inactive| inactive.status == Status::Moot);
            moot.filter(|one| one.decision.kind == Kind::RideAlong).for_each(|one| why.clone_into(&mut one.why));
        }
    }
}
