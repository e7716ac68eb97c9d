//! The account that a run gives of itself: its report, and why it stopped.

use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_judge::Judge;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Judged, Report, Row, Verdict};
use diffwarden_support::failure::Failure;

/// The report of a run. Making it writes the recordings and the extra outputs that the options ask for.
pub fn report(options: &RunOptions, judge: &Judge, judged: Judged) -> Report {
    let mut report = Report { inputs: vec![judged], ..Report::default() };
    options.conclude(judge, &mut report);
    report
}

/// Writes the extra outputs of a run that could not be judged or carried out, so that no stale one is left.
pub fn report_failure(options: &RunOptions, failure: &Failure) {
    Report { errors: vec![failure.clone()], ..Report::default() }.deliver(&options.reports);
}

pub fn engine_failure() -> Failure {
    Failure::new("the engine could not make a plan", "See its own messages.")
}

/// Why the run must not go ahead.
pub fn reasons_to_stop(report: &Report) -> Vec<Failure> {
    if report.verdict() != Verdict::Veto {
        return report.all_errors();
    }
    let vetoes = report.rows().flat_map(|row| {
        row.decisions().iter().filter(|decision| decision.kind == Kind::Veto).map(move |veto| (row, veto))
    });
    let reason_to_stop = |(row, veto): (Row<'_>, &Decision)| {
        let cause = format!("vetoed by {}: {}", veto.policy, veto.reason);
        Failure::new(cause, "Nothing was changed.").at(&row.change().address)
    };
    vetoes.map(reason_to_stop).collect()
}

/// What the policies have to say about changes that the provider tried and failed.
pub fn advice(judge: &Judge, mut plan: Plan, failed: &[ChangeId]) -> Vec<Failure> {
    if failed.is_empty() {
        return Vec::new();
    }
    plan.excuse_errors();
    failed.iter().for_each(|&id| plan.mark_failed(id));
    let judgement = judge.judge(Arc::new(plan));
    let decisions = failed.iter().filter_map(|id| Some((id, judgement.changes.get(id)?))).flat_map(|(id, judged)| {
        judged
            .outcome
            .decisions
            .iter()
            .filter(|decision| decision.kind == Kind::Warn && !decision.deferred)
            .map(move |warning| (*id, warning))
    });
    let advise = |(id, warning): (ChangeId, &Decision)| {
        Failure::new("its provider failed", format!("{}: {}.", warning.policy, warning.reason))
            .at(&judgement.plan[id].address)
    };
    decisions.map(advise).collect()
}
