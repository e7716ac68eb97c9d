//! One JSON object of an input, split into its top-level fields and otherwise unparsed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use diffwarden_core::value::Value;
use serde::Deserialize;
use serde_json::value::RawValue;

/// A piece of the input's text that holds one JSON value.
#[derive(Clone)]
pub struct Slice {
    text: Arc<String>,
    range: Range<usize>,
}

impl Slice {
    pub fn whole(text: String) -> Self {
        Self { range: 0..text.len(), text: Arc::new(text) }
    }

    pub fn as_str(&self) -> &str {
        &self.text[self.range.clone()]
    }

    /// A value that was borrowed from this slice, to be parsed later.
    pub fn part(&self, raw: &RawValue) -> Self {
        within(&self.text, raw.get())
    }

    /// From the start of this slice to the end of a later one.
    pub fn through(&self, last: &Self) -> Self {
        Self { text: self.text.clone(), range: self.range.start..last.range.end }
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, String> {
        serde_json::from_str(self.as_str()).map_err(|error| cause(&error))
    }

    /// A missing value is null.
    pub fn value(slice: Option<&Self>) -> Result<Value, String> {
        slice.map_or(Ok(Value::Null), Self::parse)
    }
}

fn within(text: &Arc<String>, part: &str) -> Slice {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    Slice { text: text.clone(), range: start..start + part.len() }
}

/// What is wrong, without the position, and without the offending text, which may be a secret.
pub fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    match (message.find('"'), message.rfind('"')) {
        _ if message == "recursion limit exceeded" => "it is nested more than 128 levels deep".to_owned(),
        (Some(first), Some(last)) => format!("{}{}", message[..first].trim_end(), &message[last + 1..]),
        _ => message.to_owned(),
    }
}

pub struct Document {
    pub whole: Slice,
    fields: BTreeMap<String, Slice>,
}

impl Document {
    /// Reads the object that starts at `start`.
    pub fn read(text: &Arc<String>, start: usize) -> serde_json::Result<Self> {
        let mut objects = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Fields<'_>>();
        let fields = objects.next().transpose()?.unwrap_or_default().0;
        let whole = Slice { text: text.clone(), range: start..start + objects.byte_offset() };
        Ok(Self { whole, fields: fields.into_iter().map(|(key, raw)| (key, within(text, raw.get()))).collect() })
    }

    pub fn end(&self) -> usize {
        self.whole.range.end
    }

    /// A field that is there and not null.
    pub fn get(&self, key: &str) -> Option<&Slice> {
        self.fields.get(key).filter(|slice| slice.as_str() != "null")
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.fields.contains_key(*key))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// A field, or its type's default if it is missing.
    pub fn field<'a, T: Deserialize<'a> + Default>(&'a self, key: &str) -> Result<T, String> {
        self.get(key).map_or_else(
            || Ok(T::default()),
            |slice| slice.parse().map_err(|cause| format!("`{key}` is malformed: {cause}")),
        )
    }
}

#[derive(Default)]
struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> serde::de::Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut access: A) -> Result<Self, A::Error> {
        while let Some((key, raw)) = access.next_entry::<String, _>()? {
            // A second list of changes would hide the first.
            if self.0.insert(key.clone(), raw).is_some() {
                return Err(serde::de::Error::custom(format!("the key `{key}` is there twice")));
            }
        }
        Ok(self)
    }
}
