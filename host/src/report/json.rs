//! The JSON report. Its keys are a promise: `docs/reports.md` lists them.

use std::io::{self, Write};

use diffwarden_core::decision::{Decision, Inactive};
use diffwarden_core::plan::{Action, Marks};
use serde::Serialize;

use super::{Judged, Report, Row, Verdict, rows};
use crate::failure::Failure;

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    verdict: Verdict,
    vetoed_as_written: bool,
    inputs: Vec<Input<'a>>,
    resources: Vec<Resource<'a>>,
    warnings: Vec<String>,
    errors: Vec<Failure>,
}

#[derive(Serialize)]
struct Input<'a> {
    name: &'a str,
    engine: &'a str,
    verdict: Verdict,
}

#[derive(Serialize)]
struct Resource<'a> {
    input: &'a str,
    address: &'a str,
    #[serde(rename = "type")]
    type_name: &'a str,
    #[serde(flatten)]
    marks: &'a Marks,
    base_action: Action,
    action: Action,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    retained: bool,
    uncertain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    uncertain_because: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    follows: Vec<&'a str>,
    vetoed_as_written: bool,
    decisions: &'a [Decision],
    inactive_decisions: &'a [Inactive],
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let inputs = report.inputs.iter().map(|Judged { name, judgement }| Input {
        name,
        engine: &judgement.plan.traits.engine,
        verdict: Verdict::of(judgement),
    });
    let document = Document {
        format: 1,
        verdict: report.verdict(),
        vetoed_as_written: report.is_vetoed_as_written(),
        inputs: inputs.collect(),
        resources: report
            .inputs
            .iter()
            .flat_map(|input| rows(&input.judgement).map(|row| resource(&input.name, row)))
            .collect(),
        warnings: report.all_warnings(),
        errors: report.all_errors(),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

fn resource<'a>(input: &'a str, row: Row<'a>) -> Resource<'a> {
    let change = row.change();
    Resource {
        input,
        address: &change.address,
        type_name: change.type_name.as_str(),
        marks: &change.marks,
        base_action: change.action,
        action: row.action(),
        retained: row.is_retained(),
        uncertain: change.marks.uncertain.is_some(),
        uncertain_because: change.marks.uncertain.as_deref(),
        follows: row.follows(),
        vetoed_as_written: row.is_vetoed_as_written(),
        decisions: row.decisions(),
        inactive_decisions: row.inactive(),
    }
}
