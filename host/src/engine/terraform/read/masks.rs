//! Lays the plan's unknown and sensitive masks over its values.

use diffwarden_core::value::Value;

use crate::input::Slice;

/// One side of a change, still unparsed.
#[derive(Clone, Default)]
pub struct MaskedObject {
    pub value: Option<Slice>,
    pub unknown: Option<Slice>,
    pub sensitive: Option<Slice>,
}

impl MaskedObject {
    pub fn read(&self) -> Result<Value, String> {
        // Most masks mark nothing, and need no parsing.
        let mask = |slice: &Option<Slice>| Slice::value(slice.as_ref().filter(|mask| mask.as_str().contains("true")));
        let value = with_unknowns(Slice::value(self.value.as_ref())?, &mask(&self.unknown)?);
        Ok(match mask(&self.sensitive)? {
            Value::Bool(true) => value.map_children(|attribute| attribute.clone().into_secret()),
            mask => with_secrets(value, &mask),
        })
    }
}

fn marks_any(mask: &Value) -> bool {
    mask.any(&mut |node| *node == Value::Bool(true))
}

fn with_unknowns(value: Value, mask: &Value) -> Value {
    let child = |value: Option<&Value>, mask: Option<&Value>| match mask.filter(|mask| marks_any(mask)) {
        Some(mask) => Some(with_unknowns(value.cloned().unwrap_or_default(), mask)),
        None => value.cloned(),
    };
    match (&value, mask) {
        _ if !marks_any(mask) => value,
        (Value::Map(_) | Value::Null, Value::Map(masks)) => value
            .entries()
            .zip(masks)
            .filter_map(|(key, value, mask)| Some((key.clone(), child(value, mask)?)))
            .collect(),
        (Value::List(_) | Value::Null, Value::List(masks)) => (0..value.items().len().max(masks.len()))
            .filter_map(|at| child(value.items().get(at), masks.get(at)))
            .collect(),
        _ => Value::Unknown,
    }
}

/// A mask that does not fit its value hides all of it.
fn with_secrets(value: Value, mask: &Value) -> Value {
    match (&value, mask) {
        _ if !marks_any(mask) => value,
        (Value::Map(map), Value::Map(_)) => map
            .iter()
            .map(|(key, value)| (key.clone(), with_secrets(value.clone(), mask.get(key).unwrap_or(&Value::Null))))
            .collect(),
        (Value::List(items), Value::List(masks)) if items.len() == masks.len() => {
            items.iter().zip(masks.iter()).map(|(item, mask)| with_secrets(item.clone(), mask)).collect()
        }
        _ => value.into_secret(),
    }
}
