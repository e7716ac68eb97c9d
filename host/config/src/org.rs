//! The org's configuration is a floor: a repository can add to it, and take nothing away.

use std::collections::BTreeMap;

use diffwarden_core::authority::Authority;
use diffwarden_support::failure::{Failure, Result};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::file::{AwsAccount, ConfigFile, FailOn, Role};
use super::grants::GrantEntry;
use super::table::{Level, PolicyTable};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OrgTable {
    locks: Vec<Lock>,
    /// Globs over the repositories whose runs are only observed.
    observe: Vec<String>,
    /// The most that a repository may grant. None sets no bound.
    grants: Option<Vec<GrantEntry>>,
}

/// Something that the org can forbid its repositories.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lock {
    Skip,
    Var,
    Facts,
    Offline,
    Waivers,
    Components,
}

impl ConfigFile {
    pub(super) fn authority(&self) -> Authority {
        if self.role == Role::Org { Authority::Org } else { Authority::Repository }
    }

    pub fn is_locked(&self, lock: Lock) -> bool {
        self.org.as_ref().is_some_and(|org| org.contents.org.locks.contains(&lock))
    }

    pub fn is_observed(&self, repository_names: &[String]) -> bool {
        self.org.as_ref().is_some_and(|org| are_all_listed(repository_names, &org.contents.org.observe))
    }

    /// The most that this file may grant.
    pub fn org_bound(&self) -> Option<&[GrantEntry]> {
        self.org.as_ref()?.contents.org.grants.as_deref()
    }

    /// The file's `fail_on`, or the one given in its place, but never a laxer one than the org's.
    pub fn fail_on(&self, given: Option<FailOn>) -> FailOn {
        let of_org = self.org.as_ref().and_then(|org| org.contents.fail_on);
        given.or(self.contents.fail_on).into_iter().chain(of_org).min().unwrap_or_default()
    }

    /// The org's `notes` holds, if it has one, since its policies may rest on them.
    pub fn keeps_notes(&self) -> bool {
        self.org.as_ref().and_then(|org| org.contents.notes).or(self.contents.notes).unwrap_or(true)
    }

    /// The org's `[aws]` holds, if it has one.
    pub fn aws_accounts(&self) -> BTreeMap<String, AwsAccount> {
        let of_org = self.org.as_ref().and_then(|org| org.contents.aws.as_ref());
        of_org.or(self.contents.aws.as_ref()).map(|aws| aws.accounts.clone()).unwrap_or_default()
    }

    /// Refuses `what` if it is used although the org locks it.
    pub fn permit(&self, lock: Lock, is_used: bool, what: &str) -> Result<()> {
        let Some(org) = self.org.as_ref().filter(|_| is_used && self.is_locked(lock)) else { return Ok(()) };
        Err(Failure::new(format!("the org locks {what}"), "Go without it, or ask the org's owners.").at(org.name()))
    }
}

/// Every name has to match, so that a repository gains nothing by setting a variable beside its CI's own.
pub fn are_all_listed(repository_names: &[String], globs: &[String]) -> bool {
    let is_listed = |name: &String| globs.iter().any(|glob| WildMatch::new_case_insensitive(glob).matches(name));
    !repository_names.is_empty() && repository_names.iter().all(is_listed)
}

/// Checks a repository's version of a policy's table against the org's.
pub fn hold(floor: &PolicyTable, wanted: &PolicyTable) -> Result<()> {
    let level = floor.level();
    let refuse = |deed: &str| {
        let remedy = match level {
            Level::Overridable => "Remove that. A waiver or a one-off --skip may do instead.",
            _ => "Remove that, or ask the org's owners.",
        };
        let cause = format!("the org holds this policy at the level {level}, so a repository cannot {deed}");
        Err(Failure::new(cause, remedy))
    };
    let every_setting = ["*".to_owned()];
    let locked = floor.locked.as_deref().unwrap_or(if level == Level::Mandatory { &every_setting } else { &[] });
    let is_locked = |key: &str| locked.iter().any(|glob| WildMatch::new(glob).matches(key));
    let mut changed = wanted.settings.iter().filter(|(key, value)| floor.settings.get(*key) != Some(value));
    if let Some((key, _)) = changed.find(|(key, _)| is_locked(key)) {
        return refuse(&format!("change its locked setting `{key}`"));
    }
    match level {
        _ if wanted.locked != floor.locked => refuse("change which of its settings are locked"),
        Level::Off => Ok(()),
        _ if wanted.level() < level => refuse(&format!("lower it to {}", wanted.level())),
        _ if wanted.enforce_from > floor.enforce_from => refuse("put off its enforcement"),
        _ if wanted.select != floor.select => refuse("change its selectors"),
        _ if wanted.skip != floor.skip => refuse("skip addresses"),
        _ if wanted.grants != floor.grants => refuse("change its grants"),
        _ => Ok(()),
    }
}
