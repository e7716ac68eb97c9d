//! Opens a saved plan for an apply: the engine's plan with the decisions that it was made under.

use std::io::Read;

use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Answer, Plan};
use diffwarden_core::value::Value;
use diffwarden_formats::LARGEST_INPUT;
use diffwarden_formats::saved_plan::{self as stored, is_saved_plan};
use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;

use super::proxy::steering_plan::{Object, ObjectEdits, SteeringPlan};

pub type SavedPlan = stored::Contents<SteeringPlan>;

/// A file that `plan -out` wrote.
pub enum SavedFile {
    Plain(Box<SavedPlan>),
    Encrypted(stored::Encrypted),
}

impl SavedFile {
    /// None if the file is not one of ours.
    pub fn read(file: &std::path::Path) -> Result<Option<Self>> {
        let read = match files::read(file, LARGEST_INPUT)? {
            bytes if is_saved_plan(&bytes) => open(&bytes).map(Box::new).map(Self::Plain),
            bytes if stored::is_encrypted(&bytes) => stored::Encrypted::parse(&bytes).map(Self::Encrypted),
            _ => return Ok(None),
        };
        read.map(Some).at(file.display())
    }
}

pub fn open(bytes: &[u8]) -> Result<SavedPlan> {
    let mut saved = SavedPlan::parse(bytes)?;
    if saved.version == 1 {
        let as_written = saved.as_written()?;
        saved.steering_plan.objects.iter_mut().for_each(|object| migrate_from_version_1(object, &as_written));
    }
    Ok(SavedPlan { version: stored::VERSION, steering_plan: SteeringPlan::new(saved.steering_plan.objects), ..saved })
}

/// Version 1 has no amendments, and keys and recognises some objects in other ways.
fn migrate_from_version_1(object: &mut Object, as_written: &Plan) {
    let ObjectEdits { existing, new, binds_late, sets_at_apply, .. } = &object.edits;
    object.amendments = binds_late.then_some(new).or(sets_at_apply.then_some(existing)).cloned().unwrap_or_default();
    let Some(id) = as_written.at(&object.key.address) else { return };
    // A deposed object has a key of its own even where a create stands beside it.
    object.key.deposed.take_if(|deposed| as_written[id].metadata.replaces_deposed.as_ref() == Some(deposed));
    // A replacement's configuration has the old values under `ignore_changes`, and its call will have the code's. So
    // it is recognised only by the values that the plan shows to be the code's.
    if object.edits.is_replaced && object.new_configuration != Value::Null {
        let after = as_written[id].body().after.revealed();
        let is_the_codes = |name: &str, value: &Value| {
            as_written[id].action == Action::Replace
                && value.is_scalar()
                && after.get(name) == Some(value)
                && as_written.configured(id, &Path::key(name)) == Answer::Yes
        };
        let certain =
            |name: &str, value: &Value| if is_the_codes(name, value) { value.clone() } else { Value::Unknown };
        let attributes = object.new_configuration.entries().iter();
        object.new_configuration = attributes.map(|(name, value)| (name.clone(), certain(name, value))).collect();
    }
}

fn start_of(file: &std::path::Path) -> Vec<u8> {
    let mut start = Vec::new();
    if file.is_file() {
        std::fs::File::open(file).and_then(|opened| opened.take(64).read_to_end(&mut start)).ok();
    }
    start
}

pub fn is_ours(file: &std::path::Path) -> bool {
    let start = start_of(file);
    is_saved_plan(&start) || stored::is_encrypted(&start)
}

/// Removes the plan that an earlier run saved, ours or the engine's. Any other file is left.
pub fn remove_earlier(file: &std::path::Path) -> Result<()> {
    let start = start_of(file);
    if is_ours(file) || start.starts_with(b"PK") || start.starts_with(b"{\"meta\":") {
        let stays =
            |error| Failure::new(format!("cannot remove the earlier plan: {error}"), "Delete it, and do not apply it.");
        std::fs::remove_file(file).map_err(|error| stays(error).at(file.display()))?;
    }
    Ok(())
}

#[test]
fn a_saved_plan_of_each_version_opens_whole() {
    let files: [&[u8]; 2] = [
        include_bytes!("../../../tests/contract/saved-plan-1.json"),
        include_bytes!("../../../tests/contract/saved-plan-2.json"),
    ];
    for file in files {
        let saved = open(file).unwrap();
        assert_eq!(SavedPlan::parse(file).unwrap().to_bytes().unwrap(), file);
        assert_eq!(saved.to_bytes().unwrap() == file, file == files[1]);
        assert!(saved.engine_plan.starts_with(b"PK") && saved.as_written().unwrap().at("random_pet.p").is_some());
        assert!(saved.steering_plan.objects.iter().any(|object| !object.edits.new.is_empty()));
    }
}
