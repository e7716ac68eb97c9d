//! A judge with the real built-in policies, and plans without an engine.

use diffwarden_config::{ConfigFile, Role};
use diffwarden_core::plan::Plan;
use diffwarden_core::value::Value;
use diffwarden_judge::Judge;
use diffwarden_judge::options::RunOptions;
use serde_json::{Value as Json, json};

pub fn judge(config: &str) -> Judge {
    let file = ConfigFile::parse(config.to_owned(), "diffwarden.toml".as_ref(), Role::Repository).unwrap();
    RunOptions { offline: Some(true), ..RunOptions::default() }.judge(&file).unwrap()
}

/// From entries of the changes format.
pub fn plan(changes: Vec<Json>) -> Plan {
    diffwarden_formats::one_plan(json!({"diffwarden_changes": 1, "changes": changes}).to_string().as_bytes()).unwrap()
}

pub fn value(json: &Json) -> Value {
    Value::from_strict_json(&json.to_string()).unwrap().with_markers_read()
}
