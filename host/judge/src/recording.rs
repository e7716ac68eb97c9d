//! `--record FOLDER`: a file for each plan that a run has judged.

use std::path::Path;

use diffwarden_formats::record::{self, Record, RecordedFact, RecordedRun};
use diffwarden_formats::{Redactor, one_plan};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::{files, output};

use crate::Judge;
use crate::options::RunOptions;
use crate::report::Judged;

pub fn write(folder: &Path, options: &RunOptions, judge: &Judge, input: &Judged) -> Result<()> {
    let Some(text) = input.text.as_ref().map(|text| text.as_str()).filter(|text| !record::is_record(text)) else {
        return Ok(());
    };
    let (judgement, mut redactor) = (&input.judgement, Redactor::default());
    // Another configuration may move other objects, or none.
    let plan = judgement.unmoved.as_ref().unwrap_or(&judgement.plan);
    let decisions = judgement.changes.values().flat_map(|judged| &judged.outcome.decisions);
    decisions.filter_map(|decision| decision.value.as_ref()).for_each(|value| redactor.learn(value));
    let cannot = |cause: String| {
        Failure::new(format!("it cannot be recorded: {cause}"), "Report this as a bug.").at(&input.name)
    };
    let json = redactor.plan(plan, text).map_err(cannot)?.to_string();
    let notes = redactor.notes(plan, &one_plan(json.as_bytes()).map_err(|failure| cannot(failure.cause))?);
    let facts = judge.facts.asked_for(plan).into_iter().map(|(key, value)| RecordedFact {
        name: key.name,
        arguments: redactor.value(&key.arguments),
        address: key.address,
        value: redactor.value(&value),
    });
    let run = RecordedRun {
        facts: facts.collect(),
        repository: options.repository_names.clone(),
        place: redactor.text(&place(input)),
        asks_again: judge.asks_again,
        workspace: plan.metadata.workspace.clone(),
        time: judge.facts.time(),
        configuration: redactor.scrub(&judge.policy_set.portable_configuration),
        lacks_policies: judge.policy_set.has_policies_in_files,
        variables: options.variables.iter().map(|(name, value)| (name.clone(), redactor.text(value))).collect(),
        overrides: options.skips.iter().map(|skip| skip.policy.clone()).collect(),
    };
    let time = run.time.replace([':', '-'], "");
    let words: Vec<&str> =
        run.repository.first().into_iter().chain(&run.workspace).chain([&time]).map(String::as_str).collect();
    let name = words.join("-").replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let record = Record {
        diffwarden_record: record::VERSION,
        run,
        refreshed: plan.metadata.refreshed,
        destroy: plan.metadata.is_destroy,
        engine_variables: redactor.value(&plan.metadata.variables),
        notes,
        plan: serde_json::value::RawValue::from_string(json).map_err(|error| cannot(error.to_string()))?,
    };
    let bytes = serde_json::to_vec(&record).map_err(|error| cannot(error.to_string()))?;
    // Several jobs may share the folder, and one job may have two plans that are alike.
    let digest = files::sha256(&[input.name.as_bytes(), &bytes].concat());
    std::fs::create_dir_all(folder).map_err(|error| files::unwritable(error).at(folder.display()))?;
    output::file(&folder.join(format!("{name:.160}-{}.record.json", &digest[..8])), &bytes)
}

/// Tells the stacks of one repository apart.
fn place(input: &Judged) -> String {
    let given = input.judgement.plan.metadata.file.as_deref().or(input.folder.as_deref());
    let path = given.unwrap_or(Path::new(".")).canonicalize().unwrap_or_default();
    let root = path.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
    let root = root.or_else(|| Path::new(".").canonicalize().ok()).unwrap_or_default();
    path.strip_prefix(root).map(|inside| inside.display().to_string()).unwrap_or_default()
}
