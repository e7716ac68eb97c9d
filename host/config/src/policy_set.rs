//! The policies of one run, with their grants, variables and exemptions.

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::authority::Authority;
use diffwarden_core::decision::{Decision, SkipRule, Status};
use diffwarden_core::policy_call::PolicyConfig;
use diffwarden_core::suggest;
use diffwarden_support::failure::{At, Failure, Result};
use serde::Serialize;

use super::addresses::Addresses;
use super::condition::Condition;
use super::file::{ConfigFile, FILE_NAME};
use super::merged::{MergedConfig, PackInUse};
use super::options::LoosePolicies;
use super::org::Lock;
use super::policy::{Evaluator, Exemption, Policy};
use super::rego;
use super::setup::{Code, MergedPolicy};
use super::table::{Level, PolicyTable};
use super::waiver::Waiver;
use crate::pack::Pinning;

/// What the command line adds to the file.
#[derive(Default)]
pub struct Overrides {
    pub loose: LoosePolicies,
    pub variables: BTreeMap<String, String>,
    pub skips: Vec<Skip>,
    pub pinning: Pinning,
    /// Each name that the job's environment gives the repository.
    pub repository_names: Vec<String>,
    /// The day of a recorded run, in the place of today.
    pub day: Option<time::Date>,
    /// Every `enforce_from` counts as reached.
    pub looks_ahead: bool,
}

/// Something that a repository has set otherwise than its org or a pack did.
#[derive(Clone, Serialize)]
pub struct ChangedSetting {
    pub policy: String,
    pub key: String,
    /// As TOML.
    pub value: String,
    pub instead_of: String,
    pub place: String,
}

/// A one-off override.
#[derive(Clone, Serialize)]
pub struct Skip {
    pub policy: String,
    /// A glob.
    pub address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Default)]
pub struct PolicySet {
    pub policies: Vec<Policy>,
    /// Doubts about the configuration that do not stop a run.
    pub warnings: Vec<String>,
    pub packs: Vec<PackInUse>,
    pub waivers: Vec<Waiver>,
    pub skips: Vec<Skip>,
    pub changed_settings: Vec<ChangedSetting>,
    /// The repository's TOML, for a record.
    pub portable_configuration: String,
    /// The repository has policies that `portable_configuration` lacks.
    pub has_policies_in_files: bool,
    /// The repository's configuration file, and the org's.
    configuration: Option<String>,
    pub org: Option<String>,
    /// The org locks `--offline`, so a run without credentials must not turn into one.
    pub needs_credentials: bool,
    /// False under `notes = false`.
    pub keeps_notes: bool,
}

type Variables = Arc<BTreeMap<String, String>>;

impl PolicySet {
    pub fn new(file: &ConfigFile, overrides: &Overrides) -> Result<Self> {
        file.permit(Lock::Skip, !overrides.skips.is_empty(), "--skip")?;
        let [org_variables, variables] = variables(file, overrides)?;
        let MergedConfig { mut setups, packs, mut waivers, warnings, .. } =
            MergedConfig::new(file, &overrides.loose, &overrides.pinning)?;
        let changed_settings = setups.values().flat_map(changed_settings).collect();
        let mut rego_rules = rego::add_rules(&mut setups, file.org_bound())?;
        let today = overrides.day.unwrap_or_else(|| time::OffsetDateTime::now_utc().date());
        let reached = if overrides.looks_ahead { time::Date::MAX } else { today };
        setups.values_mut().for_each(|setup| setup.begin_on_or_before(reached));
        waivers.iter_mut().for_each(|waiver| waiver.is_expired = waiver.expires < today.to_string());
        overrides.skips.iter().try_for_each(|skip| check_skip(skip, &setups)).at("--skip")?;
        waivers.retain(|waiver| waiver.holds_in(&overrides.repository_names));
        let (portable_configuration, has_policies_in_files) = file.portable();
        let mut policy_set = Self {
            policies: Vec::new(),
            warnings,
            packs,
            waivers,
            skips: overrides.skips.clone(),
            changed_settings,
            portable_configuration,
            has_policies_in_files,
            configuration: file.path.is_some().then(|| file.name()),
            org: file.org.as_ref().map(|org| org.name()),
            needs_credentials: file.is_locked(Lock::Offline),
            keeps_notes: file.keeps_notes(),
        };
        for setup in setups.values().filter(|setup| setup.table.level() != Level::Off) {
            if let Some(last_day) = setup.expires.filter(|day| *day < today) {
                let MergedPolicy { place, name, rule_of, .. } = setup;
                let warning = || format!("{place}: the rule {name} expired on {last_day}. Renew it, or remove it.");
                policy_set.warnings.extend(rule_of.is_none().then(warning));
                continue;
            }
            let variables = if setup.org_level() == Level::Off { &variables } else { &org_variables };
            let evaluator = match &setup.code {
                Code::Component(component) => Some(Evaluator::Component(component.clone())),
                // The table itself is no policy.
                Code::Rego(_) => rego_rules.remove(&setup.name).map(Evaluator::Rego),
            };
            evaluator.map_or(Ok(()), |evaluator| policy_set.add_policy(setup, evaluator, file, variables))?;
        }
        let is_up_to_the_repository = file.org.as_ref().is_some_and(|org| org.contents.notes.is_none());
        if !policy_set.keeps_notes && is_up_to_the_repository && policy_set.floor().is_some() {
            let cause = "the org's mandatory policies may rest on notes, so a repository cannot turn them off";
            return Err(Failure::new(cause, "Remove `notes = false`, or ask the org's owners.").at(file.name()));
        }
        Ok(policy_set)
    }

    /// A set of just these policies.
    pub fn only(&self, is_kept: impl Fn(&Policy) -> bool) -> Self {
        Self { policies: self.policies.iter().filter(|policy| is_kept(policy)).cloned().collect(), ..Self::default() }
    }

    pub fn named(&self, name: &str) -> Option<&Policy> {
        self.policies.iter().find(|policy| policy.name() == name)
    }

    /// The org, if it has made any policy mandatory. Steering that may not lift those has to be judged apart.
    pub fn floor(&self) -> Option<Authority> {
        self.policies.iter().filter_map(|policy| policy.mandated_by).find(|owner| *owner == Authority::Org)
    }

    pub fn sees_secrets(&self) -> bool {
        self.policies.iter().any(Policy::sees_secrets)
    }

    /// Whether a decision steps aside, and does not stop the run, when it cannot be enforced.
    pub fn only_tidies(&self, decision: &Decision) -> bool {
        self.named(&decision.policy).is_some_and(Policy::only_tidies)
    }

    /// Names the files that the policies come from. Rules that are not found would otherwise be missed in silence.
    pub fn name_files(&self) -> String {
        let of_org = self.org.as_ref().map(|org| format!(", under the org's {org}")).unwrap_or_default();
        match &self.configuration {
            Some(file) => format!("diffwarden uses the configuration {file}{of_org}."),
            None => format!("diffwarden found no {FILE_NAME}, and uses the built-in policies{of_org}."),
        }
    }

    fn add_policy(
        &mut self,
        setup: &MergedPolicy,
        evaluator: Evaluator,
        file: &ConfigFile,
        variables: &Variables,
    ) -> Result<()> {
        let name = &setup.name;
        let strongest = if file.org.is_some() { Authority::Org } else { Authority::Repository };
        let config = PolicyConfig {
            name: name.as_str().into(),
            grants: setup.grants(file.org_bound())?.into_iter().map(Into::into).collect(),
            variables: variables.clone(),
            // Under an org, a repository's own mandatory policies must not rival the org's.
            mandatory: setup.mandated_by() == Some(strongest),
            ..PolicyConfig::default()
        };
        let mut policy = Policy::new(setup, evaluator, config, self.exemptions(setup)).at(setup.place_and_name())?;
        policy.condition = Condition::new(setup, &policy.config)?;
        for unset in policy.selector.variable_names().filter(|name| !variables.contains_key(*name)) {
            let table = if setup.org_level() == Level::Off { "[vars]" } else { "the org's [vars]" };
            let remedy = format!("Set DIFFWARDEN_VAR_{unset}, or give it a default under {table}.");
            if policy.level == Level::Mandatory {
                let cause = format!("{name} is mandatory, and selects by the variable {unset}, which is not set");
                return Err(Failure::new(cause, remedy).at(&setup.place));
            }
            self.warnings.push(format!("{name} is off, because the variable {unset} is not set. {remedy}"));
        }
        if policy.selector.actions().is_some_and(|actions| !actions.iter().any(|&action| policy.wants_action(action))) {
            let handled: Vec<&str> = policy.declaration.actions.iter().map(|action| action.name()).collect();
            self.warnings
                .push(format!("{name} never applies: it judges only {}. Correct `actions`.", handled.join(", ")));
        }
        if policy.selector.accepts_variables(variables) {
            self.policies.push(policy);
        }
        Ok(())
    }

    fn exemptions(&self, setup: &MergedPolicy) -> Vec<Exemption> {
        let skipped = |globs: &[String], why| Exemption {
            addresses: Addresses::new(globs),
            status: Status::Skipped,
            why,
            is_standing: false,
        };
        let in_file = (!setup.table.skip.is_empty()).then(|| Exemption {
            is_standing: true,
            ..skipped(&setup.table.skip, "the configuration skips this address".to_owned())
        });
        let waivers = self.waivers.iter().filter(|waiver| setup.is_named(&waiver.policy) && !waiver.is_expired);
        let waived = waivers.map(|waiver| Exemption {
            addresses: waiver.reach.clone(),
            status: Status::Waived,
            is_standing: false,
            why: format!("waived until {}: {}", waiver.expires, waiver.reason),
        });
        let for_run = self.skips.iter().filter(|skip| setup.is_named(&skip.policy)).map(|skip| {
            let reason = skip.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            skipped(std::slice::from_ref(&skip.address), format!("skipped for this run{reason}"))
        });
        waived.chain(for_run).chain(in_file).collect()
    }
}

/// What the org's policies see, and what the others see. A pull request can edit the repository's `[vars]`.
fn variables(file: &ConfigFile, overrides: &Overrides) -> Result<[Variables; 2]> {
    file.permit(Lock::Var, !overrides.variables.is_empty(), "--var and DIFFWARDEN_VAR_*")?;
    let of_org = file.org.as_ref().map(|org| org.contents.vars.clone()).unwrap_or_default();
    let differs = |(name, value): &(&String, &String)| of_org.get(*name).is_some_and(|orgs| orgs != *value);
    if let Some((name, _)) = file.contents.vars.iter().find(differs) {
        let cause = format!("the org sets the variable {name}, so a repository cannot change it");
        return Err(Failure::new(cause, "Remove it from [vars].").at(file.name()));
    }
    let with = |own: BTreeMap<_, _>| {
        Arc::new(of_org.clone().into_iter().chain(own).chain(overrides.variables.clone()).collect())
    };
    Ok([with(BTreeMap::new()), with(file.contents.vars.clone())])
}

/// Which way a setting loosens a policy is not known here, so each that differs is listed.
fn changed_settings(setup: &MergedPolicy) -> Vec<ChangedSetting> {
    let Some(shared) = setup.shared.as_ref().filter(|shared| shared.level() != Level::Off) else { return Vec::new() };
    let (table, mut changed) = (&setup.table, Vec::new());
    let mut add = |key: &str, value, instead_of| {
        let (policy, place) = (setup.name.clone(), setup.place.clone());
        changed.push(ChangedSetting { policy, key: key.to_owned(), value, instead_of, place });
    };
    for (key, value) in table.settings.iter().filter(|(key, value)| shared.settings.get(*key) != Some(value)) {
        add(key, value.to_string(), shared.settings.get(key).map_or("its default".to_owned(), ToString::to_string));
    }
    if table.level() < shared.level() {
        add("level", table.level().to_string(), shared.level().to_string());
    }
    if table.enforce_from > shared.enforce_from {
        let day = |table: &PolicyTable| table.enforce_from.map_or("none".to_owned(), |day| day.to_string());
        add("enforce_from", day(table), day(shared));
    }
    if table.skip != shared.skip {
        add("skip", format!("{:?}", table.skip), format!("{:?}", shared.skip));
    }
    if table.select != shared.select {
        add("select", "its own".to_owned(), "the one that it was given".to_owned());
    }
    changed
}

fn check_skip(skip: &Skip, setups: &BTreeMap<String, MergedPolicy>) -> Result<()> {
    let name = &skip.policy;
    match setups.values().filter(|setup| setup.is_named(name)).map(MergedPolicy::skip_rule).max() {
        None => Err(Failure::new(format!("there is no policy `{name}`"), suggest::remedy(name, setups.keys()))),
        Some(SkipRule::None) => Err(Failure::new(
            format!("{name} is mandatory, so it cannot be skipped"),
            "Ask those who made it mandatory for a waiver.",
        )),
        Some(SkipRule::WithReason) if skip.reason.is_none() => {
            Err(Failure::new(format!("overriding {name} needs a reason"), "Add --reason TEXT; the report records it."))
        }
        Some(_) => Ok(()),
    }
}
