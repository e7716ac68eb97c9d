//! Builds a value from JSON that the scan has passed.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::BuildHasher;

use diffwarden_core::value::{Map, Number, Text, Value};

use super::tokens::Tokens;

const DEEPEST: usize = 128;
pub const TOO_DEEP: &str = "it is nested more than 128 levels deep";
const MOST_PATTERNS: usize = 4096;

/// What one thread keeps from one value to the next.
struct ThreadBuffers {
    /// The values of the open containers. One stack for them all leaves one allocation for each.
    values: Vec<Value>,
    /// Recent maps, by a hash of some of their keys, for the next with the same keys to share them.
    patterns: Vec<Option<Map>>,
    empty_list: Value,
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    keys: Vec<Cow<'a, str>>,
    buffers: &'a mut ThreadBuffers,
}

pub fn read(tokens: Tokens<'_>) -> Result<Value, String> {
    thread_local!(static BUFFERS: RefCell<ThreadBuffers> = {
        let empty_list = Value::List([].into());
        RefCell::new(ThreadBuffers { values: Vec::new(), patterns: vec![None; MOST_PATTERNS], empty_list })
    });
    BUFFERS.with_borrow_mut(|buffers| {
        buffers.values.clear();
        Reader { tokens, keys: Vec::with_capacity(128), buffers }.push_value(DEEPEST)?;
        Ok(buffers.values.pop().unwrap_or_default())
    })
}

impl Reader<'_> {
    fn push_value(&mut self, depth_left: usize) -> Result<(), String> {
        let value = match self.tokens.peek() {
            b'"' => Value::Text(Text::new(self.tokens.text()?)),
            b'{' | b'[' if depth_left == 0 => return Err(TOO_DEEP.to_owned()),
            b'{' => self.map(depth_left - 1)?,
            b'[' => self.list(depth_left - 1)?,
            _ => match self.tokens.word() {
                "null" => Value::Null,
                "true" => Value::Bool(true),
                "false" => Value::Bool(false),
                digits => Value::Number(Number::parse(digits).ok_or("a number is out of range")?),
            },
        };
        self.buffers.values.push(value);
        Ok(())
    }

    fn list(&mut self, depth_left: usize) -> Result<Value, String> {
        let first = self.buffers.values.len();
        self.tokens.at += 1;
        while self.tokens.has_more() {
            self.push_value(depth_left)?;
        }
        let ThreadBuffers { values, empty_list, .. } = self.buffers;
        Ok(if values.len() == first { empty_list.clone() } else { Value::List(values.drain(first..).collect()) })
    }

    fn map(&mut self, depth_left: usize) -> Result<Value, String> {
        let (first_key, first_value) = (self.keys.len(), self.buffers.values.len());
        self.tokens.at += 1;
        while self.tokens.has_more() {
            self.keys.push(self.tokens.text()?);
            self.push_value(depth_left)?;
        }
        let (keys, values) = (&self.keys[first_key..], self.buffers.values.drain(first_value..));
        let hash = foldhash::fast::FixedState::default().hash_one((keys.len(), keys.first(), keys.last()));
        let map = match &mut self.buffers.patterns[hash as usize % MOST_PATTERNS] {
            Some(pattern) if pattern.is_empty() && keys.is_empty() => pattern.clone(),
            Some(pattern) if pattern.keys().iter().eq(keys) => pattern.with_values(values).unwrap_or_default(),
            pattern => pattern.insert(keys.iter().map(Text::new).zip(values).collect()).clone(),
        };
        self.keys.truncate(first_key);
        Ok(Value::Map(map))
    }
}
