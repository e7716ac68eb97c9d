//! Builds a value from JSON that the scan has passed.

use std::cell::RefCell;

use diffwarden_core::value::{Map, Number, Text, Value};

use super::tokens::Tokens;

const DEEPEST: usize = 128;
pub const TOO_DEEP: &str = "it is nested more than 128 levels deep";

/// The members of the open containers. Sharing two stacks leaves one allocation for each container.
#[derive(Default)]
struct Members {
    items: Vec<Value>,
    entries: Vec<(Text, Value)>,
}

pub fn read(mut tokens: Tokens<'_>) -> Result<Value, String> {
    thread_local!(static MEMBERS: RefCell<Members> = RefCell::default());
    MEMBERS
        .with_borrow_mut(|members| members.value(&mut tokens, DEEPEST).inspect_err(|_| *members = Members::default()))
}

impl Members {
    fn value(&mut self, tokens: &mut Tokens<'_>, depth_left: usize) -> Result<Value, String> {
        Ok(match tokens.peek() {
            b'"' => Value::Text(Text::new(tokens.text()?)),
            b'{' | b'[' if depth_left == 0 => return Err(TOO_DEEP.to_owned()),
            b'{' => self.map(tokens, depth_left - 1)?,
            b'[' => self.list(tokens, depth_left - 1)?,
            _ => match tokens.word() {
                "null" => Value::Null,
                "true" => Value::Bool(true),
                "false" => Value::Bool(false),
                digits => Value::Number(Number::parse(digits).ok_or("a number is out of range")?),
            },
        })
    }

    fn list(&mut self, tokens: &mut Tokens<'_>, depth_left: usize) -> Result<Value, String> {
        let first = self.items.len();
        tokens.at += 1;
        while tokens.has_more() {
            let item = self.value(tokens, depth_left)?;
            self.items.push(item);
        }
        Ok(Value::List(self.items.drain(first..).collect()))
    }

    fn map(&mut self, tokens: &mut Tokens<'_>, depth_left: usize) -> Result<Value, String> {
        let first = self.entries.len();
        tokens.at += 1;
        while tokens.has_more() {
            let entry = (Text::new(tokens.text()?), self.value(tokens, depth_left)?);
            self.entries.push(entry);
        }
        Ok(Value::Map(Map::draining(&mut self.entries, first)))
    }
}
