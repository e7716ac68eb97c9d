//! Refreshes, which change no real object. They run behind the proxy because a provider's Read would drop the notes.

use std::sync::Arc;

use diffwarden_formats::pulumi::step::{State, Step};
use diffwarden_judge::Judge;
use diffwarden_run::notes::Unnoted;
use diffwarden_run::process::exit_code;
use diffwarden_run::steering::{Passes, RunDecisions};
use diffwarden_support::failure::Result;
use diffwarden_support::output;

use super::engine::EngineCommands;
use super::planner::Record;
use super::ride_along;
use crate::proxy::Mode;

/// A command line has room for some thousands.
const TARGETS_AT_ONCE: usize = 1000;

/// The user's own `refresh`, with the engine's display and its question.
pub fn run(engine: &EngineCommands<'_>, judge: &Arc<Judge>) -> Result<u8> {
    ride_along::prepare(engine, judge)?;
    // If the state cannot be read, the engine is about to say why.
    engine.proxy.learn_secrecy(&engine.stored_resources().unwrap_or_default());
    engine.proxy.enter(Mode::Previewing, &RunDecisions::default());
    let mut refresh = engine.command(&["refresh"]);
    engine.arguments.give_except(&mut refresh, &[]);
    let ended = engine.supervisor.run(&mut refresh);
    engine.move_new_files_home().map_err(|failure| output::print_errors(&[failure])).ok();
    ended.map(exit_code)
}

/// Writes, rewrites or removes the notes of the objects that an `up` leaves as they are.
///
/// The engine keeps the outputs of those without asking their provider. So this is a refresh of them, under the stack's
/// lock, in which the proxy answers each Read with the state's own outputs.
pub fn mend_notes(
    engine: &EngineCommands<'_>,
    judge: &Judge,
    decisions: &RunDecisions,
    passes: &Passes<Record>,
) -> Result<()> {
    let (as_written, preview) = (&passes.first.plan, &passes.last.record);
    let objects = Unnoted::all(judge, decisions, as_written, &passes.last.plan).into_iter();
    let objects = objects.map(|unnoted| (as_written[unnoted.id].address.as_str(), unnoted));
    engine.proxy.find_due_notes(objects, &preview.steps, &preview.engine_run);
    let is_due = |step: &&Step| {
        let (run, urn) = (&preview.engine_run, step.old_urn());
        // The reply to a Read also says whether the object is whole, and whether it has to be read before each update.
        let is_plain = |old: &State| old.init_errors.iter().flatten().next().is_none() && !old.refresh_before_update;
        let is_targeted = !engine.arguments.is_partial() || run.given(&step.urn).is_some();
        step.op == "same"
            && step.old_state.as_ref().is_some_and(is_plain)
            && is_targeted
            && !run.with(urn, |resource| resource.is_refreshed)
            && engine.proxy.has_outdated_note(step)
    };
    // An object that gets a new URN in this run has its turn in the next.
    let steps = preview.steps.iter().filter(is_due).filter(|step| step.old_urn() == step.urn);
    let urns: Vec<String> = steps.map(|step| step.urn.clone()).collect();
    for urns in urns.chunks(TARGETS_AT_ONCE) {
        output::note(&format!("Rewriting the notes of unchanged resources: {}...", urns.len()));
        engine.proxy.enter(Mode::Mending(urns.iter().cloned().collect()), &RunDecisions::default());
        let mut refresh = engine.refresh_of_notes();
        let (status, ..) =
            engine.supervisor.capture_with_errors(refresh.args(urns.iter().map(|urn| format!("--target={urn}"))))?;
        if !status.success() {
            output::note("Warning: the engine could not rewrite them. `diffwarden pulumi refresh` does it too.");
            break;
        }
    }
    Ok(())
}
