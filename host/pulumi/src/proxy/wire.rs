//! Properties in protobuf's `Struct`. Unknowns and secrets stay as Pulumi spells them.

use bytes::Bytes;
use diffwarden_core::value::{Number, Value};
use diffwarden_grpc::{Message, Reply};
use foldhash::HashSet;

const FIELDS: u64 = 1;
const ITEMS: u64 = 1;
/// Of an entry of `FIELDS`.
const KEY: u64 = 1;
const VALUE: u64 = 2;

const NULL: u64 = 1;
const NUMBER: u64 = 2;
const TEXT: u64 = 3;
const BOOL: u64 = 4;
const STRUCT: u64 = 5;
const LIST: u64 = 6;

const DEEPEST: usize = 512;

/// The properties in a field; an empty map if it is missing.
pub fn properties(message: &Message, field: u64) -> Result<Value, Reply> {
    message.message(field).and_then(|fields| read_struct(&fields, DEEPEST)).ok_or_else(Reply::undecodable)
}

/// Puts properties into a field. Those that are as they were keep their bytes.
pub fn with_properties(message: Message, field: u64, edited: &Value) -> Result<Message, Reply> {
    let former = properties(&message, field)?;
    if former == *edited {
        return Ok(message);
    }
    let changes = || former.entries().zip(edited.entries()).filter(|(_, old, new)| old != new);
    let changed: HashSet<&[u8]> = changes().map(|(key, ..)| key.as_bytes()).collect();
    let kept = message.message(field).unwrap_or_default().retain_keys(FIELDS, |key| !changed.contains(key));
    let fields = kept.plus_all(FIELDS, changes().filter_map(|(key, _, new)| Some(entry(key, new?))));
    Ok(message.with(field, fields.encode()))
}

fn read_struct(fields: &Message, depth_left: usize) -> Option<Value> {
    let property = |entry: Message| Some((entry.text(KEY), read(&entry.message(VALUE)?, depth_left.checked_sub(1)?)?));
    fields.all(FIELDS).map(|entry| property(Message::decode(entry.clone())?)).collect()
}

fn read(value: &Message, depth_left: usize) -> Option<Value> {
    Some(match [NUMBER, TEXT, BOOL, STRUCT, LIST].into_iter().find(|&kind| value.has(kind)) {
        Some(NUMBER) => Number::from_f64(f64::from_le_bytes(value.bytes(NUMBER)[..].try_into().ok()?))
            .map_or(Value::Null, Value::Number),
        Some(TEXT) => value.text(TEXT).as_str().into(),
        Some(BOOL) => Value::Bool(value.integer(BOOL) != 0),
        Some(STRUCT) => read_struct(&value.message(STRUCT)?, depth_left)?,
        Some(_) => value
            .message(LIST)?
            .all(ITEMS)
            .map(|item| read(&Message::decode(item.clone())?, depth_left.checked_sub(1)?))
            .collect::<Option<_>>()?,
        None => Value::Null,
    })
}

fn entry(key: &str, value: &Value) -> Bytes {
    Message::default().with(KEY, key.to_owned()).with(VALUE, write(value)).encode()
}

fn write(value: &Value) -> Bytes {
    let empty = Message::default;
    match value {
        Value::Number(number) => empty().with_double(NUMBER, number.to_f64()),
        Value::Text(text) => empty().with(TEXT, text.to_string()),
        Value::Bool(flag) => empty().with_integer(BOOL, (*flag).into()),
        Value::List(items) => empty().with(LIST, empty().plus_all(ITEMS, items.iter().map(write)).encode()),
        Value::Map(map) => {
            empty().with(STRUCT, empty().plus_all(FIELDS, map.iter().map(|(key, value)| entry(key, value))).encode())
        }
        // A `set` holds no unknown, and one that holds a secret is refused or made from the state before it gets here.
        Value::Null | Value::Unknown | Value::Secret(_) => empty().with_integer(NULL, 0),
    }
    .encode()
}

#[test]
fn properties_survive_the_wire() {
    let value = Value::from_strict_json(r#"{"a": [1.5, 0, "", false, null, {}], "b": {"c": []}}"#).unwrap();
    let message = with_properties(Message::default(), 3, &value).ok().unwrap();
    assert_eq!(properties(&Message::decode(message.encode()).unwrap(), 3).ok(), Some(value));
}
