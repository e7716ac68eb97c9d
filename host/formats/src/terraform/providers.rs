//! Makes an entry of each provider configuration, so that policies can follow a resource to its provider.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::plan::{Action, Body, Change, ChangeId, ChangeMetadata, Role};
use diffwarden_core::value::Value;
use foldhash::HashMap;

use super::document::ProviderBlock;
use super::expressions::is_expression;
use super::instances::all_scopes;
use crate::terraform::address::without_keys;
use crate::type_names::TypeNames;

/// The plan does not say which settings are secret, so all are, except these.
pub const PUBLIC_SETTINGS: [&str; 8] =
    ["config_context", "config_path", "host", "location", "profile", "project", "region", "role_arn"];

#[derive(Default)]
pub struct Providers {
    /// By the provider's key in the configuration, and the module instance that it is in.
    pub entries: HashMap<String, HashMap<String, ChangeId>>,
    pub expressions: HashMap<ChangeId, Value>,
}

pub fn add(changes: &mut Vec<Change>, blocks: BTreeMap<String, ProviderBlock>, types: &TypeNames) -> Providers {
    let is_any_in_a_module = blocks.values().any(|block| block.module_address.is_some());
    let mut instances: HashMap<Cow<'_, str>, BTreeSet<&str>> = HashMap::default();
    for scope in all_scopes(changes.iter().take_while(|_| is_any_in_a_module)) {
        instances.entry(without_keys(scope)).or_default().insert(scope);
    }
    let (mut providers, mut entries) = (Providers::default(), Vec::new());
    for (key, block) in blocks {
        let path = block.module_address.map(|module| module + ".").unwrap_or_default();
        let (settings, type_name) = (settings("", &block.expressions), types.get(&format!("provider.{}", block.name)));
        let (name, mut by_scope) = (key.rsplit(':').next().unwrap_or(&key), HashMap::default());
        for &scope in instances.get(path.as_str()).into_iter().flatten() {
            let id = changes.len() + entries.len();
            by_scope.insert(scope.to_owned(), id);
            providers.expressions.insert(id, block.expressions.clone());
            let metadata = ChangeMetadata { role: Role::Provider, ..ChangeMetadata::default() };
            let body = Body::unchanged(settings.clone());
            let address = [scope, "provider.", name].concat();
            entries.push(Change::new(address, type_name.clone(), Action::NoOp, metadata, || body));
        }
        providers.entries.insert(key, by_scope);
    }
    changes.extend(entries);
    providers
}

fn settings(name: &str, node: &Value) -> Value {
    let fields = |block: &Value| block.map_entries(|key, node| settings(key, node));
    match (node, node.get("constant_value")) {
        (_, Some(constant)) if PUBLIC_SETTINGS.contains(&name) => constant.clone(),
        (_, Some(constant)) => constant.clone().into_secret(),
        _ if !name.is_empty() && is_expression(node) => Value::Unknown,
        (Value::Map(_), _) => fields(node),
        _ => node.map_children(fields),
    }
}
