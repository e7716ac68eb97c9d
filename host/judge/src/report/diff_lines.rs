//! A change's differences as lines to read, for any format.

use diffwarden_core::diff::{Delta, DeltaKind};
use diffwarden_core::plan::Action;
use diffwarden_core::steer::Subject;
use diffwarden_core::value::Value;
use diffwarden_support::printable::cut;

use super::Row;

pub const LONGEST_VALUE: usize = 200;

pub struct DiffLine {
    /// `+`, `-` or `~`.
    pub sign: char,
    /// How deep inside JSON texts the line is.
    pub depth: usize,
    pub text: String,
    pub forces_replacement: bool,
}

/// What the engine planned, less the attributes that only its provider fills in.
pub fn deltas<'a>(row: &Row<'a>) -> Vec<&'a Delta> {
    if !matches!(row.change().action, Action::Update | Action::Replace) {
        return Vec::new();
    }
    let subject = Subject { plan: &row.judgement.plan, id: row.id, settled: &[] };
    let view = row.as_written();
    // Whether an empty value becomes null makes no difference to an object that is replaced anyway.
    let is_idle = |delta: &Delta| {
        subject.is_providers_own(delta)
            || (row.action() == Action::Replace
                && delta.old.as_ref().is_none_or(Value::is_empty)
                && delta.new == Some(Value::Null)
                && subject.plan.metadata.blurs_empties)
    };
    view.deltas().iter().filter(|delta| !is_idle(delta) || view.replace_paths().contains(&delta.path)).collect()
}

pub fn diff_lines(row: &Row<'_>, delta: &Delta) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    push(delta, 0, row.as_written().forces_replacement(&delta.path), &mut lines);
    lines
}

fn push(delta: &Delta, depth: usize, forces_replacement: bool, lines: &mut Vec<DiffLine>) {
    let path = &delta.path;
    let [old, new] = [&delta.old, &delta.new].map(|side| side.as_ref().map(spell).unwrap_or_default());
    let embedded = (delta.kind == DeltaKind::Changed).then(|| delta.embedded()).flatten();
    let names_its_value = matches!(path.0.last(), Some(diffwarden_core::path::Step::Pick { field: None, .. }));
    let (sign, text) = match (delta.kind, &embedded) {
        (DeltaKind::Added { .. }, _) if names_its_value => ('+', path.to_string()),
        (DeltaKind::Removed, _) if names_its_value => ('-', path.to_string()),
        (DeltaKind::Added { .. }, _) => ('+', format!("{path} = {new}")),
        (DeltaKind::Removed, _) => ('-', format!("{path} = {old}")),
        (DeltaKind::Reordered, _) => ('~', format!("{path} (in another order)")),
        (DeltaKind::Opaque, _) if path.0.is_empty() => ('~', "(the provider names no difference)".to_owned()),
        (DeltaKind::Opaque, _) if matches!(delta.new, Some(Value::Secret(_))) => ('~', format!("{path} = {new}")),
        (DeltaKind::Opaque, _) => {
            ('~', format!("{path} (the provider reports a difference that the plan does not show)"))
        }
        (DeltaKind::Changed, Some(inner)) if inner.is_empty() => {
            ('~', format!("{path} (the same JSON, spelt differently)"))
        }
        (DeltaKind::Changed, Some(_)) => ('~', format!("{path} (JSON)")),
        (DeltaKind::Changed, None) => {
            let [old, new] = from_first_difference([old, new]);
            ('~', format!("{path} = {} -> {}", shorten(old), shorten(new)))
        }
    };
    lines.push(DiffLine { sign, depth, text: if sign == '~' { text } else { shorten(text) }, forces_replacement });
    embedded.iter().flatten().for_each(|inner| push(inner, depth + 1, false, lines));
}

pub fn spell(value: &Value) -> String {
    let json = match value {
        Value::Unknown => return "(known after apply)".to_owned(),
        Value::Secret(_) => return "(sensitive value)".to_owned(),
        _ => value.to_string(),
    };
    if value.is_scalar() {
        json
    } else {
        json.replace(r#"{"$unknown":true}"#, "(known after apply)").replace(r#"{"$secret":null}"#, "(sensitive value)")
    }
}

/// Drops the shared start of two long values, so that shortening them does not cut the difference off.
fn from_first_difference(values: [String; 2]) -> [String; 2] {
    const CONTEXT: usize = 30;
    let shared = values[0].bytes().zip(values[1].bytes()).take_while(|(old, new)| old == new).count();
    if shared < LONGEST_VALUE - CONTEXT {
        return values;
    }
    values.map(|value| format!("…{}", &value[value.floor_char_boundary(shared - CONTEXT)..]))
}

pub fn spell_short(value: &Value) -> String {
    shorten(spell(value))
}

fn shorten(text: String) -> String {
    cut(text, LONGEST_VALUE)
}
