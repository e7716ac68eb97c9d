//! The verdict of a run, and its exit code.

use diffwarden_core::decision::Kind;
use serde::{Deserialize, Serialize};

use super::Report;
use crate::judge::Judgement;

/// In rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Steer,
    Veto,
    Error,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum FailOn {
    /// A warning exits 1.
    Warn,
    /// A plan that needs steering exits 3.
    #[default]
    Steer,
    /// A plan that needs steering exits 0, unless it is vetoed as written.
    Veto,
}

impl Verdict {
    pub fn of(judgement: &Judgement) -> Self {
        let of_kind = |kind: Kind| match kind {
            Kind::Veto => Self::Veto,
            Kind::Warn => Self::Pass,
            _ => Self::Steer,
        };
        let decisions = judgement.rulings.values().flat_map(|ruling| &ruling.outcome.decisions);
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

    pub fn exit_code(&self, fail_on: FailOn) -> u8 {
        let is_warned = || {
            !self.all_warnings().is_empty()
                || self.rows().flat_map(|row| row.decisions()).any(|decision| decision.kind == Kind::Warn)
        };
        match self.verdict() {
            Verdict::Error => 2,
            Verdict::Veto => 1,
            _ if fail_on == FailOn::Warn && is_warned() => 1,
            // `check` enforces nothing, so it must not pass a plan that only steering makes safe.
            Verdict::Steer if fail_on != FailOn::Veto || self.is_vetoed_as_written() => 3,
            Verdict::Steer | Verdict::Pass => 0,
        }
    }
}
