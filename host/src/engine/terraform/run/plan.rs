//! Makes a steered plan and shows it.

use std::io::Write;

use super::driver::Driver;
use super::events::Event;
use super::planner::Passes;
use super::retained::Retained;
use crate::cli::options::Options;
use crate::cli::output;
use crate::engine::terraform::saved_plan::SavedPlan;
use crate::failure::Result;
use crate::judge::Judge;
use crate::report::{Report, text};
use crate::steering::{account, converge, freshness, presentation};
use crate::{files, input};

pub struct Made {
    pub saved: SavedPlan,
    pub has_changes: bool,
}

/// None if there is no plan that may be applied; the reasons have been shown.
pub fn make(driver: &mut Driver<'_>, options: &Options, judge: &Judge) -> Result<Option<Made>> {
    let mut passes = Passes::new(driver);
    let converged = converge(judge, &mut passes);
    let Passes { as_written, events, has_changes, script, unreadable, .. } = passes;
    let (as_written, display) = (as_written.unwrap_or_default(), driver.display);
    let show_diagnostics =
        || events.iter().filter(|event| event.kind() == "diagnostic").for_each(|event| display.show(event));
    let Some(converged) = converged.inspect_err(|_| show_diagnostics())? else {
        show_diagnostics();
        account::report_failure(options, &account::engine_failure());
        if !unreadable.is_empty() {
            display.fail(&account::advice(judge, input::one_plan(&as_written)?, &unreadable));
        }
        return Ok(None);
    };
    let report =
        account::report(options, judge, driver.judged("the plan".to_owned(), &as_written, converged.judgement));
    if !report.all_errors().is_empty() {
        display.fail(&report.all_errors());
        return Ok(None);
    }

    let retained = Retained::of(&script);
    let decisions = presentation::decisions(&report);
    if display.is_json {
        let corrected = events.iter().map(|event| retained.in_event(event.clone()).less_retained(retained.0.len()));
        corrected.chain(decision_events(&report)).try_for_each(|event| event.print())?;
    } else {
        let flags = [driver.arguments.only(&["no-color", "show-sensitive"]), driver.variables_for("show")].concat();
        driver.print_plan(&flags, &retained)?;
        show_diagnostics();
        output::styled(|out| out.write_all(decisions.as_bytes()))?;
    }
    let objections = account::objections(&report);
    if !objections.is_empty() {
        display.fail(&objections);
        return Ok(None);
    }

    let facts = freshness::facts_behind(judge, &converged.steered);
    let decisions = text::without_colour(&decisions);
    let saved = SavedPlan::new(
        &files::read(&driver.plan_file(), input::LARGEST_INPUT)?,
        &as_written,
        script,
        facts,
        decisions,
    )?;
    Ok(Some(Made { saved, has_changes }))
}

fn decision_events(report: &Report) -> Vec<Event> {
    let mut events: Vec<Event> =
        report.all_warnings().iter().map(|warning| Event::ours("warn", "log", warning)).collect();
    for (row, decision) in report.rows().flat_map(|row| row.decisions().iter().map(move |decision| (row, decision))) {
        let address = &row.change().address;
        let mut event = Event::ours(
            "info",
            "diffwarden_decision",
            &format!("{address}: {} by {}: {}", decision.kind, decision.policy, decision.reason),
        );
        event.0["address"] = address.as_str().into();
        event.0["decision"] = serde_json::to_value(decision).unwrap_or_default();
        events.push(event);
    }
    events
}
