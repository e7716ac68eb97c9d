//! GitHub Actions annotations. GitHub shows only the first few of each level, so the gravest come first.

use std::io::{self, Write};

use diffwarden_support::printable::printable;

use super::finding::{Finding, Severity};
use super::source::Sources;
use super::{Report, Stake};

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    for error in report.all_errors() {
        writeln!(out, "::error title=diffwarden::{}", data(&error.to_string()))?;
    }
    let (sources, findings) = (Sources::new(), Finding::all(report));
    let (vetoes, others) = findings.split_at(findings.partition_point(|finding| finding.severity() == Severity::Error));
    vetoes.iter().try_for_each(|finding| write_finding(report, finding, &sources, out))?;
    // One annotation for all, since GitHub shows so few.
    for (stake, title) in [(Stake::Destroyed, "destroyed"), (Stake::Replaced, "replaced")] {
        let addresses = report.addresses_at_stake(stake);
        if !addresses.is_empty() {
            writeln!(out, "::notice title=diffwarden%3A {title}::{}", data(&addresses.join(", ")))?;
        }
    }
    others.iter().try_for_each(|finding| write_finding(report, finding, &sources, out))?;
    for warning in report.all_warnings() {
        writeln!(out, "::warning title=diffwarden::{}", data(&warning))?;
    }
    for (label, exception) in report.setup.exceptions(true) {
        writeln!(out, "::notice title=diffwarden::{label}: {}", data(&exception))?;
    }
    writeln!(out, "Verdict: {}. {}", report.verdict(), report.meaning())
}

fn write_finding(report: &Report, finding: &Finding<'_>, sources: &Sources, out: &mut impl Write) -> io::Result<()> {
    let level = match finding.severity() {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let place = finding.position(sources).map(|at| format!("file={},line={},", property(&at.file), at.line));
    let title = property(&format!("diffwarden {} ({})", finding.decision.kind, finding.decision.policy));
    let input = if report.inputs.len() > 1 { format!("{}: ", finding.input.name) } else { String::new() };
    writeln!(out, "::{level} {}title={title}::{}", place.unwrap_or_default(), data(&(input + &finding.message())))
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
