//! The verdict of a run, and its exit code.

use std::fmt;

use diffwarden_config::FailOn;
use diffwarden_core::decision::Kind;
use serde::{Deserialize, Serialize};

use super::{Report, Row};
use crate::Judgement;

/// In rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Steer,
    Veto,
    /// A test case cannot expect this verdict. It names the error instead.
    #[serde(skip_deserializing)]
    Error,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pass => "pass",
            Self::Steer => "steer",
            Self::Veto => "veto",
            Self::Error => "error",
        })
    }
}

impl Verdict {
    pub fn of(judgement: &Judgement) -> Self {
        let of_kind = |kind: Kind| match kind {
            Kind::Veto => Self::Veto,
            Kind::Warn => Self::Pass,
            Kind::Ignore | Kind::RideAlong | Kind::Replace | Kind::Set | Kind::Retain | Kind::Move => Self::Steer,
        };
        let decisions = judgement.changes.values().flat_map(|judged| &judged.outcome.decisions);
        let failed = (!judgement.errors.is_empty()).then_some(Self::Error);
        decisions.map(|decision| of_kind(decision.kind)).chain(failed).max().unwrap_or(Self::Pass)
    }
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        let failed = (!self.errors.is_empty()).then_some(Verdict::Error);
        self.inputs.iter().map(|input| Verdict::of(&input.judgement)).chain(failed).max().unwrap_or(Verdict::Pass)
    }

    pub fn is_vetoed_as_written(&self) -> bool {
        self.rows().any(|row| row.is_vetoed_as_written())
    }

    /// The verdict as a sentence.
    pub fn meaning(&self) -> &'static str {
        match self.verdict() {
            Verdict::Steer | Verdict::Veto if self.is_observed => "This run is only observed, so nothing is enforced.",
            Verdict::Pass => "Fine to apply as written.",
            Verdict::Steer if self.is_vetoed_as_written() => {
                "Vetoed as written, and fine only with these decisions in force."
            }
            Verdict::Steer if self.fail_on.is_none() => "These decisions are in force.",
            Verdict::Steer => "A plain apply would skip these decisions, so apply it through diffwarden.",
            Verdict::Veto => "This must not be applied.",
            Verdict::Error => "Not everything could be judged.",
        }
    }

    pub fn exit_code(&self, fail_on: FailOn) -> u8 {
        let is_warned = || {
            !self.all_warnings().is_empty()
                || self.rows().flat_map(|row| row.decisions()).any(|decision| decision.kind == Kind::Warn)
        };
        match self.verdict() {
            _ if self.is_observed => 0,
            Verdict::Error => 2,
            Verdict::Veto => 1,
            _ if fail_on == FailOn::Warn && is_warned() => 1,
            Verdict::Steer if self.rows().any(|row| row.steering_fails(fail_on)) => 3,
            Verdict::Steer | Verdict::Pass => 0,
        }
    }
}

impl Row<'_> {
    /// `check` enforces nothing, so it must not pass a plan that only steering makes safe or compliant.
    pub(super) fn steering_fails(&self, fail_on: FailOn) -> bool {
        let mut steering = self.decisions().iter().filter(|decision| decision.kind.steers());
        self.is_vetoed_as_written() || steering.any(|decision| fail_on != FailOn::Veto || decision.mandatory)
    }
}
