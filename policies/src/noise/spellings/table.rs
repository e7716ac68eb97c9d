//! Finds the built-in rows that concern a change. The head of `table.txt` gives the format.

use diffwarden_sdk::{Change, DifferenceKind};

use super::index::{Index, Position, index};
use super::kinds::Spelling;
use crate::noise::conditions::Condition;
use crate::noise::names::{Name, has_ending, is_same, names};

pub static CURATED: &Index = index!("table.txt");
/// Consulted only for a list that changed its order.
pub static SCHEMA_SETS: &Index = index!("schema_sets.txt");

/// Maps whose values are the user's data, whatever their keys are called. `**` does not enter them.
const DATA_MAPS: [&str; 10] = [
    "annotations",
    "app_settings",
    "data",
    "environment_variables",
    "labels",
    "metadata",
    "parameters",
    "secure_environment_variables",
    "tags",
    "variables",
];

/// One path of one line. Its parts are read only as they are needed.
#[derive(Clone, Copy)]
pub struct Row(pub &'static Index, pub Position);

impl Row {
    pub fn spelling(self) -> Option<Spelling> {
        Spelling::named(self.0.text_from(self.1.heading, |byte| byte == b']'))
    }

    pub fn types(self) -> &'static str {
        self.0.text_from(self.1.line, |byte| byte == b';')
    }

    pub fn path(self) -> &'static str {
        self.0.text_from(self.1.path, |byte| matches!(byte, b' ' | b';' | b'\n'))
    }

    pub fn when(self) -> Option<Condition<'static>> {
        self.0.text_from(self.1.path, |byte| byte == b'\n').split_once("; ")?.1.split_once('=')
    }

    /// Where the place that this row names ends, if a path with these names is at or below one.
    fn place_end(self, names: &[Name<'_>]) -> Option<usize> {
        let path = self.path();
        let deep = path.strip_prefix("**.");
        let fits = |step: &str, name: &Name<'_>| match step.strip_prefix('*') {
            Some(ending) => has_ending(name.text, ending),
            None => is_same(name.text, step),
        };
        let holds_data = |name: &Name<'_>| DATA_MAPS.iter().any(|map| is_same(name.text, map));
        (0..if deep.is_some() { names.len() } else { 1 }).find_map(|start| {
            let (mut rest, mut steps) = (names[start..].iter(), deep.unwrap_or(path).split('.'));
            let end = steps.try_fold(0, |_, step| rest.next().filter(|name| fits(step, name)).map(|name| name.end))?;
            (!names[..start].iter().any(holds_data)).then_some(end)
        })
    }
}

/// Each place that differs, with a row for its type and path.
pub fn rows_for(change: &Change) -> Vec<(String, Row)> {
    let mut found: Vec<(String, Row)> = Vec::new();
    let mut answers: Vec<(&str, bool)> = Vec::new();
    let mut is_type = |types: &'static str| {
        answers.iter().find(|(asked, _)| *asked == types).map(|(_, answer)| *answer).unwrap_or_else(|| {
            let answer = types.split(' ').any(|name| change.is_type(name));
            answers.push((types, answer));
            answer
        })
    };
    for difference in change.differences("") {
        let names = names(&difference.path);
        let tables = [CURATED, SCHEMA_SETS];
        for &table in &tables[..if difference.kind == DifferenceKind::Reordered { 2 } else { 1 }] {
            for name in names.iter().map(|name| Some(name.text)).chain([None]) {
                for row in table.candidates(name).map(|position| Row(table, position)) {
                    let Some(end) = row.place_end(&names).filter(|_| is_type(row.types())) else { continue };
                    // A list's differences are adjacent, and it is compared once for them all.
                    let place = &difference.path[..end];
                    let mut within = found
                        .iter()
                        .rev()
                        .take_while(|(other, _)| other.starts_with(place) || place.starts_with(other.as_str()));
                    if !within
                        .any(|(other, seen)| other == place && seen.1.path == row.1.path && std::ptr::eq(seen.0, table))
                    {
                        found.push((place.to_owned(), row));
                    }
                }
            }
        }
    }
    found
}
