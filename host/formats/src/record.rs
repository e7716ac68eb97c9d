//! The file that `--record` writes: what it takes to judge a run again, with no secret. `docs/rollout.md` is its manual.

use std::collections::BTreeMap;

use diffwarden_core::fact_source::FactKey;
use diffwarden_core::plan::Plan;
use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::saved_plan::{Note, add_notes};
use crate::{Document, Reader};

pub const VERSION: u32 = 1;
const VERSION_KEY: &str = "diffwarden_record";

#[derive(Deserialize, Serialize)]
pub struct Record {
    pub diffwarden_record: u32,
    pub run: RecordedRun,
    pub refreshed: bool,
    pub destroy: bool,
    /// The stack's configuration, which a Pulumi preview's own JSON lacks.
    #[serde(with = "crate::saved_plan::with_markers")]
    pub engine_variables: Value,
    pub notes: Vec<Note>,
    /// In its engine's own JSON.
    pub plan: Box<RawValue>,
}

/// What a run was judged with, apart from its plan.
#[derive(Clone, Deserialize, Serialize)]
pub struct RecordedRun {
    /// Each name that the job's environment gave it.
    pub repository: Vec<String>,
    /// The stack's folder or the plan's file, from the repository's root.
    #[serde(default)]
    pub place: String,
    /// It was an engine command, whose apply asks a guard again once an unknown is known.
    #[serde(default)]
    pub asks_again: bool,
    pub workspace: Option<String>,
    /// In UTC, as RFC 3339 has it.
    pub time: String,
    /// The repository's TOML, without what needs other files or may hold a credential.
    pub configuration: String,
    /// Some of the repository's policies were left out of it.
    #[serde(default)]
    pub lacks_policies: bool,
    /// Those of the command line and the environment.
    pub variables: BTreeMap<String, String>,
    /// The policy of each `--skip`.
    pub overrides: Vec<String>,
    pub facts: Vec<RecordedFact>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct RecordedFact {
    pub name: String,
    pub arguments: Value,
    pub address: Option<String>,
    pub value: Value,
}

impl RecordedRun {
    pub fn facts(&self) -> impl Iterator<Item = (FactKey, Value)> {
        let fact = |RecordedFact { name, arguments, address, value }| {
            (FactKey { name, arguments, address }, value.with_markers_read())
        };
        self.facts.iter().cloned().map(fact)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("the record is damaged: {cause}"), "Leave it out, or record the run again.")
}

pub fn is_record(text: &str) -> bool {
    text.trim_start_matches(['{', ' ', '\t', '\r', '\n']).starts_with("\"diffwarden_record\"")
}

/// What a plan was recorded with. None if this is the text of no record.
pub fn run_in(text: &str) -> Option<RecordedRun> {
    #[derive(Deserialize)]
    struct Start {
        #[serde(rename = "diffwarden_record")]
        _version: u32,
        run: RecordedRun,
    }
    is_record(text).then(|| serde_json::from_str::<Start>(text).ok()).flatten().map(|start| start.run)
}

pub(crate) const READER: Reader = Reader { length: |documents| documents[0].has_any(&[VERSION_KEY]).into(), read };

fn read(documents: &[Document]) -> Result<Plan> {
    let version: u32 = documents[0].field(VERSION_KEY).map_err(damaged)?;
    if version != VERSION {
        let cause = format!("it is version {version} of the record format, and this diffwarden reads {VERSION}");
        return Err(Failure::new(cause, "Upgrade diffwarden."));
    }
    let record: Record = documents[0].whole().parse().map_err(damaged)?;
    let mut plan = crate::one_plan(record.plan.get().as_bytes())?;
    let metadata = &mut plan.metadata;
    (metadata.refreshed, metadata.is_destroy, metadata.has_stand_ins) = (record.refreshed, record.destroy, true);
    (metadata.workspace, metadata.variables) = (record.run.workspace, record.engine_variables);
    // Only a plan that could be judged is recorded, and steering may have cured its errors.
    plan.excuse_errors();
    add_notes(&mut plan, &record.notes).map(|()| plan)
}
