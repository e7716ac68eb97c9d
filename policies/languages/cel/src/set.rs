//! The rule `[[set]]`.

use diffwarden_sdk::{Action, Change, Grant, Info, Policy, Result};

use crate::expression::{Expression, Outcome};

pub struct Set;

impl Policy for Set {
    const INFO: Info = Info::new("set", "The object gets this value at this path.")
        .rule()
        .actions(&[Action::NoOp, Action::Create, Action::Update, Action::Replace])
        .grants(&[Grant::Set])
        .settings(
            r#"{
  "type": "object",
  "additionalProperties": false,
  "required": ["path", "value"],
  "properties": {
    "actions": {"type": "array", "default": ["create", "update", "replace"], "description": "The selector's."},
    "path": {"type": "string", "format": "diffwarden-path"},
    "value": {"format": "diffwarden-expression", "description": "A text is an expression. Any other value is itself."},
    "reason": {"type": "string", "format": "diffwarden-template", "default": "the configuration sets it"}
  }
}"#,
        );

    fn evaluate(change: &Change) -> Result {
        let settings = change.setting("");
        let value = match Expression::of_setting(&settings, "value")?.map(|value| value.evaluate(change)).transpose()? {
            None => settings.get("value").clone(),
            Some(Outcome::Value(value)) => value,
            Some(Outcome::CannotTell(_) | Outcome::Inapplicable) => return Ok(()),
        };
        let [path, reason] = ["path", "reason"].map(|key| settings.get(key).as_str().unwrap_or_default());
        change.set(path, value, reason);
        Ok(())
    }
}
