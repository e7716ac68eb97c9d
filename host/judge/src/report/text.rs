//! The report for people: a coloured diff, with each decision and its reason.
//!
//! Its parts are always in colour, which is stripped where it is not wanted.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use diffwarden_core::decision::Kind;
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Change, ChangedBy, ReplaceOrder, Role};
use diffwarden_support::printable::printable;
use foldhash::HashMap;
use rayon::prelude::*;

use super::decision_lines::Told;
use super::diff_lines::{deltas, diff_lines};
use super::grouping::{Item, arrange, describe_alike, describe_standing};
use super::{Judged, Report, Row, Stake, Verdict, decision_lines, rows};

const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(super) const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn write(report: &Report, is_coloured: bool, out: &mut impl Write) -> io::Result<()> {
    let finish = |text: String| if is_coloured { text } else { without_colour(&text) };
    for input in &report.inputs {
        if report.inputs.len() > 1 {
            out.write_all(finish(format!("{BOLD}── {} ──{BOLD:#}\n\n", printable(&input.name))).as_bytes())?;
        }
        let items = arrange(rows(&input.judgement).collect(), report.is_expanded);
        let told = Told::new(&items, false);
        for chunk in items.chunks(4096) {
            let blocks: Vec<String> = chunk.par_iter().map(|item| finish(of_item(item, &told, Shown::All))).collect();
            blocks.iter().try_for_each(|block| out.write_all(block.as_bytes()))?;
        }
    }
    let mut ending = Vec::new();
    write_ending(report, &mut ending)?;
    out.write_all(finish(String::from_utf8_lossy(&ending).into_owned()).as_bytes())
}

/// Only what diffwarden has to say, since the engine shows its own plan next.
pub fn write_observed(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let blocks = blocks(report, Shown::News, false);
    if !blocks.is_empty() {
        write!(out, "{BOLD}diffwarden would have decided:{BOLD:#}\n\n{blocks}")?;
    }
    write_warnings(report, out).and_then(|()| write_verdict(report, out))?;
    writeln!(out)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    All,
    /// To go beside an engine's own display: the decisions, and the differences that there is news about.
    News,
}

/// The resources of a run's one plan.
pub fn blocks(report: &Report, shown: Shown, leaves_vetoes_out: bool) -> String {
    let has_news = |row: &Row<'_>| {
        row.decisions().iter().any(|decision| decision.kind != Kind::Veto || !leaves_vetoes_out)
            || !row.inactive().is_empty()
            || row.action() != row.change().action
            || row.change().metadata.uncertain.is_some()
            || row.changed_by().iter().any(|(_, by)| *by != ChangedBy::Code)
    };
    let items = arrange(report.rows().filter(|row| shown == Shown::All || has_news(row)).collect(), report.is_expanded);
    let told = Told::new(&items, leaves_vetoes_out);
    items.iter().map(|item| of_item(item, &told, shown)).collect()
}

pub(super) fn of_item(item: &Item<'_>, told: &Told<'_>, shown: Shown) -> String {
    let (block, lists) = (|row| block_with(row, told, shown), "--expand lists them");
    match item {
        Item::One(row) => block(row),
        Item::Alike(rows) => format!(
            "    {BOLD}{}{BOLD:#} {DIM}({lists}). One of them:{DIM:#}\n{}",
            printable(&describe_alike(rows)),
            block(&rows[0])
        ),
        Item::Standing(rows) => {
            format!("{CYAN}  ={CYAN:#} {} {DIM}({lists}){DIM:#}\n\n", printable(&describe_standing(rows)))
        }
    }
}

/// Every escape is a colour of ours, since `printable` spells out all others. A general parser is far slower.
pub fn without_colour(text: &str) -> String {
    let mut pieces = text.split('\u{1b}');
    pieces.next().into_iter().chain(pieces.filter_map(|piece| Some(piece.split_once('m')?.1))).collect()
}

fn write_ending(report: &Report, out: &mut impl Write) -> io::Result<()> {
    write_warnings(report, out)?;
    report.skip_line().iter().try_for_each(|line| writeln!(out, "{DIM}{}{DIM:#}\n", printable(line)))?;
    if !report.inputs.is_empty() {
        write_totals(report, out)?;
    }
    write_verdict(report, out)
}

fn write_verdict(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let verdict = report.verdict();
    let style = match verdict {
        Verdict::Pass => GREEN,
        Verdict::Steer => CYAN,
        Verdict::Veto | Verdict::Error => RED,
    };
    writeln!(out, "{BOLD}Verdict: {style}{verdict}.{style:#} {}", report.meaning())
}

/// With the waivers and overrides.
pub fn write_warnings(report: &Report, out: &mut impl Write) -> io::Result<()> {
    // In a run that enforces, a waiver that set nothing aside is of no concern.
    for (label, exception) in report.setup.exceptions(report.fail_on.is_some()) {
        writeln!(out, "{CYAN}{label}:{CYAN:#} {}\n", printable(&exception))?;
    }
    for warning in report.all_warnings() {
        writeln!(out, "{YELLOW}Warning:{YELLOW:#} {}\n", printable(&warning))?;
    }
    Ok(())
}

pub fn write_totals(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let [planned, steered] = totals(&report.inputs);
    held(report.held()).iter().try_for_each(|line| writeln!(out, "{line}"))?;
    if planned == steered {
        return writeln!(out, "{BOLD}Plan:{BOLD:#} {planned}");
    }
    writeln!(out, "{BOLD}As written:{BOLD:#} {planned}\n{BOLD}Steered:{BOLD:#}    {steered}")
}

/// The closing line of a run that holds this many values back.
pub fn held(count: usize) -> Option<String> {
    let are = if count == 1 { "is" } else { "are" };
    (count > 0).then(|| format!("{count} of your code's values {are} not in force, because of diffwarden's decisions."))
}

/// As written, and as steered.
pub(super) fn totals(inputs: &[Judged]) -> [String; 2] {
    let judgements = inputs.iter().map(|input| &input.judgement);
    let as_written = judgements.clone().flat_map(|judgement| {
        let plan = judgement.unmoved.as_ref().unwrap_or(&judgement.plan);
        plan.ids().map(|id| &plan[id])
    });
    let is_invoked = |change: &Change| change.metadata.role == Role::Action;
    [
        count(as_written.map(|change| (is_invoked(change), change.action))),
        count(judgements.flat_map(rows).map(|row| (is_invoked(row.change()), row.action()))),
    ]
}

/// The flag marks a provider's action.
fn count(actions: impl Iterator<Item = (bool, Action)>) -> String {
    let mut counts: BTreeMap<(bool, Action), usize> = BTreeMap::new();
    actions.filter(|(_, action)| *action != Action::NoOp).for_each(|action| *counts.entry(action).or_default() += 1);
    let verb = |action: (bool, Action)| match action {
        (true, _) => "invoke",
        (_, Action::Forget) => "retain",
        (_, action) => action.name(),
    };
    let parts: Vec<String> = counts.iter().map(|(&action, count)| format!("{count} to {}", verb(action))).collect();
    if parts.is_empty() { "no changes.".to_owned() } else { parts.join(", ") + "." }
}

/// One resource's block: its decisions, and then its other differences.
pub fn resource(row: &Row<'_>) -> String {
    block_with(row, &Told::default(), Shown::All)
}

fn block_with(row: &Row<'_>, told: &Told<'_>, shown: Shown) -> String {
    let mut block = heading(row);
    for note in notes(row) {
        _ = writeln!(block, "      {DIM}({}){DIM:#}", printable(&note));
    }
    let others = decision_lines::push(row, deltas(row), told, &mut block);
    let changed_by: HashMap<&Path, ChangedBy> =
        row.changed_by().into_iter().map(|(delta, by)| (&delta.path, by)).collect();
    for delta in others {
        let mark = match changed_by.get(&delta.path) {
            Some(ChangedBy::Outside) => Some("undoes a change made outside the code"),
            Some(ChangedBy::Both) => Some("overwrites a change made outside the code"),
            Some(ChangedBy::Code) | None => None,
        };
        if shown == Shown::News && mark.is_none() {
            continue;
        }
        for line in diff_lines(row, delta) {
            let style = match line.sign {
                '+' => GREEN,
                '-' => RED,
                _ => YELLOW,
            };
            let indent = "    ".repeat(line.depth);
            _ = write!(block, "      {indent}{style}{}{style:#} {}", line.sign, printable(&line.text));
            if line.forces_replacement {
                _ = write!(block, " {RED}# forces replacement{RED:#}");
            }
            if let Some(mark) = mark.filter(|_| line.depth == 0) {
                _ = write!(block, " {YELLOW}# {mark}{YELLOW:#}");
            }
            block.push('\n');
        }
    }
    block + "\n"
}

fn notes(row: &Row<'_>) -> impl Iterator<Item = String> {
    let metadata = &row.change().metadata;
    let follows = row.follows();
    let link = if metadata.role == Role::Action { "it is triggered by" } else { "its new values came from" };
    let is_our_move = row.decisions().iter().any(|one| one.kind == Kind::Move && one.from == metadata.moved_from);
    let notes = [
        metadata.moved_from.as_ref().filter(|_| !is_our_move).map(|former| format!("moved from {former}")),
        metadata.imported.then(|| "imported".to_owned()),
        metadata.replace_cause.as_ref().map(|cause| format!("cause of the replacement: {cause}")),
        metadata.uncertain.as_ref().map(|doubt| format!("uncertain: {doubt}")),
        (!follows.is_empty()).then(|| {
            format!(
                "predicted: {link} {}, which {} spared",
                follows.join(" and "),
                if follows.len() == 1 { "is" } else { "are" }
            )
        }),
    ];
    notes.into_iter().flatten()
}

fn heading(row: &Row<'_>) -> String {
    let (change, action) = (row.change(), row.action());
    if change.metadata.role == Role::Plan {
        let is_lifted = row.is_vetoed_as_written() && !row.has_at_stake(Stake::Vetoed);
        let lifted = if is_lifted { " is vetoed as written" } else { "" };
        return format!("    {BOLD}The plan as a whole{BOLD:#}{lifted}\n");
    }
    if change.metadata.role == Role::Action {
        let (sign, fate) = if action == Action::NoOp { ("=", "will not be") } else { ("!", "will be") };
        return format!("{YELLOW}{sign:>3}{YELLOW:#} {BOLD}{}{BOLD:#} {fate} invoked\n", printable(&change.address));
    }
    let (sign, style) = match action {
        Action::Create => ("+", GREEN),
        Action::Update => ("~", YELLOW),
        Action::Replace if change.metadata.replace_order == Some(ReplaceOrder::CreateFirst) => ("+/-", RED),
        Action::Replace => ("-/+", RED),
        Action::Delete => ("-", RED),
        Action::Forget => (".", CYAN),
        Action::Read => ("<=", CYAN),
        Action::NoOp => ("=", CYAN),
    };
    let mut heading = format!("{style}{sign:>3}{style:#} {BOLD}{}{BOLD:#}", printable(&change.address));
    if let Some(key) = &change.metadata.deposed {
        _ = write!(heading, " (deposed object {})", printable(key));
    }
    _ = match action {
        Action::NoOp if change.metadata.role == Role::Component => write!(heading, " is a component"),
        Action::NoOp => write!(heading, " will not change"),
        Action::Replace if row.is_retained() => write!(heading, " will be replaced, and the old object retained"),
        _ => write!(heading, " will be {}", participle(action)),
    };
    if action != change.action {
        _ = write!(heading, " {DIM}(as written: {}){DIM:#}", participle(change.action));
    }
    heading + "\n"
}

fn participle(action: Action) -> &'static str {
    match action {
        Action::NoOp => "unchanged",
        Action::Create => "created",
        Action::Update => "updated in place",
        Action::Replace => "replaced",
        Action::Delete => "destroyed",
        Action::Forget => "retained: dropped from the state, not destroyed",
        Action::Read => "read",
    }
}
