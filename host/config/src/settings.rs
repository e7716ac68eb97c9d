//! Checks a policy's settings against its JSON Schema.

use boon::{Compiler, ErrorKind, Schemas, ValidationError};
use diffwarden_core::path::Path;
use diffwarden_core::policy_call::with_defaults;
use diffwarden_core::suggest;
use diffwarden_core::value::Value;
use diffwarden_sandbox::Instance;
use diffwarden_support::failure::{Failure, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use super::rule::Rule;
use super::selector::parse_path;
use super::setup::{Code, MergedPolicy};

/// The `format` of a setting that is an attribute path.
const PATH_FORMAT: &str = "diffwarden-path";

/// A policy's settings with their defaults, and the attribute paths among them. The policy validates complete ones.
pub fn of(setup: &MergedPolicy, schema: &Json, is_complete: bool) -> Result<(Value, Vec<Path>)> {
    let settings: Value = setup.table.settings.clone().try_into().map_err(|error| super::file::explain(&error))?;
    let sibling_keys = if setup.declaration.rule { Rule::own_keys() } else { Vec::new() };
    let paths = check(schema, &serde_json::to_value(&settings).unwrap_or_default(), &sibling_keys)?;
    let reason = super::condition::default_reason(setup).map(|reason| ("reason".into(), reason.as_str().into()));
    let filled = with_defaults(&settings, &Value::deserialize(schema).unwrap_or_default());
    let all: Value = filled.entries().iter().map(|(key, value)| (key.clone(), value.clone())).chain(reason).collect();
    if is_complete {
        validate(setup, &all)?;
    }
    Ok((all, paths))
}

/// Has the policy itself check the settings that it was given.
fn validate(setup: &MergedPolicy, settings: &Value) -> Result<()> {
    let Code::Component(component) = &setup.code else { return Ok(()) };
    if setup.table.settings.is_empty() {
        return Ok(());
    }
    component.prepare()?;
    let validated =
        Instance::new(component).and_then(|mut instance| instance.validate(&setup.declaration.name, settings));
    validated.map_err(|stop| Failure::new(format!("it refuses its settings: {}", stop.message), "Correct them."))
}

/// Returns the attribute paths among the settings. `sibling_keys` may stand beside the settings in the file.
fn check(schema: &Json, settings: &Json, sibling_keys: &[&str]) -> Result<Vec<Path>> {
    let is_empty = settings.as_object().is_some_and(serde_json::Map::is_empty);
    if schema.is_null() && !is_empty {
        return Err(Failure::new("it takes no settings", "Remove them."));
    }
    // Compiling a schema takes longer than judging a small plan.
    if is_empty && schema["required"].as_array().is_none_or(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let mut schemas = Schemas::new();
    let mut compiler = Compiler::new();
    // A schema's `$ref` must not read this machine's files.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    let wrong = |error| Failure::new(format!("its settings schema is wrong: {error}"), "Report this to its author.");
    compiler.add_resource("urn:settings", schema.clone()).map_err(wrong)?;
    let compiled = compiler.compile("urn:settings", &mut schemas).map_err(wrong)?;
    schemas.validate(settings, compiled).map_err(|error| explain(&error, schema, sibling_keys))?;
    let mut paths = Vec::new();
    collect_paths(schema, settings, &mut paths)?;
    Ok(paths)
}

fn explain(error: &ValidationError<'_, '_>, schema: &Json, sibling_keys: &[&str]) -> Failure {
    // A misspelt key also leaves a required one missing, and the suggestion is the better message.
    let is_unknown_key =
        |error: &&ValidationError<'_, '_>| matches!(error.kind, ErrorKind::AdditionalProperties { .. });
    if let Some(cause) = error.causes.iter().find(is_unknown_key).or(error.causes.first()) {
        return explain(cause, schema, sibling_keys);
    }
    let location = error.instance_location.to_string();
    let ErrorKind::AdditionalProperties { got } = &error.kind else {
        let subject = match location.strip_prefix('/') {
            Some(key) => format!("the setting `{key}` is"),
            None => "its settings are".to_owned(),
        };
        let remedy = "Correct it; docs/reference/policies.md lists the built-in policies' settings.";
        return Failure::new(format!("{subject} wrong: {}", error.kind), remedy);
    };
    let pointer = error.schema_url.split_once('#').map_or("", |(_, pointer)| pointer);
    let properties = schema.pointer(pointer).and_then(|schema| schema["properties"].as_object());
    let known = properties.into_iter().flatten().map(|(key, _)| key.as_str());
    let key = got.first().map_or("", |key| key);
    let siblings = sibling_keys.iter().copied().filter(|_| location.is_empty());
    Failure::new(format!("`{key}` is not a known setting"), suggest::remedy(key, known.chain(siblings)))
}

fn collect_paths(schema: &Json, value: &Json, paths: &mut Vec<Path>) -> Result<()> {
    match value {
        Json::String(text) if schema["format"] == PATH_FORMAT => parse_path(text).map(|path| paths.push(path)),
        Json::Array(items) => items.iter().try_for_each(|item| collect_paths(&schema["items"], item, paths)),
        Json::Object(fields) => {
            fields.iter().try_for_each(|(key, field)| collect_paths(&schema["properties"][key], field, paths))
        }
        _ => Ok(()),
    }
}
