//! One attribute, spelt by different engines: `ebs_block_device` and `ebsBlockDevices`.

use crate::value::{Map, Text};

/// How an engine spells attribute names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    Snake,
    Camel,
    #[default]
    AsWritten,
}

/// Attributes whose keys are the user's data, and so match exactly. Plans carry no schema that would say so.
const DATA_MAPS: &[&str] = &[
    "annotations",
    "app_settings",
    "binary_data",
    "data",
    "env",
    "environment_variables",
    "keepers",
    "labels",
    "match_labels",
    "node_labels",
    "node_selector",
    "parameters",
    "resource_labels",
    "string_data",
    "tags",
    "tags_all",
    "triggers",
    "user_labels",
    "variables",
];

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
    let held = |key: &str| maps.iter().any(|map| map.get(key).is_some());
    if held(name) {
        return Some(name.into());
    }
    if !maps.iter().any(|map| may_hold(map, name)) || holds_data(parent) {
        return None;
    }
    let spellings = [camel_case(name), snake_case(name)];
    if let Some(key) = spellings.iter().find(|key| held(key)) {
        return Some(key.into());
    }
    // Only lists are pluralised, so `version` never finds a scalar named `versions`.
    let is_list = |key: &str| maps.iter().any(|map| matches!(map.get(key), Some(crate::value::Value::List(_))));
    spellings.iter().flat_map(|spelling| other_numbers(spelling)).find(|key| is_list(key)).map(Text::from)
}

/// Every spelling of a name starts like it, up to its first capital, underscore or plural ending.
fn may_hold(map: &Map, name: &str) -> bool {
    let stem = name.bytes().take(name.len().saturating_sub(3)).take_while(u8::is_ascii_lowercase).count();
    map.has_key_starting(&name[..stem])
}

fn holds_data(attribute: Option<&str>) -> bool {
    attribute.is_some_and(|name| DATA_MAPS.binary_search(&snake_case(name).as_str()).is_ok())
}

/// The plurals and singulars that a name may have.
fn other_numbers(name: &str) -> impl Iterator<Item = String> {
    [("", "s"), ("", "es"), ("y", "ies"), ("s", ""), ("es", ""), ("ies", "y")]
        .into_iter()
        .filter_map(move |(from, to)| Some(format!("{}{to}", name.strip_suffix(from)?)))
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut word in words.map(str::chars) {
        camel.extend(word.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(word);
    }
    camel
}

pub fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for character in name.chars() {
        if character.is_ascii_uppercase() && after_lower {
            snake.push('_');
        }
        after_lower = character.is_ascii_lowercase() || character.is_ascii_digit();
        snake.push(character.to_ascii_lowercase());
    }
    snake
}

#[test]
fn data_maps_are_sorted_for_the_search() {
    assert!(DATA_MAPS.is_sorted());
}
