//! The policies of one run: the built-in ones, those of other components, and the rules.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use diffwarden_core::suggest;
use toml::{Spanned, Table};

use super::file::{ConfigFile, PolicyTable, explain};
use super::policy::{Policy, Setup};
use super::selector::SelectorTable;
use crate::failure::{Failure, Result};
use crate::sandbox::{Component, Declaration};

/// What the command line adds to the file.
#[derive(Default)]
pub struct Overrides {
    pub components: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// A policy's name, and an address glob.
    pub skips: Vec<(String, String)>,
}

pub struct Roster {
    pub policies: Vec<Policy>,
    /// Doubts about the configuration that do not stop a run.
    pub warnings: Vec<String>,
}

/// The keys of a rule's table that are not the policy's settings.
const RULE_KEYS: [&str; 11] =
    ["name", "policy", "enabled", "skip", "grants", "types", "addresses", "actions", "tags", "attributes", "vars"];

type Offer<'a> = (&'a Arc<Component>, &'a Declaration);

impl Roster {
    pub fn new(file: &ConfigFile, overrides: &Overrides) -> Result<Self> {
        let components = load_components(file, overrides)?;
        let offers: Vec<Offer<'_>> = components
            .iter()
            .flat_map(|component| component.declarations.iter().map(move |policy| (component, policy)))
            .collect();
        let setups = setups(file, &offers)?;
        let names = || setups.iter().map(|setup| setup.name.as_str());
        if let Some((unknown, _)) = overrides.skips.iter().find(|(name, _)| !names().any(|known| known == name)) {
            return Err(
                Failure::new(format!("there is no policy `{unknown}`"), suggest::remedy(unknown, names())).at("--skip")
            );
        }

        let variables = Arc::new(file.contents.vars.clone().into_iter().chain(overrides.variables.clone()).collect());
        let mut roster = Self { policies: Vec::new(), warnings: Vec::new() };
        for setup in setups.into_iter().filter(|setup| setup.table.enabled != Some(false)) {
            let skips: Vec<String> =
                overrides.skips.iter().filter(|(name, _)| *name == setup.name).map(|(_, glob)| glob.clone()).collect();
            let place = format!("{}: {}", setup.place, setup.name);
            let policy = Policy::new(setup, &variables, &skips).map_err(|failure| failure.at(place))?;
            for unset in policy.selector.variable_names().filter(|name| !variables.contains_key(*name)) {
                roster.warnings.push(format!("{} is off, because the variable {unset} is not set. Pass --var {unset}=VALUE, or give it a default under [vars].", policy.name()));
            }
            if policy.selector.accepts_variables(&variables) {
                roster.policies.push(policy);
            }
        }
        roster.policies.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(roster)
    }
}

fn load_components(file: &ConfigFile, overrides: &Overrides) -> Result<Vec<Arc<Component>>> {
    let mut components = vec![Arc::new(Component::builtin()?)];
    let mut seen = Vec::new();
    for path in
        file.contents.components.iter().map(|path| file.resolve(path)).chain(overrides.components.iter().cloned())
    {
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        if !seen.contains(&identity) {
            components.push(Arc::new(Component::load(&path)?));
            seen.push(identity);
        }
    }
    Ok(components)
}

fn setups<'a>(file: &ConfigFile, offers: &[Offer<'a>]) -> Result<Vec<Setup<'a>>> {
    let plain = || offers.iter().filter(|(_, declaration)| !declaration.rule);
    for (name, table) in &file.contents.policies {
        if !plain().any(|(_, declaration)| declaration.name == *name) {
            let is_rule = offers.iter().any(|(_, declaration)| declaration.name == *name);
            let known = plain().map(|(_, declaration)| &declaration.name);
            let remedy = if is_rule { format!("Write a rule as [[{name}]].") } else { suggest::remedy(name, known) };
            return Err(Failure::new(format!("there is no policy `{name}`"), remedy).at(file.place(table.span().start)));
        }
    }
    let plain_setup = |&(component, declaration): &Offer<'a>| {
        let table = file.contents.policies.get(&declaration.name);
        let place = table.map_or_else(|| component.source.clone(), |table| file.place(table.span().start));
        let table = table.map(|table| table.get_ref().clone()).unwrap_or_default();
        Setup { name: declaration.name.clone(), component, declaration, table, sibling_keys: &[], place }
    };
    let mut setups: Vec<Setup<'a>> = plain().map(plain_setup).collect();
    let mut counts = BTreeMap::new();
    for (builtin, table) in file.rules() {
        let place = file.place(table.span().start);
        setups.push(rule_setup(builtin, table, offers, &mut counts, &place).map_err(|failure| failure.at(&place))?);
    }
    let mut places = BTreeMap::new();
    for setup in &setups {
        if let Some(other) = places.insert(&setup.name, &setup.place) {
            return Err(Failure::new(
                format!("{other} has a policy named `{}` too", setup.name),
                "Rename one of them.",
            )
            .at(&setup.place));
        }
    }
    Ok(setups)
}

/// An unnamed rule is called after its policy: `ignore`, then `ignore-2`.
fn rule_setup<'a>(
    builtin: Option<&str>,
    written: &Spanned<Table>,
    offers: &[Offer<'a>],
    counts: &mut BTreeMap<String, usize>,
    place: &str,
) -> Result<Setup<'a>> {
    let mut settings = written.get_ref().clone();
    let mut take = |keys: &[&str]| keys.iter().filter_map(|key| settings.remove_entry(*key)).collect::<Table>();
    let (mut table, select, names) =
        (take(&["enabled", "skip", "grants"]), take(&SelectorTable::KEYS), take(&["name", "policy"]));
    let names: BTreeMap<String, String> = names.try_into().map_err(|error| explain(&error))?;
    table.extend([("select".to_owned(), select.into()), ("settings".to_owned(), settings.into())]);
    let table: PolicyTable = table.try_into().map_err(|error| explain(&error))?;

    let policy = builtin.or(names.get("policy").map(String::as_str)).unwrap_or_default();
    let rules = || offers.iter().filter(|(_, declaration)| declaration.rule);
    let Some(&(component, declaration)) = rules().find(|(_, declaration)| declaration.name == policy) else {
        let known = rules().map(|(_, declaration)| &declaration.name);
        return Err(Failure::new(
            "the rule's `policy` names no policy that makes rules",
            suggest::remedy(policy, known),
        ));
    };
    let count = counts.entry(policy.to_owned()).and_modify(|count| *count += 1).or_insert(1);
    let name = names
        .get("name")
        .cloned()
        .unwrap_or_else(|| if *count == 1 { policy.to_owned() } else { format!("{policy}-{count}") });
    Ok(Setup { name, component, declaration, table, sibling_keys: &RULE_KEYS, place: place.to_owned() })
}
