//! A row that the user adds to the table of owned values.

use diffwarden_sdk::{Change, Grant, Info, Policy, Result, Value};

use super::row::{Keep, Owner, Row};
use crate::noise::conditions::from_setting;
use crate::noise::{EXISTING, is_unset, texts};

pub struct Owned;

const SETTINGS: &str = r##"{
  "type": "object",
  "additionalProperties": false,
  "required": ["paths", "keep"],
  "properties": {
    "paths": {"type": "array", "minItems": 1, "items": {"type": "string", "format": "diffwarden-path"}},
    "keep": {"enum": ["count", "size", "version", "keys", "entries"]},
    "matching": {"type": "string", "description": "For keys and entries: globs for their names, separated by `|`."},
    "by": {"type": "string", "description": "For entries that are objects: the field that names each."},
    "major_parts": {"type": "integer", "minimum": 1, "maximum": 9, "description": "For a version. By default 2."},
    "only_alone": {"type": "boolean", "description": "For keys: keep them only when nothing else differs."},
    "when": {"$ref": "#/$defs/conditions"},
    "unless": {"$ref": "#/$defs/conditions"},
    "owner": {
      "type": "object",
      "additionalProperties": false,
      "required": ["type", "path", "equals"],
      "properties": {
        "type": {"type": "string"},
        "path": {"type": "string"},
        "equals": {"type": "string"},
        "when": {"$ref": "#/$defs/conditions"},
        "unless": {"$ref": "#/$defs/conditions"}
      }
    },
    "min": {"type": "string"},
    "max": {"type": "string"},
    "reason": {"type": "string", "minLength": 1}
  },
  "$defs": {"conditions": {"type": "object", "additionalProperties": {"type": ["string", "boolean", "number"]}}}
}"##;

/// The settings that only some kinds take.
const ONLY_FOR: [(&str, &[&str]); 6] = [
    ("matching", &["keys", "entries"]),
    ("by", &["entries"]),
    ("major_parts", &["version"]),
    ("only_alone", &["keys"]),
    ("min", &["count", "size"]),
    ("max", &["count", "size"]),
];

impl Policy for Owned {
    const INFO: Info = Info::new("owned", "At these paths, what something else owns keeps its value.")
        .rule()
        .actions(EXISTING)
        .grants(&[Grant::Ignore])
        .settings(SETTINGS);

    fn validate(settings: &Value) -> Result {
        let (has, keep) = (|key| !is_unset(settings.get(key)), settings.get("keep").as_str().unwrap_or_default());
        if let Some((key, kinds)) = ONLY_FOR.iter().find(|(key, kinds)| has(key) && !kinds.contains(&keep)) {
            return Err(format!("`{key}` goes only with keep = \"{}\"", kinds.join("\" or \"")).into());
        }
        if has("min") && !has("max") {
            return Err("`min` needs `max`".into());
        }
        if matches!(keep, "keys" | "entries") && !has("matching") && !has("owner") {
            return Err(format!("it would keep all {keep}; give `matching` or an `owner`").into());
        }
        let owner = settings.get("owner");
        let conditions = from_setting(owner.get("when"));
        let mut templates = conditions.iter().map(|(_, template)| *template).chain(owner.get("equals").as_str());
        match templates.find(|template| template.split('{').skip(1).any(|piece| !piece.contains('}'))) {
            Some(template) => Err(format!("`{template}` lacks a closing brace").into()),
            None => Ok(()),
        }
    }

    fn evaluate(change: &Change) -> Result {
        let settings = change.setting("");
        let (setting, owner) = (|key| settings.get(key).as_str(), settings.get("owner"));
        let globs = setting("matching").unwrap_or("*");
        let keep = match setting("keep") {
            Some("count") => Keep::Count,
            Some("size") => Keep::Size,
            Some("version") => {
                Keep::Version { major_parts: settings.get("major_parts").as_i64().unwrap_or(2).try_into()? }
            }
            Some("keys") => Keep::Keys(globs),
            _ => Keep::Entries { by: setting("by").unwrap_or_default(), globs },
        };
        let [when, unless, owner_when, owner_unless] =
            [settings.get("when"), settings.get("unless"), owner.get("when"), owner.get("unless")].map(from_setting);
        let owner = match ["type", "path", "equals"].map(|key| owner.get(key).as_str()) {
            [Some(type_name), Some(path), Some(equals)] => {
                Some(Owner { type_name, found_by: (path, equals), when: &owner_when, unless: &owner_unless })
            }
            _ => None,
        };
        let unexplained = if owner.is_none() { "the configuration says that something else owns it" } else { "" };
        let row = Row {
            // The host has selected the change already.
            types: &[],
            paths: &[],
            last_names: 0,
            keep,
            when: &when,
            unless: &unless,
            owner,
            min: setting("min"),
            max: setting("max"),
            because: setting("reason").unwrap_or(unexplained),
            is_only_alone: settings.get("only_alone").as_bool() == Some(true),
        };
        texts(settings.get("paths")).for_each(|pattern| super::apply(change, &row, pattern));
        Ok(())
    }
}
