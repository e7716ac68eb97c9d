//! The values of a resource's attributes.

mod json;
mod keys;
mod map;
mod number;
mod secrecy;

use std::sync::{Arc, LazyLock};

use map::Hidden;

pub use map::Map;
pub use number::Number;
pub use secrecy::with_secrecy_of;

pub type Text = compact_str::CompactString;

/// A value. Absence is `None` at the place of use.
///
/// `==` compares structure. Use [`Value::same`] to ask whether two values are provably equal.
/// No formatting of a value shows a secret.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Text),
    List(Arc<[Value]>),
    Map(Map),
    Unknown,
    Secret(Secret),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Secret {
    Known(Arc<Value>),
    /// The engine withheld the value.
    Hidden,
}

static EMPTY_MAP: LazyLock<Map> = LazyLock::new(Map::default);

impl Value {
    /// Marks a value as secret. Nulls and unknowns have nothing to hide.
    pub fn into_secret(self) -> Self {
        match self {
            Self::Null | Self::Unknown | Self::Secret(_) => self,
            _ => Self::Secret(Secret::Known(Arc::new(self))),
        }
    }

    /// Whether nothing tells the two apart. An unknown equals nothing.
    pub fn same(&self, other: &Self) -> bool {
        self == other && !self.holds_unknown()
    }

    /// Whether it has a secret that the engine does not show us.
    pub fn holds_withheld(&self) -> bool {
        self.holds_secret() && self.any(&mut |part| *part == Self::Secret(Secret::Hidden))
    }

    pub fn holds_unknown(&self) -> bool {
        self.hidden().unknown
    }

    pub fn holds_secret(&self) -> bool {
        self.hidden().secret
    }

    /// Whether it holds an unknown or a secret.
    pub fn holds_hidden(&self) -> bool {
        self.hidden() != Hidden::default()
    }

    fn hidden(&self) -> Hidden {
        match self {
            Self::Map(map) => map.hidden,
            Self::List(items) => Hidden::among(items),
            Self::Unknown => Hidden { unknown: true, secret: false },
            Self::Secret(Secret::Known(inner)) => Hidden { secret: true, ..inner.hidden() },
            Self::Secret(Secret::Hidden) => Hidden { unknown: false, secret: true },
            _ => Hidden::default(),
        }
    }

    /// Whether the test holds for this value or one inside it, secrets' contents included.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(items) => items.iter().any(|item| item.any(test)),
                Self::Map(map) => map.values().any(|value| value.any(test)),
                Self::Secret(Secret::Known(inner)) => inner.any(test),
                _ => false,
            }
    }

    /// Calls `visit` with this value and each one inside it, secrets' contents included.
    pub fn visit(&self, mut visit: impl FnMut(&Self)) {
        self.any(&mut |part| {
            visit(part);
            false
        });
    }

    /// A copy with each direct child of a list or map replaced.
    pub fn map_children(&self, mut convert: impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::List(items) => Self::List(items.iter().map(convert).collect()),
            Self::Map(map) => Self::Map(map.converted(|_, value| convert(value))),
            _ => self.clone(),
        }
    }

    /// A map with the keys of [`Value::entries`], and each value replaced.
    pub fn map_entries(&self, convert: impl FnMut(&Text, &Self) -> Self) -> Self {
        Self::Map(self.entries().converted(convert))
    }

    /// A map of [`Value::entries`], with these keys given a value or removed.
    pub fn with<const N: usize>(&self, mut edits: [(&str, Option<Self>); N]) -> Self {
        edits.sort_by_key(|(key, _)| *key);
        Self::Map(self.entries().updated(edits.into_iter().map(|(key, value)| (key.into(), value))))
    }

    /// A copy with every known secret in the clear.
    pub fn revealed(&self) -> Self {
        match self {
            Self::Secret(Secret::Known(inner)) => inner.revealed(),
            _ if !self.holds_secret() => self.clone(),
            _ => self.map_children(Self::revealed),
        }
    }

    /// Null, or a text, list or map with nothing in it.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
            _ => false,
        }
    }

    /// Empty, false or zero: what a provider reads back for an attribute that was never given.
    pub fn is_blank(&self) -> bool {
        self.is_empty() || *self == Self::Bool(false) || *self == Self::from(0)
    }

    /// A text without what a round trip through the state can alter: null against empty, order, and a float's digits.
    pub fn essence(&self) -> String {
        let mut parts: Vec<String> = match self {
            Self::Map(map) => map
                .iter()
                .map(|(key, value)| (key, value.essence()))
                .filter(|(_, part)| !part.is_empty())
                .map(|(key, part)| format!("{key:?}:{part}"))
                .collect(),
            Self::List(items) => items.iter().map(Self::essence).filter(|part| !part.is_empty()).collect(),
            Self::Number(number) if number.as_i64().is_none() => return number.to_f64().to_string(),
            _ if self.is_empty() => Vec::new(),
            _ => return self.to_string(),
        };
        parts.sort_unstable();
        if parts.is_empty() { String::new() } else { format!("({})", parts.join(",")) }
    }

    /// An unknown or a secret.
    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::Unknown | Self::Secret(_))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Bool(_) | Self::Number(_) | Self::Text(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// The entries of a map; none for anything else.
    pub fn entries(&self) -> &Map {
        if let Self::Map(map) = self { map } else { &EMPTY_MAP }
    }

    /// The value under exactly this key of a map.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().get(key)
    }

    /// Like [`Value::get`], with null for what is absent.
    pub fn field(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }

    /// The items of a list, or the values of a map.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.entries().values())
    }
}

/// Whether two possibly absent values are provably equal.
pub fn same(old: Option<&Value>, new: Option<&Value>) -> bool {
    old == new && !new.is_some_and(Value::holds_unknown)
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

impl<K: Into<Text>> FromIterator<(K, Value)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        Self::Map(entries.into_iter().collect())
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}
