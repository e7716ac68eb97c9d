//! The engine's plan with the decisions that it was made under, and its conversion from and to the stored format.

use std::io::Read;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use diffwarden_core::path::Path;
use diffwarden_core::plan::Plan;
use diffwarden_formats::saved_plan::{self as stored, damaged, is_saved_plan};
use diffwarden_formats::{LARGEST_INPUT, json};
use diffwarden_judge::CarriedValue;
use diffwarden_judge::facts::UsedFact;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;

use super::proxy::steering_plan::{Object, ObjectEdits, SteeringPlan, amend};
use diffwarden_run::steering::{ObjectKey, ValueEdit, exact_path};

pub struct SavedPlan {
    pub version: u32,
    /// The engine's own file.
    pub engine_plan: Vec<u8>,
    /// The JSON of the plan before any steering.
    pub as_written: String,
    pub steering_plan: SteeringPlan,
    pub facts: Vec<UsedFact>,
    /// The decisions and their reasons, as they were shown.
    pub decisions: String,
    pub carried: Vec<CarriedValue>,
    pub notes: Vec<stored::Note>,
    pub guards: Vec<stored::Guard>,
    pub drops_notes: bool,
    pub late_rego: Vec<String>,
}

/// A file that `plan -out` wrote.
pub enum SavedFile {
    Plain(Box<SavedPlan>),
    Encrypted(stored::Encrypted),
}

impl SavedFile {
    /// None if the file is not one of ours.
    pub fn read(file: &std::path::Path) -> Result<Option<Self>> {
        let read = match files::read(file, LARGEST_INPUT)? {
            bytes if is_saved_plan(&bytes) => SavedPlan::parse(&bytes).map(Box::new).map(Self::Plain),
            bytes if stored::is_encrypted(&bytes) => stored::Encrypted::parse(&bytes).map(Self::Encrypted),
            _ => return Ok(None),
        };
        read.map(Some).map_err(|failure| failure.at(file.display()))
    }
}

impl SavedPlan {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let stored::Contents {
            version,
            engine_plan,
            as_written,
            steering,
            facts,
            decisions,
            carried,
            notes,
            guards,
            drops_notes,
            late_rego,
        } = stored::Contents::parse(bytes)?;
        let fact = |stored::Fact { address, name, arguments, value, provider }| UsedFact {
            address,
            name,
            arguments,
            value,
            provider,
        };
        let carried_value = |stored::Carried { address, policy, path, value }| {
            Ok(CarriedValue::new(address, policy, read_path(&path)?, value.with_markers_read()))
        };
        Ok(Self {
            version,
            engine_plan: STANDARD.decode(engine_plan).map_err(damaged)?,
            as_written: as_written.get().to_owned(),
            steering_plan: SteeringPlan::new(steering.objects.into_iter().map(read_object).collect::<Result<_>>()?),
            facts: facts.into_iter().map(fact).collect(),
            decisions,
            notes,
            guards,
            drops_notes,
            late_rego,
            carried: carried.into_iter().map(carried_value).collect::<Result<_>>()?,
        })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let fact = |UsedFact { address, name, arguments, value, provider }| stored::Fact {
            address,
            name,
            arguments,
            value,
            provider,
        };
        let carried = |CarriedValue { address, policy, path, value, .. }| stored::Carried {
            address,
            policy,
            path: path.to_string(),
            value: value.with_markers_written(),
        };
        let contents = stored::Contents {
            version: self.version,
            engine_plan: STANDARD.encode(&self.engine_plan),
            as_written: serde_json::from_str(&self.as_written).map_err(|error| damaged(json::cause(&error)))?,
            steering: stored::Steering { objects: self.steering_plan.objects.iter().map(store_object).collect() },
            facts: self.facts.iter().cloned().map(fact).collect(),
            decisions: self.decisions.clone(),
            notes: self.notes.clone(),
            guards: self.guards.clone(),
            drops_notes: self.drops_notes,
            late_rego: self.late_rego.clone(),
            carried: self.carried.iter().cloned().map(carried).collect(),
        };
        contents.to_bytes()
    }

    pub fn as_written(&self) -> Result<Plan> {
        stored::plan_as_written(&self.as_written, &self.notes)
    }

    pub fn is_first_version(&self) -> bool {
        self.version == 1
    }

    /// Makes the engine's plan show what the apply will send.
    pub fn amend(&self, plan: &mut Plan) {
        let amendments = self.steering_plan.objects.iter().map(|object| match &object.object_edits {
            object_edits if self.is_first_version() && object_edits.binds_late => (&object.key, &object_edits.new),
            object_edits if self.is_first_version() && object_edits.sets_at_apply => {
                (&object.key, &object_edits.existing)
            }
            _ => (&object.key, &object.amendments),
        });
        amend(plan, amendments);
    }
}

fn read_path(text: &str) -> Result<Path> {
    text.parse().map(exact_path).map_err(damaged)
}

fn read_edits(edits: Vec<stored::Edit>) -> Result<Vec<ValueEdit>> {
    let read = |edit| match edit {
        stored::Edit::Keep(path) => read_path(&path).map(ValueEdit::Keep),
        stored::Edit::Set(path, value) => Ok(ValueEdit::Set(read_path(&path)?, value.with_markers_read())),
    };
    edits.into_iter().map(read).collect()
}

fn store_edits(edits: &[ValueEdit]) -> Vec<stored::Edit> {
    let store = |edit: &ValueEdit| match edit {
        ValueEdit::Keep(path) => stored::Edit::Keep(path.to_string()),
        ValueEdit::Set(path, value) => stored::Edit::Set(path.to_string(), value.with_markers_written()),
    };
    edits.iter().map(store).collect()
}

fn read_object(object: stored::Object) -> Result<Object> {
    let stored::Edits { existing, new, is_replaced, is_retained, sets_at_apply, binds_late } = object.edits;
    let (existing, new) = (read_edits(existing)?, read_edits(new)?);
    Ok(Object {
        key: ObjectKey { address: object.address, deposed: object.deposed },
        type_name: object.type_name,
        fingerprint: object.fingerprint,
        configuration: object.configuration.with_markers_read(),
        new_configuration: object.new_configuration.with_markers_read(),
        is_destroyed: object.is_destroyed,
        object_edits: ObjectEdits { existing, new, is_replaced, is_retained, sets_at_apply, binds_late },
        amendments: read_edits(object.amendments)?,
    })
}

fn store_object(object: &Object) -> stored::Object {
    let ObjectEdits { ref existing, ref new, is_replaced, is_retained, sets_at_apply, binds_late } =
        object.object_edits;
    let (existing, new) = (store_edits(existing), store_edits(new));
    stored::Object {
        address: object.key.address.clone(),
        deposed: object.key.deposed.clone(),
        type_name: object.type_name.clone(),
        fingerprint: object.fingerprint.clone(),
        configuration: object.configuration.with_markers_written(),
        new_configuration: object.new_configuration.with_markers_written(),
        is_destroyed: object.is_destroyed,
        edits: stored::Edits { existing, new, is_replaced, is_retained, sets_at_apply, binds_late },
        amendments: store_edits(&object.amendments),
    }
}

/// Removes the plan that an earlier run saved, ours or the engine's. Any other file is left.
pub fn remove_earlier(file: &std::path::Path) -> Result<()> {
    let mut start = Vec::new();
    let opened = file.is_file().then(|| std::fs::File::open(file).ok()).flatten();
    opened.and_then(|opened| opened.take(64).read_to_end(&mut start).ok());
    let is_the_engines = start.starts_with(b"PK") || start.starts_with(b"{\"meta\":");
    if is_saved_plan(&start) || stored::is_encrypted(&start) || is_the_engines {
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
        let saved = SavedPlan::parse(file).unwrap();
        assert_eq!(saved.to_bytes().unwrap(), file);
        assert!(saved.engine_plan.starts_with(b"PK") && saved.as_written().unwrap().at("random_pet.p").is_some());
        assert!(saved.steering_plan.objects.iter().any(|object| !object.object_edits.new.is_empty()));
    }
}
