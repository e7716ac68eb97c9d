//! Decisions as CI systems want them: one finding for each reason, gravest first, with its place in the source.

use diffwarden_core::decision::{Decision, Inactive, Kind, Status};
use diffwarden_support::printable::printable;

use super::decision_lines::target;
use super::source::{Position, Sources};
use super::{Judged, Report, Row};

const MOST_PATHS: usize = 5;

/// In falling order of gravity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    /// It is not in force.
    Note,
}

pub struct Finding<'a> {
    pub input: &'a Judged,
    pub row: Row<'a>,
    /// The first of the decisions that share its policy, kind and reason.
    pub decision: &'a Decision,
    pub inactive: Option<&'a Inactive>,
    others: Vec<&'a Decision>,
}

impl<'a> Finding<'a> {
    /// Overruled and moot decisions ask nothing of a reader, and are left out.
    pub fn of(input: &'a Judged, row: Row<'a>) -> Vec<Self> {
        let set_aside = row.inactive().iter().filter(|other| !matches!(other.status, Status::Overruled | Status::Moot));
        let in_force = row.decisions().iter().map(|decision| (decision, None));
        let mut findings: Vec<Self> = Vec::new();
        for (decision, inactive) in in_force.chain(set_aside.map(|inactive| (&inactive.decision, Some(inactive)))) {
            let matter = |decision: &'a Decision| (decision.kind, &decision.policy, &decision.reason);
            match findings.last_mut().filter(|last| matter(last.decision) == matter(decision)) {
                Some(last) => last.others.push(decision),
                None => findings.push(Self { input, row, decision, inactive, others: Vec::new() }),
            }
        }
        findings
    }

    pub fn all(report: &'a Report) -> Vec<Self> {
        let mut findings: Vec<Self> = report.rows_with_inputs().flat_map(|(input, row)| Self::of(input, row)).collect();
        findings.sort_by_key(Self::severity);
        findings
    }

    pub fn severity(&self) -> Severity {
        if self.inactive.is_some() {
            return Severity::Note;
        }
        match self.decision.kind {
            Kind::Veto => Severity::Error,
            Kind::Warn | Kind::Ignore | Kind::RideAlong | Kind::Replace | Kind::Set | Kind::Retain | Kind::Move => {
                Severity::Warning
            }
        }
    }

    /// The paths and values, such as `size = 7, tags`. It may be empty.
    pub fn targets(&self) -> String {
        let shown = std::iter::once(&self.decision).chain(&self.others).take(MOST_PATHS);
        let targets: Vec<String> = shown.map(|decision| target(&self.row, decision)).collect();
        let more = (self.others.len() + 1).saturating_sub(MOST_PATHS);
        targets.join(",").trim().to_owned() + &if more > 0 { format!(" and {more} more") } else { String::new() }
    }

    /// The reason, and what qualifies it.
    pub fn explanation(&self) -> String {
        let reason = &self.decision.reason;
        match self.inactive {
            Some(inactive) => format!("{reason} (not in force: {})", inactive.why),
            None => reason.clone(),
        }
    }

    /// All of it on one printable line.
    pub fn message(&self) -> String {
        let (Decision { kind, policy, .. }, address) = (self.decision, &self.row.change().address);
        let deed = format!("{kind} {}", self.targets());
        printable(&format!("{address}: {} by {policy}: {}", deed.trim_end(), self.explanation())).into_owned()
    }

    pub fn position(&self, sources: &Sources) -> Option<Position> {
        sources.find(self.input, self.row.change(), self.decision.path.as_ref().and_then(|path| path.attribute()))
    }
}
