//! One attribute, spelt by different engines: `ebs_block_device` and `ebsBlockDevices`.
//!
//! The CEL component compiles this file too, so it uses nothing else of the core.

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

pub enum Shape {
    /// A list, or an unknown or a secret that may be one.
    MayBeList,
    Other,
}

/// The key of the attribute `name` in a map that lacks that very key. `shape` says what the map has under a key, and
/// `parent` is the attribute that holds the map.
pub fn other_spelling(name: &str, parent: Option<&str>, shape: impl Fn(&str) -> Option<Shape>) -> Option<String> {
    if holds_data(parent) {
        return None;
    }
    let spellings = [camel_case(name), snake_case(name)];
    // Only lists are pluralised, so `version` never finds a scalar named `versions`.
    let is_list = |key: &String| matches!(shape(key), Some(Shape::MayBeList));
    let as_list = || spellings.iter().flat_map(|spelling| other_numbers(spelling)).find(is_list);
    spellings.iter().find(|key| shape(key).is_some()).cloned().or_else(as_list)
}

pub fn holds_data(attribute: Option<&str>) -> bool {
    attribute.is_some_and(|name| DATA_MAPS.binary_search(&snake_case(name).as_str()).is_ok())
}

/// The plurals and singulars that a name may have.
fn other_numbers(name: &str) -> impl Iterator<Item = String> {
    [("", "s"), ("", "es"), ("y", "ies"), ("s", ""), ("es", ""), ("ies", "y")]
        .into_iter()
        .filter_map(move |(from, to)| Some(format!("{}{to}", name.strip_suffix(from)?)))
}

pub fn camel_case(name: &str) -> String {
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
