//! What the user sees beside the engine's own display, and the question whether to go ahead.

use std::io::Write;
use std::sync::Arc;

use anstyle::Style;
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::{Action, ChangeId, Plan};

use crate::cli::options::Options;
use crate::cli::output;
use crate::facts::UsedFact;
use crate::failure::{Failure, Result};
use crate::judge::Judge;
use crate::process::Supervisor;
use crate::report::{Judged, Report, Row, Verdict, text};

const BOLD: Style = Style::new().bold();

/// The report of a run. Making it writes the recordings and the extra outputs that the options ask for.
pub fn report(options: &Options, judge: &Judge, judged: Judged) -> Report {
    let mut report = Report { inputs: vec![judged], ..Report::default() };
    options.conclude(judge, &mut report);
    report
}

/// Writes the extra outputs of a run that could not be judged or carried out, so that no stale one is left.
pub fn report_failure(options: &Options, failure: &Failure) {
    Report { errors: vec![failure.clone()], ..Report::default() }.deliver(options.reports());
}

pub fn engine_failure() -> Failure {
    Failure::new("the engine could not make a plan", "See its own messages.")
}

/// The decisions and their reasons, as styled text. Empty if there is nothing to say.
pub fn decisions(report: &Report) -> String {
    let has_news = |row: &Row<'_>| {
        !row.decisions().is_empty()
            || !row.inactive().is_empty()
            || row.action() != row.change().action
            || row.change().marks.uncertain.is_some()
    };
    let mut section: Vec<u8> =
        report.rows().filter(has_news).flat_map(|row| text::resource(&row, true).into_bytes()).collect();
    text::write_warnings(report, &mut section).ok();
    if section.is_empty() {
        return String::new();
    }
    text::write_totals(report, &mut section).ok();
    format!("\n{BOLD}diffwarden decided:{BOLD:#}\n\n{}", String::from_utf8_lossy(&section))
}

/// Every change with its decisions, for an engine whose own display is not shown.
pub fn whole_plan(report: &Report) -> String {
    let mut shown: Vec<u8> = report.rows().flat_map(|row| text::resource(&row, true).into_bytes()).collect();
    text::write_warnings(report, &mut shown).and_then(|()| text::write_totals(report, &mut shown)).ok();
    format!("\n{}", String::from_utf8_lossy(&shown))
}

/// The facts that the changes of the last plan rest on.
pub fn facts_behind(judge: &Judge, steered: &Plan) -> Vec<UsedFact> {
    let mut facts = judge.facts.used();
    facts.retain(|fact| steered.at(&fact.address).is_some_and(|id| steered[id].action != Action::NoOp));
    facts
}

/// Why the run must not go ahead.
pub fn objections(report: &Report) -> Vec<Failure> {
    if report.verdict() != Verdict::Veto {
        return report.all_errors();
    }
    let vetoes = report.rows().flat_map(|row| {
        row.decisions().iter().filter(|decision| decision.kind == Kind::Veto).map(move |veto| (row, veto))
    });
    let objection = |(row, veto): (Row<'_>, &Decision)| {
        let cause = format!("vetoed by {}: {}", veto.policy, veto.reason);
        Failure::new(cause, "Nothing was changed.").at(&row.change().address)
    };
    vetoes.map(objection).collect()
}

/// Asks on standard output, and takes only `yes` for an answer.
pub fn is_approved(supervisor: &Supervisor, question: &str) -> Result<bool> {
    output::styled(|out| {
        write!(
            out,
            "\n{BOLD}{question}{BOLD:#}\n  Only 'yes' will be accepted to approve.\n\n  {BOLD}Enter a value:{BOLD:#} "
        )
    })?;
    let answer = supervisor.read_line();
    output::plain(|out| writeln!(out))?;
    Ok(answer.is_some_and(|answer| answer.trim() == "yes"))
}

/// What the policies have to say about changes that the provider tried and failed.
pub fn advice(judge: &Judge, mut plan: Plan, failed: &[ChangeId]) -> Vec<Failure> {
    plan.excuse_errors();
    failed.iter().for_each(|&id| plan.mark_failed(id));
    let judgement = judge.judge(Arc::new(plan));
    let decisions = failed.iter().filter_map(|id| Some((id, judgement.rulings.get(id)?))).flat_map(|(id, ruling)| {
        ruling
            .outcome
            .decisions
            .iter()
            .filter(|decision| decision.kind == Kind::Warn)
            .map(move |warning| (*id, warning))
    });
    let advise = |(id, warning): (ChangeId, &Decision)| {
        Failure::new("its provider failed", format!("{}: {}.", warning.policy, warning.reason))
            .at(&judgement.plan[id].address)
    };
    decisions.map(advise).collect()
}
