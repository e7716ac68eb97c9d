//! One value in two spellings.

mod containers;
mod documents;
mod identifiers;
mod index;
mod kinds;
mod measures;
mod table;
#[cfg(test)]
mod tests;

use diffwarden_sdk::{Change, Grant, Info, Policy, Result, Value};

use super::conditions::{self, Condition};
use super::{EXISTING, names, texts};
use kinds::Spelling;

pub struct Spellings;

impl Policy for Spellings {
    const INFO: Info = Info::new(
        "spellings",
        "A value that is only spelt differently causes no change: JSON, IAM policies, sets, quantities, ids and more.",
    )
    .types(&[
        "aws_*",
        "awscc_*",
        "azure-native:*",
        "azuread_*",
        "azurerm_*",
        "cloudflare_*",
        "consul_*",
        "databricks_*",
        "dynatrace_*",
        "google_*",
        "kubernetes_*",
        "nomad_*",
        "twilio_*",
    ])
    .actions(EXISTING)
    .grants(&[Grant::Ignore]);

    fn evaluate(change: &Change) -> Result {
        let mut held = String::new();
        for (place, row) in table::rows_for(change) {
            let spelling = row.spelling().ok_or("the table names an unknown kind")?;
            if held != place && hold_if_same(change, &place, spelling, row.when().as_slice()) {
                held = place;
            }
        }
        Ok(())
    }
}

/// A row that the user adds to the table.
pub struct Equivalent;

impl Policy for Equivalent {
    const INFO: Info = Info::new("equivalent", "At these paths, two spellings of one value cause no change.")
        .rule()
        .actions(EXISTING)
        .grants(&[Grant::Ignore])
        .settings(
            r#"{
  "type": "object",
  "additionalProperties": false,
  "required": ["paths", "as"],
  "properties": {
    "paths": {"type": "array", "minItems": 1, "items": {"type": "string", "format": "diffwarden-path"}},
    "as": {"type": "string", "description": "The kind of value, such as `json` or `set of host-name`."},
    "when": {
      "type": "object",
      "additionalProperties": {"type": ["string", "boolean", "number"]},
      "description": "Values that other attributes must have, before and after."
    }
  }
}"#,
        );

    fn validate(settings: &Value) -> Result {
        spelling_of(settings).map(drop)
    }

    fn evaluate(change: &Change) -> Result {
        let settings = change.setting("");
        let (spelling, when) = (spelling_of(&settings)?, conditions::from_setting(settings.get("when")));
        for pattern in texts(settings.get("paths")).filter(|pattern| change.changed(pattern)) {
            for place in change.find(pattern) {
                hold_if_same(change, &place, spelling, &when);
            }
        }
        Ok(())
    }
}

fn spelling_of(settings: &Value) -> Result<Spelling> {
    let name = settings.get("as").as_str().unwrap_or_default();
    Spelling::named(name).ok_or_else(|| {
        let known: Vec<&str> = kinds::KINDS.iter().map(|kind| kind.name).collect();
        format!("`{name}` is not a kind of value; `as` takes {}", known.join(", ")).into()
    })
}

fn hold_if_same(change: &Change, place: &str, spelling: Spelling, when: &[Condition<'_>]) -> bool {
    let [old, new] = conditions::sides(change, place);
    let is_noise = old != new
        && old.is_visible()
        && new.is_visible()
        && spelling.same(change, &old, &new)
        && conditions::all_hold(change, names::parent(place), when);
    if is_noise {
        change.ignore(place, &spelling.reason(&old, &new));
    }
    is_noise
}
