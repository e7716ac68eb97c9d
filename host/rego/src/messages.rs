//! What the values of the rules mean.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::rules::Entry;

pub const EXCEPTION: &str = "exception";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    /// The position of its rule in the program.
    pub rule: usize,
    pub is_failure: bool,
    /// It may hold the plan's secrets.
    pub text: String,
    /// The package's `exception` lists its rule.
    pub is_excepted: bool,
}

/// `package` is the query's answer for the entry's package.
pub fn of_entry(entry: &Entry, package: &Json) -> Vec<Message> {
    let mut excepted = package[EXCEPTION][0].as_array().into_iter().flatten().filter_map(Json::as_array).flatten();
    let is_excepted = excepted.any(|name| *name == *entry.suffix);
    let of_copies: Vec<_> = entry.copies.iter().map(|(head, rule)| (texts(entry, &package[head][0]), *rule)).collect();
    let mut messages = Vec::new();
    for text in texts(entry, &package[&entry.head][0]) {
        let mut rules: Vec<usize> =
            of_copies.iter().filter(|(own, _)| own.contains(&text)).map(|copy| copy.1).collect();
        rules.extend(rules.is_empty().then_some(entry.rule));
        let message = |rule| Message { rule, is_failure: entry.is_failure, text: text.clone(), is_excepted };
        messages.extend(rules.into_iter().map(message));
    }
    messages
}

/// conftest reads only a set or a list. It passes over the other forms, although their author meant to object.
fn texts(entry: &Entry, value: &Json) -> BTreeSet<String> {
    let path = || format!("data.{}.{}", entry.package.join("."), entry.head);
    let text = |member: &Json| match member.as_str().or(member["msg"].as_str()) {
        Some("") => format!("{} has an empty message", path()),
        Some(text) => text.to_owned(),
        None => member.to_string(),
    };
    match value {
        Json::Array(members) => members.iter().map(text).collect(),
        // `deny[msg] if` makes an object of what was meant for a set.
        Json::Object(fields) if fields.values().all(|value| *value == true) => fields.keys().cloned().collect(),
        // With a longer name, such as `deny_by_default`, it may be a helper.
        _ if !entry.suffix.is_empty() => BTreeSet::new(),
        Json::Null | Json::Bool(false) => BTreeSet::new(),
        Json::Bool(true) => BTreeSet::from([format!("{} is true", path())]),
        Json::Object(fields) if !fields.contains_key("msg") => {
            fields.values().flat_map(|one| texts(entry, one)).collect()
        }
        Json::String(text) if text.is_empty() => BTreeSet::new(),
        _ => BTreeSet::from([text(value)]),
    }
}
