//! What a run found, and its formats.

mod decision_lines;
mod destination;
mod diff_lines;
mod finding;
mod github;
mod grouping;
mod json;
mod junit;
pub mod markdown;
mod sarif;
mod setup;
mod source;
mod stake;
pub mod text;
mod verdict;

use std::hash::Hash;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use diffwarden_config::{FailOn, Policy};
use diffwarden_core::decision::{Decision, Inactive, SkipRule};
use diffwarden_core::diff::Delta;
use diffwarden_core::path::lookup;
use diffwarden_core::plan::{Action, Change, ChangeId, ChangedBy};
use diffwarden_core::steer::View;
use diffwarden_formats::Slice;
use diffwarden_support::failure::Failure;
use diffwarden_support::printable::shell_word;
use foldhash::{HashMap, HashSet};

pub use destination::Destination;
pub use diff_lines::spell_short;
pub use json::write_json;
pub use setup::{RunSetup, WaiverStatus};
pub use stake::{Stake, Veto};
pub use verdict::Verdict;

use crate::{JudgedChange, Judgement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Sarif,
    Junit,
    Github,
}

impl Format {
    pub const NAMES: [(&str, Self); 6] = [
        ("text", Self::Text),
        ("json", Self::Json),
        ("markdown", Self::Markdown),
        ("sarif", Self::Sarif),
        ("junit", Self::Junit),
        ("github", Self::Github),
    ];
}

#[derive(Default)]
pub struct Report {
    pub inputs: Vec<Judged>,
    /// What went wrong outside any one judgement.
    pub errors: Vec<Failure>,
    pub warnings: Vec<String>,
    pub setup: RunSetup,
    /// None where the decisions are enforced, so that only a veto fails.
    pub fail_on: Option<FailOn>,
    /// Nothing is enforced, and nothing fails.
    pub is_observed: bool,
    /// Like changes and standing holds are listed one by one.
    pub is_expanded: bool,
}

pub struct Judged {
    pub name: String,
    pub judgement: Judgement,
    /// The plan's JSON, for its digest.
    pub text: Option<Slice>,
    /// Where to look for the plan's code before the working folder.
    pub folder: Option<PathBuf>,
}

impl Judged {
    pub fn new(name: String, judgement: Judgement) -> Self {
        Self { name, judgement, text: None, folder: None }
    }
}

/// One resource that changes or has a decision.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub judgement: &'a Judgement,
    pub id: ChangeId,
    /// None if an error kept the change from being judged.
    pub judged: Option<&'a JudgedChange>,
}

impl Report {
    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Text => text::write(self, false, out),
            Format::Json => json::write(self, out),
            Format::Markdown => markdown::write(self, out),
            Format::Sarif => sarif::write(self, out),
            Format::Junit => junit::write(self, out),
            Format::Github => github::write(self, out),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.inputs.iter().flat_map(|input| rows(&input.judgement))
    }

    fn rows_with_inputs(&self) -> impl Iterator<Item = (&Judged, Row<'_>)> {
        self.inputs.iter().flat_map(|input| rows(&input.judgement).map(move |row| (input, row)))
    }

    /// How many of the code's values the decisions keep from being in force.
    pub fn held(&self) -> usize {
        let holding: HashSet<&str> =
            self.setup.policies.iter().filter(|policy| policy.holds_values_back()).map(Policy::name).collect();
        let of_row = |row: Row<'_>| {
            let planned = |path| lookup(&row.change().body().after, path).filter(|value| !value.is_empty());
            let edits = row.decisions().iter().filter(|one| one.kind.edits() && holding.contains(&*one.policy));
            let held = edits.filter_map(|edit| {
                // AWS providers repeat each tag there.
                let path =
                    edit.path.as_ref().filter(|path| !matches!(path.attribute(), Some("tags_all" | "tagsAll")))?;
                edit.value.as_ref().is_none_or(|set| planned(path).is_some_and(|given| given != set)).then_some(path)
            });
            held.collect::<HashSet<_>>().len()
        };
        self.rows().map(of_row).sum()
    }

    pub fn all_errors(&self) -> Vec<Failure> {
        let of_inputs = self
            .inputs
            .iter()
            .flat_map(|input| input.judgement.errors.iter().map(|error| error.clone().at(&input.name)));
        self.errors.iter().cloned().chain(of_inputs).collect()
    }

    /// The warnings that belong to no resource.
    pub fn all_warnings(&self) -> Vec<String> {
        let of_inputs = self
            .inputs
            .iter()
            .flat_map(|input| input.judgement.warnings.iter().map(|warning| format!("{}: {warning}", input.name)));
        self.warnings.iter().cloned().chain(of_inputs).collect()
    }
}

/// The flags that go on without a policy, to be appended to a command. None for one that cannot be skipped.
pub fn skip_flag(policy: &str, address: Option<&str>, skip_rule: SkipRule) -> Option<String> {
    let argument = address.map_or_else(|| policy.to_owned(), |address| format!("{policy}={address}"));
    let reason = match skip_rule {
        SkipRule::Free => "",
        SkipRule::WithReason => " --reason TEXT",
        SkipRule::None => return None,
    };
    Some(format!("--skip {}{reason}", shell_word(&argument)))
}

pub fn rows(judgement: &Judgement) -> impl Iterator<Item = Row<'_>> {
    judgement.plan.ids_and_whole().map(|id| Row::new(judgement, id)).filter(Row::is_listed)
}

/// Groups the items that have the same key. The groups are in the order of their first items.
fn grouped<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::default());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

impl<'a> Row<'a> {
    pub fn new(judgement: &'a Judgement, id: ChangeId) -> Self {
        Self { judgement, id, judged: judgement.changes.get(&id) }
    }

    /// The change as the engine planned it.
    pub fn as_written(&self) -> &'a Arc<View> {
        self.judgement.plan.view(self.id)
    }

    pub fn change(&self) -> &'a Change {
        &self.judgement.plan[self.id]
    }

    /// The action with the decisions in force.
    pub fn action(&self) -> Action {
        self.judged.map_or(self.change().action, |judged| judged.outcome.view.action)
    }

    pub fn is_retained(&self) -> bool {
        self.judged.map_or(self.change().metadata.retained, |judged| judged.outcome.view.retained)
    }

    pub fn decisions(&self) -> &'a [Decision] {
        self.judged.map_or(&[], |judged| &judged.outcome.decisions)
    }

    pub fn inactive(&self) -> &'a [Inactive] {
        self.judged.map_or(&[], |judged| &judged.outcome.inactive)
    }

    /// The addresses of the changes that had caused this one, and were steered away.
    pub fn follows(&self) -> Vec<&'a str> {
        let plan = &self.judgement.plan;
        self.judged.iter().flat_map(|judged| &judged.follows).map(|&id| plan[id].address.as_str()).collect()
    }

    /// The differences as written whose cause is known.
    pub fn changed_by(&self) -> Vec<(&'a Delta, ChangedBy)> {
        let is_compared = matches!(self.change().action, Action::Update | Action::Replace);
        if is_compared { self.judgement.plan.changed_by(self.id, self.as_written()) } else { Vec::new() }
    }

    pub fn is_vetoed_as_written(&self) -> bool {
        self.judged.is_some_and(|judged| judged.outcome.vetoed_as_written)
    }

    pub fn skip_flag(&self, decision: &Decision) -> Option<String> {
        let address = (self.id != self.judgement.plan.whole()).then_some(self.change().address.as_str());
        skip_flag(&decision.policy, address, decision.skip_rule)
    }

    fn is_listed(&self) -> bool {
        let (action, metadata) = (self.change().action, &self.change().metadata);
        let is_marked = metadata.imported || metadata.moved_from.is_some() || metadata.uncertain.is_some();
        action != Action::NoOp
            || self.action() != Action::NoOp
            || is_marked
            || self.is_vetoed_as_written()
            || !self.decisions().is_empty()
            || !self.inactive().is_empty()
    }
}
