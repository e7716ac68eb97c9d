//! Lays the plan's unknown and sensitive masks over its values.

use diffwarden_core::value::{Secret, Text, Value};

use crate::json::{Source, Span};

/// One side of a change, still unparsed.
#[derive(Clone, Copy)]
pub struct MaskedObject {
    pub value: Option<Span>,
    pub unknown: Option<Span>,
    pub sensitive: Option<Span>,
}

impl MaskedObject {
    pub fn read(&self, source: &Source) -> Result<Value, String> {
        self.masking(source.value(self.value)?, source)
    }

    /// Lays the masks over the value, which is already parsed.
    pub fn masking(&self, value: Value, source: &Source) -> Result<Value, String> {
        let value = with_unknowns(value, &read_mask(source, self.unknown)?);
        Ok(with_secret_attributes(value, &read_mask(source, self.sensitive)?))
    }

    /// The sensitive mask, with a secret for each of its marks.
    pub fn secret_places(&self, source: &Source) -> Result<Value, String> {
        fn marked(mask: &Value) -> Value {
            if *mask == Value::Bool(true) { Value::Secret(Secret::Hidden) } else { mask.map_children(marked) }
        }
        Ok(marked(&read_mask(source, self.sensitive)?))
    }

    /// An unknown has no type, but the sensitive mask has an empty list in the place of an unknown one.
    pub fn unknown_lists(&self, object: &Value, source: &Source) -> Result<Vec<Text>, String> {
        let mask = source.value(self.sensitive.filter(|&mask| source.at(mask).as_str().contains("[]")))?;
        let lists = mask.entries().iter().filter(|(_, mark)| matches!(mark, Value::List(_)));
        Ok(lists.filter(|(name, _)| object.get(name) == Some(&Value::Unknown)).map(|(name, _)| name.clone()).collect())
    }

    pub fn text<'a>(&self, source: &'a Source) -> Option<&'a str> {
        self.value.map(|value| source.at(value).as_str())
    }
}

/// Most masks mark nothing, and need no parsing.
fn read_mask(source: &Source, mask: Option<Span>) -> Result<Value, String> {
    source.value(mask.filter(|&mask| source.at(mask).as_str().contains("true")))
}

pub fn marks_any(mask: &Value) -> bool {
    mask.any(&mut |node| matches!(node, Value::Bool(true)))
}

fn with_unknowns(value: Value, mask: &Value) -> Value {
    let item = |value: Option<&Value>, mask: Option<&Value>| match mask.filter(|mask| marks_any(mask)) {
        Some(mask) => Some(with_unknowns(value.cloned().unwrap_or_default(), mask)),
        None => value.cloned(),
    };
    match (&value, mask) {
        _ if !marks_any(mask) => value,
        (Value::Map(_) | Value::Null, Value::Map(masks)) => {
            let marked = masks.iter().filter(|(_, mask)| marks_any(mask));
            let updates = marked.map(|(key, mask)| (key.clone(), Some(with_unknowns(value.field(key).clone(), mask))));
            Value::Map(value.entries().updated(updates))
        }
        (Value::List(_) | Value::Null, Value::List(masks)) => (0..value.items().len().max(masks.len()))
            .filter_map(|at| item(value.items().get(at), masks.get(at)))
            .collect(),
        _ => Value::Unknown,
    }
}

/// An object that is marked as a whole stays an object.
pub fn with_secret_attributes(object: Value, mask: &Value) -> Value {
    match mask {
        Value::Bool(true) => object.map_children(|attribute| attribute.clone().into_secret()),
        _ => with_secrets(object, mask),
    }
}

/// A mask that does not fit its value hides all of it.
pub fn with_secrets(value: Value, mask: &Value) -> Value {
    match (&value, mask) {
        _ if !marks_any(mask) => value,
        (Value::Map(_), Value::Map(_)) => value.map_entries(|key, value| with_secrets(value.clone(), mask.field(key))),
        (Value::List(items), Value::List(masks)) if items.len() == masks.len() => {
            items.iter().zip(masks.iter()).map(|(item, mask)| with_secrets(item.clone(), mask)).collect()
        }
        _ => value.into_secret(),
    }
}
