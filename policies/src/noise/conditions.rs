//! What a row demands of other attributes.

use diffwarden_sdk::{Entry, Value};
use wildmatch::WildMatch;

use super::text;

/// A path, and globs separated by `|`. A path that starts with a dot is relative to the value in question.
pub type Condition<'a> = (&'a str, &'a str);

/// A table of conditions from the settings.
pub fn from_setting(table: &Value) -> Vec<Condition<'_>> {
    table.entries().iter().filter_map(|(path, wanted)| Some((path.as_str(), text(wanted)?))).collect()
}

/// `base` is the object that relative paths start from.
pub fn resolve(base: &str, path: &str) -> String {
    match path.strip_prefix('.') {
        Some(name) if base.is_empty() => name.to_owned(),
        Some(_) => format!("{base}{path}"),
        None => path.to_owned(),
    }
}

pub fn matches(globs: &str, text: &str) -> bool {
    globs.split('|').any(|glob| if glob.contains('*') { WildMatch::new(glob).matches(text) } else { glob == text })
}

/// Whether each condition holds both before and after the run.
pub fn all_hold(entry: &Entry, base: &str, conditions: &[Condition<'_>]) -> bool {
    conditions.iter().all(|(path, globs)| {
        sides(entry, &resolve(base, path)).iter().all(|side| text(side).is_some_and(|text| matches(globs, text)))
    })
}

/// Whether any condition holds, or might hold, before or after the run.
pub fn any_may_hold(entry: &Entry, base: &str, conditions: &[Condition<'_>]) -> bool {
    conditions.iter().any(|(path, globs)| {
        let may_match = |side: &Value| !side.is_visible() || text(side).is_some_and(|text| matches(globs, text));
        sides(entry, &resolve(base, path)).iter().any(may_match)
    })
}

pub fn sides(entry: &Entry, path: &str) -> [Value; 2] {
    [entry.before(path), entry.after(path)]
}
