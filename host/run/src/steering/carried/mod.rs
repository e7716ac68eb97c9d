//! The values that replacements carry over, recorded from before the delete until the create.
//!
//! Each run writes a file of its own, which names the state that it belongs to. A secret in it is sealed with a key
//! that lies elsewhere, so the file can be cached or archived with its folder.

mod document;
mod record;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::{Action, Plan};
use diffwarden_core::value::{Secret, Value};
use diffwarden_judge::{CarriedValue, Judge, LiveAnswers, lacks_old_object};
use diffwarden_support::failure::{Failure, Result};

pub use document::PrintedValues;

use self::document::{Document, Entry};
use self::record::Record;
use super::RunDecisions;

/// The `set`s of a plan's replacements that a retry could not decide again, those that the plan resumes included.
pub fn in_plan(judge: &Judge, decisions: &RunDecisions, steered: &Plan, as_written: &Arc<Plan>) -> Vec<CarriedValue> {
    let (mut values, mut live_answers) = (Vec::new(), LiveAnswers::new(judge, as_written));
    for (id, decided) in decisions.in_plan(steered) {
        let change = &steered[id];
        if change.action == Action::Replace || !judge.carried.resumed_by(change).is_empty() {
            let is_needed = |set: &&Decision| set.kind == Kind::Set && !live_answers.repeats(set, &change.address);
            values.extend(decided.decisions.iter().filter(is_needed).filter_map(|set| {
                let (address, policy) = (change.address.clone(), set.policy.to_string());
                Some(CarriedValue::new(address, policy, set.path.clone()?, set.value.clone()?))
            }));
        }
    }
    values
}

/// The records of one state.
pub struct Records {
    /// What the path of each starts with.
    stem: PathBuf,
    /// Those of the runs that had ended before this one began. No other is ours to alter.
    earlier: Vec<Record>,
}

impl Records {
    /// Gives the judge the values of this state: the recorded ones, and then those of `--carried`.
    ///
    /// `lineage` asks the engine which state it is, so it is called only if there are values. None if it cannot tell.
    pub fn open(stem: PathBuf, judge: &mut Judge, lineage: impl FnOnce() -> Option<String>) -> Result<Self> {
        let mut found = Vec::new();
        for record in list(&stem) {
            found.push((record.is_under_way(), record.values()?, record));
        }
        let given: Vec<CarriedValue> = judge.carried.all().cloned().collect();
        let mut values: Vec<CarriedValue> =
            found.iter().flat_map(|(_, values, _)| values).chain(&given).cloned().collect();
        let lineage = values.iter().any(|value| value.lineage.is_some()).then(lineage).flatten();
        let belongs = |value: &CarriedValue| lineage.is_none() || value.lineage.is_none() || value.lineage == lineage;
        values.retain(belongs);

        let foreign = given.iter().filter(|value| !belongs(value)).map(|value| {
            format!("the value of --carried for {} belongs to another state, and is not used.", value.address)
        });
        let lost = values.iter().filter(|value| judge.policy_set.named(&value.policy).is_none()).map(|value| {
            let CarriedValue { policy, path, address, .. } = value;
            format!("{policy} was carrying {path} over at {address}, and is not in force in this run.")
        });
        let warnings: BTreeSet<String> = foreign.chain(lost).collect();
        judge.policy_set.warnings.extend(warnings);
        judge.carried = values.into_iter().collect();
        found.retain(|(is_under_way, values, _)| !is_under_way && values.iter().all(belongs));
        Ok(Self { stem, earlier: found.into_iter().map(|(.., record)| record).collect() })
    }

    /// Records the values of an apply that is about to begin. If this fails, it must not.
    pub fn begin(
        &self,
        values: &[CarriedValue],
        plan: &Plan,
        lineage: impl FnOnce() -> Option<String>,
    ) -> Result<Carrying<'_>> {
        if values.is_empty() {
            return Ok(Carrying { earlier: &self.earlier, own: None });
        }
        let entries = values.iter().map(|value| entry(value, plan)).collect::<Result<_>>()?;
        let (document, mut path) = (Document::new(lineage(), entries), self.stem.clone().into_os_string());
        path.push(format!("-{:020}-{}.json", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos(), std::process::id()));
        let record = Record(path.into());
        let lock = record.create(&document).map_err(|failure| Failure {
            remedy: format!("Nothing was changed, since carried values have to be recorded. {}", failure.remedy),
            ..failure
        })?;
        Ok(Carrying { earlier: &self.earlier, own: Some((record, document, lock)) })
    }
}

/// The oldest first. Version 1 had one file for all runs, with nothing after the stem.
fn list(stem: &Path) -> Vec<Record> {
    let start = stem.file_name().unwrap_or_default().to_string_lossy();
    let files = stem.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let run = |file: std::fs::DirEntry| {
        Some((file.file_name().to_str()?.strip_prefix(&*start)?.strip_suffix(".json")?.to_owned(), file.path()))
    };
    files.filter_map(run).collect::<BTreeSet<_>>().into_iter().map(|(_, path)| Record(path)).collect()
}

fn entry(CarriedValue { address, policy, path, value, .. }: &CarriedValue, plan: &Plan) -> Result<Entry> {
    let no_key = || {
        let cause = format!(
            "{policy} carries a secret over at {path}, and there is no private cache for the key that seals it"
        );
        let remedy =
            "Nothing was changed. Set HOME or DIFFWARDEN_CACHE_DIR to a folder that only this user can write to.";
        Failure::new(cause, remedy).at(address)
    };
    // Where the engine withholds a secret from us, its state keeps it for the retry.
    let has_secret = value.any(&mut |node| matches!(node, Value::Secret(Secret::Known(_))));
    Ok(Entry {
        sealed: has_secret.then(|| document::seal(value).ok_or_else(no_key)).transpose()?,
        resumed: plan.at(address).is_none_or(|id| lacks_old_object(&plan[id])),
        address: address.clone(),
        policy: policy.clone(),
        path: path.clone(),
        value: value.clone(),
    })
}

/// The records during an apply.
pub struct Carrying<'a> {
    earlier: &'a [Record],
    own: Option<(Record, Document, File)>,
}

impl Carrying<'_> {
    /// Keeps this run's values at the addresses that it left `unfinished`, and tells how to finish those. Drops an
    /// earlier run's only where this one has seen that they are `obsolete`.
    pub fn end(self, unfinished: impl Fn(&str) -> bool, obsolete: impl Fn(&str) -> bool) -> Vec<Failure> {
        let mut failures = Vec::new();
        if let Some((record, mut document, _lock)) = self.own {
            document.values.retain(|entry| unfinished(&entry.address));
            failures.extend(how_to_finish(document).into_iter().chain(record.retain(unfinished).err()));
        }
        failures.extend(self.earlier.iter().filter_map(|record| record.retain(|address| !obsolete(address)).err()));
        failures
    }
}

fn how_to_finish(mut document: Document) -> Option<Failure> {
    document.values.iter_mut().for_each(|entry| (entry.sealed, entry.resumed) = (None, false));
    let (first, others) = document.values.split_first()?;
    let others = if others.is_empty() { String::new() } else { format!(", and {} more values", others.len()) };
    let cause =
        format!("its replacement did not finish. It was carrying over {} = {}{others}", first.path, first.value);
    let argument = document.to_text().replace('\'', r"\u0027");
    let remedy = format!(
        "A retry in this folder uses the record that was kept. Anywhere else, set DIFFWARDEN_CARRIED='{argument}'"
    );
    Some(Failure::new(cause, remedy).at(&first.address))
}
