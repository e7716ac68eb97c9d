//! The key that an attribute has in an engine's objects.

use super::spelling::{Shape, camel_case, holds_data, other_spelling, snake_case};
use crate::value::{Map, Secret, Text, Value};

/// How an engine spells attribute names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    Snake,
    Camel,
    #[default]
    AsWritten,
}

impl Naming {
    /// The spelling for an attribute that the object does not have yet.
    pub(super) fn spell(self, name: &str, parent: Option<&str>) -> Text {
        match self {
            _ if holds_data(parent) => name.into(),
            Self::Snake => snake_case(name).into(),
            Self::Camel => camel_case(name).into(),
            Self::AsWritten => name.into(),
        }
    }
}

/// The key under which one of the maps holds the attribute `name`.
pub(crate) fn find_key(name: &str, parent: Option<&str>, maps: [&Map; 2]) -> Option<Text> {
    if maps.iter().any(|map| map.get(name).is_some()) {
        return Some(name.into());
    }
    if !maps.iter().any(|map| may_hold(map, name)) {
        return None;
    }
    let shape = |key: &str| {
        let sides = maps.map(|map| match map.get(key)? {
            Value::Secret(Secret::Known(inner)) => Some(&**inner),
            value => Some(value),
        });
        let has = |test: fn(&Value) -> bool| sides.into_iter().flatten().any(test);
        let may_be_list =
            has(|side| matches!(side, Value::List(_))) || (has(Value::is_hidden) && !has(Value::is_scalar));
        has(|_| true).then_some(if may_be_list { Shape::MayBeList } else { Shape::Other })
    };
    other_spelling(name, parent, shape).map(Text::from)
}

/// Every spelling of a name starts like it, up to its first capital, underscore or plural ending.
fn may_hold(map: &Map, name: &str) -> bool {
    let stem = name.bytes().take(name.len().saturating_sub(3)).take_while(u8::is_ascii_lowercase).count();
    map.has_key_starting(&name[..stem])
}
