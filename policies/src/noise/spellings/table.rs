//! Finds the built-in rows that concern a change. The build script makes them of the tables in `policies/noise/`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use diffwarden_sdk::{Change, Difference, DifferenceKind, Value};

use super::kinds::Spelling;
use crate::noise::conditions::Condition;
use crate::noise::names::{Name, has_ending, hash, holds_data, is_same, names};

// `CURATED` and `SCHEMA_SETS`, each sorted by `last_name`.
include!(concat!(env!("OUT_DIR"), "/spellings.rs"));

/// One `[[rules]]` table, without its paths.
pub struct Rule {
    pub types: &'static [&'static str],
    pub kind: &'static str,
    /// Its `value` or `hash`, as JSON.
    pub argument: Option<&'static str>,
    pub when: &'static [Condition<'static>],
}

impl Rule {
    pub fn spelling(&self) -> Option<Spelling> {
        let mut spelling = Spelling::named(self.kind)?;
        spelling.argument = self.argument.map_or(Some(Value::Absent), Value::from_json)?;
        Some(spelling)
    }
}

/// One path of a rule.
pub struct Row {
    /// The hash of the path's last name, or of the empty text if the path has only wildcards.
    last_name: u32,
    /// Names and wildcards between dots, with no step for a list's elements.
    pub path: &'static str,
    pub rule: &'static Rule,
}

impl Row {
    /// Where the place that this row names ends, if a path with these names is at or below one.
    fn place_end(&self, names: &[Name<'_>]) -> Option<usize> {
        let path = self.path;
        let deep = path.strip_prefix("**.");
        let fits = |step: &str, name: &Name<'_>| match step.strip_prefix('*') {
            Some(ending) => has_ending(name.text, ending),
            None => is_same(name.text, step),
        };
        (0..if deep.is_some() { names.len() } else { 1 }).find_map(|start| {
            let (mut rest, mut steps) = (names[start..].iter(), deep.unwrap_or(path).split('.'));
            let end = steps.try_fold(0, |_, step| rest.next().filter(|name| fits(step, name)).map(|name| name.end))?;
            (!names[..start].iter().any(|name| holds_data(name.text))).then_some(end)
        })
    }
}

/// The rows that a path is at or below, whatever their types, each with where its place ends in the path.
type Candidates = Rc<[(usize, &'static Row)]>;

/// The rows whose last name may be this one.
pub fn ending_in(table: &'static [Row], name: &str) -> impl Iterator<Item = &'static Row> + use<> {
    let wanted = hash(name);
    table[table.partition_point(|row| row.last_name < wanted)..].iter().take_while(move |row| row.last_name == wanted)
}

fn candidates(path: &str, is_reordered: bool) -> Candidates {
    let names = names(path);
    // The schemas' sets matter only for a list that changed its order.
    let tables = [CURATED, SCHEMA_SETS].into_iter().take(if is_reordered { 2 } else { 1 });
    let last_names = || names.iter().map(|name| name.text).chain([""]);
    let rows = tables.flat_map(|table| last_names().flat_map(move |name| ending_in(table, name)));
    rows.filter_map(|row| Some((row.place_end(&names)?, row))).collect()
}

/// The resources of a large plan differ at the same few paths.
fn remembered_candidates(difference: &Difference) -> Candidates {
    const MOST_PATHS: usize = 1024;
    thread_local!(static KNOWN: RefCell<BTreeMap<String, Candidates>> = RefCell::default());
    if difference.kind == DifferenceKind::Reordered {
        return candidates(&difference.path, true);
    }
    KNOWN.with_borrow_mut(|known| {
        known.get(&difference.path).cloned().unwrap_or_else(|| {
            let found = candidates(&difference.path, false);
            if known.len() < MOST_PATHS {
                known.insert(difference.path.clone(), found.clone());
            }
            found
        })
    })
}

/// Each place that differs, with a row for its type and path.
pub fn rows_for(change: &Change, differences: &[Difference]) -> Vec<(String, &'static Row)> {
    let mut found = Vec::new();
    let mut answers: Vec<(&[&str], bool)> = Vec::new();
    let mut is_type = |types: &'static [&'static str]| {
        answers.iter().find(|(asked, _)| *asked == types).map(|(_, answer)| *answer).unwrap_or_else(|| {
            let answer = types.iter().any(|name| change.is_type(name));
            answers.push((types, answer));
            answer
        })
    };
    // A list is compared once for all its differences.
    let mut seen = BTreeSet::new();
    for difference in differences {
        for &(end, row) in remembered_candidates(difference).iter().filter(|(_, row)| is_type(row.rule.types)) {
            let place = difference.path[..end].to_owned();
            if seen.insert((std::ptr::from_ref(row), place.clone())) {
                found.push((place, row));
            }
        }
    }
    found
}
