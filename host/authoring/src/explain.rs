//! `diffwarden explain`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use diffwarden_config::{Level, Policy, PolicySet};
use diffwarden_core::decision::Decision;
use diffwarden_core::plan::{Action, Answer, WHOLE_PLAN};
use diffwarden_core::steer::{Subject, View};
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Row, text};
use diffwarden_judge::transcript::{Call, Round};
use diffwarden_sandbox::{Component, Scope};
use diffwarden_support::failure::Result;
use diffwarden_support::output;
use diffwarden_support::printable::{cut, printable};

use super::traced_run::TracedRun;
use super::{BOLD, DIM, joined};

const LONGEST_READ: usize = 300;

pub fn run(options: &RunOptions, address: &str, file: Option<&std::path::Path>) -> Result<()> {
    let traced_run = TracedRun::hold(options, address, file, address)?;
    let (policy_set, builtin) = (&traced_run.judge.policy_set, Component::builtin()?);
    let off = turned_off(policy_set, &builtin);
    output::styled(|out| {
        traced_run.rows().try_for_each(|row| write(&row, policy_set, &off, out))?;
        text::write_warnings(&traced_run.report, out)
    })?;
    let mut errors = traced_run.report.all_errors();
    let last = errors.pop();
    output::print_errors(&errors);
    last.map_or(Ok(()), Err)
}

/// The policies that a loaded component offers and the run does not have.
fn turned_off<'a>(policy_set: &'a PolicySet, builtin: &'a Component) -> Vec<&'a str> {
    let components = policy_set.policies.iter().filter_map(Policy::component).map(Arc::as_ref).chain([builtin]);
    let offered = components.flat_map(|component| &component.declarations).filter(|offered| !offered.rule);
    let is_off = |name: &&str| policy_set.policies.iter().all(|policy| policy.declaration.name != *name);
    let mut names: Vec<&str> = offered.map(|offered| offered.name.as_str()).filter(is_off).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn write(row: &Row<'_>, policy_set: &PolicySet, off: &[&str], out: &mut impl Write) -> io::Result<()> {
    let change = row.change();
    writeln!(out, "{BOLD}{}{BOLD:#} ({})\n", printable(&change.address), printable(change.type_name.as_str()))?;
    let rounds = row.judgement.transcripts.get(&row.id).map_or(&[][..], Vec::as_slice);
    let mut earlier = BTreeMap::new();
    for (number, round) in rounds.iter().enumerate() {
        write_heading(number + 1, round, row, out)?;
        round.calls.iter().try_for_each(|call| write_call(call, row, policy_set, out))?;
        let mut unasked = unasked(row, policy_set, &round.view, &round.calls);
        if !off.is_empty() {
            unasked.insert("turned off".to_owned(), off.to_vec());
        }
        write_unasked(unasked.iter().filter(|(why, names)| earlier.get(*why) != Some(*names)), out)?;
        earlier = unasked;
    }
    if rounds.is_empty() {
        writeln!(out, "{BOLD}No policy was asked.{BOLD:#}")?;
        write_unasked(unasked(row, policy_set, row.as_written(), &[]).iter(), out)?;
    }
    if row.judged.is_none() && !row.judgement.errors.is_empty() {
        return writeln!(out, "{BOLD}There is no outcome, because of an error.{BOLD:#}\n");
    }
    write!(out, "{BOLD}Outcome{BOLD:#}\n{}", text::resource(row))
}

fn write_heading(number: usize, round: &Round, row: &Row<'_>, out: &mut impl Write) -> io::Result<()> {
    let subject = Subject { plan: &row.judgement.plan, id: row.id, settled: &[] };
    let deltas = round.view.deltas().iter().filter(|delta| !subject.is_providers_own(delta));
    let paths = joined(deltas.map(|delta| &delta.path));
    let differing = matches!(round.view.action, Action::Update | Action::Replace);
    let detail = if differing { format!(", with differences at {}", cut(&paths, LONGEST_READ)) } else { String::new() };
    writeln!(out, "{BOLD}Round {number}:{BOLD:#} {}{}", round.view.action, printable(&detail))
}

fn write_call(call: &Call, row: &Row<'_>, policy_set: &PolicySet, out: &mut impl Write) -> io::Result<()> {
    let policy = policy_set.named(&call.policy);
    let skipped = policy.and_then(|policy| policy.skipped(&row.judgement.plan, row.id));
    let is_advisory = policy.is_some_and(|policy| policy.level == Level::Advisory);
    let why = skipped.or(is_advisory.then_some("it is advisory"));
    let note = why.map(|why| format!(" (it does not count: {why})")).unwrap_or_default();
    writeln!(out, "  {BOLD}{}{BOLD:#}{}", printable(&call.policy), printable(&note))?;
    let mut line = |label: &str, text: &str| writeln!(out, "    {DIM}{label:<7}{DIM:#} {}", printable(text));
    if let Some(trace) = &call.call_result.trace {
        trace.reads.iter().try_for_each(|read| line("read", &cut(read, LONGEST_READ)))?;
        if trace.is_cut {
            line("read", "and more")?;
        }
        for fact in &trace.facts {
            let value = fact.value.as_ref().map_or("(no lookup was made)".to_owned(), ToString::to_string);
            line("fact", &format!("{}({}) = {value}", fact.name, fact.arguments))?;
        }
    }
    call.call_result.logs.iter().try_for_each(|log| line("log", log))?;
    call.call_result.decisions.iter().try_for_each(|decision| line("decided", &spell(decision)))?;
    match &call.failure {
        Some(message) => line("failed", message),
        None if call.call_result.decisions.is_empty() => line("decided", "nothing"),
        None => Ok(()),
    }
}

/// The policies that were not asked, by the reason.
fn unasked<'a>(
    row: &Row<'_>,
    policy_set: &'a PolicySet,
    view: &Arc<View>,
    calls: &[Call],
) -> BTreeMap<String, Vec<&'a str>> {
    let (plan, id, action) = (&row.judgement.plan, row.id, view.action);
    let why = |policy: &Policy| match policy.skipped(plan, id) {
        _ if policy.declaration.scope == Scope::Plan => {
            format!("for the plan as a whole, whose address is {WHOLE_PLAN}")
        }
        _ if !row.change().metadata.role.is_judged() => "only managed resources and actions are judged".to_owned(),
        _ if !policy.wants_type(&row.change().type_name) => "for other types".to_owned(),
        _ if !policy.wants_action(action) => format!("for actions other than {action}"),
        _ if !policy.selector.accepts_address(plan, id) => "its selector has other addresses".to_owned(),
        _ if policy.selector.accepts_values(plan, id, view) == Answer::No => {
            "its selector has other tags or attributes".to_owned()
        }
        Some(why) => why.to_owned(),
        None => "a failure came first".to_owned(),
    };
    let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for policy in policy_set.policies.iter().filter(|policy| calls.iter().all(|call| call.policy != policy.name())) {
        groups.entry(why(policy)).or_default().push(policy.name());
    }
    groups
}

fn write_unasked<'a>(
    groups: impl Iterator<Item = (&'a String, &'a Vec<&'a str>)>,
    out: &mut impl Write,
) -> io::Result<()> {
    for (why, names) in groups {
        writeln!(out, "  {DIM}{}{DIM:#}", printable(&format!("not asked, {why}: {}", joined(names))))?;
    }
    writeln!(out)
}

pub fn spell(decision: &Decision) -> String {
    let path = decision.path.as_ref().map(|path| format!(" {path}")).unwrap_or_default();
    let value = decision.value.as_ref().map(|value| format!(" = {value}")).unwrap_or_default();
    format!("{}{path}{value}: {}", decision.kind, decision.reason)
}
