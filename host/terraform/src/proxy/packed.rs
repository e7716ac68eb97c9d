//! Resource objects in the engine's msgpack encoding.

use diffwarden_core::path::Naming;
use diffwarden_core::value::{Number, Value};
use diffwarden_run::steering::{ValueEdit, rewrite};
use rmpv::Value as Packed;

use super::schema::{Attribute, Type};

/// Any extension is an unknown; other codes than 0 add refinements.
const UNKNOWN: i8 = 0;
const DEEPEST: usize = 512;

fn unpack(mut bytes: &[u8]) -> Option<Packed> {
    if bytes.is_empty() {
        return Some(Packed::Nil);
    }
    rmpv::decode::read_value_with_max_depth(&mut bytes, DEEPEST).ok().filter(|_| bytes.is_empty())
}

fn pack(packed: &Packed) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, packed).map(|()| bytes).map_err(|error| error.to_string())
}

pub fn decode(bytes: &[u8], of: &Type) -> Option<Value> {
    value(&unpack(bytes)?, of, false)
}

/// One attribute of an object, whatever the others hold.
pub fn text_attribute(bytes: &[u8], name: &str) -> Option<String> {
    match &unpack(bytes)?[name] {
        Packed::Array(dynamic) if dynamic.first().is_some_and(Packed::is_bin) => dynamic.get(1)?.as_str(),
        plain => plain.as_str(),
    }
    .map(str::to_owned)
}

/// A configuration, to be compared with the same one at apply: write-only values match anything.
pub fn decode_for_matching(bytes: &[u8], of: &Type) -> Option<Value> {
    value(&unpack(bytes)?, of, true)
}

fn value(packed: &Packed, of: &Type, hides_write_only: bool) -> Option<Value> {
    let child = |packed: &Packed, of: &Type| value(packed, of, hides_write_only);
    Some(match (packed, of) {
        (Packed::Nil, _) => Value::Null,
        (Packed::Ext(..), _) => Value::Unknown,
        (Packed::Array(pair), Type::Dynamic) => child(pair.get(1)?, &Type::from_json(pair.first()?.as_slice()?)?)?,
        (Packed::Boolean(flag), _) => Value::Bool(*flag),
        // A number that fits no integer and no float is sent as its digits.
        (Packed::String(digits), Type::Number) => Value::Number(Number::parse(digits.as_str()?)?),
        (Packed::String(text), _) => text.as_str()?.into(),
        (Packed::Integer(integer), _) => Value::Number(Number::parse(&integer.to_string())?),
        (Packed::F32(_) | Packed::F64(_), _) => Value::Number(Number::from_f64(packed.as_f64()?)?),
        (Packed::Array(items), Type::Sequence(element)) => {
            items.iter().map(|item| child(item, element)).collect::<Option<_>>()?
        }
        (Packed::Array(items), Type::Tuple(elements)) if items.len() == elements.len() => {
            items.iter().zip(elements).map(|(item, of)| child(item, of)).collect::<Option<_>>()?
        }
        (Packed::Map(entries), Type::Map(element)) => {
            entries.iter().map(|(key, item)| Some((key.as_str()?, child(item, element)?))).collect::<Option<_>>()?
        }
        (Packed::Map(entries), Type::Object(attributes)) => {
            let field = |(key, item): &(Packed, Packed)| {
                let (name, attribute) = attributes.get_key_value(key.as_str()?)?;
                let is_hidden = attribute.is_write_only && hides_write_only;
                Some((name.as_str(), if is_hidden { Value::Unknown } else { child(item, &attribute.of)? }))
            };
            entries.iter().map(field).collect::<Option<_>>()?
        }
        _ => return None,
    })
}

/// Makes edits in an encoded object. Attributes that they leave alone keep their bytes.
pub fn edit(prior: &[u8], object: &[u8], of: &Type, edits: &[ValueEdit]) -> Result<Vec<u8>, String> {
    let undecodable = || "its values do not fit the provider's schema".to_owned();
    let (prior, object) = unpack(prior).zip(unpack(object)).ok_or_else(undecodable)?;
    let (old, new) = value(&prior, of, false).zip(value(&object, of, false)).ok_or_else(undecodable)?;
    let (Packed::Map(mut entries), Type::Object(attributes)) = (object, of) else { return Err(undecodable()) };
    let edited = rewrite(&old, &new, edits, Naming::Snake).revealed();
    if let Some(unknown) = edited.entries().keys().iter().find(|name| new.get(name).is_none()) {
        return Err(format!("it has no attribute {unknown}"));
    }
    for (key, packed) in &mut entries {
        let (name, attribute) = key.as_str().and_then(|name| attributes.get_key_value(name)).ok_or_else(undecodable)?;
        if edited.get(name) == old.get(name) && edited.get(name) != new.get(name) && prior.is_map() {
            *packed = prior[name.as_str()].clone();
        } else if edited.get(name) != new.get(name) {
            let wanted = edited.get(name).unwrap_or(&Value::Null);
            let encoded = as_before(wanted, &attribute.of, packed).or_else(|| encode_attribute(wanted, attribute));
            *packed = encoded.ok_or_else(|| format!("the value does not fit the type of {name}"))?;
        }
    }
    pack(&Packed::Map(entries))
}

/// A whole configuration. The attributes that it lacks are null.
pub fn configuration(object: &Value, of: &Type) -> Result<Vec<u8>, String> {
    let misfit = || {
        let Type::Object(attributes) = of else { return None };
        let fits = |name: &str, value| {
            attributes.get(name).is_some_and(|attribute| encode_attribute(value, attribute).is_some())
        };
        object.entries().iter().find(|(name, value)| !fits(name, value)).map(|(name, _)| name.to_string())
    };
    let refusal = || format!("the value does not fit the type of {}", misfit().unwrap_or_default());
    pack(&encode(object, of).ok_or_else(refusal)?)
}

/// A dynamic attribute keeps the type that it had, if the new value fits it.
fn as_before(value: &Value, of: &Type, former: &Packed) -> Option<Packed> {
    let notation = former.as_array().filter(|_| *of == Type::Dynamic)?.first()?;
    Some(Packed::Array(vec![notation.clone(), encode(value, &Type::from_json(notation.as_slice()?)?)?]))
}

fn encode_attribute(value: &Value, attribute: &Attribute) -> Option<Packed> {
    match (value, &attribute.of) {
        (Value::Null, Type::Sequence(_)) if attribute.is_block => Some(Packed::Array(Vec::new())),
        (Value::Null, Type::Map(_)) if attribute.is_block => Some(Packed::Map(Vec::new())),
        _ => encode(value, &attribute.of),
    }
}

/// Converts as the engine would: a number into a text, and a lone object into a list of one block.
fn encode(value: &Value, of: &Type) -> Option<Packed> {
    Some(match (value, of) {
        (Value::Null, _) => Packed::Nil,
        (Value::Unknown, _) => Packed::Ext(UNKNOWN, vec![0]),
        (_, Type::Dynamic) => {
            let notation = notation(value).to_string().into_bytes();
            let encoded = encode(value, &Type::from_json(&notation)?)?;
            Packed::Array(vec![Packed::Binary(notation), encoded])
        }
        (Value::Bool(flag), Type::Bool) => (*flag).into(),
        (Value::Number(number), Type::Number) => number.as_i64().map_or_else(|| number.as_str().into(), Packed::from),
        (Value::Text(text), Type::Text) => text.as_str().into(),
        (Value::Number(_) | Value::Bool(_), Type::Text) => value.to_string().into(),
        (Value::List(items), Type::Sequence(element)) => {
            Packed::Array(items.iter().map(|item| encode(item, element)).collect::<Option<_>>()?)
        }
        (Value::Map(_), Type::Sequence(element)) => Packed::Array(vec![encode(value, element)?]),
        (Value::List(items), Type::Tuple(elements)) if items.len() == elements.len() => {
            Packed::Array(items.iter().zip(elements).map(|(item, of)| encode(item, of)).collect::<Option<_>>()?)
        }
        (Value::Map(map), Type::Map(element)) => Packed::Map(
            map.iter().map(|(key, item)| Some((key.as_str().into(), encode(item, element)?))).collect::<Option<_>>()?,
        ),
        (Value::Map(map), Type::Object(attributes))
            if map.iter().all(|(key, _)| attributes.contains_key(key.as_str())) =>
        {
            let field = |(name, attribute): (&String, _)| {
                Some((name.as_str().into(), encode_attribute(map.get(name).unwrap_or(&Value::Null), attribute)?))
            };
            Packed::Map(attributes.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The type that a literal of this value has in a configuration.
fn notation(value: &Value) -> Value {
    match value {
        Value::Bool(_) => "bool".into(),
        Value::Number(_) => "number".into(),
        Value::Text(_) => "string".into(),
        Value::List(_) => Value::from_iter(["tuple".into(), value.map_children(notation)]),
        Value::Map(_) => Value::from_iter(["object".into(), value.map_children(notation)]),
        _ => "dynamic".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TYPE: &[u8] =
        br#"["object", {"big": "number", "count": "string", "manifest": "dynamic", "tags": ["map", "string"]}]"#;

    fn edited(prior: &str, object: &str, rewrite: ValueEdit) -> Result<String, String> {
        let of = Type::from_json(TYPE).unwrap();
        let read = |json| Value::from_strict_json(json).unwrap().with_markers_read();
        let [prior, object] = [prior, object].map(|json| configuration(&read(json), &of).unwrap());
        Ok(decode(&edit(&prior, &object, &of, &[rewrite])?, &of).unwrap().to_string())
    }

    #[test]
    fn an_edit_inside_a_dynamic_value_leaves_the_rest_exact() {
        let object = r#"{"big":123456789012345678901234567890,"count":{"$unknown":true},"manifest":{"a":[1,"x"],"n":1},"tags":null}"#;
        let kept = edited(r#"{"manifest": {"n": 8}}"#, object, ValueEdit::Keep("manifest.n".parse().unwrap()));
        assert_eq!(kept.unwrap(), object.replace(r#""n":1"#, r#""n":8"#));
    }

    #[test]
    fn an_edit_is_never_passed_over_in_a_malformed_object() {
        let (of, set) = (Type::from_json(TYPE).unwrap(), [ValueEdit::Set("big".parse().unwrap(), 9.into())]);
        assert_eq!(edit(b"", b"\x80", &of, &set).unwrap_err(), "it has no attribute big");
        assert!(edit(b"", b"\x81\xa3big\x01", &of, &set).is_ok());
        assert!(edit(b"", b"\x81\xa3big\x01 and more", &of, &set).is_err());
    }

    #[test]
    fn a_set_is_converted_to_the_attributes_type_or_refused() {
        let set = |path: &str, value: Value| edited("null", "{}", ValueEdit::Set(path.parse().unwrap(), value));
        assert!(set("count", 9.into()).unwrap().contains(r#""count":"9""#));
        assert_eq!(set("big", "many".into()).unwrap_err(), "the value does not fit the type of big");
        assert_eq!(set("colour", 9.into()).unwrap_err(), "it has no attribute colour");
    }
}
