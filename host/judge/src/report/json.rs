//! The JSON report. Its keys are a promise: `docs/reference/reports.md` and `schemas/report.schema.json` list them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use diffwarden_config::{ChangedSetting, Evaluator, Level, Skip};
use diffwarden_core::decision::{Decision, Inactive};
use diffwarden_core::plan::{Action, ChangeMetadata, ChangedBy};
use diffwarden_support::failure::Failure;
use diffwarden_support::files;
use diffwarden_support::printable::is_active;
use serde::Serialize;

use super::setup::WaiverInUse;
use super::{Judged, Report, Row, Stake, Verdict};

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    verdict: Verdict,
    vetoed_as_written: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    observed: bool,
    held: usize,
    at_stake: BTreeMap<Stake, Vec<&'a str>>,
    inputs: Vec<Input<'a>>,
    resources: Vec<Resource<'a>>,
    warnings: Vec<String>,
    errors: Vec<Failure>,
    waivers: &'a [WaiverInUse],
    overrides: &'a [Skip],
    changed_settings: &'a [ChangedSetting],
    policies: Vec<Policy<'a>>,
    packs: Vec<Pack<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    org: Option<&'a str>,
}

#[derive(Serialize)]
struct Policy<'a> {
    name: &'a str,
    level: Level,
    digest: String,
    /// The version that ran a Rego rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    opa: Option<&'a str>,
}

#[derive(Serialize)]
struct Pack<'a> {
    name: &'a str,
    version: &'a str,
    source: &'a str,
    digest: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    signer: Option<&'a str>,
}

#[derive(Serialize)]
struct Input<'a> {
    name: &'a str,
    engine: &'a str,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
}

#[derive(Serialize)]
struct Resource<'a> {
    input: &'a str,
    address: &'a str,
    #[serde(rename = "type")]
    type_name: &'a str,
    #[serde(flatten)]
    metadata: &'a ChangeMetadata,
    base_action: Action,
    action: Action,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    retained: bool,
    uncertain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    uncertain_because: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    follows: Vec<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    changed_by: BTreeMap<String, ChangedBy>,
    vetoed_as_written: bool,
    decisions: &'a [Decision],
    inactive_decisions: &'a [Inactive],
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let inputs = report.inputs.iter().map(|Judged { name, judgement, text, .. }| Input {
        name,
        engine: &judgement.plan.metadata.engine,
        verdict: Verdict::of(judgement),
        digest: text.as_ref().map(|text| format!("sha256:{}", files::sha256(text.as_str().as_bytes()))),
    });
    let mut digests = BTreeMap::new();
    let policies = report.setup.policies.iter().map(|policy| {
        let (digest, opa) = match &policy.evaluator {
            Evaluator::Component(component) => {
                (digests.entry(Arc::as_ptr(component)).or_insert_with(|| component.digest()).as_str(), None)
            }
            Evaluator::Rego(rule) => (rule.table.program.digest.as_str(), Some(rule.table.program.opa_version())),
        };
        Policy { name: policy.name(), level: policy.level, digest: format!("sha256:{digest}"), opa }
    });
    let packs = report.setup.packs.iter().map(|pack| Pack {
        name: &pack.name,
        version: &pack.pin.version,
        source: &pack.pin.source,
        digest: &pack.pin.digest,
        signer: pack.signer.as_deref(),
    });
    let document = Document {
        format: 1,
        verdict: report.verdict(),
        vetoed_as_written: report.is_vetoed_as_written(),
        observed: report.is_observed,
        held: report.held(),
        at_stake: Stake::ALL.map(|stake| (stake, report.addresses_at_stake(stake))).into(),
        inputs: inputs.collect(),
        resources: report.rows_with_inputs().map(|(input, row)| resource(&input.name, row)).collect(),
        warnings: report.all_warnings(),
        errors: report.all_errors(),
        waivers: &report.setup.waivers,
        overrides: &report.setup.skips,
        changed_settings: &report.setup.changed_settings,
        policies: policies.collect(),
        packs: packs.collect(),
        org: report.setup.org.as_deref(),
    };
    write_json(&document, out)
}

pub fn write_json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(Inert(&mut *out), value)?;
    writeln!(out)
}

/// Escapes what JSON allows in a string, but a terminal or a CI log would act on. The values stay the same.
struct Inert<W>(W);

impl<W: Write> Write for Inert<W> {
    /// serde_json writes each run of unescaped characters whole.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.iter().any(|&byte| byte == b'#' || byte >= 0x7f) {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        let mut previous = ' ';
        for character in String::from_utf8_lossy(bytes).chars() {
            match (character > '~' && is_active(character)) || (previous, character) == ('#', '#') {
                true => write!(self.0, "\\u{:04x}", u32::from(character))?,
                false => write!(self.0, "{character}")?,
            }
            previous = character;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn resource<'a>(input: &'a str, row: Row<'a>) -> Resource<'a> {
    let change = row.change();
    Resource {
        input,
        address: &change.address,
        type_name: change.type_name.as_str(),
        metadata: &change.metadata,
        base_action: change.action,
        action: row.action(),
        retained: row.is_retained(),
        uncertain: change.metadata.uncertain.is_some(),
        uncertain_because: change.metadata.uncertain.as_deref(),
        follows: row.follows(),
        changed_by: row.changed_by().into_iter().map(|(delta, by)| (delta.path.to_string(), by)).collect(),
        vetoed_as_written: row.is_vetoed_as_written(),
        decisions: row.decisions(),
        inactive_decisions: row.inactive(),
    }
}
