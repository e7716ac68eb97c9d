//! Tells a set from a list without a schema.
//!
//! An engine that sorts its sets moves an element whenever one of its fields changes. When both sides are in
//! that order, the move says nothing.

use std::fmt::Write;

use crate::value::{Secret, Value};

pub(crate) fn are_sorted_sets(old: &[Value], new: &[Value]) -> bool {
    [old, new].iter().all(|list| list.iter().map(sort_key).is_sorted_by(|a, b| a < b))
}

/// Objects sort by their attribute values, written out in the order of the attributes' names.
fn sort_key(value: &Value) -> String {
    let mut key = String::new();
    write_key(value, &mut key);
    key
}

fn write_key(value: &Value, key: &mut String) {
    match value {
        Value::Null => key.push('~'),
        Value::Unknown | Value::Secret(Secret::Hidden) => key.push('?'),
        Value::Bool(flag) => key.push(if *flag { 'T' } else { 'F' }),
        Value::Secret(Secret::Known(inner)) => write_key(inner, key),
        Value::Number(_) | Value::Text(_) => _ = write!(key, "{value}"),
        Value::List(_) | Value::Map(_) => {
            key.push('[');
            for child in value.children() {
                write_key(child, key);
                key.push(';');
            }
            key.push(']');
        }
    }
}
