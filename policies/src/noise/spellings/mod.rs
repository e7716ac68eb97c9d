//! One value in two spellings.

mod containers;
mod defaults;
mod derived;
mod documents;
mod identifiers;
mod kinds;
mod measures;
mod table;
#[cfg(test)]
mod tests;

use diffwarden_sdk::{Action, Change, Grant, Info, Policy, Result, Value};

use super::{EXISTING, conditions, is_unset, names, texts};
use crate::places::is_all_that_differs;
use kinds::{Hold, Spelling};

pub struct Spellings;

impl Policy for Spellings {
    const INFO: Info = Info::new(
        "spellings",
        "A value that is only spelt differently causes no change: JSON, IAM policies, sets, quantities, ids and more.",
    )
    .actions(EXISTING)
    .grants(&[Grant::Ignore]);

    fn evaluate(change: &Change) -> Result {
        let differences = change.differences("");
        let mut found: Vec<Noise> = Vec::new();
        for (place, row) in table::rows_for(change, &differences) {
            let spelling = row.rule.spelling().ok_or("the table names an unknown kind")?;
            let applies =
                found.last().is_none_or(|last| last.place != place) && change.before(&place) != change.after(&place);
            if let Some(reason) = applies.then(|| spelling.reason(change, &place)).flatten()
                && conditions::all_hold(change, names::parent(&place), row.rule.when)
            {
                found.push(Noise { place, reason, is_only_alone: spelling.kind.hold != Hold::Always });
            }
        }
        hold(change, found);
        let differing: Vec<&str> = differences.iter().map(|difference| difference.path.as_str()).collect();
        if derived::are_outputs_of_unchanged_blocks(change, &differing) && change.action() == Action::Update {
            differing
                .iter()
                .for_each(|path| change.ignore(path, "it is an output, and nothing that the code gives has changed"));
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
    "value": {"description": "For the kinds of default: what unset means."},
    "hash": {"type": "string", "description": "For `local-path`: the path of the file's hash."},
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
        let mut found = Vec::new();
        for pattern in texts(settings.get("paths")).filter(|pattern| change.changed(pattern)) {
            let places = change.find(pattern).into_iter().filter(|place| change.changed(place));
            for place in places.filter(|place| conditions::all_hold(change, names::parent(place), &when)) {
                match spelling.reason(change, &place) {
                    Some(reason) => {
                        found.push(Noise { place, reason, is_only_alone: spelling.kind.hold == Hold::OnlyAlone })
                    }
                    None if pattern.contains('*') => {}
                    None => warn_if_unreadable(change, &place, &spelling),
                }
            }
        }
        hold(change, found);
        Ok(())
    }
}

fn spelling_of(settings: &Value) -> Result<Spelling> {
    let name = settings.get("as").as_str().unwrap_or_default();
    let mut spelling = Spelling::named(name).ok_or_else(|| {
        let known: Vec<&str> = kinds::KINDS.iter().map(|kind| kind.name).collect();
        format!("`{name}` is not a kind of value; `as` takes {}", known.join(", "))
    })?;
    for key in ["value", "hash"] {
        match (spelling.kind.argument == Some(key), settings.get(key)) {
            (true, Value::Absent) => return Err(format!("the kind `{name}` needs `{key}`").into()),
            (true, given) => spelling.argument = given.clone(),
            (false, Value::Absent) => {}
            (false, _) => return Err(format!("the kind `{name}` takes no `{key}`").into()),
        }
    }
    Ok(spelling)
}

fn warn_if_unreadable(change: &Change, place: &str, spelling: &Spelling) {
    let sides = conditions::sides(change, place);
    if sides.iter().any(|side| matches!(side, Value::Secret)) {
        change.warn_at(place, "this rule can never fire here: a secret is equal to nothing");
    } else if sides.iter().all(|side| !is_unset(side) && !spelling.may_read(change, side)) {
        change.warn_at(place, &format!("this rule cannot fire here: neither value reads as `{}`", spelling.kind.name));
    }
}

/// A place whose two values are the same.
struct Noise {
    place: String,
    reason: String,
    /// It is left to an update that happens anyway.
    is_only_alone: bool,
}

fn hold(change: &Change, found: Vec<Noise>) {
    let is_alone = found.iter().any(|noise| noise.is_only_alone)
        && change.action() == Action::Update
        && is_all_that_differs(change, found.iter().map(|noise| noise.place.as_str()));
    let forces_replacement = |place| change.differences(place).iter().any(|difference| difference.forces_replacement);
    for noise in found.iter().filter(|noise| !noise.is_only_alone || is_alone || forces_replacement(&noise.place)) {
        change.ignore(&noise.place, &noise.reason);
    }
}
