//! An impact for people, for tools and for a pull request: by rule, and then by repository and plan.

use std::io::{self, Write};

use diffwarden_judge::report::markdown::{LIMIT, code, escape};
use diffwarden_support::printable::printable;
use serde_json::json;

use super::{Effect, Impact, InPlan};

const MOST_NAMED: usize = 3;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

fn heading(effect: Effect) -> &'static str {
    match effect {
        Effect::Fails => "Newly an error",
        Effect::Vetoed => "Newly vetoed",
        Effect::InDoubt => "Perhaps newly vetoed",
        Effect::Steered => "Newly steered",
        Effect::Warned => "Newly warned of",
        Effect::Cleared => "No longer vetoed or steered",
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn totals(plans: &[InPlan]) -> String {
    let (resources, in_plans) = (plans.iter().map(|plan| plan.count).sum(), counted(plans.len(), "plan"));
    if resources == 0 { in_plans } else { format!("{} in {in_plans}", counted(resources, "resource")) }
}

fn addresses(plan: &InPlan, spell: impl Fn(&str) -> String) -> String {
    let named: Vec<String> = plan.addresses.iter().take(MOST_NAMED).map(|address| spell(address)).collect();
    let more = if plan.count > MOST_NAMED { format!(" and {} more", plan.count - MOST_NAMED) } else { String::new() };
    named.join(", ") + &more
}

fn reason(plan: &InPlan) -> String {
    if plan.count > 1 { format!("for the first: {}", plan.reason) } else { plan.reason.clone() }
}

pub(super) fn write(impact: &Impact, format: Format, out: &mut impl Write) -> io::Result<()> {
    let result = format!("The {} changes {} of {}.", impact.role, impact.changed_plans, counted(impact.plans, "plan"));
    match format {
        Format::Text => text(impact, out).and_then(|()| writeln!(out, "{result}")),
        Format::Markdown => markdown(impact, &result, out),
        Format::Json => {
            let (mut changes, errors) = (Vec::new(), &impact.errors);
            for ((effect, rule), plans) in &impact.changes {
                changes.push(json!({"effect": effect, "rule": rule, "plans": plans}));
            }
            let document = json!({"format": 1, "plans": impact.plans, "changed_plans": impact.changed_plans, "changes": changes, "errors": errors});
            diffwarden_judge::report::write_json(&document, out)
        }
    }
}

fn text(impact: &Impact, out: &mut impl Write) -> io::Result<()> {
    for ((effect, rule), plans) in &impact.changes {
        let by = if rule.is_empty() { String::new() } else { format!(" by {}", printable(rule)) };
        writeln!(out, "{}{by}: {}", heading(*effect), totals(plans))?;
        for of_one in plans.chunk_by(|one, other| one.repository == other.repository) {
            if !of_one[0].repository.is_empty() {
                writeln!(out, "  {}", printable(&of_one[0].repository))?;
            }
            for plan in of_one {
                let line = format!("{}: {}", plan.plan, addresses(plan, str::to_owned));
                writeln!(out, "    {}", printable(line.trim_end_matches([':', ' '])))?;
                writeln!(out, "        {}", printable(&reason(plan)))?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Every rule gets its line in the table, and an equal share of the room for its plans.
fn markdown(impact: &Impact, result: &str, out: &mut impl Write) -> io::Result<()> {
    let mut page = format!("<!-- diffwarden impact -->\n### diffwarden: impact\n\n{result}\n");
    if !impact.errors.is_empty() {
        page += &format!("\n**{} could not be judged.**\n", counted(impact.errors.len(), "input"));
    }
    if !impact.changes.is_empty() {
        page += "\n| Effect | Rule | Where |\n|---|---|---|\n";
    }
    for ((effect, rule), plans) in &impact.changes {
        page += &format!("| {} | {} | {} |\n", heading(*effect), escape(rule), totals(plans));
    }
    let room = LIMIT.saturating_sub(page.len()) / impact.changes.len().max(1);
    for ((effect, rule), plans) in impact.changes.iter().filter(|_| room > 500) {
        let end = page.len() + room - 100;
        let by = if rule.is_empty() { String::new() } else { format!("By {}:", code(rule)) };
        page += &format!("\n<details><summary>{}</summary>\n\n{by}\n\n", heading(*effect));
        for (shown, plan) in plans.iter().enumerate() {
            let repository =
                if plan.repository.is_empty() { String::new() } else { format!("{}, ", code(&plan.repository)) };
            let line =
                format!("- {repository}{}: {} {}\n", code(&plan.plan), addresses(plan, code), escape(&reason(plan)));
            if page.len() + line.len() > end {
                page += &format!("\n{} more did not fit.\n", plans.len() - shown);
                break;
            }
            page += &line;
        }
        page += "\n</details>\n";
    }
    out.write_all(page.as_bytes())
}
