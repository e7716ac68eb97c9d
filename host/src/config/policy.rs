//! One policy, set up and ready to be asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::inquiry::Mandate;
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::type_name::{TypeName, TypePattern};
use diffwarden_core::value::Value;

use super::file::PolicyTable;
use super::selector::{Addresses, Selector};
use super::settings;
use crate::failure::{Failure, Result};
use crate::sandbox::{Component, Declaration, Instance};

pub struct Policy {
    pub mandate: Arc<Mandate>,
    pub component: Arc<Component>,
    /// Its name differs from the mandate's when this is one of several rules.
    pub declaration: Declaration,
    pub selector: Selector,
    /// The attribute paths that the configuration gives it, to be checked for typos.
    pub configured_paths: Vec<Path>,
    types: Vec<TypePattern>,
    skipped_in_file: Addresses,
    skipped_for_run: Addresses,
}

/// What the configuration says about one policy.
pub struct Setup<'a> {
    pub name: String,
    pub component: &'a Arc<Component>,
    pub declaration: &'a Declaration,
    pub table: PolicyTable,
    /// The keys that may stand beside the settings in the file.
    pub sibling_keys: &'a [&'a str],
    pub place: String,
}

impl Policy {
    pub fn new(
        setup: Setup<'_>,
        variables: &Arc<BTreeMap<String, String>>,
        skipped_for_run: &[String],
    ) -> Result<Self> {
        let Setup { name, component, declaration, table, sibling_keys, .. } = setup;
        let written = table.settings.unwrap_or_default();
        let settings: Value = written.clone().try_into().map_err(|error| super::file::explain(&error))?;
        let mut configured_paths =
            settings::check(&declaration.settings, &serde_json::to_value(&settings).unwrap_or_default(), sibling_keys)?;
        if !written.is_empty() {
            component.prepare()?;
            let validated =
                Instance::new(component).and_then(|mut instance| instance.validate(&declaration.name, &settings));
            validated
                .map_err(|stop| Failure::new(format!("it refuses its settings: {}", stop.message), "Correct them."))?;
        }
        let grants = match table.grants {
            Some(given) => given.into_iter().map(|entry| entry.0).collect(),
            None if component.is_builtin() => declaration.grants.iter().cloned().map(Into::into).collect(),
            None => Vec::new(),
        };
        let selector = Selector::new(table.select)?;
        configured_paths.extend(selector.attribute_paths.iter().cloned());
        Ok(Self {
            mandate: Arc::new(Mandate {
                name: name.into(),
                grants,
                settings,
                variables: variables.clone(),
                mandatory: false,
            }),
            component: component.clone(),
            declaration: declaration.clone(),
            selector,
            configured_paths,
            types: declaration.types.iter().map(|name| TypePattern::new(name)).collect(),
            skipped_in_file: Addresses::new(&table.skip),
            skipped_for_run: Addresses::new(skipped_for_run),
        })
    }

    pub fn name(&self) -> &str {
        &self.mandate.name
    }

    pub fn wants_type(&self, type_name: &TypeName) -> bool {
        self.types.iter().any(|pattern| pattern.matches(type_name)) && self.selector.accepts_type(type_name)
    }

    pub fn wants_action(&self, action: Action) -> bool {
        self.declaration.actions.contains(&action) && self.selector.accepts_action(action)
    }

    /// Why the policy's decisions on this change do not count.
    pub fn skipped(&self, plan: &Plan, id: ChangeId) -> Option<&'static str> {
        let in_file = self.skipped_in_file.cover(plan, id).then_some("the configuration skips this address");
        in_file.or_else(|| self.skipped_for_run.cover(plan, id).then_some("skipped for this run"))
    }
}
