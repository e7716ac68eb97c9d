//! `diffwarden impact OLD NEW PATH...`: what another configuration would have decided otherwise.

mod output;
mod side;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use diffwarden_config::ConfigFile;
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::ChangeId;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::{Judge, Judgement, waiting_rego};
use diffwarden_support::failure::{Failure, Result};
use serde::Serialize;

pub use self::output::Format;
pub use self::side::Role;
use crate::replay::{Replay, Subject, map_plans};

/// Of one rule in one plan. The others are only counted.
const MOST_ADDRESSES: usize = 20;

/// In falling order of gravity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// The plan can be judged only under the old configuration.
    Fails,
    Vetoed,
    /// A guard cannot tell from this plan, so the real run may be vetoed.
    InDoubt,
    Steered,
    Warned,
    Cleared,
}

#[derive(Serialize)]
struct InPlan {
    repository: String,
    plan: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    workspace: Option<String>,
    count: usize,
    addresses: Vec<String>,
    /// That of the first address.
    reason: String,
}

#[derive(Default)]
struct Impact {
    role: &'static str,
    plans: usize,
    changed_plans: usize,
    /// By the effect and the rule.
    changes: BTreeMap<(Effect, String), Vec<InPlan>>,
    errors: Vec<Failure>,
}

pub struct Request<'a> {
    pub sides: [&'a Path; 2],
    /// None to go by what the files look like.
    pub role: Option<Role>,
    pub format: Format,
    /// The mildest effect that fails.
    pub fail_on: Effect,
}

/// Returns the exit code.
pub fn run(options: &RunOptions, request: &Request<'_>, files: &[PathBuf], errors: Vec<Failure>) -> Result<u8> {
    let role = request.role.unwrap_or_else(|| Role::of(request.sides));
    let [old, new] = request.sides.map(|path| move |recorded| role.configure(path, &options.config, recorded));
    // A mistake in either is told once, and not for every plan.
    for file in [old(Some(ConfigFile::default()))?, new(Some(ConfigFile::default()))?] {
        options.judge(&file)?;
    }
    let mut impact = Impact { role: role.in_words(), errors, ..Impact::default() };
    for compared in map_plans(files, || [Replay::new(options, &old), Replay::new(options, &new)], compare) {
        match compared {
            Ok(changes) => {
                impact.plans += 1;
                impact.changed_plans += usize::from(!changes.is_empty());
                changes.into_iter().for_each(|(key, in_plan)| impact.changes.entry(key).or_default().push(in_plan));
            }
            Err(failure) => impact.errors.push(failure),
        }
    }
    impact.changes.values_mut().for_each(|plans| plans.sort_by(|one, other| one.repository.cmp(&other.repository)));
    diffwarden_support::output::plain(|out| output::write(&impact, request.format, out))?;
    diffwarden_support::output::print_errors(&impact.errors);
    Ok(match impact.changes.keys().next().map(|(effect, _)| *effect).filter(|gravest| *gravest <= request.fail_on) {
        _ if !impact.errors.is_empty() => 2,
        Some(Effect::Fails | Effect::Vetoed | Effect::InDoubt) => 1,
        Some(_) => 3,
        None => 0,
    })
}

/// The reason of each decision in force, by its policy, address, effect, and what it does.
fn decisions<'a>(
    judge: &Judge,
    judgement: &'a Judgement,
    waiting_rego: &'a BTreeMap<ChangeId, Decision>,
) -> BTreeMap<(&'a str, &'a str, Effect, String), &'a str> {
    let is_rego = |name: &str| judge.policy_set.named(name).is_some_and(|policy| policy.rego().is_some());
    let only_warns = |name: &str| judge.policy_set.named(name).is_some_and(|policy| policy.declaration.name == "warn");
    let in_doubt = |(&id, one): (&ChangeId, &'a Decision)| {
        ((&*one.policy, judgement.plan[id].address.as_str(), Effect::InDoubt, String::new()), one.reason.as_str())
    };
    let mut all: BTreeMap<_, _> = waiting_rego.iter().map(in_doubt).collect();
    for (&id, judged) in &judgement.changes {
        for one in &judged.outcome.decisions {
            let (effect, deed) = match one.kind {
                // One name such as `deny` stands for many checks, and doubt of one must not hide another.
                _ if one.in_doubt && is_rego(&one.policy) => (Effect::InDoubt, one.reason.clone()),
                _ if one.in_doubt && !only_warns(&one.policy) => (Effect::InDoubt, String::new()),
                Kind::Veto => (Effect::Vetoed, String::new()),
                Kind::Warn => (Effect::Warned, String::new()),
                kind => (Effect::Steered, format!("{:?}", (kind, &one.path, &one.value, &one.from))),
            };
            all.entry((&*one.policy, judgement.plan[id].address.as_str(), effect, deed)).or_insert(one.reason.as_str());
        }
    }
    all
}

fn compare(replays: &mut [Replay<'_>; 2], subject: &Subject) -> Result<BTreeMap<(Effect, String), InPlan>> {
    let in_plan = |reason: &str| InPlan {
        repository: subject.repository().to_owned(),
        plan: subject.name.clone(),
        workspace: subject.plan.metadata.workspace.clone(),
        count: 0,
        addresses: Vec::new(),
        reason: reason.to_owned(),
    };
    let [old, new] = replays.each_mut().map(|replay| replay.judge(subject));
    let (old, new) = match (old, new) {
        (Ok(_), Err(failure)) => {
            return Ok(BTreeMap::from([((Effect::Fails, String::new()), in_plan(&failure.cause))]));
        }
        (old, new) => (old?, new?),
    };
    let [old_waiting, new_waiting] = [&old, &new].map(|(judge, judgement)| waiting_rego(judge, &judgement.plan));
    let (old, new) = (decisions(old.0, &old.1, &old_waiting), decisions(new.0, &new.1, &new_waiting));
    let added = new.iter().filter(|(key, _)| !old.contains_key(*key)).map(|(key, reason)| (key.2, key, reason));
    let gone = old.iter().filter(|(key, _)| key.2 != Effect::Warned && !new.contains_key(*key));
    let all = added.chain(gone.map(|(key, reason)| (Effect::Cleared, key, reason)));
    let (mut changes, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for (effect, (policy, address, ..), reason) in all.filter(|(effect, key, _)| seen.insert((*effect, key.0, key.1))) {
        let found = changes.entry((effect, (*policy).to_owned())).or_insert_with(|| in_plan(reason));
        found.count += 1;
        found.addresses.extend((found.count <= MOST_ADDRESSES).then(|| (*address).to_owned()));
    }
    Ok(changes)
}
