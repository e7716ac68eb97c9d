//! Values to and from JSON. Unknowns and secrets are written as `{"$unknown": true}` and `{"$secret": ...}`.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Map, Number, Secret, Text, Value};

const UNKNOWN_KEY: &str = "$unknown";
const SECRET_KEY: &str = "$secret";
/// serde_json hands over a number that fits no integer as a map with this one key.
const EXACT_NUMBER_KEY: &str = "$serde_json::private::Number";

impl Value {
    /// Reads one JSON document. A repeated key is an error, since readers disagree on which one counts.
    pub fn from_strict_json(text: &str) -> serde_json::Result<Self> {
        let mut json = serde_json::Deserializer::from_str(text);
        let value = Reader { unique_keys: true }.deserialize(&mut json)?;
        json.end().map(|()| value)
    }

    /// Compact JSON. None when the value holds an unknown or a secret.
    pub fn plain_json(&self) -> Option<String> {
        (!self.holds_hidden()).then(|| self.to_string())
    }

    /// The list or map that a text spells in JSON.
    pub fn embedded_json(&self) -> Option<Self> {
        let text = self.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?;
        Self::from_strict_json(text).ok()
    }

    /// Turns the `$unknown` and `$secret` markers of our own formats into what they stand for.
    pub fn with_markers_read(&self) -> Self {
        match (self.entries().len(), self.get(UNKNOWN_KEY), self.get(SECRET_KEY)) {
            (1, Some(Self::Bool(true)), _) => Self::Unknown,
            (1, _, Some(Self::Null)) => Self::Secret(Secret::Hidden),
            (1, _, Some(inner)) => inner.with_markers_read().into_secret(),
            _ => self.map_children(Self::with_markers_read),
        }
    }

    /// The inverse of [`Value::with_markers_read`]. The result holds secrets in the clear.
    pub fn with_markers_written(&self) -> Self {
        match self {
            Self::Secret(Secret::Known(inner)) => Self::from_iter([(SECRET_KEY, inner.with_markers_written())]),
            _ => self.map_children(Self::with_markers_written),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader { unique_keys: false }.deserialize(deserializer)
    }
}

#[derive(Clone, Copy)]
struct Reader {
    unique_keys: bool,
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_integers {
    ($($method:ident: $integer:ty),*) => {$(
        fn $method<E>(self, number: $integer) -> Result<Value, E> {
            Ok(Value::Number(number.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    visit_integers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        Number::from_f64(number).map(Value::Number).ok_or_else(|| E::custom("the number is not finite"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries: Vec<(Text, Value)> = Vec::new();
        while let Some(key) = access.next_key()? {
            entries.push((key, access.next_value_seed(self)?));
        }
        if let [(key, Value::Text(digits))] = entries.as_slice()
            && key == EXACT_NUMBER_KEY
        {
            return Number::parse(digits).map(Value::Number).ok_or_else(|| de::Error::custom("number out of range"));
        }
        let count = entries.len();
        let map: Map = entries.into_iter().collect();
        if self.unique_keys && map.len() != count {
            return Err(de::Error::custom("a key is repeated"));
        }
        Ok(Value::Map(map))
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => match number.as_i64() {
                Some(integer) => serializer.serialize_i64(integer),
                None => number.as_str().parse::<serde_json::Number>().map_err(S::Error::custom)?.serialize(serializer),
            },
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items.iter()),
            Self::Map(map) => serializer.collect_map(map.iter()),
            Self::Unknown => serializer.collect_map([(UNKNOWN_KEY, true)]),
            Self::Secret(_) => serializer.collect_map([(SECRET_KEY, Self::Null)]),
        }
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::value;
    use crate::value::Value;

    #[test]
    fn numbers_stay_exact() {
        assert_ne!(value("9007199254740992"), value("9007199254740993"));
        assert_eq!(value("[1.0, 1e2]"), value("[1, 100]"));
        let long = "[123456789012345678901234567890.000000000000000000001]";
        assert_eq!(value(long).to_string(), long);
    }

    #[test]
    fn no_formatting_shows_a_secret() {
        let secret = value(r#"{"password": {"$secret": "hunter2"}}"#);
        assert_eq!(format!("{secret} {secret:?}").matches(r#"{"password":{"$secret":null}}"#).count(), 2);
        assert_eq!(secret.with_markers_written().with_markers_read(), secret);
    }

    #[test]
    fn an_unknown_equals_nothing() {
        let unknown = value(r#"[{"$unknown": true}]"#);
        assert!(!unknown.same(&unknown));
    }

    #[test]
    fn a_repeated_key_is_not_strict_json() {
        assert!(Value::from_strict_json(r#"{"a": 1, "a": 2}"#).is_err());
    }
}
