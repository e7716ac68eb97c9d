//! The report of a saved plan, for `--report` on its apply. It has the decisions that were saved, and judges nothing anew.

use std::sync::Arc;

use diffwarden_core::decision::{Decision, Inactive};
use diffwarden_core::steer::Outcome;
use diffwarden_core::value::Value;
use diffwarden_formats::saved_plan::SavedOutcome;
use diffwarden_judge::report::{Report, Row};
use diffwarden_judge::{JudgedChange, Judgement};
use diffwarden_run::steering::ObjectKey;
use diffwarden_support::failure::Result;

use crate::saved_plan::SavedPlan;

pub fn outcomes(report: &Report) -> Vec<SavedOutcome> {
    let saved = |row: Row<'_>| SavedOutcome {
        address: row.change().address.clone(),
        deposed: row.change().metadata.deposed.clone(),
        action: row.action(),
        retained: row.is_retained(),
        vetoed_as_written: row.is_vetoed_as_written(),
        decisions: row.decisions().to_vec(),
        inactive: row.inactive().to_vec(),
    };
    let has_news = |row: &Row<'_>| {
        !row.decisions().is_empty() || !row.inactive().is_empty() || row.action() != row.change().action
    };
    report.rows().filter(has_news).map(saved).collect()
}

pub fn judgement(saved: &SavedPlan) -> Result<Judgement> {
    let plan = Arc::new(saved.as_written()?);
    let index = ObjectKey::index(&plan);
    let read = |decision: &Decision| Decision {
        value: decision.value.as_ref().map(Value::with_markers_read),
        ..decision.clone()
    };
    let judged = |one: &SavedOutcome| {
        let id = *index.get(&ObjectKey { address: one.address.clone(), deposed: one.deposed.clone() })?;
        let outcome = Outcome {
            view: Arc::new(plan.view(id).ending_as(one.action, one.retained)),
            decisions: one.decisions.iter().map(read).collect(),
            inactive: one
                .inactive
                .iter()
                .map(|one| Inactive { decision: read(&one.decision), ..one.clone() })
                .collect(),
            vetoed_as_written: one.vetoed_as_written,
        };
        Some((id, JudgedChange::new(outcome)))
    };
    let is_incomplete = saved.outcomes.is_empty() && !saved.steering_plan.objects.is_empty();
    let warnings = is_incomplete.then(|| "an earlier release saved it, so this report lacks its decisions.".to_owned());
    let changes = saved.outcomes.iter().filter_map(judged).collect();
    Ok(Judgement { changes, warnings: warnings.into_iter().collect(), ..Judgement::of(plan) })
}
