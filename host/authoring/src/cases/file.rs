//! A file of cases, as written. `docs/authoring.md` describes it.

use std::path::{Path, PathBuf};

use diffwarden_config::{check_format, explain_toml};
use diffwarden_core::changes_file::{ChangesFile, Entry};
use diffwarden_core::path::Naming;
use diffwarden_core::plan::{Plan, PlanMetadata};
use diffwarden_core::value::Value;
use diffwarden_formats as formats;
use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;
use serde::{Deserialize, Serialize};
use toml::{Spanned, Table};

use super::expectation::Expectation;

pub const SUFFIX: &str = ".cases.toml";
const MANUAL: &str = "Correct it; docs/authoring.md has the format.";
/// A case's other keys are those of its change.
const CASE_KEYS: [&str; 10] =
    ["name", "config", "plan", "engine", "refreshed", "others", "facts", "now", "workspace", "expect"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    config: Table,
    case: Vec<Spanned<Table>>,
}

pub struct CaseFile {
    pub folder: PathBuf,
    /// Laid over the configuration, for every case.
    pub config: Table,
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    #[serde(skip)]
    pub line: usize,
    #[serde(default)]
    pub config: Table,
    plan: Option<PathBuf>,
    engine: Option<Engine>,
    refreshed: Option<bool>,
    #[serde(default)]
    others: Vec<Entry>,
    #[serde(default)]
    pub facts: Vec<Fact>,
    now: Option<toml::Value>,
    pub workspace: Option<String>,
    pub expect: Expectation,
    #[serde(skip)]
    subject: Option<Entry>,
}

/// Whose habits the values have.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Engine {
    Terraform,
    Pulumi,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    name: String,
    arguments: Value,
    value: Value,
}

impl CaseFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path, 64 * files::MIB)?, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let line = |offset: usize| line_ends.partition_point(|&end| end < offset) + 1;
        let place = |offset: usize| format!("{}:{}", path.display(), line(offset));
        check_format(text.parse::<Table>().unwrap_or_default().get("format")).at(path.display())?;
        let contents: Contents = toml::from_str(text)
            .map_err(|error| explain_toml(&error, &[], MANUAL).at(place(error.span().map_or(0, |span| span.start))))?;
        let case = |table: Spanned<Table>| {
            let start = table.span().start;
            Case::parse(table.into_inner(), line(start)).map_err(|failure| failure.at(place(start)))
        };
        let cases: Vec<Case> = contents.case.into_iter().map(case).collect::<Result<_>>()?;
        if cases.is_empty() {
            return Err(Failure::new("it has no case", MANUAL).at(path.display()));
        }
        Ok(Self { folder: super::folder_of(path).to_owned(), config: contents.config, cases })
    }
}

impl Case {
    fn parse(mut change: Table, line: usize) -> Result<Self> {
        let own: Table = CASE_KEYS.iter().filter_map(|key| change.remove_entry(*key)).collect();
        let subject = (!change.is_empty()).then(|| {
            let address = format!("{}.this", change.get("type").and_then(toml::Value::as_str).unwrap_or_default());
            change.entry("address").or_insert(address.into());
            change.try_into::<Entry>().map_err(|error| explain_toml(&error, &CASE_KEYS, MANUAL))
        });
        let subject = subject.transpose()?;
        let mut case = Self { line, subject, ..own.try_into().map_err(|error| explain_toml(&error, &[], MANUAL))? };
        let has_values = case.subject.is_some() || !case.others.is_empty();
        if case.plan.is_some() && (has_values || case.engine.is_some() || case.refreshed.is_some()) {
            return Err(Failure::new("the case has both a `plan` and values of its own", "Remove one of them."));
        }
        if case.plan.is_none() && case.subject.is_none() {
            return Err(Failure::new("the case has nothing to judge", "Give it a `type` with values, or a `plan`."));
        }
        for Entry { before, after, last_applied, last_configured, .. } in
            case.subject.iter_mut().chain(&mut case.others)
        {
            [before, after].into_iter().chain(last_applied).chain(last_configured).try_for_each(read_json)?;
        }
        case.facts.iter_mut().flat_map(|fact| [&mut fact.arguments, &mut fact.value]).try_for_each(read_json)?;
        case.expect.complete(case.subject.as_ref().map(|subject| subject.address.as_str()))?;
        Ok(case)
    }

    /// TOML's own date and time, or a text.
    pub fn now(&self) -> Option<String> {
        self.now.as_ref().map(|now| now.as_str().map_or_else(|| now.to_string(), str::to_owned))
    }

    pub fn plan(&self, folder: &Path) -> Result<Plan> {
        if let Some(path) = self.plan.as_ref().map(|path| folder.join(path)) {
            let Ok([input]) = <[_; 1]>::try_from(formats::load(&path)) else {
                return Err(Failure::new("it holds several plans", "Give each a file and a case.").at(path.display()));
            };
            return input.plan;
        }
        let changes = self.subject.iter().chain(&self.others).cloned().collect();
        let file = ChangesFile { version: 1, refreshed: self.refreshed.unwrap_or(true), changes };
        let metadata =
            |engine: &str, naming| PlanMetadata { engine: engine.to_owned(), naming, ..PlanMetadata::default() };
        let plan = match self.engine {
            None => file.into_plan(),
            Some(Engine::Pulumi) => {
                file.into_plan_with(PlanMetadata { keeps_inputs: true, ..metadata("pulumi", Naming::Camel) })
            }
            Some(Engine::Terraform) => file.into_plan_with(PlanMetadata {
                sorts_sets: true,
                blurs_empties: true,
                ..metadata("terraform", Naming::Snake)
            }),
        };
        plan.map_err(|cause| Failure::new(cause, MANUAL))
    }
}

/// TOML has no null and no exact numbers, so a text stands for the JSON that it spells.
pub fn read_json(value: &mut Value) -> Result<()> {
    if let Some(text) = value.as_str() {
        *value = Value::from_strict_json(text).map_err(|error| {
            Failure::new(
                format!("a text that stands for a value is no JSON: {error}"),
                "Write a table, or JSON in a text.",
            )
        })?;
    }
    Ok(())
}
