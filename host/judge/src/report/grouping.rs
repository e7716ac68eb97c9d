//! Orders a report's resources by what is at stake, and folds the routine ones that are alike.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::decision::Kind;
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, ChangedBy, Role};
use diffwarden_core::value::Value;
use diffwarden_formats::terraform::address::without_keys;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Row;
use super::diff_lines::deltas;

/// So many are quickly read one by one.
const FEW: usize = 10;
const MOST_PATHS: usize = 4;
/// It bounds the work. What is left is one group, whose line says where it differs.
const MOST_SPLITS: usize = 8;

pub enum Item<'a> {
    One(Row<'a>),
    /// Changes with one action, the same paths and the same decisions.
    Alike(Vec<Row<'a>>),
    /// Resources that do not change, because values are held that nobody has edited.
    Standing(Vec<Row<'a>>),
}

impl<'a> Item<'a> {
    pub fn first(&self) -> Row<'a> {
        match self {
            Self::One(row) => *row,
            Self::Alike(rows) | Self::Standing(rows) => rows[0],
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    Standing,
    Change {
        actions: [Action; 2],
        /// The type, where no difference tells changes apart.
        type_name: &'a str,
        paths: Vec<&'a Path>,
        /// The policy, the kind, whether it is in force, and a warning's or a veto's reason.
        decisions: BTreeSet<(&'a str, Kind, bool, &'a str)>,
    },
}

fn likeness<'a>(row: &Row<'a>) -> Option<Likeness<'a>> {
    let (change, metadata) = (row.change(), &row.change().metadata);
    if metadata.role != Role::Managed || metadata.imported {
        return None;
    }
    let is_standing = row.action() == Action::NoOp
        && change.action == Action::Update
        && row.inactive().is_empty()
        && row.decisions().iter().all(|decision| decision.kind.edits())
        && metadata.noted.as_ref().is_none_or(|noted| noted.not_taken.is_empty())
        && row.changed_by().iter().all(|(_, by)| *by == ChangedBy::Outside);
    if is_standing {
        return Some(Likeness::Standing);
    }
    let in_force = row.decisions().iter().map(|decision| (decision, true));
    let all = in_force.chain(row.inactive().iter().map(|inactive| (&inactive.decision, false)));
    let decisions = all.map(|(one, is_in_force)| {
        (&*one.policy, one.kind, is_in_force, if one.kind.steers() { "" } else { &*one.reason })
    });
    let paths: Vec<&Path> = deltas(row).into_iter().map(|delta| &delta.path).collect();
    let type_name = if paths.is_empty() { change.type_name.as_str() } else { "" };
    Some(Likeness::Change { actions: [change.action, row.action()], type_name, paths, decisions: decisions.collect() })
}

pub fn arrange<'a>(rows: Vec<Row<'a>>, is_expanded: bool) -> Vec<Item<'a>> {
    let class = |row: Row<'a>| {
        let stake = row.stake();
        (stake, (stake.is_none() && !is_expanded).then(|| likeness(&row)).flatten(), row)
    };
    let mut classed: Vec<_> = rows.into_par_iter().map(class).collect();
    classed.sort_by_key(|(stake, ..)| (stake.is_none(), *stake));
    let mut groups = HashMap::<_, Vec<Row<'a>>>::default();
    for (likeness, row) in classed.iter().filter_map(|(_, likeness, row)| Some((likeness.as_ref()?, *row))) {
        groups.entry(likeness).or_default().push(row);
    }
    groups.retain(|_, rows| rows.len() > FEW);
    let (mut items, mut folded) = (Vec::new(), Vec::new());
    for (_, likeness, row) in &classed {
        match likeness.as_ref().and_then(|likeness| groups.get_mut(likeness)).map(std::mem::take) {
            None => items.push(Item::One(*row)),
            Some(rows) if rows.is_empty() => {}
            Some(rows) if *likeness == Some(Likeness::Standing) => folded.push(Item::Standing(rows)),
            Some(rows) => by_values(rows).into_iter().for_each(|rows| match rows.len() > FEW {
                true => folded.push(Item::Alike(rows)),
                false => items.extend(rows.into_iter().map(Item::One)),
            }),
        }
    }
    // What is unlike the rest deserves a look first.
    items.into_iter().chain(folded).collect()
}

/// The values that a change gives, by path or by attribute.
fn new_values<'a>(row: &Row<'a>) -> Vec<(String, Option<&'a Value>)> {
    let given = row.as_written().after.entries().iter().filter(|_| row.action() == Action::Create);
    let changed = deltas(row).into_iter().map(|delta| (delta.path.to_string(), delta.new.as_ref()));
    changed.chain(given.map(|(name, value)| (name.to_string(), Some(value)))).collect()
}

/// Splits off the changes that differ where most agree: in a value, or in the block that they are instances of.
fn by_values(mut rows: Vec<Row<'_>>) -> Vec<Vec<Row<'_>>> {
    let mut groups = Vec::new();
    while rows.len() > FEW && groups.len() < MOST_SPLITS {
        let blocks: Vec<Value> = rows.iter().map(|row| Value::from(&*without_keys(&row.change().address))).collect();
        let traits: Vec<Vec<_>> = rows
            .iter()
            .zip(&blocks)
            .map(|(row, block)| new_values(row).into_iter().chain([(String::new(), Some(block))]).collect())
            .collect();
        let mut counts = HashMap::<_, usize>::default();
        traits.iter().flatten().for_each(|one| *counts.entry(one).or_default() += 1);
        counts.retain(|_, count| *count * 2 > rows.len());
        let is_usual = |traits: &Vec<_>| traits.iter().filter(|one| counts.contains_key(one)).count() == counts.len();
        let (usual, others): (Vec<_>, Vec<_>) = rows.iter().zip(&traits).partition(|(_, traits)| is_usual(traits));
        if usual.len() <= FEW {
            break;
        }
        let [usual, others] = [usual, others].map(|part| part.into_iter().map(|(row, _)| *row).collect());
        groups.push(usual);
        rows = others;
    }
    groups.push(rows);
    groups
}

/// What like changes have in common, such as `212 resources: only tags.version`.
pub fn describe_alike(rows: &[Row<'_>]) -> String {
    let paths: Vec<String> = deltas(&rows[0]).iter().map(|delta| delta.path.to_string()).collect();
    let first: HashSet<_> = new_values(&rows[0]).into_iter().collect();
    let differing: BTreeSet<String> =
        rows.iter().flat_map(new_values).filter(|one| !first.contains(one)).map(|(path, _)| path).collect();
    let common = match paths.is_empty() {
        true => format!("all {}", rows[0].change().type_name.as_str()),
        false => format!("only {}", some_of(&paths)),
    };
    let mut text = format!("{} resources: {common}", rows.len());
    if !differing.is_empty() {
        text += &format!(", with different new values of {}", some_of(&Vec::from_iter(differing)));
    }
    text
}

fn some_of(paths: &[String]) -> String {
    let more = if paths.len() > MOST_PATHS { format!(" and {} more", paths.len() - MOST_PATHS) } else { String::new() };
    paths[..paths.len().min(MOST_PATHS)].join(", ") + &more
}

pub fn describe_standing(rows: &[Row<'_>]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for row in rows {
        let policies: BTreeSet<&str> = row.decisions().iter().map(|decision| &*decision.policy).collect();
        policies.into_iter().for_each(|policy| *counts.entry(policy).or_default() += 1);
    }
    let by: Vec<String> = counts.iter().map(|(policy, count)| format!("{policy} ({count})")).collect();
    let cause = if by.is_empty() {
        "their causes are steered away".to_owned()
    } else {
        format!("values are kept by {}", by.join(", "))
    };
    format!("{} resources will not change, since {cause}", rows.len())
}
