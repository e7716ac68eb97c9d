//! The parts of the JSON plan format that we read. Values stay unparsed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use diffwarden_core::value::Value;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct ResourceChange<'a> {
    pub address: String,
    pub previous_address: Option<String>,
    #[serde(borrow)]
    pub mode: Option<Cow<'a, str>>,
    #[serde(borrow, rename = "type")]
    pub type_name: Cow<'a, str>,
    /// A key, or in pre-release plans a flag that means nothing.
    #[serde(default)]
    pub deposed: Value,
    pub action_reason: Option<String>,
    #[serde(borrow)]
    pub change: ChangeBlock<'a>,
}

#[derive(Deserialize)]
pub struct Drift<'a> {
    /// The first versions that report drift leave it out.
    pub address: Option<String>,
    #[serde(default)]
    pub deposed: Value,
    #[serde(borrow)]
    pub change: ChangeBlock<'a>,
}

#[derive(Deserialize)]
pub struct ChangeBlock<'a> {
    pub actions: Vec<String>,
    #[serde(borrow)]
    pub before: Option<&'a RawValue>,
    pub after: Option<&'a RawValue>,
    pub after_unknown: Option<&'a RawValue>,
    pub before_sensitive: Option<&'a RawValue>,
    pub after_sensitive: Option<&'a RawValue>,
    pub replace_paths: Option<&'a RawValue>,
    pub importing: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
pub struct State<'a> {
    #[serde(borrow)]
    values: Option<StateValues<'a>>,
}

#[derive(Deserialize)]
struct StateValues<'a> {
    #[serde(borrow)]
    root_module: Option<StateModule<'a>>,
}

#[derive(Deserialize)]
struct StateModule<'a> {
    address: Option<String>,
    #[serde(borrow)]
    resources: Option<Vec<StateResource<'a>>>,
    child_modules: Option<Vec<StateModule<'a>>>,
}

#[derive(Deserialize)]
pub struct StateResource<'a> {
    pub address: String,
    #[serde(borrow)]
    pub mode: Option<Cow<'a, str>>,
    #[serde(borrow, rename = "type")]
    pub type_name: Cow<'a, str>,
    #[serde(borrow)]
    pub values: Option<&'a RawValue>,
    pub sensitive_values: Option<&'a RawValue>,
    pub depends_on: Option<&'a RawValue>,
}

impl<'a> State<'a> {
    pub fn into_resources(self) -> Vec<StateResource<'a>> {
        let mut resources = Vec::new();
        let mut modules: Vec<_> = self.values.and_then(|values| values.root_module).into_iter().collect();
        while let Some(module) = modules.pop() {
            for mut resource in module.resources.unwrap_or_default() {
                // Old versions write addresses relative to their module.
                if let Some(prefix) = module.address.as_ref().filter(|_| !resource.address.starts_with("module.")) {
                    resource.address = format!("{prefix}.{}", resource.address);
                }
                resources.push(resource);
            }
            modules.extend(module.child_modules.unwrap_or_default().into_iter().rev());
        }
        resources
    }
}

#[derive(Default, Deserialize)]
pub struct ConfigurationBlock<'a> {
    pub provider_config: Option<BTreeMap<String, ProviderBlock>>,
    #[serde(borrow)]
    pub root_module: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct ProviderBlock {
    #[serde(default)]
    pub name: String,
    pub module_address: Option<String>,
    #[serde(default)]
    pub expressions: Value,
}
