//! The report as a pull request's comment: what is at stake first, the diffs folded, and all within GitHub's limit.

use std::io::{self, Write};

use diffwarden_core::decision::Kind;
use diffwarden_core::plan::Change;
use diffwarden_formats::terraform::address::without_keys;
use diffwarden_support::printable::{cut, printable};
use foldhash::HashSet;

use super::decision_lines::Told;
use super::finding::{Finding, Severity};
use super::grouping::{Item, arrange, describe_standing};
use super::source::Sources;
use super::{Judged, Report, Row, Stake, Verdict, grouped, rows, text};

/// By this first line, a script finds its earlier comment.
const MARKER: &str = "<!-- diffwarden -->\n";
/// GitHub takes 65,536 characters. The rest is for the notes on what was left out, and for the caller.
pub const LIMIT: usize = 63_000;
const MOST_NAMED: usize = 3;
const HEADINGS: [(Stake, &str); 5] = [
    (Stake::Destroyed, "Destroyed"),
    (Stake::Replaced, "Replaced"),
    (Stake::Forgotten, "Dropped from the state, and left running"),
    (Stake::Moved, "Moved"),
    (Stake::Undone, "Takes back a change made outside the code"),
];
const LONGEST_TEXT: usize = 1000;
const LONGEST_DIFF: usize = 6000;

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut page = Page(format!("{MARKER}### diffwarden: {}\n\n{}\n", report.verdict(), report.meaning()));
    if !report.inputs.is_empty() {
        page.0 += &match text::totals(&report.inputs) {
            [planned, steered] if planned == steered => format!("\n**Plan:** {planned}\n"),
            [planned, steered] => format!("\n**As written:** {planned}\\\n**Steered:** {steered}\n"),
        };
        page.0.extend(text::held(report.held()).map(|line| format!("\n{line}\n")));
    }
    let errors = report.all_errors();
    page.section("#### Errors\n\n", &errors, 8000, |error| format!("- {}\n", escape(&error.to_string())));
    let (sources, names_input) = (Sources::new(), report.inputs.len() > 1);
    let mut findings = Finding::all(report);
    findings.retain(|found| found.decision.kind != Kind::Move || found.inactive.is_some());
    let (vetoes, mut others): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|found| found.severity() == Severity::Error);
    page.0 += &stakes(report, &alike(vetoes), &sources, (LIMIT - 2000).saturating_sub(page.0.len()));
    if names_input {
        let mut inputs: Vec<&Judged> = report.inputs.iter().collect();
        inputs.sort_by_cached_key(|input| std::cmp::Reverse(Verdict::of(&input.judgement)));
        page.section("| Plan | Verdict | Changes |\n|---|---|---|\n", &inputs, 8000, |input| plan(input));
    }
    let arranged =
        report.inputs.iter().map(|input| (input, arrange(rows(&input.judgement).collect(), report.is_expanded)));
    let mut changes: Vec<(&Judged, Item<'_>)> =
        arranged.flat_map(|(input, items)| items.into_iter().map(move |item| (input, item))).collect();
    let standing: Vec<&[Row<'_>]> = changes
        .iter()
        .filter_map(|(_, item)| if let Item::Standing(rows) = item { Some(&rows[..]) } else { None })
        .collect();
    let is_folded: HashSet<_> =
        standing.iter().copied().flatten().map(|row| std::ptr::from_ref(row.change())).collect();
    others.retain(|found| !is_folded.contains(&std::ptr::from_ref(found.row.change())));
    let others = alike(others);
    let lines = others.iter().map(|group| finding(group, &sources, names_input, MOST_NAMED));
    let lines: Vec<String> =
        lines.chain(standing.iter().map(|rows| format!("- {}\n", escape(&describe_standing(rows))))).collect();
    page.section("#### Findings\n\n", &lines, 20_000, String::clone);
    page.section("#### Warnings\n\n", &report.all_warnings(), 5000, |warning| format!("- {}\n", escape(warning)));
    let exception = |(label, text): &(&str, String)| format!("- **{label}:** {}\n", escape(text));
    page.section("#### Waivers and overrides\n\n", &report.setup.exceptions(true), 8000, exception);

    if !changes.is_empty() {
        let heading = format!("<details><summary>Changes ({})</summary>\n\n", report.rows().count());
        changes.sort_by_cached_key(|(_, item)| match item {
            Item::One(row) => (row.stake().is_none(), row.stake(), true),
            // A group says more than any one of the rest.
            Item::Alike(_) | Item::Standing(_) => (true, None, false),
        });
        page.section(&heading, &changes, LIMIT, |(input, item)| diff(item, names_input.then_some(&input.name)));
        page.0 += "\n</details>\n";
    }
    out.write_all(page.0.as_bytes())
}

struct Page(String);

impl Page {
    /// Adds as many items as fit into `room` bytes and into the page.
    fn section<T>(&mut self, heading: &str, items: &[T], room: usize, render: impl Fn(&T) -> String) {
        if items.is_empty() {
            return;
        }
        self.0 += &format!("\n{heading}");
        let end = LIMIT.min(self.0.len() + room);
        for (shown, item) in items.iter().map(render).enumerate() {
            if self.0.len() + item.len() > end {
                self.0 +=
                    &format!("\n{} more did not fit; the text and JSON reports have them all.\n", items.len() - shown);
                return;
            }
            self.0 += &item;
        }
    }
}

/// The vetoes, and all else that is at stake, in less than `room` bytes.
///
/// Where they cannot all be named, the instances of one block are counted, and then the blocks are.
fn stakes(report: &Report, vetoes: &[Vec<Finding<'_>>], sources: &Sources, room: usize) -> String {
    let names_input = report.inputs.len() > 1;
    // A flag that is cut short could skip more than was meant.
    let skip_line = report.skip_line().filter(|line| !report.is_observed && line.len() <= LONGEST_TEXT);
    let at_stake =
        HEADINGS.map(|(stake, _)| Vec::from_iter(report.rows_with_inputs().filter(|(_, row)| row.has_at_stake(stake))));
    let text = |(most, counts_instances): (usize, bool)| {
        let mut text = if vetoes.is_empty() { "" } else { "\n#### Vetoes\n\n" }.to_owned();
        text.extend(vetoes.iter().take(most).map(|group| finding(group, sources, names_input, most)));
        if vetoes.len() > most {
            text += &format!("- {} more vetoes\n", vetoes.len() - most);
        }
        if let Some((words, flags)) = skip_line.as_ref().and_then(|line| line.split_once(": ")) {
            text += &format!("\n{words}: {}\n", code(flags));
        }
        for ((stake, heading), rows) in HEADINGS.into_iter().zip(&at_stake).filter(|(_, rows)| !rows.is_empty()) {
            let lines =
                rows.iter().map(|(input, row)| stake_line(row, stake, names_input.then_some(input), counts_instances));
            text += &format!("\n#### {heading} ({})\n\n{}", rows.len(), counted_list(&Vec::from_iter(lines), most));
        }
        text
    };
    let tries =
        [(usize::MAX, false), (usize::MAX, true)].into_iter().chain((0..10).map(|halved| (512 >> halved, true)));
    tries.map(text).find(|text| text.len() < room).unwrap_or_default()
}

/// With `counts_instances`, it leaves out what tells the instances of one block apart.
fn stake_line(row: &Row<'_>, stake: Stake, input: Option<&Judged>, counts_instances: bool) -> String {
    let Change { address, metadata, .. } = row.change();
    let our_move = row.decisions().iter().find(|one| one.kind == Kind::Move && stake == Stake::Moved);
    let parts = [
        Some(if counts_instances { code(&without_keys(address)) } else { code(address) }),
        metadata.deposed.as_ref().map(|_| " (a deposed object)".to_owned()),
        metadata.moved_from.as_ref().filter(|_| !counts_instances).map(|from| format!(", from {}", code(from))),
        input.map(|input| format!(" in {}", code(&input.name))),
        our_move
            .filter(|_| !counts_instances)
            .map(|one| format!(", by {}: {}", code(&one.policy), escape(&one.reason))),
    ];
    parts.into_iter().flatten().collect()
}

/// A list of `most` items at most, in which a run of equal lines is one item.
fn counted_list(lines: &[String], most: usize) -> String {
    let (mut runs, mut list) = (lines.chunk_by(|one, other| one == other), String::new());
    for run in runs.by_ref().take(most) {
        let count = if run.len() > 1 { format!(", {} of them", run.len()) } else { String::new() };
        list += &format!("- {}{count}\n", run[0]);
    }
    match runs.flatten().count() {
        0 => list,
        rest => format!("{list}- {rest} more, which the text and JSON reports name\n"),
    }
}

fn plan(input: &Judged) -> String {
    let [_, steered] = text::totals(std::slice::from_ref(input));
    format!("| {} | {} | {steered} |\n", escape(&input.name), Verdict::of(&input.judgement))
}

/// Those with one policy, kind and reason, in the order of their first.
fn alike(findings: Vec<Finding<'_>>) -> Vec<Vec<Finding<'_>>> {
    grouped(findings, |found| (&found.decision.policy, found.decision.kind, found.explanation()))
}

fn finding(group: &[Finding<'_>], sources: &Sources, names_input: bool, most_named: usize) -> String {
    let (first, kind) = (&group[0], group[0].decision.kind);
    let kind = if first.inactive.is_some() { format!("~~{kind}~~") } else { format!("**{kind}**") };
    let subject = |found: &Finding<'_>| {
        let targets = Some(found.targets())
            .filter(|targets| !targets.is_empty())
            .map(|targets| format!("{} of ", code(&targets)));
        let place =
            found.position(sources).map(|at| at.to_string()).or_else(|| names_input.then(|| found.input.name.clone()));
        let place = place.map(|place| format!(" in {}", code(&place)));
        [targets, Some(code(&found.row.change().address)), place].into_iter().flatten().collect::<String>()
    };
    let (policy, explanation) = (code(&first.decision.policy), escape(&first.explanation()));
    if group.len() == 1 {
        return format!("- {kind} {}, by {policy}: {explanation}\n", subject(first));
    }
    let named: String = group.iter().take(most_named).map(|found| format!("  - {}\n", subject(found))).collect();
    let more =
        if group.len() > most_named { format!("  - and {} more\n", group.len() - most_named) } else { String::new() };
    format!("- {kind} of {} resources, by {policy}: {explanation}\n{named}{more}", group.len())
}

fn diff(item: &Item<'_>, input: Option<&String>) -> String {
    let block = text::without_colour(&text::of_item(item, &Told::without_vetoes(), text::Shown::All));
    let mut lines = input.map(|name| format!("# {}\n", printable(name))).unwrap_or_default();
    for line in block.trim_end().lines() {
        // GitHub colours a line by its first character, and knows `!` for a change.
        let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
        lines += &match line[indent.len()..].split_once(' ') {
            Some((sign @ ("+" | "-" | "-/+" | "+/-"), rest)) => format!("{sign}{indent} {rest}\n"),
            Some(("~" | "!", rest)) => format!("!{indent} {rest}\n"),
            _ => format!("{line}\n"),
        };
    }
    let lines = cut(&lines, LONGEST_DIFF);
    let fence = "`".repeat(longest_backticks(&lines).max(2) + 1);
    format!("{fence}diff\n{}\n{fence}\n", lines.trim_end())
}

fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

pub fn code(text: &str) -> String {
    let text = cut(printable(text), LONGEST_TEXT);
    match longest_backticks(&text) {
        0 if !text.is_empty() => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

/// Mentions, issue numbers, emoji and bare links are found after unescaping, so an unseen word joiner parts them.
pub fn escape(text: &str) -> String {
    let text = cut(printable(text.trim()), LONGEST_TEXT);
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_list_mark = "-+.)".contains(character) && before.bytes().all(|byte| byte.is_ascii_digit());
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            _ if is_list_mark || r"\`*_[]|~#$".contains(character) => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
        let joins = match character {
            '@' | '#' => true,
            ':' => after.starts_with("//") || !before.ends_with(|last: char| last.is_alphanumeric() || last == ':'),
            'w' => after.starts_with("w."),
            _ => false,
        };
        if joins && !after.starts_with(' ') {
            escaped += "&#8288;";
        }
    }
    escaped
}
