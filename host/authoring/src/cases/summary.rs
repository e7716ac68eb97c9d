//! The results of a test run, for people and as JUnit XML.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
pub use diffwarden_rego::TestOutcome as Outcome;
use diffwarden_support::failure::Failure;
use diffwarden_support::printable::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::{BOLD, DIM, joined, name_of};

const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();

pub struct Tested {
    pub file: String,
    pub line: usize,
    pub name: String,
    pub outcome: Outcome,
}

impl Tested {
    pub fn broken_file(file: &Path, failure: Failure) -> Self {
        Self { file: name_of(file), line: 1, name: "the file".to_owned(), outcome: Outcome::Broken(failure) }
    }

    pub fn exit_code(&self) -> u8 {
        match self.outcome {
            Outcome::Passed => 0,
            Outcome::Failed(_) => 1,
            Outcome::Broken(_) => 2,
        }
    }

    fn lines(&self) -> Vec<String> {
        let lines = match &self.outcome {
            Outcome::Passed => Vec::new(),
            Outcome::Failed(lines) => lines.clone(),
            Outcome::Broken(failure) => vec![failure.headline(), failure.remedy.clone()],
        };
        lines.iter().map(|line| printable(line).into_owned()).collect()
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (name, file) = (printable(&self.name), printable(&self.file));
        let (word, legend) = match self.outcome {
            Outcome::Passed => return writeln!(out, "{GREEN}ok{GREEN:#}     {name}"),
            Outcome::Failed(_) if self.file.ends_with(".rego") => ("failed", ""),
            Outcome::Failed(_) => ("failed", ", - expected, + actual"),
            Outcome::Broken(_) => ("broken", ""),
        };
        writeln!(out, "{RED}{word}{RED:#} {BOLD}{name}{BOLD:#} {DIM}({file}:{}{legend}){DIM:#}", self.line)?;
        for line in self.lines() {
            let style = [('-', RED), ('+', GREEN)].into_iter().find(|(sign, _)| line.starts_with(*sign));
            let style = style.map_or(Style::new(), |(_, style)| style);
            writeln!(out, "       {style}{line}{style:#}")?;
        }
        Ok(())
    }
}

pub fn write_totals(results: &[Tested], unfired: &BTreeSet<&str>, out: &mut impl Write) -> io::Result<()> {
    if !unfired.is_empty() {
        writeln!(out, "\nNo case made these rules fire: {}.", printable(&joined(unfired)))?;
    }
    let [passed, failed, broken] =
        [0, 1, 2].map(|code| results.iter().filter(|tested| tested.exit_code() == code).count());
    let broken = if broken > 0 { format!(", {broken} could not be run") } else { String::new() };
    writeln!(out, "\n{BOLD}{passed} passed, {failed} failed{broken}.{BOLD:#}")
}

pub fn junit(results: &[Tested]) -> String {
    let mut report = Report::new("diffwarden policy test");
    for cases in results.chunk_by(|a, b| a.file == b.file) {
        let mut suite = TestSuite::new(&*printable(&cases[0].file));
        for tested @ Tested { file, name, outcome, .. } in cases {
            let mut status = match outcome {
                Outcome::Passed => TestCaseStatus::success(),
                Outcome::Failed(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Outcome::Broken(_) => TestCaseStatus::non_success(NonSuccessKind::Error),
            };
            status.set_description(tested.lines().join("\n"));
            let mut case = TestCase::new(&*printable(name), status);
            case.set_classname(&*printable(file));
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    report.to_string().unwrap_or_default()
}
