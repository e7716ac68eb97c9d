//! Makes an entry of each provider configuration, so that policies can follow a resource to its provider.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::plan::{Action, Body, Change, ChangeId, Marks, Role};
use diffwarden_core::value::Value;
use foldhash::HashMap;

use super::document::ProviderBlock;
use super::expressions::is_expression;
use crate::engine::TypeNames;
use crate::engine::terraform::address::{Address, module_path, module_prefix};

/// The plan does not say which settings are secret, so all are, except these.
const PUBLIC_SETTINGS: [&str; 8] =
    ["config_context", "config_path", "host", "location", "profile", "project", "region", "role_arn"];

#[derive(Default)]
pub struct Providers {
    /// By the provider's key in the configuration, and the module instance that it is in.
    pub entries: HashMap<(String, String), ChangeId>,
    pub expressions: HashMap<ChangeId, Value>,
}

pub fn add(changes: &mut Vec<Change>, blocks: BTreeMap<String, ProviderBlock>, types: &mut TypeNames) -> Providers {
    let mut instances: HashMap<String, BTreeSet<String>> = HashMap::default();
    instances.entry(String::new()).or_default().insert(String::new());
    if blocks.values().any(|block| block.module_address.is_some()) {
        for modules in changes.iter().map(|change| Address::new(&change.address).modules) {
            for depth in 1..=modules.len() {
                instances.entry(module_path(&modules[..depth])).or_default().insert(module_prefix(&modules[..depth]));
            }
        }
    }
    let mut providers = Providers::default();
    for (key, block) in blocks {
        let path = block.module_address.map(|module| module + ".").unwrap_or_default();
        let settings = settings("", &block.expressions);
        for prefix in instances.get(&path).into_iter().flatten() {
            providers.entries.insert((key.clone(), prefix.clone()), changes.len());
            providers.expressions.insert(changes.len(), block.expressions.clone());
            let address = format!("{prefix}provider.{}", key.rsplit(':').next().unwrap_or(&key));
            let body = Body { before: settings.clone(), after: settings.clone(), ..Body::default() };
            let marks = Marks { role: Role::Provider, ..Marks::default() };
            changes.push(Change::new(
                address,
                types.get(&format!("provider.{}", block.name)),
                Action::NoOp,
                marks,
                || body,
            ));
        }
    }
    providers
}

fn settings(name: &str, node: &Value) -> Value {
    match (node, node.get("constant_value")) {
        (_, Some(constant)) if PUBLIC_SETTINGS.contains(&name) => constant.clone(),
        (_, Some(constant)) => constant.clone().into_secret(),
        _ if !name.is_empty() && is_expression(node) => Value::Unknown,
        (Value::Map(block), _) => block.iter().map(|(key, node)| (key.clone(), settings(key, node))).collect(),
        _ => node.map_children(|block| {
            block.entries().iter().map(|(key, node)| (key.clone(), settings(key, node))).collect()
        }),
    }
}
