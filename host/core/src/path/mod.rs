//! One path syntax for every engine. `docs/reference/paths.md` is its manual.

mod hiding;
mod json_text;
mod locate;
pub(crate) mod naming;
mod parse;
mod set;
mod spelling;

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use json_text::JsonText;
pub(crate) use locate::lookup_with;
pub use locate::{Locator, Site, lookup};
pub use naming::Naming;
pub use set::PathSet;
pub use spelling::{holds_data, snake_case};

use crate::value::{Text, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// `.name`: an attribute in any engine's spelling.
    Name(Text),
    /// `["key"]`: exactly this key.
    Key(Text),
    /// `[0]`: this position, in the old list and in the new.
    Index(usize),
    /// `[@0]`: the element that had this position in the old list, wherever it is now.
    Was(usize),
    /// `[+0]`: the added element at this position of the new list.
    Added(usize),
    /// `[field="value"]`, or `[="value"]` in a list of scalars.
    Pick { field: Option<Text>, equals: Value },
    /// `*`: one level.
    Any,
    /// `**`: any depth.
    Deep,
}

/// A place in an object, or a pattern of places. The empty path is the whole object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn key(key: &str) -> Self {
        Self(vec![Step::Key(key.into())])
    }

    /// This path with one more step.
    pub fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Whether one of two located paths is inside the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    /// The top-level attribute that the path goes through.
    pub fn attribute(&self) -> Option<&str> {
        match self.0.first()? {
            Step::Key(key) | Step::Name(key) => Some(key),
            _ => None,
        }
    }
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            let dot = if position > 0 { "." } else { "" };
            match step {
                Step::Name(name) | Step::Key(name) if is_field_name(name) => write!(f, "{dot}{name}")?,
                Step::Name(key) | Step::Key(key) => write!(f, "[{}]", Value::Text(key.clone()))?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Was(index) => write!(f, "[@{index}]")?,
                Step::Added(index) => write!(f, "[+{index}]")?,
                Step::Pick { field, equals } => write!(f, "[{}={equals}]", field.as_deref().unwrap_or(""))?,
                Step::Any => write!(f, "{dot}*")?,
                Step::Deep => write!(f, "{dot}**")?,
            }
        }
        Ok(())
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

pub(crate) fn is_field_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_name_character)
}
