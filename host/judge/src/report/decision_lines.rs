//! A change's decisions as lines to read, each with the value that will be in force.

use std::fmt::Write;

use diffwarden_core::decision::{Decision, Inactive, Kind, Status};
use diffwarden_core::diff::Delta;
use diffwarden_core::path::Step;
use diffwarden_core::plan::ChangeId;
use diffwarden_core::value::Value;
use diffwarden_support::printable::printable;
use foldhash::HashMap;

use super::Row;
use super::diff_lines::{LONGEST_VALUE, diff_lines, spell, spell_short};
use super::grouping::Item;
use super::text::{CYAN, DIM, RED, YELLOW};

/// Where each veto and warning of a text has its reason, so that no reason is printed twice.
#[derive(Default)]
pub struct Told<'a> {
    first: HashMap<(&'a str, &'a str), ChangeId>,
    /// A run that stops tells them as its errors.
    leaves_vetoes_out: bool,
}

impl<'a> Told<'a> {
    pub fn new(items: &[Item<'a>], leaves_vetoes_out: bool) -> Self {
        let mut first = HashMap::default();
        for row in items.iter().map(Item::first) {
            let all = row.decisions().iter().chain(row.inactive().iter().map(|inactive| &inactive.decision));
            for decision in all.filter(|one| !one.kind.steers()) {
                first.entry((&*decision.policy, &*decision.reason)).or_insert(row.id);
            }
        }
        Self { first, leaves_vetoes_out }
    }

    pub fn without_vetoes() -> Self {
        Self { leaves_vetoes_out: true, ..Self::default() }
    }

    fn reason<'b>(&self, row: &Row<'_>, decision: &'b Decision) -> &'b str {
        let first = self.first.get(&(&*decision.policy, &*decision.reason));
        if first.is_some_and(|first| *first != row.id) && !decision.kind.steers() {
            "as above"
        } else {
            &decision.reason
        }
    }
}

/// Returns the differences that no decision speaks of.
pub fn push<'a>(row: &Row<'a>, deltas: Vec<&'a Delta>, told: &Told<'_>, block: &mut String) -> Vec<&'a Delta> {
    let edits = row.decisions().iter().filter(|decision| decision.kind.edits());
    let mut steered: HashMap<&[Step], Vec<&Delta>> =
        edits.filter_map(|edit| Some((edit.path.as_ref()?.0.as_slice(), Vec::new()))).collect();
    let mut others = Vec::new();
    for delta in deltas {
        // A decision on the whole object is about an update that names no difference.
        let mut places = (delta.path.0.len().min(1)..=delta.path.0.len()).rev().map(|length| &delta.path.0[..length]);
        match places.find(|place| steered.contains_key(place)).and_then(|place| steered.get_mut(place)) {
            Some(of_decision) => of_decision.push(delta),
            None => others.push(delta),
        }
    }
    // One reason often covers many paths.
    for group in row.decisions().chunk_by(|a, b| (a.kind, &a.policy, &a.reason) == (b.kind, &b.policy, &b.reason)) {
        let first = &group[0];
        if first.kind == Kind::Veto && told.leaves_vetoes_out {
            continue;
        }
        for decision in group {
            let place = decision.path.as_ref().filter(|_| decision.kind.edits());
            let deltas = place.and_then(|path| steered.get(path.0.as_slice()));
            push_one(row, decision, deltas.map_or(&[], Vec::as_slice), block);
        }
        _ = writeln!(block, "        {}: {}", printable(&first.policy), printable(told.reason(row, first)));
        if let Some(flag) = row.skip_flag(first).filter(|_| first.kind.steers()) {
            _ = writeln!(block, "        {DIM}to go without it: {}{DIM:#}", printable(&flag));
        }
    }
    for Inactive { decision, status, why } in row.inactive() {
        let state = match (decision.kind, status) {
            (Kind::RideAlong, Status::Moot) => "",
            _ => " is not in force",
        };
        let line = format!("{}{}{state}: {why} (policy {})", decision.kind, target(row, decision), decision.policy);
        _ = writeln!(block, "    {DIM}{}{DIM:#}", printable(&line));
        if !decision.kind.steers() {
            _ = writeln!(block, "        {DIM}{}{DIM:#}", printable(told.reason(row, decision)));
        }
    }
    others
}

fn push_one(row: &Row<'_>, decision: &Decision, deltas: &[&Delta], block: &mut String) {
    let style = match decision.kind {
        Kind::Veto => RED.bold(),
        Kind::Warn => YELLOW.bold(),
        Kind::Ignore | Kind::RideAlong | Kind::Replace | Kind::Set | Kind::Retain | Kind::Move => CYAN.bold(),
    };
    let one_line = if let [delta] = deltas { in_one_line(row, decision, delta) } else { None };
    let (text, untold) = one_line.map_or_else(|| (target(row, decision), deltas), |text| (text, &[]));
    _ = writeln!(block, "    {style}{}{style:#}{}", decision.kind, printable(&text));
    for line in untold.iter().flat_map(|delta| diff_lines(row, delta)) {
        let indent = "    ".repeat(line.depth);
        let forces = if line.forces_replacement { " # forces replacement" } else { "" };
        _ = writeln!(block, "        {DIM}as written: {indent}{} {}{forces}{DIM:#}", line.sign, printable(&line.text));
    }
}

/// The path, the value in force and the one as written. None unless those say all that the difference does.
fn in_one_line(row: &Row<'_>, decision: &Decision, delta: &Delta) -> Option<String> {
    let whole = |side: Option<&Value>| {
        Some(side.map_or_else(|| "(absent)".to_owned(), spell)).filter(|text| text.len() <= LONGEST_VALUE / 2)
    };
    let path = decision.path.as_ref().filter(|path| **path == delta.path && !path.0.is_empty())?;
    let (old, new) = (whole(delta.old.as_ref())?, whole(delta.new.as_ref())?);
    let in_force = decision.value.as_ref().map_or(Some(old.clone()), |value| whole(Some(value)))?;
    let now = if in_force == old { String::new() } else { format!(" (it is {old} now)") };
    let cause = if row.as_written().forces_replacement(path) { ", which forces replacement" } else { "" };
    (in_force != new).then(|| format!(" {path} = {in_force} instead of {new}{cause}{now}"))
}

pub fn target(row: &Row<'_>, decision: &Decision) -> String {
    if let Some(from) = decision.from.as_ref().filter(|_| decision.kind == Kind::Move) {
        return format!(" from {from}");
    }
    let Some(path) = decision.path.as_ref().filter(|path| !path.0.is_empty()) else { return String::new() };
    let Some(value) = &decision.value else { return format!(" {path}") };
    let sites = row.as_written().locator().find(path);
    let planned = sites.first().and_then(|site| site.new).filter(|planned| *planned != value);
    let instead = planned.map(|planned| format!(" instead of {}", spell_short(planned))).unwrap_or_default();
    format!(" {path} = {}{instead}", spell_short(value))
}
