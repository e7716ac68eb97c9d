//! Our plan file: the engine's plan with the decisions that it was made under.
//!
//! The engine must not be able to open it. Applied without the proxy, a steered replacement destroys the old
//! object and then fails. A zip is found from its end whatever comes before it, so the engine's file is in base64.

use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use diffwarden_core::plan::Plan;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::proxy::script::Script;
use crate::facts::UsedFact;
use crate::failure::{Failure, Result};
use crate::files;
use crate::input::{self, Document};

pub const VERSION_KEY: &str = "diffwarden_plan";
const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Envelope<'a> {
    #[serde(rename = "diffwarden_plan")]
    version: u32,
    /// Of `contents`, to the byte. It catches damage, not forgery.
    sha256: String,
    #[serde(borrow)]
    contents: &'a RawValue,
}

#[derive(Deserialize, Serialize)]
pub struct SavedPlan {
    /// The engine's own file, in base64.
    engine_plan: String,
    /// The JSON of the plan before any steering.
    as_written: Box<RawValue>,
    pub script: Script,
    pub facts: Vec<UsedFact>,
    /// The decisions and their reasons, as they were shown.
    pub decisions: String,
}

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("the saved plan is damaged: {cause}"), "Plan again.")
}

impl SavedPlan {
    pub fn new(
        engine_plan: &[u8],
        as_written: &[u8],
        script: Script,
        facts: Vec<UsedFact>,
        decisions: String,
    ) -> Result<Self> {
        let as_written = serde_json::from_slice(as_written).map_err(|error| damaged(input::json::cause(&error)))?;
        Ok(Self { engine_plan: STANDARD.encode(engine_plan), as_written, script, facts, decisions })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write(path, &self.to_bytes()?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let contents = serde_json::value::to_raw_value(self).map_err(damaged)?;
        let envelope =
            Envelope { version: VERSION, sha256: files::sha256(contents.get().as_bytes()), contents: &contents };
        serde_json::to_vec(&envelope).map_err(damaged)
    }

    /// None if the file is not one of ours.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = files::read(path, input::LARGEST_INPUT)?;
        let is_ours = bytes.starts_with(format!("{{\"{VERSION_KEY}\":").as_bytes());
        is_ours.then(|| Self::parse(&bytes).map_err(|failure| failure.at(path.display()))).transpose()
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let envelope: Envelope<'_> =
            serde_json::from_slice(bytes).map_err(|error| damaged(input::json::cause(&error)))?;
        if envelope.version != VERSION {
            let cause = format!(
                "it is version {} of the saved plan format, and this diffwarden reads version {VERSION}",
                envelope.version
            );
            return Err(Failure::new(cause, "Upgrade diffwarden."));
        }
        if files::sha256(envelope.contents.get().as_bytes()) != envelope.sha256 {
            return Err(damaged("its checksum does not match"));
        }
        serde_json::from_str(envelope.contents.get()).map_err(|error| damaged(input::json::cause(&error)))
    }

    pub fn engine_plan(&self) -> Result<Vec<u8>> {
        STANDARD.decode(&self.engine_plan).map_err(damaged)
    }

    pub fn as_written(&self) -> Result<Plan> {
        let mut plan = input::one_plan(self.as_written.get().as_bytes())?;
        // The file exists only if steering cured whatever error the first pass had.
        plan.excuse_errors();
        Ok(plan)
    }
}

/// What `check` judges of a saved plan: the plan as written.
pub fn as_written(document: &Document) -> Result<Plan> {
    SavedPlan::parse(document.whole().as_str().as_bytes())?.as_written()
}

#[test]
fn a_saved_plan_of_the_first_format_opens_whole() {
    let file = include_bytes!("../../../../tests/contract/saved-plan-1.json");
    let saved = SavedPlan::parse(file).unwrap();
    assert_eq!(saved.to_bytes().unwrap(), file);
    assert!(
        saved.engine_plan().unwrap().starts_with(b"PK") && saved.as_written().unwrap().at("random_pet.p").is_some()
    );
    assert!(saved.script.objects.iter().any(|object| !object.treatment.new.is_empty()));
}
