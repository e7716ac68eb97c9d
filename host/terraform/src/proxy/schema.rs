//! The types of a provider's resources and data sources, as far as reading and editing their values needs them.

use std::collections::BTreeMap;

use diffwarden_core::path::Step;
use diffwarden_core::value::{Text, Value};
use diffwarden_grpc::Message;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    Text,
    Number,
    Bool,
    /// A list or a set.
    Sequence(Box<Type>),
    Map(Box<Type>),
    Object(BTreeMap<String, Attribute>),
    Tuple(Vec<Type>),
    /// The value carries its own type.
    #[default]
    Dynamic,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attribute {
    pub of: Type,
    /// A list or map of blocks is empty where an attribute would be null.
    pub is_block: bool,
    /// Its value is never stored, and may differ between plan and apply.
    pub is_write_only: bool,
    pub is_required: bool,
    /// A configuration cannot set it.
    pub is_result: bool,
    pub is_sensitive: bool,
    /// Of a value, and not of blocks.
    is_set: bool,
}

impl Attribute {
    fn from_notation(notation: &Value) -> Option<Self> {
        let is_set = notation.items().first().and_then(Value::as_str) == Some("set");
        Some(Self { of: Type::from_notation(notation)?, is_set, ..Self::default() })
    }
}

impl Type {
    /// Reads the JSON notation: `"string"`, `["list", "number"]` and so on.
    pub fn from_json(json: &[u8]) -> Option<Self> {
        Self::from_notation(&serde_json::from_slice(json).ok()?)
    }

    fn from_notation(notation: &Value) -> Option<Self> {
        let argument = notation.items().get(1);
        Some(match notation.items().first().unwrap_or(notation).as_str()? {
            "string" => Self::Text,
            "number" => Self::Number,
            "bool" => Self::Bool,
            "dynamic" => Self::Dynamic,
            "list" | "set" => Self::Sequence(Box::new(Self::from_notation(argument?)?)),
            "map" => Self::Map(Box::new(Self::from_notation(argument?)?)),
            "tuple" => Self::Tuple(argument?.items().iter().map(Self::from_notation).collect::<Option<_>>()?),
            "object" => {
                let attribute = |(name, of): (&Text, _)| Some((name.to_string(), Attribute::from_notation(of)?));
                Self::Object(argument?.entries().iter().map(attribute).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The type of a `Schema` message. `protocol` is 5 or 6.
    pub fn of_schema(schema: &Message, protocol: u8) -> Option<Self> {
        const BLOCK: u64 = 2;
        block(&schema.message(BLOCK)?, protocol, DEEPEST)
    }

    /// Whether a located path leads to an attribute whose value is a set.
    pub fn has_set_at(&self, steps: &[Step]) -> bool {
        match (self, steps) {
            (Self::Object(attributes), [Step::Key(name), rest @ ..]) => attributes
                .get(name.as_str())
                .is_some_and(|one| if rest.is_empty() { one.is_set } else { one.of.has_set_at(rest) }),
            (Self::Sequence(element) | Self::Map(element), [_, rest @ ..]) => element.has_set_at(rest),
            _ => false,
        }
    }

    fn holds_sensitive(&self) -> bool {
        match self {
            Self::Sequence(element) | Self::Map(element) => element.holds_sensitive(),
            Self::Object(attributes) => attributes.values().any(|one| one.is_sensitive || one.of.holds_sensitive()),
            _ => false,
        }
    }

    fn holds_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::Sequence(element) | Self::Map(element) => element.holds_dynamic(),
            Self::Object(attributes) => attributes.values().any(|attribute| attribute.of.holds_dynamic()),
            Self::Tuple(elements) => elements.iter().any(Self::holds_dynamic),
            _ => false,
        }
    }
}

const DEEPEST: usize = 128;
const NAME: u64 = 1;
const NESTING: u64 = 3;

fn block(block_message: &Message, protocol: u8, depth_left: usize) -> Option<Type> {
    const ATTRIBUTES: u64 = 2;
    const BLOCK_TYPES: u64 = 3;
    const NESTED_BLOCK: u64 = 2;
    let nested = block_message.messages(BLOCK_TYPES).map(|nested| {
        let of =
            nest(block(&nested.message(NESTED_BLOCK)?, protocol, depth_left.checked_sub(1)?)?, nested.integer(NESTING));
        // Blocks whose types may differ from one another travel as one dynamic value.
        let is_dynamic = matches!(of, Type::Sequence(_) | Type::Map(_)) && of.holds_dynamic();
        let is_sensitive = is_dynamic && of.holds_sensitive();
        let of = if is_dynamic { Type::Dynamic } else { of };
        Some((nested.text(NAME), Attribute { of, is_block: true, is_sensitive, ..Attribute::default() }))
    });
    let attributes = block_message.messages(ATTRIBUTES).map(|message| attribute(&message, protocol, depth_left));
    attributes.chain(nested).collect::<Option<_>>().map(Type::Object)
}

fn attribute(message: &Message, protocol: u8, depth_left: usize) -> Option<(String, Attribute)> {
    const TYPE: u64 = 2;
    const REQUIRED: u64 = 4;
    const OPTIONAL: u64 = 5;
    const SENSITIVE: u64 = 7;
    const NESTED_TYPE: u64 = 10;
    const NESTED_ATTRIBUTES: u64 = 1;
    let write_only = if protocol == 5 { 10 } else { 11 };
    let typed = if protocol != 5 && message.has(NESTED_TYPE) {
        let object = message.message(NESTED_TYPE)?;
        let attributes = object
            .messages(NESTED_ATTRIBUTES)
            .map(|nested| attribute(&nested, protocol, depth_left.checked_sub(1)?))
            .collect::<Option<_>>()?;
        Attribute { of: nest(Type::Object(attributes), object.integer(NESTING)), ..Attribute::default() }
    } else {
        Attribute::from_notation(&serde_json::from_slice(&message.bytes(TYPE)).ok()?)?
    };
    let [is_write_only, is_required, is_optional, is_sensitive] =
        [write_only, REQUIRED, OPTIONAL, SENSITIVE].map(|flag| message.integer(flag) != 0);
    let is_result = !is_required && !is_optional;
    Some((message.text(NAME), Attribute { is_write_only, is_required, is_result, is_sensitive, ..typed }))
}

fn nest(object: Type, mode: u64) -> Type {
    const LIST: u64 = 2;
    const SET: u64 = 3;
    const MAP: u64 = 4;
    match mode {
        LIST | SET => Type::Sequence(Box::new(object)),
        MAP => Type::Map(Box::new(object)),
        _ => object,
    }
}
