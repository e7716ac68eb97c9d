//! A protobuf message as a list of raw fields, so that an edit keeps every field that we do not know.

use bytes::{BufMut, Bytes};

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

/// The fields of a map's entry.
const KEY: u64 = 1;
const VALUE: u64 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Field {
    number: u64,
    wire_type: u64,
    /// Without the length, for a delimited field.
    content: Bytes,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(Vec<Field>);

impl Message {
    /// None if the bytes are no protobuf message.
    pub fn decode(mut rest: Bytes) -> Option<Self> {
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let tag = take_varint(&mut rest)?;
            let length = match tag & 7 {
                VARINT => varint(&rest)?.1,
                FIXED_64 => 8,
                DELIMITED => take_varint(&mut rest)?.try_into().ok()?,
                FIXED_32 => 4,
                _ => return None,
            };
            let content = (length <= rest.len()).then(|| rest.split_to(length))?;
            fields.push(Field { number: tag >> 3, wire_type: tag & 7, content });
        }
        Some(Self(fields))
    }

    pub fn encode(&self) -> Bytes {
        let mut bytes = Vec::new();
        for field in &self.0 {
            put_varint(&mut bytes, field.number << 3 | field.wire_type);
            if field.wire_type == DELIMITED {
                put_varint(&mut bytes, field.content.len() as u64);
            }
            bytes.put_slice(&field.content);
        }
        bytes.into()
    }

    pub fn all(&self, number: u64) -> impl Iterator<Item = &Bytes> {
        self.0.iter().filter(move |field| field.number == number).map(|field| &field.content)
    }

    pub fn has(&self, number: u64) -> bool {
        self.all(number).next().is_some()
    }

    /// As in protobuf, the last of several wins, and a missing field is empty.
    pub fn bytes(&self, number: u64) -> Bytes {
        self.all(number).last().cloned().unwrap_or_default()
    }

    pub fn text(&self, number: u64) -> String {
        String::from_utf8_lossy(&self.bytes(number)).into_owned()
    }

    pub fn texts(&self, number: u64) -> Vec<String> {
        self.all(number).map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
    }

    pub fn integer(&self, number: u64) -> u64 {
        varint(&self.bytes(number)).map_or(0, |(value, _)| value)
    }

    pub fn message(&self, number: u64) -> Option<Self> {
        Self::decode(self.bytes(number))
    }

    pub fn messages(&self, number: u64) -> impl Iterator<Item = Self> {
        self.all(number).cloned().filter_map(Self::decode)
    }

    /// The keys and values of a map field. A value is None if it is no message.
    pub fn entries(&self, number: u64) -> impl Iterator<Item = (String, Option<Self>)> {
        self.messages(number).map(|entry| (entry.text(KEY), entry.message(VALUE)))
    }

    /// The message under one key of a map field.
    pub fn entry(&self, number: u64, key: &str) -> Option<Self> {
        self.messages(number).find(|entry| entry.bytes(KEY) == key)?.message(VALUE)
    }

    /// Filters a map field by its keys. An entry that cannot be decoded stays.
    pub fn retain_keys(self, number: u64, keep: impl Fn(&[u8]) -> bool) -> Self {
        self.retain(number, |entry| Self::decode(entry.clone()).is_none_or(|entry| keep(&entry.bytes(KEY))))
    }

    pub fn retain(mut self, number: u64, mut keep: impl FnMut(&Bytes) -> bool) -> Self {
        self.0.retain(|field| field.number != number || keep(&field.content));
        self
    }

    pub fn without(self, number: u64) -> Self {
        self.retain(number, |_| false)
    }

    /// Adds to a repeated field.
    pub fn plus(self, number: u64, content: impl Into<Bytes>) -> Self {
        self.push(number, DELIMITED, content.into())
    }

    pub fn plus_all(self, number: u64, contents: impl IntoIterator<Item = impl Into<Bytes>>) -> Self {
        contents.into_iter().fold(self, |message, content| message.plus(number, content))
    }

    pub fn with(self, number: u64, content: impl Into<Bytes>) -> Self {
        self.without(number).plus(number, content)
    }

    /// Copies the fields `from` of another message into the fields `to`. One that it lacks stays absent.
    pub fn with_fields_of<const N: usize>(self, source: &Self, from: [u64; N], to: [u64; N]) -> Self {
        let present = from.into_iter().zip(to).filter(|(from, _)| source.has(*from));
        present.fold(self, |message, (from, to)| message.with(to, source.bytes(from)))
    }

    pub fn with_integer(self, number: u64, value: u64) -> Self {
        let mut content = Vec::new();
        put_varint(&mut content, value);
        self.without(number).push(number, VARINT, content.into())
    }

    pub fn with_double(self, number: u64, value: f64) -> Self {
        self.without(number).push(number, FIXED_64, Bytes::copy_from_slice(&value.to_le_bytes()))
    }

    fn push(mut self, number: u64, wire_type: u64, content: Bytes) -> Self {
        self.0.push(Field { number, wire_type, content });
        self
    }
}

/// The value, and how many bytes it takes.
fn varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some((bytes[..length].iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)), length))
}

fn take_varint(bytes: &mut Bytes) -> Option<u64> {
    let (value, length) = varint(bytes)?;
    bytes::Buf::advance(bytes, length);
    Some(value)
}

fn put_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_edit_keeps_the_fields_that_it_does_not_know() {
        let wire = Bytes::from_static(b"\x08\x96\x01\x12\x02hi\xfd\x07abcd");
        let edited = Message::decode(wire).unwrap().with(2, "hello");
        assert_eq!((edited.integer(1), &edited.encode()[..]), (150, &b"\x08\x96\x01\xfd\x07abcd\x12\x05hello"[..]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_refused_or_survive_a_round_trip(bytes in prop::collection::vec(prop_oneof![0..24u8, any::<u8>()], 0..24)) {
            if let Some(message) = Message::decode(bytes.into()) {
                prop_assert_eq!(Message::decode(message.encode()), Some(message));
            }
        }
    }
}
