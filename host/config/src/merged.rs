//! Lays the files over one another: the built-in policies, the org's packs, the org, the repository's packs, the
//! repository. Nothing is compiled here, unless a component has no embedded manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use diffwarden_core::authority::Authority;
use diffwarden_core::policy_call::PolicyConfig;
use diffwarden_core::suggest;
use diffwarden_sandbox::Component;
use diffwarden_support::failure::{At, Failure, Result};
use toml::Spanned;

use super::condition::Condition;
use super::file::{ConfigFile, Role, identity};
use super::options::LoosePolicies;
use super::org::Lock;
use super::rule::Rule;
use super::selector::Selector;
use super::setup::{MergedPolicy, PackGrants, TableSource};
use super::table::{Level, PolicyTable};
use super::waiver::{Waiver, WaiverTable};
use super::{rego, settings};
use crate::pack::{Obtained, Pack, Pin, Pinning, Store};

/// The org's own rules and components are named like those of a pack with this name.
const ORG_PREFIX: &str = "org/";

#[derive(Clone)]
pub struct PackInUse {
    pub name: String,
    pub pin: Pin,
    /// The fingerprint of the trusted key that signed it.
    pub signer: Option<String>,
    pub authority: Authority,
}

#[derive(Default)]
pub struct MergedConfig {
    pub setups: BTreeMap<String, MergedPolicy>,
    pub packs: Vec<PackInUse>,
    pub waivers: Vec<Waiver>,
    pub warnings: Vec<String>,
    /// The policies that rules are made of.
    rule_makers: BTreeMap<String, MergedPolicy>,
    /// The digest of each pack so far, extended ones too, and who listed it.
    digests: BTreeMap<String, (String, Authority)>,
}

impl MergedConfig {
    pub fn new(file: &ConfigFile, loose: &LoosePolicies, pinning: &Pinning) -> Result<Self> {
        let mut merged = Self::builtin()?;
        if let Some(org) = &file.org {
            // A repository's `pack lock --update` must not move the org's pins.
            let pinning = if *pinning == Pinning::Locked { pinning } else { &Pinning::Follow };
            merged.add_config(org, &[], pinning)?;
        }
        let has_components = !loose.paths.is_empty() || !file.contents.components.is_empty();
        file.permit(Lock::Components, has_components, "`components` and --policy")?;
        let (components, rego) = loose.split()?;
        merged.add_config(file, &components, pinning)?;
        if let Some(table) = rego {
            let maker = builtin_maker(rego::POLICY)?;
            let mut names = (1..).map(|count| unnamed(rego::POLICY, count));
            let name = names.find(|name| !merged.setups.contains_key(name)).unwrap_or_default();
            let author = TableSource::of(Authority::Run);
            let mut setup = maker.adopted(name, &author);
            setup.apply(Rule::new(&table, &maker.declaration.settings)?.table, &author, &ConfigFile::default(), 0)?;
            insert(&mut merged.setups, setup)?;
        }
        Ok(merged)
    }

    fn builtin() -> Result<Self> {
        let (mut merged, component) = (Self::default(), Component::builtin()?);
        component.declarations.iter().try_for_each(|policy| merged.offer(MergedPolicy::builtin(&component, policy)))?;
        Ok(merged)
    }

    fn add_config(&mut self, file: &ConfigFile, loose: &[PathBuf], pinning: &Pinning) -> Result<()> {
        let author = TableSource::of(file.authority());
        let store = Store::open(file, pinning)?;
        for (name, entry) in &file.contents.packs {
            // A repository may list the org's pack too, for runs outside CI.
            if !author.is_org() && self.is_orgs_pack(name) {
                continue;
            }
            let Obtained { pack, pin, signer, warning, .. } = store.obtain(name, entry)?;
            let grants = (!entry.has_every_grant).then(|| entry.grants.clone());
            let approval = PackGrants { pack: name.clone(), grants, place: file.name() };
            self.add_pack(pack, &TableSource { approval: Some(Arc::new(approval)), ..author })?;
            let pin = Pin { grants: self.grants_asked_by(name), ..pin };
            self.packs.push(PackInUse { name: name.clone(), pin, signer, authority: author.authority });
            self.warnings.extend(warning);
        }
        let prefix = if author.is_org() { ORG_PREFIX } else { "" };
        let mut seen = BTreeSet::new();
        for path in file.contents.components.iter().map(|path| file.resolve(path)).chain(loose.iter().cloned()) {
            if seen.insert(identity(&path)) {
                self.add_component(Component::load(&path)?, prefix, &author)?;
            }
        }
        self.add_tables(file, prefix, &author)?;
        for table in &file.contents.waivers {
            if !self.is_out_of_reach(file, &table.get_ref().policy) {
                let place = file.place(table.span().start);
                let waiver = self.waiver(table.get_ref(), file, prefix, &place).at(&place)?;
                self.waivers.push(waiver);
            }
        }
        Ok(())
    }

    /// Whether a file names a policy that this run cannot have, so that what it says of it is passed over.
    fn is_out_of_reach(&self, file: &ConfigFile, policy: &str) -> bool {
        // A repository that speaks of the org's policies must still work on a machine without the org's file.
        if policy.starts_with(ORG_PREFIX) {
            return file.role == Role::Repository && file.org.is_none();
        }
        // A record leaves out its repository's components, packs and Rego.
        let (owner, _) = policy.split_once('/').unwrap_or_default();
        file.is_recorded && !self.setups.contains_key(policy) && !self.digests.contains_key(owner)
    }

    fn is_orgs_pack(&self, name: &str) -> bool {
        self.digests.get(name).is_some_and(|(_, listed_by)| *listed_by == Authority::Org)
    }

    fn add_pack(&mut self, pack: Pack, author: &TableSource) -> Result<()> {
        let Pack { name, digest, manifest, components, parents, .. } = pack;
        match self.digests.get(&name) {
            Some((known, listed_by)) if *known == digest || *listed_by > author.authority => return Ok(()),
            Some(_) => {
                let cause = format!("two different packs are named {name}");
                return Err(Failure::new(cause, "Use the same version of it everywhere.").at(manifest.name()));
            }
            None => self.digests.insert(name.clone(), (digest, author.authority)),
        };
        parents.into_iter().try_for_each(|parent| self.add_pack(parent, author))?;
        let prefix = format!("{name}/");
        for (path, wasm) in components {
            self.add_component(Component::new(format!("{prefix}{path}"), wasm.into())?, &prefix, author)?;
        }
        self.add_tables(&manifest, &prefix, author)
    }

    /// Lines such as `acme/sizes: set`.
    fn grants_asked_by(&self, pack: &str) -> BTreeSet<String> {
        let is_its = |setup: &&MergedPolicy| {
            setup.rule_of.is_none() && setup.approval.as_ref().is_some_and(|approval| approval.pack == pack)
        };
        let lines = |setup: &MergedPolicy| -> Vec<String> {
            setup.wanted_grants().iter().map(|grant| format!("{}: {grant}", setup.name)).collect()
        };
        self.setups.values().chain(self.rule_makers.values()).filter(is_its).flat_map(lines).collect()
    }

    fn add_component(&mut self, component: Component, prefix: &str, author: &TableSource) -> Result<()> {
        let component = Arc::new(component);
        component.declarations.iter().try_for_each(|policy| {
            self.offer(MergedPolicy::builtin(&component, policy).adopted(format!("{prefix}{}", policy.name), author))
        })
    }

    fn offer(&mut self, setup: MergedPolicy) -> Result<()> {
        // A user's rule may be named like a built-in one, such as `limit`. `[[limit]]` still means the built-in one.
        if setup.declaration.rule && self.rule_makers.get(&setup.name).is_some_and(|other| other.code.is_builtin()) {
            self.rule_makers.remove(&setup.name);
        }
        insert(if setup.declaration.rule { &mut self.rule_makers } else { &mut self.setups }, setup)
    }

    fn add_tables(&mut self, file: &ConfigFile, prefix: &str, author: &TableSource) -> Result<()> {
        let tables = file.contents.policies.iter().filter(|(name, _)| !self.is_out_of_reach(file, name));
        // A table may name a rule of this file's own Rego, which is not there yet.
        let (of_rego_rules, others): (Vec<_>, Vec<_>) =
            tables.partition(|(name, _)| name.contains('/') && self.full_name(name, prefix).is_err());
        others.into_iter().try_for_each(|(name, table)| self.apply(name, table, file, prefix, author))?;
        let mut counts = BTreeMap::new();
        for (builtin, table) in file.rules() {
            let place = file.place(table.span().start);
            let maker = builtin.map_or_else(|| self.rule_maker(table.get_ref(), prefix), builtin_maker).at(&place)?;
            let rule = Rule::new(table.get_ref(), &maker.declaration.settings).at(&place)?;
            let policy = &maker.declaration.name;
            let count = *counts.entry(policy.clone()).and_modify(|count| *count += 1).or_insert(1);
            let mut setup =
                maker.adopted(format!("{prefix}{}", rule.name.unwrap_or_else(|| unnamed(policy, count))), author);
            if builtin == Some("replace") && rule.table.select.condition.is_none() {
                let cause = "without an `if`, this would replace its resources in every run";
                return Err(Failure::new(cause, "Add an `if`, or use [[replace-on]] with `paths`.").at(&place));
            }
            (setup.expires, setup.origin) = (rule.expires, place);
            setup.apply(rule.table, author, file, table.span().start)?;
            insert(&mut self.setups, setup)?;
        }
        of_rego_rules.into_iter().try_for_each(|(name, table)| self.apply(name, table, file, prefix, author))
    }

    /// Lays a table under `[policies]` over what it names.
    fn apply(
        &mut self,
        name: &str,
        table: &Spanned<PolicyTable>,
        file: &ConfigFile,
        prefix: &str,
        author: &TableSource,
    ) -> Result<()> {
        let (start, table) = (table.span().start, table.get_ref());
        let place = file.place(start);
        self.add_rego_rule(name, prefix, &place);
        let name = self.full_name(name, prefix).at(&place)?;
        let is_for_all = !table.settings.is_empty() || table.grants.is_some() || table.locked.is_some();
        if let Some(owner) = self.setups.get(&name).and_then(|setup| setup.rule_of.as_ref()).filter(|_| is_for_all) {
            let cause = format!("{name} is one rule of {owner}, and has no settings or grants of its own");
            return Err(Failure::new(cause, format!("Give them to {owner}.")).at(&place));
        }
        let mut named = self.setups.values_mut().filter(|setup| setup.is_named(&name));
        named.try_for_each(|setup| setup.apply(table.clone(), author, file, start))
    }

    /// Gives a name like `TABLE/RULE` a setup. Whether the table has that rule is known only once OPA has read it.
    fn add_rego_rule(&mut self, name: &str, prefix: &str, place: &str) {
        let rule = [format!("{prefix}{name}"), name.to_owned()].into_iter().find_map(|name| {
            let table = self.setups.get(name.rsplit_once('/')?.0).filter(|table| table.is_rego_table())?;
            Some(MergedPolicy { place: place.to_owned(), ..table.rego_rule(name) })
        });
        if let Some(rule) = rule {
            self.setups.entry(rule.name.clone()).or_insert(rule);
        }
    }

    /// A file may leave its own prefix out.
    fn full_name(&self, name: &str, prefix: &str) -> Result<String> {
        let known =
            [format!("{prefix}{name}"), name.to_owned()].into_iter().find(|name| self.setups.contains_key(name));
        known.ok_or_else(|| {
            let remedy = match self.rule_makers.get(name) {
                Some(maker) if maker.code.is_builtin() => format!("Write a rule as [[{name}]]."),
                Some(_) => format!("Write a rule as [[rules]], with policy = \"{name}\"."),
                None => suggest::remedy(name, self.setups.keys()),
            };
            Failure::new(format!("there is no policy `{name}`"), remedy)
        })
    }

    fn rule_maker(&self, rule: &toml::Table, prefix: &str) -> Result<MergedPolicy> {
        let name = rule.get("policy").and_then(toml::Value::as_str).unwrap_or_default();
        let own = self.rule_makers.get(&format!("{prefix}{name}"));
        own.or_else(|| self.rule_makers.get(name)).cloned().ok_or_else(|| {
            let remedy = suggest::remedy(name, self.rule_makers.keys());
            Failure::new("the rule's `policy` names no policy that makes rules", remedy)
        })
    }

    fn waiver(&mut self, table: &WaiverTable, file: &ConfigFile, prefix: &str, place: &str) -> Result<Waiver> {
        self.add_rego_rule(&table.policy, prefix, place);
        let name = self.full_name(&table.policy, prefix)?;
        let named = || self.setups.values().filter(|setup| setup.is_named(&name));
        if !named().all(|setup| file.authority().may_lift(setup.mandated_by())) {
            let cause = format!("the org makes {name} mandatory, so a repository cannot waive it");
            return Err(Failure::new(cause, "Ask the org's owners to put the waiver in their configuration."));
        }
        file.permit(Lock::Waivers, named().any(|setup| setup.org_level() != Level::Off), "waivers of its policies")?;
        Waiver::new(table, &name, place.to_owned())
    }
}

/// The policy of a built-in table.
fn builtin_maker(table: &str) -> Result<MergedPolicy> {
    let component = match table {
        "set" => Component::cel()?,
        rego::POLICY => return Ok(MergedPolicy::rego()),
        _ => Component::builtin()?,
    };
    let declaration = component.declarations.iter().find(|declaration| declaration.name == table);
    let remedy = "Run scripts/build-policies, and build it again.";
    let missing = || Failure::new(format!("this build lacks the policy {table}"), remedy);
    Ok(MergedPolicy::builtin(&component, declaration.ok_or_else(missing)?))
}

/// An unnamed rule is called after its policy: `ignore`, then `ignore-2`.
pub(super) fn unnamed(policy: &str, count: usize) -> String {
    if count == 1 { policy.to_owned() } else { format!("{policy}-{count}") }
}

fn insert(setups: &mut BTreeMap<String, MergedPolicy>, setup: MergedPolicy) -> Result<()> {
    if let Some(other) = setups.get(&setup.name) {
        let cause = format!("{} has a policy named `{}` too", other.place, setup.name);
        return Err(Failure::new(cause, "Rename one of them.").at(&setup.place));
    }
    setups.insert(setup.name.clone(), setup);
    Ok(())
}

/// The packs of a configuration, once it is known that they fit it.
pub fn packs_in_use(file: &ConfigFile, loose: &LoosePolicies, pinning: &Pinning) -> Result<Vec<PackInUse>> {
    let merged = MergedConfig::new(file, loose, pinning)?;
    for setup in merged.setups.values().filter(|setup| setup.table.level() != Level::Off) {
        setup.grants(file.org_bound())?;
    }
    Ok(merged.packs)
}

/// The policies of a pack's components, each with what it is for, and the grants that the pack asks for.
pub(super) fn pack_policies(pack: Pack) -> Result<(BTreeMap<String, String>, BTreeSet<String>)> {
    let (mut merged, name) = (MergedConfig::builtin()?, pack.name.clone());
    let approval = Some(Arc::new(PackGrants { pack: name.clone(), grants: None, place: String::new() }));
    merged.add_pack(pack, &TableSource { authority: Authority::Repository, approval })?;
    let compiled = merged.setups.values().chain(merged.rule_makers.values()).filter(|setup| !setup.code.is_builtin());
    let policies = compiled.map(|setup| (setup.name.clone(), setup.declaration.description.clone())).collect();
    Ok((policies, merged.grants_asked_by(&name)))
}

/// Finds a pack's mistakes before its users do. They may be the ones to give a required setting.
pub fn check_pack(pack: Pack) -> Result<()> {
    let mut merged = MergedConfig::builtin()?;
    merged.add_pack(pack, &TableSource::of(Authority::Repository))?;
    rego::add_rules(&mut merged.setups, None)?;
    for setup in merged.setups.values() {
        let mut schema = setup.declaration.settings.clone();
        if let Some(keywords) = schema.as_object_mut().filter(|_| !setup.declaration.rule) {
            keywords.remove("required");
        }
        let is_complete = setup.declaration.rule && setup.code.is_builtin();
        let (settings, _) = settings::of(setup, &schema, is_complete).at(setup.place_and_name())?;
        Selector::new(setup.table.select.clone()).at(setup.place_and_name())?;
        Condition::new(setup, &PolicyConfig { settings, ..PolicyConfig::default() })?;
    }
    Ok(())
}
