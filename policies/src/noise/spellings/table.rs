//! Finds the built-in rows that concern a change. The head of `table.txt` gives the format.

use std::sync::LazyLock;

use diffwarden_sdk::{Change, DifferenceKind};

use super::kinds::Spelling;
use crate::noise::conditions::Condition;
use crate::noise::names::{Name, fold, names};

pub const CURATED: &str = include_str!("table.txt");
pub const SCHEMA_SETS: &str = include_str!("schema_sets.txt");

static FOR_ANY_DIFFERENCE: LazyLock<Index> = LazyLock::new(|| Index::new(CURATED));
/// The larger table is read only once some list has changed its order.
static FOR_A_NEW_ORDER: LazyLock<Index> = LazyLock::new(|| Index::new(SCHEMA_SETS));

/// Maps whose values are the user's data, whatever their keys are called. `**` does not enter them.
const DATA_MAPS: [&str; 10] = [
    "annotation",
    "appsetting",
    "data",
    "environmentvariabl",
    "label",
    "metadata",
    "parameter",
    "secureenvironmentvariabl",
    "tag",
    "variabl",
];

#[derive(Clone, Copy)]
pub struct Row {
    pub spelling: Spelling,
    pub types: &'static str,
    pub path: &'static str,
    pub when: Option<Condition<'static>>,
}

/// One row for each path of each line.
pub fn rows(table: &'static str) -> Vec<Row> {
    let (mut rows, mut spelling) = (Vec::new(), None);
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[') {
            spelling = Spelling::named(heading.trim_end_matches(']'));
        }
        let mut columns = line.split(';').map(str::trim_ascii);
        if let (Some(spelling), Some(types), Some(paths)) = (spelling, columns.next(), columns.next()) {
            let when = columns.next().and_then(|condition| condition.split_once('='));
            rows.extend(paths.split(' ').map(|path| Row { spelling, types, path, when }));
        }
    }
    rows
}

/// Each place that differs, with a row for its type and path.
pub fn rows_for(change: &Change) -> Vec<(String, Row)> {
    let mut found: Vec<(String, Row)> = Vec::new();
    // A list's differences are adjacent, and the list is compared once for them all.
    let mut previous: Vec<(String, *const Row)> = Vec::new();
    for difference in change.differences("") {
        let names = names(&difference.path);
        let sets = (difference.kind == DifferenceKind::Reordered).then(|| &*FOR_A_NEW_ORDER);
        let mut current = Vec::new();
        for row in [&*FOR_ANY_DIFFERENCE].into_iter().chain(sets).flat_map(|index| index.candidates(&names)) {
            let Some(end) = row.place_end(&names) else { continue };
            let visit = (difference.path[..end].to_owned(), std::ptr::from_ref(row));
            if !previous.contains(&visit) && row.types.split(' ').any(|name| change.is_type(name)) {
                found.push((visit.0.clone(), *row));
            }
            current.push(visit);
        }
        previous = current;
    }
    found
}

impl Row {
    /// Where the place that this row names ends, if a path with these names is at or below one.
    fn place_end(&self, names: &[Name]) -> Option<usize> {
        let deep = self.path.strip_prefix("**.");
        let steps = deep.unwrap_or(self.path).split('.');
        let in_data = |name: &Name| DATA_MAPS.contains(&name.folded.as_str());
        let last_start = if deep.is_some() { names.iter().position(in_data).unwrap_or(names.len()) } else { 0 };
        (0..=last_start).find_map(|start| {
            let mut names = names[start..].iter();
            steps.clone().try_fold(0, |_, step| names.next().filter(|name| fits(step, name)).map(|name| name.end))
        })
    }
}

fn fits(step: &str, name: &Name) -> bool {
    match step.strip_prefix('*') {
        Some(ending) => name.folded.ends_with(&fold(ending)),
        None => name.folded == fold(step),
    }
}

/// The rows, by the last name that their path spells out.
struct Index {
    buckets: Vec<Vec<Row>>,
    unnamed: Vec<Row>,
}

impl Index {
    const BUCKETS: usize = 512;

    fn new(table: &'static str) -> Self {
        let mut index = Self { buckets: vec![Vec::new(); Self::BUCKETS], unnamed: Vec::new() };
        for row in rows(table) {
            match row.path.rsplit('.').find(|step| !step.starts_with('*')) {
                Some(name) => index.buckets[Self::bucket(&fold(name))].push(row),
                None => index.unnamed.push(row),
            }
        }
        index
    }

    fn bucket(folded: &str) -> usize {
        folded.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % Self::BUCKETS)
    }

    fn candidates(&self, names: &[Name]) -> impl Iterator<Item = &Row> {
        names.iter().flat_map(|name| &self.buckets[Self::bucket(&name.folded)]).chain(&self.unnamed)
    }
}
