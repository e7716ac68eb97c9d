//! Makes a steered plan and shows it.

use std::sync::Arc;

use diffwarden_core::plan::{Plan, Role};
use diffwarden_formats::{self as formats, saved_plan as stored};
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Report, text};
use diffwarden_judge::{CarriedValue, Judge, LateRego, deferred};
use diffwarden_run::steering::{account, converge, freshness, names_to_keep, presentation, real_plan};
use diffwarden_support::failure::Result;
use diffwarden_support::files;

use super::engine::EngineCommands;
use super::events::Event;
use super::planner::{FailedReads, Passes, TerraformPlanner};
use super::retained::Retained;
use crate::saved_plan::SavedPlan;

pub struct SteeredPlan {
    pub saved: SavedPlan,
    /// The plan that `saved` applies.
    pub steered: Arc<Plan>,
    pub has_changes: bool,
}

/// None if there is no plan that may be applied; the reasons have been shown.
pub fn make(engine: &mut EngineCommands<'_>, options: &RunOptions, judge: &Arc<Judge>) -> Result<Option<SteeredPlan>> {
    let mut planner = TerraformPlanner::new(engine, judge);
    let converged = converge(judge, &mut planner);
    let converged =
        converged.map(|ended| ended.map(|run| (planner.steering_plan(&run.run_decisions, &run.passes.last), run)));
    let TerraformPlanner { events, failed_reads, .. } = planner;
    let (arguments, display) = (engine.arguments, engine.display);
    let show_flags = arguments.only(&["no-color", "show-sensitive"]);
    let show_diagnostics =
        || events.iter().filter(|event| event.kind() == "diagnostic").for_each(|event| display.show(event));
    let Some((steering_plan, converged)) = converged.inspect_err(|_| show_diagnostics())? else {
        // The engine shows what it had planned before it failed.
        if !display.is_json
            && engine.plan_file().exists()
            && events.iter().any(|event| event.kind() == "planned_change")
        {
            engine.print_plan(&show_flags, &Retained::default(), "", 0).ok();
        }
        events.iter().for_each(|event| display.show(event));
        account::report_failure(options, &account::engine_failure());
        if let FailedReads::Reported(advice) = failed_reads {
            display.fail(&advice);
        }
        return Ok(None);
    };
    let Passes { first, last } = converged.passes;
    let (as_written, steered) = (&first.record.shown.json, &last.plan);
    let guards = deferred::guards(judge, &converged.judgement);
    let report = account::report(options, judge, engine.judged("the plan".to_owned(), as_written, converged.judgement));
    if !report.all_errors().is_empty() {
        display.fail(&report.all_errors());
        return Ok(None);
    }

    if arguments.may_be_applied() {
        real_plan::check_lookups(&converged.run_decisions, steered)?;
    }

    let retained = Retained::of(&steering_plan, steered);
    let decisions = presentation::decisions(&report);
    let corrected = events.iter().map(|event| retained.in_event(event.clone()).less_retained(retained.0.len()));
    if display.is_json || display.json_file.is_some() {
        corrected.chain(decision_events(&report)).try_for_each(|event| display.write_json(&event))?;
    }
    if !display.is_json {
        engine.print_plan(&show_flags, &retained, &decisions, report.held())?;
        events.iter().for_each(|event| display.show_as_text(event));
    }
    if let invoked @ 1.. = steered.ids().filter(|&id| steered[id].metadata.role == Role::Action).count() {
        let line = format!("diffwarden judged the provider actions by their configuration: {invoked} to invoke.");
        display.log("info", &line);
    }
    let reasons_to_stop = account::reasons_to_stop(&report);
    if !reasons_to_stop.is_empty() {
        display.fail(&reasons_to_stop);
        return Ok(None);
    }

    engine.check_guards(&guards, &last.record.shown)?;
    let facts = freshness::facts_behind(judge, steered);
    let decisions = text::without_colour(&decisions);
    let carried = |CarriedValue { address, policy, path, value, .. }| stored::Carried { address, policy, path, value };
    let unknown_inputs =
        |guard: &stored::Guard| Some((guard.address.clone(), steered.unknown_inputs(steered.at(&guard.address)?)));
    let saved = SavedPlan {
        version: stored::VERSION,
        engine_plan: files::read(&engine.plan_file(), formats::LARGEST_INPUT)?,
        as_written: serde_json::from_str(as_written).map_err(stored::damaged)?,
        steering_plan,
        facts,
        decisions,
        notes: stored::Note::all_of(&first.plan),
        unknown_inputs: guards.iter().filter_map(unknown_inputs).collect(),
        guards,
        kept_names: names_to_keep(&converged.run_decisions, &first.plan, steered),
        late_rego: LateRego::new(judge, steered).names(),
        moved_under: (report.inputs.iter().any(|input| input.judgement.unmoved.is_some()))
            .then(|| real_plan::mandatory_names(judge).map(str::to_owned).collect()),
        held: report.held().try_into().ok(),
        outcomes: super::saved_report::outcomes(&report),
        drops_notes: !judge.policy_set.keeps_notes,
        carried: converged.carried.into_iter().map(carried).collect(),
    };
    let has_changes = last.record.shown.has_changes(arguments.is_on("refresh-only"));
    Ok(Some(SteeredPlan { saved, steered: steered.clone(), has_changes }))
}

fn decision_events(report: &Report) -> Vec<Event> {
    let warnings = report.all_warnings().into_iter().chain(text::held(report.held()));
    let mut events: Vec<Event> = warnings.map(|warning| Event::ours("warn", "log", &warning)).collect();
    for (row, decision) in report.rows().flat_map(|row| row.decisions().iter().map(move |decision| (row, decision))) {
        let address = &row.change().address;
        let message = format!("{address}: {} by {}: {}", decision.kind, decision.policy, decision.reason);
        let mut event = Event::ours("info", "diffwarden_decision", &message);
        event.0["address"] = address.as_str().into();
        event.0["decision"] = serde_json::to_value(decision).unwrap_or_default();
        events.push(event);
    }
    events
}
