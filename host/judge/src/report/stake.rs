//! What a reviewer must not miss. Reports lead with it, and never cut it for size.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::decision::{Decision, Kind, SkipRule};
use diffwarden_core::path::PathSet;
use diffwarden_core::plan::{Action, ChangedBy, Role};
use diffwarden_support::printable::shell_word;
use serde::Serialize;

use super::{Report, Row, grouped};

/// With more addresses than this, a `--skip` names only the policy.
const MOST_SKIPPED: usize = 10;

/// In falling order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stake {
    Vetoed,
    Destroyed,
    Replaced,
    /// The state loses it, and the object lives on.
    Forgotten,
    Moved,
    /// It takes back a change that was made outside the code.
    Undone,
}

impl Stake {
    pub const ALL: [Self; 6] =
        [Self::Vetoed, Self::Destroyed, Self::Replaced, Self::Forgotten, Self::Moved, Self::Undone];
}

impl Row<'_> {
    pub fn has_at_stake(&self, stake: Stake) -> bool {
        let (action, metadata) = (self.action(), &self.change().metadata);
        match stake {
            Stake::Vetoed => self.decisions().iter().any(|decision| decision.kind == Kind::Veto),
            Stake::Destroyed => action == Action::Delete && metadata.role == Role::Managed,
            Stake::Replaced => action == Action::Replace,
            Stake::Forgotten => action == Action::Forget && metadata.role == Role::Managed,
            Stake::Moved => metadata.moved_from.is_some() && action != Action::Delete,
            Stake::Undone if action == Action::NoOp => false,
            Stake::Undone => {
                let edits = self.decisions().iter().filter(|decision| decision.kind.edits());
                let held = LazyCell::new(|| edits.filter_map(|edit| edit.path.clone()).collect::<PathSet>());
                self.changed_by().iter().any(|(delta, by)| *by != ChangedBy::Code && !held.covers(&delta.path))
            }
        }
    }

    /// The gravest thing about it. None for a routine change.
    pub fn stake(&self) -> Option<Stake> {
        Stake::ALL.into_iter().find(|&stake| self.has_at_stake(stake))
    }
}

/// One policy's one reason, and the resources that it vetoes.
pub struct Veto<'a> {
    pub decision: &'a Decision,
    pub rows: Vec<Row<'a>>,
}

impl Report {
    pub(super) fn addresses_at_stake(&self, stake: Stake) -> Vec<&str> {
        self.rows().filter(|row| row.has_at_stake(stake)).map(|row| &*row.change().address).collect()
    }

    pub fn vetoes(&self) -> Vec<Veto<'_>> {
        let decisions = self.rows().flat_map(|row| row.decisions().iter().map(move |decision| (decision, row)));
        let vetoes = decisions.filter(|(decision, _)| decision.kind == Kind::Veto);
        let groups = grouped(vetoes, |&(decision, _)| (&decision.policy, &decision.reason));
        let vetoes = groups.into_iter().map(|group| {
            let mut rows: Vec<Row<'_>> = group.iter().map(|&(_, row)| row).collect();
            rows.dedup_by_key(|row| std::ptr::from_ref(row.change()));
            Veto { decision: group[0].0, rows }
        });
        vetoes.collect()
    }

    /// The flags that go without every veto that can be skipped, to be appended to a command.
    pub fn skip_line(&self) -> Option<String> {
        let mut policies = BTreeMap::<&str, BTreeSet<Option<&str>>>::new();
        let (vetoes, mut needs_reason) = (self.vetoes(), false);
        for Veto { decision, rows } in vetoes.iter().filter(|veto| veto.decision.skip_rule != SkipRule::None) {
            needs_reason |= decision.skip_rule == SkipRule::WithReason;
            let changes = rows.iter().map(Row::change);
            let addresses = changes.map(|change| (change.metadata.role != Role::Plan).then_some(&*change.address));
            policies.entry(&decision.policy).or_default().extend(addresses);
        }
        let mut flags = Vec::new();
        for (policy, addresses) in policies {
            let named: Option<Vec<&str>> = addresses.into_iter().collect();
            let arguments = match named.filter(|named| named.len() <= MOST_SKIPPED) {
                Some(named) => named.iter().map(|address| format!("{policy}={address}")).collect(),
                None => vec![policy.to_owned()],
            };
            flags.extend(arguments.iter().map(|argument| format!("--skip {}", shell_word(argument))));
        }
        let them = if vetoes.len() == 1 { "it" } else { "them" };
        let reason = if needs_reason { " --reason TEXT" } else { "" };
        (!flags.is_empty()).then(|| format!("To go without {them}: {}{reason}", flags.join(" ")))
    }
}
