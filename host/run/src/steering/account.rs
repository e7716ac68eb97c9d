//! The account that a run gives of itself: its report, and why it stopped.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_core::decision::Kind;
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_judge::Judge;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Judged, Report, Row, Verdict, Veto};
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

pub fn held_failure() -> Failure {
    Failure::new("some of the code's values are not in force", "Change the code, or skip the policies that hold them.")
        .at("--fail-on-held")
}

/// Why the run must not go ahead.
pub fn reasons_to_stop(report: &Report) -> Vec<Failure> {
    if report.verdict() != Verdict::Veto {
        return report.all_errors();
    }
    let reason = |Veto { decision, rows }| {
        let addresses: Vec<&str> = rows.iter().map(|row: &Row<'_>| row.change().address.as_str()).collect();
        let path = decision.path.as_ref().filter(|path| !path.0.is_empty() && rows.len() == 1);
        let at = path.map(|path| format!(" (at {path})")).unwrap_or_default();
        let cause = format!("vetoed by {}: {}{at}", decision.policy, decision.reason);
        Failure::new(cause, "Nothing was changed.").at(addresses.join(", "))
    };
    let mut reasons: Vec<Failure> = report.vetoes().into_iter().map(reason).collect();
    if let Some((last, line)) = reasons.last_mut().zip(report.skip_line()) {
        last.remedy += &format!(" {line}");
    }
    reasons
}

/// What the policies have to say about changes that the provider tried and failed.
pub fn advice(judge: &Judge, mut plan: Plan, failed: &[ChangeId]) -> Vec<Failure> {
    if failed.is_empty() {
        return Vec::new();
    }
    plan.excuse_errors();
    let warnings = |plan: &Arc<Plan>| {
        let judgement = judge.judge(plan.clone());
        let decisions = |id| judgement.changes.get(id).into_iter().flat_map(|judged| &judged.outcome.decisions);
        let all = failed.iter().flat_map(|id| decisions(id).map(move |decision| (id, decision)));
        let all = all.filter(|(_, one)| one.kind == Kind::Warn && !one.deferred);
        BTreeSet::from_iter(all.map(|(&id, warning)| (id, format!("{}: {}.", warning.policy, warning.reason))))
    };
    // What a policy says whether or not the change fails is no advice on the failure.
    let mut plan = Arc::new(plan);
    let anyway = warnings(&plan);
    Arc::get_mut(&mut plan).into_iter().for_each(|plan| failed.iter().for_each(|&id| plan.mark_failed(id)));
    let advice = |(id, remedy): (ChangeId, String)| Failure::new("its provider failed", remedy).at(&plan[id].address);
    (&warnings(&plan) - &anyway).into_iter().map(advice).collect()
}
