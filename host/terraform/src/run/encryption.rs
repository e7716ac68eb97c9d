//! Keeps a saved plan as secret as OpenTofu's plan encryption would.
//!
//! The engine encrypts nothing but its own plans. So our file is sealed with a random key, and that key is a variable
//! of an empty plan, which the engine encrypts by the user's settings. Whoever can open the one can open the other.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use diffwarden_formats::LARGEST_INPUT;
use diffwarden_formats::saved_plan::{Encrypted, damaged};
use diffwarden_run::sealing;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use serde_json::Value as Json;

use super::engine::EngineCommands;
use super::key_module::{self, KEY_VARIABLE};
use crate::saved_plan::{self, SavedPlan};

/// Any other plan of the engine's is a zip file.
pub fn is_encrypted(engine_plan: &[u8]) -> bool {
    !engine_plan.starts_with(b"PK")
}

/// The file's bytes. It overwrites the engine's plan file.
pub fn seal(engine: &EngineCommands<'_>, saved: &SavedPlan) -> Result<Vec<u8>> {
    let refuse = |cause: &str| {
        Failure::new(
            format!("cannot encrypt the saved plan: {cause}"),
            "Nothing was saved. Plan and apply in one command.",
        )
    };
    let key = sealing::new_key().ok_or_else(|| refuse("the system gives no random numbers"))?;
    let folder = key_module::write(&engine.arguments.folder, &engine.supervisor.path("key"))?;
    let mut plan = engine.unproxied(&[format!("-chdir={}", folder.display())], "plan");
    plan.args(["-input=false", "-out"])
        .arg(engine.plan_file())
        .args(engine.arguments.only(&["no-color"]))
        .args(engine.variables());
    plan.env(format!("TF_VAR_{KEY_VARIABLE}"), STANDARD.encode(key))
        .env("TF_WORKSPACE", engine.proxy.workspace())
        .env_remove("TF_DATA_DIR");
    if !engine.supervisor.capture(&mut plan)?.0.success() {
        return Err(refuse("the engine cannot use its encryption settings apart from the rest of the code"));
    }
    let key_plan = files::read(&engine.plan_file(), LARGEST_INPUT)?;
    if !is_encrypted(&key_plan) || read_key(engine)? != key {
        return Err(refuse("the engine does not encrypt our key as it does the plan"));
    }
    let sealed = sealing::seal(&key, saved.to_bytes()?).ok_or_else(|| refuse("it is too large"))?;
    let key_plan = STANDARD.encode(key_plan);
    serde_json::to_vec(&Encrypted { diffwarden_encrypted_plan: Encrypted::VERSION, key_plan, sealed }).map_err(damaged)
}

pub fn open(engine: &EngineCommands<'_>, encrypted: &Encrypted) -> Result<SavedPlan> {
    files::write(&engine.plan_file(), &STANDARD.decode(&encrypted.key_plan).map_err(damaged)?)?;
    let bytes = sealing::unseal(&read_key(engine)?, &encrypted.sealed);
    saved_plan::open(&bytes.ok_or_else(|| damaged("it does not fit its key"))?)
}

fn read_key(engine: &EngineCommands<'_>) -> Result<Vec<u8>> {
    let locked = |failure: Failure| Failure {
        remedy: "It is encrypted, and needs the encryption settings and variables that it was made with.".to_owned(),
        ..failure
    };
    let shown: Json = serde_json::from_str(&engine.show_json().map_err(locked)?.json).unwrap_or_default();
    STANDARD.decode(shown["variables"][KEY_VARIABLE]["value"].as_str().unwrap_or_default()).map_err(damaged)
}
