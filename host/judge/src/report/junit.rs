//! JUnit XML: a suite for each plan, and a case for each resource. A case fails where the run does.

use std::io::{self, Write};

use diffwarden_core::decision::Kind;
use diffwarden_support::printable::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::finding::Finding;
use super::source::Sources;
use super::{FailOn, Judged, Report, Row, rows};

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (mut document, sources) = (quick_junit::Report::new("diffwarden"), Sources::new());
    for input in &report.inputs {
        let mut suite = TestSuite::new(printable(&input.name));
        suite.add_test_cases(rows(&input.judgement).map(|row| resource(report, input, row, &sources)));
        document.add_test_suite(suite);
    }
    let mut run = TestSuite::new("diffwarden");
    for (number, error) in report.all_errors().iter().enumerate() {
        let status = failed(NonSuccessKind::Error, "error", &printable(&error.to_string()));
        run.add_test_case(case("diffwarden", &format!("error {}", number + 1), status));
    }
    for (number, warning) in report.all_warnings().iter().enumerate() {
        let status = match report.fail_on {
            Some(FailOn::Warn) => failed(NonSuccessKind::Failure, "warn", &printable(warning)),
            _ => TestCaseStatus::success(),
        };
        let mut case = case("diffwarden", &format!("warning {}", number + 1), status);
        case.set_system_out(printable(warning));
        run.add_test_case(case);
    }
    // Some readers refuse a report with no case.
    if document.tests + run.tests == 0 {
        run.add_test_case(case("diffwarden", "no changes", TestCaseStatus::success()));
    }
    let exceptions =
        report.setup.exceptions(true).into_iter().map(|(label, text)| format!("{label}: {}\n", printable(&text)));
    run.set_system_out(format!("{}Verdict: {}.", exceptions.collect::<String>(), report.verdict()));
    document.add_test_suite(run).serialize(out).map_err(io::Error::other)
}

fn resource(report: &Report, input: &Judged, row: Row<'_>, sources: &Sources) -> TestCase {
    let (findings, change) = (Finding::of(input, row), row.change());
    let fails = |finding: &&Finding<'_>| match (finding.decision.kind, report.fail_on) {
        _ if finding.inactive.is_some() => false,
        (Kind::Veto, _) | (_, Some(FailOn::Warn)) => true,
        (Kind::Warn, _) | (_, None) => false,
        (_, Some(fail_on)) => row.steering_fails(fail_on),
    };
    let details: String = findings.iter().map(|finding| finding.message() + "\n").collect();
    let mut status = TestCaseStatus::success();
    if let Some(gravest) = findings.iter().find(fails) {
        status = failed(NonSuccessKind::Failure, gravest.decision.kind.name(), &gravest.message());
        status.set_description(&details);
    }
    let deposed = change.metadata.deposed.as_ref().map(|key| format!(" (deposed object {key})")).unwrap_or_default();
    let mut case = case(&input.name, &format!("{}{deposed}", change.address), status);
    if let Some(position) = findings.first().and_then(|finding| finding.position(sources)) {
        case.extra.insert("file".into(), printable(&position.file).into());
        case.extra.insert("line".into(), position.line.to_string().into());
    }
    if !details.is_empty() {
        case.set_system_out(details);
    }
    case
}

fn case(class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(printable(name), status);
    case.set_classname(printable(class));
    case
}

fn failed(kind: NonSuccessKind, name: &str, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(name).set_message(message);
    status
}
